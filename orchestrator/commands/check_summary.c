#include "check_summary.h"

#include "model/json.h"
#include "report/terminal.h"

static void set_text(json_t *object, const char *key, const char *text)
{
    if (text)
        json_object_set_new(object, key, json_from_text(text));
}

static void add_choices(struct invocation *invocation, const struct node *node)
{
    const char *interface = node->plan->interface;
    json_t *host = invocation_host_json(invocation, node->index);
    set_text(host, "interface", interface);
    if (interface)
        set_text(host, "address", node->plan->address);
    set_text(host, "hcas", node->plan->hcas);
    set_text(host, "gid_index", node->plan->gid_index);
    set_text(host, "mpi_version", node->plan->mpi.version);
    set_text(host, "nccl_version", fact_text(node->planned, "nccl/version"));
    json_object_set_new(host, "gpus", json_integer(node->facts->usable_gpus));
}

void check_summarize(struct invocation *invocation, size_t connections)
{
    const struct fleet *fleet = invocation->operation.fleet;
    AUTO_FREE struct checked_host *hosts = xcalloc(fleet_size(fleet), sizeof(*hosts));
    size_t count = 0;
    for (size_t i = 0; i < fleet_size(fleet); i++) {
        const struct node *node = fleet_node(fleet, i);
        if (!node->facts->hostname)
            continue;
        add_choices(invocation, node);
        hosts[count++] = node_checked(node);
    }
    json_object_set_new(invocation->extra, "connections", json_integer((json_int_t)connections));
    terminal_checked_hosts(hosts, count, connections);
}
