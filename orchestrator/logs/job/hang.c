#include "hang.h"

#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "common/units.h"
#include "stall.h"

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

static char *describe_timeout(const struct job_outcome *outcome)
{
    return xformat(outcome->ending == JOB_TIMED_OUT ? "the job was still running after %g s"
                                                    : "the ranks had not started after %g s",
                   outcome->seconds_allowed);
}

/* The ranks are gone by now, so each command looks at what stays. */
static char *fix_for(enum stall stall, const char *logs, size_t rank, const char *host)
{
    static const char *const fixes[] = {
        [STALL_STOPPED] = "`pgrep -a 'gdb|strace|py-spy'` there shows a debugger that may have "
                          "stopped it",
        [STALL_IN_KERNEL] = "`sudo dmesg | grep -E 'Xid|blocked for more|not responding'` there "
                            "shows a failed GPU or a hung filesystem",
        [STALL_MISSING] = "`ip -s link` there shows a link that is down or drops packets, and "
                          "`check` finds a firewall",
        [STALL_UNANSWERED] = "`uptime; free -h; ip -s link` there shows its load, memory and links",
    };
    struct buffer fix = {0};
    if (stall == STALL_BEHIND || stall == STALL_ASLEEP) {
        AUTO_FREE char *path = xformat("%s/" RANK_LOG_NAME, logs, (unsigned)rank, host);
        buffer_append_text(&fix, "`tail ");
        shell_quote(&fix, path);
        buffer_append_text(&fix, "` shows what it did last");
    } else {
        buffer_append_text(&fix, fixes[stall]);
    }
    buffer_printf(&fix, "; every rank's state is in %s/" JOB_ENDING_LOG, logs);
    return buffer_take(&fix);
}

bool hang_blame_stalled(const struct job_outcome *outcome, const char *logs,
                        struct findings *findings)
{
    AUTO_FREE enum stall *stalls = stalls_find(outcome);
    size_t first = 0;
    size_t stalled = 0;
    size_t waiting = 0;
    for (size_t i = outcome->rank_count; i-- > 0;) {
        first = stalls[i] == STALL_NONE ? first : i;
        stalled += stalls[i] != STALL_NONE;
        waiting += stalls[i] == STALL_NONE && was_running(&outcome->ranks[i]);
    }
    if (stalled) {
        AUTO_FREE char *timeout = describe_timeout(outcome);
        AUTO_FREE char *state = stall_describe(&outcome->ranks[first], stalls[first]);
        AUTO_FREE char *fix = fix_for(stalls[first], logs, first, outcome->ranks[first].host);
        AUTO(buffer) message = {0};
        buffer_printf(&message, "%s: rank %zu %s", timeout, first, state);
        if (stalled > 1)
            buffer_printf(&message, "; the same holds for %zu more", stalled - 1);
        if (waiting)
            buffer_printf(&message, "; %zu other rank%s only waited", waiting, plural(waiting));
        for (size_t i = 0; i < outcome->rank_count; i++)
            if (stalls[i] != STALL_NONE)
                findings_add(findings, SEVERITY_ERROR, FINDING_HANG, outcome->ranks[i].host, fix,
                             "%s", message.data);
    }
    return stalled;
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
    AUTO_FREE char *timeout = describe_timeout(outcome);
    AUTO(buffer) message = {0};
    buffer_append_text(&message, timeout);
    for (size_t i = 0; i < outcome->rank_count; i++) {
        if (outcome->ranks[i].process_count) {
            AUTO_FREE char *state = stall_describe(&outcome->ranks[i], STALL_NONE);
            buffer_printf(&message, ", and no rank stands out: rank %zu %s", i, state);
            break;
        }
    }
    findings_add(findings, SEVERITY_ERROR, FINDING_HANG, NULL, fix, "%s", message.data);
    for (size_t i = 0; i < outcome->hosts.count; i++)
        if (has_rank(outcome, outcome->hosts.items[i], started) == started)
            findings_add(findings, SEVERITY_ERROR, FINDING_HANG, outcome->hosts.items[i], fix, "%s",
                         message.data);
}

void hang_describe(const struct job_outcome *outcome, struct buffer *text)
{
    AUTO_FREE enum stall *stalls = stalls_find(outcome);
    AUTO_FREE char *timeout = describe_timeout(outcome);
    buffer_printf(text, "nccl-orchestrate: %s\n", timeout);
    for (size_t i = 0; i < outcome->rank_count; i++) {
        if (!was_running(&outcome->ranks[i]))
            continue;
        AUTO_FREE char *state = stall_describe(&outcome->ranks[i], stalls[i]);
        buffer_printf(text, "nccl-orchestrate: rank %zu on %s %s%s\n", i, outcome->ranks[i].host,
                      stalls[i] == STALL_NONE ? "" : "holds up the job: it ", state);
    }
    for (size_t i = 0; i < outcome->nccl_statuses.count; i++)
        buffer_printf(text, "\nNCCL's status:\n%s", outcome->nccl_statuses.items[i]);
}
