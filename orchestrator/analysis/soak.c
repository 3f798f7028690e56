#include "analysis/soak.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "model/json_values.h"

enum {
    MAX_SIZES = 256,
    MAX_FAILED_IDS = 10,
    MAX_FINDINGS_OF_A_KIND = 3,
};

struct sample {
    double *kept;
    size_t kept_count;
    size_t seen;
    double lowest;
    double highest;
};

struct soak_size {
    struct row row; /* of the first repeat */
    struct sample busbw;
    struct sample time_us;
};

struct soak_series {
    char *key;
    json_t *identity;
    json_t *failed_ids;
    char *slowest_id;
    size_t repeats;
    size_t failed;
    struct sample peak;
    struct soak_size *sizes;
    size_t size_count;
};

/* The same sequence each time, so that a report gives the figures that the soak gave. */
static size_t scrambled(uint64_t number)
{
    for (int round = 0; round < 3; round++)
        number = (number ^ (number >> 31)) * 0x9e3779b97f4a7c15U;
    return (size_t)(number >> 32);
}

/* Reservoir sampling: every figure has the same chance to be kept. */
static void sample_add(struct sample *sample, double figure)
{
    if (!isfinite(figure))
        return;
    sample->lowest = sample->seen ? fmin(sample->lowest, figure) : figure;
    sample->highest = sample->seen ? fmax(sample->highest, figure) : figure;
    sample->seen++;
    size_t slot = scrambled(sample->seen) % sample->seen;
    if (sample->kept_count < SOAK_SAMPLES)
        *APPEND(sample->kept, sample->kept_count) = figure;
    else if (slot < SOAK_SAMPLES)
        sample->kept[slot] = figure;
}

static json_t *sample_to_json(const struct sample *sample)
{
    static const struct {
        const char *name;
        double percent;
    } points[] = {{"p1", 1}, {"p5", 5}, {"p50", 50}, {"p95", 95}, {"p99", 99}};
    if (!sample->seen)
        return json_null();
    json_t *object = json_pack("{s:f}", "min", sample->lowest);
    for (size_t i = 0; i < COUNT_OF(points); i++)
        json_object_set_new(
            object, points[i].name,
            json_real(percentile_of(sample->kept, sample->kept_count, points[i].percent)));
    json_object_set_new(object, "max", json_real(sample->highest));
    return object;
}

char *series_key(const struct result *result)
{
    AUTO_FREE char *hosts = string_list_join(&result->hosts, ",");
    return xformat("%s %s", result->name, hosts);
}

static struct soak_series *series_of(struct soak *soak, const struct result *result)
{
    AUTO_FREE char *key = series_key(result);
    for (size_t i = 0; i < soak->count; i++)
        if (strcmp(soak->series[i].key, key) == 0)
            return &soak->series[i];
    struct soak_series *series = APPEND(soak->series, soak->count);
    series->key = TAKE(key);
    series->failed_ids = json_array();
    series->identity =
        json_pack("{s:s, s:s, s:o}", "name", result->name, "backend",
                  backend_names[result->backend], "hosts", json_from_list(&result->hosts));
    return series;
}

static void add_row(struct soak_series *series, const struct row *row)
{
    size_t i = 0;
    while (i < series->size_count && (series->sizes[i].row.bytes != row->bytes ||
                                      strcmp(series->sizes[i].row.variant, row->variant) != 0))
        i++;
    if (i == MAX_SIZES)
        return;
    if (i == series->size_count)
        APPEND(series->sizes, series->size_count)->row = *row;
    sample_add(&series->sizes[i].busbw, row->out_of_place.busbw);
    sample_add(&series->sizes[i].time_us, row->out_of_place.time_us);
}

size_t soak_add(struct soak *soak, const struct result *result)
{
    struct soak_series *series = series_of(soak, result);
    const struct row *peak = result_peak(result);
    if (!result->passed && series->failed++ < MAX_FAILED_IDS)
        json_array_append_new(series->failed_ids, json_string(result->id));
    if (result->complete && peak) {
        if (!series->peak.seen || peak->out_of_place.busbw < series->peak.lowest) {
            free(series->slowest_id);
            series->slowest_id = xstrdup_optional(result->id);
        }
        sample_add(&series->peak, peak->out_of_place.busbw);
        for (size_t i = 0; i < result->row_count; i++)
            add_row(series, &result->rows[i]);
    }
    return ++series->repeats;
}

static json_t *series_to_json(const struct soak_series *series)
{
    json_t *rows = json_array();
    for (size_t i = 0; i < series->size_count; i++) {
        const struct soak_size *size = &series->sizes[i];
        json_array_append_new(
            rows,
            json_pack("{s:I, s:o*, s:o, s:o}", "bytes", (json_int_t)size->row.bytes, "variant",
                      *size->row.variant ? json_string(size->row.variant) : NULL, "busbw",
                      sample_to_json(&size->busbw), "time_us", sample_to_json(&size->time_us)));
    }
    json_t *object = json_copy(series->identity);
    json_object_update_new(
        object, json_pack("{s:I, s:I, s:O, s:s?, s:o, s:o}", "repeats", (json_int_t)series->repeats,
                          "failed", (json_int_t)series->failed, "failed_ids", series->failed_ids,
                          "slowest_id", series->slowest_id, "peak_busbw",
                          sample_to_json(&series->peak), "rows", rows));
    return object;
}

json_t *soak_to_json(const struct soak *soak)
{
    json_t *array = json_array();
    for (size_t i = 0; i < soak->count; i++)
        json_array_append_new(array, series_to_json(&soak->series[i]));
    return array;
}

/* Whether few of the first `count` are like it, or it names a host that they do not. */
static bool is_news(const struct findings *findings, size_t count, const struct finding *finding)
{
    struct findings alike = {xcalloc(count + 1, sizeof(*alike.items)), 0};
    for (size_t i = 0; i < count; i++)
        if (findings->items[i].severity == finding->severity &&
            findings->items[i].id == finding->id)
            alike.items[alike.count++] = findings->items[i];
    bool is_new = alike.count < MAX_FINDINGS_OF_A_KIND;
    for (size_t i = 0; i < finding->hosts.count && !is_new; i++)
        is_new = !findings_include(&alike, finding->id, finding->hosts.items[i]);
    free(alike.items);
    return is_new;
}

void soak_thin_findings(struct findings *findings, size_t first)
{
    AUTO(findings) dropped = {0};
    size_t kept = first;
    for (size_t i = first; i < findings->count; i++) {
        if (is_news(findings, kept, &findings->items[i]))
            findings->items[kept++] = findings->items[i];
        else
            *APPEND(dropped.items, dropped.count) = findings->items[i];
    }
    findings->count = kept;
}

void soak_release(struct soak *soak)
{
    for (size_t i = 0; i < soak->count; i++) {
        struct soak_series *series = &soak->series[i];
        for (size_t size = 0; size < series->size_count; size++) {
            free(series->sizes[size].busbw.kept);
            free(series->sizes[size].time_us.kept);
        }
        free(series->sizes);
        free(series->peak.kept);
        free(series->slowest_id);
        free(series->key);
        json_decref(series->failed_ids);
        json_decref(series->identity);
    }
    free(soak->series);
    *soak = (struct soak){0};
}
