/* Removing the trees that are no longer wanted. */
#include "prune.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "../support/files.h"
#include "../support/prefix.h"
#include "../support/task.h"
#include "common/files.h"
#include "common/inventory.h"
#include "common/text.h"
#include "retire.h"

static const struct own_kind {
    const char *name_start;
    const char *description; /* NULL: it goes unannounced */
} own_kinds[] = {
    {MPI_TREE, "the controller's Open MPI"},
    {NCCL_TREE, "the controller's NCCL"},
    {LIBRARY_TREE_START, "libraries that are no longer needed"},
    {SOURCE_TREE_START, NULL},
};

/* NULL for an artifact, and for the benchmark, which always stays. */
static const struct own_kind *own_kind_of(const char *store_name)
{
    for (size_t i = 0; i < COUNT_OF(own_kinds) && *store_name == '.'; i++)
        if (text_starts_with(store_name + 1, own_kinds[i].name_start))
            return &own_kinds[i];
    return NULL;
}

static int list_store(const struct site *site, struct string_list *names, struct error *error)
{
    AUTO_FREE char *store = xformat("%s/store", site->prefix);
    return folder_list(store, names, error) < 0 && errno != ENOENT ? -1 : 0;
}

/* Unless a job may be using it. With no `description` it goes unannounced. */
static int remove_tree(struct task_call *call, const char *store_name, const char *description,
                       struct error *error)
{
    AUTO(tree) tree = {0};
    tree_open(call->site, store_name, &tree);
    tree_read(&tree);
    tree.description = description ? description : tree.link_name;
    if (!tree_is_stored(&tree))
        return 0;
    AUTO_FREE char *user = tree_find_user(&tree, tree.store);
    if (user) {
        if (description)
            task_change(call, NOTICE_IN_USE, "not removed while %s runs: %s", user, description);
        return 0;
    }
    AUTO(string_list) kept = {0};
    if (description)
        task_change(call, CHANGE_REMOVE, "%s", description);
    int result = tree_take_down(&tree, call->dry_run, &kept, error);
    if (kept.count)
        task_change(call, NOTICE_FILE_KEPT, "%s: what we did not write stays: %s/%s%s",
                    tree.description, call->site->prefix, kept.items[0],
                    kept.count > 1 ? " and more" : "");
    return result;
}

int trees_remove_all(const struct site *site, bool dry_run, struct string_list *removed,
                     struct string_list *kept, struct error *error)
{
    AUTO(string_list) stored = {0};
    if (list_store(site, &stored, error) < 0)
        return -1;
    for (size_t i = 0; i < stored.count; i++) {
        AUTO(tree) tree = {0};
        tree_open(site, stored.items[i], &tree);
        tree_read(&tree);
        if (tree_is_stored(&tree))
            string_list_add(removed, stored.items[i]);
        if (tree_take_down(&tree, dry_run, kept, error) < 0)
            return -1;
    }
    AUTO_FREE char *store = xformat("%s/store", site->prefix);
    if (!dry_run)
        rmdir(store);
    return 0;
}

void trees_share_user_files(const struct site *site)
{
    AUTO(string_list) stored = {0};
    struct error ignored;
    list_store(site, &stored, &ignored);
    for (size_t i = 0; i < stored.count; i++) {
        AUTO(tree) tree = {0};
        tree_open(site, stored.items[i], &tree);
        tree_share_retired(&tree);
    }
}

int task_prune_artifacts(struct task_call *call, struct error *error)
{

    AUTO(string_list) kept = {0};
    AUTO(string_list) stored = {0};
    wire_get_list(&call->arguments, &kept);
    if (list_store(call->site, &stored, error) < 0)
        return -1;
    for (size_t i = 0; i < stored.count; i++) {
        const char *name = stored.items[i];
        if (*name == '.' || string_list_contains(&kept, name))
            continue;
        AUTO_FREE char *description = xformat("artifact %s", name);
        if (remove_tree(call, name, description, error) < 0)
            return -1;
    }
    return 0;
}

static void add_trees_of_other_hosts(const struct site *site, struct string_list *used)
{

    AUTO_FREE char *folder = xformat("%s/hosts", site->prefix);
    AUTO(string_list) hosts = names_in("%s", folder);
    for (size_t i = 0; i < hosts.count; i++) {
        AUTO_FREE char *path = xformat("%s/%s/" USED_TREES_FILE, folder, hosts.items[i]);
        if (strcmp(hosts.items[i], site->host_name) == 0)
            continue;
        AUTO_FREE char *text = file_start(path, 4096);
        text_split(text, "\n", used);
    }
}

int task_prune_own_trees(struct task_call *call, struct error *error)
{

    AUTO(string_list) used = {0};
    AUTO(string_list) stored = {0};
    wire_get_list(&call->arguments, &used);
    AUTO_FREE char *interrupted_build = prefix_host_path(call->site, BUILD_FOLDER);
    if ((!call->dry_run && tree_remove(interrupted_build, error) < 0) ||
        list_store(call->site, &stored, error) < 0)
        return -1;
    bool knows_others = false;
    for (size_t i = 0; i < stored.count; i++) {
        const char *name = stored.items[i];
        const struct own_kind *kind = own_kind_of(name);
        /* Only when in doubt: a shared prefix can have thousands of hosts. */
        if (kind && !knows_others && !string_list_contains(&used, name + 1)) {
            add_trees_of_other_hosts(call->site, &used);
            knows_others = true;
        }
        if (kind && !string_list_contains(&used, name + 1) &&
            remove_tree(call, name, kind->description, error) < 0)
            return -1;
    }
    return 0;
}
