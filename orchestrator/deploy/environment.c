/* What a host's environment consists of. */
#include <stdlib.h>
#include <string.h>

#include "common/template.h"
#include "common/text.h"
#include "model/software.h"
#include "private.h"

bool home_is_path(const char *home)
{
    return *home == '/' || *home == '~';
}

char *home_on_host(const struct node *node, const char *home, const char *own_tree)
{
    if (*home == '~')
        return xformat("%s%s", node->home, home + 1);
    if (strcmp(home, HOME_CONTROLLER) == 0)
        return xformat("%s/%s", node->prefix, own_tree);
    return *home == '/' ? xstrdup(home) : xformat("%s/artifacts/%s", node->prefix, home);
}

char *mpi_home_on_host(const struct operation *operation, const struct node *node)
{
    const char *home = operation->cluster->mpi_home;
    home = home ? home : state_get(operation->state, node->host->name, KNOWN_MPI_HOME);
    return home ? home_on_host(node, home, MPI_TREE) : NULL;
}

void own_trees_of(const struct operation *operation, const struct node *node,
                  struct string_list *trees)
{
    const char *mpi = state_get(operation->state, node->host->name, KNOWN_MPI_HOME);
    const char *nccl = state_get(operation->state, node->host->name, KNOWN_NCCL_FOLDER);
    const char *libraries = state_get(operation->state, node->host->name, KNOWN_LIBRARIES);
    if (mpi && strcmp(mpi, HOME_CONTROLLER) == 0)
        string_list_add(trees, MPI_TREE);
    if (nccl && text_starts_with(nccl, NCCL_TREE "/"))
        string_list_add(trees, NCCL_TREE);
    if (libraries)
        string_list_add(trees, libraries);
}

static void add_folder(struct environment *paths, const char *variable, const char *root,
                       const char *below)
{
    char *folder = xformat("%s%s", root, below);
    bool is_listed = false;
    for (size_t i = 0; i < paths->count; i++)
        is_listed |= strcmp(paths->steps[i].value, folder) == 0;
    if (!is_listed)
        environment_add(paths, ENV_PUT_FIRST, variable, folder);
    free(folder);
}

/* Takes over `root`, which may be NULL. */
static void add_home(struct environment *paths, char *root)
{
    if (!root)
        return;
    add_folder(paths, "PATH", root, "/bin");
    add_folder(paths, "LD_LIBRARY_PATH", root, "/lib");
    add_folder(paths, "LD_LIBRARY_PATH", root, "/lib64");
    free(root);
}

static void add_known_libraries(const struct operation *operation, const struct node *node,
                                const char *key, struct environment *paths)
{
    const char *known = state_get(operation->state, node->host->name, key);
    if (!known)
        return;
    char *folder = *known == '/' ? xstrdup(known) : xformat("%s/%s", node->prefix, known);
    add_folder(paths, "LD_LIBRARY_PATH", folder, "");
    free(folder);
}

/* Whether `home`, which may be NULL, names an artifact after the first `artifact_count`. */
static bool comes_later(const struct cluster *cluster, const char *home, size_t artifact_count)
{
    for (size_t i = artifact_count; home && i < cluster->artifact_count; i++)
        if (strcmp(home, cluster->artifacts[i].name) == 0)
            return true;
    return false;
}

