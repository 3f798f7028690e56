#include "analysis/job_outcome.h"

#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/untrusted.h"
#include "common/text.h"

#define SHIP_NCCL "install NCCL there, or ship libnccl.so.2 in an [artifact]'s lib folder"

/* What a failing process says, and what that means. A library's bare name is in backtraces too. */
static const struct symptom {
    const char *text;
    const char *id;
    const char *fix;
} symptoms[] = {
    {"nccl-agent: cannot start ", "program-missing",
     "ship the program as an [artifact], or give its absolute path"},
    {"libnccl.so.2: cannot open", "library-missing", SHIP_NCCL},
    {"libnccl.so.2 lacks", "library-missing", SHIP_NCCL},
    {"libcuda.so.1: cannot open", "driver-too-old", "install the NVIDIA driver there"},
    {"libcuda.so.1 lacks", "driver-too-old", "upgrade the NVIDIA driver there"},
    {"error while loading shared libraries", "library-missing",
     "install the library there, or ship it in an [artifact]'s lib folder"},
    {"version `GLIBC", "library-missing", "build the program on a system no newer than the hosts'"},
    {"not enough slots", "mpi-slots",
     "set [cluster] slots, and take the mapping out of [mpi] args"},
};

bool job_succeeded(const struct job_outcome *outcome)
{
    for (size_t i = 0; i < outcome->rank_count; i++)
        if (!outcome->ranks[i].end_order || outcome->ranks[i].status)
            return false;
    return outcome->ending == JOB_EXITED && outcome->mpirun_status == 0;
}

static const struct symptom *find_symptom(const char *text)
{
    for (size_t i = 0; i < COUNT_OF(symptoms); i++)
        if (strstr(text, symptoms[i].text))
            return &symptoms[i];
    return NULL;
}

/* The line that says most: one with a known symptom, else the benchmark's own, else the last. */
static char *telling_line(const struct buffer *words)
{
    struct string_list lines = {0};
    text_split(buffer_text(words), "\n", &lines);
    const char *best = "";
    int best_weight = 0;
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i];
        int weight = find_symptom(line) ? 3 : text_starts_with(line, "nccl-bench") ? 2 : 1;
        if (line[strspn(line, "-* \t")] &&
            (weight > best_weight || (weight == 1 && best_weight == 1))) {
            best = line;
            best_weight = weight;
        }
    }
    char *line = untrusted_to_line(best, 400);
    string_list_release(&lines);
    return line;
}

/* How likely a rank is to be the cause, and no victim. */
enum suspicion {
    SUSPICION_NONE,
    SUSPICION_FAILED,    /* without being told to stop */
    SUSPICION_EXPLAINED, /* the benchmark gave a reason */
    SUSPICION_KILLED,    /* by a signal that no lost peer explains */
};

static enum suspicion suspicion(const struct rank_outcome *rank)
{
    if (!rank->end_order || !rank->status)
        return SUSPICION_NONE;
    if (rank->signal && rank->signal != SIGPIPE && rank->signal != SIGABRT && !rank->told_to_stop)
        return SUSPICION_KILLED;
    if (strstr(buffer_text(&rank->last_words), "nccl-bench: "))
        return SUSPICION_EXPLAINED;
    return rank->told_to_stop ? SUSPICION_NONE : SUSPICION_FAILED;
}

static const struct rank_outcome *find_culprit(const struct job_outcome *outcome)
{
    const struct rank_outcome *culprit = NULL;
    enum suspicion highest = SUSPICION_NONE;
    for (size_t i = 0; i < outcome->rank_count; i++) {
        const struct rank_outcome *rank = &outcome->ranks[i];
        enum suspicion level = suspicion(rank);
        if (level > highest ||
            (culprit && level == highest && rank->end_order < culprit->end_order)) {
            culprit = rank;
            highest = level;
        }
    }
    return culprit;
}

static void blame_ranks(const struct job_outcome *outcome, const struct rank_outcome *culprit,
                        const char *read_logs, struct findings *findings)
{
    char *cause = telling_line(&culprit->last_words);
    const struct symptom *symptom = find_symptom(cause);
    /* The benchmark's own advice knows nothing of cluster files, so the symptom's replaces it. */
    size_t evidence = text_starts_with(cause, "nccl-bench") ? strcspn(cause, ";") : strlen(cause);
    char *how = culprit->signal ? xformat("was killed by signal %d (%s)", culprit->signal,
                                          strsignal(culprit->signal))
                                : xformat("exited with status %d", culprit->status);
    for (size_t i = 0; i < outcome->rank_count; i++) {
        const struct rank_outcome *rank = &outcome->ranks[i];
        if (suspicion(rank) != suspicion(culprit) || rank->status != culprit->status)
            continue;
        char *own = telling_line(&rank->last_words);
        if (strcmp(own, cause) == 0 && symptom)
            findings_add(findings, SEVERITY_ERROR, symptom->id, rank->host, symptom->fix, "%.*s",
                         (int)evidence, cause);
        else if (strcmp(own, cause) == 0)
            findings_add(findings, SEVERITY_ERROR, "rank-died", rank->host, read_logs,
                         "rank %d %s%s%s", (int)(culprit - outcome->ranks), how, *cause ? ": " : "",
                         cause);
        free(own);
    }
    free(how);
    free(cause);
}

