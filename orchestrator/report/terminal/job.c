/* What a job's logs show of its set-up. */
#include <string.h>

#include "common/buffer.h"
#include "common/untrusted.h"
#include "text.h"

enum {
    LABEL_WIDTH = 14,
    MAX_SHOWN_GROUPS = 4,
    MAX_SHOWN_FILES = 8,
    MAX_SHOWN_TEXT = 200,
};

#define FIELD(...) print_field(STYLE_PLAIN, LABEL_WIDTH, __VA_ARGS__)

static char *bracketed_hosts(const json_t *object)
{
    AUTO_FREE char *folded = member_hosts(object, "hosts");
    return *folded ? xformat(" (%.*s%s)", MAX_SHOWN_TEXT, folded,
                             strlen(folded) > MAX_SHOWN_TEXT ? "..." : "")
                   : xstrdup("");
}

static void print_trait(const char *label, const json_t *groups)
{
    size_t count = json_array_size(groups);
    for (size_t i = 0; i < count && i < MAX_SHOWN_GROUPS; i++) {
        AUTO_FREE char *hosts = bracketed_hosts(json_array_get(groups, i));
        FIELD(i ? "" : label, "%s%s", member_text(json_array_get(groups, i), "value"),
              count > 1 ? hosts : "");
    }
    if (count > MAX_SHOWN_GROUPS)
        FIELD("", "and %zu more; --json has them", count - MAX_SHOWN_GROUPS);
}

static void print_size(const json_t *summary)
{
    size_t count = json_array_size(json_object_get(summary, "hosts"));
    size_t ranks = (size_t)json_integer_value(json_object_get(summary, "ranks"));
    AUTO_FREE char *hosts = bracketed_hosts(summary);
    AUTO_FREE char *of_ranks = xformat("%zu rank%s, ", ranks, plural(ranks));
    if (count)
        FIELD("job", "%s%zu host%s seen%s", ranks ? of_ranks : "", count, plural(count), hosts);
}

static void print_skipped(const json_t *paths)
{
    size_t count = json_array_size(paths);
    for (size_t i = 0; i < count && i < MAX_SHOWN_FILES; i++) {
        AUTO_FREE char *path =
            untrusted_to_line(json_string_value(json_array_get(paths, i)), MAX_SHOWN_TEXT);
        FIELD(i ? "" : "skipped", "%s", path);
    }
    if (count > MAX_SHOWN_FILES)
        FIELD("", "and %zu more that are no logs; --json has them", count - MAX_SHOWN_FILES);
}

void terminal_job(const json_t *summary)
{
    static const char *const traits[][2] = {
        {"nccl", "NCCL"},           {"cuda_driver", "CUDA driver"}, {"network", "network"},
        {"plugin", "plug-in"},      {"hcas", "RDMA ports"},         {"gpudirect", "GPUDirect"},
        {"interface", "interface"}, {"paths", "within a host"},     {"settings", "settings"},
    };
    const json_t *setup = json_object_get(summary, "setup");
    size_t lines = (size_t)json_integer_value(json_object_get(summary, "lines"));
    print_size(summary);
    for (size_t i = 0; i < COUNT_OF(traits); i++)
        print_trait(traits[i][1], json_object_get(setup, traits[i][0]));
    FIELD("read", "%zu line%s%s", lines, plural(lines),
          json_object_get(setup, "network")
              ? ""
              : "; NCCL_DEBUG=INFO would show the network that was used");
    print_skipped(json_object_get(summary, "skipped"));
}
