/* Gauges for node_exporter's textfile collector, in base units. */
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <time.h>

#include "escape.h"
#include "model/members.h"
#include "model/percentile.h"
#include "report/export.h"

#define PREFIX "nccl_orchestrate_"

enum metric {
    METRIC_OK,
    METRIC_VERDICT,
    METRIC_TIMESTAMP,
    METRIC_FINDING,
    METRIC_SUSPECT,
    METRIC_HOST_OK,
    METRIC_RUN_TIMESTAMP,
    METRIC_PASSED,
    METRIC_REPEATS,
    METRIC_FAILED_REPEATS,
    METRIC_WRONG,
    METRIC_PEAK,
    METRIC_LOWEST_PEAK,
    METRIC_EXPECTED,
    METRIC_BUSBW,
    METRIC_TIME,
    METRIC_COUNT,
};

/* How the repeats of a soak become one value: a percentile, or their sum. */
enum {
    SUM = -1,
    LOWEST = 0,
    MEDIAN = 50,
    HIGHEST = 100,
};

static const struct {
    const char *name;
    int of_repeats;
    const char *help;
} metrics[METRIC_COUNT] = {
    {"ok", LOWEST, "1 if the verdict is pass."},
    {"verdict", HIGHEST, "1 for the verdict, and 0 for the two others."},
    {"result_timestamp_seconds", HIGHEST, "When the verdict was reached."},
    {"finding", HIGHEST, "1 for each finding, and each host that it names."},
    {"suspect", HIGHEST, "1 for each host that isolate suspects."},
    {"host_ok", LOWEST, "1 if accept says to keep the host."},
    {"run_timestamp_seconds", HIGHEST, "When the run was last measured."},
    {"run_passed", LOWEST, "1 if every repeat of the run passed."},
    {"run_repeats", SUM, "How often the command did the run."},
    {"run_failed_repeats", SUM, "How many of those did not pass."},
    {"wrong_values", SUM, "Values that differ from the expected ones."},
    {"peak_busbw_bytes_per_second", MEDIAN, "The highest out-of-place bus bandwidth."},
    {"lowest_peak_busbw_bytes_per_second", LOWEST, "The peak of the slowest repeat."},
    {"expected_busbw_bytes_per_second", HIGHEST, "The bus bandwidth that the links can give."},
    {"busbw_bytes_per_second", MEDIAN, "Out-of-place bus bandwidth at one size."},
    {"call_seconds", MEDIAN, "The time of one out-of-place call at one size."},
};

/* Arrays of values by their labels, since the collector refuses a file with a repeated series. */
struct samples {
    json_t *of[METRIC_COUNT];
    const char *cluster;
};

/* `labels` holds names and values in turn, and ends with a NULL name. */
static void set(struct samples *samples, enum metric metric, const char *const *labels,
                double value)
{
    AUTO(buffer) key = {0};
    buffer_append_text(&key, "cluster=\"");
    escape_label(&key, samples->cluster);
    for (; *labels; labels += 2) {
        if (!labels[1] || !*labels[1])
            continue;
        buffer_printf(&key, "\",%s=\"", labels[0]);
        escape_label(&key, labels[1]);
    }
    buffer_append_char(&key, '"');
    if (isfinite(value))
        json_array_append_new(member_ensure(samples->of[metric], key.data, json_array),
                              json_real(value));
}

static double seconds_of(const char *time)
{
    struct tm utc = {0};
    return strptime(time, "%Y-%m-%dT%H:%M:%S", &utc) ? (double)timegm(&utc) : NAN;
}

