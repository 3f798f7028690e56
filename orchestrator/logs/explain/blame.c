/* Turns the heaviest lines of a job into findings, and folds the lighter ones behind them. */
#include <stdlib.h>
#include <string.h>

#include "common/hostlist.h"
#include "common/units.h"
#include "evidence.h"

enum {
    MAX_NAMED_VICTIMS = 100,
};

/* Whom the lines of one rule point at. */
struct culprits {
    struct string_list hosts;
    char *ranks; /* "rank 3", "ranks 0-7, 12"; or NULL */
};

struct marks {
    const struct job_log *log;
    bool *hosts;
    bool *ranks;
};

static void mark_host(struct marks *marks, int host)
{
    if (host != NOBODY)
        marks->hosts[host] = true;
}

static void mark_rank(struct marks *marks, int rank)
{
    if (rank >= 0 && (size_t)rank < marks->log->job->rank_count)
        marks->ranks[rank] = true;
}

static void mark_speakers(struct marks *marks, const struct witness *witnesses, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        mark_host(marks, witness_host(marks->log, &witnesses[i]));
        mark_rank(marks, witnesses[i].rank);
    }
}

static bool is_on_every_path(const struct job_log *log, const struct sighting *sighting, int host)
{
    for (size_t i = 0; i < sighting->witness_count && host != NOBODY; i++) {
        const struct witness *witness = &sighting->witnesses[i];
        if (witness_host(log, witness) != host && name_host(log->job, witness->peer) != host)
            return false;
    }
    return host != NOBODY;
}

static void mark_ends(struct marks *marks, const struct sighting *sighting, bool both)
{
    const struct job_log *log = marks->log;
    int speaker = witness_host(log, sighting->witnesses);
    int peer = name_host(log->job, sighting->witnesses->peer);
    bool speaker_is_common = is_on_every_path(log, sighting, speaker);
    /* Addresses that no host owned up to may all be one host's. */
    bool peer_is_host = peer != NOBODY && log->job->names[peer].has_spoken;
    if (is_on_every_path(log, sighting, peer) ? !speaker_is_common
                                              : speaker_is_common && peer_is_host) {
        mark_host(marks, speaker_is_common ? speaker : peer);
        return;
    }
    for (size_t i = 0; i < sighting->witness_count; i++) {
        const struct witness *witness = &sighting->witnesses[i];
        mark_host(marks, name_host(log->job, witness->peer));
        if (both || witness->peer == NOBODY)
            mark_host(marks, witness_host(log, witness));
    }
}

/* A peer that lost a peer of its own went down with the job. */
static void mark_lost_peers(struct marks *marks, const struct sighting *sighting)
{
    const struct job_log *log = marks->log;
    AUTO_FREE bool *has_complained = xcalloc(log->job->name_count + 1, sizeof(*has_complained));
    bool has_marked = false;
    for (size_t i = 0; i < sighting->witness_count; i++) {
        int speaker = witness_host(log, &sighting->witnesses[i]);
        if (speaker != NOBODY && speaker != name_host(log->job, sighting->witnesses[i].peer))
            has_complained[speaker] = true;
    }
    for (size_t i = 0; i < sighting->witness_count; i++) {
        int peer = name_host(log->job, sighting->witnesses[i].peer);
        if (peer != NOBODY && !has_complained[peer])
            has_marked = marks->hosts[peer] = true;
    }
    if (!has_marked)
        mark_host(marks, name_host(log->job, sighting->witnesses->peer));
}

/* Where half the ranks are silent, the log may be that of one host of two, unless it has theirs. */
static void mark_silent(struct marks *marks, const struct sighting *sighting)
{
    size_t count = marks->log->job->rank_count;
    size_t silent = 0;
    size_t unseen = 0;
    for (size_t i = 0; i < sighting->witness_count; i++)
        mark_rank(marks, sighting->witnesses[i].rank);
    for (size_t rank = 0; rank < count; rank++) {
        silent += !marks->ranks[rank];
        unseen += !marks->ranks[rank] && rank_host(marks->log->job, (int)rank) == NOBODY;
    }
    bool stand_out = silent * 2 <= count && (unseen * 2 < count || silent == 1);
    for (size_t rank = 0; rank < count; rank++) {
        marks->ranks[rank] = !marks->ranks[rank] && stand_out;
        if (marks->ranks[rank])
            mark_host(marks, rank_host(marks->log->job, (int)rank));
    }
}

