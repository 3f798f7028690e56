#include <fnmatch.h>

#include "base/console.h"
#include "commands/commands.h"
#include "common/units.h"
#include "config/hostlist.h"

/*
 * Moves the `dropped` hosts that `list` names to `named`. Yields the rest of the list, or NULL if
 * they were all of it. A list that cannot be read is left for cluster_select to refuse.
 */
static char *take_dropped(const char *list, const struct string_list *dropped,
                          struct string_list *named)
{
    AUTO(string_list) entries = {0};
    AUTO(string_list) rest = {0};
    struct error ignored;
    if (!list || hostlist_expand(list, &entries, &ignored) < 0 || !entries.count)
        return xstrdup_optional(list);
    for (size_t i = 0; i < entries.count; i++)
        string_list_add(string_list_contains(dropped, entries.items[i]) ? named : &rest,
                        entries.items[i]);
    return rest.count ? string_list_join(&rest, ",") : NULL;
}

/* Applies --limit and --exclude, which may also name dropped hosts. Lists the chosen of those. */
static int select_hosts(struct invocation *invocation, struct string_list *chosen,
                        struct error *error)
{
    struct cluster *cluster = invocation->cluster;
    AUTO(string_list) dropped = {0};
    AUTO(string_list) excluded = {0};
    state_dropped_hosts(invocation->operation.state, &dropped);
    AUTO_FREE char *limit = take_dropped(option(invocation, OPTION_LIMIT), &dropped, chosen);
    AUTO_FREE char *exclude = take_dropped(option(invocation, OPTION_EXCLUDE), &dropped, &excluded);
    if (cluster_select(cluster, limit, exclude, error) < 0)
        return -1;
    for (size_t i = 0; i < cluster->host_count && chosen->count && !limit; i++)
        cluster->hosts[i].selected = false;
    for (size_t i = 0; i < excluded.count; i++)
        string_list_remove(chosen, excluded.items[i]);
    return 0;
}

/* A lab's dropped hosts run again, to be cleaned like the others: those `chosen`, or all. */
static void revive_lab_hosts(struct invocation *invocation, const struct string_list *chosen)
{
    struct cluster *cluster = invocation->cluster;
    AUTO(string_list) dropped = {0};
    state_dropped_hosts(invocation->operation.state, &dropped);
    for (size_t i = 0; i < dropped.count; i++) {
        const char *name = dropped.items[i];
        if (fnmatch(LAB_HOST_PATTERN, name, 0) == 0 &&
            (!chosen || string_list_contains(chosen, name)))
            *APPEND(cluster->hosts, cluster->host_count) =
                (struct host){.name = xstrdup(name), .address = xstrdup(name), .selected = true};
    }
}

/* The logins and prefixes that the file described earlier: those of `chosen` hosts, or all. */
static void add_former_visits(struct operation *operation, const struct string_list *chosen)
{
    size_t count = 0;
    const struct visit *former = state_former_visits(operation->state, &count);
    for (size_t i = 0; i < count; i++)
        if (!chosen || string_list_contains(chosen, former[i].host.name))
            fleet_add(operation->fleet, &former[i].host, former[i].prefix,
                      state_host(operation->state, former[i].host.name).key != KEY_ABSENT);
}

int command_destroy(struct invocation *invocation, struct error *error)
{
    struct operation *operation = &invocation->operation;
    int locked_out = invocation_open_locked(invocation, error);
    if (locked_out)
        return locked_out;
    AUTO(string_list) dropped = {0};
    bool is_limited = option(invocation, OPTION_LIMIT) || option(invocation, OPTION_EXCLUDE);
    if (select_hosts(invocation, &dropped, error) < 0)
        return -1;
    if (invocation->cluster->is_lab)
        revive_lab_hosts(invocation, is_limited ? &dropped : NULL);
    if (invocation_make_fleet(invocation, true, error) < 0)
        return -1;
    /* The destroy that this one finishes took our key away there. */
    FOR_EACH_NODE (node, operation->fleet)
        node->may_refuse_login = state_host(operation->state, node->host->name).is_destroyed;
    if (!invocation->lab)
        add_former_visits(operation, is_limited ? &dropped : NULL);
    if (!fleet_size(operation->fleet))
        return error_set(error, "none of the hosts chosen is in %s",
                         invocation->cluster->is_allocation ? "this Slurm allocation"
                                                            : "the cluster");

    invocation_connect(invocation);
    console_phase_begin("destroy");
    size_t cleaned = remove_everything(operation, is_limited);
    console_phase_cancel();
    operation_save(operation);
    if (is_limited && !operation->dry_run)
        dropped_hosts_report(operation);
    plan_print(operation->fleet, operation->dry_run);
    if (cleaned && !operation->dry_run)
        console_note(
            VERBOSITY_NORMAL,
            "the prefix, keys and profile lines are gone from %zu host%s; stored results stay",
            cleaned, plural(cleaned));
    return 0;
}
