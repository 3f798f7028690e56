/* Text that could be read, but not as its writer meant; and its lookalikes, which must be read. */
#include "fixture.h"
#include "scratch.h"

#define ENV "[cluster]\nhosts = a\n[env]\n"
#define FROM_FILE "[cluster]\nhosts = @hosts"

static void assert_host_count(const char *text, size_t count)
{
    struct cluster *cluster = parse(text);
    assert_int_equal(cluster->host_count, count);
    cluster_destroy(cluster);
}

static void refuses_what_only_a_shell_would_read(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"NCCL_DEBUG=INFO NCCL_IB_DISABLE=1", "\"NCCL_DEBUG\" and \"NCCL_IB_DISABLE\""},
        {"NCCL_DEBUG = INFO NCCL_IB_DISABLE = 1", "several variables"},
        {"NCCL_DEBUG: INFO\tFOO=1", "several variables"},
        {"NCCL_DEBUG=INFO;NCCL_IB_DISABLE=1", "several variables"},
        {"NCCL_DEBUG_SUBSYS = INIT,NET,NCCL_IB_DISABLE=1", "several variables"},
        {"NCCL_IB_HCA = =mlx5_0 UCX_TLS=rc", "several variables"},
        {"A=\"x y\" b=2", "several variables"},
        {"NCCL_ALGO= NCCL_PROTO=LL", "several variables"},
        {"A = 1 && export b=2", "several variables"},
        {"NCCL_DEBUG=INFO python train.py", "more words"},
        {"A=1 \\", "ends in \"\\\""},
        {"NCCL_SOCKET_IFNAME=eth0;", "ends in \";\""},
        {"NCCL_SOCKET_IFNAME=$(ip -o route)", "a command"},
        {"export A=\"`id`\"", "a command"},
        {"export PATH=/cuda/bin${PATH:+:${PATH}}", "${...}"},
        {"LD_LIBRARY_PATH = /opt/lib:~/lib", "write $HOME"},
        {"PATH = \"$PATH\":/opt/bin", "quotes that would stay"},
        {"PATH = /opt/bin:\"$PATH\"", "quotes that would stay"},
        {"unset A B", "not a variable's name"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *text = xformat(ENV "%s", cases[i][0]);
        assert_refused(text, 4, cases[i][1]);
    }
}

static void keeps_values_that_only_look_so(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"A=\"1 NCCL_DEBUG=INFO\"", "A=1 NCCL_DEBUG=INFO"},
        {"XLA_FLAGS=--a=1 --b=2", "XLA_FLAGS=--a=1 --b=2"},
        {"MAKEFLAGS = -j8 V=1", "MAKEFLAGS=-j8 V=1"},
        {"DSN=UID=a;PWD=b;", "DSN=UID=a;PWD=b;"},
        {"NCCL_ALGO=ring;allreduce:tree", "NCCL_ALGO=ring;allreduce:tree"},
        {"NCCL_TOPO_FILE=/my files/t.xml", "NCCL_TOPO_FILE=/my files/t.xml"},
        {"export PATH=\"/a b:${PATH}\"", "PATH=/a b:${PATH}"},
        {"export A='$(id) ~/'", "A=$(id) ~/"},
        {"export A=$$(id)", "A=$$(id)"},
        {"unset = 1", "unset=1"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *text = xformat(ENV "%s", cases[i][0]);
        struct cluster *cluster = parse(text);
        assert_and_free(describe_variables(cluster, 0, NULL), cases[i][1]);
        cluster_destroy(cluster);
    }
}

