/*
 * The collectives on CPU memory, as rings and chains. Each rank then sends exactly what the bus
 * bandwidth formulas assume, which MPI's own collectives do not promise. They also lack 16-bit
 * floats, averages and counts past 2^31.
 *
 * They use point-to-point MPI in small segments, several at a time, so that a link never waits for
 * a CPU. Each lane holds one hop. Posting to a lane first finishes the hop that it holds, so a hop
 * may send what the one before it in its lane received.
 */
#pragma once

#include <mpi.h>
#include <stdbool.h>

#include "shape.h"

/*
 * Under Open MPI's eager limit for TCP, 64 KiB. A longer message waits for the receiver's reply,
 * which queues behind the data going the other way and leaves the link idle.
 */
#define SEGMENT_BYTES ((size_t)56 << 10)
#define LANES 16

/* A send and a receive of at most one segment each. Either may have no bytes. */
struct hop {
    const char *send;
    size_t send_bytes;
    int to;
    bool waits_for_receiver; /* keeps a sender that receives nothing from running ahead */

    char *result;
    size_t receive_bytes;
    int from;
    const char *operand;      /* if set, the result is its reduction with what arrives */
    bool completes_reduction; /* the operand is the last one */
};

struct lane {
    struct hop hop;
    bool is_busy;
    MPI_Request requests[2];
    _Alignas(8) char arrival[SEGMENT_BYTES];
    _Alignas(8) char partial[SEGMENT_BYTES]; /* the caller's, for a result that is only passed on */
};

struct pipeline {
    MPI_Comm group;
    int rank;
    struct shape shape; /* of the collective under way */
    struct lane lanes[LANES];
};

/* Returns when this rank's buffers are done with. What it sent may still be on its way. */
void host_collective_run(struct pipeline *pipeline, const struct shape *shape,
                         struct buffers buffers);
