#include <stdlib.h>

#include "fleet.h"
#include "hardware/settings.h"

static void assert_chosen(size_t host, const char *fact, const char *value)
{
    const char *chosen = fact_text(&fleet.facts[host], "%s", fact);
    assert_string_equal(chosen ? chosen : "none", value);
}

static void lists_match_as_in_nccl(UNUSED void **state)
{
    static const struct {
        const char *list;
        bool takes;
    } cases[] = {
        {NULL, true},
        {"", true},
        {"mlx5", true},
        {"mlx5_1", true},
        {"=mlx5_1", false},
        {"=mlx5_10", true},
        {"^mlx5_1", false},
        {"^=mlx5_1", true},
        {"mlx5_10:2", true},
        {"mlx5_10:1", false},
        {"=mlx5_10::3", true},
        {"mlx5_100", false},
        {"a,,mlx5_10:2:0", true},
        {"^", false},
        {"a, mlx5_10", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (nccl_list_takes(cases[i].list, "mlx5_10", 2) != cases[i].takes)
            fail_msg("%s", cases[i].list);
}

static void side_ports_are_left_out(UNUSED void **state)
{
    fleet_start(4, 8);
    add_port(EVERY_HOST, 10, LINK_INFINIBAND, 400);
    add_port(EVERY_HOST, 2, LINK_INFINIBAND, 400);
    add_port(EVERY_HOST, 3, LINK_INFINIBAND, 100);
    add_port(EVERY_HOST, 4, LINK_ROCE, 400);
    set(1, "200", "rdma/mlx5_2/port/1/rate");
    set(2, "DOWN", "rdma/mlx5_2/port/1/state");
    discover();
    assert_chosen(0, FACT_CHOSEN_HCAS, "=mlx5_2:1,mlx5_10:1");
    assert_chosen(1, FACT_CHOSEN_HCAS, "=mlx5_2:1,mlx5_10:1");
    assert_chosen(2, FACT_CHOSEN_HCAS, "=mlx5_10:1");
    assert_chosen(0, FACT_CHOSEN_GID, "none");
}

static void a_storage_port_is_told_by_its_place_on_the_bus(UNUSED void **state)
{
    fleet_start(3, 2);
    add_ports(3, LINK_INFINIBAND, 400);
    add_pci(3, "32");
    for (size_t host = 0; host < 3; host++)
        fact_forget(&fleet.facts[host], "gpu/2");
    set(1, "DOWN", "rdma/mlx5_1/port/1/state");
    check_fleet();
    assert_chosen(0, FACT_CHOSEN_HCAS, "=mlx5_0:1,mlx5_1:1");
    assert_chosen(1, FACT_CHOSEN_HCAS, "=mlx5_0:1");
    assert_found("rdma-port-down", SEVERITY_ERROR, "gpu02", "mlx5_1 of GPU 1 is DOWN");
    assert_finding_count(1);
    /* It is no stand-in for rails that are all down, unless no host shows it for what it is. */
    set(1, "DOWN", "rdma/mlx5_0/port/1/state");
    discover();
    assert_chosen(1, FACT_CHOSEN_HCAS, "^=mlx5_2:1");
    for (size_t host = 1; host < 3; host++)
        fact_forget(&fleet.facts[host], "rdma/mlx5_1");
    discover();
    assert_chosen(2, FACT_CHOSEN_HCAS, "=mlx5_0:1,mlx5_2:1");
    /* Nor is it given up for slow ones that happen to be near. */
    set(0, "25", "rdma/mlx5_0/port/1/rate");
    set(0, "25", "rdma/mlx5_1/port/1/rate");
    discover();
    assert_chosen(0, FACT_CHOSEN_HCAS, "=mlx5_2:1");
}

static void a_storage_port_does_not_stand_in_for_a_lost_adapter(UNUSED void **state)
{
    fleet_start(3, 2);
    add_ports(3, LINK_INFINIBAND, 400);
    add_pci(3, "32");
    for (size_t host = 0; host < 3; host++)
        fact_forget(&fleet.facts[host], "gpu/2");
    /* The storage port has moved up to the lost one's name. */
    set(2, fact_text(&fleet.facts[0], "rdma/mlx5_2/pci"), "rdma/mlx5_1/pci");
    fact_forget(&fleet.facts[2], "rdma/mlx5_2");
    check_fleet();
    assert_chosen(2, FACT_CHOSEN_HCAS, "=mlx5_0:1");
    assert_found("rdma-port-down", SEVERITY_WARNING, "gpu03", "1 RDMA port here, and 2 on other");
}

static void the_rail_of_a_hidden_gpu_is_no_storage_port(UNUSED void **state)
{
    fleet_start(2, 4);
    add_ports(4, LINK_INFINIBAND, 400);
    add_pci(4, "32");
    set(1, "gpu", "pci/%s/kind", fact_text(&fleet.facts[1], "gpu/3/pci"));
    fact_forget(&fleet.facts[1], "gpu/3");
    check_fleet();
    assert_chosen(1, FACT_CHOSEN_HCAS, "=mlx5_0:1,mlx5_1:1,mlx5_2:1,mlx5_3:1");
    assert_finding_count(0);
}

static void the_nvswitches_own_ports_are_never_used(UNUSED void **state)
{
    fleet_start(2, 8);
    add_ports(4, LINK_INFINIBAND, 100);
    for (int i = 0; i < 4; i++)
        set(EVERY_HOST, "MT_0000001121", "rdma/mlx5_%d/board", i);
    check_fleet();
    assert_chosen(0, FACT_CHOSEN_HCAS, "^=mlx5_0:1,mlx5_1:1,mlx5_2:1,mlx5_3:1");
    assert_false(host_uses_rdma(fleet.facts));
    assert_finding_count(0);
    add_port(EVERY_HOST, 4, LINK_ROCE, 200);
    check_fleet();
    assert_chosen(0, FACT_CHOSEN_HCAS, "=mlx5_4:1");
    assert_finding_count(0);
    add_port(EVERY_HOST, 4, LINK_OTHER, 400);
    set(EVERY_HOST, "/opt/libnccl-net.so", "nccl/plugin");
    check_fleet();
    assert_finding_count(0);
}

static void infiniband_is_not_given_up_for_the_front_end(UNUSED void **state)
{
    fleet_start(1, 8);
    add_port(0, 0, LINK_INFINIBAND, 100);
    add_port(0, 1, LINK_ROCE, 200);
    discover();
    assert_chosen(0, FACT_CHOSEN_HCAS, "=mlx5_1:1");
    fleet.facts->ssh_address = xstrdup("10.1.0.1");
    add_port(0, 2, LINK_ROCE, 100);
    discover();
    assert_chosen(0, FACT_CHOSEN_HCAS, "=mlx5_0:1");
    *fleet.facts->ssh_address = '\0';
    set(0, "", "rdma/mlx5_1/port/1/gid/3");
    set(0, "", "rdma/mlx5_2/port/1/gid/3");
    discover();
    assert_chosen(0, FACT_CHOSEN_HCAS, "=mlx5_0:1");
}

static void peermem_is_wanted_only_where_it_would_help(UNUSED void **state)
{
    fleet_start(4, 2);
    add_ports(1, LINK_INFINIBAND, 200);
    set(EVERY_HOST, "0", "peermem/nvidia_peermem");
    set(EVERY_HOST, "0", "gpu/1/dmabuf");
    set(1, "1", "gpu/1/dmabuf");
    set(2, "NVIDIA GeForce RTX 4090", "gpu/0/name");
    add_port(3, 0, LINK_OTHER, 100);
    set(3, "/opt/libnccl-net.so", "nccl/plugin");
    for (size_t host = 0; host < 4; host++)
        assert_int_equal(rdma_wanted_peermem(&fleet.facts[host]) != NULL, host == 0);
}

static void the_user_wins(UNUSED void **state)
{
    fleet_start(3, 8);
    add_ports(2, LINK_ROCE, 200);
    set(EVERY_HOST, "2.20.5", "nccl/version");
    set(0, "=mlx5_1", "env/NCCL_IB_HCA");
    set(1, "1", "env/NCCL_IB_GID_INDEX");
    set(2, "1", "env/NCCL_IB_DISABLE");
    discover();
    assert_chosen(0, FACT_CHOSEN_HCAS, "none");
    assert_chosen(0, FACT_CHOSEN_GID, "3");
    assert_chosen(1, FACT_CHOSEN_HCAS, "=mlx5_0:1,mlx5_1:1");
    assert_chosen(1, FACT_CHOSEN_GID, "none");
    assert_chosen(2, FACT_CHOSEN_HCAS, "none");
    assert_false(host_uses_rdma(&fleet.facts[2]));
    set(2, "true", "env/NCCL_IB_DISABLE");
    assert_true(host_uses_rdma(&fleet.facts[2]));
}

static void a_gid_index_is_chosen_only_where_needed(UNUSED void **state)
{
    fleet_start(3, 8);
    add_ports(1, LINK_ROCE, 200);
    set(0, "2.21.5", "nccl/version");
    set(1, "2.20.5", "nccl/version");
    set(2, "fd00::3", "rdma/mlx5_0/port/1/gid/3/address");
    discover();
    assert_chosen(0, FACT_CHOSEN_GID, "none");
    assert_chosen(1, FACT_CHOSEN_GID, "3");
    assert_chosen(2, FACT_CHOSEN_GID, "3");
}

static void each_gpu_has_its_nearest_port(UNUSED void **state)
{
    fleet_start(1, 4);
    add_ports(4, LINK_INFINIBAND, 200);
    struct rdma_ports ports = rdma_ports_used(fleet.facts);
    assert_string_equal(rdma_nearest_port(fleet.facts, &ports, 2)->device, "mlx5_2");
    free(ports.items);
    add_pci(4, "16");
    set(0, "=mlx5_0,mlx5_3", "env/NCCL_IB_HCA");
    ports = rdma_ports_used(fleet.facts);
    assert_string_equal(rdma_nearest_port(fleet.facts, &ports, 1)->device, "mlx5_0");
    assert_string_equal(rdma_nearest_port(fleet.facts, &ports, 2)->device, "mlx5_3");
    free(ports.items);
    assert_null(rdma_nearest_port(fleet.facts, &(struct rdma_ports){0}, 0));
}

int run_discovery_tests(void)
{
    const struct CMUnitTest tests[] = {
        FLEET_TEST(lists_match_as_in_nccl),
        FLEET_TEST(side_ports_are_left_out),
        FLEET_TEST(a_storage_port_is_told_by_its_place_on_the_bus),
        FLEET_TEST(a_storage_port_does_not_stand_in_for_a_lost_adapter),
        FLEET_TEST(the_rail_of_a_hidden_gpu_is_no_storage_port),
        FLEET_TEST(the_nvswitches_own_ports_are_never_used),
        FLEET_TEST(infiniband_is_not_given_up_for_the_front_end),
        FLEET_TEST(peermem_is_wanted_only_where_it_would_help),
        FLEET_TEST(the_user_wins),
        FLEET_TEST(a_gid_index_is_chosen_only_where_needed),
        FLEET_TEST(each_gpu_has_its_nearest_port),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
