/* What the hosts have recorded of a launch, and the state that follows from all of that together.
 */
#pragma once

#include <jansson.h>

#include "common/keeper.h"
#include "logs/job_outcome.h"

struct node;

/* One host's part. */
struct job_share {
    struct node *node; /* NULL: the host was not heard, or has no record of the job */
    char *mpi_name;    /* these two are what the logs may call it, or NULL */
    char *address;
    bool has_keeper;
    bool is_gone;
    enum kept_ending ending;
    uint32_t blamed;
    int launcher_status;
    bool was_overdue; /* `stop` killed a rank here */
    size_t missed_by; /* how many keepers have lost this one */
};

struct recorded_rank {
    uint32_t place; /* of its host; NO_HOST if it is not known to have started */
    bool has_ended;
    int status;
    int signal;
    bool told_to_stop;
    double end_ms;
};

struct job_record {
    json_t *heading;
    const char *id; /* these two are the heading's */
    const char *name;
    struct string_list hosts; /* in rank order */
    struct job_share *shares; /* likewise */
    struct recorded_rank *ranks;
    size_t rank_count;
    double end_ms; /* of the last host to have finished, or 0 */
};

/* Makes it from the first line of a host's record. Fails where that is damaged. */
int job_record_open(struct job_record *record, json_t *heading);
void job_record_release(struct job_record *record);

/* Takes the later lines of the host at `place`. It passes over those that it cannot read. */
void job_record_take_events(struct job_record *record, size_t place, const char *text, size_t size);

bool job_is_running(const struct job_record *record);

/* KEPT_RUNNING while it is. */
enum kept_ending job_record_ending(const struct job_record *record);

/* The place of the host where it failed first, or NO_HOST. */
uint32_t job_record_blamed(const struct job_record *record);

/* "running", "succeeded", "failed", "stopped" or "lost". */
const char *job_record_state(const struct job_record *record);

/* Sets how the job and each of its ranks have ended. */
void job_record_fill_outcome(const struct job_record *record, struct job_outcome *outcome);

/*
 * Adds why a job ended that no rank, launcher or time limit did, unless `findings` already blames
 * those hosts.
 */
void job_record_blame(const struct job_record *record, const char *logs, struct findings *findings);

/* Warns of the hosts where `stop` killed a rank that may have been saving. */
void job_record_warn_of_overdue(const struct job_record *record, struct findings *findings);

/* As `jobs --json` lists it, without its findings. */
json_t *job_record_to_json(const struct job_record *record);
