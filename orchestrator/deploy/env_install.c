/* The environment for people's own shells: env.sh, and the line in a profile that loads it. */
#include <string.h>

#include "common/inventory.h"
#include "env_script.h"
#include "fleet/task.h"
#include "private.h"

/* Hosts that share the prefix read this before they remove a tree. */
static void put_used_trees(const struct node *node, struct buffer *arguments)
{
    AUTO(string_list) trees = {0};
    plan_own_trees(node->plan, &trees);
    AUTO_FREE char *path = xformat("hosts/%s/" USED_TREES_FILE, node->host->name);
    AUTO_FREE char *text = string_list_join(&trees, "\n");
    placed_file_put(arguments, &(struct placed_file){
                                   "", path, trees.count ? PLACED_FILE : PLACED_NOTHING, text});
}

static bool ask_scripts(struct node *node, struct buffer *arguments, void *context)
{
    const struct operation *operation = context;
    AUTO(environment) environment = {0};
    plan_environment(operation->cluster, node_planned(node), NULL, &environment);
    AUTO_FREE char *own_path = xformat("hosts/%s/env.sh", node->host->name);
    AUTO_FREE char *own_script = env_script_for_host(&environment);
    AUTO_FREE char *chooser = env_script_chooser(node->prefix);
    AUTO_FREE char *link = xformat(ENV_SCRIPT_INDEX "/%s", node->facts->hostname);
    AUTO_FREE char *target = xformat("../%s", node->host->name);

    placed_file_put(arguments,
                    &(struct placed_file){"environment", own_path, PLACED_FILE, own_script});
    if (*node->facts->hostname && *node->facts->hostname != '.' &&
        !strchr(node->facts->hostname, '/'))
        placed_file_put(arguments, &(struct placed_file){"", link, PLACED_LINK, target});
    placed_file_put(arguments, &(struct placed_file){"env.sh", "env.sh", PLACED_FILE, chooser});
    put_used_trees(node, arguments);
    return true;
}

struct profile {
    const struct operation *operation;
    bool is_wanted;
    const bool *skipped; /* by node, or NULL */
};

static bool ask_profile(struct node *node, struct buffer *arguments, void *context)
{
    const struct profile *profile = context;
    profile_request_put(arguments, &(struct profile_request){profile->operation->cluster->name,
                                                             profile->is_wanted});
    return !profile->skipped || !profile->skipped[node->index];
}

static void set_profile(struct operation *operation, bool is_wanted, const bool *skipped)
{
    fleet_call(operation->fleet,
               &(struct fleet_call){TASK_PROFILE, "change the login profile", ask_profile,
                                    .context = &(struct profile){operation, is_wanted, skipped}});
}

void environment_install(struct operation *operation)
{
    fleet_call(operation->fleet, &(struct fleet_call){TASK_PLACE_FILES, "write env.sh", ask_scripts,
                                                      .context = operation});
}

void profile_install(struct operation *operation)
{
    set_profile(operation, operation->cluster->profile, NULL);
}

void profile_remove(struct operation *operation, const bool *skipped)
{
    set_profile(operation, false, skipped);
}
