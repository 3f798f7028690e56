/*
 * The tasks, with their arguments and output. Where "->" names no output, or ends in "changes", a
 * `struct change` follows for each thing that the task changed, or in a dry run would change.
 */
#pragma once

#include "common/message.h"

enum task_kind {
    TASK_OWNER,             /* the cluster's name -> owner_reply */
    TASK_CLAIM,             /* claim_request */
    TASK_LOCK,              /* who asks -> a byte once it is locked; holds until its input ends */
    TASK_FACTS,             /* an environment -> facts, as pairs of texts */
    TASK_PROBE,             /* probe_request -> facts */
    TASK_BURN,              /* burn_request -> a newline; when its input ends, common/burn.h */
    TASK_READ_ACS,          /* a list of bridges' addresses -> facts */
    TASK_ASK_VERBS,         /* verbs_request -> facts */
    TASK_SEND_RDMA,         /* verbs_request; its input and output are in common/verbs.h */
    TASK_INVENTORY,         /* inventory_request, program_request... -> software_facts, facts */
    TASK_FIND_LIBRARIES,    /* an environment, library_request... -> u8 library_presence... */
    TASK_BUILD,             /* build_request -> a frame with a manifest, then its files' bytes */
    TASK_PRUNE_OWN_TREES,   /* a list of our own trees that the host uses */
    TASK_LISTEN,            /* a token -> u32 port at once; listens until its input ends */
    TASK_CONNECT,           /* connect_request, connect_peer... -> connect_reply... */
    TASK_AUTHORIZE,         /* authorize_request -> why the lines cannot be written, changes */
    TASK_PROFILE,           /* profile_request */
    TASK_PLACE_FILES,       /* placed_file... */
    TASK_SYNC_TREE,         /* sync_request; its input and output are in common/sync.h */
    TASK_ARTIFACT_VERSIONS, /* version_request... -> each one's digest, or "" if it is absent */
    TASK_PRUNE_ARTIFACTS,   /* a list of the artifacts to keep */
    TASK_REMOVE_PREFIX,     /* a list of the hosts that stay -> removal_reply, changes */
    TASK_IMAGE,             /* image_request -> image_reply, changes */
    TASK_REMOVE_IMAGE,      /* -> why it stays or "", changes */
    TASK_CONTAINER,         /* container_request; carries the frames of the agent inside */
    TASK_EXEC,              /* exec_request -> the command's own output */
    TASK_USER_EXEC,         /* job_identity, exec_request -> the same; reports leftover... */
    TASK_JOB,               /* job_identity, job_request, rank_request -> see job_report */
    TASK_FIND_RANKS,        /* find_request, known_rank... -> common/live.h */
    TASK_WATCH_RANKS,       /* watch_request, known_rank... -> frames, for ever */
    TASK_ASK_RANKS,         /* ask_request, known_rank... -> frames */
    TASK_LIST_JOBS,         /* list_jobs_request -> listed_job... */
    TASK_START_KEEPER,      /* see common/keeper.h for this and the next four */
    TASK_LINK_KEEPER,       /* a job's id; as the one before, it carries orders and news */
    TASK_READ_LAST_SAMPLES, /* a job's id -> frames, see common/live.h */
    TASK_SURVEY_JOBS,       /* a job's id, or "" for all -> kept_job... */
    TASK_READ_LOGS,         /* log_request, log_piece... -> frames with a log_piece each */
    TASK_STOP_JOB,          /* stop_request; ends when the job has */
    TASK_COLLECT,           /* collect_request; its input and output are in common/collect.h */
    TASK_KIND_COUNT,
};

/* A FRAME_START holds this, then that kind's arguments. */
struct task_header {
    enum task_kind kind;
    bool dry_run;
};
MESSAGE(task_header, kind, dry_run);

/* How a built-in task ends. Its diagnostics hold the cause. */
enum task_status {
    TASK_DONE,
    TASK_FAILED,
    TASK_NO_ROOM,
    TASK_LOCKED,
};

