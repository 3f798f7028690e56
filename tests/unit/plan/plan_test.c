/* From made-up surveys of the hosts a, b and c to plans, their variables and their findings. */
#include "expected_findings.h"

#include "checks/packages.h"
#include "hardware/rdma.h"
#include "plan/environment.h"

#define PREFIX "/home/me/prefix"
#define TWO_ARTIFACTS "[artifact first]\nsource = /\n[artifact second]\nsource = /\n"

enum {
    HOSTS = 3,
    ARTIFACTS = 2,
};

static struct scene {
    struct cluster *cluster;
    struct facts facts[HOSTS];
    struct inventory inventories[HOSTS];
    struct surveyed_host hosts[HOSTS];
    struct contents artifacts[ARTIFACTS];
    struct shipped_program programs[1];
    struct software_survey software;
    struct survey survey;
    struct plan plan;
} scene;

static int scene_end(UNUSED void **state)
{
    for (size_t i = 0; i < HOSTS; i++) {
        facts_release(&scene.facts[i]);
        inventory_release(&scene.inventories[i]);
        inventory_release(&scene.hosts[i].installed);
    }
    for (size_t i = 0; i < ARTIFACTS; i++)
        contents_release(&scene.artifacts[i]);
    for (enum package package = 0; package < PACKAGE_COUNT; package++) {
        contents_release(&scene.software.local_contents[package]);
        free(scene.software.local[package].version);
        free(scene.software.local[package].gpu_code);
    }
    survey_forget_networks(&scene.survey);
    plan_release(&scene.plan);
    cluster_destroy(scene.cluster);
    scene = (struct scene){0};
    return 0;
}

/* NULL: it has none. */
static void give_mpi(struct inventory *inventory, const char *version, const char *home)
{
    for (size_t i = 0; i < FACT_COUNT && !inventory->is_known; i++)
        inventory->facts[i] = xstrdup("");
    inventory->is_known = true;
    plan_set(&inventory->facts[FACT_MPI_VERSION], version ? version : "");
    plan_set(&inventory->facts[FACT_MPIRUN], version ? "/somewhere/mpirun" : "");
    plan_set(&inventory->facts[FACT_MPI_HOME], version ? home : "");
}

/* All have the system's Open MPI 4.1.4; a and b have a GPU and NCCL 2.20.5. */
static void scene_start(const char *sections)
{
    struct error error;
    scene_end(NULL);
    AUTO_FREE char *text = xformat("[cluster]\nhosts = a, b, c\n%s", sections);
    scene.cluster = cluster_parse("test.ini", text, strlen(text), &error);
    if (!scene.cluster) {
        fail_msg("%s", error.text);
        abort();
    }
    for (size_t i = 0; i < HOSTS; i++) {
        struct inventory *inventory = &scene.inventories[i];
        *inventory =
            (struct inventory){scene.cluster->hosts[i].name, .has_gpu = i < 2, .is_at_hand = true};
        give_mpi(inventory, "4.1.4", "/usr");
        plan_set(&inventory->facts[FACT_NCCL_VERSION], "2.20.5+cuda12.4");
        plan_set(&inventory->facts[FACT_DRIVER], "535.104.05");
        scene.facts[i].has_gpu = inventory->has_gpu;
        fact_set(&scene.facts[i], "nccl/version", "2.20.5+cuda12.4");
        fact_set(&scene.facts[i], "nccl/path", "/usr/lib/libnccl.so.2");
        fact_set(&scene.facts[i], "nccl/plugin", "none");
        scene.hosts[i] = (struct surveyed_host){&scene.facts[i], .prefix = PREFIX};
    }
    scene.software = (struct software_survey){{scene.inventories, HOSTS},
                                              scene.artifacts,
                                              scene.cluster->artifact_count,
                                              .programs = scene.programs};
    scene.survey = (struct survey){scene.hosts, .software = &scene.software};
    scene.plan = (struct plan){xcalloc(HOSTS, sizeof(struct host_plan)), .host_count = HOSTS};
}

