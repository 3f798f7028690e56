/* The steps that concern software: survey, build in the file's order, check, send, prune. */
#include "base/console.h"
#include "checks/packages.h"
#include "common/units.h"
#include "model/host_groups.h"
#include "private.h"

static bool lacks_relay_addresses(const struct operation *operation)
{
    FOR_EACH_USABLE (node, operation->fleet)
        if (!node->plan->address)
            return fleet_usable_count(operation->fleet) > 1 && !operation->dry_run;
    return false;
}

void software_send_image(struct software *software)
{
    struct operation *operation = software->operation;
    for (size_t i = 0; i < operation->cluster->artifact_count; i++) {
        if (!operation->cluster->artifacts[i].stays_packed)
            continue;
        /* Outside the container, whose own facts will take the place of these. */
        if (lacks_relay_addresses(operation)) {
            survey_hosts(operation);
            network_choose(operation);
            survey_forget_hosts(operation);
        }
        console_phase_begin("image");
        uint64_t sent = source_distribute(operation, &software->artifacts[i].source, NULL, NULL);
        software->artifacts[i].is_sent = true;
        if (sent)
            console_phase_end("sent %s", size_to_text(sent).text);
        else
            console_phase_cancel();
    }
}

/* Plans with only the artifacts before this one, since those are what its build gets. */
static struct build load_artifact(struct software *software, size_t index)
{
    const struct artifact *artifact = &software->operation->cluster->artifacts[index];
    struct build build = {&software->artifacts[index], artifact->build, true, artifact->build_host,
                          usable_node_named(software->operation->fleet, artifact->build_host)};
    software_plan(software, index);
    build_load(software, &build);
    return build;
}

void software_survey(struct software *software)
{
    const struct cluster *cluster = software->operation->cluster;
    software_suit_processor(software);
    survey_inventories(software);
    if (!fleet_usable_count(software->operation->fleet))
        return;
    for (size_t i = 0; i < cluster->artifact_count; i++)
        if (cluster->artifacts[i].build)
            load_artifact(software, i);
    software_plan(software, cluster->artifact_count);
}

static void build_artifact(struct software *software, size_t index)
{
    struct build build = load_artifact(software, index);
    build_run(software, &build);
    if (build.builder || build.bundle->contents->status == BUILD_CURRENT ||
        software_lacks_a_build(software))
        return;
    FOR_EACH_USABLE (node, software->operation->fleet)
        node_unfit(node, FINDING_BUILD_FAILED, "deploy with that host, or change `build_host`",
                   "%s has to be built on %s, which takes no part",
                   build.bundle->source.description, build.host);
}

static void announce(const struct software *software, enum package package)
{
    const struct choice *choice = &software->operation->plan.choices[package];
    if (choice->origin < ORIGIN_CONTROLLER && !choice->version)
        return;
    console_phase_begin(package == PACKAGE_MPI ? "mpi" : "nccl");
    console_phase_end("%s%s%s from %s: %s", package == PACKAGE_MPI ? "Open MPI" : "NCCL",
                      choice->version ? " " : "", choice->version ? choice->version : "",
                      choice_source(software, choice, package), choice->reason);
}

static void check_package(struct operation *operation, void (*rules)(const struct package_check *))
{
    AUTO(findings) found = {0};
    rules(&(struct package_check){operation->cluster, operation_survey(operation), &operation->plan,
                                  operation->force, &found});
    operation_report(operation, &found);
}

static bool has_artifacts_mpi(const struct software *software)
{
    return software->operation->plan.choices[PACKAGE_MPI].origin == ORIGIN_ARTIFACT;
}

/* An artifact's Open MPI tells its version only on a host, and is checked once it is there. */
static void review_choices(struct software *software, bool may_build)
{
    announce(software, PACKAGE_MPI);
    announce(software, PACKAGE_NCCL);
    benchmark_fit(software, may_build);
    if (!has_artifacts_mpi(software) || !may_build)
        check_package(software->operation, check_planned_mpi);
    check_package(software->operation, check_planned_nccl);
}

void software_check(struct software *software)
{
    if (!fleet_usable_count(software->operation->fleet))
        return;
    artifacts_check_deployed(software->operation, NULL, 0, false);
    review_choices(software, false);
    bundles_check(software);
}

void software_build(struct software *software)
{
    const struct cluster *cluster = software->operation->cluster;
    if (!fleet_usable_count(software->operation->fleet))
        return;
    if (software_lacks_a_build(software)) {
        for (size_t i = 0; i < cluster->artifact_count; i++)
            if (cluster->artifacts[i].build)
                build_artifact(software, i);
        software_plan(software, cluster->artifact_count);
    }
    review_choices(software, true);
}

uint64_t software_send(struct software *software)
{
    struct operation *operation = software->operation;
    if (!fleet_usable_count(operation->fleet))
        return software->bytes_sent;
    prune_artifacts(operation);
    bundles_send(software, NULL);
    if (has_artifacts_mpi(software) &&
        chosen_bundle(software, PACKAGE_MPI)->contents->status == BUILD_CURRENT) {
        if (!operation->dry_run)
            survey_installed_mpi(operation);
        check_package(operation, check_planned_mpi);
    }
    return software->bytes_sent;
}

void software_finish(struct software *software)
{
    struct operation *operation = software->operation;
    for (size_t i = 0; i < software->survey.hosts.count; i++)
        if (software->survey.hosts.items[i].is_at_hand)
            state_put_inventory(operation->state, &software->survey.hosts.items[i]);
    artifacts_note_origins(software);
    /* The next try will want the source again, and what is needed is not yet settled. */
    if (!software_lacks_a_build(software) && software->benchmark_contents.status == BUILD_CURRENT)
        prune_own_trees(operation);
}

void survey_mpi(struct operation *operation)
{
    hosts_keep_one_processor(operation->fleet);
    console_phase_begin("mpi");
    survey_installed_mpi(operation);
    check_package(operation, check_planned_mpi);
    AUTO(host_groups) versions = {0};
    FOR_EACH_USABLE (node, operation->fleet)
        host_groups_add(&versions, node->plan->mpi.version, node->host->name);
    size_t most = versions.count ? versions.groups[0].hosts.count : 0;
    if (most)
        console_phase_end("Open MPI %s on %zu host%s", host_groups_usual(&versions), most,
                          plural(most));
    else
        console_phase_cancel();
}
