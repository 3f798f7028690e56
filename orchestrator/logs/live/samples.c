/* Takes what the hosts send, and says what one rank is doing. */
#include <string.h>

#include "common/text.h"
#include "common/untrusted.h"
#include "live.h"
#include "logs/flight_dump.h"

enum {
    MAX_NAME = 64,
    MAX_LINE = 200,
    MAX_TROUBLES = 8,
    MAX_FRAMES = 64,
    MAX_STATUSES = 8 << 20,
    MIN_FABRIC_BYTES = 64 << 10, /* in a round; less may be the fabric's own talk */
    MIN_WAITING_BYTES = 8 << 20, /* beside a kernel that only waits, less may be for storage */
    MIN_FILE_BYTES = 1 << 20,    /* less may be a monitor that reads /proc */
    BUSY_ROUNDS = 3,             /* fewer may be a late rank's arrival at the collective */
    RECENT_ROUNDS = 4,
};

static bool is_mostly(const struct live_rank *rank, round_bits bits)
{
    unsigned rounds = rank->host->rounds < RECENT_ROUNDS ? rank->host->rounds : RECENT_ROUNDS;
    return 2 * (unsigned)__builtin_popcount(bits & ((1U << rounds) - 1)) > rounds;
}

enum manner manner_of(const struct live_rank *rank)
{
    if (rank->host->is_unreached)
        return MANNER_UNSEEN;
    if (rank->process.state == 'X' || rank->is_orphaned_fork)
        return MANNER_GONE;
    if ((rank->halted & 3) == 3)
        return rank->process.state == 'T' ? MANNER_STOPPED : MANNER_IN_KERNEL;
    if (is_mostly(rank, rank->slept))
        return MANNER_ASLEEP;
    return is_mostly(rank, rank->ran) ? MANNER_SPINNING : MANNER_RUNNING;
}

bool is_busy(const struct live_rank *rank)
{
    return is_present(rank) && rank->moves >= BUSY_ROUNDS;
}

bool has_spinning_thread(const struct live_rank *rank)
{
    return is_mostly(rank, rank->helped);
}

bool is_computing(const struct live_rank *rank)
{
    return manner_of(rank) >= MANNER_SPINNING && is_mostly(rank, rank->computed);
}

/* NVML's use only says that some kernel runs. One that waits leaves memory and power alone. */
enum gpu_state gpu_state_of(const struct live_rank *rank)
{
    const struct gpu_sample *gpu = &rank->gpu;
    if (gpu->index == NOT_KNOWN)
        return GPU_UNKNOWN;
    if (!gpu->use)
        return GPU_IDLE;
    bool draws_power = gpu->watt_limit && gpu->watts > 0.8 * gpu->watt_limit;
    return gpu->use >= 95 && gpu->memory_use <= 1 && !draws_power ? GPU_WAITING : GPU_WORKING;
}

static void take_rank(struct live_rank *rank, struct wire_reader reader)
{
    traffic_sample_release(&rank->traffic);
    rank->process = process_sample_get(&reader);
    rank->traffic = traffic_sample_get(&reader);
    rank->files = file_sample_get(&reader);
    rank->gpu = gpu_sample_get(&reader);
    rank->cpu = cpu_sample_get(&reader);
    free(rank->name);
    free(rank->waits_in);
    rank->process.name = rank->name = untrusted_to_line(rank->process.name, MAX_NAME);
    rank->process.waits_in = rank->waits_in = untrusted_to_line(rank->process.waits_in, MAX_NAME);
}

/* These counters are the host's, so a rank whose GPU rests gets no credit for them. */
static bool has_used_fabric(const struct live_rank *rank, const struct host_sample *host)
{
    uint64_t least = gpu_state_of(rank) == GPU_WAITING ? MIN_WAITING_BYTES : MIN_FABRIC_BYTES;
    return gpu_state_of(rank) != GPU_IDLE && !(rank->halted & 1) &&
           ((rank->process.uses_rdma && host->rdma_sent >= least) ||
            (rank->process.library == LIBRARY_NCCL && host->nvlink_sent >= MIN_FABRIC_BYTES));
}

/*
 * A rank that waits for others prints nothing, but its other threads and processes may. With a peer
 * gone, those of a rank that spins in NCCL can do so without end.
 */
static bool has_used_files(const struct live_job *job, const struct live_rank *rank)
{
    const struct file_sample *files = &rank->files;
    bool is_script = rank->process.library == LIBRARY_UNKNOWN && !rank->sockets;
    bool waits_in_vain =
        job->absent_count && rank->process.library == LIBRARY_NCCL && rank->ran & 1;
    bool is_bulk = files->read >= MIN_FILE_BYTES || files->written >= MIN_FILE_BYTES;
    return files->main_written || (is_script && files->written) || (is_bulk && !waits_in_vain);
}

