#include "report/jobs.h"

#include <math.h>
#include <string.h>

#include "common/text.h"
#include "common/untrusted.h"
#include "model/json.h"
#include "text.h"

enum {
    MAX_CELL = 64,
    MAX_COMMAND = 100,
};

enum column {
    COLUMN_ID,
    COLUMN_NAME,
    COLUMN_STATE,
    COLUMN_TIME,
    COLUMN_HOSTS,
    COLUMN_COMMAND,
    COLUMN_COUNT,
};

/* 0 if it has none. */
static time_t member_time(const json_t *job, const char *key)
{
    struct tm utc = {0};
    return strptime(member_text(job, key), "%Y-%m-%dT%H:%M:%S", &utc) ? timegm(&utc) : 0;
}

static char *describe_time(const json_t *job, bool is_running, time_t now)
{
    time_t start = member_time(job, "started");
    time_t end = is_running ? now : member_time(job, "ended");
    long seconds = end > start ? (long)(end - start) : 0;
    if (!start || !end)
        return xstrdup("-");
    return xformat("%ld:%02ld:%02ld", seconds / 3600, seconds / 60 % 60, seconds % 60);
}

static void add_row(struct string_list *cells, const json_t *job, time_t now)
{
    const char *state = member_text(job, "state");
    const char *name = member_text(job, "name");
    bool is_running = strcmp(state, "running") == 0;
    AUTO(string_list) words = member_list(job, "command");
    AUTO_FREE char *command = shell_join(&words);
    AUTO_FREE char *hosts = member_hosts(job, "hosts");
    string_list_adopt(cells, untrusted_to_line(member_text(job, "id"), MAX_CELL));
    string_list_adopt(cells, untrusted_to_line(*name ? name : "-", MAX_CELL));
    string_list_adopt(cells, untrusted_to_line(is_running && !now ? "started" : state, MAX_CELL));
    string_list_adopt(cells, describe_time(job, is_running, now));
    string_list_adopt(cells, untrusted_to_line(hosts, MAX_CELL));
    string_list_adopt(cells, untrusted_to_line(command, MAX_COMMAND));
}

static enum style style_of(const char *state)
{
    if (strcmp(state, "failed") == 0 || strcmp(state, "lost") == 0)
        return STYLE_BAD;
    return strcmp(state, "running") == 0 ? STYLE_GOOD : STYLE_PLAIN;
}

static void print_row(char *const *cells, const int *widths, bool is_heading)
{
    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        enum style style = is_heading               ? STYLE_FAINT
                           : column == COLUMN_STATE ? style_of(cells[column])
                                                    : STYLE_PLAIN;
        if (column + 1 < COLUMN_COUNT)
            console_print(STDOUT_FILENO, style, "%-*s  ", widths[column], cells[column]);
        else
            console_print(STDOUT_FILENO, style, "%s\n", cells[column]);
    }
}

static void print_causes(const json_t *job)
{
    AUTO(findings) findings = {0};
    json_to_findings(json_object_get(job, "findings"), &findings);
    for (size_t i = 0; i < findings.count; i++) {
        const struct finding *finding = &findings.items[i];
        AUTO_FREE char *hosts = hostlist_fold(&finding->hosts);
        bool only_repeats_state = finding->id == FINDING_JOB_CANCELLED && !*finding->fix;
        if (finding->severity == SEVERITY_ERROR && !only_repeats_state)
            print_field(STYLE_PLAIN, 2, "", "%s%s%s [%s]", hosts, *hosts ? ": " : "",
                        finding->message, finding_name(finding));
    }
}

void terminal_jobs(const json_t *jobs, time_t now, bool with_causes)
{
    AUTO(string_list) cells = {0};
    int widths[COLUMN_COUNT] = {0};
    text_split("id (UTC),name,state,time,hosts,command", ",", &cells);
    for (size_t i = 0; i < json_array_size(jobs); i++)
        add_row(&cells, json_array_get(jobs, i), now);
    for (size_t i = 0; i < cells.count; i++)
        widths[i % COLUMN_COUNT] =
            (int)fmax(widths[i % COLUMN_COUNT], (double)strlen(cells.items[i]));
    print_row(cells.items, widths, true);
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        print_row(cells.items + (i + 1) * COLUMN_COUNT, widths, false);
        if (with_causes)
            print_causes(json_array_get(jobs, i));
    }
}
