/*
 * The controller's Open MPI and NCCL, each gathered into the layout of a plain `make install`. Open
 * MPI's plug-ins, help files and settings come along, though no list of libraries shows them.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../tree/staging.h"
#include "common/files.h"
#include "common/libraries.h"
#include "common/nccl_install.h"
#include "common/open_mpi.h"
#include "common/text.h"
#include "private.h"

struct gathering {
    struct staging staging;
    struct library_search search;
    char *paths;          /* as ompi_info lists them */
    char *private_folder; /* of the libraries that came with it, unless that is the system's */
    unsigned glibc_minor;
};

static void add_binary(struct gathering *gathering, const char *path, const char *origin);

/* One of ompi_info's folders, or "". */
static char *folder_named(const struct gathering *gathering, const char *name)
{
    AUTO_FREE char *label = xformat("path:%s:", name);
    const char *found = strstr(gathering->paths, label);
    found = found ? found + strlen(label) : "";
    return xstrndup(found, strcspn(found, "\n"));
}

static char *real_folder_of(const char *path)
{
    AUTO_FREE char *real = realpath(path, NULL);
    return path_parent(real ? real : path);
}

/* We run MPI over TCP, and these would bring a whole network stack with them. */
static bool is_dispensable(const struct binary *plugin)
{
    for (size_t i = 0; i < plugin->need_count; i++) {
        enum library_kind kind = library_kind_of(plugin->needs[i].library);
        if (kind == LIBRARY_FABRIC || kind == LIBRARY_RDMA || kind == LIBRARY_DRIVER ||
            kind == LIBRARY_CUDA || text_starts_with(plugin->needs[i].library, "liboshmem"))
            return true;
    }
    return false;
}

static void add_plugins(struct gathering *gathering, const char *folder, const char *origin)
{
    AUTO(string_list) names = {0};
    struct error ignored;
    folder_list(origin, &names, &ignored);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = xformat("%s/%s", folder, names.items[i]);
        AUTO_FREE char *location = xformat("%s/%s", origin, names.items[i]);
        AUTO(binary) plugin = {0};
        if (binary_read(location, &plugin) && !is_dispensable(&plugin))
            add_binary(gathering, path, location);
    }
}

/* PMIx and PRRTE may be packages of their own, with their parts around their library. */
static void add_companion(struct gathering *gathering, const char *name, const char *library)
{
    static const char *const ways_up[] = {"..", "../.."};
    AUTO_FREE char *folder = real_folder_of(library);
    AUTO_FREE char *path = xformat("lib/%s", name);
    AUTO_FREE char *plugins = xformat("%s/%s", folder, name);
    AUTO_FREE char *data_path = xformat("share/%s", name);
    AUTO_FREE char *settings_pattern = xformat("%s*", name);
    add_plugins(gathering, path, plugins);
    for (size_t i = 0; i < COUNT_OF(ways_up); i++) {
        AUTO_FREE char *data = xformat("%s/%s/%s", folder, ways_up[i], data_path);
        AUTO_FREE char *settings = xformat("%s/%s/etc", folder, ways_up[i]);
        staging_add_matching(&gathering->staging, data_path, data, "*");
        staging_add_matching(&gathering->staging, "etc", settings, settings_pattern);
    }
}

/* Its other libraries go only to hosts that lack them, so that they hide none of a host's. */
static bool is_part(const struct gathering *gathering, const char *name, const char *location)
{
    enum library_kind kind = library_kind_of(name);
    if (kind == LIBRARY_OPEN_MPI || text_starts_with(name, "libpmix"))
        return true;
    AUTO_FREE char *folder = real_folder_of(location);
    bool came_with_it = gathering->private_folder && strcmp(folder, gathering->private_folder) == 0;
    return came_with_it && (kind == LIBRARY_ORDINARY || kind == LIBRARY_FABRIC);
}

