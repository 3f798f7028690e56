/* Names the rank that holds up a job, with the evidence and what to do. */
#include <string.h>

#include "common/hostlist.h"
#include "common/text.h"
#include "common/units.h"
#include "live.h"
#include "logs/job_outcome.h"

#define WATCH_LONGER "if a step can take that long, watch longer with --duration"
#define SEE_KILLS "`sudo dmesg -T | grep -i 'killed process'` there shows a lack of memory"

/* These say all by what the rank is doing. The model has words for the others. */
static bool is_manner(enum sign sign)
{
    return sign == SIGN_STOPPED || sign == SIGN_GONE || sign == SIGN_IN_KERNEL ||
           sign == SIGN_UNREACHED || sign == SIGN_ASLEEP || sign == SIGN_SPINNING;
}

static const struct absent_rank *absent_numbered(const struct live_job *job, int number)
{
    for (size_t i = 0; i < job->absent_count; i++)
        if ((int)job->absent[i].number == number)
            return &job->absent[i];
    return NULL;
}

static void add_state(struct buffer *message, const struct live_job *job, int number)
{
    const struct live_rank *rank = rank_numbered(job, number);
    const struct absent_rank *absent = absent_numbered(job, number);
    AUTO_FREE char *text = rank ? describe_rank(rank) : hostlist_fold(&job->vacant);
    if (rank)
        buffer_printf(message, "rank %d %s", number, text);
    else if (absent && absent->host)
        buffer_printf(message, "rank %d is %s", number, describe_absent(absent));
    else
        buffer_printf(message, "rank %d is gone or never started, on one of %s", number, text);
}

static size_t count_others(const struct live_job *job, const struct holdup *holdup)
{
    size_t others = 0;
    FOR_EACH_RANK (rank, job)
        others += is_present(rank);
    for (size_t i = 0; i < holdup->count; i++) {
        const struct live_rank *rank = rank_numbered(job, holdup->suspects[i].rank);
        others -= rank && is_present(rank);
    }
    return others;
}

static char *describe_holdup(const struct live_job *job, const struct holdup *holdup,
                             const char *occasion)
{
    struct buffer message = {0};
    size_t others = count_others(job, holdup);
    if (is_manner(holdup->sign)) {
        add_state(&message, job, holdup->suspects->rank);
        if (holdup->count > 1)
            buffer_printf(&message, "; the same holds for %zu more", holdup->count - 1);
        if (others)
            buffer_printf(&message, "; %zu other rank%s only waited", others, plural(others));
        else if (holdup->evidence)
            buffer_printf(&message, "; %s", holdup->evidence);
    } else {
        buffer_printf(&message, "%s%s%s", holdup->text, holdup->evidence ? ": " : "",
                      holdup->evidence ? holdup->evidence : "");
        if (rank_numbered(job, holdup->suspects->rank)) {
            buffer_append_text(&message, "; ");
            add_state(&message, job, holdup->suspects->rank);
        }
    }
    if (still_seconds(job))
        buffer_printf(&message, "; no progress for %u s", still_seconds(job));
    if (occasion)
        buffer_printf(&message, "; %s", occasion);
    return buffer_take(&message);
}

/* NULL where the model's fix will do. */
static char *fix_while_running(enum sign sign, uint32_t pid)
{
    switch (sign) {
    case SIGN_STOPPED:
        return xformat("`kill -CONT %u` there lets it go on, unless a debugger holds it", pid);
    case SIGN_GONE:
        return xstrdup("its own output tells why, or " SEE_KILLS
                       "; the others will wait until they time out, so end the job");
    case SIGN_BEHIND:
    case SIGN_LAGGING:
    case SIGN_ASLEEP:
    case SIGN_SPINNING:
        return xformat("`sudo py-spy dump --pid %u` there shows what it is doing; " WATCH_LONGER,
                       pid);
    default:
        return NULL;
    }
}

/* The ranks are gone by the time that this is read, so each command looks at what stays. */
static char *fix_afterwards(enum sign sign, const struct who *who, const char *folder)
{
    if (sign == SIGN_STOPPED)
        return xstrdup("`pgrep -a 'gdb|strace|py-spy'` there shows a debugger that may have "
                       "stopped it");
    if (sign != SIGN_GONE && sign != SIGN_BEHIND && sign != SIGN_LAGGING && sign != SIGN_ASLEEP &&
        sign != SIGN_SPINNING)
        return NULL;
    struct buffer fix = {0};
    if (folder && who->host) {
        AUTO_FREE char *path = xformat("%s/" RANK_LOG_NAME, folder, (unsigned)who->rank, who->host);
        buffer_append_text(&fix, "`tail ");
        shell_quote(&fix, path);
    } else {
        buffer_append_text(&fix, "`logs");
    }
    buffer_append_text(&fix, "` shows what it did last");
    return buffer_take(&fix);
}

static char *with_evidence(const char *fix, const struct live_report *report)
{
    return report->file ? xformat("%s; every rank's state is in %s", fix, report->file)
                        : xstrdup(fix);
}

static char *own_fix(const struct holdup *holdup, const struct live_report *report)
{
    if (holdup->sign == SIGN_LINK_DOWN)
        return xstrdup("`ip -s link; ibstat` there shows a link that is down or drops packets, "
                       "and `check` finds a firewall");
    return report->occasion ? fix_afterwards(holdup->sign, holdup->suspects, report->rank_logs)
                            : fix_while_running(holdup->sign, holdup->suspects->pid);
}

