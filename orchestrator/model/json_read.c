/* From stored JSON back to results and findings. */
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/untrusted.h"
#include "model/json.h"

enum {
    MAX_TEXT = 1000
};

static const double most_wrong_values = 1e13; /* so that their sum cannot overflow */

static char *optional_line(const json_t *object, const char *key)
{
    const char *text = member_text(object, key);
    return *text ? untrusted_to_line(text, MAX_TEXT) : NULL;
}

static int64_t read_count(const json_t *object, const char *key, int64_t absent)
{
    double count = member_figure(object, key);
    return count >= 0 ? (int64_t)fmin(count, most_wrong_values) : absent;
}

static struct cell read_cell(const json_t *object)
{
    return (struct cell){member_figure(object, "time_us"), member_figure(object, "algbw"),
                         member_figure(object, "busbw"), read_count(object, "wrong", -1)};
}

static int read_rows(const json_t *rows, struct result *result, struct error *error)
{
    if (!json_is_array(rows))
        return error_set(error, "its run has no rows");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *object = json_array_get(rows, i);
        const json_t *bytes = json_object_get(object, "bytes");
        struct row *row = APPEND(result->rows, result->row_count);
        row->bytes = (uint64_t)json_integer_value(bytes);
        row->out_of_place = read_cell(json_object_get(object, "out_of_place"));
        row->in_place = read_cell(json_object_get(object, "in_place"));
        snprintf(row->variant, sizeof(row->variant), "%s", member_text(object, "variant"));
        if (!json_is_integer(bytes) || json_integer_value(bytes) < 0 ||
            !(row->out_of_place.busbw >= 0))
            return error_set(error, "row %zu lacks its size or its busbw", i + 1);
    }
    return 0;
}

static void read_process_times(const json_t *times, struct result *result)
{
    for (size_t i = 0; i < json_array_size(times); i++) {
        const json_t *rank = json_array_get(times, i);
        string_list_adopt(&result->process_hosts,
                          untrusted_to_line(member_text(rank, "host"), MAX_TEXT));
        *APPEND(result->process_time_us, result->process_time_count) =
            fmax(member_figure(rank, "time_us"), 0);
    }
}

int json_to_result(json_t *object, struct result *result, struct error *error)
{
    int backend = name_index(backend_names, member_text(object, "backend"));
    double ranks = member_figure(object, "ranks");
    *result = (struct result){
        .id = optional_line(object, "id"),
        .name = optional_line(object, "name"),
        .backend = backend == BACKEND_HOST ? BACKEND_HOST : BACKEND_NCCL,
        .hosts = member_list(object, "hosts"),
        .ranks = ranks > 0 && ranks < INT_MAX ? (int)ranks : 0,
        .library = optional_line(object, "library"),
        .failed_checks = read_count(object, "failed_checks", 0),
        .complete = json_is_true(json_object_get(object, "complete")),
        .passed = json_is_true(json_object_get(object, "passed")),
        .was_cut_short = strcmp(member_text(object, "verdict"), "unknown") == 0,
        .has_regressed = json_is_true(json_object_get(object, "regressed")),
        .compared_with = optional_line(object, "compared_with"),
        .min_busbw = fmax(member_figure(object, "min_busbw"), 0),
        .transport = optional_line(object, "transport"),
        .expected_busbw = fmax(member_figure(object, "expected_busbw"), 0),
        .expected_from = optional_line(object, "expected_from"),
        .program = optional_line(object, "program"),
        .source = optional_line(object, "source"),
        .has_own_names = true,
        .collective_name = optional_line(object, "collective"),
        .datatype_name = optional_line(object, "datatype"),
        .reduction_name = optional_line(object, "op"),
    };
    if (!result->name || backend < 0 || !json_is_boolean(json_object_get(object, "passed")))
        return error_set(error, "it has no run with a name, a backend and a verdict");
    read_process_times(json_object_get(object, "rank_times"), result);
    return read_rows(json_object_get(object, "rows"), result, error);
}

void json_to_findings(json_t *array, struct findings *findings)
{
    size_t i;
    json_t *item;
    json_array_foreach (array, i, item) {
        enum severity severity = SEVERITY_NOTE;
        while (severity > SEVERITY_ERROR &&
               strcmp(severity_name(severity), member_text(item, "severity")) != 0)
            severity--;
        AUTO(string_list) hosts = member_list(item, "hosts");
        AUTO_FREE char *id = untrusted_to_line(member_text(item, "id"), MAX_TEXT);
        AUTO_FREE char *message = xstrdup(member_text(item, "message"));
        AUTO_FREE char *fix = xstrdup(member_text(item, "fix"));
        struct finding finding = {catalogue_find(id), severity, hosts, .message = message,
                                  .fix = fix};
        finding.other_id = finding.id == FINDING_OTHER ? id : NULL;
        findings_copy(findings, &finding);
    }
}
