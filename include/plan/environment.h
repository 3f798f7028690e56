/* The variables that follow from a host's plan. */
#pragma once

#include "common/environment.h"
#include "model/host_plan.h"

/* What a host's commands and ranks get; `run` may be NULL. */
void plan_environment(const struct cluster *cluster, struct planned_host host,
                      const struct run *run, struct environment *environment);

/* The same with no run, and with only the file's first `artifact_count` artifacts. */
void plan_build_environment(const struct cluster *cluster, struct planned_host host,
                            size_t artifact_count, struct environment *environment);

/* Only what the cluster file gives the host. */
void user_environment(const struct cluster *cluster, const struct host *host, const struct run *run,
                      struct environment *environment);

/* The folder of the Open MPI that the host uses, or NULL for the system's. */
char *plan_mpi_folder(const struct cluster *cluster, struct planned_host host);

/* Where a `home` is on the host. The controller's copy is the tree `own_tree`. */
NEVER_NULL char *home_on_host(struct planned_host host, const char *home, const char *own_tree);

/* Appends the names of our own trees that the environment leads into. */
void plan_own_trees(const struct host_plan *plan, struct string_list *trees);
