#include "simulation.h"

#include <math.h>
#include <stdlib.h>

#include "common/memory.h"
#include "unit.h"

/* The correlation of a drift from one round to the next. */
#define DRIFT_MEMORY 0.7

struct simulation simulation_create(size_t hosts, int gpus, uint64_t seed)
{
    struct simulation simulation = {
        .state = {xcalloc(hosts, sizeof(struct candidate)), .host_count = hosts},
        .seed = seed,
        .noise = 0.01,
        .loss = 0.3,
        .faults = xcalloc(hosts, sizeof(enum fault)),
        .drifts = xcalloc(hosts + 1, sizeof(double)),
        .bad_switch = hosts,
    };
    for (size_t i = 0; i < hosts; i++)
        simulation.state.hosts[i].gpus = gpus;
    return simulation;
}

void simulation_release(struct simulation *simulation)
{
    isolate_state_release(&simulation->state);
    conclusion_release(&simulation->conclusion);
    free(simulation->faults);
    free(simulation->drifts);
}

void simulation_plant(struct simulation *simulation, enum fault fault, size_t count)
{
    while (count) {
        size_t host = random_below(&simulation->seed, simulation->state.host_count);
        if (simulation->faults[host] == FAULT_NONE) {
            simulation->faults[host] = fault;
            count--;
        }
    }
}

static bool is_slow_hop(const struct simulation *simulation, struct member from, struct member to)
{
    const size_t *path = simulation->bad_path;
    const struct candidate *hosts = simulation->state.hosts;
    enum fault fault = simulation->faults[from.host];
    bool has_gpu = from.gpu == EVERY_GPU || from.gpu == simulation->gpu;
    if (fault == FAULT_SLOW_INSIDE)
        return has_gpu;
    if (from.host == to.host)
        return false;
    return fault == FAULT_SLOW || (fault == FAULT_SLOW_RAIL && has_gpu) ||
           (from.host == path[0] && to.host == path[1]) ||
           (from.host == path[1] && to.host == path[0]) ||
           (hosts[from.host].switch_id == simulation->bad_switch &&
            hosts[to.host].switch_id != simulation->bad_switch);
}

static void drift(struct simulation *simulation, bool is_first)
{
    double memory = is_first ? 0 : DRIFT_MEMORY;
    for (size_t i = 0; simulation->wander > 0 && i <= simulation->state.host_count; i++)
        simulation->drifts[i] =
            memory * simulation->drifts[i] +
            sqrt(1 - memory * memory) * simulation->wander * random_normal(&simulation->seed);
}

/* A group goes at the pace of its slowest host. */
static double pace_of(const struct simulation *simulation, const struct sample *sample)
{
    double lowest = INFINITY;
    for (size_t i = 0; i < sample->size; i++)
        lowest = fmin(lowest, simulation->drifts[sample->members[i].host]);
    return exp(lowest + simulation->drifts[simulation->state.host_count]);
}

static void measure(struct simulation *simulation, struct sample *sample)
{
    unsigned round = sample->round < 32 ? 1U << sample->round : 0;
    bool is_slow = (simulation->crowd && sample->size > simulation->crowd) ||
                   (simulation->unlucky_rounds & round && sample_has_host(sample, 0));
    double ranks = 0;
    sample->outcome = SAMPLE_MEASURED;
    for (size_t i = 0; i < sample->size; i++) {
        struct member member = sample->members[i];
        enum fault fault = simulation->faults[member.host];
        ranks += member.gpu == EVERY_GPU ? simulation->state.hosts[member.host].gpus : 1;
        is_slow |= is_slow_hop(simulation, member, sample->members[(i + 1) % sample->size]);
        simulation->state.hosts[member.host].is_out |= fault == FAULT_CRASHES;
        enum sample_outcome outcome = fault == FAULT_CRASHES ? SAMPLE_VOID
                                      : fault == FAULT_HANGS ? SAMPLE_FAILED
                                      : fault == FAULT_WRONG ? SAMPLE_WRONG
                                                             : SAMPLE_MEASURED;
        sample->outcome = outcome > sample->outcome ? outcome : sample->outcome;
    }
    if (simulation->heals_at_retest && sample->stage == STAGE_RETEST)
        simulation->loss = 0;
    sample->busbw = (is_slow ? 1 - simulation->loss : 1) * pace_of(simulation, sample) *
                    (simulation->disturbed_rounds & round ? 0.5 : 1) *
                    fmax(0.01, 1 + simulation->noise * random_normal(&simulation->seed));
    if (sample->members[0].gpu != EVERY_GPU && sample->members[0].gpu < simulation->far_gpus)
        sample->busbw /= 2;
    for (size_t i = 0; simulation->has_unlucky_gpu && i < sample->size; i++)
        if (sample->stage == STAGE_GPUS && sample->members[i].gpu == 1 &&
            simulation->faults[sample->members[i].host] != FAULT_NONE)
            sample->busbw /= 2;
    sample->spread = fmin(simulation->noise, 0.02); /* the benchmark times until it is so steady */
    sample->bytes = simulation->bytes;
    if (sample->bytes)
        sample->busbw = 1 / (1 / sample->busbw + ranks * 3e-6 / ((double)sample->bytes / 1e9));
}