static void end_round(const struct live_job *job, struct live_rank *rank,
                      const struct host_sample *host)
{
    const struct process_sample *process = &rank->process;
    rank->ran = rank->ran << 1 | (process->running >= POLLS_A_SAMPLE - 1);
    rank->slept = rank->slept << 1 | (process->running <= 1);
    rank->helped = rank->helped << 1 | (process->spinning_threads > 0);
    rank->computed = rank->computed << 1 | (rank->cpu.user > 2 * rank->cpu.kernel);
    rank->halted = rank->halted << 1 | (process->state == 'T' || process->state == 'D');
    bool has_exchanged =
        rank->traffic.sent || has_used_fabric(rank, host) || gpu_state_of(rank) == GPU_WORKING;
    bool has_moved = has_exchanged || has_used_files(job, rank);
    rank->moved = rank->moved << 1 | has_moved;
    rank->moves += has_moved;
    rank->has_exchanged |= has_exchanged;
    rank->sent += rank->traffic.sent;
    rank->last_sent_at = rank->host->clock_offset + (double)host->taken_at / 1e3 -
                         rank->traffic.silent_milliseconds / 1e3;
}

static void take_host(struct live_job *job, struct live_host *host, struct wire_reader reader,
                      double now)
{
    struct host_sample sample = host_sample_get(&reader);
    /* The quickest message is the one that was least delayed. */
    double offset = now - (double)sample.sent_at / 1e3;
    if (!host->rounds++ || offset < host->clock_offset)
        host->clock_offset = offset;
    host->gpu_use = sample.gpu_use;
    host->fabric_sent += sample.rdma_sent + sample.nvlink_sent;
    FOR_EACH_RANK (rank, job)
        if (rank->host == host)
            end_round(job, rank, &sample);
}

void live_host_add_trouble(struct live_host *host, enum trouble_kind kind, const char *text)
{
    AUTO_FREE char *line = untrusted_to_line(text, MAX_LINE);
    struct string_list *known = &host->troubles[kind];
    if (known->count < MAX_TROUBLES && !string_list_contains(known, line))
        string_list_add(known, line);
}

static void take_trouble(struct live_host *host, struct wire_reader reader)
{
    struct link_trouble trouble = link_trouble_get(&reader);
    live_host_add_trouble(host, trouble.is_down ? TROUBLE_LINK_DOWN : TROUBLE_LINK_ERRORS,
                          trouble.text);
}

static void take_lost_gpu(struct live_host *host, uint32_t index)
{
    AUTO_FREE char *text = xformat("the driver has lost GPU %u", index);
    live_host_add_trouble(host, TROUBLE_GPU_FAILED, text);
}

void live_job_take_sample(struct live_job *job, struct live_host *host, const struct frame *frame,
                          double now)
{
    struct wire_reader reader = {frame->payload, frame->size, false};
    struct live_rank *rank = frame->type == WATCH_RANK ? live_job_rank(job, host, frame->id) : NULL;
    if (rank)
        take_rank(rank, reader);
    else if (frame->type == WATCH_TROUBLE)
        take_trouble(host, reader);
    else if (frame->type == WATCH_GPU_LOST)
        take_lost_gpu(host, frame->id);
    else if (frame->type == WATCH_HOST)
        take_host(job, host, reader, now);
}

static void take_stack(struct live_rank *rank, const char *text)
{
    AUTO(string_list) lines = {0};
    text_split(text, "\n", &lines);
    for (size_t i = 0; i < lines.count && rank->stack.count < MAX_FRAMES; i++)
        string_list_adopt(&rank->stack, untrusted_to_line(lines.items[i], MAX_LINE));
}

static void take_status(struct live_job *job, const struct live_host *host, const char *text)
{
    if (job->nccl_statuses.size > MAX_STATUSES)
        return;
    ras_reader_take_text(job->ras, text);
    buffer_printf(&job->nccl_statuses, "\nNCCL's status, from %s:\n", host->name);
    untrusted_to_printable(&job->nccl_statuses, text, strlen(text));
}

void live_job_take_answer(struct live_job *job, struct live_host *host, const struct frame *frame)
{
    struct live_rank *rank = live_job_rank(job, host, frame->id);
    struct error ignored; /* the other evidence remains */
    if (rank && frame->type == ASK_DUMP) {
        flight_dump_read(frame->payload, frame->size, (int)rank->number, job->model, &ignored);
        return;
    }
    AUTO_FREE char *text = xformat("%.*s", (int)frame->size, frame->size ? frame->payload : "");
    if (frame->type == ASK_NCCL_STATUS)
        take_status(job, host, text);
    else if (rank && frame->type == ASK_STACK)
        take_stack(rank, text);
    else if (rank && frame->type == ASK_STACK_REFUSED && !job->stack_refusal)
        job->stack_refusal = untrusted_to_line(text, MAX_LINE);
}
