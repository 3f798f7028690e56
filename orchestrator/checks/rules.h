/* The rules that one file has and another calls. */
#pragma once

#include "hardware/gpus.h"
#include "hardware/peers.h"
#include "host_check.h"

void check_interfaces(const struct check *check);
void check_nccl_libraries(const struct check *check);
void check_system(const struct check *check);
void check_nccl_conf(const struct check *check);
void check_variables(const struct check *check);
void check_mpi_args(const struct check *check);

/* Hosts whose link for TCP is slower than most. A result's expectation would only drop to it. */
void check_tcp_rates(const struct check *check, enum backend backend);

#define FIX_RESET "end the GPU's jobs and run `sudo nvidia-smi --gpu-reset`, or reboot"

/* Returns false if the driver does not work, so that nothing more can be said of the GPUs. */
bool check_driver(const struct host_check *host);
void check_fabric(const struct host_check *host);
void check_gpu_count(const struct host_check *host);
void check_gpu_health(const struct host_check *host);
void check_gpu_test(const struct host_check *host);
void check_pcie_links(const struct host_check *host);
void check_peer_to_peer(const struct host_check *host);

void check_gpu_needs(const struct check *check);
void check_gpu_peers(const struct check *check);

/* Whether the GPUs wait for a fabric manager that is not running. */
bool fabric_manager_is_stopped(const struct facts *facts);

/* `peers` holds each host's selected ports. */
void check_rdma_ports(const struct check *check, const struct peers *peers);
void check_rdma_addresses(const struct check *check, const struct peers *peers);
void check_rdma_settings(const struct host_check *host);

void check_verbs(const struct host_check *host);
void check_rails(const struct check *check);

/* Why NCCL does not use RDMA, or a port, and what to do. */
struct reason {
    char *text;
    char *fix;
};

struct reason reason_for_tcp(const struct facts *facts);
struct reason reason_of_obstacle(const struct facts *facts, const struct rdma_port *port);
struct reason reason_of_verbs(const struct facts *facts, const struct rdma_port *port);
void reason_release(struct reason *reason);

/* "NCCL_IB_HCA=mlx5_1", with " (in /etc/nccl.conf)" where it is from a file. It must be set. */
NEVER_NULL char *setting_text(const struct facts *facts, const char *name);

/* Whether the cluster file asks for TCP, for the host or for `run`, which may be NULL. */
bool rdma_is_declined(const struct host_check *host, const struct run *run);

#define SOCKETS_ON_PURPOSE "if TCP is meant, put NCCL_NET = Socket in [env]"
