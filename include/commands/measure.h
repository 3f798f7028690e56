/* Running nccl-bench or a [run] program, and checking and storing what it measures. */
#pragma once

#include "deploy/operation.h"
#include "model/result.h"
#include "store/history.h"
#include "store/results.h"

struct results {
    struct result *items;
    size_t count;
    const char *command_line;      /* ours, to store with each */
    const struct history *history; /* with the marked baselines; may be empty */
    bool is_brief;                 /* in a soak: no table, summary or "stored in" line */
    struct batch batch;
};

void results_release(struct results *results);

/* One small checked all_reduce over all hosts, on the backend that these runs need. */
bool measure_launch_test(struct operation *operation, const struct run *runs, size_t run_count);

/* Whether a job or a busy GPU stands in its way, which is then noted as a check not made. */
bool measure_launch_test_is_put_off(struct operation *operation);

/* Adds one result, or with `each_host` one a host. */
void measure_run(struct operation *operation, const struct run *run, struct results *results);

/* What facts.json would hold, of all hosts that have answered. */
json_t *measure_describe_fleet(const struct operation *operation);
