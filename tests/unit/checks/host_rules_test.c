#include <stdlib.h>

#include "../config/fixture.h"
#include "checks/checks.h"
#include "common/text.h"
#include "expected_findings.h"
#include "hardware/interfaces.h"
#include "hardware/settings.h"

#define HEALTHY "shm/writable 1|shm/size 8e9|shm/free 8e9|net/eth0/mtu 1500|nccl/plugin none"
#define GPUS "gpus 8|"

enum {
    HOSTS = 3
};

/* `ini` continues a cluster file of the hosts a, b and c. Facts are "PATH VALUE|PATH VALUE". */
struct example {
    const char *ini;
    const char *facts_of_b;
    const char *expected; /* "SEVERITY ID[HOSTS]" for each finding */
    const char *words;    /* in a message or a fix */
};

static void state_all(struct facts *facts, const char *text)
{
    struct string_list pairs = {0};
    text_split(text, "|", &pairs);
    for (size_t i = 0; i < pairs.count; i++) {
        char *value = pairs.items[i];
        const char *path = strsep(&value, " ");
        if (strcmp(path, "gpus") == 0)
            facts->has_gpu = (facts->usable_gpus = (int)strtol(value, NULL, 10));
        else
            fact_set(facts, path, value ? value : "");
    }
    string_list_release(&pairs);
}

static struct facts healthy_host(uint32_t number)
{
    struct facts facts = {0};
    *APPEND(facts.addresses, facts.address_count) = (struct address){"lo", "", 0x7f000001, 8, 0};
    *APPEND(facts.addresses, facts.address_count) =
        (struct address){"eth0", "", 0x0a000001 + number, 24, 0};
    *APPEND(facts.addresses, facts.address_count) =
        (struct address){"eth10", "", 0x0a010001 + number, 24, 0};
    *APPEND(facts.addresses, facts.address_count) =
        (struct address){"docker0", "", 0xac110001, 16, 0};
    state_all(&facts,
              HEALTHY "|net/eth10/mtu 9000|net/eth0/kind physical|net/eth0/megabits 100000");
    return facts;
}

static void try_example(const struct example *example)
{
    char *text = xformat("[run big]\n[cluster]\nhosts = a, b, c\n%s\n", example->ini);
    struct cluster *cluster = parse(text);
    struct facts facts[HOSTS];
    struct checked_host hosts[HOSTS];
    struct findings findings = {0};
    for (uint32_t i = 0; i < HOSTS; i++) {
        facts[i] = healthy_host(i);
        hosts[i] = (struct checked_host){cluster->hosts[i].name, &cluster->hosts[i], &facts[i],
                                         .interface = "eth0"};
    }
    state_all(&facts[1], example->facts_of_b);
    check_hosts(&(struct check){cluster, hosts, HOSTS, .findings = &findings});
    findings_rank(&findings);
    assert_findings(&findings, example->expected, example->words);
    for (size_t i = 0; i < HOSTS; i++)
        facts_release(&facts[i]);
    findings_release(&findings);
    cluster_destroy(cluster);
    free(text);
}

#define TRY(...)                                                                                   \
    do {                                                                                           \
        static const struct example examples[] = {__VA_ARGS__};                                    \
        for (size_t i = 0; i < COUNT_OF(examples); i++)                                            \
            try_example(&examples[i]);                                                             \
    } while (0)

static void sound_settings_get_no_finding(UNUSED void **state)
{
    TRY({"", "", "", ""},
        {"",
         GPUS "env/NCCL_DEBUG info|env/NCCL_BUFFSIZE 0x400000|env/NCCL_IB_GID_INDEX -1|"
              "env/NCCL_ALGO ^Tree,PAT;allreduce:nvls|env/NCCL_PROTO|env/NCCL_P2P_LEVEL 2|"
              "env/NCCL_NET_GDR_LEVEL PHB|env/NCCL_DEBUG_SUBSYS ^INIT,net|env/NCCL_NET Socket|"
              "env/NCCL_TESTS_SPLIT MOD 8|env/NCCL_VERSION 2.1|env/NCCL_BLOCKING_WAIT 1",
         "", ""},
        {"[mpi]\nargs = -bind-to socket -map-by slot:nooversubscribe -mca btl ^openib "
         "-mca btl_tcp_if_include 10.0.0.0/24 --map-by ppr:1:node",
         "", "", ""});
}

