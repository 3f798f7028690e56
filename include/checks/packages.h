/* Whether the planned Open MPI and NCCL will work on each host. */
#pragma once

#include "model/findings.h"
#include "plan/plan.h"

struct package_check {
    const struct cluster *cluster;
    const struct survey *survey;
    const struct plan *plan;
    bool force; /* what might work after all is only a warning */
    struct findings *findings;
};

void check_planned_mpi(const struct package_check *check);

/* This one needs a survey of the software. */
void check_planned_nccl(const struct package_check *check);
