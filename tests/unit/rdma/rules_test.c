#include "fleet.h"

/* Planted on four hosts with two 200 Gb/s ports each. A fact is "PATH=VALUE"; "PATH=" wipes a
 * branch. */
struct fault {
    enum link_layer layer;
    int host;
    const char *facts[4];
    const char *id; /* NULL: there is no finding */
    enum severity severity;
    const char *text;
};

#define IB LINK_INFINIBAND
#define ROCE LINK_ROCE
#define PORT "rdma/mlx5_1/port/1/"
#define NO_PEERMEM "peermem/nvidia_peermem=0"

/* clang-format off */
static const struct fault faults[] = {
    {IB, EVERY_HOST, {PORT "state=DOWN"}, NULL, 0, NULL},
    {IB, 1, {PORT "state=DOWN", PORT "phys_state=Polling"},
     "rdma-port-down", SEVERITY_WARNING, "mlx5_1:1 is DOWN (Polling)"},
    {ROCE, 1, {PORT "state=DOWN"}, "rdma-port-down", SEVERITY_WARNING, "ip link set dev roce1 up"},
    {IB, EVERY_HOST, {PORT "state=DOWN", "env/NCCL_IB_HCA=mlx5"}, NULL, 0, NULL},
    {IB, EVERY_HOST, {PORT "state=DOWN", "env/NCCL_IB_HCA==mlx5_0,mlx5_1"},
     "rdma-port-down", SEVERITY_WARNING, "mlx5_1:1 is DOWN"},
    {IB, EVERY_HOST, {PORT "state=INIT", PORT "phys_state=LinkUp", "rdma/mlx5_0="},
     "rdma-port-down", SEVERITY_WARNING, "opensm"},
    {IB, 1, {PORT "rate=50 Gb/sec"},
     "rdma-port-down", SEVERITY_WARNING, "runs at 50 Gb/s, and its peers at 200"},
    {IB, 1, {"rdma/mlx5_1="},
     "rdma-port-down", SEVERITY_WARNING, "1 RDMA port here, and 2 on other hosts"},
    {IB, 1, {PORT "counters/symbol_error=65535"},
     "rdma-link-errors", SEVERITY_NOTE, "symbol_error is at 65535"},
    {IB, 1, {"rdma/mlx5_1/openable=0"},
     "rdma-unavailable", SEVERITY_WARNING, "mlx5_1:1 is left out"},
    {IB, 1, {"verbs/library="},
     "rdma-unavailable", SEVERITY_ERROR, "libibverbs.so.1 is not installed"},
    {IB, 1, {"verbs/ask/outcome=done"},
     "rdma-unavailable", SEVERITY_ERROR, "no provider for mlx5_core"},
    {IB, 1, {"rdma=", "ofed="}, "rdma-unavailable", SEVERITY_ERROR, "RDMA on 3 other hosts"},
    {IB, 1, {"env/NCCL_IB_DISABLE=1", "env_from/NCCL_IB_DISABLE=/etc/nccl.conf"},
     "rdma-unavailable", SEVERITY_ERROR, "(in /etc/nccl.conf)"},
    {IB, EVERY_HOST, {"rdma=", "ofed=", "env/NCCL_NET=IB"},
     "rdma-unavailable", SEVERITY_ERROR, "NCCL_NET=IB demands RDMA"},
    {IB, EVERY_HOST, {"rdma=", "limits/memlock=65536", NO_PEERMEM}, NULL, 0, NULL},
    {IB, EVERY_HOST, {"rdma=", "verbs/idle_adapters=2"},
     "socket-fallback", SEVERITY_WARNING, "modprobe"},
    {IB, EVERY_HOST, {"env/NCCL_NET=socket"},
     "socket-fallback", SEVERITY_ERROR, "unset NCCL_NET"},
    {IB, EVERY_HOST, {"env/NCCL_IB_HCA==mlx4_0"},
     "socket-fallback", SEVERITY_ERROR, "choose from mlx5_0:1,mlx5_1:1"},
    {IB, EVERY_HOST, {"env/NCCL_IB_HCA==mlx5_0,mlx5_7"},
     "env-invalid", SEVERITY_WARNING, "names mlx5_7"},
    {IB, EVERY_HOST, {"env/NCCL_IB_HCA=mlx5_0,mlx5_1"},
     "env-invalid", SEVERITY_NOTE, "= =mlx5_0,mlx5_1"},
    {ROCE, EVERY_HOST, {"env/NCCL_IB_DISABLE=1"},
     "socket-fallback", SEVERITY_ERROR, "includes RoCE"},
    {LINK_OTHER, EVERY_HOST, {"nccl/plugin=none"},
     "socket-fallback", SEVERITY_ERROR, "aws-ofi-nccl"},
    {LINK_OTHER, EVERY_HOST, {"nccl/plugin=/opt/libnccl-net.so", NO_PEERMEM}, NULL, 0, NULL},
    {LINK_OTHER, EVERY_HOST, {"nccl/plugin=/opt/libnccl-net.so", "env/NCCL_IB_DISABLE=1"},
     NULL, 0, NULL},
    {IB, 1, {"limits/memlock=67108864"}, "memlock-low", SEVERITY_WARNING, "64 MiB"},
    {IB, 1, {"limits/memlock=8388608"}, "memlock-low", SEVERITY_ERROR, "8 MiB"},
    {IB, 1, {"limits/memlock=268435456"}, "memlock-low", SEVERITY_WARNING, "256 MiB"},
    {IB, 1, {"limits/memlock=8388608", "verbs/may_lock=1"}, NULL, 0, NULL},
    {IB, 1, {"limits="}, "memlock-low", SEVERITY_UNKNOWN, "could not be read"},
    {IB, 1, {NO_PEERMEM, "gpu/0/dmabuf=0"},
     "gdr-unavailable", SEVERITY_WARNING, "modprobe nvidia_peermem"},
    {IB, 1, {NO_PEERMEM, "gpu/0/dmabuf=1"}, NULL, 0, NULL},
    {IB, 1, {NO_PEERMEM, "gpu/0/dmabuf=1", "verbs/dmabuf=0"},
     "gdr-unavailable", SEVERITY_WARNING, "no peermem"},
    {IB, EVERY_HOST, {NO_PEERMEM, "gpu/0/dmabuf=1", "system/kernel=5.4.0"},
     "gdr-unavailable", SEVERITY_WARNING, "no peermem"},
    {IB, EVERY_HOST, {NO_PEERMEM, "gpu/0/dmabuf=1", "system/kernel=4.18.0-553.el8_10.x86_64",
                      "verbs/backported_dmabuf=1"}, NULL, 0, NULL},
    {IB, 1, {NO_PEERMEM}, "gdr-unavailable", SEVERITY_UNKNOWN, "it is unknown whether"},
    {IB, 1, {"nccl/version=2.22.3", "gpu/0/dmabuf=0"},
     "gdr-unavailable", SEVERITY_WARNING, "NCCL 2.23.4 or later"},
    {IB, 1, {"nccl/version=2.22.3", "peermem/nv_mem_nc=1"}, NULL, 0, NULL},
    {IB, 1, {"env/NCCL_NET_GDR_LEVEL=LOC"},
     "gdr-unavailable", SEVERITY_WARNING, "unset NCCL_NET_GDR_LEVEL"},
    {ROCE, EVERY_HOST, {"nccl/version=2.18.1", "peermem/nv_mem=1"}, NULL, 0, NULL},
    {ROCE, EVERY_HOST, {"env/NCCL_IB_GID_INDEX=1"},
     "rdma-gid", SEVERITY_WARNING, "is link-local RoCE v2"},
    {ROCE, EVERY_HOST, {"env/NCCL_IB_GID_INDEX=2"}, "rdma-gid", SEVERITY_WARNING, "or set it to 3"},
    {ROCE, EVERY_HOST, {"env/NCCL_IB_GID_INDEX=3"}, "rdma-gid", SEVERITY_NOTE, "is right today"},
    {ROCE, EVERY_HOST, {"env/NCCL_IB_GID_INDEX=5"}, "rdma-gid", SEVERITY_ERROR, "empty entry"},
    {IB, EVERY_HOST, {"env/NCCL_IB_GID_INDEX=3"}, "rdma-gid", SEVERITY_NOTE, "does nothing"},
    {ROCE, 1, {PORT "gid/3="}, "rdma-gid", SEVERITY_ERROR, "mlx5_1:1 is left out"},
    {ROCE, 1, {PORT "gid/3=", "env/NCCL_IB_HCA=mlx5"},
     "rdma-gid", SEVERITY_WARNING, "give roce1 an IP address"},
    {ROCE, 1, {PORT "gid/3/address=fd00::1"},
     "rdma-timeout", SEVERITY_ERROR, "IPv6 RoCE v2 and its peers IPv4"},
    {ROCE, EVERY_HOST, {PORT "gid/3/address=::ffff:10.9.9.9"},
     "rdma-timeout", SEVERITY_ERROR, "10.9.9.9 is on several hosts"},
    {IB, 1, {PORT "gid/0/address=fec0:0:0:1::7"},
     "rdma-timeout", SEVERITY_WARNING, "subnet fec0:0:0:1::"},
    {IB, EVERY_HOST, {PORT "gid/0/address=fec0:0:0:1::7"}, NULL, 0, NULL},
    {ROCE, 1, {"net/roce1/mtu=1500"},
     "mtu-mismatch", SEVERITY_WARNING, "ip link set dev roce1 mtu 9000"},
    {ROCE, EVERY_HOST, {PORT "link_layer=InfiniBand", "env/NCCL_IB_HCA=mlx5"},
     "rdma-mixed", SEVERITY_WARNING, "both InfiniBand and RoCE"},
    {ROCE, 1, {PORT "link_layer=InfiniBand", "rdma/mlx5_0/port/1/link_layer=InfiniBand"},
     "rdma-mixed", SEVERITY_ERROR, "InfiniBand here and RoCE on other hosts"},
};
/* clang-format on */

