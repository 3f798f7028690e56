#include "hang.h"

#include <string.h>

#include "logs/live_job.h"

static bool was_running(const struct rank_outcome *rank)
{
    return rank->host && (!rank->end_order || rank->told_to_stop);
}

static bool has_rank(const struct job_outcome *outcome, const char *host, bool still_running)
{
    for (size_t i = 0; i < outcome->rank_count; i++) {
        const struct rank_outcome *rank = &outcome->ranks[i];
        if (rank->host && strcmp(rank->host, host) == 0 && (!still_running || was_running(rank)))
            return true;
    }
    return false;
}

bool hang_is_ruled_out(const struct job_outcome *outcome)
{
    enum live_state state = outcome->snapshot ? live_job_state(outcome->snapshot) : LIVE_UNDECIDED;
    return outcome->ending == JOB_TIMED_OUT &&
           (state == LIVE_PROGRESS || state == LIVE_PARTLY_BUSY);
}

static bool was_at_work(const struct job_outcome *outcome)
{
    return outcome->ending == JOB_TIMED_OUT && outcome->snapshot &&
           (hang_is_ruled_out(outcome) || live_job_state(outcome->snapshot) == LIVE_ENDED ||
            live_job_may_be_at_work(outcome->snapshot));
}

static char *describe_occasion(const struct job_outcome *outcome)
{
    if (outcome->ending == JOB_CUT_SHORT)
        return xstrdup("the job was then interrupted");
    if (was_at_work(outcome))
        return xformat("the job was still at work when its %g s were up", outcome->seconds_allowed);
    return xformat(outcome->ending == JOB_TIMED_OUT ? "the job was still running after %g s"
                                                    : "the ranks had not started after %g s",
                   outcome->seconds_allowed);
}

bool hang_explain(const struct job_outcome *outcome, const char *logs, struct findings *findings)
{
    if (!outcome->snapshot)
        return false;
    AUTO_FREE char *occasion = describe_occasion(outcome);
    if (was_at_work(outcome)) {
        AUTO_FREE char *headline =
            live_job_state(outcome->snapshot) == LIVE_STILL
                ? xstrdup("its ranks were running, and whether they got on could not be seen")
                : live_job_headline(outcome->snapshot);
        AUTO_FREE char *fix = xformat("raise the timeout; the logs are in %s", logs);
        findings_add(findings, SEVERITY_ERROR, FINDING_TIME_LIMIT, NULL, fix, "%s; %s", occasion,
                     headline);
        return true;
    }
    AUTO_FREE char *file = xformat("%s/" JOB_ENDING_LOG, logs);
    struct live_report report = {
        outcome->ending == JOB_CUT_SHORT ? SEVERITY_WARNING : SEVERITY_ERROR, occasion, file,
        outcome->snapshot->size == outcome->rank_count ? logs : NULL};
    return live_job_blame(outcome->snapshot, &report, findings);
}

static const char *fix_for_all(const struct job_outcome *outcome)
{
    if (outcome->ending != JOB_TIMED_OUT)
        return "let the hosts connect to each other on all TCP ports, or set [cluster] interface";
    if (outcome->hosts.count == 1)
        return "raise the timeout";
    return "raise the timeout, or if the ranks wait for each other, run `check`";
}

void hang_blame_all(const struct job_outcome *outcome, const char *logs, struct findings *findings)
{
    bool started = outcome->ending == JOB_TIMED_OUT;
    AUTO_FREE char *fix = xformat("%s; the logs are in %s", fix_for_all(outcome), logs);
    AUTO_FREE char *occasion = describe_occasion(outcome);
    AUTO_FREE char *example = outcome->snapshot ? live_job_example(outcome->snapshot) : NULL;
    AUTO_FREE char *message =
        example ? xformat("%s, and no rank stands out: %s", occasion, example) : xstrdup(occasion);
    findings_add(findings, SEVERITY_ERROR, FINDING_HANG, NULL, fix, "%s", message);
    for (size_t i = 0; i < outcome->hosts.count; i++)
        if (has_rank(outcome, outcome->hosts.items[i], started) == started)
            findings_add(findings, SEVERITY_ERROR, FINDING_HANG, outcome->hosts.items[i], fix, "%s",
                         message);
}

void hang_describe(const struct job_outcome *outcome, struct buffer *text)
{
    AUTO_FREE char *occasion = describe_occasion(outcome);
    if (outcome->ending != JOB_CUT_SHORT)
        buffer_printf(text, "nccl-orchestrate: %s\n", occasion);
    if (outcome->snapshot)
        live_job_describe(outcome->snapshot, text);
}
