/* Which ranks hold up a job that hangs, as opposed to those that wait for them. */
#include "hang.h"

#include <stdlib.h>
#include <string.h>

#include "../explain/phrases.h"
#include "common/text.h"
#include "common/units.h"

/* The strongest sign first. */
enum stall {
    STALL_STOPPED,
    STALL_IN_KERNEL,
    STALL_MISSING, /* from NCCL's status */
    STALL_UNANSWERED,
    STALL_BEHIND, /* in NCCL's count of operations */
    STALL_ASLEEP,
    STALL_NONE,
};

static enum stall stall_of_process(const struct rank_process *process)
{
    if (process->state == 'T' || process->state == 't')
        return STALL_STOPPED;
    if (process->has_run || process->state == 'Z' || process->state == 'X')
        return STALL_NONE;
    return process->state == 'D' ? STALL_IN_KERNEL : STALL_ASLEEP;
}

/* One that is stuck, else one that works, else the youngest, which the others wait for. */
static const struct rank_process *telling_process(const struct rank_outcome *rank)
{
    const struct rank_process *telling = NULL;
    for (size_t i = 0; i < rank->process_count; i++) {
        const struct rank_process *process = &rank->processes[i];
        if (stall_of_process(process) < STALL_ASLEEP)
            return process;
        if (!telling || process->has_run || (!telling->has_run && process->state != 'Z'))
            telling = process;
    }
    return telling;
}

static bool has_process(const struct rank_outcome *rank, uint64_t pid)
{
    for (size_t i = 0; i < rank->process_count; i++)
        if (rank->processes[i].pid == pid)
            return true;
    return rank->pid == pid;
}

/* NCCL gives a process id and an address. Hosts reuse ids, and we may not know the address. */
static size_t find_rank(const struct job_outcome *outcome, const struct phrase_match *match)
{
    const char *address = match->words[CAPTURE_HOST];
    const char *host = outcome->log ? job_log_host_called(outcome->log, address) : address;
    uint64_t pid;
    size_t found = SIZE_MAX;
    size_t count = 0;
    if (!text_to_number(match->words[CAPTURE_VALUE], UINT32_MAX, &pid))
        return SIZE_MAX;
    for (size_t i = 0; i < outcome->rank_count; i++) {
        if (!outcome->ranks[i].host || !has_process(&outcome->ranks[i], pid))
            continue;
        if (strcmp(outcome->ranks[i].host, host) == 0)
            return i;
        found = i;
        count++;
    }
    return count == 1 ? found : SIZE_MAX;
}

/* Returns how many ranks it marks. The most common count of operations is listed first. */
static size_t read_status(const struct job_outcome *outcome, const char *status, enum stall *stalls)
{
    AUTO(string_list) lines = {0};
    text_split(status, "\n", &lines);
    size_t marked = 0;
    long long highest = 0;
    long long current = -1; /* the count of the ranks now listed */
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i];
        struct phrase_match match = {0};
        if (phrase_find("launched up to operation {value}", line, &match))
            current = strtoll(match.words[CAPTURE_VALUE], NULL, 10);
        else if (strstr(line, "not launched any"))
            current = 0;
        else if (!text_starts_with(line, "  Rank "))
            highest = current = -1;
        highest = current > highest ? current : highest;
        bool is_missing = phrase_find("  Process {value} on node {host} managing", line, &match);
        bool is_behind = current >= 0 && current < highest &&
                         phrase_find("by process {value} on node {host}", line, &match);
        size_t rank = is_missing || is_behind ? find_rank(outcome, &match) : SIZE_MAX;
        if (rank != SIZE_MAX && stalls[rank] == STALL_NONE) {
            stalls[rank] = is_missing ? STALL_MISSING : STALL_BEHIND;
            marked++;
        }
    }
    return marked;
}

static enum stall *no_stalls(size_t count)
{
    enum stall *stalls = xcalloc(count + 1, sizeof(*stalls));
    for (size_t i = 0; i < count; i++)
        stalls[i] = STALL_NONE;
    return stalls;
}

