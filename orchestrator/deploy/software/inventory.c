/* Asking the hosts which software they have. */
#include "base/console.h"
#include "common/text.h"
#include "fleet/gathering.h"
#include "fleet/task.h"
#include "hardware/settings.h"
#include "private.h"

static void put_request(const struct operation *operation, const struct node *node,
                        struct inventory_request *request, struct buffer *arguments)
{
    request->verify = operation->verify;
    /* An Open MPI that we sent may need the libraries that we sent with it. */
    if (request->mpi_home && text_starts_with_folder(request->mpi_home, node->prefix))
        environment_for(operation, node, NULL, &request->environment);
    else
        user_environment(operation->cluster, node->host, NULL, &request->environment);
    environment_for(operation, node, NULL, &request->ranks);
    inventory_request_put(arguments, request);
}

/* More facts follow the inventory. */
static void take_reply(struct node *node, const struct buffer *output, struct inventory *inventory)
{
    inventory_parse(output, inventory);
    struct wire_reader reader = wire_read(output);
    AUTO(buffer) rest = {0};
    for (size_t i = 0; i < FACT_COUNT; i++)
        wire_get_text(&reader);
    if (wire_more(&reader))
        buffer_append(&rest, reader.next, reader.left);
    facts_add_details(&rest, gathered_facts(node));
}

static char *path_setting(const struct node *node, const char *setting)
{
    return setting && home_is_path(setting) ? home_on_host(node_planned(node), setting, "") : NULL;
}

static bool ask_inventory(struct node *node, struct buffer *arguments, void *context)
{
    const struct operation *operation = ((struct software *)context)->operation;
    const struct cluster *cluster = operation->cluster;
    AUTO_FREE char *mpi_home = path_setting(node, cluster->mpi_home);
    AUTO_FREE char *nccl_home = path_setting(node, cluster->nccl_home);
    AUTO(inventory_request) request = {
        .mpi_home = mpi_home, .nccl_home = nccl_home, .with_gpus = node->facts->has_gpu};
    put_request(operation, node, &request, arguments);
    /* A program in an artifact is read on the controller. */
    for (size_t i = 0; i < cluster->run_count; i++) {
        const struct run *run = &cluster->runs[i];
        if (!run->program || *run->program != '/' || !run_uses_host(run, node->host->name) ||
            text_starts_with_folder(run->program, node->prefix))
            continue;
        AUTO(program_request) program = {(uint32_t)i, .path = run->program};
        environment_for(operation, node, run, &program.environment);
        program_request_put(arguments, &program);
    }
    return true;
}

static void take_inventory(struct node *node, const struct buffer *output, void *context)
{
    struct inventory *inventory = inventory_of(context, node);
    take_reply(node, output, inventory);
    inventory->has_gpu = node->facts->has_gpu;
    inventory->is_at_hand = true;
}

void survey_inventories(struct software *software)
{
    struct operation *operation = software->operation;
    for (size_t i = 0; i < operation->cluster->host_count; i++)
        software->survey.hosts.items[i] =
            state_inventory(operation->state, operation->cluster->hosts[i].name);
    console_phase_begin("software");
    fleet_call(operation->fleet,
               &(struct fleet_call){TASK_INVENTORY, "look at its software", ask_inventory,
                                    take_inventory, .context = software});
    console_phase_cancel();
    operation->survey.software = &software->survey;
}

static bool ask_installed(struct node *node, struct buffer *arguments, void *context)
{
    const struct operation *operation = context;
    AUTO_FREE char *home = uses_own_mpi(operation->cluster, node->plan)
                               ? NULL
                               : plan_mpi_folder(operation->cluster, node_planned(node));
    AUTO(inventory_request) request = {.mpi_home = home, .is_deployed = true};
    put_request(operation, node, &request, arguments);
    return true;
}

static void take_installed(struct node *node, const struct buffer *output, void *context)
{
    struct operation *operation = context;
    take_reply(node, output, &operation->survey.hosts[host_position(operation, node)].installed);
}

void survey_installed_mpi(struct operation *operation)
{
    fleet_call(operation->fleet,
               &(struct fleet_call){TASK_INVENTORY, "look for Open MPI", ask_installed,
                                    take_installed, .context = operation});
    operation->survey.has_installed = true;
    operation_plan(operation);
}
