/* cluster.json: which file owns the state, what is known of each host, and where we have been. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/files.h"
#include "model/json.h"
#include "state_private.h"
#include "store/json_file.h"

enum {
    RECORD_FORMAT = 1,
    LOCK_TRIES = 300,
    LOCK_PAUSE_MS = 10,
};

static json_t *listed_hosts(const struct cluster *cluster)
{
    json_t *listed = json_object();
    for (size_t i = 0; i < cluster->host_count; i++)
        json_object_set_new(listed, cluster->hosts[i].name, json_integer(cluster->hosts[i].port));
    return listed;
}

/* A copy of the file may use the state, and so may the file itself after a move and an edit. */
static bool may_use(const struct cluster *cluster, json_t *record)
{
    json_auto_t *own_path = json_from_text(cluster->absolute_path);
    json_t *owner = json_object_get(record, "file");
    json_t *theirs = json_object_get(record, "listed");
    json_auto_t *ours = listed_hosts(cluster);
    bool overlap = cluster->is_lab && json_object_get(theirs, "lab1");
    for (size_t i = 0; i < cluster->host_count && !overlap; i++)
        overlap = json_object_get(theirs, cluster->hosts[i].name);
    return json_equal(owner, own_path) || json_equal(ours, theirs) ||
           (overlap && access(json_string_value(owner), F_OK) < 0);
}

static int check_record(const struct state *state, json_t *record, const char *path,
                        struct error *error)
{
    if (json_integer_value(json_object_get(record, "format")) > RECORD_FORMAT)
        return error_set(error, "%s was written by a newer nccl-orchestrate; upgrade this one",
                         path);
    if (!json_is_string(json_object_get(record, "file")) ||
        !json_is_object(json_object_get(record, "hosts")) ||
        !json_is_object(json_object_get(record, "visits")))
        return error_set(error, "%s is damaged; remove it and deploy again (keys and results stay)",
                         path);
    if (!may_use(state->cluster, record))
        return error_set(error,
                         "%s: the name \"%s\" belongs to %s, which has other hosts; give this "
                         "cluster its own with \"name = ...\" in [cluster]",
                         state->cluster->path, state->cluster->name,
                         json_string_value(json_object_get(record, "file")));
    return 0;
}

json_t *state_record_load(const struct state *state, struct error *error)
{
    AUTO_FREE char *path = xformat("%s/cluster.json", state->folder);
    AUTO(buffer) text = {0};
    json_t *record = NULL;
    if (file_read(path, 1 << 30, &text, error) == 0) {
        record = json_loadb(buffer_text(&text), text.size, 0, NULL);
        if (check_record(state, record, path, error) < 0) {
            json_decref(record);
            record = NULL;
        }
    } else if (errno == ENOENT || errno == ENOTDIR) {
        record = json_pack("{s:i, s:{}, s:{}}", "format", RECORD_FORMAT, "hosts", "visits");
    }
    return record;
}

/* Merges `changes` into `target`, where null removes a member. */
static void merge(json_t *target, json_t *changes, bool keep_nulls)
{
    const char *key;
    json_t *value;
    json_object_foreach (changes, key, value) {
        if (json_is_object(value) && !json_is_object(json_object_get(target, key)))
            json_object_set_new(target, key, json_object());
        if (json_is_object(value))
            merge(json_object_get(target, key), value, keep_nulls);
        else if (json_is_null(value) && !keep_nulls)
            json_object_del(target, key);
        else
            json_object_set(target, key, value);
    }
}

static void change(struct state *state, json_t *changes)
{
    merge(state->record, changes, false);
    merge(state->changes, changes, true);
    json_decref(changes);
}

const char *state_get(const struct state *state, const char *host, const char *key)
{
    json_t *known = json_object_get(json_object_get(state->record, "hosts"), host);
    return json_string_value(json_object_get(known, key));
}

void state_set(struct state *state, const char *host, const char *key, const char *value)
{
    const char *old = state_get(state, host, key);
    if (old && value ? strcmp(old, value) != 0 : old != value)
        change(state, json_pack("{s:{s:{s:o?}}}", "hosts", host, key, json_from_text(value)));
}

