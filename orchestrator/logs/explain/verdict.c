/* How a job went by its logs alone, which is decided before and apart from why. */
#include "common/units.h"
#include "evidence.h"

/* A rule's sign, or else that a launcher or an error of its own has troubled the host. */
static void note_witness(struct job_log *log, const struct sighting *sighting,
                         const struct witness *witness, const char *evidence)
{
    const struct rule *rule = sighting->rule;
    struct who who = {witness->rank, name_text(log->job, witness_host(log, witness)), witness->pid};
    if (!rule->sign)
        who = (struct who){NOBODY, who.host, 0};
    if (who.rank >= 0 || (who.host && !rule->needs_rank))
        job_model_note(log->job, who, rule->sign ? rule->sign : SIGN_ENDED, sighting->moment.time,
                       evidence);
}

static void note_sighting(struct job_log *log, const struct sighting *sighting)
{
    AUTO_FREE char *evidence = sighting->place
                                   ? xformat("\"%s\" (%s)", sighting->evidence, sighting->place)
                                   : xformat("\"%s\"", sighting->evidence);
    note_witness(log, sighting, &sighting->first, sighting->rule->sign ? evidence : NULL);
    for (size_t i = 0; i < sighting->witness_count; i++)
        note_witness(log, sighting, &sighting->witnesses[i], NULL);
}

static void note_source(struct job_log *log, const struct log_source *source)
{
    struct who who = {NOBODY, name_text(log->job, source->file_host), 0};
    if (who.host)
        log->job->names[source->file_host].has_ranks = true;
    if (source->rank >= 0 && source->name)
        job_model_note(log->job, (struct who){.rank = source->rank}, SIGN_PRESENT, 0, NULL);
    if (who.host && !source->is_dump)
        job_model_note(log->job, who, SIGN_PRESENT, 0, NULL);
    if (who.host && source->signs & BIT(SIGN_EXITED))
        job_model_note(log->job, who, SIGN_EXITED, 0, NULL);
}

/* Completes the model with what only all lines together tell. It may be called again. */
static void job_log_settle(struct job_log *log, bool has_failed)
{
    files_place(log);
    for (const struct log_source *source = log->sources; source; source = source->next)
        note_source(log, source);
    ras_reader_finish(log->ras, log->job);
    ranks_place_rest(log->job);
    for (size_t i = 0; has_failed && i < log->sighting_count; i++)
        if (log->sightings[i].proof != PROOF_NONE && log->sightings[i].rule->weight < WEIGHT_OMEN)
            note_sighting(log, &log->sightings[i]);
}

enum weight job_log_heaviest(struct job_log *log)
{
    AUTO(findings) findings = {0};
    job_log_settle(log, true);
    return blame(log, false, &findings);
}

void job_log_blame(struct job_log *log, struct findings *findings)
{
    job_log_settle(log, true);
    blame(log, false, findings);
}

static void report_all(const struct job_log *log, enum weight weight, enum severity severity,
                       struct findings *findings)
{
    for (const struct sighting *next = NULL; (next = next_sighting(log, weight, next));)
        if (!next->rule->is_routine &&
            (next->rule->id != FINDING_SOCKET_FALLBACK || may_use_sockets(log)))
            sighting_report(log, next,
                            next->rule->id == FINDING_NCCL_WARNING ? SEVERITY_NOTE : severity, 0,
                            findings);
}

void job_log_advise(const struct job_log *log, struct findings *findings)
{
    differences_advise(log, findings);
    report_all(log, WEIGHT_OMEN, SEVERITY_WARNING, findings);
    for (size_t i = 0; i < log->sighting_count; i++)
        if (log->survived[i].count)
            sighting_report(log, &log->survived[i], SEVERITY_WARNING, 0, findings);
    report_all(log, WEIGHT_ADVICE, SEVERITY_WARNING, findings);
}

