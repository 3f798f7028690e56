/*
 * A running job as its hosts see it from outside: which ranks there are, whether they get on, and
 * if not, which of them the others wait for. It takes the messages of common/live.h.
 */
#pragma once

#include <jansson.h>

#include "common/frame.h"
#include "common/live.h"
#include "logs/job_model.h"
#include "logs/ras.h"

enum trouble_kind {
    TROUBLE_GPU_FAILED,
    TROUBLE_GPU_ERROR, /* that a job can outlive */
    TROUBLE_LINK_DOWN,
    TROUBLE_LINK_ERRORS,
};

struct live_host {
    const char *name;
    bool is_unreached; /* from the start, or since */
    bool has_gpus;
    bool has_idle_launcher;
    struct string_list addresses;

    unsigned rounds;     /* of samples */
    double clock_offset; /* ours less its own */
    uint32_t gpu_use;
    uint64_t fabric_sent; /* over RDMA and NVLink */
    struct string_list troubles[TROUBLE_LINK_ERRORS + 1];
};

/* A bit for each round, the latest lowest. */
typedef uint32_t round_bits;

struct live_rank {
    uint32_t number;
    struct live_host *host;
    uint32_t pid;
    uint32_t local_rank;
    uint32_t local_size;
    uint32_t age_seconds;
    uint32_t sockets;
    bool is_orphaned_fork;
    struct string_list peers;

    struct process_sample process; /* the latest of each; the texts are the next two */
    char *name;
    char *waits_in;
    struct traffic_sample traffic;
    struct file_sample files;
    struct gpu_sample gpu;
    struct cpu_sample cpu;
    round_bits ran;      /* at nearly every poll */
    round_bits slept;    /* likewise */
    round_bits helped;   /* another of its threads ran throughout */
    round_bits computed; /* mostly outside the kernel */
    round_bits halted;
    round_bits moved; /* it sent data, used its GPU, or wrote */
    unsigned moves;
    bool has_exchanged; /* more than files and output */
    uint64_t sent;
    double last_sent_at; /* on our clock */

    struct string_list stack;
    char *remark; /* from elsewhere, for the end of its description; may be NULL */
};

/* A rank that was not found. */
struct absent_rank {
    uint32_t number;
    struct live_host *host; /* NULL if that cannot be told */
    bool has_ended;         /* it is known to have run */
};

/* Why it is watched, which decides for how long. */
enum live_purpose {
    LIVE_DIAGNOSIS,
    LIVE_TIME_LIMIT,
    LIVE_ENDING, /* someone waits for it to end */
};

struct live_job {
    char *key;
    char *meeting;
    char *launcher;
    char *command;
    struct string_list names; /* the first is its id */
    uint32_t size;
    struct live_rank *ranks; /* in order */
    size_t rank_count;

    /* Once it is chosen. */
    struct live_host *hosts; /* all that were asked */
    size_t host_count;
    struct absent_rank *absent;
    size_t absent_count;
    struct string_list vacant; /* hosts that an absent rank without one may belong to */
    enum live_purpose purpose;
    unsigned stall_timeout; /* after this many seconds without progress, it has stalled */
    unsigned login_seconds; /* from the command's start until the watch began */
    struct job_model *model;
    bool has_signs; /* the model has been told what the samples show */
    bool has_nccl_progress;
    struct ras_reader *ras;
    struct buffer nccl_statuses;
    char *stack_refusal;
};

/* The jobs on some hosts. */
struct found_jobs {
    struct live_host *hosts;
    size_t host_count;
    bool is_partial; /* the cluster has more hosts */
    struct live_job *jobs;
    size_t job_count;
    struct string_list launchers; /* keys of jobs whose ranks only start others */
};

/* The caller names the hosts. They count as unreached until they have answered. */
struct found_jobs found_jobs_begin(size_t host_count, bool is_partial);
void found_jobs_take(struct found_jobs *all, size_t index, const struct buffer *answer);
void found_jobs_end(struct found_jobs *all);
void found_jobs_release(struct found_jobs *all);

/* Moves one of its jobs out, with all the hosts. */
NEVER_NULL struct live_job *found_jobs_choose(struct found_jobs *all, struct live_job *job);
void live_job_destroy(struct live_job *job); /* takes NULL */

/* Says where a rank ran that is known to have ended. */
void live_job_place_ended(const struct live_job *job, struct absent_rank *rank, const char *host);

uint32_t live_job_age(const struct live_job *job);
struct live_rank *live_job_rank(const struct live_job *job, const struct live_host *host,
                                uint32_t pid);

/* Frames of TASK_WATCH_RANKS, which arrived at `now` or NAN, and of TASK_ASK_RANKS. */
void live_job_take_sample(struct live_job *job, struct live_host *host, const struct frame *frame,
                          double now);
void live_job_take_answer(struct live_job *job, struct live_host *host, const struct frame *frame);

void live_host_add_trouble(struct live_host *host, enum trouble_kind kind, const char *text);

enum live_state {
    LIVE_UNDECIDED, /* go on watching */
    LIVE_PROGRESS,
    LIVE_PARTLY_BUSY, /* some ranks are at work, and others stand still */
    LIVE_STILL,
    LIVE_ENDED,
};

enum live_state live_job_state(const struct live_job *job);

/* Whether its ranks run, and may well be at work, though nothing was seen to come of it. */
bool live_job_may_be_at_work(const struct live_job *job);

/* For how long it has been watched. */
unsigned live_job_rounds(const struct live_job *job);

/* Whether stacks and dumps would tell anything: those of a job that moves differ by chance. */
bool live_job_is_worth_asking(const struct live_job *job);

/* Whether it has stalled past NCCL's set-up, during which a RAS query can crash it. */
bool live_job_can_take_ras(const struct live_job *job);

/* Whether the host has ranks, each of which could answer such a query. */
bool live_job_can_answer(const struct live_job *job, const struct live_host *host);

/* Whether the samples and answers so far leave no doubt of who holds it up. */
bool live_job_has_sure_culprit(struct live_job *job);

/* After the last answer. */
void live_job_conclude(struct live_job *job);

/* How to word the findings. */
struct live_report {
    enum severity severity;
    const char *occasion;  /* the message's last clause; NULL for a job that goes on */
    const char *file;      /* with every rank's state; may be NULL */
    const char *rank_logs; /* the folder with a log for each rank; may be NULL */
};

/* Returns false, with no finding, if no rank stands out. */
bool live_job_blame(const struct live_job *job, const struct live_report *report,
                    struct findings *findings);

/* All that `diagnose` finds. */
void live_job_check(const struct live_job *job, const struct live_report *report,
                    struct findings *findings);

/* "making progress: 4 ranks sent 12 MB/s", "no progress for 14 s", ... */
NEVER_NULL char *live_job_headline(const struct live_job *job);

/* The latest sample's figures, on one line. */
NEVER_NULL char *live_rank_sample(const struct live_rank *rank);

/* What its first rank does. */
NEVER_NULL char *live_job_example(const struct live_job *job);

/* A line for each rank, the stacks, and what NCCL said. The rules for logs read it. */
void live_job_describe(const struct live_job *job, struct buffer *text);

/* {"id", "names", "launcher", "command", "ranks", "hosts", "seconds"} */
json_t *live_job_listing(const struct live_job *job);

/* The same with "state", "summary", "watched_seconds" and "groups" of equal ranks. */
json_t *live_job_summary(const struct live_job *job);
