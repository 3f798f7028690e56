/* How the last run, isolate and accept ended, also where they stored no result. */
#include <fcntl.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "common/files.h"
#include "history_private.h"
#include "model/json.h"
#include "model/wording.h"

/* Written in place: emptying a file needs no free space, and an empty one reads as unfinished. */
int history_record_command(const struct state *state, enum entry_kind kind,
                           const char *command_line, const struct findings *findings,
                           const char *batch, struct error *error)
{
    json_auto_t *record = json_without_secrets(
        json_pack("{s:i, s:o, s:o, s:o*, s:o*}", "format", JSON_FORMAT, "time", json_time_now(),
                  "command_line", json_from_text(command_line), "batch", json_from_text(batch),
                  "findings", findings ? json_from_findings(findings) : NULL));
    AUTO_FREE char *text = json_to_text(record);
    AUTO_FREE char *name = last_command_file(kind);
    AUTO_FREE char *path = state_path(state, name);
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    int status = fd < 0 || write_all(fd, text, strlen(text)) < 0 || fsync(fd) < 0
                     ? error_errno(error, "cannot write %s", path)
                     : 0;
    if (fd >= 0)
        close(fd);
    return status;
}

static const char *last_time(const struct history *history, enum entry_kind kind)
{
    const struct entry *entry = history_last(history, kind, false);
    const char *recorded = member_text(history->last_commands[kind], "time");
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
    enum entry_kind kind = ENTRY_RUN;
    for (enum entry_kind other = kind + 1; other < ENTRY_KINDS && !runs_only; other++)
        if (strcmp(last_time(history, other), last_time(history, kind)) > 0)
            kind = other;
    json_t *record = history->last_commands[kind];
    json_t *found = json_object_get(record, "findings");
    const char *time = member_text(record, "time");
    const char *command_line = member_text(record, "command_line");
    const struct entry *last = history_last(history, kind, true);
    const struct entry *newest = history_last(history, kind, false);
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
