/*
 * The agent that runs a keeper's launcher, on the host or in a container. The keeper is its
 * controller, so the launcher and its ranks end if the keeper is killed or stands still.
 */
#pragma once

#include "../support/task.h"
#include "channel.h"

struct runner_events {
    void (*output)(void *context, const char *data, size_t size);
    void (*reports)(void *context, const char *data, size_t size);
    void (*launcher_ended)(void *context, int status);
    /* The agent or its container has ended before it was told to. */
    void (*broke)(void *context);
    void *context;
};

struct runner {
    struct channel channel;
    int complaints; /* of the agent, or of the container's engine */
    size_t complaints_slot;
    uint32_t silence_seconds;
    bool has_launched;
    bool is_launcher_running;
    double stop_time; /* 0 until it is told to */
    size_t credit_owed;
    double next_ping;
};

struct container_pipes {
    int orders;
    int answers;
    int complaints;
};

/* Runs TASK_CONTAINER for as long as this process lives. The table of tasks is above us. */
typedef int container_start_f(const struct site *site, struct span arguments,
                              struct container_pipes *pipes, struct error *error);

/* `container` is TASK_CONTAINER's arguments, or empty. */
int runner_start(struct runner *runner, const struct site *site, struct span container,
                 container_start_f *start_container, uint32_t silence_seconds, struct error *error);

/* With TASK_JOB's arguments. */
void runner_launch(struct runner *runner, const char *arguments, size_t size);

/* The ranks get SIGTERM, and the launcher does not learn of their ends. */
void runner_give_notice(struct runner *runner);

void runner_stop(struct runner *runner, double now);

void runner_watch(struct runner *runner, struct polls *polls);

/* Without `has_room`, ranks that print soon wait. */
void runner_advance(struct runner *runner, const struct polls *polls, double now, bool has_room,
                    const struct runner_events *events);

static inline bool runner_is_gone(const struct runner *runner)
{
    return !runner->channel.is_open;
}
