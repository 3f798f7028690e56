/* Choosing between the hosts' software and the controller's. */
#include <string.h>

#include "common/text.h"

#include "model/host_groups.h"
#include "packages.h"

enum {
    BLACKWELL = 100,
    BLACKWELL_NCCL_MINOR = 25,
    OLDEST_MPI_MAJOR = 4,
    OLDEST_NCCL_MINOR = 8,
    /* The first with the libmpi.so.40 that all later ones have. */
    FIRST_MPI_MAJOR_OF_ABI = 3,
};

static bool counts(enum package package, const struct inventory *host, bool only_at_hand)
{
    return host->is_known && (host->is_at_hand || !only_at_hand) &&
           (package == PACKAGE_MPI || host->has_gpu);
}

bool version_is_too_old(enum package package, const char *version)
{
    unsigned major = leading_number(version);
    if (package == PACKAGE_MPI)
        return major && major < OLDEST_MPI_MAJOR;
    return major == 1 ||
           (strncmp(version, "2.", 2) == 0 && leading_number(version + 2) < OLDEST_NCCL_MINOR);
}

bool nccl_predates_gpus(const char *version, const struct inventory *host)
{
    AUTO(string_list) gpus = {0};
    text_split(host->facts[FACT_ARCHITECTURES], " ", &gpus);
    bool has_blackwell = false;
    for (size_t i = 0; i < gpus.count; i++)
        has_blackwell |= leading_number(gpus.items[i]) >= BLACKWELL;
    return has_blackwell && text_starts_with(version, "2.") &&
           leading_number(version + 2) < BLACKWELL_NCCL_MINOR;
}

static char *age_objection(const char *version, const struct inventory *host)
{
    return nccl_predates_gpus(version, host)
               ? xformat("%s is older than the GPUs of %s", version, host->host)
               : NULL;
}

static char *gpu_objection(const char *version, const char *code, const struct inventory *host)
{
    if (!driver_runs_cuda(host->facts[FACT_DRIVER], nccl_cuda_major(version)))
        return xformat("%s is too new for the driver %s of %s", version, host->facts[FACT_DRIVER],
                       host->host);
    if (!gpu_code_fits(code, host->facts[FACT_ARCHITECTURES]))
        return xformat("%s has no code for the GPUs of %s", version, host->host);
    return NULL;
}

static char *own_objection(enum package package, struct inventories hosts, bool only_at_hand)
{
    enum software_fact fact = package == PACKAGE_MPI ? FACT_MPI_VERSION : FACT_NCCL_VERSION;
    const struct inventory *first = NULL;
    char *objection = NULL;
    for (size_t i = 0; i < hosts.count && !objection; i++) {
        const struct inventory *host = &hosts.items[i];
        if (!counts(package, host, only_at_hand))
            continue;
        const char *version = host->facts[fact];
        first = first ? first : host;
        if (!*version)
            objection = xformat("%s has none", host->host);
        else if (strcmp(version, first->facts[fact]) != 0)
            objection = xformat("%s has %s and %s has %s", first->host, first->facts[fact],
                                host->host, version);
        else if (version_is_too_old(package, version))
            objection = xformat("the hosts' %s is too old", version);
        else if (package == PACKAGE_NCCL)
            objection = gpu_objection(version, host->facts[FACT_NCCL_GPU_CODE], host);
        /* Such an NCCL may still work, so it gives way only to one that fits. */
        if (!objection && package == PACKAGE_NCCL && !only_at_hand)
            objection = age_objection(version, host);
    }
    return objection;
}

bool hosts_own_serves(enum package package, struct inventories hosts)
{
    AUTO_FREE char *objection = own_objection(package, hosts, false);
    return !objection;
}

static char *local_objection(enum package package, struct inventories hosts,
                             const struct local_package *local, bool only_at_hand)
{
    char *objection = NULL;
    for (size_t i = 0; i < hosts.count && !objection; i++) {
        const struct inventory *host = &hosts.items[i];
        if (!counts(package, host, only_at_hand))
            continue;
        if (!glibc_suffices(host, local->glibc_minor))
            objection = xformat("%s needs a newer glibc than %s has", local->version, host->host);
        else if (package == PACKAGE_NCCL)
            objection = gpu_objection(local->version, local->gpu_code, host);
        if (!objection && package == PACKAGE_NCCL)
            objection = age_objection(local->version, host);
    }
    return objection;
}

