#include "rules.h"

void check_hosts(const struct check *check)
{
    check_interfaces(check);
    check_nccl_libraries(check);
    check_system(check);
    check_nccl_conf(check);
    check_variables(check);
    check_mpi_args(check);
}
