#include "logs/log_lines.h"

#include <errno.h>
#include <iconv.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "common/buffer.h"
#include "common/secrets.h"
#include "common/text.h"
#include "common/untrusted.h"

enum {
    ESCAPE = 0x1b,
    BELL = 0x07,
    LATIN_1_NO_BREAK_SPACE = 0xa0,
    MARK_SIZE = 2,
    BLOCK_SIZE = 32,
};

struct log_lines {
    log_line_f *take;
    void *context;
    bool knows_encoding;
    bool is_utf16;
    iconv_t converter;
    struct buffer undecoded;
    struct buffer line;
    bool needs_cleaning;
    bool is_tail;
    bool follows_return;
    bool has_newlines;
    uint64_t ended_lines;
    long last_number;
    struct log_lines *unwrapped; /* cuts the text of Docker's records; NULL until the first */
    bool is_unwrapped;
};

static size_t escape_length(const char *text)
{
    size_t length = 2;
    if (text[1] == ']') {
        while (text[length] && text[length] != BELL && text[length] != ESCAPE)
            length++;
        return length;
    }
    if (text[1] != '[' && text[1] != '(')
        return text[1] ? 2 : 1;
    while (text[length] >= 0x20 && text[length] < 0x40)
        length++;
    return length + (text[length] != '\0');
}

/* The length of a character that stands for `*plain`, or for nothing if that is NUL; else 0. */
static size_t read_disguised(const char *text, char *plain)
{
    static const struct {
        const char *bytes;
        char plain;
    } disguises[] = {
        {"\xc2\xa0", ' '},     {"\xe2\x80\x82", ' '}, {"\xe2\x80\x83", ' '}, {"\xe2\x80\x87", ' '},
        {"\xe2\x80\x89", ' '}, {"\xe2\x80\xaf", ' '}, {"\xe3\x80\x80", ' '}, {"\xe2\x88\x92", '-'},
        {"\xef\xbb\xbf", 0},   {"\xe2\x80\x8b", 0},   {"\xe2\x80\x8e", 0},   {"\xe2\x80\x8f", 0},
        {"\xe2\x81\xa0", 0},
    };
    unsigned char first = (unsigned char)*text;
    *plain = '\0';
    if (first == ESCAPE)
        return escape_length(text);
    if (first < 0x80)
        return (first < ' ' && first != '\t') || first == 0x7f;
    for (size_t i = 0; i < COUNT_OF(disguises); i++) {
        if (text_starts_with(text, disguises[i].bytes)) {
            *plain = disguises[i].plain;
            return strlen(disguises[i].bytes);
        }
    }
    return 0;
}

static inline bool has_odd_byte(const char *data, size_t size)
{
    unsigned char odd = 0;
    for (size_t i = 0; i < size; i++)
        odd |= (unsigned char)(data[i] - ' ') > '~' - ' ';
    return odd;
}

/* In blocks of a fixed size, which the compiler checks in one step. The last overlaps. */
static bool is_plain_ascii(const char *data, size_t size)
{
    if (size < BLOCK_SIZE)
        return !has_odd_byte(data, size);
    for (size_t at = 0; at + BLOCK_SIZE < size; at += BLOCK_SIZE)
        if (has_odd_byte(data + at, BLOCK_SIZE))
            return false;
    return !has_odd_byte(data + size - BLOCK_SIZE, BLOCK_SIZE);
}

static void clean(struct log_lines *lines)
{
    struct buffer *line = &lines->line;
    if (!TAKE(lines->needs_cleaning))
        return;
    /* NULs go first: they are the other half of UTF-16 that has no mark, or a hole in the file. */
    size_t kept = 0;
    for (size_t i = 0; i < line->size; i++)
        if (line->data[i])
            line->data[kept++] = line->data[i];
    buffer_truncate(line, kept);
    kept = 0;
    for (const char *next = line->data; *next;) {
        char plain;
        size_t length = read_disguised(next, &plain);
        bool follows_ascii = kept == 0 || (unsigned char)line->data[kept - 1] < 0x80;
        if (!length && (unsigned char)*next == LATIN_1_NO_BREAK_SPACE && follows_ascii)
            plain = ' ';
        else if (!length)
            plain = *next;
        next += length ? length : 1;
        if (plain)
            line->data[kept++] = plain;
    }
    buffer_truncate(line, kept);
}

/* Mail and web pages turn addresses and file names into links: "[10.0.0.1](http://10.0.0.1/)". */
static void unlink_names(struct buffer *line)
{
    char *kept = line->data;
    char *open = NULL;
    for (const char *at = line->data; *at; at++) {
        const char *end =
            open && line_starts_with(at, "](http://") ? at + 1 + strcspn(at + 1, " )]") : NULL;
        if (end && *end == ')') {
            memmove(open, open + 1, (size_t)(--kept - open));
            at = end;
        } else {
            *kept++ = *at;
        }
        open = end ? NULL : *at == '[' ? kept - 1 : open;
    }
    buffer_truncate(line, (size_t)(kept - line->data));
}

static void pass_on(struct log_lines *lines, bool is_cut)
{
    struct log_line line; /* an initializer would clear the long host name for every line */
    if (line_find(buffer_text(&lines->line), "](http://"))
        unlink_names(&lines->line);
    line.whole = buffer_text(&lines->line);
    line.number = lines->ended_lines + 1;
    line.is_tail = lines->is_tail;
    line.text = log_prefix_split(line.whole, lines->last_number, &line.prefix);
    if (line.prefix.number)
        lines->last_number = line.prefix.number;
    lines->take(lines->context, &line);
    buffer_truncate(&lines->line, 0);
    lines->is_tail = is_cut;
}

