/* Whether each host with a GPU will have an NCCL that works there. */
#include <stdlib.h>
#include <string.h>

#include "common/nccl_install.h"
#include "private.h"

#define OTHER_NCCL "name in [nccl] home an artifact or a folder with "

struct nccl_check {
    struct software *software;
    struct node *node;
    bool is_needed;
    bool awaits_a_build;
};

PRINTF_LIKE(4)
static void report(const struct nccl_check *check, enum finding_id id, const char *fix,
                   const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *message = xvformat(format, args);
    va_end(args);
    const struct operation *operation = check->software->operation;
    const char *host = check->node->host->name;
    if (check->awaits_a_build)
        findings_add(operation->findings, SEVERITY_UNKNOWN, id, host, fix,
                     "%s; a build may bring one", message);
    else if (check->is_needed)
        unfit_unless_forced(operation, check->node, id, fix, "%s", message);
    else
        findings_add(operation->findings, SEVERITY_WARNING, id, host, fix, "%s", message);
    free(message);
}

static void report_absence(const struct nccl_check *check)
{
    const struct supply *supply = chosen_supply(check->software, PACKAGE_NCCL);
    const char *setting = check->software->operation->cluster->nccl_home;
    if (setting && (!supply || supply->source.folder))
        report(check, FINDING_LIBRARY_MISSING, "correct [nccl] home",
               "%s has no usable " NCCL_LIBRARY, setting);
    else if (!setting)
        report(check, FINDING_LIBRARY_MISSING,
               "install libnccl2 here or there, or " OTHER_NCCL "it",
               "the host has no NCCL, and %s", check->software->choices[PACKAGE_NCCL].reason);
}

static void check_node(const struct nccl_check *check)
{
    const struct choice *choice = &check->software->choices[PACKAGE_NCCL];
    char *const *facts = inventory_of(check->software, check->node)->facts;
    bool is_own = choice->origin == ORIGIN_HOSTS;
    const char *version = is_own ? facts[FACT_NCCL_VERSION] : choice->version;
    if (!version || !*version)
        report_absence(check);
    else if (version_is_too_old(PACKAGE_NCCL, version))
        report(check, FINDING_LIBRARY_MISSING, OTHER_NCCL "2.8 or later", "NCCL %s is too old",
               version);
    else if (strcmp(version, choice->version) != 0)
        report(check, FINDING_NCCL_VERSION_MISMATCH, OTHER_NCCL "one for all hosts",
               "NCCL is %s here, and %s on others", version, choice->version);
    else if (!driver_runs_cuda(facts[FACT_DRIVER], nccl_cuda_major(version)))
        report(check, FINDING_DRIVER_TOO_OLD,
               "update the driver, or " OTHER_NCCL "one for an older CUDA",
               "NCCL %s is too new for the driver %s", version, facts[FACT_DRIVER]);
    /* The code of one that we ship is judged with all else that we ship. */
    else if (is_own && !gpu_code_fits(facts[FACT_NCCL_GPU_CODE], facts[FACT_ARCHITECTURES]))
        report(check, FINDING_GPU_ARCHITECTURE, OTHER_NCCL "one for these GPUs",
               "NCCL %s has code for the GPU architectures %s, and the host's is %s", version,
               facts[FACT_NCCL_GPU_CODE], facts[FACT_ARCHITECTURES]);
}

void nccl_check_hosts(struct software *software)
{
    const struct operation *operation = software->operation;
    struct nccl_check check = {software, .is_needed = software_needs_nccl(software),
                               .awaits_a_build = home_awaits_a_build(software, PACKAGE_NCCL)};
    for (size_t i = 0; i < fleet_size(operation->fleet); i++) {
        check.node = fleet_node(operation->fleet, i);
        if (node_is_usable(check.node) && check.node->facts.has_gpu)
            check_node(&check);
    }
}
