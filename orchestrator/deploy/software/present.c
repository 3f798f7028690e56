/* For `info`: the Open MPI and NCCL that the hosts have now, apart from those planned for them. */
#include "common/text.h"
#include "fleet/gathering.h"
#include "private.h"

/* Returns whether the last deploy sent the host its Open MPI or NCCL. */
static bool return_to_deployed(const struct software *software, const struct node *node)
{
    struct operation *operation = software->operation;
    struct host_plan *plan = &operation->plan.hosts[host_position(operation, node)];
    AUTO(host_plan) deployed = state_plan(operation->state, node->host->name);
    const char *own_nccl = inventory_of(software, node)->facts[FACT_NCCL_FOLDER];
    json_decref(TAKE(plan->forecast));
    plan_set(&plan->mpi.mpirun, NULL);
    plan_set(&plan->mpi.version, NULL);
    plan->mpi.origin = deployed.mpi.origin;
    plan->mpi.layout = deployed.mpi.layout;
    plan_set(&plan->mpi.home, deployed.mpi.home);
    plan->nccl.origin = deployed.nccl.origin;
    plan_set(&plan->nccl.folder, deployed.nccl.origin >= ORIGIN_CONTROLLER ? deployed.nccl.folder
                                 : *own_nccl                               ? own_nccl
                                                                           : NULL);
    plan_set(&plan->libraries, deployed.libraries);
    plan_set(&plan->conda_artifacts, deployed.conda_artifacts);
    return plan->mpi.origin >= ORIGIN_CONTROLLER || plan->nccl.origin >= ORIGIN_CONTROLLER;
}

/* Notes what a deploy would send, unless the host has it. Returns whether it has. */
static bool note_local_package(const struct software *software, const struct choice *choice,
                               const struct node *node, enum package package,
                               struct facts *to_bring)
{
    if (choice->origin < ORIGIN_CONTROLLER || (package == PACKAGE_NCCL && !node->facts->has_gpu))
        return false;
    const char *name = package == PACKAGE_MPI ? "mpi" : "nccl";
    AUTO_FREE char *home =
        xformat("%s/%s", node->prefix, bundle_of(software, choice, package)->source.link);
    if (text_starts_with_folder(fact_text_or(node->planned, "", "%s/path", name), home) &&
        (!choice->version || fact_is(node->planned, choice->version, "%s/version", name)))
        return true;
    AUTO_FREE char *key = xformat("offered/%s", name);
    AUTO_FREE char *source = xformat("%s from %s", choice->version ? choice->version : "the one",
                                     choice_source(software, choice, package));
    fact_set(to_bring, key, source);
    return false;
}

static void add_facts(const struct software *software, const struct choice *choices,
                      struct node *node)
{
    char *const *own = inventory_of(software, node)->facts;
    struct facts *facts = gathered_facts(node);
    AUTO_FREE char *glibc = xformat("2.%s", own[FACT_GLIBC_MINOR]);
    if (*own[FACT_GLIBC_MINOR])
        fact_set(facts, "system/glibc", glibc);
    struct facts to_bring = {0};
    note_local_package(software, &choices[PACKAGE_MPI], node, PACKAGE_MPI, &to_bring);
    const struct choice *nccl = &choices[PACKAGE_NCCL];
    if (note_local_package(software, nccl, node, PACKAGE_NCCL, &to_bring))
        facts_set_gpu_code(facts, bundle_of(software, nccl, PACKAGE_NCCL)->contents->nccl_gpu_code);
    else if (!text_starts_with_folder(fact_text_or(facts, "", "nccl/path"), node->prefix))
        facts_set_gpu_code(facts, own[FACT_NCCL_GPU_CODE]);
    /* It has had no forecast since return_to_deployed. */
    software->operation->plan.hosts[host_position(software->operation, node)].forecast =
        to_bring.details;
}

static void fall_back_on_own_mpi(const struct software *software, const struct node *node)
{
    struct operation *operation = software->operation;
    size_t position = host_position(operation, node);
    struct mpi_plan *mpi = &operation->plan.hosts[position].mpi;
    char *const *own = inventory_of(software, node)->facts;
    inventory_release(&operation->survey.hosts[position].installed);
    if (mpi->mpirun || !*own[FACT_MPI_VERSION])
        return;
    plan_set(&mpi->mpirun, own[FACT_MPIRUN]);
    plan_set(&mpi->version, own[FACT_MPI_VERSION]);
}

void software_show_present(struct software *software)
{
    struct operation *operation = software->operation;
    if (!fleet_usable_count(operation->fleet))
        return;
    AUTO(plan) planned =
        plan_make(operation->cluster, operation_survey(operation), &operation->plan);
    bool has_sent_any = false;
    FOR_EACH_USABLE (node, operation->fleet)
        has_sent_any |= return_to_deployed(software, node);
    operation->survey.software = NULL;
    if (has_sent_any)
        survey_installed_mpi(operation);
    FOR_EACH_USABLE (node, operation->fleet)
        fall_back_on_own_mpi(software, node);
    operation_update_planned(operation);
    FOR_EACH_USABLE (node, operation->fleet)
        add_facts(software, planned.choices, node);
    operation_update_planned(operation);
}
