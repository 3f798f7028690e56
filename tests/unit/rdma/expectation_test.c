#include <math.h>
#include <stdlib.h>

#include "checks/expectation.h"
#include "fleet.h"

#define GIB (1ULL << 30)

static struct row row;
static struct result result;
static char expected_from[128];

static void prepare(enum collective collective, enum backend backend, int ranks, uint64_t bytes,
                    double busbw)
{
    double seconds = (double)bytes * collective_bus_factor(collective, ranks) / (busbw * 1e9);
    row = (struct row){.bytes = bytes, .out_of_place = {.time_us = seconds * 1e6, .busbw = busbw}};
    result = (struct result){.name = (char *)"big",
                             .collective = collective,
                             .backend = backend,
                             .ranks = ranks,
                             .rows = &row,
                             .row_count = 1,
                             .transport = (char *)"IB",
                             .complete = true,
                             .passed = true};
    findings_release(&fleet.findings);
}

/* The peak, in percent of what is expected; 0 where nothing is. */
static long conclude(void)
{
    discover();
    expectation_check(&fleet.check, &result);
    strncpy(expected_from, result.expected_from ? result.expected_from : "",
            sizeof(expected_from) - 1);
    free(result.expected_from);
    return result.expected_busbw > 0 ? lround(100 * row.out_of_place.busbw / result.expected_busbw)
                                     : 0;
}

static long percent(enum collective collective, enum backend backend, int ranks, uint64_t bytes,
                    double busbw)
{
    prepare(collective, backend, ranks, bytes, busbw);
    return conclude();
}

static void start_machines(size_t hosts, const char *architecture, const char *nvlink, int ports,
                           int gigabits)
{
    fleet_start(hosts, 8);
    add_nvlink(architecture, nvlink);
    add_ports(ports, LINK_INFINIBAND, gigabits);
}

static void published_results_are_near_the_expectation(UNUSED void **state)
{
    static const struct {
        size_t hosts;
        const char *architecture;
        const char *nvlink;
        int ports;
        int gigabits;
        double busbw;
        long percent;
        const char *from;
    } systems[] = {
        {1, "sm_80", "300", 8, 200, 232.5, 97, "300 GB/s of NVLink"},
        {1, "sm_80", "200", 8, 200, 155, 97, "200 GB/s of NVLink"},
        {1, "sm_90", "200", 8, 400, 215, 105, "200 GB/s of NVLink with NVLS"},
        {1, "sm_90", "450", 8, 400, 480, 104, "450 GB/s of NVLink with NVLS"},
        {1, "sm_100", "900", 8, 400, 838, 100, "900 GB/s of NVLink with NVLS"},
        {16, "sm_80", "300", 8, 200, 192, 100, "8 × 200 Gb/s"},
        {16, "sm_80", "300", 8, 200, 184, 96, "8 × 200 Gb/s"},
        {2, "sm_80", "300", 4, 200, 86, 90, "4 × 200 Gb/s"},
        {10, "sm_90", "450", 8, 400, 344.9, 96, "450 GB/s of NVLink"},
        {2, "sm_90", "450", 8, 200, 338.8, 94, "8 × 200 Gb/s in a tree"},
        {2, "sm_90", "200", 8, 100, 161, 89, "8 × 100 Gb/s in a tree"},
        {4, "sm_100", "900", 8, 400, 380, 99, "8 × 400 Gb/s"},
    };
    for (size_t i = 0; i < COUNT_OF(systems); i++) {
        start_machines(systems[i].hosts, systems[i].architecture, systems[i].nvlink,
                       systems[i].ports, systems[i].gigabits);
        assert_int_equal(percent(COLLECTIVE_ALL_REDUCE, BACKEND_NCCL, 8 * (int)systems[i].hosts,
                                 8 * GIB, systems[i].busbw),
                         systems[i].percent);
        assert_string_equal(expected_from, systems[i].from);
        assert_finding_count(0);
    }
    start_machines(10, "sm_90", "450", 8, 400);
    assert_int_equal(percent(COLLECTIVE_ALLTOALL, BACKEND_NCCL, 80, 8 * GIB, 50.5), 96);
    start_machines(1, "sm_90", "450", 8, 400);
    fleet_describe("[run big]\n[env run big]\nNCCL_NVLS_ENABLE = 0\n");
    assert_int_equal(percent(COLLECTIVE_ALL_REDUCE, BACKEND_NCCL, 8, 8 * GIB, 370), 103);
}

