/* What measuring leaves in the state folder. A failure adds a finding, and gives NULL or false. */
#pragma once

#include "model/facts.h"
#include "model/verdict.h"
#include "store/history.h"

/* A new folder in `kind`, named by the time and `name`. The caller frees these two. */
char *store_new_folder(struct state *state, const char *kind, const char *name,
                       struct findings *findings);

/* PARENT/STEMn, for one of several launches. */
char *store_launch_folder(const char *parent, const char *stem, size_t number,
                          struct findings *findings);

struct measured_host {
    struct planned_host planned;
    const struct facts *facts;
};

/* Where and how something was measured. */
struct provenance {
    const struct state *state;
    const struct cluster *cluster;
    const char *command_line;
    const char *folder;
    const struct run *run; /* may be NULL */
    struct measured_host *hosts;
    size_t host_count;
    bool was_interrupted;
};

static inline void provenance_release(struct provenance *provenance)
{
    free(provenance->hosts);
}

/* What facts.json holds. */
json_t *store_describe_hosts(const struct provenance *provenance);

/* What the results of one command share. It starts zeroed. */
struct batch {
    json_t *id;           /* of the first result */
    json_t *checks;       /* the command's findings from before that */
    enum outcome outcome; /* of those */
    json_t *facts_paths;  /* by digest */
};

void batch_release(struct batch *batch);

struct stored_run {
    const struct result *result;
    const struct findings *findings;
    const char *mpirun;  /* a shell line */
    const char *by_hand; /* another, or NULL */
};

/* Writes result.json, facts.json and command.txt. `findings` are the command's. */
bool store_result(struct batch *batch, const struct provenance *provenance,
                  const struct stored_run *run, struct findings *findings);

/* Writes isolation.json or acceptance.json, with `members` and the command's findings; and
 * facts.json. */
bool store_summary(enum entry_kind kind, const struct provenance *provenance, json_t *members,
                   struct findings *findings);
