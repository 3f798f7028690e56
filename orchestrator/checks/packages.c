#include "checks/packages.h"

#include <string.h>

#include "common/nccl_install.h"
#include "common/text.h"
#include "common/units.h"
#include "model/host_groups.h"

#define OTHER_NCCL "name in [nccl] home an artifact or a folder with "

/* How much a fault of this package matters. */
enum stake {
    STAKE_OPEN, /* a build may bring another */
    STAKE_UNUSED,
    STAKE_NEEDED,
};

struct package_host {
    const struct package_check *check;
    size_t index;
    enum stake stake;
};

PRINTF_LIKE(4)
static void report(struct package_host host, enum finding_id id, const char *fix,
                   const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *message = xvformat(format, args);
    va_end(args);
    bool is_open = host.stake == STAKE_OPEN;
    bool is_error = host.stake == STAKE_NEEDED && !host.check->force;
    AUTO_FREE char *whole_fix =
        xformat("%s%s", fix, is_error ? "; or try anyway with --force" : "");
    findings_add(host.check->findings,
                 is_error  ? SEVERITY_ERROR
                 : is_open ? SEVERITY_UNKNOWN
                           : SEVERITY_WARNING,
                 id, host.check->cluster->hosts[host.index].name, whole_fix, "%s%s", message,
                 is_open ? "; a build may bring one" : "");
}

static void report_missing_mpi(const struct package_check *check, size_t index)
{
    const char *host = check->cluster->hosts[index].name;
    const char *setting = check->cluster->mpi_home;
    const char *why_unsent = check->plan->choices[PACKAGE_MPI].reason;
    const struct platform *platform = &check->survey->hosts[index].facts->platform;
    AUTO_FREE char *fix = xformat(
        "%s, install it on every host (`apt-get install openmpi-bin`), or name in [mpi] home "
        "a folder or an artifact with Open MPI 4 or later for %s",
        platform->is_foreign ? "deploy from nccl-orchestrate's archive"
                             : "deploy from a machine that has it",
        platform->arch);
    if (uses_own_mpi(check->cluster, &check->plan->hosts[index]))
        findings_add(check->findings, SEVERITY_ERROR, FINDING_MPI_MISSING, host, fix,
                     "no Open MPI is on the PATH or in the usual places%s%s",
                     why_unsent ? ", and " : "", why_unsent ? why_unsent : "");
    else if (setting && strcmp(setting, HOME_CONTROLLER) != 0)
        findings_add(check->findings, SEVERITY_ERROR, FINDING_MPI_MISSING, host,
                     home_is_path(setting) ? "correct [mpi] home"
                                           : "correct [mpi] home, and deploy",
                     "%s has no working bin/mpirun of Open MPI", setting);
    else
        findings_add(check->findings, SEVERITY_ERROR, FINDING_MPI_MISSING, host, "deploy",
                     "the Open MPI that a deploy sends is not there, or does not start");
}

static void check_mpi_version(struct package_host host, const struct host_groups *versions,
                              size_t host_count)
{
    const struct host_plan *plan = &host.check->plan->hosts[host.index];
    const char *version = plan->mpi.version;
    const char *usual = host_groups_usual(versions);
    size_t most = host_groups_count(versions, usual);
    if (strcmp(version, usual) != 0)
        report(host, FINDING_MPI_VERSION_MISMATCH, "mixed versions hang: install one everywhere",
               "Open MPI is %s here, and %s on %zu other host%s", version, usual, most,
               plural(most));
    else if (version_is_too_old(PACKAGE_MPI, version))
        report(host, FINDING_MPI_VERSION_MISMATCH, "name version 4 or later in [mpi] home",
               "Open MPI %s is too old", version);
    /* Open MPI 5's daemons never use a loopback interface. */
    else if (host_count > 1 && plan->address && text_starts_with(plan->address, "127.") &&
             !mpi_is_version_4(version))
        report(host, FINDING_NETWORK_BLOCKED,
               "run the lab as root, or name an Open MPI 4 in [mpi] home",
               "Open MPI %s cannot join hosts over loopback", version);
}

void check_planned_mpi(const struct package_check *check)
{
    const struct survey *survey = check->survey;
    const struct plan *plan = check->plan;
    const struct choice *choice = &plan->choices[PACKAGE_MPI];
    if (choice_awaits_a_build(check->cluster, survey->software, plan, PACKAGE_MPI)) {
        if (choice->origin == ORIGIN_HOSTS &&
            !hosts_own_serves(PACKAGE_MPI, survey->software->hosts))
            findings_add(
                check->findings, SEVERITY_UNKNOWN, FINDING_MPI_MISSING, NULL, "",
                "the hosts have no suitable Open MPI in common, and %s; a build may bring one",
                choice->reason);
        return;
    }
    const struct contents *sent = chosen_contents(survey->software, plan, PACKAGE_MPI);
    if (sent && sent->status == BUILD_FAILED)
        return;
    AUTO(host_groups) versions = {0};
    size_t count = 0;
    for (size_t i = 0; i < plan->host_count; i++) {
        if (survey->hosts[i].facts)
            host_groups_add(&versions, plan->hosts[i].mpi.version, check->cluster->hosts[i].name);
        count += survey->hosts[i].facts != NULL;
    }
    for (size_t i = 0; i < plan->host_count; i++) {
        if (!survey->hosts[i].facts)
            continue;
        /* Until it is sent, there are only its files to go by. */
        if (!plan->hosts[i].mpi.mpirun || (sent && !sent->has_mpirun && !survey->has_installed))
            report_missing_mpi(check, i);
        else if (plan->hosts[i].mpi.version)
            check_mpi_version((struct package_host){check, i, STAKE_NEEDED}, &versions, count);
    }
}

