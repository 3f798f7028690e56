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

/* Adds the findings. The hosts that an error names become unfit, or all if it names none. */
void operation_report(struct operation *operation, const struct findings *found);

/* The same; but with `force` each error becomes a warning. */
void operation_report_unless_forced(struct operation *operation, struct findings *found);

/* In the cluster file, and so in the survey and the plan. */
static inline size_t host_position(const struct operation *operation, const struct node *node)
{
    return (size_t)(node->host - operation->cluster->hosts);
}

/* survey.c */

/* With only the usable nodes taking part. */
const struct survey *operation_survey(struct operation *operation);

/* Plans again, from all that the survey holds by now. */
void operation_plan(struct operation *operation);

/* Drops the facts, and the networks tried. The plan stays. */
void survey_forget_hosts(struct operation *operation);

/* keys.c */

/* `sources` lists the addresses that may use the key; with none, its line is removed. */
void keys_authorize_peers(struct operation *operation, const char *public_key, const char *sources);

/* owner.c, dropped.c and removal.c */

/* Checks again, and writes this project's name where the prefix is its own or free. */
void owner_record(struct operation *operation);

bool host_was_deployed(const struct state *state, const char *host);

/* Takes a host that cannot be cleaned off the record. */
void dropped_host_give_up(struct operation *operation, const struct node *node);

/* For removal.c: each is beside the step that it undoes. */

/* Like hosts_lock, but lets go again at once. */
bool hosts_are_free(struct operation *operation);
void container_remove_image(struct operation *operation);

/* `skipped` says for each node whether to leave it out. */
void profile_remove(struct operation *operation, const bool *skipped);
void keys_remove(struct operation *operation, const bool *skipped);
