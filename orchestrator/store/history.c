/* Reading the stored results, and choosing among them. A damaged one is listed with its trouble. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "analysis/soak.h"
#include "common/files.h"
#include "common/text.h"
#include "history_private.h"
#include "model/json.h"
#include "model/wording.h"
#include "store/baseline.h"
#include "store/history.h"

const struct entry_names entry_names[] = {
    [ENTRY_RUN] = {"run", "result", "runs"},
    [ENTRY_ISOLATION] = {"isolate", "isolation", "isolations"},
    [ENTRY_ACCEPTANCE] = {"accept", "acceptance", "acceptances"},
};

static json_t *read_main_file(const struct entry *entry, struct error *error)
{
    AUTO_FREE char *name = xformat("%s.json", entry_names[entry->kind].noun);
    return json_read_stored(entry->folder, name, error);
}

json_t *entry_read(const struct entry *entry, struct error *error)
{
    return json_without_secrets(read_main_file(entry, error));
}

json_t *entry_read_facts(const struct entry *entry, struct findings *warnings)
{
    struct error error;
    json_t *facts = json_read_stored(entry->folder, "facts.json", &error);
    if (!facts)
        entry_warn(entry, error.text, warnings);
    return json_without_secrets(facts);
}

int entry_result(const struct entry *entry, json_t *stored, struct result *result,
                 struct error *error)
{
    int status = json_to_result(json_array_get(json_object_get(stored, "runs"), 0), result, error);
    free(result->id);
    result->id = xstrdup(entry->id); /* the folder may have been renamed */
    return status < 0 ? error_set(error, "result.json is damaged: %s", error->text) : 0;
}

static void drop_process_times(struct result *result)
{
    string_list_release(&result->process_hosts);
    free(result->process_time_us);
    result->process_time_us = NULL;
    result->process_time_count = 0;
}

/* Older results have no time but their id's, which is put late in its second. */
static char *time_of(const json_t *stored, const char *id)
{
    struct tm utc = {0};
    char text[32] = "";
    if (strptime(member_text(stored, "time"), "%Y-%m-%dT%H:%M:%S", &utc))
        return xstrdup(member_text(stored, "time"));
    if (strptime(id, "%Y%m%d-%H%M%S", &utc))
        strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%S.999Z", &utc);
    return xstrdup(text);
}

/* Results from before `verdict` was stored have only `ok` and their findings, so those decide. */
static enum outcome outcome_of(json_t *stored, struct entry *entry)
{
    enum outcome outcome =
        entry->was_interrupted
            ? OUTCOME_INTERRUPTED
            : outcome_worse(json_findings_outcome(json_object_get(stored, "checks")),
                            json_findings_outcome(json_object_get(stored, "findings")));
    if (entry->kind == ENTRY_RUN) {
        entry->result.was_cut_short |= !entry->result.complete && outcome > OUTCOME_FAIL;
        return outcome_worse(outcome, result_outcome(&entry->result));
    }
    if (isolation_is_unclear(stored))
        return outcome_worse(outcome, OUTCOME_INCONCLUSIVE);
    return outcome || json_is_true(json_object_get(stored, "ok")) ? outcome : OUTCOME_FAIL;
}

static void load_entry(struct entry *entry)
{
    struct error error;
    json_auto_t *stored = read_main_file(entry, &error);
    entry->time = time_of(stored, entry->id);
    entry->batch =
        xstrdup(*member_text(stored, "batch") ? member_text(stored, "batch") : entry->id);
    entry->was_interrupted = json_is_true(json_object_get(stored, "interrupted"));
    if (!stored ||
        (entry->kind == ENTRY_RUN && entry_result(entry, stored, &entry->result, &error) < 0)) {
        entry->trouble = xstrdup(error.text);
    } else if (entry->kind == ENTRY_RUN) {
        AUTO_FREE char *mark = xformat("%s/" BASELINE_FILE, entry->folder);
        entry->is_baseline = access(mark, F_OK) == 0;
        entry->series = series_key(&entry->result);
    }
    entry->machines = json_incref(json_object_get(stored, "machines"));
    entry->outcome = outcome_of(stored, entry);
    drop_process_times(&entry->result);
}

static int load_kind(const struct state *state, enum entry_kind kind, struct history *history,
                     struct error *error)
{
    AUTO_FREE char *parent = state_path(state, entry_names[kind].plural);
    json_auto_t *known = json_object();
    for (size_t i = 0; i < history->count; i++)
        if (history->entries[i].kind == kind)
            json_object_set_new_nocheck(known, history->entries[i].id, json_true());
    AUTO(string_list) names = {0};
    int status = folder_list(parent, &names, error) == 0 || errno == ENOENT ? 0 : -1;
    for (size_t i = 0; i < names.count; i++) {
        if (*names.items[i] == '.' || json_object_get(known, names.items[i]))
            continue;
        struct entry *entry = APPEND(history->entries, history->count);
        entry->id = xstrdup(names.items[i]);
        entry->folder = xformat("%s/%s", parent, entry->id);
        entry->kind = kind;
        load_entry(entry);
    }
    return status;
}

char *last_command_file(enum entry_kind kind)
{
    return xformat("last-%s.json", entry_names[kind].command);
}

static json_t *read_record(const struct state *state, const char *name)
{
    struct error ignored;
    struct stat file;
    AUTO_FREE char *folder = state_path(state, ".");
    AUTO_FREE char *path = state_path(state, name);
    json_t *record = json_read_stored(folder, name, &ignored);
    if (record || stat(path, &file) < 0)
        return record;
    return json_pack("{s:o}", "time", json_from_time(file.st_mtim));
}

