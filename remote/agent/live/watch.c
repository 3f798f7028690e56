/* Samples a job's ranks once a second, until it is stopped. It only reads. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "../support/files.h"
#include "../support/processes.h"
#include "../support/task.h"
#include "common/clock.h"
#include "common/files.h"
#include "common/frame.h"
#include "common/text.h"
#include "devices.h"
#include "traffic.h"

enum {
    POLL_MICROSECONDS = 1000000 / POLLS_A_SAMPLE,
    MAX_MAPS = 16 << 20,
    MIN_NETWORK_BYTES = 32 << 10, /* less may be heartbeats, and these samples */
    STAT_USER_TICKS = 11,
    STAT_KERNEL_TICKS = 12,
};

/* A member of a rank's family, at the start of the round. */
struct counters {
    char pid[PID_TEXT_SIZE];
    char state;
    uint64_t wakeups;
    uint64_t main_written;
    uint64_t written;
    uint64_t read;
};

struct rank {
    char pid[PID_TEXT_SIZE];
    uint64_t store_port;
    char known_main[PID_TEXT_SIZE]; /* that the next two are of */
    enum comm_library library;
    bool uses_rdma;

    struct counters *members;
    size_t member_count;
    uint64_t network_sent;
    struct cpu_sample ticks;
    struct string_list spinners; /* threads that have run at every poll, as "PID/task/TID" */
    uint8_t running;
};

struct watch {
    struct rank *ranks;
    struct family *families; /* of each rank */
    size_t count;
    struct socket_table sockets;
    struct devices *devices;
};

static bool has_nccl_thread(const char *pid)
{
    AUTO(string_list) threads = names_in("/proc/%s/task", pid);
    for (size_t i = 0; i < threads.count; i++) {
        AUTO_FREE char *name = first_line("/proc/%s/task/%s/comm", pid, threads.items[i]);
        if (text_starts_with(name, "pt_nccl_"))
            return true;
    }
    return false;
}

/* PyTorch loads every library that it was built with, so for it a loaded one proves nothing. */
static void learn_libraries(struct rank *rank, const char *pid)
{
    AUTO_FREE char *path = xformat("/proc/%s/maps", pid);
    AUTO_FREE char *maps = file_start(path, MAX_MAPS);
    AUTO(string_list) files = process_open_files(pid, NULL);
    bool is_torch = strstr(maps, "/libtorch");
    if (is_torch ? has_nccl_thread(pid) || strstr(maps, "/dev/shm/nccl-")
                 : !!strstr(maps, "/libnccl"))
        rank->library = LIBRARY_NCCL;
    else if (strstr(maps, "/libmpi"))
        rank->library = is_torch ? LIBRARY_UNKNOWN : LIBRARY_MPI;
    else
        rank->library = is_torch ? LIBRARY_GLOO : LIBRARY_UNKNOWN;
    rank->uses_rdma = false;
    for (size_t i = 0; i < files.count; i++)
        rank->uses_rdma |= text_starts_with(files.items[i], "/dev/infiniband/uverbs");
    memcpy(rank->known_main, pid, sizeof(rank->known_main));
}

static struct counters count(const struct process *process)
{
    AUTO_FREE char *main_io = xformat("task/%s/io", process->pid);
    struct counters counters = {
        .state = process->state,
        .wakeups = process_figure(process->pid, "status", "\nvoluntary_ctxt_switches:"),
        .main_written = process_figure(process->pid, main_io, "wchar:"),
        .written = process_figure(process->pid, "io", "wchar:"),
        .read = process_figure(process->pid, "io", "rchar:"),
    };
    memcpy(counters.pid, process->pid, sizeof(counters.pid));
    return counters;
}

static struct counters counters_before(const struct rank *rank, const char *pid)
{
    for (size_t i = 0; i < rank->member_count; i++)
        if (strcmp(rank->members[i].pid, pid) == 0)
            return rank->members[i];
    return (struct counters){0};
}

static struct cpu_sample ticks_of(const char *pid)
{
    AUTO(string_list) fields = process_stat(pid);
    if (fields.count <= STAT_KERNEL_TICKS)
        return (struct cpu_sample){0};
    return (struct cpu_sample){strtoull(fields.items[STAT_USER_TICKS], NULL, 10),
                               strtoull(fields.items[STAT_KERNEL_TICKS], NULL, 10)};
}

static void begin_round(struct rank *rank, const struct family *family)
{
    free(TAKE(rank->members));
    rank->member_count = 0;
    for (size_t i = 0; i < family->members.count; i++)
        *APPEND(rank->members, rank->member_count) = count(&family->members.items[i]);
    string_list_release(&rank->spinners);
    rank->running = 0;
    if (!family->main)
        return;
    const char *pid = family->main->pid;
    if (strcmp(rank->known_main, pid) != 0)
        learn_libraries(rank, pid);
    AUTO(string_list) threads = names_in("/proc/%s/task", pid);
    for (size_t i = 0; i < threads.count; i++)
        if (strcmp(threads.items[i], pid) != 0)
            string_list_addf(&rank->spinners, "%s/task/%s", pid, threads.items[i]);
    rank->network_sent = traffic_of_network(pid);
    rank->ticks = ticks_of(pid);
}

static void poll_rank(struct rank *rank, const struct family *family)
{
    AUTO(string_list) threads = TAKE(rank->spinners);
    for (size_t i = 0; i < threads.count; i++)
        if (process_state(threads.items[i]) == 'R')
            string_list_add(&rank->spinners, threads.items[i]);
    if (family->main && process_state(family->main->pid) == 'R')
        rank->running++;
}