static struct culprits culprits_of(const struct job_log *log, const struct sighting *sighting)
{
    enum blame blame = sighting->rule->blame;
    struct marks marks = {log, xcalloc(log->job->name_count + 1, sizeof(bool)),
                          xcalloc(log->job->rank_count + 1, sizeof(bool))};
    if (blame == BLAME_SPEAKER)
        mark_speakers(&marks, sighting->witnesses, sighting->witness_count);
    else if (blame == BLAME_FIRST)
        mark_speakers(&marks, &sighting->first, 1);
    else if (blame == BLAME_SILENT)
        mark_silent(&marks, sighting);
    else if (blame == BLAME_PEER && sighting->rule->weight == WEIGHT_LOST_PEER)
        mark_lost_peers(&marks, sighting);
    else if (blame != BLAME_NOBODY)
        mark_ends(&marks, sighting, blame == BLAME_PATH);

    struct culprits culprits = {.ranks = fold_ranks(marks.ranks, log->job->rank_count)};
    if (!*culprits.ranks)
        free(TAKE(culprits.ranks));
    for (size_t i = 0; i < log->job->name_count; i++)
        if (marks.hosts[i] && (!log->is_own || log->job->names[i].has_spoken))
            string_list_add(&culprits.hosts, log->job->names[i].text);
    string_list_sort_naturally(&culprits.hosts);
    free(marks.hosts);
    free(marks.ranks);
    return culprits;
}

static void culprits_release(struct culprits *culprits)
{
    string_list_release(&culprits->hosts);
    free(culprits->ranks);
}

/* Of the rules of this weight, the one whose first line came next after `order`; or NULL. */
static const struct sighting *next_sighting(const struct job_log *log, enum weight weight,
                                            uint64_t order)
{
    const struct sighting *next = NULL;
    for (size_t i = 0; i < log->sighting_count; i++) {
        const struct sighting *sighting = &log->sightings[i];
        if (sighting->rule->weight == weight && sighting->order > order &&
            (!next || sighting->order < next->order))
            next = sighting;
    }
    return next;
}

static uint64_t first_line(const struct job_log *log, enum weight weight)
{
    const struct sighting *first = next_sighting(log, weight, 0);
    return first ? first->order : UINT64_MAX;
}

static enum weight heaviest_line(const struct job_log *log)
{
    for (enum weight weight = 0; weight < WEIGHT_ADVICE; weight++) {
        uint64_t first = first_line(log, weight);
        bool is_clearing_up = (weight == WEIGHT_KILLED || weight == WEIGHT_ERROR_WORD) &&
                              first > first_line(log, WEIGHT_EXIT);
        bool follows_warning =
            weight == WEIGHT_LOST_PEER && first > first_line(log, WEIGHT_WARNING);
        if (first != UINT64_MAX && !is_clearing_up && !follows_warning)
            return weight;
    }
    return WEIGHT_NONE;
}

static bool blame_setup(const struct job_log *log, enum weight heaviest, struct findings *findings)
{
    return (heaviest >= WEIGHT_NETWORK && shared_address_blame(log, findings)) ||
           (heaviest >= WEIGHT_SYMPTOM && differences_blame(log, findings));
}

enum weight job_log_heaviest(const struct job_log *log)
{
    AUTO(findings) findings = {0};
    enum weight weight = heaviest_line(log);
    if (blame_setup(log, weight, &findings) && weight > WEIGHT_SYMPTOM)
        weight = WEIGHT_SYMPTOM;
    return weight;
}

/* The hosts that only lost a peer or gave up waiting. */
static void describe_victims(const struct job_log *log, enum weight cause,
                             const struct string_list *culprits, struct buffer *message)
{
    AUTO_FREE bool *is_victim = xcalloc(log->job->name_count + 1, sizeof(*is_victim));
    for (size_t rule = 0; rule < log->sighting_count && culprits->count; rule++) {
        const struct sighting *sighting = &log->sightings[rule];
        enum weight weight = sighting->rule->weight;
        if (weight < cause || weight < WEIGHT_NETWORK || weight > WEIGHT_VAGUE ||
            weight == WEIGHT_WARNING)
            continue;
        for (size_t i = 0; i < sighting->witness_count; i++)
            if (witness_host(log, &sighting->witnesses[i]) != NOBODY)
                is_victim[witness_host(log, &sighting->witnesses[i])] = true;
    }
    for (size_t i = 0; i < culprits->count; i++)
        if (name_find(log->job, culprits->items[i]) != NOBODY)
            is_victim[name_find(log->job, culprits->items[i])] = false;
    AUTO(string_list) victims = {0};
    for (size_t i = 0; i < log->job->name_count; i++)
        if (is_victim[i])
            string_list_add(&victims, log->job->names[i].text);
    string_list_sort_naturally(&victims);
    AUTO_FREE char *folded = hostlist_fold(&victims);
    if (strlen(folded) > MAX_NAMED_VICTIMS)
        buffer_printf(message, "; %zu other host%s failed as a result", victims.count,
                      plural(victims.count));
    else if (victims.count)
        buffer_printf(message, "; %s failed as a result", folded);
}

