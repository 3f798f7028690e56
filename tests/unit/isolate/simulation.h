/* A made-up cluster for the planner to search. A healthy link carries 1. */
#pragma once

#include <stdint.h>

#include "analysis/isolate.h"

enum fault {
    FAULT_NONE,
    FAULT_SLOW,
    FAULT_SLOW_INSIDE, /* at `gpu` */
    FAULT_SLOW_RAIL,   /* at `gpu` */
    FAULT_WRONG,
    FAULT_HANGS,   /* and leaves no sign of which member did */
    FAULT_CRASHES, /* at its first measurement */
};

struct simulation {
    struct isolate_state state;
    struct conclusion conclusion;
    uint64_t seed;
    double noise;   /* the standard deviation of every measurement, as a share */
    double wander;  /* the same of each host's and of the whole cluster's drift, on a log scale */
    double *drifts; /* for each host, and after the last for the cluster */
    double loss;    /* of everything slow */
    enum fault *faults;
    int gpu;
    int far_gpus;              /* so many of every host's reach their NIC at half the rate */
    size_t bytes;              /* of a call, whose every step takes 3 us; 0: no latency */
    size_t bad_path[2];        /* none where equal */
    size_t bad_switch;         /* none where it is the number of hosts */
    size_t crowd;              /* a group of more hosts is slow; 0: none is */
    unsigned disturbed_rounds; /* a bit for each round in which all is slow */
    unsigned unlucky_rounds;   /* and for those in which host 0 is */
    bool heals_at_retest;      /* whatever is slow, from the first retest on */
    bool has_unlucky_gpu;      /* GPU 1 of a faulty host is at half its rate, except in a retest */
};

struct simulation simulation_create(size_t hosts, int gpus, uint64_t seed);
void simulation_release(struct simulation *simulation);

/* Gives `count` random healthy hosts the fault. */
void simulation_plant(struct simulation *simulation, enum fault fault, size_t count);

/* To the conclusion. It aborts at a round that has a rank twice, or a host that is out. */
void simulation_run(struct simulation *simulation);

struct score {
    int trials;
    int exact;  /* named all faulty hosts, and nothing else */
    int missed; /* trials in which a faulty host went unnamed */
    int passed; /* of those, where it was even listed as healthy */
    int false_alarms;
    int inconclusive;
    int most_rounds;
};

struct scenario {
    size_t hosts;
    int gpus;
    double noise;
    double loss;
    size_t most_faults; /* each trial has from one to so many; 0: none */
    bool mixes_faults;  /* hosts also crash, hang and give wrong values */
    double wander;
    enum search_depth depth;
};

struct score simulation_score(struct scenario scenario, int trials);
