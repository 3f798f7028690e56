
#include "base/output_queue.h"
#include "private.h"

enum {
    MAX_CAUSE = 2048,
    MAX_BACKLOG = 256 << 10,
    STOPPING_SECONDS = 15,
};

struct task {
    struct task *next;
    struct node *node;
    uint32_t id;
    bool is_contained;
    const struct task_events *events;
    void *context;

    struct buffer unsent;
    size_t unsent_offset;
    bool input_ends;
    size_t input_credit;
    size_t credit_owed;
    size_t output_window;

    struct buffer cause;
    double timeout_seconds; /* 0: endless */
    unsigned silent_beats;
};

/* Whether tasks of this kind go to the agent in the node's container. */
static bool container_takes(const struct node *node, enum task_kind kind)
{
    switch (kind) {
    case TASK_FACTS:
    case TASK_PROBE:
    case TASK_ASK_VERBS:
    case TASK_SEND_RDMA:
    case TASK_INVENTORY:
    case TASK_FIND_LIBRARIES:
    case TASK_BUILD:
    case TASK_JOB:
    case TASK_FIND_RANKS:
    case TASK_WATCH_RANKS:
    case TASK_ASK_RANKS:
        return node->link->container;
    default:
        return false;
    }
}

void container_send(struct node *node, enum frame_type type, uint32_t id, const void *payload,
                    size_t size)
{
    if (!node->link->container)
        return;
    AUTO(buffer) frame = {0};
    frame_put(&frame, (uint8_t)type, id, payload, size);
    task_write(node->link->container, frame.data, frame.size);
}

static void send_frame(const struct task *task, enum frame_type type, const void *payload,
                       size_t size)
{
    (task->is_contained ? container_send : node_send)(task->node, type, task->id, payload, size);
}

struct task *task_start(struct node *node, enum task_kind kind, const struct buffer *arguments,
                        const struct task_events *events, void *context)
{
    struct task *task = xcalloc(1, sizeof(*task));
    *task = (struct task){.next = node->link->tasks,
                          .node = node,
                          .id = ++node->link->last_task_id,
                          .is_contained = container_takes(node, kind),
                          .events = events,
                          .context = context,
                          .input_credit = PROTOCOL_INPUT_WINDOW,
                          .output_window = PROTOCOL_OUTPUT_WINDOW};
    task_expect_silence(task, kind == TASK_EXEC || kind == TASK_JOB);
    node->link->tasks = task;
    AUTO(buffer) request = {0};
    task_header_put(&request, &(struct task_header){kind, node->fleet->dry_run});
    buffer_append(&request, arguments->data, arguments->size);
    send_frame(task, FRAME_START, request.data, request.size);
    return task;
}

void task_expect_silence(struct task *task, bool expected)
{
    task->timeout_seconds = expected ? 0 : TASK_TIMEOUT_SECONDS;
    task->silent_beats = 0;
}

/* Bulk data waits here, not in the stream, so that a ping or a stop is never far from the front. */
static bool can_send(const struct task *task)
{
    const struct link *link = task->node->link;
    return link->state == LINK_READY && task->input_credit &&
           stream_backlog(link->stream) < MAX_BACKLOG;
}

static void send_input(struct task *task)
{
    while (task->unsent_offset < task->unsent.size && can_send(task)) {
        size_t size = task->unsent.size - task->unsent_offset;
        size = size < PROTOCOL_CHUNK ? size : PROTOCOL_CHUNK;
        size = size < task->input_credit ? size : task->input_credit;
        send_frame(task, FRAME_INPUT, task->unsent.data + task->unsent_offset, size);
        task->unsent_offset += size;
        task->input_credit -= size;
    }
    if (task->unsent_offset < task->unsent.size)
        return;
    buffer_release(&task->unsent);
    task->unsent_offset = 0;
    if (task->input_ends)
        send_frame(task, FRAME_INPUT_END, NULL, 0);
    task->input_ends = false;
}

void task_write(struct task *task, const void *data, size_t size)
{
    buffer_append(&task->unsent, data, size);
    send_input(task);
}

bool task_has_room(const struct task *task)
{
    return task->unsent.size == 0 && task->node->link->state == LINK_READY;
}