static void check_round(const struct isolate_state *state, size_t first)
{
    unsigned *taken = xcalloc(state->host_count, sizeof(*taken));
    for (size_t i = first; i < state->sample_count; i++) {
        for (size_t place = 0; place < state->samples[i].size; place++) {
            struct member member = state->samples[i].members[place];
            unsigned gpus = member.gpu == EVERY_GPU ? ~0U : 1U << member.gpu;
            if (taken[member.host] & gpus || state->hosts[member.host].is_out)
                abort();
            taken[member.host] |= gpus;
        }
    }
    free(taken);
}

void simulation_run(struct simulation *simulation)
{
    struct isolate_state *state = &simulation->state;
    conclusion_release(&simulation->conclusion);
    for (size_t next = state->sample_count; isolate_plan(state, &simulation->conclusion);) {
        check_round(state, next);
        drift(simulation, next == 0);
        for (; next < state->sample_count; next++)
            measure(simulation, &state->samples[next]);
    }
}

static void add_to_score(const struct simulation *simulation, size_t faults, struct score *score)
{
    const struct conclusion *conclusion = &simulation->conclusion;
    size_t named = 0;
    bool has_passed = false;
    for (size_t i = 0; i < conclusion->suspect_count; i++)
        named += conclusion->suspects[i].kind != SUSPECT_LINK &&
                 simulation->faults[conclusion->suspects[i].hosts.items[0]] != FAULT_NONE;
    for (size_t i = 0; i < conclusion->healthy.count; i++)
        has_passed |= simulation->faults[conclusion->healthy.items[i]] != FAULT_NONE;
    score->exact += named == faults && named == conclusion->suspect_count;
    score->missed += named < faults;
    score->passed += has_passed;
    score->false_alarms += named < conclusion->suspect_count;
    score->inconclusive += !conclusion_is_certain(conclusion);
    if (conclusion->rounds > score->most_rounds)
        score->most_rounds = conclusion->rounds;
}

struct score simulation_score(struct scenario scenario, int trials)
{
    static const enum fault mixed[] = {FAULT_SLOW, FAULT_WRONG, FAULT_HANGS, FAULT_CRASHES};
    struct score score = {.trials = trials};
    for (uint64_t trial = 0; trial < (uint64_t)trials; trial++) {
        struct simulation simulation =
            simulation_create(scenario.hosts, scenario.gpus, trial << 32 | scenario.hosts);
        simulation.state.depth = scenario.depth;
        simulation.noise = scenario.noise;
        simulation.wander = scenario.wander;
        simulation.loss = scenario.loss;
        size_t faults =
            scenario.most_faults ? 1 + random_below(&simulation.seed, scenario.most_faults) : 0;
        size_t kinds = scenario.mixes_faults ? COUNT_OF(mixed) : 1;
        for (size_t i = 0; i < faults; i++)
            simulation_plant(&simulation, mixed[random_below(&simulation.seed, kinds)], 1);
        simulation_run(&simulation);
        add_to_score(&simulation, faults, &score);
        simulation_release(&simulation);
    }
    return score;
}
