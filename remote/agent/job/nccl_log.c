#include "nccl_log.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "../facts/nccl_settings.h"

/* What NCCL would see, in its variables or its files; or NULL. */
static char *setting(const char *name)
{
    AUTO(string_list) variables = variables_of_process();
    const char *home = getenv("HOME");
    return nccl_setting(&variables, home ? home : "", name);
}

/* People choose these levels to keep their terminal quiet, which this log never reaches. */
static bool is_quiet(const char *level)
{
    return !level || strncasecmp(level, "WARN", strlen("WARN")) == 0 ||
           strncasecmp(level, "VERSION", strlen("VERSION")) == 0;
}

/* NCCL expands %h and %p in the name. */
static void set_file(const char *path)
{
    AUTO(buffer) escaped = {0};
    for (; *path; path++)
        buffer_append(&escaped, *path == '%' ? "%%" : path, *path == '%' ? 2 : 1);
    setenv("NCCL_DEBUG_FILE", buffer_text(&escaped), 1);
}

int nccl_log_divert(const char *folder, uint32_t rank)
{
    AUTO_FREE char *file = setting("NCCL_DEBUG_FILE");
    AUTO_FREE char *level = setting("NCCL_DEBUG");
    AUTO_FREE char *subsystems = setting("NCCL_DEBUG_SUBSYS");
    AUTO_FREE char *path = xformat("%s/nccl.%u", folder, rank);
    /* Open for writing too, so that it has no end while the rank's processes come and go. */
    int fd = !file && mkfifo(path, 0600) == 0 ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (fd >= 0)
        set_file(path);
    if (fd >= 0 && is_quiet(level)) {
        setenv("NCCL_DEBUG", "INFO", 1);
        /* These, NCCL's default, speak only while it connects; others may at every call. */
        if (subsystems)
            setenv("NCCL_DEBUG_SUBSYS", "INIT,BOOTSTRAP,ENV", 1);
    }
    return fd;
}