static void plant(const struct fault *fault)
{
    fleet_start(4, 8);
    add_ports(2, fault->layer, 200);
    for (size_t i = 0; i < COUNT_OF(fault->facts) && fault->facts[i]; i++) {
        const char *equals = strchr(fault->facts[i], '=');
        set(fault->host, equals + 1, "%.*s", (int)(equals - fault->facts[i]), fault->facts[i]);
    }
}

static void each_fault_is_found_on_its_hosts_alone(UNUSED void **state)
{
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        plant(&faults[i]);
        check_fleet();
        if (faults[i].id)
            assert_found(faults[i].id, faults[i].severity,
                         faults[i].host == EVERY_HOST ? "gpu[01-04]" : "gpu02", faults[i].text);
        assert_finding_count(faults[i].id != NULL);
    }
}

static void without_gpus_nothing_is_an_error(UNUSED void **state)
{
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        plant(&faults[i]);
        for (size_t host = 0; host < fleet.check.host_count; host++)
            fleet.facts[host].has_gpu = false;
        check_fleet();
        assert_false(findings_have_error(&fleet.findings));
    }
}

static void spare_ports_may_have_any_name(UNUSED void **state)
{
    fleet_start(2, 8);
    add_ports(2, IB, 200);
    set(0, "DOWN", "rdma/mlx5_0/port/1/state");
    set(1, "DOWN", "rdma/mlx5_1/port/1/state");
    check_fleet();
    assert_finding_count(0);
}

