/* What ib_write_bw's output says of a suspect's rail. */
#pragma once

#include "hardware/rdma.h"

enum rail_place {
    RAIL_SUSPECT,
    RAIL_HEALTHY,
    RAIL_CONTROL, /* a second healthy host, which makes a pair to compare with */
    RAIL_PLACES,
};

/* A suspect's RDMA port, and its counterparts on healthy hosts. */
struct rail {
    size_t hosts[RAIL_PLACES];
    struct rdma_port ports[RAIL_PLACES];
    bool has_control;
    double enough_gigabits; /* what a healthy pair must get for a like figure to clear the rail */
};

/* All that it printed, stderr included. */
struct perftest_outputs {
    const char *sending;
    const char *receiving;
    const char *control; /* NULL where no healthy pair was tried */
};

/* One line of evidence. */
NEVER_NULL char *perftest_evidence(const struct rail *rail, const struct perftest_outputs *outputs);
