/* Says what the ranks are doing, and folds those that do the same. */
#include <inttypes.h>
#include <string.h>

#include "common/units.h"
#include "live.h"
#include "model/json_values.h"

static const char *manner_name(enum manner manner)
{
    static const char *const names[] = {
        [MANNER_UNSEEN] = "unreached", [MANNER_GONE] = "gone",
        [MANNER_STOPPED] = "stopped",  [MANNER_IN_KERNEL] = "in-kernel",
        [MANNER_ASLEEP] = "asleep",    [MANNER_SPINNING] = "spinning",
        [MANNER_RUNNING] = "running"};
    return names[manner];
}

static const char *manner_phrase(enum manner manner)
{
    static const char *const phrases[] = {[MANNER_UNSEEN] = "on a host that did not answer",
                                          [MANNER_STOPPED] = "stopped by a signal or a debugger",
                                          [MANNER_IN_KERNEL] = "stuck in the kernel"};
    return manner < COUNT_OF(phrases) && phrases[manner] ? phrases[manner] : manner_name(manner);
}

static const char *wait_point(const struct live_rank *rank)
{
    enum manner manner = manner_of(rank);
    return rank->name && (manner == MANNER_ASLEEP || manner == MANNER_IN_KERNEL) ? rank->waits_in
                                                                                 : "";
}

static void add_surroundings(struct buffer *text, const struct live_rank *rank)
{
    static const char *const gpus[] = {
        [GPU_IDLE] = "idle", [GPU_WAITING] = "waiting in a kernel", [GPU_WORKING] = "at work"};
    AUTO_FREE char *place = place_of(rank);
    if (*place)
        buffer_printf(text, ", at %s", place);
    if (manner_of(rank) >= MANNER_ASLEEP && has_spinning_thread(rank))
        buffer_append_text(text, ", with another thread spinning");
    if (is_present(rank) && gpu_state_of(rank) != GPU_UNKNOWN)
        buffer_printf(text, ", its GPU %s", gpus[gpu_state_of(rank)]);
}

char *describe_rank(const struct live_rank *rank)
{
    struct buffer text = {0};
    buffer_printf(&text, "is %s", manner_phrase(manner_of(rank)));
    if (rank->is_orphaned_fork)
        buffer_printf(&text, " (only its child, process %u, lives on)", rank->pid);
    else if (!is_present(rank) || !rank->name)
        buffer_printf(&text, " (process %u)", rank->pid);
    else
        buffer_printf(&text, " (%s, process %u%s%s)", rank->name, rank->process.pid,
                      *wait_point(rank) ? ", in " : "", wait_point(rank));
    add_surroundings(&text, rank);
    if (is_present(rank) && rank->gpu.index != NOT_KNOWN && rank->gpu.watt_limit)
        buffer_printf(&text, " (GPU %u, %u%% at %u of %u W)", rank->gpu.index, rank->gpu.use,
                      rank->gpu.watts, rank->gpu.watt_limit);
    if (rank->remark)
        buffer_append_text(&text, rank->remark);
    return buffer_take(&text);
}

char *live_rank_sample(const struct live_rank *rank)
{
    static const char *const libraries[] = {"no library", "NCCL", "gloo", "MPI"};
    const struct process_sample *process = &rank->process;
    const struct traffic_sample *traffic = &rank->traffic;
    struct buffer text = {0};
    buffer_printf(&text, "rank %u on %s: state %c, ran at %u of %d polls, %u more threads spin",
                  rank->number, libraries[process->library % COUNT_OF(libraries)],
                  process->state >= 'A' && process->state <= 'Z' ? process->state : '?',
                  process->running, POLLS_A_SAMPLE, process->spinning_threads);
    if (rank->name && *rank->waits_in)
        buffer_printf(&text, ", in %s", rank->waits_in);
    buffer_printf(&text, "; sent %" PRIu64 " B", traffic->sent);
    if (traffic->connections != NOT_KNOWN)
        buffer_printf(&text, " on %u connections", traffic->connections);
    if (traffic->silent_milliseconds != NOT_KNOWN)
        buffer_printf(&text, ", last %u ms ago", traffic->silent_milliseconds);
    buffer_printf(&text, "; read %" PRIu64 " B, wrote %" PRIu64 " (its main thread %" PRIu64 ")",
                  rank->files.read, rank->files.written, rank->files.main_written);
    if (rank->gpu.index != NOT_KNOWN)
        buffer_printf(&text, "; GPU %u at %u%%, its memory at %u%%, %u W", rank->gpu.index,
                      rank->gpu.use, rank->gpu.memory_use, rank->gpu.watts);
    else if (rank->host->gpu_use != NOT_KNOWN)
        buffer_printf(&text, "; a GPU there at %u%%", rank->host->gpu_use);
    return buffer_take(&text);
}

