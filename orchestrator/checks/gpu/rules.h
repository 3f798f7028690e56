/* The rules behind check_gpus. */
#pragma once

#include "../host_check.h"
#include "hardware/gpus.h"

#define FIX_RESET "end the GPU's jobs and run `sudo nvidia-smi --gpu-reset`, or reboot"

/* For a fault of one GPU, which stops nothing if no rank takes it. -1 is one of unknown number. */
enum severity if_gpu_is_taken(const struct host_check *host, int gpu);

/* "GPU 3 (0000:5d:00.0)" */
struct gpu_label {
    char text[48];
};
struct gpu_label gpu_label(const struct facts *facts, int gpu);

/* Whether cuInit has succeeded there. */
bool cuda_has_started(const struct facts *facts);

/* Returns false if the driver does not work, so that nothing more can be said of the GPUs. */
bool check_driver(const struct host_check *host);
void check_fabric(const struct host_check *host);
void check_gpu_count(const struct host_check *host);
void check_gpu_health(const struct host_check *host);
void check_gpu_test(const struct host_check *host);
void check_pcie_links(const struct host_check *host);
void check_peer_to_peer(const struct host_check *host);

/* A probe that hung, crashed or could not start. Returns whether `topic` is one. */
bool check_lost_probe(const struct host_check *host, const char *topic, enum severity severity);

void check_gpu_needs(const struct check *check);
void check_gpu_peers(const struct check *check);

/* Whether the GPUs wait for a fabric manager that is not running. */
bool fabric_manager_is_stopped(const struct facts *facts);
