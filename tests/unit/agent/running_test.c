/* Records of jobs from another kernel, which only their touching shows to be alive. */
#include <fcntl.h>
#include <sys/stat.h>

#include "remote/agent/job/running.h"
#include "scratch.h"

static const char *touched_record;
static double pretended_seconds;

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*,readability-identifier-naming): the linker's names */
double __wrap_clock_seconds(void);
int __wrap_usleep(useconds_t microseconds);

double __wrap_clock_seconds(void)
{
    return pretended_seconds;
}

/* The other host's clock is decades behind ours. */
int __wrap_usleep(useconds_t microseconds)
{
    pretended_seconds += microseconds / 1e6;
    struct timespec its_time = {.tv_sec = 1000 + (time_t)pretended_seconds};
    if (touched_record)
        utimensat(AT_FDCWD, touched_record, (struct timespec[]){its_time, its_time}, 0);
    return 0;
}
/* NOLINTEND(*-reserved-identifier,cert-dcl*,readability-identifier-naming) */

static void add_record(void **state, const char *path)
{
    mkdir(RUNNING_FOLDER, 0700);
    free(write_scratch(state, path, "another-boot\ntrain.py"));
}

static void expect_jobs(void **state, enum running_scope scope, const char *expected)
{
    AUTO(running_jobs) jobs = {0};
    AUTO(buffer) listed = {0};
    struct error error;
    struct site site = {.prefix = *state, .host_name = "here"};
    assert_int_equal(running_jobs_list(&site, scope, &jobs, &error), 0);
    for (size_t i = 0; i < jobs.count; i++)
        buffer_printf(&listed, "%s %s %s;", jobs.items[i].id, jobs.items[i].host,
                      jobs.items[i].command);
    assert_string_equal(buffer_text(&listed), expected);
}

static void a_job_on_a_host_that_shares_the_prefix_counts_while_it_is_touched(void **state)
{
    touched_record = "running/fit@me@there@AAAAAA";
    add_record(state, touched_record);
    add_record(state, "running/old@crashed@AAAAAA");
    expect_jobs(state, RUNNING_UNDER_PREFIX, "fit me@there train.py;");
    expect_jobs(state, RUNNING_ON_THIS_HOST, "");
    assert_int_equal(access("running/old@crashed@AAAAAA", F_OK), 0);
    touched_record = NULL;
    expect_jobs(state, RUNNING_UNDER_PREFIX, "");
}

static void a_record_from_before_a_reboot_is_removed(void **state)
{
    add_record(state, "running/fit@here@AAAAAA");
    expect_jobs(state, RUNNING_ON_THIS_HOST, "");
    assert_int_equal(access(RUNNING_FOLDER, F_OK), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_job_on_a_host_that_shares_the_prefix_counts_while_it_is_touched),
        scratch_test(a_record_from_before_a_reboot_is_removed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
