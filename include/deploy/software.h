/*
 * All that a deploy puts on the hosts to be run: artifacts, built first where they ask for it, Open
 * MPI, NCCL, the benchmark, and the libraries that a host lacks for any of these.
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

/* Asks what the hosts have, and plans with the builds that there are. */
void software_survey(struct software *software);

/* For `info`, after that: planned facts show what is there, and under offered/ what would come. */
void software_show_present(struct software *software);

/* In place of the three steps below: marks the hosts on which something could not run. */
void software_check(struct software *software);

/* Builds what is out of date, planning again after each, and checks the choices. */
void software_build(struct software *software);

/* Sends it all, and marks the hosts on which something cannot run. Returns the bytes sent. */
uint64_t software_send(struct software *software);

/* Once the plans are stored: notes what each host has, and removes what is no longer used. */
void software_finish(struct software *software);

/* While this and the hosts' own trees and settings stay the same, a launch test holds. */
struct digest_text software_launch_fingerprint(const struct software *software);

/* In place of all those: finds each host's deployed Open MPI, and checks that they agree. */
void survey_mpi(struct operation *operation);

/*
 * Warns of outdated artifacts; and with `must_be_there`, of absent ones. A host is unfit if one of
 * `runs` would take its program, NCCL, Open MPI or image from an outdated one.
 */
void artifacts_check_deployed(struct operation *operation, const struct run *const *runs,
                              size_t run_count, bool must_be_there);

/* The controller's nccl-bench, which appears at PREFIX/bench. */
int benchmark_read(const char *programs, struct source *source, struct error *error);

/* Brings the hosts to this version of it, unless a deploy has had one built for them. */
void benchmark_refresh(struct operation *operation, const struct source *benchmark);
