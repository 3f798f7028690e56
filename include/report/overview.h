/* What a host has, in words that are equal on equal hosts. */
#pragma once

#include "common/units.h"
#include "model/check.h"

/* A line of `info`. `describe` gives NULL for what is unknown; `prefix` is the host's. */
struct overview_topic {
    const char *key;
    const char *label;
    bool starts_section;
    char *(*describe)(const struct checked_host *host, const char *prefix);
};

extern const struct overview_topic overview_topics[];
extern const size_t overview_topic_count;

/* "8 × NVIDIA H100 80GB HBM3, sm_90, 80 GiB", or "none". */
NEVER_NULL char *overview_gpus(const struct facts *facts);

/* "NCCL_NAME=value" for each, sorted. NCCL_HOSTID is left out, since no two hosts share it. */
struct string_list overview_variables(const struct facts *facts);

/* The size of /dev/shm, or "". */
struct size_text overview_shm(const struct facts *facts);

enum availability {
    AVAILABLE_NO,
    AVAILABLE_YES,
    AVAILABLE_UNKNOWN,
};

/* One of NCCL's ways to move data. `check` appends to `detail` how, or why not. */
struct overview_transport {
    const char *key;
    const char *label;
    enum availability (*check)(const struct facts *facts, struct buffer *detail);
};

extern const struct overview_transport overview_transports[];
extern const size_t overview_transport_count;

/* Lines like those of `nvidia-smi topo -m`; NULL without a GPU and something for it to reach. */
char *overview_topology(const struct facts *facts);