const char *describe_absent(const struct absent_rank *rank)
{
    if (rank->host && rank->host->is_unreached)
        return "on a host that did not answer";
    return rank->has_ended ? "gone"
           : rank->host    ? "gone, or never started"
                           : "not on any host seen";
}

static char *describe_alike(const struct live_rank *rank, bool has_progress)
{
    struct buffer text = {0};
    if (has_progress)
        return xstrdup("at work");
    buffer_printf(&text, "%s%s%s%s", is_busy(rank) ? "at work, " : "",
                  manner_phrase(manner_of(rank)), *wait_point(rank) ? " in " : "",
                  wait_point(rank));
    add_surroundings(&text, rank);
    return buffer_take(&text);
}

static char *describe_progress(const struct live_job *job)
{
    double sent = 0;
    size_t on_gpus = 0;
    bool has_exchanged = false;
    FOR_EACH_RANK (rank, job) {
        sent += rank->host->rounds ? (double)rank->sent / rank->host->rounds : 0;
        on_gpus += gpu_state_of(rank) == GPU_WORKING;
        has_exchanged |= rank->has_exchanged;
    }
    for (const struct live_host *host = job->hosts; host < job->hosts + job->host_count; host++)
        sent += host->rounds ? (double)host->fabric_sent / host->rounds : 0;
    struct buffer text = {0};
    buffer_append_text(&text, "making progress");
    if (job->has_nccl_progress)
        buffer_append_text(&text, ": NCCL's counts of collectives rise");
    else if (!has_exchanged)
        buffer_append_text(&text, ": every rank reads or writes");
    else if (sent > 0)
        buffer_printf(&text, ": the ranks send %s/s", size_to_text((uint64_t)sent + 1).text);
    if (on_gpus)
        buffer_printf(&text, "%s %zu GPU%s at work", sent > 0 ? ", with" : ":", on_gpus,
                      plural(on_gpus));
    return buffer_take(&text);
}

char *live_job_headline(const struct live_job *job)
{
    size_t busy = 0;
    FOR_EACH_RANK (rank, job)
        busy += is_busy(rank);
    switch (live_job_state(job)) {
    case LIVE_PROGRESS:
        return describe_progress(job);
    case LIVE_PARTLY_BUSY:
        return xformat("%zu of %u ranks at work, and no progress of the others for %u s", busy,
                       job->size, live_job_rounds(job));
    case LIVE_ENDED:
        return xstrdup("the job ended while it was watched");
    default:
        return xformat("no progress for %u s", still_seconds(job));
    }
}

char *live_job_example(const struct live_job *job)
{
    AUTO_FREE char *state = describe_rank(job->ranks);
    return xformat("rank %u %s", job->ranks->number, state);
}

/* A flag for each of the job's ranks. */
static bool *flags_of(const struct live_job *job, const struct holdup *holdup)
{
    bool *flags = xcalloc(job->size, sizeof(*flags));
    for (size_t i = 0; i < holdup->count; i++)
        if (holdup->suspects[i].rank >= 0 && (uint32_t)holdup->suspects[i].rank < job->size)
            flags[holdup->suspects[i].rank] = true;
    return flags;
}

static void describe_stacks(const struct live_job *job, struct buffer *text)
{
    const struct live_rank *shown = NULL;
    FOR_EACH_RANK (rank, job) {
        AUTO_FREE char *stack = string_list_join(&rank->stack, "\n    ");
        AUTO_FREE char *last = shown ? string_list_join(&shown->stack, "\n    ") : xstrdup("");
        if (!*stack)
            continue;
        if (shown && strcmp(stack, last) == 0) {
            buffer_printf(text, "The same for rank %u\n", rank->number);
        } else {
            buffer_printf(text, "\nThe stack of rank %u:\n    %s\n", rank->number, stack);
            shown = rank;
        }
    }
}

void live_job_describe(const struct live_job *job, struct buffer *text)
{
    static const char line[] = "nccl-orchestrate: rank %u on %s %s%s%s\n";
    static const char mark[] = "holds up the job: it ";
    AUTO(holdup) holdup = holdup_of(job);
    AUTO_FREE bool *is_suspect = flags_of(job, &holdup);
    FOR_EACH_RANK (rank, job) {
        AUTO_FREE char *state = describe_rank(rank);
        buffer_printf(text, line, rank->number, rank->host->name,
                      is_suspect[rank->number] ? mark : "", "", state);
    }
    for (size_t i = 0; i < job->absent_count; i++) {
        const struct absent_rank *rank = &job->absent[i];
        if (rank->host)
            buffer_printf(text, line, rank->number, rank->host->name,
                          is_suspect[rank->number] ? mark : "", "is ", describe_absent(rank));
    }
    describe_stacks(job, text);
    buffer_append_text(text, buffer_text(&job->nccl_statuses));
}

