/* Finding the driver's functions, and telling the agent of each call and its answer. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "common/probe.h"
#include "probe.h"

__attribute__((format(printf, 2, 0))) static void send_line(const char *key, const char *format,
                                                            va_list args)
{
    char value[1024];
    vsnprintf(value, sizeof(value), format, args);
    dprintf(PROBE_FD, "%s\t%.*s\n", key, (int)strcspn(value, "\n"), value);
}

void tell(const char *key, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    send_line(key, format, args);
    va_end(args);
}

void tell_of_gpu(unsigned gpu, const char *key, const char *format, ...)
{
    char path[64];
    snprintf(path, sizeof(path), "gpu/%u/%s", gpu, key);
    va_list args;
    va_start(args, format);
    send_line(path, format, args);
    va_end(args);
}

void calling(const char *name)
{
    tell("call", "%s", name);
}

void bind_function(void *library, const char *name, void *pointer)
{
    void *address = library ? dlsym(library, name) : NULL;
    memcpy(pointer, &address, sizeof(address));
}
