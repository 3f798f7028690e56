/* The noise rule, percentiles and what changed. The figures are made up. */
#include <math.h>
#include <stdlib.h>

#include "analysis/comparison.h"
#include "analysis/soak.h"
#include "model/json.h"
#include "model/wording.h"
#include "report/export.h"
#include "report/terminal.h"
#include "report/traits.h"
#include "unit.h"

enum {
    SIZES = 12, /* 1 KiB to 4 GiB */
    FIRST_LARGE = 8,
};

static void scale_cell(struct cell *cell, double factor)
{
    cell->busbw *= factor;
    cell->time_us /= factor;
}

static void scale(struct result *result, size_t first, size_t end, double factor)
{
    for (size_t i = first; i < end; i++) {
        scale_cell(&result->rows[i].out_of_place, factor);
        scale_cell(&result->rows[i].in_place, factor);
    }
}

/* Each cell is off by up to `jitter`. */
static struct result sweep(uint64_t *seed, double jitter)
{
    struct result result = {.id = xstrdup("id"),
                            .name = xstrdup("big"),
                            .backend = BACKEND_NCCL,
                            .ranks = 16,
                            .complete = true,
                            .passed = true};
    for (size_t i = 0; i < SIZES; i++) {
        struct row *row = APPEND(result.rows, result.row_count);
        row->bytes = UINT64_C(1024) << 2 * i;
        double time_us = 30 + (double)row->bytes / 184e3;
        row->in_place = row->out_of_place =
            (struct cell){time_us, 0, (double)row->bytes / time_us / 1e3, 0};
        scale_cell(&row->out_of_place, 1 + jitter * ((double)random_below(seed, 2001) / 1000 - 1));
        scale_cell(&row->in_place, 1 + jitter * ((double)random_below(seed, 2001) / 1000 - 1));
    }
    return result;
}

static bool regresses(const struct side *before, struct result *after)
{
    struct comparison comparison = comparison_make(before, &(struct side){.result = after});
    bool has_regressed = comparison.worst;
    free(comparison.sizes);
    result_release(after);
    return has_regressed;
}

static void jitter_passes_and_a_fifth_lost_fails(UNUSED void **state)
{
    uint64_t seed = 1;
    for (int trial = 0; trial < 500; trial++) {
        struct result before = sweep(&seed, 0.03);
        struct result unsteady = sweep(&seed, 0.08);
        struct result slow = sweep(&seed, 0.03);
        scale(&slow, FIRST_LARGE, SIZES, 0.8);
        assert_false(regresses(&(struct side){.result = &before}, &unsteady));
        assert_true(regresses(&(struct side){.result = &before}, &slow));
        result_release(&before);
    }
}

static void a_loss_needs_neighbours_or_a_margin(UNUSED void **state)
{
    static const struct {
        size_t first, end;
        double factor;
        enum backend backend;
        bool regresses;
    } cases[] = {
        {9, 10, 0.5, BACKEND_NCCL, false},   {9, 11, 0.85, BACKEND_NCCL, true},
        {11, 12, 0.85, BACKEND_NCCL, false}, {11, 12, 0.75, BACKEND_NCCL, true},
        {0, 12, 0.92, BACKEND_NCCL, false},  {0, 12, 2, BACKEND_NCCL, false},
        {0, 2, 0.3, BACKEND_NCCL, false},    {0, 3, 0.75, BACKEND_NCCL, false},
        {0, 3, 0.5, BACKEND_NCCL, true},     {0, 8, 0.3, BACKEND_HOST, false},
    };
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct result before = sweep(&seed, 0);
        struct result after = sweep(&seed, 0);
        before.backend = after.backend = cases[i].backend;
        scale(&after, cases[i].first, cases[i].end, cases[i].factor);
        if (regresses(&(struct side){.result = &before}, &after) != cases[i].regresses)
            fail_msg("case %zu", i);
        result_release(&before);
    }
}

static void other_ranks_are_shown_and_not_compared(UNUSED void **state)
{
    uint64_t seed = 1;
    struct result before = sweep(&seed, 0);
    struct result after = sweep(&seed, 0);
    after.ranks = 15;
    for (size_t i = 0; i < SIZES; i++)
        after.rows[i].bytes -= after.rows[i].bytes % (UINT64_C(16) * 15);
    scale(&after, 0, SIZES, 0.5);
    AUTO(comparison) comparison =
        comparison_make(&(struct side){.result = &before}, &(struct side){.result = &after});
    assert_int_equal(comparison.count, SIZES);
    assert_true(comparison.ranks_differ);
    assert_null(comparison.worst);
    result_release(&before);
    result_release(&after);
}

