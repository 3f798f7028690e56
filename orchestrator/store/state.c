/* The state's folder and lock. */
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "common/files.h"
#include "common/name_table.h"
#include "common/sha256.h"
#include "state_private.h"

static char *default_root(void)
{
    const char *base = getenv("XDG_STATE_HOME");
    if (base && *base == '/')
        return xformat("%s/nccl-orchestrate", base);
    const char *home = getenv("HOME");
    const struct passwd *user = home && *home ? NULL : getpwuid(getuid());
    return xformat("%s/.local/state/nccl-orchestrate", user ? user->pw_dir : home ? home : "");
}

static char *absolute_path(const char *path)
{
    AUTO_FREE char *current = *path == '/' ? NULL : getcwd(NULL, 0);
    return current ? xformat("%s/%s", current, path) : xstrdup(path);
}

struct state *state_open(const char *root, const struct cluster *cluster, bool leave_no_file,
                         struct error *error)
{
    struct state *state = xcalloc(1, sizeof(*state));
    AUTO_FREE char *parent = root ? absolute_path(root) : default_root();
    state->folder = xformat("%s/%s", parent, cluster->name);
    state->cluster = cluster;
    state->leave_no_file = leave_no_file;
    state->lock = -1;
    state->changes = json_pack("{s:{}, s:{}}", "hosts", "visits");
    state->forgotten = json_object();
    state->record = state_record_load(state, error);
    if (state->record && !leave_no_file && folder_make(state->folder, 0700, error) < 0)
        error_format(error, "%s; choose another place with --state-dir", error->text);
    else if (state->record)
        return state;
    state_close(state);
    return NULL;
}

void state_close(struct state *state)
{
    if (!state)
        return;
    struct error ignored;
    if (state->temporary)
        tree_remove(state->temporary, &ignored);
    if (state->lock >= 0)
        close(state->lock);
    json_decref(state->record);
    json_decref(state->changes);
    json_decref(state->forgotten);
    json_decref(state->former_logins);
    free(state->former_visits);
    free(state->temporary);
    free(state->folder);
    free(state);
}

char *state_path(const struct state *state, const char *name)
{
    return xformat("%s/%s", state->folder, name);
}

const char *state_id(struct state *state)
{
    if (!json_is_string(json_object_get(state->record, "id"))) {
        struct digest random;
        /* Linux never cuts so short a request short. */
        if (getrandom(&random, sizeof(random), 0) != sizeof(random))
            abort();
        json_t *members = json_pack("{s:s, s:O*}", "id", digest_to_text(&random).hex, "first_file",
                                    json_object_get(state->record, "file"));
        json_object_update(state->changes, members);
        json_object_update_new(state->record, members);
    }
    return json_string_value(json_object_get(state->record, "id"));
}

const char *state_first_file(const struct state *state)
{
    const char *first = json_string_value(json_object_get(state->record, "first_file"));
    return first ? first : state->cluster->absolute_path;
}

void state_dropped_hosts(const struct state *state, struct string_list *names)
{
    struct name_table seen = {.ignores_case = true};
    for (size_t i = 0; i < state->cluster->host_count; i++)
        name_table_add(&seen, state->cluster->hosts[i].name, &(size_t){0});
    const char *key;
    json_t *visit;
    json_object_foreach (json_object_get(state->record, "visits"), key, visit) {
        const char *name = json_string_value(json_object_get(visit, "name"));
        if (name && name_table_add(&seen, name, &(size_t){0}))
            string_list_add(names, name);
    }
    /* A lab's hosts have no visits, since they have no login while they are not running. */
    json_t *known;
    json_object_foreach (json_object_get(state->record, "hosts"), key, known)
        if (state->cluster->is_lab && fnmatch(LAB_HOST_PATTERN, key, 0) == 0 &&
            !state_host(state, key).is_destroyed && name_table_add(&seen, key, &(size_t){0}))
            string_list_add(names, key);
    string_list_sort_naturally(names);
    name_table_release(&seen, NULL);
}

char *state_writable_folder(struct state *state, const char *name, struct error *error)
{
    if (state->leave_no_file && !state->temporary) {
        const char *parent = getenv("TMPDIR");
        char *path = xformat("%s/nccl-orchestrate-XXXXXX", parent && *parent ? parent : "/tmp");
        if (!mkdtemp(path)) {
            error_format_errno(error, "cannot make the temporary folder %s", path);
            free(path);
            return NULL;
        }
        state->temporary = path;
    }
    char *path = xformat("%s/%s", state->temporary ? state->temporary : state->folder, name);
    if (folder_make(path, 0700, error) == 0)
        return path;
    free(path);
    return NULL;
}

int state_lock(struct state *state, const char *holder, struct error *error)
{
    AUTO_FREE char *path = state_path(state, "lock");
    AUTO(buffer) other = {0};
    int result = 0;
    state->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (state->lock >= 0 && flock(state->lock, LOCK_EX | LOCK_NB) == 0) {
        if (ftruncate(state->lock, 0) == 0)
            write_all(state->lock, holder, strlen(holder));
    } else if (errno == EWOULDBLOCK) {
        file_read(path, 512, &other, error);
        errno = EWOULDBLOCK;
        result = error_set(error, "the cluster is locked by %s",
                           other.size ? other.data : "another command");
    } else {
        result = error_errno(error, "cannot lock %s", path);
    }
    return result;
}

char *state_new_folder(struct state *state, const char *kind, const char *name, struct error *error)
{
    AUTO_FREE char *parent = state_writable_folder(state, kind, error);
    if (!parent)
        return NULL;
    char stamp[32];
    struct tm utc;
    time_t now = time(NULL);
    strftime(stamp, sizeof(stamp), "%Y%m%d-%H%M%S", gmtime_r(&now, &utc));
    char *path = xformat("%s/%s-%s", parent, stamp, name);
    for (int repeat = 2; path && mkdir(path, 0700) < 0; repeat++) {
        bool is_taken = errno == EEXIST;
        error_format_errno(error, "cannot make the folder %s", path);
        free(path);
        path = is_taken ? xformat("%s/%s-%s-%d", parent, stamp, name, repeat) : NULL;
    }
    return path;
}

void state_report_unwritable(struct findings *findings, enum severity severity, const char *cause)
{
    findings_add(findings, severity, FINDING_STATE_UNWRITABLE, NULL,
                 "free some space, or use --state-dir", "%s", cause);
}
