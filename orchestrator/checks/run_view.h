/* The hosts as one run's ranks see them. */
#pragma once

#include "model/check.h"

struct run_view {
    struct check check;
    bool sets_network; /* the run has its own variables for RDMA */
    struct checked_host *hosts;
    struct facts *facts;
};

/* The run's hosts, with its [env run] section's variables over "env/". `run` may be NULL. */
struct run_view run_view_make(const struct check *check, const struct run *run);
void run_view_release(struct run_view *view);
