/* What libibverbs said of a host's devices. */
#include <string.h>

#include "common/probe.h"
#include "rules.h"

#define INSTALL_PROVIDERS                                                                          \
    "sudo apt-get install --reinstall -o Dpkg::Options::=--force-confmiss libibverbs1 "            \
    "ibverbs-providers # or dnf reinstall libibverbs, also inside a container"

struct reason reason_of_verbs(const struct facts *facts, const struct rdma_port *port)
{
    const char *library = fact_text_or(facts, "libibverbs", "verbs/library");
    const char *open_error = fact_text(facts, "verbs/ask/device/%s", port->device);
    if (fact_is(facts, "", "verbs/hidden/device/%s", port->device))
        return (struct reason){
            xformat("%s cannot use the adapter, and hides the host's own libibverbs, which can",
                    library),
            xstrdup("take that copy out of its artifact, or off LD_LIBRARY_PATH. If a deploy sent "
                    "it for a program that needs a newer one, update the host's rdma-core, or "
                    "build the program on a host")};
    if (fact_is(facts, PROBE_NO_LIBRARY, "verbs/ask/outcome"))
        return (struct reason){xformat("libibverbs cannot be loaded (%s)",
                                       fact_text_or(facts, "", "verbs/ask/detail")),
                               xstrdup(INSTALL_PROVIDERS)};
    if (open_error)
        return (struct reason){
            xformat("libibverbs cannot open %s (%s)", port->device, open_error),
            xstrdup("look at `ibv_devinfo` and `sudo dmesg`; libibverbs and the kernel's driver "
                    "must be of one OFED release, or both the distribution's")};
    return (struct reason){
        fact_is(facts, "0", "verbs/configured")
            ? xstrdup("libibverbs finds no device, since /etc/libibverbs.d is missing or empty")
            : xformat("libibverbs has no provider for %s",
                      fact_text_or(facts, port->device, "rdma/%s/driver", port->device)),
        xstrdup(INSTALL_PROVIDERS)};
}

void check_verbs(const struct host_check *host)
{
    const char *outcome = fact_text_or(host->facts, PROBE_DONE, "verbs/ask/outcome");
    const char *detail = fact_text_or(host->facts, "", "verbs/ask/detail");
    bool is_stuck = strcmp(outcome, PROBE_STUCK) == 0;
    if (!host_uses_rdma(host->facts))
        return;
    if (strcmp(outcome, PROBE_UNABLE) == 0)
        host_report(host, SEVERITY_UNKNOWN, FINDING_RDMA_UNAVAILABLE,
                    "look at `ibv_devinfo`, and try each rail with ib_write_bw",
                    "libibverbs could not be asked, and no rail was tested: %s", detail);
    else if (is_stuck || strcmp(outcome, PROBE_CRASHED) == 0)
        host_report(
            host, if_nccl_runs(host), FINDING_RDMA_UNAVAILABLE,
            "look at `ibv_devinfo` and `sudo dmesg`; an adapter that has hung needs a reboot",
            "libibverbs %s in %s (%s), as it would under NCCL", is_stuck ? "hangs" : "crashes",
            fact_text_or(host->facts, "a call", "verbs/ask/call"), detail);
}
