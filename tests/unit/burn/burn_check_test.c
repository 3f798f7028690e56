#include "analysis/burn.h"
#include "common/text.h"
#include "expected_findings.h"
#include "model/members.h"

/* What an H200 told, less most samples. */
#define HEALTHY                                                                                    \
    "serial=165;limit_watts=700;default_watts=700;before/nvlinks=18;before/ecc_corrected=0;"       \
    "before/ecc_uncorrected=0;before/remap_pending=0;before/pcie_replays=0;tested=134599802880;"   \
    "kernel=wgmma 8192;work=FP64;sample=1.6 1980 47 235 0;sample=7.1 1485 57 688 4;"               \
    "sample=7.3 1440 56 691 4;sample=7.6 1485 56 695 4;speed/tflops=659.7;"                        \
    "speed/fp16_tflops=259.6;speed/fp32_tflops=37.46;speed/fp64_tflops=20.56;digest/FP64=3f52;"    \
    "digest/FP32=1b50;digest/FP16=ec4f;digest/BF16=1917;speed/memory_gbps=4298;"                   \
    "speed/d2h_gbps=55.07;speed/h2d_gbps=53.48;done=load;done=peers;after/nvlinks=18;"             \
    "after/ecc_corrected=0;after/ecc_uncorrected=0;after/pcie_replays=0;done=watch"

#define SPEEDS                                                                                     \
    "kernel=wgmma 8192;speed/tflops=660;speed/fp16_tflops=260;speed/fp32_tflops=37;"               \
    "speed/fp64_tflops=20;speed/memory_gbps=4298;speed/d2h_gbps=55;speed/h2d_gbps=53"

static struct burn burn;
static struct findings findings;

static int reset(UNUSED void **state)
{
    burn_release(&burn);
    findings_release(&findings);
    return 0;
}

static void set_facts(struct facts *facts, const char *settings)
{
    AUTO(string_list) pairs = {0};
    text_split(settings, ";", &pairs);
    for (size_t i = 0; i < pairs.count; i++) {
        char *value = pairs.items[i];
        const char *path = strsep(&value, "=");
        fact_set(facts, path, value);
    }
}

/* Returns how many it is to load. */
static size_t add_host(const char *host, int gpus, const char *more_facts)
{
    AUTO(facts) facts = {0};
    for (int i = 0; i < gpus; i++) {
        AUTO_FREE char *settings =
            xformat("gpu/%d/name=NVIDIA H200;gpu/%d/uuid=GPU-%s%d;gpu/%d/pci=0000:%d8:00.0", i, i,
                    host, i, i, i + 1);
        set_facts(&facts, settings);
    }
    set_facts(&facts, more_facts);
    AUTO(string_list) uuids = burn_add_host(&burn, host, &facts);
    return uuids.count;
}

/* To the last host, which has `gpus`. The first value of a key is the one that counts. */
static void tell(size_t gpus, int place, const char *pairs)
{
    AUTO(string_list) lines = {0};
    text_split(pairs, ";", &lines);
    for (size_t i = 0; i < lines.count; i++) {
        char *value = lines.items[i];
        const char *key = strsep(&value, "=");
        AUTO_FREE char *line = xformat("%d\t%s\t%s", place, key, value);
        burn_hear(burn.gpus + burn.count - gpus, gpus, line);
    }
}

static void add_gpu(const char *host, const char *more_facts, const char *differences)
{
    add_host(host, 1, more_facts);
    tell(1, 0, differences);
    tell(1, 0, HEALTHY);
}

static void assert_checked(const char *expected, const char *words)
{
    burn_check(&burn, &findings);
    assert_findings(&findings, expected, words);
}

