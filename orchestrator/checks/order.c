#include "checks/order.h"

#include "checks/checks.h"

const struct ordered_check check_order[] = {
    {NEEDS_SYSTEM, check_hosts},  {NEEDS_SYSTEM, check_rdma},    {NEEDS_PROGRAMS, check_programs},
    {NEEDS_SOFTWARE, check_gpus}, {NEEDS_SOFTWARE, check_drift}, {0},
};
