#include "logs/job_outcome.h"

#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "common/units.h"
#include "common/untrusted.h"
#include "hang.h"
#include "logs/live_job.h"

enum {
    MAX_QUOTE = 300
};

/* Open MPI wraps its messages over lines, between rules of dashes. */
static char *unwrap(const struct buffer *words)
{
    AUTO(string_list) lines = {0};
    AUTO(buffer) text = {0};
    text_split(buffer_text(words), "\n", &lines);
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i];
        /* mpirun loses a harmless race with an rsh agent as quick as ours. */
        if (line[strspn(line, "-")] && !strstr(line, "Warning: setpgid("))
            buffer_printf(&text, "%s ", line);
    }
    return untrusted_to_line(buffer_text(&text), text.size * 2);
}

static const char *after(const char *text, const char *part)
{
    const char *found = text ? strstr(text, part) : NULL;
    return found ? found + strlen(part) : NULL;
}

static const char *host_called(const struct job_outcome *outcome, const char *text)
{
    size_t size = strcspn(text, " ");
    for (size_t i = 0; i < outcome->mpi_names.count; i++) {
        const char *name = outcome->mpi_names.items[i];
        if (strlen(name) == size && strncmp(name, text, size) == 0)
            return outcome->hosts.items[i];
    }
    return NULL;
}

/* Open MPI 4 gives the hostfile's name. 5 gives the host's own, but numbers daemons in order. */
static const char *host_of_lost_daemon(const struct job_outcome *outcome, const char *said)
{
    const char *daemon = after(said, "Remote daemon:");
    const char *name = after(daemon, " on node ");
    const char *number = after(daemon, "@0,");
    size_t index = number ? strtoul(number, NULL, 10) : SIZE_MAX;
    if (index < outcome->hosts.count)
        return outcome->hosts.items[index];
    return name ? host_called(outcome, name) : NULL;
}

/* Open MPI 5 tells only of the ranks that lost a peer. That peer is the one that said nothing. */
static size_t find_lost_peer(const struct job_outcome *outcome, const char *said)
{
    bool lost_one = strstr(said, "unexpectedly disconnected") || strstr(said, "in Socket closed");
    size_t silent = SIZE_MAX;
    for (size_t i = 0; i < outcome->rank_count && lost_one; i++) {
        const struct rank_outcome *rank = &outcome->ranks[i];
        if (!rank->host || rank->end_order)
            continue;
        if (silent != SIZE_MAX && outcome->ranks[silent].host != rank->host)
            return SIZE_MAX;
        silent = silent == SIZE_MAX ? i : silent;
    }
    return silent;
}

static const struct rank_outcome *started_rank(const struct job_outcome *outcome, size_t rank)
{
    return rank < outcome->rank_count && outcome->ranks[rank].host ? &outcome->ranks[rank] : NULL;
}

bool job_succeeded(const struct job_outcome *outcome)
{
    for (size_t i = 0; i < outcome->rank_count; i++)
        if (!outcome->ranks[i].end_order || outcome->ranks[i].status)
            return false;
    return outcome->ending == JOB_EXITED && outcome->mpirun_status == 0;
}

static enum weight weight_of(const struct rank_outcome *rank)
{
    const char *line;
    return rank->log ? log_source_heaviest(rank->log, &line) : WEIGHT_NONE;
}

/* The line that says most: one that a rule knows, else the benchmark's own, else the last. */
static char *telling_line(const struct rank_outcome *rank)
{
    const char *best = "";
    if (rank->log && log_source_heaviest(rank->log, &best) < WEIGHT_EXIT)
        return xstrdup(best);
    AUTO(string_list) lines = {0};
    text_split(buffer_text(&rank->last_words), "\n", &lines);
    best = "";
    for (size_t i = 0; i < lines.count && !text_starts_with(best, "nccl-bench"); i++)
        if (lines.items[i][strspn(lines.items[i], "-* \t")])
            best = lines.items[i];
    return log_quote(best, 400);
}

