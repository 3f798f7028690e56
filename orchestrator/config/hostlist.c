#include "config/hostlist.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/buffer.h"
#include "common/text.h"
#include "message.h"
#include "names.h"

#define SEPARATORS ", \t\r\n"

struct range {
    uint64_t first;
    uint64_t last;
    int width;
};

/* Text, and the bracket that follows it. */
struct segment {
    const char *text;
    size_t text_size;
    struct range *ranges;
    size_t range_count;
};

struct pattern {
    struct segment segments[RANGE_MAX_BRACKETS];
    size_t segment_count;
    const char *tail;
};

static int parse_range(char *text, struct range *range, struct error *error)
{
    struct excerpt written = excerpt_of(text_trim(text));
    char *dash = strchr(text, '-');
    if (dash)
        *dash = '\0';
    const char *first = text_trim(text);
    const char *last = dash ? text_trim(dash + 1) : first;
    if (strlen(first) > RANGE_MAX_DIGITS || strlen(last) > RANGE_MAX_DIGITS ||
        !text_to_number(first, UINT64_MAX, &range->first) ||
        !text_to_number(last, UINT64_MAX, &range->last))
        return error_set(error,
                         "%s is not a range; write numbers of up to %d digits, as in [01-04,07]",
                         written.text, RANGE_MAX_DIGITS);
    if (range->last < range->first)
        return error_set(error, "the range %s runs backwards; write %s-%s", written.text, last,
                         first);
    range->width = (int)strlen(first);
    if (snprintf(NULL, 0, "%0*" PRIu64, range->width, range->last) != (int)strlen(last))
        return error_set(error,
                         "the ends of the range %s are padded differently; give both the same "
                         "number of digits",
                         written.text);
    return 0;
}

static int parse_bracket(const char *open, const char *close, struct segment *segment,
                         struct error *error)
{
    AUTO_FREE char *inside = xstrndup(open + 1, (size_t)(close - open - 1));
    char *rest = inside;
    for (char *item; (item = strsep(&rest, ","));)
        if (*text_trim(item) &&
            parse_range(item, APPEND(segment->ranges, segment->range_count), error) < 0)
            return -1;
    if (segment->range_count == 0)
        return error_set(error, "a pair of brackets is empty; write a range, as in [01-04,07]");
    return 0;
}

/* The next bracket that holds ranges, and not an IPv6 address. */
static const char *find_bracket(const char *text)
{
    while ((text = strchr(text, '[')) && text[1 + strspn(text + 1, HEX_DIGITS)] == ':')
        text++;
    return text;
}

static int parse_pattern(const char *word, struct pattern *pattern, struct error *error)
{
    pattern->tail = word;
    for (const char *open; (open = find_bracket(pattern->tail));) {
        const char *close = strchr(open, ']');
        if (!close)
            return error_set(error, "%s lacks a closing \"]\"", QUOTED(word));
        if (pattern->segment_count == RANGE_MAX_BRACKETS)
            return error_set(error, "%s has too many brackets; the limit is %d", QUOTED(word),
                             RANGE_MAX_BRACKETS);
        struct segment *segment = &pattern->segments[pattern->segment_count++];
        segment->text = pattern->tail;
        segment->text_size = (size_t)(open - pattern->tail);
        if (parse_bracket(open, close, segment, error) < 0)
            return -1;
        pattern->tail = close + 1;
    }
    return 0;
}

static bool pattern_fits(const struct pattern *pattern, size_t listed)
{
    uint64_t total = 1;
    for (size_t i = 0; i < pattern->segment_count && total <= HOSTLIST_MAX_HOSTS; i++) {
        const struct segment *segment = &pattern->segments[i];
        uint64_t numbers = 0;
        for (size_t j = 0; j < segment->range_count; j++) {
            numbers += segment->ranges[j].last - segment->ranges[j].first + 1;
            if (numbers > HOSTLIST_MAX_HOSTS)
                return false;
        }
        total *= numbers;
    }
    return listed + total <= HOSTLIST_MAX_HOSTS;
}

/* `name` holds what the segments before `depth` have become. */
static int generate(const struct pattern *pattern, size_t depth, struct buffer *name,
                    struct string_list *entries, struct error *error)
{
    if (depth == pattern->segment_count) {
        struct host_entry entry;
        buffer_append_text(name, pattern->tail);
        if (host_entry_parse(buffer_text(name), &entry, error) < 0)
            return -1;
        string_list_add(entries, buffer_text(name));
        return 0;
    }
    const struct segment *segment = &pattern->segments[depth];
    buffer_append(name, segment->text, segment->text_size);
    size_t stem_size = name->size;
    for (size_t i = 0; i < segment->range_count; i++) {
        const struct range *range = &segment->ranges[i];
        for (uint64_t number = range->first; number <= range->last; number++) {
            buffer_printf(name, "%0*" PRIu64, range->width, number);
            if (generate(pattern, depth + 1, name, entries, error) < 0)
                return -1;
            buffer_truncate(name, stem_size);
        }
    }
    return 0;
}

static void pattern_release(struct pattern *pattern)
{
    for (size_t i = 0; i < pattern->segment_count; i++)
        free(pattern->segments[i].ranges);
}

/* A word is parsed and counted first, so a huge range is refused unexpanded. */
static int expand_word(const char *word, struct string_list *entries, struct error *error)
{
    AUTO(pattern) pattern = {0};
    AUTO(buffer) name = {0};
    if (parse_pattern(word, &pattern, error) < 0)
        return -1;
    if (!pattern_fits(&pattern, entries->count))
        return error_set(error, "%s makes too many hosts; the limit is %d", QUOTED(word),
                         HOSTLIST_MAX_HOSTS);
    return generate(&pattern, 0, &name, entries, error);
}

static size_t word_size(const char *text)
{
    size_t size = 0;
    for (bool in_bracket = false; text[size]; size++) {
        if (text[size] == '[' || text[size] == ']')
            in_bracket = text[size] == '[';
        else if (!in_bracket && strchr(SEPARATORS, text[size]))
            break;
    }
    return size;
}

int hostlist_expand(const char *text, struct string_list *entries, struct error *error)
{
    size_t count_before = entries->count;
    int result = 0;
    while (result == 0 && *(text += strspn(text, SEPARATORS))) {
        size_t size = word_size(text);
        AUTO_FREE char *word = xstrndup(text, size);
        result = expand_word(word, entries, error);
        text += size;
    }
    while (result < 0 && entries->count > count_before) {
        free(entries->items[--entries->count]);
        entries->items[entries->count] = NULL;
    }
    return result;
}
