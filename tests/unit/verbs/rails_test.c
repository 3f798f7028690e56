/* Which ports are connected, and who is blamed for what they lose. */
#include <stdio.h>

#include "../expected_findings.h"
#include "../rdma/fleet.h"
#include "hardware/gids.h"
#include "hardware/ports.h"
#include "plan/plan.h"
#include "plan/rails.h"

#define LOST "transport retry counter exceeded"

static void start(size_t hosts, int ports)
{
    fleet_start(hosts, ports);
    add_ports(ports, LINK_ROCE, 200);
}

/* `expected` is "HOST:DEVICE-HOST:DEVICE ..." */
static void assert_links(const char *expected)
{
    AUTO(rail_plan) plan = rail_plan_make(fleet.checked, fleet.check.host_count);
    AUTO(buffer) text = {0};
    for (const struct rail_link *link = plan.links; link < plan.links + plan.link_count; link++)
        buffer_printf(&text, "%s%zu:%s-%zu:%s", text.size ? " " : "", link->ends[0].host,
                      link->ends[0].port.device, link->ends[1].host, link->ends[1].port.device);
    assert_string_equal(buffer_text(&text), expected);
}

static void each_port_meets_a_few_namesakes_and_no_other_rail(UNUSED void **state)
{
    for (size_t hosts = 1; hosts <= MAX_HOSTS; hosts++) {
        start(hosts, 2);
        AUTO(rail_plan) plan = rail_plan_make(fleet.checked, hosts);
        bool are_linked[2][MAX_HOSTS][MAX_HOSTS] = {0};
        size_t partners[MAX_HOSTS] = {0};
        for (size_t i = 0; i < plan.link_count; i++) {
            const struct rail_end *ends = plan.links[i].ends;
            int rail = ends->port.device[strlen("mlx5_")] - '0';
            assert_string_equal(ends[0].port.device, ends[1].port.device);
            for (int side = 0; side < 2; side++) {
                assert_false(are_linked[rail][ends[side].host][ends[!side].host]);
                are_linked[rail][ends[side].host][ends[!side].host] = true;
                partners[ends[side].host] += (size_t)rail;
            }
        }
        for (size_t host = 0; host < hosts; host++)
            assert_in_range(partners[host], hosts < 6 ? hosts - 1 : 5, 6);
    }
}

static void a_lost_adapter_shifts_names_and_no_rail(UNUSED void **state)
{
    start(2, 3);
    add_pci(3, "32.0");
    fact_forget(&fleet.facts[0], "rdma/mlx5_2");
    set(0, "0000:24:00.0", "rdma/mlx5_1/pci");
    assert_links("0:mlx5_0-1:mlx5_0 0:mlx5_1-1:mlx5_2");
}

static void two_hosts_that_lack_different_ports_keep_the_rails_apart(UNUSED void **state)
{
    start(2, 3);
    set(0, "DOWN", "rdma/mlx5_1/port/1/state");
    set(1, "DOWN", "rdma/mlx5_2/port/1/state");
    assert_links("0:mlx5_0-1:mlx5_0");
}

static void unlike_hosts_are_matched_in_the_order_of_the_bus(UNUSED void **state)
{
    fleet_start(2, 2);
    for (int number = 0; number < 2; number++) {
        add_port(0, number, LINK_INFINIBAND, 200);
        add_port(1, 4 + number, LINK_INFINIBAND, 200);
    }
    set(1, "0000:b0:00.0", "rdma/mlx5_4/pci");
    set(1, "0000:a0:00.0", "rdma/mlx5_5/pci");
    assert_links("0:mlx5_0-1:mlx5_5 0:mlx5_1-1:mlx5_4");
}