/* The folders where the host should find programs and libraries, the most binding first. */
static struct environment search_paths_of(const struct operation *operation,
                                          const struct node *node, const char *mpi_home,
                                          size_t artifact_count)
{
    const struct cluster *cluster = operation->cluster;
    const char *found_mpi = state_get(operation->state, node->host->name, KNOWN_MPI_HOME);
    const char *nccl = state_get(operation->state, node->host->name, KNOWN_NCCL_FOLDER);
    bool is_nccl_shipped = nccl && *nccl != '/';
    struct environment paths = {0};
    if (cluster->nccl_home && !comes_later(cluster, cluster->nccl_home, artifact_count))
        add_home(&paths, home_on_host(node, cluster->nccl_home, NCCL_TREE));
    if (is_nccl_shipped)
        add_known_libraries(operation, node, KNOWN_NCCL_FOLDER, &paths);
    if (cluster->mpi_home || (found_mpi && !home_is_path(found_mpi)))
        add_home(&paths, xstrdup_optional(mpi_home));
    for (size_t i = 0; i < artifact_count; i++)
        add_home(&paths, home_on_host(node, cluster->artifacts[i].name, ""));
    add_known_libraries(operation, node, KNOWN_LIBRARIES, &paths);
    add_known_libraries(operation, node, KNOWN_NCCL_FOLDER, &paths);
    add_home(&paths, xstrdup_optional(mpi_home));
    return paths;
}

/* NCCL's variables among mpirun's -x, which our defaults for them must not override. */
static void add_exported(const struct string_list *args, struct environment *environment)
{
    for (size_t i = 0; i + 1 < args->count; i++) {
        const char *word = args->items[i + 1];
        size_t size = variable_name_length(word);
        if (strcmp(args->items[i], "-x") != 0 || !text_starts_with(word, "NCCL_") ||
            word[size] != '=')
            continue;
        char *name = xstrndup(word, size);
        environment_add(environment, ENV_SET_TEXT, name, word + size + 1);
        free(name);
    }
}

void environment_of_user(const struct operation *operation, const struct node *node,
                         const struct run *run, struct environment *environment)
{
    add_exported(&operation->cluster->mpi_args, environment);
    size_t count;
    struct variable *variables = cluster_variables(operation->cluster, node->host, run, &count);
    for (size_t i = 0; i < count; i++)
        environment_add(environment, variables[i].is_unset ? ENV_UNSET : ENV_SET, variables[i].name,
                        variables[i].value);
    free(variables);
}

static void compose(const struct operation *operation, const struct node *node,
                    const struct run *run, size_t artifact_count, struct environment *environment)
{
    char *mpi_home = comes_later(operation->cluster, operation->cluster->mpi_home, artifact_count)
                         ? NULL
                         : mpi_home_on_host(operation, node);
    struct environment paths = search_paths_of(operation, node, mpi_home, artifact_count);
    for (size_t i = paths.count; i-- > 0;)
        environment_add(environment, ENV_PUT_FIRST, paths.steps[i].name, paths.steps[i].value);
    const char *layout = state_get(operation->state, node->host->name, KNOWN_MPI_LAYOUT);
    if (mpi_home && layout)
        mpi_relocate(mpi_home, leading_number(layout), environment);
    free(mpi_home);

    size_t first_of_user = environment->count;
    environment_of_user(operation, node, run, environment);
    bool sets_a_path = false;
    for (size_t i = first_of_user; i < environment->count; i++)
        sets_a_path |= strcmp(environment->steps[i].name, "PATH") == 0 ||
                       strcmp(environment->steps[i].name, "LD_LIBRARY_PATH") == 0;
    for (size_t i = 0; i < paths.count && sets_a_path; i++)
        environment_add(environment, ENV_KEEP_LISTED, paths.steps[i].name, paths.steps[i].value);
    environment_release(&paths);

    const char *interface = state_get(operation->state, node->host->name, KNOWN_NCCL_INTERFACE);
    if (interface) {
        char *exactly = xformat("=%s", interface);
        environment_add(environment, ENV_DEFAULT, "NCCL_SOCKET_IFNAME", exactly);
        free(exactly);
    }
    rdma_add_defaults(operation, node, environment);
}

void environment_for(const struct operation *operation, const struct node *node,
                     const struct run *run, struct environment *environment)
{
    compose(operation, node, run, operation->cluster->artifact_count, environment);
}

void environment_for_build(const struct operation *operation, const struct node *node,
                           size_t artifact_count, struct environment *environment)
{
    compose(operation, node, NULL, artifact_count, environment);
}
