#include <math.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "analysis/acceptance.h"
#include "analysis/soak.h"
#include "base/console.h"
#include "model/json.h"
#include "model/wording.h"
#include "report/jobs.h"
#include "report/terminal.h"
#include "store/launches.h"
#include "stored.h"

enum {
    MOST_REPEATS_LISTED = 5,
    VERDICT_WIDTH = 7,
};

struct columns {
    int id;
    int collective;
    struct rate_unit unit;
};

static bool is_wanted(const struct entry *entry, const struct string_list *names)
{
    for (size_t i = 0; i < names->count; i++)
        if (entry_is_named(entry, names->items[i]))
            return true;
    return !names->count && !entry->trouble;
}

/* "launch" stands for all of them. */
static bool launch_is_named(const json_t *job, const char *name)
{
    return strcasecmp(name, "launch") == 0 || strcmp(member_text(job, "name"), name) == 0;
}

static json_t *wanted_launches(struct invocation *invocation, struct error *error)
{
    const struct string_list *names = &invocation->options.operands;
    struct state *state =
        state_open(option(invocation, OPTION_STATE_DIR), invocation->cluster, true, error);
    json_t *jobs = state ? launches_read(state, &invocation->findings) : NULL;
    state_close(state);
    for (size_t i = json_array_size(jobs); i-- > 0;) {
        bool is_named = !names->count;
        for (size_t j = 0; j < names->count; j++)
            is_named |= launch_is_named(json_array_get(jobs, i), names->items[j]);
        if (!is_named)
            json_array_remove(jobs, i);
    }
    return jobs;
}

/* A run that has left the cluster file still has its results. */
static int check_names(const struct invocation *invocation, const struct history *history,
                       const json_t *launches, struct error *error)
{
    const struct string_list *names = &invocation->options.operands;
    for (size_t i = 0; i < names->count; i++) {
        bool is_known = launch_is_named(NULL, names->items[i]);
        for (enum entry_kind kind = ENTRY_RUN + 1; kind < ENTRY_KINDS; kind++)
            is_known |= strcasecmp(names->items[i], entry_names[kind].command) == 0;
        for (size_t j = 0; j < json_array_size(launches); j++)
            is_known |= launch_is_named(json_array_get(launches, j), names->items[i]);
        for (size_t j = 0; j < history->count; j++)
            is_known |= entry_is_named(&history->entries[j], names->items[i]);
        if (!is_known && !cluster_find_run(invocation->cluster, names->items[i], error))
            return -1;
    }
    return 0;
}

static json_t *entry_to_json(const struct entry *entry)
{
    static const char *const bulky[] = {"rows", "matrix", "runs", "soak", "gpus", "isolate"};
    struct error ignored;
    json_t *object =
        entry->kind == ENTRY_RUN ? json_from_result(&entry->result) : entry_read(entry, &ignored);
    for (size_t i = 0; i < COUNT_OF(bulky); i++)
        json_object_del(object, bulky[i]);
    json_set_verdict(object, entry->outcome);
    json_object_set_new(object, "id", json_from_text(entry->id));
    json_object_set_new(object, "time", *entry->time ? json_from_text(entry->time) : json_null());
    if (entry->kind == ENTRY_RUN)
        json_object_update_new(object,
                               json_pack("{s:o, s:b}", "batch", json_from_text(entry->batch),
                                         "baseline", entry->is_baseline));
    return object;
}

static void print_start(const struct entry *entry, int width, enum outcome outcome)
{
    console_print(STDOUT_FILENO, STYLE_PLAIN, "%-*s  ", width, entry->id);
    terminal_outcome(STDOUT_FILENO, outcome);
    console_print(STDOUT_FILENO, STYLE_PLAIN, "%*s",
                  VERDICT_WIDTH - (int)strlen(outcome_label(outcome)), "");
}

static void print_summary(const struct entry *entry, int width)
{
    json_auto_t *stored = entry_to_json(entry);
    AUTO_FREE char *outcome =
        entry->kind == ENTRY_ISOLATION ? describe_isolation(stored) : describe_acceptance(stored);
    print_start(entry, width, entry->outcome);
    console_print(STDOUT_FILENO, STYLE_PLAIN, "  %s\n", outcome);
}

static void print_run(const struct entry *entry, struct columns columns)
{
    const struct result *result = &entry->result;
    const struct row *peak = result_peak(result);
    double percent = percent_of_expected(result);
    AUTO_FREE char *share =
        xformat("%s%s", figure_text(percent, 0).text, isnan(percent) ? "" : "%");
    AUTO_FREE char *hosts = result->hosts.count == 1 ? xstrdup(result->hosts.items[0])
                                                     : xformat("%zu", result->hosts.count);
    print_start(entry, columns.id, entry->outcome);
    console_print(STDOUT_FILENO, STYLE_PLAIN, "  %-*s %-7s %5s %5d %9s %8s%s%s\n",
                  columns.collective, result_collective(result) ? result_collective(result) : "-",
                  backend_names[result->backend], hosts, result->ranks,
                  rate_in(columns.unit, peak ? peak->out_of_place.busbw : NAN).text, share,
                  result_wrong_values(result) > 0 ? "  wrong values"
                  : result->complete              ? ""
                                                  : "  did not finish",
                  entry->is_baseline ? "  baseline" : "");
}

