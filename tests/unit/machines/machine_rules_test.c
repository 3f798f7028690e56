/* The edges of the rules on machines. tests/machines has whole ones. */
#include "../rdma/fleet.h"
#include "hardware/roles.h"
#include "hardware/xids.h"
#include "plan/environment.h"
#include "plan/plan.h"

static enum xid_need need_of(int code)
{
    fact_forget(fleet.facts, "xid");
    set(0, "60", "xid/0000:1b:00.0/%d", code);
    AUTO(xids) xids = xids_logged(fleet.facts, 3600);
    assert_int_equal(xids.count, 1);
    return xids.items->need;
}

static void xids_need_what_nvidias_catalogue_says(UNUSED void **state)
{
    static const int grave[] = {46,  48,  62,  64,  79,  95,  109, 110,
                                119, 120, 136, 140, 143, 155, 156, 158};
    fleet_start(1, 1);
    for (size_t i = 0; i < COUNT_OF(grave); i++)
        assert_true(need_of(grave[i]) >= XID_RESET);
    assert_int_equal(need_of(74), XID_WATCH);
    assert_int_equal(need_of(63) | need_of(92) | need_of(94), XID_NOTHING);
    for (int code = 144; code <= 150; code++) {
        set(0, "7200", "xid_fatal/0000:1b:00.0/%d", code);
        assert_int_equal(need_of(code), XID_NOTHING);
        set(0, "600", "xid_fatal/0000:1b:00.0/%d", code);
        assert_int_equal(need_of(code), XID_RESET);
    }
    set(0, "Node Reboot Required", "xid_recovery/0000:1b:00.0");
    assert_int_equal(need_of(154), XID_REBOOT);
    set(0, "None", "xid_recovery/0000:1b:00.0");
    set(0, "60", "xid/0000:1b:00.0/31");
    AUTO(xids) none = xids_logged(fleet.facts, 3600);
    assert_int_equal(none.count, 0);
}

static void check_gpus_afresh(void)
{
    findings_release(&fleet.findings);
    check_gpus(&fleet.check);
}

static void an_xid_is_an_error_until_something_shows_a_reset(UNUSED void **state)
{
    fleet_start(1, 2);
    add_pci(3, "32");
    fact_forget(fleet.facts, "gpu/2");
    set(0, "2", "driver/gpus");
    set(0, "60", "xid/0000:03:00.0/119");
    check_gpus_afresh();
    assert_found("gpu-errors", SEVERITY_ERROR, "gpu01", "Xid 119");
    set(0, "none", "gpu/0/recovery");
    check_gpus_afresh();
    assert_found("gpu-errors", SEVERITY_WARNING, "gpu01", "Xid 119");
    /* The third GPU is another job's, unless one of ours is lost. */
    fact_forget(fleet.facts, "xid");
    set(0, "nvidia", "pci/0000:23:00.0/driver");
    set(0, "60", "xid/0000:23:00.0/79");
    check_gpus_afresh();
    assert_finding_count(0);
    fact_forget(fleet.facts, "gpu/1/pci");
    check_gpus_afresh();
    assert_found("gpu-errors", SEVERITY_ERROR, "gpu01", "Xid 79");
}

static void assert_rails(const char *expected)
{
    AUTO(port_roles) roles = port_roles_of(fleet.facts);
    AUTO_FREE char *list = ports_list(&roles.rails);
    assert_string_equal(list, expected);
}

/* mlx5_NUMBER, as a further function of the card beside that GPU. */
static void add_function(int number, int gpu, enum link_layer layer, int gigabits)
{
    AUTO_FREE char *address = xformat("0000:%d4:00.%d", gpu, number);
    add_port(EVERY_HOST, number, layer, gigabits);
    set(EVERY_HOST, address, "rdma/mlx5_%d/pci", number);
    set(EVERY_HOST, fact_text(fleet.facts, "pci/0000:%d4:00.0/path", gpu), "pci/%s/path", address);
}

static void second_ports_are_spares_unless_most_are_cabled(UNUSED void **state)
{
    fleet_start(2, 3);
    add_ports(3, LINK_INFINIBAND, 200);
    add_pci(3, "32");
    for (int gpu = 0; gpu < 3; gpu++) {
        add_function(3 + gpu, gpu, LINK_INFINIBAND, 200);
        set(EVERY_HOST, "DOWN", "rdma/mlx5_%d/port/1/state", 3 + gpu);
    }
    assert_rails("=mlx5_0:1,mlx5_1:1,mlx5_2:1");
    check_fleet();
    assert_finding_count(0);
    set(EVERY_HOST, "ACTIVE", "rdma/mlx5_3/port/1/state");
    set(EVERY_HOST, "ACTIVE", "rdma/mlx5_4/port/1/state");
    check_fleet();
    assert_found("rdma-port-down", SEVERITY_ERROR, "gpu[01-02]", "mlx5_5 of GPU 2 is DOWN");
}

