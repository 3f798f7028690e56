#include "fleet.h"

#include "plan/rdma.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/hostlist.h"
#include "expected_findings.h"

struct made_up_fleet fleet;

void set(int host, const char *value, const char *path_format, ...)
{
    va_list args;
    va_start(args, path_format);
    char *path = xvformat(path_format, args);
    va_end(args);
    for (size_t i = 0; i < fleet.check.host_count; i++)
        if (host == EVERY_HOST || (size_t)host == i)
            fact_set(&fleet.facts[i], path, value);
    free(path);
}

int fleet_end(UNUSED void **state)
{
    for (size_t i = 0; i < fleet.check.host_count; i++)
        facts_release(&fleet.facts[i]);
    cluster_destroy(fleet.cluster);
    findings_release(&fleet.findings);
    memset(&fleet, 0, sizeof(fleet));
    return 0;
}

void fleet_describe(const char *sections)
{
    struct error error;
    char *text = xformat("[cluster]\nhosts = gpu[01-%02zu]\n%s", fleet.check.host_count, sections);
    cluster_destroy(fleet.cluster);
    fleet.check.cluster = fleet.cluster = cluster_parse("test.ini", text, strlen(text), &error);
    free(text);
    assert_non_null(fleet.cluster);
    for (size_t i = 0; i < fleet.check.host_count; i++) {
        const struct host *host = &fleet.cluster->hosts[i];
        fleet.checked[i] = (struct checked_host){
            .name = host->name, .host = host, .facts = &fleet.facts[i], .interface = "eth0"};
    }
}

void fleet_start(size_t hosts, int gpus)
{
    static const char *const healthy[][2] = {
        {"nccl/version", "2.27.3+cuda12.9"}, {"nccl/plugin", "none"},
        {"limits/memlock", "unlimited"},     {"peermem/nvidia_peermem", "1"},
        {"system/kernel", "5.15.0-119"},     {"verbs/library", "/lib/libibverbs.so.1"},
        {"verbs/configured", "1"},           {"driver/version", "550.54"},
    };
    fleet_end(NULL);
    fleet.check =
        (struct check){.hosts = fleet.checked, .host_count = hosts, .findings = &fleet.findings};
    fleet_describe("");
    for (size_t i = 0; i < hosts; i++)
        fleet.facts[i] = (struct facts){.has_gpu = gpus > 0, .usable_gpus = gpus};
    for (size_t i = 0; i < COUNT_OF(healthy); i++)
        set(EVERY_HOST, healthy[i][1], "%s", healthy[i][0]);
    for (int gpu = 0; gpu < gpus; gpu++)
        set(EVERY_HOST, "NVIDIA H100", "gpu/%d/name", gpu);
}

static void add_gids(int host, int number)
{
    char text[64];
    snprintf(text, sizeof(text), "roce%d", number);
    set(host, text, "rdma/mlx5_%d/port/1/netdev", number);
    set(host, "9000", "net/%s/mtu", text);
    snprintf(text, sizeof(text), "::ffff:10.%d.0.%d", number, host + 1);
    for (int index = 0; index < 4; index++) {
        set(host, index < 2 ? "fe80::1" : text, "rdma/mlx5_%d/port/1/gid/%d/address", number,
            index);
        set(host, index % 2 ? "RoCE v2" : "IB/RoCE v1", "rdma/mlx5_%d/port/1/gid/%d/type", number,
            index);
    }
}

void add_port(int host, int number, enum link_layer layer, int gigabits)
{
    static const char *const layers[] = {"InfiniBand", "Ethernet", "Unknown"};
    char rate[32];
    snprintf(rate, sizeof(rate), "%d Gb/sec (4X NDR)", gigabits);
    set(host, "inbox", "ofed/version");
    set(host, "1", "rdma/mlx5_%d/openable", number);
    set(host, "mlx5_core", "rdma/mlx5_%d/driver", number);
    set(host, "ACTIVE", "rdma/mlx5_%d/port/1/state", number);
    set(host, layers[layer], "rdma/mlx5_%d/port/1/link_layer", number);
    set(host, rate, "rdma/mlx5_%d/port/1/rate", number);
    set(host, "fe80::1", "rdma/mlx5_%d/port/1/gid/0/address", number);
    for (int i = 0; layer == LINK_ROCE && i < (int)fleet.check.host_count; i++)
        if (host == EVERY_HOST || host == i)
            add_gids(i, number);
}

