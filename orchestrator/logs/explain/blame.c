/* Chooses what explains a failure: the heaviest lines, unless time or the model knows better. */
#include "common/text.h"
#include "evidence.h"

enum {
    OMEN_SECONDS = 3600, /* longer than ranks wait for each other */
};

static bool was_seen(const struct sighting *sighting, enum weight weight)
{
    return sighting->count && sighting->rule->weight == weight;
}

/* Of the rules of this weight, in the order in which they were read. */
const struct sighting *next_sighting(const struct job_log *log, enum weight weight,
                                     const struct sighting *after)
{
    const struct sighting *next = NULL;
    for (size_t i = 0; i < log->sighting_count; i++) {
        const struct sighting *sighting = &log->sightings[i];
        uint64_t order = sighting->moment.order;
        if (was_seen(sighting, weight) && order > (after ? after->moment.order : 0) &&
            (!next || order < next->moment.order))
            next = sighting;
    }
    return next;
}

static const struct sighting *earliest(const struct job_log *log, enum weight weight,
                                       bool must_say_who)
{
    const struct sighting *first = NULL;
    for (size_t i = 0; i < log->sighting_count; i++) {
        const struct sighting *sighting = &log->sightings[i];
        if (!was_seen(sighting, weight) ||
            (first && !comes_first(&sighting->moment, &first->moment)))
            continue;
        AUTO(culprits) culprits = must_say_who ? culprits_of(log, sighting) : (struct culprits){0};
        if (!must_say_who || culprits.hosts.count || *culprits.ranks)
            first = sighting;
    }
    return first;
}

/* A line that says who is better than an earlier one that does not. */
const struct sighting *most_telling(const struct job_log *log, enum weight weight)
{
    const struct sighting *sighting = earliest(log, weight, true);
    return sighting ? sighting : earliest(log, weight, false);
}

/* Whether both weights have lines, and the first of one surely came before the other's. */
static bool precedes(const struct job_log *log, enum weight one, enum weight other)
{
    const struct sighting *first = earliest(log, one, false);
    const struct sighting *second = earliest(log, other, false);
    return first && second && first->proof != PROOF_NONE &&
           is_before(&first->moment, &second->moment);
}

static bool is_proven(const struct job_log *log, enum weight weight)
{
    for (size_t i = 0; i < log->sighting_count; i++)
        if (was_seen(&log->sightings[i], weight) && log->sightings[i].proof != PROOF_NONE)
            return true;
    return false;
}

static bool has_proven_failure(const struct job_log *log)
{
    for (enum weight weight = WEIGHT_TIMEOUT; weight < WEIGHT_OMEN; weight++)
        if (is_proven(log, weight))
            return true;
    return false;
}

/* A rank may crash as it gives up waiting. */
static bool are_all_witnesses(const struct job_log *log, enum weight weight)
{
    bool has_one = false;
    for (const struct sighting *next = NULL; (next = next_sighting(log, weight, next));) {
        for (size_t i = 0; i < next->witness_count; i++) {
            int rank = next->witnesses[i].rank;
            bool gave_up = rank_signs(log->job, rank) & (BIT(SIGN_TIMED_OUT) | BIT(SIGN_LOST_PEER));
            if (rank >= 0 && (!gave_up || next->rule->topic == TOPIC_NONE))
                return false;
            has_one |= gave_up;
        }
    }
    return has_one;
}

/* Whether a launcher saw a process fail before these lines. */
static bool follows_exit(const struct job_log *log, enum weight weight)
{
    const struct sighting *first = earliest(log, weight, false);
    for (const struct sighting *next = NULL;
         first && (next = next_sighting(log, WEIGHT_EXIT, next));)
        if (!next->rule->only_wraps && next->proof != PROOF_NONE &&
            is_before(&next->moment, &first->moment))
            return true;
    return false;
}

