/* What any step may need. */
#include <stdlib.h>

#include "common/sha256.h"
#include "private.h"

void operation_save(struct operation *operation)
{
    struct error error;
    if (!operation->only_looks && state_save(operation->state, &error) < 0)
        state_report_unwritable(operation->findings, SEVERITY_WARNING, error.text);
}

struct checked_host operation_checked_host(const struct operation *operation,
                                           const struct node *node)
{
    const char *name = node->host->name;
    return (struct checked_host){name, node->host, &node->facts,
                                 state_get(operation->state, name, KNOWN_INTERFACE)};
}

void unfit_unless_forced(const struct operation *operation, struct node *node, enum finding_id id,
                         const char *fix, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *message = xvformat(format, args);
    va_end(args);
    char *fix_or_force = xformat("%s; or try anyway with --force", fix);
    if (operation->force)
        findings_add(operation->findings, SEVERITY_WARNING, id, node->host->name, fix, "%s",
                     message);
    else
        node_unfit(node, id, fix_or_force, "%s", message);
    free(fix_or_force);
    free(message);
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
