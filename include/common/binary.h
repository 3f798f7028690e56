/* What a program or library needs and holds, read from its file. The file may be hostile. */
#pragma once

#include "common/string_list.h"

/* As `uname -m` prints it. */
#if defined(__x86_64__)
#define NATIVE_PROCESSOR "x86_64"
#elif defined(__aarch64__)
#define NATIVE_PROCESSOR "aarch64"
#elif defined(__powerpc64__)
#define NATIVE_PROCESSOR "ppc64le"
#else
#error "NVIDIA's drivers do not run on this processor"
#endif

struct binary_need {
    char *library;
    struct string_list versions; /* of its symbols: "GLIBC_2.34" */
};

struct binary {
    const char *processor;
    bool is_program;
    struct binary_need *needs;
    size_t need_count;
    struct string_list run_path; /* with $ORIGIN unexpanded */
    bool has_runpath; /* and not DT_RPATH, which serves the libraries that it loads too */
    struct string_list defined_versions;
};

/* Whether it is an ELF file for that kind of processor. The calls below take any of the three. */
bool binary_is_for(const char *path, const char *processor);

static inline bool binary_is_native(const char *path)
{
    return binary_is_for(path, NATIVE_PROCESSOR);
}

bool binary_read(const char *path, struct binary *binary);
void binary_release(struct binary *binary);

/* Whether the loader takes a library that defines these versions for one with the needed ones. */
bool versions_suffice(const struct string_list *defined, const struct string_list *needed);

/* The greatest N in "GLIBC_2.N", or 0. */
unsigned glibc_minor_in(const struct string_list *versions);
unsigned binary_glibc_needed(const struct binary *binary);

/* The longest word that follows `start` in any constant, or NULL. */
char *binary_text_after(const char *path, const char *start);

/* The constants that are `start` and then capitals, digits and underscores; spaces between. */
NEVER_NULL char *binary_names_starting(const char *path, const char *start);

/* "80 90 +90": the GPUs that it has machine code for, and the oldest that its PTX suits. */
NEVER_NULL char *binary_gpu_code(const char *path);
