/* Reads the reports of nccl-tests, in every layout and as -J writes them, line by line. */
#pragma once

#include "logs/log_lines.h"
#include "model/findings.h"
#include "model/fix_texts.h"
#include "model/result.h"

/* The first of some kind of line, and how many there were. */
struct evidence {
    uint64_t count;
    uint64_t line;
    char *text;
};

/* One run: its result, and what tells whether that is the whole of it. */
struct table {
    struct result result;
    uint64_t first_line;
    uint64_t last_line;
    int launcher_rank; /* of the process that printed it, or -1 */
    int copies;        /* above 1: the reports of several processes, mixed */

    uint64_t sweep_sizes; /* that its settings call for, or 0 */
    uint64_t rows_read;
    uint64_t cells_read;
    double busbw_sum;

    bool has_footer;
    double printed_average; /* NAN: none */
    bool is_below_own_minimum;
    bool times_the_cpu;
    bool has_threads;
    bool has_groups; /* NCCL_TESTS_SPLIT made several communicators */
    char gpu[64];    /* rank 0's model, or empty */

    struct evidence failures;
    struct evidence unread_rows;
    struct evidence halved_rows;
    struct evidence odd_rows; /* whose algbw is not size / time */
};

struct table_reader;

/* `name_hint` is a file's or a program's name, which may settle what a table leaves open. */
struct table_reader *table_reader_create(const char *name_hint);
void table_reader_destroy(struct table_reader *reader);

/* A log_line_f, whose context is a reader. */
void table_reader_take(void *context, const struct log_line *line);

/* Whether the last line was a part of a table and surely nothing else. */
bool table_reader_took_all(const struct table_reader *reader);

/* After the last line. */
void table_reader_finish(struct table_reader *reader);

/* Tables in the order of their first lines. Before the finish they may still grow or merge. */
size_t table_reader_count(const struct table_reader *reader);
struct table *table_reader_get(const struct table_reader *reader, size_t index);

/* The line where a program refused its options or began its usage text, or NULL. */
const char *table_reader_usage(const struct table_reader *reader);

/* Whether processes that should have formed one job each printed a report. */
bool table_reader_saw_loners(const struct table_reader *reader);

/* Says what in the table could not be read or does not add up. Returns false if that is vital. */
bool table_audit(const struct table *table, const char *where, struct findings *findings);

/* Checks those after the first, and returns whether all of them passed. */
bool table_reader_check_rest(struct table_reader *reader, const char *name,
                             struct findings *findings);

/* Checks every table of the log `name`, and sets each result's `complete` and `passed`. */
void table_reader_check(struct table_reader *reader, const char *name, struct findings *findings);

/* Names the result's collective after a program such as all_reduce_perf, if that tells. */
bool result_name_after_program(struct result *result, const char *program);
