/* Whether NCCL can use RDMA and GPUDirect on every host; and which run each fault would stop. */
#include <math.h>
#include <string.h>
#include <strings.h>

#include "common/units.h"
#include "hardware/cliques.h"
#include "hardware/machine.h"
#include "machine_rules.h"
#include "model/fix_texts.h"

static void report_no_peermem(const struct host_check *host, const char *module)
{
    AUTO_FREE char *fix =
        xformat("sudo modprobe %s # or check --fix; if that says Invalid argument, install "
                "OFED and then the driver again",
                module);
    host_report(host, SEVERITY_WARNING, FINDING_GDR_UNAVAILABLE, fix_as_root(host->facts, fix),
                "no peermem module is loaded and DMA-BUF is not available, so RDMA traffic is "
                "copied through host memory");
}

static void check_gpu_direct(const struct host_check *host)
{
    const struct facts *facts = host->facts;
    const char *level = fact_text_or(facts, "", "env/NCCL_NET_GDR_LEVEL");
    enum gpu_direct way = rdma_gpu_direct(facts);
    if (gpu_is_geforce(facts))
        host_report(host, SEVERITY_NOTE, FINDING_GDR_UNAVAILABLE, "",
                    "%s has no GPUDirect RDMA, so traffic goes through host memory",
                    fact_text(facts, "gpu/0/name"));
    else if (!rdma_would_go_direct(facts))
        return;
    else if (strcmp(level, "0") == 0 || strcmp(level, "LOC") == 0)
        host_report(host, SEVERITY_WARNING, FINDING_GDR_UNAVAILABLE, "unset NCCL_NET_GDR_LEVEL",
                    "NCCL_NET_GDR_LEVEL=%s turns GPUDirect RDMA off", level);
    else if (way == GPU_DIRECT_UNKNOWN && !rdma_awaits_dmabuf_test(facts))
        host_report(host, SEVERITY_UNKNOWN, FINDING_GDR_UNAVAILABLE,
                    "look for GDRDMA in a run's log with NCCL_DEBUG=INFO",
                    "it is unknown whether this NCCL has GPUDirect RDMA, by peermem or DMA-BUF");
    else if (rdma_wanted_peermem(facts))
        report_no_peermem(host, rdma_wanted_peermem(facts));
    else if (way == GPU_DIRECT_NONE)
        host_report(host, SEVERITY_WARNING, FINDING_GDR_UNAVAILABLE,
                    "use NCCL 2.23.4 or later, in [nccl] home",
                    "peermem is loaded, but NCCL %s looks for it only in "
                    "/sys/kernel/mm/memory_peers/nv_mem, and DMA-BUF is not available",
                    fact_text(facts, "nccl/version"));
}

static const double MEMLOCK_HOPELESS = 64 << 20;
static const double MEMLOCK_ENOUGH = 1 << 30;

static void check_without_rdma(const struct host_check *host, size_t users)
{
    AUTO(rdma_ports) active = rdma_ports_active(host->facts);
    AUTO(reason) reason = reason_for_tcp(host->facts);
    const char *network = fact_text_or(host->facts, "", "env/NCCL_NET");
    bool has_hardware = active.count || fact_number(host->facts, "verbs/idle_adapters") > 0;
    if (strncasecmp(network, "IB", 2) == 0) {
        host_report(host, if_nccl_runs(host), FINDING_RDMA_UNAVAILABLE,
                    active.count ? reason.fix : "unset NCCL_NET",
                    "NCCL_NET=%s demands RDMA, but %s", network, reason.text);
    } else if (rails_were_blamed(host) && !active.count) {
        return;
    } else if (users) {
        AUTO_FREE char *fix =
            xformat("%s; or put NCCL_IB_DISABLE = 1 in [env] to use TCP everywhere", reason.fix);
        host_report(host, if_nccl_joins_others(host), FINDING_RDMA_UNAVAILABLE, fix,
                    "NCCL would use TCP here and RDMA on %zu other host%s, and cannot mix them: %s",
                    users, plural(users), reason.text);
    } else if (has_hardware && !host->check->cluster->is_lab &&
               host->check->cluster->host_count > 1) {
        bool is_fault = active.count && !rdma_is_declined(host, only_run(host->check));
        AUTO_FREE char *fix = xformat("%s%s", reason.fix, is_fault ? "; " SOCKETS_ON_PURPOSE : "");
        host_report(host, is_fault ? if_nccl_joins_others(host) : SEVERITY_WARNING,
                    FINDING_SOCKET_FALLBACK, fix, "NCCL would use TCP beside RDMA hardware: %s",
                    reason.text);
    }
}

