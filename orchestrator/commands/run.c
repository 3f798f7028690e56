/* run: once, or with --repeat and --duration as a soak. */
#include <inttypes.h>

#include "analysis/soak.h"
#include "base/console.h"
#include "base/output_queue.h"
#include "commands/pipeline.h"
#include "common/clock.h"
#include "common/text.h"
#include "logs/job_outcome.h"
#include "model/wording.h"
#include "report/terminal.h"

enum {
    MAX_REPEATS = 1000000000,
    RESULTS_KEPT = 100, /* for the JSON's `runs`; all are stored */
    LINES_AT_FIRST = 10,
    SECONDS_BETWEEN_LINES = 30,
    HOPELESS_ROUNDS = 5,
};

/* Zero where there is no such limit. */
struct soak_limits {
    uint64_t repeats;
    double seconds;
};

struct progress {
    struct invocation *invocation;
    struct soak soak;
    uint64_t round;
    size_t failures;
    bool has_finished_one; /* in this round */
    bool shows_round;
    double began;
};

static int soak_read_limits(const struct invocation *invocation, struct soak_limits *limits,
                            struct error *error)
{
    const char *repeats = option(invocation, OPTION_REPEAT);
    *limits = (struct soak_limits){0};
    if (repeats && (!text_to_number(repeats, MAX_REPEATS, &limits->repeats) || !limits->repeats))
        return error_set(error, "--repeat takes a whole number from 1, not \"%s\"", repeats);
    return option_seconds(invocation, OPTION_DURATION, &limits->seconds, error);
}

static void note_result(const struct progress *progress, const struct result *result)
{
    AUTO_FREE char *outcome = describe_outcome(result);
    long seconds = (long)(clock_seconds() - progress->began);
    console_note(progress->shows_round || (!result->passed && progress->failures <= LINES_AT_FIRST)
                     ? VERBOSITY_NORMAL
                     : VERBOSITY_VERBOSE,
                 "repeat %-5" PRIu64 " %ld:%02ld:%02ld %s %s: %s", progress->round, seconds / 3600,
                 seconds / 60 % 60, seconds % 60, outcome_label(result_outcome(result)), result->id,
                 outcome);
}

/* Every repeat logs the same set-up, and hours of that from every rank would fill the disk. */
static void drop_nccl_logs(const struct operation *operation, const struct result *result)
{
    AUTO_FREE char *runs = state_path(operation->state, "runs");
    for (size_t rank = 0; rank < result->process_hosts.count; rank++) {
        AUTO_FREE char *path = xformat("%s/%s/" NCCL_LOG_NAME, runs, result->id, (unsigned)rank,
                                       result->process_hosts.items[rank]);
        output_queue_remove_file(path);
    }
}

static void repeat_run(struct progress *progress, const struct run *run)
{
    struct invocation *invocation = progress->invocation;
    struct results *results = &invocation->results;
    size_t kept = results->count;
    size_t known = invocation->findings.count;
    measure_run(&invocation->operation, run, results);
    bool is_routine = progress->round > 1 && invocation->findings.count == known;
    soak_thin_findings(&invocation->findings, known);
    for (size_t i = kept; i < results->count; i++) {
        struct result *result = &results->items[i];
        bool is_cut_short = fleet_signal(invocation->operation.fleet) && !result->complete;
        if (!is_cut_short) {
            soak_add(&progress->soak, result);
            progress->failures += !result->passed;
            progress->has_finished_one |= result->complete;
            note_result(progress, result);
        }
        if (is_routine && result->passed)
            drop_nccl_logs(&invocation->operation, result);
        /* The first failure is always kept, since the exit status follows from the results. */
        if (!is_cut_short && (kept < RESULTS_KEPT || (!result->passed && progress->failures == 1)))
            results->items[kept++] = *result;
        else
            result_release(result);
    }
    results->count = kept;
}

static bool do_round(struct progress *progress, const struct run *const *runs, size_t count)
{
    progress->has_finished_one = false;
    for (size_t i = 0; i < count; i++) {
        if (!invocation_all_usable(progress->invocation,
                                   progress->soak.count ? "the other repeats" : "the runs"))
            return false;
        repeat_run(progress, runs[i]);
    }
    return progress->soak.count > 0;
}

/* Does the runs in turn until a limit, a signal or a lost host, and then gives the percentiles. */
static void soak_runs(struct invocation *invocation, const struct run *const *runs, size_t count,
                      const struct soak_limits *limits)
{
    struct progress progress = {.invocation = invocation, .began = clock_seconds()};
    invocation->results.is_brief = true;
    double last_shown = progress.began;
    int fruitless = 0;
    bool goes_on = true;
    while (goes_on) {
        progress.shows_round = ++progress.round <= LINES_AT_FIRST ||
                               clock_seconds() - last_shown >= SECONDS_BETWEEN_LINES;
        last_shown = progress.shows_round ? clock_seconds() : last_shown;
        goes_on = do_round(&progress, runs, count) && progress.round != limits->repeats &&
                  (limits->seconds == 0 || clock_seconds() - progress.began < limits->seconds);
        fruitless = progress.has_finished_one ? 0 : fruitless + 1;
        if (goes_on && fruitless == HOPELESS_ROUNDS) {
            findings_add(&invocation->findings, SEVERITY_NOTE, FINDING_SOAK_STOPPED, NULL,
                         "fix the errors first",
                         "the soak was stopped, since no run finished in %d repeats in a row",
                         fruitless);
            goes_on = false;
        }
    }
    json_t *summary = soak_to_json(&progress.soak);
    terminal_soak(summary);
    json_object_set_new(invocation->extra, "soak", summary);
    soak_release(&progress.soak);
}

static void refuse_empty_pass(struct invocation *invocation)
{
    if (!invocation->results.count && !findings_have_error(&invocation->findings) &&
        !fleet_signal(invocation->operation.fleet))
        findings_add(&invocation->findings, SEVERITY_ERROR, FINDING_RUN_SKIPPED, NULL,
                     "select a host that some run uses", "nothing was measured");
}

void invocation_do_runs(struct invocation *invocation, const struct run *const *runs, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!invocation_all_usable(invocation, i ? "the other runs" : "the runs"))
            return;
        measure_run(&invocation->operation, runs[i], &invocation->results);
    }
    refuse_empty_pass(invocation);
}

int command_run(struct invocation *invocation, struct error *error)
{
    const struct string_list *names = &invocation->options.operands;
    const struct cluster *cluster = invocation->cluster;
    size_t count = names->count ? names->count : cluster->run_count;
    AUTO_FREE const struct run **runs = xcalloc(count, sizeof(*runs));
    struct soak_limits limits;
    if (soak_read_limits(invocation, &limits, error) < 0)
        return -1;
    for (size_t i = 0; i < count; i++) {
        runs[i] =
            names->count ? cluster_find_run(cluster, names->items[i], error) : &cluster->runs[i];
        if (!runs[i])
            return -1;
    }
    int result = pipeline_run(invocation, PIPELINE_MEASURE, error);
    if (result)
        return result;
    if (limits.repeats || limits.seconds > 0) {
        soak_runs(invocation, runs, count, &limits);
        refuse_empty_pass(invocation);
    } else {
        invocation_do_runs(invocation, runs, count);
    }
    return 0;
}
