/*
 * nccl-burn SECONDS UUID...
 *
 * Loads these GPUs at once, with the driver alone, and prints what common/burn.h describes. It
 * checks nothing but values: the controller does, which sees all hosts.
 */
#include <stdio.h>
#include <sys/resource.h>

#include "children.h"
#include "common/clock.h"
#include "roles.h"

static void test_peers(void)
{
    size_t first = 0;
    size_t count = 0;
    for (size_t gpu = 0; gpu < board->gpu_count; gpu++)
        if (board->has_lasted[gpu] && count++ == 0)
            first = gpu;
    if (count > 1)
        child_start(copy_between_gpus, first);
    children_await();
}

int main(int argc, char **argv)
{
    double seconds = argc > 2 ? strtod(argv[1], NULL) : 0;
    if (!(seconds > 0 && seconds < 1e6) || argc - 2 > PROBE_MAX_GPUS) {
        fputs("usage: nccl-burn SECONDS UUID...; nccl-orchestrate burn-in starts it\n", stderr);
        return 2;
    }
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    /* The driver would keep the compiled kernels in the home folder. */
    setenv("CUDA_CACHE_DISABLE", "1", 1);
    children_prepare();
    board->seconds = seconds;
    board->gpu_count = (size_t)argc - 2;
    board->uuids = argv + 2;

    for (size_t gpu = 0; gpu < board->gpu_count; gpu++)
        child_start(watch_gpu, gpu);
    children_await();
    board->began = clock_seconds();
    for (size_t gpu = 0; gpu < board->gpu_count; gpu++)
        if (board->is_free[gpu])
            child_start(load_gpu, gpu);
    children_await();
    test_peers();
    board->is_over = true;
    children_await_all();
    return 0;
}