/* Docker keeps a container's output as {"log":"TEXT\n",...}, and a long line as several. */
static bool unwrap(struct log_lines *lines)
{
    if (lines->is_unwrapped || !text_starts_with(lines->line.data, "{\"log\":"))
        return false;
    json_auto_t *record = json_loads(lines->line.data, JSON_ALLOW_NUL, NULL);
    const json_t *text = json_object_get(record, "log");
    bool is_record = json_is_string(text);
    if (is_record) {
        if (!lines->unwrapped)
            lines->unwrapped = log_lines_create(lines->take, lines->context);
        lines->unwrapped->is_unwrapped = lines->unwrapped->has_newlines = true;
        lines->unwrapped->ended_lines = lines->ended_lines;
        log_lines_feed(lines->unwrapped, json_string_value(text), json_string_length(text));
        buffer_truncate(&lines->line, 0);
    }
    return is_record;
}

static inline void take_whole(struct log_lines *lines)
{
    if (*lines->line.data != '{' || !unwrap(lines))
        pass_on(lines, false);
}

/* A lone CR, as of a progress bar, ends a line but is counted only where no LF is in use. */
static void end_line(struct log_lines *lines, char ending)
{
    clean(lines);
    bool is_same_end = lines->follows_return && lines->line.size == 0;
    bool was_counted = is_same_end && !lines->has_newlines;
    if (!is_same_end)
        take_whole(lines);
    if (!was_counted && (ending == '\n' || !lines->has_newlines))
        lines->ended_lines++;
    lines->has_newlines |= ending == '\n';
    lines->follows_return = ending == '\r';
}

/* It checks the source, since reading what was only just copied stalls the processor. */
static void append(struct log_lines *lines, const char *data, size_t size)
{
    lines->needs_cleaning |= !is_plain_ascii(data, size);
    buffer_append(&lines->line, data, size);
}

static void gather(struct log_lines *lines, const char *data, size_t size)
{
    while (size > LOG_LINE_LIMIT - lines->line.size) {
        size_t room = LOG_LINE_LIMIT - lines->line.size;
        append(lines, data, room);
        clean(lines);
        pass_on(lines, true);
        data += room;
        size -= room;
    }
    append(lines, data, size);
}

static void split(struct log_lines *lines, const char *data, size_t size)
{
    const char *end = data + size;
    const char *newline = NULL;
    while (data < end) {
        if (!newline || newline < data)
            newline = memchr(data, '\n', (size_t)(end - data));
        newline = newline ? newline : end;
        const char *stop = memchr(data, '\r', (size_t)(newline - data));
        stop = stop ? stop : newline;
        gather(lines, data, (size_t)(stop - data));
        if (stop == end)
            return;
        end_line(lines, *stop);
        data = stop + 1;
    }
}

static void decode(struct log_lines *lines)
{
    char *next = lines->undecoded.data;
    size_t left = lines->undecoded.size;
    for (int cause = 0; left >= 2 && cause != EINVAL;) {
        char text[4096];
        char *out = text;
        size_t room = sizeof(text);
        cause = iconv(lines->converter, &next, &left, &out, &room) == (size_t)-1 ? errno : 0;
        split(lines, text, sizeof(text) - room);
        next += cause == EILSEQ ? 2 : 0;
        left -= cause == EILSEQ ? 2 : 0;
    }
    buffer_consume(&lines->undecoded, lines->undecoded.size - left);
}

static void choose_encoding(struct log_lines *lines)
{
    const char *start = lines->undecoded.data;
    lines->knows_encoding = true;
    if (text_starts_with(start, "\xff\xfe") || text_starts_with(start, "\xfe\xff")) {
        lines->converter = iconv_open("UTF-8", *start == '\xff' ? "UTF-16LE" : "UTF-16BE");
        lines->is_utf16 = (intptr_t)lines->converter != -1;
        buffer_consume(&lines->undecoded, MARK_SIZE);
    }
    if (!lines->is_utf16) {
        split(lines, lines->undecoded.data, lines->undecoded.size);
        buffer_release(&lines->undecoded);
    }
}

struct log_lines *log_lines_create(log_line_f *take, void *context)
{
    struct log_lines *lines = xcalloc(1, sizeof(*lines));
    lines->take = take;
    lines->context = context;
    return lines;
}

void log_lines_feed(struct log_lines *lines, const char *data, size_t size)
{
    if (lines->knows_encoding && !lines->is_utf16) {
        split(lines, data, size);
        return;
    }
    buffer_append(&lines->undecoded, data, size);
    if (!lines->knows_encoding && lines->undecoded.size >= MARK_SIZE)
        choose_encoding(lines);
    if (lines->is_utf16)
        decode(lines);
}

void log_lines_finish(struct log_lines *lines)
{
    if (!lines->knows_encoding && lines->undecoded.size)
        choose_encoding(lines);
    clean(lines);
    if (lines->line.size)
        take_whole(lines);
    if (lines->unwrapped)
        log_lines_finish(lines->unwrapped);
    if (lines->is_utf16)
        iconv_close(lines->converter);
    buffer_release(&lines->undecoded);
    buffer_release(&lines->line);
    free(lines);
}

char *log_quote(const char *text, size_t limit)
{
    AUTO_FREE char *masked = secret_mask_text(text);
    return untrusted_to_line(masked, limit);
}
