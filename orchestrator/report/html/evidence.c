/* The measurements behind an accusation, each beside what healthy hosts and GPUs gave. */
#include <math.h>
#include <string.h>

#include "analysis/acceptance.h"
#include "analysis/burn.h"
#include "model/percentile.h"
#include "parts.h"

enum {
    MOST_SAMPLES = 14 /* of the host's pairs, and as many of others' */
};

void html_figure(struct buffer *out, const struct measure *measure, double figure)
{
    AUTO_FREE char *text = measure_text(measure, figure);
    AUTO_FREE char *gigabits = xformat(figure * 8 < 999.5 ? "%.3g" : "%.0f", figure * 8);
    markup(out, "<td>{}", text);
    if (measure->unit == UNIT_RATE && isfinite(figure))
        markup(out, " <span class=\"soft\">({} Gbit/s)</span>", gigabits);
}

static void put_row(struct buffer *out, const char *subject, const struct measure *measure,
                    double figure, double healthy)
{
    if (isnan(figure))
        return;
    bool is_heat = measure->unit == UNIT_CELSIUS;
    bool is_bad = is_heat ? figure > healthy + measure->tolerance
                          : figure < healthy * (1 - measure->tolerance);
    markup(out, is_bad ? "<tr class=\"fail\"><td>{}: {}" : "<tr><td>{}: {}", subject,
           measure->label);
    html_figure(out, measure, figure);
    html_figure(out, measure, healthy);
    if (is_heat || !(healthy > 0)) {
        markup(out, "<td><td>\n");
        return;
    }
    markup(out, "<td>{}%", figure_text(100 * figure / healthy, 0).text);
    html_bar(out, figure / healthy, is_bad);
}

/* The median of those that passed; with a `model`, of those by that name. */
static double healthy_figure(const json_t *items, const char *key, const char *model)
{
    AUTO_FREE double *figures = xcalloc(json_array_size(items) + 1, sizeof(*figures));
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        figures[count] = member_figure(item, key);
        count += !isnan(figures[count]) && strcmp(member_text(item, "verdict"), "pass") == 0 &&
                 (!model || strcmp(member_text(item, "name"), model) == 0);
    }
    return percentile_of(figures, count, 50);
}

static double rise_of(const json_t *gpu, const char *counter)
{
    const json_t *values = json_object_get(json_object_get(gpu, "counters"), counter);
    const json_t *before = json_array_get(values, 0);
    const json_t *after = json_array_get(values, 1);
    return json_is_number(before) && json_is_number(after)
               ? json_number_value(after) - json_number_value(before)
               : NAN;
}

static void put_counter(struct buffer *out, const json_t *gpus, const json_t *gpu, const char *name,
                        const struct error_counter *counter)
{
    double rise = rise_of(gpu, counter->key);
    if (!(rise > 0))
        return;
    AUTO_FREE double *rises = xcalloc(json_array_size(gpus) + 1, sizeof(*rises));
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        const json_t *other = json_array_get(gpus, i);
        rises[count] = rise_of(other, counter->key);
        count += !isnan(rises[count]) && strcmp(member_text(other, "verdict"), "pass") == 0;
    }
    markup(out, "<tr class=\"{}\"><td>{}: {} under load<td>{}<td>{}<td><td>\n",
           counter->action && rise > counter->allowed ? "fail" : "", name, counter->what,
           figure_text(rise, 0).text, figure_text(percentile_of(rises, count, 50), 0).text);
}

/* A GPU with no healthy peer is compared with its model's published figure. */
static void put_gpu(struct buffer *out, const json_t *gpus, const json_t *gpu)
{
    AUTO_FREE char *name = xformat("GPU %.0f", member_figure(gpu, "index"));
    for (const struct measure *measure = gpu_measures; measure->key; measure++) {
        double healthy = healthy_figure(gpus, measure->key, member_text(gpu, "name"));
        double published = member_figure(json_object_get(gpu, "published"), measure->key);
        AUTO_FREE char *subject = xformat(
            "%s%s", name, isnan(healthy) && !isnan(published) ? ", beside a published figure" : "");
        put_row(out, subject, measure, member_figure(gpu, measure->key),
                isnan(healthy) ? published : healthy);
    }
    double wrong = member_figure(gpu, "wrong");
    markup(out, "<tr class=\"{}\"><td>{}: wrong values<td>{}<td>0<td><td>\n",
           wrong > 0 ? "fail" : "", name, figure_text(wrong, 0).text);
    for (const struct error_counter *counter = error_counters; counter->key; counter++)
        put_counter(out, gpus, gpu, name, counter);
}

static void put_suspect(struct buffer *out, const json_t *suspect)
{
    bool is_inside = strcmp(member_text(suspect, "cause"), "slow-inside") == 0;
    bool is_link = strcmp(member_text(suspect, "kind"), "link") == 0;
    AUTO_FREE char *hosts = member_hosts(suspect, "hosts");
    AUTO_FREE char *between = xformat("best bandwidth across the link of %s", hosts);
    struct measure measure = {.label = is_link     ? between
                                       : is_inside ? "best bandwidth among its own GPUs"
                                                   : "best bandwidth with a healthy host",
                              .unit = UNIT_RATE};
    put_row(out, "Retest", &measure, member_figure(suspect, "busbw"),
            member_figure(suspect, "healthy_busbw"));
}