static void unknown_names_get_the_nearest(UNUSED void **state)
{
    TRY({"", "env/NCCL_SOCKET_IFNAMES eth0", "warning env-unknown[b]", "mean NCCL_SOCKET_IFNAME?"},
        {"", "env/NCCL_GDR_READ 1", "warning env-unknown[b]", "write NCCL_NET_GDR_READ"},
        {"", "env/nccl_debug INFO", "warning env-unknown[b]", "mean NCCL_DEBUG?"},
        {"[env c]\nNCLL_DEBUG = INFO", "", "warning env-unknown[c]", "mean NCCL_DEBUG?"},
        {"[env run big]\nNCCL_PROT = LL", "", "warning env-unknown[abc]", "in [env run big]"},
        {"", "nccl/version 2.18.1+cuda12.1|nccl/variables NCCL_DEBUG|env/NCCL_RAS_ENABLE 0",
         "warning env-unknown[b]", "NCCL 2.18.1 does not read NCCL_RAS_ENABLE"},
        {"", "profile/NCCL_DEBUG /etc/profile", "warning env-unreached[b]", "/etc/profile"},
        {"", "profile/NCCL_DEBUG ~/.bashrc|env/NCCL_DEBUG INFO", "", ""});
}

static void misread_values_say_what_nccl_makes_of_them(UNUSED void **state)
{
    TRY({"", "env/NCCL_IB_DISABLE true", "warning env-invalid[b]", "as 0; write 1"},
        {"", "env/NCCL_BUFFSIZE 4M", "warning env-invalid[b]", "as 4; write 4194304"},
        {"", "env/NCCL_IB_TC 010", "warning env-invalid[b]", "as 8; write 10"},
        {"", "env/NCCL_IB_TIMEOUT 99999999999999999999", "warning env-invalid[b]", "too large"},
        {"", "env/NCCL_DEBUG 1", "warning env-invalid[b]", "It takes VERSION, WARN"},
        {"", "env/NCCL_P2P_LEVEL nvl", "warning env-invalid[b]", "mean NVL?"},
        {"", "env/NCCL_DEBUG_SUBSYS INIT,NETT", "warning env-invalid[b]", "\"NETT\""},
        {"", "env/NCCL_ALGO Rings", "warning env-invalid[b]", "mean Ring?"},
        {"", GPUS "env/NCCL_ALGO Rings", "error env-invalid[b]", "rejects \"Rings\""},
        {"", GPUS "env/NCCL_PROTO LL;Simple", "error env-invalid[b]", "commas"},
        {"", GPUS "env/NCCL_ALGO all_reduce:Ring", "error env-invalid[b]", "mean AllReduce?"},
        {"", GPUS "nccl/version 2.21.5|env/NCCL_ALGO Rings", "warning env-invalid[b]", "ignores"},
        {"", "nccl/version 2.21.5|env/NCCL_ALGO allreduce:Ring", "warning env-invalid[b]", "2.24"},
        {"[env run big]\nNCCL_ALGO = Ring", GPUS "env/NCCL_ALGO Rings", "warning env-invalid[b]",
         ""},
        {"[env run big]\nNCCL_NET = gIB", GPUS, "warning env-invalid[abc]", "no such network"},
        {"", GPUS "env/NCCL_NET RoCE", "error env-invalid[b]", "no such network"});
}

#define CONF "nccl/conf/0/path /etc/nccl.conf|nccl/conf/0/line/3 "
#define FLAWED "warning env-invalid[b], warning drift[b]"

static void lines_of_a_file_are_read_as_nccl_reads_them(UNUSED void **state)
{
    TRY({"", CONF "\"NCCL_SOCKET_IFNAME==eth0\"", "warning drift[b]",
         "2 other hosts: it sets NCCL_SOCKET_IFNAME==eth0"},
        {"", "nccl/conf/0/path /etc/nccl.conf", "", ""},
        {"", CONF "\"export NCCL_DEBUG=INFO\"", FLAWED,
         "name: /etc/nccl.conf:3 has `export NCCL_DEBUG=INFO`; write NCCL_DEBUG=INFO\n"},
        {"", CONF "\"NCCL_DEBUG = INFO\"", FLAWED,
         "name: /etc/nccl.conf:3 has `NCCL_DEBUG = INFO`; write NCCL_DEBUG=INFO\n"},
        {"", CONF "\" NCCL_DEBUG=INFO\"", FLAWED,
         "name: /etc/nccl.conf:3 has ` NCCL_DEBUG=INFO`; write NCCL_DEBUG=INFO\n"},
        {"", CONF "\"NCCL_DEBUG INFO\"", FLAWED,
         "\"=\": /etc/nccl.conf:3 has `NCCL_DEBUG INFO`; write NCCL_DEBUG=INFO\n"},
        {"", CONF "\"NCCL_DEBUG='INFO'\"", FLAWED,
         "value: /etc/nccl.conf:3 has `NCCL_DEBUG='INFO'`; write NCCL_DEBUG=INFO\n"},
        {"", CONF "\"NCCL_DEBUG=INFO # why\"", FLAWED,
         "value: /etc/nccl.conf:3 has `NCCL_DEBUG=INFO # why`; write NCCL_DEBUG=INFO\n"},
        {"", CONF "\"NCCL_DEBUG=INFO\\r\"", FLAWED, "Windows"},
        {"", CONF "\"NCCL_DEBUG=INFO\"|nccl/conf/0/line/4 \"NCCL_DEBUG=WARN\"", FLAWED,
         "/etc/nccl.conf:4 has"});
}

