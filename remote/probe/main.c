/*
 * nccl-probe ask
 * nccl-probe watch
 * nccl-probe exercise ORDINAL [ADDRESS...]
 *
 * All that enters the NVIDIA driver, in a process that the agent can give up on. An exercise leaves
 * the GPUs at these addresses alone.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/probe.h"
#include "probe.h"

#ifdef WITHOUT_CUDA
void exercise_gpu(UNUSED int ordinal, UNUSED char *const *spared)
{
    tell("detail", "nccl-orchestrate was built without CUDA's and NCCL's headers");
    tell("outcome", PROBE_UNABLE);
}
#endif

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "ask") == 0) {
        ask_driver();
    } else if (argc == 2 && strcmp(argv[1], "watch") == 0) {
        watch_gpus();
    } else if (argc > 2 && strcmp(argv[1], "exercise") == 0) {
        /* Not strtol, for which a new glibc's headers ask for a new glibc. */
        exercise_gpu((int)strtod(argv[2], NULL), argv + 3);
    } else {
        fputs("nccl-probe is started by nccl-orchestrate check\n", stderr);
        return 2;
    }
    /* The libraries' own clean-up can block, and the kernel frees all that they hold. */
    _exit(0);
}
