/* Each case changes some facts of the last of three healthy hosts, and names all that follows. */
#include <math.h>
#include <stdlib.h>

#include "checks/checks.h"
#include "checks/fixes.h"
#include "common/text.h"
#include "expected_findings.h"
#include "hardware/gpus.h"
#include "hardware/pci.h"

enum {
    HOSTS = 3
};

/* Two GPUs joined by NVLink, behind one switch. */
#define SWITCH "pci0000:10 0000:10:01.0 0000:11:00.0"
#define LINK(address, path, kind)                                                                  \
    "pci/" address "/path=" path ";pci/" address "/kind=" kind ";pci/" address                     \
    "/width=16;pci/" address "/max_width=16;pci/" address "/max_speed=16.0;"
#define BRIDGE(address, path) LINK(address, path, "bridge") "pci/" address "/acs=0x0000;"
#define GPU(n, port, address)                                                                      \
    BRIDGE(port, SWITCH " " port)                                                                  \
    LINK(address, SWITCH " " port " " address, "gpu")                                              \
    "pci/" address "/driver=nvidia;pci/" address "/iommu=off;gpu/" n "/pci=" address ";gpu/" n     \
    "/name=H100;gpu/" n "/nvlinks=18;gpu/" n "/memory=80e9;gpu/" n "/memory_free=79e9;"

static const char *const healthy[] = {
    "system/virtual=0;driver/version=550.54.15;driver/cuda=12.4;driver/gpus=2;"
    "driver/has_libcuda=1;nccl/version=2.21.5+cuda12.4;probe/ask/outcome=done;"
    "fabric_manager/running=0;nvswitch/count=0;",
    BRIDGE("0000:10:01.0", "pci0000:10 0000:10:01.0") BRIDGE("0000:11:00.0", SWITCH),
    GPU("0", "0000:12:00.0", "0000:13:00.0"),
    GPU("1", "0000:12:01.0", "0000:14:00.0"),
    "gpu/0/peer/1=nvlink",
};

#define OVER_PCIE "gpu/0/peer/1=p2p;"
#define HCA                                                                                        \
    LINK("0000:81:00.0", "pci0000:80 0000:80:01.0 0000:81:00.0", "nic")                            \
    "rdma/mlx5_0/pci=0000:81:00.0;rdma/mlx5_0/port/1/state=ACTIVE;"                                \
    "rdma/mlx5_0/port/1/link_layer=InfiniBand;rdma/mlx5_0/port/1/rate=200;"
#define ACS_ON "pci/0000:12:00.0/acs=0x001d;pci/0000:12:00.0/acs_offset=326;"
#define EXERCISE(outcome)                                                                          \
    "driver/cuda_gpus=2;probe/exercise/1/pci=0000:14:00.0;" E "outcome=" outcome
#define E "probe/exercise/1/"
#define NOT_READY                                                                                  \
    "probe/exercise/0/outcome=failed;probe/exercise/0/code=802;"                                   \
    "probe/exercise/0/detail=system not yet initialized (CUDA error 802);"

struct scene {
    struct run run;
    struct cluster cluster;
    struct host hosts[HOSTS];
    struct facts facts[HOSTS];
    struct checked_host checked[HOSTS];
    struct findings findings;
    struct check check;
};

/* "PATH=VALUE;...", where a PATH alone is forgotten. */
static void change(struct facts *facts, const char *changes)
{
    struct string_list items = {0};
    text_split(changes, ";", &items);
    for (size_t i = 0; i < items.count; i++) {
        char *value = items.items[i];
        char *path = strsep(&value, "=");
        struct string_list below = fact_names(facts, "%s", path);
        assert_true(value || below.count || fact_text(facts, "%s", path));
        string_list_release(&below);
        if (value)
            fact_set(facts, path, value);
        else
            fact_forget(facts, path);
    }
    string_list_release(&items);
}