/* NCCL's warnings alone prove a failure only where a rule knows them, and nothing ended well. */
static bool shows_failure(const struct job_log *log, bool has_ended_well)
{
    for (size_t i = 0; i < log->sighting_count; i++) {
        const struct rule *rule = log->sightings[i].rule;
        bool is_known = rule->weight < WEIGHT_WARNING || rule->weight == WEIGHT_HINT ||
                        rule->is_info || rule->is_grave;
        if (rule->weight < WEIGHT_OMEN &&
            log->sightings[i].proof >=
                (is_known && !has_ended_well ? PROOF_UNLESS_ENDED_WELL : PROOF_FAILURE))
            return true;
    }
    return false;
}

/* What a job does when it gives up waiting is no failure of its own, but a peer that went is. */
static bool gave_up_waiting(const struct job_log *log)
{
    enum weight heaviest = heaviest_line(log);
    const struct sighting *first = NULL;
    for (size_t i = 0; i < log->sighting_count; i++) {
        const struct sighting *sighting = &log->sightings[i];
        const struct rule *rule = sighting->rule;
        if (sighting->proof == PROOF_NONE)
            continue;
        /* Our snapshot names the rank that the others waited for. */
        if (rule->id == FINDING_HANG && rule->weight == WEIGHT_DEATH && heaviest == WEIGHT_DEATH)
            return true;
        if ((rule->weight == WEIGHT_TIMEOUT || rule->weight == WEIGHT_LOST_PEER) &&
            (!first || comes_first(&sighting->moment, &first->moment)))
            first = sighting;
    }
    return first && first->rule->id == FINDING_HANG && heaviest >= WEIGHT_RETRY &&
           heaviest != WEIGHT_KILLED;
}

static bool stops_in_setup(const struct job_log *log)
{
    bool began = false;
    for (size_t i = 0; i < log->setup_count; i++) {
        if (log->setups[i].ended_setup)
            return false;
        began |= log->setups[i].began_setup;
    }
    const struct sighting *retry = next_sighting(log, WEIGHT_RETRY, NULL);
    return began || (retry && !retry->rule->waits);
}

static void note_job(struct job_log *log, enum sign sign)
{
    job_model_note(log->job, WHOLE_JOB, sign, 0, NULL);
}

static void note_stall(struct job_log *log, bool is_in_setup)
{
    note_job(log, SIGN_TIMED_OUT);
    for (size_t rank = 0; is_in_setup && rank < log->job->rank_count; rank++)
        if (rank_signs(log->job, (int)rank) & BIT(SIGN_STARTING))
            job_model_note(log->job, (struct who){.rank = (int)rank}, SIGN_WAITING, 0,
                           "the log stops in NCCL's set-up");
}

static void blame_stall(const struct job_log *log, const struct log_tables *tables,
                        struct findings *findings)
{
    if (blame(log, true, findings) != WEIGHT_NONE)
        return;
    AUTO_FREE char *where =
        !tables->stopped ? xstrdup("the log stops in NCCL's set-up")
        : !tables->rows_before_stop
            ? xstrdup("the table stops before its first row")
            : xformat("the table stops after %zu row%s", tables->rows_before_stop,
                      plural(tables->rows_before_stop));
    findings_add(findings, SEVERITY_ERROR, FINDING_HANG, NULL,
                 "run it again with `NCCL_DEBUG=INFO`, and while it hangs run `nccl-orchestrate "
                 "CLUSTER.ini diagnose`",
                 "the job hung, unless the log is cut short: %s, with no error", where);
}

