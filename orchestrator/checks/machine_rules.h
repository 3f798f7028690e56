/* The rules that depend on the kind of machine, and the fixes that suit each kind. */
#pragma once

#include "rules.h"

void check_xids(const struct host_check *host);
void check_cliques(const struct check *check);

/* In these, `check->cluster` has one run or none. */
void check_own_rails(const struct check *check);
void check_cloud_network(const struct host_check *host);
void check_topology_file(const struct host_check *host);

/* Whether check_own_rails has named the host, which then needs no comparison with its peers. */
bool rails_were_blamed(const struct host_check *host);

/* Whether the cluster file sets the variable, in [env] or with -x. `run` may be NULL. */
bool file_passes(const struct host_check *host, const struct run *run, const char *name);

/* Whether it turns NVLink between hosts off. */
bool cliques_are_declined(const struct host_check *host, const struct run *run);

/* How to get a network plug-in, such as "aws-ofi-nccl", loaded. */
NEVER_NULL char *fix_for_plugin(const struct facts *facts, const char *plugin);

/* The cluster's only run, or NULL. */
static inline const struct run *only_run(const struct check *check)
{
    return check->cluster->run_count ? check->cluster->runs : NULL;
}

/* `fix`, if the user can be root on the machine itself; or else whom to ask. */
const char *fix_as_root(const struct facts *facts, const char *fix);

/* Likewise, if the user can get at its cards, cables and BIOS. */
const char *fix_by_hand(const struct facts *facts, const char *fix);

/* Who can end a GPU's fault without new hardware, which decides whether to return the host. */
enum cure {
    CURE_UNKNOWN,
    CURE_AS_USER,
    CURE_AS_ROOT, /* of the host: a container gets another fix, and no cure */
};

PRINTF_LIKE(6)
void host_report_curable(const struct host_check *host, enum severity severity, enum finding_id id,
                         enum cure cure, const char *fix, const char *format, ...);
