#include "common/text.h"
#include "expected_findings.h"
#include "logs/job_outcome.h"
#include "simulation.h"
#include "unit.h"

#define C10D(name) name " (torch/distributed/distributed_c10d.py:3014)\nstep (train.py:31)\n"
#define TIMER "hrtimer_nanosleep"

/* By a letter. Capitals wait for other ranks. */
static const struct conduct conducts[128] = {
    ['G'] = {.silent_milliseconds = 400},
    ['A'] = {.frame = C10D("all_reduce")},
    ['B'] = {.frame = C10D("broadcast")},
    ['N'] = {.spins = true, .has_spinning_thread = true},
    ['K'] = {.spins = true, .gpu_use = 100},
    ['I'] = {.spins = true, .gpu_use = -1, .is_unconnected = true},
    ['J'] = {.spins = true, .gpu_use = 100, .frame = C10D("new_group")},
    ['O'] = {.silent_milliseconds = 600000},
    ['U'] = {.unanswered = "10.0.0.2"},
    ['V'] = {.unanswered = "10.0.0.1"},
    ['t'] = {.state = 'T'},
    ['d'] = {.state = 'D', .waits_in = "rpc_wait_bit_killable"},
    ['x'] = {.state = 'X'},
    ['s'] = {.waits_in = TIMER},
    ['o'] = {.waits_in = TIMER, .silent_milliseconds = 600000},
    ['r'] = {.spins = true},
    ['l'] = {.silent_milliseconds = 500},
    ['q'] = {.frame = "wait (threading.py:355)\nget (queue.py:171)\nload (data.py:9)\n"},
    ['P'] = {.waits_in = "wait_woken", .frame = "pass_on (ring.py:10)\n"},
    ['Q'] = {.waits_in = "wait_woken", .frame = "begin (ring.py:9)\n"},
    ['p'] = {.waits_in = TIMER, .frame = "load (ring.py:8)\n"},
    ['i'] = {.gpu_use = -1},
    ['j'] = {.spins = true, .gpu_use = -1},
    ['c'] = {.spins = true, .gpu_use = -1, .frame = "compile_fx (compile_fx.py:9)\n"},
    ['k'] = {.spins = true, .computes = true, .gpu_use = -1},
    ['u'] = {.gpu_use = -1, .frame = "wait (threading.py:355)\ncompile_fx (compile_fx.py:9)\n"},
    ['L'] = {.spins = true, .gpu_use = 100, .rdma_sent = 1 << 20},
    ['M'] = {.spins = true, .gpu_use = 100, .rdma_sent = 1 << 30},
    ['w'] = {.writes = true},
    ['W'] = {.spins = true, .writes = true},
    ['F'] = {.silent_milliseconds = 4500},
    ['e'] = {.spins = true, .gpu_use = 100, .gpu_memory_use = 40},
    ['1'] = {.sends_every = 1},
    ['9'] = {.sends_every = 9, .waits_in = TIMER},
};

static struct live_job *watched(const char *layout, const char *letters, enum comm_library library,
                                enum live_purpose purpose)
{
    const struct conduct *by_rank[10];
    for (size_t i = 0; letters[i]; i++)
        by_rank[i] = &conducts[(int)letters[i]];
    struct live_job *job = simulate_layout(layout, (uint32_t)strlen(letters), false);
    simulate_watch(job, library, purpose, by_rank);
    return job;
}

static void assert_checked(struct live_job *job, const char *expected, const char *words)
{
    AUTO(findings) findings = {0};
    live_job_conclude(job);
    live_job_check(job, &(struct live_report){.severity = SEVERITY_ERROR}, &findings);
    json_decref(live_job_summary(job));
    assert_findings(&findings, expected, words);
    live_job_destroy(job);
}

struct example {
    const char *letters;
    const char *expected;
    const char *words;
};

static void assert_examples(enum comm_library library, const struct example *examples, size_t count)
{
    for (const struct example *next = examples; next < examples + count; next++) {
        AUTO_FREE char *layout = xstrndup("0|1|2|3|4|5", 2 * strlen(next->letters) - 1);
        assert_checked(watched(layout, next->letters, library, LIVE_DIAGNOSIS), next->expected,
                       next->words);
    }
}

