/* Calls run one way: fleet.c, link.c, then bootstrap.c or task.c, then node.c. */
#pragma once

#include <uv.h>

#include "base/event_loop.h"
#include "common/checksum.h"
#include "common/frame.h"
#include "fleet/task.h"

enum link_state {
    LINK_IDLE,
    LINK_LOGGING_IN,
    LINK_STARTING_AGENT,
    LINK_AWAITING_HELLO,
    LINK_READY,
    LINK_LEAVING,
    LINK_CLOSED,
};

/* What is sent to the hosts of one platform. */
struct programs {
    const char *processor; /* as `uname -m` prints it */
    char *folder;
    struct buffer agent;
    struct buffer uploads[3]; /* for zstd, for gzip, and plain */
    struct checksum agent_checksum;
    char *agent_name;
    struct buffer probe;
};

struct link {
    enum link_state state;
    bool has_cluster_key;
    struct stream *stream;
    unsigned silent_beats;
    unsigned unheard_beats; /* since the last frame, across logins */
    unsigned retry_beat;
    bool is_away;
    double began; /* the first login */
    double first_login_seconds;
    double last_heard;
    bool has_fallen_silent;
    struct stream *spare; /* a login beside a silent stream, which it replaces if it gets through */
    struct stream *former; /* the stream that was last replaced */
    bool was_spare_refused;
    struct facts facts;

    struct buffer greeting; /* what the login printed before the agent spoke */
    struct buffer complaints;
    struct programs *programs;   /* NULL until the shell has named its platform */
    const struct buffer *upload; /* the agent, packed or plain, once the host has asked */
    size_t uploaded;
    size_t upload_count;

    struct frame_splitter inbox;
    struct task *tasks;
    uint32_t last_task_id;

    struct task *container; /* carries the frames of the agent inside */
    struct frame_splitter container_inbox;
    struct buffer container_arguments;
    bool is_entering;
    bool is_leaving_container;
    bool is_container_broken;
};

struct fleet {
    uv_loop_t loop;
    uv_timer_t ticker;
    uv_signal_t signals[3];
    struct transport *transport;
    struct findings *findings;
    struct node **nodes;
    size_t node_count;
    size_t connecting;
    size_t open_links;
    void (*ready)(struct node *, void *);
    void *ready_context;
    int signal;
    bool holds_signals;
    int held_signal;
    const char *interruption; /* what a signal does, for the user */
    bool dry_run;

    /* Silence is counted in beats of our own timer, so a stalled controller blames no host. */
    double timeout_seconds;
    double away_timeout_seconds; /* 0: see fleet_set_away_timeout */
    double agent_timeout_seconds;
    double beat_seconds;
    double last_beat;

    struct programs *programs;
    size_t platform_count;
    bool always_send_agent;
    size_t agent_bytes_sent;
    char marker[33]; /* tells the bootstrap's lines from a login's own chatter */
};

/* Opens a stream to a shell on the host. */
struct stream *node_log_in(const struct node *node, const struct stream_events *events,
                           void *context);

void node_connect(struct node *node);
void node_send(struct node *node, enum frame_type type, uint32_t id, const void *payload,
               size_t size);
void node_beat(struct node *node);

/* Asks the agent to clean up and go; the link closes when it has. */
void node_leave(struct node *node);

/* Closes at once, and ends the node's tasks as lost. */
void node_disconnect(struct node *node);

int programs_load(struct fleet *fleet, const char *agent_path, struct error *error);
void programs_release(struct fleet *fleet);

/* A line with a size, then the agent: packed if the host names "zstd" or "gzip". */
const struct buffer *programs_agent_for(struct programs *programs, const char *unpacker);

/* Sends the shell script that starts the agent, and asks for it first if the host lacks it. */
void bootstrap_start(struct node *node);

/* Takes the shell's output. Once the agent runs, the rest is in `greeting`. */
enum progress bootstrap_hear(struct node *node, const char *data, size_t size);
void bootstrap_send_more(struct node *node);
void bootstrap_blame(struct node *node, const char *what_happened);

/* Returns -1 for a frame that no agent would send. */
int tasks_take_frame(struct node *node, const struct frame *frame, bool is_contained);
void tasks_resume(struct node *node);
void tasks_lose(struct node *node);
void tasks_lose_contained(struct node *node);

/* Returns the timeout of a task that has been silent for longer than that, or 0. */
double tasks_beat(struct node *node);

/* Like node_send, for the agent in the node's container if there is one. */
void container_send(struct node *node, enum frame_type type, uint32_t id, const void *payload,
                    size_t size);
