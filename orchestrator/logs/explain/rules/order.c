/* The order of the rules. Narrow phrases come before wide ones, whatever their weights. */
#include "../rules.h"

#define P2P_FAILS "NCCL's diagnostics found that peer-to-peer data between GPUs does not arrive"
#define P2P_FIX                                                                                    \
    "turn ACS off on the PCI bridges (`sudo lspci -vvv | grep ACSCtl`) and boot with iommu=pt; "   \
    "`NCCL_P2P_DISABLE=1` works without that, more slowly"

static const struct rule first_rules[] = {
    /* Our own summary of a hang, which quotes other lines. */
    {FINDING_HANG, WEIGHT_DEATH, BLAME_SPEAKER, "the job hung",
     "look at that process with `py-spy dump --pid PID` or `gdb -p PID`, and at `sudo dmesg -T` "
     "there",
     PHRASES("nccl-orchestrate: rank {rank} on {host} holds up the job")},
    {FINDING_NONE, WEIGHT_NONE, PHRASES("nccl-orchestrate: rank {rank} on {host} is ")},

    /* NCCL's diagnostics, which report every fault as INFO, and go on. */
    {FINDING_NONE, WEIGHT_NONE,
     PHRASES("NCCL DIAG [OK]", "NCCL DIAG [INFO] *: unavailable",
             "NCCL DIAG [INFO] *cleanup failed")},
    {FINDING_P2P_UNAVAILABLE, WEIGHT_OMEN, BLAME_SPEAKER, P2P_FAILS, P2P_FIX,
     PHRASES("NCCL DIAG [INFO] p2p: *srcRank={rank}")},
    {FINDING_P2P_UNAVAILABLE, WEIGHT_OMEN, BLAME_NOBODY, P2P_FAILS, P2P_FIX,
     PHRASES("NCCL DIAG [INFO] p2p: only ", "NCCL DIAG [INFO] p2p: *edges verified")},
    {FINDING_GPU_ERRORS, WEIGHT_OMEN, BLAME_SPEAKER, "NCCL's diagnostics found ECC errors on a GPU",
     "look at `nvidia-smi -q -d ECC,ROW_REMAPPER` there",
     PHRASES("NCCL DIAG [INFO] ECC: uncorrected*rank(s) {rank}")},
    {FINDING_NVLINK_DOWN, WEIGHT_OMEN, BLAME_SPEAKER, "NCCL's diagnostics found a fault of NVLink",
     "look at `nvidia-smi nvlink -s` there", PHRASES("NCCL DIAG [INFO] NVLink*rank(s) {rank}")},
    {FINDING_DRIFT, WEIGHT_ADVICE, BLAME_SPEAKER, "NCCL's diagnostics found that the ranks differ",
     "compare `nvidia-smi; env | grep ^NCCL_` between the hosts",
     PHRASES("NCCL DIAG [INFO] *mismatch across*rank(s) {rank}")},
    {FINDING_NCCL_WARNING, WEIGHT_ADVICE, BLAME_NOBODY, "NCCL's diagnostics made a remark",
     "read the report around that line, which `grep 'NCCL DIAG'` shows",
     PHRASES("NCCL DIAG [INFO] ")},

    /* NCCL and its plug-ins go on after these, which would else pass for a job's first error. */
    {FINDING_NCCL_WARNING, WEIGHT_ADVICE, BLAME_SPEAKER, "NCCL gave a warning, and went on",
     "`grep 'NCCL WARN' LOG` shows all such lines",
     PHRASES("NCCL WARN Cannot initialize CollNet", "NCCL WARN *greater than the maximum allowed",
             "NCCL WARN Ignoring ", "NCCL WARN *can lead to", "NCCL WARN *can cause",
             "NCCL WARN *performance", "NCCL WARN Missing \"", "NCCL WARN NUMA auto balancing",
             "NCCL WARN Cannot get incoming CPU", "NCCL WARN Maximum retry reached for",
             "NCCL WARN *falling back", "NCCL WARN *Limiting value to", "NCCL WARN *, cap it to ",
             "NCCL WARN *, set both to ", "NCCL WARN *, disabling", "NCCL WARN *Continue without ",
             "NCCL WARN User asked for a m", "NCCL WARN Warning: ")},

    /* c10d tries again, so these count only where the log ends on them. */
    {FINDING_RENDEZVOUS_FAILED, WEIGHT_RETRY, BLAME_PEER,
     "PyTorch keeps trying to reach its first host",
     "try `getent hosts $MASTER_ADDR; nc -zv $MASTER_ADDR $MASTER_PORT` while rank 0 runs",
     .is_ambiguous = true, .is_grave = true, .waits = true,
     PHRASES("[c10d] The client socket has failed to connect to [{peer}]*No route to host",
             "[c10d] The client socket has failed to connect to [{peer}]*timed out",
             "[c10d] The client socket has failed to connect to [{peer}]*unreachable",
             "[c10d] The client socket has failed to connect to [{peer}]*Invalid argument",
             "[c10d] The *network addresses of ({peer}, *cannot be retrieved")},

    /* torchrun's agents try to serve the store in turn, and all but one then join it. */
    {FINDING_PORT_IN_USE, WEIGHT_ECHO, BLAME_FIRST, PORT_TAKEN, FREE_PORT, .is_ambiguous = true,
     PHRASES("[c10d] The server socket has failed to listen on any")},

    /* Harmless, and often blamed. What c10d cannot get past, it repeats in an exception. */
    {FINDING_NONE, WEIGHT_NONE,
     PHRASES("No plugin found", "Plugin load ", "Plugin: ", "NET/IB : No device found",
             "Failed to open libibverbs.so", "Failed to open libmlx5",
             "Could not load dynamic library", "Failed to load image Python extension",
             "Warning: setpgid(", "Attempting to register factory",
             "Failed to add the host to the list", "slurmstepd: error: Unable to create TMPDIR",
             "PMIX ERROR: *gds_ds12_lock", "By default, for Open MPI 4.0 and later",
             "No OpenFabrics connection schemes", "attempted to open the following supporting CUDA",
             "A process has executed an operation involving a call",
             "MPI process has executed an operation involving a call",
             "a non-zero exit code. Per user-direction", "from LD_PRELOAD cannot be preloaded",
             "pip's dependency resolver", "compiler_compat/ld: ", "cannot find -laio",
             "cannot find -lcufile", "libcufile.so: undefined reference",
             "test.c:*undefined reference", "fatal error: libaio.h", "collect2: error: ld returned",
             "_ARRAY_API not found", "The hostname of the client socket cannot be retrieved",
             "Only EFA provider is supported", "aws-ofi-nccl initialization failed",
             "No eligible providers were found", "Failed to initialize GDRCopy",
             "async event*client reregistration", "async event*port active",
             "async event*communication established",

             "Failed to initialize NET plugin", "Error waiting on exit barrier",
             "exited with code 0", "[c10d] The client socket has failed to connect to [",
             "[c10d] The client socket cannot be initialized", "error: ioctl(TIOCGWINSZ)",
             "srun: error: spank", "couldn't chdir to *going to /tmp instead",
             "[c10d] The server socket ", "destroy_process_group() was not called")},
    {0},
};

const struct rule *log_rule(size_t index)
{
    static const struct rule *const sections[] = {
        first_rules,      rules_of_launch,  rules_of_program, rules_of_host,
        rules_of_network, rules_of_waiting, rules_of_ending,  rules_of_last_resort};
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        for (const struct rule *rule = sections[i]; rule->phrases; rule++)
            if (index-- == 0)
                return rule;
    return NULL;
}
