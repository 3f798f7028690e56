#include "host_collectives.h"

#include <string.h>

#include "element.h"

/* A segment for each lane. The same offset in a block always uses the same lane. */
#define SLICE_BYTES (LANES * SEGMENT_BYTES)

/* MPI forbids receiving into memory that is being sent, as in-place exchanges would. */
static bool is_staged(const struct hop *hop)
{
    return hop->operand || hop->result == hop->send;
}

static void finish(const struct shape *shape, struct lane *lane)
{
    if (!lane->is_busy)
        return;
    lane->is_busy = false;
    MPI_Waitall(2, lane->requests, MPI_STATUSES_IGNORE);

    const struct hop *hop = &lane->hop;
    if (!hop->receive_bytes || !is_staged(hop))
        return;
    if (!hop->operand) {
        memcpy(hop->result, lane->arrival, hop->receive_bytes);
        return;
    }
    size_t count = hop->receive_bytes / element_size(shape->datatype);
    elements_combine(shape->datatype, shape->reduction, hop->result, hop->operand, lane->arrival,
                     count);
    if (hop->completes_reduction && shape->reduction == REDUCTION_AVG)
        elements_average(shape->datatype, hop->result, count, shape->ranks);
}

static void pipeline_post(struct pipeline *pipeline, int lane_number, const struct hop *hop)
{
    struct lane *lane = &pipeline->lanes[lane_number];
    finish(&pipeline->shape, lane);
    lane->hop = *hop;
    lane->is_busy = true;
    lane->requests[0] = lane->requests[1] = MPI_REQUEST_NULL;
    if (hop->receive_bytes)
        MPI_Irecv(is_staged(hop) ? lane->arrival : hop->result, (int)hop->receive_bytes, MPI_BYTE,
                  hop->from, lane_number, pipeline->group, &lane->requests[0]);
    if (hop->send_bytes)
        (hop->waits_for_receiver ? MPI_Issend : MPI_Isend)(hop->send, (int)hop->send_bytes,
                                                           MPI_BYTE, hop->to, lane_number,
                                                           pipeline->group, &lane->requests[1]);
}

static void pipeline_drain(struct pipeline *pipeline)
{
    for (int lane = 0; lane < LANES; lane++)
        finish(&pipeline->shape, &pipeline->lanes[lane]);
}

/* A buffer cut into a block for each rank. The last blocks may be short or empty. */
struct ring {
    struct pipeline *pipeline;
    size_t total_bytes;
    size_t block_bytes;
};

struct segment {
    size_t start; /* in the whole buffer */
    size_t bytes;
};

/* The rank `distance` places further round the ring, less than a full turn backwards. */
static int neighbour(const struct pipeline *pipeline, int distance)
{
    return (pipeline->rank + distance + pipeline->shape.ranks) % pipeline->shape.ranks;
}

static struct segment segment_before(size_t start, size_t end)
{
    if (start >= end)
        return (struct segment){0};
    return (struct segment){start, end - start < SEGMENT_BYTES ? end - start : SEGMENT_BYTES};
}

static struct segment ring_segment(const struct ring *ring, int distance, size_t offset)
{
    size_t block = (size_t)neighbour(ring->pipeline, distance) * ring->block_bytes;
    size_t end = block + ring->block_bytes;
    return segment_before(block + offset, end < ring->total_bytes ? end : ring->total_bytes);
}

static int lanes_in_slice(size_t slice, size_t bytes)
{
    size_t segments = (bytes - slice + SEGMENT_BYTES - 1) / SEGMENT_BYTES;
    return segments < LANES ? (int)segments : LANES;
}

static void copy_unless_in_place(char *target, const char *source, size_t bytes)
{
    if (target != source)
        memcpy(target, source, bytes);
}

/* Leaves one slice of this rank's block, fully reduced, in `own_block`. */
static void ring_reduce(const struct ring *ring, size_t slice, const char *input, char *own_block)
{
    struct pipeline *pipeline = ring->pipeline;
    int steps = pipeline->shape.ranks - 1;
    for (int step = 0; step < steps; step++) {
        for (int lane = 0; lane < lanes_in_slice(slice, ring->block_bytes); lane++) {
            size_t offset = slice + (size_t)lane * SEGMENT_BYTES;
            struct segment out = ring_segment(ring, -step - 1, offset);
            struct segment in = ring_segment(ring, -step - 2, offset);
            char *partial = pipeline->lanes[lane].partial;
            bool is_last = step == steps - 1;
            struct hop hop = {
                .send = step == 0 ? input + out.start : partial,
                .send_bytes = out.bytes,
                .to = neighbour(pipeline, 1),
                .result = is_last && in.bytes ? own_block + offset : partial,
                .receive_bytes = in.bytes,
                .from = neighbour(pipeline, -1),
                .operand = input + in.start,
                .completes_reduction = is_last,
            };
            pipeline_post(pipeline, lane, &hop);
        }
    }
}

