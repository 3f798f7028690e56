#include "snapshot.h"

#include "common/clock.h"
#include "common/untrusted.h"
#include "fleet/task.h"

enum {
    SNAPSHOT_SECONDS = 4,
    MAX_ANSWER = 1 << 20,
    MAX_NAME = 64,
};

struct query {
    struct snapshot *snapshot;
    const char *host;
    struct task *task;
    struct buffer states;
    struct buffer nccl_status;
};

struct snapshot {
    struct fleet *fleet;
    struct query *queries;
    size_t count;
    size_t running;
    double deadline;
};

static void on_states(void *context, const char *data, size_t size)
{
    buffer_append_capped(&((struct query *)context)->states, data, size, MAX_ANSWER);
}

static void on_nccl_status(void *context, const char *data, size_t size)
{
    buffer_append_capped(&((struct query *)context)->nccl_status, data, size, MAX_ANSWER);
}

static void on_ended(void *context, UNUSED int status, UNUSED const char *cause)
{
    struct query *query = context;
    query->task = NULL;
    query->snapshot->running--;
}

static void ask(struct query *query, struct node *node, const struct job_outcome *outcome,
                bool asks_nccl)
{
    static const struct task_events events = {
        .output = on_states, .reports = on_nccl_status, .ended = on_ended};
    AUTO(buffer) arguments = {0};
    wire_put_u8(&arguments, asks_nccl);
    for (uint32_t i = 0; i < outcome->rank_count; i++) {
        const struct rank_outcome *rank = &outcome->ranks[i];
        if (rank->host == query->host && rank->pid && !rank->end_order)
            rank_pid_put(&arguments, &(struct rank_pid){i, rank->pid});
    }
    if (arguments.size > 1 && node_is_usable(node)) {
        query->task = task_start(node, TASK_SNAPSHOT, &arguments, &events, query);
        query->snapshot->running++;
    }
}

static void take_answer(struct job_outcome *outcome, const struct query *query)
{
    for (struct wire_reader reader = wire_read(&query->states); wire_more(&reader);) {
        struct process_state seen = process_state_get(&reader);
        struct rank_process process = {
            .pid = seen.pid, .state = (char)seen.state, .has_run = seen.has_run};
        if (reader.failed || seen.rank >= outcome->rank_count ||
            outcome->ranks[seen.rank].host != query->host)
            break;
        struct rank_outcome *rank = &outcome->ranks[seen.rank];
        process.name = untrusted_to_line(seen.name, MAX_NAME);
        process.waits_in = untrusted_to_line(seen.waits_in, MAX_NAME);
        *APPEND(rank->processes, rank->process_count) = process;
    }
    for (size_t i = 0; i < outcome->rank_count && query->task && !query->states.size; i++)
        outcome->ranks[i].is_unanswered |= outcome->ranks[i].host == query->host;
    if (query->nccl_status.size)
        string_list_add(&outcome->nccl_statuses, buffer_text(&query->nccl_status));
}

static bool have_ended(void *context)
{
    return !((const struct snapshot *)context)->running;
}

static bool is_complete_or_late(void *context)
{
    return have_ended(context) || clock_seconds() > ((const struct snapshot *)context)->deadline;
}

struct snapshot *snapshot_take(const struct job *job, struct job_outcome *outcome)
{
    size_t count = job->node_count;
    struct query *queries = xcalloc(count, sizeof(*queries));
    struct snapshot *snapshot = xcalloc(1, sizeof(*snapshot));
    *snapshot = (struct snapshot){job->nodes[0]->fleet, queries, count,
                                  .deadline = clock_seconds() + SNAPSHOT_SECONDS};
    for (size_t i = 0; i < count; i++) {
        queries[i] = (struct query){snapshot, .host = job->nodes[i]->host->name};
        /* Any host has NCCL's status for all, unless it is the one that is stuck or cut off. */
        ask(&queries[i], job->nodes[i], outcome, i == 0 || i == count / 2 || i == count - 1);
    }
    fleet_wait(snapshot->fleet, is_complete_or_late, snapshot);
    for (size_t i = 0; i < count; i++) {
        take_answer(outcome, &queries[i]);
        if (queries[i].task)
            task_stop(queries[i].task);
    }
    return snapshot;
}

void snapshot_destroy(struct snapshot *snapshot)
{
    if (!snapshot)
        return;
    fleet_wait(snapshot->fleet, have_ended, snapshot);
    for (size_t i = 0; i < snapshot->count; i++) {
        buffer_release(&snapshot->queries[i].states);
        buffer_release(&snapshot->queries[i].nccl_status);
    }
    free(snapshot->queries);
    free(snapshot);
}
