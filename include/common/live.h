/*
 * Looking at a running job from outside: the messages of TASK_FIND_RANKS, TASK_WATCH_RANKS and
 * TASK_ASK_RANKS. A rank is known by the first of its processes; the others descend from that.
 */
#pragma once

#include "common/message.h"

/* A rank's first process, in a job of `size` ranks. */
struct known_rank {
    uint32_t rank;
    uint32_t size;
    uint32_t pid;
};
MESSAGE(known_rank, rank, size, pid);

struct find_request {
    bool finds_all; /* else a known_rank follows for each rank to describe */
};
MESSAGE(find_request, finds_all);

/* TASK_FIND_RANKS gives this, and then a rank_identity and a rank_process for each rank. */
struct rank_host {
    struct string_list addresses;
    bool has_gpus;
    bool has_idle_launcher; /* a torchrun without workers */
};
MESSAGE(rank_host, addresses, has_gpus, has_idle_launcher);

struct rank_identity {
    const char *launcher;
    const char *job;          /* the same for all ranks of a job, but perhaps for another job too */
    const char *meeting;      /* where it met the others; hosts may spell that differently */
    struct string_list names; /* that the user may call the job by, the best first */
    uint32_t rank;
    uint32_t size;
    uint32_t local_rank;
    uint32_t local_size; /* how many ranks its host should have, or 0 */
};
MESSAGE(rank_identity, launcher, job, meeting, names, rank, size, local_rank, local_size);

struct rank_process {
    uint32_t pid;
    uint32_t age_seconds;
    uint32_t connections;
    bool is_orphaned_fork; /* such as a data loader's worker whose rank has died */
    const char *command;
    const char *outer_job;    /* that its launcher is a rank of, or "" */
    struct string_list peers; /* some addresses that it is or was connected to */
};
MESSAGE(rank_process, pid, age_seconds, connections, is_orphaned_fork, command, outer_job, peers);

/* A known_rank follows for each rank to watch. */
struct watch_request {
    struct span probe; /* nccl-probe; without it, the GPUs go unseen */
};
MESSAGE(watch_request, probe);

/* The frames of TASK_WATCH_RANKS, about once a second. The id is a rank's process id, or 0. */
enum watch_frame {
    WATCH_RANK,     /* process_sample, traffic_sample, file_sample, gpu_sample, cpu_sample */
    WATCH_TROUBLE,  /* link_trouble */
    WATCH_GPU_LOST, /* the id is its index */
    WATCH_HOST,     /* host_sample, which ends a round */
};

enum comm_library {
    LIBRARY_UNKNOWN,
    LIBRARY_NCCL,
    LIBRARY_GLOO,
    LIBRARY_MPI,
};

enum {
    DEFAULT_STALL_SECONDS = 10, /* without progress, after which a job has stalled */
    POLLS_A_SAMPLE = 5,
    NOT_KNOWN = INT32_MAX,
};

/* Of the rank's process that is halted, or else of the one that talks to the other ranks. */
struct process_sample {
    uint32_t pid;
    uint8_t state;             /* T or D if it was so throughout, X if it is gone, and else S */
    uint8_t running;           /* at how many polls its main thread was */
    uint32_t spinning_threads; /* besides that one */
    enum comm_library library;
    bool uses_rdma;
    const char *name;
    const char *waits_in; /* a function of the kernel, or "" */
};
MESSAGE(process_sample, pid, state, running, spinning_threads, library, uses_rdma, name, waits_in);

/* Bytes are those of this round, unless said otherwise. Heartbeats do not count. */
struct traffic_sample {
    uint32_t connections; /* to other ranks; NOT_KNOWN if the kernel does not tell */
    uint64_t sent;
    uint64_t ever_sent;
    uint32_t silent_milliseconds;  /* since it last sent */
    struct string_list unanswered; /* addresses to which it sends again and again */
};
MESSAGE(traffic_sample, connections, sent, ever_sent, silent_milliseconds, unanswered);

/* Files, pipes and terminals, likewise. */
struct file_sample {
    uint64_t main_written; /* by the main thread; the others are of all its processes */
    uint64_t written;
    uint64_t read;
    bool has_ever_written;
};
MESSAGE(file_sample, main_written, written, read, has_ever_written);

/* Of a GPU that the rank has to itself. */
struct gpu_sample {
    uint32_t index; /* NOT_KNOWN if it has none */
    uint32_t use;   /* these two in percent of the time */
    uint32_t memory_use;
    uint32_t watts;
    uint32_t watt_limit; /* 0: neither is known */
};
MESSAGE(gpu_sample, index, use, memory_use, watts, watt_limit);

/* Clock ticks of this round. A sample that a keeper has stored may end before them. */
struct cpu_sample {
    uint64_t user;
    uint64_t kernel;
};
MESSAGE(cpu_sample, user, kernel);

struct link_trouble {
    bool is_down; /* else it only counts errors */
    const char *text;
};
MESSAGE(link_trouble, is_down, text);

struct host_sample {
    uint64_t taken_at; /* these two in milliseconds, on its own clock */
    uint64_t sent_at;
    uint64_t rdma_sent;
    uint64_t nvlink_sent;
    uint32_t gpu_use; /* of the busiest, or NOT_KNOWN */
};
MESSAGE(host_sample, taken_at, sent_at, rdma_sent, nvlink_sent, gpu_use);

/* A known_rank follows for each rank to ask. */
struct ask_request {
    bool for_stacks;
    uint32_t max_dump_size; /* 0: no dumps */
    bool for_kernel_log;
    bool for_nccl_status;
};
MESSAGE(ask_request, for_stacks, max_dump_size, for_kernel_log, for_nccl_status);

/* The frames of TASK_ASK_RANKS. The id is a rank's process id, or 0. */
enum ask_frame {
    ASK_STACK = WATCH_HOST + 1, /* a line for each Python frame, the innermost first */
    ASK_STACK_REFUSED,          /* what py-spy said */
    ASK_DUMP,
    ASK_KERNEL_LOG, /* facts */
    ASK_NCCL_STATUS,
    FOUND_RANKS, /* TASK_FIND_RANKS' output, as the first frame of TASK_READ_LAST_SAMPLES */
};
