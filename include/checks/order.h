/* The order of the pre-flight rules, which counts since one rule may silence a later one. */
#pragma once

#include "model/check.h"

enum check_needs {
    NEEDS_SYSTEM = 1 << 0,
    NEEDS_PROGRAMS = 1 << 1, /* the runs' own, which a recording lacks */
    NEEDS_SOFTWARE = 1 << 2, /* the plan's MPI and NCCL */
};

struct ordered_check {
    enum check_needs needs;
    void (*rules)(const struct check *);
};

/* Ends with a zeroed entry. */
extern const struct ordered_check check_order[];