static void scene_make(struct scene *scene, const char *changes)
{
    static const char *const names[HOSTS] = {"a", "b", "c"};
    *scene = (struct scene){.run = {.backend = BACKEND_AUTO, .gpus_per_rank = 1}};
    scene->cluster = (struct cluster){.hosts = scene->hosts, .runs = &scene->run, .run_count = 1};
    scene->check =
        (struct check){&scene->cluster, scene->checked, HOSTS, .findings = &scene->findings};
    for (size_t i = 0; i < HOSTS; i++) {
        struct facts *facts = &scene->facts[i];
        *facts = (struct facts){.hostname = xstrdup(names[i]), .has_gpu = true, .usable_gpus = 2};
        for (size_t part = 0; part < COUNT_OF(healthy); part++)
            change(facts, healthy[part]);
        fact_set(facts, "gpu/0/uuid", names[i]);
        scene->checked[i] = (struct checked_host){names[i], &scene->hosts[i], .facts = facts};
    }
    change(&scene->facts[HOSTS - 1], changes);
}

static void scene_release(struct scene *scene)
{
    for (size_t i = 0; i < HOSTS; i++)
        facts_release(&scene->facts[i]);
    findings_release(&scene->findings);
}

/* Applies the rules, and releases the scene. */
static void assert_scene(struct scene *scene, const char *expected, const char *evidence)
{
    check_gpus(&scene->check);
    assert_findings(&scene->findings, expected, evidence);
    scene_release(scene);
}

static void expect(const char *changes, const char *expected, const char *evidence)
{
    struct scene scene;
    scene_make(&scene, changes);
    assert_scene(&scene, expected, evidence);
}

static void expect_nothing(const char *changes)
{
    expect(changes, "", "");
}

static void the_driver(UNUSED void **state)
{
    expect_nothing("");
    expect("probe/ask/outcome=failed;probe/ask/code=9", "error driver-too-old[c]", "not loaded");
    expect("driver/version;probe/ask/outcome=no-library;pci/0000:13:00.0/driver=nouveau",
           "error driver-too-old[c]", "bound to nouveau");
    expect("driver/has_libcuda=0", "error driver-too-old[c]", "libcuda.so.1");
    expect("driver/cuda=11.8", "error driver-too-old[c]",
           "11.8 at most, and NCCL is 2.21.5+cuda12.4");
    expect("driver/cuda=10.2;nccl/version", "error driver-too-old[c]", "10.2");
    expect_nothing("driver/cuda=12.0");
    expect("probe/ask/outcome=failed;probe/ask/code=18;driver/nvml=12.560.28.03",
           "error driver-mismatch[c]", "module is 550.54.15, and the libraries are 560.28.03");
    expect("probe/ask/outcome=failed;probe/ask/code=999;probe/ask/call=nvmlInit_v2",
           "error gpu-errors[c]", "nvmlInit_v2 fails");
    expect("probe/ask/outcome=no-library", "unknown gpu-untested[c]", "libnvidia-ml");
    expect("probe/ask/outcome=unable;probe/ask/detail=no loader", "unknown gpu-untested[c]",
           "no loader");
}

static void a_finding_is_not_given_twice(UNUSED void **state)
{
    struct scene scene;
    scene_make(&scene, "driver/cuda=11.8;" EXERCISE("failed"));
    findings_add(&scene.findings, SEVERITY_ERROR, FINDING_DRIVER_TOO_OLD, "c", "", "said before");
    assert_scene(&scene, "error driver-too-old[c]", "said before");
}

static void a_gpu_that_no_run_uses_is_no_error(UNUSED void **state)
{
    struct scene scene;
    scene_make(&scene, "driver/has_libcuda=0");
    scene.run.backend = BACKEND_HOST;
    assert_scene(&scene, "warning driver-too-old[c]", "");
}

static void a_gpu_that_no_rank_takes_is_no_error(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"gpu/1/memory_free=5e8", "warning gpu-busy[c]"},
        {"gpu/0/memory_free=5e8", "error gpu-busy[c]"},
        {"gpu/1/memory_free=5e8;env/CUDA_VISIBLE_DEVICES=1,0", "error gpu-busy[c]"},
        {"gpu/1/compute_mode=prohibited", "warning gpu-mode[c]"},
        {"gpu/1/repair_failed=1", "warning gpu-errors[c]"},
        {EXERCISE("failed;" E "detail=odd"), "warning gpu-test-failed[c]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct scene scene;
        scene_make(&scene, cases[i][0]);
        scene.hosts[2].slots = 1;
        assert_scene(&scene, cases[i][1], "");
    }
}