bool local_package_fits(enum package package, struct inventories hosts,
                        const struct local_package *local)
{
    AUTO_FREE char *objection = local_objection(package, hosts, local, false);
    return !objection && !version_is_too_old(package, local->version);
}

enum origin choose_origin(enum package package, struct inventories hosts,
                          const struct local_package *local, char **reason)
{
    AUTO_FREE char *against_own = own_objection(package, hosts, false);
    if (!against_own) {
        *reason = xstrdup(package == PACKAGE_MPI ? "all have the same"
                                                 : "all have the same, and it suits the driver");
        return ORIGIN_HOSTS;
    }
    if (!local->version || version_is_too_old(package, local->version)) {
        *reason = local->version
                      ? xformat("the controller's %s is too old", local->version)
                      : xformat("the controller has none to send%s%s", local->failure ? ": " : "",
                                local->failure ? local->failure : "");
        return ORIGIN_HOSTS;
    }
    AUTO_FREE char *against_local = local_objection(package, hosts, local, true);
    AUTO_FREE char *against_those_at_hand = own_objection(package, hosts, true);
    enum origin origin = ORIGIN_CONTROLLER;
    /* A host that is left out keeps the others on the controller's copy only while that works. */
    if (against_local && !against_those_at_hand) {
        origin = ORIGIN_HOSTS;
        *reason = xformat("the controller's %s", against_local);
    } else {
        *reason = xstrdup(against_own);
    }
    return origin;
}

char *benchmark_objection(const struct benchmark_build *build, struct inventories hosts,
                          bool only_at_hand, unsigned mpi_major, bool needs_cuda)
{
    for (size_t i = 0; i < hosts.count && needs_cuda && !build->has_cuda; i++)
        if (counts(PACKAGE_NCCL, &hosts.items[i], only_at_hand))
            return xstrdup("was built without CUDA");
    if (mpi_major && (mpi_major < build->mpi_major || mpi_major < FIRST_MPI_MAJOR_OF_ABI))
        return xformat("was built for Open MPI %u, and the hosts use %u", build->mpi_major,
                       mpi_major);
    for (size_t i = 0; i < hosts.count; i++)
        if (counts(PACKAGE_MPI, &hosts.items[i], only_at_hand) &&
            !glibc_suffices(&hosts.items[i], build->glibc_minor))
            return xformat("needs glibc 2.%u, and %s has 2.%s", build->glibc_minor,
                           hosts.items[i].host, hosts.items[i].facts[FACT_GLIBC_MINOR]);
    return NULL;
}

const struct inventory *benchmark_builder(struct inventories hosts, bool needs_cuda)
{
    const struct inventory *best = NULL;
    for (size_t i = 0; i < hosts.count; i++) {
        const struct inventory *host = &hosts.items[i];
        if (host->is_at_hand && *host->facts[FACT_COMPILER] &&
            (!needs_cuda || (host->has_gpu && *host->facts[FACT_CUDA_HOME])) &&
            (!best || !glibc_suffices(host, leading_number(best->facts[FACT_GLIBC_MINOR]))))
            best = host;
    }
    return best;
}

const char *package_setting(const struct cluster *cluster, enum package package)
{
    return package == PACKAGE_MPI ? cluster->mpi_home : cluster->nccl_home;
}

static bool any_has_gpu(struct inventories hosts)
{
    for (size_t i = 0; i < hosts.count; i++)
        if (counts(PACKAGE_NCCL, &hosts.items[i], false))
            return true;
    return false;
}

bool cluster_needs_nccl(const struct cluster *cluster, const struct software_survey *software)
{
    for (size_t i = 0; i < cluster->run_count; i++)
        if (cluster->runs[i].backend != BACKEND_HOST)
            return any_has_gpu(software->hosts);
    return false;
}

