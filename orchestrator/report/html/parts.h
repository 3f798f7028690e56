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

/* A table's cell with a bar that fills `share` of it. */
void html_bar(struct buffer *out, double share, bool is_bad);
