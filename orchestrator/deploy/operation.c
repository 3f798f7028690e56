/* What any step may need. */
#include "common/name_table.h"
#include "common/sha256.h"
#include "private.h"

void operation_save(struct operation *operation)
{
    struct error error;
    if (state_save(operation->state, &error) < 0)
        state_report_unwritable(operation->findings, SEVERITY_WARNING, error.text);
}

struct checked_host node_checked(const struct node *node)
{
    return (struct checked_host){node->host->name, node->host, node->planned, node->plan->interface,
                                 node->plan->address};
}

void environment_for(const struct operation *operation, const struct node *node,
                     const struct run *run, struct environment *environment)
{
    plan_environment(operation->cluster, node_planned(node), run, environment);
}

void unfit_unless_forced(const struct operation *operation, struct node *node, enum finding_id id,
                         const char *fix, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *message = xvformat(format, args);
    va_end(args);
    AUTO_FREE char *fix_or_force = xformat("%s; or try anyway with --force", fix);
    if (operation->force)
        findings_add(operation->findings, SEVERITY_WARNING, id, node->host->name, fix, "%s",
                     message);
    else
        node_unfit(node, id, fix_or_force, "%s", message);
}

void operation_report(struct operation *operation, const struct findings *found)
{
    struct name_table blamed = {0};
    bool blames_all = false;
    for (size_t i = 0; i < found->count; i++) {
        const struct finding *finding = &found->items[i];
        if (finding->severity != SEVERITY_ERROR)
            continue;
        blames_all |= !finding->hosts.count;
        for (size_t host = 0; host < finding->hosts.count; host++)
            name_table_add(&blamed, finding->hosts.items[host], &(size_t){0});
    }
    FOR_EACH_NODE (node, operation->fleet)
        node->is_unfit |= blames_all || name_table_find(&blamed, node->host->name, &(size_t){0});
    name_table_release(&blamed, NULL);
    findings_merge(operation->findings, found);
}

void operation_report_unless_forced(struct operation *operation, struct findings *found)
{
    for (size_t i = 0; i < found->count && operation->force; i++)
        if (found->items[i].severity == SEVERITY_ERROR)
            found->items[i].severity = SEVERITY_WARNING;
    operation_report(operation, found);
}

struct work_item {
    const struct fleet *fleet;
    void (*work)(void *);
    void *context;
    bool is_done;
};

static void do_work_item(void *context)
{
    const struct work_item *work_item = context;
    work_item->work(work_item->context);
}

static void end_work_item(void *context)
{
    ((struct work_item *)context)->is_done = true;
}

static bool is_work_item_done(void *context)
{
    const struct work_item *work_item = context;
    /* Hashing is the only such work that can take minutes. */
    if (fleet_signal(work_item->fleet))
        sha256_cancel_files();
    return work_item->is_done;
}

void run_in_thread(struct operation *operation, void (*work)(void *), void *context)
{
    struct work_item work_item = {operation->fleet, work, context, false};
    if (!operation->fleet) {
        work(context);
        return;
    }
    fleet_offload(operation->fleet, do_work_item, end_work_item, &work_item);
    fleet_wait(operation->fleet, is_work_item_done, &work_item);
}

struct checked_host *preflight_hosts(const struct operation *operation, size_t *count)
{
    struct checked_host *hosts = xcalloc(fleet_size(operation->fleet), sizeof(*hosts));
    *count = 0;
    FOR_EACH_USABLE (node, operation->fleet)
        hosts[(*count)++] = node_checked(node);
    return hosts;
}

void preflight_apply(struct operation *operation, void (*rules)(const struct check *))
{
    size_t count;
    AUTO_FREE struct checked_host *hosts = preflight_hosts(operation, &count);
    if (!count)
        return;
    /* One rule may silence another, so they see the earlier findings: as borrowed entries without
     * a text, which no new finding can equal and be merged into. */
    struct findings all = {0};
    size_t earlier = operation->findings->count;
    for (size_t i = 0; i < earlier; i++) {
        struct finding *borrowed = APPEND(all.items, all.count);
        *borrowed = operation->findings->items[i];
        borrowed->message = (char *)"";
    }
    rules(&(struct check){operation->cluster, hosts, count, &all, operation->wants_whole_hosts});
    for (size_t i = 0; i < earlier; i++)
        all.items[i] = (struct finding){0};
    if (all.count > earlier)
        operation_report_unless_forced(operation, &(struct findings){.items = all.items + earlier,
                                                                     .count = all.count - earlier});
    findings_release(&all);
}
