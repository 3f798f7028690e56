/*
 * What -J writes. The document is cut into its members and results as it streams by, so the file of
 * a run that died still gives its rows, and "env", which holds secrets, is never even stored.
 */
#include <jansson.h>
#include <math.h>
#include <string.h>

#include "common/text.h"
#include "report.h"

enum {
    MAX_KEY = 64,
    MAX_VALUE = 8 << 20,
    MAX_GPUS_PER_PROCESS = 1024,
    /* Below the results' own cells there are only lists of each iteration's time. */
    DEEPEST_KEPT = 4,
};

static double figure(json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    double number = json_is_number(value) ? json_number_value(value) : NAN;
    return number >= 0 && number < 1e15 ? number : NAN;
}

static uint64_t count(json_t *object, const char *key)
{
    double number = figure(object, key);
    return isnan(number) ? 0 : (uint64_t)number;
}

static struct word first_word(json_t *string)
{
    return word_at(json_is_string(string) ? json_string_value(string) : "");
}

static bool read_half(struct table *table, json_t *half, struct cell *cell)
{
    bool times_the_cpu = json_object_get(half, "cpu_time");
    double wrong = figure(half, "nwrong");
    table->times_the_cpu |= times_the_cpu;
    *cell = (struct cell){figure(half, times_the_cpu ? "cpu_time" : "time"), figure(half, "alg_bw"),
                          figure(half, "bus_bw"), isnan(wrong) ? -1 : (int64_t)fmin(wrong, 1e13)};
    return !isnan(cell->busbw);
}

static void read_result(struct table_reader *reader, struct report *report, json_t *result)
{
    struct draft draft = {.row.bytes = count(result, "size"), .elements = count(result, "count")};
    struct row_labels *labels = &draft.labels;
    struct table *table = &report->table;
    word_copy_name(first_word(json_object_get(result, "type")), labels->type, sizeof(labels->type));
    word_copy_name(first_word(json_object_get(result, "redop")), labels->op, sizeof(labels->op));
    double root = word_number(first_word(json_object_get(result, "root")));
    labels->root = root >= 0 && root < INT32_MAX ? (int)root : -1;
    if (isnan(figure(result, "size")) ||
        !read_half(table, json_object_get(result, "out_of_place"), &draft.row.out_of_place)) {
        evidence_add(&table->unread_rows, reader->line, buffer_text(&reader->json.value));
        return;
    }
    draft.halves = 1U + read_half(table, json_object_get(result, "in_place"), &draft.row.in_place);
    if (draft.halves < 2)
        evidence_add(&table->halved_rows, reader->line, buffer_text(&reader->json.value));
    report_add_row(reader, report, &draft);
}

/* Its sizes are those asked for, not those that fitted the GPU, so they are of no use here. */
static void read_config(struct report *report, json_t *config)
{
    json_t *devices = json_object_get(config, "devices");
    double gpus = figure(config, "nthreads") * figure(config, "ngpus");
    size_t i;
    json_t *device;
    json_array_foreach (devices, i, device)
        report_add_host(report, first_word(json_object_get(device, "hostname")));
    if (gpus <= MAX_GPUS_PER_PROCESS)
        report->table.result.ranks = (int)fmin(gpus * (double)json_array_size(devices), INT32_MAX);
}

static void read_member(struct report *report, const char *key, json_t *value)
{
    struct table *table = &report->table;
    if (strcmp(key, "args") == 0) {
        result_name_after_program(&table->result, first_word(json_array_get(value, 0)).text);
    } else if (strcmp(key, "nccl_version") == 0) {
        report_set_library(report, json_number_value(value));
    } else if (strcmp(key, "config") == 0) {
        read_config(report, value);
    } else if (strcmp(key, "out_of_bounds") == 0) {
        table->has_footer = true;
        table->result.failed_checks += (int64_t)fmin((double)count(value, "count"), INT32_MAX);
    } else {
        json_t *okay = json_object_get(value, "okay");
        bool is_misspelled = strcmp(key, "average_bus_bandwidith") == 0;
        table->printed_average = figure(value, is_misspelled ? "bandwidith" : "bandwidth");
        table->is_below_own_minimum = json_is_false(okay) || word_is(first_word(okay), "false");
    }
}

static bool in_results(const struct json_scan *scan)
{
    return strcmp(buffer_text(&scan->key), "results") == 0;
}

