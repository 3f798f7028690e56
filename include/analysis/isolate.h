/*
 * Finding slow hosts, GPUs and links. The planner keeps no state: from the measurements so far it
 * works out the next round, or the conclusion.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    ISOLATE_ROUNDS = 4,
    EVERY_GPU = -1,
};

/* What has come within this share of the healthy figure is good enough, unless proven slow. */
#define TOLERATED_LOSS 0.2

enum search_depth {
    SEARCH_EXACT,    /* whatever noise could hide is a doubt */
    SEARCH_TOLERANT, /* a doubt must be of more than TOLERATED_LOSS */
    SEARCH_BRIEF,    /* no smaller loss is pursued at all, and no link */
};

struct candidate {
    int gpus;         /* its ranks; 1 on the host backend */
    size_t switch_id; /* from 0, below the number of hosts; those without a switch share one */
    bool is_out;      /* it failed, and is in no further launch */
};

/* The first two are the search, and the others narrow it down. */
enum stage {
    STAGE_SEARCH,
    STAGE_MATRIX,
    STAGE_UPLINKS,
    STAGE_PATHS,
    STAGE_RING,
    STAGE_GPUS,
    STAGE_RETEST,
    STAGE_COUNT,
};

enum sample_outcome {
    SAMPLE_PLANNED,
    SAMPLE_MEASURED,
    SAMPLE_WRONG,  /* wrong values */
    SAMPLE_FAILED, /* an error or a hang that no one member is known to have caused */
    SAMPLE_VOID,   /* a member is out */
};

extern const char *const sample_outcome_names[];

struct member {
    size_t host;
    int gpu; /* or EVERY_GPU */
};

/* What a retest is about. */
struct accusation {
    enum {
        ACCUSED_HOST,
        ACCUSED_INSIDE,
        ACCUSED_UPLINK,
        ACCUSED_PATH,
        ACCUSED_GPU,
    } kind;
    size_t parts[2]; /* a host or a switch; for a path both ends, and for a GPU its host and rank */
};

/* One group in one round. */
struct sample {
    enum stage stage;
    int round;                    /* from 0, over all stages */
    bool is_control;              /* healthy hosts, to show whether the round was disturbed */
    struct accusation accusation; /* for STAGE_RETEST */
    struct member *members;
    size_t size;

    enum sample_outcome outcome;
    double busbw;         /* GB/s */
    double spread;        /* of its timings, as a share */
    double directions[2]; /* from the first member and to it; 0 where not timed apart */
    size_t bytes;
    char *cause; /* of a failure; may be NULL */
};

struct isolate_state {
    struct candidate *hosts;
    size_t host_count;
    enum search_depth depth;
    bool all_pairs;
    bool shares_gpus; /* a large group is then slow for that alone */
    bool is_one_way;  /* a pair's directions take turns, and one thread moves the data */
    struct sample *samples;
    size_t sample_count;
};

enum suspect_kind {
    SUSPECT_HOST,
    SUSPECT_NIC,
    SUSPECT_LINK,
};

enum suspect_cause {
    CAUSE_SLOW,
    CAUSE_SLOW_INSIDE,
    CAUSE_SLOW_UPLINK,
    CAUSE_WRONG_VALUES,
    CAUSE_FAILED,
    CAUSE_OUT,
};

struct index_list {
    size_t *items;
    size_t count;
};

struct suspect {
    enum suspect_kind kind;
    enum suspect_cause cause;
    struct index_list hosts;
    struct index_list gpus;     /* of its one host, where the fault was narrowed to them */
    struct index_list switches; /* for CAUSE_SLOW_UPLINK */
    double busbw;               /* the best that it did, and what it was compared with */
    double healthy_busbw;
    double rail_busbw; /* the same for `gpus` alone */
    double healthy_rail_busbw;
};

enum doubt_kind {
    DOUBT_TOO_FEW, /* nothing to compare with */
    DOUBT_NOISE,
    DOUBT_HOSTS, /* neither healthy nor slow for certain */
    DOUBT_PATHS,
    DOUBT_UPLINKS,
    DOUBT_TOGETHER, /* slow as a group, though no part of it is */
    DOUBT_BROKEN,   /* in a group that failed or was wrong, which no suspect explains */
    DOUBT_UNFINISHED,
    DOUBT_COUNT,
};

struct conclusion {
    struct suspect *suspects;
    size_t suspect_count;
    struct index_list doubts[DOUBT_COUNT]; /* the hosts that each is about */
    double together_busbw;                 /* for DOUBT_TOGETHER */
    struct index_list healthy;             /* no doubt or fault lies on them or between them */
    struct index_list excluded; /* to leave out: those at fault, not those only in doubt */
    double healthy_busbw;       /* of a pair; 0 if none was measured */
    double least_loss;          /* the smallest that could be told from noise */
    int rounds;
    int narrowing_rounds;
};

/*
 * Appends the next round's samples, in which no rank stands twice, and returns true; the caller
 * gives each an outcome before asking again. Or fills `conclusion` and returns false.
 */
bool isolate_plan(struct isolate_state *state, struct conclusion *conclusion);

/* For a search that cannot go on: the hosts that are out are suspects, and the rest in doubt. */
void isolate_give_up(const struct isolate_state *state, struct conclusion *conclusion);

/* The index of the latest round's first sample. */
size_t isolate_state_round_start(const struct isolate_state *state);

/* Whether some sample of that round has no outcome yet. */
bool isolate_state_awaits_round(const struct isolate_state *state);

/* Whether the sample failed or was wrong, with no suspect in its group. */
bool sample_is_unexplained(const struct sample *sample, const struct conclusion *conclusion);

/* The hosts to set beside a suspect: the healthy, or those that only noise leaves in doubt. */
const struct index_list *conclusion_peers(const struct conclusion *conclusion);

bool conclusion_is_certain(const struct conclusion *conclusion);
void conclusion_release(struct conclusion *conclusion);
void isolate_state_release(struct isolate_state *state);

bool sample_has_host(const struct sample *sample, size_t host);

/* Of two whole hosts. */
bool sample_is_pair(const struct sample *sample);
bool sample_is_broken(const struct sample *sample);

/* Whether the sample's group had the suspect in it: the host, or both ends of the link. */
bool suspect_is_in(const struct suspect *suspect, const struct sample *sample);

void index_list_add(struct index_list *list, size_t index);
bool index_list_contains(const struct index_list *list, size_t index);
