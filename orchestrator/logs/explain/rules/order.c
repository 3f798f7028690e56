/* The order of the rules. Narrow phrases come before wide ones, whatever their weights. */
#include "../rules.h"

static const struct rule first_rules[] = {
    /* Our own summary of a hang, which quotes other lines. */
    {FINDING_HANG, WEIGHT_DEATH, BLAME_SPEAKER, "the job hung",
     "look at that process with `py-spy dump --pid PID` or `gdb -p PID`, and at `sudo dmesg -T` "
     "there",
     PHRASES("nccl-orchestrate: rank {rank} on {host} holds up the job")},
    {FINDING_NONE, WEIGHT_NONE, PHRASES("nccl-orchestrate: rank {rank} on {host} is ")},

    /* Harmless, and often blamed. What c10d cannot get past, it repeats in an exception. */
    {FINDING_NONE, WEIGHT_NONE,
     PHRASES("No plugin found", "Plugin load ", "Plugin: ", "NET/IB : No device found",
             "Failed to open libibverbs.so", "Failed to open libmlx5",
             "Could not load dynamic library", "Failed to load image Python extension",
             "Warning: setpgid(", "Attempting to register factory",
             "Only EFA provider is supported", "aws-ofi-nccl initialization failed",
             "No eligible providers were found", "Failed to initialize GDRCopy",
             "Got async event : client reregistration", "Got async event : GID table change",
             "async event*port active", "async event*communication established",
             "Got non-fatal async event*client reregistration",
             "Got non-fatal async event*GID table", "GID table changed",
             "[c10d] The client socket has failed to connect to [",
             "[c10d] The client socket cannot be initialized", "error: ioctl(TIOCGWINSZ)",
             "srun: error: spank", "[c10d] The server socket ",
             "destroy_process_group() was not called")},
    {0},
};

const struct rule *log_rule(size_t index)
{
    static const struct rule *const sections[] = {first_rules, rules_of_launch, rules_of_host,
                                                  rules_of_network, rules_of_ending};
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        for (const struct rule *rule = sections[i]; rule->phrases; rule++)
            if (index-- == 0)
                return rule;
    return NULL;
}
