/* ACS, or an IOMMU, that stops direct traffic over PCIe. */
#include "common/text.h"
#include "common/units.h"
#include "hardware/machine.h"
#include "machine_rules.h"

static void check_acs(const struct host_check *host)
{
    AUTO(string_list) redirecting = bridges_redirecting(host->facts);
    AUTO(string_list) unread = bridges_unread(host->facts);
    if (redirecting.count) {
        AUTO_FREE char *list = string_list_join(&redirecting, " ");
        AUTO_FREE char *fix =
            xformat("for b in %s; do sudo setpci -s $b ECAP_ACS+6.w=0000; done # or check "
                    "--fix; to outlast a reboot, turn ACS off in the BIOS",
                    list);
        host_report(host, SEVERITY_WARNING, FINDING_ACS_ENABLED, fix_as_root(host->facts, fix),
                    "ACS on %zu PCIe switch port%s sends GPUDirect traffic through the CPU, which "
                    "is slow and can hang (%s has ACSCtl %s)",
                    redirecting.count, plural(redirecting.count), redirecting.items[0],
                    fact_text(host->facts, "pci/%s/acs", redirecting.items[0]));
    }
    if (unread.count)
        host_report(
            host, SEVERITY_UNKNOWN, FINDING_ACS_ENABLED,
            machine_is_container(host->facts)
                ? ""
                : "`check --fix` reads it through sudo, and asks before any change; or look for "
                  "ReqRedir+ in `sudo lspci -vvv | grep ACSCtl`",
            "only %s can read whether ACS is on in the GPUs' PCIe switches",
            machine_is_container(host->facts) ? "the host's owner" : "root");
}

/* A Grace's GPU needs the SMMU: before Linux 6.11, pass-through keeps CUDA from starting. */
static void check_iommu(const struct host_check *host)
{
    const struct facts *facts = host->facts;
    for (int gpu = 0; gpu < gpu_count(facts) && fact_number(facts, "system/virtual") == 0; gpu++) {
        const char *address = fact_text(facts, "gpu/%d/pci", gpu);
        if (!address || !fact_text(facts, "pci/%s/kind", address) || !gpu_is_visible(facts, gpu) ||
            gpu_is_coherent(facts, gpu))
            continue;
        const char *type = fact_text(facts, "pci/%s/iommu", address);
        if (!type)
            host_report(host, SEVERITY_UNKNOWN, FINDING_IOMMU_TRANSLATED,
                        machine_is_container(facts)
                            ? ""
                            : "look for \"Default domain type\" in `sudo dmesg`",
                        "the IOMMU is on, and this kernel does not say whether it translates");
        else if (text_starts_with(type, "DMA"))
            host_report(
                host, SEVERITY_WARNING, FINDING_IOMMU_TRANSLATED,
                fix_as_root(facts,
                            "add iommu=pt to the kernel's command line and reboot, or turn VT-d or "
                            "AMD-Vi off in the BIOS"),
                "the IOMMU translates the GPUs' addresses (%s), which can hang or slow "
                "peer-to-peer traffic over PCIe",
                type);
    }
}

void check_peer_to_peer(const struct host_check *host)
{
    const char *first = fact_text(host->facts, "gpu/0/pci");
    if (!gpus_use_pcie_peers(host->facts))
        return;
    if (first && !fact_text(host->facts, "pci/%s/kind", first) &&
        fact_number(host->facts, "system/virtual") == 0)
        host_report(host, SEVERITY_UNKNOWN, FINDING_ACS_ENABLED, "check outside the sandbox",
                    "the GPUs are not in /sys/bus/pci, so ACS and the IOMMU cannot be read");
    check_acs(host);
    check_iommu(host);
}
