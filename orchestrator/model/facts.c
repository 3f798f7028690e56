#include "model/facts.h"

#include <arpa/inet.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "common/untrusted.h"
#include "common/wire.h"

enum {
    MAX_GPUS = 1024,
    MAX_ADDRESSES = 4096,
    MAX_DETAILS = 50000,
    MAX_PATH = 512,
    MAX_DEPTH = 12,
    MAX_VALUE = 16384,
};

static const char *value_of(const struct buffer *output, const char *key)
{
    struct wire_reader reader = wire_read(output);
    while (wire_more(&reader)) {
        bool matches = strcmp(wire_get_text(&reader), key) == 0;
        const char *value = wire_get_text(&reader);
        if (matches)
            return value;
    }
    return NULL;
}

static char *text_of(const struct buffer *output, const char *key)
{
    const char *value = value_of(output, key);
    return untrusted_to_line(value ? value : "", 255);
}

static int number_in(const char *text, uint64_t maximum)
{
    uint64_t number = 0;
    return text && text_to_number(text, maximum, &number) ? (int)number : 0;
}

static void add_address(struct facts *facts, const char *line)
{
    AUTO(string_list) words = {0};
    struct in_addr parsed;
    AUTO_FREE char *printable = untrusted_to_line(line, 255);
    text_split(printable, " /", &words);
    if (words.count == 3 && inet_pton(AF_INET, words.items[1], &parsed) == 1) {
        struct address *address = APPEND(facts->addresses, facts->address_count);
        snprintf(address->interface, sizeof(address->interface), "%s", words.items[0]);
        snprintf(address->text, sizeof(address->text), "%s", words.items[1]);
        address->value = ntohl(parsed.s_addr);
        address->bits = (unsigned)number_in(words.items[2], 32);
        address->megabits =
            (unsigned)number_in(fact_text(facts, "net/%s/megabits", words.items[0]), INT32_MAX);
    }
}

static void count_gpus(const struct buffer *output, struct facts *facts)
{
    int on_bus = number_in(value_of(output, "gpus_on_bus"), MAX_GPUS);
    int device_files = number_in(value_of(output, "gpu_device_files"), MAX_GPUS);
    /* A container sees the whole bus but only its own device files; a sandbox sees no bus. */
    facts->has_gpu = on_bus || device_files;
    facts->usable_gpus = device_files && (!on_bus || device_files < on_bus) ? device_files : on_bus;
    const char *visible = value_of(output, "CUDA_VISIBLE_DEVICES");
    AUTO(string_list) listed = {0};
    text_split(visible ? visible : "", ",", &listed);
    if (visible && listed.count < (size_t)facts->usable_gpus)
        facts->usable_gpus = (int)listed.count;
}

static void read_connection(const struct buffer *output, struct facts *facts)
{
    AUTO(string_list) words = {0};
    AUTO_FREE char *connection = text_of(output, "SSH_CONNECTION");
    text_split(connection, " ", &words);
    facts->ssh_client = xstrdup(words.count == 4 ? words.items[0] : "");
    facts->ssh_address = xstrdup(words.count == 4 ? words.items[2] : "");
    facts->ssh_port = words.count == 4 ? number_in(words.items[3], 65535) : 22;
}

void facts_parse(const struct buffer *output, struct facts *facts)
{
    facts->hostname = text_of(output, "hostname");
    facts->user = text_of(output, "USER");
    read_connection(output, facts);
    count_gpus(output, facts);
    facts_add_details(output, facts);
    facts->kernel = xstrdup(fact_text_or(facts, "", "system/kernel"));
    struct wire_reader reader = wire_read(output);
    while (wire_more(&reader) && facts->address_count < MAX_ADDRESSES) {
        bool is_address = strcmp(wire_get_text(&reader), "address") == 0;
        const char *value = wire_get_text(&reader);
        if (is_address)
            add_address(facts, value);
    }
}

static json_t *overlaid(json_t *tree, json_t *changes)
{
    json_t *copy = json_is_object(tree) ? json_copy(tree) : json_object();
    const char *name;
    json_t *change;
    json_object_foreach (changes, name, change)
        json_object_set_new(copy, name,
                            json_is_object(change) ? overlaid(json_object_get(tree, name), change)
                                                   : json_incref(change));
    return copy;
}

struct facts facts_overlaid(const struct facts *facts, json_t *changes)
{
    struct facts copy = *facts;
    char **texts[] = {&copy.hostname,    &copy.kernel, &copy.user,       &copy.ssh_client,
                      &copy.ssh_address, &copy.mpirun, &copy.mpi_version};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = xstrdup_optional(*texts[i]);
    copy.addresses = xcalloc(facts->address_count + 1, sizeof(*copy.addresses));
    for (size_t i = 0; i < facts->address_count; i++)
        copy.addresses[i] = facts->addresses[i];
    copy.details = overlaid(facts->details, changes);
    return copy;
}

void facts_release(struct facts *facts)
{
    free(facts->hostname);
    free(facts->kernel);
    free(facts->user);
    free(facts->ssh_client);
    free(facts->ssh_address);
    free(facts->addresses);
    free(facts->mpirun);
    free(facts->mpi_version);
    json_decref(facts->details);
    *facts = (struct facts){0};
}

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