static void hold_nccl(struct contents *contents, const char *folder, const char *version)
{
    contents->exists = true;
    contents->nccl_folder = xstrdup(folder);
    contents->nccl_version = xstrdup(version);
    contents->nccl_gpu_code = xstrdup("80 90 +90");
    contents->nccl_variables = xstrdup("NCCL_DEBUG");
}

static void give_controller(enum package package, const char *version)
{
    scene.software.local[package] =
        (struct local_package){xstrdup(version), .gpu_code = xstrdup("90")};
    scene.software.local_contents[package].has_mpirun = package == PACKAGE_MPI;
    scene.software.local_contents[package].mpi_layout = package == PACKAGE_MPI ? ~0U : 0;
    if (package == PACKAGE_NCCL)
        hold_nccl(&scene.software.local_contents[package], "lib", version);
}

static const struct host_plan *make_plan(void)
{
    AUTO(plan) earlier = scene.plan;
    scene.plan = plan_make(scene.cluster, &scene.survey, &earlier);
    return scene.plan.hosts;
}

static void assert_planned(size_t host, const char *path, const char *expected)
{
    AUTO(facts) planned = facts_as_planned(&scene.facts[host], &scene.plan.hosts[host]);
    assert_string_equal(fact_text_or(&planned, "unset", "%s", path), expected);
}

/* What is put first or set, the most binding first. */
static void assert_variable(size_t host, const char *name, const char *expected)
{
    AUTO(environment) environment = {0};
    AUTO(string_list) values = {0};
    plan_environment(scene.cluster,
                     (struct planned_host){&scene.cluster->hosts[host], "/home/me", PREFIX,
                                           &scene.plan.hosts[host]},
                     NULL, &environment);
    for (size_t i = environment.count; i-- > 0;) {
        const char *value = environment.steps[i].value;
        if (strcmp(environment.steps[i].name, name) == 0 && !strstr(value, "lib64"))
            string_list_add(&values, strstr(value, PREFIX) ? value + strlen(PREFIX "/") : value);
    }
    assert_and_free(string_list_join(&values, " "), expected);
}

static void assert_checked(bool force, const char *expected, const char *words)
{
    AUTO(findings) findings = {0};
    struct package_check check = {scene.cluster, &scene.survey, &scene.plan, force, &findings};
    check_planned_mpi(&check);
    if (scene.survey.software)
        check_planned_nccl(&check);
    assert_findings(&findings, expected, words);
}

static void hosts_that_agree_keep_their_own_software(UNUSED void **state)
{
    scene_start("");
    assert_false(plan_needs_local_package(scene.cluster, &scene.software, PACKAGE_MPI));
    assert_false(plan_needs_local_package(scene.cluster, &scene.software, PACKAGE_NCCL));
    give_mpi(&scene.inventories[1], "4.1.4", "/opt/mpi");
    plan_set(&scene.inventories[1].facts[FACT_NCCL_FOLDER], "/opt/nccl/lib");
    make_plan();
    assert_variable(0, "LD_LIBRARY_PATH", "");
    assert_variable(1, "LD_LIBRARY_PATH", "/opt/nccl/lib /opt/mpi/lib");
    assert_planned(0, "mpi/version", "4.1.4");
    assert_checked(false, "", "");
}

static void hpcx_comes_with_its_own_ucx(UNUSED void **state)
{
    scene_start("");
    give_mpi(&scene.inventories[0], "4.1.4", "/opt/hpcx-2/ompi");
    make_plan();
    assert_variable(0, "LD_LIBRARY_PATH",
                    "/opt/hpcx-2/ompi/lib /opt/hpcx-2/ucx/lib /opt/hpcx-2/ucc/lib "
                    "/opt/hpcx-2/hcoll/lib /opt/hpcx-2/sharp/lib");
}

static void blackwell_gets_an_nccl_that_knows_it_or_a_warning(UNUSED void **state)
{
    static const char *const cases[][3] = {
        {"2.22.3+cuda12.2", "2.20.5+cuda12.4", "warning gpu-architecture[a]"},
        {"2.27.3+cuda12.2", "2.27.3+cuda12.2", ""}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        scene_start("");
        plan_set(&scene.inventories[0].facts[FACT_ARCHITECTURES], "100");
        give_controller(PACKAGE_NCCL, cases[i][0]);
        plan_set(&scene.software.local[PACKAGE_NCCL].gpu_code, "90 +90");
        make_plan();
        assert_planned(0, "nccl/version", cases[i][1]);
        assert_checked(false, cases[i][2], "");
    }
}

