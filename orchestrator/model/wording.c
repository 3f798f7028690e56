#include "model/wording.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "common/buffer.h"
#include "common/hostlist.h"
#include "common/units.h"
#include "model/members.h"

enum {
    SUSPECTS_NAMED = 4
};

struct figure_text figure_text(double figure, int decimals)
{
    struct figure_text shown = {"-"};
    if (isfinite(figure))
        snprintf(shown.text, sizeof(shown.text), "%.*f", decimals, figure);
    return shown;
}

/* Enough decimals for three figures, since a slow network is far below 1 GB/s. */
struct figure_text bandwidth_text(double gigabytes_per_second)
{
    double rate = gigabytes_per_second;
    return figure_text(rate, rate >= 1 ? 2 : rate >= 0.1 ? 3 : rate >= 0.01 || rate == 0 ? 4 : 5);
}

struct rate_unit rate_unit_for(double gigabytes_per_second)
{
    static const struct rate_unit units[] = {
        {"GB/s", 1}, {"MB/s", 1e3}, {"kB/s", 1e6}, {"B/s", 1e9}};
    size_t i = 0;
    while (i + 1 < COUNT_OF(units) && gigabytes_per_second > 0 &&
           gigabytes_per_second * units[i].per_gigabyte < 0.9995)
        i++;
    return units[i];
}

struct figure_text rate_in(struct rate_unit unit, double gigabytes_per_second)
{
    double rate = gigabytes_per_second * unit.per_gigabyte;
    return rate > 0 && rate < 0.005 ? (struct figure_text){"<0.01"} : figure_text(rate, 2);
}

struct figure_text rate_text(double gigabytes_per_second)
{
    struct rate_unit unit = rate_unit_for(gigabytes_per_second);
    double rate = gigabytes_per_second * unit.per_gigabyte;
    struct figure_text shown = {"-"};
    if (isfinite(rate))
        snprintf(shown.text, sizeof(shown.text), "%.*g %s", rate < 999.5 ? 3 : 9,
                 rate < 999.5 ? rate : round(rate), unit.name);
    return shown;
}

struct figure_text change_text(double change)
{
    struct figure_text shown = {"-"};
    if (isfinite(change))
        snprintf(shown.text, sizeof(shown.text), "%+.1f%%", round(change * 1000) / 10 + 0.0);
    return shown;
}

struct figure_text duration_text(double microseconds)
{
    double scale = microseconds >= 999500 ? 1e6 : microseconds >= 999.5 ? 1e3 : 1;
    struct figure_text shown = {"-"};
    if (isfinite(microseconds))
        snprintf(shown.text, sizeof(shown.text), "%.3g %s", microseconds / scale,
                 scale == 1e6   ? "s"
                 : scale == 1e3 ? "ms"
                                : "µs");
    return shown;
}

char *describe_work(const struct result *result)
{
    const char *collective = result_collective(result);
    struct buffer text = {0};
    buffer_append_text(&text, collective ? collective : "unknown collective");
    if (result_datatype(result))
        buffer_printf(&text, " of %s", result_datatype(result));
    if (result->ranks)
        buffer_printf(&text, ", %d rank%s", result->ranks, plural((uint64_t)result->ranks));
    if (result->hosts.count)
        buffer_printf(&text, " on %zu host%s", result->hosts.count, plural(result->hosts.count));
    return buffer_take(&text);
}

const char *describe_medium(const struct result *result)
{
    if (result->backend == BACKEND_HOST)
        return "host backend: CPU memory over MPI, not NCCL";
    return result->library ? result->library : "NCCL";
}

