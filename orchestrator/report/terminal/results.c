/* A run's table, chart and summary, and a soak's percentiles. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/console.h"
#include "common/buffer.h"
#include "common/hostlist.h"
#include "common/units.h"
#include "model/members.h"
#include "model/wording.h"
#include "report/terminal.h"

enum {
    HEIGHT = 6,
    WIDTH = 56,
    WIDEST_BAR = 5,
    FEWEST_SIZES = 3,
    EIGHTHS = 8,
};

struct bars {
    double busbw[WIDTH];
    size_t count;
    uint64_t smallest;
    uint64_t largest;
};

/* The first sweep of a table that repeats; in a long one, a bar is the lowest of its sizes. */
static struct bars bars_of(const struct result *result)
{
    const struct row *rows = result->rows;
    size_t sizes = 0;
    while (sizes < result->row_count && (!sizes || rows[sizes].bytes > rows[sizes - 1].bytes))
        sizes++;
    struct bars bars = {0};
    size_t step = (sizes + WIDTH - 1) / WIDTH;
    for (size_t i = 0; i < sizes; i++) {
        double busbw = rows[i].out_of_place.busbw;
        bars.busbw[i / step] = i % step ? fmin(bars.busbw[i / step], busbw) : busbw;
        bars.count = i / step + 1;
        bars.smallest = rows[0].bytes;
        bars.largest = rows[i].bytes;
    }
    return bars;
}

static void draw_line(struct buffer *out, const struct bars *bars, size_t width, double top,
                      int line, const char *empty)
{
    static const char *const blocks[] = {"", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    for (size_t column = 0; column < bars->count * width; column++) {
        double eighths = round(bars->busbw[column / width] / top * HEIGHT * EIGHTHS);
        int filled = (int)fmin(fmax(eighths - line * EIGHTHS, 0), EIGHTHS);
        bool is_gap = width > 1 && column % width == width - 1;
        buffer_append_text(out, filled && !is_gap ? blocks[filled] : empty);
    }
}

char *chart_of_bandwidth(const struct result *result)
{
    struct bars bars = bars_of(result);
    double peak = bars.count ? result_peak(result)->out_of_place.busbw : 0;
    if (bars.count < FEWEST_SIZES || !(peak > 0))
        return xstrdup("");
    /* A ceiling far above the bars would flatten them. */
    bool has_ceiling = result->expected_busbw >= peak && result->expected_busbw <= 3 * peak;
    double top = has_ceiling ? result->expected_busbw : peak;
    size_t width = WIDTH / bars.count < WIDEST_BAR ? WIDTH / bars.count : WIDEST_BAR;
    struct buffer out = {0};
    buffer_printf(&out, "\n%10s\n", "busbw GB/s");
    for (int line = HEIGHT - 1; line >= 0; line--) {
        bool is_top = line == HEIGHT - 1;
        buffer_printf(&out, "%10s │", is_top ? bandwidth_text(top).text : line ? "" : "0");
        draw_line(&out, &bars, width, top, line, is_top && has_ceiling ? "‾" : " ");
        buffer_append_text(&out, is_top && has_ceiling ? " expected\n" : "\n");
    }
    struct size_text first = size_to_text(bars.smallest);
    int rest = (int)(bars.count * width) - (int)strlen(first.text) - 2;
    buffer_printf(&out, "%12s%s %*s\n\n", "", first.text, rest > 0 ? rest : 0,
                  size_to_text(bars.largest).text);
    return buffer_take(&out);
}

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

enum {
    MOST_TABLES = 8 /* each_host makes a series for each host */
};

static void print_spread(const char *label, const json_t *busbw, const json_t *time_us,
                         const char *variant)
{
    static const char *const points[] = {"min", "p5", "p50", "p95", "max"};
    console_print(STDOUT_FILENO, STYLE_PLAIN, "%10s", label);
    for (size_t i = 0; i < COUNT_OF(points); i++)
        console_print(STDOUT_FILENO, STYLE_PLAIN, " %8s",
                      bandwidth_text(member_figure(busbw, points[i])).text);
    if (time_us)
        console_print(STDOUT_FILENO, STYLE_PLAIN, " %11s %11s",
                      figure_text(member_figure(time_us, "p50"), 1).text,
                      figure_text(member_figure(time_us, "p99"), 1).text);
    console_print(STDOUT_FILENO, STYLE_PLAIN, "%s%s\n", *variant ? "  " : "", variant);
}

static void print_table(const json_t *series, const char *hosts)
{
    const json_t *rows = json_object_get(series, "rows");
    if (!json_array_size(rows))
        return;
    console_print(STDOUT_FILENO, STYLE_PLAIN, "\n%s on %s: percentiles, out of place\n",
                  member_text(series, "name"), hosts);
    console_print(STDOUT_FILENO, STYLE_FAINT, "%10s %44s %23s\n", "", "busbw (GB/s)", "time (us)");
    console_print(STDOUT_FILENO, STYLE_FAINT, "%10s %8s %8s %8s %8s %8s %11s %11s\n", "size", "min",
                  "p5", "p50", "p95", "max", "p50", "p99");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        print_spread(size_to_text((uint64_t)member_figure(row, "bytes")).text,
                     json_object_get(row, "busbw"), json_object_get(row, "time_us"),
                     member_text(row, "variant"));
    }
    print_spread("peak", json_object_get(series, "peak_busbw"), NULL, "");
    console_print(STDOUT_FILENO, STYLE_PLAIN, "slowest repeat: %s\n",
                  member_text(series, "slowest_id"));
}

void terminal_soak(json_t *soak)
{
    size_t i;
    json_t *series;
    json_array_foreach (soak, i, series) {
        char *hosts = member_hosts(series, "hosts");
        char *outcome = describe_soak(series);
        bool passed = member_figure(series, "failed") == 0;
        if (json_array_size(soak) <= MOST_TABLES)
            print_table(series, hosts);
        terminal_outcome(STDOUT_FILENO, passed ? OUTCOME_PASS : OUTCOME_FAIL);
        console_print(STDOUT_FILENO, STYLE_PLAIN, " %s on %s: %s\n", member_text(series, "name"),
                      hosts, outcome);
        free(outcome);
        free(hosts);
    }
}