static void the_fabric_manager(UNUSED void **state)
{
    expect("nvswitch/count=6;gpu/0/nvlinks=0;gpu/1/nvlinks=0", "error fabric-manager[c]",
           "no fabric manager is running");
    expect_nothing("nvswitch/count=6");
    expect_nothing("nvswitch/count=6;gpu/0/fabric=ready;fabric_manager/version=550.54.15");
    expect("gpu/1/fabric=in progress;fabric_manager/running=1", "error fabric-manager[c]",
           "\"in progress\"");
    expect("gpu/1/fabric=Timeout;driver/cuda_gpus=2", "warning fabric-manager[c]", "Timeout");
    expect("gpu/0/fabric=Timeout", "warning fabric-manager[c]", "Timeout");
    expect(NOT_READY "gpu/0/fabric=Timeout", "error fabric-manager[c]", "not yet");
    expect(NOT_READY, "error fabric-manager[c]", "system not yet initialized");
    expect(NOT_READY "fabric_manager/version=535.1", "error fabric-manager[c]",
           "535.1, and will not start with the driver 550.54.15");
    expect_nothing("fabric_manager/version=535.1");
}

static void missing_gpus(UNUSED void **state)
{
    expect("driver/gpus=1;gpu/1", "error gpu-missing[c]", "finds only 1 of the host's 2");
    expect("driver/cuda_gpus=1", "error gpu-missing[c]", "finds only 1");
    expect("env/CUDA_VISIBLE_DEVICES=0,7", "error gpu-missing[c]", "leaves 1 of the host's 2");
    expect("env/CUDA_VISIBLE_DEVICES=", "error gpu-missing[c]", "leaves 0");
    expect_nothing("env/CUDA_VISIBLE_DEVICES=1,c");
    expect("pci/0000:20:00.0/kind=gpu;pci/0000:20:00.0/driver=", "warning gpu-missing[c]",
           "0000:20:00.0");
    expect_nothing("pci/0000:20:00.0/kind=gpu;pci/0000:20:00.0/driver=vfio-pci");
    expect_nothing("pci/0000:20:00.0/kind=gpu;pci/0000:20:00.0/driver=nvidia");

    struct scene scene;
    scene_make(&scene, "driver/gpus=1;gpu/1");
    scene.facts[2].usable_gpus = 1;
    assert_scene(&scene, "warning gpu-missing[c]", "1 GPU, and others with the H100 have 2");
    scene_make(&scene, "driver/gpus=1;gpu/1;gpu/0/name=L4");
    scene.facts[2].usable_gpus = 1;
    assert_scene(&scene, "", "");
}

static void expect_to_accept(const char *changes, const char *expected)
{
    struct scene scene;
    scene_make(&scene, changes);
    scene.check.wants_whole_hosts = true;
    for (size_t i = 0; i < 2; i++)
        fact_set(&scene.facts[i], "driver/gpus", "8");
    assert_scene(&scene, expected, "");
}

#define UNBOUND                                                                                    \
    "driver/gpus=8;pci/0000:13:00.0/device=0x2330;pci/0000:20:00.0/kind=gpu;pci/0000:20:00.0/"     \
    "driver=;"

static void an_accepted_host_has_all_its_gpus_and_links(UNUSED void **state)
{
    expect_to_accept("driver/gpus=8", "");
    expect_to_accept("driver/gpus=7", "error gpu-missing[c]");
    expect_to_accept("driver/gpus=4", "warning gpu-missing[c]");
    expect_to_accept(UNBOUND "pci/0000:20:00.0/device=0x2330", "error gpu-missing[c]");
    expect_to_accept(UNBOUND "pci/0000:20:00.0/device=0x128b", "warning gpu-missing[c]");
    expect_to_accept("driver/gpus=8;gpu/1/nvlinks=17", "error nvlink-down[c]");
}

