#pragma once

#include "analysis/tune_summary.h"
#include "deploy/operation.h"

/* Launches what the planner asks for. Returns false, with a finding, if no verdict was reached. */
bool tuning_search(struct operation *operation, struct tuning *tuning);
