/* Whether a GPU is slow or hot, beside its peers and its model's published figures. */
#include <fnmatch.h>
#include <math.h>
#include <string.h>

#include "private.h"

/* DCGM's floor. Our Hopper kernel is within a few percent of the cuBLAS that gave the figure. */
#define LEAST_OF_PUBLISHED_TFLOPS 0.75
/* Of the data sheet's, of which healthy copies reach 68% to 90%. */
#define LEAST_OF_PUBLISHED_MEMORY 0.6
#define MOST_THROTTLED_SHARE 0.25
#define LOADED_SHARE_OF_WATTS 0.7
#define LEAST_DUTY 0.5
#define MOST_CELSIUS_ABOVE_PEERS 20

/* docs/burn-in.md has the sources. */
static const struct {
    const char *name;
    double tflops;
    double memory_gbps;
} published[] = {
    {"NVIDIA A100-SXM4-80GB", NAN, 2000}, {"NVIDIA H100 80GB HBM3", 730, 3350},
    {"NVIDIA H200", 730, 4800},           {"NVIDIA GH200*", NAN, 4000},
    {"NVIDIA B200", NAN, 8000},           {"NVIDIA GB200", NAN, 8000},
    {"NVIDIA B300*", NAN, 8000},
};

enum part {
    PART_GPU,
    PART_HOST_LINK,
    PART_PEER_LINK,
    PART_COUNT,
};

/* The shares of the peers' median under which it fails, and under which it gets a warning. */
static const struct measure {
    const char *name;
    const char *unit;
    enum part part;
    double failing, worrying;
} measures[SPEED_COUNT] = {
    [SPEED_TENSOR] = {"tensor cores", "TFLOPS", PART_GPU, 0.9, 0.9},
    /* These three run briefly, and so vary more. */
    [SPEED_FP16] = {"FP16", "TFLOPS", PART_GPU, 0.8, 0.8},
    [SPEED_FP32] = {"FP32", "TFLOPS", PART_GPU, 0.8, 0.8},
    [SPEED_FP64] = {"FP64", "TFLOPS", PART_GPU, 0.8, 0.8},
    [SPEED_MEMORY] = {"memory", "GB/s", PART_GPU, 0.9, 0.9},
    /* A link of half the width or speed fails. Memory on the far socket does not. */
    [SPEED_TO_GPU] = {"from the host", "GB/s", PART_HOST_LINK, 0.58, 0.8},
    [SPEED_TO_HOST] = {"to the host", "GB/s", PART_HOST_LINK, 0.58, 0.8},
    [SPEED_PEER] = {"to its best peer", "GB/s", PART_PEER_LINK, 0.85, 0.85},
};

double published_speed(const struct burned_gpu *gpu, enum burn_speed speed)
{
    for (size_t i = 0; i < COUNT_OF(published); i++) {
        if (fnmatch(published[i].name, told_text(gpu, "name"), 0) != 0)
            continue;
        if (speed == SPEED_MEMORY)
            return published[i].memory_gbps;
        /* The portable kernel is no match for cuBLAS. */
        if (speed == SPEED_TENSOR && strcmp(told_text(gpu, "kernel"), "wgmma 8192") == 0)
            return published[i].tflops;
    }
    return NAN;
}

/* What is slow in one part. */
struct shortfall {
    struct buffer text;
    bool fails;
};

static void compare(const struct burned_gpu *gpu, enum burn_speed speed, struct shortfall *found)
{
    const struct measure *measure = &measures[speed];
    double own = speed_of(gpu, speed);
    double least = speed == SPEED_MEMORY ? LEAST_OF_PUBLISHED_MEMORY : LEAST_OF_PUBLISHED_TFLOPS;
    bool trails_peers = own < measure->worrying * gpu->peers[speed];
    bool trails_model = own < least * published_speed(gpu, speed);
    if (!trails_peers && !trails_model)
        return;
    double healthy = trails_peers ? gpu->peers[speed] : published_speed(gpu, speed);
    int decimals = healthy < 1 ? 2 : healthy < 100;
    buffer_printf(&found->text, "%s%s %.*f %s, %.0f%% of %s %.*f", found->text.size ? "; " : "",
                  measure->name, decimals, own, measure->unit, 100 * own / healthy,
                  trails_peers ? "its peers'" : "the published", decimals, healthy);
    found->fails |= trails_model || own < measure->failing * gpu->peers[speed];
}

static double throttled_share(const struct burned_gpu *gpu, enum throttle reason)
{
    return gpu->samples_heard ? (double)gpu->throttled[reason] / (double)gpu->samples_heard : 0;
}

/* Returns whether it has accused the GPU, also of being slow. */
static bool check_heat(const struct trial *trial, const struct shortfall *slowness)
{
    static const char watch_it[] = "see to its cooling, and try a longer --duration";
    const struct burned_gpu *gpu = trial->gpu;
    bool is_hot = gpu->throttled[THROTTLE_THERMAL] > gpu->throttled[THROTTLE_POWER_BRAKE];
    double share = throttled_share(gpu, is_hot ? THROTTLE_THERMAL : THROTTLE_HARDWARE);
    AUTO_FREE char *text =
        xformat("is throttled by %s: for %.0f%% of the time, at up to %.0f °C%s%s",
                is_hot ? "heat" : "its power supply", ceil(100 * share), gpu->max_celsius,
                slowness->fails ? "; " : "", slowness->fails ? slowness->text.data : "");
    const char *advice = is_hot ? NULL : "return it, or have its power supply and cables seen to";
    if (gpu->throttled[THROTTLE_HARDWARE] > 1 || share > MOST_THROTTLED_SHARE ||
        (share > 0 && slowness->fails)) {
        accuse(trial, FINDING_GPU_HOT, is_hot ? ACTION_COOL : ACTION_RETURN, advice, "%s", text);
        return true;
    }
    if (share > 0)
        warn_of(trial, FINDING_GPU_HOT, is_hot ? watch_it : "try a longer --duration", "%s", text);
    else if (gpu->max_celsius > trial->peers_celsius + MOST_CELSIUS_ABOVE_PEERS)
        warn_of(trial, FINDING_GPU_HOT, watch_it,
                "runs hot: it reached %.0f °C, and its peers %.0f", gpu->max_celsius,
                trial->peers_celsius);
    return false;
}