static void report_missing_nccl(struct package_host host)
{
    const struct package_check *check = host.check;
    const struct contents *sent =
        chosen_contents(check->survey->software, check->plan, PACKAGE_NCCL);
    const char *setting = check->cluster->nccl_home;
    const struct platform *platform = &check->survey->hosts[host.index].facts->platform;
    AUTO_FREE char *to_bring =
        xformat("install libnccl2 on every host, or add an [artifact] that holds a " NCCL_LIBRARY
                " for %s, such as NVIDIA's wheel nvidia-nccl-cu12 for %s, unzipped",
                platform->arch, platform->arch);
    if (setting && (!sent || sent->exists))
        report(host, FINDING_LIBRARY_MISSING, "correct [nccl] home",
               "%s has no usable " NCCL_LIBRARY, setting);
    else if (!setting)
        report(host, FINDING_LIBRARY_MISSING,
               platform->is_foreign ? to_bring
                                    : "install libnccl2 here or there, or " OTHER_NCCL "it",
               "the host has no NCCL, and %s", check->plan->choices[PACKAGE_NCCL].reason);
}

static void check_nccl_of(struct package_host host)
{
    const struct choice *choice = &host.check->plan->choices[PACKAGE_NCCL];
    const struct inventory *inventory = &host.check->survey->software->hosts.items[host.index];
    char *const *facts = inventory->facts;
    bool is_own = choice->origin == ORIGIN_HOSTS;
    const char *version = is_own ? facts[FACT_NCCL_VERSION] : choice->version;
    if (!version || !*version)
        report_missing_nccl(host);
    else if (version_is_too_old(PACKAGE_NCCL, version))
        report(host, FINDING_LIBRARY_MISSING, OTHER_NCCL "2.8 or later", "NCCL %s is too old",
               version);
    else if (strcmp(version, choice->version) != 0)
        report(host, FINDING_NCCL_VERSION_MISMATCH, OTHER_NCCL "one for all hosts",
               "NCCL is %s here, and %s on others", version, choice->version);
    else if (!driver_runs_cuda(facts[FACT_DRIVER], nccl_cuda_major(version)))
        report(host, FINDING_DRIVER_TOO_OLD,
               "update the driver, or " OTHER_NCCL "one for an older CUDA",
               "NCCL %s is too new for the driver %s", version, facts[FACT_DRIVER]);
    /* The code of one that we send is checked with all else that we send. */
    else if (is_own && !gpu_code_fits(facts[FACT_NCCL_GPU_CODE], facts[FACT_ARCHITECTURES]))
        report(host, FINDING_GPU_ARCHITECTURE, OTHER_NCCL "one for these GPUs",
               "NCCL %s has code for the GPU architectures %s, and the host's is %s", version,
               facts[FACT_NCCL_GPU_CODE], facts[FACT_ARCHITECTURES]);
    else if (nccl_predates_gpus(version, inventory))
        report((struct package_host){host.check, host.index, STAKE_UNUSED},
               FINDING_GPU_ARCHITECTURE,
               OTHER_NCCL "2.25 or later, such as NVIDIA's wheel nvidia-nccl-cu12",
               "NCCL %s is older than Blackwell: it will start slowly and not reach full speed, if "
               "it runs",
               version);
}

void check_planned_nccl(const struct package_check *check)
{
    const struct cluster *cluster = check->cluster;
    const struct software_survey *software = check->survey->software;
    /* Someone who pins a version should hear that it is not the one in use. */
    for (size_t i = 0; i < software->artifact_count; i++)
        if (software->artifacts[i].has_unusable_nccl && check->plan->choices[PACKAGE_NCCL].origin)
            findings_add(check->findings, SEVERITY_WARNING, FINDING_LIBRARY_MISSING, NULL,
                         "put there the library itself, for the hosts' kind of processor",
                         "the " NCCL_LIBRARY " in artifact %s is passed over: it leads to no "
                         "usable library within it",
                         cluster->artifacts[i].name);
    enum stake stake = choice_awaits_a_build(cluster, software, check->plan, PACKAGE_NCCL)
                           ? STAKE_OPEN
                       : cluster_needs_nccl(cluster, software) ? STAKE_NEEDED
                                                               : STAKE_UNUSED;
    for (size_t i = 0; i < cluster->host_count; i++)
        if (check->survey->hosts[i].facts && check->survey->hosts[i].facts->has_gpu)
            check_nccl_of((struct package_host){check, i, stake});
}