static void most_hosts_may_each_lack_another_port(UNUSED void **state)
{
    fleet_start(3, 8);
    add_ports(4, IB, 200);
    set(0, "DOWN", "rdma/mlx5_0/port/1/state");
    set(1, "DOWN", "rdma/mlx5_1/port/1/state");
    check_fleet();
    assert_found("rdma-port-down", SEVERITY_WARNING, "gpu01", "mlx5_0:1");
    assert_found("rdma-port-down", SEVERITY_WARNING, "gpu02", "mlx5_1:1");
    assert_finding_count(2);
    /* Where most lack the same one, it may as well be a spare that one host has cabled. */
    set(1, "ACTIVE", "rdma/mlx5_1/port/1/state");
    set(1, "DOWN", "rdma/mlx5_0/port/1/state");
    check_fleet();
    assert_found("rdma-port-down", SEVERITY_NOTE, "gpu03", "4 RDMA ports here, and 3");
    assert_finding_count(1);
}

static void of_two_hosts_the_slower_is_blamed(UNUSED void **state)
{
    fleet_start(2, 8);
    add_ports(1, IB, 200);
    set(0, "100", "rdma/mlx5_0/port/1/rate");
    check_fleet();
    assert_found("rdma-port-down", SEVERITY_WARNING, "gpu01", "runs at 100");
}