static void unsteady_repeats_widen_the_noise(UNUSED void **state)
{
    uint64_t seed = 1;
    struct result repeats[5];
    const struct result *pointers[COUNT_OF(repeats)];
    for (size_t i = 0; i < COUNT_OF(repeats); i++) {
        repeats[i] = sweep(&seed, 0);
        scale(&repeats[i], 0, SIZES, 1 - 0.06 * (double)i);
        pointers[i] = &repeats[i];
    }
    for (size_t known = 0; known <= COUNT_OF(repeats); known += COUNT_OF(repeats)) {
        struct result after = sweep(&seed, 0);
        scale(&after, 0, SIZES, 0.8);
        assert_int_equal(regresses(&(struct side){repeats, pointers, known, false}, &after),
                         !known);
    }
    struct result same = sweep(&seed, 0);
    struct comparison comparison =
        comparison_make(&(struct side){repeats, pointers, COUNT_OF(repeats), true},
                        &(struct side){.result = &same});
    assert_true(fabs(comparison.sizes[0].out_of_place - (1 / 0.88 - 1)) < 1e-9);
    free(comparison.sizes);
    result_release(&same);
    for (size_t i = 0; i < COUNT_OF(repeats); i++)
        result_release(&repeats[i]);
}

static void a_long_soak_has_exact_ends_and_near_percentiles(UNUSED void **state)
{
    const size_t repeats = 10 * SOAK_SAMPLES;
    struct soak soak = {0};
    char name[] = "big";
    for (size_t i = 1; i <= repeats + 1; i++) {
        struct row row = {.bytes = 8, .out_of_place = {1, 1, (double)i, 0}};
        soak_add(&soak, &(struct result){.id = name,
                                         .name = name,
                                         .rows = &row,
                                         .row_count = 1,
                                         .complete = i <= repeats,
                                         .passed = i <= repeats});
    }
    json_t *all = soak_to_json(&soak);
    const json_t *series = json_array_get(all, 0);
    const json_t *peak = json_object_get(series, "peak_busbw");
    assert_true(member_figure(peak, "min") == 1 && member_figure(peak, "max") == (double)repeats);
    assert_true(fabs(member_figure(peak, "p50") / (double)repeats - 0.5) < 0.04);
    assert_true(fabs(member_figure(peak, "p5") / (double)repeats - 0.05) < 0.02);
    assert_true(member_figure(series, "failed") == 1);
    assert_true(percentile_of((double[]){40, 10, 30, 20}, 4, 50) == 25);
    json_decref(all);
    soak_release(&soak);
}

static void a_soak_keeps_few_findings_but_every_host(UNUSED void **state)
{
    struct findings findings = {0};
    for (int i = 0; i < 500; i++) {
        size_t known = findings.count;
        findings_add(&findings, SEVERITY_ERROR, FINDING_RANK_DIED, i == 400 ? "b" : "a", "",
                     "log %d", i);
        soak_thin_findings(&findings, known);
    }
    assert_int_equal(findings.count, 4);
    assert_string_equal(findings.items[3].message, "log 400");
    findings_release(&findings);
}

static json_t *facts(const char *driver, json_t *variables)
{
    return json_pack("{s:{s:{s:o*, s:{s:{s:s*}}}, s:{s:{s:{s:s*}}}}}", "hosts", "a", "env",
                     variables, "details", "driver", "version", driver, "b", "details", "driver",
                     "version", driver);
}

static void assert_changes(json_t *before, json_t *after, const char *expected)
{
    json_t *changes = traits_changes(before, after);
    assert_and_free(json_dumps(changes, JSON_COMPACT), expected);
    json_decref(changes);
    json_decref(after);
    json_decref(before);
}

static void changes_are_folded_and_the_unrecorded_is_none(UNUSED void **state)
{
    assert_changes(facts("550", json_object()), facts("570", json_pack("{s:s}", "X", "1")),
                   "[{\"kind\":\"system\",\"name\":\"Driver\",\"before\":\"550\",\"after\":\"570\","
                   "\"hosts\":[\"a\",\"b\"]},"
                   "{\"kind\":\"environment\",\"name\":\"X\",\"before\":null,\"after\":\"1\","
                   "\"hosts\":[\"a\"]}]");
    assert_changes(facts(NULL, NULL), facts("570", json_pack("{s:s}", "X", "1")), "[]");
    assert_changes(facts("570", json_pack("{s:s}", "X", "1")), facts(NULL, NULL), "[]");
}