size_t task_input_in_flight(const struct task *task)
{
    size_t unsent = task->unsent.size - task->unsent_offset;
    return unsent + (task->input_credit < PROTOCOL_INPUT_WINDOW
                         ? PROTOCOL_INPUT_WINDOW - task->input_credit
                         : 0);
}

void task_end_input(struct task *task)
{
    task->input_ends = true;
    send_input(task);
}

void task_stop(struct task *task)
{
    send_frame(task, FRAME_STOP, NULL, 0);
    task->timeout_seconds = STOPPING_SECONDS;
    task->silent_beats = 0;
}

static void give_credit(const struct task *task, uint32_t bytes)
{
    AUTO(buffer) credit = {0};
    wire_put_u32(&credit, bytes);
    send_frame(task, FRAME_CREDIT, credit.data, credit.size);
}

void task_widen_window(struct task *task, uint32_t bytes)
{
    task->output_window += bytes;
    give_credit(task, bytes);
}

/* Withheld while our own output is backed up, which makes the host's process wait. */
static void return_credit(struct task *task)
{
    if (task->credit_owed >= task->output_window / 4 && !output_queue_is_congested())
        give_credit(task, (uint32_t)TAKE(task->credit_owed));
}

static void resume(struct task *task)
{
    return_credit(task);
    send_input(task);
    if (task->events->writable && task_has_room(task))
        task->events->writable(task->context);
}

void tasks_resume(struct node *node)
{
    for (struct task *task = node->link->tasks; task; task = task->next)
        resume(task);
}

static void finish(struct task **place, int status)
{
    AUTO_FREE struct task *task = *place;
    *place = task->next;
    task->events->ended(task->context, status, buffer_text(&task->cause));
    buffer_release(&task->unsent);
    buffer_release(&task->cause);
}

static int take_bytes(struct task *task, const struct frame *frame)
{
    task->credit_owed += frame->size;
    if (task->credit_owed > task->output_window)
        return -1;
    const struct task_events *events = task->events;
    if (frame->type == FRAME_OUTPUT && events->output)
        events->output(task->context, frame->payload, frame->size);
    else if (frame->type == FRAME_REPORT && events->reports)
        events->reports(task->context, frame->payload, frame->size);
    else if (frame->type == FRAME_DIAGNOSTICS && events->diagnostics)
        events->diagnostics(task->context, frame->payload, frame->size);
    else if (frame->type == FRAME_DIAGNOSTICS)
        buffer_append_keeping_ends(&task->cause, frame->payload, frame->size, MAX_CAUSE, CUT_MARK);
    return_credit(task);
    return 0;
}

int tasks_take_frame(struct node *node, const struct frame *frame, bool is_contained)
{
    if (frame->type == FRAME_PING)
        return 0;
    struct task **place = &node->link->tasks;
    while (*place && (*place)->id != frame->id)
        place = &(*place)->next;
    struct task *task = *place;
    if (!task || task->is_contained != is_contained)
        return -1;
    task->silent_beats = 0;
    struct wire_reader payload = {frame->payload, frame->size, false};
    switch (frame->type) {
    case FRAME_OUTPUT:
    case FRAME_DIAGNOSTICS:
    case FRAME_REPORT:
        return take_bytes(task, frame);
    case FRAME_CREDIT:
        task->input_credit += wire_get_u32(&payload);
        resume(task);
        return 0;
    case FRAME_EXIT:
        if (frame->size != 1)
            return -1;
        finish(place, wire_get_u8(&payload));
        return 0;
    default:
        return -1;
    }
}

double tasks_beat(struct node *node)
{
    for (struct task *task = node->link->tasks; task && !output_queue_is_congested();
         task = task->next) {
        double silence = ++task->silent_beats * node->fleet->beat_seconds;
        if (task->timeout_seconds > 0 && silence > task->timeout_seconds)
            return task->timeout_seconds;
    }
    return 0;
}

void tasks_lose(struct node *node)
{
    while (node->link->tasks)
        finish(&node->link->tasks, TASK_LOST);
}

void tasks_lose_contained(struct node *node)
{
    for (struct task **place = &node->link->tasks; *place;) {
        if ((*place)->is_contained)
            finish(place, TASK_LOST);
        else
            place = &(*place)->next;
    }
}