void state_forget_host(struct state *state, const char *host)
{
    json_object_set_new(state->forgotten, host, json_null());
    change(state, json_pack("{s:{s:n}}", "hosts", host));
}

static json_t *visit_key(const struct host *host, const char *prefix)
{
    AUTO_FREE char *key =
        xformat("%s@%s:%d %s", host->user ? host->user : "", host->address, host->port, prefix);
    return json_from_text(key);
}

void state_note_visit(struct state *state, const struct host *host, const char *prefix)
{
    json_auto_t *key = visit_key(host, prefix);
    json_auto_t *login = json_pack("{s:s, s:s, s:s*, s:i, s:o*, s:s*, s:o}", "name", host->name,
                                   "address", host->address, "user", host->user, "port", host->port,
                                   "identity", json_from_text(host->identity), "jump", host->jump,
                                   "prefix", json_from_text(prefix));
    json_t *old = json_object_get(json_object_get(state->record, "visits"), json_string_value(key));
    /* A lab's hosts exist only while its file lists them. */
    if (!state->cluster->is_lab && !json_equal(old, login))
        change(state, json_pack("{s:{s:O}}", "visits", json_string_value(key), login));
}

void state_forget_visit(struct state *state, const struct host *host, const char *prefix)
{
    json_auto_t *key = visit_key(host, prefix);
    change(state, json_pack("{s:{s:n}}", "visits", json_string_value(key)));
}

static char *member(json_t *object, const char *key)
{
    return (char *)json_string_value(json_object_get(object, key));
}

const struct visit *state_former_visits(struct state *state, size_t *count)
{
    const struct cluster *cluster = state->cluster;
    state->former_logins = json_deep_copy(json_object_get(state->record, "visits"));
    for (size_t i = 0; i < cluster->host_count; i++) {
        json_auto_t *key = visit_key(&cluster->hosts[i], cluster->prefix);
        if (!cluster->hosts[i].is_unallocated)
            json_object_del(state->former_logins, json_string_value(key));
    }
    const char *key;
    json_t *login;
    *count = 0;
    json_object_foreach (state->former_logins, key, login) {
        struct visit visit = {
            .host = {.name = member(login, "name"),
                     .address = member(login, "address"),
                     .user = member(login, "user"),
                     .port = (int)json_integer_value(json_object_get(login, "port")),
                     .identity = member(login, "identity"),
                     .jump = member(login, "jump"),
                     .selected = true},
            .prefix = member(login, "prefix")};
        if (visit.host.name && visit.host.address && visit.prefix)
            *APPEND(state->former_visits, *count) = visit;
    }
    return state->former_visits;
}

/* Its holder needs milliseconds, unless it is suspended. A disk without locks must do without. */
static bool await_lock(int folder)
{
    for (int tries = 0; tries < LOCK_TRIES; tries++) {
        if (flock(folder, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
            return true;
        poll(NULL, 0, LOCK_PAUSE_MS);
    }
    return false;
}

void state_make_read_only(struct state *state)
{
    state->is_read_only = true;
}

int state_save(struct state *state, struct error *error)
{
    if (state->leave_no_file || state->is_read_only)
        return 0;
    int folder = open(state->folder, O_RDONLY | O_CLOEXEC);
    if (folder < 0)
        return error_errno(error, "cannot open %s", state->folder);
    if (!await_lock(folder)) {
        close(folder);
        return error_set(error, "another command is stopped in the middle of writing to %s",
                         state->folder);
    }
    json_auto_t *stored = state_record_load(state, error);
    json_auto_t *updated = json_deep_copy(stored);
    int result = stored ? 0 : -1;
    if (stored) {
        json_object_set_new(updated, "file", json_from_text(state->cluster->absolute_path));
        json_object_set_new(updated, "listed", listed_hosts(state->cluster));
        merge(json_object_get(updated, "hosts"), state->forgotten, false);
        merge(updated, state->changes, false);
    }
    if (stored && !json_equal(stored, updated)) {
        AUTO_FREE char *path = xformat("%s/cluster.json", state->folder);
        result = json_store(path, updated, error);
    }
    close(folder);
    return result;
}