static void add_result(struct samples *samples, const struct result *result, const char *time)
{
    const char *labels[] = {"bytes",      NULL,
                            "variant",    NULL,
                            "run",        result->name,
                            "collective", result_collective(result),
                            "backend",    backend_names[result->backend],
                            "host",       result->hosts.count == 1 ? result->hosts.items[0] : NULL,
                            "source",     result->source,
                            NULL};
    const struct row *peak = result_peak(result);
    int64_t wrong = result_wrong_values(result);
    set(samples, METRIC_RUN_TIMESTAMP, labels, seconds_of(time));
    set(samples, METRIC_PASSED, labels, result->passed);
    set(samples, METRIC_REPEATS, labels, 1);
    set(samples, METRIC_FAILED_REPEATS, labels, !result->passed);
    set(samples, METRIC_LOWEST_PEAK, labels, peak ? peak->out_of_place.busbw * 1e9 : NAN);
    set(samples, METRIC_WRONG, labels, wrong < 0 ? NAN : (double)wrong);
    set(samples, METRIC_PEAK, labels, peak ? peak->out_of_place.busbw * 1e9 : NAN);
    set(samples, METRIC_EXPECTED, labels,
        result->expected_busbw > 0 ? result->expected_busbw * 1e9 : NAN);
    for (size_t i = 0; i < result->row_count; i++) {
        const struct row *row = &result->rows[i];
        AUTO_FREE char *bytes = xformat("%" PRIu64, row->bytes);
        labels[1] = bytes;
        labels[3] = row->variant;
        set(samples, METRIC_BUSBW, labels, row->out_of_place.busbw * 1e9);
        set(samples, METRIC_TIME, labels, row->out_of_place.time_us / 1e6);
    }
}

/* Findings and suspects: each has hosts, and some of these labels. */
static void add_blamed(struct samples *samples, enum metric metric, const json_t *items)
{
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        AUTO(string_list) hosts = member_list(item, "hosts");
        for (size_t host = 0; host == 0 || host < hosts.count; host++)
            set(samples, metric,
                (const char *[]){"id", member_text(item, "id"), "severity",
                                 member_text(item, "severity"), "kind", member_text(item, "kind"),
                                 "host", hosts.count ? hosts.items[host] : NULL, NULL},
                1);
    }
}

static void add_machines(struct samples *samples, const json_t *machines)
{
    for (size_t i = 0; i < json_array_size(machines); i++) {
        const json_t *machine = json_array_get(machines, i);
        set(samples, METRIC_HOST_OK,
            (const char *[]){"host", member_text(machine, "name"), "advice",
                             member_text(machine, "advice"), NULL},
            strcmp(member_text(machine, "verdict"), "pass") == 0);
    }
}

static double combine(const json_t *values, int how)
{
    size_t count = json_array_size(values);
    AUTO_FREE double *figures = xcalloc(count, sizeof(*figures));
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += figures[i] = json_real_value(json_array_get(values, i));
    return how == SUM ? sum : percentile_of(figures, count, how);
}

static void write_gauges(const struct report_data *report, struct buffer *out)
{
    static const char *const none[] = {NULL};
    static const enum outcome shown[] = {OUTCOME_PASS, OUTCOME_FAIL, OUTCOME_INCONCLUSIVE};
    const char *time = member_text(report->about, "time");
    const char *verdict = outcome_name(report->verdict.outcome);
    struct samples samples = {.cluster = member_text(report->about, "cluster")};
    for (size_t i = 0; i < METRIC_COUNT; i++)
        samples.of[i] = json_object();
    set(&samples, METRIC_OK, none, report->verdict.outcome == OUTCOME_PASS);
    for (size_t i = 0; i < COUNT_OF(shown); i++)
        set(&samples, METRIC_VERDICT, (const char *[]){"verdict", outcome_name(shown[i]), NULL},
            strcmp(outcome_name(shown[i]), verdict) == 0);
    set(&samples, METRIC_TIMESTAMP, none, seconds_of(time));
    add_blamed(&samples, METRIC_FINDING, json_object_get(report->about, "findings"));
    add_blamed(&samples, METRIC_SUSPECT, json_object_get(report->about, "suspects"));
    add_machines(&samples, json_object_get(report->about, "machines"));
    for (size_t i = 0; i < report->count; i++)
        add_result(&samples, &report->results[i], time);
    for (size_t i = 0; i < report->earlier_count; i++)
        add_result(&samples, report->earlier[i].result, report->earlier[i].time);

    for (size_t i = 0; i < METRIC_COUNT; i++) {
        const char *name = metrics[i].name;
        const char *labels;
        json_t *values;
        if (json_object_size(samples.of[i]))
            buffer_printf(out, "# HELP " PREFIX "%s %s\n# TYPE " PREFIX "%s gauge\n", name,
                          metrics[i].help, name);
        json_object_foreach (samples.of[i], labels, values)
            buffer_printf(out, PREFIX "%s{%s} %.12g\n", name, labels,
                          combine(values, metrics[i].of_repeats));
        json_decref(samples.of[i]);
    }
}

const struct export_format export_prometheus = {write_gauges, {"# HELP " PREFIX}};