/* As three DGX Sparks are cabled: each one's first port leads to the next one's second. */
static void a_ring_without_a_switch_is_paired_by_subnet(UNUSED void **state)
{
    start(3, 2);
    set(EVERY_HOST, "1", "env/NCCL_IB_SUBNET_AWARE_ROUTING");
    for (int host = 0; host < 3; host++) {
        for (int port = 0; port < 2; port++) {
            AUTO_FREE char *address = xformat("::ffff:10.0.%d.%d", (host + 2 * port) % 3, port + 1);
            set(host, address, "rdma/mlx5_%d/port/1/gid/3/address", port);
        }
    }
    assert_links("0:mlx5_0-1:mlx5_1 0:mlx5_1-2:mlx5_0 1:mlx5_0-2:mlx5_1");
    set(2, "::ffff:10.0.9.2", "rdma/mlx5_1/port/1/gid/3/address");
    AUTO(rail_plan) plan = rail_plan_make(fleet.checked, 3);
    assert_int_equal(plan.stray_count, 2);
}

static void a_ring_is_paired_by_the_prefix_that_its_ranks_get(UNUSED void **state)
{
    char settings[] = SUBNET_ROUTING "=1 NCCL_IB_SUBNET_PREFIX_LEN=30";
    struct facts planned[3];
    start(3, 2);
    for (int host = 0; host < 3; host++) {
        for (int port = 0; port < 2; port++) {
            AUTO_FREE char *address =
                xformat("::ffff:10.0.0.%d", (host + 2 * port) % 3 * 4 + port + 1);
            set(host, address, "rdma/mlx5_%d/port/1/gid/3/address", port);
        }
        planned[host] =
            facts_as_planned(&fleet.facts[host], &(struct host_plan){.ring_settings = settings});
        fleet.checked[host].facts = &planned[host];
    }
    assert_links("0:mlx5_0-1:mlx5_1 0:mlx5_1-2:mlx5_0 1:mlx5_0-2:mlx5_1");
    for (int host = 0; host < 3; host++)
        facts_release(&planned[host]);
}

static void the_gid_is_the_one_that_nccl_is_steered_to(UNUSED void **state)
{
    static const struct {
        const char *family, *range, *version;
        int index;
    } cases[] = {
        {"", "", "", 3},
        {"", "172.16.0.0/12", "", 11},
        {"", "172.16.0.0/12", "1", 11},
        {"", "172.32.0.0/12", "", 0},
        {"", "172.16.0.0", "", 3},
        {"", "", "1", 2},
        {"AF_INET6", "", "", 5},
        {"AF_INET6", "fd00:2::/32", "", 7},
        {"AF_INET6", "172.16.0.0/12", "", 5},
    };
    static const char *const further[][2] = {
        {"5", "fd00:1::1"}, {"7", "fd00:2::1"}, {"11", "::ffff:172.20.0.1"}};
    start(1, 1);
    for (size_t i = 0; i < COUNT_OF(further); i++) {
        set(0, further[i][1], "rdma/mlx5_0/port/1/gid/%s/address", further[i][0]);
        set(0, "RoCE v2", "rdma/mlx5_0/port/1/gid/%s/type", further[i][0]);
    }
    AUTO(rdma_ports) ports = rdma_ports_all(fleet.facts);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        set(0, cases[i].family, "env/NCCL_IB_ADDR_FAMILY");
        set(0, cases[i].range, "env/NCCL_IB_ADDR_RANGE");
        set(0, cases[i].version, "env/NCCL_IB_ROCE_VERSION_NUM");
        assert_int_equal(gid_in_use(fleet.facts, ports.items).index, cases[i].index);
    }
}

static void a_partitions_key_outranks_its_index(UNUSED void **state)
{
    start(1, 1);
    AUTO(rdma_ports) ports = rdma_ports_all(fleet.facts);
    set(0, "1", "env/NCCL_IB_PKEY");
    assert_int_equal(partition_in_use(fleet.facts, ports.items), 1);
    set(0, "0x8600", "env/NCCL_IB_PKEY_VALUE");
    assert_true(partition_in_use(fleet.facts, ports.items) < 0);
    set(0, "2", "rdma/mlx5_0/port/1/partition/600");
    assert_int_equal(partition_in_use(fleet.facts, ports.items), 2);
    set(0, "NCCL_DEBUG NCCL_IB_PKEY", "nccl/variables");
    assert_int_equal(partition_in_use(fleet.facts, ports.items), 1);
}

