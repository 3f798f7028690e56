#include "commands/exports.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/console.h"
#include "base/output_queue.h"
#include "common/files.h"
#include "common/text.h"
#include "model/json.h"
#include "store/json_file.h"
#include "stored.h"

static const struct format {
    enum option_id option;
    const struct export_format *export;
} formats[] = {{OPTION_HTML, &export_html},
               {OPTION_CSV, &export_csv},
               {OPTION_JUNIT, &export_junit},
               {OPTION_PROMETHEUS, &export_prometheus}};

static bool is_stdout(const char *path)
{
    return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
}

static bool is_same_file(const char *path, const char *other)
{
    struct stat first;
    struct stat second;
    return other && stat(path, &first) == 0 && stat(other, &second) == 0 &&
           S_ISREG(first.st_mode) && first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

/* A link is followed, so that it stays a link. */
static char *target_of(const char *path)
{
    char *target = realpath(path, NULL);
    return target ? target : xstrdup(path);
}

static bool is_earlier_export(const char *path, const struct export_format *export)
{
    char start[512] = "";
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    read_full(fd, start, sizeof(start) - 1);
    close(fd);
    for (size_t i = 0; i < COUNT_OF(export->starts); i++)
        if (export->starts[i] && text_starts_with(start, export->starts[i]))
            return true;
    return false;
}

static int check_path(const char *path, const struct export_format *export, struct error *error)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (!*path || path[strlen(path) - 1] == '/' || (exists && S_ISDIR(status.st_mode)))
        return error_set(error, "\"%s\" is not the name of a file", path);
    if (exists && S_ISREG(status.st_mode) && status.st_size && !is_earlier_export(path, export))
        return error_set(error,
                         "%s is no earlier export of this kind, and would be lost; "
                         "put the name of a new file after the option",
                         path);
    AUTO_FREE char *target = target_of(path);
    AUTO_FREE char *parent = path_parent(target);
    AUTO_FREE char *folder = xformat("%s/.", parent);
    if ((exists && access(path, W_OK) < 0) ||
        ((!exists || S_ISREG(status.st_mode)) && access(folder, W_OK) < 0))
        return error_errno(error, "cannot write %s", path);
    return 0;
}

/* A file is replaced in one step, since a collector may read it at any time. A pipe cannot be. */
static int write_file(const char *path, const struct buffer *text, struct error *error)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode)) {
        int fd = open(path, O_WRONLY | O_CLOEXEC);
        int result = fd < 0 || write_all(fd, text->data, text->size) < 0
                         ? error_errno(error, "cannot write %s", path)
                         : 0;
        if (fd >= 0)
            close(fd);
        return result;
    }
    mode_t mask = umask(077);
    umask(mask);
    AUTO_FREE char *target = target_of(path);
    return file_replace(target, text->data, text->size,
                        exists ? status.st_mode & 0777 : 0666 & ~mask, error);
}

/* On a full disk, the previous export must not be published as this one. */
static int empty_outdated(const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && truncate(path, 0) == 0)
        console_note(VERBOSITY_NORMAL, "emptied %s, which is out of date", path);
    return -1;
}

/* CI publishes this file also after a kill, and does not look at its date. */
static void void_earlier_junit(const char *path)
{
    struct stat status;
    if (!path || is_stdout(path) || stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return;
    AUTO(findings) findings = {0};
    findings_add(&findings, SEVERITY_UNKNOWN, FINDING_RUN_SKIPPED, NULL, "run it again",
                 "the command has written no result: it was killed, failed early, or still runs");
    AUTO(report_data) report = {.about =
                                    json_pack("{s:o}", "findings", json_from_findings(&findings)),
                                .verdict = {.outcome = OUTCOME_INCONCLUSIVE}};
    AUTO(buffer) text = {0};
    struct error ignored;
    export_junit.write(&report, &text);
    if (write_file(path, &text, &ignored) < 0)
        empty_outdated(path);
}

int exports_check(struct invocation *invocation, struct error *error)
{
    bool has_exports = false;
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        const char *path = option(invocation, formats[i].option);
        const char *name = option_table[formats[i].option].name;
        if (!path)
            continue;
        for (size_t j = 0; j < i; j++) {
            const char *other = option(invocation, formats[j].option);
            if (other && (strcmp(path, other) == 0 || is_same_file(path, other)))
                return error_set(error, "--%s and --%s both name %s; give each its own file",
                                 option_table[formats[j].option].name, name, path);
        }
        if (!is_stdout(path) && check_path(path, formats[i].export, error) < 0)
            return error_set(error, "--%s: %s", name, error->text);
        if (is_stdout(path) && option(invocation, OPTION_JSON))
            return error_set(error, "--json and --%s cannot share the standard output", name);
        if (is_stdout(path))
            console_reserve_stdout();
        has_exports = true;
    }
    invocation->has_exports = has_exports;
    void_earlier_junit(option(invocation, OPTION_JUNIT));
    return 0;
}

int exports_write_report(const struct invocation *invocation, const struct report_data *report,
                         struct error *error)
{
    int result = 0;
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        const char *path = option(invocation, formats[i].option);
        if (!path)
            continue;
        AUTO(buffer) text = {0};
        formats[i].export->write(report, &text);
        if (is_stdout(path))
            output_queue_write(STDOUT_FILENO, text.data, text.size);
        else if (write_file(path, &text, error) == 0)
            console_note(VERBOSITY_NORMAL, "wrote %s", path);
        else
            result = empty_outdated(path);
    }
    return result;
}

/* What is stored is the whole: of a long soak, only the first results are in memory. */
static bool read_stored(const struct invocation *invocation, const struct history *history,
                        struct report_data *report)
{
    struct error ignored;
    const char *id = stored_first_id(invocation);
    const struct entry *first = id ? history_find(history, id, &ignored) : NULL;
    AUTO_FREE const struct entry **entries = xcalloc(history->count + 1, sizeof(*entries));
    size_t count = first ? history_batch(history, first, entries) : 0;
    if (!count || count < invocation->results.count)
        return false;
    AUTO(findings) warnings = {0};
    report_data_read(entries, count, &(struct findings){0}, report, &warnings);
    return true;
}

static json_t *describe_command(const struct invocation *invocation)
{
    json_t *about = json_pack("{s:s, s:o}", "version", PROJECT_VERSION, "command_line",
                              json_masked_text("", invocation->command_line));
    json_object_update_missing(about, invocation->extra);
    if (invocation->cluster)
        json_object_update_new(about, json_pack("{s:o, s:o}", "cluster",
                                                json_from_text(invocation->cluster->name), "time",
                                                json_time_now()));
    if (invocation->operation.fleet)
        json_object_update_new(about, measure_describe_fleet(&invocation->operation));
    return about;
}

int exports_write(struct invocation *invocation, const struct findings *findings,
                  struct verdict verdict, struct error *error)
{
    struct history *history = &invocation->history;
    AUTO(report_data) report = {0};
    if (invocation->operation.state)
        history_load(invocation->operation.state, history, error);
    bool is_stored = read_stored(invocation, history, &report);
    if (!is_stored)
        report = (struct report_data){.about = describe_command(invocation),
                                      .results = invocation->results.items,
                                      .count = invocation->results.count};
    report.verdict = verdict;
    json_object_set_new(report.about, "findings",
                        json_without_secrets(json_from_findings(findings)));
    if (invocation->cluster)
        report_data_add_earlier(&report, history, invocation->cluster);
    int status = exports_write_report(invocation, &report, error);
    if (!is_stored) {
        report.results = NULL;
        report.count = 0;
    }
    return status;
}
