/*
 * What the controller and nccl-agent say to each other. The agent is uploaded under its hash, so
 * both ends are always of one build and nothing here needs a version.
 *
 * The agent only multiplexes tasks. Each task is a process with an input, an output, diagnostics
 * and reports; a frame's id names its task. Neither side sends a task's bytes without credit.
 */
#pragma once

#include "common/tasks.h"

enum frame_type {
    FRAME_PING,   /* from the controller: u32 the seconds of its silence to put up with */
    FRAME_CREDIT, /* u32 bytes */

    FRAME_START, /* task_header, then that kind's arguments */
    FRAME_INPUT,
    FRAME_INPUT_END,
    FRAME_STOP,    /* end the task and all its descendants */
    FRAME_NOTICE,  /* a job's ranks get SIGTERM, and time to save their work */
    FRAME_GOODBYE, /* stop every task; then exit */

    FRAME_HELLO, /* text prefix, text home */
    FRAME_OUTPUT,
    FRAME_DIAGNOSTICS,
    FRAME_REPORT,
    FRAME_EXIT, /* u8 status, 128+n for signal n */
};

enum {
    PROTOCOL_CHUNK = 32000, /* with its header, fits one SSH packet */
    PROTOCOL_MAX_START = 4 << 20,
    PROTOCOL_MAX_MESSAGE = 256 << 20,
    PROTOCOL_INPUT_WINDOW = 2 << 20,
    PROTOCOL_OUTPUT_WINDOW = 64 << 10,
    PROTOCOL_AGENT_TIMEOUT_SECONDS = 15,
};
