/* The report for programs: one line of JSON for each event. docs/nccl-bench.md has the format. */
#pragma once

#include "common/buffer.h"
#include "results.h"

void record_start(struct buffer *out, const struct heading *heading);
void record_row(struct buffer *out, const struct row *row);
void record_end(struct buffer *out, const struct totals *totals);