static void report(const struct job_log *log, const struct sighting *sighting,
                   enum severity severity, bool with_victims, struct findings *findings)
{
    const struct rule *rule = sighting->rule;
    AUTO(culprits) culprits = culprits_of(log, sighting);
    AUTO(buffer) message = {0};
    bool is_unknown = rule->id == FINDING_CAUSE_UNKNOWN;
    bool is_mere_warning = is_unknown && severity == SEVERITY_WARNING;
    buffer_append_text(
        &message, is_mere_warning ? "NCCL gave a warning that no rule knows"
                  : is_unknown && severity == SEVERITY_UNKNOWN
                      ? "the log does not show how the job ended, and no rule knows its first error"
                      : rule->meaning);
    if (sighting->is_survived)
        buffer_append_text(&message, ", and the program went on");
    if (culprits.ranks && rule->blame == BLAME_SILENT)
        buffer_printf(&message, " on all but %s, which the others probably waited for%s",
                      culprits.ranks,
                      culprits.hosts.count ? "" : " (if no rank's output is missing)");
    buffer_printf(&message, ": \"%s\"", sighting->evidence);
    const char *ranks = rule->blame == BLAME_SILENT || log->is_own ? NULL : culprits.ranks;
    if (ranks || sighting->place)
        buffer_printf(&message, " (%s%s%s)", ranks ? ranks : "",
                      ranks && sighting->place ? ", " : "", sighting->place ? sighting->place : "");
    AUTO_FREE char *last_words =
        rule->weight == WEIGHT_EXIT ? rank_last_words(log, sighting->first.rank) : NULL;
    if (last_words)
        buffer_printf(&message, "; that rank's last line: \"%s\"", last_words);
    if (with_victims)
        describe_victims(log, rule->weight, &culprits.hosts, &message);
    enum finding_id id = is_mere_warning ? FINDING_NCCL_WARNING : rule->id;
    const char *fix = log->is_own && rule->own_fix ? rule->own_fix : rule->fix;
    size_t before = findings->count;
    findings_add(findings, severity, id, NULL, fix, "%s", message.data);
    for (size_t i = 0; findings->count > before && i < culprits.hosts.count; i++)
        finding_add_host(&findings->items[before], culprits.hosts.items[i]);
}

/* A line that says who is better than an earlier one that does not. */
static const struct sighting *most_telling(const struct job_log *log, enum weight weight)
{
    const struct sighting *first = next_sighting(log, weight, 0);
    for (const struct sighting *next = first; next;
         next = next_sighting(log, weight, next->order)) {
        AUTO(culprits) culprits = culprits_of(log, next);
        bool says_who = culprits.hosts.count || culprits.ranks;
        if (says_who)
            return next;
    }
    return first;
}

static bool is_told(const struct findings *findings, size_t first, enum finding_id id)
{
    for (size_t i = first; i < findings->count; i++)
        if (findings->items[i].id == id)
            return true;
    return false;
}

/* Every cause is told, once; of lighter lines, one is enough. */
static void report_weight(const struct job_log *log, enum weight weight, enum severity severity,
                          struct findings *findings)
{
    size_t before = weight == WEIGHT_ADVICE ? 0 : findings->count;
    bool tells_all = weight == WEIGHT_CAUSE || weight == WEIGHT_ADVICE;
    const struct sighting *sighting =
        tells_all ? next_sighting(log, weight, 0) : most_telling(log, weight);
    while (sighting) {
        enum finding_id id = sighting->rule->id;
        if (!is_told(findings, before, id) &&
            (id != FINDING_SOCKET_FALLBACK || may_use_sockets(log)))
            report(log, sighting, severity, severity == SEVERITY_ERROR && findings->count == before,
                   findings);
        sighting = tells_all ? next_sighting(log, weight, sighting->order) : NULL;
    }
}

void job_log_blame(const struct job_log *log, struct findings *findings)
{
    enum weight weight = heaviest_line(log);
    if (!blame_setup(log, weight, findings) && weight != WEIGHT_NONE)
        report_weight(log, weight, SEVERITY_ERROR, findings);
}

