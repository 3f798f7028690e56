/*
 * An agent on every host, on one event loop.
 *
 * Callers are sequential: they start tasks, then wait for them with fleet_wait. Every task ends
 * exactly once, also when its host is lost or a signal arrives, so every wait ends by itself. After
 * a signal no node is usable, and what is left of a command falls through.
 */
#pragma once

#include "config/cluster.h"
#include "model/facts.h"
#include "model/findings.h"
#include "model/host_plan.h"
#include "model/platform.h"
#include "transport/ssh.h"

struct fleet;
struct link;

enum node_status {
    NODE_OK,
    NODE_CHANGED,
    NODE_FAILED,
    NODE_UNREACHABLE,
};

/* What a new login showed of a host that was lost. */
enum revisit {
    REVISIT_NONE,
    REVISIT_SILENT,
    REVISIT_REFUSED,
    REVISIT_RESTARTED,
    REVISIT_ANSWERED, /* with no sign of a restart */
};

struct node {
    const struct host *host;
    struct fleet *fleet;
    size_t index;
    enum node_status status;
    enum revisit revisit;
    bool has_died; /* under load */
    const char *prefix_setting;
    char *home; /* these two are absolute, and NULL until connected */
    char *prefix;
    char *host_key;               /* "TYPE BASE64", or NULL */
    bool cluster_key_was_refused; /* although a deploy installed it; false if unsure */
    const char *safeguard;        /* see struct stream_login */
    bool is_behind_jump_host;
    bool is_relayed;
    bool may_refuse_login; /* set before connecting: a refusal is then no failure */
    bool has_refused_login;
    bool agent_is_kept;
    bool is_unfit;
    bool is_deploy_due;           /* it lacks an artifact, or may have an old one */
    struct platform platform;     /* zeroed until connected */
    const struct facts *facts;    /* as the host reported them */
    const struct host_plan *plan; /* the deployed one, until the command has made its own */
    const struct facts *planned;  /* the facts as that plan leaves them, for rules and reports */
    struct string_list changes;   /* each starts with "+ ", "~ " or "- " */
    size_t artifact_changes;      /* how many of them are new versions of artifacts */
    struct link *link;
};

struct fleet_options {
    enum transport_kind transport;
    double timeout_seconds;
    struct ssh_options ssh; /* where the transport is that */
    const char *agent_path; /* for the controller's platform; the others are found from it */
    bool always_send_agent; /* so that none runs from inside the prefix */
    bool dry_run;           /* sent with every task, so that none changes a host */
    struct findings *findings;
};

struct fleet *fleet_create(const struct fleet_options *options, struct error *error);

/* Ends every task, waits until the hosts have cleaned up, and disconnects. The nodes stay. */
void fleet_disconnect(struct fleet *fleet);
void fleet_destroy(struct fleet *fleet);

/* `host` and `prefix` must outlive the fleet. */
struct node *fleet_add(struct fleet *fleet, const struct host *host, const char *prefix,
                       bool has_cluster_key);
size_t fleet_size(const struct fleet *fleet);
struct node *fleet_node(const struct fleet *fleet, size_t index);
size_t fleet_usable_count(const struct fleet *fleet);

/* The first node at `index` or after it, or NULL. */
struct node *fleet_next(const struct fleet *fleet, size_t index, bool must_be_usable);

/* These declare `name`. Whether a node is usable is asked when its turn comes. */
#define FOR_EACH_NODE(name, fleet) FOR_EACH_IN_FLEET(name, fleet, false)
#define FOR_EACH_USABLE(name, fleet) FOR_EACH_IN_FLEET(name, fleet, true)
/* NOLINTBEGIN(bugprone-macro-parentheses): `name` is being declared */
#define FOR_EACH_IN_FLEET(name, fleet, must_be_usable)                                             \
    for (struct node *name = fleet_next(fleet, 0, must_be_usable); name;                           \
         name = fleet_next(fleet, name->index + 1, must_be_usable))
/* NOLINTEND(bugprone-macro-parentheses) */

/*
 * Starts every agent, and waits for that. With `ready` it returns at once instead, and calls that
 * for each node as soon as it can take tasks.
 */
void fleet_connect(struct fleet *fleet, void (*ready)(struct node *, void *), void *context);
size_t fleet_connecting_count(const struct fleet *fleet);

/* Runs the loop until `done`, which is asked after every event and several times a second. */
void fleet_wait(struct fleet *fleet, bool (*done)(void *context), void *context);

/* The same until `*left` is zero, showing progress as hosts out of `total`. */
void fleet_wait_for_count(struct fleet *fleet, const size_t *left, size_t total);

/* Starts the agent on the controller, with these arguments and descriptors. NULL on failure. */
struct child *fleet_start_local_agent(struct fleet *fleet, const char *role, const char *argument,
                                      int input, int output);

/* Calls `work` on another thread, then `done` on the loop. */
void fleet_offload(struct fleet *fleet, void (*work)(void *), void (*done)(void *), void *context);

/* The signal that interrupted the command, or 0. */
int fleet_signal(const struct fleet *fleet);

/* What the user is told after "interrupted: ". The text must outlive the fleet. */
void fleet_describe_interruption(struct fleet *fleet, const char *text);

/*
 * From now on the first signal is only noted, so that a command can end its work in order. A second
 * one takes effect at once, and the first does when it is released.
 */
void fleet_hold_signals(struct fleet *fleet);
int fleet_held_signal(const struct fleet *fleet);
void fleet_release_signals(struct fleet *fleet);

/*
 * From now on a host is lost only after this long a silence. If its connection breaks, or is silent
 * while a new one gets through, its tasks end as TASK_LOST with no finding, and it is away: not
 * usable until a new agent has started.
 */
void fleet_set_away_timeout(struct fleet *fleet, double seconds);
bool node_is_away(const struct node *node);
double node_silence(const struct node *node);

/* Gives up a host as unreachable: for its silence, or else since its agent has ended. */
void node_give_up(struct node *node, bool is_for_silence);

/* Sets the `revisit` of these lost nodes, which stay lost. After a signal all are silent. */
void fleet_revisit(struct fleet *fleet, struct node *const *nodes, size_t count);

/* Whether it was lost to silence, and another host was still heard well after that began. */
bool node_was_outlived(const struct node *node);

/* For a node that has connected: the name that its platform's agent is kept under. */
const char *node_agent_name(const struct node *node);

/* Likewise, the controller's folder with the programs for its platform. */
const char *node_programs_folder(const struct node *node);

/* Likewise, its platform's nccl-probe. */
const struct buffer *node_probe(const struct node *node, struct error *error);

const char *node_status_name(enum node_status status);

static inline struct planned_host node_planned(const struct node *node)
{
    return (struct planned_host){node->host, node->home, node->prefix, node->plan};
}

/* Connected, and nothing has failed on it. */
bool node_is_usable(const struct node *node);

/* Marks the node failed, with an error finding. */
PRINTF_LIKE(4)
void node_fail(struct node *node, enum finding_id id, const char *fix, const char *format, ...);

/* The same for a host that can be set up, but take part in no job: it fails in fleet_fail_unfit. */
PRINTF_LIKE(4)
void node_unfit(struct node *node, enum finding_id id, const char *fix, const char *format, ...);
void fleet_fail_unfit(struct fleet *fleet);
