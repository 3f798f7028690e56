/* An overview of several runs, a soak's percentiles, and a section for each run. */
#include <math.h>
#include <stdlib.h>

#include "analysis/soak.h"
#include "common/hostlist.h"
#include "common/units.h"
#include "parts.h"

enum {
    MOST_IN_FULL = 8
};

static double peak_of(const struct result *result)
{
    return result->row_count ? result_peak(result)->out_of_place.busbw : NAN;
}

static void put_cell(struct buffer *out, const struct cell *cell)
{
    buffer_printf(out, "<td>%s<td>%s<td>%s<td>%s", figure_text(cell->time_us, 1).text,
                  bandwidth_text(cell->algbw).text, bandwidth_text(cell->busbw).text,
                  figure_text(cell->wrong < 0 ? NAN : (double)cell->wrong, 0).text);
}

static void put_rows(struct buffer *out, const struct result *result)
{
    markup(out, "<table class=\"rows\"><thead><tr><th><th colspan=\"4\">Out of place<th "
                "colspan=\"4\">In place<tr><th>Size");
    for (int half = 0; half < 2; half++)
        markup(out, "<th>Time (µs)<th>algbw<th>busbw<th>Wrong");
    markup(out, "<tbody>\n");
    for (size_t i = 0; i < result->row_count; i++) {
        const struct row *row = &result->rows[i];
        bool is_wrong = row->out_of_place.wrong > 0 || row->in_place.wrong > 0;
        markup(out, is_wrong ? "<tr class=\"fail\"><td>{} {}" : "<tr><td>{} {}",
               size_to_text(row->bytes).text, row->variant);
        put_cell(out, &row->out_of_place);
        put_cell(out, &row->in_place);
        markup(out, "\n");
    }
    markup(out, "</table>");
}

static void put_cards(struct buffer *out, const struct result *result)
{
    const struct row *peak = result_peak(result);
    struct rate_unit unit = rate_unit_for(peak->out_of_place.busbw);
    const struct row *smallest = result->rows;
    for (size_t i = 0; i < result->row_count; i++)
        if (!smallest->bytes || (result->rows[i].bytes && result->rows[i].bytes < smallest->bytes))
            smallest = &result->rows[i];
    markup(out, "<dl class=\"cards\"><div><dt>Peak bus bandwidth<dd><b>{} {}</b>at {}</div>",
           rate_in(unit, peak->out_of_place.busbw).text, unit.name, size_to_text(peak->bytes).text);
    double percent = percent_of_expected(result);
    if (!isnan(percent))
        markup(out, "<div><dt>Of the expected {} {}<dd><b>{}%</b>from {}</div>",
               rate_in(unit, result->expected_busbw).text, unit.name,
               figure_text(percent, percent < 9.95).text,
               result->expected_from ? result->expected_from : "the hardware");
    markup(out, "<div><dt>Latency<dd><b>{}</b>at {}</div>",
           duration_text(smallest->out_of_place.time_us).text, size_to_text(smallest->bytes).text);
    int64_t wrong = result_wrong_values(result);
    markup(out, "<div><dt>Wrong values<dd><b>{}</b>{}</div></dl>\n",
           figure_text(wrong < 0 ? NAN : (double)wrong, 0).text,
           wrong < 0 ? "not checked" : "in the sizes measured");
}

static void put_run(struct buffer *out, const struct result *result)
{
    AUTO_FREE char *work = describe_work(result);
    AUTO_FREE char *hosts = hostlist_fold_in_order(&result->hosts);
    const char *outcome = outcome_name(result_outcome(result));
    markup(
        out,
        "<section class=\"run\"><h2>{} <span class=\"tag {}\">{}</span></h2>\n<p class=\"soft\">{}",
        result->name, outcome, result->passed || result->complete ? outcome : "did not finish",
        work);
    const char *const details[][2] = {{"", hosts},
                                      {"", describe_medium(result)},
                                      {"over ", result->transport},
                                      {"", result->program},
                                      {"", result->source ? result->source : result->id}};
    for (size_t i = 0; i < COUNT_OF(details); i++)
        if (details[i][1] && *details[i][1])
            markup(out, " · {}{}", details[i][0], details[i][1]);
    markup(out, "</p>\n");
    if (result->row_count) {
        put_cards(out, result);
        html_charts(out, result);
        html_host_times(out, result);
        /* The charts have room for only a few of a table's types or roots. */
        markup(out, "<details{}><summary>Every size</summary>",
               *result->rows->variant ? " open" : "");
        put_rows(out, result);
        markup(out, "</details>\n");
    }
    markup(out, "</section>\n");
}

