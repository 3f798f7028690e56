/* One run against another, as text and as JSON. */
#pragma once

#include <jansson.h>

#include "analysis/comparison.h"
#include "model/verdict.h"

struct compared_run {
    const struct result *result;
    json_t *facts; /* its facts.json, or NULL */
    bool is_baseline;
    size_t median_of; /* the repeats that it stands for, or 0 */
};

struct compared_pair {
    struct compared_run before;
    struct compared_run after;
    const struct comparison *comparison;
    bool later_run_failed;
    enum outcome outcome;
};

/* Prints it, and returns its object for --json. */
json_t *show_comparison(const struct compared_pair *pair);
