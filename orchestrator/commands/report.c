#include <unistd.h>

#include "commands/exports.h"
#include "model/json.h"
#include "report/terminal.h"
#include "stored.h"

/* `ok` and `findings` are this command's own, so the stored ones go below `stored`. */
static void describe_report(const struct report_data *report, json_t *extra)
{
    static const char *const lifted[] = {"soak", "suspects", "rounds", "matrix"};
    json_t *stored = json_copy(report->about);
    for (size_t i = 0; i < report->count; i++)
        json_array_append_new(member_ensure(extra, "runs", json_array),
                              json_from_result(&report->results[i]));
    for (size_t i = 0; i < COUNT_OF(lifted); i++) {
        json_object_set(extra, lifted[i], json_object_get(stored, lifted[i]));
        json_object_del(stored, lifted[i]);
    }
    json_object_set_new(extra, "stored", stored);
}

/* Where that command stored nothing, no older result takes its place. */
static const struct entry *read_last_command(struct invocation *invocation,
                                             const struct history *history,
                                             const struct entry **entries,
                                             struct report_data *report)
{
    AUTO(findings) ending = {0};
    json_auto_t *about = json_pack("{s:o}", "cluster", json_from_text(invocation->cluster->name));
    const struct entry *last = history_last_command(history, false, &ending, about);
    size_t count = last ? history_batch(history, last, entries) : 0;
    history_warn(history, &invocation->findings);
    if (count || ending.count) {
        report_data_read(entries, count, &ending, report, &invocation->findings);
        json_object_update_missing(report->about, about);
        report_data_add_earlier(report, history, invocation->cluster);
    }
    return count ? entries[count - 1] : NULL;
}

int command_report(struct invocation *invocation, struct error *error)
{
    const struct string_list *ids = &invocation->options.operands;
    if (ids->count > 1)
        return error_set(error, "report takes one id at most");
    AUTO(history) history = {0};
    if (stored_load(invocation, &history, error) < 0)
        return -1;
    AUTO_FREE const struct entry **entries = xcalloc(history.count + 1, sizeof(*entries));
    AUTO(report_data) report = {0};
    const struct entry *last = ids->count
                                   ? history_find(&history, ids->items[0], error)
                                   : read_last_command(invocation, &history, entries, &report);
    if (ids->count && !last)
        return -1;
    if (ids->count)
        report_data_read(entries, history_repeats(&history, last, entries), &(struct findings){0},
                         &report, &invocation->findings);
    if (!report.about)
        return stored_lacks_runs(invocation, error);

    const char *id = last ? last->id : "the last command";
    if (option(invocation, OPTION_JSON))
        describe_report(&report, invocation->extra);
    else if (!invocation->has_exports)
        terminal_report(&report, id);
    if (exports_write_report(invocation, &report, error) < 0)
        return -1;
    if (invocation->has_exports && !option(invocation, OPTION_QUIET))
        terminal_verdict(STDERR_FILENO, id, &report.verdict);
    return 0;
}