static void a_virtual_function_stands_in_only_for_a_parent_that_is_closed(UNUSED void **state)
{
    fleet_start(1, 1);
    add_ports(1, LINK_ROCE, 200);
    add_pci(1, "32");
    for (int number = 1; number <= 2; number++) {
        add_function(number, 0, LINK_ROCE, 200);
        set(0, "0000:04:00.0", "pci/0000:04:00.%d/parent", number);
    }
    assert_rails("=mlx5_0:1");
    set(0, "0", "rdma/mlx5_0/openable");
    assert_rails("=mlx5_1:1");
}

static void an_adapter_of_another_make_is_still_its_gpus(UNUSED void **state)
{
    fleet_start(1, 4);
    add_ports(4, LINK_INFINIBAND, 400);
    add_pci(4, "32");
    set(0, "MT_0000000970", "rdma/mlx5_2/board");
    assert_rails("=mlx5_0:1,mlx5_1:1,mlx5_2:1,mlx5_3:1");
}

static void a_machine_that_stands_alone_needs_no_cables(UNUSED void **state)
{
    for (size_t hosts = 1; hosts <= 2; hosts++) {
        fleet_start(hosts, 2);
        add_ports(2, LINK_INFINIBAND, 400);
        add_pci(2, "32");
        set(EVERY_HOST, "DOWN", "rdma/mlx5_0/port/1/state");
        set(EVERY_HOST, "DOWN", "rdma/mlx5_1/port/1/state");
        check_fleet();
        assert_finding_count(hosts - 1);
    }
    set(EVERY_HOST, "Socket", "env/NCCL_NET");
    fleet_describe("[env]\nNCCL_NET = Socket\n");
    check_fleet();
    assert_finding_count(0);
}

static void join(int host, const char *clique)
{
    set(host, "NVIDIA GB200", "gpu/0/name");
    set(host, "ready", "gpu/0/fabric");
    set(host, clique, "gpu/0/clique");
}

static void whole_racks_are_no_strays(UNUSED void **state)
{
    fleet_start(4, 1);
    for (int host = 0; host < 4; host++)
        join(host, host < 2 ? "aa.1" : "bb.1");
    check_gpus_afresh();
    assert_found("nvlink-clique", SEVERITY_NOTE, "", "2 NVLink cliques");
    assert_finding_count(1);
    join(2, "aa.1");
    check_gpus_afresh();
    assert_found("nvlink-clique", SEVERITY_ERROR, "gpu04", "another rack");
    join(3, "aa.1");
    set(1, "0", "env/NCCL_MNNVL_ENABLE");
    check_gpus_afresh();
    assert_found("nvlink-clique", SEVERITY_WARNING, "gpu02", "NCCL_MNNVL_ENABLE=0 keeps NCCL");
}

static void a_rings_settings_and_equal_nics_reach_the_ranks(UNUSED void **state)
{
    fleet_start(1, 1);
    const struct host_plan plan = {.nccl_interface = (char *)"ens1,ens2",
                                   .ring_settings =
                                       (char *)"NCCL_IB_MERGE_NICS=0 NCCL_NET_PLUGIN=none"};
    AUTO(environment) environment = {0};
    AUTO(string_list) variables = {0};
    string_list_add(&variables, "NCCL_NET_PLUGIN=mine");
    plan_environment(fleet.cluster, (struct planned_host){fleet.cluster->hosts, "/h", "/p", &plan},
                     NULL, &environment);
    environment_apply(&environment, &variables);
    assert_string_equal(variables_get(&variables, "NCCL_SOCKET_IFNAME"), "=ens1,ens2");
    assert_string_equal(variables_get(&variables, "NCCL_IB_MERGE_NICS"), "0");
    assert_string_equal(variables_get(&variables, "NCCL_NET_PLUGIN"), "mine");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FLEET_TEST(xids_need_what_nvidias_catalogue_says),
        FLEET_TEST(an_xid_is_an_error_until_something_shows_a_reset),
        FLEET_TEST(second_ports_are_spares_unless_most_are_cabled),
        FLEET_TEST(a_virtual_function_stands_in_only_for_a_parent_that_is_closed),
        FLEET_TEST(an_adapter_of_another_make_is_still_its_gpus),
        FLEET_TEST(a_machine_that_stands_alone_needs_no_cables),
        FLEET_TEST(whole_racks_are_no_strays),
        FLEET_TEST(a_rings_settings_and_equal_nics_reach_the_ranks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
