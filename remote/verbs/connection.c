#include "connection.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/memory.h"

enum {
    SMALLEST_PACKET = 64,
    LARGEST_PACKET = 4096,
    /* Seven tries of half a second. NCCL's take half a minute, and never end on Soft-RoCE. */
    ACK_TIMEOUT = 17,
    RETRIES = 6,
    COMPLETION_SECONDS = 30,
    POLL_MICROSECONDS = 2000,
    ACCESS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE,
    ROUTER_GID_INDEX = 1,
};

unsigned mtu_bytes(uint32_t mtu)
{
    return mtu <= IBV_MTU_4096 ? 128U << mtu : LARGEST_PACKET;
}

/* Some calls return their error, and others leave it in errno. */
static bool succeeds(struct connection *connection, const char *call, int result)
{
    if (result)
        connection->failure = xformat("%s: %s", call, strerror(result > 0 ? result : errno));
    return !result;
}

static bool is_made(struct connection *connection, const char *call, const void *made)
{
    return succeeds(connection, call, made ? 0 : -1);
}

/* One page for all of a device's connections, so that a low limit on locked memory allows them. */
static struct ibv_mr *memory_on(struct connection *connection, struct ibv_device *device)
{
    static _Alignas(LARGEST_PACKET) char page[LARGEST_PACKET];
    static struct ibv_mr **registered;
    static size_t count;
    for (size_t i = 0; i < count; i++)
        if (registered[i]->context->device == device)
            return registered[i];
    struct ibv_context *context = verbs.open_device(device);
    if (!is_made(connection, "ibv_open_device", context))
        return NULL;
    struct ibv_pd *domain = verbs.alloc_pd(context);
    if (!is_made(connection, "ibv_alloc_pd", domain))
        return NULL;
    struct ibv_mr *memory = verbs.reg_mr(domain, page, sizeof(page), ACCESS);
    if (is_made(connection, "ibv_reg_mr", memory))
        *APPEND(registered, count) = memory;
    return memory;
}

static bool open_device(struct connection *connection)
{
    struct ibv_device **device = verbs_devices();
    while (*device && strcmp(verbs.get_device_name(*device), connection->device) != 0)
        device++;
    if (succeeds(connection, "ibv_get_device_list", *device ? 0 : ENODEV))
        connection->memory = memory_on(connection, *device);
    return connection->memory;
}

/* Between InfiniBand subnets, a packet goes to the number of the peer's leaf switch. */
static uint16_t leaf_of(const union ibv_gid *gid)
{
    return (uint16_t)(gid->raw[4] << 8 | gid->raw[5]);
}

static bool is_roce(const struct connection *connection)
{
    return connection->attributes.link_layer == IBV_LINK_LAYER_ETHERNET;
}

static bool read_address(struct connection *connection)
{
    struct ibv_context *context = connection->memory->context;
    union ibv_gid *gid = &connection->own.gid;
    if (!succeeds(connection, "ibv_query_port",
                  verbs.query_port(context, connection->port, (void *)&connection->attributes)))
        return false;
    if (!is_roce(connection) &&
        verbs.query_gid(context, connection->port, ROUTER_GID_INDEX, gid) == 0 && leaf_of(gid))
        connection->gid_index = ROUTER_GID_INDEX;
    return succeeds(connection, "ibv_query_gid",
                    verbs.query_gid(context, connection->port, connection->gid_index, gid));
}

static bool modify(struct connection *connection, struct ibv_qp_attr *attributes, int mask)
{
    return succeeds(connection, "ibv_modify_qp",
                    verbs.modify_qp(connection->queue_pair, attributes, IBV_QP_STATE | mask));
}

