#include "fleet/container.h"

#include "private.h"

static int take_frame(struct node *node, const struct frame *frame)
{
    struct link *link = node->link;
    if (!link->is_entering)
        return tasks_take_frame(node, frame, true);
    if (frame->type != FRAME_HELLO)
        return -1;
    link->is_entering = false;
    task_expect_silence(link->container, true);
    return 0;
}

static void on_output(void *context, const char *data, size_t size)
{
    struct node *node = context;
    struct link *link = node->link;
    struct frame frame;
    int found = 0;
    if (link->is_container_broken)
        return;
    frame_splitter_feed(&link->container_inbox, data, size);
    while (found >= 0 &&
           (found = frame_splitter_next(&link->container_inbox, PROTOCOL_CHUNK, &frame)) > 0)
        found = take_frame(node, &frame);
    if (found < 0) {
        link->is_container_broken = true;
        task_end_input(link->container);
        task_stop(link->container);
    }
}

static void on_ended(void *context, int status, const char *cause)
{
    struct node *node = context;
    struct link *link = node->link;
    if (status != TASK_LOST && link->state == LINK_READY && !link->is_leaving_container)
        node_fail(node, FINDING_CONTAINER_FAILED,
                  "check [container] args, and that the engine can run this image by hand; GPUs "
                  "need the NVIDIA Container Toolkit",
                  "%s (status %d)%s%s",
                  link->is_container_broken
                      ? "something other than the agent writes to the container's output"
                  : link->is_entering ? "the container did not start"
                                      : "the container ended in the middle of the work",
                  status, *cause ? ": " : "", cause);
    link->container = NULL;
    link->is_entering = false;
    tasks_lose_contained(node);
}

void node_enter_container(struct node *node, const struct buffer *arguments)
{
    static const struct task_events events = {.output = on_output, .ended = on_ended};
    node->link->container = task_start(node, TASK_CONTAINER, arguments, &events, node);
    node->link->is_entering = true;
    node->link->is_leaving_container = false;
    buffer_truncate(&node->link->container_arguments, 0);
    buffer_append(&node->link->container_arguments, arguments->data, arguments->size);
}

static bool have_entered(void *context)
{
    const struct fleet *fleet = context;
    FOR_EACH_NODE (node, fleet)
        if (node->link->is_entering)
            return false;
    return true;
}

void fleet_await_containers(struct fleet *fleet)
{
    fleet_wait(fleet, have_entered, fleet);
}

static bool have_left(void *context)
{
    const struct fleet *fleet = context;
    FOR_EACH_NODE (node, fleet)
        if (node->link->container)
            return false;
    return true;
}

void fleet_leave_containers(struct fleet *fleet)
{
    FOR_EACH_NODE (node, fleet) {
        if (!node->link->container)
            continue;
        container_send(node, FRAME_GOODBYE, 0, NULL, 0);
        node->link->is_leaving_container = true;
        task_expect_silence(node->link->container, false);
    }
    fleet_wait(fleet, have_left, fleet);
}

struct span node_container_arguments(const struct node *node)
{
    const struct buffer *arguments = &node->link->container_arguments;
    return (struct span){arguments->data, arguments->size};
}
