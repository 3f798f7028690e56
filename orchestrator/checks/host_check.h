/* One host of a check. A rule takes either such a host or the whole check. */
#pragma once

#include "checks/checks.h"

struct host_check {
    const struct check *check;
    size_t index;
    const struct checked_host *checked; /* NULL past the last host; the rest are its members */
    const char *name;
    const struct host *config;
    const struct facts *facts;
    const char *interface;
};

struct host_check host_check_at(const struct check *check, size_t index);

/* Declares `host` as a pointer to each host in turn. */
#define FOR_EACH_HOST(host, check)                                                                 \
    for (struct host_check host##_now = host_check_at(check, 0), *(host) = &host##_now;            \
         (host)->checked; host##_now = host_check_at(check, (host)->index + 1))

PRINTF_LIKE(5)
void host_report(const struct host_check *host, enum severity severity, enum finding_id id,
                 const char *fix, const char *format, ...);

/* Whether a finding with this id names the host already. */
bool host_has_finding(const struct host_check *host, enum finding_id id);

/* Its ranks in a run of one GPU for each. */
int host_slots(const struct host_check *host);

/* Whether NCCL will run on the host: in this run, or with NULL in any. */
bool host_runs_nccl(const struct host_check *host, const struct run *run);

/* The same, for NCCL between this host and another of the check's. */
bool host_joins_others(const struct host_check *host, const struct run *run);

/* A fault is an error only where some run would meet it, and else a warning. */
enum severity error_if(bool is_met);
enum severity if_nccl_runs(const struct host_check *host);
enum severity if_nccl_joins_others(const struct host_check *host);
