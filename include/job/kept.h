/* Finding launches on the hosts, and reading, explaining and stopping them, from any controller. */
#pragma once

#include "fleet/fleet.h"
#include "job/record.h"

/* Oldest first. */
struct job_records {
    struct job_record *items;
    size_t count;
};

/* All that the usable hosts know, or with an `id` that one. */
struct job_records jobs_survey(struct fleet *fleet, const char *id);
void job_records_release(struct job_records *records);

/*
 * By its id, its name, or the start of its id; for NULL the last. Of those with one name, the one
 * that runs, or else the last.
 */
const struct job_record *jobs_find(const struct job_records *records, const char *wanted,
                                   struct error *error);

/* Adds why it did not succeed, as the launch itself would have. `logs` is where to read more. */
void job_explain(struct fleet *fleet, const struct job_record *record, const char *logs,
                 struct findings *findings);

/* Returns when it has ended on every host that answers. */
void job_stop_kept(struct fleet *fleet, const struct job_record *record, double seconds);

struct log_query {
    struct string_list patterns; /* of the logs' names */
    uint32_t last_lines;         /* of each, or ALL_LINES */
    bool follows;                /* until the job has ended, across broken connections */
    bool keeps_order;            /* one host after another */
    /* Whole lines, but for very long ones. `state` is false at first, and is the log's own. */
    void (*lines)(void *context, size_t place, const char *name, struct span lines, bool *state);
    void (*gap)(void *context, size_t place, const char *name, uint64_t bytes); /* may be NULL */
    void *context;
};

void job_read_logs(struct fleet *fleet, const struct job_record *record,
                   const struct log_query *query);

/* The number in a name such as "rank3.gpu01.log", after `start`; else NO_HOST. */
uint32_t rank_in_name(const char *name, const char *start);
