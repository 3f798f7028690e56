#include "layout.h"

#include "words.h"

const struct layout usual_layout = {
    .has_type = true,
    .columns = {COLUMN_TIME, COLUMN_ALGBW, COLUMN_BUSBW, COLUMN_CHECK, COLUMN_TIME, COLUMN_ALGBW,
                COLUMN_BUSBW, COLUMN_CHECK},
    .column_count = 8,
    .half_count = 2,
};

static enum column column_named(struct word name)
{
    if (word_is(name, "time") || word_is(name, "cputime"))
        return COLUMN_TIME;
    if (word_is(name, "algbw") || word_is(name, "busbw"))
        return word_is(name, "algbw") ? COLUMN_ALGBW : COLUMN_BUSBW;
    bool is_check = word_is(name, "#wrong") || word_is(name, "wrong") || word_is(name, "error") ||
                    word_is(name, "res");
    return is_check ? COLUMN_CHECK : COLUMN_OTHER;
}

bool layout_read(const char *line, struct layout *layout)
{
    struct layout read = {.is_stated = true, .in_place_first = layout->in_place_first};
    size_t count = 0;
    size_t times = 0;
    bool has_size = false;
    for (struct word name = word_at(line); name.size && count < MAX_COLUMNS;
         name = word_after(name)) {
        enum column column = column_named(name);
        times += has_size && column == COLUMN_TIME;
        has_size |= word_is(name, "size") || word_is(name, "bytes");
        read.in_milliseconds |= word_is(name, "res");
        read.has_type |= word_is(name, "type");
        read.has_op |= word_is(name, "redop") || word_is(name, "op");
        read.has_root |= word_is(name, "root");
        read.times_the_cpu |= word_is(name, "cputime");
        read.counts_wrong |= word_is(name, "#wrong") || word_is(name, "wrong");
        if (times == 0 || times > 2)
            continue;
        read.columns[count++] = column;
        read.column_count = column == COLUMN_OTHER ? read.column_count : count;
        read.half_count += column == COLUMN_BUSBW && read.half_count + 1 == times;
    }
    if (read.half_count == 0 || read.half_count < (times < 2 ? times : 2))
        return false;
    *layout = read;
    return true;
}
