/* A RoCE port's table of GIDs, each an address with a version of the protocol. */
#pragma once

#include "hardware/rdma.h"

/* The texts are in the facts. Where the port has no such entry, `address` is NULL. */
struct gid {
    long long index;
    const char *address; /* IPv4 in its own form */
    const char *netdev;  /* may be NULL */
    int version;         /* 0: unknown */
    bool is_ipv4;
    bool is_link_local;
};

struct gid gid_at(const struct facts *facts, const struct rdma_port *port, long long index);

/* Whether it is RoCE v2 with an address that routers pass on. */
bool gid_is_routable(struct gid gid);

/* The first routable one, IPv4 before IPv6. */
struct gid gid_best(const struct facts *facts, const struct rdma_port *port);

/* An index that is routable on all these ports, IPv4 before IPv6; or -1. */
long long gid_common_index(const struct facts *facts, const struct rdma_ports *ports);

/* The one that NCCL would use, with the user's setting or discovery's. */
struct gid gid_in_use(const struct facts *facts, const struct rdma_port *port);

/* A variable that narrows NCCL's own search for a GID, or NULL. */
const char *gid_steered_by(const struct facts *facts);

/* The index in the port's table of partitions that NCCL would use; -1 if its key is not there. */
long long partition_in_use(const struct facts *facts, const struct rdma_port *port);

/* Whether this NCCL takes index 0 unless it is told otherwise. */
bool nccl_needs_gid_index(const struct facts *facts);

/* "link-local RoCE v1", "IPv4 RoCE v2" */
NEVER_NULL char *gid_kind(struct gid gid);
