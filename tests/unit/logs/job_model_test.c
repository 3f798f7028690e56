/* The comparison of ranks, fed by hand, by flight-recorder dumps and by RAS replies. */
#include <stdio.h>

#include "common/buffer.h"
#include "common/files.h"
#include "logs/flight_dump.h"
#include "logs/ras.h"
#include "unit.h"

#define RANK(number) ((struct who){.rank = (number)})

/* Rank N is process 7 of host hN, whose address is 10.0.0.N. */
static struct job_model *job_of(int ranks)
{
    struct job_model *job = job_model_create();
    for (int rank = 0; rank < ranks; rank++) {
        AUTO_FREE char *host = xformat("h%d", rank);
        AUTO_FREE char *address = xformat("10.0.0.%d", rank);
        job_model_place(job, (struct who){rank, host, 7});
        job_model_add_alias(job, address, host);
    }
    return job;
}

/* Destroys the job. */
static void assert_holdup(struct job_model *job, enum job_state state, enum sign sign,
                          const char *hosts, const char *words)
{
    AUTO(holdup) holdup = job_model_compare(job);
    AUTO(findings) findings = {0};
    holdup_report(&holdup, SEVERITY_ERROR, NULL, &findings);
    assert_int_equal(holdup.sign, sign);
    assert_string_equal(job_state_name(job_model_state(job)), job_state_name(state));
    if (sign != SIGN_NONE) {
        AUTO_FREE char *named = string_list_join(&findings.items->hosts, ",");
        assert_string_equal(named, hosts);
        assert_contains(findings.items->message, words);
    }
    job_model_destroy(job);
}

/* For each rank in turn, the last operation that it enqueued and the last that it completed. */
static void reach(struct job_model *job, const char *group, const char *positions)
{
    for (int rank = 0; *positions; rank++, positions += positions[2] ? 3 : 2)
        if (*positions != '-')
            job_model_reach(job, rank,
                            &(struct position){group, positions[0] - '0', positions[1] - '0'});
}

