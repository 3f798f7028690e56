/* What the commands share: one invocation, from its options to its report. */
#pragma once

#include <jansson.h>

#include "commands/measure.h"
#include "commands/options.h"
#include "deploy/operation.h"

struct invocation {
    struct options options;
    char *command_line;
    struct cluster *cluster;
    struct lab *lab;
    struct operation operation;
    struct findings findings;
    struct results results;
    struct history history; /* read only once something needs it */
    bool has_exports;       /* it was asked for some, and they can be written */
    json_t *hosts;          /* for --json: what a command has to say of each host, by position */
    json_t *extra;          /* and other members of the object */
    const char *remark;     /* for the last line */
    struct digest_text launch_fingerprint; /* of what a deploy has left */
    size_t connections;                    /* that the test of the networks tried */
    char *holder;
    bool keeps_password; /* for a second fleet, until invocation_forget_password */
    char *password;
};

int command_deploy(struct invocation *invocation, struct error *error);
int command_run(struct invocation *invocation, struct error *error);
int command_launch(struct invocation *invocation, struct error *error);
int command_jobs(struct invocation *invocation, struct error *error);
int command_logs(struct invocation *invocation, struct error *error);
int command_stop(struct invocation *invocation, struct error *error);
int command_collect(struct invocation *invocation, struct error *error);
int command_exec(struct invocation *invocation, struct error *error);
int command_show(struct invocation *invocation, struct error *error);
int command_destroy(struct invocation *invocation, struct error *error);

int command_check(struct invocation *invocation, struct error *error);
int command_info(struct invocation *invocation, struct error *error);
int command_burn_in(struct invocation *invocation, struct error *error);
int command_accept(struct invocation *invocation, struct error *error);
int command_isolate(struct invocation *invocation, struct error *error);
int command_diagnose(struct invocation *invocation, struct error *error);
int command_tune(struct invocation *invocation, struct error *error);
int command_history(struct invocation *invocation, struct error *error);
int command_compare(struct invocation *invocation, struct error *error);
int command_report(struct invocation *invocation, struct error *error);
int command_init(struct invocation *invocation, struct error *error);
int command_import(struct invocation *invocation, struct error *error);
int command_explain(struct invocation *invocation, struct error *error);

static inline const char *option(const struct invocation *invocation, enum option_id id)
{
    return invocation->options.values[id];
}

/* Reads an option that takes a time. Without it, `seconds` stays as it is. */
int option_seconds(const struct invocation *invocation, enum option_id id, double *seconds,
                   struct error *error);

/* The path of something that is sent to the hosts, found from this program's own. */
NEVER_NULL char *host_program_path(const char *name);

int invocation_open_state(struct invocation *invocation, struct error *error);

/* The same with the controller's lock. Returns 1 with a finding if someone else has it. */
int invocation_open_locked(struct invocation *invocation, struct error *error);

/* Starts the lab if there is one, and makes a fleet of the selected hosts, not yet connected. */
int invocation_make_fleet(struct invocation *invocation, bool always_send_agent,
                          struct error *error);

void invocation_forget_password(struct invocation *invocation);

/* Connects, with a line of progress. */
void invocation_connect(struct invocation *invocation);

/* Does these runs, for as long as every host is usable. */
void invocation_do_runs(struct invocation *invocation, const struct run *const *runs, size_t count);

/* Whether every host is usable. If only some are, says how to go on without the others. */
bool invocation_all_usable(struct invocation *invocation, const char *what);

/* The JSON object of the host at this position in the fleet. */
json_t *invocation_host_json(struct invocation *invocation, size_t index);

/* Adds what was chosen for a host to its object in the JSON. */
void host_json_add_plan(json_t *object, const struct facts *planned, const struct host_plan *plan);

/* Each distinct change with its hosts, and a count. */
void plan_print(const struct fleet *fleet, bool dry_run);

/* Ends all that runs on the hosts, and the lab. Writing may block from here on. */
void invocation_leave_hosts(struct invocation *invocation);

/* Prints findings or the JSON object, and returns the exit status. */
int invocation_report(struct invocation *invocation, const struct error *bad_input);
