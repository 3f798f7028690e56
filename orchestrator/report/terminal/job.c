/* What a job's logs show of its set-up. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/console.h"
#include "common/units.h"
#include "common/untrusted.h"
#include "model/members.h"
#include "report/terminal.h"

enum {
    MAX_SHOWN_GROUPS = 4,
    MAX_SHOWN_FILES = 8,
    MAX_SHOWN_HOSTS = 200,
};

static const struct {
    const char *key;
    const char *label;
} traits[] = {
    {"nccl", "NCCL"},           {"cuda_driver", "CUDA driver"}, {"network", "network"},
    {"plugin", "plug-in"},      {"hcas", "RDMA ports"},         {"gpudirect", "GPUDirect"},
    {"interface", "interface"}, {"paths", "within a host"},     {"settings", "settings"},
};

static void print_hosts(const json_t *object)
{
    char *folded = member_hosts(object, "hosts");
    if (*folded)
        console_print(STDOUT_FILENO, STYLE_FAINT, " (%.*s%s)", MAX_SHOWN_HOSTS, folded,
                      strlen(folded) > MAX_SHOWN_HOSTS ? "..." : "");
    free(folded);
}

static void print_trait(const char *label, const json_t *groups)
{
    size_t count = json_array_size(groups);
    for (size_t i = 0; i < count && i < MAX_SHOWN_GROUPS; i++) {
        const json_t *group = json_array_get(groups, i);
        console_print(STDOUT_FILENO, STYLE_PLAIN, "%-14s %s", i ? "" : label,
                      member_text(group, "value"));
        if (count > 1)
            print_hosts(group);
        console_print(STDOUT_FILENO, STYLE_PLAIN, "\n");
    }
    if (count > MAX_SHOWN_GROUPS)
        console_print(STDOUT_FILENO, STYLE_FAINT, "%-14s and %zu more; --json has them\n", "",
                      count - MAX_SHOWN_GROUPS);
}

static void print_size(const json_t *summary)
{
    const json_t *hosts = json_object_get(summary, "hosts");
    size_t host_count = json_array_size(hosts);
    size_t ranks = (size_t)json_integer_value(json_object_get(summary, "ranks"));
    if (!host_count)
        return;
    console_print(STDOUT_FILENO, STYLE_PLAIN, "%-14s ", "job");
    if (ranks)
        console_print(STDOUT_FILENO, STYLE_PLAIN, "%zu rank%s, ", ranks, plural(ranks));
    console_print(STDOUT_FILENO, STYLE_PLAIN, "%zu host%s seen", host_count, plural(host_count));
    print_hosts(summary);
    console_print(STDOUT_FILENO, STYLE_PLAIN, "\n");
}

static void print_skipped(const json_t *paths)
{
    size_t count = json_array_size(paths);
    for (size_t i = 0; i < count && i < MAX_SHOWN_FILES; i++) {
        AUTO_FREE char *path =
            untrusted_to_line(json_string_value(json_array_get(paths, i)), MAX_SHOWN_HOSTS);
        console_print(STDOUT_FILENO, STYLE_PLAIN, "%-14s %s\n", i ? "" : "skipped", path);
    }
    if (count > MAX_SHOWN_FILES)
        console_print(STDOUT_FILENO, STYLE_FAINT,
                      "%-14s and %zu more that are no logs; --json has them\n", "",
                      count - MAX_SHOWN_FILES);
}

void explain_summary_print(const json_t *summary, const struct findings *findings)
{
    const json_t *setup = json_object_get(summary, "setup");
    print_size(summary);
    for (size_t i = 0; i < COUNT_OF(traits); i++)
        print_trait(traits[i].label, json_object_get(setup, traits[i].key));
    print_skipped(json_object_get(summary, "skipped"));
    for (size_t i = 0; i < findings->count; i++)
        if (findings->items[i].severity == SEVERITY_ERROR ||
            findings->items[i].severity == SEVERITY_UNKNOWN)
            return;
    size_t lines = (size_t)json_integer_value(json_object_get(summary, "lines"));
    console_print(STDOUT_FILENO, STYLE_GOOD, "no failure");
    console_print(STDOUT_FILENO, STYLE_PLAIN, " in %zu line%s%s\n", lines, plural(lines),
                  json_object_get(setup, "network")
                      ? ""
                      : "; NCCL_DEBUG=INFO would show the network that was used");
}