/* A rank may crash after its own exception, and a kernel that gives up waiting traps. */
static bool is_death_explained(const struct job_log *log)
{
    const struct sighting *death = earliest(log, WEIGHT_DEATH, false);
    if (!death)
        return false;
    return are_all_witnesses(log, WEIGHT_DEATH) ||
           (death->rule->topic == TOPIC_CRASHED && precedes(log, WEIGHT_EXCEPTION, WEIGHT_DEATH)) ||
           (death->rule->topic == TOPIC_KERNEL &&
            sighting_of_topic(log, TOPIC_KERNEL_TIMEOUT)->count);
}

/* A mere warning of a lost connection may be of any library's, or of the job's end. */
static bool is_lost_peer_explained(const struct job_log *log)
{
    if (precedes(log, WEIGHT_WARNING, WEIGHT_LOST_PEER))
        return true;
    if (is_proven(log, WEIGHT_LOST_PEER))
        return false;
    bool says_little = earliest(log, WEIGHT_LOST_PEER, false)->rule->is_ambiguous;
    return is_proven(log, WEIGHT_WARNING) || follows_exit(log, WEIGHT_LOST_PEER) ||
           (says_little && (is_proven(log, WEIGHT_EXIT) || next_sighting(log, WEIGHT_HINT, NULL)));
}

/* Its message may go on in the next line, with the error that it wraps. */
static bool does_exception_go_on(const struct job_log *log)
{
    const struct sighting *exception = earliest(log, WEIGHT_EXCEPTION, false);
    if (!exception || !text_ends_with(exception->evidence, ":"))
        return false;
    for (size_t i = 0; i < log->sighting_count; i++) {
        const struct sighting *next = &log->sightings[i];
        if (next->count && next->moment.order == exception->moment.order + 1 &&
            next->rule->weight <= WEIGHT_VAGUE)
            return true;
    }
    return false;
}

/* A launcher that says what went wrong knows more than an error that no rule does. */
static bool is_error_word_explained(const struct job_log *log, enum weight weight)
{
    const struct sighting *exit = most_telling(log, WEIGHT_EXIT);
    bool says_little =
        weight == WEIGHT_ERROR_WORD || earliest(log, weight, false)->rule->is_ambiguous;
    return precedes(log, WEIGHT_EXIT, weight) ||
           (says_little && exit && exit->rule->id == FINDING_LAUNCH_FAILED);
}

/* Whether lighter lines came first, and explain those of this weight. */
static bool is_consequence(const struct job_log *log, enum weight weight)
{
    switch (weight) {
    case WEIGHT_CAUSE:
        return !is_proven(log, weight) &&
               (is_proven(log, WEIGHT_DEATH) || is_proven(log, WEIGHT_EXCEPTION));
    case WEIGHT_DEATH:
        return is_death_explained(log);
    case WEIGHT_EXCEPTION:
    case WEIGHT_NETWORK:
        return (weight == WEIGHT_EXCEPTION && does_exception_go_on(log)) ||
               (precedes(log, WEIGHT_KILLED, weight) && !follows_exit(log, WEIGHT_KILLED));
    case WEIGHT_RETRY:
        /* Ranks wait also for what has failed. */
        return precedes(log, WEIGHT_KILLED, weight) ||
               (earliest(log, weight, false)->rule->id != FINDING_GPU_COUNT &&
                earliest(log, weight, false)->rule->waits && has_proven_failure(log));
    case WEIGHT_TIMEOUT:
        if (earliest(log, weight, false)->rule->cancels)
            return precedes(log, WEIGHT_KILLED, weight) || precedes(log, WEIGHT_EXIT, weight);
        return precedes(log, WEIGHT_KILLED, weight) && !follows_exit(log, WEIGHT_KILLED);
    case WEIGHT_KILLED:
        return follows_exit(log, weight);
    case WEIGHT_HINT:
    case WEIGHT_ERROR_WORD:
        return is_error_word_explained(log, weight);
    case WEIGHT_LOST_PEER:
        return is_lost_peer_explained(log);
    default:
        return false;
    }
}

