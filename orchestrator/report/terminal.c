#include "report/terminal.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/console.h"
#include "chart.h"
#include "common/buffer.h"
#include "common/hostlist.h"
#include "common/units.h"
#include "model/wording.h"

void terminal_table_heading(const struct result *result)
{
    char *work = describe_work(result);
    console_print(STDOUT_FILENO, STYLE_PLAIN, "\n%s: %s (%s)\n", result->name, work,
                  describe_medium(result));
    free(work);
    console_print(STDOUT_FILENO, STYLE_FAINT, "%8s %28s %32s\n", "", "out of place (GB/s)",
                  "in place (GB/s)");
    console_print(STDOUT_FILENO, STYLE_FAINT, "%8s %10s %8s %8s %5s %10s %8s %8s %5s\n", "size",
                  "time (us)", "algbw", "busbw", "wrong", "time (us)", "algbw", "busbw", "wrong");
}

static void format_cell(struct buffer *line, const struct cell *cell)
{
    buffer_printf(line, " %10s %8s %8s", figure_text(cell->time_us, 1).text,
                  bandwidth_text(cell->algbw).text, bandwidth_text(cell->busbw).text);
    if (cell->wrong < 0)
        buffer_printf(line, " %5s", "N/A");
    else
        buffer_printf(line, " %5" PRId64, cell->wrong);
}

void terminal_table_row(const struct row *row)
{
    struct buffer line = {0};
    format_cell(&line, &row->out_of_place);
    format_cell(&line, &row->in_place);
    bool is_wrong = row->out_of_place.wrong > 0 || row->in_place.wrong > 0;
    console_print(STDOUT_FILENO, is_wrong ? STYLE_BAD : STYLE_PLAIN, "%8s%s%s%s\n",
                  size_to_text(row->bytes).text, line.data, *row->variant ? "  " : "",
                  row->variant);
    buffer_release(&line);
}

/* Ranks wait for each other, so a small gap is chance and would name a sound host. */
static void print_slowest(const struct result *result)
{
    struct slowest_process slowest;
    if (!result_slowest(result, &slowest))
        return;
    double ratio = slowest.time_us / slowest.median_us;
    if (ratio > SLOW_TIME_RATIO)
        console_print(STDOUT_FILENO, STYLE_PLAIN,
                      "slowest rank: %d on %s, %.1f%% above the median at the largest size\n",
                      slowest.process, result->process_hosts.items[slowest.process],
                      (ratio - 1) * 100);
    else
        console_print(STDOUT_FILENO, STYLE_PLAIN,
                      "slowest rank: none stands out at the largest size\n");
}

void terminal_outcome(int fd, enum outcome outcome)
{
    console_print(fd,
                  outcome == OUTCOME_PASS   ? STYLE_GOOD
                  : outcome == OUTCOME_FAIL ? STYLE_BAD
                                            : STYLE_WARNING,
                  "%s", outcome_label(outcome));
}

void terminal_verdict(int fd, const char *subject, const struct verdict *verdict)
{
    AUTO_FREE char *tally = verdict_tally(verdict);
    terminal_outcome(fd, verdict->outcome);
    console_print(fd, STYLE_PLAIN, " %s: %s\n", subject, tally);
}

void terminal_summary(const struct result *result)
{
    if (isatty(STDOUT_FILENO)) {
        char *chart = chart_of_bandwidth(result);
        console_print(STDOUT_FILENO, STYLE_PLAIN, "%s", chart);
        free(chart);
    }
    print_slowest(result);
    char *expectation = describe_expectation(result);
    if (*expectation)
        console_print(STDOUT_FILENO, STYLE_PLAIN, "%s\n", expectation);
    char *verdict = describe_outcome(result);
    terminal_outcome(STDOUT_FILENO, result_outcome(result));
    console_print(STDOUT_FILENO, STYLE_PLAIN, " %s: %s%s\n", result->name, verdict,
                  !result->row_count                ? ""
                  : result->backend == BACKEND_HOST ? " (host backend)"
                                                    : " (NCCL)");
    free(verdict);
    free(expectation);
}

void terminal_result(const struct result *result)
{
    if (result->row_count)
        terminal_table_heading(result);
    for (size_t i = 0; i < result->row_count; i++)
        terminal_table_row(&result->rows[i]);
    terminal_summary(result);
}

static void print_finding(const struct finding *finding)
{
    char *hosts = hostlist_fold(&finding->hosts);
    console_print(STDERR_FILENO, finding->severity == SEVERITY_ERROR ? STYLE_BAD : STYLE_WARNING,
                  "%s:", severity_name(finding->severity));
    console_print(STDERR_FILENO, STYLE_PLAIN, " %s%s%s%s%s [%s]\n", hosts, *hosts ? ": " : "",
                  finding->message, *finding->fix ? "; " : "", finding->fix, finding_name(finding));
    free(hosts);
}

void terminal_findings(const struct findings *findings)
{
    for (enum severity severity = SEVERITY_ERROR; severity <= SEVERITY_NOTE; severity++)
        for (size_t i = 0; i < findings->count; i++)
            if (findings->items[i].severity == severity)
                print_finding(&findings->items[i]);
}
