/* What a job's logs show of its set-up and its end. */
#include <signal.h>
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

static void print_state(const json_t *summary)
{
    AUTO_FREE char *outcome = xstrdup(member_text(summary, "outcome"));
    for (char *dash = outcome; (dash = strchr(dash, '-'));)
        *dash = ' ';
    FIELD("outcome", "%s", outcome);
}

static void describe_subject(const json_t *ending, struct buffer *text)
{
    const json_t *rank = json_object_get(ending, "rank");
    const json_t *pid = json_object_get(ending, "pid");
    if (json_is_true(json_object_get(ending, "of_launcher")))
        buffer_append_text(text, "the launcher");
    else if (json_is_integer(rank) || json_is_integer(pid))
        buffer_printf(text, "%s %lld", json_is_integer(rank) ? "rank" : "process",
                      json_integer_value(json_is_integer(rank) ? rank : pid));
    else
        buffer_append_text(text, "a process");
    if (*member_text(ending, "host"))
        buffer_printf(text, " on %s", member_text(ending, "host"));
}

/* The first few, without those that a launcher only cleared up. */
static void print_endings(const json_t *endings)
{
    size_t shown = 0;
    for (size_t i = 0; i < json_array_size(endings) && shown < MAX_SHOWN_GROUPS; i++) {
        const json_t *ending = json_array_get(endings, i);
        const char *sender = member_text(ending, "sender");
        int signal = (int)json_integer_value(json_object_get(ending, "signal"));
        json_int_t status = json_integer_value(json_object_get(ending, "status"));
        AUTO(buffer) text = {0};
        if (strcmp(sender, "launcher") == 0 && signal != SIGKILL)
            continue;
        describe_subject(ending, &text);
        if (signal)
            buffer_printf(&text, ", by signal %d (%s)", signal, strsignal(signal));
        else if (status)
            buffer_printf(&text, ", with status %lld", status);
        if (signal && *sender && strcmp(sender, "itself") != 0)
            buffer_printf(&text, " from %s%s", strcmp(sender, "outside") == 0 ? "" : "the ",
                          sender);
        FIELD(shown++ ? "" : "ended", "%s, says %s", text.data, member_text(ending, "launcher"));
    }
}

static void print_read(const json_t *summary)
{
    size_t lines = (size_t)json_integer_value(json_object_get(summary, "lines"));
    size_t dumps = (size_t)json_integer_value(json_object_get(summary, "dumps"));
    AUTO_FREE char *of_dumps = xformat(" and %zu dump%s", dumps, plural(dumps));
    bool knows_network = json_object_get(json_object_get(summary, "setup"), "network");
    FIELD("read", "%zu line%s%s%s", lines, plural(lines), dumps ? of_dumps : "",
          knows_network || !lines ? "" : "; NCCL_DEBUG=INFO would show the network that was used");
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
    print_size(summary);
    for (size_t i = 0; i < COUNT_OF(traits); i++)
        print_trait(traits[i][1], json_object_get(setup, traits[i][0]));
    print_state(summary);
    print_endings(json_object_get(summary, "endings"));
    print_read(summary);
    print_skipped(json_object_get(summary, "skipped"));
}