enum weight heaviest_line(const struct job_log *log)
{
    enum weight first = WEIGHT_NONE;
    for (enum weight weight = 0; weight < WEIGHT_OMEN; weight++) {
        if (!next_sighting(log, weight, NULL))
            continue;
        if (!is_consequence(log, weight))
            return weight;
        first = first == WEIGHT_NONE ? weight : first;
    }
    return first;
}

/* Ranks lose a peer in the same second in which it is told to end. */
static bool follows_cancel(const struct sighting *sighting, const struct sighting *cancel)
{
    enum weight weight = sighting->rule->weight;
    if (sighting->proof == PROOF_NONE || sighting->rule->cancels || weight >= WEIGHT_ECHO ||
        (sighting->proof != PROOF_FAILURE && weight == WEIGHT_WARNING))
        return true;
    bool is_quick = weight == WEIGHT_LOST_PEER || weight == WEIGHT_VAGUE;
    return weight != WEIGHT_CAUSE && (is_quick ? !is_before(&sighting->moment, &cancel->moment)
                                               : is_before(&cancel->moment, &sighting->moment));
}

/* The signal from outside that came before every failure, or NULL. A time limit says the most. */
static const struct sighting *find_cancel(const struct job_log *log)
{
    const struct sighting *first = NULL;
    const struct sighting *best = NULL;
    for (size_t i = 0; i < log->sighting_count; i++) {
        const struct sighting *sighting = &log->sightings[i];
        if (!sighting->count || !sighting->rule->cancels)
            continue;
        best = best ? best : sighting;
        first = !first || comes_first(&sighting->moment, &first->moment) ? sighting : first;
    }
    for (size_t i = 0; first && i < log->sighting_count; i++)
        if (!follows_cancel(&log->sightings[i], first))
            return NULL;
    return best;
}

/* Healthy jobs have routine ones, which count where packets got lost or progress stopped there. */
static bool is_telling_omen(const struct sighting *omen, const struct sighting *failure)
{
    bool is_old = failure && omen->moment.time > 0 && omen->count == 1 &&
                  failure->moment.time - omen->moment.time > OMEN_SECONDS;
    return !is_old &&
           (!omen->rule->is_routine || (failure && (failure->rule->topic == TOPIC_NO_ANSWER ||
                                                    omen->moment.source->health.is_shown)));
}

/* A fault that the job did not get past, if the ranks then waited in vain. */
static const struct sighting *find_omen(const struct job_log *log, enum weight heaviest)
{
    const struct sighting *failure = heaviest < WEIGHT_OMEN ? earliest(log, heaviest, false) : NULL;
    const struct sighting *found = NULL;
    for (size_t i = 0; i < log->sighting_count; i++) {
        const struct sighting *omen = &log->sightings[i];
        if (was_seen(omen, WEIGHT_OMEN) && is_telling_omen(omen, failure) &&
            (!found || found->rule->is_routine))
            found = omen;
    }
    return found;
}

static bool holdup_names_host(const struct holdup *holdup)
{
    return holdup->count && holdup->suspects->host;
}

/* How the model's answer stands against the heaviest lines. */
static bool is_holdup_better(const struct job_log *log, const struct holdup *holdup,
                             enum weight heaviest)
{
    if (holdup->sign == SIGN_NONE || heaviest <= WEIGHT_EXCEPTION || heaviest == WEIGHT_KILLED)
        return false;
    if (holdup->sign <= SIGN_LEFT)
        return true;
    if (heaviest <= WEIGHT_RETRY) {
        AUTO(culprits) culprits = culprits_of(log, most_telling(log, heaviest));
        if (heaviest == WEIGHT_SYMPTOM)
            return holdup->id == FINDING_COLLECTIVE_MISMATCH &&
                   most_telling(log, heaviest)->rule->id == holdup->id;
        return heaviest == WEIGHT_NETWORK && log->has_made_progress && !culprits.hosts.count &&
               holdup_names_host(holdup);
    }
    if (holdup->sign < SIGN_FROZEN)
        return true;
    const struct sighting *omen = find_omen(log, heaviest);
    if (omen && !omen->rule->is_routine)
        return false;
    if (heaviest != WEIGHT_LOST_PEER)
        return heaviest == WEIGHT_TIMEOUT || heaviest == WEIGHT_NONE;
    AUTO(culprits) culprits = culprits_of(log, most_telling(log, heaviest));
    return !culprits.has_sure_host && (holdup_names_host(holdup) || !culprits.hosts.count);
}

