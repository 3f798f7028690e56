#include "common/hostlist.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/buffer.h"
#include "common/text.h"

#define DIGITS "0123456789"

/* Whether `other` is `name` with another number, or the same, at `offset`. */
static bool differs_only_at(const char *name, const char *other, size_t offset)
{
    if (strncmp(name, other, offset) != 0)
        return false;
    size_t digits = strspn(name + offset, DIGITS);
    size_t other_digits = strspn(other + offset, DIGITS);
    return digits && digits <= RANGE_MAX_DIGITS && other_digits &&
           other_digits <= RANGE_MAX_DIGITS &&
           strcmp(name + offset + digits, other + offset + other_digits) == 0;
}

static bool find_varying_number(const char *name, const char *other, size_t *offset)
{
    size_t common = 0;
    for (; name[common] == other[common]; common++)
        if (!name[common] || name[common] == '[')
            return false;
    while (common && isdigit((unsigned char)name[common - 1]))
        common--;
    *offset = common;
    return differs_only_at(name, other, common);
}

static bool is_successor(const char *number, const char *next, size_t width)
{
    char expected[RANGE_MAX_DIGITS + 3];
    uint64_t value = strtoull(number, NULL, 10);
    size_t size = (size_t)snprintf(expected, sizeof(expected), "%0*" PRIu64, (int)width, value + 1);
    return strspn(next, DIGITS) == size && strncmp(next, expected, size) == 0;
}

static char *join_numbers(char *const *names, size_t count, size_t offset)
{
    struct buffer word = {0};
    buffer_append(&word, names[0], offset);
    for (size_t first = 0, last = 0; first < count; first = ++last) {
        size_t width = strspn(names[first] + offset, DIGITS);
        while (last + 1 < count &&
               is_successor(names[last] + offset, names[last + 1] + offset, width))
            last++;
        buffer_append_char(&word, first ? ',' : '[');
        buffer_append(&word, names[first] + offset, width);
        if (last > first) {
            buffer_append_char(&word, '-');
            buffer_append(&word, names[last] + offset, strspn(names[last] + offset, DIGITS));
        }
    }
    buffer_printf(&word, "]%s", names[0] + offset + strspn(names[0] + offset, DIGITS));
    return buffer_take(&word);
}

/*
 * A pass joins neighbours that differ in one number. A later pass may do so again to the left of
 * the first bracket, since the leftmost bracket varies slowest: the order always survives.
 */
static void fold_once(const struct string_list *names, struct string_list *words)
{
    for (size_t i = 0, count; i < names->count; i += count) {
        char *const *rest = names->items + i;
        size_t offset = 0;
        count = 1;
        if (i + 1 < names->count && find_varying_number(rest[0], rest[1], &offset))
            while (i + count < names->count && differs_only_at(rest[0], rest[count], offset))
                count++;
        string_list_adopt(words, count > 1 ? join_numbers(rest, count, offset) : xstrdup(rest[0]));
    }
}

char *hostlist_fold_in_order(const struct string_list *names)
{
    AUTO(string_list) words = {0};
    fold_once(names, &words);
    for (int pass = 1; pass < RANGE_MAX_BRACKETS; pass++) {
        AUTO(string_list) previous = TAKE(words);
        fold_once(&previous, &words);
        if (words.count == previous.count)
            break;
    }
    return string_list_join(&words, ",");
}

char *hostlist_fold(const struct string_list *names)
{
    AUTO(string_list) sorted = {0};
    string_list_extend(&sorted, names);
    string_list_sort_naturally(&sorted);
    return hostlist_fold_in_order(&sorted);
}
