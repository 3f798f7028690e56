#include "environment.h"

#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/text.h"

/* Often all that leads to the driver and Open MPI. A fixed list keeps secrets out. */
static const char *const inherited_names[] = {
    "PATH",
    "LD_LIBRARY_PATH",
    "CUDA_HOME",
    "CUDA_PATH",
    "CUDA_DEVICE_ORDER",
    "CUDA_MPS_PIPE_DIRECTORY",
    "NVIDIA_VISIBLE_DEVICES",
    "OPAL_PREFIX",
    "PMIX_PREFIX",
    "PRTE_PREFIX",
    "ASAN_OPTIONS",
    "UBSAN_OPTIONS",
};

/* CUDA numbers the GPUs that it may open; a cgroup can deny some whose files are there. */
static void list_usable_gpus(struct string_list *gpus)
{
    glob_t devices;
    if (glob("/dev/nvidia[0-9]*", 0, NULL, &devices) != 0)
        return;
    for (size_t i = 0; i < devices.gl_pathc; i++) {
        if (access(devices.gl_pathv[i], R_OK | W_OK) == 0)
            string_list_addf(gpus, "%zu", gpus->count);
    }
    globfree(&devices);
}

static void add_gpu(size_t index, struct string_list *variables)
{
    struct string_list gpus = {0};
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (visible)
        text_split(visible, ", ", &gpus);
    else
        list_usable_gpus(&gpus);

    if (gpus.count > 1)
        visible = gpus.items[index % gpus.count];
    if (visible)
        string_list_addf(variables, "CUDA_VISIBLE_DEVICES=%s", visible);
    string_list_release(&gpus);
}

void lab_environment_for_host(const struct lab_layout *layout, size_t index,
                              struct string_list *variables)
{
    const struct host *host = &layout->cluster->hosts[index];
    char *home = lab_host_path(layout, host, LAB_HOME);
    string_list_addf(variables, "HOME=%s", home);
    free(home);

    /* NCCL takes ranks with different ids for separate machines, even on one GPU. */
    string_list_addf(variables, "NCCL_HOSTID=%s", host->name);
    /* The machine's RDMA devices show in every namespace, and are no part of the lab's network. */
    string_list_add(variables, "NCCL_IB_DISABLE=1");
    /* Each host believes that it has all the cores, and would spin on them. */
    string_list_add(variables, "OMPI_MCA_mpi_yield_when_idle=1");
    add_gpu(index, variables);

    for (size_t i = 0; i < COUNT_OF(inherited_names); i++) {
        const char *value = getenv(inherited_names[i]);
        if (value)
            string_list_addf(variables, "%s=%s", inherited_names[i], value);
    }
}
