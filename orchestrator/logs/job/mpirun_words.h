/* What Open MPI 4 and 5 say of a job that failed. */
#pragma once

#include "logs/job_outcome.h"

/* mpirun's or a daemon's messages as one printable line, without secrets. */
NEVER_NULL char *mpirun_quote(const struct buffer *words);

/* The host of a daemon that mpirun lost, or NULL. */
const char *mpirun_lost_host(const struct job_outcome *outcome);

/* NULL unless they name a rank that started. */
const struct rank_outcome *mpirun_killed_rank(const struct job_outcome *outcome);
const struct rank_outcome *mpirun_aborting_rank(const struct job_outcome *outcome);
