/* Emptying the prefix of what is ours. The marker goes last, so that this can be cut short. */
#include <errno.h>
#include <fnmatch.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../keeper/place.h"
#include "../support/files.h"
#include "../support/prefix.h"
#include "../tree/prune.h"
#include "common/files.h"
#include "common/inventory.h"
#include "common/keeper.h"
#include "common/owner.h"
#include "common/text.h"

#define HOSTNAME_LINKS "hosts/.by-hostname"
#define TEMPORARY ".[0-9]*-[0-9]*.tmp"

/* Patterns of paths from the prefix. These folders are emptied of what is ours, one by one. */
static const char *const own_folders[] = {"artifacts", "bin",       "hosts",           "hosts/*",
                                          "running",   JOBS_FOLDER, (JOBS_FOLDER "/*")};

/* All that we write there besides trees. Whatever is not listed is the user's. */
static const struct own_entry {
    const char *pattern;
    mode_t type;
    const char *description; /* NULL: it goes unannounced */
} own_entries[] = {
    {"env.sh", S_IFREG, "env.sh"},
    {"bin/" KEPT_AGENT_START "*", S_IFREG, "nccl-agent"},
    {"running/*@*@*", S_IFREG, NULL},
    {JOBS_FOLDER "/" PLACE_ID_PATTERN "/*", S_IFDIR, "the launches' logs"},
    {HOSTNAME_LINKS "/*", S_IFLNK, NULL},
    {"hosts/*/env.sh", S_IFREG, "environment"},
    {"hosts/*/peer_key", S_IFREG, "private key for the peers"},
    {"hosts/*/known_hosts", S_IFREG, "peers' host keys"},
    {"hosts/*/ssh_config", S_IFREG, "ssh_config for the peers"},
    {"hosts/*/" BUILD_FOLDER, S_IFDIR, "an unfinished build"},
    {"hosts/*/" USED_TREES_FILE, S_IFREG, NULL},
    {"hosts/*/answers", S_IFREG, NULL},
    {"hosts/*/image", S_IFREG, NULL},
    {"hosts/*/lock", S_IFREG, NULL},
    {"hosts/*/.nfs*", S_IFREG, NULL},
};

static const struct {
    const char *name_start;
    const char *description;
} own_trees[] = {
    {BENCH_TREE, "the benchmark"},
    {MPI_TREE, "the controller's Open MPI"},
    {NCCL_TREE, "the controller's NCCL"},
    {LIBRARY_TREE_START, "libraries from the controller"},
    {SOURCE_TREE_START, "sources of builds"},
};

struct removal {
    const struct site *site;
    bool dry_run;
    struct string_list removed; /* descriptions, each once */
    struct string_list spared;  /* paths from the prefix */
};

static bool is_own_folder(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(own_folders); i++)
        if (fnmatch(own_folders[i], name, FNM_PATHNAME) == 0)
            return true;
    return false;
}

static const struct own_entry *find_own_entry(const char *name, mode_t mode)
{
    for (const struct own_entry *own = own_entries; own < own_entries + COUNT_OF(own_entries);
         own++) {
        AUTO_FREE char *unfinished = xformat("%s" TEMPORARY, own->pattern);
        if ((mode & S_IFMT) == own->type && (fnmatch(own->pattern, name, FNM_PATHNAME) == 0 ||
                                             fnmatch(unfinished, name, FNM_PATHNAME) == 0))
            return own;
    }
    return NULL;
}

static bool leads_into_store(const char *path)
{
    AUTO_FREE char *target = link_read(path);
    return target && (fnmatch("store/*/version-*", target, FNM_PATHNAME) == 0 ||
                      fnmatch("../store/*/version-*", target, FNM_PATHNAME) == 0);
}

static char *describe_tree(const char *store_name)
{
    if (*store_name != '.')
        return xformat("artifact %s", store_name);
    for (size_t i = 0; i < COUNT_OF(own_trees); i++)
        if (text_starts_with(store_name + 1, own_trees[i].name_start))
            return xstrdup(own_trees[i].description);
    return xstrdup(store_name + 1);
}

static int remove_path(struct removal *removal, const char *path, const char *description,
                       struct error *error)
{
    if (description && !string_list_contains(&removal->removed, description))
        string_list_add(&removal->removed, description);
    return removal->dry_run ? 0 : tree_remove_slowly(path, task_still_working, error);
}

static bool spares_within(const struct removal *removal, const char *folder)
{
    for (size_t i = 0; i < removal->spared.count; i++)
        if (text_starts_with_folder(removal->spared.items[i], folder))
            return true;
    return false;
}

static int remove_entry(struct removal *removal, const char *name, struct error *error);

/* `folder` is a path from the prefix, or "" for the prefix itself, which stays. */
static int empty_folder(struct removal *removal, const char *folder, struct error *error)
{
    AUTO_FREE char *path = xformat("%s/%s", removal->site->prefix, folder);
    AUTO(string_list) names = {0};
    if (folder_list(path, &names, error) < 0 && errno != ENOENT)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *name = xformat("%s%s%s", folder, *folder ? "/" : "", names.items[i]);
        if (remove_entry(removal, name, error) < 0)
            return -1;
    }
    if (*folder && !removal->dry_run)
        rmdir(path);
    return 0;
}