static void put_overview(struct buffer *out, const struct result *const *results, size_t count)
{
    double best = 0;
    for (size_t i = 0; i < count; i++)
        best = fmax(best, peak_of(results[i]));
    markup(out,
           "<section "
           "id=\"runs\"><h2>Runs</h2><table><thead><tr><th>Run<th>Collective<th>Hosts<th>Verdict"
           "<th>Peak busbw (GB/s)<th>% of expected<th><tbody>\n");
    for (size_t i = 0; i < count; i++) {
        const struct result *result = results[i];
        const char *verdict = outcome_name(result_outcome(result));
        AUTO_FREE char *hosts = hostlist_fold(&result->hosts);
        markup(out, "<tr class=\"{}\"><td>{}<td>{}{}<td>{}<td class=\"tag\">{}<td>{}<td>{}",
               verdict, result->source ? result->source : result->name, result_collective(result),
               result->backend == BACKEND_HOST ? " (host backend)" : "", hosts, verdict,
               bandwidth_text(peak_of(result)).text,
               figure_text(percent_of_expected(result), 0).text);
        html_bar(out, peak_of(result) / best, !result->passed);
    }
    markup(out, "</table></section>\n");
}

static void put_soak(struct buffer *out, const json_t *series, bool is_open)
{
    static const char *const columns[][2] = {
        {"busbw", "min"}, {"busbw", "p5"},    {"busbw", "p50"},  {"busbw", "p95"},
        {"busbw", "max"}, {"time_us", "p50"}, {"time_us", "p99"}};
    const json_t *rows = json_object_get(series, "rows");
    AUTO_FREE char *hosts = member_hosts(series, "hosts");
    AUTO_FREE char *outcome = describe_soak(series);
    markup(out,
           "<details class=\"soak\"{}><summary>{} on {}: {}</summary><table><thead><tr><th>Size",
           is_open ? " open" : "", member_text(series, "name"), hosts, outcome);
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        markup(out, "<th>{} {}", *columns[i][0] == 'b' ? "busbw" : "Time", columns[i][1]);
    markup(out, "<tbody>\n");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        markup(out, "<tr><td>{} {}", size_to_text((uint64_t)member_figure(row, "bytes")).text,
               member_text(row, "variant"));
        for (size_t j = 0; j < COUNT_OF(columns); j++) {
            double figure = member_figure(json_object_get(row, columns[j][0]), columns[j][1]);
            markup(out, "<td>{}",
                   (*columns[j][0] == 'b' ? bandwidth_text(figure) : duration_text(figure)).text);
        }
    }
    markup(out, "</table></details>\n");
}

/* Fills `chosen`, which has room for all. Of a soak: each series' first failure, or its last. */
static size_t choose_results(const struct report_data *report, const struct result **chosen)
{
    bool is_soak = json_object_get(report->about, "soak");
    json_auto_t *positions = json_object();
    size_t count = 0;
    for (size_t i = 0; i < report->count; i++) {
        AUTO_FREE char *key = series_key(&report->results[i]);
        const json_t *known = is_soak ? json_object_get(positions, key) : NULL;
        size_t position = known ? (size_t)json_integer_value(known) : count++;
        if (!known || chosen[position]->passed)
            chosen[position] = &report->results[i];
        json_object_set_new_nocheck(positions, key, json_integer((json_int_t)position));
    }
    return count;
}

static int compare_worst_first(const void *left, const void *right)
{
    const struct result *first = *(const struct result *const *)left;
    const struct result *second = *(const struct result *const *)right;
    double difference = fmax(peak_of(first), 0) - fmax(peak_of(second), 0);
    return first->passed != second->passed ? first->passed - second->passed
                                           : (difference > 0) - (difference < 0);
}

void html_runs(struct buffer *out, const struct report_data *report)
{
    const json_t *soak = json_object_get(report->about, "soak");
    if (soak) {
        markup(out,
               "<section id=\"soak\"><h2>Soak test</h2><p class=\"soft\">Percentiles over the "
               "repeats, out of place. {}</p>\n",
               json_object_get(report->about, "machines")
                   ? ""
                   : "The sections below show each run's first failure, or else its last repeat.");
        for (size_t i = 0; i < json_array_size(soak); i++)
            put_soak(out, json_array_get(soak, i), json_array_size(soak) <= 2);
        markup(out, "</section>\n");
    }
    AUTO_FREE const struct result **chosen = xcalloc(report->count + 1, sizeof(*chosen));
    size_t count = choose_results(report, chosen);
    if (count > MOST_IN_FULL)
        qsort(chosen, count, sizeof(*chosen), compare_worst_first);
    if (count > 1)
        put_overview(out, chosen, count);
    for (size_t i = 0; i < count && i < MOST_IN_FULL; i++)
        put_run(out, chosen[i]);
    if (count > MOST_IN_FULL) {
        markup(out, "<details><summary>The tables of the other runs</summary>\n");
        for (size_t i = MOST_IN_FULL; i < count; i++) {
            AUTO_FREE char *hosts = hostlist_fold(&chosen[i]->hosts);
            markup(out, "<h3>{} {}</h3>", chosen[i]->source ? chosen[i]->source : chosen[i]->name,
                   hosts);
            put_rows(out, chosen[i]);
        }
        markup(out, "</details>\n");
    }
}
