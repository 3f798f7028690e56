#include "unit.h"

#include <stdlib.h>

#include "common/wire.h"
#include "model/software.h"

struct description {
    const char *facts[FACT_COUNT];
    bool has_gpu;
    bool is_left_out;
};

#define HOSTS(...)                                                                                 \
    hosts_of((struct description[]){__VA_ARGS__}, COUNT_OF(((struct description[]){__VA_ARGS__})))
#define MPI(version) [FACT_MPI_VERSION] = (version)
#define NCCL(version, driver) [FACT_NCCL_VERSION] = (version), [FACT_DRIVER] = (driver)

static struct inventory inventories[3];

static struct inventories hosts_of(const struct description *descriptions, size_t count)
{
    static const char *const names[] = {"a", "b", "c"};
    for (size_t i = 0; i < count; i++) {
        struct buffer output = {0};
        for (size_t fact = 0; fact < FACT_COUNT; fact++)
            wire_put_text(&output, descriptions[i].facts[fact] ? descriptions[i].facts[fact] : "");
        inventory_parse(&output, &inventories[i]);
        inventories[i].host = names[i];
        inventories[i].has_gpu = descriptions[i].has_gpu;
        inventories[i].is_at_hand = !descriptions[i].is_left_out;
        buffer_release(&output);
    }
    return (struct inventories){inventories, count};
}

static void assert_choice(enum package package, struct inventories hosts, const char *offered,
                          enum origin origin, const char *why)
{
    struct local_package local = {xstrdup_optional(offered), xstrdup("80 90"), 34,
                                  .failure = "it is a script"};
    char *reason;
    assert_int_equal(choose_origin(package, hosts, &local, &reason), origin);
    assert_contains(reason, why);
    free(reason);
    free(local.version);
    free(local.gpu_code);
}

static void open_mpi_is_the_hosts_only_if_all_have_the_same(UNUSED void **state)
{
    assert_choice(PACKAGE_MPI, HOSTS({.facts = {MPI("5.0.3")}}, {.facts = {MPI("5.0.3")}}), "4.1.4",
                  ORIGIN_HOSTS, "the same");
    assert_choice(PACKAGE_MPI, HOSTS({.facts = {MPI("5.0.3")}}, {.facts = {MPI("")}}), "4.1.4",
                  ORIGIN_CONTROLLER, "b has none");
    assert_choice(PACKAGE_MPI, HOSTS({.facts = {MPI("5.0.3")}}, {.facts = {MPI("4.1.2")}}), "4.1.4",
                  ORIGIN_CONTROLLER, "a has 5.0.3 and b has 4.1.2");
    assert_choice(PACKAGE_MPI, HOSTS({.facts = {MPI("2.1.1")}}), "4.1.4", ORIGIN_CONTROLLER,
                  "too old");
    assert_choice(PACKAGE_MPI, HOSTS({.facts = {MPI("")}}), NULL, ORIGIN_HOSTS,
                  "controller has none to send: it is a script");
    assert_choice(PACKAGE_MPI, HOSTS({.facts = {MPI("")}}), "3.1.6", ORIGIN_HOSTS,
                  "the controller's 3.1.6 is too old");
}

static void a_host_left_out_counts_while_the_controllers_fits(UNUSED void **state)
{
    assert_choice(PACKAGE_MPI, HOSTS({.facts = {MPI("4.1.2")}}, {.is_left_out = true}), "4.1.4",
                  ORIGIN_CONTROLLER, "b has none");
    assert_choice(
        PACKAGE_MPI,
        HOSTS({.facts = {MPI("4.1.2"), [FACT_GLIBC_MINOR] = "31"}}, {.is_left_out = true}), "4.1.4",
        ORIGIN_HOSTS, "newer glibc");
}

static void nccl_must_suit_the_driver_and_the_gpus(UNUSED void **state)
{
    assert_choice(
        PACKAGE_NCCL,
        HOSTS({{NCCL("2.20.5+cuda12.4", "525.60.13")}, .has_gpu = true}, {.has_gpu = false}),
        "2.28.9+cuda13.0", ORIGIN_HOSTS, "suits the driver");
    assert_choice(PACKAGE_NCCL, HOSTS({{NCCL("2.20.5+cuda12.4", "520.61.05")}, .has_gpu = true}),
                  "2.18.1+cuda11.8", ORIGIN_CONTROLLER, "too new for the driver 520.61.05 of a");
    assert_choice(PACKAGE_NCCL, HOSTS({{NCCL("2.7.8+cuda11.0", "535.1")}, .has_gpu = true}),
                  "2.18.1+cuda11.8", ORIGIN_CONTROLLER, "too old");
    assert_choice(PACKAGE_NCCL,
                  HOSTS({{NCCL("2.12.7+cuda11.6", "535.1"), [FACT_NCCL_GPU_CODE] = "70 80",
                          [FACT_ARCHITECTURES] = "90"},
                         .has_gpu = true}),
                  "2.18.1+cuda11.8", ORIGIN_CONTROLLER, "no code for the GPUs of a");
}

