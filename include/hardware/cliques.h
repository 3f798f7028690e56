/* NVLink between hosts, as in a GB200 rack. The GPUs that it joins are a clique. */
#pragma once

#include "model/check.h"
#include "model/host_groups.h"

/* A compute tray, whose NVSwitches are elsewhere in the rack and are managed there. */
bool host_is_tray(const struct facts *facts);

/* "CLUSTER.CLIQUE", if all its GPUs have joined that one; or NULL. */
const char *host_clique(const struct facts *facts);

struct host_groups hosts_by_clique(const struct checked_host *hosts, size_t count);

/* The variable that keeps NCCL from NVLink between hosts, or NULL. */
const char *cliques_disabled_by(const struct facts *facts);

/* Whether NCCL would carry all traffic between these hosts over NVLink. */
bool nvlink_joins(const struct checked_host *hosts, size_t count);

/* Whether they are one clique, or would be but for single trays that have strayed. */
bool nvlink_should_join(const struct checked_host *hosts, size_t count);
