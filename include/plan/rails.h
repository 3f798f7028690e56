/*
 * Which RDMA ports to connect, to test every rail. A port's namesakes are the ports that have its
 * place on the other hosts. Ports of different rails need not reach each other, and are not tried.
 */
#pragma once

#include "hardware/rdma.h"

struct rail_end {
    size_t host;
    struct rdma_port port;
};

struct rail_link {
    struct rail_end ends[2];
};

struct rail_plan {
    struct rail_link *links;
    size_t link_count;
    size_t rail_count;       /* of those with a link */
    struct rail_end *strays; /* ports that NCCL pairs by subnet, and that are alone in theirs */
    size_t stray_count;
};

/* Each port that NCCL would use meets at most six namesakes, however many hosts there are. */
struct rail_plan rail_plan_make(const struct checked_host *hosts, size_t count);
void rail_plan_release(struct rail_plan *plan);
