#include "common/libraries.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "common/files.h"
#include "common/text.h"

/* How each kind's names start, after "lib". */
static const char *const name_starts[] = {
    [LIBRARY_GLIBC] = "c.so m.so dl.so rt.so pthread.so util.so resolv.so mvec.so anl.so nss_ "
                      "nsl.so.1 thread_db.so BrokenLocale.so c_malloc_debug.so",
    [LIBRARY_DRIVER] = "cuda.so cudadebugger.so nvidia- nvcuvid.so nvoptix.so",
    [LIBRARY_OPEN_MPI] = "mpi.so mpi_ open-pal open-rte mca_common oshmem ompitrace prrte",
    [LIBRARY_NCCL] = "nccl.so",
    [LIBRARY_CUDA] = "cudart cublas cudnn cufft curand cusolver cusparse cupti cufile nvrtc "
                     "nvJitLink nvToolsExt nvshmem",
    [LIBRARY_RDMA] = "ibverbs.so rdmacm.so ibumad.so mlx4.so mlx5.so efa.so",
    [LIBRARY_FABRIC] = "ucp.so ucs.so uct.so ucm.so ucc.so fabric.so psm hcoll.so",
    [LIBRARY_RUNTIME] = "stdc++.so gcc_s.so udev.so systemd.so nl- z.so crypto.so ssl.so",
};

enum library_kind library_kind_of(const char *name)
{
    if (text_starts_with(name, "ld-linux") || text_starts_with(name, "ld64.so"))
        return LIBRARY_GLIBC;
    for (size_t kind = LIBRARY_GLIBC; kind < COUNT_OF(name_starts); kind++) {
        for (const char *start = name_starts[kind]; *start && text_starts_with(name, "lib");) {
            size_t size = strcspn(start, " ");
            if (strncmp(name + strlen("lib"), start, size) == 0)
                return (enum library_kind)kind;
            start += size + (start[size] == ' ');
        }
    }
    return LIBRARY_ORDINARY;
}

char *library_in(const struct string_list *folders, const char *name)
{
    for (size_t i = 0; i < folders->count && !strchr(name, '/'); i++) {
        AUTO_FREE char *path = xformat("%s/%s", folders->items[i], name);
        if (binary_is_native(path))
            return TAKE(path);
    }
    return NULL;
}

/* ldconfig's file: a heading, then entries whose texts are counted from the heading. */
static char *library_in_cache(const struct buffer *cache, const char *name)
{
    static const char magic[] = "glibc-ld.so.cache1.1";
    struct {
        char magic[sizeof(magic) - 1];
        uint32_t count;
        uint32_t unused[6];
    } heading;
    struct {
        uint32_t flags, name, path, kernel;
        uint64_t processor_features;
    } entry;
    const char *start = memmem(buffer_text(cache), cache->size, magic, strlen(magic));
    size_t size = start ? cache->size - (size_t)(start - cache->data) : 0;
    if (size < sizeof(heading))
        return NULL;
    memcpy(&heading, start, sizeof(heading));
    for (size_t i = 0; i < heading.count && sizeof(heading) + (i + 1) * sizeof(entry) <= size;
         i++) {
        memcpy(&entry, start + sizeof(heading) + i * sizeof(entry), sizeof(entry));
        if (entry.name < size && entry.path < size && !entry.processor_features &&
            strcmp(start + entry.name, name) == 0 && binary_is_native(start + entry.path))
            return xstrdup(start + entry.path);
    }
    return NULL;
}

static char *library_in_system(struct library_search *search, const char *name)
{
    static const char *const patterns[] = {"/lib/x86_64-linux-gnu",
                                           "/lib/aarch64-linux-gnu",
                                           "/usr/lib/x86_64-linux-gnu",
                                           "/usr/lib/aarch64-linux-gnu",
                                           "/lib64",
                                           "/usr/lib64",
                                           "/lib",
                                           "/usr/lib"};
    struct error ignored;
    if (!search->system_cache.size)
        file_read("/etc/ld.so.cache", 16 << 20, &search->system_cache, &ignored);
    char *path = library_in_cache(&search->system_cache, name);
    if (path)
        return path;
    AUTO(string_list) folders = {0};
    paths_matching(patterns, COUNT_OF(patterns), &folders);
    path = library_in(&folders, name);
    return path;
}

char *library_find(struct library_search *search, const struct string_list *run_path,
                   const char *name)
{
    char *path = library_in(&search->folders, name);
    if (!path && run_path)
        path = library_in(run_path, name);
    return path ? path : library_in_system(search, name);
}

void library_search_release(struct library_search *search)
{
    string_list_release(&search->folders);
    buffer_release(&search->system_cache);
}

void run_path_expand(const struct binary *binary, const char *origin, struct string_list *folders)
{
    for (size_t i = 0; i < binary->run_path.count; i++) {
        const char *folder = binary->run_path.items[i];
        if (text_starts_with(folder, "$ORIGIN"))
            string_list_addf(folders, "%s%s", origin, folder + strlen("$ORIGIN"));
        else if (text_starts_with(folder, "${ORIGIN}"))
            string_list_addf(folders, "%s%s", origin, folder + strlen("${ORIGIN}"));
        else if (*folder == '/')
            string_list_add(folders, folder);
    }
}

void search_path_split(const char *search_path, const char *prefix, struct string_list *folders)
{
    AUTO(string_list) all = {0};
    text_split(search_path ? search_path : "", ":", &all);
    for (size_t i = 0; i < all.count; i++)
        if (!prefix || !text_starts_with_folder(all.items[i], prefix))
            string_list_add(folders, all.items[i]);
}

void paths_matching(const char *const *patterns, size_t count, struct string_list *paths)
{
    for (size_t i = 0; i < count; i++) {
        glob_t found = {0};
        if (glob(patterns[i], 0, NULL, &found) == 0)
            string_list_add(paths, found.gl_pathv[found.gl_pathc - 1]);
        globfree(&found);
    }
}
