#pragma once

#include <jansson.h>

#include "store/state.h"

struct state {
    const struct cluster *cluster;
    char *folder;
    bool leave_no_file;
    bool is_read_only;
    char *temporary; /* stands in for the folder when no file may be left */
    int lock;

    json_t *record;    /* cluster.json with this process's changes */
    json_t *changes;   /* those changes alone; null removes */
    json_t *forgotten; /* hosts to remove first, since a later change hides their null there */
    json_t *former_logins;
    struct visit *former_visits;
};

/* Reads cluster.json, or makes an empty record, and checks that this cluster file may use it. */
json_t *state_record_load(const struct state *state, struct error *error);

/* One text of a host. An unknown one is NULL, and setting NULL forgets it. */
const char *state_get(const struct state *state, const char *host, const char *key);
void state_set(struct state *state, const char *host, const char *key, const char *value);
