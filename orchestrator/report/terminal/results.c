/* A run's table, chart and summary, and a soak's percentiles. */
#include <math.h>
#include <string.h>

#include "common/buffer.h"
#include "model/json.h"
#include "text.h"

enum {
    HEIGHT = 6,
    WIDTH = 56,
    WIDEST_BAR = 5,
    FEWEST_SIZES = 3,
    EIGHTHS = 8,
    MOST_SOAK_TABLES = 8, /* each_host makes a series for each host */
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
    struct rate_unit unit = rate_unit_for(peak);
    buffer_printf(&out, "\nbusbw %4s\n", unit.name);
    for (int line = HEIGHT - 1; line >= 0; line--) {
        bool is_top = line == HEIGHT - 1;
        buffer_printf(&out, "%10s │", is_top ? rate_in(unit, top).text : line ? "" : "0");
        draw_line(&out, &bars, width, top, line, is_top && has_ceiling ? "‾" : " ");
        buffer_append_text(&out, is_top && has_ceiling ? " expected\n" : "\n");
    }
    struct size_text first = size_to_text(bars.smallest);
    int rest = (int)(bars.count * width) - (int)strlen(first.text) - 2;
    buffer_printf(&out, "%12s%s %*s\n\n", "", first.text, rest > 0 ? rest : 0,
                  size_to_text(bars.largest).text);
    return buffer_take(&out);
}

/* Until the peak is known: GB/s as in nccl-tests, or MB/s for the host backend's slower links. */
static struct rate_unit live_unit(const struct result *result)
{
    return rate_unit_for(result->backend == BACKEND_HOST ? 1e-3 : 1);
}

static void print_heading(const struct result *result, struct rate_unit unit)
{
    AUTO_FREE char *work = describe_work(result);
    SAY("\n");
    print_line(STYLE_PLAIN, "%s: %s (%s)", result->name, work, describe_medium(result));
    console_print(STDOUT_FILENO, STYLE_FAINT, "%30s (%4s) %28s (%4s)\n", "out of place", unit.name,
                  "in place", unit.name);
    console_print(STDOUT_FILENO, STYLE_FAINT, "%8s %10s %8s %8s %6s %10s %8s %8s %6s\n", "size",
                  "time (us)", "algbw", "busbw", "wrong", "time (us)", "algbw", "busbw", "wrong");
}

static void format_cell(struct buffer *line, const struct cell *cell, struct rate_unit unit)
{
    buffer_printf(line, " %10s %8s %8s %6s", figure_text(cell->time_us, 1).text,
                  rate_in(unit, cell->algbw).text, rate_in(unit, cell->busbw).text,
                  cell->wrong < 0 ? "N/A" : figure_text((double)cell->wrong, 0).text);
}

static void print_row(const struct row *row, struct rate_unit unit)
{
    AUTO(buffer) line = {0};
    format_cell(&line, &row->out_of_place, unit);
    format_cell(&line, &row->in_place, unit);
    bool is_wrong = row->out_of_place.wrong > 0 || row->in_place.wrong > 0;
    console_print(STDOUT_FILENO, is_wrong ? STYLE_BAD : STYLE_PLAIN, "%8s%s%s%s\n",
                  size_to_text(row->bytes).text, line.data, *row->variant ? "  " : "",
                  row->variant);
}

void terminal_table_heading(const struct result *result)
{
    print_heading(result, live_unit(result));
}

void terminal_table_row(const struct result *result, size_t index)
{
    print_row(&result->rows[index], live_unit(result));
}

/* Ranks wait for each other, so a small gap is chance and would name a healthy host. */
static void print_slowest(const struct result *result)
{
    struct slowest_process slowest;
    if (!result_slowest(result, &slowest))
        return;
    double ratio = slowest.time_us / slowest.median_us;
    if (ratio > SLOW_TIME_RATIO)
        SAY("slowest rank: %d on %s, %.1f%% above the median at the largest size\n",
            slowest.process, result->process_hosts.items[slowest.process], (ratio - 1) * 100);
    else
        SAY("slowest rank: none stands out at the largest size\n");
}

