/* NCCL's libraries on the hosts, and the programs of the runs. */
#include <string.h>

#include "common/files.h"
#include "common/inventory.h"
#include "common/text.h"
#include "common/units.h"
#include "hardware/settings.h"
#include "model/fix_texts.h"
#include "rules.h"

static bool any_has_gpu(const struct check *check)
{
    for (size_t i = 0; i < check->host_count; i++)
        if (check->hosts[i].facts->has_gpu)
            return true;
    return false;
}

/* With GPUs, a deploy gives all hosts one NCCL or says why it cannot. */
static void check_idle_versions(const struct check *check)
{
    AUTO(host_groups) groups = {0};
    for (size_t i = 0; i < check->host_count; i++)
        host_groups_add(&groups, fact_text(check->hosts[i].facts, "nccl/version"),
                        check->hosts[i].name);
    for (size_t group = 1; group < groups.count; group++) {
        const struct host_group *odd = &groups.groups[group];
        size_t others = groups.groups[0].hosts.count;
        for (size_t i = 0; i < odd->hosts.count; i++)
            findings_add(check->findings, SEVERITY_WARNING, FINDING_NCCL_VERSION_MISMATCH,
                         odd->hosts.items[i], "install one version on all hosts",
                         "NCCL is %s here, and %s on %zu other host%s", odd->value,
                         host_groups_usual(&groups), others, plural(others));
    }
}

static const char *plugin_of(const struct facts *facts, bool only_with_gpu)
{
    const char *path = fact_text(facts, "nccl/plugin");
    return path && (facts->has_gpu || !only_with_gpu) ? path_name(path) : NULL;
}

static void check_plugins(const struct check *check, bool only_with_gpu)
{
    AUTO(host_groups) groups = {0};
    for (size_t i = 0; i < check->host_count; i++)
        host_groups_add(&groups, plugin_of(check->hosts[i].facts, only_with_gpu),
                        check->hosts[i].name);
    const char *usual = host_groups_usual_or(&groups, "none");
    FOR_EACH_HOST (host, check) {
        const char *plugin = plugin_of(host->facts, only_with_gpu);
        if (!usual || !plugin || strcmp(plugin, usual) == 0)
            continue;
        size_t others = host_groups_count(&groups, usual);
        host_report(host, if_nccl_joins_others(host), FINDING_PLUGIN_MISMATCH,
                    "install the same on all hosts, or write NCCL_NET_PLUGIN = none in [env]",
                    "NCCL's network plug-in is %s here, and %s on %zu other host%s",
                    fact_text(host->facts, "nccl/plugin"), usual, others, plural(others));
    }
}

void check_nccl_libraries(const struct check *check)
{
    bool has_gpus = any_has_gpu(check);
    if (!has_gpus)
        check_idle_versions(check);
    check_plugins(check, has_gpus);
}

static bool has_one_process(const struct host_check *host, const struct run *run)
{
    size_t hosts = run->hosts.count ? run->hosts.count : host->check->host_count;
    int slots =
        host->config->slots ? host->config->slots : host->facts->usable_gpus / run->gpus_per_rank;
    return (run->each_host || hosts == 1) && slots <= 1;
}

static void check_linkage(const struct host_check *host, size_t index)
{
    const struct run *run = &host->check->cluster->runs[index];
    bool is_certain =
        fact_is(host->facts, PROGRAM_NCCL_TESTS_WITHOUT_MPI, "program/%zu/mpi", index);
    bool is_likely = fact_is(host->facts, PROGRAM_WITHOUT_MPI, "program/%zu/mpi", index) &&
                     text_ends_with(run->program, "_perf");
    if ((is_certain || is_likely) && !has_one_process(host, run))
        host_report(host, error_if(is_certain), FINDING_MPI_NOT_LINKED, MPI_NOT_LINKED_FIX,
                    "%s of run %s does not use libmpi, so each process would measure only itself",
                    run->program, run->name);
    const char *lacking = fact_text_or(host->facts, "", "program/%zu/lacks", index);
    if (*lacking)
        host_report(host, SEVERITY_ERROR, FINDING_LIBRARY_MISSING,
                    "add its folder to LD_LIBRARY_PATH in [env], or make the program an "
                    "[artifact], whose libraries are sent with it",
                    "%s of run %s cannot load %s", run->program, run->name, lacking);
}

static void check_program(const struct host_check *host, size_t index)
{
    const struct run *run = &host->check->cluster->runs[index];
    const char *state = fact_text(host->facts, "program/%zu/state", index);
    bool is_absolute = *run->program == '/';
    AUTO(buffer) chmod = {0};
    buffer_append_text(&chmod, "chmod +x ");
    shell_quote(&chmod, run->program);
    if (!state)
        findings_add(host->check->findings, SEVERITY_UNKNOWN, FINDING_PROGRAM_MISSING, NULL, "",
                     "%s of run %s can be checked only once a deploy has made it", run->program,
                     run->name);
    else if (strcmp(state, PROGRAM_ABSENT) == 0)
        host_report(host, SEVERITY_ERROR, FINDING_PROGRAM_MISSING,
                    is_absolute
                        ? "install it there, or make it an [artifact], which every host gets"
                        : "correct `program`: it is ARTIFACT/PATH-WITHIN-IT",
                    "%s of run %s is not %s", run->program, run->name,
                    is_absolute ? "on the host" : "in the artifact");
    else if (strcmp(state, PROGRAM_NOT_EXECUTABLE) == 0)
        host_report(host, SEVERITY_ERROR, FINDING_PROGRAM_MISSING,
                    is_absolute ? chmod.data : "make it executable in the artifact's source",
                    "%s of run %s is not executable", run->program, run->name);
    else
        check_linkage(host, index);
}

void check_programs(const struct check *check)
{
    for (size_t index = 0; index < check->cluster->run_count; index++) {
        const struct run *run = &check->cluster->runs[index];
        FOR_EACH_HOST (host, check)
            if (run->program && run_uses_host(run, host->name))
                check_program(host, index);
    }
}