static bool is_wanted(const struct json_scan *scan)
{
    static const char *const keys[] = {"results",
                                       "args",
                                       "nccl_version",
                                       "config",
                                       "out_of_bounds",
                                       "average_bus_bandwidth",
                                       "average_bus_bandwidith",
                                       NULL};
    return name_index(keys, buffer_text(&scan->key)) >= 0;
}

/* Other programs' JSON has "results" and "config" too. */
static bool is_telling(const struct json_scan *scan, json_t *value)
{
    return strcmp(buffer_text(&scan->key), "nccl_version") == 0 ||
           json_object_get(value, "ngpus") || json_object_get(value, "out_of_place");
}

static void end_value(struct table_reader *reader)
{
    struct json_scan *scan = &reader->json;
    if (!scan->value.size)
        return;
    json_auto_t *value = json_loadb(scan->value.data, scan->value.size, JSON_DECODE_ANY, NULL);
    scan->is_known |= is_telling(scan, value);
    if (in_results(scan))
        read_result(reader, scan->report, value);
    else if (value)
        read_member(scan->report, buffer_text(&scan->key), value);
    scan->report->table.last_line = reader->line;
    buffer_truncate(&scan->value, 0);
}

static void keep(struct json_scan *scan, char character)
{
    if (!scan->in_value && character != '"')
        buffer_append_capped(&scan->key, &character, 1, MAX_KEY);
    else if (scan->in_value && scan->is_wanted && scan->depth <= DEEPEST_KEPT)
        buffer_append_capped(&scan->value, &character, 1, MAX_VALUE);
}

static void take_structure(struct table_reader *reader, char character)
{
    struct json_scan *scan = &reader->json;
    bool opens = character == '{' || character == '[';
    bool closes = character == '}' || character == ']';
    bool divides = scan->depth == 1 || (scan->depth == 2 && in_results(scan));
    if (divides && (closes || character == ',')) {
        end_value(reader);
        scan->in_value = scan->depth > 1;
        if (!scan->in_value)
            buffer_truncate(&scan->key, 0);
        scan->depth -= closes;
    } else if (scan->depth == 1 && character == ':') {
        scan->in_value = true;
        scan->is_wanted = is_wanted(scan);
    } else {
        scan->depth -= closes;
        if (scan->in_value && (scan->depth > 1 || !in_results(scan)))
            keep(scan, character);
        scan->depth += opens;
    }
}

static void take_character(struct table_reader *reader, char character)
{
    struct json_scan *scan = &reader->json;
    if (scan->in_string || character == '"') {
        scan->in_string ^= character == '"' && !scan->is_escaped;
        scan->is_escaped = character == '\\' && !scan->is_escaped;
        keep(scan, character);
    } else if (character != ' ' && character != '\t') {
        take_structure(reader, character);
    }
}

void json_scan_end(struct table_reader *reader)
{
    struct json_scan *scan = &reader->json;
    if (!scan->report)
        return;
    if (in_results(scan))
        end_value(reader);
    /* No line of text belongs to it. */
    scan->report->stage = STAGE_AVERAGE;
    scan->report->layout.is_stated = true;
    if (!scan->is_known)
        report_remove(reader, reader->count - 1);
    buffer_release(&scan->key);
    buffer_release(&scan->value);
    *scan = (struct json_scan){0};
}

static bool starts_document(const struct table_reader *reader, const char *text)
{
    text = past_separators(text);
    if (*text != '{')
        return false;
    text = word_at(text + 1).text;
    return text_starts_with(text, "\"version\"") || (!reader->has_text && (!*text || *text == '"'));
}

bool json_scan_take(struct table_reader *reader, const struct log_line *line)
{
    struct json_scan *scan = &reader->json;
    const char *next = line->is_tail ? line->whole : line->text;
    if (scan->report && !line->is_tail && (scan->in_string || *next == '#'))
        json_scan_end(reader);
    bool is_json = scan->report;
    while (scan->report ? *next : starts_document(reader, next)) {
        if (!scan->report) {
            scan->report = report_open(reader, &line->prefix);
            scan->report->layout.counts_wrong = true;
            next = strchr(next, '{');
        }
        is_json = true;
        take_character(reader, *next++);
        if (scan->depth == 0)
            json_scan_end(reader);
    }
    return is_json;
}
