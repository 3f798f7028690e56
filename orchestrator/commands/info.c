#include "base/console.h"
#include "commands/pipeline.h"
#include "common/units.h"
#include "model/json.h"
#include "report/describe.h"
#include "store/recording.h"

static struct shown_host shown_host_of(struct invocation *invocation, struct node *node)
{
    json_t *facts = json_from_facts(node->planned);
    json_object_del(json_object_get(facts, "details"), "env_inherited");
    json_t *json = invocation_host_json(invocation, node->index);
    json_object_set_new(json, "facts", facts);
    return (struct shown_host){node_checked(node), node->prefix, json};
}

static int record(struct invocation *invocation, const char *path, struct error *error)
{
    size_t count;
    AUTO_FREE struct checked_host *hosts = preflight_hosts(&invocation->operation, &count);
    /* An earlier recording is worth more than one of no host. */
    if (!count)
        return 0;
    if (recording_save(path, invocation->cluster, hosts, count, error) < 0)
        return -1;
    console_note(VERBOSITY_NORMAL, "recorded %zu host%s in %s", count, plural(count), path);
    return 0;
}

int command_info(struct invocation *invocation, struct error *error)
{
    const char *path = option(invocation, OPTION_RECORD);
    if ((path && recording_check_path(path, error) < 0) ||
        pipeline_run(invocation, PIPELINE_INFO, error) < 0)
        return -1;
    const struct fleet *fleet = invocation->operation.fleet;
    AUTO_FREE struct shown_host *hosts = xcalloc(fleet_size(fleet), sizeof(*hosts));
    size_t count = 0;
    for (size_t i = 0; i < fleet_size(fleet); i++)
        if (node_is_usable(fleet_node(fleet, i)))
            hosts[count++] = shown_host_of(invocation, fleet_node(fleet, i));
    json_object_set_new(
        invocation->extra, "differences",
        show_hosts(invocation->cluster->name, hosts, count, option(invocation, OPTION_VERBOSE)));
    return path ? record(invocation, path, error) : 0;
}
