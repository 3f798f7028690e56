#include "devices.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "../facts/facts.h"
#include "../support/files.h"
#include "../support/processes.h"
#include "common/frame.h"
#include "common/name_table.h"
#include "common/probe.h"
#include "common/text.h"

#define RDMA_DEVICES "/sys/class/infiniband"
#define INTERFACES "/sys/class/net"

enum {
    MAX_TROUBLES = 16,
    STALE_ROUNDS = 2,
    MAX_MANAGEMENT_WORDS = 1 << 24,
    WORD_SIZE = 4, /* of a port's data counters */
};

struct gpu {
    struct gpu_sample sample;
    char owner[PID_TEXT_SIZE]; /* "" if it has none, or several */
    uint64_t nvlink_kib;
    uint64_t reported_kib;
    unsigned fresh_rounds; /* 0: not known */
};

struct devices {
    int probe;
    struct buffer unread;
    struct gpu gpus[PROBE_MAX_GPUS];
    struct name_table counters; /* by path, the last value */
    struct string_list told;
    struct buffer *frames;
};

PRINTF_LIKE(3)
static void tell(struct devices *devices, bool is_down, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvformat(format, args);
    va_end(args);
    if (!devices->frames || devices->told.count >= MAX_TROUBLES ||
        string_list_contains(&devices->told, text))
        return;
    AUTO(buffer) trouble = {0};
    link_trouble_put(&trouble, &(struct link_trouble){is_down, text});
    frame_put(devices->frames, WATCH_TROUBLE, 0, trouble.data, trouble.size);
    string_list_add(&devices->told, text);
}

static void take_use(struct devices *devices, const char *text)
{
    AUTO(string_list) words = {0};
    uint64_t figures[6];
    text_split(text, " ", &words);
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        if (words.count <= COUNT_OF(figures) ||
            !text_to_number(words.items[i], UINT64_MAX, &figures[i]))
            return;
    struct gpu *gpu = &devices->gpus[figures[0] % PROBE_MAX_GPUS];
    gpu->sample =
        (struct gpu_sample){(uint32_t)figures[0], (uint32_t)figures[1], (uint32_t)figures[2],
                            (uint32_t)figures[3], (uint32_t)figures[4]};
    gpu->nvlink_kib = figures[5];
    gpu->reported_kib = gpu->fresh_rounds ? gpu->reported_kib : gpu->nvlink_kib;
    gpu->fresh_rounds = STALE_ROUNDS + 1;
    const char *owner = words.items[COUNT_OF(figures)];
    snprintf(gpu->owner, sizeof(gpu->owner), "%.10s", *owner == '-' ? "" : owner);
}

static void read_probe(struct devices *devices, struct host_sample *host)
{
    char chunk[4096];
    for (ssize_t got;
         devices->probe >= 0 && (got = read(devices->probe, chunk, sizeof(chunk))) > 0;)
        buffer_append(&devices->unread, chunk, (size_t)got);
    for (const char *end; (end = strchr(buffer_text(&devices->unread), '\n'));) {
        AUTO_FREE char *line = xstrndup(devices->unread.data, (size_t)(end - devices->unread.data));
        buffer_consume(&devices->unread, strlen(line) + 1);
        if (text_starts_with(line, PROBE_GPU_USE "\t"))
            take_use(devices, line + sizeof(PROBE_GPU_USE));
        else if (text_starts_with(line, PROBE_GPU_LOST "\t"))
            frame_put(devices->frames, WATCH_GPU_LOST,
                      (uint32_t)strtoul(line + sizeof(PROBE_GPU_LOST), NULL, 10), "", 0);
    }
    for (struct gpu *gpu = devices->gpus; gpu < devices->gpus + PROBE_MAX_GPUS; gpu++) {
        if (!gpu->fresh_rounds || !--gpu->fresh_rounds)
            continue;
        host->nvlink_sent += growth(gpu->reported_kib, gpu->nvlink_kib) << 10;
        gpu->reported_kib = gpu->nvlink_kib;
        if (host->gpu_use == NOT_KNOWN || gpu->sample.use > host->gpu_use)
            host->gpu_use = gpu->sample.use;
    }
}

