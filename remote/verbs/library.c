#include "library.h"

#include <dlfcn.h>

#include "../probe/probe.h"

struct verbs verbs;

#define BIND(name)                                                                                 \
    bind_function(library, "ibv_" #name, &verbs.name);                                             \
    is_whole &= verbs.name != NULL;

const char *verbs_load(void)
{
    void *library = dlopen("libibverbs.so", RTLD_NOW);
    if (!library)
        library = dlopen("libibverbs.so.1", RTLD_NOW);
    if (!library)
        return dlerror();
    bool is_whole = true;
    VERBS_FUNCTIONS(BIND)
    return is_whole ? NULL : "libibverbs lacks some of its functions";
}

struct ibv_device **verbs_devices(void)
{
    static struct ibv_device *none;
    static struct ibv_device **devices;
    if (!devices)
        devices = verbs.get_device_list(NULL);
    return devices ? devices : &none;
}