static void what_the_runs_need(UNUSED void **state)
{
    struct scene scene;
    scene_make(&scene, "");
    scene.hosts[0].slots = 2;
    scene.hosts[1].slots = 3;
    assert_scene(&scene, "error gpu-count[b]", "needs 3 GPUs there, and 2 can be used");
    scene_make(&scene, "");
    scene.run.gpus_per_rank = 4;
    assert_scene(&scene, "error gpu-count[abc]", "needs 4");
    for (size_t without = 1; without <= HOSTS; without += HOSTS - 1) {
        scene_make(&scene, "");
        for (size_t i = 0; i < without; i++)
            facts_release(&scene.facts[i]);
        assert_scene(&scene, without == HOSTS ? "" : "error gpu-missing[a]", "");
    }
}

static void one_gpu_used_twice(UNUSED void **state)
{
    expect("env/CUDA_VISIBLE_DEVICES=1,1", "error gpu-duplicate[c]", "names 1 twice");
    expect("gpu/0/uuid=a", "warning gpu-duplicate[ac]", "take turns");
    struct scene scene;
    scene_make(&scene, "gpu/0/uuid=a");
    *scene.facts[2].hostname = 'a';
    assert_scene(&scene, "error gpu-duplicate[ac]", "refuses");
    scene_make(&scene, "gpu/0/uuid=a");
    scene.cluster.is_lab = true;
    assert_scene(&scene, "", "");
}

static void health_and_use(UNUSED void **state)
{
    expect("gpu/1/ecc_uncorrected=2", "error gpu-errors[c]", "GPU 1 (0000:14:00.0) has had 2");
    expect("gpu/1/repair_pending=1", "error gpu-errors[c]", "--gpu-reset");
    expect("gpu/1/repair_failed=1", "error gpu-errors[c]", "replaced");
    expect("gpu/1/fault=GPU is lost", "error gpu-errors[c]", "GPU is lost");
    expect("gpu/1/throttle=72", "warning gpu-errors[c]", "too hot");
    expect_nothing("gpu/1/throttle=5;gpu/1/ecc_uncorrected=0;gpu/1/repair_pending=0");
    expect("xid/0000:14:00.0/79=60", "warning gpu-errors[c]", "Xid 79");
    expect_nothing("xid/0000:14:00.0/79=900000;xid/0000:14:00.0/31=60");
    expect("gpu/0/mig=1;gpu/1/mig=1;gpu/1/nvlinks=0", "error gpu-mode[c]", "GPUs 0, 1: MIG");
    expect("gpu/0/compute_mode=prohibited", "error gpu-mode[c]", "Prohibited");
    expect_nothing("gpu/0/compute_mode=exclusive;gpu/0/processes=0");
    expect("gpu/1/processes=1", "warning gpu-busy[c]", "GPU 1: in use");
    expect("gpu/1/memory_free=40e9", "warning gpu-busy[c]", "GPU 1: in use");
    expect("gpu/1/memory_free=5e8", "error gpu-busy[c]", "no room");
    expect("gpu/1/processes=1;gpu/1/compute_mode=exclusive", "error gpu-busy[c]", "no room");
    expect("gpu/1/nvlinks=16", "warning nvlink-down[c]",
           "16 active NVLinks, and another H100 has 18");

    struct scene scene;
    scene_make(&scene, "env/CUDA_VISIBLE_DEVICES=0;gpu/1/repair_failed=1;gpu/1/processes=1;"
                       "gpu/1/nvlinks=0;pci/0000:14:00.0/width=1;xid/0000:14:00.0/79=1");
    scene.facts[2].usable_gpus = 1;
    assert_scene(&scene, "", "");
}

static void the_exercise(UNUSED void **state)
{
    expect_nothing(EXERCISE("done;" E "nccl=2.21.5"));
    expect(EXERCISE("wrong;" E "detail=3 of 8 values"), "error wrong-results[c]",
           "on the GPU 0000:14:00.0 got 3 of 8 values wrong");
    expect(EXERCISE("stuck;" E "call=ncclCommInitRank;" E "detail=60 s"),
           "error gpu-unresponsive[c]",
           "ncclCommInitRank on the GPU 0000:14:00.0 did not return within 60 s");
    expect(EXERCISE("failed;" E "detail=no kernel image is available"), "error gpu-architecture[c]",
           "no kernel image");
    expect(EXERCISE("failed;" E "detail=x (CUDA error 803)"), "error driver-mismatch[c]", "803");
    expect(EXERCISE("failed;" E "detail=odd"), "error gpu-test-failed[c]", "odd");
    expect(EXERCISE("failed;" E "detail=odd;probe/exercise/0/outcome=failed;"
                    "probe/exercise/0/detail=odd;probe/exercise/0/pci=0000:13:00.0"),
           "error gpu-test-failed[c]", "fails: odd");
    expect(EXERCISE("no-library"), "unknown gpu-untested[c]", "deploy");
    expect(EXERCISE("failed;" E "nccl=2.18.1"), "unknown gpu-untested[c]", "deploy");
    expect(EXERCISE("done;" E "nccl=2.21.5;nccl/version=2.21.51"), "unknown gpu-untested[c]", "");
}

