/*
 * Where a launch is found on a host. Its keeper's socket is an abstract one, which takes no room on
 * a disk and exists exactly as long as the keeper. So no process id is ever stored or trusted.
 * A second one in the job's folder serves logins in another network namespace, as on the lab.
 */
#pragma once

#include "../support/task.h"

#define PLACE_SOCKET ".socket"

/* For fnmatch. Any other folder among the jobs' is the user's. */
#define PLACE_ID_PATTERN                                                                           \
    "[0-9][0-9][0-9][0-9][01][0-9][0-3][0-9]-[0-2][0-9][0-5][0-9][0-6][0-9]-*-launch*"

/* PREFIX/jobs/ID/HOST, since hosts may share the prefix. */
NEVER_NULL char *place_folder(const struct site *site, const char *id);

/* Each returns a descriptor or -1. Only processes of this user are met. */
int place_listen(const struct site *site, const char *id, struct error *error);
int place_accept(int listener);
int place_connect(const struct site *site, const char *id);

/* Makes the unbound socket `fd` the second one. */
bool place_listen_in_folder(const char *folder, int fd);

bool place_has_keeper(const struct site *site, const char *id);

/* Of the jobs with a folder or a keeper here. */
struct string_list place_ids(const struct site *site);