/* A host that is cut off misses all the others, so the answer that misses fewest is right. */
static enum stall *read_statuses(const struct job_outcome *outcome)
{
    enum stall *agreed = no_stalls(outcome->rank_count);
    size_t fewest = SIZE_MAX;
    for (size_t i = 0; i < outcome->nccl_statuses.count; i++) {
        AUTO_FREE enum stall *stalls = no_stalls(outcome->rank_count);
        size_t marked = read_status(outcome, outcome->nccl_statuses.items[i], stalls);
        for (size_t rank = 0; rank < outcome->rank_count && marked && marked <= fewest; rank++)
            if (marked < fewest || stalls[rank] < agreed[rank])
                agreed[rank] = stalls[rank];
        fewest = marked && marked < fewest ? marked : fewest;
    }
    return agreed;
}

/* NCCL and MPI poll while they wait, so a few sleepers among pollers are not in the collective. */
static bool sleepers_stand_out(const struct job_outcome *outcome, const enum stall *stalls)
{
    size_t asleep = 0;
    size_t working = 0;
    for (size_t i = 0; i < outcome->rank_count; i++) {
        const struct rank_process *process = telling_process(&outcome->ranks[i]);
        asleep += stalls[i] == STALL_ASLEEP;
        working += process && process->has_run;
    }
    return asleep <= working;
}

/* One for each rank; only those with the job's strongest sign have one. */
static enum stall *stalls_find(const struct job_outcome *outcome)
{
    enum stall *stalls = read_statuses(outcome);
    enum stall strongest = STALL_NONE;
    for (size_t i = 0; i < outcome->rank_count; i++) {
        const struct rank_outcome *rank = &outcome->ranks[i];
        const struct rank_process *process = telling_process(rank);
        enum stall own = process               ? stall_of_process(process)
                         : rank->is_unanswered ? STALL_UNANSWERED
                                               : STALL_NONE;
        stalls[i] = own < stalls[i] ? own : stalls[i];
        strongest = stalls[i] < strongest ? stalls[i] : strongest;
    }
    if (strongest == STALL_ASLEEP && !sleepers_stand_out(outcome, stalls))
        strongest = STALL_NONE;
    for (size_t i = 0; i < outcome->rank_count; i++)
        if (stalls[i] != strongest)
            stalls[i] = STALL_NONE;
    return stalls;
}

/* What follows "rank N": "is stopped by a signal (nccl-bench, process 7), after NCCL's set-up". */
static char *stall_describe(const struct rank_outcome *rank, enum stall stall)
{
    static const char *const signs[] = {
        [STALL_STOPPED] = "is stopped by a signal or a debugger",
        [STALL_IN_KERNEL] = "is stuck in the kernel",
        [STALL_MISSING] = "does not answer its peers, says NCCL's status",
        [STALL_UNANSWERED] = "is on a host that did not answer",
        [STALL_BEHIND] = "has made fewer calls than its peers, says NCCL's status",
        [STALL_ASLEEP] = "sleeps while the others poll",
    };
    const struct rank_process *process = telling_process(rank);
    struct buffer text = {0};
    buffer_append_text(&text, stall != STALL_NONE ? signs[stall]
                              : !process          ? "was not seen"
                              : process->has_run  ? "is running"
                                                  : "is asleep");
    if (process) {
        bool says_where = *process->waits_in && strcmp(process->waits_in, "0") != 0;
        buffer_printf(&text, " (%s, process %u%s%s)", process->name, process->pid,
                      says_where ? ", in " : "", says_where ? process->waits_in : "");
    }
    const char *stage = rank->log ? log_source_stage(rank->log) : NULL;
    if (stage)
        buffer_printf(&text, ", %s", stage);
    if (rank->last_line)
        buffer_printf(&text, "; its last line: \"%s\"", rank->last_line);
    return buffer_take(&text);
}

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
        buffer_printf(&message, "rank %zu %s", first, state);
        if (stalled > 1)
            buffer_printf(&message, "; the same holds for %zu more", stalled - 1);
        if (waiting)
            buffer_printf(&message, "; %zu other rank%s only waited", waiting, plural(waiting));
        buffer_printf(&message, "; %s", timeout);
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
