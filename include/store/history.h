/* The results that a state folder holds. */
#pragma once

#include "model/report_data.h"
#include "store/state.h"

enum entry_kind {
    ENTRY_RUN,
    ENTRY_ISOLATION,
    ENTRY_ACCEPTANCE,
    ENTRY_KINDS,
};

extern const struct entry_names {
    const char *command;
    const char *noun;   /* of its main file */
    const char *plural; /* its folder, and its array in history's JSON */
} entry_names[ENTRY_KINDS];

/* A stored result, without its bulky parts. */
struct entry {
    char *id;
    char *folder;
    char *time;
    char *batch;   /* equal for the results of one command */
    char *trouble; /* why it cannot be read, or NULL */
    enum entry_kind kind;
    bool is_baseline;
    bool was_interrupted;
    enum outcome outcome;
    struct findings regression; /* against a baseline that was marked after it was stored */
    struct result result;       /* of a run; without the ranks' times */
    char *series;               /* of a run: see series_key */
    json_t *machines;           /* of an acceptance */
};

/* Oldest first. */
struct history {
    struct entry *entries;
    size_t count;
    json_t *last_commands[ENTRY_KINDS]; /* their records, or NULL */
};

/*
 * Adds the entries that `history` lacks; a zeroed one is empty. Fails only if a folder of results
 * is there and cannot be listed.
 */
int history_load(const struct state *state, struct history *history, struct error *error);
void history_release(struct history *history);

/*
 * Records that a command which is to measure has begun, and with `findings` how it ended, so that
 * no older result stands for it. `batch` is the id of its first result, or NULL.
 */
int history_record_command(const struct state *state, enum entry_kind kind,
                           const char *command_line, const struct findings *findings,
                           const char *batch, struct error *error);

/*
 * The last result of the last command that was to measure, or NULL if it left none. Adds what that
 * command found, and sets `time` and `command_line` in `about`, unless that is NULL.
 */
const struct entry *history_last_command(const struct history *history, bool runs_only,
                                         struct findings *findings, json_t *about);

/* Adds a warning for each entry that cannot be read. */
void history_warn(const struct history *history, struct findings *findings);

/* Whether it is a readable result of the run `name`, in any case. Others have their command's. */
bool entry_is_named(const struct entry *entry, const char *name);

/* A readable entry by its id or folder, the start of its id, or as the last of a run's name. */
const struct entry *history_find(const struct history *history, const char *wanted,
                                 struct error *error);

/* The newest of its kind, or NULL. */
const struct entry *history_last(const struct history *history, enum entry_kind kind,
                                 bool must_be_readable);

/* Fills `members`, which has room for all, with what the command that made `entry` stored. A repeat
 * that Ctrl-C cut short is left out. */
size_t history_batch(const struct history *history, const struct entry *entry,
                     const struct entry **members);

/* The same with the repeats that `entry` stands for: a soak's if it is the last, else itself. */
size_t history_repeats(const struct history *history, const struct entry *entry,
                       const struct entry **repeats);

/* The entry's main file, masked; or NULL with the cause. */
json_t *entry_read(const struct entry *entry, struct error *error);

/* Its facts.json, masked; or NULL with a warning. */
json_t *entry_read_facts(const struct entry *entry, struct findings *warnings);

/* Reads the entries in full, and gives their verdict with `more` findings. What is damaged is a
 * warning. */
void report_data_read(const struct entry *const *entries, size_t count, const struct findings *more,
                      struct report_data *report, struct findings *warnings);

/* Adds the last results of the cluster's runs that the report lacks. They belong to `history`. */
void report_data_add_earlier(struct report_data *report, const struct history *history,
                             const struct cluster *cluster);
void report_data_release(struct report_data *report);
