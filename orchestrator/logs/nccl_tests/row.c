#include "row.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "words.h"

enum {
    /* A time prints without decimals only from here on, and a count with an exponent from 1e6. */
    MIN_WHOLE_TIME = 10000,
    MIN_ROUNDED_COUNT = 1000000,
    LIKELY_FIGURES = 4,
};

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

static const double MAX_FIGURE = 1e13;

/* Where one name starts another, the longer comes first. */
static const struct {
    const char *name;
    size_t size;
} types[] = {
    {"float", 4},    {"half", 2},     {"double", 8}, {"bfloat16", 2}, {"int8", 1},   {"uint8", 1},
    {"int32", 4},    {"uint32", 4},   {"int64", 8},  {"uint64", 8},   {"f8e4m3", 1}, {"f8e5m2", 1},
    {"fp8_e4m3", 1}, {"fp8_e5m2", 1}, {"char", 1},   {"int", 4},
};

static const char *const operations[] = {"sum", "prod", "max", "min", "avg", "mulsum", "none"};

size_t type_size(const char *type)
{
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (strcmp(type, types[i].name) == 0)
            return types[i].size;
    return 0;
}

static size_t known_type_length(struct word word)
{
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (line_starts_with(word.text, types[i].name))
            return strlen(types[i].name);
    return 0;
}

static size_t known_op_length(struct word word)
{
    for (size_t i = 0; i < COUNT_OF(operations); i++)
        if (line_starts_with(word.text, operations[i]))
            return strlen(operations[i]);
    return 0;
}

/* A type that is newer than this list shows by the operation beside it. */
static size_t type_length(struct word word)
{
    if (!islower((unsigned char)*word.text))
        return 0;
    struct word next = word_after(word);
    if (next.size && known_op_length(next) == next.size)
        return word.size;
    size_t known = known_type_length(word);
    return known == word.size || memchr(word.text, ':', word.size) || word.text[known] == '['
               ? known
               : 0;
}

const char *row_find(const char *line, const struct layout *layout)
{
    if (!layout->has_type) {
        struct word size = word_at(line);
        return word_is_count(size) && word_is_count(word_after(size)) && row_is_likely(line)
                   ? size.text
                   : NULL;
    }
    /* It is asked of every line, so it looks only at words that start with a digit. */
    for (const char *at = line; *at; at++) {
        if (*at > '9' || *at < '0' || (at > line && !is_separator(at[-1])))
            continue;
        struct word size = word_at(at);
        const char *next = past_separators(word_end(size));
        if (isdigit((unsigned char)*next) && word_is_count(size) && word_is_count(word_at(next)) &&
            type_length(word_after(word_at(next))))
            return at;
        at = word_end(size) - 1;
    }
    return NULL;
}

/* What precedes a known host's name in "038dcf1:1505:1505", or 0. */
static size_t length_before_host(struct word word, const struct string_list *hosts)
{
    size_t best = 0;
    for (size_t i = 0; i < hosts->count; i++) {
        size_t size = strlen(hosts->items[i]);
        const char *found = memmem(word.text + 1, word.size - 1, hosts->items[i], size);
        if (found && strchr(":.", found[size]) && (!best || found < word.text + best))
            best = (size_t)(found - word.text);
    }
    return best;
}

/* The root or the check cell at the start of a word that goes on as a log line. */
static struct word unglue(struct word word, const struct string_list *hosts)
{
    const char *text = word.text;
    if (!word.size || word_is_count(word) || !isnan(word_number(word)))
        return word;
    size_t digits = strspn(text, "0123456789");
    if (text_starts_with(text, "N/A") || text_starts_with(text, "-1"))
        return (struct word){text, *text == 'N' ? 3 : 2};
    size_t size = length_before_host(word, hosts);
    if (size && !isnan(word_number((struct word){text, size})))
        return (struct word){text, size};
    if (digits == 1 && text[1] == 'e' && text[2] && strchr("+-", text[2]) && word.size >= 5)
        return (struct word){text, 5};
    /* No number has a leading zero, so any digits after one are a host's. */
    return (struct word){text, *text == '0' ? 1 : digits};
}

static bool is_root(struct word word, const struct layout *layout)
{
    if (!word_is_count(word) && !word_is(word, "-1"))
        return false;
    return (layout->has_root || !layout->is_stated) && word_number(word) < MIN_WHOLE_TIME;
}

static bool read_check(struct word word, const struct layout *layout, int64_t *wrong)
{
    double value = word_number(word);
    bool is_count = layout->is_stated
                        ? layout->counts_wrong
                        : !memchr(word.text, 'e', word.size) || value >= MIN_ROUNDED_COUNT;
    if (word_is(word, "N/A"))
        *wrong = -1;
    else if (!is_count && (value >= 0 || word_is_not_finite(word)))
        *wrong = value == 0 ? 0 : WRONG_UNDECIDED;
    else if (word_is_count(word) || value >= MIN_ROUNDED_COUNT)
        *wrong = (int64_t)fmin(value, MAX_FIGURE);
    else
        return false;
    return true;
}

