/* A process on a host, run by its agent. */
#pragma once

#include "common/protocol.h"
#include "common/wire.h"
#include "fleet/fleet.h"

struct task;

enum {
    TASK_LOST = -1, /* with its host, or to a signal; there is a finding already */
    TASK_TIMEOUT_SECONDS = 120,
};

/* Any but `ended` may be NULL. */
struct task_events {
    void (*output)(void *context, const char *data, size_t size);
    void (*diagnostics)(void *context, const char *data, size_t size);
    void (*reports)(void *context, const char *data, size_t size);
    /* task_has_room may have become true. */
    void (*writable)(void *context);
    /* The task is freed afterwards. Without a `diagnostics` event, `cause` holds their ends. */
    void (*ended)(void *context, int status, const char *cause);
};

/*
 * The node must be connected. A built-in task that shows no life for TASK_TIMEOUT_SECONDS fails
 * its node; TASK_EXEC and TASK_JOB may be silent for ever.
 */
struct task *task_start(struct node *node, enum task_kind kind, const struct buffer *arguments,
                        const struct task_events *events, void *context);

/* For a task that is waiting for us, and so may be silent. */
void task_expect_silence(struct task *task, bool expected);

/* For bulk output: lets this many more bytes be under way, for a link with a long round trip. */
void task_widen_window(struct task *task, uint32_t bytes);

/* Queues input. To bound memory, write only while task_has_room. */
void task_write(struct task *task, const void *data, size_t size);
bool task_has_room(const struct task *task);

/* Input that has been written, and that the task has not yet taken. */
size_t task_input_in_flight(const struct task *task);
void task_end_input(struct task *task);

/* Ends the task and its descendants. `ended` follows. */
void task_stop(struct task *task);

/* Fails the node with the finding for a built-in task's bad status. */
void task_blame(struct node *node, const char *doing, int status, const char *cause);

/* Records the changes that a task's output lists. */
void node_take_changes(struct node *node, struct wire_reader changes);

/* One built-in task on every usable node, awaited. */
struct fleet_call {
    enum task_kind kind;
    const char *doing; /* for messages: "install the key" */
    /* Writes the arguments, or returns false to leave the node out. NULL: there are none. */
    bool (*ask)(struct node *node, struct buffer *arguments, void *context);
    /* Gets the output of a task that succeeded. NULL: the output lists changes. */
    void (*answer)(struct node *node, const struct buffer *output, void *context);
    bool may_fail; /* without a finding */
    void *context;
};

void fleet_call(struct fleet *fleet, const struct fleet_call *call);
