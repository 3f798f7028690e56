#include "fold.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/console.h"
#include "common/hostlist.h"
#include "common/sha256.h"

#define RULE "---------------"

struct group {
    const struct buffer *text;
    struct string_list hosts;
};

static void print_block(const struct group *group, const char *hosts)
{
    const struct buffer *text = group->text;
    if (group->hosts.count > 1)
        console_print(STDOUT_FILENO, STYLE_FAINT, RULE "\n%s (%zu)\n" RULE "\n", hosts,
                      group->hosts.count);
    else
        console_print(STDOUT_FILENO, STYLE_FAINT, RULE "\n%s\n" RULE "\n", hosts);
    console_write(STDOUT_FILENO, STYLE_PLAIN, text->data, text->size);
    if (text->data[text->size - 1] != '\n')
        console_write(STDOUT_FILENO, STYLE_PLAIN, "\n", 1);
}

static void print_labelled(const struct group *group, const char *hosts)
{
    const char *end = group->text->data + group->text->size;
    for (const char *line = group->text->data; line < end;) {
        const char *newline = memchr(line, '\n', (size_t)(end - line));
        size_t size = (size_t)((newline ? newline : end) - line);
        console_print(STDERR_FILENO, STYLE_PLAIN, "%s: %.*s\n", hosts, (int)size, line);
        line += size + 1;
    }
}

static void print_stream(const struct fleet *fleet, const struct capture *captures, int fd)
{
    struct group *groups = xcalloc(fleet_size(fleet), sizeof(*groups));
    size_t count = 0;
    json_t *by_digest = json_object();
    for (size_t i = 0; i < fleet_size(fleet); i++) {
        const struct buffer *text = &captures[i].streams[fd == STDERR_FILENO];
        if (text->size == 0)
            continue;
        struct digest digest = sha256_of(text->data, text->size);
        struct digest_text key = digest_to_text(&digest);
        if (!json_object_get(by_digest, key.hex))
            json_object_set_new(by_digest, key.hex, json_integer((json_int_t)count++));
        struct group *group = &groups[json_integer_value(json_object_get(by_digest, key.hex))];
        group->text = text;
        string_list_add(&group->hosts, fleet_node(fleet, i)->host->name);
    }
    for (size_t i = 0; i < count && groups[i].text; i++) {
        char *hosts = hostlist_fold(&groups[i].hosts);
        (fd == STDOUT_FILENO ? print_block : print_labelled)(&groups[i], hosts);
        free(hosts);
        string_list_release(&groups[i].hosts);
    }
    json_decref(by_digest);
    free(groups);
}

void fold_print(const struct fleet *fleet, const struct capture *captures)
{
    print_stream(fleet, captures, STDOUT_FILENO);
    print_stream(fleet, captures, STDERR_FILENO);
}