static void assert_selects(const char *setting, const char *expected)
{
    struct facts facts = healthy_host(0);
    state_all(&facts, "net/ib0/ipv6 1|net/ib0/up 1|net/ib1/ipv6 1|net/ib1/up 0");
    struct string_list names = nccl_interfaces(&facts, setting);
    assert_and_free(string_list_join(&names, " "), expected);
    string_list_release(&names);
    facts_release(&facts);
}

static void interfaces_are_selected_by_nccls_rules(UNUSED void **state)
{
    assert_selects("eth1", "eth10");
    assert_selects("=eth1", "");
    assert_selects("docker,eth", "eth0 eth10 docker0");
    assert_selects("^docker", "lo eth0 eth10 ib0");
    assert_selects("^=lo,eth,docker0", "eth0 eth10 ib0");
    assert_selects("ib", "ib0");
}

static void named_interfaces_must_exist_and_agree(UNUSED void **state)
{
    TRY({"", "env/NCCL_SOCKET_IFNAME bond0", "warning interface-missing[b]", "IFNAME==eth0"},
        {"", GPUS "env/NCCL_SOCKET_IFNAME bond0", "error interface-missing[b]", "it has: lo, eth0"},
        {"[env run big]\nNCCL_SOCKET_IFNAME = =eth", "", "warning interface-missing[abc]",
         "run big"},
        {"[env run big]\nNCCL_SOCKET_IFNAME = eth0", GPUS "env/NCCL_SOCKET_IFNAME bond0",
         "warning interface-missing[b]", ""},
        {"", "env/NCCL_SOCKET_IFNAME eth0,docker", "warning network-blocked[b]", "selects docker0"},
        {"[mpi]\nargs = -mca btl_tcp_if_include ens5", "", "error interface-missing[abc]", "ens5"},
        {"", "env/OMPI_MCA_btl_tcp_if_include 10.5.0.0/16", "error interface-missing[b]", "10.5"},
        {"", "net/eth0/mtu 9000", "warning mtu-mismatch[b]", "set dev eth0 mtu 1500"},
        {"", "net/eth10/mtu 1500", "", ""},
        {"[env run big]\nNCCL_SOCKET_IFNAME = eth10", "net/eth10/mtu 1500",
         "warning mtu-mismatch[b]", "set dev eth10 mtu 9000"});
}

static void a_slow_link_is_named_where_it_carries_the_data(UNUSED void **state)
{
    TRY({"", "net/eth0/megabits 25000", "warning link-slow[b]",
         "25 Gb/s, and its peers at 100 Gb/s"},
        {"", "net/eth0/megabits 200000", "", ""},
        {"", "net/eth0/megabits 50000|net/eth0/kind bond", "warning link-slow[b]", "50 Gb/s"},
        {"", "net/eth0/megabits 40000|system/virtual 1", "", ""},
        {"", "net/eth0/megabits 10000|net/eth0/kind veth", "", ""},
        {"",
         "net/eth0/megabits 1000|rdma/mlx5_0/port/1/state ACTIVE|rdma/mlx5_0/port/1/link_layer "
         "InfiniBand",
         "", ""});
}

static void a_hosts_name_for_its_interface_stays_a_name(UNUSED void **state)
{
    assert_and_free(interface_command("a;reboot", "mtu %d", 1500),
                    "sudo ip link set dev 'a;reboot' mtu 1500");
}

static void the_guides_options_for_mpirun_are_named(UNUSED void **state)
{
    TRY({"[mpi]\nargs = --oversubscribe", "", "warning mpi-slots[]", "hide a wrong count"},
        {"[mpi]\nargs = --map-by node:OVERSUBSCRIBE", "", "warning mpi-slots[]", "OVERSUBSCRIBE"},
        {"", "env/OMPI_MCA_rmaps_base_oversubscribe 1", "warning mpi-slots[b]", "rmaps"},
        {"", "env/OMPI_MCA_rmaps_base_oversubscribe 0", "", ""},
        {"[mpi]\nargs = --mca plm_rsh_agent ssh", "", "error env-invalid[]", "plm_rsh_agent"},
        {"[mpi]\nargs = --map-by ppr:8:node", GPUS, "error mpi-slots[ac]", "has 1 slot;"},
        {"[mpi]\nargs = -mca plm_rsh_args '-o StrictHostKeyChecking=no'", "",
         "warning ssh-host-key[]", "[mpi] args"},
        {"", "env/OMPI_MCA_plm_rsh_args -o StrictHostKeyChecking=no", "warning ssh-host-key[b]",
         ""},
        {"", "env/OMPI_MCA_plm_rsh_args -o StrictHostKeyChecking=yes", "", ""});
}

