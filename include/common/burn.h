/*
 * What `nccl-burn SECONDS UUID...` prints: lines of a GPU's place among the arguments, a key and a
 * value, with tabs between. An empty line only shows life.
 *
 *   serial, limit_watts, default_watts
 *   busy          why it was left alone
 *   before/NAME, after/NAME   a counter of NVML's
 *   sample        "SECONDS MHZ CELSIUS WATTS REASONS", with "nan" for what was not read
 *   xid           one that was raised
 *   blind         why Xids cannot be seen
 *   shared        another process came to use the GPU
 *   work          what it begins
 *   kernel        which one gives `tflops`, and its size: "wgmma 8192"
 *   speed/NAME    one of the speeds below
 *   duty          the share of the time for which that kernel kept the GPU busy
 *   tested        the bytes of the pattern test
 *   digest/WORK   of all that work's results
 *   wrong         "COUNT WHERE"
 *   wrong_peer    "COUNT PLACE": after a copy to that GPU
 *   failed        "CODE WHAT": a call's error; the code is CUDA's, or 0
 *   lost          a call hung or crashed, or NVML lost the GPU
 *   done          "load", "peers" or "watch"
 */
#pragma once

/* X(NAME, its name in JSON) */
#define BURN_SPEEDS(X)                                                                             \
    X(TENSOR, "tflops")                                                                            \
    X(FP16, "fp16_tflops")                                                                         \
    X(FP32, "fp32_tflops")                                                                         \
    X(FP64, "fp64_tflops")                                                                         \
    X(MEMORY, "memory_gbps")                                                                       \
    X(TO_GPU, "h2d_gbps")                                                                          \
    X(TO_HOST, "d2h_gbps")                                                                         \
    X(PEER, "peer_gbps")

enum burn_speed {
#define X(name, text) SPEED_##name,
    BURN_SPEEDS(X)
#undef X
    SPEED_COUNT
};

static inline const char *burn_speed_name(enum burn_speed speed)
{
#define X(name, text) text,
    static const char *const names[] = {BURN_SPEEDS(X)};
#undef X
    return names[speed];
}