/* How likely a rank is to be the cause, and no victim. */
enum suspicion {
    SUSPICION_NONE,
    SUSPICION_VICTIM,    /* it says that it lost a peer, or waited in vain */
    SUSPICION_FAILED,    /* without being told to stop */
    SUSPICION_EXPLAINED, /* it gave a reason */
    SUSPICION_KILLED,    /* by a signal that no lost peer explains */
};

static bool speaks_of_peers(enum weight weight)
{
    return weight >= WEIGHT_NETWORK && weight <= WEIGHT_LOST_PEER && weight != WEIGHT_KILLED;
}

static enum suspicion suspicion(const struct rank_outcome *rank)
{
    if (!rank->end_order || !rank->status)
        return SUSPICION_NONE;
    if (rank->signal && rank->signal != SIGPIPE && rank->signal != SIGABRT && !rank->told_to_stop)
        return SUSPICION_KILLED;
    if (speaks_of_peers(weight_of(rank)))
        return rank->told_to_stop ? SUSPICION_NONE : SUSPICION_VICTIM;
    if (strstr(buffer_text(&rank->last_words), "nccl-bench: ") ||
        (weight_of(rank) < WEIGHT_NETWORK && !rank->told_to_stop))
        return SUSPICION_EXPLAINED;
    return rank->told_to_stop ? SUSPICION_NONE : SUSPICION_FAILED;
}

static const struct rank_outcome *find_culprit(const struct job_outcome *outcome)
{
    size_t culprit = SIZE_MAX;
    enum suspicion highest = SUSPICION_NONE;
    for (size_t i = 0; i < outcome->rank_count; i++) {
        enum suspicion level = suspicion(&outcome->ranks[i]);
        if (level > highest || (culprit != SIZE_MAX && level == highest &&
                                outcome->ranks[i].end_order < outcome->ranks[culprit].end_order)) {
            culprit = i;
            highest = level;
        }
    }
    return started_rank(outcome, culprit);
}

static char *describe_end(const struct rank_outcome *rank)
{
    return rank->signal
               ? xformat("was killed by signal %d (%s)", rank->signal, strsignal(rank->signal))
               : xformat("exited with status %d", rank->status);
}

static char *describe_victims(const struct job_outcome *outcome, const struct rank_outcome *culprit)
{
    size_t count = 0;
    for (size_t i = 0; i < outcome->rank_count; i++)
        count += suspicion(&outcome->ranks[i]) == SUSPICION_VICTIM;
    if (!count || suspicion(culprit) == SUSPICION_VICTIM)
        return xstrdup("");
    return xformat("; %zu other rank%s failed as a result", count, plural(count));
}

static void blame_ranks(const struct job_outcome *outcome, const struct rank_outcome *culprit,
                        const char *read_logs, struct findings *findings)
{
    AUTO_FREE char *cause = telling_line(culprit);
    AUTO_FREE char *how = describe_end(culprit);
    AUTO_FREE char *victims = describe_victims(outcome, culprit);
    AUTO_FREE char *fix = xformat("%s%s",
                                  culprit->signal == SIGKILL
                                      ? "look for the OOM killer in `sudo dmesg -T` there, and "
                                  : weight_of(culprit) == WEIGHT_VAGUE
                                      ? "set NCCL_DEBUG = INFO in [env] to get NCCL's reason, and "
                                      : "",
                                  read_logs);
    for (size_t i = 0; i < outcome->rank_count; i++) {
        const struct rank_outcome *rank = &outcome->ranks[i];
        if (suspicion(rank) != suspicion(culprit) || rank->status != culprit->status)
            continue;
        AUTO_FREE char *own = telling_line(rank);
        if (strcmp(own, cause) == 0)
            findings_add(findings, SEVERITY_ERROR, FINDING_RANK_DIED, rank->host, fix,
                         "rank %d %s%s%s%s", (int)(culprit - outcome->ranks), how,
                         *cause ? ": " : "", cause, victims);
    }
}