static void put_runs(struct buffer *out, const struct report_data *report, const char *host)
{
    for (const struct result *result = report->results; result < report->results + report->count;
         result++) {
        if (result->passed || !string_list_contains(&result->hosts, host) || !result->row_count)
            continue;
        AUTO_FREE char *subject = xformat("Run %s", result->name);
        double wrong = (double)result_wrong_values(result);
        if (result->expected_busbw > 0 && result->expected_from) {
            AUTO_FREE char *label = xformat("peak, beside what %s can give", result->expected_from);
            put_row(out, subject, &(struct measure){.label = label, .tolerance = 0.4},
                    result_peak(result)->out_of_place.busbw, result->expected_busbw);
        }
        if (result->min_busbw > 0)
            put_row(out, subject, &(struct measure){.label = "peak, beside its min_busbw"},
                    result_peak(result)->out_of_place.busbw, result->min_busbw);
        if (wrong > 0)
            markup(out, "<tr class=\"fail\"><td>{}: wrong values<td>{}<td>0<td><td>\n", subject,
                   figure_text(wrong, 0).text);
    }
}

static bool is_healthy_pair(const json_t *sample, const struct string_list *healthy)
{
    AUTO(string_list) hosts = member_list(sample, "hosts");
    return hosts.count == 2 && string_list_contains(healthy, hosts.items[0]) &&
           string_list_contains(healthy, hosts.items[1]);
}

/* In the order measured, which shows that the host and the controls took turns. */
static void put_pairs(struct buffer *out, const json_t *isolation, const char *host)
{
    const json_t *samples = json_object_get(isolation, "measurements");
    AUTO(string_list) healthy = member_list(isolation, "good_hosts");
    size_t shown[2] = {0};
    markup(out, "<details open><summary>Its pairs, and healthy pairs in between</summary>"
                "<table class=\"pairs\"><thead><tr><th>Hosts<th>Round<th>Bandwidth<th><tbody>\n");
    for (size_t i = 0; i < json_array_size(samples); i++) {
        const json_t *sample = json_array_get(samples, i);
        bool has_host = object_names_host(sample, host);
        bool is_control =
            json_is_true(json_object_get(sample, "control")) && is_healthy_pair(sample, &healthy);
        if (json_array_size(json_object_get(sample, "hosts")) != 2 ||
            json_object_get(sample, "local_ranks") || !(has_host || is_control) ||
            shown[has_host]++ >= MOST_SAMPLES)
            continue;
        AUTO(string_list) names = member_list(sample, "hosts");
        AUTO_FREE char *hosts = string_list_join(&names, " and ");
        double busbw = member_figure(sample, "busbw");
        const char *outcome = member_text(sample, "outcome");
        bool is_measured = strcmp(outcome, "measured") == 0;
        markup(out, "<tr><td>{}{}{}<td>{}", hosts, is_measured ? "" : ": ",
               is_measured ? "" : outcome, figure_text(member_figure(sample, "round"), 0).text);
        html_figure(out, host_measures, busbw);
        html_bar(out, busbw / member_figure(isolation, "healthy_busbw"), has_host);
    }
    markup(out, "</table></details>\n");
}

void html_evidence(struct buffer *out, const struct report_data *report, const json_t *machine)
{
    const char *host = member_text(machine, "name");
    const json_t *machines = json_object_get(report->about, "machines");
    const json_t *gpus = json_object_get(report->about, "gpus");
    const json_t *isolation = json_object_get(report->about, "isolate");
    const json_t *suspects = json_object_get(isolation, "suspects");
    AUTO(buffer) rows = {0};
    bool is_suspect = false;
    bool has_failed_gpu = false;
    for (size_t i = 0; i < json_array_size(suspects); i++) {
        if (object_names_host(json_array_get(suspects, i), host)) {
            put_suspect(&rows, json_array_get(suspects, i));
            is_suspect = true;
        }
    }
    for (const struct measure *measure = host_measures; measure->key; measure++)
        if (!is_suspect || measure != host_measures)
            put_row(&rows, "Host", measure, member_figure(machine, measure->key),
                    healthy_figure(machines, measure->key, NULL));
    put_runs(&rows, report, host);
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        const json_t *gpu = json_array_get(gpus, i);
        if (gpu_is_in_case(gpu, machine)) {
            put_gpu(&rows, gpus, gpu);
            has_failed_gpu = true;
        }
    }
    if (rows.size) {
        markup(out,
               "<h3>Measurements</h3><table class=\"evidence\"><thead><tr><th>What<th>{}"
               "<th>Healthy<th>Share<th><tbody>\n",
               host);
        buffer_printf(out, "%s</table>\n", rows.data);
    }
    if (has_failed_gpu)
        html_gpu_charts(out, gpus, machine);
    if (is_suspect)
        put_pairs(out, isolation, host);
}
