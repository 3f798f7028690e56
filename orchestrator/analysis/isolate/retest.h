/*
 * The measurements that single a suspect out cannot also prove it slow: among many, some are slow
 * by chance. So each accusation is tested on fresh ones, taken in turn with a control that differs
 * only in the accused part.
 */
#pragma once

#include "planner.h"

enum retest_result {
    RETEST_PENDING, /* as healthy as unsure, where no group can be found for it */
    RETEST_SLOW,
    RETEST_HEALTHY,
    RETEST_UNSURE,
};

struct retest {
    struct accusation accusation;
    enum retest_result result;
    size_t tries; /* each is a measurement of the suspect and one of the control */
    bool is_control_next;
    double busbw;         /* the suspect's best */
    double healthy_busbw; /* the controls' median */
};

/*
 * The suspect is healthy once it has come near the controls and near `reference_busbw`, which may
 * be 0. A healthy suspect would get `scale` times what the control does.
 */
struct retest retest_read(const struct planner *planner, struct accusation accusation,
                          double reference_busbw, double scale);

/* Adds whichever is next of two groups of `size` members, and keeps the hosts of both busy. */
void retest_plan(struct planner *planner, const struct retest *retest, const struct member *suspect,
                 const struct member *control, size_t size);

/* The same for `host` with a partner, against that partner with another healthy host. */
void retest_plan_pairs(struct planner *planner, const struct retest *retest, size_t host,
                       size_t partner_switch);
