/* Which Open MPI and NCCL the controller offers: its machine's, or those bundled with us. */
#include <gnu/libc-version.h>
#include <string.h>
#include <unistd.h>

#include "common/binary.h"
#include "common/files.h"
#include "common/nccl_install.h"
#include "private.h"

static char *bundled_mpi_version(const char *home)
{
    AUTO_FREE char *path = xformat("%s/share/openmpi/mpicc-wrapper-data.txt", home);
    AUTO(buffer) text = {0};
    struct error ignored;
    file_read(path, 1 << 16, &text, &ignored);
    const char *line = strstr(buffer_text(&text), "\nversion=");
    const char *version = line ? strchr(line, '=') + 1 : NULL;
    return version ? xstrndup(version, strcspn(version, "\n")) : NULL;
}

static char *bundled_nccl_version(const char *home)
{
    AUTO_FREE char *path = xformat("%s/lib/" NCCL_LIBRARY, home);
    return binary_text_after(path, "NCCL version ");
}

static const struct {
    const char *name;
    const char *tree;
    const char *bundled; /* its folder */
    const char *library;
    char *(*bundled_version)(const char *home);
    const char *fix;
    int (*stage)(const struct operation *, struct source *, struct local_package *, struct error *);
} packages[] = {
    [PACKAGE_MPI] = {"Open MPI", MPI_TREE, "open-mpi", "libmpi.so.40", bundled_mpi_version,
                     "deploy from nccl-orchestrate's archive, which has an Open MPI for older "
                     "systems, or build again after `scripts/fetch-packages` with micromamba; "
                     "install one Open MPI on all hosts; or name in [mpi] home an "
                     "artifact with one that fits",
                     local_mpi_stage},
    [PACKAGE_NCCL] = {"NCCL", NCCL_TREE, "nccl", NCCL_LIBRARY, bundled_nccl_version,
                      "name in [nccl] home an artifact or a folder with one that fits",
                      local_nccl_stage},
};

struct search {
    struct software *software;
    enum package package;
};

void local_package_forget(struct software *software, enum package package)
{
    struct local_package *local = &software->survey.local[package];
    bundle_release(&software->local[package]);
    free(local->version);
    free(local->gpu_code);
    *local = (struct local_package){0};
}

static char *bundled_path(const struct software *software, const char *name)
{
    return xformat("%s/bundled/%s", software->host_programs, name);
}

static int stage_bundled(const struct software *software, enum package package,
                         struct bundle *bundle, struct local_package *local, struct error *error)
{
    const struct operation *operation = software->operation;
    struct source *source = &bundle->source;
    AUTO_FREE char *description = xformat("the bundled %s", packages[package].name);
    source_name_own(source, packages[package].tree, description);
    source->folder = bundled_path(software, packages[package].bundled);
    bundle->libraries = bundled_path(software, "libraries");
    AUTO(manifest) known = {0};
    source_cache_load(operation, source->store_name, "bundled-hashes", &known);
    AUTO_FREE char *cache = source_cache_folder(operation, source->store_name, error);
    if (!cache ||
        source_scan(source->folder, &(struct scan_options){.known = &known}, source, error) < 0)
        return -1;
    AUTO_FREE char *hashes = xformat("%s/bundled-hashes", cache);
    manifest_cache_store(hashes, &source->manifest);

    AUTO_FREE char *path = xformat("%s/lib/%s", source->folder, packages[package].library);
    AUTO(binary) library = {0};
    char *version =
        binary_read(path, &library) ? packages[package].bundled_version(source->folder) : NULL;
    if (!version)
        return error_set(error, "%s is damaged; install nccl-orchestrate again", source->folder);
    *local = (struct local_package){version, .glibc_minor = binary_glibc_needed(&library),
                                    .is_bundled = true};
    return 0;
}

static void stage(struct software *software, enum package package, bool is_bundled)
{
    struct bundle *bundle = &software->local[package];
    struct local_package *local = &software->survey.local[package];
    struct error *failure = &software->local_failures[package];
    local_package_forget(software, package);
    *bundle = (struct bundle){.contents = &software->survey.local_contents[package],
                              .processor = software->processor,
                              .fix = xstrdup(packages[package].fix),
                              .needs_gpu = package == PACKAGE_NCCL};
    int result;
    if (is_bundled)
        result = stage_bundled(software, package, bundle, local, failure);
    else if (strcmp(software->processor, NATIVE_PROCESSOR) == 0)
        result = packages[package].stage(software->operation, &bundle->source, local, failure);
    else
        result = error_set(failure, "it is " NATIVE_PROCESSOR ", and has no %s for %s",
                           packages[package].name, software->processor);
    if (result < 0) {
        local->failure = failure->text;
        return;
    }
    bundle_read_contents(bundle);
    local->gpu_code = xstrdup_optional(bundle->contents->nccl_gpu_code);
}

/* A distribution's Open MPI draws on libraries that may need all of its glibc. */
static bool has_older_system(struct inventories hosts)
{
    unsigned own = leading_number(gnu_get_libc_version() + strlen("2."));
    for (size_t i = 0; i < hosts.count; i++)
        if (hosts.items[i].is_known && !glibc_suffices(&hosts.items[i], own))
            return true;
    return false;
}

static void search_package(void *context)
{
    struct software *software = ((struct search *)context)->software;
    enum package package = ((struct search *)context)->package;
    const struct local_package *local = &software->survey.local[package];
    AUTO_FREE char *bundled = bundled_path(software, packages[package].bundled);
    bool has_bundled = access(bundled, F_OK) == 0;
    /* Someone who asks for the controller's gets no other in place of one that does not fit. */
    bool may_replace = has_bundled && !package_setting(software->operation->cluster, package);
    if (may_replace && package == PACKAGE_MPI && has_older_system(software->survey.hosts)) {
        stage(software, package, true);
        return;
    }
    stage(software, package, false);
    if (local->version ? may_replace && !local_package_fits(package, software->survey.hosts, local)
                       : has_bundled)
        stage(software, package, true);
}

void local_package_find(struct software *software, enum package package)
{
    if (!software->local[package].fix)
        run_in_thread(software->operation, search_package, &(struct search){software, package});
}
