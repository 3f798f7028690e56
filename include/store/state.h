/* The controller's folder for one cluster: keys, known hosts, what is known of hosts, and runs. */
#pragma once

#include <stdbool.h>

#include "config/cluster.h"
#include "model/findings.h"
#include "model/host_plan.h"
#include "model/software.h"

struct state;

/*
 * Reads `root`/NAME, where a NULL root is the default. Fails if another cluster file with other
 * hosts owns that name. With `leave_no_file`, nothing is ever stored.
 */
struct state *state_open(const char *root, const struct cluster *cluster, bool leave_no_file,
                         struct error *error);
void state_close(struct state *state);

/* The caller frees these. The second is for writing: with `leave_no_file` it is a temporary. */
NEVER_NULL char *state_path(const struct state *state, const char *name);
char *state_writable_folder(struct state *state, const char *name, struct error *error);

/* Tells this state folder from all others. It is made when first asked for, and moves with it. */
NEVER_NULL const char *state_id(struct state *state);

/* After state_id: the cluster file that used the folder before it had an id, or else this one. */
NEVER_NULL const char *state_first_file(const struct state *state);

/* Held until this process ends. Fails, saying who holds it, with errno EWOULDBLOCK. */
int state_lock(struct state *state, const char *holder, struct error *error);

/* From here on state_save stores nothing: the folder may be another project's. */
void state_make_read_only(struct state *state);

/* The controller's key in a host's authorized_keys. */
enum key_state {
    KEY_ABSENT,
    KEY_INSTALLED,
    KEY_NO_FORWARDING, /* installed, but it may open no tunnel */
};

/* What is known of a host besides its plan. An unknown value is zero. */
struct host_record {
    enum key_state key;
    bool is_behind_jump_host;
    bool is_destroyed;       /* by a destroy that left other hosts to do */
    const char *home_id;     /* see common/owner.h */
    const char *launch_test; /* the fingerprint of the last one that passed */

    /* How its peers log in. */
    const char *ssh_address;
    int ssh_port;
    const char *user;
    const char *host_key;
};

/* Get one, change it and put it back. Each text is the state's, until another replaces it. */
struct host_record state_host(const struct state *state, const char *host);
void state_put_host(struct state *state, const char *host, const struct host_record *record);
void state_put_launch_test(struct state *state, const char *host, const char *fingerprint);

/* The plan that the host last applied, and the software that it last had. The caller releases them.
 */
struct host_plan state_plan(const struct state *state, const char *host);
void state_put_plan(struct state *state, const char *host, const struct host_plan *plan);
struct inventory state_inventory(const struct state *state, const char *host);
void state_put_inventory(struct state *state, const struct inventory *inventory);

/* The digest of the version that the host last received, or NULL. */
const char *state_artifact(const struct state *state, const char *host, const char *name);
void state_put_artifact(struct state *state, const char *host, const char *name,
                        const char *digest);

void state_forget_host(struct state *state, const char *host);

/* A login and prefix where we may have left something. Its strings belong to the state. */
struct visit {
    struct host host;
    const char *prefix;
};

void state_note_visit(struct state *state, const struct host *host, const char *prefix);
void state_forget_visit(struct state *state, const struct host *host, const char *prefix);

/* The visits that the cluster file no longer describes. Valid until state_close. */
const struct visit *state_former_visits(struct state *state, size_t *count);

#define LAB_HOST_PATTERN "lab[1-9]*"

/* Adds the hosts that have been visited, and whose names the cluster file no longer has. */
void state_dropped_hosts(const struct state *state, struct string_list *names);

/* Stores what this process changed, keeping what others have changed since. */
int state_save(struct state *state, struct error *error);

/* Makes a new folder in `kind` ("runs", "isolations" or "logs"), named by the time and `name`. */
char *state_new_folder(struct state *state, const char *kind, const char *name,
                       struct error *error);

/* The finding for whatever could not be written there. */
void state_report_unwritable(struct findings *findings, enum severity severity, const char *cause);
