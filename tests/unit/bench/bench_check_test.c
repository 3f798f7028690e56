#include "unit.h"

#include <stdlib.h>

#include "remote/bench/check.h"

enum {
    RANKS = 3,
};

/* Ranks that share one process's memory, so that a test can play the collective with memcpy. */
struct job {
    struct engine engine;
    struct shape shape;
    struct pattern patterns[RANKS];
    struct check checks[RANKS];
};

static int copy(UNUSED struct engine *engine, UNUSED int slot, char *target, const char *source,
                size_t bytes, UNUSED struct error *error)
{
    memcpy(target, source, bytes);
    return 0;
}

static const char *read_memory(UNUSED struct engine *engine, UNUSED int slot, const char *source,
                               size_t bytes, UNUSED struct error *error)
{
    assert_true(bytes <= ENGINE_READ_LIMIT);
    return source;
}

static void job_prepare(struct job *job, enum collective collective, size_t count)
{
    static const struct engine_operations operations = {
        .write = copy, .copy = copy, .read = read_memory};
    *job = (struct job){
        .engine.operations = &operations,
        .shape = {.collective = collective, .datatype = DATATYPE_FLOAT, .root = 1, .ranks = RANKS},
    };
    job->shape.count = count;
    for (int rank = 0; rank < RANKS; rank++) {
        struct error error;
        job->checks[rank] = (struct check){
            .engine = &job->engine,
            .rank = rank,
            .shape = &job->shape,
            .pattern = &job->patterns[rank],
            .buffers = {xcalloc(1, shape_send_bytes(&job->shape)),
                        xcalloc(1, shape_receive_bytes(&job->shape))},
            .round = 5,
        };
        assert_int_equal(check_prepare(&job->checks[rank], &error), 0);
    }
}

static void job_release(struct job *job)
{
    for (int rank = 0; rank < RANKS; rank++) {
        pattern_release(&job->patterns[rank]);
        free(job->checks[rank].buffers.send);
        free(job->checks[rank].buffers.receive);
    }
}

static void deliver(struct job *job, int from, int from_block, int to, int to_block)
{
    size_t bytes = shape_block_bytes(&job->shape);
    memcpy(job->checks[to].buffers.receive + (size_t)to_block * bytes,
           job->checks[from].buffers.send + (size_t)from_block * bytes, bytes);
}

static uint64_t wrong_at(struct job *job, int rank)
{
    struct error error;
    uint64_t wrong = 0;
    assert_int_equal(check_verify(&job->checks[rank], &wrong, &error), 0);
    return wrong;
}

static void every_element_that_nobody_wrote_is_wrong(UNUSED void **state)
{
    struct job job;
    job_prepare(&job, COLLECTIVE_ALL_GATHER, 2 * PATTERN_PERIOD + 6);
    assert_int_equal(wrong_at(&job, 0), RANKS * job.shape.count);
    job_release(&job);
}

static void one_flipped_bit_is_found_past_the_first_read(UNUSED void **state)
{
    struct job job;
    struct error error;
    job_prepare(&job, COLLECTIVE_BROADCAST, ENGINE_READ_LIMIT / sizeof(float) + 77);
    deliver(&job, 1, 0, 2, 0);
    assert_int_equal(wrong_at(&job, 2), 0);
    assert_int_equal(check_corrupt(&job.checks[2], &error), 0);
    assert_int_equal(wrong_at(&job, 2), 1);
    job_release(&job);
}

static void data_from_another_rank_block_or_round_is_wrong(UNUSED void **state)
{
    struct job job;
    job_prepare(&job, COLLECTIVE_ALLTOALL, 100);
    for (int from = 0; from < RANKS; from++)
        deliver(&job, from, 2, 2, from);
    assert_int_equal(wrong_at(&job, 2), 0);
    deliver(&job, 1, 2, 2, 0);
    assert_int_equal(wrong_at(&job, 2), 100);
    deliver(&job, 0, 1, 2, 0);
    assert_int_equal(wrong_at(&job, 2), 100);
    job.checks[2].round++;
    assert_int_equal(wrong_at(&job, 2), 300);
    job_release(&job);
}

static void reduce_has_a_result_only_at_its_root(UNUSED void **state)
{
    struct job job;
    job_prepare(&job, COLLECTIVE_REDUCE, 10);
    assert_int_equal(wrong_at(&job, 0), 0);
    assert_int_equal(wrong_at(&job, 1), 10);
    job_release(&job);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_element_that_nobody_wrote_is_wrong),
        cmocka_unit_test(one_flipped_bit_is_found_past_the_first_read),
        cmocka_unit_test(data_from_another_rank_block_or_round_is_wrong),
        cmocka_unit_test(reduce_has_a_result_only_at_its_root),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
