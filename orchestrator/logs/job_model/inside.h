/* The inside of a job_model, for its own files and for the reader of logs. */
#pragma once

#include "common/name_table.h"
#include "logs/job_model.h"

enum {
    NOBODY = -1,
    MAX_RANKS = 1 << 18,
    SURELY = INT32_MAX, /* a certainty */
};

#define BIT(sign) ((uint64_t)1 << (sign))
#define SIGNS_OF_WAITING (BIT(SIGN_WAITING) | BIT(SIGN_TIMED_OUT) | BIT(SIGN_LOST_PEER))

/* A host, or another name or an address of one. Elsewhere it is an index, or NOBODY. */
struct name {
    char *text;
    int alias_of;
    bool has_spoken; /* it is surely a host of the job */
    bool has_ranks;  /* even if none is known */
};

struct event {
    enum sign sign;
    double time;
    char *evidence;
};

struct standing {
    size_t group;
    int64_t enqueued;
    int64_t completed;
};

/* A `who` that something is known of. */
struct member {
    int rank;
    int host; /* of one without a rank */
    uint32_t pid;
    uint64_t signs;
    struct event *events; /* the first of each sign that has a time or evidence */
    size_t event_count;
    struct standing *standings;
    size_t standing_count;
};

struct rank_place {
    int host;
    int certainty; /* the size of the communicator that told; 0: nothing did */
    uint32_t pid;
    uint32_t member; /* from 1; 0: none */
};

struct kept_call {
    int64_t sequence;
    int rank;
    uint32_t operation;
};

struct group {
    char *name;
    struct kept_call *calls;
    size_t call_count;
};

struct kept_ending {
    struct ending ending; /* without its host's text */
    int host;
};

struct job_model {
    struct name *names;
    size_t name_count;
    struct name_table name_indexes;
    struct rank_place *ranks;
    size_t rank_count;
    struct member *members;
    size_t member_count;
    struct name_table rankless; /* members, by host and process */
    struct group *groups;
    size_t group_count;
    struct name_table group_indexes;
    struct string_list operations;
    struct name_table operation_indexes;
    struct kept_ending *endings;
    size_t ending_count;
    size_t call_count;
    size_t detail_size; /* in bytes, of all events and standings */
    bool allows_silence;
};

/* hosts.c */
int name_find(const struct job_model *job, const char *text);
int name_add(struct job_model *job, const char *text);

/* The same for a name from a log, which may be a long form of a known one. */
int name_add_spoken(struct job_model *job, const char *text);

/* The same for a peer, which may go by the name of one of its NICs: "node1-ib". */
int name_add_peer(struct job_model *job, const char *text);
void name_add_alias(struct job_model *job, const char *alias, int host);
int name_host(const struct job_model *job, int name);

/* The host's own name, or NULL for NOBODY. */
const char *name_text(const struct job_model *job, int name);
void rank_place(struct job_model *job, long rank, int host, int certainty);
int rank_host(const struct job_model *job, int rank);

/* Places the ranks that nothing placed, where the others leave them only one host. */
void ranks_place_rest(struct job_model *job);

/* model.c */
const struct member *member_of_rank(const struct job_model *job, int rank);
uint64_t rank_signs(const struct job_model *job, int rank);

/* roster.c: every rank, and every process or host whose ranks are unknown, with all its signs. */
struct party {
    int rank;
    int host;
    uint32_t pid;
    size_t weight; /* in ranks; 0 for what may be counted already */
    uint64_t signs;
    const struct member *member; /* may be NULL */
    const struct member *shared; /* its process or host, whose signs it has too; may be NULL */
    bool is_suspect;
};

struct roster {
    const struct job_model *job;
    struct party *parties; /* the ranks first, in their order */
    size_t count;
};

struct roster roster_take(const struct job_model *job);
void roster_release(struct roster *roster);
const struct event *party_event(const struct party *party, enum sign sign);

static inline bool party_waits(const struct party *party)
{
    return party->signs & SIGNS_OF_WAITING;
}

/* What a comparison found, beside the suspects that it marked. */
struct oddity {
    enum sign sign;
    bool is_tie;
    char *doing;        /* what follows "rank 3" or "ranks 3-4" */
    enum finding_id id; /* 0: the sign's own */
};

/* sequences.c. Each returns whether it found something. */
bool find_diverged(struct roster *roster, struct oddity *oddity);
bool find_behind(struct roster *roster, struct oddity *oddity);
bool find_stuck(struct roster *roster, struct oddity *oddity);
bool find_elsewhere(struct roster *roster, struct oddity *oddity);

/* wording.c */
NEVER_NULL char *fold_ranks(const bool *ranks, size_t count); /* "ranks 0-7,12", or "" */
void holdup_describe(const struct roster *roster, const struct oddity *oddity,
                     struct holdup *holdup);
