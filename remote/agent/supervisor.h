/*
 * A task that starts processes runs under a supervisor: a subreaper that ends them all when the
 * task ends or its lifeline closes. The lifeline closes also if the agent is killed.
 */
#pragma once

#include <sys/types.h>

#include "support/task.h"

enum task_channel {
    CHANNEL_OUTPUT,
    CHANNEL_DIAGNOSTICS,
    CHANNEL_REPORTS,
    CHANNEL_COUNT,
};

/* The agent's ends, all non-blocking. */
struct supervisor {
    pid_t pid;
    int lifeline; /* shut it for writing to stop the task; it reads EOF once all have ended */
    int input;
    int channels[CHANNEL_COUNT];
    int notice; /* of a job, else -1: see job_notice_open */
};

/* `request` is a FRAME_START's payload. */
int supervisor_start(const struct site *site, struct wire_reader request,
                     struct supervisor *supervisor, struct error *error);

/* Runs a task in this process, and exits with its status. */
_Noreturn void task_run(enum task_kind kind, struct task_call *call);
