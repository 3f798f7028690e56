/*
 * The tasks. Each runs in a process of its own, so it may block, and it leaves its memory to exit.
 * It reads its input from descriptor 0; `output` is sent once it has returned 0.
 */
#pragma once

#include "common/environment.h"
#include "common/error.h"
#include "common/protocol.h"
#include "common/wire.h"

enum {
    REPORT_FD = 3
};

/* Where this agent works. */
struct site {
    const char *prefix;    /* absolute */
    const char *host_name; /* as the cluster file has it */
    const char *home;
    bool is_container;
};

/* A job's temporary folders, which its supervisor removes. */
struct job_folders {
    char *files;
    char *shared_memory; /* NULL where /dev/shm is not writable */
};

struct task_call {
    const struct site *site;
    const struct job_folders *folders;
    bool dry_run;
    struct wire_reader arguments;
    struct buffer output;
    enum task_status failure; /* the exit status if the task returns -1 */
};

typedef int task_f(struct task_call *call, struct error *error);

task_f task_owner, task_claim, task_lock, task_remove_prefix;
task_f task_facts, task_listen, task_connect;
task_f task_probe, task_burn, task_read_acs;
task_f task_ask_verbs, task_send_rdma;
task_f task_inventory, task_find_libraries, task_build, task_prune_own_trees;
task_f task_authorize, task_profile, task_place_files;
task_f task_sync_tree, task_artifact_versions, task_prune_artifacts;
task_f task_find_ranks, task_watch_ranks, task_ask_ranks, task_read_last_samples;
task_f task_image, task_remove_image, task_container;
task_f task_exec, task_job, task_list_jobs;
task_f task_link_keeper, task_survey_jobs, task_read_logs, task_stop_job, task_collect;

PRINTF_LIKE(3)
void task_change(struct task_call *call, enum change_action action, const char *format, ...);

/* Tells the controller that slow work is still moving. Cheap enough to call for every block. */
void task_still_working(void);

/* The login's variables with `environment` applied. */
struct string_list login_variables(const struct environment *environment);
