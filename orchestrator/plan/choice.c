/* Choosing between the hosts' software and the controller's. */
#include <stdlib.h>
#include <string.h>

#include "model/software.h"

enum {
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
    }
    return objection;
}

bool hosts_own_serves(enum package package, struct inventories hosts)
{
    char *objection = own_objection(package, hosts, false);
    bool serves = !objection;
    free(objection);
    return serves;
}

static char *offer_objection(enum package package, struct inventories hosts,
                             const struct offer *offer)
{
    char *objection = NULL;
    for (size_t i = 0; i < hosts.count && !objection; i++) {
        const struct inventory *host = &hosts.items[i];
        if (!counts(package, host, true))
            continue;
        if (!glibc_suffices(host, offer->glibc_minor))
            objection = xformat("%s needs a newer glibc than %s has", offer->version, host->host);
        else if (package == PACKAGE_NCCL)
            objection = gpu_objection(offer->version, offer->gpu_code, host);
    }
    return objection;
}

enum origin choose_origin(enum package package, struct inventories hosts, const struct offer *offer,
                          char **reason)
{
    char *against_own = own_objection(package, hosts, false);
    if (!against_own) {
        *reason = xstrdup(package == PACKAGE_MPI ? "all have the same"
                                                 : "all have the same, and it suits the driver");
        return ORIGIN_HOSTS;
    }
    if (!offer->version || version_is_too_old(package, offer->version)) {
        *reason = offer->version
                      ? xformat("the controller's %s is too old", offer->version)
                      : xformat("the controller has none to send%s%s", offer->failure ? ": " : "",
                                offer->failure ? offer->failure : "");
        free(against_own);
        return ORIGIN_HOSTS;
    }
    char *against_offer = offer_objection(package, hosts, offer);
    char *against_those_at_hand = own_objection(package, hosts, true);
    enum origin origin = ORIGIN_CONTROLLER;
    /* A host that is left out keeps the others on the controller's copy only while that works. */
    if (against_offer && !against_those_at_hand) {
        origin = ORIGIN_HOSTS;
        *reason = xformat("the controller's %s", against_offer);
    } else {
        *reason = xstrdup(against_own);
    }
    free(against_those_at_hand);
    free(against_offer);
    free(against_own);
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