static void check_own_speed(const struct trial *trial, const struct shortfall *slowness)
{
    const struct burned_gpu *gpu = trial->gpu;
    double limit = told_number(gpu, "limit_watts");
    double usual = told_number(gpu, "default_watts");
    double duty = told_number(gpu, "duty");
    bool is_held = throttled_share(gpu, THROTTLE_CLOCK_SETTING) > MOST_THROTTLED_SHARE;
    AUTO_FREE char *raise =
        xformat("have it raised, with `sudo nvidia-smi -i %d -pl %.0f`", gpu->index, usual);
    AUTO_FREE char *unlock =
        xformat("have them freed, with `sudo nvidia-smi -i %d -rac; sudo nvidia-smi -i %d -rgc`",
                gpu->index, gpu->index);
    if (slowness->fails && limit < usual)
        accuse(trial, FINDING_GPU_SLOW, ACTION_INSPECT, raise,
               "is slow: %s; its power limit is %.0f W of %.0f", slowness->text.data, limit, usual);
    else if (slowness->fails && is_held)
        accuse(trial, FINDING_GPU_SLOW, ACTION_INSPECT, unlock,
               "is slow: %s; a setting holds its clocks down", slowness->text.data);
    else if (slowness->fails)
        accuse(trial, FINDING_GPU_SLOW, ACTION_RESET, NULL, "is slow: %s", slowness->text.data);
    else if (limit < usual)
        warn_of(trial, FINDING_GPU_SLOW, raise, "is held back: its power limit is %.0f W of %.0f",
                limit, usual);
    else if (is_held && gpu->max_watts < LOADED_SHARE_OF_WATTS * limit)
        warn_of(trial, FINDING_GPU_SLOW, unlock,
                "is held back: a setting holds its clocks down, and it drew %.0f W of %.0f",
                gpu->max_watts, limit);
    else if (duty < LEAST_DUTY && gpu->max_watts < LOADED_SHARE_OF_WATTS * limit)
        doubt(trial, FINDING_GPU_NOT_LOADED, "try again when the host's processors are idle",
              "GPU %d had work for only %.0f%% of the time", gpu->index, 100 * duty);
}

static void check_links(const struct trial *trial, const struct shortfall *to_host,
                        const struct shortfall *to_peers)
{
    static const char see_pcie[] =
        "see its PCIe link with `nvidia-smi -q`, and the NUMA node's load";
    static const char see_paths[] = "see its paths with `nvidia-smi topo -m`";
    const struct burned_gpu *gpu = trial->gpu;
    if (to_host->fails && !trial->has_odd_slot)
        accuse(trial, FINDING_GPU_SLOW, ACTION_RETURN, "return it, or have it reseated in its slot",
               "copies slowly: %s", to_host->text.data);
    else if (to_host->text.size)
        warn_of(trial, FINDING_GPU_SLOW, see_pcie, "copies slowly: %s", to_host->text.data);
    /* Over PCIe, a GPU's place in the tree decides, and a card needs no bridge. */
    bool is_unbridged = *told_text(gpu, "card") && !(told_number(gpu, "before/nvlinks") > 0);
    if (to_peers->fails && trial->peers_have_nvlink && !is_unbridged)
        accuse(trial, FINDING_GPU_SLOW, ACTION_RESET, NULL, "copies slowly: %s",
               to_peers->text.data);
    else if (to_peers->fails)
        warn_of(trial, FINDING_GPU_SLOW, see_paths, "copies slowly: %s", to_peers->text.data);
    else if (has_done(gpu, "peers") && isnan(speed_of(gpu, SPEED_PEER)) &&
             gpu->peers[SPEED_PEER] > 0)
        warn_of(trial, FINDING_GPU_SLOW, see_paths,
                "reaches no other GPU directly, as its peers do");
}

void check_speed_and_heat(const struct trial *trial)
{
    const struct burned_gpu *gpu = trial->gpu;
    struct shortfall found[PART_COUNT] = {0};
    bool is_measured = has_done(gpu, "load") && !*told_text(gpu, "shared");
    for (enum burn_speed speed = 0; speed < SPEED_COUNT && is_measured; speed++)
        compare(gpu, speed, &found[measures[speed].part]);
    if (!check_heat(trial, &found[PART_GPU]))
        check_own_speed(trial, &found[PART_GPU]);
    check_links(trial, &found[PART_HOST_LINK], &found[PART_PEER_LINK]);
    if (is_measured && isnan(gpu->peers[SPEED_TENSOR]) && isnan(published_speed(gpu, SPEED_TENSOR)))
        doubt(trial, FINDING_GPU_UNTESTED, "burn it in together with others of its model",
              "the speed of the %s was not checked: it has no peer here, and no published figure",
              told_text(gpu, "name"));
    for (size_t i = 0; i < PART_COUNT; i++)
        buffer_release(&found[i].text);
}