/* Since the last call for that file. */
static uint64_t counter_growth(struct devices *devices, const char *folder, const char *file)
{
    AUTO_FREE char *path = xformat("%s/%s", folder, file);
    AUTO_FREE char *text = first_line("%s", path);
    uint64_t now = strtoull(text, NULL, 10);
    uint64_t *last = name_table_get(&devices->counters, path);
    if (!last) {
        last = xcalloc(1, sizeof(*last));
        *last = now;
        name_table_put(&devices->counters, path, last);
    }
    uint64_t grown = growth(*last, now);
    *last = now;
    return grown;
}

static uint64_t read_port(struct devices *devices, const char *device, const char *port)
{
    AUTO_FREE char *folder = xformat(RDMA_DEVICES "/%s/ports/%s", device, port);
    if (counter_growth(devices, folder, "counters/link_downed"))
        tell(devices, true, "the link of %s:%s went down", device, port);
    AUTO_FREE char *state = first_line("%s/state", folder);
    AUTO_FREE char *words_sent = first_line("%s/counters/port_xmit_data", folder);
    if (!strstr(state, "ACTIVE") && strtoull(words_sent, NULL, 10) > MAX_MANAGEMENT_WORDS)
        tell(devices, true, "%s:%s is down, and was in use before", device, port);
    if (counter_growth(devices, folder, "counters/symbol_error") +
        counter_growth(devices, folder, "counters/link_error_recovery") +
        counter_growth(devices, folder, "counters/port_rcv_errors"))
        tell(devices, false, "%s:%s is counting link errors", device, port);
    /* EFA has only the second. */
    return WORD_SIZE * counter_growth(devices, folder, "counters/port_xmit_data") +
           counter_growth(devices, folder, "hw_counters/tx_bytes");
}

static uint64_t read_nics(struct devices *devices)
{
    uint64_t sent = 0;
    AUTO(string_list) names = names_in(RDMA_DEVICES);
    for (size_t i = 0; i < names.count; i++) {
        AUTO(string_list) ports = names_in(RDMA_DEVICES "/%s/ports", names.items[i]);
        for (size_t port = 0; port < ports.count; port++)
            sent += read_port(devices, names.items[i], ports.items[port]);
    }
    AUTO(string_list) interfaces = names_in(INTERFACES);
    for (size_t i = 0; i < interfaces.count; i++) {
        AUTO_FREE char *folder = xformat(INTERFACES "/%s", interfaces.items[i]);
        AUTO_FREE char *hardware = link_name("%s/device", folder);
        if (*hardware && counter_growth(devices, folder, "carrier_down_count"))
            tell(devices, true, "the link of %s went down", interfaces.items[i]);
    }
    return sent;
}

static int start_probe(const struct task_call *call, struct span bytes)
{
    int program = bytes.size ? take_program(call, bytes) : -1;
    if (program < 0)
        return -1;
    AUTO(string_list) words = {0};
    AUTO(string_list) variables = variables_of_process();
    struct watched child;
    text_split("nccl-probe watch", " ", &words);
    watched_start(&child, program, &words, &variables, PROBE_FD);
    fcntl(child.ends[0], F_SETFL, O_NONBLOCK);
    return child.ends[0];
}

struct devices *devices_open(const struct task_call *call, struct span probe)
{
    struct devices *devices = xcalloc(1, sizeof(*devices));
    devices->probe = start_probe(call, probe);
    read_nics(devices);
    return devices;
}

struct host_sample devices_sample(struct devices *devices, struct buffer *frames)
{
    devices->frames = frames;
    struct host_sample host = {.rdma_sent = read_nics(devices), .gpu_use = NOT_KNOWN};
    read_probe(devices, &host);
    devices->frames = NULL;
    return host;
}

static bool is_owned(const struct gpu *gpu)
{
    return gpu->fresh_rounds && *gpu->owner;
}

struct gpu_sample devices_gpu_of(const struct devices *devices, const struct family *ranks,
                                 size_t count, size_t index)
{
    const struct gpu *in_order = NULL;
    size_t owned = 0;
    bool knows_an_owner = false;
    for (const struct gpu *gpu = devices->gpus; gpu < devices->gpus + PROBE_MAX_GPUS; gpu++) {
        if (!is_owned(gpu))
            continue;
        if (processes_find(&ranks[index].members, gpu->owner))
            return gpu->sample;
        knows_an_owner |= process_state(gpu->owner) != 'X';
        in_order = owned++ == index ? gpu : in_order;
    }
    /* In a container the driver gives the machine's process ids, which mean nothing here. */
    if (in_order && owned == count && !knows_an_owner)
        return in_order->sample;
    return (struct gpu_sample){.index = NOT_KNOWN};
}
