/* What tune found, as text and as JSON. */
#pragma once

#include <jansson.h>

#include "analysis/tune_summary.h"

struct gain_text {
    char text[24];
};

/* "+3.1%", or "x4.20" from twice the speed on. */
struct gain_text gain_to_text(double gain);

/* The verdict, the table and the run's new section, as text that a cluster file accepts. */
void tuning_print(const struct tuning *tuning);

json_t *json_from_tuning(const struct tuning *tuning);