/* The one that the setting names, or else the first that holds the package; or their count. */
static size_t artifact_with(const struct cluster *cluster, const struct software_survey *software,
                            enum package package)
{
    const char *setting = package_setting(cluster, package);
    for (size_t i = 0; i < software->artifact_count; i++) {
        const struct contents *artifact = &software->artifacts[i];
        bool holds_it = package == PACKAGE_MPI ? artifact->has_mpirun && artifact->mpi_major
                                               : artifact->nccl_folder != NULL;
        if (setting ? strcmp(setting, cluster->artifacts[i].name) == 0 : holds_it)
            return i;
    }
    return software->artifact_count;
}

bool plan_needs_local_package(const struct cluster *cluster, const struct software_survey *software,
                              enum package package)
{
    const char *setting = package_setting(cluster, package);
    if (setting)
        return strcmp(setting, HOME_CONTROLLER) == 0;
    return artifact_with(cluster, software, package) == software->artifact_count &&
           !hosts_own_serves(package, software->hosts);
}

/* The most common; of the hosts that are left out only if no other has any. */
static char *version_on_hosts(struct inventories hosts, enum package package)
{
    AUTO(host_groups) at_hand = {0};
    AUTO(host_groups) left_out = {0};
    for (size_t i = 0; i < hosts.count; i++) {
        const struct inventory *host = &hosts.items[i];
        const char *version =
            host->facts[package == PACKAGE_MPI ? FACT_MPI_VERSION : FACT_NCCL_VERSION];
        if (counts(package, host, false) && *version)
            host_groups_add(host->is_at_hand ? &at_hand : &left_out, version, host->host);
    }
    return xstrdup_optional(host_groups_usual(at_hand.count ? &at_hand : &left_out));
}

struct choice package_choose(const struct cluster *cluster, const struct software_survey *software,
                             enum package package)
{
    if (package == PACKAGE_NCCL && !any_has_gpu(software->hosts))
        return (struct choice){0};
    const char *setting = package_setting(cluster, package);
    struct choice choice = {.artifact = artifact_with(cluster, software, package)};
    if (setting && strcmp(setting, HOME_CONTROLLER) == 0)
        choice.origin = ORIGIN_CONTROLLER;
    else if (setting && home_is_path(setting))
        choice.origin = ORIGIN_HOSTS;
    else if (choice.artifact < software->artifact_count)
        choice.origin = ORIGIN_ARTIFACT;

    if (setting)
        choice.reason = xformat("[%s] home says so", package == PACKAGE_MPI ? "mpi" : "nccl");
    else if (choice.origin)
        choice.reason = xstrdup("an artifact's comes first");
    else
        choice.origin =
            choose_origin(package, software->hosts, &software->local[package], &choice.reason);

    if (choice.origin == ORIGIN_CONTROLLER)
        choice.version = xstrdup_optional(software->local[package].version);
    else if (choice.origin == ORIGIN_HOSTS)
        choice.version = version_on_hosts(software->hosts, package);
    else if (choice.origin == ORIGIN_ARTIFACT && package == PACKAGE_NCCL)
        choice.version = xstrdup_optional(software->artifacts[choice.artifact].nccl_version);
    return choice;
}

const struct contents *chosen_contents(const struct software_survey *software,
                                       const struct plan *plan, enum package package)
{
    const struct choice *choice = &plan->choices[package];
    if (choice->origin == ORIGIN_ARTIFACT)
        return &software->artifacts[choice->artifact];
    return choice->origin == ORIGIN_CONTROLLER ? &software->local_contents[package] : NULL;
}

unsigned chosen_mpi_major(const struct software_survey *software, const struct plan *plan)
{
    const struct choice *choice = &plan->choices[PACKAGE_MPI];
    if (choice->origin == ORIGIN_ARTIFACT)
        return software->artifacts[choice->artifact].mpi_major;
    return choice->version ? leading_number(choice->version) : 0;
}

bool choice_awaits_a_build(const struct cluster *cluster, const struct software_survey *software,
                           const struct plan *plan, enum package package)
{
    const struct choice *choice = &plan->choices[package];
    const char *setting = package_setting(cluster, package);
    for (size_t i = 0; software && i < software->artifact_count; i++)
        if (software->artifacts[i].status == BUILD_DUE &&
            (setting ? strcmp(setting, cluster->artifacts[i].name) == 0
                     : choice->origin != ORIGIN_ARTIFACT || i <= choice->artifact))
            return true;
    return false;
}