static void load_last_commands(const struct state *state, struct history *history)
{
    for (enum entry_kind kind = 0; kind < ENTRY_KINDS; kind++) {
        AUTO_FREE char *name = last_command_file(kind);
        json_decref(history->last_commands[kind]);
        history->last_commands[kind] = read_record(state, name);
    }
    if (history->last_commands[ENTRY_RUN])
        return;
    /* Version 0.1 kept the same record, and only of a run that stored nothing. */
    json_auto_t *unmeasured = read_record(state, "unmeasured.json");
    const struct entry *last = history_last(history, ENTRY_RUN, true);
    if (!last || strcmp(member_text(unmeasured, "time"), last->time) > 0)
        history->last_commands[ENTRY_RUN] = TAKE(unmeasured);
}

static int compare_oldest_first(const void *left, const void *right)
{
    const struct entry *first = left;
    const struct entry *second = right;
    int order = strcmp(first->time, second->time);
    return order ? order : strverscmp(first->id, second->id);
}

int history_load(const struct state *state, struct history *history, struct error *error)
{
    for (enum entry_kind kind = 0; kind < ENTRY_KINDS; kind++)
        if (load_kind(state, kind, history, error) < 0)
            return -1;
    if (history->count)
        qsort(history->entries, history->count, sizeof(*history->entries), compare_oldest_first);
    load_last_commands(state, history);
    baseline_check_last(history, history_last(history, ENTRY_RUN, true));
    return 0;
}

void entry_warn(const struct entry *entry, const char *trouble, struct findings *findings)
{
    findings_add(findings, SEVERITY_WARNING, FINDING_RESULT_UNREADABLE, NULL, "", "%s: %s",
                 entry->folder, trouble);
}

void history_warn(const struct history *history, struct findings *findings)
{
    for (size_t i = 0; i < history->count; i++)
        if (history->entries[i].trouble)
            entry_warn(&history->entries[i], history->entries[i].trouble, findings);
}

void history_release(struct history *history)
{
    for (size_t i = 0; i < history->count; i++) {
        struct entry *entry = &history->entries[i];
        free(entry->id);
        free(entry->folder);
        free(entry->time);
        free(entry->batch);
        free(entry->trouble);
        free(entry->series);
        json_decref(entry->machines);
        result_release(&entry->result);
        findings_release(&entry->regression);
    }
    free(history->entries);
    for (size_t i = 0; i < COUNT_OF(history->last_commands); i++)
        json_decref(history->last_commands[i]);
    *history = (struct history){0};
}

bool entry_is_named(const struct entry *entry, const char *name)
{
    const char *own =
        entry->kind == ENTRY_RUN ? entry->result.name : entry_names[entry->kind].command;
    return !entry->trouble && strcasecmp(own, name) == 0;
}

static const struct entry *find_by_id(const struct history *history, const char *id,
                                      struct error *error)
{
    const struct entry *named = NULL;
    const struct entry *started[2] = {0};
    size_t count = 0;
    for (size_t i = 0; i < history->count; i++) {
        const struct entry *entry = &history->entries[i];
        if (strcmp(entry->id, id) == 0)
            return entry;
        if (entry_is_named(entry, id))
            named = entry;
        if (*id && text_starts_with(entry->id, id))
            started[count++ > 0] = entry;
    }
    if (named || count == 1)
        return named ? named : started[0];
    if (count)
        error_format(error, "%zu results start with \"%s\", from %s to %s; give more of the id",
                     count, id, started[0]->id, started[1]->id);
    else
        error_format(error, "no stored result is called \"%s\"; `history` lists them", id);
    return NULL;
}

const struct entry *history_find(const struct history *history, const char *wanted,
                                 struct error *error)
{
    AUTO_FREE char *path = xstrndup(wanted, strlen(wanted) - text_ends_with(wanted, "/"));
    const struct entry *entry = find_by_id(history, path_name(path), error);
    if (!entry || !entry->trouble)
        return entry;
    error_format(error, "%s: %s", entry->folder, entry->trouble);
    return NULL;
}

const struct entry *history_last(const struct history *history, enum entry_kind kind,
                                 bool must_be_readable)
{
    for (size_t i = history->count; i-- > 0;)
        if (history->entries[i].kind == kind && !(must_be_readable && history->entries[i].trouble))
            return &history->entries[i];
    return NULL;
}

size_t history_batch(const struct history *history, const struct entry *entry,
                     const struct entry **members)
{
    size_t count = 0;
    for (size_t i = 0; i < history->count; i++) {
        const struct entry *other = &history->entries[i];
        if (other->trouble || other->kind != entry->kind || strcmp(other->batch, entry->batch) != 0)
            continue;
        bool is_cut_repeat = false;
        for (size_t j = 0; j < count && other->was_interrupted && other->series; j++)
            is_cut_repeat |= members[j]->series && strcmp(members[j]->series, other->series) == 0;
        if (!is_cut_repeat)
            members[count++] = other;
    }
    return count;
}

size_t history_repeats(const struct history *history, const struct entry *entry,
                       const struct entry **repeats)
{
    size_t members = entry->series ? history_batch(history, entry, repeats) : 0;
    size_t count = 0;
    for (size_t i = 0; i < members; i++)
        if (strcmp(repeats[i]->series, entry->series) == 0)
            repeats[count++] = repeats[i];
    if (count && repeats[count - 1] == entry)
        return count;
    repeats[0] = entry;
    return 1;
}
