/* Choosing each host's HCAs, and a GID index where its NCCL would not find a good one. */
#pragma once

#include "model/facts.h"
#include "model/host_plan.h"

/*
 * Replaces `hcas`, `gid_index` and `ring_settings` in the plans. With `is_part`, some hosts of the
 * cluster are not there to compare with, so a port that a plan lists keeps its place also when it
 * has come up slow.
 */
void plan_rdma(const struct facts *const *facts, struct host_plan *const *plans, size_t count,
               bool is_part);
