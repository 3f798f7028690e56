/* Which nccl-bench the hosts get: the controller's, or one that a host builds from its source. */
#include <string.h>

#include "base/console.h"
#include "common/binary.h"
#include "common/libraries.h"
#include "common/nccl_install.h"
#include "private.h"

#define BUILD_COMMAND "sh remote/bench/build-on-host"

static struct benchmark_build how_it_was_built(const struct source *benchmark)
{
    AUTO_FREE char *path = xformat("%s/nccl-bench", benchmark->folder);
    AUTO_FREE char *loads_nccl = binary_text_after(path, NCCL_LIBRARY);
    AUTO_FREE char *mpi = binary_text_after(path, "Built for Open MPI ");
    AUTO(binary) binary = {0};
    binary_read(path, &binary);
    return (struct benchmark_build){loads_nccl, binary_glibc_needed(&binary),
                                    mpi ? leading_number(mpi) : 0};
}

static void report_no_builder(const struct operation *operation, const char *objection,
                              bool needs_cuda)
{
    AUTO_FREE char *fix =
        xformat("install gcc%s on one host, or build nccl-orchestrate on a machine like the hosts",
                needs_cuda ? " and the CUDA Toolkit" : "");
    FOR_EACH_USABLE (node, operation->fleet)
        unfit_unless_forced(operation, node, FINDING_PROGRAM_MISSING, fix,
                            "the controller's nccl-bench %s, and no host can compile another",
                            objection);
}

/* False if no host has built one, and none can. */
static bool replace_by_build(struct software *software, bool needs_cuda, bool may_build)
{
    struct operation *operation = software->operation;
    const struct inventory *builder = benchmark_builder(software->survey.hosts, needs_cuda);
    struct contents contents = {.status = BUILD_FAILED};
    AUTO(bundle) built = {.contents = &contents,
                          .processor = software->processor,
                          .fix = xstrdup("install gcc on the host with the oldest system")};
    source_name_own(&built.source, BENCH_TREE, "nccl-bench");
    struct build build = {&built, needs_cuda ? BUILD_COMMAND " --with-cuda" : BUILD_COMMAND,
                          .builder =
                              builder ? usable_node_named(operation->fleet, builder->host) : NULL};
    struct error error;
    if (own_tree_read(software->programs, "bench-source", SOURCE_TREE_START ".bench",
                      "the source of nccl-bench", &built.input, &error) < 0)
        findings_add(operation->findings, SEVERITY_ERROR, FINDING_PROGRAM_MISSING, NULL, "", "%s",
                     error.text);
    else
        build_load(software, &build);
    if (may_build)
        build_run(software, &build);
    if (contents.status != BUILD_CURRENT && !build.builder)
        return false;
    bundle_release(&software->benchmark);
    software->benchmark = TAKE(built);
    software->benchmark_contents = contents;
    software->benchmark.contents = &software->benchmark_contents;
    return true;
}

void benchmark_fit(struct software *software, bool may_build)
{
    struct operation *operation = software->operation;
    struct benchmark_survey *survey = &software->survey.benchmark;
    *survey = (struct benchmark_survey){true, how_it_was_built(&software->benchmark.source),
                                        digest_to_text(&software->benchmark.source.digest),
                                        .replacement = BUILD_DUE};
    operation_plan(operation);
    if (!operation->plan.benchmark_objection)
        return;
    bool needs_cuda = cluster_needs_nccl(operation->cluster, &software->survey);
    survey->is_irreplaceable = !replace_by_build(software, needs_cuda, may_build);
    survey->replacement = software->benchmark_contents.status;
    operation_plan(operation);
    if (!survey->is_irreplaceable) {
        console_phase_begin("benchmark");
        console_phase_end("a host's build: the controller's %s",
                          operation->plan.benchmark_objection);
        return;
    }
    /* The hosts that are left out need not hold the others back. */
    AUTO_FREE char *here =
        benchmark_objection(&survey->own, software->survey.hosts, true,
                            chosen_mpi_major(&software->survey, &operation->plan), needs_cuda);
    if (here)
        report_no_builder(operation, here, needs_cuda);
}

static bool uses_controllers(const struct node *node, UNUSED void *context)
{
    return !node->plan->bench_replaces;
}

void benchmark_refresh(struct operation *operation, const struct source *benchmark)
{
    const struct node *host = hosts_keep_one_processor(operation->fleet);
    AUTO(source) foreign = {0};
    if (host && host->platform.is_foreign) {
        benchmark_read_for(host, &foreign);
        benchmark = &foreign;
    }
    FOR_EACH_USABLE (node, operation->fleet) {
        const char *replaced = node->plan->bench_replaces;
        if (replaced && strcmp(replaced, digest_to_text(&benchmark->digest).hex) != 0)
            node_fail(node, FINDING_PROGRAM_MISSING, "deploy again",
                      "its nccl-bench was built on a host, for another nccl-orchestrate");
    }
    source_distribute(operation, benchmark, uses_controllers, NULL);
}