/* A killed daemon or rank's wrapper reports nothing, so mpirun is the only witness. */
static bool blame_vanished(const struct job_outcome *outcome, const char *read_logs,
                           struct findings *findings)
{
    AUTO_FREE char *said = unwrap(&outcome->mpirun_words);
    const char *killed = after(said, "noticed that process rank ");
    const struct rank_outcome *rank =
        started_rank(outcome, killed ? strtoul(killed, NULL, 10) : find_lost_peer(outcome, said));
    const char *host = host_of_lost_daemon(outcome, said);
    if (host)
        findings_add(findings, SEVERITY_ERROR, FINDING_LAUNCH_FAILED, host, read_logs,
                     "Open MPI's daemon was killed, or lost its connection to %s",
                     outcome->hosts.items[0]);
    else if (rank)
        findings_add(findings, SEVERITY_ERROR, FINDING_RANK_DIED, rank->host, read_logs,
                     "rank %td was killed from outside", rank - outcome->ranks);
    return host || rank;
}

/* A rank that aborts the job is ended with it, so its own exit may tell nothing. */
static bool blame_aborter(const struct job_outcome *outcome, const char *read_logs,
                          struct findings *findings)
{
    const char *number =
        after(buffer_text(&outcome->mpirun_words), "MPI_ABORT was invoked on rank ");
    const struct rank_outcome *rank =
        started_rank(outcome, number ? strtoul(number, NULL, 10) : SIZE_MAX);
    if (!rank)
        return false;
    AUTO_FREE char *cause = telling_line(rank);
    findings_add(findings, SEVERITY_ERROR, FINDING_RANK_DIED, rank->host, read_logs,
                 "rank %td aborted the job%s%s", rank - outcome->ranks, *cause ? ": " : "", cause);
    return true;
}

static void blame_launcher(const char *host, const char *what, const struct buffer *words,
                           const char *read_logs, struct findings *findings)
{
    AUTO_FREE char *said = unwrap(words);
    AUTO_FREE char *cause = log_quote(said, MAX_QUOTE);
    findings_add(findings, SEVERITY_ERROR, FINDING_LAUNCH_FAILED, host, read_logs, "%s%s%s", what,
                 *cause ? ": " : "", cause);
}

/* Whether the ranks that failed first said that the network or their peers let them down. */
static bool began_with_peers(const struct job_outcome *outcome, const struct rank_outcome *culprit)
{
    for (size_t i = 0; culprit && i < outcome->rank_count; i++)
        if (suspicion(&outcome->ranks[i]) == SUSPICION_VICTIM &&
            outcome->ranks[i].end_order <= culprit->end_order)
            return suspicion(culprit) < SUSPICION_EXPLAINED;
    return !culprit || (weight_of(culprit) >= WEIGHT_WARNING && weight_of(culprit) <= WEIGHT_VAGUE);
}

/* No line shows that a rank left early, or that all but one got to the end. */
static void note_good_ends(const struct job_outcome *outcome)
{
    for (size_t i = 0; outcome->log && i < outcome->rank_count; i++) {
        const struct rank_outcome *rank = &outcome->ranks[i];
        if (rank->end_order && !rank->status && !rank->told_to_stop)
            job_model_note(job_log_model(outcome->log), (struct who){(int)i, rank->host, 0},
                           SIGN_FINISHED, 0, NULL);
    }
}

/* The rules know more than an exit status does, except of a rank that was killed or is stuck. */
static bool blame_by_evidence(const struct job_outcome *outcome, const struct rank_outcome *culprit,
                              const char *logs, const char *read_logs, struct findings *findings)
{
    enum weight weight = outcome->log ? job_log_heaviest(outcome->log) : WEIGHT_NONE;
    if (culprit && suspicion(culprit) == SUSPICION_KILLED && weight_of(culprit) != WEIGHT_CAUSE)
        return false;
    if (weight != WEIGHT_CAUSE) {
        if (outcome->ending == JOB_EXITED && blame_vanished(outcome, read_logs, findings))
            return true;
        if (outcome->ending == JOB_TIMED_OUT && hang_explain(outcome, logs, findings))
            return true;
        if (weight < WEIGHT_NETWORK || weight > WEIGHT_TIMEOUT ||
            !began_with_peers(outcome, culprit))
            return false;
    }
    job_log_blame(outcome->log, findings);
    return true;
}

