/*
 * All that a deploy puts on the hosts to be run: artifacts, built first where they ask for it, Open
 * MPI, NCCL, the benchmark, and the libraries that a host lacks for any of these. The state records
 * what was chosen, and the other commands follow that.
 */
#pragma once

#include "deploy/operation.h"
#include "deploy/source.h"

struct software;

/* Reads what the controller has, and touches no host. `programs` holds our own. */
struct software *software_prepare(struct operation *operation, const char *programs,
                                  struct error *error);
void software_destroy(struct software *software);

/* Sends an image archive, if there is one: what else the hosts need depends on what it holds. */
void software_send_image(struct software *software);

/* Looks at the hosts, and adds to their facts the Open MPI and NCCL that a deploy would choose. */
void software_foresee(struct software *software);

/* In place of the steps below: marks the hosts on which something could not run. */
void software_judge(struct software *software);

/* After software_foresee: builds what is out of date, and says which Open MPI and NCCL they get. */
void software_choose(struct software *software);

/* Sends it all, and marks the hosts on which something cannot run. Returns the bytes sent. */
uint64_t software_distribute(struct software *software);

/*
 * After environment_install: removes what is no longer used. A host that has not come this far goes
 * back, in the state, to the software that it had.
 */
void software_finish(struct software *software);

/*
 * Warns of outdated artifacts; and of absent ones, unless the operation only looks. A host is unfit
 * if one of `runs` would take its program, NCCL, Open MPI or image from an outdated one.
 */
void artifacts_check_deployed(struct operation *operation, const struct run *const *runs,
                              size_t run_count);

/* The controller's nccl-bench, which appears at PREFIX/bench. */
int benchmark_read(const char *programs, struct source *source, struct error *error);

/* Brings the hosts to this version of it, unless a deploy has had one built for them. */
void benchmark_refresh(struct operation *operation, const struct source *benchmark);