void job_log_advise(const struct job_log *log, struct findings *findings)
{
    differences_advise(log, findings);
    report_weight(log, WEIGHT_ADVICE, SEVERITY_WARNING, findings);
    for (size_t i = 0; i < log->sighting_count; i++)
        if (log->survived[i].order && !findings_include(findings, log->survived[i].rule->id, NULL))
            report(log, &log->survived[i], SEVERITY_WARNING, false, findings);
}

/* NCCL's warnings alone prove a failure only where a rule knows them, and nothing ended well. */
static bool shows_failure(const struct job_log *log, bool has_ended_well)
{
    for (size_t i = 0; i < log->sighting_count; i++) {
        enum weight weight = log->sightings[i].rule->weight;
        enum proof needed =
            weight < WEIGHT_WARNING && !has_ended_well ? PROOF_UNLESS_ENDED_WELL : PROOF_FAILURE;
        if (weight < WEIGHT_ADVICE && log->sightings[i].proof >= needed)
            return true;
    }
    return false;
}

static bool stops_in_setup(const struct job_log *log)
{
    bool began = false;
    for (size_t i = 0; i < log->setup_count; i++) {
        if (log->setups[i].ended_setup)
            return false;
        began |= log->setups[i].began_setup;
    }
    return began || first_line(log, WEIGHT_RETRY) != UINT64_MAX;
}

static void blame_silence(const struct job_log *log, const struct log_tables *tables,
                          struct findings *findings)
{
    static const char fix[] =
        "run it again with `NCCL_DEBUG=INFO`, and while it hangs ask NCCL 2.24 or later who is "
        "missing: `echo verbose status | nc localhost 28028`";
    if (job_log_heaviest(log) <= WEIGHT_RETRY) {
        job_log_blame(log, findings);
        return;
    }
    AUTO_FREE char *where =
        !tables->stopped ? xstrdup("the log stops in NCCL's set-up")
        : !tables->rows_before_stop
            ? xstrdup("the table stops before its first row")
            : xformat("the table stops after %zu row%s", tables->rows_before_stop,
                      plural(tables->rows_before_stop));
    findings_add(findings, SEVERITY_ERROR, FINDING_HANG, NULL, fix,
                 "the job hung, unless the log is cut short: %s, with no error", where);
}

/* Lines that would explain a failure, in logs that prove none. */
static void mention_survived(const struct job_log *log, bool is_healthy, struct findings *findings)
{
    if (heaviest_line(log) <= WEIGHT_NETWORK)
        report_weight(log, heaviest_line(log), SEVERITY_WARNING, findings);
    if (first_line(log, WEIGHT_WARNING) != UINT64_MAX)
        report_weight(log, WEIGHT_WARNING, is_healthy ? SEVERITY_WARNING : SEVERITY_UNKNOWN,
                      findings);
    else if (!is_healthy)
        report_weight(log, WEIGHT_ERROR_WORD, SEVERITY_UNKNOWN, findings);
}

static void admit_no_verdict(const struct job_log *log, const char *doubt,
                             struct findings *findings)
{
    if (doubt)
        findings_add(findings, SEVERITY_UNKNOWN, FINDING_NO_VERDICT, NULL,
                     "read the lines around that one",
                     "nothing shows that the job went on after %s", doubt);
    else
        findings_add(findings, SEVERITY_UNKNOWN, FINDING_NO_VERDICT, NULL,
                     "run the job with NCCL_DEBUG=INFO, and keep all of its stdout and stderr",
                     "the log shows no failure, but neither progress nor an orderly end%s",
                     log->knows_a_line ? "" : ", and no line is known as NCCL's or a launcher's");
}

void job_log_explain(const struct job_log *log, const struct log_tables *tables,
                     struct findings *findings)
{
    bool has_ended_well = !tables->stopped && (tables->ended || log->has_ended_well);
    bool has_worked = has_ended_well || health_is_shown(log);
    const char *doubt = health_open_doubt(log, has_ended_well);
    bool has_failed = shows_failure(log, has_ended_well);
    bool has_hung =
        !tables->is_cut_short && (tables->stopped || (!has_worked && stops_in_setup(log)));
    if (has_failed)
        job_log_blame(log, findings);
    else if (has_hung)
        blame_silence(log, tables, findings);
    if (!has_failed)
        mention_survived(log, has_ended_well || (has_worked && !doubt), findings);
    job_log_advise(log, findings);
    if (!has_failed && !has_hung && !tables->is_cut_short && (!has_worked || doubt))
        admit_no_verdict(log, doubt, findings);
}
