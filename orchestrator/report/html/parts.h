/* The parts of the page. Each appends its markup, or nothing if it has nothing to show. */
#pragma once

#include "../escape.h"
#include "model/members.h"
#include "model/wording.h"
#include "report/export.h"

/* Bandwidth and latency against size. */
void html_charts(struct buffer *out, const struct result *result);
void html_host_times(struct buffer *out, const struct result *result);
void html_runs(struct buffer *out, const struct report_data *report);
void html_isolation(struct buffer *out, json_t *about);
void html_facts(struct buffer *out, json_t *about);

void html_finding(struct buffer *out, const json_t *finding);
void html_findings(struct buffer *out, const char *heading, const json_t *findings);

/* An acceptance, and its parts. */
void html_advice(struct buffer *out, const json_t *about);
void html_acceptance(struct buffer *out, const struct report_data *report);
void html_identity(struct buffer *out, const json_t *machine);
void html_evidence(struct buffer *out, const struct report_data *report, const json_t *machine);

/* Of the GPUs that failed, only those in the case of `machine` unless that is NULL. */
void html_gpu_charts(struct buffer *out, const json_t *gpus, const json_t *machine);

/* A table's cell with a figure. A rate is in Gbit/s too. */
struct measure;
void html_figure(struct buffer *out, const struct measure *measure, double figure);

/* The next of 1, 2, 5, 10, 20 and so on, for an axis. */
double html_round_step(double rough);

/* A table's cell with a bar that fills `share` of it. */
void html_bar(struct buffer *out, double share, bool is_bad);