enum change_action {
    CHANGE_ADD = '+',
    CHANGE_UPDATE = '~',
    CHANGE_REMOVE = '-',
    /* Tasks on trees also send these, which become findings. */
    NOTICE_FILE_KEPT = 'k',
    NOTICE_IN_USE = 'u',
};

struct change {
    enum change_action action;
    const char *what;
};
MESSAGE(change, action, what);

/* The prefix and the home */

struct owner_reply {
    const char *home_id; /* see common/owner.h */
    const char *record;  /* the text of OWNER_FILE */
    bool is_deployed;
    const char *key_lines; /* this cluster's, of authorized_keys */
};
MESSAGE(owner_reply, home_id, record, is_deployed, key_lines);

struct claim_request {
    const char *agent_name; /* to keep the agent under; "" if it is kept already */
    bool only_checks;
};
MESSAGE(claim_request, agent_name, only_checks);

struct authorize_request {
    const char *cluster_name;
    const char *description;
    struct string_list lines;
    struct string_list outdated; /* texts that identify our lines to remove; "" for all */
    bool only_replaces;
};
MESSAGE(authorize_request, cluster_name, description, lines, outdated, only_replaces);

struct profile_request {
    const char *cluster_name;
    bool loads_env;
};
MESSAGE(profile_request, cluster_name, loads_env);

enum placed_kind {
    PLACED_FILE,
    PLACED_LINK,
    PLACED_NOTHING,
};

struct placed_file {
    const char *description; /* "": the change is not listed */
    const char *path;        /* under the prefix */
    enum placed_kind kind;
    const char *text; /* or a link's target */
};
MESSAGE(placed_file, description, path, kind, text);

struct removal_reply {
    struct string_list sharing; /* hosts that stay and use the prefix: only this one's part goes */
    struct string_list spared;  /* files that are not ours */
};
MESSAGE(removal_reply, sharing, spared);

/* Hardware and network */

struct probe_request {
    struct environment environment;
    struct span program;     /* nccl-probe */
    uint8_t gpu_count;       /* to exercise; 0: only ask the driver */
    struct string_list busy; /* the addresses of GPUs to leave alone */
};
MESSAGE(probe_request, environment, program, gpu_count, busy);

struct burn_request {
    struct environment environment;
    struct span program; /* nccl-burn */
    struct string_list words;
};
MESSAGE(burn_request, environment, program, words);

struct verbs_request {
    struct environment environment;
    struct span program;      /* nccl-verbs */
    struct string_list words; /* its command line, for sending */
};
MESSAGE(verbs_request, environment, program, words);

struct connect_request {
    uint32_t milliseconds;
    bool with_full_packet;
};
MESSAGE(connect_request, milliseconds, with_full_packet);

struct connect_peer {
    const char *address;
    uint32_t port;
    const char *token;
};
MESSAGE(connect_peer, address, port, token);

struct connect_reply {
    const char *failure; /* "" if the peer was reached */
    bool lost_full_packet;
};
MESSAGE(connect_reply, failure, lost_full_packet);

/* Software */

struct inventory_request {
    struct environment environment;
    struct environment ranks;
    const char *mpi_home; /* these two: the one home to look in, or "" */
    const char *nccl_home;
    bool verify;
    bool with_gpus;
    bool is_deployed; /* describe the NCCL that is deployed, not the host's own */
};
MESSAGE(inventory_request, environment, ranks, mpi_home, nccl_home, verify, with_gpus, is_deployed);

struct program_request {
    uint32_t run;
    const char *path;
    struct environment environment;
};
MESSAGE(program_request, run, path, environment);

struct library_request {
    const char *name;
    struct string_list versions; /* that it must define */
    struct string_list folders;  /* to look in too */
};
MESSAGE(library_request, name, versions, folders);

struct build_request {
    struct environment environment;
    const char *source; /* under the prefix */
    const char *command;
};
MESSAGE(build_request, environment, source, command);

