/* The search for hosts: each alone and then a contest of pairs, or every pair in turn. */
#include <stdlib.h>

#include "common/memory.h"
#include "contest.h"
#include "retest.h"

#define LEAST_COMPARABLE_HOSTS 3

/* What a host with several GPUs did by itself. */
struct solo {
    bool has_run;
    bool is_broken;
    struct figure figure;
    double usual_busbw; /* set only where it fell short of that */
};

struct search {
    struct planner *planner;
    struct solo *solos;
    enum suspect_cause *causes; /* from each host's latest sample */
    struct contest contest;
};

static void take_sample(struct search *search, const struct sample *sample)
{
    struct figure figure = sample_figure(sample);
    for (size_t i = 0; i < sample->size; i++)
        search->causes[sample->members[i].host] = sample_cause(sample);
    if (sample->size == 2) {
        contest_add(&search->contest, sample->members[0].host, sample->members[1].host,
                    sample->round, figure);
        return;
    }
    search->solos[sample->members[0].host] =
        (struct solo){true, sample_is_broken(sample), .figure = figure};
}

static struct norm norm_alone(const struct search *search, int gpus)
{
    const struct inquiry *inquiry = search->planner->inquiry;
    struct entry *entries = xcalloc(inquiry->host_count, sizeof(*entries));
    double *bests = xcalloc(inquiry->host_count, sizeof(*bests));
    size_t count = 0;
    for (size_t i = 0; i < inquiry->host_count; i++) {
        struct figure best = search->solos[i].figure;
        if (inquiry->hosts[i].gpus == gpus && best.busbw > 0) {
            entries[count] = (struct entry){best, best.busbw};
            bests[count++] = best.busbw;
        }
    }
    struct norm norm = norm_of(entries, count, norm_anchor(bests, count));
    free(bests);
    free(entries);
    return norm;
}

/* Each against the hosts with as many GPUs. */
static void judge_solos(struct search *search)
{
    const struct inquiry *inquiry = search->planner->inquiry;
    struct norm norm = {0};
    for (size_t i = 0, last = 0; i < inquiry->host_count; i++) {
        struct solo *solo = &search->solos[i];
        int gpus = inquiry->hosts[i].gpus;
        if (!solo->has_run || solo->is_broken)
            continue;
        if (!norm.count || inquiry->hosts[last].gpus != gpus)
            norm = norm_alone(search, gpus);
        last = i;
        if (is_slower(solo->figure.busbw, norm.busbw, norm_harmless_loss(norm)))
            solo->usual_busbw = norm.busbw;
    }
}

static bool awaits_solo(const struct search *search, size_t host)
{
    const struct inquiry *inquiry = search->planner->inquiry;
    return inquiry->hosts[host].gpus > 1 && !inquiry->all_pairs && !search->solos[host].has_run;
}

static void plan_contest(struct search *search)
{
    struct planner *planner = search->planner;
    for (size_t i = 0; i < planner->inquiry->host_count; i++)
        if (awaits_solo(search, i) && !planner->inquiry->hosts[i].is_out)
            planner_add_hosts(planner, STAGE_SEARCH, &i, 1);
    size_t count = 0;
    struct pairing *pairings = contest_pair(&search->contest, &count);
    for (size_t i = 0; i < count; i++)
        planner_add_hosts(planner, STAGE_SEARCH, pairings[i].units, 2)->is_control =
            pairings[i].is_control;
    free(pairings);
}

/* One that breaks every pair it is in would cost a launch in each round. */
static bool plays_on(const struct unit *unit)
{
    return !unit->is_absent && !(unit->standing == STANDING_GUILTY && unit->best == 0);
}

/* The circle method: the last seat stays, and the others move on by one each round. */
static void plan_matrix(struct search *search)
{
    struct planner *planner = search->planner;
    const struct inquiry *inquiry = planner->inquiry;
    const struct unit *units = search->contest.units;
    size_t count = inquiry->host_count;
    size_t circle = (count - 1) | 1;
    size_t turn = 0;
    if (planner->known) {
        const struct member *last = inquiry->samples[planner->known - 1].members;
        size_t sum = last[1].host == circle ? 2 * last[0].host : last[0].host + last[1].host;
        turn = sum % circle + 1;
    }
    for (; turn < circle && !planner_has_round(planner); turn++) {
        for (size_t one = 0; one < circle; one++) {
            size_t other = (turn + circle - one) % circle;
            other = other == one ? circle : other;
            if (one < other && other < count && plays_on(&units[one]) && plays_on(&units[other]))
                planner_add_hosts(planner, STAGE_MATRIX, (size_t[]){one, other}, 2);
        }
    }
}

static void accuse(struct search *search, size_t host, enum suspect_cause cause, double busbw,
                   double healthy_busbw)
{
    index_list_add(
        &planner_accuse(search->planner, SUSPECT_HOST, cause, busbw, healthy_busbw)->hosts, host);
}

