#include "pretend_gpus.h"

#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define DEVICES "/sys/bus/pci/devices/"

struct nvmlDevice_st gpus[16];

const char *gpu_text(const struct nvmlDevice_st *gpu, const char *file, const char *otherwise)
{
    static char line[128];
    char path[128];
    snprintf(path, sizeof(path), DEVICES "%s/%s", gpu->address, file);
    FILE *stream = fopen(path, "r");
    if (!stream)
        return otherwise;
    line[fgets(line, sizeof(line), stream) ? strcspn(line, "\n") : 0] = '\0';
    fclose(stream);
    return line;
}

int gpu_number(const struct nvmlDevice_st *gpu, const char *file, int otherwise)
{
    const char *text = gpu_text(gpu, file, NULL);
    return text ? (int)strtol(text, NULL, 10) : otherwise;
}

int find_gpus(void)
{
    static int count;
    glob_t found = {0};
    if (count)
        return count;
    glob(DEVICES "*/driver", 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && count < (int)COUNT_OF(gpus); i++) {
        struct nvmlDevice_st *gpu = &gpus[count];
        gpu->index = count;
        memcpy(gpu->address, found.gl_pathv[i] + strlen(DEVICES), sizeof(gpu->address) - 1);
        count += strncmp(gpu_text(gpu, "class", ""), "0x03", 4) == 0 &&
                 !gpu_number(gpu, "nvml/hidden", 0);
    }
    globfree(&found);
    return count;
}

int setting(const char *name)
{
    const char *text = getenv(name);
    return text ? (int)strtol(text, NULL, 10) : -1;
}

static bool is_named(const char *variable, const char *function)
{
    const char *name = getenv(variable);
    return name && strcmp(name, function) == 0;
}

int result_of(const char *function)
{
    while (is_named("PRETEND_STUCK", function))
        pause();
    if (is_named("PRETEND_CRASH", function))
        raise(SIGSEGV);
    return is_named("PRETEND_FAILS", function) ? setting("PRETEND_CODE") : 0;
}