/* Spreads one slice of each rank's own block of `output` to all the others. */
static void ring_gather(const struct ring *ring, size_t slice, char *output)
{
    struct pipeline *pipeline = ring->pipeline;
    for (int step = 0; step < pipeline->shape.ranks - 1; step++) {
        for (int lane = 0; lane < lanes_in_slice(slice, ring->block_bytes); lane++) {
            size_t offset = slice + (size_t)lane * SEGMENT_BYTES;
            struct segment out = ring_segment(ring, -step, offset);
            struct segment in = ring_segment(ring, -step - 1, offset);
            struct hop hop = {
                .send = output + out.start,
                .send_bytes = out.bytes,
                .to = neighbour(pipeline, 1),
                .result = output + in.start,
                .receive_bytes = in.bytes,
                .from = neighbour(pipeline, -1),
            };
            pipeline_post(pipeline, lane, &hop);
        }
    }
}

/* Up a binomial tree to rank 0, and down again. `data` fits one segment. */
static void tree_all_reduce(struct pipeline *pipeline, char *data, size_t bytes)
{
    int rank = pipeline->rank;
    int ranks = pipeline->shape.ranks;
    int distance = 1;
    for (; distance < ranks && !(rank & distance); distance *= 2) {
        struct hop up = {.result = data,
                         .receive_bytes = bytes,
                         .from = rank + distance,
                         .operand = data,
                         .completes_reduction = rank == 0 && 2 * distance >= ranks};
        if (up.from < ranks)
            pipeline_post(pipeline, 0, &up);
    }
    if (rank > 0) {
        int parent = rank - distance;
        pipeline_post(pipeline, 0, &(struct hop){.send = data, .send_bytes = bytes, .to = parent});
        pipeline_post(pipeline, 0,
                      &(struct hop){.result = data, .receive_bytes = bytes, .from = parent});
    }
    while ((distance /= 2) > 0) {
        struct hop down = {.send = data, .send_bytes = bytes, .to = rank + distance};
        if (down.to < ranks)
            pipeline_post(pipeline, 0, &down);
    }
}

static void all_reduce(struct pipeline *pipeline, struct buffers buffers)
{
    const struct shape *shape = &pipeline->shape;
    /* A ring cannot share out so few values, and would only pass them from rank to rank. */
    if (shape->count < (size_t)shape->ranks && shape_bytes(shape) <= SEGMENT_BYTES) {
        copy_unless_in_place(buffers.receive, buffers.send, shape_bytes(shape));
        tree_all_reduce(pipeline, buffers.receive, shape_bytes(shape));
        return;
    }
    size_t block_count = (shape->count + (size_t)shape->ranks - 1) / (size_t)shape->ranks;
    struct ring ring = {pipeline, shape_bytes(shape), block_count * element_size(shape->datatype)};
    char *own_block = buffers.receive + ring_segment(&ring, 0, 0).start;
    for (size_t slice = 0; slice < ring.block_bytes; slice += SLICE_BYTES) {
        ring_reduce(&ring, slice, buffers.send, own_block);
        ring_gather(&ring, slice, buffers.receive);
    }
}

static void reduce_scatter(struct pipeline *pipeline, struct buffers buffers)
{
    const struct shape *shape = &pipeline->shape;
    struct ring ring = {pipeline, shape_bytes(shape), shape_block_bytes(shape)};
    for (size_t slice = 0; slice < ring.block_bytes; slice += SLICE_BYTES)
        ring_reduce(&ring, slice, buffers.send, buffers.receive);
}

static void all_gather(struct pipeline *pipeline, struct buffers buffers)
{
    const struct shape *shape = &pipeline->shape;
    struct ring ring = {pipeline, shape_bytes(shape), shape_block_bytes(shape)};
    char *own_block = buffers.receive + ring_segment(&ring, 0, 0).start;
    for (size_t slice = 0; slice < ring.block_bytes; slice += SLICE_BYTES) {
        size_t left = ring.block_bytes - slice;
        copy_unless_in_place(own_block + slice, buffers.send + slice,
                             left < SLICE_BYTES ? left : SLICE_BYTES);
        ring_gather(&ring, slice, buffers.receive);
    }
}

