/* Hosts that a deploy has set up, and that the cluster file no longer lists. */
#include <errno.h>
#include <unistd.h>

#include "common/hostlist.h"
#include "common/text.h"
#include "private.h"

bool host_was_deployed(const struct state *state, const char *host)
{
    struct host_record record = state_host(state, host);
    return record.key != KEY_ABSENT || record.ssh_address;
}

/* A deploy notes the port of each host that it makes a peer. */
static bool is_peer(const struct state *state, const char *host)
{
    return state_host(state, host).ssh_port;
}

static void forget_peer(struct state *state, const char *host)
{
    struct host_record record = state_host(state, host);
    record.ssh_port = 0;
    state_put_host(state, host, &record);
}

void dropped_hosts_report(const struct operation *operation)
{
    AUTO(string_list) dropped = {0};
    AUTO(string_list) deployed = {0};
    state_dropped_hosts(operation->state, &dropped);
    bool may_log_in = false;
    for (size_t i = 0; i < dropped.count; i++) {
        if (host_was_deployed(operation->state, dropped.items[i]))
            string_list_add(&deployed, dropped.items[i]);
        may_log_in |= is_peer(operation->state, dropped.items[i]);
    }
    AUTO_FREE char *list = hostlist_fold(&deployed);
    AUTO(buffer) fix = {0};
    buffer_append_text(&fix, "clean up with `destroy --limit ");
    shell_quote(&fix, list);
    buffer_append_text(&fix, "`, adding --force for a host that is gone for good");
    if (may_log_in && operation->cluster->peer_keys != PEER_KEYS_NONE)
        buffer_append_text(&fix, "; a deploy to all hosts replaces the peers' key");
    /* Hosts come and go with each allocation. */
    enum severity severity = operation->cluster->is_allocation ? SEVERITY_NOTE : SEVERITY_WARNING;
    for (size_t i = 0; i < deployed.count; i++)
        findings_add(operation->findings, severity, FINDING_HOST_DROPPED, deployed.items[i],
                     fix.data,
                     "no longer in the cluster, but it keeps the keys and artifacts of its deploy");
}

static bool covers_all_hosts(const struct operation *operation)
{
    const struct cluster *cluster = operation->cluster;
    for (size_t i = 0; i < cluster->host_count; i++)
        if (!cluster->hosts[i].selected && !cluster->hosts[i].is_unallocated)
            return false;
    return fleet_usable_count(operation->fleet) > 0;
}

/* The next deploy makes another. */
static int discard_peer_key(const struct state *state, struct error *error)
{
    AUTO_FREE char *path = state_path(state, PEER_KEY_FILE);
    if (unlink(path) < 0 && errno != ENOENT)
        return error_errno(error, "cannot discard the peers' key %s", path);
    return 0;
}

int dropped_hosts_revoke_key(struct operation *operation, struct error *error)
{
    AUTO(string_list) dropped = {0};
    state_dropped_hosts(operation->state, &dropped);
    bool is_due = false;
    for (size_t i = 0; i < dropped.count; i++)
        is_due |= is_peer(operation->state, dropped.items[i]);
    /* Hosts outside a limit would be left with a key that the others refuse. */
    if (!is_due || !covers_all_hosts(operation))
        return 0;
    if (!operation->dry_run && discard_peer_key(operation->state, error) < 0)
        return -1;
    for (size_t i = 0; i < dropped.count; i++)
        forget_peer(operation->state, dropped.items[i]);
    return 1;
}

void dropped_host_give_up(struct operation *operation, const struct node *node)
{
    const char *name = node->host->name;
    bool may_log_in = is_peer(operation->state, name);
    struct error error;
    if (may_log_in && discard_peer_key(operation->state, &error) < 0) {
        state_report_unwritable(operation->findings, SEVERITY_ERROR, error.text);
        return;
    }
    state_forget_visit(operation->state, node->host, node->prefix_setting);
    state_forget_host(operation->state, name);
    findings_add(operation->findings, SEVERITY_NOTE, FINDING_HOST_FORGOTTEN, name,
                 may_log_in ? "deploy, which replaces the peers' key" : "",
                 "it is taken off the record without being cleaned");
}
