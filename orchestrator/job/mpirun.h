/* What mpirun and its daemons are told. The same settings serve Open MPI 4 and 5. */
#pragma once

#include "job/job.h"

/* TASK_JOB's arguments: for mpirun where `daemon_command` is NULL, else for that daemon. */
void mpirun_arguments(const struct cluster *cluster, const struct job *job, const struct node *node,
                      const char *daemon_command, struct buffer *arguments);

/* The name in the hostfile of the job's node at `index`. */
NEVER_NULL char *mpirun_host_name(const struct cluster *cluster, const struct job *job,
                                  size_t index);

/* The pieces that the line for running a job by hand shares. */
void mpirun_add_options(const struct cluster *cluster, const struct job *job,
                        struct string_list *words);
void mpirun_add_program(const struct job *job, const struct node *node, struct string_list *words);
void mpirun_add_common_settings(struct environment *environment, enum env_action for_transport);
void mpirun_add_networks(const struct cluster *cluster, const char *for_daemons,
                         const char *for_ranks, struct environment *launcher,
                         struct environment *ranks);
