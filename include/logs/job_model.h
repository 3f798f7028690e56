/*
 * One job: each rank's host, what was seen of it and when, how far it got in each group's
 * collectives, and how it ended. Logs, flight-recorder dumps, RAS replies and live samples feed it,
 * in any order. It copies the texts that it is given, and drops what is past its limits.
 */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "model/findings.h"

/* A rank, else a process, else all that runs on a host, else the job as a whole. */
struct who {
    int rank;         /* or -1 */
    const char *host; /* a name or an address, or NULL */
    uint32_t pid;     /* or 0 */
};

#define WHOLE_JOB ((struct who){.rank = -1})

enum sign {
    /* That it holds up the job, the surest first. The model finds those with a star by itself. */
    SIGN_STOPPED, /* by a signal or a debugger */
    SIGN_GONE,
    SIGN_GPU_FAULT,
    SIGN_IN_KERNEL,
    SIGN_DIVERGED,     /* * in another operation or size than the rest */
    SIGN_UNRESPONSIVE, /* to NCCL's RAS */
    SIGN_UNREACHED,    /* its host did not answer */
    SIGN_LEFT,         /* * ended without an error while the others went on */
    SIGN_LINK_DOWN,
    SIGN_BEHIND, /* * never joined what the others wait in */
    SIGN_AHEAD,  /* * waits in what the others never called */
    /* From here on, a sign counts only in a job that is known to stand still. */
    SIGN_FROZEN,    /* its own watchdog says so */
    SIGN_LAGGING,   /* behind or ahead in one RAS reply, as a healthy rank can be */
    SIGN_ASLEEP,    /* outside the collective that the others are in */
    SIGN_SPINNING,  /* likewise */
    SIGN_SILENT,    /* * does not wait, or says nothing, where the others do */
    SIGN_STUCK,     /* * has not finished what the others have */
    SIGN_ELSEWHERE, /* * waits at another place than the rest */
    SIGN_NONE,

    /* What the model compares. */
    SIGN_PRESENT,  /* its output is at hand, even if that is empty */
    SIGN_STARTING, /* began NCCL's set-up; clears an earlier end */
    SIGN_PROGRESS,
    SIGN_HEARD,   /* told where it stands, when the job was in trouble */
    SIGN_IDLE,    /* has nothing unfinished in any group */
    SIGN_WAITING, /* for other ranks */
    SIGN_TIMED_OUT,
    SIGN_LOST_PEER,
    SIGN_FINISHED, /* in good order */
    SIGN_EXITED,   /* by its own will, well or not */
    SIGN_ENDED,    /* badly, says its launcher */
    SIGN_FAILED,   /* for a reason of its own */
    SIGN_DOUBT,    /* something odd, that no progress followed */
    SIGN_COUNT,
};

/* How far a rank got in the collectives of one group, by their sequence numbers. */
struct position {
    const char *group; /* as messages call it; not shown if it starts with '#' */
    int64_t enqueued;
    int64_t completed;
};

/* Calls of this group, all with one number, are the functions in which ranks wait. */
#define GROUP_OF_STACKS "#stacks"

struct call {
    const char *group;
    int64_t sequence;
    const char *operation; /* with its size, where all ranks must agree on that */
    bool is_finished;
};

enum sender {
    SENDER_UNKNOWN,
    SENDER_ITSELF, /* an exit, an abort or a crash */
    SENDER_KERNEL, /* for lack of memory */
    SENDER_LAUNCHER,
    SENDER_SCHEDULER,
    SENDER_OUTSIDE, /* a user, or a terminal that closed */
};

/* How a process ended, whichever launcher told. */
struct ending {
    const char *launcher; /* a literal */
    struct who who;
    bool is_of_launcher; /* the signal went to the launcher itself */
    int status;          /* 0 with a signal; -1: it failed, and the launcher does not say how */
    int signal;
    enum sender sender;
    double time;
};

struct job_model;

NEVER_NULL struct job_model *job_model_create(void);
void job_model_destroy(struct job_model *job);

/* The job has at least this many ranks. */
void job_model_set_size(struct job_model *job, size_t ranks);

/* For a feeder that may not have heard every rank: none is then named as SIGN_SILENT. */
void job_model_allow_silence(struct job_model *job);

/* Says for sure where a rank runs. */
void job_model_place(struct job_model *job, struct who who);

/* Another name or an address of a host, as NCCL's RAS gives them. */
void job_model_add_alias(struct job_model *job, const char *alias, const char *host);

/* `time` is in seconds on any one clock, or 0. `evidence` is shown as it is, and may be NULL. */
void job_model_note(struct job_model *job, struct who who, enum sign sign, double time,
                    const char *evidence);
void job_model_reach(struct job_model *job, int rank, const struct position *position);
void job_model_call(struct job_model *job, int rank, const struct call *call);
void job_model_end(struct job_model *job, const struct ending *ending);

/* The ranks with the job's surest sign. */
struct holdup {
    enum sign sign; /* SIGN_NONE: no rank stands out */
    enum finding_id id;
    struct who *suspects; /* their hosts' names belong to the model */
    size_t count;
    bool is_tie;    /* as many ranks are on each side, and `text` says so */
    char *text;     /* "rank 3 never joined operation 7711, in which ranks 0-2 wait" */
    char *evidence; /* or NULL */
};

struct holdup job_model_compare(const struct job_model *job);
void holdup_release(struct holdup *holdup);

/* Adds its finding, on the suspects' hosts. With a NULL `fix`, the sign chooses one. */
void holdup_report(const struct holdup *holdup, enum severity severity, const char *fix,
                   struct findings *findings);

enum job_state {
    JOB_STATE_UNKNOWN,
    JOB_STATE_ENDED_WELL,
    JOB_STATE_AT_WORK,
    JOB_STATE_STALLED,
    JOB_STATE_FAILED,
};

/* The outcome, whatever its cause. */
enum job_state job_model_state(const struct job_model *job);

/* "unknown", "ended-well", "at-work", "stalled" or "failed". */
const char *job_state_name(enum job_state state);

/* [{"launcher", "rank", "host", "pid", "status", "signal", "sender"}], the earliest first. */
json_t *job_model_endings(const struct job_model *job);
