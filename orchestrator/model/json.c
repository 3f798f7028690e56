#include <limits.h>
#include <math.h>
#include <string.h>

#include "common/secrets.h"
#include "common/untrusted.h"
#include "model/json.h"

json_t *json_masked_text(const char *name, const char *text)
{
    AUTO_FREE char *masked = secret_mask_value(name, text);
    return json_from_text(masked);
}

/* `parent` is the key above `name`. Variables that are not known to be harmless lose their values.
 */
static char *stored_text(const char *parent, const char *name, const char *text)
{
    if (strcmp(parent, "env") == 0)
        return secret_withhold_value(name, text);
    if (strcmp(name, "command_line") == 0)
        return secret_withhold_command(text);
    bool is_nccl_conf = strcmp(parent, "line") == 0 || strcmp(name, "text") == 0;
    if (is_nccl_conf || strcmp(name, "mpi_args") == 0)
        return secret_withhold_options(text);
    return secret_mask_value(name, text);
}

static json_t *masked_copy(const char *parent, const char *name, json_t *value)
{
    if (json_is_string(value)) {
        AUTO_FREE char *text = stored_text(parent, name, json_string_value(value));
        return json_from_text(text);
    }
    if (!json_is_object(value) && !json_is_array(value))
        return json_incref(value);
    json_t *copy = json_is_object(value) ? json_object() : json_array();
    const char *key;
    size_t i;
    json_t *item;
    json_object_foreach (value, key, item)
        json_object_set_new(copy, key, masked_copy(name, key, item));
    json_array_foreach (value, i, item)
        json_array_append_new(copy, masked_copy(name, "", item));
    return copy;
}

json_t *json_without_secrets(json_t *value)
{
    json_t *copy = masked_copy("", "", value);
    json_decref(value);
    return copy;
}

void json_set_verdict(json_t *object, enum outcome outcome)
{
    json_object_set_new(object, "ok", json_boolean(outcome == OUTCOME_PASS));
    json_object_set_new(object, "verdict", json_string(outcome_name(outcome)));
}

json_t *json_from_findings(const struct findings *findings)
{
    json_t *array = json_array();
    for (enum severity severity = SEVERITY_ERROR; severity <= SEVERITY_NOTE; severity++) {
        for (size_t i = 0; i < findings->count; i++) {
            const struct finding *finding = &findings->items[i];
            if (finding->severity == severity)
                json_array_append_new(array, json_pack("{s:s, s:s, s:o, s:s, s:s}", "id",
                                                       finding_name(finding), "severity",
                                                       severity_name(severity), "hosts",
                                                       json_from_list(&finding->hosts), "message",
                                                       finding->message, "fix", finding->fix));
        }
    }
    return array;
}

static json_t *json_from_cell(const struct cell *cell)
{
    return json_pack("{s:o, s:o, s:o, s:o}", "time_us", json_from_figure(cell->time_us), "algbw",
                     json_from_figure(cell->algbw), "busbw", json_from_figure(cell->busbw), "wrong",
                     cell->wrong < 0 ? json_null() : json_integer(cell->wrong));
}

static void add_process_times(json_t *object, const struct result *result)
{
    struct slowest_process slowest;
    if (!result_slowest(result, &slowest))
        return;
    json_t *times = json_array();
    for (size_t i = 0; i < result->process_time_count; i++)
        json_array_append_new(times, json_pack("{s:i, s:s, s:f}", "rank", (int)i, "host",
                                               result->process_hosts.items[i], "time_us",
                                               result->process_time_us[i]));
    json_object_set(object, "slowest_rank", json_array_get(times, (size_t)slowest.process));
    json_object_set_new(object, "rank_times", times);
}

