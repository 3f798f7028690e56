/*
 * What the controller and a launch's keepers say to each other. A keeper is the process that holds
 * one host's share of a launch. It depends on no connection, and listens on a local socket.
 *
 * A later version meets the keepers and the records of an earlier one, so the first two orders, the
 * socket's name and the files below must stay as they are.
 */
#pragma once

#include "common/message.h"

/* PREFIX/jobs/ID/HOST/ holds the record, the logs and the flight recorder's dumps. */
#define JOBS_FOLDER "jobs"
#define JOB_DUMP_START "flight-recorder.rank"
#define JOB_LAST_WORDS_START ".last-words." /* hidden, since the log has them too */

/*
 * Lines of JSON: the controller's heading, then an object for each "event".
 *
 *   start     "rank"
 *   exit      "rank", "status", "signal", "told", "ms" on the wall clock
 *   launcher  "status" of mpirun or of its daemon
 *   ending    "how", and "host": the place of the one to blame, or -1
 *   lost      "host"
 *   overdue   "ranks" that `stop` killed here, since their time for a checkpoint was up
 *   gone      "ms"; nothing of the job runs here any more
 */
#define JOB_RECORD_FILE "record"

enum kept_ending {
    KEPT_RUNNING,
    KEPT_SUCCEEDED,
    KEPT_FAILED,
    KEPT_DAEMON_FAILED,
    KEPT_CONTAINER_FAILED,
    KEPT_TIMED_OUT,
    KEPT_NEVER_STARTED,
    KEPT_STOPPED,
    KEPT_INTERRUPTED,  /* the controller got a signal */
    KEPT_DISCONNECTED, /* it died, or its agent did */
    KEPT_ABANDONED,    /* it was silent for too long */
    KEPT_HOST_LOST,
    KEPT_ENDING_COUNT,
};

static inline const char *kept_ending_name(enum kept_ending ending)
{
    static const char *const names[KEPT_ENDING_COUNT] = {
        "running",          "succeeded",    "failed",        "daemon-failed",
        "container-failed", "timed-out",    "never-started", "stopped",
        "interrupted",      "disconnected", "abandoned",     "host-lost"};
    return names[ending];
}

#define NO_HOST UINT32_MAX

/* TASK_START_KEEPER's arguments are these three, and a watch_request for its last samples. */
struct keeper_request {
    const char *id;
    const char *heading;
    uint32_t place; /* among the job's hosts; the first is the hub */
    uint32_t host_count;
    uint32_t rank_count;
    uint32_t own_rank_count;
    bool will_detach;
    struct span container; /* a container_request, or empty */
};
MESSAGE(keeper_request, id, heading, place, host_count, rank_count, own_rank_count, will_detach,
        container);

struct keeper_limits {
    uint32_t controller_silence_seconds;
    uint32_t peer_silence_seconds;
    uint64_t job_ms; /* 0: none */
    bool is_relayed; /* see struct stream_login */
};
MESSAGE(keeper_limits, controller_silence_seconds, peer_silence_seconds, job_ms, is_relayed);

struct keeper_hub {
    const char *address;
    uint32_t port; /* 0 for the hub itself */
    const char *token;
};
MESSAGE(keeper_hub, address, port, token);

/* Frames to a keeper. */
enum keeper_order {
    ORDER_SEND_RECORD, /* answered by one frame that holds it */
    ORDER_STOP,        /* its id is the seconds for a checkpoint */
    ORDER_ATTACH,      /* u64 how many bytes of news the controller has; the rest follows */
    ORDER_SEEN,        /* the same, as a sign of life */
    ORDER_PATH_DOWN,   /* the connection's end will not mean that the controller has died */
    ORDER_LAUNCH,      /* TASK_JOB's arguments */
    ORDER_DETACH,
    ORDER_END, /* u8 kept_ending; its id is the host to blame */
};

/* Frames to the attached controller. They are kept until it has seen them. */
enum keeper_news {
    NEWS_PORTS,           /* keeper_ports, from the hub */
    NEWS_REPORTS,         /* TASK_JOB's */
    NEWS_LAUNCHER_OUTPUT, /* likewise */
    NEWS_EVENT,           /* a line of the record */
    NEWS_LAST,            /* the job is gone from this host, or detached */
};

struct keeper_ports {
    uint32_t hub;
    uint32_t master; /* these two were free */
    uint32_t coordinator;
};
MESSAGE(keeper_ports, hub, master, coordinator);

/* Follows a rank_request, for a user's job. */
struct rank_setup {
    struct environment identity;
    struct environment defaults; /* each unless the login or the user has its own */
    const char *folder;          /* to start in, or "" */
    bool drops_binding;
};
MESSAGE(rank_setup, identity, defaults, folder, drops_binding);

struct kept_job {
    const char *id;
    bool has_keeper;
    const char *record;
};
MESSAGE(kept_job, id, has_keeper, record);

struct stop_request {
    const char *id;
    uint32_t seconds; /* for a checkpoint */
};
MESSAGE(stop_request, id, seconds);

/* A log_piece without data follows for each log that the controller has read a part of. */
struct log_request {
    const char *id;
    struct string_list patterns; /* of the logs' names */
    uint32_t last_lines;         /* of each other log; or ALL_LINES */
    bool follows;
};
MESSAGE(log_request, id, patterns, last_lines, follows);

#define ALL_LINES UINT32_MAX

struct log_piece {
    const char *name;
    uint64_t offset; /* in all that was written to the log, kept or not */
    struct span data;
};
MESSAGE(log_piece, name, offset, data);
