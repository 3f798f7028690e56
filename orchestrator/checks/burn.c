/* What burn-in asks first: whether the driver works and has all GPUs, and what it has logged. */
#include "hardware/xids.h"
#include "rules.h"

enum {
    XID_MEMORY_SECONDS = 24 * 3600
};

static void check_earlier_xids(const struct host_check *host)
{
    AUTO(xids) xids = xids_logged(host->facts, XID_MEMORY_SECONDS);
    for (const struct xid *xid = xids.items; xid < xids.items + xids.count; xid++)
        if (xid->need != XID_NOTHING)
            host_report(host, SEVERITY_WARNING, FINDING_GPU_ERRORS,
                        "`nccl-orchestrate CLUSTER.ini check` says what it needs",
                        "%s logged %s %d in the day before the load: %s", xid->address,
                        xid->is_switch ? "SXid" : "Xid", xid->code, xid->meaning);
}

void check_before_burn_in(const struct check *check)
{
    FOR_EACH_HOST (host, check) {
        if (!host->facts->has_gpu || !check_driver(host))
            continue;
        check_fabric(host);
        check_gpu_count(host);
        check_earlier_xids(host);
    }
    check_gpu_peers(check);
}
