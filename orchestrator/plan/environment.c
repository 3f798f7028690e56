#include "plan/environment.h"

#include <fnmatch.h>
#include <string.h>

#include "common/inventory.h"
#include "common/template.h"
#include "common/text.h"

char *home_on_host(struct planned_host host, const char *home, const char *own_tree)
{
    if (*home == '~')
        return xformat("%s%s", host.home, home + 1);
    if (strcmp(home, HOME_CONTROLLER) == 0)
        return xformat("%s/%s", host.prefix, own_tree);
    return *home == '/' ? xstrdup(home) : xformat("%s/artifacts/%s", host.prefix, home);
}

char *plan_mpi_folder(const struct cluster *cluster, struct planned_host host)
{
    const char *home = cluster->mpi_home ? cluster->mpi_home : host.plan->mpi.home;
    return home ? home_on_host(host, home, MPI_TREE) : NULL;
}

void plan_own_trees(const struct host_plan *plan, struct string_list *trees)
{
    if (plan->mpi.origin == ORIGIN_CONTROLLER)
        string_list_add(trees, MPI_TREE);
    if (plan->nccl.origin == ORIGIN_CONTROLLER)
        string_list_add(trees, NCCL_TREE);
    if (plan->libraries)
        string_list_add(trees, plan->libraries);
}

static void add_folder(struct environment *paths, const char *variable, const char *root,
                       const char *below)
{
    AUTO_FREE char *folder = xformat("%s%s", root, below);
    for (size_t i = 0; i < paths->count; i++)
        if (strcmp(paths->steps[i].value, folder) == 0)
            return;
    environment_add(paths, ENV_PUT_FIRST, variable, folder);
}

static void add_home(struct environment *paths, struct planned_host host, const char *home,
                     const char *own_tree)
{
    if (!home)
        return;
    AUTO_FREE char *root = home_on_host(host, home, own_tree);
    add_folder(paths, "PATH", root, "/bin");
    AUTO(string_list) conda = {0};
    if (host.plan->conda_artifacts)
        text_split(host.plan->conda_artifacts, " ", &conda);
    if (string_list_contains(&conda, home)) {
        add_folder(paths, "LD_LIBRARY_PATH", root, "/" CONDA_EXPORTS);
        return;
    }
    add_folder(paths, "LD_LIBRARY_PATH", root, "/lib");
    add_folder(paths, "LD_LIBRARY_PATH", root, "/lib64");
}

static void add_libraries(struct environment *paths, struct planned_host host, const char *folder)
{
    if (!folder)
        return;
    AUTO_FREE char *root = *folder == '/' ? xstrdup("") : xformat("%s/", host.prefix);
    add_folder(paths, "LD_LIBRARY_PATH", root, folder);
}

/* As hpcx_load does. Without them its Open MPI finds no UCX, and falls back to TCP. */
static void add_hpcx_libraries(struct environment *paths, const char *mpi_home)
{
    static const char *const parts[] = {"/ucx/lib", "/ucc/lib", "/hcoll/lib", "/sharp/lib"};
    if (!mpi_home || fnmatch("/*hpcx*/ompi", mpi_home, 0) != 0)
        return;
    AUTO_FREE char *root = xstrndup(mpi_home, strlen(mpi_home) - strlen("/ompi"));
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        add_folder(paths, "LD_LIBRARY_PATH", root, parts[i]);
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
static struct environment search_paths_of(const struct cluster *cluster, struct planned_host host,
                                          const char *mpi_home, size_t artifact_count)
{
    const struct host_plan *plan = host.plan;
    struct environment paths = {0};
    if (!comes_later(cluster, cluster->nccl_home, artifact_count))
        add_home(&paths, host, cluster->nccl_home, NCCL_TREE);
    if (plan->nccl.origin >= ORIGIN_CONTROLLER)
        add_libraries(&paths, host, plan->nccl.folder);
    if (cluster->mpi_home || plan->mpi.origin >= ORIGIN_CONTROLLER)
        add_home(&paths, host, mpi_home, MPI_TREE);
    for (size_t i = 0; i < artifact_count; i++)
        add_home(&paths, host, cluster->artifacts[i].name, "");
    add_libraries(&paths, host, plan->libraries);
    add_libraries(&paths, host, plan->nccl.folder);
    add_home(&paths, host, mpi_home, MPI_TREE);
    add_hpcx_libraries(&paths, mpi_home);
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
        AUTO_FREE char *name = xstrndup(word, size);
        environment_add(environment, ENV_SET_TEXT, name, word + size + 1);
    }
}

void user_environment(const struct cluster *cluster, const struct host *host, const struct run *run,
                      struct environment *environment)
{
    add_exported(&cluster->mpi_args, environment);
    size_t count;
    AUTO_FREE struct variable *variables = cluster_variables(cluster, host, run, &count);
    for (size_t i = 0; i < count; i++)
        environment_add(environment, variables[i].is_unset ? ENV_UNSET : ENV_SET, variables[i].name,
                        variables[i].value);
}

static void add_network_defaults(const struct host_plan *plan, struct environment *environment)
{
    if (plan->nccl_interface) {
        AUTO_FREE char *exactly = xformat("=%s", plan->nccl_interface);
        environment_add(environment, ENV_DEFAULT, "NCCL_SOCKET_IFNAME", exactly);
    }
    if (plan->hcas)
        environment_add(environment, ENV_DEFAULT, "NCCL_IB_HCA", plan->hcas);
    if (plan->gid_index)
        environment_add(environment, ENV_DEFAULT, "NCCL_IB_GID_INDEX", plan->gid_index);
    AUTO(string_list) words = {0};
    text_split(plan->ring_settings ? plan->ring_settings : "", "= ", &words);
    for (size_t i = 0; i + 1 < words.count; i += 2)
        environment_add(environment, ENV_DEFAULT, words.items[i], words.items[i + 1]);
}

static void compose(const struct cluster *cluster, struct planned_host host, const struct run *run,
                    size_t artifact_count, struct environment *environment)
{
    const char *mpi_home = cluster->mpi_home ? cluster->mpi_home : host.plan->mpi.home;
    if (comes_later(cluster, cluster->mpi_home, artifact_count))
        mpi_home = NULL;
    AUTO(environment) paths = search_paths_of(cluster, host, mpi_home, artifact_count);
    for (size_t i = paths.count; i-- > 0;)
        environment_add(environment, ENV_PUT_FIRST, paths.steps[i].name, paths.steps[i].value);
    if (mpi_home) {
        AUTO_FREE char *folder = home_on_host(host, mpi_home, MPI_TREE);
        mpi_relocate(folder, host.plan->mpi.layout, environment);
    }

    size_t first_of_user = environment->count;
    user_environment(cluster, host.host, run, environment);
    bool sets_a_path = false;
    for (size_t i = first_of_user; i < environment->count; i++)
        sets_a_path |= strcmp(environment->steps[i].name, "PATH") == 0 ||
                       strcmp(environment->steps[i].name, "LD_LIBRARY_PATH") == 0;
    for (size_t i = 0; i < paths.count && sets_a_path; i++)
        environment_add(environment, ENV_KEEP_LISTED, paths.steps[i].name, paths.steps[i].value);
    add_network_defaults(host.plan, environment);
}

void plan_environment(const struct cluster *cluster, struct planned_host host,
                      const struct run *run, struct environment *environment)
{
    compose(cluster, host, run, cluster->artifact_count, environment);
}

void plan_build_environment(const struct cluster *cluster, struct planned_host host,
                            size_t artifact_count, struct environment *environment)
{
    compose(cluster, host, NULL, artifact_count, environment);
}