static void severity_follows_consequence(UNUSED void **state)
{
    TRY({"", "shm/size 67108864|shm/free 67108864", "warning shm-small[b]", "only 64 MiB"},
        {"", GPUS "shm/size 67108864|shm/free 67108864", "error shm-small[b]", "1 GiB"},
        {"", GPUS "nccl/version 2.26.5|shm/size 67108864|shm/free 0", "warning shm-small[b]", ""},
        {"", GPUS "gpu/0/peer/1 nvlink|shm/size 67108864|shm/free 67108864", "warning shm-small[b]",
         ""},
        {"slots = 2", GPUS "shm/size 67108864|shm/free 67108864", "warning shm-small[b]", ""},
        {"", "shm/free 1048576", "warning shm-small[b]", "only 1 MiB free"},
        {"", "shm/writable 0", "warning shm-small[b]", "not writable"},
        {"", "shm/writable", "unknown shm-small[b]", ""},
        {"", "limits/stack unlimited|system/remove_ipc yes|limits/files unlimited", "", ""},
        {"", GPUS "limits/stack unlimited", "warning stack-limit[b]", "2 MB"},
        {"", GPUS "limits/stack unlimited|nccl/version 2.28.3", "", ""},
        {"", GPUS "system/remove_ipc yes", "note remove-ipc[b]", "enable-linger"},
        {"slots = 128", "limits/files 1024", "warning files-limit[b]", "384 ranks"},
        {"", "nccl/plugin /opt/libnccl-net.so", "warning plugin-mismatch[b]", "none on 2 other"});
}

/* "USER vital" for each, where both hosts have GPUs and NCCL_SOCKET_IFNAME=lo. */
static void assert_networks(const char *sections, const char *expected)
{
    char *text = xformat("[cluster]\nhosts = a, b\n%s\n", sections);
    struct cluster *cluster = parse(text);
    struct facts facts[] = {healthy_host(0), healthy_host(1)};
    struct checked_host hosts[COUNT_OF(facts)];
    for (size_t i = 0; i < COUNT_OF(facts); i++) {
        state_all(&facts[i], GPUS "env/NCCL_SOCKET_IFNAME lo");
        hosts[i] = (struct checked_host){cluster->hosts[i].name, &cluster->hosts[i], &facts[i],
                                         .interface = "eth0"};
    }
    size_t count;
    struct buffer shown = {0};
    struct named_network *networks =
        named_networks(&(struct check){cluster, hosts, COUNT_OF(hosts), .findings = NULL}, &count);
    for (size_t i = 0; i < count; i++)
        buffer_printf(&shown, "%s%s", networks[i].user, networks[i].is_vital ? " vital" : "");
    assert_and_free(buffer_take(&shown), expected);
    named_networks_free(networks, count);
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        facts_release(&facts[i]);
    cluster_destroy(cluster);
    free(text);
}

static void a_network_is_vital_only_where_a_run_crosses_it(UNUSED void **state)
{
    assert_networks("", "NCCL_SOCKET_IFNAME vital");
    assert_networks("[run one]\neach_host = yes", "NCCL_SOCKET_IFNAME");
    assert_networks("[run one]\nhosts = b", "NCCL_SOCKET_IFNAME");
    assert_networks("[run one]\n[env run one]\nNCCL_SOCKET_IFNAME = eth0", "NCCL_SOCKET_IFNAME");
    assert_networks("[mpi]\nargs = -mca btl_tcp_if_include lo,eth0", "NCCL_SOCKET_IFNAME vital");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sound_settings_get_no_finding),
        cmocka_unit_test(unknown_names_get_the_nearest),
        cmocka_unit_test(misread_values_say_what_nccl_makes_of_them),
        cmocka_unit_test(lines_of_a_file_are_read_as_nccl_reads_them),
        cmocka_unit_test(interfaces_are_selected_by_nccls_rules),
        cmocka_unit_test(named_interfaces_must_exist_and_agree),
        cmocka_unit_test(a_network_is_vital_only_where_a_run_crosses_it),
        cmocka_unit_test(a_slow_link_is_named_where_it_carries_the_data),
        cmocka_unit_test(a_hosts_name_for_its_interface_stays_a_name),
        cmocka_unit_test(the_guides_options_for_mpirun_are_named),
        cmocka_unit_test(severity_follows_consequence),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
