/* Each file here calls only those above it in this header; software.c calls them all. */
#pragma once

#include "../private.h"
#include "../tree/tree.h"
#include "deploy/software.h"
#include "plan/linking.h"

/* A tree that hosts will run programs or load libraries from. */
struct bundle {
    struct source source;            /* without a folder until its first build */
    struct contents *contents;       /* in the survey */
    const char *processor;           /* the hosts' */
    struct string_list run_programs; /* the paths that the runs start */
    char *libraries;                 /* the only folder with copies of what it needs, or NULL */
    char *fix;                       /* for a host that it does not fit */
    bool needs_gpu;
    bool is_sent;         /* ahead of the others */
    struct source input;  /* what an artifact is built from */
    struct digest origin; /* of an unpacked or built artifact's source, as it was given */
};

struct software {
    struct operation *operation;
    char *programs;
    const char *processor; /* the hosts', once they have answered; and our folder for that kind */
    const char *host_programs;
    struct software_survey survey;
    struct bundle *artifacts;
    struct bundle local[PACKAGE_COUNT]; /* the controller's own; without `fix` until looked for */
    struct error local_failures[PACKAGE_COUNT];
    struct bundle benchmark;
    struct contents benchmark_contents;
    uint64_t bytes_sent;
};

/* In the order of LD_LIBRARY_PATH. */
struct bundle_list {
    const struct bundle **items;
    size_t count;
    const struct bundle *with_nccl; /* the one that holds the chosen NCCL, or NULL */
};

static inline void bundle_list_release(struct bundle_list *list)
{
    free(list->items);
}

static inline struct inventory *inventory_of(const struct software *software,
                                             const struct node *node)
{
    return &software->survey.hosts.items[host_position(software->operation, node)];
}

/* local_packages.c: each makes a source of the controller's copy, and fills in its version. */

int local_mpi_stage(const struct operation *operation, struct source *source,
                    struct local_package *package, struct error *error);
int local_nccl_stage(const struct operation *operation, struct source *source,
                     struct local_package *package, struct error *error);

/* conda.c */

bool is_conda_environment(const struct source *source);
bool conda_environment_is_at(const char *folder);

/* Adds CONDA_EXPORTS to the manifest, if it is one's. The folder exists only on the hosts. */
void conda_export_libraries(struct source *source);

/* contents.c */

void bundle_release(struct bundle *bundle);

/* Brings `contents` in line with the source. Any thread may call it. */
void bundle_read_contents(struct bundle *bundle);

/* local_package.c */

/* Fills in the controller's copy of the package, unless that has been done. */
void local_package_find(struct software *software, enum package package);
void local_package_forget(struct software *software, enum package package);

/* bundles.c */

/* One of our own trees in `programs`. */
int own_tree_read(const char *programs, const char *folder, const char *name,
                  const char *description, struct source *source, struct error *error);

/* Plans again, as if the file had only its first `artifact_count` artifacts. */
void software_plan(struct software *software, size_t artifact_count);

/* NULL where the package is not ours to send. */
const struct bundle *chosen_bundle(const struct software *software, enum package package);
const struct bundle *bundle_of(const struct software *software, const struct choice *choice,
                               enum package package);

/* "the hosts", "artifact tools" and so on. */
const char *choice_source(const struct software *software, const struct choice *choice,
                          enum package package);

struct bundle_list planned_bundles(const struct software *software, bool with_benchmark);

/* Whether one of the artifacts that the plan covers has yet to be built. */
bool software_lacks_a_build(const struct software *software);

/* inventory.c */

void survey_inventories(struct software *software);

/* Looks at each host's planned Open MPI in its place, and plans again. */
void survey_installed_mpi(struct operation *operation);

/* staleness.c */

/* Remembers which source each such tree came from, for artifacts_check_deployed. */
void artifacts_note_origins(const struct software *software);

/* link_graph.c */

void link_graph_make(const struct bundle_list *list, struct link_graph *graph);

/* delivery.c */

/* Sends the planned bundles and the libraries that each host lacks; or only what `builder` needs.
 */
void bundles_send(struct software *software, const struct node *builder);

/* In its place: marks the hosts on which they could not load, or that have no room for them. */
void bundles_check(struct software *software);

/* To the hosts that it is of use to; or just to `only`, unless that is NULL. */
void bundle_send(struct software *software, const struct bundle *bundle, const struct node *only);

/* Removes the artifacts that the cluster file no longer has. */
void prune_artifacts(struct operation *operation);

/* Removes our own trees that no host uses, there and in the controller's cache. */
void prune_own_trees(struct operation *operation);

/* build.c */

struct build {
    struct bundle *bundle; /* with `input`, and its source's names */
    const char *command;
    bool uses_artifacts;
    const char *host;     /* as the cluster file names it, or NULL */
    struct node *builder; /* NULL: none can */
};

/* Makes the last build the bundle's source. Its status says whether a change that matters came
 * since. */
void build_load(struct software *software, const struct build *build);

/* Does a build that is due. A dry run only notes it among the changes, and it stays due. */
void build_run(struct software *software, const struct build *build);

/* With NULL, the first that is usable. */
struct node *usable_node_named(const struct fleet *fleet, const char *name);

/* benchmark.c */

/* Replaces the controller's nccl-bench by one built on a host, where it does not fit. */
void benchmark_fit(struct software *software, bool may_build);

/* processor.c */

/* Replaces `source` by the nccl-bench for this host's processor. If it cannot, all hosts fail. */
void benchmark_read_for(const struct node *host, struct source *source);

/* Fails the hosts whose processor is not the usual one. Returns one of the others, or NULL. */
const struct node *hosts_keep_one_processor(struct fleet *fleet);

/* Does that, and turns all that was read for the controller's processor to the hosts'. */
void software_suit_processor(struct software *software);
