/* The inside of a job_log: what its lines showed, kept small. */
#pragma once

#include "../job_model/inside.h"
#include "common/buffer.h"
#include "phrases.h"
#include "rules.h"

enum {
    MAX_PARAGRAPH = 1500, /* bytes that are kept of one message */
};

/* What ranks should agree on. */
enum trait {
    TRAIT_VERSION,
    TRAIT_DRIVER,
    TRAIT_NETWORK,
    TRAIT_PLUGIN,
    TRAIT_HCAS,
    TRAIT_GPUDIRECT,
    TRAIT_INTERFACE,
    TRAIT_PATHS,
    TRAIT_SETTINGS,
    TRAIT_COUNT,
};

/* How NCCL set up the ranks of one host. */
struct host_setup {
    struct string_list traits[TRAIT_COUNT]; /* the distinct values of its ranks */
    char *address;                          /* that NCCL gave its peers */
    bool began_setup;
    bool ended_setup;
};

/* Who wrote a rule's line, or whom it is about. */
struct witness {
    int host;
    int rank;
    int peer;
    const struct log_source *source;
};

/* How surely a line shows that the job failed. */
enum proof {
    PROOF_NONE,
    PROOF_UNLESS_ENDED_WELL, /* as NCCL's warnings, which range from a remark to a fatal error */
    PROOF_FAILURE,
};

/* The lines of one rule. */
struct sighting {
    const struct rule *rule;
    uint64_t order; /* of the first, among all lines; 0: none */
    char *evidence;
    char *place;      /* "FILE:LINE", or NULL */
    enum proof proof; /* the strongest among them */
    struct witness first;
    struct witness *witnesses;
    size_t witness_count;
    bool is_survived; /* these are the errors that the program caught */
};

/* A line that a rule knows. */
struct statement {
    struct sighting *sighting; /* of that rule */
    struct witness witness;
    uint64_t order;
    uint64_t number;
    enum proof proof;
    bool is_exception; /* in Python's form */
};

enum {
    COUNTER_KINDS = 3,
    ADVANCES_OF_WORK = 2, /* another rank may be one step ahead of the one that fails */
};

struct counters {
    double highest[COUNTER_KINDS]; /* step, iteration and epoch */
};

/* Whether a source has shown its job at work, or ending in order, since its last odd line. */
struct health {
    bool is_shown;  /* at any time */
    char *doubt;    /* the first such line since, quoted; or NULL */
    bool is_slight; /* an orderly end outweighs it, also an earlier one */
    struct counters counters;
    uint64_t advances;
};

/* A source's errors that its program may have caught, until the next lines tell. */
struct pending {
    struct pending_error *errors;
    size_t count;
    uint64_t outermost_frame_line; /* of a traceback; 0: none */
    struct counters counters;      /* since the first error */
    uint64_t advances;             /* of those */
};

struct log_source {
    struct job_log *log;
    struct log_source *next;
    char *name;
    int host;
    int rank;
    int last_speaker;
    bool has_many_speakers;
    bool ignores_next_exception;
    uint64_t teardown_line;   /* the last orderly end of a communicator; 0: none */
    uint64_t last_error_line; /* that follows PyTorch's "Last error:" */
    int last_error_rank;
    char *laggard;       /* the first line of its kind in NCCL's last status report that had one */
    bool has_new_report; /* since that line */
    int last_process;    /* in nccl-tests' list of devices */
    char *last_process_name;
    bool has_failed; /* in NCCL or for its peers */
    const char *stage;
    enum weight heaviest;
    char *heaviest_line;
    struct buffer last_words; /* its last line, kept for a rank's own file unless the job is ours */
    struct statement unfinished; /* its sighting is NULL while no paragraph is open */
    struct buffer paragraph;
    struct buffer channel_head; /* of the last line, if that was of a channel: up to its numbers */
    struct buffer channel_path;
    struct pending pending;
    struct health health;
};

