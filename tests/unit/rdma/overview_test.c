#include "report/overview.h"

#include <stdlib.h>

#include "config/hostlist.h"
#include "fleet.h"
#include "report/starter.h"

static void assert_transport(const char *key, enum availability expected, const char *detail)
{
    size_t at = 0;
    while (strcmp(overview_transports[at].key, key) != 0)
        at++;
    struct buffer text = {0};
    assert_int_equal(overview_transports[at].check(fleet.facts, &text), expected);
    assert_string_equal(buffer_text(&text), detail);
    buffer_release(&text);
}

static void transports_are_told_with_their_reasons(UNUSED void **state)
{
    fleet_start(1, 2);
    assert_transport("nvlink", AVAILABLE_UNKNOWN, "");
    assert_transport("shm", AVAILABLE_UNKNOWN, "");
    assert_transport("ib", AVAILABLE_NO, "there is no RDMA device");
    add_nvlink("sm_90", "450");
    add_ports(2, LINK_ROCE, 400);
    assert_transport("nvlink", AVAILABLE_YES, "between all GPUs, 450 GB/s each way");
    assert_transport("ib", AVAILABLE_YES, "2 × 400 Gb/s RoCE (mlx5_[0-1])");
    assert_transport("gpudirect", AVAILABLE_YES, "by peermem");
    add_pci(2, "32");
    char *matrix = overview_topology(fleet.facts);
    assert_string_equal(matrix, "      GPU0 GPU1 mlx5_0 mlx5_1 NUMA\n"
                                "GPU0     X   NV    PIX    SYS    0\n"
                                "GPU1    NV    X    SYS    PIX    1");
    free(matrix);
    set(0, "p2p", "gpu/0/peer/1");
    assert_transport("nvlink", AVAILABLE_NO, "");
    assert_transport("p2p", AVAILABLE_YES, "between all GPUs");
    set(0, "1", "env/NCCL_P2P_DISABLE");
    assert_transport("p2p", AVAILABLE_NO, "turned off by NCCL_P2P_DISABLE");
}

static void assert_topic(size_t host, const char *key, const char *expected)
{
    size_t at = 0;
    while (strcmp(overview_topics[at].key, key) != 0)
        at++;
    char *text = overview_topics[at].describe(&fleet.checked[host], NULL);
    assert_string_equal(text, expected);
    free(text);
}

static void equal_hosts_read_alike_and_a_shaped_one_does_not(UNUSED void **state)
{
    fleet_start(2, 1);
    for (struct facts *facts = fleet.facts; facts < fleet.facts + 2; facts++)
        *APPEND(facts->addresses, facts->address_count) =
            (struct address){"eth0", "", 0x0a000001, 24, 0};
    set(EVERY_HOST, "veth", "net/eth0/kind");
    set(EVERY_HOST, "1500", "net/eth0/mtu");
    set(EVERY_HOST, "WARN", "env/NCCL_DEBUG");
    set(0, "gpu01", "env/NCCL_HOSTID");
    set(0, "25232932864", "shm/size");
    set(1, "25400000000", "shm/size");
    fleet.cluster->hosts[1].lab_rate = 50000000;
    assert_topic(0, "network", "eth0 on 10.0.0.0/24: virtual, MTU 1500");
    assert_topic(1, "network", "eth0 on 10.0.0.0/24: virtual, 50 Mb/s, MTU 1500");
    for (size_t host = 0; host < 2; host++) {
        struct size_text shm = overview_shm(&fleet.facts[host]);
        assert_topic(host, "settings", "NCCL_DEBUG=WARN");
        assert_string_equal(shm.text, "24 GiB");
    }
}

static struct cluster *written_for(const char *hosts)
{
    struct string_list entries = {0};
    struct error error;
    assert_int_equal(hostlist_expand(hosts, &entries, &error), 0);
    char *file = starter_file(&(struct starter){&entries, fleet.checked, fleet.check.host_count,
                                                &(struct string_list){0}, .network_works = true});
    struct cluster *cluster = cluster_parse("made.ini", file, strlen(file), &error);
    if (!cluster)
        fail_msg("%s in\n%s", error.text, file);
    free(file);
    string_list_release(&entries);
    return cluster;
}

static void a_written_file_means_the_same_hosts(UNUSED void **state)
{
    fleet_start(4, 8);
    add_ports(2, LINK_ROCE, 400);
    discover();
    struct cluster *cluster = written_for("ann@edge:2201 ann@edge:2202 bob@[fd00::7]:22 10.0.0.4");
    assert_int_equal(cluster->host_count, 4);
    assert_int_equal(cluster->hosts[1].port, 2202);
    assert_string_equal(cluster->hosts[2].user, "bob");
    assert_string_equal(cluster->hosts[2].address, "fd00::7");
    assert_null(cluster->hosts[3].user);
    assert_int_equal(cluster->hosts[0].slots, 8);
    assert_string_equal(cluster->hosts[0].interface, "eth0");
    assert_int_equal(cluster->runs->backend, BACKEND_AUTO);
    cluster_destroy(cluster);
}

static void a_written_file_pins_nothing_that_differs(UNUSED void **state)
{
    fleet_start(2, 8);
    fleet.facts[1].has_gpu = false;
    fleet.facts[1].usable_gpus = 0;
    fleet.checked[0].interface = "x;[env]";
    set(0, "H100\n[env]\nA = 1", "gpu/0/name");
    struct cluster *cluster = written_for("ann@gpu[01-02]");
    assert_string_equal(cluster->hosts[1].user, "ann");
    assert_int_equal(cluster->hosts[0].slots, 0);
    assert_null(cluster->hosts[0].interface);
    assert_int_equal(cluster->runs->backend, BACKEND_HOST);
    size_t count;
    free(cluster_variables(cluster, cluster->hosts, NULL, &count));
    assert_int_equal(count, 0);
    cluster_destroy(cluster);
}

static void a_written_file_suits_hosts_without_gpus_on_an_interface_with_a_dash(UNUSED void **state)
{
    fleet_start(1, 0);
    fleet.checked[0].interface = "br-data";
    struct string_list entries = {0};
    string_list_add(&entries, "gpu01");
    char *file = starter_file(&(struct starter){&entries, fleet.checked, 1,
                                                &(struct string_list){0}, .network_works = true});
    assert_contains(file, "\n; slots = 1 ");
    assert_contains(file, "\ninterface = br-data ");
    free(file);
    string_list_release(&entries);
}

int run_overview_tests(void)
{
    const struct CMUnitTest tests[] = {
        FLEET_TEST(transports_are_told_with_their_reasons),
        FLEET_TEST(equal_hosts_read_alike_and_a_shaped_one_does_not),
        FLEET_TEST(a_written_file_means_the_same_hosts),
        FLEET_TEST(a_written_file_pins_nothing_that_differs),
        FLEET_TEST(a_written_file_suits_hosts_without_gpus_on_an_interface_with_a_dash),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