void add_ports(int count, enum link_layer layer, int gigabits)
{
    for (int number = 0; number < count; number++)
        add_port(EVERY_HOST, number, layer, gigabits);
}

void add_pci(int count, const char *speed)
{
    for (int i = 0; i < 2 * count; i++) {
        int pair = i / 2;
        char *address = xformat("0000:%d%d:00.0", pair, 3 + i % 2);
        char *path = xformat("pci0000:%d0 0000:%d0:01.0 0000:%d1:00.0 0000:%d2:0%d.0 %s", pair,
                             pair, pair, pair, i % 2, address);
        if (i % 2)
            set(EVERY_HOST, address, "rdma/mlx5_%d/pci", pair);
        else
            set(EVERY_HOST, address, "gpu/%d/pci", pair);
        set(EVERY_HOST, path, "pci/%s/path", address);
        set(EVERY_HOST, pair < count / 2 ? "0" : "1", "pci/%s/numa", address);
        set(EVERY_HOST, "16", "pci/%s/width", address);
        set(EVERY_HOST, speed, "pci/%s/max_speed", address);
        free(path);
        free(address);
    }
}

void add_nvlink(const char *architecture, const char *rate)
{
    for (int gpu = 0; gpu < fleet.facts->usable_gpus; gpu++) {
        set(EVERY_HOST, architecture, "gpu/%d/architecture", gpu);
        set(EVERY_HOST, rate, "gpu/%d/nvlink_rate", gpu);
        for (int peer = 0; peer < fleet.facts->usable_gpus; peer++)
            if (peer != gpu)
                set(EVERY_HOST, "nvlink", "gpu/%d/peer/%d", gpu, peer);
    }
}

void discover(void)
{
    const struct facts *facts[MAX_HOSTS];
    struct host_plan plans[MAX_HOSTS] = {0};
    struct host_plan *each[MAX_HOSTS];
    for (size_t i = 0; i < MAX_HOSTS; i++) {
        facts[i] = &fleet.facts[i];
        each[i] = &plans[i];
    }
    plan_rdma(facts, each, fleet.check.host_count, false);
    for (size_t i = 0; i < fleet.check.host_count; i++) {
        fact_forget(&fleet.facts[i], "chosen");
        if (plans[i].hcas)
            fact_set(&fleet.facts[i], FACT_CHOSEN_HCAS, plans[i].hcas);
        if (plans[i].gid_index)
            fact_set(&fleet.facts[i], FACT_CHOSEN_GID, plans[i].gid_index);
        host_plan_release(&plans[i]);
    }
}

void check_fleet(void)
{
    findings_release(&fleet.findings);
    discover();
    check_rdma(&fleet.check);
    check_drift(&fleet.check);
}

static void print_findings(void)
{
    for (size_t i = 0; i < fleet.findings.count; i++) {
        const struct finding *finding = &fleet.findings.items[i];
        char *hosts = hostlist_fold(&finding->hosts);
        print_error("%s %s %s: %s; %s\n", severity_name(finding->severity), finding_name(finding),
                    hosts, finding->message, finding->fix);
        free(hosts);
    }
}

void assert_found(const char *id, enum severity severity, const char *hosts, const char *text)
{
    bool is_found = false;
    for (size_t i = 0; i < fleet.findings.count; i++) {
        const struct finding *finding = &fleet.findings.items[i];
        char *folded = hostlist_fold(&finding->hosts);
        assert_pasteable(finding->fix);
        is_found |= strcmp(finding_name(finding), id) == 0 && finding->severity == severity &&
                    strcmp(folded, hosts) == 0 &&
                    (strstr(finding->message, text) || strstr(finding->fix, text));
        free(folded);
    }
    if (!is_found) {
        print_findings();
        fail_msg("no %s %s on \"%s\" says \"%s\"", severity_name(severity), id, hosts, text);
    }
}

void assert_finding_count(size_t count)
{
    if (fleet.findings.count != count)
        print_findings();
    assert_int_equal(fleet.findings.count, count);
}