void terminal_summary(const struct result *result)
{
    AUTO_FREE char *chart = isatty(STDOUT_FILENO) ? chart_of_bandwidth(result) : xstrdup("");
    AUTO_FREE char *expectation = describe_expectation(result);
    AUTO_FREE char *outcome = describe_outcome(result);
    SAY("%s", chart);
    print_slowest(result);
    if (*expectation)
        print_line(STYLE_PLAIN, "%s", expectation);
    print_outcome(result_outcome(result), "%s: %s%s", result->name, outcome,
                  !result->row_count                ? ""
                  : result->backend == BACKEND_HOST ? " (host backend)"
                                                    : " (NCCL)");
}

void terminal_result(const struct result *result)
{
    const struct row *peak = result_peak(result);
    struct rate_unit unit = rate_unit_for(peak ? peak->out_of_place.busbw : 0);
    if (result->row_count)
        print_heading(result, unit);
    for (size_t i = 0; i < result->row_count; i++)
        print_row(&result->rows[i], unit);
    terminal_summary(result);
}

static void print_spread(const char *label, const json_t *busbw, struct rate_unit unit)
{
    static const char *const points[] = {"min", "p5", "p50", "p95", "max"};
    SAY("%10s", label);
    for (size_t i = 0; i < COUNT_OF(points); i++)
        SAY(" %8s", rate_in(unit, member_figure(busbw, points[i])).text);
}

static void print_percentiles(const json_t *series, const char *hosts)
{
    const json_t *rows = json_object_get(series, "rows");
    const json_t *peak = json_object_get(series, "peak_busbw");
    struct rate_unit unit = rate_unit_for(member_figure(peak, "max"));
    if (!json_array_size(rows))
        return;
    SAY("\n%s on %s: percentiles, out of place\n", member_text(series, "name"), hosts);
    console_print(STDOUT_FILENO, STYLE_FAINT, "%48s (%4s) %23s\n", "busbw", unit.name, "time (us)");
    console_print(STDOUT_FILENO, STYLE_FAINT, "%10s %8s %8s %8s %8s %8s %11s %11s\n", "size", "min",
                  "p5", "p50", "p95", "max", "p50", "p99");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        const json_t *time_us = json_object_get(row, "time_us");
        const char *variant = member_text(row, "variant");
        print_spread(size_to_text((uint64_t)member_figure(row, "bytes")).text,
                     json_object_get(row, "busbw"), unit);
        SAY(" %11s %11s%s%s\n", figure_text(member_figure(time_us, "p50"), 1).text,
            figure_text(member_figure(time_us, "p99"), 1).text, *variant ? "  " : "", variant);
    }
    print_spread("peak", peak, unit);
    SAY("\nslowest repeat: %s\n", member_text(series, "slowest_id"));
}

void terminal_soak(json_t *soak)
{
    size_t i;
    json_t *series;
    json_array_foreach (soak, i, series) {
        AUTO_FREE char *hosts = member_hosts(series, "hosts");
        AUTO_FREE char *outcome = describe_soak(series);
        if (json_array_size(soak) <= MOST_SOAK_TABLES)
            print_percentiles(series, hosts);
        print_outcome(member_figure(series, "failed") == 0 ? OUTCOME_PASS : OUTCOME_FAIL,
                      "%s on %s: %s", member_text(series, "name"), hosts, outcome);
    }
}

void terminal_report(const struct report_data *report, const char *id)
{
    json_t *about = report->about;
    json_t *soak = json_object_get(about, "soak");
    SAY("%s of cluster %s, %s UTC\n$ %s\n", id, member_text(about, "cluster"),
        moment_text(member_text(about, "time")).text, member_text(about, "command_line"));
    if (json_object_get(about, "suspects"))
        terminal_isolation(about);
    bool is_acceptance = json_object_get(about, "machines");
    if (is_acceptance)
        terminal_acceptance(about);
    else
        terminal_soak(soak);
    for (size_t i = 0; i < report->count && !soak && !is_acceptance; i++)
        terminal_result(&report->results[i]);
    AUTO(findings) findings = {0};
    json_to_findings(json_object_get(about, "findings"), &findings);
    terminal_findings(&findings);
    terminal_advice(about);
    terminal_verdict(STDOUT_FILENO, id, &report->verdict);
}
