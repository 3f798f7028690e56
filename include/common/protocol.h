/*
 * What the controller and nccl-agent say to each other. The agent is uploaded under its hash, so
 * both ends are always of one build and nothing here needs a version.
 *
 * The agent only multiplexes tasks. Each task is a process with an input, an output, diagnostics
 * and reports; a frame's id names its task. Neither side sends a task's bytes without credit.
 */
#pragma once

enum frame_type {
    FRAME_PING,
    FRAME_CREDIT, /* u32 bytes */

    FRAME_START, /* u8 task_kind, then that kind's arguments */
    FRAME_INPUT,
    FRAME_INPUT_END,
    FRAME_STOP,    /* end the task and all its descendants */
    FRAME_GOODBYE, /* the same for every task; then exit */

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
    PROTOCOL_AGENT_PATIENCE_SECONDS = 15,
};

/* Each kind's arguments and output are described where it is implemented, in remote/agent/. */
enum task_kind {
    TASK_OWNER,
    TASK_CLAIM,
    TASK_LOCK,
    TASK_FACTS,
    TASK_PROBE,
    TASK_READ_ACS,
    TASK_INVENTORY,
    TASK_FIND_LIBRARIES,
    TASK_BUILD,
    TASK_PRUNE_OWN_TREES,
    TASK_LISTEN,
    TASK_CONNECT,
    TASK_AUTHORIZE,
    TASK_PROFILE,
    TASK_PLACE_FILES,
    TASK_SYNC_TREE,
    TASK_ARTIFACT_VERSIONS,
    TASK_PRUNE_ARTIFACTS,
    TASK_REMOVE_PREFIX,
    TASK_IMAGE,
    TASK_CONTAINER,
    TASK_EXEC,
    TASK_USER_EXEC, /* the same, recorded while it runs; reports what it leaves behind */
    TASK_JOB,
    TASK_INQUIRE,
    TASK_LIST_JOBS,
    TASK_KIND_COUNT,
};

/* How a built-in task ends. Its diagnostics hold the cause. */
enum task_status {
    TASK_DONE,
    TASK_FAILED,
    TASK_NO_ROOM,
    TASK_LOCKED,
};

/* A task that changes a host outputs one of these and a text for each change. */
enum change_action {
    CHANGE_ADD = '+',
    CHANGE_UPDATE = '~',
    CHANGE_REMOVE = '-',
};

enum image_action {
    IMAGE_FIND,
    IMAGE_INSTALL,
    IMAGE_REMOVE,
};

enum placed_kind {
    PLACED_FILE,
    PLACED_LINK,
    PLACED_NOTHING,
};

/* Frames inside a TASK_JOB's reports. The id is a rank, or the sender's process for a daemon. */
enum job_report {
    JOB_DAEMON_PART, /* pieces of: text host, text command */
    JOB_DAEMON_END,
    JOB_UNRECORDED, /* why the host has no record of it */
    JOB_RANK_STARTED,
    JOB_RANK_PROCESS, /* u32 the program's process id */
    JOB_RANK_OUTPUT,
    JOB_RANK_DIAGNOSTICS,
    JOB_RANK_RECORDS,
    JOB_RANK_NCCL_LOG,
    JOB_RANK_LEFTOVERS, /* as remote/agent/leftovers.h lists them */
    JOB_RANK_EXIT,      /* u8 exit status, u8 signal, u8 whether it was told to stop */
};

enum {
    JOB_RECORDS_FD = 9
};

#define JOB_FOLDER_VARIABLE "NCCL_ORCHESTRATE_JOB"
#define JOB_RSH_NAME "nccl-orchestrate-rsh"
#define JOB_RANK_NAME "nccl-orchestrate-rank"
