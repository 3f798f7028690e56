/* Each node's plan, and the environment that follows from it. */
#include "private.h"

void operation_load_plans(struct operation *operation)
{
    if (!operation->plans)
        operation->plans = xcalloc(operation->cluster->host_count, sizeof(*operation->plans));
    for (size_t i = 0; i < fleet_size(operation->fleet); i++) {
        struct node *node = fleet_node(operation->fleet, i);
        struct host_plan *plan = &operation->plans[node->host - operation->cluster->hosts];
        host_plan_release(plan);
        *plan = state_plan(operation->state, node->host->name);
        plan_set(&plan->mpi.mpirun, node->facts.mpirun);
        plan_set(&plan->mpi.version, node->facts.mpi_version);
        node->plan = plan;
        node->planned = &node->facts;
    }
}

void operation_release(struct operation *operation)
{
    for (size_t i = 0; operation->plans && i < operation->cluster->host_count; i++)
        host_plan_release(&operation->plans[i]);
    free(TAKE(operation->plans));
}

static struct planned_host with_plan(const struct node *node, const struct host_plan *plan)
{
    return (struct planned_host){node->host, node->home, node->prefix, plan};
}

char *mpi_home_on_host(const struct operation *operation, const struct node *node)
{
    AUTO(host_plan) plan = state_plan(operation->state, node->host->name);
    return plan_mpi_folder(operation->cluster, with_plan(node, &plan));
}

void own_trees_of(const struct operation *operation, const struct node *node,
                  struct string_list *trees)
{
    AUTO(host_plan) plan = state_plan(operation->state, node->host->name);
    plan_own_trees(&plan, trees);
}

void environment_of_user(const struct operation *operation, const struct node *node,
                         const struct run *run, struct environment *environment)
{
    user_environment(operation->cluster, node->host, run, environment);
}

void environment_for(const struct operation *operation, const struct node *node,
                     const struct run *run, struct environment *environment)
{
    AUTO(host_plan) plan = state_plan(operation->state, node->host->name);
    plan_environment(operation->cluster, with_plan(node, &plan), run, environment);
}

void environment_for_build(const struct operation *operation, const struct node *node,
                           size_t artifact_count, struct environment *environment)
{
    AUTO(host_plan) plan = state_plan(operation->state, node->host->name);
    plan_build_environment(operation->cluster, with_plan(node, &plan), artifact_count, environment);
}