/* Broadcast starts at the root and reduce ends there. Each hop passes on its lane's last arrival.
 */
static void chain(struct pipeline *pipeline, struct buffers buffers)
{
    const struct shape *shape = &pipeline->shape;
    bool reduces = shape->collective == COLLECTIVE_REDUCE;
    int position = neighbour(pipeline, -shape->root - reduces);
    bool is_first = position == 0;
    bool is_last = position == shape->ranks - 1;
    size_t bytes = shape_bytes(shape);

    for (size_t slice = 0; slice < bytes + SLICE_BYTES; slice += SLICE_BYTES) {
        for (int lane = 0; lane < lanes_in_slice(0, bytes); lane++) {
            size_t offset = slice + (size_t)lane * SEGMENT_BYTES;
            struct segment in = segment_before(offset, bytes);
            struct segment out = segment_before(offset - SLICE_BYTES, slice ? bytes : 0);
            char *partial = pipeline->lanes[lane].partial;
            const char *arrived = reduces ? partial : buffers.receive + out.start;
            struct hop hop = {
                .send = is_first ? buffers.send + out.start : arrived,
                .send_bytes = is_last ? 0 : out.bytes,
                .to = neighbour(pipeline, 1),
                .waits_for_receiver = true,
                .result = reduces && !is_last ? partial : buffers.receive + in.start,
                .receive_bytes = is_first ? 0 : in.bytes,
                .from = neighbour(pipeline, -1),
                .operand = reduces ? buffers.send + in.start : NULL,
                .completes_reduction = is_last,
            };
            pipeline_post(pipeline, lane, &hop);
            if (is_first && !reduces)
                copy_unless_in_place(buffers.receive + out.start, hop.send, out.bytes);
        }
    }
}

/* Sends a block to the rank `distance` ahead, and receives one from the rank as far behind. */
static void exchange(struct pipeline *pipeline, int distance, struct buffers blocks)
{
    size_t bytes = shape_block_bytes(&pipeline->shape);
    size_t segments = (bytes + SEGMENT_BYTES - 1) / SEGMENT_BYTES;
    /* Moving on while a large block is in a socket would have two senders share a receiver. */
    bool takes_turns = pipeline->shape.collective == COLLECTIVE_ALLTOALL && segments > 1;
    for (size_t i = 0; i < segments; i++) {
        struct segment segment = segment_before(i * SEGMENT_BYTES, bytes);
        struct hop hop = {
            .send = blocks.send + segment.start,
            .send_bytes = segment.bytes,
            .to = neighbour(pipeline, distance),
            .waits_for_receiver = takes_turns && i == segments - 1,
            .result = blocks.receive + segment.start,
            .receive_bytes = segment.bytes,
            .from = neighbour(pipeline, -distance),
        };
        pipeline_post(pipeline, (int)(i % LANES), &hop);
    }
    if (takes_turns)
        pipeline_drain(pipeline);
}

static void alltoall(struct pipeline *pipeline, struct buffers buffers)
{
    size_t bytes = shape_block_bytes(&pipeline->shape);
    for (int distance = 1; distance < pipeline->shape.ranks; distance++) {
        struct buffers blocks = {buffers.send + (size_t)neighbour(pipeline, distance) * bytes,
                                 buffers.receive + (size_t)neighbour(pipeline, -distance) * bytes};
        exchange(pipeline, distance, blocks);
    }
    size_t own_block = (size_t)pipeline->rank * bytes;
    copy_unless_in_place(buffers.receive + own_block, buffers.send + own_block, bytes);
}

void host_collective_run(struct pipeline *pipeline, const struct shape *shape,
                         struct buffers buffers)
{
    if (shape->ranks == 1) {
        copy_unless_in_place(buffers.receive, buffers.send, shape_bytes(shape));
        return;
    }
    pipeline->shape = *shape;
    switch (shape->collective) {
    case COLLECTIVE_ALL_REDUCE:
        all_reduce(pipeline, buffers);
        break;
    case COLLECTIVE_ALL_GATHER:
        all_gather(pipeline, buffers);
        break;
    case COLLECTIVE_REDUCE_SCATTER:
        reduce_scatter(pipeline, buffers);
        break;
    case COLLECTIVE_BROADCAST:
    case COLLECTIVE_REDUCE:
        chain(pipeline, buffers);
        break;
    case COLLECTIVE_ALLTOALL:
        alltoall(pipeline, buffers);
        break;
    case COLLECTIVE_SENDRECV:
        exchange(pipeline, 1, buffers);
        break;
    }
    pipeline_drain(pipeline);
}
