#include "names.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"

enum {
    PRINTABLE_LIMIT = 200
};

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

char *printable_copy(const char *text, size_t size)
{
    struct buffer copy = {0};
    while (size && isspace((unsigned char)text[size - 1]))
        size--;
    for (size_t i = 0; i < size && i < PRINTABLE_LIMIT; i++)
        buffer_append(&copy, text[i] >= ' ' && text[i] <= '~' ? &text[i] : " ", 1);
    return buffer_take(&copy);
}

bool is_password_prompt(const char *prompt)
{
    static const char *const other_secrets[] = {
        "new password", "old password", "current password", "unix password",
        "one-time",     "one time",     "passphrase",       "continue connecting",
    };
    for (size_t i = 0; i < COUNT_OF(other_secrets); i++)
        if (strcasestr(prompt, other_secrets[i]))
            return false;
    /* With the colon or "for", so that a user or host named "password" does not count. */
    return strcasestr(prompt, "password:") || strcasestr(prompt, "password for ");
}

bool is_busy_greeting(const char *greeting)
{
    return text_starts_with(greeting, "Exceeded MaxStartups") ||
           text_starts_with(greeting, "Not allowed at this time");
}

static bool parse_address(struct jump_hop *hop, const char *text)
{
    const char *rest;
    if (*text == '[' && strchr(text, ']')) {
        hop->address = xstrndup(text + 1, strcspn(text + 1, "]"));
        rest = strchr(text, ']') + 1;
    } else {
        bool is_ipv6 = strchr(text, ':') != strrchr(text, ':');
        rest = text + (is_ipv6 ? strlen(text) : strcspn(text, ":"));
        hop->address = xstrndup(text, (size_t)(rest - text));
    }
    uint64_t port = 0;
    if (*rest && (*rest != ':' || !text_to_number(rest + 1, UINT16_MAX, &port) || port == 0))
        return false;
    hop->port = (int)port;
    return *hop->address && *hop->address != '-';
}

bool jump_hop_parse(struct jump_hop *hop, const char *jump)
{
    *hop = (struct jump_hop){0};
    const char *comma = strrchr(jump, ',');
    if (comma) {
        hop->earlier = xstrndup(jump, (size_t)(comma - jump));
        jump = comma + 1;
    }
    jump += strspn(jump, " ");
    if (text_starts_with(jump, "ssh://"))
        jump += strlen("ssh://");
    const char *at = strrchr(jump, '@');
    if (at)
        hop->user = xstrndup(jump, (size_t)(at - jump));
    return at != jump && parse_address(hop, at ? at + 1 : jump);
}

void jump_hop_release(struct jump_hop *hop)
{
    free(hop->address);
    free(hop->user);
    free(hop->earlier);
    *hop = (struct jump_hop){0};
}
