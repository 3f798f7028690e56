#include "common/text.h"
#include "model/check.h"

/* A job meets these in about this order, and the earlier can cause the later. */
static const char *const causes[] = {
    "ssh-",
    "locked",
    "setup-failed",
    "disk-full",
    "interface-missing",
    "address-duplicate",
    "network-blocked",
    "mpi-missing",
    "mpi-version-mismatch",
    "driver-",
    "gpu-missing",
    "fabric-manager",
    "program-missing",
    "library-missing",
    "nccl-version-mismatch",
    "plugin-mismatch",
    "mpi-",
    "mtu-mismatch",
    "rdma-",
    "memlock-low",
    "shm-small",
    "env-",
    "gpu-",
    "acs-enabled",
};

static size_t rank_of(const struct finding *finding)
{
    size_t cause = 0;
    while (cause < COUNT_OF(causes) && !text_starts_with(finding->id, causes[cause]))
        cause++;
    return finding->severity * (COUNT_OF(causes) + 1) + cause;
}

void findings_rank(struct findings *findings)
{
    for (size_t i = 1; i < findings->count; i++) {
        struct finding moved = findings->items[i];
        size_t rank = rank_of(&moved);
        size_t at = i;
        for (; at > 0 && rank_of(&findings->items[at - 1]) > rank; at--)
            findings->items[at] = findings->items[at - 1];
        findings->items[at] = moved;
    }
}
