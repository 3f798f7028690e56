/* Results and findings as text for people. */
#pragma once

#include <jansson.h>

#include "model/verdict.h"

/* PASS, FAIL or UNKNOWN, in its colour. */
void terminal_outcome(int fd, enum outcome outcome);

/* The last line of a command: "PASS deploy on 4 hosts: 1 warning". */
void terminal_verdict(int fd, const char *subject, const struct verdict *verdict);

void terminal_table_heading(const struct result *result);
void terminal_table_row(const struct row *row);

/* On a terminal a chart; then the slowest rank, the expectation and the verdict. */
void terminal_summary(const struct result *result);

/* All three of those; with no rows, the summary alone. */
void terminal_result(const struct result *result);

/* One line each, on stderr. */
void terminal_findings(const struct findings *findings);

/* The percentiles that soak_to_json gives. */
void terminal_soak(json_t *soak);

/* From isolate's JSON: any heat map, the verdict, the suspects, the good hosts and an --exclude. */
void terminal_isolation(const json_t *isolation);

/* Busbw against size in a few lines of at most 80 columns, or "" with fewer than three sizes. */
NEVER_NULL char *chart_of_bandwidth(const struct result *result);

/* What job_log_summary gave, in a few lines on stdout. */
void explain_summary_print(const json_t *summary, const struct findings *findings);
