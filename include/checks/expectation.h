/* What the hardware should give. */
#pragma once

#include "model/check.h"
#include "model/result.h"

/*
 * Sets `expected_busbw` and `expected_from` where the links' rates are known, and reports a result
 * far below that, or TCP in use beside RDMA ports. An error clears `passed`. `check` holds the
 * run's hosts.
 */
void expectation_check(const struct check *check, struct result *result);

/* For a log, which shows no link's rate: fails a whole NVLink board that gave under half. */
void expectation_check_imported(const char *gpu_name, struct result *result,
                                struct findings *findings);

/* Whether an all_reduce on `check`'s hosts can fail for being far below what their links give. */
bool expectation_can_fail(const struct check *check, enum backend backend, size_t ranks_each);

bool result_used_sockets(const struct result *result);

/*
 * For an all_reduce ring on `check`'s hosts, at a size past latency. If `busbw` is far too little,
 * returns "12% of the 48 GB/s that 2 × 200 Gb/s can give", for the caller to free, and sets
 * `severity`; else NULL.
 */
char *expectation_shortfall(const struct check *check, enum backend backend, size_t ranks_each,
                            double busbw, enum severity *severity);
