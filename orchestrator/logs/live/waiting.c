/*
 * Tells the ranks that wait in a collective from those that they wait for. NCCL's and MPI's waiting
 * ranks spin, and gloo's sleep.
 */
#include <math.h>
#include <string.h>

#include "common/text.h"
#include "live.h"
#include "model/host_groups.h"

#define MIN_LEAD_SECONDS 0.025 /* the kernel's tick, and the error in the hosts' clocks */

static bool has_any(const char *text, const char *const *parts)
{
    for (; *parts; parts++)
        if (strstr(text, *parts))
            return true;
    return false;
}

/* A frame is "all_reduce (torch/distributed/distributed_c10d.py:3014)". */
bool is_in_collective(const struct live_rank *rank)
{
    static const char *const frames[] = {"torch/distributed/distributed_c10d.py",
                                         "torch/distributed/rendezvous.py",
                                         "torch/distributed/elastic/",
                                         "torch/nn/parallel/distributed.py",
                                         "_engine_run_backward (",
                                         "synchronize (torch/cuda/",
                                         NULL};
    return rank->stack.count && has_any(rank->stack.items[0], frames);
}

bool is_in_set_up(const struct live_rank *rank)
{
    static const char *const frames[] = {"init_process_group (", "new_group (",  "split_group (",
                                         "init_device_mesh (",   "ncclCommInit", NULL};
    for (size_t i = 0; i < rank->stack.count; i++)
        if (has_any(rank->stack.items[i], frames))
            return true;
    return false;
}

char *place_of(const struct live_rank *rank)
{
    static const char *const libraries[] = {
        "(torch/",        "(threading.py", "(queue.py",    "(selectors.py",  "(multiprocessing/",
        "(subprocess.py", "(socket.py",    "(concurrent/", "(contextlib.py", NULL};
    size_t own = 0;
    while (own < rank->stack.count && has_any(rank->stack.items[own], libraries))
        own++;
    const char *innermost = rank->stack.count ? rank->stack.items[0] : "";
    if (own == 0 || own == rank->stack.count)
        return xstrdup(innermost);
    return xformat("%.*s, called by %s", (int)strcspn(innermost, " "), innermost,
                   rank->stack.items[own]);
}

static bool has_idle_gpus(const struct live_job *job)
{
    FOR_EACH_RANK (rank, job)
        if (is_present(rank) && rank->host->gpu_use)
            return false;
    return true;
}

/* With no kernel anywhere, an NCCL job may be spinning in its set-up, or asleep in gloo. */
static enum comm_library waiting_style(const struct live_job *job)
{
    enum comm_library library = library_of(job);
    if (library == LIBRARY_NCCL ? has_idle_gpus(job)
                                : library == LIBRARY_GLOO && !has_connections(job))
        return LIBRARY_UNKNOWN;
    return library;
}

/* Each of these tells whether a rank waits, as far as one kind of evidence goes. */
enum answer {
    NO,
    YES,
    CANNOT_TELL
};
typedef enum answer test_f(enum comm_library style, const struct live_rank *rank);

static enum answer by_gpu(UNUSED enum comm_library style, const struct live_rank *rank)
{
    enum gpu_state state = gpu_state_of(rank);
    return state == GPU_UNKNOWN ? CANNOT_TELL : state == GPU_WAITING;
}

static enum answer by_arrival(UNUSED enum comm_library style, const struct live_rank *rank)
{
    return rank->traffic.connections == NOT_KNOWN ? CANNOT_TELL : rank->sockets > 0;
}

static enum answer by_spinning(enum comm_library style, const struct live_rank *rank)
{
    if (style != LIBRARY_NCCL && style != LIBRARY_MPI)
        return CANNOT_TELL;
    return manner_of(rank) != MANNER_ASLEEP || has_spinning_thread(rank);
}

static enum answer by_stack(UNUSED enum comm_library style, const struct live_rank *rank)
{
    return rank->stack.count ? is_in_collective(rank) : CANNOT_TELL;
}

/* Some kernels do not say where a process sleeps. */
static enum answer by_sleeping(enum comm_library style, const struct live_rank *rank)
{
    if (style != LIBRARY_GLOO)
        return CANNOT_TELL;
    return manner_of(rank) == MANNER_ASLEEP &&
           (!*rank->waits_in || strstr(rank->waits_in, "futex"));
}

/* NCCL's proxy thread polls the network while a collective is under way, and only then. */
static enum answer by_proxy(enum comm_library style, const struct live_rank *rank)
{
    return style == LIBRARY_NCCL ? has_spinning_thread(rank) : CANNOT_TELL;
}

static bool waits(enum comm_library style, const struct live_rank *rank)
{
    if (!is_present(rank) || !rank->name || manner_of(rank) < MANNER_ASLEEP || is_busy(rank))
        return false;
    return by_gpu(style, rank) == YES || by_stack(style, rank) == YES ||
           by_sleeping(style, rank) == YES ||
           (by_gpu(style, rank) == CANNOT_TELL && by_proxy(style, rank) == YES);
}

bool is_waiting(const struct live_job *job, const struct live_rank *rank)
{
    return waits(waiting_style(job), rank);
}

bool may_be_setting_up(const struct live_job *job)
{
    return library_of(job) != waiting_style(job);
}

bool has_waiting_rank(const struct live_job *job)
{
    enum comm_library style = waiting_style(job);
    FOR_EACH_RANK (rank, job)
        if (waits(style, rank))
            return true;
    return false;
}

struct suspects {
    const struct live_job *job;
    enum comm_library style;
    bool *flags; /* for each rank */
    size_t count;
    size_t all; /* how many there were at first */
};