/* Lines that would explain a failure, in logs that prove none. */
static void mention_unproven(const struct job_log *log, bool is_healthy, struct findings *findings)
{
    enum weight heaviest = heaviest_line(log);
    const struct sighting *odd = most_telling(log, WEIGHT_WARNING);
    for (enum weight weight = WEIGHT_HINT; !odd && !is_healthy && weight <= WEIGHT_ERROR_WORD;
         weight++)
        odd = most_telling(log, weight);
    if (heaviest <= WEIGHT_NETWORK)
        report_all(log, heaviest, SEVERITY_WARNING, findings);
    if (odd)
        sighting_report(log, odd, is_healthy ? SEVERITY_WARNING : SEVERITY_UNKNOWN, findings->count,
                        findings);
}

/* PyTorch writes its dumps when a collective times out, but also on request. */
static bool has_waiting_dump(const struct job_log *log)
{
    for (const struct log_source *source = log->sources; source; source = source->next)
        if (source->is_dump && source->rank_count &&
            rank_signs(log->job, *source->ranks) & BIT(SIGN_WAITING))
            return true;
    return false;
}

static void admit_no_verdict(const struct job_log *log, const char *doubt,
                             struct findings *findings)
{
    AUTO(holdup) holdup = job_model_compare(log->job);
    holdup_report(&holdup, SEVERITY_UNKNOWN,
                  holdup.sign == SIGN_LAGGING
                      ? "ask RAS again a minute later, and give `explain` both replies"
                      : "give `explain` every rank's dump, and the job's logs",
                  findings);
    if (doubt)
        findings_add(findings, SEVERITY_UNKNOWN, FINDING_NO_VERDICT, NULL, READ_AROUND,
                     "nothing shows that the job went on after %s", doubt);
    else if (has_waiting_dump(log))
        findings_add(
            findings, SEVERITY_UNKNOWN, FINDING_NO_VERDICT, NULL,
            "give `explain` every rank's dump, and the job's logs",
            "ranks wait in a collective, and the dumps do not show that the job stood still");
    else
        findings_add(findings, SEVERITY_UNKNOWN, FINDING_NO_VERDICT, NULL,
                     "run the job with NCCL_DEBUG=INFO, and keep all of its stdout and stderr",
                     "the log shows no failure, but neither progress nor an orderly end%s",
                     log->knows_a_line ? "" : ", and no line is known as NCCL's or a launcher's");
}

void job_log_explain(struct job_log *log, const struct log_tables *tables,
                     struct findings *findings)
{
    bool has_ended_well = !tables->stopped && (tables->ended || log->has_ended_well);
    bool has_worked = has_ended_well || health_is_shown(log);
    const char *doubt = health_open_doubt(log, has_ended_well);
    /* A job at work may log an error and go on; one that never worked has stopped there. */
    bool ends_badly = has_worked ? log->ends_on_a_sure_error && !has_ended_well
                                 : log->ends_on_an_error && !log->ends_on_a_wait;
    bool has_failed = shows_failure(log, has_ended_well) || (ends_badly && !tables->is_cut_short);
    bool is_in_setup = !has_worked && stops_in_setup(log);
    job_log_settle(log, has_failed);
    if (has_failed)
        note_job(log, gave_up_waiting(log) ? SIGN_TIMED_OUT : SIGN_FAILED);
    else if (!tables->is_cut_short && (tables->stopped || is_in_setup || log->ends_on_a_wait))
        note_stall(log, is_in_setup);
    else if (doubt || tables->is_cut_short || (has_waiting_dump(log) && !has_ended_well))
        note_job(log, SIGN_DOUBT);
    else if (has_worked)
        note_job(log, has_ended_well ? SIGN_FINISHED : SIGN_PROGRESS);

    enum job_state state = job_model_state(log->job);
    if (has_failed)
        blame(log, false, findings);
    else if (state == JOB_STATE_STALLED || state == JOB_STATE_FAILED)
        blame_stall(log, tables, findings);
    if (!has_failed)
        mention_unproven(log, has_ended_well || (has_worked && !doubt), findings);
    job_log_advise(log, findings);
    if (state == JOB_STATE_UNKNOWN && !tables->is_cut_short)
        admit_no_verdict(log, doubt, findings);
}
