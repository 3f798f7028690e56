/* What the hosts should use: network, HCAs, Open MPI, NCCL, libraries and nccl-bench. */
#pragma once

#include "plan/survey.h"

/* Where a package comes from, for all hosts. */
struct choice {
    enum origin origin;
    size_t artifact;
    char *version; /* NULL where it is not known */
    char *reason;
};

struct plan {
    struct host_plan *hosts; /* in the cluster file's order */
    size_t host_count;
    struct choice choices[PACKAGE_COUNT]; /* zeroed without a survey of the software */
    char *benchmark_objection; /* why the controller's nccl-bench does not fit, or NULL */
};

/* What the survey does not cover stays as in `earlier`, which at first is the deployed plan. */
struct plan plan_make(const struct cluster *cluster, const struct survey *survey,
                      const struct plan *earlier);
void plan_release(struct plan *plan);

/* A copy of the facts as they will be once the plan is applied. */
struct facts facts_as_planned(const struct facts *facts, const struct host_plan *plan);

/* Sets nccl/architectures: "80 90 +90" as "sm_80 sm_90". */
void facts_set_gpu_code(struct facts *facts, const char *code);

/* The one with the fewest failures. There must be one. */
const struct tried_network *survey_best_network(const struct survey *survey);

/* Whether the choice depends on the controller's own copy, which takes time to read. */
bool plan_needs_local_package(const struct cluster *cluster, const struct software_survey *software,
                              enum package package);

/* NULL where the package is not ours to send. */
const struct contents *chosen_contents(const struct software_survey *software,
                                       const struct plan *plan, enum package package);

/* 0 where it is not known. */
unsigned chosen_mpi_major(const struct software_survey *software, const struct plan *plan);

/* Whether a build that is due may change the choice. */
bool choice_awaits_a_build(const struct cluster *cluster, const struct software_survey *software,
                           const struct plan *plan, enum package package);

/* Whether a run may use NCCL, and some host has a GPU. */
bool cluster_needs_nccl(const struct cluster *cluster, const struct software_survey *software);

/* Whether the host's Open MPI is whichever it has, and so is looked for again each time. */
bool uses_own_mpi(const struct cluster *cluster, const struct host_plan *plan);

/* [mpi] home or [nccl] home; or NULL. */
const char *package_setting(const struct cluster *cluster, enum package package);

/* "ARTIFACT/FILE", or NULL for a program of the host's own. */
const char *program_in_artifacts(const struct run *run, const char *prefix);
