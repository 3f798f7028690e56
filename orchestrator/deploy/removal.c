/* Giving the hosts back as they were. */
#include <string.h>

#include "common/hostlist.h"
#include "common/name_table.h"
#include "common/owner.h"
#include "common/text.h"
#include "deploy/running.h"
#include "fleet/task.h"
#include "private.h"

enum {
    MAX_FILES_NAMED = 3
};

struct removal {
    struct operation *operation;
    const struct string_list *staying;
    struct string_list *with_user_files; /* the hosts whose prefix stays for those */
    bool is_limited;
    /* By node: what it leaves for hosts that stay. */
    bool *shares_prefix;
    bool *shares_home;
};

/* A home on the network is taken to be shared with a host that we have not seen. */
static bool may_share_home(const struct state *state, const char *host, const char *other)
{
    const char *own = state_host(state, host).home_id;
    const char *theirs = state_host(state, other).home_id;
    bool is_on_network = own && !strstr(own, HOME_ID_SEPARATOR);
    if (!own || !theirs)
        return is_on_network;
    if (is_on_network || !strstr(theirs, HOME_ID_SEPARATOR))
        return strtoull(own, NULL, 10) == strtoull(theirs, NULL, 10);
    return strcmp(own, theirs) == 0;
}

static bool ask_remove_prefix(UNUSED struct node *node, struct buffer *arguments, void *context)
{
    const struct removal *removal = context;
    wire_put_list(arguments, removal->staying);
    return true;
}

static void report_spared(const struct operation *operation, const struct node *node,
                          const struct string_list *spared)
{
    size_t named = spared->count < MAX_FILES_NAMED ? spared->count : MAX_FILES_NAMED;
    AUTO_FREE char *files = string_list_join(&(struct string_list){spared->items, named}, ", ");
    findings_add(operation->findings, SEVERITY_WARNING, FINDING_PREFIX_KEPT, node->host->name,
                 "move or remove what is yours, and destroy again",
                 "%s stays, since it holds files that are not ours (%s%s)", node->prefix, files,
                 named < spared->count ? ", and more" : "");
}

/* `sharing` starts as the hosts that use the node's prefix, and gains those in its home. */
static void note_sharing(const struct removal *removal, const struct node *node,
                         struct string_list *sharing)
{
    const struct operation *operation = removal->operation;
    bool shares_prefix = sharing->count;
    bool is_in_home = text_starts_with_folder(node->prefix, node->home);
    bool shares_home = false;
    for (size_t i = 0; i < removal->staying->count; i++) {
        const char *other = removal->staying->items[i];
        if (!may_share_home(operation->state, node->host->name, other))
            continue;
        shares_home = true;
        if (!shares_prefix)
            string_list_add(sharing, other);
    }
    shares_home |= shares_prefix && is_in_home;
    removal->shares_prefix[node->index] = shares_prefix;
    removal->shares_home[node->index] = shares_home;
    if (!sharing->count)
        return;
    AUTO_FREE char *hosts = hostlist_fold(sharing);
    findings_add(operation->findings, SEVERITY_WARNING, FINDING_HOME_SHARED, node->host->name,
                 "they go with the last host that shares them; destroy without a limit takes all",
                 "%s stay for %s, with the same %s",
                 !shares_prefix ? "the keys and profile lines"
                 : shares_home  ? "the prefix, its artifacts, the keys and profile lines"
                                : "the prefix and its artifacts",
                 hosts, shares_home ? "home" : "prefix");
}

static void take_removal(struct node *node, const struct buffer *output, void *context)
{
    const struct removal *removal = context;
    struct wire_reader reader = wire_read(output);
    AUTO(removal_reply) reply = removal_reply_get(&reader);
    note_sharing(removal, node, &reply.sharing);
    if (reply.spared.count) {
        string_list_add(removal->with_user_files, node->host->name);
        report_spared(removal->operation, node, &reply.spared);
    }
    node_take_changes(node, reader);
}

/* Of a login or prefix that the cluster file no longer describes. Such nodes come last. */
static bool is_former(const struct operation *operation, const struct node *node)
{
    return node->prefix_setting != operation->cluster->prefix;
}

/* Findings and the state know a host by its name, which a former login to it has too. */
static bool has_failed_former_login(const struct operation *operation, const char *name)
{
    const struct fleet *fleet = operation->fleet;
    for (size_t i = fleet_size(fleet); i-- > 0 && is_former(operation, fleet_node(fleet, i));)
        if (fleet_node(fleet, i)->status >= NODE_FAILED &&
            strcmp(fleet_node(fleet, i)->host->name, name) == 0)
            return true;
    return false;
}