#define FOR_EACH_SUSPECT(name, suspects)                                                           \
    FOR_EACH_RANK (name, (suspects)->job)                                                          \
        if ((suspects)->flags[(name) - (suspects)->job->ranks])

static void clear(struct suspects *suspects, const struct live_rank *rank)
{
    suspects->flags[rank - suspects->job->ranks] = false;
    suspects->count--;
}

/* SIZE_MAX unless the test can tell for every suspect. */
static size_t count_waiting(const struct suspects *suspects, test_f *test)
{
    size_t count = 0;
    FOR_EACH_SUSPECT (rank, suspects) {
        enum answer answer = test(suspects->style, rank);
        if (answer == CANNOT_TELL)
            return SIZE_MAX;
        count += answer == YES;
    }
    return count;
}

static bool are_too_many(const struct suspects *suspects)
{
    return 2 * suspects->count > suspects->all;
}

/* Clears those that wait, unless all do. A weak test must clear at least half. */
static void sift(struct suspects *suspects, test_f *test, bool is_weak)
{
    size_t waiting = are_too_many(suspects) ? count_waiting(suspects, test) : SIZE_MAX;
    if (waiting >= suspects->count || (is_weak && 2 * waiting < suspects->count))
        return;
    FOR_EACH_SUSPECT (rank, suspects)
        if (test(suspects->style, rank) == YES)
            clear(suspects, rank);
}

static char *posture_of(const struct live_rank *rank, bool by_place)
{
    AUTO_FREE char *place = by_place ? place_of(rank) : xstrdup("");
    bool sleeps = manner_of(rank) == MANNER_ASLEEP;
    return xformat("%d %s %s", sleeps, sleeps ? rank->waits_in : "", place);
}

/* Clears those that do the same, if they are more than half. */
static void clear_majority(struct suspects *suspects, bool by_place)
{
    AUTO(host_groups) postures = {0};
    FOR_EACH_SUSPECT (rank, suspects)
        host_groups_adopt(&postures, posture_of(rank, by_place), rank->host->name);
    const char *usual = host_groups_usual(&postures);
    size_t alike = usual ? host_groups_count(&postures, usual) : 0;
    if (alike == suspects->count || 2 * alike <= suspects->count)
        return;
    FOR_EACH_SUSPECT (rank, suspects) {
        AUTO_FREE char *posture = posture_of(rank, by_place);
        if (strcmp(posture, usual) == 0)
            clear(suspects, rank);
    }
}

/* A rank tells its neighbours when it enters one of gloo's collectives. One has not. */
static void keep_longest_silent(struct suspects *suspects)
{
    const struct live_rank *first = NULL;
    FOR_EACH_SUSPECT (rank, suspects) {
        if (rank->traffic.silent_milliseconds == NOT_KNOWN || isnan(rank->last_sent_at))
            return;
        first = !first || rank->last_sent_at < first->last_sent_at ? rank : first;
    }
    FOR_EACH_SUSPECT (rank, suspects)
        if (first && rank != first && rank->last_sent_at - first->last_sent_at < MIN_LEAD_SECONDS)
            return;
    FOR_EACH_SUSPECT (rank, suspects)
        if (rank != first)
            clear(suspects, rank);
}

/* As while PyTorch compiles, when no GPU is busy either. */
static bool stacks_show_no_wait(const struct live_job *job)
{
    FOR_EACH_RANK (rank, job)
        if (!rank->stack.count || is_in_collective(rank) || is_in_set_up(rank))
            return false;
    return library_of(job) == LIBRARY_NCCL;
}

/* NCCL's set-up polls its sockets, so a rank that waits there spends much time in the kernel. */
static bool do_most_compute(const struct live_job *job)
{
    size_t count = 0;
    FOR_EACH_RANK (rank, job)
        count += is_computing(rank) && !is_in_set_up(rank);
    return library_of(job) == LIBRARY_NCCL && 2 * count > job->rank_count;
}

static void narrow_down(struct suspects *suspects)
{
    const struct live_job *job = suspects->job;
    if (is_out_of_sight(job)) {
        sift(suspects, by_spinning, true);
        return;
    }
    sift(suspects, by_gpu, false);
    if (count_waiting(suspects, by_gpu) != suspects->count) {
        sift(suspects, by_arrival, false);
        sift(suspects, by_spinning, true);
        sift(suspects, by_proxy, true);
        sift(suspects, by_stack, false);
        sift(suspects, by_sleeping, false);
    }
    /* Where the library is known, and no rank waits in it, they only differ in their work. */
    bool may_wait = has_waiting_rank(job) || (suspects->style == LIBRARY_UNKNOWN &&
                                              !stacks_show_no_wait(job) && !do_most_compute(job));
    if (suspects->count == suspects->all && may_wait)
        clear_majority(suspects, false);
    /* Only now, since rank 0 often waits in a branch of its own. */
    if (suspects->count == suspects->all && may_wait &&
        count_waiting(suspects, by_stack) != SIZE_MAX)
        clear_majority(suspects, true);
    if (suspects->count == suspects->all && may_wait && suspects->style == LIBRARY_GLOO &&
        count_waiting(suspects, by_stack) != suspects->count)
        keep_longest_silent(suspects);
}

bool *find_awaited(const struct live_job *job)
{
    AUTO_FREE bool *flags = xcalloc(job->rank_count, sizeof(*flags));
    struct suspects suspects = {job, waiting_style(job), .flags = flags};
    FOR_EACH_RANK (rank, job) {
        flags[rank - job->ranks] = rank->name && manner_of(rank) >= MANNER_ASLEEP;
        suspects.count += flags[rank - job->ranks];
    }
    suspects.all = suspects.count;
    narrow_down(&suspects);
    return suspects.count < suspects.all ? TAKE(flags) : NULL;
}
