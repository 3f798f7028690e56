#include "listeners.h"

#include <stdlib.h>

#include "common/clock.h"
#include "common/untrusted.h"
#include "fleet/task.h"

struct listener {
    struct listeners *all;
    struct node *node;
    struct task *task;
    struct buffer port;
    char *token;
    struct reach_attempt **due; /* its own attempts in this round */
    size_t due_count;
};

struct listeners {
    struct fleet *fleet;
    struct listener *items;
    size_t count;
    struct listener **by_node;
    size_t starting;
    size_t listening;
    bool is_stopped;
};

struct round {
    struct listeners *listeners;
    const struct reach *reach;
    unsigned milliseconds;
    bool with_full_packet;
};

static void on_port(void *context, const char *data, size_t size)
{
    struct listener *listener = context;
    bool was_waiting = listener->port.size < 4;
    buffer_append_capped(&listener->port, data, size, 4);
    listener->all->starting -= was_waiting && listener->port.size == 4;
    task_expect_silence(listener->task, true);
}

static void free_if_over(struct listeners *listeners)
{
    if (!listeners->is_stopped || listeners->listening)
        return;
    for (size_t i = 0; i < listeners->count; i++) {
        buffer_release(&listeners->items[i].port);
        free(listeners->items[i].token);
    }
    free(listeners->by_node);
    free(listeners->items);
    free(listeners);
}

static void on_ended(void *context, int status, const char *cause)
{
    struct listener *listener = context;
    if (listener->port.size < 4) {
        listener->all->starting--;
        task_blame(listener->node, "test the network", status, cause);
    }
    listener->task = NULL;
    listener->all->listening--;
    free_if_over(listener->all);
}

struct listeners *listeners_start(struct fleet *fleet, struct node *const *nodes, size_t count)
{
    static const struct task_events events = {.output = on_port, .ended = on_ended};
    struct listeners *all = xcalloc(1, sizeof(*all));
    *all = (struct listeners){fleet, xcalloc(count, sizeof(*all->items)), count,
                              .by_node = xcalloc(fleet_size(fleet), sizeof(*all->by_node))};
    for (size_t i = 0; i < count; i++) {
        if (!nodes[i] || !node_is_usable(nodes[i]))
            continue;
        struct listener *listener = all->by_node[nodes[i]->index] = &all->items[i];
        AUTO(buffer) arguments = {0};
        *listener = (struct listener){
            all, nodes[i], .token = xformat("nccl-orchestrate %zu %.6f", i, clock_seconds())};
        wire_put_text(&arguments, listener->token);
        listener->task = task_start(nodes[i], TASK_LISTEN, &arguments, &events, listener);
        all->listening++;
    }
    all->starting = all->listening;
    fleet_wait_for_count(fleet, &all->starting, all->listening);
    return all;
}

static bool ask_connect(struct node *node, struct buffer *arguments, void *context)
{
    const struct round *round = context;
    const struct listener *caller = round->listeners->by_node[node->index];
    if (!caller || !caller->due_count)
        return false;
    connect_request_put(arguments,
                        &(struct connect_request){round->milliseconds, round->with_full_packet});
    for (size_t i = 0; i < caller->due_count; i++) {
        const struct listener *called = &round->listeners->items[caller->due[i]->to];
        struct wire_reader port = wire_read(&called->port);
        const char *address = round->reach->members[caller->due[i]->to].address->text;
        connect_peer_put(arguments,
                         &(struct connect_peer){address, wire_get_u32(&port), called->token});
    }
    return true;
}

static void take_connections(struct node *node, const struct buffer *output, void *context)
{
    const struct round *round = context;
    const struct listener *caller = round->listeners->by_node[node->index];
    struct wire_reader reader = wire_read(output);
    for (size_t i = 0; i < caller->due_count; i++) {
        struct reach_attempt *attempt = caller->due[i];
        struct connect_reply reply = connect_reply_get(&reader);
        attempt->lost_full_packet = reply.lost_full_packet;
        /* A host that is lost meanwhile has its finding already. */
        attempt->was_made = round->listeners->items[attempt->to].task;
        attempt->failure =
            *reply.failure && attempt->was_made ? untrusted_to_line(reply.failure, 100) : NULL;
    }
}

void listeners_try(struct listeners *listeners, struct reach *reach, unsigned milliseconds,
                   bool with_full_packet)
{
    for (size_t i = 0; i < reach->attempt_count; i++) {
        struct reach_attempt *attempt = &reach->attempts[i];
        struct listener *caller = &listeners->items[attempt->from];
        if (!attempt->was_made && listeners->items[attempt->to].task)
            *APPEND(caller->due, caller->due_count) = attempt;
    }
    struct round round = {listeners, reach, milliseconds, with_full_packet};
    fleet_call(listeners->fleet, &(struct fleet_call){TASK_CONNECT, "test the network", ask_connect,
                                                      take_connections, .context = &round});
    for (size_t i = 0; i < listeners->count; i++) {
        free(listeners->items[i].due);
        listeners->items[i].due = NULL;
        listeners->items[i].due_count = 0;
    }
}

void listeners_stop(struct listeners *listeners)
{
    for (size_t i = 0; i < listeners->count; i++)
        if (listeners->items[i].task)
            task_end_input(listeners->items[i].task);
    listeners->is_stopped = true;
    free_if_over(listeners);
}
