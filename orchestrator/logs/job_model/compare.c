/* Compares the ranks, to name those that hold up the job and to tell how it stands. */
#include "inside.h"

typedef bool party_f(const struct party *party);

static size_t weigh(const struct roster *roster, party_f *fits)
{
    size_t weight = 0;
    for (size_t i = 0; i < roster->count; i++)
        weight += fits(&roster->parties[i]) ? roster->parties[i].weight : 0;
    return weight;
}

static void mark(struct roster *roster, party_f *fits)
{
    for (size_t i = 0; i < roster->count; i++)
        roster->parties[i].is_suspect |= roster->parties[i].weight && fits(&roster->parties[i]);
}

static bool is_anyone(UNUSED const struct party *party)
{
    return true;
}

static bool is_quiet(const struct party *party)
{
    return !party_waits(party);
}

static bool is_unheard(const struct party *party)
{
    return is_quiet(party) && !(party->signs & (BIT(SIGN_HEARD) | BIT(SIGN_IDLE)));
}

static bool is_unseen(const struct party *party)
{
    return is_unheard(party) && party->host == NOBODY;
}

/* Its host's launcher may fail for other reasons, long after the rank has ended. */
static bool has_ended_badly(const struct party *party)
{
    return party->rank >= 0 && party->member && party->member->signs & BIT(SIGN_ENDED);
}

static bool has_timed_out(const struct party *party)
{
    return party->signs & BIT(SIGN_TIMED_OUT);
}

static bool has_lost_peer(const struct party *party)
{
    return party->signs & BIT(SIGN_LOST_PEER);
}

static bool has_left(const struct party *party)
{
    return is_quiet(party) && party->signs & (BIT(SIGN_FINISHED) | BIT(SIGN_EXITED)) &&
           !(party->signs & BIT(SIGN_FAILED)) && !has_ended_badly(party);
}

/* Its output is at hand, and shows no trouble at all. */
static bool is_untroubled(const struct party *party)
{
    return has_left(party) || (is_unheard(party) && party->signs & BIT(SIGN_PRESENT) &&
                               !(party->signs & (BIT(SIGN_FAILED) | BIT(SIGN_ENDED))));
}

/* A watchdog also freezes as it gives up waiting. */
static bool has_sign(const struct party *party, enum sign sign)
{
    return party->signs & BIT(sign) && !(sign == SIGN_FROZEN && party_waits(party));
}

/* Where most ranks have a weak sign, it sets none apart. */
static bool find_noted(struct roster *roster, enum sign sign, struct oddity *oddity)
{
    size_t count = 0;
    for (size_t i = 0; i < roster->count; i++)
        count += has_sign(&roster->parties[i], sign);
    if (!count || (sign == SIGN_FROZEN && count * 2 > roster->count))
        return false;
    for (size_t i = 0; i < roster->count; i++)
        roster->parties[i].is_suspect = has_sign(&roster->parties[i], sign);
    oddity->sign = sign;
    return true;
}

static bool find_left(struct roster *roster, struct oddity *oddity)
{
    size_t left = weigh(roster, has_left);
    size_t waiting = weigh(roster, party_waits);
    if (!left || left > waiting)
        return false;
    mark(roster, has_left);
    *oddity = (struct oddity){SIGN_LEFT, .is_tie = left == waiting};
    return true;
}

/* The others got through the program, so what these wait in is a call too many. */
static bool find_left_over(struct roster *roster, struct oddity *oddity)
{
    size_t waiting = weigh(roster, party_waits);
    size_t untroubled = weigh(roster, is_untroubled);
    bool have_finished = weigh(roster, has_left) > waiting;
    if (!waiting || !(have_finished ||
                      (untroubled > waiting && untroubled + waiting == weigh(roster, is_anyone))))
        return false;
    mark(roster, party_waits);
    *oddity = (struct oddity){
        SIGN_AHEAD,
        .doing = xstrdup(have_finished ? "waited in a collective after the others had finished"
                                       : "waited in a collective, while the others show no "
                                         "trouble and have probably finished")};
    return true;
}

static bool has_failed_quietly(const struct party *party)
{
    return is_quiet(party) && has_ended_badly(party);
}

/* Where nothing is seen of half the ranks, the logs of their hosts are probably missing. */
static void leave_out_unseen(struct roster *roster)
{
    size_t unseen = weigh(roster, is_unseen);
    if (unseen < 2 || unseen * 2 < weigh(roster, is_anyone))
        return;
    for (size_t i = 0; i < roster->count; i++)
        if (is_unseen(&roster->parties[i]))
            roster->parties[i].weight = 0;
}

