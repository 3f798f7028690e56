/* The inside of a job_log: what its lines showed, kept small. */
#pragma once

#include "../job_model/inside.h"
#include "../phrases.h"
#include "common/buffer.h"
#include "logs/ras.h"
#include "rules.h"

enum {
    MAX_PARAGRAPH = 1500, /* bytes that are kept of one message */
    LAST_LINES = 30,      /* of a source: it ends on what these say */
    MAX_LEAD = 120,       /* and of what stands before its phrase */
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

/* When a line was written. */
struct moment {
    const struct log_source *source;
    uint64_t order; /* among all lines; 0: none */
    double time;    /* its own, or else the next of its source; 0: unknown */
};

/* Who wrote a rule's line, or whom it is about. */
struct witness {
    int host;
    int rank;
    int peer;
    uint32_t pid;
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
    struct moment moment; /* of the first */
    uint64_t count;
    char *evidence;
    char *place;      /* "FILE:LINE", or NULL */
    enum proof proof; /* the strongest among them */
    struct witness first;
    struct witness *witnesses;
    size_t witness_count;
    bool is_survived; /* these are the errors that the job got past */
};

/* A line that a rule knows. */
struct statement {
    struct sighting *sighting; /* of that rule */
    struct witness witness;
    struct moment moment;
    uint64_t number;
    enum proof proof;
    bool is_exception; /* in Python's form */
    bool is_from_nccl;
    bool is_slight; /* healthy jobs have such lines, also after their last progress */
    bool may_have_fact;
};

enum {
    COUNTER_KINDS = 5,
    ADVANCE = 10,       /* what a counter's rise is worth */
    WORK = 2 * ADVANCE, /* another rank may be one step ahead of the one that fails */
};

struct counter {
    double highest;
    double last;
    unsigned rises; /* in a row */
};

/* Whether a source has shown its job at work, or ending in order, since its last odd line. */
struct health {
    bool is_shown;  /* at any time */
    char *doubt;    /* the first such line since, quoted; or NULL */
    bool is_slight; /* an orderly end outweighs it, also an earlier one */
    struct counter counters[COUNTER_KINDS];
    double loss;
    uint64_t work; /* all so far */
    uint64_t work_at_doubt;
};

/* A source's errors that its job may have survived, until the next lines tell. */
struct pending {
    struct pending_error *errors;
    size_t count;
    size_t timed;                  /* the first so many have their times */
    uint64_t outermost_frame_line; /* of a traceback; 0: none */
    uint64_t last_wait_line;
    uint64_t wait_count; /* one alone may be a slow start */
    uint64_t work_seen;
    uint64_t other_lines; /* that have words, and no error */
};

/* The last frame of Python's that a source showed. Its lines count among all; 0: none. */
struct traceback {
    char *function;
    int host;
    int rank;
    size_t lead; /* before its exception */
    uint64_t frame_line;
    uint64_t start_line;
    uint64_t number;       /* in its file, of its start or else its first frame */
    uint64_t work;         /* before its last line */
    uint64_t ignored_line; /* that says that the program goes on after the next exception */
};

struct log_source {
    struct job_log *log;
    struct log_source *next;
    char *name;
    int host;
    int rank;
    int file_host; /* as its name or its only speaker tells, once all files are read */
    int *ranks;    /* that spoke in it, while they may all be of one host */
    size_t rank_count;
    uint64_t signs;   /* of its host */
    int prompt_host;  /* where the last command of a pasted session ran */
    int raising_host; /* of the exception that Ray is about to quote */
    struct traceback traceback;
    bool is_dump;
    bool is_in_ras_reply;
    int last_speaker;
    bool has_many_speakers;
    uint64_t ready_line;      /* the last end of a communicator's set-up; 0: none */
    uint64_t teardown_line;   /* the last orderly end of a communicator; 0: none */
    uint64_t last_error_line; /* that follows PyTorch's "Last error:" */
    uint64_t box_line;        /* that follows a line of Open MPI's dashes */
    int last_error_rank;
    size_t last_error_lead;
    struct {
        int task;
        int host;
        long pid;
    } last_device;   /* in nccl-tests' list of devices */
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
    struct phrases *fact_phrases;
    struct phrases *subject_phrases;
    struct rule *subject_rules;
    struct ras_reader *ras;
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
    bool has_made_progress;
    bool ends_on_a_wait;
    bool ends_on_an_error;
    bool ends_on_a_sure_error; /* that a job at work does not have */
    unsigned contexts;         /* those that single lines tell */
    int64_t last_awaited;      /* the highest sequence number that a rank waited in */
};

/* evidence.c */
void source_add_rank(struct log_source *source, int rank);
void source_add_speaker(struct log_source *source, int host);
struct sighting *sighting_of_topic(const struct job_log *log, enum topic topic);
void statement_record(struct log_source *source, const struct statement *statement,
                      const char *text);

/* One short line, without secrets. */
NEVER_NULL char *quote_line(const char *text);

/* Where the clause starts in which `phrase` stands, past a logger's long lead. */
const char *clause_start(const char *line, const char *phrase);

/* One short line in quotes, with where it stands. */
NEVER_NULL char *cite_line(const struct log_source *source, uint64_t number, const char *text);

/* The last line of that rank's own file, fit to quote; or NULL. */
char *rank_last_words(const struct job_log *log, int rank);

void task_place(struct job_log *log, int task, int host);
int task_host(const struct job_log *log, int task);
int witness_host(const struct job_log *log, const struct witness *witness);

/* clock.c. Seconds since the start of the year, or 0 if the line has no date and time. */
double line_time(const char *line);

/* Whether it is sure. Lines of two files need their times for that. */
bool is_before(const struct moment *one, const struct moment *other);

/* The same, but any two lines have an order. */
bool comes_first(const struct moment *one, const struct moment *other);

/* pending.c. The first keeps back an error that the job may survive, or returns false. */
bool pending_add(struct log_source *source, const struct statement *statement, const char *text);

/* Takes each line that neither NCCL wrote nor a rule knows, after health_read. */
void pending_read(struct log_source *source, const char *text);

/* Counts a line that is no error, and no part of one. */
void pending_pass(struct pending *pending, const char *text);
void pending_stamp(struct pending *pending, double time);

/* The job has ended well, and so survived all that it could. */
void pending_clear(struct log_source *source);

/* Records the errors that the source has not outlived. */
void pending_settle(struct log_source *source);
void pending_release(struct pending *pending);

/* health.c. The first takes the lines that pending_read does. */
void health_read(struct log_source *source, uint64_t number, const char *text);
void health_advance(struct log_source *source, unsigned work);
void health_reset_counters(struct health *health);
void health_show(struct health *health);
void health_doubt(struct log_source *source, uint64_t number, const char *text, bool is_slight);
const char *health_open_doubt(const struct job_log *log, bool has_ended_well);
bool health_is_shown(const struct job_log *log);

/* files.c: gives each file its host, if it has one, and places its ranks there. */
void files_place(struct job_log *log);

/* speaker.c */
enum nccl_level {
    NCCL_NONE,
    NCCL_INFO,
    NCCL_REMARK, /* ATTN or DIAG */
    NCCL_WARN,
};

struct speech {
    enum nccl_level level;
    const char *message; /* without NCCL's prefix */
    const char *origin;  /* what rules search: with a warning's file, without a channel's ranks */
    int host;
    int rank;
    int task;
    uint32_t pid;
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

/* forms.c */
void subjects_add(struct job_log *log);

/* The rule of what the line is about, if `general` knows only its form; else `general`. */
struct sighting *subject_find(struct job_log *log, struct sighting *general, const char *text);

/* Of a logger that gives its level as one letter; TOPIC_NONE below an error. */
enum topic topic_of_level(const char *text);
bool line_is_warning(const char *text);
bool line_is_remark(const char *text);
bool line_is_prose(const char *text);

/* Past blanks, and the "(NAME pid=7) " that Ray and vLLM put before a worker's line. */
const char *line_past_worker(const char *text);

/* tracebacks.c */
#define TRACEBACK_START "Traceback (most recent call last)"

void traceback_start(struct log_source *source, const struct speech *speech, uint64_t number);
void traceback_read_frame(struct log_source *source, const struct speech *speech, uint64_t number,
                          const char *function);
bool traceback_is_open(const struct log_source *source);

/* Whether its last frame is PyTorch's, making or asking the store of the rendezvous. */
bool traceback_is_in_store(const struct log_source *source);

/* Where the exception's name starts in this line, or NULL. */
const char *traceback_find_exception(const struct log_source *source, const char *text);
void traceback_ignore_next(struct log_source *source);

/* At an exception. False if that is one to ignore. */
bool traceback_end(struct log_source *source);

/* A traceback in which the source ends is a failure, though its exception is missing. */
void traceback_settle(struct log_source *source);

/* Such as a queue that stayed empty, which only tells of another's failure. */
bool exception_only_passes_on(const char *exception);

/* facts.c: the lines that feed the model, whatever a rule makes of them. */
void facts_add_phrases(struct phrases *phrases, size_t first_tag);
void facts_read(struct log_source *source, const struct log_line *line, const struct speech *speech,
                double time);

/* endings.c: reads a launcher's word into the model, and gives it the rule of its signal. */
void ending_read(struct log_source *source, struct statement *statement, const char *text);

/* culprits.c: whom the lines of one rule point at. */
struct culprits {
    struct string_list hosts;
    char *ranks;        /* "rank 3", "ranks 0-7,12"; or "" */
    bool is_tie;        /* between the two ends of a path */
    bool has_sure_host; /* that is known to be of the job, and no bare address */
};

struct culprits culprits_of(const struct job_log *log, const struct sighting *sighting);
void culprits_release(struct culprits *culprits);

/* The host of all ranks, or NOBODY. */
int only_host(const struct job_log *log);

/* report.c. Nothing is added where a finding from `first` on has the same id. */
void sighting_report(const struct job_log *log, const struct sighting *sighting,
                     enum severity severity, size_t first, struct findings *findings);

/* blame.c */
const struct sighting *next_sighting(const struct job_log *log, enum weight weight,
                                     const struct sighting *after);
const struct sighting *most_telling(const struct job_log *log, enum weight weight);
enum weight heaviest_line(const struct job_log *log);

/* Adds the errors, and returns how much they explain. Of a stall, without what lines it has. */
enum weight blame(const struct job_log *log, bool is_stall, struct findings *findings);

/* setup.c */
struct phrases *setup_phrases_create(void);
void setup_read(struct log_source *source, const struct speech *speech);

/* differences.c. The first adds an error for a difference that breaks a job, if there is one. */
bool differences_blame(const struct job_log *log, struct findings *findings);
bool shared_address_blame(const struct job_log *log, struct findings *findings);
void differences_advise(const struct job_log *log, struct findings *findings);

bool is_on_one_host(const struct job_log *log);

/* False where the logs show that no data went between hosts over TCP. */
bool may_use_sockets(const struct job_log *log);
