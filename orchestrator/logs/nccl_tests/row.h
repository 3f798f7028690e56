/* A row of the table, put together from pieces between which anything may have been logged. */
#pragma once

#include "model/result.h"

enum {
    MAX_COLUMNS = 32
};

enum column {
    COLUMN_TIME,
    COLUMN_ALGBW,
    COLUMN_BUSBW,
    COLUMN_CHECK,
    COLUMN_OTHER,
};

/* The columns of a table, as its heading names them. */
struct layout {
    bool is_stated; /* else these are the usual columns, and the cells tell the rest */
    bool has_type;
    bool has_op;
    bool has_root;
    bool counts_wrong;
    bool times_the_cpu;
    bool in_milliseconds;
    bool in_place_first;
    enum column columns[MAX_COLUMNS]; /* from the first time to the last figure that we use */
    size_t column_count;
    size_t half_count;
};

extern const struct layout usual_layout;

/* Returns false, and changes nothing, if the line does not name the columns. */
bool layout_read(const char *line, struct layout *layout);

enum {
    /* In `wrong`, until the footer says whether that much rounding error was too much. */
    WRONG_UNDECIDED = -2,
};

struct row_labels {
    char type[16];
    char op[8]; /* "" where the cell is blank */
    int root;   /* -1: none */
};

struct draft {
    struct row row;
    struct row_labels labels;
    uint64_t elements;
    size_t next_column;
    size_t halves; /* that are whole */
};

/* Where "SIZE COUNT TYPE" stands in the line, or NULL. */
const char *row_find(const char *line, const struct layout *layout);

/* Each reads as far as the text is a row, and returns the rest. `hosts` may be glued to a cell. */
const char *row_begin(struct draft *draft, const char *text, const struct layout *layout,
                      const struct string_list *hosts);
const char *row_resume(struct draft *draft, const char *line, const struct layout *layout,
                       const struct string_list *hosts);

bool row_is_whole(const struct draft *draft, const struct layout *layout);

/* Whether the line is mostly figures, as a row or a piece of one is. */
bool row_is_likely(const char *line);

/* The bytes of an element, or 0 if the type is unknown. */
size_t type_size(const char *type);
