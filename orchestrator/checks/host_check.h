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

/* For a fault of one GPU, which stops nothing if no rank takes it. -1 is one of unknown number. */
enum severity if_gpu_is_taken(const struct host_check *host, int gpu);

/* A variable of a host's ranks. Only a host can expand a run's value with a `$`. */
struct rank_setting {
    char *name;
    char *value;
    char *origin;          /* " in /etc/nccl.conf", " in [env run big]", or "" */
    const struct run *run; /* NULL: it holds for all */
    bool is_from_file;
    bool is_unset; /* by the run; the value is then empty */
};

struct rank_settings {
    struct rank_setting *items;
    size_t count;
};

/* Those of every rank, then each run's own. One that cannot be expanded is left out. */
struct rank_settings rank_settings_of(const struct host_check *host);

void rank_settings_release(struct rank_settings *settings);

/* The run's own value, or else the common one, or NULL. `run` may be NULL. The caller frees it. */
char *rank_value(const struct host_check *host, const struct run *run, const char *name);

/* Whether an [env] section for the host or the run, each of which may be NULL, names it. */
bool file_sets(const struct cluster *cluster, const struct host *host, const struct run *run,
               const char *name);

/* Whether ranks of some run would get this setting: a run's own value replaces the common one. */
bool setting_reaches_nccl(const struct host_check *host, const struct rank_setting *setting);

/* What [mpi] args gives an MCA parameter, or else the host's variables; or NULL. */
const char *mca_setting(const struct host_check *host, const char *name);

/* The hosts as one run's ranks see them. */
struct run_view {
    struct check check;
    bool sets_network; /* the run has its own variables for RDMA */
    struct checked_host *hosts;
    struct facts *facts;
};

/* The run's hosts, with its [env run] section's variables over "env/". `run` may be NULL. */
struct run_view run_view_make(const struct check *check, const struct run *run);
void run_view_release(struct run_view *view);