static void gloos_ranks_sleep_while_they_wait(UNUSED void **state)
{
    static const struct example examples[] = {
        {"GGtG", "error hang[c]",
         "rank 2 is stopped by a signal or a debugger (python, process 102); 3 other"},
        {"stdG", "error hang[b]", "`kill -CONT 101`"},
        {"GdGG", "error hang[b]", "stuck in the kernel (python, process 101, in rpc_wait"},
        {"GGGs", "error hang[d]", "rank 3 is asleep (python, process 103, in " TIMER ")"},
        {"rGGG", "error hang[a]", "rank 0 is spinning"},
        {"Gr", "error hang[b]", "rank 1 is spinning"},
        {"sssG", "error hang[abc]", "the same holds for 2 more"},
        {"GxGG", "error hang[b]", "rank 1 is gone"},
        {"AAqA", "error hang[c]", "at wait, called by load (data.py:9)"},
        {"GlGG", "error hang[b]", "rank 1 is asleep"},
        {"ABAA", "error collective-mismatch[b]", "at broadcast, called by step (train.py:31)"},
        {"UVUG", "error hang[b]", "gets no answer"},
        {"GGUG", "error hang[bc]", "either's fault"},
        {"xxGx", "error collective-mismatch[c]", "3 other ranks had ended"},
        {"AAAA", "error hang[]", "none stands out"},
        {"GGGG", "error hang[]", "none stands out"},
    };
    assert_examples(LIBRARY_GLOO, examples, COUNT_OF(examples));
}

static void nccls_ranks_spin_while_they_wait(UNUSED void **state)
{
    static const struct example examples[] = {
        {"NNGN", "error hang[c]", "rank 2 is asleep"},
        {"NrNN", "error hang[b]", "rank 1 is spinning"},
        {"KKKi", "error hang[d]", "its GPU idle (GPU 0, 0% at 120 of 700 W)"},
        {"jKKK", "error hang[a]", "rank 0 is spinning"},
        {"iKii", "error hang[acd]", "rank 0 is asleep"},
        {"IIiI", "error hang[c]", "rank 2 is asleep"},
        {"KKKK", "error hang[]", "its GPU waiting in a kernel"},
        {"LLLL", "error hang[]", "its GPU waiting in a kernel"},
        {"MMMM", "", ""},
        {"kkik", "unknown progress-unknown[]", "no rank is seen to wait"},
        {"iiki", "error hang[c]", "rank 2 is spinning"},
        {"kKKK", "error hang[a]", "rank 0 is spinning"},
        {"ccuc", "unknown progress-unknown[]", "no rank is seen to wait"},
    };
    assert_examples(LIBRARY_NCCL, examples, COUNT_OF(examples));
}

static void with_another_library_the_odd_rank_is_named(UNUSED void **state)
{
    static const struct example examples[] = {{"QPPPpP", "error hang[e]", "rank 4 is asleep"},
                                              {"PPQP", "error hang[c]", "at begin (ring.py:9)"}};
    assert_examples(LIBRARY_UNKNOWN, examples, COUNT_OF(examples));
}

static void work_raises_no_alarm_and_quiet_is_no_pass(UNUSED void **state)
{
    static const struct example examples[] = {
        {"1111", "", ""},
        {"9919", "", ""},
        {"eeee", "", ""},
        {"GwGG", "unknown progress-unknown[b]", "rank 1 is at work while others stand still"},
        {"eKKK", "unknown progress-unknown[a]", "its GPU at work"},
        {"111s", "unknown progress-unknown[d]", "rank 3 stands still while others are at work"},
        {"ssss", "unknown progress-unknown[]", "no rank is seen to wait"},
        {"rsrr", "unknown progress-unknown[]", "no rank is seen to wait"},
        {"xxxx", "unknown progress-unknown[]", "ended while it was watched"},
    };
    assert_examples(LIBRARY_GLOO, examples, COUNT_OF(examples));
    assert_checked(watched("0123", "NNrN", LIBRARY_NCCL, LIVE_DIAGNOSIS),
                   "unknown progress-unknown[]", "cannot be seen from outside");
}

static void it_watches_no_longer_than_it_must(UNUSED void **state)
{
    static const struct {
        const char *letters;
        enum live_purpose purpose;
        unsigned rounds;
    } cases[] = {{"11", LIVE_DIAGNOSIS, 2}, {"Gt", LIVE_DIAGNOSIS, 2}, {"Gs", LIVE_DIAGNOSIS, 10},
                 {"Oo", LIVE_DIAGNOSIS, 3}, {"11", LIVE_ENDING, 1},    {"ss", LIVE_ENDING, 2},
                 {"Gs", LIVE_ENDING, 10},   {"99", LIVE_TIME_LIMIT, 9}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct live_job *job = watched("0|1", cases[i].letters, LIBRARY_GLOO, cases[i].purpose);
        assert_int_equal(live_job_rounds(job), cases[i].rounds);
        live_job_destroy(job);
    }
}

