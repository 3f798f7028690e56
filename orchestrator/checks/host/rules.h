/* The rules behind check_hosts. */
#pragma once

#include "../rank_settings.h"

void check_interfaces(const struct check *check);
void check_nccl_libraries(const struct check *check);
void check_system(const struct check *check);
void check_nccl_conf(const struct check *check);
void check_variables(const struct check *check);
void check_mpi_args(const struct check *check);

/* Hosts whose link for TCP is slower than most. A result's expectation would only drop to it. */
void check_tcp_rates(const struct check *check, enum backend backend);

/* Whether NCCL reads the value of one of its variables as it was meant. */
void check_value(const struct host_check *host, const struct rank_setting *setting);
