/* What nccl-burn told of each GPU, and the check of it. */
#pragma once

#include <jansson.h>

#include "common/burn.h"
#include "model/facts.h"
#include "model/verdict.h"

/* A later one outranks an earlier one. */
enum gpu_action {
    ACTION_NONE,
    ACTION_INSPECT,
    ACTION_COOL,
    ACTION_RESET,
    ACTION_RETURN,
};

enum throttle {
    THROTTLE_POWER_CAP, /* the normal state under this load */
    THROTTLE_THERMAL,
    THROTTLE_HARDWARE,
    THROTTLE_POWER_BRAKE,
    THROTTLE_CLOCK_SETTING,
    THROTTLE_COUNT,
};

enum {
    BURN_MAX_SAMPLES = 240,
    BURN_MAX_XIDS = 16,
};

struct burn_sample {
    float seconds, megahertz, celsius, watts;
};

struct burned_gpu {
    struct string_list hosts; /* the first one loads it */
    int index;
    int place;       /* among nccl-burn's arguments; -1 if it was left out */
    bool is_cut_off; /* with its host or by a signal, of which a finding tells */
    json_t *told;    /* texts: those of common/burn.h that come once, and its facts */

    double wrong;
    double wrong_between_peers;
    unsigned bad_peer_copies; /* that it sent or received */
    int xids[BURN_MAX_XIDS];
    size_t xid_count;
    struct burn_sample samples[BURN_MAX_SAMPLES]; /* one of every `1 << thinned` */
    size_t sample_count;
    unsigned thinned;
    size_t samples_heard;
    size_t throttled[THROTTLE_COUNT]; /* samples with that reason */
    bool has_throttle_reasons;
    double max_celsius;
    double max_watts;

    /* By burn_check. */
    enum outcome outcome;
    enum gpu_action action;
    struct string_list faults;
    double peers[SPEED_COUNT];
};

/* A host's GPUs are next to each other. A zeroed one is empty. */
struct burn {
    struct burned_gpu *gpus;
    size_t count;
    json_t *by_uuid;
};

void burn_release(struct burn *burn);

/* Adds the host's visible GPUs. Returns the UUIDs of those that it is to load, by their places. */
struct string_list burn_add_host(struct burn *burn, const char *host, const struct facts *facts);

/* Takes a line of nccl-burn's on the host that has these GPUs. It may hold anything. */
void burn_hear(struct burned_gpu *gpus, size_t count, const char *line);

/* Gives a cause to those of them that were to be loaded, and have neither ended nor told one. */
void burn_excuse(struct burned_gpu *gpus, size_t count, const char *key, const char *cause);

/* A gain over `allowed` is a fault; or with no action, a warning. The last has no key. */
extern const struct error_counter {
    const char *key;
    double allowed;
    enum gpu_action action;
    const char *what;
} error_counters[];

void burn_check(struct burn *burn, struct findings *findings);

/*
 * An object for each GPU. A figure that was not measured is null.
 *
 *   host, index, name, uuid, serial, pci
 *   shared_with    other hosts that have this same GPU, as the lab's do
 *   verdict        "pass", "fail" or "unknown"
 *   action         for one that fails: "return", "reset", "cool" or "inspect"; else null
 *   faults         the messages of its errors
 *   tflops         sustained bf16 on the tensor cores; fp16 on a GPU without bf16
 *   fp16_tflops, fp32_tflops, fp64_tflops
 *   memory_gbps, h2d_gbps, d2h_gbps, peer_gbps   in GB/s
 *   peers          those figures' medians over the GPUs of its model, if there are several
 *   published      those that are published for its model
 *   wrong          values that were wrong
 *   memory_tested  bytes
 *   max_celsius, max_watts, limit_watts
 *   throttled      {"thermal": 0.4}: the share of the samples with each reason
 *   counters       {"ecc_corrected": [before, after]}
 *   xids           those raised under load
 *   samples        {"seconds": [], "mhz": [], "celsius": [], "watts": []}: at most 240 of each
 */
json_t *burn_to_json(const struct burn *burn);