static void far_below_fails_but_only_at_large_sizes(UNUSED void **state)
{
    start_machines(4, "sm_80", "300", 8, 200);
    assert_int_equal(percent(COLLECTIVE_ALL_REDUCE, BACKEND_NCCL, 32, 4 * GIB, 10), 5);
    assert_found("bandwidth-low", SEVERITY_ERROR, "",
                 "5% of the 192 GB/s that 8 × 200 Gb/s can give");
    assert_false(result.passed);
    assert_int_equal(percent(COLLECTIVE_ALL_REDUCE, BACKEND_NCCL, 32, 4 * GIB, 94), 49);
    assert_false(result.passed);
    assert_int_equal(percent(COLLECTIVE_ALL_REDUCE, BACKEND_NCCL, 32, 4 * GIB, 98), 51);
    assert_found("bandwidth-low", SEVERITY_WARNING, "", "51%");
    assert_true(result.passed);
    prepare(COLLECTIVE_ALL_REDUCE, BACKEND_NCCL, 32, 4 * GIB, 10);
    result.min_busbw = 8;
    conclude();
    assert_found("bandwidth-low", SEVERITY_WARNING, "", "5%");
    assert_true(result.passed);
    enum severity severity = SEVERITY_NOTE;
    free(expectation_shortfall(&fleet.check, BACKEND_NCCL, 8, 94, &severity));
    assert_int_equal(severity, SEVERITY_ERROR);
    free(expectation_shortfall(&fleet.check, BACKEND_NCCL, 8, 98, &severity));
    assert_int_equal(severity, SEVERITY_WARNING);
    /* Too small for the peak, and yet slower than latency explains. */
    assert_int_equal(percent(COLLECTIVE_ALL_REDUCE, BACKEND_NCCL, 32, 128 << 20, 10), 5);
    assert_false(result.passed);
    assert_int_equal(percent(COLLECTIVE_ALL_REDUCE, BACKEND_NCCL, 32, 128 << 20, 60), 0);
    assert_true(result.passed);
    assert_int_equal(percent(COLLECTIVE_ALL_REDUCE, BACKEND_NCCL, 32, 1 << 20, 10), 0);
    assert_found("bandwidth-unknown", SEVERITY_UNKNOWN, "", "too small");
    assert_finding_count(1);
    assert_int_equal(percent(COLLECTIVE_ALL_REDUCE, BACKEND_NCCL, 32, 64 << 20, 0.05), 0);
    assert_found("bandwidth-low", SEVERITY_ERROR, "", "`isolate`");
    prepare(COLLECTIVE_ALL_REDUCE, BACKEND_NCCL, 32, 4 * GIB, 10);
    result.complete = false;
    conclude();
    assert_finding_count(0);
    /* As on racks whose NVLink joins the hosts. */
    assert_int_equal(percent(COLLECTIVE_ALL_REDUCE, BACKEND_NCCL, 32, 4 * GIB, 839), 0);
    start_machines(1, "sm_80", "300", 8, 200);
    assert_int_equal(percent(COLLECTIVE_ALL_REDUCE, BACKEND_NCCL, 8, 4 * GIB, 24), 10);
    assert_found("bandwidth-low", SEVERITY_ERROR, "gpu01", "NVLink");
}

static void only_the_ports_and_lanes_in_reach_count(UNUSED void **state)
{
    start_machines(2, "sm_90", "450", 8, 400);
    add_pci(8, "32");
    assert_int_equal(percent(COLLECTIVE_ALL_GATHER, BACKEND_NCCL, 2, 4 * GIB, 48), 100);
    assert_string_equal(expected_from, "1 × 400 Gb/s");
    assert_int_equal(percent(COLLECTIVE_SENDRECV, BACKEND_NCCL, 16, 4 * GIB, 24), 50);
    assert_finding_count(0);
    add_pci(8, "16");
    assert_int_equal(percent(COLLECTIVE_ALL_GATHER, BACKEND_NCCL, 16, 4 * GIB, 190), 98);
    assert_string_equal(expected_from, "8 × 400 Gb/s behind PCIe");
}

