#include "host_pipeline.h"

#include <string.h>

#include "element.h"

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

void pipeline_post(struct pipeline *pipeline, int lane_number, const struct hop *hop)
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

void pipeline_drain(struct pipeline *pipeline)
{
    for (int lane = 0; lane < LANES; lane++)
        finish(&pipeline->shape, &pipeline->lanes[lane]);
}