static void one_bare_host_gives_all_the_controllers(UNUSED void **state)
{
    scene_start("");
    give_mpi(&scene.inventories[2], NULL, NULL);
    plan_set(&scene.inventories[1].facts[FACT_NCCL_VERSION], "");
    make_plan();
    assert_checked(false, "error mpi-missing[c], error library-missing[b]", "has none to send");
    assert_checked(true, "error mpi-missing[c], warning library-missing[b]", "has no NCCL");

    assert_true(plan_needs_local_package(scene.cluster, &scene.software, PACKAGE_MPI));
    give_controller(PACKAGE_MPI, "5.0.3");
    give_controller(PACKAGE_NCCL, "2.19.3+cuda12.2");
    make_plan();
    assert_variable(0, "LD_LIBRARY_PATH", "nccl/lib mpi/lib");
    assert_variable(2, "LD_LIBRARY_PATH", "mpi/lib");
    assert_variable(2, "OPAL_PREFIX", "mpi");
    assert_planned(0, "mpi/path", PREFIX "/mpi/bin/mpirun");
    assert_planned(0, "nccl/version", "2.19.3+cuda12.2");
    assert_planned(0, "nccl/architectures", "sm_80 sm_90");
    assert_checked(false, "", "");
}

static void a_setting_beats_an_artifact_which_beats_the_hosts(UNUSED void **state)
{
    scene_start(TWO_ARTIFACTS);
    hold_nccl(&scene.artifacts[1], "build/lib", "2.18.1+cuda12.1");
    make_plan();
    assert_variable(0, "LD_LIBRARY_PATH",
                    "artifacts/second/build/lib artifacts/first/lib artifacts/second/lib");
    scene.software.artifact_count = 1;
    assert_int_equal(make_plan()->nccl.origin, ORIGIN_HOSTS);

    scene_start(TWO_ARTIFACTS "[nccl]\nhome = second\n");
    hold_nccl(&scene.artifacts[0], "lib", "2.18.1+cuda12.1");
    scene.artifacts[1].exists = true;
    make_plan();
    assert_checked(false, "error library-missing[ab]", "second has no usable libnccl.so.2");
}

static void a_later_plan_leaves_nothing_of_an_earlier_forecast(UNUSED void **state)
{
    scene_start(TWO_ARTIFACTS);
    hold_nccl(&scene.artifacts[0], "lib", "2.18.1+cuda12.1");
    scene.artifacts[1].plugin = "lib/libnccl-net.so";
    make_plan();
    assert_planned(0, "nccl/path", PREFIX "/artifacts/first/lib/libnccl.so.2");
    assert_planned(0, "nccl/plugin", PREFIX "/artifacts/second/lib/libnccl-net.so");
    assert_string_equal(fact_text(&scene.facts[0], "nccl/version"), "2.20.5+cuda12.4");

    contents_release(&scene.artifacts[0]);
    contents_release(&scene.artifacts[1]);
    make_plan();
    assert_planned(0, "nccl/version", "2.20.5+cuda12.4");
    assert_planned(0, "nccl/path", "/usr/lib/libnccl.so.2");
    assert_planned(0, "nccl/plugin", "none");
}

static void an_nccl_that_does_not_fit_is_named(UNUSED void **state)
{
    scene_start(TWO_ARTIFACTS);
    hold_nccl(&scene.artifacts[0], "lib", "2.7.8+cuda11.0");
    scene.artifacts[1].has_unusable_nccl = true;
    make_plan();
    assert_checked(false, "warning library-missing[], error library-missing[ab]",
                   "NCCL 2.7.8+cuda11.0 is too old");

    scene_start("[nccl]\nhome = /opt/nccl\n[run tcp]\nbackend = host\n");
    for (size_t i = 0; i < HOSTS; i++)
        plan_set(&scene.inventories[i].facts[FACT_NCCL_VERSION], "2.28.9+cuda13.0");
    make_plan();
    assert_checked(false, "warning driver-too-old[ab]", "too new for the driver 535.104.05");
}