/* The largest packet that gets from one host to another on the last rail. */
typedef int fabric_f(size_t from, size_t to);

static void send_over(fabric_f *fabric)
{
    AUTO(rail_plan) plan = rail_plan_make(fleet.checked, fleet.check.host_count);
    for (size_t i = 0; i < 2 * plan.link_count; i++) {
        const struct rail_end *from = &plan.links[i / 2].ends[i % 2];
        const struct rail_end *to = &plan.links[i / 2].ends[!(i % 2)];
        int arrived =
            strcmp(from->port.device, "mlx5_1") == 0 ? fabric(from->host, to->host) : 4096;
        AUTO_FREE char *bytes = xformat("%d", arrived);
        AUTO_FREE char *path = xformat("rails/%s/to/%s/%s", port_name(&from->port).text,
                                       fleet.checked[to->host].name, port_name(&to->port).text);
        set((int)from->host, "4096", "rails/%s/mtu", port_name(&from->port).text);
        set((int)from->host, bytes, "%s/arrived", path);
        if (arrived < 4096)
            set((int)from->host, LOST, "%s/error", path);
    }
    check_fleet();
}

static int healthy(UNUSED size_t from, UNUSED size_t to)
{
    return 4096;
}

static int third_is_cut_off(size_t from, size_t to)
{
    return from == 2 || to == 2 ? 0 : 4096;
}

static int two_neighbours_are_cut_off(size_t from, size_t to)
{
    return from / 2 == 1 || to / 2 == 1 ? 0 : 4096;
}

static int dead(UNUSED size_t from, UNUSED size_t to)
{
    return 0;
}

static int first_two_are_apart(size_t from, size_t to)
{
    return from + to == 1 ? 0 : 4096;
}

/* Once its peer has given up, a host that starts late gets no answer at all. */
static int third_takes_small_packets(size_t from, size_t to)
{
    return to == 2 ? 1024 : from == 2 && to == 0 ? 0 : 4096;
}

static int all_take_small_packets(UNUSED size_t from, UNUSED size_t to)
{
    return 1024;
}

