/* The columns of a table, as its heading names them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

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
