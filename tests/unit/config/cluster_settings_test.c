/* What each key means, and what its absence means. */
#include <stdlib.h>
#include <unistd.h>

#include "common/files.h"
#include "fixture.h"
#include "unit.h"

#define HOSTS "[cluster]\nhosts = n[1-3]\n"

/* Puts "test.ini" in the root folder and the home in a known place. */
static int fix_folders(UNUSED void **state)
{
    return chdir("/") || setenv("HOME", "/home/me/", 1);
}

static void only_hosts_is_required(UNUSED void **state)
{
    struct cluster *cluster = parse(HOSTS);
    assert_string_equal(cluster->name, "test");
    assert_string_equal(cluster->prefix, "~/nccl-orchestrate/test");
    assert_false(cluster->profile || cluster->is_lab || cluster->strict_host_keys);
    assert_true(cluster->timeout_seconds == 10);
    assert_int_equal(cluster->peer_keys, PEER_KEYS_FIRST);
    assert_false(cluster->mpi_home || cluster->nccl_home || cluster->password_env);
    assert_int_equal(cluster->run_count, 1);

    const struct run *run = &cluster->runs[0];
    assert_string_equal(run->name, "quick");
    assert_true(run->collective == COLLECTIVE_ALL_REDUCE && run->datatype == DATATYPE_FLOAT);
    assert_true(run->reduction == REDUCTION_SUM && run->backend == BACKEND_AUTO);
    assert_false(run->min_bytes || run->max_bytes || run->factor || run->iterations);
    assert_true(run->warmup == -1 && run->check && run->gpus_per_rank == 1);
    assert_true(run->timeout_seconds == 600);
    cluster_destroy(cluster);
}

static void reads_cluster_and_ssh_keys(UNUSED void **state)
{
    struct cluster *cluster =
        parse(HOSTS "name = a800\n[ssh]\nidentity = ~/.ssh/id\npassword_env = SECRET\n"
                    "host_keys = Strict\ntimeout = 500ms\npeer_keys = none\n"
                    "[cluster]\nprofile = yes\n");
    assert_string_equal(cluster->prefix, "~/nccl-orchestrate/a800");
    assert_string_equal(cluster->hosts[2].identity, "/home/me/.ssh/id");
    assert_string_equal(cluster->password_env, "SECRET");
    assert_true(cluster->profile && cluster->strict_host_keys);
    assert_true(cluster->timeout_seconds == 0.5);
    assert_int_equal(cluster->peer_keys, PEER_KEYS_NONE);
    cluster_destroy(cluster);
}

static void reads_run_keys(UNUSED void **state)
{
    struct cluster *cluster = parse(
        HOSTS "[group g]\nhosts = n[1-3]\n[run]\ncollective = ALLTOALL\ndatatype = half\nop = max\n"
              "backend = host\nmin_bytes = 1.5 kib\nmax_bytes = 8GB\nfactor = 4\niterations = 7\n"
              "warmup = 0\ncheck = off\ngpus_per_rank = 8\nmin_busbw = 0.25 GB/s\ntimeout = 1.5h\n"
              "each_host = true\nhosts = N3, g\n");
    const struct run *run = &cluster->runs[0];
    assert_string_equal(run->name, "default");
    assert_true(run->collective == COLLECTIVE_ALLTOALL && run->datatype == DATATYPE_HALF);
    assert_true(run->reduction == REDUCTION_MAX && run->backend == BACKEND_HOST);
    assert_int_equal(run->min_bytes, 1536);
    assert_int_equal(run->max_bytes, UINT64_C(8) << 30);
    assert_true(run->factor == 4 && run->iterations == 7 && run->warmup == 0);
    assert_true(!run->check && run->each_host && run->gpus_per_rank == 8);
    assert_true(run->min_busbw == 0.25 && run->timeout_seconds == 5400);
    assert_and_free(string_list_join(&run->hosts, " "), "n3 n1 n2");
    cluster_destroy(cluster);
}

static void keys_without_effect_are_noted(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {HOSTS "[run]\ncollective = reduce\nop = max\n[ssh]\nhost_keys = strict", ""},
        {HOSTS "[run]\ncollective = alltoall\nop = max",
         "test.ini:5: \"op\" has no effect on a collective that reduces nothing"},
        {"[ssh]\nhost_keys = accept-new\n[lab]\nhosts = 1",
         "test.ini:2: \"host_keys\" has no effect with [lab], which knows its hosts' keys"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct cluster *cluster = parse(cases[i][0]);
        assert_and_free(string_list_join(&cluster->idle_keys, "|"), cases[i][1]);
        cluster_destroy(cluster);
    }
}

static void artifacts_serve_programs_and_homes(UNUSED void **state)
{
    struct cluster *cluster =
        parse(HOSTS "[mpi]\nhome = tests\n[nccl]\nhome = ~/nccl//2.28/\n"
                    "[run r]\nprogram = tests/bin/perf\nargs = -b 8\n"
                    "[artifact Tests]\nsource = ./src/\nbuild = make ; cp a $OUT # all\n"
                    "build_host = N2\n");
    assert_string_equal(cluster->mpi_home, "Tests");
    assert_int_equal(cluster->mpi_home_line, 4);
    assert_string_equal(cluster->nccl_home, "~/nccl/2.28");
    assert_string_equal(cluster->runs[0].program, "Tests/bin/perf");
    assert_and_free(string_list_join(&cluster->runs[0].args, "|"), "-b|8");
    assert_string_equal(cluster->artifacts[0].source, "/src");
    assert_int_equal(cluster->artifacts[0].line, 11);
    assert_string_equal(cluster->artifacts[0].build, "make ; cp a $OUT # all");
    assert_string_equal(cluster->artifacts[0].build_host, "n2");
    cluster_destroy(cluster);
}

