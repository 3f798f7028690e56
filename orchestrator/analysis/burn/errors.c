/* What the driver counted and raised during the load. */
#include <math.h>
#include <string.h>

#include "hardware/xids.h"
#include "private.h"

const struct error_counter error_counters[] = {
    {"ecc_uncorrected", 0, ACTION_RETURN, "uncorrected ECC errors"},
    {"ecc_corrected", 0, ACTION_NONE, "corrected ECC errors"},
    {"rows_remapped_uncorrected", 0, ACTION_RESET, "memory rows that lost data"},
    {"rows_remapped_corrected", 0, ACTION_RESET, "weak memory rows"},
    {"pcie_replays", 80, ACTION_RETURN, "PCIe replays"}, /* DCGM's limit */
    {"nvlink_recoveries", 0, ACTION_RESET, "NVLink recoveries"},
    {"nvlink_errors", 0, ACTION_NONE, "NVLink errors"},
    {"nvlink_replays", 0, ACTION_NONE, "NVLink replays"},
    {0},
};

#define FIX_REBOOT "reboot the host; return it if this comes back"
#define FIX_WATCH "see with a longer --duration whether it goes on; if so, return it"

static double highest(const struct burned_gpu *gpu, const char *counter)
{
    return fmax(told_number(gpu, "before/%s", counter), told_number(gpu, "after/%s", counter));
}

static void check_state(const struct trial *trial)
{
    const struct burned_gpu *gpu = trial->gpu;
    double uncorrected = told_number(gpu, "before/ecc_uncorrected");
    const char *recovery = told_text(gpu, "recovery");
    double links = told_number(gpu, "before/nvlinks");
    if (highest(gpu, "remap_failed") > 0)
        accuse(trial, FINDING_GPU_ERRORS, ACTION_RETURN, NULL, "could not remap a bad memory row");
    else if (highest(gpu, "sram_over_limit") > 0)
        accuse(trial, FINDING_GPU_ERRORS, ACTION_RETURN, NULL,
               "has had more uncorrected SRAM errors than NVIDIA allows");
    else if (highest(gpu, "remap_pending") > 0)
        accuse(trial, FINDING_GPU_ERRORS, ACTION_RESET, NULL,
               "has bad memory, which stays in use until a reset");
    else if (uncorrected > 0)
        accuse(trial, FINDING_GPU_ERRORS, ACTION_RESET, NULL,
               "had uncorrected ECC errors before the load: %.0f", uncorrected);
    else if (*recovery && strcmp(recovery, "none") != 0)
        accuse(trial, FINDING_GPU_ERRORS, ACTION_RESET,
               strcmp(recovery, "reboot") == 0 ? FIX_REBOOT : NULL,
               "had a fault before the load, for which the driver asks for a recovery");
    if (told_number(gpu, "after/nvlinks") < links && !*told_text(gpu, "lost"))
        accuse(trial, FINDING_GPU_ERRORS, ACTION_RESET, NULL,
               "lost NVLinks under load: %.0f of %.0f are left", told_number(gpu, "after/nvlinks"),
               links);
}

void check_error_counters(const struct trial *trial)
{
    check_state(trial);
    for (const struct error_counter *counter = error_counters; counter->key; counter++) {
        double before = told_number(trial->gpu, "before/%s", counter->key);
        double after = told_number(trial->gpu, "after/%s", counter->key);
        if (!(after - before > counter->allowed))
            continue;
        AUTO_FREE char *text =
            xformat("gained %s under load: from %.0f to %.0f", counter->what, before, after);
        if (counter->action)
            accuse(trial, FINDING_GPU_ERRORS, counter->action, NULL, "%s", text);
        else
            warn_of(trial, FINDING_GPU_ERRORS, FIX_WATCH, "%s", text);
    }
}

/* As if the kernel had just logged it. */
static struct xid xid_of(int code)
{
    AUTO(facts) facts = {0};
    AUTO_FREE char *path = xformat("xid/gpu/%d", code);
    fact_set(&facts, path, "0");
    AUTO(xids) known = xids_logged(&facts, 1);
    return known.count ? known.items[0] : (struct xid){.meaning = "one that a program can cause"};
}

void check_new_xids(const struct trial *trial)
{
    const struct burned_gpu *gpu = trial->gpu;
    for (size_t i = 0; i < gpu->xid_count; i++) {
        struct xid xid = xid_of(gpu->xids[i]);
        AUTO_FREE char *text = xformat("raised Xid %d under load: %s", gpu->xids[i], xid.meaning);
        if (xid.need == XID_NOTHING)
            warn_of(trial, FINDING_GPU_ERRORS, FIX_WATCH, "%s", text);
        else
            accuse(trial, FINDING_GPU_ERRORS, ACTION_RESET,
                   xid.need == XID_REBOOT ? FIX_REBOOT : NULL, "%s", text);
    }
    if (*told_text(gpu, "blind"))
        doubt(trial, FINDING_GPU_UNTESTED, "look for Xid in `sudo dmesg`",
              "Xids could not be watched: %s", told_text(gpu, "blind"));
}
