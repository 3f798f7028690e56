/*
 * Stands in for libibverbs on a host with a made-up /sys/class/infiniband. It lists those devices,
 * and says of every packet that it arrived. tests/cluster/guests.bats has the real thing.
 *
 *   PRETEND_DEAD_DEVICE    the device whose packets do not
 *   PRETEND_VERBS_CRASH    ibv_open_device or ibv_create_qp, which then crashes
 */
#include <glob.h>
#include <infiniband/verbs.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the header's are terse */
#define NEW(type, ...) memcpy(malloc(sizeof(type)), &(type){__VA_ARGS__}, sizeof(type))

static int is_named(const char *variable, const char *name)
{
    const char *value = getenv(variable);
    return value && strcmp(value, name) == 0;
}

struct ibv_device **ibv_get_device_list(UNUSED int *count)
{
    glob_t found = {0};
    glob("/sys/class/infiniband/*", 0, NULL, &found);
    struct ibv_device **devices = calloc(found.gl_pathc + 1, sizeof(struct ibv_device *));
    for (size_t i = 0; i < found.gl_pathc; i++) {
        devices[i] = calloc(1, sizeof(**devices));
        snprintf(devices[i]->name, sizeof(devices[i]->name), "%s",
                 strrchr(found.gl_pathv[i], '/') + 1);
    }
    globfree(&found);
    return devices;
}

const char *ibv_get_device_name(struct ibv_device *device)
{
    return device->name;
}

static int post_send(UNUSED struct ibv_qp *pair, UNUSED struct ibv_send_wr *request,
                     UNUSED struct ibv_send_wr **refused)
{
    return 0;
}

static int poll_cq(struct ibv_cq *queue, UNUSED int count, struct ibv_wc *completion)
{
    int is_dead = is_named("PRETEND_DEAD_DEVICE", queue->context->device->name);
    completion->status = is_dead ? IBV_WC_RETRY_EXC_ERR : IBV_WC_SUCCESS;
    return 1;
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
    if (is_named("PRETEND_VERBS_CRASH", __func__))
        raise(SIGSEGV);
    return NEW(struct ibv_context, .device = device,
               .ops = {.post_send = post_send, .poll_cq = poll_cq});
}

int(ibv_query_port)(UNUSED struct ibv_context *context, UNUSED uint8_t port,
                    struct _compat_ibv_port_attr *attributes)
{
    ((struct ibv_port_attr *)attributes)->active_mtu = IBV_MTU_4096;
    return 0;
}

int ibv_query_gid(UNUSED struct ibv_context *context, UNUSED uint8_t port, UNUSED int index,
                  UNUSED union ibv_gid *gid)
{
    return 0;
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
    return NEW(struct ibv_pd, .context = context);
}

struct ibv_mr *(ibv_reg_mr)(struct ibv_pd *domain, void *address, UNUSED size_t size,
                            UNUSED int access)
{
    return NEW(struct ibv_mr, .context = domain->context, .pd = domain, .addr = address);
}

/* The agent looks only for its name. */
struct ibv_mr *ibv_reg_dmabuf_mr(UNUSED struct ibv_pd *domain, UNUSED uint64_t offset,
                                 UNUSED size_t size, UNUSED uint64_t address, UNUSED int fd,
                                 UNUSED int access)
{
    return NULL;
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, UNUSED int size, UNUSED void *own,
                             UNUSED struct ibv_comp_channel *channel, UNUSED int vector)
{
    return NEW(struct ibv_cq, .context = context);
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *domain, struct ibv_qp_init_attr *wanted)
{
    if (is_named("PRETEND_VERBS_CRASH", __func__))
        raise(SIGSEGV);
    return NEW(struct ibv_qp, .context = domain->context, .send_cq = wanted->send_cq);
}

int ibv_modify_qp(UNUSED struct ibv_qp *pair, UNUSED struct ibv_qp_attr *attributes,
                  UNUSED int mask)
{
    return 0;
}

const char *ibv_wc_status_str(UNUSED enum ibv_wc_status status)
{
    return "transport retry counter exceeded";
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
