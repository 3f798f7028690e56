/* One measurement, built from nccl-bench's records or from nccl-tests' table as they arrive. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/collectives.h"
#include "common/string_list.h"

/* A figure that was not measured is NAN. Only `in_place` can lack its busbw. */
struct cell {
    double time_us;
    double algbw;
    double busbw;
    int64_t wrong; /* -1: not checked */
};

#define UNMEASURED_CELL ((struct cell){NAN, NAN, NAN, -1})

struct row {
    uint64_t bytes;
    struct cell out_of_place;
    struct cell in_place;
    /* What tells it from other rows of its size ("half max", "root 3"), in a table that has several
     * types, operations or roots; else "". */
    char variant[32];
};

struct result {
    char *id;
    char *name;
    enum collective collective;
    enum datatype datatype;
    enum reduction reduction;
    enum backend backend;
    struct string_list hosts; /* empty where an imported log does not name them */
    int expected_ranks;
    int ranks;     /* as reported; 0 until then, and where an imported log does not tell */
    char *library; /* may be NULL */
    struct row *rows;
    size_t row_count;
    int64_t failed_checks; /* as the footer of nccl-tests counts them; each has a wrong value */
    bool ended;            /* the benchmark wrote its last record */
    bool complete;         /* and the job ended well, with the expected ranks */
    bool passed;
    bool was_cut_short;  /* by a signal or a lost host, so it says nothing of the cluster */
    bool has_regressed;  /* it failed only by being slower than its baseline */
    char *compared_with; /* the id of that marked baseline, or NULL */
    double min_busbw;    /* that its peak had to reach; 0: none */

    char *transport;       /* between hosts, as NCCL's log names it: "Socket", "IB"; or NULL */
    double expected_busbw; /* 0: unknown */
    char *expected_from;   /* "8 × 200 Gb/s" */
    char *program;         /* NULL: nccl-bench */
    char *source;          /* "FILE:LINE" of an imported run, else NULL */

    /* nccl-tests knows more names than the enums, which then hold the nearest. See below. */
    bool has_own_names;
    char *collective_name;
    char *datatype_name;
    char *reduction_name;

    struct string_list process_hosts; /* by MPI rank; "" where it never started */
    double *process_time_us;          /* in the last row */
    size_t process_time_count;
    bool *process_was_wrong;
};

/* Takes one line of records. Returns -1 if it is not one. */
int result_add_record(struct result *result, const char *line, size_t size);

/* The names to show. NULL where a table does not tell, has none, or has several. */
const char *result_collective(const struct result *result);
const char *result_datatype(const struct result *result);
const char *result_reduction(const struct result *result);

/* The row with the highest out-of-place busbw, or NULL. */
const struct row *result_peak(const struct result *result);
double result_average_busbw(const struct result *result);

/* Wrong values in all cells, or -1 if none was checked. */
int64_t result_wrong_values(const struct result *result);

struct slowest_process {
    int process;
    double time_us;
    double median_us;
};

/* At the largest size. Returns false with fewer than two processes. */
bool result_slowest(const struct result *result, struct slowest_process *slowest);

void result_release(struct result *result);
