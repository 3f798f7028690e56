#include "deploy/preflight.h"

#include "private.h"

struct checked_host *preflight_hosts(const struct operation *operation, size_t *count)
{
    struct checked_host *hosts = xcalloc(fleet_size(operation->fleet), sizeof(*hosts));
    *count = 0;
    FOR_EACH_USABLE (node, operation->fleet)
        hosts[(*count)++] = operation_checked_host(operation, node);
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
    rules(&(struct check){operation->cluster, hosts, count, &all});
    for (size_t i = 0; i < earlier; i++)
        all.items[i] = (struct finding){0};
    if (all.count > earlier)
        operation_report_unless_forced(operation, &(struct findings){.items = all.items + earlier,
                                                                     .count = all.count - earlier});
    findings_release(&all);
}