/* T or D if the process has been so for the whole round, else 0. */
static uint8_t halt_of(const struct counters *now, const struct counters *before)
{
    if (now->state != before->state || now->wakeups != before->wakeups)
        return 0;
    return (uint8_t)(strchr("Tt", now->state) ? 'T' : now->state == 'D' ? 'D' : 0);
}

/* Returns the member to tell of. */
static const char *compare_members(const struct rank *rank, const struct family *family,
                                   struct process_sample *process, struct file_sample *files)
{
    const char *telling = family->main->pid;
    for (size_t i = 0; i < family->members.count; i++) {
        const struct process *member = &family->members.items[i];
        struct counters now = count(member);
        struct counters before = counters_before(rank, member->pid);
        if (member == family->main)
            files->main_written = growth(before.main_written, now.main_written);
        files->written += growth(before.written, now.written);
        files->has_ever_written |= now.written > 0;
        files->read += growth(before.read, now.read);
        uint8_t halt = halt_of(&now, &before);
        if (halt && process->state != 'T' && process->state != halt) {
            process->state = halt;
            telling = member->pid;
        }
    }
    return telling;
}

static void measure_network(const struct rank *rank, const char *pid,
                            struct traffic_sample *traffic)
{
    uint64_t sent = growth(rank->network_sent, traffic_of_network(pid));
    traffic->connections = traffic->silent_milliseconds = NOT_KNOWN;
    traffic->sent = sent < MIN_NETWORK_BYTES ? 0 : sent;
}

static void report_rank(const struct watch *watch, size_t index, const struct traffic_view *view,
                        struct buffer *out)
{
    const struct rank *rank = &watch->ranks[index];
    const struct family *family = &watch->families[index];
    struct process_sample process = {.state = family->main ? 'S' : 'X',
                                     .running = rank->running,
                                     .spinning_threads = (uint32_t)rank->spinners.count,
                                     .library = rank->library,
                                     .uses_rdma = rank->uses_rdma};
    AUTO(traffic_sample) traffic = {0};
    struct file_sample files = {0};
    const char *pid = family->main ? compare_members(rank, family, &process, &files) : rank->pid;
    if (view->now->is_known)
        traffic_measure(view, family, rank->library, rank->store_port, &traffic);
    else
        measure_network(rank, pid, &traffic);
    AUTO_FREE char *name = first_line("/proc/%s/comm", pid);
    AUTO_FREE char *waits_in = first_line("/proc/%s/wchan", pid);
    process.pid = (uint32_t)strtoul(pid, NULL, 10);
    process.name = name;
    process.waits_in = strcmp(waits_in, "0") == 0 ? "" : waits_in;
    struct gpu_sample gpu = devices_gpu_of(watch->devices, watch->families, watch->count, index);
    struct cpu_sample ticks = ticks_of(family->main ? family->main->pid : pid);

    AUTO(buffer) sample = {0};
    process_sample_put(&sample, &process);
    traffic_sample_put(&sample, &traffic);
    file_sample_put(&sample, &files);
    gpu_sample_put(&sample, &gpu);
    cpu_sample_put(&sample, &(struct cpu_sample){growth(rank->ticks.user, ticks.user),
                                                 growth(rank->ticks.kernel, ticks.kernel)});
    frame_put(out, WATCH_RANK, (uint32_t)strtoul(rank->pid, NULL, 10), sample.data, sample.size);
}

static void find_families(struct watch *watch)
{
    AUTO(processes) all = processes_list();
    watch->sockets = (struct socket_table){0};
    for (size_t i = 0; i < watch->count && !watch->sockets.is_known; i++)
        if (processes_find(&all, watch->ranks[i].pid))
            watch->sockets = socket_table_read(watch->ranks[i].pid);
    for (size_t i = 0; i < watch->count; i++) {
        family_release(&watch->families[i]);
        watch->families[i] = family_of(watch->ranks[i].pid, &all, &watch->sockets);
    }
}

static int watch_one_round(struct watch *watch)
{
    for (size_t i = 0; i < watch->count; i++)
        begin_round(&watch->ranks[i], &watch->families[i]);
    for (int turn = 0; turn < POLLS_A_SAMPLE; turn++) {
        usleep(POLL_MICROSECONDS);
        for (size_t i = 0; i < watch->count; i++)
            poll_rank(&watch->ranks[i], &watch->families[i]);
    }
    AUTO(buffer) frames = {0};
    AUTO(buffer) last = {0};
    struct host_sample host = devices_sample(watch->devices, &frames);
    AUTO(socket_table) before = watch->sockets;
    find_families(watch);
    host.taken_at = (uint64_t)(watch->sockets.read_at * 1e3);
    struct traffic_view view = {watch->families, watch->count, &watch->sockets, &before};
    for (size_t i = 0; i < watch->count; i++)
        report_rank(watch, i, &view, &frames);
    host.sent_at = (uint64_t)(clock_seconds() * 1e3);
    host_sample_put(&last, &host);
    frame_put(&frames, WATCH_HOST, 0, last.data, last.size);
    return write_all(STDOUT_FILENO, frames.data, frames.size);
}

int task_watch_ranks(struct task_call *call, UNUSED struct error *error)
{
    struct watch watch = {.devices = devices_open(call, watch_request_get(&call->arguments).probe)};
    while (wire_more(&call->arguments)) {
        struct rank *rank = APPEND(watch.ranks, watch.count);
        snprintf(rank->pid, sizeof(rank->pid), "%u", known_rank_get(&call->arguments).pid);
        AUTO(string_list) variables = process_words(rank->pid, "environ");
        const char *port = variables_get(&variables, "MASTER_PORT");
        text_to_number(port ? port : "", UINT16_MAX, &rank->store_port);
    }
    watch.families = xcalloc(watch.count + 1, sizeof(*watch.families));
    find_families(&watch);
    while (watch_one_round(&watch) == 0)
        continue;
    return 0;
}