/* Ranks may time out long after the first of them saw a peer go, and named it. */
static enum weight prefer_lost_peer(const struct job_log *log, enum weight heaviest)
{
    if (heaviest != WEIGHT_TIMEOUT || !precedes(log, WEIGHT_LOST_PEER, WEIGHT_TIMEOUT))
        return heaviest;
    AUTO(culprits) culprits = culprits_of(log, earliest(log, WEIGHT_LOST_PEER, false));
    return culprits.hosts.count ? WEIGHT_LOST_PEER : heaviest;
}

static bool blame_setup(const struct job_log *log, enum weight heaviest, struct findings *findings)
{
    return (heaviest >= WEIGHT_NETWORK && shared_address_blame(log, findings)) ||
           (heaviest >= WEIGHT_SYMPTOM && differences_blame(log, findings));
}

/* Every cause is told once, a mere warning of one last; of lighter lines, one is enough. */
static void blame_lines(const struct job_log *log, enum weight weight, struct findings *findings)
{
    size_t first = findings->count;
    if (weight != WEIGHT_CAUSE)
        sighting_report(log, most_telling(log, weight), SEVERITY_ERROR, first, findings);
    for (int is_warning = 0; weight == WEIGHT_CAUSE && is_warning < 2; is_warning++)
        for (const struct sighting *next = NULL; (next = next_sighting(log, weight, next));)
            if ((next->proof == PROOF_NONE) == is_warning)
                sighting_report(log, next, SEVERITY_ERROR, first, findings);
}

enum weight blame(const struct job_log *log, bool is_stall, struct findings *findings)
{
    enum weight heaviest = prefer_lost_peer(log, heaviest_line(log));
    if (is_stall && heaviest > WEIGHT_RETRY)
        heaviest = WEIGHT_NONE;
    AUTO(holdup) holdup = job_model_compare(log->job);
    const struct sighting *cancel = is_stall ? NULL : find_cancel(log);
    /* A job that is ended because it hangs has its reason in the dumps and status replies. */
    bool had_stalled = holdup.sign < SIGN_FROZEN && !is_proven(log, WEIGHT_LOST_PEER);
    if (cancel && !had_stalled) {
        sighting_report(log, cancel, SEVERITY_ERROR, findings->count, findings);
        return cancel->rule->weight;
    }
    bool is_better = is_holdup_better(log, &holdup, cancel ? WEIGHT_NONE : heaviest);
    if (!(is_better && holdup.sign < SIGN_FROZEN) && blame_setup(log, heaviest, findings))
        return heaviest < WEIGHT_SYMPTOM ? heaviest : WEIGHT_SYMPTOM;
    if (is_better) {
        holdup_report(&holdup, SEVERITY_ERROR, NULL, findings);
        return holdup.sign < SIGN_FROZEN ? WEIGHT_SYMPTOM : WEIGHT_TIMEOUT;
    }
    bool waited_in_vain = is_stall ? heaviest >= WEIGHT_NETWORK
                                   : heaviest >= WEIGHT_NETWORK && heaviest <= WEIGHT_VAGUE &&
                                         heaviest != WEIGHT_KILLED;
    bool is_all_there_is = heaviest == WEIGHT_NONE && log->ends_on_an_error;
    const struct sighting *omen =
        waited_in_vain || is_all_there_is ? find_omen(log, heaviest) : NULL;
    if (omen) {
        sighting_report(log, omen, SEVERITY_ERROR, findings->count, findings);
        return WEIGHT_NETWORK;
    }
    if (heaviest != WEIGHT_NONE)
        blame_lines(log, heaviest, findings);
    return heaviest;
}
