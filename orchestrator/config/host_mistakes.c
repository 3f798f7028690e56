#include "host_mistakes.h"

#include <ctype.h>
#include <string.h>

#include "common/collectives.h"
#include "common/text.h"
#include "message.h"
#include "names.h"

enum {
    MAX_RANGE_DIGITS = 9,
    MAX_GPUS_IN_HOST = 16,
};

/* A name around one of its numbers. */
struct numbered {
    int stem_size;
    int digit_count;
    long number;
    const char *suffix;
};

/* Finds the number that covers `offset`, or ends there. */
static bool find_number(const char *name, size_t offset, struct numbered *found)
{
    while (offset && isdigit((unsigned char)name[offset - 1]))
        offset--;
    size_t digits = strspn(name + offset, DIGITS);
    *found = (struct numbered){(int)offset, (int)digits, strtol(name + offset, NULL, 10),
                               name + offset + digits};
    return digits && digits <= MAX_RANGE_DIGITS;
}

static char *in_brackets(const char *name, const struct numbered *from, const struct numbered *to)
{
    const struct numbered *low = from->number < to->number ? from : to;
    const struct numbered *high = low == from ? to : from;
    return xformat("%.*s[%0*ld-%0*ld]%s", from->stem_size, name, low->digit_count, low->number,
                   low->digit_count, high->number, to->suffix);
}

/* "gpu01" to "gpu04", with a domain on both or on the last. */
static char *range_of_names(const char *first, const char *last)
{
    size_t common = 0;
    while (first[common] &&
           tolower((unsigned char)first[common]) == tolower((unsigned char)last[common]))
        common++;
    struct numbered from;
    struct numbered to;
    if (!find_number(first, common, &from) || !find_number(last, common, &to) ||
        from.number == to.number)
        return NULL;
    bool ends_alike = strcmp(from.suffix, to.suffix) == 0 || (!*from.suffix && *to.suffix == '.');
    /* Names such as "10-0-10-1.example.net" repeat numbers by chance. */
    bool has_stem = host_is_ipv4(first) || strspn(first, DIGITS ".-") < (size_t)from.stem_size;
    return ends_alike && has_stem ? in_brackets(first, &from, &to) : NULL;
}

/* "10.0.0.1" to "4", or "gpu01" to "04". */
static char *range_of_numbers(const char *first, const char *last, bool is_certain,
                              bool expects_several)
{
    struct numbered from;
    struct numbered to;
    if (!find_number(first, strlen(first), &from) || !find_number(last, 0, &to) || *to.suffix)
        return NULL;
    /* From 100 on, the first number is more likely a GPU's model, as in "h100-101". */
    bool is_likely = expects_several && strcspn(first, DIGITS "-") == (size_t)from.stem_size &&
                     from.number < to.number && from.number < 100;
    return is_certain || host_is_ipv4(first) || is_likely ? in_brackets(first, &from, &to) : NULL;
}

char *range_meant_by(const char *name, bool expects_several)
{
    char *range = NULL;
    for (const char *mark = name; *mark && !range; mark++) {
        bool is_dots = text_starts_with(mark, "..");
        if (*mark != '-' && !is_dots)
            continue;
        AUTO_FREE char *first = xstrndup(name, (size_t)(mark - name));
        const char *last = mark + strspn(mark, "-.");
        range = range_of_names(first, last);
        if (!range)
            range = range_of_numbers(first, last, is_dots, expects_several);
        if (!range && host_is_ipv4(first) && !last[strspn(last, DIGITS ".")])
            range = xstrdup("10.0.[0-1].[1-4]");
    }
    return range;
}

int refuse_bare_ranges(const char *list, bool expects_several, struct error *error)
{
    static const char *const range_words[] = {"to", "through", "thru", NULL};
    AUTO(string_list) words = {0};
    text_split(list, ", \t\n", &words);
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        struct host_entry entry;
        if (i && i + 1 < words.count && name_index(range_words, word) >= 0)
            return error_set(error, "%s makes no range; write one in brackets, as in gpu[01-04]",
                             QUOTED(word));
        if (strpbrk(word, "[]") || host_entry_parse(word, &entry, &(struct error){0}) < 0)
            continue;
        AUTO_FREE char *range = range_meant_by(entry.address, expects_several);
        if (range)
            return error_set(error,
                             "%s looks like a range, which needs brackets, as in %s; if it is one "
                             "host, put brackets around its last number",
                             QUOTED(entry.address), QUOTED(range));
    }
    return 0;
}

/* As in mpirun's "-H gpu01:8,gpu02:8". */
static bool all_end_in_slots(const struct string_list *words)
{
    for (size_t i = 0; i < words->count; i++) {
        const char *colon = strchr(words->items[i], ':');
        uint64_t number;
        if (!colon || !text_to_number(colon + 1, MAX_GPUS_IN_HOST, &number) || number < 2)
            return false;
    }
    return words->count > 0;
}

int refuse_typed_list(const char *list, bool is_only_host, struct error *error)
{
    static const char *const file_endings[] = {".txt", ".csv", ".list", NULL};
    AUTO(string_list) words = {0};
    text_split(list, ", \t", &words);
    if (all_end_in_slots(&words))
        return error_set(
            error,
            "%s could give a port or slots; take the number out, and set \"slots\" or \"port\"",
            QUOTED(words.items[0]));
    for (size_t i = 0; i < words.count; i++) {
        const char *dot = strrchr(words.items[i], '.');
        if (dot && name_index(file_endings, dot) >= 0)
            return error_set(error, "%s looks like a file; put \"@\" before it to read its hosts",
                             QUOTED(words.items[i]));
    }
    return refuse_bare_ranges(list, is_only_host, error);
}
