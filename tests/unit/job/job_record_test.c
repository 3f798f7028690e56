/* The state of a job, from records that may disagree, be cut short or be missing. */
#include "job/kept.h"
#include "unit.h"

#define ENDING(how, host) "{\"event\": \"ending\", \"how\": \"" how "\", \"host\": " #host "}\n"
#define LOST(host) "{\"event\": \"lost\", \"host\": " #host "}\n"
#define GONE "{\"event\": \"gone\", \"ms\": 1000}\n"

static struct job_record open_record(const char *id, const char *name)
{
    struct job_record record;
    json_auto_t *heading = json_pack("{s:s, s:s, s:[sss], s:i}", "id", id, "name", name, "hosts",
                                     "a", "b", "c", "ranks", 3);
    assert_int_equal(job_record_open(&record, heading), 0);
    return record;
}

/* A host's events are NULL if it did not answer. */
static void expect(const char *const events[3], const char *state, const char *blamed)
{
    static struct node node;
    AUTO(job_record) record = open_record("1-launch", "");
    for (size_t i = 0; i < 3; i++) {
        record.shares[i].node = events[i] ? &node : NULL;
        if (events[i])
            job_record_take_events(&record, i, events[i], strlen(events[i]));
    }
    AUTO(findings) findings = {0};
    job_record_blame(&record, "logs", &findings);
    assert_string_equal(job_record_state(&record), state);
    assert_and_free(findings.count ? string_list_join(&findings.items[0].hosts, " ") : xstrdup(""),
                    blamed);
}

static void the_host_that_was_lost_is_named_and_not_those_that_it_missed(UNUSED void **state)
{
    const char *missed_hub = LOST(0) ENDING("host-lost", 0) GONE;
    const char *told_of_c = ENDING("host-lost", 2) GONE;
    expect((const char *[]){LOST(2) ENDING("host-lost", 2) GONE, told_of_c, missed_hub}, "lost",
           "c");
    expect((const char *[]){LOST(1) ENDING("host-lost", 1) LOST(2) GONE, missed_hub, missed_hub},
           "lost", "a");
    expect((const char *[]){NULL, missed_hub, NULL}, "lost", "a");
    expect((const char *[]){NULL, told_of_c, NULL}, "lost", "c");
}

static void ranks_that_fail_over_a_dead_host_are_not_the_cause(UNUSED void **state)
{
    const char *failed = ENDING("failed", 0) GONE;
    expect((const char *[]){failed, failed, NULL}, "failed", "");
    expect((const char *[]){failed, failed, "{\"event\": \"endi"}, "lost", "c");
    expect((const char *[]){ENDING("failed", 0) LOST(1) GONE, NULL, failed}, "lost", "b");
}

static void only_a_recorded_success_is_one(UNUSED void **state)
{
    expect((const char *[]){NULL, ENDING("succeeded", -1), ""}, "succeeded", "");
    expect((const char *[]){GONE, "", "[]\n" LOST(9)}, "lost", "a b c");
    expect((const char *[]){ENDING("unheard-of", 7), NULL, NULL}, "failed", "");
}

static void an_id_that_is_a_path_is_refused(UNUSED void **state)
{
    json_auto_t *heading = json_pack("{s:s, s:[s], s:i}", "id", "../x", "hosts", "a", "ranks", 1);
    assert_int_equal(job_record_open(&(struct job_record){0}, heading), -1);
}

static void a_name_means_the_job_that_runs_or_else_the_last(UNUSED void **state)
{
    struct job_record items[] = {open_record("11-launch", "fit"), open_record("12-launch", "fit"),
                                 open_record("2-launch", "")};
    struct job_records records = {items, COUNT_OF(items)};
    struct error error;
    assert_ptr_equal(jobs_find(&records, NULL, &error), &items[2]);
    assert_ptr_equal(jobs_find(&records, "fit", &error), &items[1]);
    assert_ptr_equal(jobs_find(&records, "11", &error), &items[0]);
    assert_null(jobs_find(&records, "1", &error));
    assert_null(jobs_find(&records, "", &error));
    items[0].shares[1].has_keeper = true;
    assert_ptr_equal(jobs_find(&records, "fit", &error), &items[0]);
    items[1].shares[2].has_keeper = true;
    assert_null(jobs_find(&records, "fit", &error));
    assert_contains(error.text, "11-launch, 12-launch");
    for (size_t i = 0; i < COUNT_OF(items); i++)
        job_record_release(&items[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_host_that_was_lost_is_named_and_not_those_that_it_missed),
        cmocka_unit_test(ranks_that_fail_over_a_dead_host_are_not_the_cause),
        cmocka_unit_test(only_a_recorded_success_is_one),
        cmocka_unit_test(an_id_that_is_a_path_is_refused),
        cmocka_unit_test(a_name_means_the_job_that_runs_or_else_the_last),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