struct job_log {
    bool is_own;
    struct phrases *line_phrases;
    struct phrases *info_phrases;
    struct phrases *paragraph_phrases;
    struct phrases *setup_phrases;
    struct log_source *sources;
    struct job_model *job;
    struct host_setup *setups; /* as the job's names, up to the last that has one */
    size_t setup_count;
    int *task_hosts; /* by the launcher's tag */
    size_t task_count;
    bool has_wide_tasks;        /* one runs several ranks, as torchrun under srun does */
    struct sighting *sightings; /* one a rule, in their order */
    size_t sighting_count;
    size_t first_signal_rule;
    struct sighting *survived; /* as many */
    size_t pending_count;      /* in all sources */
    json_t *known_witnesses;
    struct string_list unplaced_versions;
    uint64_t line_count;
    bool knows_a_line;
    bool knows_size;
    bool counts_hosts; /* NCCL said how many there are */
    bool crosses_hosts;
    bool has_ended_well;
};

/* evidence.c. The sighting is that of the first rule of the weight. */
struct sighting *sighting_of_weight(const struct job_log *log, enum weight weight);
void statement_record(struct log_source *source, const struct statement *statement,
                      const char *text);

/* One short line, without secrets. */
NEVER_NULL char *quote_line(const char *text);

/* The last line of that rank's own file, fit to quote; or NULL. */
char *rank_last_words(const struct job_log *log, int rank);

void task_place(struct job_log *log, int task, int host);
int task_host(const struct job_log *log, int task);
int witness_host(const struct job_log *log, const struct witness *witness);

/* health.c. The first keeps back an error that may have been caught, or returns false. */
bool pending_add(struct log_source *source, const struct statement *statement, const char *text);

/* Takes each line that neither NCCL wrote nor a rule knows. */
void pending_read(struct log_source *source, const char *text);

/* Records the errors that the source has not outlived. */
void pending_settle(struct log_source *source);
void pending_release(struct pending *pending);

void counters_reset(struct counters *counters);
void health_show(struct health *health);

/* The first takes the lines that pending_read does, and the second those that may be a failure. */
void health_read(struct log_source *source, uint64_t number, const char *text);
void health_doubt(struct log_source *source, uint64_t number, const char *text, bool is_slight);
const char *health_open_doubt(const struct job_log *log, bool has_ended_well);
bool health_is_shown(const struct job_log *log);

/* speaker.c */
enum nccl_level {
    NCCL_NONE,
    NCCL_INFO,
    NCCL_WARN,
};

struct speech {
    enum nccl_level level;
    const char *message; /* without NCCL's prefix */
    const char *origin;  /* what rules search: with a warning's file, without a channel's ranks */
    int host;
    int rank;
    int task;
};

/* Most of a large job's log is "Channel 00/0 : 1[0] -> 0[0] via PATH", where only the end tells. */
#define CHANNEL_START "Channel "

/* " via PATH" in what follows that start; NULL if there is none, or another line has cut in. */
const char *channel_path(const char *numbers);

/* What is cheap enough to do for every line. */
struct speech speech_read(struct log_source *source, const struct log_line *line);

/* Looks further for the host and rank of a line that matters. */
void speech_place(struct log_source *source, struct speech *speech);

/* classify.c: sets the statement's sighting, or leaves it NULL, and its proof. */
void statement_classify(struct log_source *source, const struct log_line *line,
                        const struct speech *speech, struct phrase_match *match,
                        struct statement *statement);

bool line_is_warning(const char *text);

/* setup.c */
struct phrases *setup_phrases_create(void);
void setup_read(struct log_source *source, const struct speech *speech);

/* differences.c. The first adds an error for a difference that breaks a job, if there is one. */
bool differences_blame(const struct job_log *log, struct findings *findings);
bool shared_address_blame(const struct job_log *log, struct findings *findings);
void differences_advise(const struct job_log *log, struct findings *findings);

/* False where the logs show that no data went between hosts over TCP. */
bool may_use_sockets(const struct job_log *log);
