/* What mpirun and its daemons are told. The same settings serve Open MPI 4 and 5. */
#pragma once

#include "launch/job.h"

/* TASK_JOB's arguments: for mpirun where `daemon_command` is NULL, else for that daemon. */
void mpirun_arguments(const struct operation *operation, const struct job *job,
                      const struct node *node, const char *daemon_command,
                      struct buffer *arguments);

/* The name in the hostfile of the job's node at `index`. */
NEVER_NULL char *mpirun_host_name(const struct operation *operation, const struct job *job,
                                  size_t index);
