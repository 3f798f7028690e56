#include "simulation.h"

#include <string.h>

enum {
    FIRST_PID = 100
};

struct buffer host_answer(char name, bool has_idle_launcher)
{
    struct buffer answer = {0};
    AUTO(rank_host) host = {.has_idle_launcher = has_idle_launcher};
    string_list_addf(&host.addresses, "10.0.0.%d", name - 'a' + 1);
    string_list_add(&host.addresses, "172.17.0.1");
    rank_host_put(&answer, &host);
    return answer;
}

void add_found_rank(struct buffer *answer, struct rank_identity identity,
                    struct rank_process process)
{
    rank_identity_put(answer, &identity);
    rank_process_put(answer, &process);
}

struct live_job *simulate_layout(const char *layout, uint32_t size, bool is_partial)
{
    static const char *const names[] = {"a", "b", "c", "d", "e", "f"};
    size_t count = 1;
    for (const char *next = layout; *next; next++)
        count += *next == '|';
    AUTO(found_jobs) all = found_jobs_begin(count, is_partial);
    for (size_t host = 0; host < count; host++) {
        uint32_t slots = (uint32_t)strcspn(layout, "|");
        AUTO(buffer) answer = host_answer(*names[host], *layout == '*');
        for (uint32_t slot = 0; slot < slots; slot++) {
            uint32_t rank = (uint32_t)(layout[slot] - '0');
            if (rank < size)
                add_found_rank(
                    &answer,
                    (struct rank_identity){"torchrun", "job", .rank = rank, size, slot, slots},
                    (struct rank_process){FIRST_PID + rank, 60, .connections = 3});
        }
        all.hosts[host].name = names[host];
        if (*layout != '?')
            found_jobs_take(&all, host, &answer);
        layout += slots + (layout[slots] == '|');
    }
    found_jobs_end(&all);
    return found_jobs_choose(&all, all.jobs);
}

static uint32_t gpu_use_of(const struct conduct *conduct)
{
    return conduct->gpu_use > 0 ? (uint32_t)conduct->gpu_use : conduct->gpu_use ? 0 : NOT_KNOWN;
}

static struct buffer sample_of(const struct live_rank *rank, enum comm_library library,
                               const struct conduct *conduct, unsigned round)
{
    struct buffer sample = {0};
    bool sends = conduct->sends_every && round % conduct->sends_every == 0;
    AUTO(traffic_sample) traffic = {conduct->is_unconnected ? 0 : 2, sends ? 4096 : 0, 1 << 30,
                                    .silent_milliseconds =
                                        conduct->silent_milliseconds + 1000 * round};
    if (conduct->unanswered)
        string_list_add(&traffic.unanswered, conduct->unanswered);
    process_sample_put(
        &sample,
        &(struct process_sample){rank->pid, (uint8_t)(conduct->state ? conduct->state : 'S'),
                                 conduct->spins ? POLLS_A_SAMPLE : 0, conduct->has_spinning_thread,
                                 library, conduct->rdma_sent > 0, "python",
                                 conduct->waits_in ? conduct->waits_in : "futex_wait_queue"});
    traffic_sample_put(&sample, &traffic);
    file_sample_put(&sample, &(struct file_sample){.written = conduct->writes ? 1 << 28 : 0});
    gpu_sample_put(&sample,
                   &(struct gpu_sample){conduct->gpu_use ? 0 : NOT_KNOWN, gpu_use_of(conduct),
                                        conduct->gpu_memory_use, 120, 700});
    if (conduct->computes)
        cpu_sample_put(&sample, &(struct cpu_sample){75, 25});
    return sample;
}

/* Each host's clock has an origin of its own. */
static void simulate_round(struct live_job *job, struct live_host *host, enum comm_library library,
                           const struct conduct *const *by_rank, unsigned round)
{
    uint64_t now = 1000 * (round + 977 * (uint64_t)(host - job->hosts));
    struct host_sample last = {now, now, .gpu_use = NOT_KNOWN};
    for (struct live_rank *rank = job->ranks; rank < job->ranks + job->rank_count; rank++) {
        if (rank->host != host)
            continue;
        AUTO(buffer) sample = sample_of(rank, library, by_rank[rank->number], round);
        live_job_take_sample(
            job, host, &(struct frame){WATCH_RANK, rank->pid, sample.data, sample.size}, round);
        last.rdma_sent = by_rank[rank->number]->rdma_sent;
        last.gpu_use = gpu_use_of(by_rank[rank->number]);
    }
    AUTO(buffer) sample = {0};
    host_sample_put(&sample, &last);
    live_job_take_sample(job, host, &(struct frame){WATCH_HOST, 0, sample.data, sample.size},
                         round);
}

void simulate_watch(struct live_job *job, enum comm_library library, enum live_purpose purpose,
                    const struct conduct *const *by_rank)
{
    job->purpose = purpose;
    job->stall_timeout = 10;
    for (unsigned round = 1; live_job_state(job) == LIVE_UNDECIDED; round++)
        for (size_t host = 0; host < job->host_count; host++)
            simulate_round(job, &job->hosts[host], library, by_rank, round);
    for (struct live_rank *rank = job->ranks; rank < job->ranks + job->rank_count; rank++) {
        const char *frame = by_rank[rank->number]->frame;
        if (frame && live_job_is_worth_asking(job))
            live_job_take_answer(job, rank->host,
                                 &(struct frame){ASK_STACK, rank->pid, frame, strlen(frame)});
    }
}
