/* The one verdict that the exit status, the terminal, JSON and every export show. */
#pragma once

#include "model/findings.h"
#include "model/result.h"

/* A later one outranks an earlier one. All but PASS and FAIL show as "unknown". */
enum outcome {
    OUTCOME_PASS,
    OUTCOME_INCONCLUSIVE,
    OUTCOME_FAIL,
    OUTCOME_UNREACHABLE,
    OUTCOME_BAD_INPUT,
    OUTCOME_INTERRUPTED,
};

struct verdict {
    enum outcome outcome;
    size_t errors;
    size_t warnings;
    size_t unknowns;    /* checks that were not made */
    const char *remark; /* on what the verdict covers; may be NULL */
};

struct verdict verdict_of(const struct findings *findings, const struct result *results,
                          size_t count);

/*
 * A host passes only if nothing speaks against it, also no fault whose host is unknown. In a joint
 * job, another host's fault leaves it unknown too, unless it has a result that passed.
 */
struct verdict verdict_of_host(const struct findings *findings, const struct result *results,
                               size_t count, const char *host, bool is_joint_job);

enum outcome finding_outcome(const struct finding *finding);
enum outcome result_outcome(const struct result *result);

static inline enum outcome outcome_worse(enum outcome one, enum outcome other)
{
    return one > other ? one : other;
}

/* "pass", "fail" or "unknown"; and the same in capitals. */
const char *outcome_name(enum outcome outcome);
const char *outcome_label(enum outcome outcome);

/* "1 error, 2 warnings, 1 check not made", or "no fault found"; and any remark. */
NEVER_NULL char *verdict_tally(const struct verdict *verdict);
