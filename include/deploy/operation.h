/*
 * One command's work on a cluster. Each step below acts on every usable node, fails the nodes that
 * it cannot serve, and records on the others what it changed, or with `dry_run` would change.
 */
#pragma once

#include "common/environment.h"
#include "common/open_mpi.h"
#include "fleet/fleet.h"
#include "model/check.h"
#include "plan/environment.h"
#include "plan/plan.h"
#include "store/state.h"

struct operation {
    const struct cluster *cluster;
    struct state *state;
    struct fleet *fleet;
    struct findings *findings;
    const char *holder; /* who we are, for those who find the cluster locked */
    bool dry_run;
    bool verify;
    bool force;
    bool wants_whole_hosts; /* see struct check */

    struct survey survey;
    struct plan plan;      /* the nodes point into it */
    struct facts *planned; /* and into these, by host of the cluster file */
};

/* Stores what has been learnt of the hosts. A failure is a warning. */
void operation_save(struct operation *operation);

/* With the fleet made: forgets any earlier survey, and gives each node its deployed plan. */
void operation_begin(struct operation *operation);
void operation_release(struct operation *operation);

/* After a step that has added facts, and has not planned again. */
void operation_update_planned(struct operation *operation);

/* Of the usable nodes, which must have applied them. */
void operation_store_plans(struct operation *operation);

/* The node as the rules see it, until the next step. */
struct checked_host node_checked(const struct node *node);

/* The usable nodes as the rules see them. The caller frees the array. */
NEVER_NULL struct checked_host *preflight_hosts(const struct operation *operation, size_t *count);

/* Adds what these rules find. An error makes its hosts unfit, or with `force` becomes a warning. */
void preflight_apply(struct operation *operation, void (*rules)(const struct check *));

/* Fails the hosts whose prefix is another's. It changes nothing. */
void owner_check(struct operation *operation);

/* The same for one node, without waiting. `done` is called once, also if the node has failed. */
void owner_check_start(struct operation *operation, struct node *node,
                       void (*done)(struct node *, void *), void *context);

/* Names the hosts that have left the cluster file since their deploy. */
void dropped_hosts_report(const struct operation *operation);

/*
 * Discards the peers' key if such a host may have it and this deploy can hand out another. Returns
 * 1 if it did, or with `dry_run` would.
 */
int dropped_hosts_revoke_key(struct operation *operation, struct error *error);

/* Makes the prefix and keeps the agent there. Where `optional`, a failure is no fault. */
void prefix_claim(struct operation *operation, bool optional);

/* Fails the hosts on which a deploy could not make the prefix, and names the dropped ones. */
void prefix_check(struct operation *operation);

/*
 * Holds each host's lock until disconnecting, and becomes the owner of a prefix that has none.
 * Returns false if someone else has a lock.
 */
bool hosts_lock(struct operation *operation);

/* Fills in each node's facts. */
void survey_hosts(struct operation *operation);

/* The same into `later`, by place in the fleet. The nodes keep their facts. */
void survey_hosts_again(struct operation *operation, struct facts *later);

/* Tries networks until one connects all hosts, and plans with the best. */
void network_choose(struct operation *operation);

/*
 * Connects the hosts with each other on that network and on those that settings name, and sends a
 * full-size packet each time. Returns how many connections it tried.
 */
size_t network_test(struct operation *operation);

/* `public_key` is NULL in a dry run that has none yet. */
void keys_authorize_controller(struct operation *operation, const char *public_key);
void keys_share_with_peers(struct operation *operation, const char *key_path,
                           const char *public_key);

bool keys_are_held_by(const struct cluster *cluster, const struct host *host);

/* Writes env.sh; and the block in a profile that loads it, where the cluster file asks for that. */
void environment_install(struct operation *operation);
void profile_install(struct operation *operation);

/* What a host's commands and ranks get; `run` may be NULL. */
void environment_for(const struct operation *operation, const struct node *node,
                     const struct run *run, struct environment *environment);

/*
 * Takes our lines and the prefix off every host; where `is_limited`, but for what hosts outside the
 * fleet share. Returns how many it has rid of both.
 */
size_t remove_everything(struct operation *operation, bool is_limited);

/* In the state folder. */
#define CONTROLLER_KEY_FILE "id_ed25519"
#define PEER_KEY_FILE "peer_key"
