/* What a host's environment consists of, and installing it for people's own shells. */
#include <stdlib.h>
#include <string.h>

#include "deploy/operation.h"
#include "env_script.h"
#include "fleet/task.h"
#include "placed.h"

char *home_on_host(const struct node *node, const char *home)
{
    if (*home == '~')
        return xformat("%s%s", node->home, home + 1);
    return *home == '/' ? xstrdup(home) : xformat("%s/artifacts/%s", node->prefix, home);
}

static void add_search_paths(struct environment *environment, enum env_action action,
                             const struct node *node, const char *home)
{
    static const char *const places[][2] = {
        {"PATH", "bin"}, {"LD_LIBRARY_PATH", "lib64"}, {"LD_LIBRARY_PATH", "lib"}};
    char *root = home_on_host(node, home);
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        char *folder = xformat("%s/%s", root, places[i][1]);
        environment_add(environment, action, places[i][0], folder);
        free(folder);
    }
    free(root);
}

/* The trees whose programs and libraries the host should find, the most binding first. */
static struct string_list homes_of(const struct operation *operation, const struct node *node)
{
    const struct cluster *cluster = operation->cluster;
    const char *found_mpi = state_get(operation->state, node->host->name, KNOWN_MPI_HOME);
    struct string_list homes = {0};
    if (cluster->nccl_home)
        string_list_add(&homes, cluster->nccl_home);
    if (cluster->mpi_home && !string_list_contains(&homes, cluster->mpi_home))
        string_list_add(&homes, cluster->mpi_home);
    for (size_t i = 0; i < cluster->artifact_count; i++)
        if (!string_list_contains(&homes, cluster->artifacts[i].name))
            string_list_add(&homes, cluster->artifacts[i].name);
    if (found_mpi && !cluster->mpi_home)
        string_list_add(&homes, found_mpi);
    return homes;
}

void environment_for(const struct operation *operation, const struct node *node,
                     const struct run *run, struct environment *environment)
{
    struct string_list homes = homes_of(operation, node);
    for (size_t i = homes.count; i-- > 0;)
        add_search_paths(environment, ENV_PUT_FIRST, node, homes.items[i]);

    size_t count;
    struct variable *variables = cluster_variables(operation->cluster, node->host, run, &count);
    bool sets_a_path = false;
    for (size_t i = 0; i < count; i++) {
        environment_add(environment, ENV_SET, variables[i].name, variables[i].value);
        sets_a_path |= strcmp(variables[i].name, "PATH") == 0 ||
                       strcmp(variables[i].name, "LD_LIBRARY_PATH") == 0;
    }
    free(variables);
    for (size_t i = 0; i < homes.count && sets_a_path; i++)
        add_search_paths(environment, ENV_KEEP_LISTED, node, homes.items[i]);
    string_list_release(&homes);

    const char *interface = state_get(operation->state, node->host->name, KNOWN_NCCL_INTERFACE);
    if (interface) {
        char *exactly = xformat("=%s", interface);
        environment_add(environment, ENV_DEFAULT, "NCCL_SOCKET_IFNAME", exactly);
        free(exactly);
    }
}

static bool ask_scripts(struct node *node, struct buffer *arguments, void *context)
{
    const struct operation *operation = context;
    struct environment environment = {0};
    environment_for(operation, node, NULL, &environment);
    char *own_path = xformat("hosts/%s/env.sh", node->host->name);
    char *own_script = env_script_for_host(&environment);
    char *chooser = env_script_chooser(node->prefix);
    char *link = xformat(ENV_SCRIPT_INDEX "/%s", node->facts.hostname);
    char *target = xformat("../%s", node->host->name);

    wire_put_u8(arguments, operation->dry_run);
    put_placed(arguments, "environment", own_path, PLACED_FILE, own_script);
    if (*node->facts.hostname && *node->facts.hostname != '.' && !strchr(node->facts.hostname, '/'))
        put_placed(arguments, "", link, PLACED_LINK, target);
    put_placed(arguments, "env.sh", "env.sh", PLACED_FILE, chooser);
    free(target);
    free(link);
    free(chooser);
    free(own_script);
    free(own_path);
    environment_release(&environment);
    return true;
}

static bool ask_profile(UNUSED struct node *node, struct buffer *arguments, void *context)
{
    const struct operation *operation = context;
    wire_put_u8(arguments, operation->dry_run);
    wire_put_text(arguments, operation->cluster->name);
    wire_put_u8(arguments, operation->cluster->profile);
    return true;
}

void environment_install(struct operation *operation)
{
    fleet_call(operation->fleet, &(struct fleet_call){TASK_PLACE_FILES, "write env.sh", ask_scripts,
                                                      .context = operation});
    fleet_call(operation->fleet, &(struct fleet_call){TASK_PROFILE, "change the login profile",
                                                      ask_profile, .context = operation});
}
