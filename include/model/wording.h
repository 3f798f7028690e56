/* The figures and phrases that the terminal and the exports share. */
#pragma once

#include <jansson.h>

#include "model/result.h"

/* A rank or a host stands out from this many times the median time. */
#define SLOW_TIME_RATIO 1.05

struct figure_text {
    char text[32];
};

/* Each gives "-" for a figure that was not measured. */
struct figure_text figure_text(double figure, int decimals);
struct figure_text bandwidth_text(double gigabytes_per_second); /* in GB/s, without the unit */
struct figure_text rate_text(double gigabytes_per_second); /* "184 GB/s", "24.5 MB/s", "20 kB/s" */
struct figure_text change_text(double change);             /* "-25.0%" for -0.25 */
struct figure_text duration_text(double microseconds);     /* "35.2 µs", "4.53 ms" */

/* For figures that are read together: the unit that suits the largest, and a figure in it. */
struct rate_unit {
    const char *name;
    double per_gigabyte;
};
struct rate_unit rate_unit_for(double gigabytes_per_second);
struct figure_text rate_in(struct rate_unit unit, double gigabytes_per_second);

/* "all_reduce of float, 16 ranks on 2 hosts" */
NEVER_NULL char *describe_work(const struct result *result);

/* NCCL's version, or that the run did not use NCCL. */
NEVER_NULL const char *describe_medium(const struct result *result);

/* "peak busbw 184.20 GB/s at 8 GiB, no wrong values", with the reason for a failure. */
NEVER_NULL char *describe_outcome(const struct result *result);

/* The peak over the expected busbw, in percent, or NAN. */
double percent_of_expected(const struct result *result);

/* "184 GB/s, 96% of what 8 × 200 Gb/s can give", or "". */
NEVER_NULL char *describe_expectation(const struct result *result);

/* Of a series from soak_to_json: its repeats, its failures, and its median and lowest peak. */
NEVER_NULL char *describe_soak(const json_t *series);

/* Whether an isolation has neither named a suspect nor found the hosts healthy. */
bool isolation_is_unclear(const json_t *isolation);

/* ", GPU 3, NIC mlx5_1" or ", switch leaf2": what is suspected within or between its hosts. */
NEVER_NULL char *describe_suspect_parts(const json_t *suspect);

/* "2 suspects: host gpu07; link gpu[01-02]", from isolation.json. */
NEVER_NULL char *describe_isolation(const json_t *isolation);

/* "2026-03-01 12:00:00" from a stored time. */
struct figure_text moment_text(const char *time);
