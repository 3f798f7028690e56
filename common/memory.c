#include "common/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *checked(void *memory)
{
    if (!memory) {
        fputs("out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *xcalloc(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size));
}

void *xreallocarray(void *items, size_t count, size_t size)
{
    return checked(reallocarray(items, count ? count : 1, size));
}

char *xstrdup(const char *text)
{
    return checked(strdup(text));
}

char *xstrdup_optional(const char *text)
{
    return text ? xstrdup(text) : NULL;
}

char *xstrndup(const char *text, size_t size)
{
    return checked(strndup(text, size));
}

char *xvformat(const char *format, va_list args)
{
    char *text = NULL;
    return checked(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *xformat(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = xvformat(format, args);
    va_end(args);
    return text;
}

void *xgrow(void *items, size_t count, size_t size)
{
    /* The capacity is implied: the power of two at or above the count. */
    if (!items || (count & (count - 1)) == 0)
        items = xreallocarray(items, count ? count * 2 : 1, size);
    memset((char *)items + count * size, 0, size);
    return items;
}
