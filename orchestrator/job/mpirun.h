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
void mpirun_add_common_settings(const struct host_plan *plan, bool is_users_program,
                                enum env_action for_transport, struct environment *environment);
void mpirun_add_networks(const struct cluster *cluster, const char *network,
                         struct environment *launcher, struct environment *ranks);

/* The planned subnet as Open MPI must be told it: to it, A.B.C.D/32 is every interface. */
NEVER_NULL char *mpirun_subnet(const struct host_plan *plan);

/*
 * The planned interface by its name, since a subnet takes every NIC in it, reachable or not. To
 * Open MPI, a name starts with a letter.
 */
NEVER_NULL char *mpirun_network(const struct host_plan *plan);