static void a_prefix_catches_more_than_was_meant(UNUSED void **state)
{
    fleet_start(2, 8);
    add_ports(12, IB, 200);
    set(EVERY_HOST, "mlx5_0:1,mlx5_1:1,mlx5_11:1", "env/NCCL_IB_HCA");
    check_fleet();
    assert_found("env-invalid", SEVERITY_WARNING, "gpu[01-02]", "also takes mlx5_10");
    set(EVERY_HOST, "^mlx5_1", "env/NCCL_IB_HCA");
    check_fleet();
    assert_found("env-invalid", SEVERITY_WARNING, "gpu[01-02]", "also excludes mlx5_10, mlx5_11");
    assert_found("env-invalid", SEVERITY_WARNING, "gpu[01-02]", "NCCL_IB_HCA = ^=mlx5_1");
}

static void runs_decide_what_matters(UNUSED void **state)
{
    fleet_start(3, 8);
    add_ports(2, ROCE, 200);
    set(1, "65536", "limits/memlock");
    set(EVERY_HOST, "WARN", "env/NCCL_DEBUG");
    fleet_describe("[run a]\neach_host = yes\n[run b]\nhosts = gpu01,gpu03\n"
                   "[env run b]\nNCCL_IB_GID_INDEX = 0\n");
    check_fleet();
    assert_found("memlock-low", SEVERITY_WARNING, "gpu02", "64 KiB");
    assert_found("rdma-gid", SEVERITY_WARNING, "gpu[01,03]", "=0 (in [env run b]) is link-local");
    assert_finding_count(2);
    assert_null(fact_text(fleet.facts, "env/NCCL_IB_GID_INDEX"));
}

static void only_what_a_run_meets_is_an_error(UNUSED void **state)
{
    fleet_start(4, 8);
    add_port(0, 0, IB, 200);
    add_port(1, 0, IB, 200);
    fleet_describe("[run ib]\nhosts = gpu[01-02]\n[run tcp]\nhosts = gpu[03-04]\n");
    check_fleet();
    assert_found("rdma-unavailable", SEVERITY_WARNING, "gpu[03-04]", "cannot mix");
    assert_false(findings_have_error(&fleet.findings));
    fleet_describe("[run all]\n[env run all]\nNCCL_IB_DISABLE = 1\n");
    check_fleet();
    assert_false(findings_have_error(&fleet.findings));
    fleet_describe("[run some]\nhosts = gpu[02-03]\n");
    check_fleet();
    assert_found("rdma-unavailable", SEVERITY_ERROR, "gpu03", "RDMA on 1 other host");
    assert_found("rdma-unavailable", SEVERITY_WARNING, "gpu04", "RDMA on 2 other hosts");
    set(EVERY_HOST, "IB", "env/NCCL_NET");
    fleet_describe("[run cpu]\nbackend = host\n");
    check_fleet();
    assert_false(findings_have_error(&fleet.findings));
}

