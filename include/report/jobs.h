#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <time.h>

/*
 * A table of jobs as `jobs --json` lists them. With a `now` of 0
 * they are only the last that was known, and those that ran then are not said to run.
 */
void terminal_jobs(const json_t *jobs, time_t now, bool with_causes);
