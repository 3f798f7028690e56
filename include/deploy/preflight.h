/* Looking at a cluster as a deploy would leave it, and judging that. */
#pragma once

#include "deploy/hardware.h"
#include "deploy/software.h"

/*
 * Each usable node's facts, its network and HCAs, and the Open MPI and NCCL that its ranks would
 * get. It builds and sends nothing but the probe.
 */
void preflight_gather(struct operation *operation, struct software *software,
                      enum probe_depth depth);

/* The usable nodes as the rules see them. The caller frees the array. */
NEVER_NULL struct checked_host *preflight_hosts(const struct operation *operation, size_t *count);

/*
 * Adds what these rules find on them; they see the earlier findings too. An error makes its hosts
 * unfit, or with `force` becomes a warning.
 */
void preflight_apply(struct operation *operation, void (*rules)(const struct check *));

/* All that needs no build, with a line of progress. Returns how many connections it tried. */
size_t preflight_check_hosts(struct operation *operation, bool with_network_test);

/* The rest, once the software is settled: the runs' programs, the GPUs, and drift. */
void preflight_check_software(struct operation *operation);
