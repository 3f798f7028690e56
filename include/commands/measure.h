/* Running nccl-bench or a [run] program, and judging and storing what it measures. */
#pragma once

#include "deploy/operation.h"
#include "model/result.h"
#include "store/history.h"

struct results {
    struct result *items;
    size_t count;
    const char *command_line;      /* ours, to store with each */
    const struct history *history; /* with the marked baselines; may be empty */
    bool is_brief;                 /* in a soak: no table, summary or "stored in" line */
};

/* One small checked all_reduce over all hosts, on the backend that these runs need. */
bool measure_launch_test(struct operation *operation, const struct run *runs, size_t run_count);

/* Whether a job or a busy GPU stands in its way, which is then noted as a check not made. */
bool measure_launch_test_is_put_off(struct operation *operation);

/* Adds one result, or with `each_host` one a host. */
void measure_run(struct operation *operation, const struct run *run, struct results *results);
