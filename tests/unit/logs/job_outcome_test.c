#include <signal.h>
#include <string.h>

#include "common/text.h"
#include "expected_findings.h"
#include "logs/job_outcome.h"
#include "unit.h"

/* One rank on each of a, b and c, none of which has started. */
static struct job_outcome job(enum job_ending ending, int mpirun_status)
{
    struct job_outcome outcome = {.ending = ending,
                                  .mpirun_status = mpirun_status,
                                  .seconds_allowed = 30,
                                  .ranks = xcalloc(3, sizeof(*outcome.ranks)),
                                  .rank_count = 3,
                                  .log = job_log_create(true)};
    text_split("a b c", " ", &outcome.hosts);
    return outcome;
}

static const struct log_source *print(struct job_outcome *outcome, const char *host, int rank,
                                      const char *text)
{
    struct log_source *source = job_log_add_source(outcome->log, NULL, host, rank);
    struct log_lines *lines = log_lines_create(log_source_take, source);
    log_lines_feed(lines, text, strlen(text));
    log_lines_finish(lines);
    log_source_end(source);
    return source;
}

/* Ranks end in the order of the calls. SIGTERM stands for mpirun stopping the rank. */
static void end_rank(struct job_outcome *outcome, size_t rank, int status, const char *words)
{
    size_t order = 1;
    for (size_t i = 0; i < outcome->rank_count; i++)
        order += outcome->ranks[i].end_order > 0;
    outcome->ranks[rank] = (struct rank_outcome){.host = outcome->hosts.items[rank],
                                                 .end_order = order,
                                                 .status = status,
                                                 .signal = status > 128 ? status - 128 : 0,
                                                 .told_to_stop = status == 128 + SIGTERM};
    buffer_append_text(&outcome->ranks[rank].last_words, words);
    outcome->ranks[rank].log = print(outcome, outcome->hosts.items[rank], (int)rank, words);
}

static void assert_diagnosis(struct job_outcome *outcome, const char *expected, const char *words)
{
    struct findings findings = {0};
    job_diagnose(outcome, "logs", &findings);
    assert_ids(&findings, expected, words);
    job_outcome_release(outcome);
}

static void success_needs_every_rank_whatever_mpirun_says(UNUSED void **state)
{
    for (size_t ended = 2; ended <= 3; ended++) {
        struct job_outcome outcome = job(JOB_EXITED, 0);
        for (size_t rank = 0; rank < ended; rank++)
            end_rank(&outcome, rank, 0, "");
        assert_int_equal(job_succeeded(&outcome), ended == 3);
        assert_diagnosis(&outcome, ended == 3 ? "" : "launch-failed[a]",
                         ended == 3 ? "" : "without every rank");
    }
}

static void a_rank_that_left_early_or_went_on_alone_is_named(UNUSED void **state)
{
    for (size_t finished = 1; finished <= 2; finished++) {
        struct job_outcome outcome = job(JOB_EXITED, 1);
        for (size_t rank = 0; rank < 3; rank++)
            end_rank(&outcome, rank, rank >= finished,
                     rank < finished ? ""
                                     : "RuntimeError: Connection closed by peer [10.0.0.2]:5\n");
        assert_diagnosis(&outcome, finished == 1 ? "rank-died[a]" : "collective-mismatch[c]",
                         finished == 1 ? "left the job early" : "had finished");
    }
}

static void a_missing_program_asks_for_the_deploy_that_is_due(UNUSED void **state)
{
    for (int is_due = 0; is_due <= 1; is_due++) {
        struct job_outcome outcome = job(JOB_EXITED, 127);
        struct findings findings = {0};
        outcome.is_deploy_due = is_due;
        end_rank(&outcome, 1, 127, "nccl-agent: cannot start hello: No such file or directory\n");
        job_diagnose(&outcome, "logs", &findings);
        assert_true(text_starts_with(findings.items[0].fix, is_due ? "run deploy" : "ship the"));
        assert_ids(&findings, "program-missing[b]", "hello");
        job_outcome_release(&outcome);
    }
}

