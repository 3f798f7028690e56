/* One kind of processor for all hosts, and what the controller has for that kind. */
#include <string.h>

#include "common/binary.h"
#include "common/units.h"
#include "model/host_groups.h"
#include "private.h"

const struct node *hosts_keep_one_processor(struct fleet *fleet)
{
    AUTO(host_groups) kinds = {0};
    FOR_EACH_USABLE (node, fleet)
        host_groups_add(&kinds, node->platform.arch, node->host->name);
    const char *usual = host_groups_usual_or(&kinds, NATIVE_PROCESSOR);
    FOR_EACH_USABLE (node, fleet) {
        size_t most = host_groups_count(&kinds, usual);
        if (strcmp(node->platform.arch, usual) != 0)
            node_fail(node, FINDING_CPU_ARCHITECTURE,
                      "a job cannot mix them: give each kind a cluster file of its own",
                      "the processor is %s here, and %s on %zu other host%s", node->platform.arch,
                      usual, most, plural(most));
    }
    return usable_node_named(fleet, NULL);
}

void benchmark_read_for(const struct node *host, struct source *source)
{
    struct error error;
    source_release(source);
    if (benchmark_read(node_programs_folder(host), source, &error) < 0)
        FOR_EACH_USABLE (node, host->fleet)
            node_fail(node, FINDING_PROGRAM_MISSING, "", "%s", error.text);
}

static void read_artifacts_again(void *context)
{
    struct software *software = context;
    for (size_t i = 0; i < software->operation->cluster->artifact_count; i++) {
        software->artifacts[i].processor = software->processor;
        bundle_read_contents(&software->artifacts[i]);
    }
}

static void find_package_again(struct software *software, enum package package)
{
    const char *setting = package_setting(software->operation->cluster, package);
    local_package_forget(software, package);
    if (!setting || strcmp(setting, HOME_CONTROLLER) != 0)
        return;
    local_package_find(software, package);
    const char *failure = software->survey.local[package].failure;
    FOR_EACH_USABLE (node, software->operation->fleet)
        if (failure)
            node_fail(
                node, FINDING_CPU_ARCHITECTURE,
                "remove that line to use the hosts' own, or name an artifact with one for them",
                "[%s] home is controller, but %s", package == PACKAGE_MPI ? "mpi" : "nccl",
                failure);
}

void software_suit_processor(struct software *software)
{
    const struct node *host = hosts_keep_one_processor(software->operation->fleet);
    if (!host || !host->platform.is_foreign)
        return;
    software->processor = software->benchmark.processor = host->platform.arch;
    software->host_programs = node_programs_folder(host);
    run_in_thread(software->operation, read_artifacts_again, software);
    for (enum package package = 0; package < PACKAGE_COUNT; package++)
        find_package_again(software, package);
    benchmark_read_for(host, &software->benchmark.source);
}