static void positions_name_the_odd_rank_and_not_those_that_wait(UNUSED void **state)
{
    static const struct {
        const char *first;
        const char *second;
        enum job_state state;
        enum sign sign;
        const char *hosts;
        const char *words;
    } cases[] = {
        {"54 54 44 54", "", JOB_STATE_STALLED, SIGN_BEHIND, "h2",
         "rank 2 never joined operation 5 of A, and ranks 0-1,3 waited"},
        {"44 54 44 44", "", JOB_STATE_STALLED, SIGN_AHEAD, "h1", "which the others never did"},
        {"54 44 -- --", "-- 76 76 66", JOB_STATE_STALLED, SIGN_BEHIND, "h3", "operation 7 of B"},
        {"96 92 96 96", "", JOB_STATE_STALLED, SIGN_STUCK, "h1", "did not finish operation 3"},
        {"54 54 -- 54", "", JOB_STATE_UNKNOWN, SIGN_SILENT, "h2", "fell silent"},
        {"54 54 54 44", "22 22 22 32", JOB_STATE_UNKNOWN, SIGN_ELSEWHERE, "h3", "another group"},
        {"54 54 54 65", "", JOB_STATE_UNKNOWN, SIGN_ELSEWHERE, "h3", "a later operation"},
        {"54 54 54 54", "", JOB_STATE_UNKNOWN, SIGN_NONE, "", ""},
        {"55 44 55 66", "", JOB_STATE_UNKNOWN, SIGN_NONE, "", ""},
        {"54 -- -- --", "", JOB_STATE_UNKNOWN, SIGN_NONE, "", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct job_model *job = job_of(4);
        reach(job, "A", cases[i].first);
        reach(job, "B", cases[i].second);
        assert_holdup(job, cases[i].state, cases[i].sign, cases[i].hosts, cases[i].words);
    }
    struct job_model *job = job_of(4);
    job_model_allow_silence(job);
    reach(job, "A", "54 54 -- 54");
    assert_holdup(job, JOB_STATE_UNKNOWN, SIGN_NONE, "", "");
}

static void the_first_call_that_differs_names_the_few_or_a_tie(UNUSED void **state)
{
    for (int ranks = 2; ranks <= 3; ranks++) {
        struct job_model *job = job_of(ranks);
        for (int rank = 0; rank < ranks; rank++) {
            job_model_call(job, rank, &(struct call){"A", 9, rank ? "gather" : "reduce", false});
            job_model_call(job, rank, &(struct call){"A", 8, rank == 1 ? "scatter" : "sum", true});
        }
        assert_holdup(job, JOB_STATE_STALLED, SIGN_DIVERGED, ranks == 2 ? "h0,h1" : "h1",
                      ranks == 2 ? "a tie" : "called scatter as operation 8 of A");
    }
}

static void an_early_end_and_a_call_too_many_are_told_apart(UNUSED void **state)
{
    for (int finished = 1; finished <= 3; finished++) {
        struct job_model *job = job_of(4);
        for (int rank = 0; rank < 4; rank++)
            job_model_note(job, RANK(rank), rank < finished ? SIGN_FINISHED : SIGN_LOST_PEER, 0,
                           NULL);
        static const char *const hosts[] = {"", "h0", "h0,h1", "h3"};
        static const char *const words[] = {"", "left the job early", "a tie", "had finished"};
        assert_holdup(job, JOB_STATE_FAILED, finished == 3 ? SIGN_AHEAD : SIGN_LEFT,
                      hosts[finished], words[finished]);
    }
}

static void the_first_witness_is_quoted_and_a_surer_sign_wins(UNUSED void **state)
{
    for (int is_stopped = 0; is_stopped < 2; is_stopped++) {
        struct job_model *job = job_of(3);
        job_model_note(job, RANK(0), SIGN_TIMED_OUT, 20, "later");
        job_model_note(job, RANK(1), SIGN_TIMED_OUT, 10, "first");
        if (is_stopped)
            job_model_note(job, (struct who){-1, "10.0.0.0", 7}, SIGN_STOPPED, 0, "state T");
        assert_holdup(job, JOB_STATE_STALLED, is_stopped ? SIGN_STOPPED : SIGN_SILENT,
                      is_stopped ? "h0" : "h2", is_stopped ? ": state T" : ": first");
    }
}

static void recorded_dumps_name_the_sleeper_and_no_part_of_one_is_taken(UNUSED void **state)
{
    struct job_model *job = job_of(4);
    struct error error;
    for (int rank = 0; rank < 4; rank++) {
        AUTO(buffer) dump = {0};
        AUTO_FREE char *path =
            xformat(SOURCE_DIR "/tests/fuzz/corpus/flight_dump/trace_%d", rank == 2 ? 2 : 0);
        assert_int_equal(file_read(path, FLIGHT_DUMP_LIMIT, &dump, &error), 0);
        assert_true(flight_dump_is_one(dump.data, dump.size));
        for (size_t size = 0; rank == 2 && size < dump.size; size += 97)
            assert_int_equal(flight_dump_read(dump.data, size, 9, job, &error), -1);
        assert_int_equal(flight_dump_read(dump.data, dump.size, rank, job, &error), 0);
    }
    assert_holdup(job, JOB_STATE_STALLED, SIGN_BEHIND, "h2", "operation 36 of group 0");
    assert_int_equal(flight_dump_rank("7/nccl_trace_rank_12.pkl.gz"), 12);
    assert_int_equal(flight_dump_rank("7/trace"), -1);
}

static void assert_refused(const struct buffer *dump, const char *reason)
{
    struct job_model *job = job_model_create();
    struct error error;
    assert_int_equal(flight_dump_read(dump->data, dump->size, 0, job, &error), -1);
    assert_contains(error.text, reason);
    job_model_destroy(job);
}

static void a_pickle_that_is_more_than_data_or_past_a_limit_is_refused(UNUSED void **state)
{
    static const struct {
        const char *start;
        const char *repeated;
        int times;
        const char *reason;
    } cases[] = {
        {"cos\nsystem\n)R", "", 0, "more than plain data"},
        {"]q\x01h\x01", "a", 1, "refers to itself"},
        {"]", "\x85", 40, "nested"},
        {"", "(", 40, "nested"},
        {"X\xff\xff\xff\x7f", "", 0, "cut short"},
        {"Nr\xff\xff\xff\x7f", "", 0, "damaged"},
        {"(", "]", 700000, "192 MiB"},
        {"}", "", 0, "neither entries"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(buffer) dump = {0};
        buffer_printf(&dump, "\x80\x02%s", cases[i].start);
        for (int count = 0; count < cases[i].times; count++)
            buffer_append_text(&dump, cases[i].repeated);
        buffer_append_char(&dump, '.');
        assert_refused(&dump, cases[i].reason);
    }
}

#define ENTRY(sequence, retired)                                                                   \
    "{\"collective_seq_id\":" #sequence                                                            \
    ",\"process_group\":[\"0\",\"a\\\"[\"],\"retired\":" #retired                                  \
    ",\"profiling_name\":\"nccl:barrier\"}"

#define BATCH_ENTRY(name, retired)                                                                 \
    "{\"is_p2p\":true,\"process_group\":[\"1\"],\"retired\":" retired                              \
    ",\"profiling_name\":\"nccl:" name "\"}"
#define BATCH(retired)                                                                             \
    BATCH_ENTRY("send 0->1", "false")                                                              \
    "," BATCH_ENTRY("recv 0<-1", "false") "," BATCH_ENTRY("coalesced", retired)

static void a_finished_batch_of_sends_is_no_wait(UNUSED void **state)
{
    struct job_model *job = job_of(3);
    struct error error;
    for (int rank = 0; rank < 3; rank++) {
        const char *dump = rank == 1 ? "{\"entries\":[" BATCH("true") "]}"
                                     : "{\"entries\":[" BATCH("true") "," BATCH("false") "]}";
        assert_int_equal(flight_dump_read(dump, strlen(dump), rank, job, &error), 0);
    }
    assert_holdup(job, JOB_STATE_STALLED, SIGN_BEHIND, "h1", "no collective under way");
}

static void dumps_in_json_are_read_within_the_same_limits(UNUSED void **state)
{
    static const char *const refusals[][3] = {{"[", "[", "nested"},
                                              {"[", "[],", "192 MiB"},
                                              {"\"", "x", "cut short"},
                                              {"", "x", "damaged"}};
    struct job_model *job = job_of(3);
    struct error error;
    for (int rank = 0; rank < 3; rank++) {
        const char *dump = rank == 1 ? "{\"entries\":[" ENTRY(6, true) "]}"
                                     : "{\"entries\":[" ENTRY(6, true) "," ENTRY(7, false) "]}";
        assert_true(flight_dump_is_one(dump, strlen(dump)));
        assert_int_equal(flight_dump_read(dump, strlen(dump), rank, job, &error), 0);
    }
    assert_holdup(job, JOB_STATE_STALLED, SIGN_BEHIND, "h1", "operation 7 of group 0");
    const char *profile = "{\"distributedInfo\": {\"pg_config\": []}}";
    assert_false(flight_dump_is_one(profile, strlen(profile)));
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        AUTO(buffer) dump = {0};
        buffer_printf(&dump, "{\"entries\":%s", refusals[i][0]);
        for (int count = 0; count < 600000; count++)
            buffer_append_text(&dump, refusals[i][1]);
        assert_refused(&dump, refusals[i][2]);
    }
}

#define REPLY(size, rest)                                                                          \
    "Job summary\n    0   1   4   1   4   4   RUNNING  OK\n    1   1   2   1   " #size             \
    "   2   RUNNING  MISMATCH\n" rest
#define AT(host) " -- GPU 0 managed by process 7 on node 10.0.0." #host "\n"
#define MISMATCH(usual, own)                                                                       \
    REPLY(4, "#1-0 (3b) MISMATCH\n  Communicator ranks have different AllReduce operation "        \
             "counts\n  3 ranks have launched up to operation " #usual                             \
             "\n  Rank 2 has launched up to operation " #own AT(2))
#define PAIRS                                                                                      \
    REPLY(4, "#1-0 (3b) MISMATCH\n  2 ranks have not launched any operations\n  Rank 0" AT(        \
                 0) "  Rank 1" AT(1) "  2 ranks have launched up to operation 1\n  Rank 2" AT(2))
#define LACKS(host) "  Process 7 on node 10.0.0." #host " managing GPU 0\n"
#define LACKING(host) REPLY(4, "INCOMPLETE\n" LACKS(host) "Warnings\n")
#define JSON_RANK(rank, count)                                                                     \
    "{\n\"rank\": " #rank ",\n\"host\": \"10.0.0." #rank "\",\n\"pid\": 7,\n\"nvml_dev\": 0\n"     \
    "\"collective_counts\": {\"Broadcast\": 2, \"AllReduce\": " #count "}},"
#define JSON(ranks, missing)                                                                       \
    "{\"communicators\": [{\"size\": 4, \"ranks\": [" ranks "], \"missing_ranks\": [" missing      \
    "]}]}\n"
#define JSON_OF(usual, own) JSON(JSON_RANK(0, usual) JSON_RANK(1, own) JSON_RANK(2, usual), "")

static void ras_replies_show_progress_or_who_stays_out_of_step(UNUSED void **state)
{
    static const struct {
        const char *text;
        enum job_state state;
        enum sign sign;
        const char *hosts;
    } cases[] = {
        {MISMATCH(9, 8), JOB_STATE_UNKNOWN, SIGN_LAGGING, "h2"},
        {MISMATCH(9, 8) MISMATCH(9, 8), JOB_STATE_STALLED, SIGN_BEHIND, "h2"},
        {MISMATCH(5, 4) MISMATCH(8, 9) MISMATCH(8, 9), JOB_STATE_STALLED, SIGN_AHEAD, "h2"},
        {MISMATCH(9, 8) MISMATCH(19, 18), JOB_STATE_AT_WORK, SIGN_NONE, ""},
        {MISMATCH(9, 8) REPLY(4, ""), JOB_STATE_AT_WORK, SIGN_NONE, ""},
        {REPLY(4, "") REPLY(4, ""), JOB_STATE_UNKNOWN, SIGN_NONE, ""},
        {PAIRS PAIRS, JOB_STATE_STALLED, SIGN_BEHIND, "h0,h1"},
        {REPLY(2, "#1-0 (3b) INCOMPLETE\n  Rank 0" AT(3)), JOB_STATE_STALLED, SIGN_UNRESPONSIVE,
         "h3"},
        {REPLY(4, "DEAD\n" LACKS(1)) REPLY(4, "INCOMPLETE\n" LACKS(0) LACKS(2) LACKS(3)),
         JOB_STATE_STALLED, SIGN_UNRESPONSIVE, "h1"},
        {LACKING(1) REPLY(4, "Warnings\n"), JOB_STATE_UNKNOWN, SIGN_NONE, ""},
        {REPLY(4, "Warnings\n") LACKING(1), JOB_STATE_STALLED, SIGN_UNRESPONSIVE, "h1"},
        {LACKING(1) REPLY(4, ""), JOB_STATE_STALLED, SIGN_UNRESPONSIVE, "h1"},
        {LACKING(1) REPLY(4, "INCOMPLETE\nWarnings\n"), JOB_STATE_STALLED, SIGN_UNRESPONSIVE, "h1"},
        {JSON(JSON_RANK(0, 9), JSON_RANK(3, 0)) JSON_OF(9, 9) "\"timeouts_count\": 0\n",
         JOB_STATE_UNKNOWN, SIGN_NONE, ""},
        {JSON_OF(9, 8) JSON_OF(9, 8), JOB_STATE_STALLED, SIGN_BEHIND, "h1"},
        {JSON_OF(9, 9) JSON_OF(12, 12), JOB_STATE_AT_WORK, SIGN_NONE, ""},
        {JSON(JSON_RANK(0, 9), JSON_RANK(3, 0)), JOB_STATE_STALLED, SIGN_UNRESPONSIVE, "h3"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct job_model *job = job_of(4);
        struct ras_reader *reader = ras_reader_create(RAS_IN_ORDER);
        ras_reader_take_text(reader, cases[i].text);
        ras_reader_finish(reader, job);
        ras_reader_destroy(reader);
        assert_holdup(job, cases[i].state, cases[i].sign, cases[i].hosts, "rank");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(positions_name_the_odd_rank_and_not_those_that_wait),
        cmocka_unit_test(the_first_call_that_differs_names_the_few_or_a_tie),
        cmocka_unit_test(an_early_end_and_a_call_too_many_are_told_apart),
        cmocka_unit_test(the_first_witness_is_quoted_and_a_surer_sign_wins),
        cmocka_unit_test(recorded_dumps_name_the_sleeper_and_no_part_of_one_is_taken),
        cmocka_unit_test(a_pickle_that_is_more_than_data_or_past_a_limit_is_refused),
        cmocka_unit_test(a_finished_batch_of_sends_is_no_wait),
        cmocka_unit_test(dumps_in_json_are_read_within_the_same_limits),
        cmocka_unit_test(ras_replies_show_progress_or_who_stays_out_of_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