static void what_a_build_may_bring_is_unknown_until_it_has_failed(UNUSED void **state)
{
    scene_start(TWO_ARTIFACTS);
    give_mpi(&scene.inventories[2], NULL, NULL);
    plan_set(&scene.inventories[0].facts[FACT_NCCL_VERSION], "");
    scene.artifacts[1].status = BUILD_DUE;
    make_plan();
    assert_checked(false, "unknown mpi-missing[], unknown library-missing[a]",
                   "a build may bring one");
    scene.artifacts[1].status = BUILD_FAILED;
    assert_checked(false, "error mpi-missing[c], error library-missing[a]", "");
}

static void a_program_lacks_only_what_will_not_be_sent(UNUSED void **state)
{
    scene_start(TWO_ARTIFACTS "[run own]\nprogram = /opt/all_reduce_perf\n");
    string_list_add(&scene.artifacts[1].libraries, "libsent.so.1");
    fact_set(&scene.facts[0], "program/0/lacks", "libsent.so.1(V2), libmpi.so.40, libother.so");
    make_plan();
    assert_planned(0, "program/0/lacks", "libmpi.so.40, libother.so");
    scene.artifacts[0] = (struct contents){.has_mpirun = true, .mpi_major = 4};
    make_plan();
    assert_planned(0, "program/0/lacks", "libother.so");
}

static void using_a_deploy_keeps_its_choices_and_checks_its_mpi(UNUSED void **state)
{
    scene_start("");
    give_mpi(&scene.inventories[2], NULL, NULL);
    give_controller(PACKAGE_MPI, "4.1.4");
    make_plan();
    scene.survey = (struct survey){scene.hosts, .has_installed = true};
    give_mpi(&scene.hosts[0].installed, "4.1.4", PREFIX "/mpi");
    give_mpi(&scene.hosts[1].installed, NULL, NULL);
    give_mpi(&scene.hosts[2].installed, "5.0.3", PREFIX "/mpi");
    assert_string_equal(make_plan()[1].mpi.home, HOME_CONTROLLER);
    assert_checked(false, "error mpi-missing[b], error mpi-version-mismatch[c]",
                   "that a deploy sends is not there");
}

static void add_network(const struct address *address, size_t failures)
{
    struct tried_network *tried = APPEND(scene.survey.networks, scene.survey.network_count);
    *tried = (struct tried_network){xcalloc(HOSTS, sizeof(*tried->addresses)), failures};
    tried->addresses[0] = tried->addresses[1] = address;
}

static void the_first_network_with_fewest_failures_is_taken(UNUSED void **state)
{
    scene_start("");
    fact_set(&scene.facts[1], "env_from/NCCL_SOCKET_IFNAME", "/etc/nccl.conf");
    add_network(&(struct address){"ib0", "10.1.0.1", 0x0a010001, .bits = 16}, 4);
    add_network(&(struct address){"eth0", "10.2.0.1", 0x0a020001, .bits = 16}, 2);
    add_network(&(struct address){"eth1", "10.3.0.1", 0x0a030001, .bits = 16}, 2);
    const struct host_plan *plans = make_plan();
    assert_string_equal(plans[1].subnet, "10.2.0.0/16");
    assert_null(plans[2].interface);
    assert_variable(0, "NCCL_SOCKET_IFNAME", "=eth0");
    assert_variable(1, "NCCL_SOCKET_IFNAME", "");
}

static void set_port(size_t host, int number, const char *rate)
{
    const char *const facts[][2] = {
        {"state", "ACTIVE"}, {"link_layer", "InfiniBand"}, {"rate", rate}};
    for (size_t i = 0; i < COUNT_OF(facts); i++) {
        AUTO_FREE char *path = xformat("rdma/mlx5_%d/port/1/%s", number, facts[i][0]);
        fact_set(&scene.facts[host], path, facts[i][1]);
    }
}

