#include "stall.h"

#include <stdlib.h>
#include <string.h>

#include "../explain/phrases.h"
#include "common/text.h"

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

enum stall *stalls_find(const struct job_outcome *outcome)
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

char *stall_describe(const struct rank_outcome *rank, enum stall stall)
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
