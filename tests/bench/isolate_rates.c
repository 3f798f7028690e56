/*
 * Usage: BUILD/tests/unit/isolate/isolate-rates [TRIALS]
 *
 * The planner's rates of misses and false alarms on seeded, made-up clusters. Every size gets
 * TRIALS (2,000) trials of each kind, or a quarter as many above 1,000 hosts. In half of them a
 * host has 8 GPUs, which costs a round.
 */
#include <stdio.h>
#include <stdlib.h>

#include "common/memory.h"
#include "common/text.h"
#include "simulation.h"

#define LARGE_HOSTS 1000

static const size_t sizes[] = {4, 5, 8, 12, 33, 232, 1023, 4096};

static const struct kind {
    const char *name;
    double noise;
    double loss;
    size_t one_in; /* at most one host in so many is faulty, and at least one is; 0: none */
    bool mixes_faults;
    bool has_target;
    double wander;
} kinds[] = {
    {"2% noise, healthy", 0.02, 0, 0, false, true, 0},
    {"2% noise, a 15% loss on up to a tenth", 0.02, 0.15, 10, false, true, 0},
    {"2% noise, a 30% loss on up to a quarter", 0.02, 0.3, 4, false, false, 0},
    {"2% noise, up to a tenth slow, crashed, hung or wrong", 0.02, 0.15, 10, true, false, 0},
    {"5% noise, healthy", 0.05, 0, 0, false, false, 0},
    {"5% noise, a 30% loss on up to a tenth", 0.05, 0.3, 10, false, false, 0},
    {"5% noise and 10% wander, healthy", 0.05, 0, 0, false, false, 0.1},
    {"5% noise and 10% wander, a 60% loss on up to a tenth", 0.05, 0.6, 10, false, false, 0.1},
};

static bool print_row(const struct kind *kind, size_t hosts, int trials)
{
    size_t faults = !kind->one_in ? 0 : hosts < kind->one_in ? 1 : hosts / kind->one_in;
    struct scenario scenario = {
        hosts, 1, kind->noise, kind->loss, faults, kind->mixes_faults, .wander = kind->wander};
    trials = hosts > LARGE_HOSTS ? trials / 4 : trials;
    struct score one = simulation_score(scenario, trials / 2);
    scenario.gpus = 8;
    struct score eight = simulation_score(scenario, trials / 2);
    double share = 100.0 / (one.trials + eight.trials);
    double exact = (one.exact + eight.exact) * share;
    bool is_met = !kind->has_target || (faults ? exact >= 99 : exact > 99);
    printf("%6zu %7.2f%% %7.2f%% %17.2f%% %12.2f%% %12.2f%% %7d%s\n", hosts, exact,
           (one.missed + eight.missed) * share, (one.passed + eight.passed) * share,
           (one.false_alarms + eight.false_alarms) * share,
           (one.inconclusive + eight.inconclusive) * share,
           one.most_rounds > eight.most_rounds ? one.most_rounds : eight.most_rounds,
           is_met ? "" : "   MISSED the target");
    return is_met;
}

int main(int argc, char **argv)
{
    uint64_t trials = 2000;
    if (argc > 2 || (argc == 2 && (!text_to_number(argv[1], 1000000, &trials) || trials < 8))) {
        fputs("usage: isolate-rates [TRIALS]\n", stderr);
        return 2;
    }
    bool is_met = true;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        printf("\n%s\n hosts    exact   missed  listed as healthy   false alarm  inconclusive  "
               "rounds\n",
               kinds[i].name);
        for (size_t size = 0; size < COUNT_OF(sizes); size++)
            is_met &= print_row(&kinds[i], sizes[size], (int)trials);
    }
    return is_met ? EXIT_SUCCESS : EXIT_FAILURE;
}