static bool find_silent(struct roster *roster, struct oddity *oddity)
{
    if (roster->job->allows_silence || !weigh(roster, party_waits))
        return false;
    leave_out_unseen(roster);
    bool has_ended = weigh(roster, has_failed_quietly);
    party_f *is_silent = has_ended                   ? has_failed_quietly
                         : weigh(roster, is_unheard) ? is_unheard
                                                     : is_quiet;
    size_t silent = weigh(roster, is_silent);
    if (!silent || silent * 2 > weigh(roster, is_anyone))
        return false;
    bool has_vanished = weigh(roster, has_lost_peer) && !weigh(roster, has_timed_out);
    /* Between two halves, a lost peer may as well be a lost link. */
    if (has_vanished && !has_ended && silent * 2 == weigh(roster, is_anyone) &&
        !weigh(roster, is_untroubled))
        return false;
    mark(roster, is_silent);
    oddity->sign = SIGN_SILENT;
    if (has_ended || has_vanished) {
        oddity->id = FINDING_RANK_DIED;
        oddity->doing =
            xstrdup(has_ended ? "failed without a message" : "vanished without a message");
    }
    return true;
}

static bool find(struct roster *roster, enum sign sign, struct oddity *oddity)
{
    static bool (*const finders[SIGN_NONE])(struct roster * roster, struct oddity * oddity) = {
        [SIGN_DIVERGED] = find_diverged,   [SIGN_LEFT] = find_left,     [SIGN_BEHIND] = find_behind,
        [SIGN_AHEAD] = find_left_over,     [SIGN_SILENT] = find_silent, [SIGN_STUCK] = find_stuck,
        [SIGN_ELSEWHERE] = find_elsewhere,
    };
    return (finders[sign] && finders[sign](roster, oddity)) || find_noted(roster, sign, oddity);
}

struct holdup job_model_compare(const struct job_model *job)
{
    AUTO(roster) roster = roster_take(job);
    struct oddity oddity = {.sign = SIGN_NONE};
    struct holdup holdup = {.sign = SIGN_NONE};
    for (enum sign sign = 0; sign < SIGN_NONE && !find(&roster, sign, &oddity); sign++)
        continue;
    if (oddity.sign == SIGN_NONE)
        return holdup;
    for (size_t i = 0; i < roster.count; i++) {
        const struct party *party = &roster.parties[i];
        if (party->is_suspect)
            *APPEND(holdup.suspects, holdup.count) =
                (struct who){party->rank, name_text(job, party->host), party->pid};
    }
    holdup.sign = oddity.sign;
    holdup.is_tie = oddity.is_tie;
    holdup_describe(&roster, &oddity, &holdup);
    free(oddity.doing);
    return holdup;
}

void holdup_release(struct holdup *holdup)
{
    free(holdup->suspects);
    free(holdup->text);
    free(holdup->evidence);
    *holdup = (struct holdup){.sign = SIGN_NONE};
}

/* Ranks that wait are at work, unless one of them gave up or another is found to hold them up. */
enum job_state job_model_state(const struct job_model *job)
{
    uint64_t signs = 0;
    for (size_t i = 0; i < job->member_count; i++)
        signs |= job->members[i].signs;
    if (signs & BIT(SIGN_FAILED))
        return JOB_STATE_FAILED;
    if (signs & BIT(SIGN_TIMED_OUT))
        return JOB_STATE_STALLED;
    if (signs & (BIT(SIGN_LOST_PEER) | BIT(SIGN_ENDED)))
        return JOB_STATE_FAILED;
    AUTO(holdup) holdup = job_model_compare(job);
    if (holdup.sign < SIGN_FROZEN || holdup.sign == SIGN_STUCK)
        return JOB_STATE_STALLED;
    if (signs & (BIT(SIGN_DOUBT) | BIT(SIGN_LAGGING)))
        return JOB_STATE_UNKNOWN;
    return signs & BIT(SIGN_FINISHED)   ? JOB_STATE_ENDED_WELL
           : signs & BIT(SIGN_PROGRESS) ? JOB_STATE_AT_WORK
                                        : JOB_STATE_UNKNOWN;
}

const char *job_state_name(enum job_state state)
{
    static const char *const names[] = {"unknown", "ended-well", "at-work", "stalled", "failed"};
    return names[state];
}