static void a_job_that_hangs_in_its_set_up_is_watched_before_it_ends(UNUSED void **state)
{
    assert_checked(watched("0|1|2|3", "IIiI", LIBRARY_NCCL, LIVE_ENDING), "error hang[c]",
                   "rank 2 is asleep");
}

static void slow_logins_shorten_the_watch_only_after_silence(UNUSED void **state)
{
    static const unsigned cases[][2] = {{'F', 6}, {'G', 10}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct conduct *by_rank[] = {&conducts[cases[i][0]], &conducts[cases[i][0]]};
        struct live_job *job = simulate_layout("0|1", 2, false);
        job->login_seconds = 4;
        simulate_watch(job, LIBRARY_GLOO, LIVE_DIAGNOSIS, by_rank);
        assert_int_equal(live_job_rounds(job), cases[i][1]);
        live_job_destroy(job);
    }
}

static void busy_threads_do_not_hide_a_missing_rank(UNUSED void **state)
{
    assert_checked(watched("0||2", "WWW", LIBRARY_NCCL, LIVE_DIAGNOSIS), "error hang[b]",
                   "rank 1 is gone");
}

static void a_missing_rank_is_traced_to_its_host(UNUSED void **state)
{
    static const char *const cases[][4] = {
        {"01|2-", "GGGG", "error hang[b]", "rank 3 is gone"},
        {"0||2|3", "GGGG", "error hang[b]", "rank 1 is gone"},
        {"|0||2|3|", "GGGG", "error hang[c]", "rank 1 is gone"},
        {"|3|2|0|*", "GGGG", "error hang[e]", "rank 1 is gone; 3 other"},
        {"01|?||45", "GGGGGG", "error hang[b]", "rank 2 is on a host that did not answer"},
        {"0|1|2||", "GGGG", "error hang[]", "on one of d,e"},
        {"0|1|2", "GGGG", "error hang[]", "perhaps for the 1 on other hosts"},
        {"0|1|2|", "1111", "", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_checked(watched(cases[i][0], cases[i][1], LIBRARY_GLOO, LIVE_DIAGNOSIS), cases[i][2],
                       cases[i][3]);
}

static void ras_is_asked_only_of_a_stalled_job_past_its_set_up(UNUSED void **state)
{
    static const char *const safe[] = {"KKKK", "KiKK", "KtKK"};
    static const char *const unsafe[] = {"eeee", "eKKK", "IIII", "IIiI",
                                         "KjKK", "KJKK", "NNNN", "iiii"};
    for (size_t i = 0; i < COUNT_OF(safe) + COUNT_OF(unsafe); i++) {
        const char *letters = i < COUNT_OF(safe) ? safe[i] : unsafe[i - COUNT_OF(safe)];
        struct live_job *job = watched("0|1|2|3", letters, LIBRARY_NCCL, LIVE_DIAGNOSIS);
        if (live_job_can_take_ras(job) != (i < COUNT_OF(safe)))
            fail_msg("wrong for %s", letters);
        live_job_destroy(job);
    }
}

static struct live_job *told_by_ras(const char *first, const char *second)
{
    struct live_job *job = watched("0|1|2|3", "KKKK", LIBRARY_NCCL, LIVE_DIAGNOSIS);
    assert_false(live_job_has_sure_culprit(job));
    live_job_take_answer(job, job->hosts,
                         &(struct frame){ASK_NCCL_STATUS, 0, first, strlen(first)});
    live_job_take_answer(job, job->hosts,
                         &(struct frame){ASK_NCCL_STATUS, 0, second, strlen(second)});
    return job;
}

#define STATUS "NCCL version 2.28.9 compiled with CUDA 13.0\n\nJob summary\n\nErrors\n======\n\n"
#define COUNTS(most, one)                                                                          \
    STATUS "Warnings\n========\n\n#0-0 (e7181d759b20f8d2) MISMATCH\n"                              \
           "  Communicator ranks have different AllReduce operation counts\n"                      \
           "  3 ranks have launched up to operation " most "\n"                                    \
           "  Rank 2 has launched up to operation " one                                            \
           " -- GPU 0 managed by process 102 on node 10.0.0.3\n"
#define MISSING(processes)                                                                         \
    STATUS "INCOMPLETE\n  Missing communicator data from some job processes\n" processes
#define PROCESS(rank, host) "  Process 10" #rank " on node 10.0.0." #host " managing GPU 0\n"

static void nccls_status_names_a_rank_that_is_cut_off_or_behind(UNUSED void **state)
{
    assert_checked(told_by_ras(COUNTS("31", "30"), COUNTS("31", "30")), "error hang[c]",
                   "rank 2 never joined");
    assert_checked(told_by_ras(COUNTS("31", "30"), COUNTS("41", "40")), "", "");
    assert_checked(
        told_by_ras(MISSING(PROCESS(0, 1) PROCESS(2, 3) PROCESS(3, 4)), MISSING(PROCESS(1, 2))),
        "error hang[b]", "rank 1 did not answer NCCL's RAS");
    assert_checked(told_by_ras(COUNTS("31", "30"), MISSING(PROCESS(1, 2))), "error hang[c]",
                   "rank 2");
    assert_checked(told_by_ras(MISSING(PROCESS(1, 2)), COUNTS("31", "30")), "error hang[c]",
                   "rank 2");
}

static void a_failed_gpu_is_the_cause_and_a_link_only_for_want_of_another(UNUSED void **state)
{
    static const struct {
        const char *letters;
        enum trouble_kind kind;
        const char *expected;
    } cases[] = {{"KKKi", TROUBLE_GPU_FAILED, "error hang[b], warning device-trouble[b]"},
                 {"KKKi", TROUBLE_LINK_DOWN, "error hang[d], warning device-trouble[b]"},
                 {"KKKK", TROUBLE_LINK_DOWN, "error hang[b], warning device-trouble[b]"},
                 {"KKKK", TROUBLE_GPU_ERROR, "error hang[], warning device-trouble[b]"},
                 {"eeee", TROUBLE_LINK_DOWN, "warning device-trouble[b]"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct live_job *job = watched("0|1|2|3", cases[i].letters, LIBRARY_NCCL, LIVE_DIAGNOSIS);
        live_host_add_trouble(&job->hosts[1], cases[i].kind, "it \033[31mbroke");
        assert_checked(job, cases[i].expected, "it broke");
    }
}

static void ranks_are_sorted_into_jobs(UNUSED void **state)
{
    AUTO(found_jobs) all = found_jobs_begin(2, false);
    for (uint32_t host = 0; host < 2; host++) {
        AUTO(buffer) answer = host_answer((char)('a' + host), false);
        AUTO(string_list) names = {0};
        string_list_add(&names, "solo");
        const char *meeting = host ? "10.0.0.1" : "localhost";
        add_found_rank(&answer, (struct rank_identity){"srun", "step", .rank = host, 2},
                       (struct rank_process){.pid = 7});
        add_found_rank(&answer, (struct rank_identity){"torchrun", "fit", meeting, .rank = host, 2},
                       (struct rank_process){8, 60, 3, .outer_job = "step"});
        add_found_rank(&answer, (struct rank_identity){"torchrun", "fit", meeting, .rank = host, 2},
                       (struct rank_process){5, 9000, .connections = 0});
        for (uint32_t rank = 0; rank < 2; rank++)
            add_found_rank(
                &answer,
                (struct rank_identity){"torchrun", "own", "127.0.0.1", names, rank, 2, rank, 2},
                (struct rank_process){.pid = 20 + rank});
        add_found_rank(&answer, (struct rank_identity){"srun", "huge", .size = UINT32_MAX},
                       (struct rank_process){.pid = 9});
        all.hosts[host].name = host ? "b" : "a";
        found_jobs_take(&all, host, &answer);
    }
    found_jobs_end(&all);
    AUTO(buffer) seen = {0};
    for (const struct live_job *job = all.jobs; job < all.jobs + all.job_count; job++)
        buffer_printf(&seen, "%s:%u+%u/%zu ", job->key, job->ranks[0].pid, job->ranks[1].pid,
                      job->rank_count);
    assert_string_equal(seen.data, "fit:8+8/2 own:20+21/2 own:20+21/2 ");
    assert_string_equal(all.jobs[1].names.items[0], "a/20");
    assert_string_equal(all.jobs[2].names.items[0], "b/20");
}

static void our_own_job_is_called_hung_only_if_it_stood_still(UNUSED void **state)
{
    static const struct {
        const char *letters;
        enum job_ending ending;
        const char *expected;
        const char *words;
    } cases[] = {
        {"11", JOB_TIMED_OUT, "error time-limit[]", "still at work when its 30 s were up"},
        {"Gw", JOB_TIMED_OUT, "error time-limit[]", "raise the timeout"},
        {"rr", JOB_TIMED_OUT, "error time-limit[]", "could not be seen"},
        {"Gs", JOB_TIMED_OUT, "error hang[b]", "`tail 'my logs/rank1.b.log'`"},
        {"Gt", JOB_TIMED_OUT, "error hang[b]", "`pgrep "},
        {"Gd", JOB_TIMED_OUT, "error hang[b]", "`sudo dmesg "},
        {"GG", JOB_TIMED_OUT, "error hang[ab]", "no rank stands out: rank 0 is asleep"},
        {"Gs", JOB_CUT_SHORT, "warning hang[b]", "then interrupted"},
        {"11", JOB_CUT_SHORT, "", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        enum live_purpose purpose =
            cases[i].ending == JOB_TIMED_OUT ? LIVE_TIME_LIMIT : LIVE_ENDING;
        AUTO(job_outcome) outcome = {cases[i].ending,
                                     30,
                                     .ranks = xcalloc(2, sizeof(*outcome.ranks)),
                                     .rank_count = 2,
                                     .log = job_log_create(true),
                                     .snapshot =
                                         watched("0|1", cases[i].letters, LIBRARY_GLOO, purpose)};
        AUTO(findings) findings = {0};
        text_split("a b", " ", &outcome.hosts);
        outcome.ranks[0].host = "a";
        outcome.ranks[1].host = "b";
        live_job_conclude(outcome.snapshot);
        job_diagnose(&outcome, "my logs", &findings);
        assert_findings(&findings, cases[i].expected, cases[i].words);
    }
}

static struct buffer noise(uint64_t *seed)
{
    struct buffer bytes = {0};
    for (uint64_t left = random_below(seed, 160); left; left--)
        buffer_append_char(&bytes, (char)(random_below(seed, 3) ? 0 : random_below(seed, 256)));
    return bytes;
}

static void whatever_a_host_sends_gives_a_verdict(UNUSED void **state)
{
    for (uint64_t turn = 0, seed = 1; turn < 500; turn++) {
        struct live_job *job = simulate_layout("01|2-|", 5, false);
        job->stall_timeout = 3;
        for (int i = 0; i < 60; i++) {
            AUTO(buffer) bytes = noise(&seed);
            struct frame frame = {(uint8_t)random_below(&seed, FOUND_RANKS),
                                  100 + (uint32_t)random_below(&seed, 4), buffer_text(&bytes),
                                  bytes.size};
            struct live_host *host = &job->hosts[random_below(&seed, 2)];
            live_job_take_sample(job, host, &frame, i);
            live_job_take_answer(job, host, &frame);
            free(live_rank_sample(job->ranks));
        }
        AUTO(findings) findings = {0};
        AUTO(buffer) text = {0};
        live_job_conclude(job);
        live_job_check(job, &(struct live_report){.severity = SEVERITY_ERROR}, &findings);
        live_job_describe(job, &text);
        json_auto_t *summary = live_job_summary(job);
        assert_true(findings.count || live_job_state(job) == LIVE_PROGRESS);
        assert_non_null(json_object_get(summary, "groups"));
        assert_null(strchr(text.data, '\033'));
        live_job_destroy(job);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gloos_ranks_sleep_while_they_wait),
        cmocka_unit_test(nccls_ranks_spin_while_they_wait),
        cmocka_unit_test(with_another_library_the_odd_rank_is_named),
        cmocka_unit_test(work_raises_no_alarm_and_quiet_is_no_pass),
        cmocka_unit_test(it_watches_no_longer_than_it_must),
        cmocka_unit_test(a_job_that_hangs_in_its_set_up_is_watched_before_it_ends),
        cmocka_unit_test(slow_logins_shorten_the_watch_only_after_silence),
        cmocka_unit_test(busy_threads_do_not_hide_a_missing_rank),
        cmocka_unit_test(a_missing_rank_is_traced_to_its_host),
        cmocka_unit_test(ras_is_asked_only_of_a_stalled_job_past_its_set_up),
        cmocka_unit_test(nccls_status_names_a_rank_that_is_cut_off_or_behind),
        cmocka_unit_test(a_failed_gpu_is_the_cause_and_a_link_only_for_want_of_another),
        cmocka_unit_test(whatever_a_host_sends_gives_a_verdict),
        cmocka_unit_test(ranks_are_sorted_into_jobs),
        cmocka_unit_test(our_own_job_is_called_hung_only_if_it_stood_still),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
