/* One `accept`: its steps, and where each host stands. */
#pragma once

#include "analysis/acceptance.h"
#include "commands/commands.h"

struct standing {
    enum advice advice; /* ADVICE_KEEP for as long as nothing speaks against the host */
    bool is_out;        /* it takes no further step */
    const char *step;   /* that spoke against it */
};

/* The step that is under way. */
struct step_report {
    const char *name;
    enum outcome outcome;
    bool is_skipped;
    char *summary;
};

struct acceptance {
    struct invocation *invocation;
    struct operation *operation;
    char *folder;
    enum backend backend;
    double burn_seconds;
    double soak_seconds;
    struct standing *standings; /* by place in the fleet */
    struct step_report step;
    size_t launches;
    bool has_unexplained_failure; /* of a run, which would fail the soak too */
};

/* standings.c */

/* Takes the host out of the later steps, with what the command's findings say of it. */
void acceptance_drop(struct acceptance *acceptance, struct node *node, bool others_passed);

/* Leaves it in them, but no later pass makes it a host to keep. */
void acceptance_doubt(struct acceptance *acceptance, const struct node *node);
void acceptance_doubt_all(struct acceptance *acceptance);

/* The same for those that a finding leaves without an answer. */
void acceptance_doubt_unanswered(struct acceptance *acceptance, const struct findings *findings);

/* Drops the hosts that are unusable, or that an error of these names. Returns how many. */
size_t acceptance_drop_blamed(struct acceptance *acceptance, const struct findings *findings);

/* The same after a run, in which only these hosts can have passed. */
void acceptance_drop_blamed_among(struct acceptance *acceptance, const struct findings *findings,
                                  struct node *const *nodes, size_t count);

/* After a load: a host that was lost under it has failed, unless only the network broke. */
void acceptance_blame_dead(struct acceptance *acceptance);

PRINTF_LIKE(2) void step_summarize(struct acceptance *acceptance, const char *format, ...);
void step_skip(struct acceptance *acceptance, const char *reason);

/* collectives.c */
void step_alone(struct acceptance *acceptance);
void step_cluster(struct acceptance *acceptance);
void step_soak(struct acceptance *acceptance);

/* record.c: fills in the command's JSON, compares it with the earlier ones, and stores it. */
void acceptance_record(struct acceptance *acceptance);