static void add_library(struct gathering *gathering, const char *name,
                        const struct string_list *run_path)
{
    AUTO_FREE char *path = xformat("lib/%s", name);
    AUTO_FREE char *location = staging_has(&gathering->staging, path)
                                   ? NULL
                                   : library_find(&gathering->search, run_path, name);
    if (location && is_part(gathering, name, location)) {
        add_binary(gathering, path, location);
        if (text_starts_with(name, "libpmix.so"))
            add_companion(gathering, "pmix", location);
        if (text_starts_with(name, "libprrte.so"))
            add_companion(gathering, "prte", location);
    }
}

static void add_binary(struct gathering *gathering, const char *path, const char *origin)
{
    AUTO(binary) binary = {0};
    if (!binary_read(origin, &binary))
        return;
    staging_add(&gathering->staging, path, origin);
    unsigned glibc_minor = binary_glibc_needed(&binary);
    if (glibc_minor > gathering->glibc_minor)
        gathering->glibc_minor = glibc_minor;
    AUTO(string_list) run_path = {0};
    AUTO_FREE char *folder = real_folder_of(origin);
    run_path_expand(&binary, folder, &run_path);
    for (size_t i = 0; i < binary.need_count; i++)
        add_library(gathering, binary.needs[i].library, &run_path);
}

static void add_programs(struct gathering *gathering, const char *mpirun, const char *folder)
{
    static const char *const programs[] = {"orted", "prted", "prte", "ompi_info", "opal_wrapper"};
    static const char *const links[][3] = {
        {"bin/mpiexec", "mpirun", "bin/mpirun"},
        {"bin/prterun", "prte", "bin/prte"},
        {"bin/mpicc", "opal_wrapper", "bin/opal_wrapper"},
        {"bin/mpicxx", "opal_wrapper", "bin/opal_wrapper"},
        {"bin/mpic++", "opal_wrapper", "bin/opal_wrapper"},
    };
    /* Where mpirun is a script, which would not work elsewhere, one of these is the program. */
    static const char *const wrapped[] = {"orterun", "mpirun.real"};
    add_binary(gathering, "bin/mpirun", mpirun);
    for (size_t i = 0; i < COUNT_OF(wrapped) && !staging_has(&gathering->staging, "bin/mpirun");
         i++) {
        AUTO_FREE char *origin = xformat("%s/%s", folder, wrapped[i]);
        add_binary(gathering, "bin/mpirun", origin);
    }
    for (size_t i = 0; i < COUNT_OF(programs); i++) {
        AUTO_FREE char *path = xformat("bin/%s", programs[i]);
        AUTO_FREE char *origin = xformat("%s/%s", folder, programs[i]);
        add_binary(gathering, path, origin);
    }
    for (size_t i = 0; i < COUNT_OF(links); i++)
        if (staging_has(&gathering->staging, links[i][2]))
            staging_add_link(&gathering->staging, links[i][0], links[i][1]);
}

/* What people's programs link against, each with the name that a linker looks for. */
static void add_interfaces(struct gathering *gathering)
{
    static const char *const names[] = {"libmpi.so", "libmpi_cxx.so"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        AUTO_FREE char *name = xformat("%s.40", names[i]);
        AUTO_FREE char *path = xformat("lib/%s", name);
        AUTO_FREE char *link = xformat("lib/%s", names[i]);
        add_library(gathering, name, NULL);
        if (staging_has(&gathering->staging, path))
            staging_add_link(&gathering->staging, link, name);
    }
}

static void add_data(struct gathering *gathering)
{
    static const struct {
        const char *folder;
        const char *origin;
        const char *below;
        const char *pattern;
    } parts[] = {
        {"share/openmpi", "pkgdatadir", "", "*"},
        {"etc", "sysconfdir", "", "openmpi*"},
        {"include", "incdir", "", "mpi*.h"},
        {"include/openmpi/ompi/mpi/cxx", "pkgincludedir", "/ompi/mpi/cxx", "*"},
        {"include/openmpi/mpiext", "pkgincludedir", "/mpiext", "*"},
    };
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        AUTO_FREE char *root = folder_named(gathering, parts[i].origin);
        AUTO_FREE char *origin = xformat("%s%s", root, parts[i].below);
        staging_add_matching(&gathering->staging, parts[i].folder, origin, parts[i].pattern);
    }
}

