/* A host's RDMA ports, and what NCCL would make of them. */
#pragma once

#include "hardware/pci.h"
#include "model/check.h"

enum link_layer {
    LINK_INFINIBAND,
    LINK_ROCE,
    LINK_OTHER, /* such as EFA, which NCCL reaches only through a plug-in */
};

/* The pointers are into the facts. */
struct rdma_port {
    char device[64];
    int number;
    enum link_layer layer;
    bool is_active;
    bool is_internal; /* it manages a board's NVSwitches, and leads to no other host */
    double gigabits;  /* 0: unknown */
    const char *pci;  /* these two may be NULL */
    const char *netdev;
};

/* In the order of the devices' names, with mlx5_2 before mlx5_10. */
struct rdma_ports {
    struct rdma_port *items;
    size_t count;
};

void rdma_ports_release(struct rdma_ports *ports);

struct rdma_ports rdma_ports_all(const struct facts *facts);

/* Those that are active and may carry a job: see roles.h. */
struct rdma_ports rdma_ports_active(const struct facts *facts);

/* The active ports that NCCL_IB_HCA allows: the user's, or else the one that discovery chose. */
struct rdma_ports rdma_ports_selected(const struct facts *facts);

/* Those of them that NCCL would use. There are none where it would use TCP. */
struct rdma_ports rdma_ports_used(const struct facts *facts);

/* Whether NCCL would carry this host's traffic to other hosts over RDMA. */
bool host_uses_rdma(const struct facts *facts);

/* Those that are nearest to the GPU of one of the first `ranks` ranks; with 0, all. */
struct rdma_ports rdma_ports_serving(const struct facts *facts, size_t ranks);

/* "7 × 400 Gb/s + 1 × 200 Gb/s" */
NEVER_NULL char *rdma_rates_of(const struct rdma_ports *ports);

/* The port closest to GPU number `gpu`, or NULL. GPUs share out equally near ones. */
const struct rdma_port *rdma_nearest_port(const struct facts *facts, const struct rdma_ports *ports,
                                          size_t gpu);

/* One of the port's facts, such as "state" or "gid/3/type"; or NULL. */
const char *rdma_port_fact(const struct facts *facts, const struct rdma_port *port,
                           const char *name);

/* "InfiniBand", "RoCE" */
const char *link_layer_name(enum link_layer layer);

/* Whether it is on a plug-in's fabric, such as EFA, which NCCL_IB_* does not concern. */
bool rdma_needs_plugin(const struct facts *facts);

/* The variable that turns NCCL's RDMA off on this host, or NULL. */
const char *rdma_disabled_by(const struct facts *facts);

enum gpu_direct {
    GPU_DIRECT_NONE,
    GPU_DIRECT_UNKNOWN,
    GPU_DIRECT_PEERMEM,
    GPU_DIRECT_DMABUF,
};

/* How the host's NCCL would let a NIC reach GPU memory. */
enum gpu_direct rdma_gpu_direct(const struct facts *facts);

/* Whether NCCL would try it for some port in use. It does only for one that is near a GPU. */
bool rdma_would_go_direct(const struct facts *facts);

/* Whether the driver is of a kind that has DMA-BUF, and only the active test can say for sure. */
bool rdma_awaits_dmabuf_test(const struct facts *facts);

/* The kernel module that would give this host the GPUDirect RDMA that it lacks; or NULL. */
const char *rdma_wanted_peermem(const struct facts *facts);

/* Discovery's choices for a host. Each is absent where the user has chosen, or none is needed. */
#define FACT_CHOSEN_HCAS "chosen/NCCL_IB_HCA"
#define FACT_CHOSEN_GID "chosen/NCCL_IB_GID_INDEX"
#define FACT_CHOSEN_INTERFACES "chosen/NCCL_SOCKET_IFNAME" /* only where they are several */

/* For hosts that are cabled to each other, with no switch. */
#define SUBNET_ROUTING "NCCL_IB_SUBNET_AWARE_ROUTING"
#define FACT_CHOSEN_ROUTING "chosen/" SUBNET_ROUTING

/* "8 × 400 Gb/s RoCE (mlx5_[0-7]), GID index 3", of the ports in use; or NULL for TCP. */
char *rdma_summary(const struct facts *facts);
