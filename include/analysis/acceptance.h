/*
 * What `accept` makes of its measurements. An acceptance is the JSON object that docs/formats.md
 * describes, and a machine is one of its `machines`. A stored one may be damaged in any way.
 */
#pragma once

#include <jansson.h>

#include "model/check.h"
#include "model/verdict.h"

/* The names of accept's own runs. */
#define ALONE_RUN "alone"
#define SOAK_RUN "soak"

enum advice {
    ADVICE_KEEP,
    ADVICE_RETURN,
    ADVICE_FIX, /* it failed, but by something that its user can put right */
    ADVICE_UNDECIDED,
    ADVICE_COUNT,
};

extern const char *const advice_names[ADVICE_COUNT];

enum outcome advice_outcome(enum advice advice);
void machine_advise(json_t *machine, enum advice advice);
bool machine_is_advised(const json_t *machine, enum advice advice);
bool machine_has_fault(const json_t *machine, enum finding_id id);

/*
 * What follows from the errors that name the host; ADVICE_KEEP if none does. `gpus` are burn-in's.
 * A failure that could have any cause is the machine's only if `others_passed` the same step.
 */
enum advice advice_for(const char *host, const struct findings *findings, const json_t *gpus,
                       bool others_passed);

/* Whether all that speaks against the host is an RDMA path whose other end may be at fault. */
bool is_only_end_of_failed_path(const char *host, const struct findings *findings);

/* Whether this GPU of burn-in's is in the host. Lab hosts share theirs. */
bool gpu_is_in_host(const json_t *gpu, const char *host);

/* Whether it is the machine's, and failed or was under load when the machine died. */
bool gpu_is_in_case(const json_t *gpu, const json_t *machine);

/* Whether the object's `hosts` has this name. */
bool object_names_host(const json_t *object, const char *host);

/* A machine with its `name`, its `identity`, and its `gpus` with burn-in's main figures. */
json_t *machine_describe(const struct checked_host *host, const json_t *gpus);

/* The lowest of that figure among its GPUs, or the highest; NAN if none has it. */
double machine_worst_gpu(const json_t *machine, const char *key, bool is_highest);

/* "slow-host, failed before": what is to be said against it, or "". */
NEVER_NULL char *describe_machine(const json_t *machine);

/* Commands for standard tools that show the machine's faults: an array of {on, command}. */
json_t *machine_reproduction(const json_t *acceptance, const json_t *machine);

/* A figure of a machine or of a GPU. */
struct measure {
    const char *key;
    const char *label;
    enum {
        UNIT_RATE,
        UNIT_TFLOPS,
        UNIT_CELSIUS,
    } unit;
    double tolerance;      /* a loss as a share, or a rise in degrees, that means nothing */
    bool follows_duration; /* a GPU that is loaded for longer gets hotter and slower */
};

/* Each ends with a NULL key. */
extern const struct measure host_measures[], gpu_measures[];

/* "11.9 MB/s", "683 TFLOPS", "91 °C" */
NEVER_NULL char *measure_text(const struct measure *measure, double figure);

struct earlier_acceptance {
    const char *id;
    const char *time;
    const json_t *machines;
};

/*
 * Finds each machine in the earlier ones, oldest first, and says if it has failed there or got
 * worse. A GPU that needs a reset twice in a row makes its machine one to return.
 */
void machines_recall(json_t *machines, const struct earlier_acceptance *earlier, size_t count,
                     struct findings *findings);

/* Says which of the acceptance's `runs` are slower than on the same hosts in the earlier one. */
void runs_recall(const json_t *acceptance, const json_t *earlier, struct findings *findings);

/* "keep gpu[01-06,08]; return gpu07" */
NEVER_NULL char *describe_acceptance(const json_t *acceptance);