static void blame(const struct job_outcome *outcome, const char *logs, const char *read_logs,
                  struct findings *findings)
{
    const struct rank_outcome *culprit = find_culprit(outcome);
    note_good_ends(outcome);
    if (hang_is_ruled_out(outcome) && hang_explain(outcome, logs, findings))
        return;
    if (blame_by_evidence(outcome, culprit, logs, read_logs, findings))
        return;
    if (culprit && (outcome->ending == JOB_EXITED || !culprit->told_to_stop))
        blame_ranks(outcome, culprit, read_logs, findings);
    else if (outcome->ending == JOB_DAEMON_FAILED)
        blame_launcher(outcome->daemon_host, "Open MPI's daemon ended", &outcome->daemon_words,
                       read_logs, findings);
    else if (outcome->ending != JOB_EXITED)
        hang_blame_all(outcome, logs, findings);
    else if (!blame_aborter(outcome, read_logs, findings))
        blame_launcher(outcome->hosts.items[0],
                       outcome->mpirun_status ? "mpirun failed" : "mpirun ended without every rank",
                       &outcome->mpirun_words, read_logs, findings);
}

static void advise_deploy(struct findings *findings)
{
    for (size_t i = 0; i < findings->count; i++) {
        if (findings->items[i].id != FINDING_PROGRAM_MISSING)
            continue;
        free(findings->items[i].fix);
        findings->items[i].fix =
            xstrdup("run deploy, which sends the artifacts; if none has the program, give its "
                    "absolute path");
    }
}

void job_diagnose(const struct job_outcome *outcome, const char *logs, struct findings *findings)
{
    if (outcome->ending == JOB_CUT_SHORT)
        hang_explain(outcome, logs, findings);
    if (job_succeeded(outcome) || outcome->ending == JOB_CUT_SHORT)
        return;
    AUTO_FREE char *read_logs = xformat("see the logs in %s", logs);
    AUTO(findings) found = {0};
    blame(outcome, logs, read_logs, &found);
    if (outcome->is_deploy_due)
        advise_deploy(&found);
    findings_merge(findings, &found);
}

struct string_list job_blamed_hosts(const struct job_outcome *outcome)
{
    AUTO(findings) found = {0};
    struct string_list blamed = {0};
    job_diagnose(outcome, "", &found);
    for (size_t i = 0; i < found.count; i++)
        if (found.items[i].severity == SEVERITY_ERROR)
            string_list_extend(&blamed, &found.items[i].hosts);
    return blamed;
}

char *job_describe_ending(const struct job_outcome *outcome)
{
    struct buffer text = {0};
    if (job_succeeded(outcome))
        return buffer_take(&text);
    for (size_t i = 0; i < outcome->mpi_names.count; i++)
        buffer_printf(&text, "nccl-orchestrate: mpirun calls %s %s\n", outcome->hosts.items[i],
                      outcome->mpi_names.items[i]);
    const struct rank_outcome *culprit = find_culprit(outcome);
    if (culprit) {
        AUTO_FREE char *how = suspicion(culprit) == SUSPICION_KILLED
                                  ? describe_end(culprit)
                                  : xformat("exited with status %d", culprit->status);
        buffer_printf(&text, "nccl-orchestrate: rank %td on %s %s\n", culprit - outcome->ranks,
                      culprit->host, how);
    }
    if (outcome->ending == JOB_TIMED_OUT || outcome->ending == JOB_NEVER_STARTED ||
        outcome->snapshot)
        hang_describe(outcome, &text);
    if (outcome->ending == JOB_CUT_SHORT)
        buffer_append_text(&text,
                           "nccl-orchestrate: the job was cut short by a lost host or a signal\n");
    return buffer_take(&text);
}

static void release_rank(struct rank_outcome *rank)
{
    free(rank->last_line);
    buffer_release(&rank->last_words);
}

void job_outcome_release(struct job_outcome *outcome)
{
    for (size_t i = 0; i < outcome->rank_count; i++)
        release_rank(&outcome->ranks[i]);
    job_log_destroy(outcome->log);
    live_job_destroy(outcome->snapshot);
    free(outcome->ranks);
    buffer_release(&outcome->mpirun_words);
    buffer_release(&outcome->daemon_words);
    string_list_release(&outcome->hosts);
    string_list_release(&outcome->mpi_names);
    *outcome = (struct job_outcome){0};
}