static void report_cleaned_hosts(struct operation *operation)
{
    FOR_EACH_NODE (node, operation->fleet) {
        if (!node->may_refuse_login || !node->has_refused_login)
            continue;
        if (has_failed_former_login(operation, node->host->name))
            node->status = NODE_UNREACHABLE;
        else
            findings_add(operation->findings, SEVERITY_NOTE, FINDING_ALREADY_DESTROYED,
                         node->host->name, "",
                         "an earlier destroy has cleaned it, and it no longer lets us in");
    }
}

/* With --force: those that the file no longer describes, and that could not be cleaned. */
static void give_up_former_hosts(struct operation *operation)
{
    FOR_EACH_NODE (node, operation->fleet) {
        if (is_former(operation, node) && !node_is_usable(node))
            dropped_host_give_up(operation, node);
    }
}

/* Returns how many now hold nothing of ours. */
static size_t forget_cleaned_hosts(const struct removal *removal)
{
    struct operation *operation = removal->operation;
    struct fleet *fleet = operation->fleet;
    bool is_whole = !removal->is_limited && fleet_size(fleet) >= operation->cluster->host_count &&
                    !fleet_signal(fleet);
    FOR_EACH_NODE (node, fleet)
        is_whole &= node->status < NODE_FAILED;
    struct name_table cleaned = {0};
    /* Backwards, so that a former login does not take the mark from the present one. */
    for (size_t i = fleet_size(fleet); i-- > 0;) {
        const struct node *node = fleet_node(fleet, i);
        const char *name = node->host->name;
        if (!node_is_usable(node) && !is_whole)
            continue;
        state_forget_visit(operation->state, node->host, node->prefix_setting);
        state_forget_host(operation->state, name);
        if (!node_is_usable(node) || string_list_contains(removal->with_user_files, name))
            continue;
        if (!removal->shares_prefix[i] && !removal->shares_home[i])
            name_table_add(&cleaned, name, &(size_t){0});
        if (!is_whole && !is_former(operation, node))
            state_put_host(operation->state, name, &(struct host_record){.is_destroyed = true});
    }
    size_t count = cleaned.count;
    name_table_release(&cleaned, NULL);
    return count;
}

/* The hosts, listed or dropped, that are outside the fleet and not destroyed yet. */
static void list_staying(const struct operation *operation, struct string_list *staying)
{
    const struct cluster *cluster = operation->cluster;
    state_dropped_hosts(operation->state, staying);
    FOR_EACH_NODE (node, operation->fleet)
        string_list_remove(staying, node->host->name);
    for (size_t i = 0; i < cluster->host_count; i++)
        if (!cluster->hosts[i].selected &&
            !state_host(operation->state, cluster->hosts[i].name).is_destroyed)
            string_list_add(staying, cluster->hosts[i].name);
}

size_t remove_everything(struct operation *operation, bool is_limited)
{
    report_cleaned_hosts(operation);
    /* The locks are not kept: over NFS, a folder with an open file in it cannot be removed. */
    if (!hosts_are_free(operation) || !running_jobs_allow_removal(operation))
        return 0;
    container_remove_image(operation);

    AUTO(string_list) staying = {0};
    AUTO(string_list) with_user_files = {0};
    if (is_limited)
        list_staying(operation, &staying);
    AUTO_FREE bool *shares_prefix = xcalloc(fleet_size(operation->fleet), sizeof(bool));
    AUTO_FREE bool *shares_home = xcalloc(fleet_size(operation->fleet), sizeof(bool));
    struct removal removal = {operation,  &staying,      &with_user_files,
                              is_limited, shares_prefix, shares_home};

    /*
     * The prefix goes first, which leaves room on a full disk to rewrite the other two. The key
     * goes last, so that a destroy that was cut short can log in again.
     */
    fleet_call(operation->fleet,
               &(struct fleet_call){TASK_REMOVE_PREFIX, "remove the prefix", ask_remove_prefix,
                                    take_removal, .context = &removal});
    profile_remove(operation, shares_home);
    keys_remove(operation, shares_home);
    if (is_limited && operation->force && !operation->dry_run && !fleet_signal(operation->fleet))
        give_up_former_hosts(operation);
    return forget_cleaned_hosts(&removal);
}
