#pragma once

#include "../private.h"
#include "../tree/tree.h"
#include "deploy/software.h"
#include "model/software.h"
#include "plan/linking.h"

/* A tree that hosts will run programs or load libraries from. */
struct supply {
    struct source source;    /* without a folder while it has yet to be built */
    char *libraries;         /* the build host's copies of what it was linked against, or NULL */
    char *fix;               /* for a host that it does not fit */
    const char *nccl_folder; /* within it, if it holds the chosen NCCL */
    bool is_outdated;        /* it has to be built again; until then, hosts keep what they have */
    bool is_sent;            /* ahead of the others */
    struct digest origin;    /* of a derived artifact's source, as it was given */
};

/* The controller's own Open MPI or NCCL, which is looked for only when it may be needed. */
struct own_copy {
    bool was_sought;
    struct offer offer;
    struct supply supply;
    struct error failure; /* why there is no offer */
};

struct choice {
    enum origin origin;
    size_t artifact;
    char *folder;  /* of NCCL's library, within that artifact */
    char *version; /* NULL where it is not known */
    char *reason;
};

struct software {
    struct operation *operation;
    char *programs;
    struct inventories hosts; /* in the cluster file's order */
    struct supply *artifacts;
    struct source *build_sources; /* for each artifact that has `build` */
    struct supply benchmark;
    struct own_copy own[PACKAGE_NCCL + 1];
    struct choice choices[PACKAGE_NCCL + 1];
    char **earlier_records;   /* see records.c */
    size_t artifacts_at_hand; /* the choices were made from so many */
    bool lacks_a_build;
    bool is_foreseeing; /* nothing is built or sent, and no change is noted */
    uint64_t bytes_sent;
};

static inline struct inventory *inventory_of(const struct software *software,
                                             const struct node *node)
{
    return &software->hosts.items[node->host - software->operation->cluster->hosts];
}

/* prepare.c and software.c */

void supply_release(struct supply *supply);

/* Sends a tree to the hosts that it is of use to; or just to `only`, unless that is NULL. */
void software_send(struct software *software, const struct source *source, const struct node *only);

/* Gives `builder` what a build there may use: the choices, and the artifacts at hand. */
void software_equip(struct software *software, struct node *builder);

/* Whether this is a dry run, and it leaves the build of this artifact undone. */
bool awaits_a_build(const struct software *software, size_t artifact);

/* describe.c, programs.c and room.c */

/* Brings the nodes' facts about NCCL and the runs' programs in line with the choices. */
void software_describe(const struct software *software);

void programs_put_questions(const struct operation *operation, const struct node *node,
                            struct buffer *arguments);
void programs_describe(const struct software *software);

/* For software_judge. A transfer makes sure of its own room. */
void room_check(struct software *software, const struct supply *const *supplies, size_t count);

/* inventory.c, mpi_check.c and nccl_check.c */

void survey_software(struct software *software);

/* Whether the host's Open MPI is whichever it has, and so is looked for anew each time. */
bool uses_own_mpi(const struct operation *operation, const struct node *node);
void find_chosen_mpi(struct operation *operation);
void node_set_mpi(struct node *node, const char *mpirun, const char *version);
void node_take_mpi(struct operation *operation, struct node *node, const struct inventory *found);

/* Each marks the hosts that are unfit. The second is for an artifact that has been sent. */
void mpi_check_hosts(const struct software *software);
void mpi_check_artifact(struct operation *operation, const struct source *artifact);
void nccl_check_hosts(struct software *software);

/* homes.c */

/* Chooses Open MPI and NCCL, as if the file had only its first `artifact_count` artifacts. */
void homes_choose(struct software *software, size_t artifact_count);
void home_announce(const struct software *software, enum package package);
void choice_release(struct choice *choice);
struct own_copy *own_copy_of(struct software *software, enum package package);

/* Whether this is a dry run, and a build that it leaves undone may change the choice. */
bool home_awaits_a_build(const struct software *software, enum package package);

/* NULL where the package is not ours to send. */
const struct supply *chosen_supply(const struct software *software, enum package package);
unsigned chosen_mpi_major(const struct software *software);

/* The folder on the node with the package's include/ and lib/, or NULL. */
char *chosen_build_home(const struct software *software, enum package package,
                        const struct node *node);

/* Whether a run may use NCCL, and some host has a GPU. */
bool software_needs_nccl(const struct software *software);

/* records.c */

/* Notes the choices in the state, from which the host's environment follows. */
void records_write(struct software *software, struct node *node);

/* A copy of what the state says now, which records_restore gives back to the unusable nodes. */
void records_copy(struct software *software);
void records_restore(const struct software *software);
void records_release(struct software *software);

/* controller_mpi.c and controller_nccl.c: each fills in the offer and the supply's source. */

int controller_mpi_stage(const struct operation *operation, struct own_copy *copy,
                         struct error *error);
int controller_nccl_stage(const struct operation *operation, struct own_copy *copy,
                          struct error *error);

/* link_graph.c and lacking_libraries.c */

void link_graph_make(const struct supply *const *supplies, size_t count, struct link_graph *graph);

/* Sends the hosts, or just `only`, the libraries that they lack for these supplies. */
void libraries_supply(struct software *software, const struct supply *const *supplies, size_t count,
                      struct node *only);

/* staleness.c */

/* Remembers which source each such tree came from, for artifacts_check_deployed. */
void artifacts_note_origins(const struct software *software);

/* prune.c */

/* Removes the artifacts that the cluster file no longer has. */
void prune_artifacts(struct operation *operation);

/* Removes our own trees that no host uses, there and in the controller's cache. */
void prune_own_trees(struct operation *operation);

/* build.c and benchmark.c */

struct build {
    const struct source *source;
    const char *command;
    bool uses_artifacts;
    const char *host;      /* as the cluster file names it, or NULL */
    struct node *builder;  /* NULL: none can */
    struct supply *result; /* with its source's names filled in */
};

/* Fills in the result, building only after a change that matters. False: it is outdated. */
bool build_ensure(struct software *software, const struct build *build);

/* With NULL, the first that is usable. */
struct node *usable_node_named(const struct fleet *fleet, const char *name);

/* Replaces the controller's nccl-bench by one built on a host, where it does not fit. */
void benchmark_fit(struct software *software);
