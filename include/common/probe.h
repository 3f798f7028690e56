/*
 * What nccl-probe tells the agent: lines of a key, a tab and a value, on PROBE_FD. A key with a
 * slash is a fact's path. The others go below the topic of that process, "probe/ask" or
 * "probe/exercise/ORDINAL":
 *
 *   outcome   one of those below
 *   call      the last call that was begun
 *   code      what that call returned, if it failed
 *   detail    the cause, in words
 *   pci       the address of the GPU that was being looked at
 *   generation, width   of that GPU's PCIe link, under load
 */
#pragma once

enum {
    PROBE_FD = 3,
    PROBE_MAX_GPUS = 64,
};

#define PROBE_DONE "done"
#define PROBE_FAILED "failed"
#define PROBE_WRONG "wrong"           /* the all-reduce gave wrong values */
#define PROBE_NO_LIBRARY "no-library" /* NVML, or for an exercise NCCL */
#define PROBE_SPARED "spared"         /* another job has the GPU */
#define PROBE_NO_SUCH_GPU "no-such-gpu"
#define PROBE_UNABLE "unable" /* the probe could not start, or was built without CUDA */
#define PROBE_STUCK "stuck"
#define PROBE_CRASHED "crashed"

/*
 * The keys of `nccl-probe watch`. A GPU's use is its index, its kernels' and its memory's share of
 * the time, its watts and their limit, the KiB that NVLink has sent, and its main process or -1.
 */
#define PROBE_GPU_USE "use"
#define PROBE_GPU_LOST "lost" /* its index */

/* In a host's environment: how long one call may take. */
#define PROBE_TIMEOUT_VARIABLE "NCCL_ORCHESTRATE_PROBE_SECONDS"