static void a_rank_that_aborts_is_blamed_though_mpirun_ends_it(UNUSED void **state)
{
    for (int has_reported = 0; has_reported <= 1; has_reported++) {
        struct job_outcome outcome = job(JOB_EXITED, 1);
        buffer_append_text(&outcome.mpirun_words,
                           "MPI_ABORT was invoked on rank 2 in communicator MPI_COMM_WORLD\n");
        end_rank(&outcome, 0, 128 + SIGTERM, "");
        end_rank(&outcome, 2, 128 + SIGTERM, "bad weights\n");
        outcome.ranks[2].end_order *= (size_t)has_reported;
        assert_diagnosis(&outcome, "rank-died[c]", "rank 2 aborted the job: bad weights");
    }
}

static void a_killed_rank_is_blamed_before_those_that_noticed(UNUSED void **state)
{
    struct job_outcome outcome = job(JOB_EXITED, 1);
    end_rank(&outcome, 0, 1, "nccl-bench: the peer closed the connection\n");
    end_rank(&outcome, 1, 128 + SIGTERM, "");
    end_rank(&outcome, 2, 128 + SIGKILL, "");
    assert_diagnosis(&outcome, "rank-died[c]", "rank 2 was killed by signal 9");
}

static void a_rank_with_a_reason_is_blamed_before_an_earlier_one(UNUSED void **state)
{
    struct job_outcome outcome = job(JOB_EXITED, 1);
    end_rank(&outcome, 0, 128 + SIGABRT, "");
    end_rank(&outcome, 1, 1, "nccl-bench: out of memory\nMPI_ABORT was invoked\n-----\n");
    assert_diagnosis(&outcome, "rank-died[b]", "status 1: nccl-bench: out of memory");
}

static void of_equal_suspects_the_first_to_end_is_blamed(UNUSED void **state)
{
    struct job_outcome outcome = job(JOB_EXITED, 1);
    end_rank(&outcome, 2, 3, "starting\nbad input\n*****\n");
    end_rank(&outcome, 0, 3, "lost a peer\n");
    assert_diagnosis(&outcome, "rank-died[c]", "status 3: bad input");
}

static void a_known_symptom_names_every_host_that_has_it(UNUSED void **state)
{
    static const char words[] = "x: error while loading shared libraries: libz.so.1\nmore\n";
    struct job_outcome outcome = job(JOB_EXITED, 127);
    end_rank(&outcome, 2, 127, words);
    end_rank(&outcome, 0, 127, words);
    end_rank(&outcome, 1, 128 + SIGTERM, "");
    assert_diagnosis(&outcome, "library-missing[a,c]", "libz.so.1");
}

static void a_hang_names_the_hosts_that_were_awaited(UNUSED void **state)
{
    struct job_outcome outcome = job(JOB_TIMED_OUT, 1);
    end_rank(&outcome, 0, 0, "");
    end_rank(&outcome, 1, 128 + SIGTERM, "");
    outcome.ranks[2].host = "c";
    assert_diagnosis(&outcome, "hang[b,c]", "still running after 30 s");

    outcome = job(JOB_NEVER_STARTED, 1);
    outcome.ranks[0].host = "a";
    assert_diagnosis(&outcome, "hang[b,c]", "had not started after 30 s");
}

static void a_network_error_is_the_cause_only_if_no_rank_failed_before(UNUSED void **state)
{
    static const char timeout[] =
        "x:1:1 [0] net_ib.cc:1 NCCL WARN NET/IB : Got completion from peer "
        "1.3<9> with error 12, opcode 0, len 0, vendor err 129\n";
    for (int exits_first = 0; exits_first < 2; exits_first++) {
        struct job_outcome outcome = job(JOB_EXITED, 1);
        job_log_add_alias(outcome.log, "1.3", "c");
        if (exits_first)
            end_rank(&outcome, 2, 5, "no such dataset\n");
        end_rank(&outcome, 0, 1, timeout);
        end_rank(&outcome, 1, 1, timeout);
        if (!exits_first)
            end_rank(&outcome, 2, 1, "");
        assert_diagnosis(&outcome, exits_first ? "rank-died[c]" : "rdma-timeout[c]",
                         exits_first ? "no such dataset; 2 other ranks failed"
                                     : "a,b failed as a result");
    }
}