char *describe_outcome(const struct result *result)
{
    const struct row *peak = result_peak(result);
    int64_t wrong = result_wrong_values(result);
    if (!peak && wrong <= 0)
        return xstrdup("nothing measured");
    struct buffer text = {0};
    buffer_append_text(&text, result->complete ? "" : "did not finish; ");
    struct rate_unit unit = rate_unit_for(peak ? peak->out_of_place.busbw : 0);
    if (peak)
        buffer_printf(&text, "peak busbw %s %s at %s, ",
                      rate_in(unit, peak->out_of_place.busbw).text, unit.name,
                      size_to_text(peak->bytes).text);
    bool is_slow = result->complete && peak && peak->out_of_place.busbw < result->min_busbw;
    if (is_slow)
        buffer_printf(&text, "below its min_busbw of %g GB/s; ", result->min_busbw);
    if (wrong > 0)
        buffer_printf(&text, "%" PRId64 " wrong value%s", wrong, plural((uint64_t)wrong));
    else
        buffer_append_text(&text, wrong ? "values not checked" : "no wrong values");
    if (result->has_regressed && result->compared_with)
        buffer_printf(&text, "; slower than its baseline %s", result->compared_with);
    else if (!result->passed && result->complete && !is_slow && wrong <= 0)
        buffer_append_text(&text, "; a finding says why it failed");
    return buffer_take(&text);
}

double percent_of_expected(const struct result *result)
{
    const struct row *peak = result_peak(result);
    return peak && result->expected_busbw > 0
               ? peak->out_of_place.busbw / result->expected_busbw * 100
               : NAN;
}

char *describe_expectation(const struct result *result)
{
    double percent = percent_of_expected(result);
    if (isnan(percent))
        return xstrdup("");
    return xformat("%s, %.*f%% of what %s can give",
                   rate_text(result_peak(result)->out_of_place.busbw).text, percent < 9.95, percent,
                   result->expected_from ? result->expected_from : "the hardware");
}

char *describe_soak(const json_t *series)
{
    const json_t *peak = json_object_get(series, "peak_busbw");
    double repeats = member_figure(series, "repeats");
    double failed = member_figure(series, "failed");
    struct buffer text = {0};
    if (failed > 0)
        buffer_printf(&text, "%.0f of ", failed);
    buffer_printf(&text, "%.0f repeat%s %s", repeats, repeats == 1 ? "" : "s",
                  failed > 0 ? "failed" : "passed");
    if (json_is_object(peak))
        buffer_printf(&text, "; median peak busbw %s, lowest %s",
                      rate_text(member_figure(peak, "p50")).text,
                      rate_text(member_figure(peak, "min")).text);
    if (name_index(backend_names, member_text(series, "backend")) == BACKEND_HOST)
        buffer_append_text(&text, " (host backend)");
    return buffer_take(&text);
}

bool isolation_is_unclear(const json_t *isolation)
{
    return json_is_false(json_object_get(isolation, "conclusive")) &&
           !json_array_size(json_object_get(isolation, "suspects"));
}

char *describe_suspect_parts(const json_t *suspect)
{
    static const char *const parts[][2] = {
        {"switches", "switch"}, {"gpus", "GPU"}, {"nics", "NIC"}};
    struct buffer text = {0};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        const json_t *items = json_object_get(suspect, parts[i][0]);
        AUTO(string_list) names = member_list(suspect, parts[i][0]);
        for (size_t at = 0; at < json_array_size(items); at++)
            if (json_is_integer(json_array_get(items, at)))
                string_list_addf(&names, "%lld", json_integer_value(json_array_get(items, at)));
        AUTO_FREE char *folded = hostlist_fold(&names);
        if (*folded)
            buffer_printf(&text, ", %s %s", parts[i][1], folded);
    }
    return buffer_take(&text);
}

char *describe_isolation(const json_t *isolation)
{
    const json_t *suspects = json_object_get(isolation, "suspects");
    size_t count = json_array_size(suspects);
    if (!count)
        return xstrdup(isolation_is_unclear(isolation) ? "Inconclusive: no suspect could be named"
                                                       : "No suspect");
    struct buffer text = {0};
    buffer_printf(&text, "%zu suspect%s", count, plural(count));
    for (size_t i = 0; i < count && i < SUSPECTS_NAMED; i++) {
        AUTO_FREE char *hosts = member_hosts(json_array_get(suspects, i), "hosts");
        buffer_printf(&text, "%s %s %s", i ? ";" : ":",
                      member_text(json_array_get(suspects, i), "kind"), hosts);
    }
    buffer_append_text(&text, count > SUSPECTS_NAMED ? "; ..." : "");
    return buffer_take(&text);
}

struct figure_text moment_text(const char *time)
{
    struct figure_text shown = {"-"};
    if (strlen(time) >= 19)
        snprintf(shown.text, sizeof(shown.text), "%.10s %.8s", time, time + 11);
    return shown;
}