static struct cluster *parse_with(const char *start, const char *value)
{
    char *text = xformat(HOSTS "%s%s\n", start, value);
    struct cluster *cluster = parse(text);
    free(text);
    return cluster;
}

static void prefix_is_normalised(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"work", "~/work"}, {"./a/./b//", "~/a/b"}, {"/opt/my tools/", "/opt/my tools"},
        {"$HOME/x", "~/x"}, {"~/..x", "~/..x"},     {"-rf", "~/-rf"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct cluster *cluster = parse_with("prefix = ", cases[i][0]);
        assert_string_equal(cluster->prefix, cases[i][1]);
        cluster_destroy(cluster);
    }
}

static void args_split_as_in_a_shell(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"--bind-to   socket ; note", "--bind-to|socket"},
        {"-x 'a ; b' --y=\"c # d\"e", "-x|a ; b|--y=c # de"},
        {"a\\ b \"c\\\" ; \\d\" 'e\\' ''", "a b|c\" ; \\d|e\\|"},
        {"$HOME ~ * `id`", "$HOME|~|*|`id`"},
        {"\"-b 8 -e 1G\"", "-b|8|-e|1G"},
        {"", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct cluster *cluster = parse_with("[mpi]\nargs = ", cases[i][0]);
        assert_and_free(string_list_join(&cluster->mpi_args, "|"), cases[i][1]);
        cluster_destroy(cluster);
    }
}

static void variables_keep_their_text(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"A = =mlx5_1:1,mlx5_2:1", "A==mlx5_1:1,mlx5_2:1"},
        {"A = a;b#c # note", "A=a;b#c"},
        {"A=#1", "A=#1"},
        {"A = ; nothing", "A="},
        {"A = \" x ; y \" ; note", "A= x ; y "},
        {"A = it's ; that's a note", "A=it's"},
        {"A = \"a\" and \"b\"", "A=\"a\" and \"b\""},
        {"A = '\"'", "A=\""},
        {"A = `id` $(id) $$ ${B} \\n\\", "A=`id` $(id) $$ ${B} \\n\\"},
        {"A = x b=y", "A=x b=y"},
        {"export A=\"x B=y\";", "A=x B=y"},
        {"export = 1", "export=1"},
        {"A: b=c", "A=b=c"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct cluster *cluster = parse_with("[env]\n", cases[i][0]);
        assert_and_free(describe_variables(cluster, 0, NULL), cases[i][1]);
        cluster_destroy(cluster);
    }
}

static void odd_file_names_give_safe_names(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"a.b/my cluster (2).ini", "my-cluster-2"},
        {"-v1.2.ini", "v1.2"},
        {".hidden", "hidden"},
        {"\u96c6\u7fa4.ini", "cluster"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        struct cluster *cluster = cluster_parse(cases[i][0], HOSTS, strlen(HOSTS), &error);
        assert_string_equal(cluster ? cluster->name : error.text, cases[i][1]);
        cluster_destroy(cluster);
    }
}

static void relative_paths_start_at_the_file(UNUSED void **state)
{
    static const char text[] = HOSTS "[ssh]\nidentity = ../keys/id\n";
    struct error error;
    struct cluster *cluster =
        cluster_parse(SOURCE_DIR "/configs/roce-two-hosts.ini", text, strlen(text), &error);
    char *root = realpath(SOURCE_DIR, NULL);
    assert_and_free(xformat("%s/keys/id", root), cluster ? cluster->hosts[0].identity : error.text);
    free(root);
    cluster_destroy(cluster);
}

static void every_example_loads(UNUSED void **state)
{
    struct string_list names = {0};
    struct error error;
    assert_int_equal(folder_list(SOURCE_DIR "/configs", &names, &error), 0);
    assert_true(names.count >= 2);
    for (size_t i = 0; i < names.count; i++) {
        char *path = xformat(SOURCE_DIR "/configs/%s", names.items[i]);
        struct cluster *cluster = cluster_load(path, &error);
        if (!cluster)
            fail_msg("%s", error.text);
        cluster_destroy(cluster);
        free(path);
    }
    string_list_release(&names);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_hosts_is_required),
        cmocka_unit_test(reads_cluster_and_ssh_keys),
        cmocka_unit_test(reads_run_keys),
        cmocka_unit_test(keys_without_effect_are_noted),
        cmocka_unit_test(artifacts_serve_programs_and_homes),
        cmocka_unit_test(prefix_is_normalised),
        cmocka_unit_test(args_split_as_in_a_shell),
        cmocka_unit_test(variables_keep_their_text),
        cmocka_unit_test(odd_file_names_give_safe_names),
        cmocka_unit_test(relative_paths_start_at_the_file),
        cmocka_unit_test(every_example_loads),
    };
    return cmocka_run_group_tests(tests, fix_folders, NULL);
}