static void the_end_that_loses_more_is_blamed(UNUSED void **state)
{
    static const struct {
        size_t hosts;
        fabric_f *fabric;
        const char *findings;
        const char *words;
    } cases[] = {
        {16, healthy, "", ""},
        {3, third_is_cut_off, "error rdma-timeout[gpu03]",
         "mlx5_1:1 cannot reach the same rail on the other hosts, which reach each other (" LOST},
        {16, third_is_cut_off, "error rdma-timeout[gpu03]", "routes of roce1"},
        {4, two_neighbours_are_cut_off, "error rdma-timeout[gpu03gpu04]", "its cable"},
        {2, dead, "error rdma-timeout[gpu01gpu02]", "on any other host"},
        {4, dead, "error rdma-timeout[gpu01gpu02gpu03gpu04]", "the rail's switches"},
        {8, first_two_are_apart, "error rdma-timeout[gpu01], error rdma-timeout[gpu02]",
         "on gpu02, though it reaches others"},
        {5, third_takes_small_packets, "error mtu-mismatch[gpu03]",
         "those of 1024 bytes pass, and NCCL sends 4096"},
        {3, all_take_small_packets, "error mtu-mismatch[gpu01gpu02gpu03]",
         "to 4200 or more; until then, `sudo ip link set dev roce1 mtu 1500`"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        start(cases[i].hosts, 2);
        send_over(cases[i].fabric);
        assert_findings(&fleet.findings, cases[i].findings, cases[i].words);
    }
}

static void of_two_hosts_the_one_without_an_address_is_blamed(UNUSED void **state)
{
    start(2, 2);
    set(EVERY_HOST, "=mlx5_0,mlx5_1", "env/NCCL_IB_HCA");
    fact_forget(&fleet.facts[1], "rdma/mlx5_1/port/1/gid/2");
    fact_forget(&fleet.facts[1], "rdma/mlx5_1/port/1/gid/3");
    send_over(dead);
    assert_found("rdma-gid", SEVERITY_ERROR, "gpu02", "mlx5_1:1 has no IP address");
    assert_false(findings_blame(&fleet.findings, "gpu01"));
}

static void a_rail_that_no_run_takes_is_a_warning(UNUSED void **state)
{
    start(3, 2);
    fleet_describe("[run one]\n[env run one]\nNCCL_IB_HCA = =mlx5_0\n");
    send_over(third_is_cut_off);
    assert_findings(&fleet.findings, "warning rdma-timeout[gpu03]", "mlx5_1:1 cannot reach");
}

static void rails_beside_a_racks_nvlink_are_warnings(UNUSED void **state)
{
    start(3, 2);
    for (int gpu = 0; gpu < 2; gpu++) {
        set(EVERY_HOST, "ready", "gpu/%d/fabric", gpu);
        set(EVERY_HOST, "rack", "gpu/%d/clique", gpu);
    }
    send_over(third_is_cut_off);
    assert_findings(&fleet.findings, "warning rdma-timeout[gpu03]", "mlx5_1:1 cannot reach");
    set(1, "stuck", "verbs/ask/outcome");
    check_fleet();
    assert_found("rdma-unavailable", SEVERITY_WARNING, "gpu02", "libibverbs hangs");
    fleet_describe("[run one]\n[env run one]\nNCCL_MNNVL_ENABLE = 0\n");
    check_fleet();
    assert_found("rdma-timeout", SEVERITY_ERROR, "gpu03", "mlx5_1:1 cannot reach");
}

static void what_libibverbs_cannot_use_has_its_cause(UNUSED void **state)
{
    static const char *const cases[][3] = {
        {"verbs/configured", "0", "/etc/libibverbs.d is missing or empty"},
        {"verbs/ask/device/mlx5_0", "Invalid argument", "cannot open mlx5_0 (Invalid argument)"},
        {"verbs/hidden/device/mlx5_0", "", "hides the host's own libibverbs"},
        {"verbs/ask/outcome", "no-library", "libibverbs cannot be loaded"},
        {"verbs/ask/outcome", "stuck", "libibverbs hangs"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        start(3, 1);
        set(1, "done", "verbs/ask/outcome");
        set(1, cases[i][1], "%s", cases[i][0]);
        check_fleet();
        assert_found("rdma-unavailable", SEVERITY_ERROR, "gpu02", cases[i][2]);
    }
    start(2, 1);
    set(1, "unable", "verbs/ask/outcome");
    check_fleet();
    assert_found("rdma-unavailable", SEVERITY_UNKNOWN, "gpu02", "no rail was tested");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FLEET_TEST(each_port_meets_a_few_namesakes_and_no_other_rail),
        FLEET_TEST(a_lost_adapter_shifts_names_and_no_rail),
        FLEET_TEST(two_hosts_that_lack_different_ports_keep_the_rails_apart),
        FLEET_TEST(unlike_hosts_are_matched_in_the_order_of_the_bus),
        FLEET_TEST(a_ring_without_a_switch_is_paired_by_subnet),
        FLEET_TEST(a_ring_is_paired_by_the_prefix_that_its_ranks_get),
        FLEET_TEST(the_gid_is_the_one_that_nccl_is_steered_to),
        FLEET_TEST(a_partitions_key_outranks_its_index),
        FLEET_TEST(rails_beside_a_racks_nvlink_are_warnings),
        FLEET_TEST(the_end_that_loses_more_is_blamed),
        FLEET_TEST(of_two_hosts_the_one_without_an_address_is_blamed),
        FLEET_TEST(a_rail_that_no_run_takes_is_a_warning),
        FLEET_TEST(what_libibverbs_cannot_use_has_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
