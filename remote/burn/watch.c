/* A GPU as NVML sees it before, during and after the load. It only reads. */
#include <inttypes.h>
#include <math.h>
#include <unistd.h>

#include "children.h"
#include "common/clock.h"
#include "nvml_calls.h"
#include "roles.h"

#define DECLARE(name, ...) int (*name)(__VA_ARGS__);
#define BIND(name, ...) library_bind(#name, &nvml.name);
#define NVML(name, ...)                                                                            \
    (call_begin(#name), call_end(nvml.name ? nvml.name(__VA_ARGS__) : NVML_NO_FUNCTION))

enum {
    MAX_LINKS = 36,
    MAX_XID = 1023,
    WAIT_MILLISECONDS = 50,
    LEAVING_SECONDS = 2, /* for a job that has just ended */
};

static struct {
    NVML_CALLS(DECLARE)
    const char *(*error_text)(int code);
} nvml;

/* NVML's fields. A GPU has NVLink's totals, or from Hopper on one of the counts for each link. */
static const struct counter {
    const char *name;
    unsigned total;
    unsigned of_link[2];
} counters[] = {
    {"ecc_corrected", .total = 3},
    {"ecc_uncorrected", .total = 4},
    {"rows_remapped_corrected", .total = 142},
    {"rows_remapped_uncorrected", .total = 143},
    {"remap_pending", .total = 144},
    {"remap_failed", .total = 145},
    {"pcie_replays", .total = 94},
    {"nvlink_errors", 38, {163, 208}},
    {"nvlink_replays", 52, {161}},
    {"nvlink_recoveries", 59, {162, 215}},
};

struct watch {
    size_t place;
    void *gpu;
    void *events; /* NULL where they cannot be had */
    bool has_xid[MAX_XID + 1];
    bool is_shared;
};

static const char *text_of(int code)
{
    return nvml.error_text ? nvml.error_text(code) : "an unknown error";
}

/* Adds the field to `sum`, if the GPU has it. */
static bool add_field(void *gpu, unsigned id, unsigned link, uint64_t *sum)
{
    struct nvml_field field = {.id = id, .scope = link};
    if (!id || NVML(nvmlDeviceGetFieldValues, gpu, 1, &field) || field.result)
        return false;
    *sum += field.type == NVML_UNSIGNED_INT ? field.narrow : field.wide;
    return true;
}

static void tell_counter(const char *when, const char *name, uint64_t value)
{
    AUTO_FREE char *key = xformat("%s/%s", when, name);
    tell(key, "%" PRIu64, value);
}

static void tell_counters(void *gpu, const char *when)
{
    unsigned links[MAX_LINKS];
    size_t link_count = 0;
    for (unsigned link = 0; link < MAX_LINKS; link++) {
        unsigned is_up = 0;
        if (NVML(nvmlDeviceGetNvLinkState, gpu, link, &is_up) == 0 && is_up)
            links[link_count++] = link;
    }
    tell_counter(when, "nvlinks", link_count);
    struct nvml_sram sram = {.version = NVML_SRAM_VERSION};
    if (NVML(nvmlDeviceGetSramEccErrorStatus, gpu, &sram) == 0)
        tell_counter(when, "sram_over_limit", sram.is_over_limit);
    for (const struct counter *counter = counters; counter < counters + COUNT_OF(counters);
         counter++) {
        uint64_t sum = 0;
        bool is_known = false;
        for (size_t i = 0; i < link_count; i++)
            is_known |= add_field(gpu, counter->of_link[0], links[i], &sum) ||
                        add_field(gpu, counter->of_link[1], links[i], &sum);
        if (is_known || add_field(gpu, counter->total, 0, &sum))
            tell_counter(when, counter->name, sum);
    }
}

static unsigned count_processes(void *gpu)
{
    unsigned count = 0;
    /* Given no room for the list, it tells the length. */
    int code = NVML(nvmlDeviceGetComputeRunningProcesses, gpu, &count, NULL);
    return code == 0 || code == NVML_MORE_ROOM ? count : 0;
}

/* Why it is busy, or NULL. A container is not shown the processes of another. */
static const char *use_of(void *gpu)
{
    struct nvml_bytes memory = {0};
    unsigned is_coherent = 0;
    if (count_processes(gpu))
        return "another process computes on it";
    /* The system keeps its cache of files in a Grace's GPU. */
    if (NVML(nvmlDeviceGetC2cModeInfoV, gpu, &is_coherent) == 0 && is_coherent)
        return NULL;
    if (NVML(nvmlDeviceGetMemoryInfo, gpu, &memory) == 0 && memory.free < memory.total / 10 * 9)
        return "another process holds over a tenth of its memory";
    return NULL;
}

static bool is_free(void *gpu)
{
    double deadline = clock_seconds() + LEAVING_SECONDS;
    const char *use;
    while ((use = use_of(gpu)) && clock_seconds() < deadline)
        usleep(200000);
    if (use)
        tell("busy", "%s", use);
    return !use;
}

static void describe(void *gpu)
{
    char serial[64] = "";
    unsigned milliwatts = 0;
    if (NVML(nvmlDeviceGetSerial, gpu, serial, sizeof(serial)) == 0)
        tell("serial", "%s", serial);
    if (NVML(nvmlDeviceGetEnforcedPowerLimit, gpu, &milliwatts) == 0)
        tell("limit_watts", "%u", milliwatts / 1000);
    if (NVML(nvmlDeviceGetPowerManagementDefaultLimit, gpu, &milliwatts) == 0)
        tell("default_watts", "%u", milliwatts / 1000);
}

static void listen_for_xids(struct watch *watch)
{
    int code = NVML(nvmlEventSetCreate, &watch->events);
    if (code == 0)
        code = NVML(nvmlDeviceRegisterEvents, watch->gpu, NVML_XID_EVENTS, watch->events);
    if (code) {
        tell("blind", "%s", text_of(code));
        watch->events = NULL;
    }
}

/* Waits a moment. Returns whether it heard of a new Xid. */
static bool await_xid(struct watch *watch)
{
    struct nvml_event event = {0};
    int code = watch->events ? NVML(nvmlEventSetWait_v2, watch->events, &event, WAIT_MILLISECONDS)
                             : NVML_NO_FUNCTION;
    if (code && code != NVML_TIMEOUT)
        usleep(WAIT_MILLISECONDS * 1000);
    if (code || event.xid > MAX_XID || watch->has_xid[event.xid])
        return false;
    watch->has_xid[event.xid] = true;
    tell("xid", "%" PRIu64, event.xid);
    return true;
}

/* Returns false if the GPU is lost. */
static bool sample(struct watch *watch)
{
    void *gpu = watch->gpu;
    unsigned value = 0;
    uint64_t reasons = 0;
    int code = NVML(nvmlDeviceGetClockInfo, gpu, NVML_SM_CLOCK, &value);
    if (code == NVML_LOST) {
        tell("lost", "NVML says \"%s\"", text_of(code));
        return false;
    }
    double megahertz = code ? NAN : (double)value;
    double celsius =
        NVML(nvmlDeviceGetTemperature, gpu, NVML_CORE_SENSOR, &value) ? NAN : (double)value;
    double watts = NVML(nvmlDeviceGetPowerUsage, gpu, &value) ? NAN : value / 1e3;
    double bits =
        NVML(nvmlDeviceGetCurrentClocksThrottleReasons, gpu, &reasons) ? NAN : (double)reasons;
    tell("sample", "%.1f %.0f %.0f %.0f %.0f", clock_seconds() - board->began, megahertz, celsius,
         watts, bits);
    /* Later, the process for the copies between GPUs may overlap with the one that leaves. */
    if (!watch->is_shared && !board->has_lasted[watch->place] && count_processes(gpu) > 1) {
        watch->is_shared = true;
        tell("shared", "1");
    }
    return true;
}

static void follow(struct watch *watch)
{
    double interval = board->seconds < 30 ? 0.25 : board->seconds < 600 ? 0.5 : 2;
    double due = 0;
    bool is_there = true;
    for (bool is_last = false; !is_last;) {
        is_last = board->is_over;
        is_last &= !await_xid(watch);
        if (is_there && board->began > 0 && clock_seconds() >= due) {
            due = clock_seconds() + interval;
            is_there = sample(watch);
        }
    }
}

void watch_gpu(size_t gpu)
{
    static struct watch watch;
    watch.place = gpu;
    library_open("libnvidia-ml.so.1");
    NVML_CALLS(BIND)
    library_bind("nvmlErrorString", &nvml.error_text);
    int code = NVML(nvmlInit_v2, );
    if (code || (code = NVML(nvmlDeviceGetHandleByUUID, board->uuids[gpu], &watch.gpu)))
        give_up(0, "NVML cannot open it: %s", text_of(code));
    describe(watch.gpu);
    tell_counters(watch.gpu, "before");
    if (!is_free(watch.gpu))
        return;
    listen_for_xids(&watch);
    board->is_free[gpu] = true;
    child_settle();
    follow(&watch);
    tell_counters(watch.gpu, "after");
    tell("done", "watch");
}