/* Against another host alone, which has as many GPUs and was not slow. */
static struct retest retest_inside(struct search *search, size_t host)
{
    struct planner *planner = search->planner;
    const struct inquiry *inquiry = planner->inquiry;
    if (search->solos[host].usual_busbw == 0)
        return (struct retest){.result = RETEST_HEALTHY};
    struct retest retest = retest_read(planner, (struct accusation){ACCUSED_INSIDE, {host}},
                                       search->solos[host].usual_busbw, 1);
    for (size_t step = 0; retest.result == RETEST_PENDING && step < inquiry->host_count; step++) {
        size_t other = (host + retest.tries + step) % inquiry->host_count;
        if (!search->contest.units[other].is_absent && search->solos[other].usual_busbw == 0 &&
            inquiry->hosts[other].gpus == inquiry->hosts[host].gpus && !planner->is_busy[other] &&
            !planner->is_busy[host]) {
            retest_plan(planner, &retest, &(struct member){host, EVERY_GPU},
                        &(struct member){other, EVERY_GPU}, 1);
            break;
        }
    }
    return retest;
}

static struct retest retest_host(struct planner *planner, size_t host)
{
    struct retest retest =
        retest_read(planner, (struct accusation){ACCUSED_HOST, {host}}, planner->norm.busbw, 1);
    if (retest.result == RETEST_PENDING)
        retest_plan_pairs(planner, &retest, host, planner->inquiry->hosts[host].switch_id);
    return retest;
}

/* Of a host that works. `compared` hosts have a figure from some pair. */
static void conclude_on_speed(struct search *search, size_t host, size_t compared)
{
    struct planner *planner = search->planner;
    struct index_list *doubts = planner->conclusion.doubts;
    struct retest inside = retest_inside(search, host);
    if (inside.result == RETEST_SLOW) {
        planner->is_cleared[host] = false;
        accuse(search, host, CAUSE_SLOW_INSIDE, inside.busbw, inside.healthy_busbw);
        return;
    }
    if (compared < LEAST_COMPARABLE_HOSTS) {
        index_list_add(&doubts[inside.result == RETEST_HEALTHY ? DOUBT_TOO_FEW : DOUBT_HOSTS],
                       host);
        return;
    }
    struct retest paired = {.result = RETEST_HEALTHY};
    if (search->contest.units[host].standing != STANDING_CLEARED)
        paired = retest_host(planner, host);
    planner->is_cleared[host] = paired.result == RETEST_HEALTHY && inside.result == RETEST_HEALTHY;
    if (paired.result == RETEST_SLOW && compared > LEAST_COMPARABLE_HOSTS)
        accuse(search, host, CAUSE_SLOW, paired.busbw, paired.healthy_busbw);
    else if (!planner->is_cleared[host])
        index_list_add(&doubts[DOUBT_HOSTS], host);
}

static void sentence(struct search *search)
{
    struct planner *planner = search->planner;
    const struct inquiry *inquiry = planner->inquiry;
    const struct unit *units = search->contest.units;
    size_t compared = 0;
    for (size_t i = 0; i < inquiry->host_count; i++)
        compared += units[i].best > 0;
    planner->norm = search->contest.norm;
    for (size_t i = 0; i < inquiry->host_count; i++)
        planner->is_cleared[i] = compared >= LEAST_COMPARABLE_HOSTS && !units[i].is_absent &&
                                 units[i].standing == STANDING_CLEARED;
    for (size_t i = 0; i < inquiry->host_count; i++) {
        enum suspect_cause cause = search->causes[i];
        if (inquiry->hosts[i].is_out)
            accuse(search, i, CAUSE_OUT, 0, 0);
        else if (cause == CAUSE_SLOW || units[i].best > 0)
            conclude_on_speed(search, i, compared);
        else if (search->solos[i].is_broken || units[i].standing == STANDING_GUILTY)
            accuse(search, i, cause, 0, planner->norm.busbw);
        else
            index_list_add(&planner->conclusion.doubts[DOUBT_HOSTS], i);
    }
}

void plan_search(struct planner *planner)
{
    const struct inquiry *inquiry = planner->inquiry;
    enum stage stage = inquiry->all_pairs ? STAGE_MATRIX : STAGE_SEARCH;
    struct search search = {planner, xcalloc(inquiry->host_count, sizeof(struct solo)),
                            xcalloc(inquiry->host_count, sizeof(enum suspect_cause)),
                            contest_create(inquiry->host_count)};
    for (size_t i = 0; i < planner->known; i++)
        if (inquiry->samples[i].stage == stage && inquiry->samples[i].outcome != SAMPLE_VOID)
            take_sample(&search, &inquiry->samples[i]);
    judge_solos(&search);
    for (size_t i = 0; i < inquiry->host_count; i++) {
        search.contest.units[i].family = inquiry->hosts[i].switch_id;
        search.contest.units[i].is_absent =
            inquiry->hosts[i].is_out || search.solos[i].is_broken || awaits_solo(&search, i);
    }

    bool is_open = planner->rounds[stage] == planner->round;
    contest_judge(&search.contest, false);
    if (is_open && inquiry->all_pairs)
        plan_matrix(&search);
    else if (is_open && planner->round < ISOLATE_ROUNDS)
        plan_contest(&search);
    if (!planner_has_round(planner)) {
        contest_judge(&search.contest, true);
        sentence(&search);
    }
    contest_release(&search.contest);
    free(search.causes);
    free(search.solos);
}
