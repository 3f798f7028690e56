/* An image archive, which goes ahead of all else that we send. */
#include "base/console.h"
#include "common/units.h"
#include "private.h"

static bool lacks_relay_addresses(const struct operation *operation)
{
    for (size_t i = 0; i < fleet_size(operation->fleet); i++) {
        const struct node *node = fleet_node(operation->fleet, i);
        if (node_is_usable(node) && !state_get(operation->state, node->host->name, KNOWN_ADDRESS))
            return fleet_usable_count(operation->fleet) > 1 && !operation->dry_run;
    }
    return false;
}

/* Outside the container, whose own facts will take the place of these. */
static void choose_network_early(struct operation *operation)
{
    survey_hosts(operation);
    network_choose(operation);
    for (size_t i = 0; i < fleet_size(operation->fleet); i++)
        facts_release(&fleet_node(operation->fleet, i)->facts);
}

void software_send_image(struct software *software)
{
    struct operation *operation = software->operation;
    for (size_t i = 0; i < operation->cluster->artifact_count; i++) {
        if (!operation->cluster->artifacts[i].stays_packed)
            continue;
        if (lacks_relay_addresses(operation))
            choose_network_early(operation);
        console_phase_begin("image");
        uint64_t sent = source_distribute(operation, &software->artifacts[i].source, NULL, NULL);
        software->artifacts[i].is_sent = true;
        if (sent)
            console_phase_end("sent %s", size_to_text(sent).text);
        else
            console_phase_cancel();
    }
}
