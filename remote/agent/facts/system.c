/* The operating system, the login's limits, and free space. */
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "../prefix.h"
#include "common/files.h"
#include "common/text.h"
#include "sheet.h"

/* The value of the last NAME=VALUE line of a small file, without quotes; or NULL. */
static char *setting_in(const char *path, const char *name)
{
    AUTO_FREE char *text = file_start(path, 65536);
    AUTO(string_list) lines = {0};
    text_split(text, "\n", &lines);
    char *value = NULL;
    for (size_t i = lines.count; i-- > 0 && !value;) {
        const char *found = variables_get(&(struct string_list){&lines.items[i], 1}, name);
        if (found)
            value = xstrndup(found + (*found == '"'), strcspn(found + (*found == '"'), "\""));
    }
    return value;
}

static bool firmware_names_a_guest(void)
{
    static const char *const products[] = {
        "QEMU", "KVM", "VMware", "Virtual Machine", "Google Compute Engine", "OpenStack"};
    AUTO_FREE char *vendor = first_line("/sys/class/dmi/id/sys_vendor");
    AUTO_FREE char *product = first_line("/sys/class/dmi/id/product_name");
    bool found = strcmp(vendor, "Amazon EC2") == 0 && !strstr(product, ".metal");
    for (size_t i = 0; i < COUNT_OF(products); i++)
        found |= strstr(vendor, products[i]) || strstr(product, products[i]);
    return found;
}

/* Only x86 has the processor's flag. */
static bool is_virtual(void)
{
    AUTO_FREE char *first_processor = file_start("/proc/cpuinfo", 8192);
    return strstr(first_processor, "\nflags") ? strstr(first_processor, " hypervisor") != NULL
                                              : firmware_names_a_guest();
}

static void put_limit(struct fact_writer *writer, const char *name, rlim_t limit)
{
    if (limit == RLIM_INFINITY)
        fact_put(writer, "unlimited", "limits/%s", name);
    else
        fact_put_number(writer, limit, "limits/%s", name);
}

static void put_limits(struct fact_writer *writer)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_MEMLOCK, &limit) == 0)
        put_limit(writer, "memlock", limit.rlim_cur);
    if (getrlimit(RLIMIT_STACK, &limit) == 0)
        put_limit(writer, "stack", limit.rlim_cur);
    /* The hard one: a launch raises the soft limit to it. */
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        put_limit(writer, "files", limit.rlim_max);
}

static void put_space(struct fact_writer *writer)
{
    struct statvfs space;
    if (statvfs("/dev/shm", &space) == 0 && space.f_blocks) {
        fact_put_number(writer, (uint64_t)space.f_blocks * space.f_frsize, "shm/size");
        fact_put_number(writer, (uint64_t)space.f_bavail * space.f_frsize, "shm/free");
    }
    fact_put_number(writer, access("/dev/shm", W_OK) == 0, "shm/writable");
    free(prefix_filesystem(writer->call->site->prefix, &space));
    if (space.f_blocks)
        fact_put_number(writer,
                        (uint64_t)(geteuid() ? space.f_bavail : space.f_bfree) * space.f_frsize,
                        "disk/free");
}

void put_system(struct fact_writer *writer)
{
    AUTO_FREE char *name = setting_in("/etc/os-release", "PRETTY_NAME");
    if (name)
        fact_put(writer, name, "system/os");
    AUTO_FREE char *remove_ipc = setting_in("/etc/systemd/logind.conf", "RemoveIPC");
    if (remove_ipc)
        fact_put(writer, remove_ipc, "system/remove_ipc");
    long processors = sysconf(_SC_NPROCESSORS_ONLN);
    if (processors > 0)
        fact_put_number(writer, (uint64_t)processors, "system/cpus");
    fact_put_number(writer, is_virtual(), "system/virtual");
    fact_put_number(writer, geteuid() == 0, "system/root");
    put_limits(writer);
    put_space(writer);
}
