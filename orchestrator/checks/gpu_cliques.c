/* Whether NVLink joins the hosts that it should, and IMEX lets them use it. */
#include <string.h>

#include "common/units.h"
#include "hardware/cliques.h"
#include "hardware/machine.h"
#include "machine_rules.h"

#define OVER_THE_NETWORK "NCCL_MNNVL_ENABLE = 0 in [env] takes the network instead"
#define FIX_TRAY                                                                                   \
    "see Fabric in `nvidia-smi -q`, and the partition on the rack's switch trays; then reboot "    \
    "the host, or leave it out with --exclude"

bool cliques_are_declined(const struct host_check *host, const struct run *run)
{
    const char *disabler = cliques_disabled_by(host->facts);
    return disabler && file_passes(host, run, disabler);
}

static void check_imex(const struct host_check *host)
{
    const struct facts *facts = host->facts;
    if (fact_number(facts, "imex/channels") == 0)
        host_report(
            host, if_nccl_joins_others(host), FINDING_IMEX_UNAVAILABLE,
            machine_is_container(facts)
                ? "start the container with an IMEX channel; " OVER_THE_NETWORK
                : "set NVreg_CreateImexChannel0=1 for the module nvidia and reboot, and let "
                  "your user read the file; " OVER_THE_NETWORK,
            "NCCL would fail to start on NVLink between hosts: no file in "
            "/dev/nvidia-caps-imex-channels can be read");
    if (fact_number(facts, "imex/running") == 0 && !machine_is_container(facts))
        host_report(host, if_nccl_joins_others(host), FINDING_IMEX_UNAVAILABLE,
                    "list the hosts in /etc/nvidia-imex/nodes_config.cfg, and run `sudo systemctl "
                    "start nvidia-imex`; " OVER_THE_NETWORK,
                    "NCCL would fail to start on NVLink between hosts: nvidia-imex is not running");
    if (fact_number(facts, "imex/channels") > 0 && !fact_text(facts, "imex/running") &&
        !machine_is_container(facts))
        host_report(
            host, SEVERITY_UNKNOWN, FINDING_IMEX_UNAVAILABLE, "see `systemctl status nvidia-imex`",
            "whether nvidia-imex runs could not be told: other users' processes are hidden");
}

static void check_member(const struct host_check *host)
{
    const char *disabler = cliques_disabled_by(host->facts);
    if (!disabler) {
        check_imex(host);
        return;
    }
    AUTO_FREE char *setting = setting_text(host->facts, disabler);
    AUTO_FREE char *fix = xformat("unset %s; if it is meant, put it in [env]", disabler);
    host_report(host, SEVERITY_WARNING, FINDING_NVLINK_CLIQUE, fix,
                "%s keeps NCCL from the NVLink that joins the hosts", setting);
}

static void report_stray(const struct host_check *host, const struct host_groups *cliques)
{
    const char *own = host_clique(host->facts);
    size_t others = cliques->groups[0].hosts.count;
    const char *usual = host_groups_usual(cliques);
    if (others == 1 && own)
        host_report(host, SEVERITY_WARNING, FINDING_NVLINK_CLIQUE,
                    "choose hosts of one rack and partition; " OVER_THE_NETWORK " on purpose",
                    "NVLink joins it to no other host, so the job takes the slower network");
    else if (!own)
        host_report(host, if_nccl_joins_others(host), FINDING_NVLINK_CLIQUE, FIX_TRAY,
                    "its GPUs are not in one NVLink clique, and NCCL then uses NVLink between no "
                    "hosts at all");
    else
        host_report(
            host, if_nccl_joins_others(host), FINDING_NVLINK_CLIQUE,
            strncmp(own, usual, strcspn(usual, ".")) == 0
                ? FIX_TRAY
                : "it is in another rack: leave it out with --exclude, or have it exchanged",
            "it is outside the NVLink clique of %zu other host%s, and holds the job to the "
            "network's pace: its cluster and clique are %s, and theirs %s",
            others, plural(others), own, usual);
}

void check_cliques(const struct check *check)
{
    AUTO(host_groups) cliques = hosts_by_clique(check->hosts, check->host_count);
    if (!cliques.count || check->host_count < 2 || check->cluster->is_lab)
        return;
    bool has_racks = cliques.count > 1 && cliques.groups[1].hosts.count > 1;
    if (has_racks)
        findings_add(check->findings, SEVERITY_NOTE, FINDING_NVLINK_CLIQUE, NULL, "",
                     "the hosts are in %zu NVLink cliques, between which the network carries a job",
                     cliques.count);
    FOR_EACH_HOST (host, check) {
        const char *own = host_clique(host->facts);
        if (cliques_are_declined(host, NULL) || host_has_finding(host, FINDING_FABRIC_MANAGER))
            continue;
        if (own && host_groups_count(&cliques, own) > 1)
            check_member(host);
        else if (host_is_tray(host->facts))
            report_stray(host, &cliques);
    }
}
