/* Running jobs on the terminal. */
#pragma once

#include <jansson.h>

/* An array of what live_job_listing gives. */
void terminal_live_jobs(const json_t *jobs);

/* What live_job_summary gives. */
void terminal_live_job(const json_t *summary);
