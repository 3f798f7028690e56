/* What the drivers have logged of GPUs and NVSwitches, and what they ask for. */
#include <string.h>

#include "hardware/machine.h"
#include "hardware/xids.h"
#include "machine_rules.h"

#define FIX_REPLACE "; if it comes back, have the GPU replaced"
#define FIX_REBOOT "reboot the host" FIX_REPLACE

enum {
    XID_MEMORY_SECONDS = 24 * 3600,
    XID_FELL_OFF_THE_BUS = 79,
    XID_OF_RECOVERY = 154,
};

/* One that is on the bus and not among ours is another container's, or another Slurm job's. */
static bool is_someone_elses(const struct facts *facts, const char *address)
{
    int gpu = gpu_at(facts, address);
    for (int lost = 0; gpu < 0 && lost < gpu_count(facts); lost++)
        if (!fact_text(facts, "gpu/%d/pci", lost))
            return false;
    return gpu >= 0 ? !gpu_is_visible(facts, gpu)
                    : fact_is(facts, "nvidia", "pci/%s/driver", address) &&
                          fact_number(facts, "driver/gpus") >= facts->usable_gpus;
}

/* A reset leaves the log as it was, so only the driver's word shows that none is due. */
static bool has_recovered(const struct facts *facts, const struct xid *xid, int gpu)
{
    return fact_is(facts, "none", "gpu/%d/recovery", gpu) ||
           fact_is(facts, "None", "xid_recovery/%s", xid->address) ||
           (xid->code == XID_FELL_OFF_THE_BUS && gpu >= 0 &&
            !fact_text(facts, "gpu/%d/fault", gpu));
}

static const char *fix_for(const struct xid *xid, bool is_due)
{
    if (xid->need == XID_NOTHING)
        return "";
    if (xid->is_switch)
        return "reboot the host; if it comes back, have the GPU board repaired";
    if (!is_due)
        return "nothing now" FIX_REPLACE;
    return xid->need == XID_REBOOT ? FIX_REBOOT
                                   : "reboot; or end the GPU's jobs and run `sudo nvidia-smi "
                                     "--gpu-reset && sudo dmesg --clear`" FIX_REPLACE;
}

static void report_xid(const struct host_check *host, const struct xid *xid)
{
    const struct facts *facts = host->facts;
    int gpu = xid->is_switch ? -1 : gpu_at(facts, xid->address);
    if ((!xid->is_switch && is_someone_elses(facts, xid->address)) ||
        (xid->code == XID_OF_RECOVERY && fact_text(facts, "gpu/%d/recovery", gpu)))
        return;
    bool is_due = xid->need >= XID_RESET && !has_recovered(facts, xid, gpu);
    host_report_curable(host,
                        is_due                     ? if_gpu_is_taken(host, gpu)
                        : xid->need == XID_NOTHING ? SEVERITY_NOTE
                                                   : SEVERITY_WARNING,
                        FINDING_GPU_ERRORS, xid->need == XID_NOTHING ? CURE_AS_USER : CURE_AS_ROOT,
                        fix_for(xid, is_due), "the %s %s logged %sXid %d within the last day: %s",
                        xid->is_switch ? "NVSwitch" : "GPU", xid->address,
                        xid->is_switch ? "S" : "", xid->code, xid->meaning);
}

static void check_recovery(const struct host_check *host, int gpu)
{
    const char *action = fact_text_or(host->facts, "none", "gpu/%d/recovery", gpu);
    bool is_reboot = strcmp(action, "reboot") == 0;
    if (strcmp(action, "none") != 0 && gpu_is_visible(host->facts, gpu))
        host_report_curable(host, if_gpu_is_taken(host, gpu), FINDING_GPU_ERRORS, CURE_AS_ROOT,
                            is_reboot ? FIX_REBOOT : FIX_RESET FIX_REPLACE,
                            "%s needs a %s: the driver says so, as with Xid 154",
                            gpu_label(host->facts, gpu).text, is_reboot ? "reboot" : "reset");
}

void check_xids(const struct host_check *host)
{
    const char *obstacle = kernel_log_obstacle(host->facts);
    AUTO(xids) xids = xids_logged(host->facts, XID_MEMORY_SECONDS);
    for (size_t i = 0; i < xids.count; i++)
        report_xid(host, &xids.items[i]);
    for (int gpu = 0; gpu < gpu_count(host->facts); gpu++)
        check_recovery(host, gpu);
    if (obstacle)
        host_report(host, SEVERITY_UNKNOWN, FINDING_XIDS_UNKNOWN,
                    machine_is_container(host->facts)
                        ? ""
                        : "look for Xid in `sudo dmesg`; a user in the group adm or "
                          "systemd-journal is checked through the journal",
                    "the GPUs' past errors are unknown: the kernel's log cannot be read (%s)",
                    obstacle);
}
