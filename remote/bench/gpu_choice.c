#include "gpu_choice.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "group.h"

int gpu_describe(const struct cuda_api *cuda, int index, CUdevice *handle, struct device *device,
                 struct error *error)
{
    CUuuid uuid = {0};
    CUresult result = cuda->device_get(handle, index);
    if (result == CUDA_SUCCESS)
        result = cuda->device_name(device->name, sizeof(device->name), *handle);
    if (result == CUDA_SUCCESS)
        result = cuda->device_bus_id(device->bus_id, sizeof(device->bus_id), *handle);
    if (result == CUDA_SUCCESS)
        result = cuda->device_uuid(&uuid, *handle);
    if (cuda_check(cuda, result, "identify a GPU", error) < 0)
        return -1;

    /* As nccl-tests shows it: lower case, without the PCI function. */
    device->bus_id[strcspn(device->bus_id, ".")] = '\0';
    for (char *at = device->bus_id; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    device->index = index;
    device->memory_id = identity_add(0, &uuid, sizeof(uuid));
    return 0;
}

/*
 * Processes share out GPUs only with those that have the same view. One that CUDA_VISIBLE_DEVICES
 * or a container gives its own GPUs is alone in its view, and so is one that NCCL_HOSTID makes a
 * host of its own.
 */
static int identify_view(const struct cuda_api *cuda, int *visible, uint64_t *view,
                         struct error *error)
{
    if (cuda_check(cuda, cuda->device_count(visible), "count the GPUs", error) < 0)
        return -1;
    const char *host_id = getenv("NCCL_HOSTID");
    *view = host_id ? identity_add(0, host_id, strlen(host_id)) : 0;
    for (int index = 0; index < *visible; index++) {
        CUdevice handle = 0;
        struct device device = {0};
        if (gpu_describe(cuda, index, &handle, &device, error) < 0)
            return -1;
        *view = identity_add(*view, &device.memory_id, sizeof(device.memory_id));
    }
    return 0;
}

int gpu_choose_first(const struct cuda_api *cuda, MPI_Comm job, int gpus, int *first,
                     struct error *error)
{
    int visible = 0;
    uint64_t view = 0;
    int status = identify_view(cuda, &visible, &view, error);

    MPI_Comm local;
    MPI_Comm_split_type(job, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &local);
    uint64_t *views = group_gather(local, &view, sizeof(view));
    int sharers = 0;
    for (int process = 0; process < group_size(local); process++) {
        if (process == group_process(local))
            *first = sharers * gpus;
        sharers += views[process] == view;
    }
    free(views);
    MPI_Comm_free(&local);

    if (status == 0 && sharers * gpus > visible)
        return error_set(error,
                         "%d GPUs are needed (%d process%s with -g %d) but CUDA shows %d; start "
                         "fewer ranks on this host, or check CUDA_VISIBLE_DEVICES",
                         sharers * gpus, sharers, sharers == 1 ? "" : "es", gpus, visible);
    return status;
}
