#include "names.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/buffer.h"
#include "common/files.h"
#include "common/text.h"
#include "message.h"

#define ENTRY_CAPACITY(member) (sizeof(((struct host_entry *)NULL)->member) - 1)

static const struct name_rule {
    const char *what;
    const char *punctuation; /* allowed after the first character */
    size_t max_length;
} rules[] = {
    [NAME_CLUSTER] = {"cluster", ".-+", 64},
    [NAME_GROUP] = {"group", ".-+", 64},
    [NAME_RUN] = {"run", ".-+", 64},
    [NAME_ARTIFACT] = {"artifact", ".-+", 64},
    [NAME_SWITCH] = {"switch", ".-+:", 64},
    [NAME_HOST] = {"host", ".-+", ENTRY_CAPACITY(address)},
    [NAME_USER] = {"user", ".-+@", ENTRY_CAPACITY(user)},
    [NAME_INTERFACE] = {"interface", ".-:", 15},
};

static bool is_word_character(char character)
{
    return isascii(character) && (isalnum((unsigned char)character) || character == '_');
}

int name_check(enum name_kind kind, const char *name, struct error *error)
{
    const struct name_rule *rule = &rules[kind];
    if (!*name)
        return error_set(error, "the %s name is missing", rule->what);
    if (strlen(name) > rule->max_length)
        return error_set(error, "the %s name %s is too long; the limit is %zu characters",
                         rule->what, QUOTED(name), rule->max_length);
    if (*name == '-')
        return error_set(error,
                         "the %s name %s could be taken for an option; start it with a letter or "
                         "a digit",
                         rule->what, QUOTED(name));
    if (strchr(rule->punctuation, *name))
        return error_set(error,
                         "the %s name %s starts with \"%c\"; start it with a letter or a digit",
                         rule->what, QUOTED(name), *name);
    for (const char *next = name; *next; next++)
        if (!is_word_character(*next) && !strchr(rule->punctuation, *next))
            return error_set(error,
                             "%s is not a valid %s name; use only ASCII letters, digits and any of "
                             "\"_%s\"",
                             QUOTED(name), rule->what, rule->punctuation);
    /* Groups stand in host lists, where such a name reads as an address. */
    if (kind == NAME_GROUP && !name[strspn(name, DIGITS ".")])
        return error_set(error, "the group name %s looks like an address; put a letter in it",
                         QUOTED(name));
    return 0;
}

char *name_from_path(const char *path)
{
    const struct name_rule *rule = &rules[NAME_CLUSTER];
    const char *next = path_name(path);
    const char *dot = strrchr(next, '.');
    const char *end = dot && dot != next ? dot : next + strlen(next);
    struct buffer name = {0};
    bool after_gap = false;
    for (; next < end; next++) {
        if (is_word_character(*next) || (name.size && strchr(rule->punctuation, *next))) {
            buffer_printf(&name, "%s%c", after_gap ? "-" : "", *next);
            after_gap = false;
        } else {
            after_gap = name.size > 0;
        }
    }
    if (name.size > rule->max_length)
        buffer_truncate(&name, rule->max_length);
    if (!name.size)
        buffer_append_text(&name, "cluster");
    return buffer_take(&name);
}

static int check_ipv6(const char *address, struct error *error)
{
    const char *zone = strchrnul(address, '%');
    AUTO_FREE char *digits = xstrndup(address, (size_t)(zone - address));
    struct in6_addr parsed;
    if (inet_pton(AF_INET6, digits, &parsed) != 1)
        return error_set(error,
                         "%s is not an IPv6 address; write a host as NAME, NAME:PORT or "
                         "[IPV6]:PORT",
                         QUOTED(address));
    return *zone ? name_check(NAME_INTERFACE, zone + 1, error) : 0;
}

bool host_is_ipv4(const char *address)
{
    return inet_pton(AF_INET, address, &(struct in_addr){0}) == 1;
}

static int check_name_or_ipv4(const char *address, struct error *error)
{
    if (name_check(NAME_HOST, address, error) < 0)
        return -1;
    /* The resolver would read "2" as 0.0.0.2, and "10.0.0.010" as 10.0.0.8. */
    if (!address[strspn(address, DIGITS ".")] && !host_is_ipv4(address))
        return error_set(error,
                         "%s is neither a host name nor an IPv4 address, which has four numbers up "
                         "to 255 without leading zeros",
                         QUOTED(address));
    return 0;
}

/* Cuts `text` into its parts. */
static int parse_in_place(char *text, struct host_entry *entry, struct error *error)
{
    char *at = strrchr(text, '@');
    if (at) {
        *at = '\0';
        if (name_check(NAME_USER, text, error) < 0)
            return -1;
        snprintf(entry->user, sizeof(entry->user), "%s", text);
        text = at + 1;
    }

    char *colon = strchr(text, ':');
    bool is_ipv6 = *text == '[' || colon != strrchr(text, ':');
    if (*text == '[') {
        char *close = strchr(text, ']');
        if (!close || (close[1] && close[1] != ':'))
            return error_set(error, "%s is not of the form [IPV6] or [IPV6]:PORT", QUOTED(text));
        *close = '\0';
        colon = close[1] ? close + 1 : NULL;
        text++;
    } else if (is_ipv6) {
        colon = NULL;
    }
    if (colon)
        *colon = '\0';
    if ((is_ipv6 ? check_ipv6(text, error) : check_name_or_ipv4(text, error)) < 0)
        return -1;
    snprintf(entry->address, sizeof(entry->address), "%s", text);

    uint64_t port = 0;
    if (colon && (!text_to_number(colon + 1, UINT16_MAX, &port) || port == 0))
        return error_set(error, "the port %s of %s is not a number from 1 to 65535",
                         QUOTED(colon + 1), text);
    entry->port = (int)port;
    return 0;
}

int host_entry_parse(const char *text, struct host_entry *entry, struct error *error)
{
    *entry = (struct host_entry){0};
    if (strlen(text) > sizeof(entry->user) + sizeof(entry->address) + strlen("[]:65535"))
        return error_set(error, "the host %s is too long; the limit for its name is %zu characters",
                         QUOTED(text), sizeof(entry->address) - 1);
    AUTO_FREE char *copy = xstrdup(text);
    return parse_in_place(copy, entry, error);
}

char *host_entry_endpoint(const char *address, int port)
{
    if (!port)
        return xstrdup(address);
    return xformat(strchr(address, ':') ? "[%s]:%d" : "%s:%d", address, port);
}