static void links(UNUSED void **state)
{
    expect("pci/0000:14:00.0/width=8", "warning pcie-degraded[c]",
           "the GPU 0000:14:00.0 is x8, and should be x16");
    expect("pci/0000:11:00.0/width=4;pci/0000:10:01.0/width=4", "warning pcie-degraded[c]",
           "the switch 0000:11:00.0 is x4");
    expect_nothing("pci/0000:11:00.0/width=4;system/virtual=1");
    expect_nothing("pci/0000:14:00.0/width=8;pci/0000:12:01.0/max_width=8");
    expect_nothing("pci/0000:14:00.0/speed=2.5");
    expect_nothing(HCA "pci/0000:81:00.0/speed=16.0");
    expect(HCA "pci/0000:81:00.0/speed=8.0", "warning pcie-degraded[c]",
           "0000:81:00.0 runs at 8 GT/s, and should run at 16");
    expect_nothing(HCA "pci/0000:81:00.0/speed=8.0;rdma/mlx5_0/port/1/rate=100");
    expect_nothing(HCA "pci/0000:81:00.0/speed=8.0;pci/0000:80:01.0/max_speed=8.0");
    expect_nothing(HCA "pci/0000:81:00.0/speed=8.0;system/virtual=1");
    expect("pci;gpu/1/width=8;gpu/1/max_width=16", "warning pcie-degraded[c]", "is x8");
    expect("system/virtual=1;pci/0000:14:00.0/width=8", "warning pcie-degraded[c]", "be x16");
    expect_nothing("system/virtual=1;pci;gpu/0/width=8;gpu/1/width=8;gpu/1/max_width=16");

    struct scene scene;
    scene_make(&scene, "");
    for (size_t i = 0; i < HOSTS; i++)
        change(&scene.facts[i],
               "system/virtual=1;pci/0000:13:00.0/width=8;pci/0000:14:00.0/width=8");
    assert_scene(&scene, "", "");
}

static void acs_and_the_iommu(UNUSED void **state)
{
    expect(OVER_PCIE ACS_ON, "warning acs-enabled[c]", "for b in 0000:12:00.0; do sudo setpci");
    expect_nothing(ACS_ON);
    expect_nothing(OVER_PCIE ACS_ON "system/virtual=1");
    expect_nothing(OVER_PCIE "pci/0000:10:01.0/acs=0x001d;pci/0000:12:00.0/acs=0x0001");
    expect(OVER_PCIE "pci/0000:12:01.0/acs", "unknown acs-enabled[c]", "only root");
    expect(OVER_PCIE "pci", "unknown acs-enabled[c]", "/sys/bus/pci");
    expect(OVER_PCIE "pci/0000:14:00.0/iommu=DMA-FQ", "warning iommu-translated[c]", "iommu=pt");
    expect(OVER_PCIE "pci/0000:14:00.0/iommu", "unknown iommu-translated[c]", "dmesg");
    expect_nothing(OVER_PCIE "pci/0000:14:00.0/iommu=identity");
    expect_nothing(OVER_PCIE "pci/0000:14:00.0/iommu=DMA;system/virtual=1");
    expect_nothing("pci/0000:14:00.0/iommu=DMA");
    expect_nothing(OVER_PCIE "pci/0000:14:00.0/iommu=DMA-FQ;gpu/1/name=NVIDIA GH200 480GB");
    expect_nothing(OVER_PCIE "pci/0000:14:00.0/iommu=DMA-FQ;gpu/1/name=NVIDIA GB200");
}