static void machine_code_stays_in_its_generation_and_ptx_does_not(UNUSED void **state)
{
    assert_true(gpu_code_fits("80", "86"));
    assert_false(gpu_code_fits("86", "80"));
    assert_false(gpu_code_fits("80", "90"));
    assert_false(gpu_code_fits("80 100", "80 120"));
    assert_true(gpu_code_fits("80 +80", "120"));
    assert_false(gpu_code_fits("+90", "80"));
    assert_true(gpu_code_fits("", "90"));
    assert_true(gpu_code_fits("80", ""));
}

static void gencode_names_each_architecture_once(UNUSED void **state)
{
    char *options = nvcc_gencode(HOSTS({.facts = {[FACT_ARCHITECTURES] = "90 80"}},
                                       {{[FACT_ARCHITECTURES] = "90 $(x)"}, .is_left_out = true}));
    assert_string_equal(options,
                        "-gencode=arch=compute_80,code=sm_80 -gencode=arch=compute_90,code=sm_90");
    free(options);
}

static void assert_objection(struct benchmark_build build, unsigned mpi_major, const char *expected)
{
    struct inventories hosts = HOSTS({{[FACT_GLIBC_MINOR] = "31"}, .has_gpu = true});
    char *objection = benchmark_objection(&build, hosts, false, mpi_major, true);
    assert_string_equal(objection ? objection : "", expected);
    free(objection);
}

static void the_benchmark_is_rebuilt_for_cuda_glibc_or_an_older_mpi(UNUSED void **state)
{
    assert_objection((struct benchmark_build){true, 31, 4}, 5, "");
    assert_objection((struct benchmark_build){false, 31, 4}, 4, "was built without CUDA");
    assert_objection((struct benchmark_build){true, 34, 4}, 4, "needs glibc 2.34, and a has 2.31");
    assert_objection((struct benchmark_build){true, 31, 5}, 4,
                     "was built for Open MPI 5, and the hosts use 4");
}

static void the_controllers_copy_must_fit_the_hosts_left_out_too(UNUSED void **state)
{
    char version[] = "2.28.9+cuda13.0";
    char code[] = "90";
    struct local_package nccl = {version, code, .glibc_minor = 28};
    struct description recent = {{[FACT_DRIVER] = "580.65"}, .has_gpu = true};
    struct description older = {{[FACT_DRIVER] = "570.86"}, true, .is_left_out = true};
    assert_true(local_package_fits(PACKAGE_NCCL, HOSTS(recent), &nccl));
    assert_false(local_package_fits(PACKAGE_NCCL, HOSTS(recent, older), &nccl));
}

static void the_benchmark_is_built_on_the_oldest_system_that_can(UNUSED void **state)
{
    struct inventories hosts =
        HOSTS({{[FACT_GLIBC_MINOR] = "35", [FACT_COMPILER] = "1", [FACT_CUDA_HOME] = "/cuda"},
               .has_gpu = true},
              {.facts = {[FACT_GLIBC_MINOR] = "31", [FACT_COMPILER] = "1"}},
              {.facts = {[FACT_GLIBC_MINOR] = "28"}});
    assert_string_equal(benchmark_builder(hosts, false)->host, "b");
    assert_string_equal(benchmark_builder(hosts, true)->host, "a");
}

static void an_inventory_is_cleaned(UNUSED void **state)
{
    struct inventories hosts = HOSTS({{MPI("4.1\t\033[31m"), [FACT_MPI_HOME] = "controller",
                                       [FACT_NCCL_FOLDER] = "/a:/b", [FACT_CUDA_HOME] = "/cuda"},
                                      .has_gpu = true});
    struct inventory cleaned = hosts.items[0];
    assert_null(strchr(cleaned.facts[FACT_MPI_VERSION], '\033'));
    assert_string_equal(cleaned.facts[FACT_MPI_HOME], "");
    assert_string_equal(cleaned.facts[FACT_NCCL_FOLDER], "");
    assert_string_equal(cleaned.facts[FACT_CUDA_HOME], "/cuda");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(open_mpi_is_the_hosts_only_if_all_have_the_same),
        cmocka_unit_test(a_host_left_out_counts_while_the_controllers_fits),
        cmocka_unit_test(nccl_must_suit_the_driver_and_the_gpus),
        cmocka_unit_test(machine_code_stays_in_its_generation_and_ptx_does_not),
        cmocka_unit_test(gencode_names_each_architecture_once),
        cmocka_unit_test(the_benchmark_is_rebuilt_for_cuda_glibc_or_an_older_mpi),
        cmocka_unit_test(the_benchmark_is_built_on_the_oldest_system_that_can),
        cmocka_unit_test(the_controllers_copy_must_fit_the_hosts_left_out_too),
        cmocka_unit_test(an_inventory_is_cleaned),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
