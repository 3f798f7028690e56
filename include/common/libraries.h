/* Finding shared libraries as this machine's loader would, without loading any. */
#pragma once

#include "common/binary.h"
#include "common/buffer.h"

enum library_kind {
    LIBRARY_ORDINARY,
    LIBRARY_GLIBC, /* these two belong to a machine, and are never sent */
    LIBRARY_DRIVER,
    LIBRARY_OPEN_MPI, /* these two are sent only with the rest of their home */
    LIBRARY_NCCL,
    LIBRARY_CUDA,    /* of no use without a GPU */
    LIBRARY_RDMA,    /* tied to the providers installed beside it */
    LIBRARY_FABRIC,  /* a transport that MPI can do without */
    LIBRARY_RUNTIME, /* the system's own programs load it too */
};

enum library_kind library_kind_of(const char *name);

static inline bool library_is_sent_alone(enum library_kind kind)
{
    return kind != LIBRARY_GLIBC && kind != LIBRARY_DRIVER && kind != LIBRARY_OPEN_MPI &&
           kind != LIBRARY_NCCL;
}

/* A zeroed search looks only where the system does. */
struct library_search {
    struct string_list folders; /* as LD_LIBRARY_PATH */
    struct buffer system_cache;
};

/* The library's path in the first of `folders` that has it, or NULL. */
char *library_in(const struct string_list *folders, const char *name);

/* The same in the search's folders, then in `run_path` unless NULL, then in the system's. */
char *library_find(struct library_search *search, const struct string_list *run_path,
                   const char *name);
void library_search_release(struct library_search *search);

/* Appends the binary's run path, as it reads for a file in the folder `origin`. */
void run_path_expand(const struct binary *binary, const char *origin, struct string_list *folders);

/* Appends the folders of a search path that are not under `prefix`; either may be NULL. */
void search_path_split(const char *search_path, const char *prefix, struct string_list *folders);

/* Appends the last existing path of each pattern, which is usually the newest version. */
void paths_matching(const char *const *patterns, size_t count, struct string_list *paths);
