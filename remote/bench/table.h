/* The report for people, in nccl-tests' layout so that its readers can read this too. */
#pragma once

#include "common/buffer.h"
#include "results.h"

void table_heading(struct buffer *out, const struct heading *heading);
void table_row(struct buffer *out, const struct row *row);
void table_footer(struct buffer *out, const struct options *options, const struct totals *totals);
