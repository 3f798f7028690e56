/* Puts a pattern into one rank's buffers, and compares every element of the result with it. */
#pragma once

#include <stdint.h>

#include "engine.h"
#include "pattern.h"

struct check {
    struct engine *engine;
    int slot;
    int rank;
    const struct shape *shape;
    struct pattern *pattern;
    struct buffers buffers;
    unsigned round;
};

/* Writes the input, and makes every other element of the result wrong until the call writes it. */
int check_prepare(const struct check *check, struct error *error);

/* Flips a bit in the last element received. */
int check_corrupt(const struct check *check, struct error *error);

/* Adds the number of wrong elements to `*wrong`. */
int check_verify(const struct check *check, uint64_t *wrong, struct error *error);
