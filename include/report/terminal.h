/* Results and findings as text for people. Prose is wrapped on a terminal, and nowhere else. */
#pragma once

#include <jansson.h>

#include "model/check.h"
#include "model/report_data.h"

/* PASS, FAIL or UNKNOWN, in its colour. */
void terminal_outcome(int fd, enum outcome outcome);

/* The last line of a command: "PASS deploy on 4 hosts: 1 warning". */
void terminal_verdict(int fd, const char *subject, const struct verdict *verdict);

/* On stderr, the gravest first. */
void terminal_findings(const struct findings *findings);
void terminal_bad_input(const char *label, const char *text);

/*
 * The cause, the evidence and the fix, with each shell command alone on its line. With a `width` of
 * 0 it is all one line.
 */
NEVER_NULL char *finding_text(const struct finding *finding, size_t width);

/* A table that grows while its run goes on. */
void terminal_table_heading(const struct result *result);
void terminal_table_row(const struct result *result, size_t index);

/* On a terminal a chart; then the slowest rank, the expectation and the run's outcome. */
void terminal_summary(const struct result *result);

/* The table and the summary of a run that has ended. */
void terminal_result(const struct result *result);

/* Busbw against size in a few lines of at most 80 columns, or "" with fewer than three sizes. */
NEVER_NULL char *chart_of_bandwidth(const struct result *result);

/* The percentiles that soak_to_json gives. */
void terminal_soak(json_t *soak);

/* From isolate's JSON: any heat map, the suspects, the healthy hosts and an --exclude. */
void terminal_isolation(const json_t *isolation);

/* From accept's JSON: its steps, and a line for each host. */
void terminal_acceptance(const json_t *acceptance);

/* The hosts to keep and to return, and the --exclude. Nothing for another command's JSON. */
void terminal_advice(const json_t *acceptance);

/* Stored results, with their findings and verdict. */
void terminal_report(const struct report_data *report, const char *id);

/* What job_log_summary gave. */
void terminal_job(const json_t *summary);

/* What `check` saw and chose. */
void terminal_checked_hosts(const struct checked_host *hosts, size_t count, size_t connections);

/* Each object has an array of hosts: by the change made there, and by their status. */
void terminal_changes(json_t *changes, json_t *statuses, size_t usable_hosts, bool dry_run);
