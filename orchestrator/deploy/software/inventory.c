/* Asking the hosts which software they have. */
#include <stdlib.h>
#include <string.h>

#include "base/console.h"
#include "common/open_mpi.h"
#include "common/text.h"
#include "fleet/task.h"
#include "private.h"

/* Takes over the homes, each of which may be NULL for the host's own. */
static void put_inventory_request(struct operation *operation, struct node *node, bool with_gpus,
                                  char *mpi_home, char *nccl_home, bool is_deployed,
                                  struct buffer *arguments)
{
    /* An Open MPI that we sent may need the libraries that we sent with it. */
    AUTO(inventory_request)
    request = {.mpi_home = mpi_home,
               .nccl_home = nccl_home,
               .verify = operation->verify,
               .with_gpus = with_gpus,
               .is_deployed = is_deployed};
    if (mpi_home && text_starts_with_folder(mpi_home, node->prefix))
        environment_for(operation, node, NULL, &request.environment);
    else
        environment_of_user(operation, node, NULL, &request.environment);
    environment_for(operation, node, NULL, &request.ranks);
    inventory_request_put(arguments, &request);
    free(mpi_home);
    free(nccl_home);
}

static void take_facts_after_inventory(struct node *node, const struct buffer *output)
{
    struct wire_reader reader = wire_read(output);
    struct buffer rest = {0};
    for (size_t i = 0; i < FACT_COUNT; i++)
        wire_get_text(&reader);
    if (wire_more(&reader))
        buffer_append(&rest, reader.next, reader.left);
    facts_add_details(&rest, &node->facts);
    buffer_release(&rest);
}

static char *path_setting(const struct node *node, const char *setting)
{
    return setting && home_is_path(setting) ? home_on_host(node_planned(node), setting, "") : NULL;
}

static bool ask_inventory(struct node *node, struct buffer *arguments, void *context)
{
    struct operation *operation = ((struct software *)context)->operation;
    put_inventory_request(operation, node, node->facts.has_gpu,
                          path_setting(node, operation->cluster->mpi_home),
                          path_setting(node, operation->cluster->nccl_home), false, arguments);
    programs_put_questions(operation, node, arguments);
    return true;
}

static void take_inventory(struct node *node, const struct buffer *output, void *context)
{
    struct software *software = context;
    struct inventory *inventory = inventory_of(software, node);
    inventory_parse(output, inventory);
    take_facts_after_inventory(node, output);
    inventory->has_gpu = node->facts.has_gpu;
    inventory->is_at_hand = true;
    state_put_inventory(software->operation->state, inventory);
}

void survey_software(struct software *software)
{
    struct operation *operation = software->operation;
    for (size_t i = 0; i < software->hosts.count; i++)
        software->hosts.items[i] =
            state_inventory(operation->state, operation->cluster->hosts[i].name);
    console_phase_begin("software");
    fleet_call(operation->fleet,
               &(struct fleet_call){TASK_INVENTORY, "look at its software", ask_inventory,
                                    take_inventory, .context = software});
    console_phase_cancel();
}

bool uses_own_mpi(const struct operation *operation, const struct node *node)
{
    const char *known = state_get(operation->state, node->host->name, KNOWN_MPI_HOME);
    return !operation->cluster->mpi_home && (!known || home_is_path(known));
}

void node_set_mpi(struct node *node, const char *mpirun, const char *version)
{
    free(node->facts.mpirun);
    free(node->facts.mpi_version);
    node->facts.mpirun = xstrdup_optional(mpirun);
    node->facts.mpi_version = xstrdup_optional(version);
    fact_forget(&node->facts, "mpi");
    if (mpirun)
        fact_set(&node->facts, "mpi/path", mpirun);
    if (version)
        fact_set(&node->facts, "mpi/version", version);
}

void node_take_mpi(struct operation *operation, struct node *node, const struct inventory *found)
{
    const char *home = found->facts[FACT_MPI_HOME];
    bool has_mpi = *found->facts[FACT_MPIRUN] && *found->facts[FACT_MPI_VERSION];
    node_set_mpi(node, has_mpi ? found->facts[FACT_MPIRUN] : NULL,
                 has_mpi ? found->facts[FACT_MPI_VERSION] : NULL);
    if (has_mpi)
        state_set(operation->state, node->host->name, KNOWN_MPI_LAYOUT,
                  found->facts[FACT_MPI_LAYOUT]);
    if (uses_own_mpi(operation, node))
        state_set(operation->state, node->host->name, KNOWN_MPI_HOME,
                  *home && !mpi_home_is_system(home) ? home : NULL);
}

static bool ask_mpi(struct node *node, struct buffer *arguments, void *context)
{
    struct operation *operation = context;
    put_inventory_request(operation, node, false,
                          uses_own_mpi(operation, node) ? NULL : mpi_home_on_host(operation, node),
                          NULL, true, arguments);
    return true;
}

static void take_mpi(struct node *node, const struct buffer *output, void *context)
{
    struct inventory found = {0};
    inventory_parse(output, &found);
    take_facts_after_inventory(node, output);
    node_take_mpi(context, node, &found);
    inventory_release(&found);
}

void find_chosen_mpi(struct operation *operation)
{
    fleet_call(operation->fleet, &(struct fleet_call){TASK_INVENTORY, "look for Open MPI", ask_mpi,
                                                      take_mpi, .context = operation});
}
