#include "group.h"

#include <sys/utsname.h>

int group_process(MPI_Comm group)
{
    int process = 0;
    MPI_Comm_rank(group, &process);
    return process;
}

int group_size(MPI_Comm group)
{
    int size = 0;
    MPI_Comm_size(group, &size);
    return size;
}

void *group_gather(MPI_Comm group, const void *data, size_t bytes)
{
    void *all = xcalloc((size_t)group_size(group), bytes);
    MPI_Allgather(data, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE, group);
    return all;
}

int group_agree(MPI_Comm group, int status, struct error *error)
{
    int size = group_size(group);
    int first = status < 0 ? group_process(group) : size;
    MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, group);
    if (first == size)
        return 0;
    struct error firsts = {0};
    if (status < 0) {
        error_format(error, "%s: %s", host_name(), error->text);
        firsts = *error;
    }
    MPI_Bcast(firsts.text, sizeof(firsts.text), MPI_CHAR, first, group);
    if (status >= 0)
        *error = firsts;
    return -1;
}

const char *host_name(void)
{
    static struct utsname system;
    return uname(&system) == 0 ? system.nodename : "unknown";
}

uint64_t identity_add(uint64_t identity, const void *data, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++)
        identity = (identity + ((const unsigned char *)data)[i] + 1) * 0x100000001b3U;
    return identity;
}