static void gpus_without_a_switch_expect_less(UNUSED void **state)
{
    fleet_start(1, 2);
    add_nvlink("sm_80", "300");
    assert_int_equal(percent(COLLECTIVE_ALL_REDUCE, BACKEND_NCCL, 2, 4 * GIB, 208), 87);
    fleet_start(1, 4);
    add_nvlink("sm_80", "300");
    assert_int_equal(percent(COLLECTIVE_ALL_REDUCE, BACKEND_NCCL, 2, 4 * GIB, 72), 90);
    add_pci(4, "16");
    set(0, "none", "gpu/0/peer/1");
    assert_int_equal(percent(COLLECTIVE_ALL_REDUCE, BACKEND_NCCL, 4, 4 * GIB, 4), 19);
    assert_string_equal(expected_from, "24 GB/s of PCIe");
    assert_finding_count(0);
}

static void the_gpus_that_the_ranks_take_set_the_expectation(UNUSED void **state)
{
    fleet_start(1, 4);
    add_nvlink("sm_80", "300");
    add_pci(4, "16");
    for (int gpu = 0; gpu < 4; gpu++)
        for (int peer = 0; peer < 4; peer++)
            if (gpu / 2 != peer / 2)
                set(0, "p2p", "gpu/%d/peer/%d", gpu, peer);
    assert_int_equal(percent(COLLECTIVE_ALL_REDUCE, BACKEND_NCCL, 2, 4 * GIB, 208), 87);
    set(0, "2,0", "env/CUDA_VISIBLE_DEVICES");
    assert_int_equal(percent(COLLECTIVE_ALL_REDUCE, BACKEND_NCCL, 2, 4 * GIB, 18), 83);
    assert_string_equal(expected_from, "24 GB/s of PCIe");
    assert_finding_count(0);
    fleet_describe("[run big]\n[env run big]\nCUDA_VISIBLE_DEVICES = 3,2\n");
    assert_int_equal(percent(COLLECTIVE_ALL_REDUCE, BACKEND_NCCL, 2, 4 * GIB, 208), 87);

    start_machines(2, "sm_90", "450", 8, 400);
    add_pci(8, "32");
    set(EVERY_HOST, "8", "pci/0000:54:00.0/max_speed");
    set(EVERY_HOST, "5", "env/CUDA_VISIBLE_DEVICES");
    assert_int_equal(percent(COLLECTIVE_ALL_GATHER, BACKEND_NCCL, 2, 4 * GIB, 12), 99);
    /* A rail that has come up slow lowers nothing. */
    set(EVERY_HOST, "100", "rdma/mlx5_4/port/1/rate");
    set(EVERY_HOST, "4", "env/CUDA_VISIBLE_DEVICES");
    assert_int_equal(percent(COLLECTIVE_ALL_GATHER, BACKEND_NCCL, 2, 4 * GIB, 12), 25);
}

static void tcp_is_checked_only_on_real_links(UNUSED void **state)
{
    start_machines(2, "sm_80", "300", 8, 200);
    set(EVERY_HOST, "10000", "net/eth0/megabits");
    set(EVERY_HOST, "veth", "net/eth0/kind");
    assert_int_equal(percent(COLLECTIVE_ALL_REDUCE, BACKEND_HOST, 2, GIB, 0.12), 0);
    set(EVERY_HOST, "physical", "net/eth0/kind");
    assert_int_equal(percent(COLLECTIVE_ALL_REDUCE, BACKEND_HOST, 2, GIB, 0.12), 10);
    assert_found("bandwidth-low", SEVERITY_WARNING, "", "TCP at 10 Gb/s");
    set(EVERY_HOST, "100000", "net/eth0/megabits");
    assert_int_equal(percent(COLLECTIVE_ALL_REDUCE, BACKEND_HOST, 2, 4 * GIB, 2.4), 20);
    assert_finding_count(0);
    set(1, "1", "system/virtual");
    assert_int_equal(percent(COLLECTIVE_ALL_REDUCE, BACKEND_HOST, 2, 4 * GIB, 0.12), 1);
    assert_finding_count(0);
    fleet.cluster->hosts[1].lab_rate = 200000000;
    assert_int_equal(percent(COLLECTIVE_ALL_REDUCE, BACKEND_HOST, 2, GIB, 0.006), 25);
    assert_found("link-slow", SEVERITY_WARNING, "gpu02",
                 "eth0 runs at 200 Mb/s, and its peers at 100 Gb/s");
    assert_finding_count(1);
}