static void gather(struct gathering *gathering, const struct mpi_install *mpi,
                   const struct string_list *variables)
{
    char *libraries = folder_named(gathering, "libdir");
    AUTO_FREE char *plugins = folder_named(gathering, "pkglibdir");
    AUTO_FREE char *programs = real_folder_of(mpi->mpirun);
    if (!mpi_home_is_system(mpi->home))
        gathering->private_folder = realpath(libraries, NULL);
    string_list_adopt(&gathering->search.folders, libraries);
    search_path_split(variables_get(variables, "LD_LIBRARY_PATH"), NULL,
                      &gathering->search.folders);
    add_programs(gathering, mpi->mpirun, programs);
    add_interfaces(gathering);
    add_plugins(gathering, "lib/openmpi", plugins);
    add_data(gathering);
}

static char *ask_paths(const struct mpi_install *mpi, const struct string_list *variables,
                       struct memo *memo)
{
    AUTO(string_list) words = {0};
    AUTO(string_list) own = mpi_variables(mpi->home, variables, NULL);
    string_list_addf(&words, "%s/bin/ompi_info", mpi->home);
    text_split("--path all --parsable", " ", &words);
    return memo_ask(memo, &words, &own, "");
}

static void gathering_release(struct gathering *gathering)
{
    staging_release(&gathering->staging);
    library_search_release(&gathering->search);
    free(gathering->private_folder);
    free(gathering->paths);
}

int local_mpi_stage(const struct operation *operation, struct source *source,
                    struct local_package *package, struct error *error)
{
    AUTO(gathering) gathering = {0};
    AUTO(string_list) variables = variables_of_process();
    AUTO(memo) memo = {0};
    AUTO(mpi_install) mpi = {0};
    AUTO_FREE char *memo_path = source_cache_path(operation, "." MPI_TREE, "answers");
    if (!operation->verify)
        memo_load(memo_path, &memo);
    if (!mpi_find(&variables, "", NULL, &memo, &mpi))
        return error_set(error, "this machine has no Open MPI on its PATH or in the usual places");
    gathering.paths = ask_paths(&mpi, &variables, &memo);
    if (!gathering.paths)
        return error_set(error, "%s/bin/ompi_info does not tell where Open MPI's parts are",
                         mpi.home);
    gather(&gathering, &mpi, &variables);
    if (!staging_has(&gathering.staging, "bin/mpirun"))
        return error_set(error, "%s is a script, with no orterun or mpirun.real beside it",
                         mpi.mpirun);
    if (staging_finish(&gathering.staging, operation, MPI_TREE, "the controller's Open MPI", source,
                       error) < 0)
        return -1;
    if (!operation->dry_run)
        memo_store(memo_path, &memo);
    *package = (struct local_package){xstrdup(mpi.version), .glibc_minor = gathering.glibc_minor};
    return 0;
}

int local_nccl_stage(const struct operation *operation, struct source *source,
                     struct local_package *package, struct error *error)
{
    AUTO(string_list) variables = variables_of_process();
    AUTO(nccl_install) nccl = {0};
    AUTO(binary) library = {0};
    if (!nccl_find(&variables, "", NULL, &nccl) || !binary_read(nccl.library, &library))
        return error_set(error, "this machine has no " NCCL_LIBRARY
                                " on its loader's path, in NCCL_HOME or in CUDA_HOME");
    struct staging staging = {0};
    staging_add(&staging, "lib/" NCCL_LIBRARY, nccl.library);
    staging_add_link(&staging, "lib/libnccl.so", NCCL_LIBRARY);
    if (nccl.home) {
        AUTO_FREE char *headers = xformat("%s/include", nccl.home);
        staging_add_matching(&staging, "include", headers, "nccl*");
    }
    if (staging_finish(&staging, operation, NCCL_TREE, "the controller's NCCL", source, error) < 0)
        return -1;
    *package =
        (struct local_package){xstrdup(nccl.version), .glibc_minor = binary_glibc_needed(&library)};
    return 0;
}
