/* The order of things: look, build in the file's order, choose, send, check, prune. */
#include <stdlib.h>

#include "private.h"

struct audience {
    const struct node *only;
    bool needs_gpu;
};

static bool is_in_audience(const struct node *node, void *context)
{
    const struct audience *audience = context;
    return (!audience->only || node == audience->only) &&
           (node->facts.has_gpu || !audience->needs_gpu);
}

void software_send(struct software *software, const struct source *source, const struct node *only)
{
    struct audience audience = {only, source == &software->own[PACKAGE_NCCL].supply.source};
    if (!software->is_foreseeing)
        software->bytes_sent +=
            source_distribute(software->operation, source, is_in_audience, &audience);
}

/* What the choices and the artifacts at hand come to, in the order of LD_LIBRARY_PATH. */
static size_t list_supplies(struct software *software, const struct supply **supplies)
{
    size_t count = 0;
    for (size_t i = 0; i < software->artifacts_at_hand; i++)
        software->artifacts[i].nccl_folder = NULL;
    const struct choice *nccl = &software->choices[PACKAGE_NCCL];
    if (nccl->origin == ORIGIN_ARTIFACT)
        software->artifacts[nccl->artifact].nccl_folder = nccl->folder;
    software->own[PACKAGE_NCCL].supply.nccl_folder = "lib";
    for (int package = PACKAGE_NCCL; package >= PACKAGE_MPI; package--)
        if (software->choices[package].origin == ORIGIN_CONTROLLER)
            supplies[count++] = &software->own[package].supply;
    for (size_t i = 0; i < software->artifacts_at_hand; i++)
        if (software->artifacts[i].source.folder)
            supplies[count++] = &software->artifacts[i];
    return count;
}

static void supply_hosts(struct software *software, struct node *only)
{
    const struct supply **supplies = xcalloc(software->artifacts_at_hand + 3, sizeof(*supplies));
    size_t count = list_supplies(software, supplies);
    if (!only && software->benchmark.source.folder)
        supplies[count++] = &software->benchmark;
    for (size_t i = 0; i < count; i++)
        if (!supplies[i]->is_outdated && !supplies[i]->is_sent)
            software_send(software, &supplies[i]->source, only);
    libraries_supply(software, supplies, count, only);
    if (software->is_foreseeing)
        room_check(software, supplies, count);
    free(supplies);
}

void software_equip(struct software *software, struct node *builder)
{
    records_write(software, builder);
    supply_hosts(software, builder);
}

bool awaits_a_build(const struct software *software, size_t artifact)
{
    return software->operation->dry_run && software->artifacts[artifact].is_outdated;
}

static void build_artifact(struct software *software, size_t index)
{
    struct operation *operation = software->operation;
    const struct artifact *artifact = &operation->cluster->artifacts[index];
    struct build build = {.source = &software->build_sources[index],
                          .command = artifact->build,
                          .uses_artifacts = true,
                          .host = artifact->build_host,
                          .builder = usable_node_named(operation->fleet, artifact->build_host),
                          .result = &software->artifacts[index]};
    homes_choose(software, index);
    if (build_ensure(software, &build) || software->lacks_a_build)
        return;
    software->lacks_a_build = true;
    if (build.builder || software->is_foreseeing)
        return;
    for (size_t i = 0; i < fleet_size(operation->fleet); i++)
        if (node_is_usable(fleet_node(operation->fleet, i)))
            node_unfit(fleet_node(operation->fleet, i), FINDING_BUILD_FAILED,
                       "deploy with that host, or change `build_host`",
                       "artifact %s has to be built on %s, which takes no part", artifact->name,
                       artifact->build_host);
}

/* Builds, chooses Open MPI and NCCL, and records that for each host. */
static void settle(struct software *software)
{
    const struct cluster *cluster = software->operation->cluster;
    const struct fleet *fleet = software->operation->fleet;
    for (size_t i = 0; i < cluster->artifact_count; i++)
        if (cluster->artifacts[i].build)
            build_artifact(software, i);
    homes_choose(software, cluster->artifact_count);
    for (size_t i = 0; i < fleet_size(fleet); i++)
        if (node_is_usable(fleet_node(fleet, i)))
            records_write(software, fleet_node(fleet, i));
    software_describe(software);
}

/* Says what was chosen, fits the benchmark to it, and marks the hosts that it does not suit. */
static void review(struct software *software)
{
    home_announce(software, PACKAGE_MPI);
    home_announce(software, PACKAGE_NCCL);
    benchmark_fit(software);
    if (software->choices[PACKAGE_MPI].origin != ORIGIN_ARTIFACT)
        mpi_check_hosts(software);
    nccl_check_hosts(software);
}

void software_foresee(struct software *software)
{
    survey_software(software);
    if (!fleet_usable_count(software->operation->fleet))
        return;
    software->is_foreseeing = true;
    settle(software);
    software->is_foreseeing = false;
    software->lacks_a_build = false;
}

void software_choose(struct software *software)
{
    if (!fleet_usable_count(software->operation->fleet))
        return;
    /* With every build current, it is all as it was foreseen. */
    bool has_a_build_to_do = false;
    for (size_t i = 0; i < software->artifacts_at_hand; i++)
        has_a_build_to_do |= software->artifacts[i].is_outdated;
    if (has_a_build_to_do)
        settle(software);
    review(software);
}

uint64_t software_distribute(struct software *software)
{
    struct operation *operation = software->operation;
    const struct supply *mpi = chosen_supply(software, PACKAGE_MPI);
    if (!fleet_usable_count(operation->fleet))
        return software->bytes_sent;
    if (!software->is_foreseeing)
        prune_artifacts(operation);
    supply_hosts(software, NULL);
    if (mpi && software->choices[PACKAGE_MPI].origin == ORIGIN_ARTIFACT && !mpi->is_outdated)
        mpi_check_artifact(operation, &mpi->source);
    operation_load_plans(operation);
    return software->bytes_sent;
}

void software_judge(struct software *software)
{
    struct operation *operation = software->operation;
    if (!fleet_usable_count(operation->fleet))
        return;
    artifacts_check_deployed(operation, NULL, 0);
    bool dry_run = operation->dry_run;
    operation->dry_run = software->is_foreseeing = true;
    review(software);
    software_distribute(software);
    operation->dry_run = dry_run;
    software->is_foreseeing = false;
}

void software_finish(struct software *software)
{
    records_restore(software);
    artifacts_note_origins(software);
    /* The next try will want the source again, and what is needed is not yet settled. */
    if (!software->lacks_a_build)
        prune_own_trees(software->operation);
}