static void each_fault_has_its_finding_and_action(UNUSED void **state)
{
    static const struct {
        const char *differences, *expected, *words;
        enum gpu_action action;
    } cases[] = {
        {"", "", "", ACTION_NONE},
        {"speed/tflops=600;speed/fp16_tflops=215;speed/h2d_gbps=45", "", "", ACTION_NONE},
        {"speed/tflops=590", "error gpu-slow[c]",
         "GPU 0 (0000:18:00.0, serial 165) is slow: tensor cores 590 TFLOPS, 89% of its peers'",
         ACTION_RESET},
        {"speed/fp64_tflops=10;speed/memory_gbps=3500", "error gpu-slow[c]",
         "FP64 10.0 TFLOPS, 49% of its peers' 20.6; memory 3500 GB/s", ACTION_RESET},
        {"speed/tflops=450;limit_watts=400", "error gpu-slow[c]", "-pl 700", ACTION_INSPECT},
        {"limit_watts=650", "warning gpu-slow[c]", "650 W of 700", ACTION_NONE},
        {"speed/tflops=450;sample=1 900 50 400 2;sample=2 900 50 400 2", "error gpu-slow[c]",
         "-rgc", ACTION_INSPECT},
        {"speed/h2d_gbps=26", "error gpu-slow[c]", "from the host 26.0 GB/s", ACTION_RETURN},
        {"speed/d2h_gbps=40", "warning gpu-slow[c]", "to the host 40.0 GB/s", ACTION_NONE},
        {"speed/tflops=450;sample=9 900 88 500 32", "error gpu-hot[c]",
         "by heat: for 20% of the time, at up to 88 °C; tensor cores 450", ACTION_COOL},
        {"sample=9 900 92 500 72;sample=9 900 92 500 72", "error gpu-hot[c]", "cool it",
         ACTION_COOL},
        {"sample=9 1400 87 690 32", "warning gpu-hot[c]", "by heat", ACTION_NONE},
        {"sample=9 1400 80 690 4", "warning gpu-hot[c]", "80 °C, and its peers 57", ACTION_NONE},
        {"sample=8 400 50 200 136;sample=9 400 50 200 136", "error gpu-hot[c]", "power supply",
         ACTION_RETURN},
        {"wrong=3 repeats differ;wrong=4 later;digest/BF16=0", "error gpu-wrong[c]",
         "gave 7 wrong values: repeats differ", ACTION_RETURN},
        {"digest/FP32=0", "error gpu-wrong[c]", "FP32 products differ from those on which 2",
         ACTION_RETURN},
        {"after/ecc_uncorrected=2", "error gpu-errors[c]", "from 0 to 2", ACTION_RETURN},
        {"before/ecc_uncorrected=1;after/ecc_uncorrected=1", "error gpu-errors[c]",
         "before the load", ACTION_RESET},
        {"after/ecc_corrected=9", "warning gpu-errors[c]", "corrected ECC", ACTION_NONE},
        {"before/ecc_corrected=9;after/ecc_corrected=9;after/pcie_replays=80", "", "", ACTION_NONE},
        {"after/pcie_replays=81", "error gpu-errors[c]", "PCIe replays", ACTION_RETURN},
        {"after/remap_pending=1", "error gpu-errors[c]", "--gpu-reset -i 0", ACTION_RESET},
        {"before/remap_failed=1", "error gpu-errors[c]", "could not remap", ACTION_RETURN},
        {"before/nvlink_recoveries=0;after/nvlink_recoveries=1", "error gpu-errors[c]", "NVLink",
         ACTION_RESET},
        {"after/nvlinks=17", "error gpu-errors[c]", "17 of 18", ACTION_RESET},
        {"xid=79", "error gpu-errors[c]", "fell off the bus; reboot", ACTION_RESET},
        {"xid=54", "error gpu-errors[c]", "auxiliary power", ACTION_RESET},
        {"before/sram_over_limit=1", "error gpu-errors[c]", "SRAM", ACTION_RETURN},
        {"recovery=reboot", "error gpu-errors[c]", "a recovery; reboot", ACTION_RESET},
        {"recovery=none;duty=0.4", "", "", ACTION_NONE},
        {"limit_watts=1400;duty=0.4", "unknown gpu-not-loaded[c]", "only 40%", ACTION_NONE},
        {"limit_watts=1400;sample=1 900 50 400 2;sample=2 900 50 400 2", "warning gpu-slow[c]",
         "695 W of 1400", ACTION_NONE},
        {"xid=13", "warning gpu-errors[c]", "Xid 13", ACTION_NONE},
        {"lost=cuInit did not return", "error gpu-unresponsive[c]", "cuInit", ACTION_RESET},
        {"failed=214 uncorrectable ECC", "error gpu-errors[c]", "broke down", ACTION_RESET},
        {"failed=222 PTX too new", "unknown gpu-not-loaded[c]", "PTX too new", ACTION_NONE},
        {"shared=1;speed/tflops=300", "unknown gpu-busy[c]", "not checked", ACTION_NONE},
        {"blind=Not Supported", "unknown gpu-untested[c]", "Xids", ACTION_NONE},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        add_gpu("a", "", "");
        add_gpu("b", "", "");
        add_gpu("c", "", cases[i].differences);
        assert_checked(cases[i].expected, cases[i].words);
        assert_int_equal(burn.gpus[2].action, cases[i].action);
        assert_int_equal(burn.gpus[2].outcome, verdict_of(&findings, NULL, 0).outcome);
        assert_int_equal(burn.gpus[0].outcome, OUTCOME_PASS);
        reset(NULL);
    }
}

