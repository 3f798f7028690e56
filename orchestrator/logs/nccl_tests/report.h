/* A table while it is read, and the reader that holds them. */
#pragma once

#include "common/buffer.h"
#include "logs/nccl_tests.h"
#include "row.h"
#include "words.h"

enum {
    MAX_REPORTS = 2000,
    MAX_KEPT_ROWS = 50000,
    MAX_NAME = 64,
};

/* The parts of a report, in the order in which they are printed. */
enum stage {
    STAGE_NONE,
    STAGE_VERSION,
    STAGE_NAME,
    STAGE_SETTINGS,
    STAGE_DEVICES,
    STAGE_HALVES,
    STAGE_COLUMNS,
    STAGE_ROWS,
    STAGE_CHECKS,
    STAGE_AVERAGE,
};

struct sweep {
    uint64_t min_bytes;
    uint64_t max_bytes;
    uint64_t step;
    bool multiplies;
};

struct report {
    struct table table;
    struct log_prefix stream;
    enum stage stage;
    int footers;
    struct sweep sweep;
    struct layout layout;
    char hint[MAX_NAME]; /* the collective that the text before it speaks of */

    bool has_draft;
    struct draft draft;
    struct evidence draft_origin;

    struct row_labels *labels; /* of the kept rows */
    struct row_labels first_labels;
    bool mixes_types;
    bool mixes_ops;
    bool mixes_roots;
    struct draft clearest; /* the fastest row, whose figures have the most digits */
    bool checks_out_of_place;
    bool checks_in_place;
};

/* Splits JSON into the members and results that are worth parsing. */
struct json_scan {
    struct report *report;
    size_t depth;
    bool in_string;
    bool is_escaped;
    bool in_value;
    bool is_wanted;
    bool is_known; /* to be by nccl-tests */
    struct buffer key;
    struct buffer value;
};

struct table_reader {
    struct report **reports;
    size_t count;
    size_t kept_rows;
    uint64_t omitted_reports;
    uint64_t omitted_failures;
    uint64_t line;
    bool has_text;
    bool took_all; /* of the last line */
    bool has_ranks;
    bool has_numbers;
    int64_t number_offset;
    char file_hint[MAX_NAME];
    char hint[MAX_NAME];
    char *usage;
    struct buffer piece;
    struct json_scan json;
};

void evidence_add(struct evidence *evidence, uint64_t line, const char *text);
void evidence_release(struct evidence *evidence);

/* report.c */
struct report *report_open(struct table_reader *reader, const struct log_prefix *stream);
void report_add_row(struct table_reader *reader, struct report *report, const struct draft *draft);
void report_add_host(struct report *report, struct word name);
void report_set_library(struct report *report, double version_code);

/* Keeps what there is of a row that will get no more pieces. */
void report_settle_draft(struct table_reader *reader, struct report *report);

/* Folds the unfinished reports before this one into it: they were printed at the same time. */
bool report_absorb_earlier(struct table_reader *reader, struct report *report);
void report_close(struct table_reader *reader, struct report *report);
void report_remove(struct table_reader *reader, size_t index);
void report_destroy(struct report *report);

/* heading.c: the lines around the rows. */
enum stage heading_stage(const char *line);

/* Whether it starts and ends as one of the fixed headings does, with no other line joined to it. */
bool heading_stands_alone(const char *line);
void heading_read(struct report *report, enum stage stage, const char *line);
void heading_read_aside(struct report *report, const char *line);
bool heading_is_first_device(const char *line);

/* identify.c */
void identify_collective(struct report *report, const char *file_hint);

/* Copies to `hint`, of MAX_NAME bytes, the collective that the text names, if it names just one. */
void identify_hint(const char *text, char *hint);

/* json.c: returns false if the line is no part of a JSON document. */
bool json_scan_take(struct table_reader *reader, const struct log_line *line);
void json_scan_end(struct table_reader *reader);

/* audit.c */
void table_check(struct table *table, const char *name, struct findings *findings);