static json_t *facts_with_host_id(const char *host, const char *id)
{
    return json_pack("{s:{s:{s:{s:s}}}}", "hosts", host, "env", "NCCL_HOSTID", id);
}

static void a_host_id_changes_only_on_the_same_host(UNUSED void **state)
{
    assert_changes(facts_with_host_id("a", "1"), facts_with_host_id("b", "2"), "[]");
    assert_changes(facts_with_host_id("a", "1"), facts_with_host_id("a", "2"),
                   "[{\"kind\":\"environment\",\"name\":\"NCCL_HOSTID\",\"before\":\"1\","
                   "\"after\":\"2\",\"hosts\":[\"a\"]}]");
}

static void a_result_survives_storing(UNUSED void **state)
{
    uint64_t seed = 1;
    struct result result = sweep(&seed, 0.1);
    result.rows[1].in_place = UNMEASURED_CELL;
    result.failed_checks = 2;
    result.min_busbw = 150;
    strcpy(result.rows[2].variant, "half max");
    result.expected_busbw = 200;
    result.expected_from = xstrdup("8 × 200 Gb/s");
    json_t *first = json_from_result(&result);
    struct result read;
    struct error error;
    assert_int_equal(json_to_result(first, &read, &error), 0);
    json_t *second = json_from_result(&read);
    assert_true(json_equal(first, second));
    assert_int_equal(result_wrong_values(&read), 2);
    json_decref(second);
    json_decref(first);
    result_release(&read);
    result_release(&result);
}

static void a_run_without_rows_has_a_line_in_csv(UNUSED void **state)
{
    struct result result = {.name = xstrdup("big"), .backend = BACKEND_NCCL, .ranks = 2};
    struct buffer csv = {0};
    export_csv.write(&(struct report_data){.results = &result, .count = 1}, &csv);
    assert_string_equal(strchr(csv.data, '\n'),
                        "\n,big,all_reduce,int8,sum,nccl,,2,false,,,,,,,,,,,\r\n");
    buffer_release(&csv);
    result_release(&result);
}

static void a_failure_is_worded_with_its_reason(UNUSED void **state)
{
    struct row row = {.bytes = 1024, .out_of_place = {1, 1, 0.005762, 0}};
    struct result result = {.rows = &row, .row_count = 1, .complete = true, .min_busbw = 0.015};
    assert_and_free(
        describe_outcome(&result),
        "peak busbw 5.76 MB/s at 1 KiB, below its min_busbw of 0.015 GB/s; no wrong values");
    result.min_busbw = 0;
    assert_and_free(describe_outcome(&result),
                    "peak busbw 5.76 MB/s at 1 KiB, no wrong values; a finding says why it failed");
}

static void the_expectation_is_worded_and_drawn(UNUSED void **state)
{
    uint64_t seed = 1;
    struct result result = sweep(&seed, 0);
    assert_and_free(describe_expectation(&result), "");
    result.expected_busbw = 192;
    result.expected_from = xstrdup("8 × 200 Gb/s");
    assert_and_free(describe_expectation(&result), "184 GB/s, 96% of what 8 × 200 Gb/s can give");
    char *chart = chart_of_bandwidth(&result);
    assert_contains(chart, "192.00 │‾");
    assert_contains(chart, "███ ███ \n            1 KiB ");
    free(chart);
    result.row_count = 2;
    assert_and_free(chart_of_bandwidth(&result), "");
    result_release(&result);
}

int main(void)
{
    const struct CMUnitTest tests[] = {

        cmocka_unit_test(jitter_passes_and_a_fifth_lost_fails),
        cmocka_unit_test(a_loss_needs_neighbours_or_a_margin),
        cmocka_unit_test(other_ranks_are_shown_and_not_compared),
        cmocka_unit_test(unsteady_repeats_widen_the_noise),
        cmocka_unit_test(a_long_soak_has_exact_ends_and_near_percentiles),
        cmocka_unit_test(a_soak_keeps_few_findings_but_every_host),
        cmocka_unit_test(changes_are_folded_and_the_unrecorded_is_none),
        cmocka_unit_test(a_host_id_changes_only_on_the_same_host),
        cmocka_unit_test(a_result_survives_storing),
        cmocka_unit_test(a_failure_is_worded_with_its_reason),
        cmocka_unit_test(a_run_without_rows_has_a_line_in_csv),
        cmocka_unit_test(the_expectation_is_worded_and_drawn),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
