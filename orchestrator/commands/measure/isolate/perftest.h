/* ib_write_bw on the suspects' rails, which tells a slow fabric from a slow NCCL. */
#pragma once

#include "analysis/isolate_summary.h"
#include "deploy/operation.h"

/* Adds to the suspects' details, where both hosts have perftest. `nodes` are the summary's. */
void perftest_rails(struct operation *operation, struct node *const *nodes,
                    struct isolate_summary *summary);
