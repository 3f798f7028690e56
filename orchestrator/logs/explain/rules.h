/* What lines of a log mean. The table is in rules/. */
#pragma once

#include "logs/job_log.h"

/* Who is at fault. */
enum blame {
    BLAME_SPEAKER, /* the {host} or {rank} that the line names, or else whoever wrote it */
    BLAME_FIRST,   /* the same, of the first such line only */
    BLAME_PEER,    /* the {peer}; but the speaker, if it alone fails with several peers */
    BLAME_PATH,    /* the end that all failing paths share, or else all their ends */
    BLAME_FEW,     /* the speakers, if other hosts failed without saying it */
    BLAME_LONE,    /* the speaker, if no other host says it */
    BLAME_NAMED,   /* the {peer}, or else nobody */
    BLAME_NOBODY,
};

/* What the code asks for by name: a rule that an ending selects, or that a context rewords. */
enum topic {
    TOPIC_NONE,
    TOPIC_KILLED,
    TOPIC_KILLED_LATE, /* perhaps only by the launcher, clearing up */
    TOPIC_CRASHED,
    TOPIC_CRASHED_SOMEWHERE,
    TOPIC_BUS_ERROR,
    TOPIC_ABORTED,
    TOPIC_TERMINATED,
    TOPIC_TOLD_TO_END,
    TOPIC_VANISHED,
    TOPIC_LEFT,
    TOPIC_CLEARED_UP,
    TOPIC_SUMMARY,
    TOPIC_HANGUP, /* this and the next two, of the launcher itself */
    TOPIC_INTERRUPT,
    TOPIC_TERMINATION,

    TOPIC_EXCEPTION,
    TOPIC_PASSED_ON,
    TOPIC_CUT_TRACEBACK,
    TOPIC_RAY_TASK,
    TOPIC_RENDEZVOUS,
    TOPIC_TOO_MANY,
    TOPIC_KERNEL,
    TOPIC_KERNEL_TIMEOUT,
    TOPIC_WARNING,
    TOPIC_FATAL,
    TOPIC_ERROR_WORD,
    TOPIC_COMPLAINT,
    TOPIC_MENTION,
    TOPIC_LAST_WORDS,
    TOPIC_BOX,
    TOPIC_BACKTRACE,
    TOPIC_NO_ANSWER,
    TOPIC_LIBFABRIC,
    TOPIC_QUEUE_PAIR,
    TOPIC_PEER_ACCESS,
    TOPIC_CUDA_CALL,
    TOPIC_NO_CONNECTION,
    TOPIC_STORE,
    TOPIC_TIMEOUT,
    TOPIC_NO_REASON,
};

struct rule {
    enum finding_id id;
    enum weight weight;
    enum blame blame;
    const char *meaning;
    const char *fix;
    const char *own_fix; /* for a job of ours, if it differs */
    bool is_paragraph;   /* the message goes on in the next lines, which may name its host */
    bool is_ambiguous;  /* healthy jobs print it too, so it proves a failure only as an exception */
    bool is_grave;      /* it proves a failure or stall, unless the job goes on or ends well */
    bool is_general;    /* it knows only a form, so the line's subject may select another rule */
    bool is_routine;    /* an omen that healthy jobs have too, and that is no warning */
    bool is_last_word;  /* jobs go on after it, so it fails only a log that ends right there */
    bool is_info;       /* NCCL says it in INFO lines */
    bool names_signals; /* its phrases count only in a shell's report; such rules stand together */
    bool tells_ending;  /* a launcher's word, whose signal may select another rule */
    bool only_wraps;    /* another error, which may be printed before or after it */
    bool cancels;       /* what follows it is its consequence */
    bool waits;         /* for something to start; a stall if the log ends on it */
    bool needs_rank;    /* launchers say it too, so `sign` holds only for a rank's line */
    enum sign sign;     /* of whoever says it; 0: none */
    enum topic topic;
    const char *const *phrases; /* see ../phrases.h; ends with NULL */
};

/* NULL past the last. A line belongs to the first rule that has a phrase of it. */
const struct rule *log_rule(size_t index);

#define PHRASES(...) .phrases = ((const char *const[]){__VA_ARGS__, NULL})
#define NO_PHRASES .phrases = ((const char *const[]){NULL})

/* The table, in sections. Each ends with a rule whose `phrases` is NULL. */
extern const struct rule rules_of_launch[];
extern const struct rule rules_of_program[];
extern const struct rule rules_of_host[];
extern const struct rule rules_of_network[];
extern const struct rule rules_of_ending[];
extern const struct rule rules_of_waiting[];
extern const struct rule rules_of_last_resort[];

/* For the lines of general rules. They lack weights, and ambiguous ones have common words. */
extern const struct rule rules_of_subjects[];

/* What the rest of the logs tells of a job. */
enum context {
    CONTEXT_EFA = 1 << 0,
    CONTEXT_INFINIBAND = 1 << 1, /* and no RoCE */
    CONTEXT_IN_SHM = 1 << 2,     /* NCCL failed in its shared-memory transport */
    CONTEXT_ONE_HOST = 1 << 3,
    CONTEXT_HAS_INFO = 1 << 4,
    CONTEXT_HAD_WORKED = 1 << 5,
    CONTEXT_ALL_WAIT = 1 << 6,
    CONTEXT_MIXED = 1 << 7,    /* InfiniBand and RoCE ports */
    CONTEXT_AT_START = 1 << 8, /* of a group's collectives */
};

/* The rule, with the finding and the fix that suit these contexts. */
struct rule rule_in_context(const struct rule *rule, unsigned contexts);

#define ASK_FOR_INFO "run it again with `NCCL_DEBUG=INFO`, and keep the output of every rank"
#define READ_AROUND "read the lines around that one"
#define FIRST_ERROR "the job failed for an unknown reason; its first error"
#define LACKS_CAUSE "the job failed, and the log lacks the cause"
#define RAISED_AN_EXCEPTION "the program raised an exception"
#define READ_TRACEBACK                                                                             \
    "read its traceback with `grep -B 30 Error LOG`; the fault is the program's, and not NCCL's"
#define WAITED_IN_VAIN "a process gave up waiting"
#define SEE_STACKS "see what the ranks do with `py-spy dump --pid PID`"
#define WHO_SENT_IT                                                                                \
    "look for who sent it: a user, a time limit, or an eviction, which `sacct` or `kubectl get "   \
    "events` shows"
#define PORT_TAKEN "the job's port is taken"
#define FREE_PORT "end what `ss -ltnp` shows on that port, or choose another --master-port"
#define CANNOT_PIN "RDMA cannot set up its memory, most often for the limit on pinning"
#define RAISE_MEMLOCK                                                                              \
    "sudo sh -c '" MEMLOCK_COMMAND "' # and log in again; give a container --ulimit memlock=-1"
#define TOPOLOGY_FIX                                                                               \
    "compare `nvidia-smi topo -m` and NCCL_TOPO_FILE between the hosts; "                          \
    "`NCCL_TOPO_DUMP_FILE=topo.xml` shows what NCCL sees; try a newer NCCL"
#define EFA_SILENT                                                                                 \
    "packets over EFA get no answer, most often because the security group lacks a rule to and "   \
    "from itself"
#define EFA_FIX                                                                                    \
    "allow all traffic to and from the hosts' own security group, and keep them in one subnet; "   \
    "`fi_pingpong -p efa` tests a pair"