static void expect_fix(const char *changes, const char *part)
{
    struct scene scene;
    scene_make(&scene, changes);
    check_gpus(&scene.check);
    struct fixes fixes = fixes_plan(&scene.check);
    assert_int_equal(fixes.count, part != NULL);
    if (part) {
        assert_contains(fixes.items[0].command, part);
        assert_int_equal(fixes.items[0].hosts.count, 1);
        assert_string_equal(fixes.items[0].hosts.items[0], "c");
    }
    fixes_release(&fixes);
    scene_release(&scene);
}

static void fixes(UNUSED void **state)
{
    expect_fix("", NULL);
    expect_fix(OVER_PCIE ACS_ON, "for b in 0000:12:00.0@163;");
    expect_fix(OVER_PCIE ACS_ON "system/virtual=1", NULL);
    expect_fix(OVER_PCIE ACS_ON "system/virtual", NULL);
    expect_fix(OVER_PCIE ACS_ON "pci/0000:20:00.0/driver=vfio-pci", NULL);
    expect_fix(OVER_PCIE ACS_ON "pci/0000:12:00.0/acs_offset=4", NULL);
    expect_fix(OVER_PCIE "pci/0000:13:00.0/path=" SWITCH " $(id) 0000:13:00.0;"
                         "pci/$(id)/acs=0x001d;pci/$(id)/acs_offset=326",
               NULL);
    expect_fix(NOT_READY, "systemctl start nvidia-fabricmanager");
    expect_fix(NOT_READY "fabric_manager/running=1", NULL);
    expect_fix(NOT_READY "fabric_manager/version=535.1", NULL);
}

static void distances_and_bandwidth(UNUSED void **state)
{
    static const struct {
        const char *changes;
        enum pci_distance distance;
    } cases[] = {
        {"pci/x/path=" SWITCH " 0000:12:02.0 x", PCI_PIX},
        {"pci/x/path=" SWITCH " 0000:12:02.0 up down x", PCI_PXB},
        {"pci/x/path=pci0000:10 0000:10:02.0 x", PCI_PHB},
        {"pci/x/path=pci0000:80 port x;pci/x/numa=0;pci/0000:13:00.0/numa=0", PCI_NODE},
        {"pci/x/path=pci0000:80 port x;pci/x/numa=1;pci/0000:13:00.0/numa=0", PCI_SYS},
        {"pci/x/path=x", PCI_UNKNOWN},
    };
    struct scene scene;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        scene_make(&scene, cases[i].changes);
        assert_int_equal(pci_distance(&scene.facts[2], "0000:13:00.0", "x"), cases[i].distance);
        scene_release(&scene);
    }
    scene_make(&scene, "pci/0000:12:00.0/max_speed=8.0;pci/0000:14:00.0/width=4");
    assert_true(pci_bandwidth(&scene.facts[0], "0000:13:00.0") == 24);
    assert_true(pci_bandwidth(&scene.facts[2], "0000:13:00.0") == 12);
    assert_true(pci_bandwidth(&scene.facts[2], "0000:14:00.0") == 24);
    change(&scene.facts[2], "system/virtual=1");
    assert_true(pci_bandwidth(&scene.facts[2], "0000:14:00.0") == 6);
    assert_true(isnan(pci_bandwidth(&scene.facts[2], "x")));
    scene_release(&scene);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_driver),
        cmocka_unit_test(a_finding_is_not_given_twice),
        cmocka_unit_test(a_gpu_that_no_run_uses_is_no_error),
        cmocka_unit_test(a_gpu_that_no_rank_takes_is_no_error),
        cmocka_unit_test(the_fabric_manager),
        cmocka_unit_test(missing_gpus),
        cmocka_unit_test(an_accepted_host_has_all_its_gpus_and_links),
        cmocka_unit_test(what_the_runs_need),
        cmocka_unit_test(one_gpu_used_twice),
        cmocka_unit_test(health_and_use),
        cmocka_unit_test(the_exercise),
        cmocka_unit_test(links),
        cmocka_unit_test(acs_and_the_iommu),
        cmocka_unit_test(fixes),
        cmocka_unit_test(distances_and_bandwidth),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