static void a_port_far_from_every_gpu_stops_nothing(UNUSED void **state)
{
    fleet_start(2, 2);
    add_ports(3, ROCE, 200);
    add_pci(3, "16");
    set(EVERY_HOST, "", "gpu");
    set(EVERY_HOST, "0000:13:00.0", "gpu/0/pci");
    set(EVERY_HOST, "mlx5", "env/NCCL_IB_HCA");
    set(EVERY_HOST, "3", "env/NCCL_IB_GID_INDEX");
    set(0, "", "rdma/mlx5_0/port/1/gid/3");
    check_fleet();
    assert_found("rdma-gid", SEVERITY_WARNING, "gpu01", "empty entry of mlx5_0");
    assert_false(findings_have_error(&fleet.findings));
    set(0, "", "rdma/mlx5_1/port/1/gid/3");
    check_fleet();
    assert_found("rdma-gid", SEVERITY_ERROR, "gpu01", "mlx5_1 of GPU 0 has no IP address");
}

static void only_the_user_is_told_of_disabling_in_the_lab(UNUSED void **state)
{
    fleet_start(2, 1);
    set(EVERY_HOST, "1", "env/NCCL_IB_DISABLE");
    fleet_describe("[env gpu02]\nNCCL_IB_DISABLE = 1\n");
    fleet.cluster->is_lab = true;
    check_fleet();
    assert_found("socket-fallback", SEVERITY_NOTE, "gpu02", "turns RoCE off");
    assert_finding_count(1);
}

static void drift_blames_the_minority(UNUSED void **state)
{
    fleet_start(16, 8);
    set(6, "535.129", "driver/version");
    set(0, "6.8.0", "system/kernel");
    set(3, "NVIDIA A100", "gpu/5/name");
    set(9, "", "driver");
    fleet.facts[11].usable_gpus = 7;
    for (int i = 0; i < 3; i++)
        set(i, i == 1 ? "b2" : "a1", "container/id");
    check_fleet();
    assert_found("drift", SEVERITY_WARNING, "gpu02", "the container image a1; gpu02 has b2");
    assert_found("drift", SEVERITY_WARNING, "gpu07",
                 "14 hosts have driver 550.54; gpu07 has 535.129");
    assert_found("drift", SEVERITY_WARNING, "gpu01",
                 "15 hosts have kernel 5.15.0-119; gpu01 has 6.8.0");
    assert_found("drift", SEVERITY_WARNING, "gpu04", "gpu04 has NVIDIA A100 and NVIDIA H100");
    assert_found("drift", SEVERITY_WARNING, "gpu12", "GPU count of 8; gpu12 has 7");
    assert_finding_count(5);
}

static void drift_names_all_in_a_tie_and_repeats_nothing(UNUSED void **state)
{
    fleet_start(2, 8);
    set(1, "535.129", "driver/version");
    fleet.facts[1].usable_gpus = 7;
    findings_add(&fleet.findings, SEVERITY_ERROR, FINDING_GPU_MISSING, "gpu02", "",
                 "a GPU is lost");
    check_drift(&fleet.check);
    assert_found("drift", SEVERITY_WARNING, "gpu[01-02]",
                 "gpu01 has driver 550.54; gpu02 has 535.129");
    assert_finding_count(2);
}

int run_rules_tests(void)
{
    const struct CMUnitTest tests[] = {
        FLEET_TEST(each_fault_is_found_on_its_hosts_alone),
        FLEET_TEST(without_gpus_nothing_is_an_error),
        FLEET_TEST(spare_ports_may_have_any_name),
        FLEET_TEST(most_hosts_may_each_lack_another_port),
        FLEET_TEST(of_two_hosts_the_slower_is_blamed),
        FLEET_TEST(a_prefix_catches_more_than_was_meant),
        FLEET_TEST(runs_decide_what_matters),
        FLEET_TEST(only_what_a_run_meets_is_an_error),
        FLEET_TEST(a_port_far_from_every_gpu_stops_nothing),
        FLEET_TEST(only_the_user_is_told_of_disabling_in_the_lab),
        FLEET_TEST(drift_blames_the_minority),
        FLEET_TEST(drift_names_all_in_a_tie_and_repeats_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