static int remove_entry(struct removal *removal, const char *name, struct error *error)
{
    AUTO_FREE char *path = xformat("%s/%s", removal->site->prefix, name);
    struct stat status;
    /* These two go last; and a host that shares the folder may have been quicker. */
    if (strcmp(name, PREFIX_MARKER) == 0 || strcmp(name, OWNER_FILE) == 0 ||
        lstat(path, &status) < 0)
        return 0;
    bool is_folder = S_ISDIR(status.st_mode);
    if (is_folder && is_own_folder(name))
        return empty_folder(removal, name, error);
    const struct own_entry *own = find_own_entry(name, status.st_mode);
    if (own || leads_into_store(path) || fnmatch(OWNER_FILE TEMPORARY, name, 0) == 0)
        return remove_path(removal, path, own ? own->description : NULL, error);
    if (lstat(path, &status) == 0 && strcmp(name, "store") != 0 && !spares_within(removal, name))
        string_list_add(&removal->spared, name);
    return 0;
}

static int remove_trees(struct removal *removal, struct error *error)
{
    AUTO(string_list) names = {0};
    int result = trees_remove_all(removal->site, removal->dry_run, &names, &removal->spared, error);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *description = describe_tree(names.items[i]);
        if (!string_list_contains(&removal->removed, description))
            string_list_add(&removal->removed, description);
    }
    return result;
}

static int remove_all(struct removal *removal, struct error *error)
{
    AUTO_FREE char *owner = xformat("%s/" OWNER_FILE, removal->site->prefix);
    if (remove_trees(removal, error) < 0 || empty_folder(removal, "", error) < 0)
        return -1;
    return remove_path(removal, owner, NULL, error);
}

/* Its folder, the link that env.sh finds that by, and its launches' logs. */
static int remove_this_host(struct removal *removal, struct error *error)
{
    const struct site *site = removal->site;
    AUTO_FREE char *links = xformat("%s/" HOSTNAME_LINKS, site->prefix);
    AUTO_FREE char *own_target = xformat("../%s", site->host_name);
    AUTO(string_list) names = {0};
    folder_list(links, &names, error);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *link = xformat("%s/%s", links, names.items[i]);
        AUTO_FREE char *target = link_read(link);
        if (target && strcmp(target, own_target) == 0 &&
            remove_path(removal, link, NULL, error) < 0)
            return -1;
    }
    AUTO(string_list) ids = names_in("%s/" JOBS_FOLDER, site->prefix);
    for (size_t i = 0; i < ids.count; i++) {
        AUTO_FREE char *logs = xformat(JOBS_FOLDER "/%s/%s", ids.items[i], site->host_name);
        if (remove_entry(removal, logs, error) < 0)
            return -1;
    }
    AUTO_FREE char *folder = xformat("hosts/%s", site->host_name);
    return remove_entry(removal, folder, error);
}

static bool uses_prefix(const struct site *site, const char *host)
{
    AUTO_FREE char *lock = xformat("%s/hosts/%s/lock", site->prefix, host);
    AUTO_FREE char *script = xformat("%s/hosts/%s/env.sh", site->prefix, host);
    return access(lock, F_OK) == 0 || access(script, F_OK) == 0;
}

int task_remove_prefix(struct task_call *call, struct error *error)
{
    struct removal removal = {call->site, .dry_run = call->dry_run};
    AUTO(string_list) staying = {0};
    AUTO(string_list) sharing = {0};
    wire_get_list(&call->arguments, &staying);
    /* Hosts that share the prefix take turns, or one would take another's half-done work for the
     * user's. */
    AUTO_FREE char *marker = xformat("%s/" PREFIX_MARKER, call->site->prefix);
    int turn = call->dry_run ? -1 : file_lock(marker, 0, INFINITY, error);
    int state = prefix_inspect(call->site, error);
    if (state != PREFIX_OURS && state != PREFIX_UNMARKED)
        return state < 0 ? -1 : 0;
    for (size_t i = 0; i < staying.count; i++)
        if (uses_prefix(call->site, staying.items[i]))
            string_list_add(&sharing, staying.items[i]);
    int result = sharing.count ? remove_this_host(&removal, error) : remove_all(&removal, error);
    /* Over NFS, a folder with an open file in it cannot be removed. */
    if (turn >= 0)
        close(turn);
    if (result == 0 && !sharing.count && !removal.spared.count) {
        string_list_add(&removal.removed, "prefix");
        if (!call->dry_run)
            result = prefix_unmake(call->site->prefix, (enum prefix_state)state, error);
    }
    removal_reply_put(&call->output, &(struct removal_reply){sharing, removal.spared});
    for (size_t i = 0; i < removal.removed.count; i++)
        task_change(call, CHANGE_REMOVE, "%s", removal.removed.items[i]);
    string_list_release(&removal.removed);
    string_list_release(&removal.spared);
    return result;
}
