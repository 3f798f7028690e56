/* How the last run and the last isolate ended, also where they stored no result. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "common/files.h"
#include "history_private.h"
#include "model/json.h"
#include "model/wording.h"

static const char *const file_names[] = {"last-run.json", "last-isolate.json"};

/* Written in place: emptying a file needs no free space, and an empty one reads as unfinished. */
int history_record_command(const struct state *state, bool is_isolation, const char *command_line,
                           const struct findings *findings, const char *batch, struct error *error)
{
    json_auto_t *record = json_without_secrets(
        json_pack("{s:i, s:o, s:o, s:o*, s:o*}", "format", JSON_FORMAT, "time", json_time_now(),
                  "command_line", json_from_text(command_line), "batch", json_from_text(batch),
                  "findings", findings ? json_from_findings(findings) : NULL));
    AUTO_FREE char *text = json_to_text(record);
    AUTO_FREE char *path = state_path(state, file_names[is_isolation]);
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    int status = fd < 0 || write_all(fd, text, strlen(text)) < 0 || fsync(fd) < 0
                     ? error_errno(error, "cannot write %s", path)
                     : 0;
    if (fd >= 0)
        close(fd);
    return status;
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

static const struct entry *newest_of_kind(const struct history *history, bool is_isolation,
                                          bool must_be_readable)
{
    for (size_t i = history->count; i-- > 0;) {
        const struct entry *entry = &history->entries[i];
        if (entry->is_isolation == is_isolation && !(must_be_readable && entry->trouble))
            return entry;
    }
    return NULL;
}

void last_commands_load(const struct state *state, struct history *history)
{
    for (size_t i = 0; i < COUNT_OF(file_names); i++)
        history->last_commands[i] = read_record(state, file_names[i]);
    if (history->last_commands[0])
        return;
    /* Version 0.1 kept the same record, and only of a run that stored nothing. */
    json_auto_t *unmeasured = read_record(state, "unmeasured.json");
    const struct entry *last = newest_of_kind(history, false, true);
    if (!last || strcmp(member_text(unmeasured, "time"), last->time) > 0)
        history->last_commands[0] = TAKE(unmeasured);
}

static const char *last_time(const struct history *history, bool is_isolation)
{
    const struct entry *entry = newest_of_kind(history, is_isolation, false);
    const char *recorded = member_text(history->last_commands[is_isolation], "time");
    return entry && strcmp(entry->time, recorded) > 0 ? entry->time : recorded;
}

static void add_no_result(struct findings *findings, const struct entry *earlier, const char *time,
                          const char *command_line, const char *what)
{
    AUTO_FREE char *fix =
        earlier ? xformat("run it again; `report %s` shows the last stored result", earlier->id)
                : xstrdup("run it again");
    findings_add(findings, SEVERITY_UNKNOWN, FINDING_RUN_SKIPPED, NULL, fix,
                 "the last command (%s%s%s UTC) %s", command_line, *command_line ? ", " : "",
                 moment_text(time).text, what);
}

const struct entry *history_last_command(const struct history *history, bool runs_only,
                                         struct findings *findings, json_t *about)
{
    bool is_isolation =
        !runs_only && strcmp(last_time(history, true), last_time(history, false)) > 0;
    json_t *record = history->last_commands[is_isolation];
    json_t *found = json_object_get(record, "findings");
    const char *time = member_text(record, "time");
    const char *command_line = member_text(record, "command_line");
    const struct entry *last = newest_of_kind(history, is_isolation, true);
    const struct entry *newest = newest_of_kind(history, is_isolation, false);
    bool is_after_last = record && (!last || strcmp(time, last->time) > 0);
    if (last && strcmp(member_text(record, "batch"), last->batch) == 0) {
        json_to_findings(found, findings);
        return last;
    }
    if (record && !found) {
        add_no_result(findings, last, time, command_line,
                      "recorded no end: it was killed, could not write, or still runs");
    } else if (is_after_last) {
        json_to_findings(found, findings);
        add_no_result(findings, last, time, command_line, "left no result");
    } else if (newest != last) {
        add_no_result(findings, last, newest->time, "", "left a result that cannot be read");
        json_object_set_new(about, "time", json_from_text(newest->time));
        return NULL;
    } else if (record) {
        add_no_result(findings, last, time, command_line,
                      "is not the one that stored the newest result: that one was killed or still "
                      "runs, or the clock was set back");
    }
    if (!is_after_last)
        return last;
    json_object_set(about, "time", json_object_get(record, "time"));
    json_object_set(about, "command_line", json_object_get(record, "command_line"));
    return NULL;
}
