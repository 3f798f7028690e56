/* Percentiles over the repeats of runs, in memory that does not grow with their number. */
#pragma once

#include <jansson.h>

#include "model/findings.h"
#include "model/percentile.h"
#include "model/result.h"

enum {
    SOAK_SAMPLES = 2000 /* beyond that many repeats, percentiles are of a random sample */
};

/* A zeroed soak is empty. */
struct soak {
    struct soak_series *series;
    size_t count;
};

/* A series is the results of one run on the same hosts. This names the result's. */
NEVER_NULL char *series_key(const struct result *result);

/* A result that is not complete counts as failed, and gives no figures. Returns the position of
 * the result in its series, from 1. */
size_t soak_add(struct soak *soak, const struct result *result);

/* An array with an object for each series. */
json_t *soak_to_json(const struct soak *soak);
void soak_release(struct soak *soak);

/* Drops each finding from `first` on whose id is there several times, unless it names a new host.
 */
void soak_thin_findings(struct findings *findings, size_t first);
