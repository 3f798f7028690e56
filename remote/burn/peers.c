/* Copies from each GPU to each other one that it can reach, a pair at a time. */
#include <inttypes.h>

#include "budget.h"
#include "common/string_list.h"
#include "memory.h"
#include "roles.h"

enum {
    COPY_BYTES = 256 << 20
};

struct peer {
    size_t place;
    struct gpu gpu;
};

static void open_peer(struct peer *peer, int ordinal)
{
    size_t free = 0;
    size_t total = 0;
    child_turn_to(peer->place);
    tell("work", "peer copies");
    gpu_open(&peer->gpu, ordinal);
    CUDA(cuMemGetInfo_v2, &free, &total);
    size_t budget = budget_of_own_memory(free);
    peer->gpu.memory_size = budget < COPY_BYTES ? budget : COPY_BYTES;
    CUDA(cuMemAlloc_v2, &peer->gpu.memory, peer->gpu.memory_size);
}

/* GB/s, or 0 without a direct path. The sender also reads the copy back over the link. */
static double copy_to(const struct gpu *sender, const struct peer *peer)
{
    const struct gpu *receiver = &peer->gpu;
    int can_reach = 0;
    CUDA(cuDeviceCanAccessPeer, &can_reach, sender->device, receiver->device);
    if (!can_reach)
        return 0;
    size_t size =
        sender->memory_size < receiver->memory_size ? sender->memory_size : receiver->memory_size;
    CUDA(cuCtxEnablePeerAccess, receiver->context, 0);
    double seconds = memory_time_copies(sender, receiver->memory, sender->memory, size);
    uint64_t wrong = gpu_take_tally(sender).wrong;
    /* Without an NVSwitch, a GPU may have only eight peers at a time. */
    CUDA(cuCtxDisablePeerAccess, receiver->context);
    if (wrong)
        tell("wrong_peer", "%" PRIu64 " %zu", wrong, peer->place);
    return (double)size / seconds / 1e9;
}

/* A GPU's speed is that to its best peer: a bad link then lowers only its own GPU's. */
static void send_from(const struct peer *sender, const struct peer *peers, size_t count)
{
    double best = 0;
    child_turn_to(sender->place);
    CUDA(cuCtxSetCurrent, sender->gpu.context);
    for (const struct peer *peer = peers; peer < peers + count; peer++) {
        double speed = peer == sender ? 0 : copy_to(&sender->gpu, peer);
        best = speed > best ? speed : best;
    }
    if (best > 0)
        tell_speed(SPEED_PEER, best);
    tell("done", "peers");
}

void copy_between_gpus(size_t first)
{
    static struct peer peers[PROBE_MAX_GPUS];
    AUTO(string_list) uuids = {0};
    for (size_t gpu = first; gpu < board->gpu_count; gpu++) {
        if (board->has_lasted[gpu]) {
            peers[uuids.count].place = gpu;
            string_list_add(&uuids, board->uuids[gpu]);
        }
    }
    AUTO_FREE char *visible = string_list_join(&uuids, ",");
    cuda_start(visible);
    for (size_t i = 0; i < uuids.count; i++)
        open_peer(&peers[i], (int)i);
    for (size_t i = 0; i < uuids.count; i++)
        send_from(&peers[i], peers, uuids.count);
}
