/* Results and findings as text for people. */
#pragma once

#include "analysis/findings.h"
#include "analysis/result.h"

void terminal_table_heading(const struct result *result);
void terminal_table_row(const struct row *row);

/* The peak, the slowest rank and the verdict. */
void terminal_summary(const struct result *result);

/* One line each, on stderr. */
void terminal_findings(const struct findings *findings);