static void check_memlock(const struct host_check *host)
{
    static const char fix[] =
        "sudo sh -c '" MEMLOCK_COMMAND "' # or check --fix; it needs UsePAM yes in "
        "sshd_config; give a container --ulimit memlock=-1";
    double bytes = fact_number(host->facts, "limits/memlock");
    /* With GPUDirect, the large buffers are in GPU memory, which the limit does not count. */
    bool is_hopeless = rdma_gpu_direct(host->facts) == GPU_DIRECT_NONE ? bytes <= MEMLOCK_HOPELESS
                                                                       : bytes < MEMLOCK_HOPELESS;
    if (fact_number(host->facts, "verbs/may_lock") == 1)
        return;
    if (!fact_text(host->facts, "limits/memlock"))
        host_report(host, SEVERITY_UNKNOWN, FINDING_MEMLOCK_LOW, "look at `ulimit -l` over ssh",
                    "the limit on locked memory could not be read");
    else if (bytes < MEMLOCK_ENOUGH)
        host_report(
            host, error_if(is_hopeless && host_joins_others(host, NULL)), FINDING_MEMLOCK_LOW, fix,
            "the locked-memory limit is too low for RDMA: an ssh login may lock %s (ulimit -l)",
            size_to_text((uint64_t)fmax(0, bytes)).text);
}

static void check_all(const struct check *check)
{
    struct rdma_ports *selected = xcalloc(check->host_count, sizeof(*selected));
    size_t users = 0;
    for (size_t i = 0; i < check->host_count; i++) {
        selected[i] = rdma_ports_selected(check->hosts[i].facts);
        users += host_uses_rdma(check->hosts[i].facts);
    }
    AUTO(peers) peers = peers_make(selected, check->host_count);
    check_own_rails(check);
    FOR_EACH_HOST (host, check)
        check_cloud_network(host);
    check_rdma_ports(check, &peers);
    FOR_EACH_HOST (host, check) {
        check_rdma_settings(host);
        check_topology_file(host);
        if (!host_uses_rdma(host->facts)) {
            check_without_rdma(host, users);
            continue;
        }
        if (machine_is_container(host->facts) && check->cluster->host_count == 1)
            continue;
        check_memlock(host);
        if (host->facts->has_gpu && !rdma_needs_plugin(host->facts))
            check_gpu_direct(host);
    }
    check_rdma_addresses(check, &peers);
}

/* Checks the hosts as if `run`, which may be NULL, were the only one. */
static void check_for(const struct check *check, struct run *run, struct findings *found)
{
    struct cluster cluster = *check->cluster;
    cluster.runs = run;
    /* A run that stays on NVLink meets no fault of the network. */
    cluster.run_count = run && !nvlink_joins(check->hosts, check->host_count);
    check_all(&(struct check){&cluster, check->hosts, check->host_count, .findings = found});
}

static bool is_same_fault(const struct finding *error, const struct finding *other,
                          const char *host)
{
    return error->severity == SEVERITY_ERROR && error->id == other->id &&
           strcmp(error->fix, other->fix) == 0 && string_list_contains(&error->hosts, host);
}

/* What is an error for one run is not repeated as a warning. */
static void add_lesser(struct findings *findings, const struct findings *found)
{
    for (size_t i = 0; i < found->count; i++) {
        const struct finding *one = &found->items[i];
        for (size_t host = 0; host < one->hosts.count && one->severity != SEVERITY_ERROR; host++) {
            bool is_said = false;
            for (size_t other = 0; other < found->count && !is_said; other++)
                is_said = is_same_fault(&found->items[other], one, one->hosts.items[host]);
            if (!is_said)
                findings_add(findings, one->severity, one->id, one->hosts.items[host], one->fix,
                             "%s", one->message);
        }
    }
}

static void add_errors(struct findings *findings, const struct findings *found)
{
    for (size_t i = 0; i < found->count; i++)
        if (found->items[i].severity == SEVERITY_ERROR)
            findings_copy(findings, &found->items[i]);
}

/* Only a run makes a fault an error: it has its own variables, and joins only its own hosts. */
void check_rdma(const struct check *check)
{
    AUTO(findings) found = {0};
    check_for(check, NULL, &found);
    bool has_faults = found.count > 0;
    for (size_t i = 0; i < check->cluster->run_count; i++) {
        struct run *run = &check->cluster->runs[i];
        AUTO(run_view) view = run_view_make(check, run);
        if (view.sets_network) {
            check_for(&view.check, run, &found);
        } else if (has_faults) {
            AUTO(findings) again = {0};
            check_for(&view.check, run, &again);
            add_errors(&found, &again);
        }
    }
    add_errors(check->findings, &found);
    add_lesser(check->findings, &found);
    check_rails(check);
}
