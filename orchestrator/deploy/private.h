/* What the steps of an operation ask of each other. */
#pragma once

#include "common/protocol.h"
#include "deploy/operation.h"

/* operation.c */

/* Calls `work` on another thread, so that the hosts keep hearing from us, and waits for it. */
void run_in_thread(struct operation *operation, void (*work)(void *), void *context);

/* Like node_unfit; but with `force` it is a warning, and without, the fix offers that. */
PRINTF_LIKE(5)
void unfit_unless_forced(const struct operation *operation, struct node *node, enum finding_id id,
                         const char *fix, const char *format, ...);

/* keys.c */

/* `sources` lists the addresses that may use the key; with none, its line is removed. */
void keys_authorize_peers(struct operation *operation, const char *public_key, const char *sources);

/* owner.c, dropped.c and removal.c */

/* Checks again, and writes this project's name where the prefix is its own or free. */
void owner_record(struct operation *operation);

bool host_was_deployed(const struct state *state, const char *host);

/* Takes a host that cannot be cleaned off the record. */
void dropped_host_give_up(struct operation *operation, const struct node *node);

/* preflight.c */

/* Adds and releases `found`, as preflight_apply does with what its rules find. */
void preflight_report(struct operation *operation, struct findings *found);

/* environment.c and rdma.c */

/* Appends the names of our own trees that the host's environment leads into. */
void own_trees_of(const struct operation *operation, const struct node *node,
                  struct string_list *trees);

/* Only what the cluster file's [env] sections give the host. */
void environment_of_user(const struct operation *operation, const struct node *node,
                         const struct run *run, struct environment *environment);

/* As environment_for with no run, and with only the file's first `artifact_count` artifacts. */
void environment_for_build(const struct operation *operation, const struct node *node,
                           size_t artifact_count, struct environment *environment);

/* For removal.c: each is beside the step that it undoes. */

/* Like hosts_lock, but lets go again at once. */
bool hosts_are_free(struct operation *operation);
void container_remove_image(struct operation *operation);

/* `skipped` says for each node whether to leave it out. */
void profile_remove(struct operation *operation, const bool *skipped);
void keys_remove(struct operation *operation, const bool *skipped);