struct sync_request {
    const char *description;
    const char *store_name;
    struct digest digest;
    bool verify;
    bool only_asks; /* as in a dry run */
};
MESSAGE(sync_request, description, store_name, digest, verify, only_asks);

struct version_request {
    const char *artifact;
    bool reads_files; /* rather than the record of what the last deploy wrote */
};
MESSAGE(version_request, artifact, reads_files);

/* Containers */

struct image_request {
    const char *engine; /* "": whichever the host has */
    const char *image;  /* a name, or an archive's absolute path */
    bool may_install;
};
MESSAGE(image_request, engine, image, may_install);

struct image_reply {
    const char *engine;
    bool is_rootless_docker;
    bool lacks_host_network;
    const char *id; /* "" if the host lacks the image */
};
MESSAGE(image_reply, engine, is_rootless_docker, lacks_host_network, id);

struct container_request {
    const char *engine;
    bool is_rootless_docker;
    const char *image_id;
    const char *agent_name;         /* "" if the agent was not kept */
    struct string_list options;     /* the user's, for `run` */
    struct environment environment; /* the cluster file's */
    bool is_slurm_step;
};
MESSAGE(container_request, engine, is_rootless_docker, image_id, agent_name, options, environment,
        is_slurm_step);

/* Commands and jobs */

struct job_identity {
    const char *id; /* "": the host keeps no record */
    const char *description;
    bool detaches; /* as Open MPI's daemons do: it runs until its descendants end */
};
MESSAGE(job_identity, id, description, detaches);

struct list_jobs_request {
    bool with_sharing_hosts; /* those that share the prefix */
};
MESSAGE(list_jobs_request, with_sharing_hosts);

struct listed_job {
    const char *id;
    const char *host;
    const char *description;
};
MESSAGE(listed_job, id, host, description);

struct exec_request {
    struct environment environment;
    struct string_list words;
};
MESSAGE(exec_request, environment, words);

/* For mpirun or one of its daemons. */
struct job_request {
    struct environment launcher;
    struct string_list words;
    const char *hostfile;
    struct environment ranks;
    uint32_t rank_count; /* on all hosts */
};
MESSAGE(job_request, launcher, words, hostfile, ranks, rank_count);

struct rank_request {
    struct string_list words;
    bool starts_in_home;
    bool keeps_nccl_log;
    bool reads_input;
    bool pins_versions; /* a deploy may switch them while it runs */
};
MESSAGE(rank_request, words, starts_in_home, keeps_nccl_log, reads_input, pins_versions);

/* Frames inside a TASK_JOB's reports. The id is a rank, or the sender's process for a daemon. */
enum job_report {
    JOB_DAEMON_PART, /* pieces of a daemon_launch */
    JOB_DAEMON_END,
    JOB_UNRECORDED, /* why the host has no record of it */
    JOB_RANK_STARTED,
    JOB_RANK_PROCESS, /* u32 the program's process id, once it has been loaded */
    JOB_RANK_OUTPUT,
    JOB_RANK_DIAGNOSTICS,
    JOB_RANK_RECORDS,
    JOB_RANK_NCCL_LOG,
    JOB_RANK_LEFTOVERS, /* leftover... */
    JOB_RANK_EXIT,      /* rank_exit */
};

struct daemon_launch {
    const char *host;
    const char *command;
};
MESSAGE(daemon_launch, host, command);

/* A process that a command left running. */
struct leftover {
    const char *name;
    bool ignores_hangup;
};
MESSAGE(leftover, name, ignores_hangup);

struct rank_exit {
    uint8_t status;
    uint8_t signal;
    bool told_to_stop;
};
MESSAGE(rank_exit, status, signal, told_to_stop);

enum {
    JOB_RECORDS_FD = 9
};

#define JOB_FOLDER_VARIABLE "NCCL_ORCHESTRATE_JOB"
#define JOB_RSH_NAME "nccl-orchestrate-rsh"
#define JOB_RANK_NAME "nccl-orchestrate-rank"