static bool make_queue_pair(struct connection *connection)
{
    struct ibv_cq *queue = verbs.create_cq(connection->memory->context, 2, NULL, NULL, 0);
    if (!is_made(connection, "ibv_create_cq", queue))
        return false;
    struct ibv_qp_init_attr wanted = {
        .send_cq = queue,
        .recv_cq = queue,
        .qp_type = IBV_QPT_RC,
        .cap = {.max_send_wr = 2, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1}};
    struct ibv_qp_attr initial = {.qp_state = IBV_QPS_INIT,
                                  .pkey_index = connection->pkey_index,
                                  .port_num = connection->port,
                                  .qp_access_flags = IBV_ACCESS_REMOTE_WRITE};
    connection->queue_pair = verbs.create_qp(connection->memory->pd, &wanted);
    return is_made(connection, "ibv_create_qp", connection->queue_pair) &&
           modify(connection, &initial, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
}

void connection_open(struct connection *connection)
{
    if (!open_device(connection) || !read_address(connection) || !make_queue_pair(connection))
        return;
    connection->own.buffer = (uintptr_t)connection->memory->addr;
    connection->own.key = connection->memory->rkey;
    connection->own.queue_pair = connection->queue_pair->qp_num;
    connection->own.lid = connection->attributes.lid;
    connection->own.mtu = connection->attributes.active_mtu;
}

static struct ibv_ah_attr route_of(const struct connection *connection)
{
    const union ibv_gid *peer = &connection->peer.gid;
    bool leaves_subnet = memcmp(connection->own.gid.raw + 6, peer->raw + 6, 2) != 0;
    struct ibv_ah_attr route = {
        .is_global = is_roce(connection) || leaves_subnet ||
                     (connection->attributes.flags & IBV_QPF_GRH_REQUIRED),
        .grh = {.dgid = *peer, .sgid_index = connection->gid_index, .hop_limit = UINT8_MAX},
        .sl = connection->service_level,
        .port_num = connection->port,
    };
    if (is_roce(connection))
        route.grh.traffic_class = connection->traffic_class;
    else
        route.dlid =
            leaves_subnet && leaf_of(peer) ? leaf_of(peer) : (uint16_t)connection->peer.lid;
    return route;
}

static enum ibv_mtu path_mtu(const struct connection *connection)
{
    return connection->own.mtu < connection->peer.mtu ? connection->own.mtu : connection->peer.mtu;
}

void connection_connect(struct connection *connection)
{
    if (connection->failure || !connection->has_peer)
        return;
    struct ibv_qp_attr receiving = {.qp_state = IBV_QPS_RTR,
                                    .ah_attr = route_of(connection),
                                    .path_mtu = path_mtu(connection),
                                    .dest_qp_num = connection->peer.queue_pair,
                                    .max_dest_rd_atomic = 1,
                                    .min_rnr_timer = 12};
    struct ibv_qp_attr sending = {.qp_state = IBV_QPS_RTS,
                                  .timeout = ACK_TIMEOUT,
                                  .retry_cnt = RETRIES,
                                  .rnr_retry = RETRIES,
                                  .max_rd_atomic = 1};
    if (modify(connection, &receiving,
               IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                   IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER))
        modify(connection, &sending,
               IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                   IBV_QP_MAX_QP_RD_ATOMIC);
}

static bool await_completion(struct connection *connection)
{
    double deadline = clock_seconds() + COMPLETION_SECONDS;
    struct ibv_wc completion;
    int count;
    while ((count = ibv_poll_cq(connection->queue_pair->send_cq, 1, &completion)) == 0 &&
           clock_seconds() < deadline)
        usleep(POLL_MICROSECONDS);
    if (count <= 0)
        return succeeds(connection, "ibv_poll_cq", count ? EIO : ETIMEDOUT);
    if (completion.status != IBV_WC_SUCCESS)
        connection->failure = xstrdup(verbs.wc_status_str(completion.status));
    return !connection->failure;
}

static bool write_packet(struct connection *connection, unsigned size)
{
    struct ibv_sge piece = {connection->own.buffer, size, connection->memory->lkey};
    struct ibv_send_wr request = {.sg_list = &piece,
                                  .num_sge = 1,
                                  .opcode = IBV_WR_RDMA_WRITE,
                                  .send_flags = IBV_SEND_SIGNALED,
                                  .wr.rdma = {connection->peer.buffer, connection->peer.key}};
    struct ibv_send_wr *refused;
    return succeeds(connection, "ibv_post_send",
                    ibv_post_send(connection->queue_pair, &request, &refused)) &&
           await_completion(connection);
}

/* Smallest first, since a lost packet ends the connection. */
void connection_send(struct connection *connection)
{
    if (connection->failure || !connection->has_peer)
        return;
    for (unsigned size = SMALLEST_PACKET;
         size <= mtu_bytes(path_mtu(connection)) && write_packet(connection, size); size *= 2)
        connection->arrived = size;
}
