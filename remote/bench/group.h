/* Small agreements among the processes of a communicator. An MPI error ends the job. */
#pragma once

#include <mpi.h>
#include <stddef.h>
#include <stdint.h>

#include "common/error.h"

int group_process(MPI_Comm group);
int group_size(MPI_Comm group);

/* Every process's `bytes` bytes, in order, on every process. The caller frees them. */
NEVER_NULL void *group_gather(MPI_Comm group, const void *data, size_t bytes);

/*
 * Fails on every process if `status` is negative on any. Each then has its own error, or else that
 * of the first that failed, behind the name of the host.
 */
int group_agree(MPI_Comm group, int status, struct error *error);

NEVER_NULL const char *host_name(void);

/* Folds bytes into an identifier that processes can compare. Start with 0. */
uint64_t identity_add(uint64_t identity, const void *data, size_t bytes);
