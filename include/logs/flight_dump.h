/* The dumps of PyTorch's flight recorder: JSON, or pickles of which only plain data is read. */
#pragma once

#include "common/error.h"
#include "logs/job_model.h"

enum {
    FLIGHT_DUMP_LIMIT = 64 << 20
};

/* Whether a file that starts with these bytes, a few thousand or all of them, is a dump. */
bool flight_dump_is_one(const char *start, size_t size);

/* The rank that ends a dump's name, as in "nccl_trace_rank_3"; or -1. */
int flight_dump_rank(const char *path);

/* Adds where `rank` stands in each of its groups. The error does not name the dump. */
int flight_dump_read(const char *data, size_t size, int rank, struct job_model *job,
                     struct error *error);
