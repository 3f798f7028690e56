/* A host's detailed facts, by path. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "common/untrusted.h"
#include "common/wire.h"
#include "model/facts.h"

enum {
    MAX_DETAILS = 50000,
    MAX_PATH = 512,
    MAX_DEPTH = 12,
    MAX_VALUE = 16384,
};

static json_t *branch(json_t *parent, const char *name)
{
    if (!json_is_object(json_object_get(parent, name)))
        json_object_set_new(parent, name, json_object());
    return json_object_get(parent, name);
}

void fact_set(struct facts *facts, const char *path, const char *value)
{
    AUTO(string_list) names = {0};
    AUTO_FREE char *printable_path = untrusted_to_line(path, MAX_PATH);
    AUTO_FREE char *printable_value = untrusted_to_line(value, MAX_VALUE);
    text_split(printable_path, "/", &names);
    if (names.count && names.count <= MAX_DEPTH) {
        if (!facts->details)
            facts->details = json_object();
        json_t *parent = facts->details;
        for (size_t i = 0; i + 1 < names.count; i++)
            parent = branch(parent, names.items[i]);
        json_object_set_new(parent, names.items[names.count - 1], json_string(printable_value));
    }
}

void fact_forget(struct facts *facts, const char *path)
{
    AUTO_FREE char *copy = xstrdup(path);
    char *name = copy;
    json_t *parent = facts->details;
    while (strchr(name, '/'))
        parent = json_object_get(parent, strsep(&name, "/"));
    json_object_del(parent, name);
}

void facts_add_details(const struct buffer *output, struct facts *facts)
{
    struct wire_reader reader = wire_read(output);
    for (size_t count = 0; count < MAX_DETAILS && wire_more(&reader); count++) {
        const char *key = wire_get_text(&reader);
        const char *value = wire_get_text(&reader);
        if (strchr(key, '/'))
            fact_set(facts, key, value);
    }
}

__attribute__((format(printf, 2, 0))) static json_t *find(const struct facts *facts,
                                                          const char *path_format, va_list args)
{
    AUTO_FREE char *path = xvformat(path_format, args);
    json_t *found = facts->details;
    for (char *rest = path; rest && found;)
        found = json_object_get(found, strsep(&rest, "/"));
    return found;
}

const char *fact_text(const struct facts *facts, const char *path_format, ...)
{
    va_list args;
    va_start(args, path_format);
    const json_t *found = find(facts, path_format, args);
    va_end(args);
    return json_string_value(found);
}

const char *fact_text_or(const struct facts *facts, const char *otherwise, const char *path_format,
                         ...)
{
    va_list args;
    va_start(args, path_format);
    const char *found = json_string_value(find(facts, path_format, args));
    va_end(args);
    return found ? found : otherwise;
}

bool fact_is(const struct facts *facts, const char *text, const char *path_format, ...)
{
    va_list args;
    va_start(args, path_format);
    const char *found = json_string_value(find(facts, path_format, args));
    va_end(args);
    return found && strcmp(found, text) == 0;
}

double fact_number(const struct facts *facts, const char *path_format, ...)
{
    va_list args;
    va_start(args, path_format);
    const char *text = json_string_value(find(facts, path_format, args));
    va_end(args);
    char *end = NULL;
    double number = text ? strtod(text, &end) : NAN;
    return end != text && isfinite(number) ? number : NAN;
}

struct string_list fact_names(const struct facts *facts, const char *path_format, ...)
{
    va_list args;
    va_start(args, path_format);
    json_t *found = find(facts, path_format, args);
    va_end(args);
    struct string_list names = {0};
    for (void *item = json_object_iter(found); item; item = json_object_iter_next(found, item))
        string_list_add(&names, json_object_iter_key(item));
    return names;
}