static void a_lone_gpu_is_held_to_its_published_figure(UNUSED void **state)
{
    add_gpu("a", "", "speed/tflops=330");
    add_gpu("b", "gpu/0/name=NVIDIA H100 80GB HBM3", "speed/memory_gbps=3021");
    add_gpu("c", "gpu/0/name=NVIDIA H200 NVL", "speed/tflops=480");
    assert_checked("error gpu-slow[a], unknown gpu-untested[c]", "45% of the published 730");
}

static void the_portable_kernel_is_not_held_to_cublas(UNUSED void **state)
{
    add_gpu("a", "", "kernel=mma 8192;speed/tflops=312");
    assert_checked("unknown gpu-untested[a]", "no peer here");
}

static void equally_slow_gpus_fail_together(UNUSED void **state)
{
    add_gpu("a", "", "speed/memory_gbps=2000");
    add_gpu("b", "", "speed/memory_gbps=2000");
    assert_checked("error gpu-slow[ab]", "42% of the published 4800");
}

static void models_are_not_compared_with_each_other(UNUSED void **state)
{
    add_gpu("a", "", "");
    add_gpu("b", "", "");
    add_gpu("c", "gpu/0/name=NVIDIA L4", "speed/tflops=50;digest/BF16=1;speed/h2d_gbps=12");
    add_gpu("d", "gpu/0/name=NVIDIA L4", "speed/tflops=51;digest/BF16=1;speed/h2d_gbps=12");
    assert_checked("", "");
}

static void a_host_that_is_built_otherwise_is_not_slow(UNUSED void **state)
{
    add_gpu("a", "gpu/0/max_generation=5", "speed/peer_gbps=260");
    add_gpu("b", "gpu/0/max_generation=5", "speed/peer_gbps=260");
    add_gpu("c", "gpu/0/max_generation=4", "speed/peer_gbps=260;speed/h2d_gbps=26");
    assert_checked("warning gpu-slow[c]", "from the host");
    findings_release(&findings);
    add_gpu("d", "gpu/0/max_generation=4", "speed/peer_gbps=260;speed/h2d_gbps=26");
    assert_checked("", "");
    reset(NULL);
    add_gpu("a", "gpu/0/name=H200 NVL", "speed/peer_gbps=260");
    add_gpu("b", "gpu/0/name=H200 NVL", "speed/peer_gbps=260");
    add_gpu("c", "gpu/0/name=H200 NVL", "speed/peer_gbps=50;before/nvlinks=0");
    assert_checked("warning gpu-slow[c]", "to its best peer");
}

static void two_that_disagree_accuse_neither(UNUSED void **state)
{
    add_gpu("a", "", "");
    add_gpu("b", "", "digest/FP16=0");
    assert_checked("unknown gpu-not-loaded[ab], error gpu-wrong[]", "no result has a majority");
    assert_int_equal(burn.gpus[0].outcome, OUTCOME_INCONCLUSIVE);
}

static void a_bad_link_is_laid_to_the_gpu_that_all_its_copies_share(UNUSED void **state)
{
    add_host("a", 4, "");
    for (int place = 0; place < 4; place++) {
        tell(4, place, place == 2 ? "" : "wrong_peer=5 2");
        tell(4, place, place == 3 ? "speed/peer_gbps=300" : "speed/peer_gbps=390");
        tell(4, place, HEALTHY);
    }
    assert_checked("error gpu-wrong[a], error gpu-slow[a]",
                   "GPU 2 (0000:38:00.0, serial 165) gave 15 wrong");
    assert_int_equal(burn.gpus[0].outcome, OUTCOME_PASS);
    assert_int_equal(burn.gpus[3].outcome, OUTCOME_FAIL);
}

static void the_same_wrong_bits_on_every_gpu_return_none(UNUSED void **state)
{
    add_gpu("a", "", "wrong=9 its FP16 product is not right");
    add_gpu("b", "", "wrong=9 its FP16 product is not right");
    assert_checked("error gpu-wrong[], unknown gpu-not-loaded[ab]",
                   "the very same wrong values: its FP16");
    assert_int_equal(burn.gpus[0].outcome, OUTCOME_INCONCLUSIVE);
    assert_int_equal(burn.gpus[0].action, ACTION_NONE);
    reset(NULL);
    add_gpu("a", "", "wrong=9 its FP16 product is not right");
    add_gpu("b", "", "wrong=9 its FP16 product is not right;digest/FP16=0");
    assert_checked("error gpu-wrong[ab]", "return it");
}