static void a_host_planned_alone_keeps_its_slow_port_and_the_others_their_plans(UNUSED void **state)
{
    scene_start("");
    for (size_t i = 0; i < HOSTS; i++) {
        set_port(i, 0, "400 Gb/sec");
        set_port(i, 1, "400 Gb/sec");
        set_port(i, 2, "25 Gb/sec");
    }
    make_plan();
    set_port(0, 1, "100 Gb/sec");
    set_port(1, 2, "400 Gb/sec");
    scene.hosts[1].facts = scene.hosts[2].facts = NULL;
    make_plan();
    assert_variable(0, "NCCL_IB_HCA", "=mlx5_0:1,mlx5_1:1");
    assert_variable(1, "NCCL_IB_HCA", "=mlx5_0:1,mlx5_1:1");
    assert_planned(0, FACT_CHOSEN_HCAS, "=mlx5_0:1,mlx5_1:1");
    assert_null(fact_text(&scene.facts[0], FACT_CHOSEN_HCAS));
}

static void a_benchmark_that_does_not_fit_is_replaced_once_a_host_has_built_one(UNUSED void **state)
{
    scene_start("");
    struct benchmark_survey *benchmark = &scene.software.benchmark;
    *benchmark = (struct benchmark_survey){true, {false, 0, 4}, {"ours"}, .replacement = BUILD_DUE};
    plan_set(&scene.plan.hosts[0].bench_replaces, "older");
    assert_string_equal(make_plan()[0].bench_replaces, "older");
    assert_string_equal(scene.plan.benchmark_objection, "was built without CUDA");
    benchmark->replacement = BUILD_CURRENT;
    assert_string_equal(make_plan()[0].bench_replaces, "ours");
    benchmark->own.has_cuda = true;
    assert_null(make_plan()[0].bench_replaces);
    assert_null(scene.plan.benchmark_objection);
}

static void only_a_host_that_lacks_a_library_is_planned_to_get_it(UNUSED void **state)
{
    scene_start("");
    char name[] = "libfoo.so.1";
    struct link_need need = {name, .question = 0, .file = 1};
    struct linked_file files[] = {{.is_root = true, .needs = &need, .need_count = 1},
                                  {.name = name}};
    uint8_t absent = LIBRARY_ABSENT;
    uint8_t present = LIBRARY_PRESENT;
    struct library_survey libraries = {{files, .file_count = COUNT_OF(files)},
                                       (uint8_t *[HOSTS]){&absent, &present, NULL}};
    scene.survey.libraries = &libraries;
    for (size_t i = 0; i < HOSTS; i++)
        plan_set(&scene.plan.hosts[i].libraries, "lib-older");
    const struct host_plan *plans = make_plan();
    assert_string_equal(plans[0].libraries, "lib-a1170b0c");
    assert_null(plans[1].libraries);
    assert_string_equal(plans[2].libraries, "lib-older");
    scene.survey.libraries = NULL;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hosts_that_agree_keep_their_own_software),
        cmocka_unit_test(hpcx_comes_with_its_own_ucx),
        cmocka_unit_test(blackwell_gets_an_nccl_that_knows_it_or_a_warning),
        cmocka_unit_test(one_bare_host_gives_all_the_controllers),
        cmocka_unit_test(a_setting_beats_an_artifact_which_beats_the_hosts),
        cmocka_unit_test(a_later_plan_leaves_nothing_of_an_earlier_forecast),
        cmocka_unit_test(an_nccl_that_does_not_fit_is_named),
        cmocka_unit_test(what_a_build_may_bring_is_unknown_until_it_has_failed),
        cmocka_unit_test(a_program_lacks_only_what_will_not_be_sent),
        cmocka_unit_test(using_a_deploy_keeps_its_choices_and_checks_its_mpi),
        cmocka_unit_test(the_first_network_with_fewest_failures_is_taken),
        cmocka_unit_test(a_host_planned_alone_keeps_its_slow_port_and_the_others_their_plans),
        cmocka_unit_test(a_benchmark_that_does_not_fit_is_replaced_once_a_host_has_built_one),
        cmocka_unit_test(only_a_host_that_lacks_a_library_is_planned_to_get_it),
    };
    return cmocka_run_group_tests(tests, NULL, scene_end);
}
