/* The rules behind check_rdma. */
#pragma once

#include "../host_check.h"
#include "hardware/peers.h"

/* `peers` holds each host's selected ports. */
void check_rdma_ports(const struct check *check, const struct peers *peers);
void check_rdma_addresses(const struct check *check, const struct peers *peers);
void check_rdma_settings(const struct host_check *host);
void check_gpu_direct(const struct host_check *host);

/* Why NCCL does not use RDMA, or a port, and what to do. */
struct reason {
    char *text;
    char *fix;
};

struct reason reason_for_tcp(const struct facts *facts);
struct reason reason_of_obstacle(const struct facts *facts, const struct rdma_port *port);
void reason_release(struct reason *reason);

/* "NCCL_IB_HCA=mlx5_1", with " (in /etc/nccl.conf)" where it is from a file. It must be set. */
NEVER_NULL char *setting_text(const struct facts *facts, const char *name);

/* Whether the cluster file asks for TCP, for the host or for `run`, which may be NULL. */
bool rdma_is_declined(const struct cluster *cluster, const struct checked_host *host,
                      const struct run *run);

#define SOCKETS_ON_PURPOSE "if TCP is meant, put NCCL_NET = Socket in [env]"
