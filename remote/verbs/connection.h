/* One end of a reliable connection, set up as NCCL sets up its own. The kernel frees it at exit. */
#pragma once

#include "common/verbs.h"
#include "library.h"

/* What the other end must know. Both kinds of processor lay it out alike. */
struct card {
    union ibv_gid gid;
    uint64_t buffer;
    uint32_t key;
    uint32_t queue_pair;
    uint32_t lid;
    uint32_t mtu; /* an enum ibv_mtu */
};
_Static_assert(2 * sizeof(struct card) == VERBS_CARD_DIGITS, "a card's text has all of it");

struct connection {
    const char *device;
    uint8_t port;
    uint8_t gid_index;
    uint8_t traffic_class;
    uint8_t service_level;
    uint16_t pkey_index;

    struct ibv_port_attr attributes;
    struct ibv_mr *memory;
    struct ibv_qp *queue_pair;
    struct card own;
    struct card peer;
    bool has_peer;

    unsigned arrived; /* the bytes of the largest packet that the peer acknowledged */
    char *failure;    /* once this is set, the later steps do nothing */
};

unsigned mtu_bytes(uint32_t mtu);

void connection_open(struct connection *connection);

/* These two may wait for seconds, and may run in several threads at once. */
void connection_connect(struct connection *connection);
void connection_send(struct connection *connection);