static bool has_rank(const struct job_outcome *outcome, const char *host, bool still_running)
{
    for (size_t i = 0; i < outcome->rank_count; i++) {
        const struct rank_outcome *rank = &outcome->ranks[i];
        if (rank->host && strcmp(rank->host, host) == 0 &&
            (!still_running || !rank->end_order || rank->told_to_stop))
            return true;
    }
    return false;
}

static void blame_silence(const struct job_outcome *outcome, const char *logs,
                          struct findings *findings)
{
    bool started = outcome->ending == JOB_TIMED_OUT;
    char *fix = xformat(
        "%s; the logs are in %s",
        started
            ? "raise the timeout, or set NCCL_DEBUG = INFO in [env] to see where it stops"
            : "let the hosts connect to each other on all TCP ports, or set [cluster] interface",
        logs);
    char *message = xformat(started ? "the job was still running after %g s"
                                    : "the ranks had not started after %g s",
                            outcome->seconds_allowed);
    findings_add(findings, SEVERITY_ERROR, "hang", NULL, fix, "%s", message);
    for (size_t i = 0; i < outcome->hosts.count; i++)
        if (has_rank(outcome, outcome->hosts.items[i], started) == started)
            findings_add(findings, SEVERITY_ERROR, "hang", outcome->hosts.items[i], fix, "%s",
                         message);
    free(message);
    free(fix);
}

/* Open MPI wraps its messages over lines, between rules of dashes. */
static char *unwrap(const struct buffer *words, size_t limit)
{
    struct string_list lines = {0};
    struct buffer text = {0};
    text_split(buffer_text(words), "\n", &lines);
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i];
        /* mpirun loses a harmless race with an rsh agent as quick as ours. */
        if (line[strspn(line, "-")] && !strstr(line, "Warning: setpgid("))
            buffer_printf(&text, "%s ", line);
    }
    char *unwrapped = untrusted_to_line(buffer_text(&text), limit);
    buffer_release(&text);
    string_list_release(&lines);
    return unwrapped;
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

/* A killed daemon or rank's wrapper reports nothing, so mpirun is the only witness. */
static bool blame_vanished(const struct job_outcome *outcome, const char *read_logs,
                           struct findings *findings)
{
    char *said = unwrap(&outcome->mpirun_words, outcome->mpirun_words.size * 2);
    const char *killed = after(said, "noticed that process rank ");
    size_t rank = killed ? strtoul(killed, NULL, 10) : find_lost_peer(outcome, said);
    const char *host = host_of_lost_daemon(outcome, said);
    if (host)
        findings_add(findings, SEVERITY_ERROR, "launch-failed", host, read_logs,
                     "Open MPI's daemon was killed, or lost its connection to %s",
                     outcome->hosts.items[0]);
    else if (rank < outcome->rank_count && (host = outcome->ranks[rank].host))
        findings_add(findings, SEVERITY_ERROR, "rank-died", host, read_logs,
                     "rank %zu was killed from outside", rank);
    free(said);
    return host;
}

static void blame_launcher(const char *host, const char *what, const struct buffer *words,
                           const char *read_logs, struct findings *findings)
{
    char *cause = unwrap(words, 300);
    const struct symptom *symptom = find_symptom(buffer_text(words));
    findings_add(findings, SEVERITY_ERROR, symptom ? symptom->id : "launch-failed", host,
                 symptom ? symptom->fix : read_logs, "%s%s%s", what, *cause ? ": " : "", cause);
    free(cause);
}

static void blame(const struct job_outcome *outcome, const char *logs, const char *read_logs,
                  struct findings *findings)
{
    const struct rank_outcome *culprit = find_culprit(outcome);
    bool may_be_victim = !culprit || suspicion(culprit) < SUSPICION_KILLED;
    if (outcome->ending == JOB_EXITED && may_be_victim &&
        blame_vanished(outcome, read_logs, findings))
        return;
    if (culprit && (outcome->ending == JOB_EXITED || !culprit->told_to_stop))
        blame_ranks(outcome, culprit, read_logs, findings);
    else if (outcome->ending == JOB_DAEMON_FAILED)
        blame_launcher(outcome->daemon_host, "Open MPI's daemon ended", &outcome->daemon_words,
                       read_logs, findings);
    else if (outcome->ending != JOB_EXITED)
        blame_silence(outcome, logs, findings);
    else
        blame_launcher(outcome->hosts.items[0],
                       outcome->mpirun_status ? "mpirun failed" : "mpirun ended without every rank",
                       &outcome->mpirun_words, read_logs, findings);
}

void job_diagnose(const struct job_outcome *outcome, const char *logs, struct findings *findings)
{
    if (job_succeeded(outcome) || outcome->ending == JOB_CUT_SHORT)
        return;
    char *read_logs = xformat("see the logs in %s", logs);
    blame(outcome, logs, read_logs, findings);
    free(read_logs);
}

void job_outcome_release(struct job_outcome *outcome)
{
    for (size_t i = 0; i < outcome->rank_count; i++)
        buffer_release(&outcome->ranks[i].last_words);
    free(outcome->ranks);
    buffer_release(&outcome->mpirun_words);
    buffer_release(&outcome->daemon_words);
    string_list_release(&outcome->hosts);
    string_list_release(&outcome->mpi_names);
    *outcome = (struct job_outcome){0};
}
