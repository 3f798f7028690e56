/*
 * What code compiled for a new glibc expects and an old one lacks. Our programs link it in (see
 * cmake/old-glibc-stubs), and bundled libraries load it AS_LIBRARY (see packaging/old-glibc.bash).
 */
#include <fcntl.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): glibc's own names */
/* NOLINTBEGIN(bugprone-macro-parentheses): these are declarations */

#ifdef AS_LIBRARY
#define VISIBILITY "default"
#else
#define VISIBILITY "hidden" /* so that the libraries in the process keep glibc's own */
#endif

#define SUPPLY(type, name, parameters, value)                                                      \
    __attribute__((visibility(VISIBILITY))) type name parameters;                                  \
    type name parameters                                                                           \
    {                                                                                              \
        return (type)(value);                                                                      \
    }

/* Functions only since 2.33. On both processors, glibc's struct stat is the kernel's. */
#define SUPPLY_STAT(size)                                                                          \
    SUPPLY(int, fstat##size, (int fd, void *status), syscall(SYS_fstat, fd, status))               \
    SUPPLY(int, fstatat##size, (int folder, const char *path, void *status, int flags),            \
           syscall(SYS_newfstatat, folder, path, status, flags))                                   \
    SUPPLY(int, stat##size, (const char *path, void *status), fstatat(AT_FDCWD, path, status, 0))  \
    SUPPLY(int, lstat##size, (const char *path, void *status),                                     \
           fstatat(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW))

/* From 2.38 the headers send these to variants that also read "0b1". */
#define SUPPLY_STRTO(type, name)                                                                   \
    type name(const char *text, char **end, int base);                                             \
    SUPPLY(type, __isoc23_##name, (const char *text, char **end, int base), name(text, end, base))

SUPPLY_STAT()
SUPPLY_STAT(64)
SUPPLY(int, mknod, (const char *path, mode_t mode, uint64_t device),
       syscall(SYS_mknodat, AT_FDCWD, path, mode, device))
SUPPLY_STRTO(long, strtol)
SUPPLY_STRTO(long long, strtoll)
SUPPLY_STRTO(unsigned long, strtoul)
SUPPLY_STRTO(unsigned long long, strtoull)

#ifdef AS_LIBRARY

#define SUPPLY_SCANF(name)                                                                         \
    int __isoc99_v##name(void *source, const char *format, va_list arguments);                     \
    int __isoc23_##name(void *source, const char *format, ...)                                     \
    {                                                                                              \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        int count = __isoc99_v##name(source, format, arguments);                                   \
        va_end(arguments);                                                                         \
        return count;                                                                              \
    }

SUPPLY_SCANF(sscanf)
SUPPLY_SCANF(fscanf)
SUPPLY(pid_t, gettid, (void), syscall(SYS_gettid))

#else

typedef void constructor_f(int argc, char **argv, char **variables);

extern constructor_f *__init_array_start[], *__init_array_end[];
void _init(void);

static void run_constructors(int argc, char **argv, char **variables)
{
    _init();
    size_t count = ((uintptr_t)__init_array_end - (uintptr_t)__init_array_start) / sizeof(void *);
    for (size_t i = 0; i < count; i++)
        __init_array_start[i](argc, argv, variables);
}

typedef int start_f(void *main, int argc, char **argv, constructor_f *init, void *fini,
                    void *loader_fini, void *stack_end);
start_f __real___libc_start_main, __wrap___libc_start_main;

/* From 2.34 a program leaves its constructors to glibc, and an older glibc would not run them. */
int __wrap___libc_start_main(void *main, int argc, char **argv, constructor_f *init, void *fini,
                             void *loader_fini, void *stack_end)
{
    return __real___libc_start_main(main, argc, argv, init ? init : run_constructors, fini,
                                    loader_fini, stack_end);
}

#endif

/* NOLINTEND(bugprone-macro-parentheses) */
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */
