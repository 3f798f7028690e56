/* What a sweep or a group reports. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/buffer.h"
#include "engine.h"

struct heading {
    const struct options *options;
    const char *library;
    const struct device *devices; /* for each rank */
    int ranks;
    size_t rows;
    bool is_reduced; /* the options' max_bytes was lowered to fit memory */
};

struct measurement {
    double time_us;
    double algbw; /* GB/s */
    double busbw;
    bool is_checked;
    uint64_t wrong; /* elements, over all ranks */
};

struct row {
    struct shape shape;
    struct measurement out_of_place;
    struct measurement in_place;
    int processes;
    double *process_time_us; /* out of place */
    uint64_t *process_wrong; /* in both measurements */
};

#define READING_DIRECTIONS 2

/* What --groups reports of one group. */
struct reading {
    double busbw;  /* GB/s; of the slower direction, where there are two */
    double spread; /* of its timings */
    size_t bytes;
    double directions[READING_DIRECTIONS]; /* from the first process, and to it */
    int direction_count;
    uint64_t wrong;
};

struct totals {
    size_t rows;
    double busbw_sum; /* over both measurements of each row */
    uint64_t wrong;
    int first_wrong_process;
    size_t first_wrong_bytes;
};

/* Sets the time and the bandwidths that follow from it. */
void measurement_set_time(struct measurement *measurement, const struct shape *shape,
                          double time_us);

void row_release(struct row *row);
void totals_add(struct totals *totals, const struct row *row);

/* For people, in nccl-tests' layout so that its readers can read this too. */
void table_heading(struct buffer *out, const struct heading *heading);
void table_row(struct buffer *out, const struct row *row);
void table_footer(struct buffer *out, const struct options *options, const struct totals *totals);

/* For programs: one line of JSON for each event. docs/nccl-bench.md has the format. */
void record_start(struct buffer *out, const struct heading *heading);
void record_row(struct buffer *out, const struct row *row);
void record_end(struct buffer *out, const struct totals *totals);

/* With --groups, each process speaks for itself. */
void record_ready(struct buffer *out, int process, const struct device *device);
void record_failure(struct buffer *out, int process, const char *cause);

/* `wrong` has a count for each of the `size` members. */
void record_group(struct buffer *out, const int *members, int size, const struct reading *reading,
                  const uint64_t *wrong);
