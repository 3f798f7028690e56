/* What isolate found, as JSON. */
#pragma once

#include <jansson.h>

#include "analysis/isolate_summary.h"

/* The members that --json and the stored result share. */
json_t *json_from_isolate_summary(const struct isolate_summary *summary,
                                  const struct cluster *cluster);

/* Every measurement of the search. */
json_t *json_from_samples(const struct isolate_summary *summary);