bool live_job_blame(const struct live_job *job, const struct live_report *report,
                    struct findings *findings)
{
    AUTO(holdup) holdup = holdup_of(job);
    if (holdup.sign == SIGN_NONE)
        return false;
    AUTO(findings) found = {0};
    AUTO(findings) plain = {0};
    AUTO_FREE char *own = own_fix(&holdup, report);
    holdup_report(&holdup, report->severity, own, &plain);
    AUTO_FREE char *fix = with_evidence(plain.items->fix, report);
    AUTO_FREE char *message = describe_holdup(job, &holdup, report->occasion);
    bool is_mismatch = plain.items->id == FINDING_COLLECTIVE_MISMATCH;
    findings_add(&found, report->severity, is_mismatch ? FINDING_COLLECTIVE_MISMATCH : FINDING_HANG,
                 NULL, fix, "%s", message);
    /* The model would guess the host of a rank that is absent, with less to go by. */
    for (size_t i = 0; i < holdup.count; i++) {
        const struct absent_rank *absent = absent_numbered(job, holdup.suspects[i].rank);
        if (!absent || absent->host)
            finding_add_host(found.items, holdup.suspects[i].host);
    }
    findings_merge(findings, &found);
    return true;
}

static void report_troubles(const struct live_job *job, struct findings *findings)
{
    static const char gpu_fix[] =
        "`sudo dmesg -T | grep Xid` there shows more, and `check` what it means";
    static const char link_fix[] =
        "`ibstat; ip -s link` there shows the links; have its cable looked at";
    for (const struct live_host *host = job->hosts; host < job->hosts + job->host_count; host++)
        for (size_t kind = 0; kind < COUNT_OF(host->troubles); kind++)
            for (size_t i = 0; i < host->troubles[kind].count; i++)
                findings_add(findings, SEVERITY_WARNING, FINDING_DEVICE_TROUBLE, host->name,
                             kind == TROUBLE_GPU_FAILED || kind == TROUBLE_GPU_ERROR ? gpu_fix
                                                                                     : link_fix,
                             "%s", host->troubles[kind].items[i]);
}

/* Names the smaller side. */
static void report_busy(const struct live_job *job, const char *headline, struct findings *findings)
{
    size_t busy = 0;
    FOR_EACH_RANK (rank, job)
        busy += is_busy(rank);
    bool names_busy = 2 * busy <= job->rank_count || busy == job->rank_count;
    AUTO(findings) found = {0};
    FOR_EACH_RANK (rank, job) {
        if (is_busy(rank) != names_busy)
            continue;
        AUTO_FREE char *state = found.count ? NULL : describe_rank(rank);
        if (state)
            findings_add(&found, SEVERITY_UNKNOWN, FINDING_PROGRESS_UNKNOWN, NULL,
                         "a checkpoint or an evaluation looks like this, and ends; watch longer "
                         "with --duration",
                         "rank %u %s: it %s; %s", rank->number,
                         names_busy ? "is at work while others stand still"
                                    : "stands still while others are at work",
                         state, headline);
        finding_add_host(found.items, rank->host->name);
    }
    findings_merge(findings, &found);
}

static void report_nobody(const struct live_job *job, const struct live_report *report,
                          const char *headline, struct findings *findings)
{
    AUTO_FREE char *example = live_job_example(job);
    AUTO_FREE char *fix = with_evidence(
        "the network is to blame, or the ranks call different collectives: run `check`, and start "
        "the job with TORCH_DISTRIBUTED_DEBUG=DETAIL",
        report);
    if (has_stalled(job, &(struct holdup){.sign = SIGN_NONE}) && has_ranks_elsewhere(job))
        findings_add(findings, SEVERITY_ERROR, FINDING_HANG, NULL, "look at all of the job's hosts",
                     "the ranks here wait, perhaps for the %zu on other hosts: %s; %s",
                     job->absent_count, example, headline);
    else if (has_stalled(job, &(struct holdup){.sign = SIGN_NONE}))
        findings_add(findings, SEVERITY_ERROR, FINDING_HANG, NULL, fix,
                     "the ranks wait for each other, and none stands out: %s; %s", example,
                     headline);
    else
        findings_add(findings, SEVERITY_UNKNOWN, FINDING_PROGRESS_UNKNOWN, NULL, WATCH_LONGER,
                     "%s: %s; %s",
                     is_out_of_sight(job) ? "what the ranks exchange cannot be seen from outside"
                                          : "no rank is seen to wait for another",
                     example, headline);
}

static void report_end(const struct live_job *job, const char *headline, struct findings *findings)
{
    const struct absent_rank *first =
        job->absent_count == 1 && job->absent->host ? job->absent : NULL;
    AUTO_FREE char *more =
        first ? xformat("; rank %u had gone before the others", first->number) : NULL;
    findings_add(findings, SEVERITY_UNKNOWN, FINDING_PROGRESS_UNKNOWN,
                 first ? first->host->name : NULL, "`explain` reads its logs", "%s%s", headline,
                 more ? more : "");
}

void live_job_check(const struct live_job *job, const struct live_report *report,
                    struct findings *findings)
{
    enum live_state state = live_job_state(job);
    AUTO_FREE char *headline = live_job_headline(job);
    if (state == LIVE_ENDED)
        report_end(job, headline, findings);
    else if (state == LIVE_PARTLY_BUSY)
        report_busy(job, headline, findings);
    else if (state != LIVE_PROGRESS && !live_job_blame(job, report, findings))
        report_nobody(job, report, headline, findings);
    report_troubles(job, findings);
    bool has_stack = false;
    FOR_EACH_RANK (rank, job)
        has_stack |= rank->stack.count > 0;
    if (job->stack_refusal && !has_stack)
        findings_add(findings, SEVERITY_NOTE, FINDING_PROGRESS_UNKNOWN, NULL,
                     "`sudo sysctl kernel.yama.ptrace_scope=0` lets it, if permission was denied",
                     "py-spy could not read the ranks' stacks: %s", job->stack_refusal);
}
