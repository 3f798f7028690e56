/* Allocation that aborts when memory runs out. Sizes from outside are capped before they get here.
 */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define NEVER_NULL __attribute__((returns_nonnull))
#define UNUSED __attribute__((unused))

NEVER_NULL void *xcalloc(size_t count, size_t size);
NEVER_NULL void *xreallocarray(void *items, size_t count, size_t size);
NEVER_NULL char *xstrdup(const char *text);
NEVER_NULL char *xstrndup(const char *text, size_t size);
NEVER_NULL PRINTF_LIKE(1) char *xformat(const char *format, ...);
NEVER_NULL __attribute__((format(printf, 1, 0))) char *xvformat(const char *format, va_list args);

/* Like xstrdup, but NULL stays NULL. */
char *xstrdup_optional(const char *text);

/* Makes room for a zeroed item at index `count`, in an array that only this function has sized. */
NEVER_NULL void *xgrow(void *items, size_t count, size_t size);

/* Adds a zeroed item to such an array, and yields its address. */
#define APPEND(items, count)                                                                       \
    ((items) = xgrow((items), (count), sizeof(*(items))), &(items)[(count)++])

static inline void free_variable(void *variable)
{
    free(*(void **)variable);
}

/* Locals that clean up when they go out of scope: `AUTO(buffer) text = {0};`. Initialise them. */
#define AUTO_FREE __attribute__((cleanup(free_variable)))
#define AUTO(type) __attribute__((cleanup(type##_release))) struct type

/* Yields the variable's value and zeroes it, so that ownership moves past its clean-up. */
#define TAKE(variable)                                                                             \
    __extension__({                                                                                \
        __typeof__(variable) taken = (variable);                                                   \
        (variable) = (__typeof__(variable)){0};                                                    \
        taken;                                                                                     \
    })