json_t *json_from_result(const struct result *result)
{
    const struct row *peak = result_peak(result);
    int ranks = result->ranks ? result->ranks : result->expected_ranks;
    json_t *object = json_pack(
        "{s:o*, s:o?, s:o?, s:o?, s:o?, s:s, s:o*, s:o, s:o?, s:b, s:b, s:o?, s:o?}", "id",
        json_from_text(result->id), "name", json_from_text(result->name), "collective",
        json_from_text(result_collective(result)), "datatype",
        json_from_text(result_datatype(result)), "op", json_from_text(result_reduction(result)),
        "backend", backend_names[result->backend], "library", json_from_text(result->library),
        "hosts", json_from_list(&result->hosts), "ranks", ranks ? json_integer(ranks) : NULL,
        "complete", result->complete, "passed", result->passed, "peak_busbw",
        peak ? json_from_figure(peak->out_of_place.busbw) : NULL, "avg_busbw",
        peak ? json_from_figure(result_average_busbw(result)) : NULL);
    json_object_update_new(
        object, json_pack("{s:o*, s:o*, s:o*, s:o*, s:o*}", "program",
                          json_from_text(result->program), "source", json_from_text(result->source),
                          "transport", json_from_text(result->transport), "expected_busbw",
                          result->expected_busbw > 0 ? json_real(result->expected_busbw) : NULL,
                          "expected_from", json_from_text(result->expected_from)));
    json_object_set_new(object, "verdict", json_string(outcome_name(result_outcome(result))));
    if (result->compared_with)
        json_object_update_new(object, json_pack("{s:o, s:b}", "compared_with",
                                                 json_from_text(result->compared_with), "regressed",
                                                 result->has_regressed));
    if (result->min_busbw > 0)
        json_object_set_new(object, "min_busbw", json_real(result->min_busbw));
    if (result->failed_checks)
        json_object_set_new(object, "failed_checks", json_integer(result->failed_checks));
    add_process_times(object, result);
    json_t *rows = json_array();
    for (size_t i = 0; i < result->row_count; i++) {
        const struct row *row = &result->rows[i];
        json_array_append_new(rows, json_pack("{s:I, s:o*, s:o, s:o}", "bytes",
                                              (json_int_t)row->bytes, "variant",
                                              *row->variant ? json_from_text(row->variant) : NULL,
                                              "out_of_place", json_from_cell(&row->out_of_place),
                                              "in_place", json_from_cell(&row->in_place)));
    }
    json_object_set_new(object, "rows", rows);
    return object;
}

json_t *json_from_facts(const struct facts *facts)
{
    json_t *addresses = json_array();
    for (size_t i = 0; i < facts->address_count; i++) {
        const struct address *address = &facts->addresses[i];
        json_array_append_new(
            addresses,
            json_pack("{s:o, s:s, s:i, s:o?}", "interface", json_from_text(address->interface),
                      "address", address->text, "prefix_length", (int)address->bits, "megabits",
                      address->megabits ? json_integer(address->megabits) : NULL));
    }
    /* The names of NCCL's variables are too many to be stored with every result. */
    json_t *details = json_copy(facts->details);
    json_t *nccl = json_copy(json_object_get(details, "nccl"));
    json_object_del(nccl, "variables");
    json_object_set_new(details, "nccl", nccl);
    return json_pack("{s:s, s:s, s:i, s:s*, s:o, s:o*}", "hostname", facts->hostname, "kernel",
                     facts->kernel, "gpus", facts->usable_gpus, "open_mpi", facts->mpi_version,
                     "addresses", addresses, "details", details);
}

char *json_to_text(const json_t *value)
{
    /* ASCII, since a terminal obeys some control characters that JSON lets through. */
    AUTO_FREE char *dumped =
        json_dumps(value, JSON_ENSURE_ASCII | JSON_INDENT(2) | JSON_REAL_PRECISION(9));
    return xformat("%s\n", dumped ? dumped : "null");
}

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

/* One that this version does not know is an error. */
static enum severity read_severity(const json_t *finding)
{
    enum severity severity = SEVERITY_NOTE;
    while (severity > SEVERITY_ERROR &&
           strcmp(severity_name(severity), member_text(finding, "severity")) != 0)
        severity--;
    return severity;
}

enum outcome json_findings_outcome(const json_t *array)
{
    enum outcome outcome = OUTCOME_PASS;
    for (size_t i = 0; i < json_array_size(array); i++) {
        const json_t *item = json_array_get(array, i);
        struct finding finding = {.id = catalogue_find(member_text(item, "id")),
                                  .severity = read_severity(item)};
        outcome = outcome_worse(outcome, finding_outcome(&finding));
    }
    return outcome;
}

void json_to_findings(json_t *array, struct findings *findings)
{
    size_t i;
    json_t *item;
    json_array_foreach (array, i, item) {
        AUTO(string_list) hosts = member_list(item, "hosts");
        AUTO_FREE char *id = untrusted_to_line(member_text(item, "id"), MAX_TEXT);
        AUTO_FREE char *message = xstrdup(member_text(item, "message"));
        AUTO_FREE char *fix = xstrdup(member_text(item, "fix"));
        struct finding finding = {catalogue_find(id), read_severity(item), hosts,
                                  .message = message, .fix = fix};
        finding.other_id = finding.id == FINDING_OTHER ? id : NULL;
        findings_copy(findings, &finding);
    }
}
