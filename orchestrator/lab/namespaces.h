/* Entering namespaces, and the capabilities that come with them for an ordinary user. */
#pragma once

#include "layout.h"

/* Moves this process to an empty network; an ordinary user also to a new user namespace. */
int namespaces_enter_lab(struct error *error);

/* From inside the lab: gives this process its own network, mounts and hostname. */
int namespaces_enter_host(const char *name, struct error *error);

/* Lets the next program that this process executes configure the lab's network. */
void namespaces_pass_on_network_capability(void);

/* Gives up what namespaces_enter_lab gained, so that file modes bind an ordinary user again. */
int namespaces_drop_capabilities(struct error *error);

/* From inside a host's namespaces: gives it its own accounts, names and /run. */
int mounts_prepare_host(const struct lab_layout *layout, const struct host *host,
                        struct error *error);