static void bad_copies_both_ways_over_pcie_may_be_a_setting(UNUSED void **state)
{
    for (int has_nvlink = 0; has_nvlink < 2; has_nvlink++) {
        add_host("a", 2, "");
        for (int place = 0; place < 2; place++) {
            tell(2, place, place ? "wrong_peer=5 0" : "wrong_peer=5 1");
            tell(2, place, has_nvlink ? "" : "before/nvlinks=0");
            tell(2, place, HEALTHY);
        }
        assert_checked("error gpu-wrong[a], error gpu-wrong[a]",
                       has_nvlink ? "return the host" : "IOMMU");
        assert_int_equal(burn.gpus[0].action, has_nvlink ? ACTION_RETURN : ACTION_INSPECT);
        reset(NULL);
    }
}

static void what_nvml_does_not_tell_is_a_check_not_made(UNUSED void **state)
{
    add_host("a", 1, "");
    tell(1, 0, "sample=1 1980 nan 235 nan;" SPEEDS ";done=load;done=watch");
    assert_checked("unknown gpu-untested[a]", "temperature, throttle reasons, ECC errors");
}

static void what_cannot_be_loaded_does_not_pass(UNUSED void **state)
{
    assert_int_equal(add_host("a", 1, "gpu/0/mig=1"), 0);
    assert_int_equal(add_host("b", 1, "gpu/0/architecture=sm_70"), 0);
    assert_int_equal(add_host("c", 1, "gpu/0/fault=GPU is lost"), 0);
    assert_int_equal(add_host("d", 2, "env/CUDA_VISIBLE_DEVICES=1"), 1);
    assert_checked(
        "unknown gpu-not-loaded[a], unknown gpu-not-loaded[b], error gpu-unresponsive[c], "
        "unknown gpu-not-loaded[d]",
        "GPU 1 was not burned in: nccl-burn ended early");
}

static void a_gpu_that_hosts_share_is_loaded_once(UNUSED void **state)
{
    add_gpu("a", "", "xid=95");
    assert_int_equal(add_host("b", 1, "gpu/0/uuid=GPU-a0"), 0);
    assert_checked("error gpu-errors[ab]", "Xid 95");
    json_auto_t *gpus = burn_to_json(&burn);
    assert_int_equal(json_array_size(gpus), 1);
    assert_and_free(member_hosts(json_array_get(gpus, 0), "shared_with"), "b");
}

static void a_long_burn_keeps_few_samples_and_its_peak(UNUSED void **state)
{
    add_host("a", 1, "");
    for (int second = 0; second < 10000; second++) {
        AUTO_FREE char *sample = xformat("sample=%d 1500 %d 690 4", second, second == 77 ? 85 : 60);
        tell(1, 0, sample);
    }
    const struct burned_gpu *gpu = burn.gpus;
    assert_in_range(gpu->sample_count, BURN_MAX_SAMPLES / 2, BURN_MAX_SAMPLES);
    for (size_t i = 0; i < gpu->sample_count; i++)
        assert_int_equal((size_t)gpu->samples[i].seconds, i * 64);
    assert_int_equal((int)gpu->max_celsius, 85);
}

static void garbled_lines_never_make_a_pass(UNUSED void **state)
{
    add_host("a", 1, "");
    tell(1, 0, "done=load;done=watch;sample=x inf;speed/tflops=nan;xid=-1;serial=\033[2J\xff");
    tell(1, 7, "lost=no such GPU");
    burn_hear(burn.gpus, 1, "\t\t");
    burn_check(&burn, &findings);
    assert_int_equal(burn.gpus->outcome, OUTCOME_INCONCLUSIVE);
    json_auto_t *gpus = burn_to_json(&burn);
    assert_true(json_is_null(json_object_get(json_array_get(gpus, 0), "tflops")));
    assert_null(strchr(member_text(json_array_get(gpus, 0), "serial"), '\033'));
}

#define TEST(function) cmocka_unit_test_teardown(function, reset)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_fault_has_its_finding_and_action),
        TEST(a_lone_gpu_is_held_to_its_published_figure),
        TEST(the_portable_kernel_is_not_held_to_cublas),
        TEST(equally_slow_gpus_fail_together),
        TEST(models_are_not_compared_with_each_other),
        TEST(a_host_that_is_built_otherwise_is_not_slow),
        TEST(two_that_disagree_accuse_neither),
        TEST(a_bad_link_is_laid_to_the_gpu_that_all_its_copies_share),
        TEST(the_same_wrong_bits_on_every_gpu_return_none),
        TEST(bad_copies_both_ways_over_pcie_may_be_a_setting),
        TEST(what_nvml_does_not_tell_is_a_check_not_made),
        TEST(what_cannot_be_loaded_does_not_pass),
        TEST(a_gpu_that_hosts_share_is_loaded_once),
        TEST(a_long_burn_keeps_few_samples_and_its_peak),
        TEST(garbled_lines_never_make_a_pass),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
