/*
 * The search for better NCCL settings, as a pure function from the trials so far to the next one.
 *
 * A gain is the logarithm of a speed-up, averaged over the run's sizes: 0.05 is about 5% faster.
 */
#pragma once

#include "model/check.h"
#include "model/result.h"

enum {
    TUNE_VARIABLE_COUNT = 39,
    TUNE_MAX_MOVES = 96,
    TUNE_MAX_SAMPLE = 8,
};

/* The variables that bear on speed. Those that say where to connect, or what to log, stay alone. */
extern const char *const tune_variables[TUNE_VARIABLE_COUNT];

/* A value for each variable: NULL leaves it as the user has it, and "" is NCCL's default. */
struct tune_choice {
    const char *values[TUNE_VARIABLE_COUNT];
};

enum tune_trait {
    TUNE_SEVERAL_GPUS = 1 << 0, /* on one host */
    TUNE_PCIE_PEERS = 1 << 1,   /* of which some are not known to be joined by NVLink */
    TUNE_NVLS = 1 << 2,         /* NCCL may be using it */
    TUNE_SOCKETS = 1 << 3,
    TUNE_RDMA = 1 << 4,
    TUNE_OTHER_NETWORK = 1 << 5,
    TUNE_SMALL_SIZES = 1 << 6, /* and no others */
    TUNE_LARGE_SIZES = 1 << 7, /* at least one */
};

/* What the user has set a variable to. */
struct tune_setting {
    const char *value;  /* on the first host that has it; NULL if none has */
    const char *origin; /* there: NULL for the cluster file, "environment" or a conf file's path */
    bool is_everywhere; /* all hosts have this value */
    bool is_inherited;  /* some login or nccl.conf sets it, so only another value can hide it */
    struct string_list hosts;
};

struct tune_problem {
    enum collective collective;
    int version;     /* NCCL's, as 22803; 0: unknown */
    unsigned traits; /* of the hosts */
    double budget_seconds;
    struct tune_setting own[TUNE_VARIABLE_COUNT];
};

/* `gpus` is the most that the run uses on one host. The problem borrows from `check`. */
void tune_problem_read(struct tune_problem *problem, const struct check *check,
                       const struct run *run, int gpus);

/* Takes the collective and NCCL's version from what really ran. */
void tune_problem_learn(struct tune_problem *problem, const struct result *result);
void tune_problem_release(struct tune_problem *problem);

/* What to set a variable to, for a choice's value other than NULL. NULL here means to unset it. */
const char *tune_assignment(const struct tune_problem *problem, size_t variable, const char *value);

/* "NCCL_ALGO=Ring, no NCCL_PROTO" */
NEVER_NULL char *tune_choice_text(const struct tune_choice *choice);
size_t tune_choice_changes(const struct tune_choice *choice);

/* The choice that takes all the user's settings away. */
struct tune_choice tune_defaults(const struct tune_problem *problem);

enum tune_outcome {
    TUNE_MEASURED,
    TUNE_CRASHED,
    TUNE_TIMED_OUT,
    TUNE_WRONG,
};

struct tune_trial {
    struct tune_choice choice;
    enum tune_outcome outcome;
    double seconds;    /* of the budget */
    unsigned traits;   /* the transport and the sizes */
    double *log_times; /* of a call in microseconds; all measured trials have the same sizes */
    size_t size_count;
};

/* Fills in the traits and the times, which the caller frees. Every row must have a time. */
void tune_trial_read(struct tune_trial *trial, const struct check *check,
                     const struct result *result);

/* Some measured trials of one choice. */
struct tune_sample {
    const struct tune_trial *trials[TUNE_MAX_SAMPLE];
    size_t count;
};

/* The geometric mean, in microseconds. */
double tune_sample_time(const struct tune_sample *sample, size_t size);

enum tune_stage {
    TUNE_NOISE,
    TUNE_SEARCH,
    TUNE_CONFIRM,
    TUNE_DONE,
};

enum tune_verdict {
    TUNE_START_IS_BEST,
    TUNE_IMPROVED,
    TUNE_BUDGET_TOO_SHORT,
    TUNE_START_FAILS,
    TUNE_HOST_BACKEND, /* with these two there is nothing to tune, and so no search */
    TUNE_ONE_GPU,
};

struct tune_plan {
    enum tune_stage stage;
    struct tune_choice choice; /* to measure next; at the end, the best that the search found */
    double limit_seconds;
    bool is_limit_short; /* set by the budget, so that running into it shows no hang */
    double latest_gain;  /* of the last trial, over the start */

    /* The rest holds at TUNE_DONE. */
    enum tune_verdict verdict;
    double noise;              /* the standard deviation of one launch's gain */
    struct tune_sample before; /* the confirmation; without one, the start's latest trials */
    struct tune_sample after;
    double gain;
    double needed_gain;
    double harm[TUNE_VARIABLE_COUNT]; /* the loss from a setting of the user's; 0: none shown */
    struct tune_choice removals;      /* the best before any new setting was tried, and its gain */
    double removals_gain;
    bool defaults_work;     /* where the start fails */
    double missing_seconds; /* about how much more budget the whole search would take */
    size_t tried_count;
    struct tune_choice untried[TUNE_MAX_MOVES];
    size_t untried_count;
};

/* `trials` answer the earlier plans, in order. The plan points into them. */
void tune_plan_next(const struct tune_problem *problem, const struct tune_trial *trials,
                    size_t count, struct tune_plan *plan);
