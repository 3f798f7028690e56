#include "report/fold.h"

#include <string.h>
#include <unistd.h>

#include "base/console.h"
#include "common/hostlist.h"
#include "common/name_table.h"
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

static void print_stream(const struct host_output *outputs, size_t count, int fd)
{
    AUTO_FREE struct group *groups = xcalloc(count, sizeof(*groups));
    struct name_table by_digest = {0};
    for (size_t i = 0; i < count; i++) {
        const struct buffer *text = &outputs[i].streams[fd == STDERR_FILENO];
        if (text->size == 0)
            continue;
        struct digest digest = sha256_of(text->data, text->size);
        size_t group = by_digest.count;
        name_table_add(&by_digest, digest_to_text(&digest).hex, &group);
        groups[group].text = text;
        string_list_add(&groups[group].hosts, outputs[i].host);
    }
    name_table_release(&by_digest, NULL);
    for (size_t i = 0; i < count && groups[i].text; i++) {
        AUTO_FREE char *hosts = hostlist_fold(&groups[i].hosts);
        (fd == STDOUT_FILENO ? print_block : print_labelled)(&groups[i], hosts);
        string_list_release(&groups[i].hosts);
    }
}

void fold_print(const struct host_output *outputs, size_t count)
{
    print_stream(outputs, count, STDOUT_FILENO);
    print_stream(outputs, count, STDERR_FILENO);
}
