/* Which nccl-bench the hosts get: the controller's, or one that a host builds from its source. */
#include <stdlib.h>
#include <string.h>

#include "base/console.h"
#include "common/binary.h"
#include "common/libraries.h"
#include "common/nccl_install.h"
#include "private.h"

#define BUILD_COMMAND "sh remote/bench/build-on-host"

static int read_own_tree(const char *programs, const char *folder, const char *name,
                         const char *description, struct source *source, struct error *error)
{
    source_name_own(source, name, description);
    source->folder = xformat("%s/%s", programs, folder);
    if (source_scan(source->folder, &(struct scan_options){0}, source, error) == 0)
        return 0;
    return error_set(error, "%s; install nccl-orchestrate again", error->text);
}

int benchmark_read(const char *programs, struct source *source, struct error *error)
{
    return read_own_tree(programs, "bench", BENCH_TREE, "nccl-bench", source, error);
}

static struct benchmark_build how_it_was_built(const struct source *benchmark)
{
    char *path = xformat("%s/nccl-bench", benchmark->folder);
    char *loads_nccl = binary_text_after(path, NCCL_LIBRARY);
    char *mpi = binary_text_after(path, "Built for Open MPI ");
    struct binary binary;
    binary_read(path, &binary);
    struct benchmark_build build = {loads_nccl, binary_glibc_needed(&binary),
                                    mpi ? leading_number(mpi) : 0};
    binary_release(&binary);
    free(mpi);
    free(loads_nccl);
    free(path);
    return build;
}

static void report_no_builder(const struct software *software, const char *objection,
                              bool needs_cuda)
{
    const struct operation *operation = software->operation;
    char *fix =
        xformat("install gcc%s on one host, or build nccl-orchestrate on a machine like the hosts",
                needs_cuda ? " and the CUDA Toolkit" : "");
    for (size_t i = 0; i < fleet_size(operation->fleet); i++)
        if (node_is_usable(fleet_node(operation->fleet, i)))
            unfit_unless_forced(
                operation, fleet_node(operation->fleet, i), FINDING_PROGRAM_MISSING, fix,
                "the controller's nccl-bench %s, and no host can compile another", objection);
    free(fix);
}

static bool build_on_host(struct software *software, const char *objection, bool needs_cuda)
{
    struct operation *operation = software->operation;
    const struct inventory *builder = benchmark_builder(software->hosts, needs_cuda);
    struct source source = {0};
    struct supply built = {0};
    struct error error;
    source_name_own(&built.source, BENCH_TREE, "nccl-bench");
    struct build build = {.source = &source,
                          .command = needs_cuda ? BUILD_COMMAND " --with-cuda" : BUILD_COMMAND,
                          .builder =
                              builder ? usable_node_named(operation->fleet, builder->host) : NULL,
                          .result = &built};
    bool is_built = false;
    if (read_own_tree(software->programs, "bench-source", SOURCE_TREE_START ".bench",
                      "the source of nccl-bench", &source, &error) < 0)
        findings_add(operation->findings, SEVERITY_ERROR, FINDING_PROGRAM_MISSING, NULL, "", "%s",
                     error.text);
    else
        is_built = build_ensure(software, &build);
    source_release(&source);
    if (!is_built && !build.builder) {
        supply_release(&built);
        return false;
    }
    console_phase_begin("benchmark");
    console_phase_end("a host's build: the controller's %s", objection);
    supply_release(&software->benchmark);
    software->benchmark = built;
    software->benchmark.fix = xstrdup("install gcc on the host with the oldest system");
    software->lacks_a_build |= !is_built;
    return true;
}

void benchmark_fit(struct software *software)
{
    const struct operation *operation = software->operation;
    struct benchmark_build build = how_it_was_built(&software->benchmark.source);
    struct digest_text replaced = digest_to_text(&software->benchmark.source.digest);
    bool needs_cuda = software_needs_nccl(software);
    char *objection =
        benchmark_objection(&build, software->hosts, false, chosen_mpi_major(software), needs_cuda);
    bool is_replaced = objection && build_on_host(software, objection, needs_cuda);
    if (objection && !is_replaced) {
        /* The hosts that are left out need not hold the others back. */
        free(objection);
        objection = benchmark_objection(&build, software->hosts, true, chosen_mpi_major(software),
                                        needs_cuda);
        if (objection)
            report_no_builder(software, objection, needs_cuda);
    }
    for (size_t i = 0; i < fleet_size(operation->fleet) && !software->benchmark.is_outdated; i++)
        if (node_is_usable(fleet_node(operation->fleet, i)))
            state_set(operation->state, fleet_node(operation->fleet, i)->host->name,
                      KNOWN_BENCH_REPLACES, is_replaced ? replaced.hex : NULL);
    free(objection);
}

static bool uses_controllers(const struct node *node, void *context)
{
    const struct operation *operation = context;
    return !state_get(operation->state, node->host->name, KNOWN_BENCH_REPLACES);
}

void benchmark_refresh(struct operation *operation, const struct source *benchmark)
{
    for (size_t i = 0; i < fleet_size(operation->fleet); i++) {
        struct node *node = fleet_node(operation->fleet, i);
        const char *replaced = state_get(operation->state, node->host->name, KNOWN_BENCH_REPLACES);
        if (node_is_usable(node) && replaced &&
            strcmp(replaced, digest_to_text(&benchmark->digest).hex) != 0)
            node_fail(node, FINDING_PROGRAM_MISSING, "deploy again",
                      "its nccl-bench was built on a host, for another nccl-orchestrate");
    }
    source_distribute(operation, benchmark, uses_controllers, operation);
}
