#include "memory.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "budget.h"
#include "common/clock.h"
#include "common/files.h"

enum {
    COPIES = 5,
    HOST_COPY_BYTES = 256 << 20,
    PATTERNS_A_ROUND = 1 << 12,
};

#define OWN_COPY_BYTES ((size_t)4 << 30)

static uint64_t available_to_host(void)
{
    static const char label[] = "MemAvailable:";
    AUTO(buffer) text = {0};
    struct error ignored;
    file_read("/proc/meminfo", 1 << 16, &text, &ignored);
    const char *line = strstr(buffer_text(&text), label);
    return line ? (uint64_t)strtod(line + strlen(label), NULL) * 1024 : 0;
}

void memory_take(struct gpu *gpu)
{
    size_t free = 0;
    size_t total = 0;
    CUDA(cuMemGetInfo_v2, &free, &total);
    bool is_shared = gpu_attribute(gpu, CUDA_IS_INTEGRATED);
    gpu->memory_size = budget_of_own_memory(is_shared ? total : free);
    uint64_t spare = is_shared ? budget_of_shared_memory(available_to_host()) : UINT64_MAX;
    if (spare < gpu->memory_size)
        gpu->memory_size = spare;
    if (gpu->memory_size < SMALLEST_BUDGET)
        give_up(CUDA_OUT_OF_MEMORY, "%s",
                is_shared ? "its memory is the host's, which has under 8 GiB to spare"
                          : "it has no free memory");
    CUDA(cuMemAlloc_v2, &gpu->memory, gpu->memory_size);
    tell("tested", "%zu", gpu->memory_size);
}

static void tell_wrong_words(const struct gpu *gpu, const char *what)
{
    struct tally tally = gpu_take_tally(gpu);
    if (tally.wrong)
        tell("wrong", "%" PRIu64 " %s (bits %#" PRIx64 ", at byte %#" PRIx64 " of the test)",
             tally.wrong, what, tally.bits, tally.last_address - gpu->memory);
}

/* Each is followed by its inverse. The random ones also find addresses that are mixed up. */
static struct pattern pattern_of_pass(unsigned round, unsigned pass)
{
    static const uint64_t fixed[] = {0, 0x5555555555555555, 0x0f0f0f0f0f0f0f0f, 0x00ff00ff00ff00ff};
    struct pattern pattern = pattern_numbered(round * PATTERNS_A_ROUND + pass / 4);
    if (pass & 2)
        pattern = (struct pattern){.base = fixed[pass / 4 % COUNT_OF(fixed)]};
    pattern.base ^= pass & 1 ? UINT64_MAX : 0;
    return pattern;
}

void memory_test_patterns(const struct gpu *gpu, unsigned round, double seconds)
{
    double deadline = clock_seconds() + seconds;
    for (unsigned pass = 0; pass < 4 || clock_seconds() < deadline; pass++) {
        struct pattern pattern = pattern_of_pass(round, pass);
        gpu_fill(gpu, gpu->memory, gpu->memory_size, pattern);
        gpu_check(gpu, gpu->memory, gpu->memory_size, pattern);
        stopwatch_stop(gpu, gpu->stopwatch);
        CUDA(cuEventSynchronize, gpu->stopwatch.stop);
    }
    tell_wrong_words(gpu, "its memory does not keep a pattern");
}

/* Whatever else happens on the host can only slow a copy down. */
static void keep_fastest(const struct gpu *gpu, double *fastest)
{
    stopwatch_stop(gpu, gpu->stopwatch);
    double seconds = stopwatch_seconds(gpu->stopwatch);
    *fastest = seconds < *fastest ? seconds : *fastest;
}

double memory_time_copies(const struct gpu *gpu, uint64_t to, uint64_t from, size_t size)
{
    /* Never the same twice, so that a copy which does nothing cannot pass. */
    static uint64_t copies_made;
    double fastest = INFINITY;
    for (unsigned i = 0; i < COPIES; i++) {
        struct pattern pattern = pattern_numbered(copies_made++);
        gpu_fill(gpu, from, size, pattern);
        stopwatch_start(gpu, gpu->stopwatch);
        CUDA(cuMemcpyDtoDAsync_v2, to, from, size, gpu->stream);
        keep_fastest(gpu, &fastest);
        gpu_check(gpu, to, size, pattern);
    }
    return fastest;
}

void memory_measure_copies(const struct gpu *gpu)
{
    size_t size = gpu->memory_size / 2 < OWN_COPY_BYTES ? gpu->memory_size / 2 : OWN_COPY_BYTES;
    double seconds = memory_time_copies(gpu, gpu->memory + size, gpu->memory, size);
    tell_speed(SPEED_MEMORY, 2 * (double)size / seconds / 1e9);
    tell_wrong_words(gpu, "a copy within its memory differs");
}

struct pinned memory_pin(const struct gpu *gpu)
{
    size_t half = gpu->memory_size / 2;
    struct pinned host = {.size = half < HOST_COPY_BYTES ? half : HOST_COPY_BYTES};
    CUDA(cuMemAllocHost_v2, &host.words, host.size);
    return host;
}

static uint64_t count_wrong_words(struct pinned host, struct pattern pattern)
{
    const uint64_t *words = host.words;
    uint64_t wrong = 0;
    for (size_t i = 0; i < host.size / sizeof(*words); i++)
        wrong += words[i] != pattern_word(&pattern, i);
    return wrong;
}

/* Each pattern goes to the host and back to another place, and is checked at both. */
void memory_measure_host_copies(const struct gpu *gpu, struct pinned host)
{
    double down = INFINITY;
    double up = INFINITY;
    uint64_t wrong_on_host = 0;
    for (unsigned i = 0; i < COPIES; i++) {
        struct pattern pattern = pattern_numbered(i);
        pattern.base = UINT64_MAX;
        gpu_fill(gpu, gpu->memory, host.size, pattern);
        stopwatch_start(gpu, gpu->stopwatch);
        CUDA(cuMemcpyDtoHAsync_v2, host.words, gpu->memory, host.size, gpu->stream);
        keep_fastest(gpu, &down);
        uint64_t wrong = count_wrong_words(host, pattern);
        wrong_on_host += wrong;
        /* Twice, since the first finds part of it in the processor's cache. */
        for (int upload = 0; upload < 2; upload++) {
            stopwatch_start(gpu, gpu->stopwatch);
            CUDA(cuMemcpyHtoDAsync_v2, gpu->memory + host.size, host.words, host.size, gpu->stream);
            keep_fastest(gpu, &up);
            if (!wrong)
                gpu_check(gpu, gpu->memory + host.size, host.size, pattern);
        }
    }
    tell_speed(SPEED_TO_HOST, (double)host.size / down / 1e9);
    tell_speed(SPEED_TO_GPU, (double)host.size / up / 1e9);
    if (wrong_on_host)
        tell("wrong", "%" PRIu64 " a copy to the host differs", wrong_on_host);
    tell_wrong_words(gpu, "a copy from the host differs");
}
