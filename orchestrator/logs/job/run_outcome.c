#include "logs/run_outcome.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/units.h"
#include "model/wording.h"

static void blame_wrong_values(const struct result *result, struct findings *findings)
{
    static const char fix[] = WRONG_RESULTS_FIX;
    int64_t wrong = result_wrong_values(result);
    const char *collective = result_collective(result);
    AUTO_FREE char *message =
        xformat("%s gave %" PRId64 " wrong value%s", collective ? collective : "the collective",
                wrong, plural((uint64_t)wrong));
    findings_add(findings, SEVERITY_ERROR, FINDING_WRONG_RESULTS, NULL, fix, "%s", message);
    for (size_t i = 0; i < result->process_hosts.count; i++)
        if (result->process_was_wrong[i])
            findings_add(findings, SEVERITY_ERROR, FINDING_WRONG_RESULTS,
                         result->process_hosts.items[i], fix, "%s", message);
}

static void blame_unfinished(const struct result *result, const struct job_outcome *outcome,
                             const char *logs, struct findings *findings)
{
    job_diagnose(outcome, logs, findings);
    AUTO_FREE char *read_logs = xformat("see the logs in %s", logs);
    if (result->ranks && result->ranks != result->expected_ranks)
        findings_add(findings, SEVERITY_ERROR, FINDING_MPI_VERSION_MISMATCH, NULL,
                     "make the libmpi that the ranks load the one that belongs to mpirun",
                     "the benchmark saw %d rank%s where %d were started", result->ranks,
                     plural((uint64_t)result->ranks), result->expected_ranks);
    else if (job_succeeded(outcome))
        findings_add(findings, SEVERITY_ERROR, FINDING_LAUNCH_FAILED, NULL, read_logs,
                     "the benchmark exited without finishing its table");
}

void result_conclude(struct result *result, const struct job_outcome *outcome, double min_busbw,
                     const char *logs, struct findings *findings)
{
    for (size_t i = 0; i < outcome->rank_count; i++)
        string_list_add(&result->process_hosts,
                        outcome->ranks[i].host ? outcome->ranks[i].host : "");
    const struct row *peak = result_peak(result);
    bool is_wrong = result_wrong_values(result) > 0;
    bool is_whole = result->ended && peak && result->ranks == result->expected_ranks;
    /* The benchmark exits with a failure after wrong values, which needs no second finding. */
    result->complete =
        is_whole && (job_succeeded(outcome) || (is_wrong && outcome->ending == JOB_EXITED));
    result->min_busbw = min_busbw;
    bool is_slow = result->complete && peak->out_of_place.busbw < min_busbw;
    result->passed = result->complete && !is_wrong && !is_slow;

    if (is_wrong)
        blame_wrong_values(result, findings);
    if (is_slow && result->ranks == 1 && peak->out_of_place.busbw == 0)
        findings_add(
            findings, SEVERITY_ERROR, FINDING_BANDWIDTH_LOW, NULL,
            "give it more ranks, or take min_busbw out",
            "run %s has one rank, whose busbw is always 0, so it cannot reach its min_busbw",
            result->name);
    else if (is_slow)
        findings_add(findings, SEVERITY_ERROR, FINDING_BANDWIDTH_LOW, NULL,
                     "run `isolate` to find a slow host or link",
                     "run %s peaked at %s, below its min_busbw of %g GB/s", result->name,
                     rate_text(peak->out_of_place.busbw).text, min_busbw);
    if (!result->complete)
        blame_unfinished(result, outcome, logs, findings);
    if (outcome->log) {
        free(result->transport);
        result->transport = job_log_transport(outcome->log);
        job_log_advise(outcome->log, findings);
    }
}
