/* The variables of a host's ranks, run by run. Only a host can expand a run's value with a `$`. */
#pragma once

#include "host_check.h"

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

/* Only this run's own. */
struct rank_settings run_settings_of(const struct host_check *host, const struct run *run);
void rank_settings_release(struct rank_settings *settings);

/* The run's own value, or else the common one, or NULL. `run` may be NULL. The caller frees it. */
char *rank_value(const struct host_check *host, const struct run *run, const char *name);

/* Whether ranks of some run would get this setting: a run's own value replaces the common one. */
bool setting_reaches_nccl(const struct host_check *host, const struct rank_setting *setting);

/* What [mpi] args gives an MCA parameter, or else the host's variables; or NULL. */
const char *mca_setting(const struct host_check *host, const char *name);