/* A long soak gets a line for each run, under the id of its last repeat. False for all else. */
static bool print_soak(const struct entry *const *entries, size_t count, int width)
{
    AUTO(soak) soak = {0};
    AUTO_FREE const struct entry **lasts = xcalloc(count, sizeof(*lasts));
    AUTO_FREE enum outcome *outcomes = xcalloc(count, sizeof(*outcomes));
    size_t repeats = 0;
    for (size_t i = 0; i < count && entries[i]->series; i++) {
        if (entries[i]->was_interrupted)
            continue;
        size_t position = soak_add(&soak, &entries[i]->result);
        size_t series = 0;
        while (lasts[series] && strcmp(lasts[series]->series, entries[i]->series) != 0)
            series++;
        lasts[series] = entries[i];
        outcomes[series] = outcome_worse(outcomes[series], entries[i]->outcome);
        repeats = position > repeats ? position : repeats;
    }
    json_auto_t *all = repeats > MOST_REPEATS_LISTED ? soak_to_json(&soak) : NULL;
    for (size_t i = 0; i < json_array_size(all); i++) {
        AUTO_FREE char *outcome = describe_soak(json_array_get(all, i));
        print_start(lasts[i], width, outcomes[i]);
        console_print(STDOUT_FILENO, STYLE_PLAIN, "  soak: %s\n", outcome);
    }
    return repeats > MOST_REPEATS_LISTED;
}

static void print_entry(const struct entry *entry, struct columns columns)
{
    if (entry->was_interrupted)
        console_print(STDOUT_FILENO, STYLE_FAINT, "%-*s  UNKNOWN  interrupted\n", columns.id,
                      entry->id);
    else if (entry->kind != ENTRY_RUN)
        print_summary(entry, columns.id);
    else
        print_run(entry, columns);
}

static void print_entries(const struct entry *const *entries, size_t count, bool lists_repeats)
{
    struct columns columns = {.collective = (int)strlen("collective")};
    double highest = 0;
    for (size_t i = 0; i < count; i++) {
        const struct row *peak = result_peak(&entries[i]->result);
        highest = fmax(highest, peak ? peak->out_of_place.busbw : 0);
        const char *collective = entries[i]->result.collective_name;
        columns.id = (int)fmax(columns.id, (double)strlen(entries[i]->id));
        columns.collective =
            (int)fmax(columns.collective, collective ? (double)strlen(collective) : 0);
    }
    columns.unit = rate_unit_for(highest);
    console_print(STDOUT_FILENO, STYLE_FAINT, "%-*s  %7s  %-*s %-7s %5s %5s peak %4s %8s\n",
                  columns.id, "id (UTC)", "verdict", columns.collective, "collective", "backend",
                  "hosts", "ranks", columns.unit.name, "expected");
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && strcmp(entries[end]->batch, entries[first]->batch) == 0)
            end++;
        bool is_folded = !lists_repeats && print_soak(entries + first, end - first, columns.id);
        for (size_t i = first; i < end; i++)
            if (!is_folded || entries[i]->is_baseline)
                print_entry(entries[i], columns);
    }
}

static void list(struct invocation *invocation, const struct history *history, json_t *launches)
{
    AUTO_FREE const struct entry **entries = xcalloc(history->count + 1, sizeof(*entries));
    size_t count = 0;
    for (size_t i = 0; i < history->count; i++)
        if (is_wanted(&history->entries[i], &invocation->options.operands))
            entries[count++] = &history->entries[i];
    if (option(invocation, OPTION_JSON)) {
        json_t *arrays[ENTRY_KINDS];
        for (enum entry_kind kind = 0; kind < ENTRY_KINDS; kind++)
            arrays[kind] = member_ensure(invocation->extra, entry_names[kind].plural, json_array);
        for (size_t i = 0; i < count; i++)
            json_array_append_new(arrays[entries[i]->kind], entry_to_json(entries[i]));
        json_object_set(invocation->extra, "launches", launches);
    } else if (count) {
        print_entries(entries, count, option(invocation, OPTION_VERBOSE));
    } else if (!json_array_size(launches)) {
        console_note(VERBOSITY_NORMAL, "no stored results; `deploy` and `run` make them");
    }
    if (json_array_size(launches)) {
        console_print(STDOUT_FILENO, STYLE_PLAIN, "%s", count ? "\n" : "");
        terminal_jobs(launches, 0, option(invocation, OPTION_VERBOSE));
    }
    history_warn(history, &invocation->findings);
}

int command_history(struct invocation *invocation, struct error *error)
{
    AUTO(history) history = {0};
    json_auto_t *launches = wanted_launches(invocation, error);
    if (!launches || stored_load(invocation, &history, error) < 0 ||
        check_names(invocation, &history, launches, error) < 0)
        return -1;
    list(invocation, &history, launches);
    return 0;
}
