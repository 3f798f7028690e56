/*
 * What the kernel says of the GPUs. Nothing here enters the driver, which may be wedged: even
 * /proc/driver/nvidia/gpus/ADDRESS/information takes its locks. nccl-probe adds the rest.
 */
#include <ctype.h>
#include <errno.h>
#include <glob.h>
#include <string.h>
#include <unistd.h>

#include "common/text.h"
#include "pci.h"

/* The open and the closed module word the line differently; the version is its dotted number. */
static void put_driver(struct fact_writer *writer)
{
    AUTO_FREE char *line = first_line("/proc/driver/nvidia/version");
    AUTO(string_list) words = {0};
    text_split(line, " ", &words);
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        if (strchr(word, '.') && !word[strspn(word, "0123456789.")]) {
            fact_put(writer, word, "driver/version");
            fact_put(writer, strstr(line, "Open Kernel Module") ? "1" : "0", "driver/open");
            break;
        }
    }
}

static bool process_runs(const char *name)
{
    AUTO(string_list) processes = names_in("/proc");
    bool runs = false;
    for (size_t i = 0; i < processes.count && !runs; i++) {
        if (!isdigit((unsigned char)*processes.items[i]))
            continue;
        AUTO_FREE char *command = first_line("/proc/%s/comm", processes.items[i]);
        runs = strcmp(command, name) == 0;
    }
    return runs;
}

/* A cgroup, as of a Slurm job, leaves the other GPUs' files there and refuses them with EPERM. */
static size_t gpu_device_files(void)
{
    glob_t found = {0};
    size_t count = 0;
    glob("/dev/nvidia[0-9]*", 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        count += access(found.gl_pathv[i], R_OK | W_OK) == 0 || errno != EPERM;
    globfree(&found);
    return count;
}

void put_gpus(struct fact_writer *writer)
{
    struct pci_devices found = put_pci(writer);
    fact_put_number(writer, found.gpus.count, "gpus_on_bus");
    fact_put_number(writer, gpu_device_files(), "gpu_device_files");
    put_driver(writer);
    for (size_t i = 0; i < found.gpus.count; i++)
        fact_put(writer, found.gpus.items[i], "gpu/%zu/pci", i);
    if (found.gpus.count) {
        fact_put_number(writer, found.nvswitches, "nvswitch/count");
        /* The kernel keeps 15 characters of a name. A container cannot see the host's processes. */
        if (!writer->call->site->is_container)
            fact_put(writer, process_runs("nv-fabricmanage") ? "1" : "0", "fabric_manager/running");
    }
    string_list_release(&found.gpus);
}
