#include "allocation.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "../ssh/client.h"
#include "base/capture.h"
#include "common/text.h"
#include "config/hostlist.h"

static void drop_parentheses(char *text)
{
    char *end = text;
    bool is_inside = false;
    for (; *text; text++) {
        is_inside |= *text == '(';
        if (!is_inside)
            *end++ = *text;
        is_inside &= *text != ')';
    }
    *end = '\0';
}

/* "gpu:a:2(IDX:0,3),gpu:b:1(IDX:1),nic:1" gives "--gres=gpu:3,nic:1". NULL if there is no GPU. */
static char *resources_in(char *list, bool has_total)
{
    struct buffer others = {0};
    uint64_t gpus = 0;
    drop_parentheses(list);
    while (list) {
        const char *item = strsep(&list, ",");
        const char *last_colon = strrchr(item, ':');
        uint64_t count;
        if (!last_colon || !text_to_number(last_colon + 1, UINT32_MAX, &count))
            continue;
        if (text_starts_with(item, "gpu:"))
            gpus += count;
        else
            buffer_printf(&others, ",%s", item);
    }
    char *resources = NULL;
    /* A job that asked for a total refuses --gres on a node that has more than the mean. */
    if (gpus && has_total)
        resources = xformat("--gpus=%" PRIu64 "%s%s", gpus, others.size ? " --gres=" : "",
                            others.size ? others.data + 1 : "");
    else if (gpus)
        resources = xformat("--gres=gpu:%" PRIu64 "%s", gpus, buffer_text(&others));
    buffer_release(&others);
    return resources;
}

/* "Nodes=gpu[01-02] CPU_IDs=0-95 Mem=0 GRES=gpu:8(IDX:0-7)" */
static void read_line(struct allocation *allocation, char *line, bool has_total)
{
    char *list = strstr(line, " GRES=");
    if (!text_starts_with(line, "Nodes=") || !list)
        return;
    char *resources = resources_in(list + strlen(" GRES="), has_total);
    struct string_list nodes = {0};
    struct error ignored;
    line[strcspn(line, " ")] = '\0';
    hostlist_expand(line + strlen("Nodes="), &nodes, &ignored);
    for (size_t i = 0; i < nodes.count && resources; i++)
        if (!name_table_get(&allocation->resources, nodes.items[i]))
            name_table_put(&allocation->resources, nodes.items[i], xstrdup(resources));
    string_list_release(&nodes);
    free(resources);
}

void allocation_read(struct allocation *allocation, const char *text)
{
    struct string_list lines = {0};
    bool has_total = strstr(text, " TresPerJob=");
    text_split(text, "\n", &lines);
    for (size_t i = 0; i < lines.count; i++)
        read_line(allocation, text_trim(lines.items[i]), has_total);
    string_list_release(&lines);
}

static void on_answer(void *context, bool succeeded, const char *text)
{
    struct ssh_client *client = context;
    struct allocation *allocation = &client->allocation;
    allocation->capture = NULL;
    allocation->is_known = true;
    if (succeeded)
        allocation_read(allocation, text);
    else if (client->options.log)
        client->options.log("scontrol failed, so a step may not get all of its node's GPUs", text);
    waitlist_wake(&allocation->waiting);
}

bool allocation_await(struct ssh_client *client, struct waiter *waiter)
{
    struct allocation *allocation = &client->allocation;
    const char *job = getenv("SLURM_JOB_ID");
    if (allocation->is_known || !job)
        return true;
    waiter_join(waiter, &allocation->waiting);
    if (allocation->capture)
        return false;
    struct string_list words = {0};
    text_split("scontrol --details show job", " ", &words);
    string_list_add(&words, job);
    struct capture_options options = {.arguments = &words,
                                      .input = "",
                                      .timeout_seconds = client->options.timeout_seconds,
                                      .finished = on_answer,
                                      .context = client};
    allocation->capture = capture_start(client->loop, client->children, &options);
    string_list_release(&words);
    return false;
}

void allocation_release(struct allocation *allocation)
{
    capture_cancel(allocation->capture);
    name_table_release(&allocation->resources, free);
}
