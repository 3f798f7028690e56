/*
 * A conda environment's lib/ holds its own OpenSSL, curl and ncurses, which would break the host's
 * programs from LD_LIBRARY_PATH. Its own programs find them by their run path. So only a folder of
 * links goes on that path: to the libraries that other programs are meant to load, and their needs.
 */
#include <string.h>

#include "common/files.h"
#include "common/libraries.h"
#include "common/text.h"
#include "private.h"

#define WITNESS "conda-meta"

bool is_conda_environment(const struct source *source)
{
    return manifest_find(&source->manifest, WITNESS) && manifest_find(&source->manifest, "lib");
}

bool conda_environment_is_at(const char *folder)
{
    AUTO_FREE char *path = xformat("%s/" WITNESS, folder);
    struct stat status;
    return lstat(path, &status) == 0;
}

static bool is_for_others(const char *name)
{
    enum library_kind kind = library_kind_of(name);
    return strstr(name, ".so") &&
           (kind == LIBRARY_OPEN_MPI || kind == LIBRARY_CUDA || text_starts_with(name, "libnccl"));
}

/*
 * Its libibverbs looks for providers where it was installed, so NCCL may find no adapter with it.
 * But its Open MPI and libfabric do not start on another release.
 */
static bool is_left_to_the_host(const char *need, const char *needed_by)
{
    enum library_kind kind = library_kind_of(needed_by);
    if (library_kind_of(need) == LIBRARY_RDMA)
        return kind != LIBRARY_OPEN_MPI && kind != LIBRARY_FABRIC && kind != LIBRARY_RDMA;
    return text_starts_with(need, "libssl.so") || text_starts_with(need, "libcrypto.so");
}

/* Loaded through a link, a library looks for its needs beside the link. */
static void add_with_needs(const struct source *source, const char *name, struct string_list *names)
{
    AUTO_FREE char *path = xformat("lib/%s", name);
    AUTO_FREE char *location = xformat("%s/%s", source->folder, path);
    AUTO(binary) library = {0};
    if (strchr(name, '/') || string_list_contains(names, name) || !source_has_file(source, path) ||
        !binary_read(location, &library))
        return;
    string_list_add(names, name);
    for (size_t i = 0; i < library.need_count; i++)
        if (!is_left_to_the_host(library.needs[i].library, name))
            add_with_needs(source, library.needs[i].library, names);
}

void conda_export_libraries(struct source *source)
{
    struct manifest *manifest = &source->manifest;
    /* A copy of a deployed one has the folder already. */
    if (!is_conda_environment(source) || manifest_find(manifest, CONDA_EXPORTS))
        return;
    AUTO(string_list) names = {0};
    for (size_t i = 0; i < manifest->count; i++) {
        const char *path = manifest->entries[i].path;
        if (text_starts_with(path, "lib/") && is_for_others(path + strlen("lib/")))
            add_with_needs(source, path + strlen("lib/"), &names);
    }
    /* UCX looks for its transports beside itself. */
    if (manifest_find(manifest, "lib/ucx"))
        string_list_add(&names, "ucx");
    *APPEND(manifest->entries, manifest->count) =
        (struct manifest_entry){xstrdup(CONDA_EXPORTS), ENTRY_FOLDER, .mode = 0755};
    for (size_t i = 0; i < names.count; i++)
        *APPEND(manifest->entries, manifest->count) =
            (struct manifest_entry){xformat(CONDA_EXPORTS "/%s", names.items[i]), ENTRY_LINK,
                                    .mode = 0777, .target = xformat("../lib/%s", names.items[i])};
    manifest_sort(manifest);
    source->digest = manifest_digest(manifest);
}
