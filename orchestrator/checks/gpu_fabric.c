/* Whether the NVSwitches are set up: by the host's fabric manager, or by a rack's switch trays. */
#include <string.h>

#include "hardware/cliques.h"
#include "hardware/machine.h"
#include "machine_rules.h"

#define FIX_START "sudo systemctl start nvidia-fabricmanager # or check --fix"

enum {
    CUDA_SYSTEM_NOT_READY = 802
};

static bool is_outside_fabric(const struct facts *facts, int gpu)
{
    return strcmp(fact_text_or(facts, "ready", "gpu/%d/fabric", gpu), "ready") != 0 &&
           (!gpu_is_coherent(facts, gpu) || host_is_tray(facts));
}

/* What shows that the NVSwitches are not set up, or NULL. */
static char *fabric_trouble(const struct facts *facts)
{
    if (fact_number(facts, "probe/exercise/0/code") == CUDA_SYSTEM_NOT_READY)
        return xstrdup("cuInit says \"system not yet initialized\"");
    for (int gpu = 0; gpu < gpu_count(facts); gpu++)
        if (is_outside_fabric(facts, gpu) && gpu_is_visible(facts, gpu))
            return xformat("the NVLink fabric's state is \"%s\"",
                           fact_text(facts, "gpu/%d/fabric", gpu));
    /* A container cannot see the process, but it can see what that has achieved. */
    bool is_set_up = cuda_has_started(facts) || fact_text(facts, "gpu/0/fabric") ||
                     fact_number(facts, "gpu/0/nvlinks") > 0;
    if (fact_number(facts, "nvswitch/count") > 0 && !is_set_up &&
        fact_number(facts, "fabric_manager/running") == 0)
        return xstrdup("the host has NVSwitches");
    return NULL;
}

static bool fabric_manager_differs(const struct facts *facts)
{
    const char *own = fact_text(facts, "fabric_manager/version");
    const char *driver = fact_text(facts, "driver/version");
    return own && driver && strcmp(own, driver) != 0;
}

bool fabric_manager_is_stopped(const struct facts *facts)
{
    AUTO_FREE char *trouble = fabric_trouble(facts);
    return trouble && fact_number(facts, "fabric_manager/running") == 0 &&
           !gpu_is_coherent(facts, 0) && !machine_is_container(facts) &&
           !fabric_manager_differs(facts);
}

/* A set-up that has ended, with whatever status, may let CUDA start: the exercise will tell. */
static bool may_start(const struct facts *facts)
{
    bool has_ended = fact_text(facts, "gpu/0/fabric") &&
                     fact_number(facts, "probe/exercise/0/code") != CUDA_SYSTEM_NOT_READY;
    for (int gpu = 0; gpu < gpu_count(facts); gpu++)
        has_ended &= !fact_is(facts, "not started", "gpu/%d/fabric", gpu) &&
                     !fact_is(facts, "in progress", "gpu/%d/fabric", gpu);
    return has_ended || cuda_has_started(facts);
}

/* Where a fabric manager of the user's would not help. `trouble` may be NULL. */
static void report_unmanaged(const struct host_check *host, enum severity severity,
                             const char *trouble)
{
    bool is_tray = host_is_tray(host->facts);
    if (trouble)
        host_report(host, is_tray ? if_nccl_runs(host) : severity, FINDING_FABRIC_MANAGER,
                    fix_as_root(host->facts,
                                is_tray ? "see that the rack's switch trays are up and manage the "
                                          "fabric, then reboot this host, which may have started "
                                          "before them"
                                        : "see that nvidia-persistenced runs, and reboot"),
                    "the GPUs %s: %s",
                    is_tray ? "have not joined the rack's NVLink" : "are not ready", trouble);
}

void check_fabric(const struct host_check *host)
{
    const struct facts *facts = host->facts;
    const char *version = fact_text(facts, "fabric_manager/version");
    AUTO_FREE char *trouble = fabric_trouble(facts);
    enum severity severity = error_if(trouble && !may_start(facts) && host_runs_nccl(host, NULL));
    if (gpu_is_coherent(facts, 0) || machine_is_container(facts))
        report_unmanaged(host, severity, trouble);
    else if (fabric_manager_differs(facts) && (trouble || fact_number(facts, "nvswitch/count") > 0))
        host_report(host, severity, FINDING_FABRIC_MANAGER,
                    "install nvidia-fabricmanager of exactly the driver's version, and start it",
                    "the fabric manager is %s, and will not start with the driver %s", version,
                    fact_text(facts, "driver/version"));
    else if (fabric_manager_is_stopped(facts))
        host_report(host, severity, FINDING_FABRIC_MANAGER,
                    version ? FIX_START
                            : FIX_START ", once it is installed in the driver's version",
                    "no fabric manager is running, and %s", trouble);
    else if (trouble)
        host_report(host, severity, FINDING_FABRIC_MANAGER,
                    "read `journalctl -u nvidia-fabricmanager`; stop it, run `sudo nvidia-smi "
                    "--gpu-reset`, and start it",
                    "the fabric manager has not set up the NVSwitches: %s", trouble);
}
