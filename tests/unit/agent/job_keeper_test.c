/* The parts of a keeper that need no job: its referee, and its logs. */
#include <sys/stat.h>

#include "remote/agent/keeper/host_log.h"
#include "remote/agent/keeper/referee.h"
#include "scratch.h"

static const struct rank_exit well = {0};
static const struct rank_exit badly = {.status = 1};
static const struct rank_exit as_told = {.status = 143, .told_to_stop = true};

static struct referee of_two_ranks(void)
{
    return (struct referee){2, .blamed = NO_HOST};
}

static void success_needs_every_rank_whatever_mpirun_says(UNUSED void **state)
{
    struct referee referee = of_two_ranks();
    referee_rank_ended(&referee, 0, well, 1);
    referee_launcher_ended(&referee, 0, 0, true, 2);
    assert_int_equal(referee_decide(&referee, 3), KEPT_RUNNING);
    assert_int_equal(referee_decide(&referee, 60), KEPT_FAILED);
    referee_rank_ended(&referee, 1, well, 3);
    assert_int_equal(referee_decide(&referee, 3), KEPT_SUCCEEDED);
}

static void a_failed_rank_ends_the_job_though_mpirun_hangs(UNUSED void **state)
{
    struct referee referee = of_two_ranks();
    referee_rank_ended(&referee, 0, as_told, 1);
    referee_rank_ended(&referee, 1, badly, 2);
    referee_stop(&referee, KEPT_STOPPED, 0, 30);
    assert_int_equal(referee_decide(&referee, 3), KEPT_RUNNING);
    assert_int_equal(referee_decide(&referee, 7), KEPT_FAILED);
    assert_int_equal(referee.blamed, 1);
}

static void a_stopped_job_has_its_time_unless_a_second_stop_gives_less(UNUSED void **state)
{
    struct referee referee = of_two_ranks();
    referee.deadline = 10;
    referee_stop(&referee, KEPT_STOPPED, 0, 30);
    referee_rank_ended(&referee, 0, as_told, 1);
    referee_stop(&referee, KEPT_STOPPED, 0, 90);
    assert_int_equal(referee_decide(&referee, 29), KEPT_RUNNING);
    assert_int_equal(referee_decide(&referee, 30), KEPT_STOPPED);
    referee_stop(&referee, KEPT_INTERRUPTED, 0, 5);
    assert_int_equal(referee_decide(&referee, 5), KEPT_STOPPED);

    referee = of_two_ranks();
    referee_stop(&referee, KEPT_DISCONNECTED, 1, 10);
    assert_int_equal(referee_decide(&referee, 10), KEPT_DISCONNECTED);
    assert_int_equal(referee.blamed, 1);
}

static void a_long_log_keeps_its_start_and_its_end(UNUSED void **state)
{
    enum {
        MIB = 1 << 20
    };
    char path[] = "rank0.10.0.0.1.log";
    struct host_log log = {.path = path};
    AUTO_FREE char *block = xcalloc(MIB, 1);
    for (int i = 0; i < 100; i++) {
        host_log_append(&log, block, MIB);
        host_log_flush(&log);
    }
    host_log_release(&log);

    static const uint64_t starts[] = {0, 64, 80, 96};
    AUTO(string_list) names = {0};
    assert_int_equal(folder_list(".", &names, &(struct error){0}), 0);
    string_list_sort_naturally(&names);
    assert_int_equal(names.count, COUNT_OF(starts));
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        uint64_t start;
        struct stat status;
        assert_int_equal(host_log_parse_name(names.items[i], &start), strlen(path));
        assert_int_equal(start, starts[i] * MIB);
        assert_int_equal(stat(names.items[i], &status), 0);
        assert_int_equal(status.st_size, (i == 3 ? 4 : 16) * MIB);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(success_needs_every_rank_whatever_mpirun_says),
        cmocka_unit_test(a_failed_rank_ends_the_job_though_mpirun_hangs),
        cmocka_unit_test(a_stopped_job_has_its_time_unless_a_second_stop_gives_less),
        scratch_test(a_long_log_keeps_its_start_and_its_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
