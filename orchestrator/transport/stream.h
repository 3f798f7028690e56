/*
 * What every transport shares: the events, the backlog, the deadline and the queue for starting.
 * A transport begins its own structs with the two below, and reports through the functions here.
 */
#pragma once

#include "base/child.h"
#include "common/buffer.h"
#include "transport/transport.h"

struct transport_ops {
    size_t stream_size;
    void (*open)(struct stream *stream);     /* sets up its zeroed part; delivers no event */
    void (*advance)(struct stream *stream);  /* `wake` has rung, as it does once after `open` */
    void (*write)(struct stream *stream);    /* there is a backlog again, after there was none */
    void (*time_out)(struct stream *stream); /* `deadline` has rung */
    void (*close)(struct stream *stream);    /* these two release its part */
    void (*destroy)(struct transport *transport);
};

struct transport {
    const struct transport_ops *ops;
    struct uv_loop_s *loop;
    double timeout_seconds;
    void (*log)(const char *subject, const char *message);
    struct children *children;
    struct semaphore starts;
    size_t stream_count; /* the caller's */
    struct alarm *hold;  /* while there are any */
};

struct stream {
    struct transport *transport;
    struct stream_target target;
    char *command; /* NULL for a transport's own stream, which does not keep the loop running */
    const struct stream_events *events;
    void *context;

    bool is_open;
    bool is_gone; /* only this and the struct's memory remain, until the next turn of the loop */
    struct alarm *wake;
    struct alarm *deadline;
    const char *awaited;
    struct waiter waiter;
    struct permit start; /* of the transport's `starts`, until the stream opens */
    struct buffer backlog;
    size_t backlog_sent;
};

void transport_init(struct transport *transport, const struct transport_ops *ops,
                    const struct transport_options *options);

PRINTF_LIKE(2) void stream_log(const struct stream *stream, const char *format, ...);

/* Starts the deadline for a step, named so that it reads on from "waiting for". */
void stream_await(struct stream *stream, const char *awaited);

/* These deliver events. They return false if the stream is then gone. */
bool stream_opened(struct stream *stream, const struct stream_login *login);
bool stream_received(struct stream *stream, bool is_diagnostics, const char *data, size_t size);
bool stream_sent(struct stream *stream, size_t size);

/* The unsent input, of stream_backlog bytes. */
const char *stream_pending(const struct stream *stream);

/* These close the stream, and deliver the last event. */
void stream_end_with_command(struct stream *stream);
PRINTF_LIKE(4)
void stream_end(struct stream *stream, enum stream_ending ending, const char *fix,
                const char *format, ...);