static void a_full_gpu_is_the_cause_though_peers_cannot_connect_to_it(UNUSED void **state)
{
    struct job_outcome outcome = job(JOB_EXITED, 1);
    print(&outcome, "a", -1,
          "WARNING: Open MPI failed to TCP connect to a peer MPI process.  This\n");
    end_rank(&outcome, 2, 1, "nccl-bench: c: its GPU has no room for two buffers of 128 MiB\n");
    assert_diagnosis(&outcome, "gpu-memory[c]", "no room for two buffers");
}

static void open_mpis_own_failures_quote_it(UNUSED void **state)
{
    struct job_outcome outcome = job(JOB_EXITED, 1);
    print(&outcome, "a", -1, "-----\nThere are not enough slots available\n");
    assert_diagnosis(&outcome, "mpi-slots[a]", "There are not enough slots available");

    outcome = job(JOB_DAEMON_FAILED, 1);
    outcome.daemon_host = "b";
    buffer_append_text(&outcome.daemon_words, "orted: not found\n");
    assert_diagnosis(&outcome, "launch-failed[b]", "orted: not found");

    outcome = job(JOB_EXITED, 1);
    buffer_append_text(&outcome.mpirun_words, "mpirun: cannot use \"HF_TOKEN=abc123\"\n");
    assert_diagnosis(&outcome, "launch-failed[a]", "HF_TOKEN=***");
}

static void open_mpi_5s_lost_daemon_or_peer_is_blamed(UNUSED void **state)
{
    struct job_outcome outcome = job(JOB_EXITED, 0);
    buffer_append_text(&outcome.mpirun_words,
                       "  Remote daemon: [prterun-a-94@0,2] on node own-name\n");
    assert_diagnosis(&outcome, "launch-failed[c]", "daemon was killed");

    outcome = job(JOB_EXITED, 14);
    end_rank(&outcome, 0, 14, "");
    end_rank(&outcome, 2, 14, "");
    outcome.ranks[1].host = outcome.hosts.items[1];
    buffer_append_text(&outcome.mpirun_words, "[a:00000] *** An error occurred in Socket closed\n");
    assert_diagnosis(&outcome, "rank-died[b]", "rank 1 was killed");
}

static void a_job_that_was_cut_short_blames_no_rank(UNUSED void **state)
{
    struct job_outcome outcome = job(JOB_CUT_SHORT, 0);
    end_rank(&outcome, 0, 1, "lost a peer\n");
    assert_diagnosis(&outcome, "", "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(success_needs_every_rank_whatever_mpirun_says),
        cmocka_unit_test(a_rank_that_left_early_or_went_on_alone_is_named),
        cmocka_unit_test(a_missing_program_asks_for_the_deploy_that_is_due),
        cmocka_unit_test(a_rank_that_aborts_is_blamed_though_mpirun_ends_it),
        cmocka_unit_test(a_killed_rank_is_blamed_before_those_that_noticed),
        cmocka_unit_test(a_rank_with_a_reason_is_blamed_before_an_earlier_one),
        cmocka_unit_test(of_equal_suspects_the_first_to_end_is_blamed),
        cmocka_unit_test(a_known_symptom_names_every_host_that_has_it),
        cmocka_unit_test(a_hang_names_the_hosts_that_were_awaited),
        cmocka_unit_test(a_network_error_is_the_cause_only_if_no_rank_failed_before),
        cmocka_unit_test(a_full_gpu_is_the_cause_though_peers_cannot_connect_to_it),
        cmocka_unit_test(open_mpis_own_failures_quote_it),
        cmocka_unit_test(open_mpi_5s_lost_daemon_or_peer_is_blamed),
        cmocka_unit_test(a_job_that_was_cut_short_blames_no_rank),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
