/* Says who holds up a job, and what to do. */
#include "common/buffer.h"
#include "inside.h"
#include "logs/placeholder.h"

#define SEE_STACK "see what it does with `py-spy dump --pid PID` while the job hangs"
#define SAME_CALLS                                                                                 \
    "make every rank issue the same collectives in the same order: look for a branch on the rank " \
    "or on its data; `TORCH_DISTRIBUTED_DEBUG=DETAIL` stops at the first call that differs"

enum {
    MAX_RANKS_TEXT = 80
};

/* `doing` suits one rank and several. */
static const struct {
    enum finding_id id;
    const char *doing;
    const char *fix;
} signs[SIGN_NONE] = {
    [SIGN_STOPPED] = {FINDING_HANG, "got stopped by a signal or a debugger",
                      "`pgrep -a 'gdb|strace|py-spy'` there shows a debugger; `kill -CONT PID` "
                      "lets it go on"},
    [SIGN_GONE] = {FINDING_RANK_DIED, "vanished",
                   "read its own output, and `sudo dmesg -T` on its host"},
    [SIGN_GPU_FAULT] = {FINDING_GPU_ERRORS, "met a fault of the GPU",
                        "look at `sudo dmesg | grep Xid` there"},
    [SIGN_IN_KERNEL] = {FINDING_HANG, "got stuck in the kernel",
                        "`sudo dmesg | grep -E 'Xid|blocked for more|not responding'` there shows "
                        "a failed GPU or a hung filesystem"},
    [SIGN_DIVERGED] = {FINDING_COLLECTIVE_MISMATCH, "called another collective than the others",
                       SAME_CALLS},
    [SIGN_UNRESPONSIVE] = {FINDING_HANG,
                           "did not answer NCCL's RAS, being stopped, dead or cut off",
                           "look at that process with `ps -o pid,stat,wchan -p PID`, and at its "
                           "host's network"},
    [SIGN_UNREACHED] = {FINDING_HANG, "ran on a host that did not answer",
                        "`uptime; free -h; ip -s link` there shows its load, memory and links"},
    [SIGN_LEFT] = {FINDING_RANK_DIED, "left the job early, without an error",
                   "look in the program for an exit, a return or a break that only some ranks "
                   "take, as when one runs out of data; `torch.distributed.algorithms.Join` allows "
                   "uneven inputs"},
    [SIGN_LINK_DOWN] = {FINDING_RDMA_PORT_DOWN, "lost a network link",
                        "look at `ibstat; ip -s link` there"},
    [SIGN_BEHIND] = {FINDING_HANG, "never joined a collective that the others called",
                     SEE_STACK "; a data loader, a checkpoint or a branch of its own is the most "
                               "likely"},
    [SIGN_AHEAD] = {FINDING_COLLECTIVE_MISMATCH, "called more collectives than the others",
                    SAME_CALLS},
    [SIGN_FROZEN] = {FINDING_HANG, "hung in a CUDA call or with Python's lock held",
                     SEE_STACK ", and look at `sudo dmesg | grep Xid` there"},
    [SIGN_LAGGING] = {FINDING_HANG, "stood at another collective than the others", SEE_STACK},
    [SIGN_ASLEEP] = {FINDING_HANG, "slept outside the collective", SEE_STACK},
    [SIGN_SPINNING] = {FINDING_HANG, "ran on outside the collective", SEE_STACK},
    [SIGN_SILENT] = {FINDING_HANG, "fell silent",
                     "read its last lines, and `sudo dmesg -T` on its host; if it still runs, "
                     "see what it does with `py-spy dump --pid PID`"},
    [SIGN_STUCK] = {FINDING_HANG, "did not finish a collective that the others did",
                    "look at `sudo dmesg | grep Xid` and `ibstat` there, for a GPU or a link that "
                    "stopped"},
    [SIGN_ELSEWHERE] = {FINDING_COLLECTIVE_MISMATCH, "waited at another place than the others",
                        SAME_CALLS},
};

