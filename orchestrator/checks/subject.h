/*
 * One host under judgement. Among the rules, a check_ function takes the whole cluster, and a
 * judge_ function one subject.
 */
#pragma once

#include "checks/checks.h"

struct subject {
    const struct check *check;
    const struct checked_host *host;
    const struct facts *facts;
};

struct subject subject_at(const struct check *check, size_t index);
size_t subject_index(const struct subject *subject);

typedef void judge_f(const struct subject *subject);
void check_each_host(const struct check *check, judge_f *judge);

PRINTF_LIKE(5)
void subject_report(const struct subject *subject, enum severity severity, enum finding_id id,
                    const char *fix, const char *format, ...);

/* Whether a finding with this id names the host already. */
bool subject_has(const struct subject *subject, enum finding_id id);

/* Its ranks in a run of one GPU for each. */
int subject_slots(const struct subject *subject);

/* Whether NCCL will run on the host: in this run, or with NULL in any. */
bool subject_runs_nccl(const struct subject *subject, const struct run *run);

/* The same, for NCCL between this host and another of the check's. */
bool subject_joins_others(const struct subject *subject, const struct run *run);

/* A fault is an error only where some run would meet it, and else a warning. */
enum severity error_if(bool is_met);
enum severity if_nccl_runs(const struct subject *subject);
enum severity if_nccl_joins_others(const struct subject *subject);
