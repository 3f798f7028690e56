/* Where one wording has another cause or fix, by what else the logs show. The first that fits wins.
 */
#include "../rules.h"

#define CUMEM_HOST                                                                                 \
    FINDING_CUMEM_HOST, "NCCL's shared-memory transport cannot use cuMem host memory here",        \
        "set `NCCL_CUMEM_HOST_ENABLE=0`; or give a container `--cap-add SYS_NICE`, and a VM its "  \
        "NUMA nodes"
#define ALL_ALIKE "every rank timed out in the same collective"

static const struct {
    enum topic topic;
    unsigned contexts; /* all of them */
    enum finding_id id;
    const char *meaning; /* NULL: the rule's own */
    const char *fix;
} variants[] = {
    {TOPIC_PEER_ACCESS, CONTEXT_IN_SHM, CUMEM_HOST},
    {TOPIC_CUDA_CALL, CONTEXT_IN_SHM, CUMEM_HOST},
    {TOPIC_LIBFABRIC, CONTEXT_EFA | CONTEXT_HAD_WORKED, FINDING_RDMA_TIMEOUT,
     "a peer stopped answering over EFA, most often because its process or its host died",
     "look for the host whose output stops first, and at `sudo dmesg -T` there"},
    {TOPIC_LIBFABRIC, CONTEXT_EFA, FINDING_RDMA_TIMEOUT, EFA_SILENT, EFA_FIX},
    {TOPIC_NO_ANSWER, CONTEXT_EFA, FINDING_RDMA_TIMEOUT, EFA_SILENT, EFA_FIX},
    {TOPIC_NO_ANSWER, CONTEXT_HAD_WORKED, FINDING_RDMA_TIMEOUT,
     "RDMA packets stopped getting an answer: a link that failed, a busy fabric, or a peer that "
     "died",
     "look at `sudo dmesg -T; ibstat` on both ends; on a busy fabric set `NCCL_IB_TIMEOUT=22`"},
    {TOPIC_NO_ANSWER, CONTEXT_INFINIBAND, FINDING_RDMA_TIMEOUT,
     "InfiniBand packets get no answer: a bad link, or ports on fabrics that do not meet",
     "test that path with `ib_write_bw -d NIC` on one end and `ib_write_bw -d NIC HOST` on the "
     "other; keep the ports of other fabrics out of NCCL_IB_HCA"},
    {TOPIC_QUEUE_PAIR, CONTEXT_MIXED, FINDING_RDMA_MIXED,
     "a connection cannot be made, and NCCL uses both InfiniBand and RoCE ports",
     "list ports of one kind in NCCL_IB_HCA; `ibv_devinfo | grep -E 'hca_id|link_layer'` shows the "
     "kinds"},
    {TOPIC_QUEUE_PAIR, CONTEXT_INFINIBAND, FINDING_RDMA_UNAVAILABLE,
     "an InfiniBand connection cannot be made",
     "compare `ibstat` on both ends, and keep ports that are down or of another fabric out of "
     "NCCL_IB_HCA"},
    {TOPIC_NO_CONNECTION, CONTEXT_ONE_HOST, FINDING_NETWORK_BLOCKED,
     "the ranks of one host cannot connect to each other on the interface that NCCL chose",
     "set `NCCL_SOCKET_IFNAME=lo`"},
    {TOPIC_TIMEOUT, CONTEXT_ALL_WAIT | CONTEXT_AT_START | CONTEXT_ONE_HOST, FINDING_HANG,
     ALL_ALIKE ", their first, most often because ACS or the IOMMU breaks peer-to-peer",
     "`NCCL_P2P_DISABLE=1` confirms that; then turn ACS off, or boot with iommu=pt"},
    {TOPIC_TIMEOUT, CONTEXT_ALL_WAIT | CONTEXT_AT_START, FINDING_HANG,
     ALL_ALIKE ", their first, so no data gets through between them",
     "try `NCCL_IB_DISABLE=1` and `NCCL_P2P_DISABLE=1` in turn to find the path, and check "
     "NCCL_SOCKET_IFNAME"},
    {TOPIC_TIMEOUT, CONTEXT_ALL_WAIT, FINDING_HANG,
     ALL_ALIKE ", so none was late, and a link or a GPU stopped",
     "look at `sudo dmesg -T | grep -E 'Xid|mlx5'` and `ibstat` on every host"},
    {TOPIC_STORE, CONTEXT_HAD_WORKED, FINDING_RANK_DIED,
     "the host that serves PyTorch's store went away during the job",
     "read the output of the host that MASTER_ADDR names, and `sudo dmesg -T` there"},
    {TOPIC_NO_REASON, CONTEXT_HAS_INFO, FINDING_CAUSE_UNKNOWN, NULL,
     "give `explain` the whole stdout and stderr of every host, and look at `sudo dmesg -T` on "
     "the one that stopped first"},
};

struct rule rule_in_context(const struct rule *rule, unsigned contexts)
{
    struct rule suited = *rule;
    for (size_t i = 0; i < COUNT_OF(variants); i++) {
        if (variants[i].topic != rule->topic || (variants[i].contexts & ~contexts))
            continue;
        suited.id = variants[i].id;
        suited.meaning = variants[i].meaning ? variants[i].meaning : rule->meaning;
        suited.fix = variants[i].fix;
        suited.own_fix = NULL;
        break;
    }
    return suited;
}