static void names_the_range_that_was_meant(void **state)
{
    static const char *const cases[][2] = {
        {"gpu01-gpu04", "gpu[01-04]"},
        {"GPU12-gpu8", "GPU[8-12]"},
        {"me@gpu-1-gpu-4", "gpu-[1-4]"},
        {"gpu01-gpu04.lan", "gpu[01-04].lan"},
        {"gpu01.lan-gpu04.lan", "gpu[01-04].lan"},
        {"ip-10-0-0-1-ip-10-0-0-4", "ip-10-0-0-[1-4]"},
        {"gpu01..gpu04", "gpu[01-04]"},
        {"gpu01..04", "gpu[01-04]"},
        {"gpu01-04", "gpu[01-04]"},
        {"10.0.0.1-4", "10.0.0.[1-4]"},
        {"10.0.0.1-10.0.0.14", "10.0.0.[1-14]"},
        {"10.0.0.250-10.0.1.4", "needs brackets"},
    };
    struct cluster *cluster = parse("[cluster]\nhosts = gpu[01-04]");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *text = xformat("[cluster]\nhosts = %s", cases[i][0]);
        assert_refused(text, 2, cases[i][1]);
        free(write_scratch(state, "hosts", cases[i][0]));
        assert_refused(FROM_FILE, 2, cases[i][1]);
        struct error error;
        assert_int_equal(cluster_select(cluster, NULL, cases[i][0], &error), -1);
        assert_contains(error.text, cases[i][1]);
    }
    cluster_destroy(cluster);
    assert_refused("[cluster]\nhosts = a\n  b, n1-n4", 3, "n[1-4]");
    assert_refused("[cluster]\nhosts = gpu01 to gpu04", 2, "makes no range");
    assert_refused("[cluster]\nhosts = gpu01:8,gpu02:8", 2, "a port or slots");
    assert_refused("[cluster]\nhosts = nodes.txt", 2, "put \"@\" before it");
}

static void keeps_real_names(UNUSED void **state)
{
    static const char *const names[] = {
        "ip-10-0-0-1",   "rack1-gpu04", "compute-0-1", "10-0-10-1.example.net",  "h100-101",
        "a100-2",        "gpu01-ib0",   "gpu1-gpu1",   "10.0.0.1-a.example.net", "fd00::8",
        "gpu01-gpu[04]", "gpu01-[04]",
    };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        AUTO_FREE char *text = xformat("[cluster]\nhosts = %s", names[i]);
        assert_host_count(text, 1);
    }
    assert_host_count("[cluster]\nhosts = r1-2 r1-3\n[group g]\nhosts = r1-3", 2);
    struct cluster *cluster = parse("[cluster]\nhosts = n1-n[2-3]");
    assert_int_equal(cluster_select(cluster, "n1-n3", NULL, &(struct error){0}), 0);
    assert_true(!cluster->hosts[0].selected && cluster->hosts[1].selected);
    cluster_destroy(cluster);
}

static void tells_a_table_from_a_list(void **state)
{
    static const char *const tables[][2] = {
        {"gpu01 10.0.0.1", "two columns"},
        {"gpu01,10.0.0.1\ngpu02,10.0.0.2", "two columns"},
        {"gpu01\tfd00::1", "two columns"},
        {"gpu01.lan gpu01", "two columns"},
        {"gpu01 ubuntu\ngpu02 ubuntu", "two columns"},
        {"10.0.0.1 10.1.0.1\n10.0.0.2 10.1.0.2", "two columns"},
        {"hostname\ngpu01", "hosts:1: \"hostname\" looks like a header row"},
        {"Name,IP\ngpu01,10.0.0.1", "header row"},
        {"# exported\nPrivateIpAddress\n10.0.0.1", "header row"},
        {"GPU nodes\ngpu01", "header row"},
        {"NODELIST\ngpu[01-04]", "header row"},
    };
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        free(write_scratch(state, "hosts", tables[i][0]));
        assert_refused(FROM_FILE, 2, tables[i][1]);
    }
    static const char *const lists[] = {
        "master\nworker1\nworker2\nhostel", "gpu9 gpu10\ngpu11,gpu12",
        "# all\nant bee cat dog\n",         "10.0.0.1 10.0.0.2\n10.1.0.1 10.1.0.2",
        "server slots=8\nr1-2\ngpu[1,2]",
    };
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        free(write_scratch(state, "hosts", lists[i]));
        assert_host_count(FROM_FILE, 4);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(refuses_what_only_a_shell_would_read),
        cmocka_unit_test(keeps_values_that_only_look_so),
        scratch_test(names_the_range_that_was_meant),
        cmocka_unit_test(keeps_real_names),
        scratch_test(tells_a_table_from_a_list),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