json_t *live_job_listing(const struct live_job *job)
{
    json_auto_t *seen = json_object();
    json_t *hosts = json_array();
    FOR_EACH_RANK (rank, job) {
        if (!json_object_get(seen, rank->host->name))
            json_array_append_new(hosts, json_from_text(rank->host->name));
        json_object_set_new(seen, rank->host->name, json_true());
    }
    return json_pack("{s:o, s:o, s:o, s:o, s:I, s:o, s:I}", "id",
                     json_from_text(job->names.items[0]), "names", json_from_list(&job->names),
                     "launcher", json_from_text(job->launcher), "command",
                     json_from_text(job->command), "ranks", (json_int_t)job->size, "hosts", hosts,
                     "seconds", (json_int_t)live_job_age(job));
}

struct folded_rank {
    uint32_t number;
    const struct live_host *host; /* may be NULL */
    const char *state;
    const char *text;
    bool is_suspect;
};

static void fold_in(json_t *groups, struct folded_rank rank)
{
    AUTO_FREE char *key = xformat("%d %s", rank.is_suspect, rank.text);
    json_t *group = json_object_get(groups, key);
    if (!group) {
        group = json_pack("{s:[], s:[], s:s, s:o, s:b}", "ranks", "hosts", "state", rank.state,
                          "text", json_from_text(rank.text), "suspect", rank.is_suspect);
        json_object_set_new_nocheck(groups, key, group);
    }
    json_array_append_new(json_object_get(group, "ranks"), json_integer(rank.number));
    json_t *hosts = json_object_get(group, "hosts");
    for (size_t i = json_array_size(hosts); rank.host && i-- > 0;)
        if (strcmp(json_string_value(json_array_get(hosts, i)), rank.host->name) == 0)
            return;
    if (rank.host)
        json_array_append_new(hosts, json_from_text(rank.host->name));
}

static size_t weight_of(const json_t *group)
{
    return json_is_true(json_object_get(group, "suspect"))
               ? 0
               : json_array_size(json_object_get(group, "ranks"));
}

/* The largest first, and suspects last. */
static json_t *fold_groups(const struct live_job *job, const struct holdup *holdup)
{
    json_auto_t *groups = json_object();
    AUTO_FREE bool *is_suspect = flags_of(job, holdup);
    bool has_progress = live_job_state(job) == LIVE_PROGRESS;
    FOR_EACH_RANK (rank, job) {
        AUTO_FREE char *text = describe_alike(rank, has_progress);
        const char *state =
            has_progress || is_busy(rank) ? "at-work" : manner_name(manner_of(rank));
        fold_in(groups, (struct folded_rank){rank->number, rank->host, state, text,
                                             is_suspect[rank->number]});
    }
    for (size_t i = 0; i < job->absent_count; i++) {
        const struct absent_rank *rank = &job->absent[i];
        bool is_gone = !has_progress && rank->host && !rank->host->is_unreached;
        fold_in(groups, (struct folded_rank){
                            rank->number, has_progress ? NULL : rank->host,
                            manner_name(is_gone ? MANNER_GONE : MANNER_UNSEEN),
                            describe_absent(has_progress ? &(struct absent_rank){0} : rank),
                            is_suspect[rank->number]});
    }
    json_t *sorted = json_array();
    const char *key;
    json_t *group;
    json_object_foreach (groups, key, group) {
        size_t at = json_array_size(sorted);
        while (at && weight_of(json_array_get(sorted, at - 1)) < weight_of(group))
            at--;
        json_array_insert(sorted, at, group);
    }
    return sorted;
}

json_t *live_job_summary(const struct live_job *job)
{
    AUTO(holdup) holdup = holdup_of(job);
    AUTO_FREE char *headline = live_job_headline(job);
    enum job_state state = live_job_state(job) == LIVE_PROGRESS ? JOB_STATE_AT_WORK
                           : has_stalled(job, &holdup)          ? JOB_STATE_STALLED
                                                                : JOB_STATE_UNKNOWN;
    json_t *summary = live_job_listing(job);
    json_object_update_new(
        summary, json_pack("{s:s, s:o, s:i, s:o}", "state", job_state_name(state), "summary",
                           json_from_text(headline), "watched_seconds", (int)live_job_rounds(job),
                           "groups", fold_groups(job, &holdup)));
    return summary;
}