static void tcp_is_held_against_the_interface_that_nccl_uses(UNUSED void **state)
{
    fleet_start(2, 1);
    for (struct facts *facts = fleet.facts; facts < fleet.facts + 2; facts++)
        *APPEND(facts->addresses, facts->address_count) = (struct address){.interface = "eno1"};
    set(EVERY_HOST, "physical", "net/eth0/kind");
    set(EVERY_HOST, "physical", "net/eno1/kind");
    set(EVERY_HOST, "25000", "net/eth0/megabits");
    set(EVERY_HOST, "1000", "net/eno1/megabits");
    set(EVERY_HOST, "eno", "env/NCCL_SOCKET_IFNAME");
    assert_int_equal(percent(COLLECTIVE_ALL_REDUCE, BACKEND_NCCL, 2, GIB, 0.114), 95);
    assert_finding_count(0);
}

static void one_gpu_is_not_expected_to_fill_all_ports(UNUSED void **state)
{
    start_machines(2, "sm_90", "450", 8, 400);
    assert_int_equal(percent(COLLECTIVE_ALL_REDUCE, BACKEND_NCCL, 2, 4 * GIB, 48), 100);
    assert_finding_count(0);
}

static void sockets_beside_rdma_are_the_one_finding(UNUSED void **state)
{
    start_machines(2, "sm_80", "300", 8, 200);
    prepare(COLLECTIVE_ALL_REDUCE, BACKEND_NCCL, 16, 4 * GIB, 2);
    result.transport = (char *)"Socket";
    assert_int_equal(conclude(), 1);
    assert_found("socket-fallback", SEVERITY_ERROR, "gpu[01-02]", "Using network Socket");
    assert_false(result.passed);
    assert_finding_count(1);
    set(EVERY_HOST, "", "rdma");
    prepare(COLLECTIVE_ALL_REDUCE, BACKEND_NCCL, 16, 4 * GIB, 2);
    result.transport = (char *)"Socket";
    assert_int_equal(conclude(), 0);
    assert_finding_count(0);
}

static bool passes_over(const char *transport)
{
    prepare(COLLECTIVE_ALL_REDUCE, BACKEND_NCCL, 16, 4 * GIB, 180);
    result.transport = (char *)transport;
    conclude();
    return result.passed;
}

static void only_the_cluster_file_may_ask_for_sockets(UNUSED void **state)
{
    start_machines(2, "sm_80", "300", 8, 200);
    assert_true(passes_over(NULL));
    assert_found("transport-unknown", SEVERITY_UNKNOWN, "", "RDMA or TCP");
    fleet_describe("[run big]\n[env run big]\nNCCL_NET = Socket\n");
    assert_true(passes_over("Socket"));
    fleet_describe("[run big]\n[run other]\n[env run other]\nNCCL_NET = Socket\n");
    assert_false(passes_over("Socket"));
    fleet_describe("[env]\nNCCL_IB_DISABLE = 0\n");
    assert_false(passes_over("Socket"));

    set(EVERY_HOST, "1", "env/NCCL_IB_DISABLE");
    fleet_describe("");
    assert_false(passes_over("Socket"));
    assert_false(passes_over(NULL));
    assert_found("socket-fallback", SEVERITY_ERROR, "gpu[01-02]", "NCCL_IB_DISABLE=1");
    static const char *const ways[] = {"[env]\nNCCL_IB_DISABLE = 1\n",
                                       "[mpi]\nargs = -x NCCL_IB_DISABLE=1\n"};
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        fleet_describe(ways[i]);
        assert_true(passes_over("Socket"));
        check_fleet();
        assert_found("socket-fallback", SEVERITY_WARNING, "gpu[01-02]", "turns RDMA off");
        assert_false(findings_have_error(&fleet.findings));
    }
}

int run_expectation_tests(void)
{
    const struct CMUnitTest tests[] = {
        FLEET_TEST(published_results_are_near_the_expectation),
        FLEET_TEST(far_below_fails_but_only_at_large_sizes),
        FLEET_TEST(only_the_ports_and_lanes_in_reach_count),
        FLEET_TEST(gpus_without_a_switch_expect_less),
        FLEET_TEST(the_gpus_that_the_ranks_take_set_the_expectation),
        FLEET_TEST(tcp_is_checked_only_on_real_links),
        FLEET_TEST(tcp_is_held_against_the_interface_that_nccl_uses),
        FLEET_TEST(one_gpu_is_not_expected_to_fill_all_ports),
        FLEET_TEST(only_the_cluster_file_may_ask_for_sockets),
        FLEET_TEST(sockets_beside_rdma_are_the_one_finding),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