char *fold_ranks(const bool *ranks, size_t count)
{
    AUTO(buffer) text = {0};
    size_t total = 0;
    for (size_t first = 0; first < count; first++) {
        if (!ranks[first])
            continue;
        size_t last = first;
        while (last + 1 < count && ranks[last + 1])
            last++;
        total += last - first + 1;
        if (text.size > MAX_RANKS_TEXT) {
            buffer_append_text(&text, ",...");
            break;
        }
        buffer_printf(&text, "%s%zu", text.size ? "," : "", first);
        if (last > first)
            buffer_printf(&text, "-%zu", last);
        first = last;
    }
    return total ? xformat("rank%s %s", total > 1 ? "s" : "", text.data) : xstrdup("");
}

static char *fold_parties(const struct roster *roster, bool of_suspects)
{
    size_t count = roster->job->rank_count;
    AUTO_FREE bool *ranks = xcalloc(count + 1, sizeof(*ranks));
    for (size_t rank = 0; rank < count; rank++) {
        const struct party *party = &roster->parties[rank];
        ranks[rank] = of_suspects ? party->is_suspect : !party->is_suspect && party_waits(party);
    }
    return fold_ranks(ranks, count);
}

static const struct event *earliest_event(const struct roster *roster, enum sign sign,
                                          bool of_suspects)
{
    const struct event *first = NULL;
    for (size_t i = 0; i < roster->count; i++) {
        const struct event *event = party_event(&roster->parties[i], sign);
        if (event && event->evidence && roster->parties[i].is_suspect == of_suspects &&
            (!first || (event->time > 0 && event->time < first->time)))
            first = event;
    }
    return first;
}

/* The suspects' own words; else those of the first witness. */
static char *find_evidence(const struct roster *roster, enum sign sign)
{
    static const enum sign words[] = {SIGN_TIMED_OUT, SIGN_LOST_PEER, SIGN_EXITED, SIGN_FINISHED,
                                      SIGN_HEARD,     SIGN_IDLE,      SIGN_WAITING};
    const struct event *event = earliest_event(roster, sign, true);
    for (size_t i = 0; i < COUNT_OF(words) && !event; i++)
        event = earliest_event(roster, words[i], true);
    for (size_t i = 0; i < COUNT_OF(words) && !event; i++)
        if (BIT(words[i]) & SIGNS_OF_WAITING)
            event = earliest_event(roster, words[i], false);
    return event ? xstrdup(event->evidence) : NULL;
}

void holdup_describe(const struct roster *roster, const struct oddity *oddity,
                     struct holdup *holdup)
{
    AUTO_FREE char *suspects = fold_parties(roster, true);
    AUTO_FREE char *waiters = fold_parties(roster, false);
    const struct who *first = holdup->suspects;
    struct buffer text = {0};
    if (*suspects)
        buffer_append_text(&text, suspects);
    else if (first->pid && holdup->count == 1)
        buffer_printf(&text, "process %u", first->pid);
    else
        buffer_append_text(&text, "the ranks there");
    buffer_printf(&text, " %s", oddity->doing ? oddity->doing : signs[oddity->sign].doing);
    if (signs[oddity->sign].id != FINDING_COLLECTIVE_MISMATCH && *waiters)
        buffer_printf(&text, ", and %s waited", waiters);
    if (oddity->sign == SIGN_SILENT && !first->host)
        buffer_append_text(&text, " (if no rank's output is missing)");
    if (oddity->is_tie)
        buffer_append_text(&text, oddity->sign == SIGN_LEFT
                                      ? " (a tie, since those may have made a call too many)"
                                      : " (a tie, with as many ranks on each side)");
    holdup->id = oddity->id ? oddity->id : signs[oddity->sign].id;
    holdup->text = buffer_take(&text);
    holdup->evidence = find_evidence(roster, oddity->sign);
}

void holdup_report(const struct holdup *holdup, enum severity severity, const char *fix,
                   struct findings *findings)
{
    AUTO(findings) found = {0};
    if (holdup->sign == SIGN_NONE)
        return;
    findings_add(&found, severity, holdup->id, NULL, fix ? fix : signs[holdup->sign].fix, "%s%s%s",
                 holdup->text, holdup->evidence ? ": " : "",
                 holdup->evidence ? holdup->evidence : "");
    for (size_t i = 0; i < holdup->count; i++)
        finding_add_host(found.items, holdup->suspects[i].host);
    if (holdup->count == 1 && holdup->suspects->pid) {
        AUTO_FREE char *pid = xformat("%u", holdup->suspects->pid);
        placeholder_fill(found.items, "PID", pid);
    }
    findings_merge(findings, &found);
}