static bool read_cell(struct cell *cell, enum column column, struct word word,
                      const struct layout *layout)
{
    if (column == COLUMN_CHECK)
        return read_check(word, layout, &cell->wrong);
    double value = word_number(word);
    if (!(value >= 0 && value < MAX_FIGURE) && !word_is_not_finite(word))
        return column == COLUMN_OTHER && word_is(word, "N/A");
    if (column == COLUMN_TIME)
        cell->time_us = value * (layout->in_milliseconds ? 1000 : 1);
    else if (column == COLUMN_ALGBW)
        cell->algbw = value;
    else if (column == COLUMN_BUSBW)
        cell->busbw = isnan(value) ? 0 : value;
    return true;
}

bool row_is_whole(const struct draft *draft, const struct layout *layout)
{
    return draft->next_column >= layout->column_count;
}

static bool ends_half(const struct layout *layout, size_t index)
{
    for (size_t i = index + 1; i < layout->column_count; i++)
        if (layout->columns[i] != COLUMN_OTHER)
            return layout->columns[i] == COLUMN_TIME && layout->columns[index] != COLUMN_OTHER;
    return true;
}

static bool has_decimals(struct word word)
{
    return memchr(word.text, '.', word.size);
}

static const char *read_cells(struct draft *draft, const char *text, const struct layout *layout,
                              const struct string_list *hosts)
{
    struct draft read = *draft;
    const char *rest = text;
    while (!row_is_whole(&read, layout)) {
        struct word whole = word_at(text);
        enum column column = layout->columns[read.next_column];
        bool ends = ends_half(layout, read.next_column);
        bool may_be_glued = read.next_column > draft->next_column && column >= COLUMN_CHECK;
        struct word word = may_be_glued ? unglue(whole, hosts) : whole;
        struct cell *cell = read.halves ? &read.row.in_place : &read.row.out_of_place;
        if (!word.size || !read_cell(cell, column, word, layout))
            break;
        read.next_column++;
        read.halves += ends;
        text = word_end(word);
        /* A log line may start with a figure too. Only a half, or a line of figures, counts. */
        bool is_wrapped = !word_at(text).size &&
                          (read.next_column > draft->next_column + 1 || !word_is_count(word));
        if (ends || is_wrapped ||
            (column == COLUMN_OTHER && layout->columns[read.next_column] == COLUMN_TIME)) {
            *draft = read;
            rest = text;
        }
        if (word.size < whole.size)
            break;
    }
    return rest;
}

const char *row_begin(struct draft *draft, const char *text, const struct layout *layout,
                      const struct string_list *hosts)
{
    struct word size = word_at(text);
    struct word last = word_after(size);
    *draft = (struct draft){.row = {strtoull(size.text, NULL, 10), .out_of_place = UNMEASURED_CELL,
                                    .in_place = UNMEASURED_CELL},
                            .labels.root = -1,
                            .elements = strtoull(last.text, NULL, 10)};
    struct row_labels *labels = &draft->labels;
    if (layout->has_type) {
        last = word_after(last);
        last.size = type_length(last);
        word_copy_name(last, labels->type, sizeof(labels->type));
    }
    struct word op = word_after(last);
    op.size = op.text > word_end(last) ? known_op_length(op) : 0;
    if (op.size) {
        last = op;
        word_copy_name(op, labels->op, sizeof(labels->op));
    }
    struct word root = word_after(last);
    root = layout->has_root || *root.text == '-' ? unglue(root, hosts) : root;
    if (root.text > word_end(last) && is_root(root, layout)) {
        last = root;
        labels->root = (int)word_number(root);
    }
    const char *rest = word_end(last);
    return word_at(rest).text > rest ? read_cells(draft, rest, layout, hosts) : rest;
}

const char *row_resume(struct draft *draft, const char *line, const struct layout *layout,
                       const struct string_list *hosts)
{
    size_t halves = draft->halves;
    const char *rest = read_cells(draft, line, layout, hosts);
    /* Behind a prefix of unknown shape, a half shows by the decimals of its algbw and busbw. */
    for (struct word time = word_at(line); rest == line && time.size; time = word_after(time)) {
        struct word algbw = word_after(time);
        struct word busbw = word_after(algbw);
        if (layout->columns[draft->next_column] != COLUMN_TIME || !has_decimals(algbw) ||
            !has_decimals(busbw))
            continue;
        struct draft read = *draft;
        const char *end = read_cells(&read, time.text, layout, hosts);
        if (read.halves > halves) {
            *draft = read;
            rest = end;
        }
    }
    return rest;
}

bool row_is_likely(const char *line)
{
    size_t figures = 0;
    size_t others = 0;
    for (struct word word = word_at(line); word.size && others <= figures + 1;
         word = word_after(word)) {
        bool is_figure = isdigit((unsigned char)*word.text) && !memchr(word.text, ':', word.size);
        figures += is_figure || word_is(word, "N/A");
        others += !is_figure && !word_is(word, "N/A");
    }
    return figures >= LIKELY_FIGURES && figures > others;
}
