#include "patterns.h"

#include <ctype.h>
#include <string.h>

static bool pattern_matches(const char *pattern, const char *name)
{
    const char *after_star = NULL;
    const char *resume = NULL;
    while (*name) {
        if (*pattern == '*') {
            after_star = ++pattern;
            resume = name;
        } else if (*pattern == '?' ||
                   tolower((unsigned char)*pattern) == tolower((unsigned char)*name)) {
            pattern++;
            name++;
        } else if (after_star) {
            pattern = after_star;
            name = ++resume;
        } else {
            return false;
        }
    }
    return pattern[strspn(pattern, "*")] == '\0';
}

bool patterns_match(const struct string_list *patterns, const char *name)
{
    bool matches = false;
    for (size_t i = 0; i < patterns->count; i++) {
        const char *pattern = patterns->items[i];
        if (*pattern != '!')
            matches = matches || pattern_matches(pattern, name);
        else if (pattern_matches(pattern + 1, name))
            return false;
    }
    return matches;
}

bool comma_list_contains(const char *list, const char *name)
{
    size_t size = strlen(name);
    for (const char *item = list; *item; item += strspn(item, ",")) {
        if (strcspn(item, ",") == size && strncmp(item, name, size) == 0)
            return true;
        item += strcspn(item, ",");
    }
    return false;
}

char *lower_case_copy(const char *text)
{
    char *copy = xstrdup(text);
    for (char *next = copy; *next; next++)
        *next = (char)tolower((unsigned char)*next);
    return copy;
}
