/* What a launch's result counts as, and what the user is told of it. */
#include <stdlib.h>

#include "analysis/tune_summary.h"
#include "unit.h"

struct bench {
    struct cluster *cluster;
    struct facts facts;
    struct checked_host host;
    struct check check;
    struct tuning tuning;
};

static int begin(void **state)
{
    static const char file[] = "[cluster]\nhosts = a\n[run r]\ntimeout = 100s\n";
    struct error error;
    struct bench *bench = *state = xcalloc(1, sizeof(*bench));
    bench->cluster = cluster_parse("c.ini", file, strlen(file), &error);
    bench->host = (struct checked_host){"a", bench->cluster->hosts, .facts = &bench->facts};
    bench->check = (struct check){bench->cluster, &bench->host, .host_count = 1};
    bench->tuning = (struct tuning){bench->cluster->runs, 300, .logs = xstrdup("logs")};
    tuning_begin(&bench->tuning, &bench->check, 2);
    return 0;
}

static int end(void **state)
{
    struct bench *bench = *state;
    tuning_release(&bench->tuning);
    cluster_destroy(bench->cluster);
    free(bench);
    return 0;
}

/* A launch of `seconds` with one row, or with no bytes a failed one. */
static enum tune_outcome take(struct bench *bench, uint64_t bytes, int64_t wrong, double seconds)
{
    struct result result = {.passed = bytes && wrong <= 0};
    struct findings findings = {0};
    struct cell cell = {.time_us = 10, .wrong = wrong};
    *APPEND(result.rows, result.row_count) = (struct row){bytes, cell, cell, ""};
    tuning_take(&bench->tuning, &bench->check, &result, &findings, seconds);
    result_release(&result);
    findings_release(&findings);
    return bench->tuning.trials[bench->tuning.trial_count - 1].outcome;
}

static void assert_told(const struct bench *bench, const char *id, const char *words)
{
    struct findings findings = {0};
    assert_int_equal(bench->tuning.plan.stage, TUNE_DONE);
    tuning_add_findings(&bench->tuning, &findings);
    assert_string_equal(finding_name(&findings.items[0]), id);
    assert_contains(findings.items[0].message, words);
    findings_release(&findings);
}

static void unchecked_values_are_no_measurement(void **state)
{
    assert_int_equal(take(*state, 1024, -1, 1), TUNE_CRASHED);
    assert_told(*state, "tune-unchecked", "no table of checked values");
}

static void other_sizes_are_no_measurement(void **state)
{
    assert_int_equal(take(*state, 1024, 0, 1), TUNE_MEASURED);
    assert_int_equal(take(*state, 512, 0, 1), TUNE_CRASHED);
    assert_told(*state, "tune-unchecked", "other sizes");
}

static void the_runs_own_timeout_fails_the_start(void **state)
{
    assert_int_equal(take(*state, 0, -1, 100), TUNE_TIMED_OUT);
    assert_told(*state, "tune-start-failed", "fails with its current settings");
}

static void the_budgets_end_is_no_failure(void **state)
{
    struct bench *bench = *state;
    for (int i = 0; i < 2; i++)
        assert_int_equal(take(bench, 1024, 0, i ? 1 : 250), TUNE_MEASURED);
    assert_int_equal(take(bench, 0, -1, tuning_time_limit(&bench->tuning)), TUNE_TIMED_OUT);
    assert_told(bench, "tune-budget", "300 s is too short");
}

static void a_setting_with_wrong_values_is_named(void **state)
{
    struct bench *bench = *state;
    while (bench->tuning.plan.stage == TUNE_NOISE)
        take(bench, 1024, 0, 1);
    assert_int_equal(take(bench, 1024, 3, 1), TUNE_WRONG);
    while (bench->tuning.plan.stage != TUNE_DONE)
        take(bench, 1024, 0, 1);
    assert_told(bench, "tune-dropped", "NCCL_P2P_LEVEL=SYS, which gave wrong values");
    assert_int_equal(bench->tuning.edit.change_count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(unchecked_values_are_no_measurement, begin, end),
        cmocka_unit_test_setup_teardown(other_sizes_are_no_measurement, begin, end),
        cmocka_unit_test_setup_teardown(the_runs_own_timeout_fails_the_start, begin, end),
        cmocka_unit_test_setup_teardown(the_budgets_end_is_no_failure, begin, end),
        cmocka_unit_test_setup_teardown(a_setting_with_wrong_values_is_named, begin, end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
