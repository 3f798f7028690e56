/*
 * Finds the slow ones among units that can be measured only in pairs: hosts, switches or GPUs.
 *
 * One fast pair shows both its units healthy. A unit is slow once it has been slow in three rounds,
 * with two different healthy partners, while healthy pairs in the same rounds were faster.
 */
#pragma once

#include "reference.h"

enum unit_status {
    UNIT_OPEN,
    UNIT_HEALTHY,
    UNIT_SLOW,
};

struct pair_sample {
    size_t units[2]; /* equal for a control inside one unit */
    int round;
    struct figure figure; /* of no bandwidth where it failed or was wrong */
    size_t earlier[2];    /* each unit's previous sample, counted from 1 */
};

struct unit {
    bool is_absent;
    size_t family; /* partners come from it where they can */

    enum unit_status status;
    bool lacks_control; /* too few of its slow rounds had a healthy pair in them */
    size_t sample_count;
    size_t slow_count;
    size_t latest; /* sample, counted from 1 */
    double best;
    double ceiling;
};

struct pair_search {
    struct unit *units;
    size_t unit_count;
    struct pair_sample *samples;
    size_t sample_count;
    struct reference reference;
    bool is_reference_given;
};

struct pairing {
    size_t units[2];
    bool is_control;
};

struct pair_search pair_search_create(size_t unit_count);
void pair_search_release(struct pair_search *pairs);

void pair_search_add(struct pair_search *pairs, size_t one, size_t other, int round,
                     struct figure figure);

/* Sets the reference and the statuses. At the end, two slow rounds do where a third never came. */
void pair_search_check(struct pair_search *pairs, bool is_at_end);

/* The disjoint pairs for a checked search's next round; none when it is over. The caller frees
 * them. */
struct pairing *pair_search_next_round(const struct pair_search *pairs, size_t *count);
