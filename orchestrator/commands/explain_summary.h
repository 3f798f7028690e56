#pragma once

#include <jansson.h>

#include "model/findings.h"

/* What job_log_summary gave, in a few lines on stdout. */
void explain_summary_print(const json_t *summary, const struct findings *findings);
