/* The snapshot of one of our jobs, just before it is ended. */
#include "base/console.h"
#include "common/clock.h"
#include "job/snapshot.h"

enum {
    BENCHMARK_STALL_SECONDS = 2, /* its ranks never pause */
    MOST_SECONDS = 17,           /* with the time for a checkpoint, the job must be gone in 30 */
};

static bool runs_on(const struct rank_outcome *rank, const struct node *node)
{
    return rank->host == node->host->name && rank->pid && !rank->end_order;
}

/* A launch is known by its id, and our own tests by their processes. */
static struct live_job *find(const struct job *job, const struct job_outcome *outcome,
                             struct snapshot_request request)
{
    if (job->id)
        return snapshot_find(&request, job->id);
    AUTO_FREE struct buffer *known = xcalloc(job->node_count, sizeof(*known));
    for (size_t i = 0; i < job->node_count; i++)
        for (uint32_t rank = 0; rank < outcome->rank_count; rank++)
            if (runs_on(&outcome->ranks[rank], job->nodes[i]))
                known_rank_put(&known[i], &(struct known_rank){rank, (uint32_t)outcome->rank_count,
                                                               outcome->ranks[rank].pid});
    request.own_ranks = known;
    struct live_job *found = snapshot_find(&request, NULL);
    for (size_t i = 0; i < job->node_count; i++)
        buffer_release(&known[i]);
    return found;
}

static char *remark_on(const struct rank_outcome *rank)
{
    struct buffer remark = {0};
    const char *stage = rank->log ? log_source_stage(rank->log) : NULL;
    if (stage)
        buffer_printf(&remark, ", %s", stage);
    if (rank->last_line)
        buffer_printf(&remark, "; its last line: \"%s\"", rank->last_line);
    return buffer_take(&remark);
}

/* Unless a launcher of the user's own numbers the ranks, we know more than can be seen. */
static void add_what_we_know(struct live_job *live, const struct job_outcome *outcome)
{
    if (live->size != outcome->rank_count)
        return;
    for (size_t i = 0; i < live->rank_count; i++)
        live->ranks[i].remark = remark_on(&outcome->ranks[live->ranks[i].number]);
    for (size_t i = 0; i < live->absent_count; i++) {
        const char *host = outcome->ranks[live->absent[i].number].host;
        if (host)
            live_job_place_ended(live, &live->absent[i], host);
    }
}

static void examine(const struct snapshot_request *request, struct live_job *live)
{
    snapshot_watch(request, live);
    snapshot_question(request, live);
}

struct live_job *snapshot_of_own_job(const struct job *job, const struct job_outcome *outcome)
{
    struct snapshot_request request = {
        job->nodes,
        job->node_count,
        .purpose = outcome->ending == JOB_TIMED_OUT ? LIVE_TIME_LIMIT : LIVE_ENDING,
        .stall_timeout = job->id ? DEFAULT_STALL_SECONDS : BENCHMARK_STALL_SECONDS,
        .folder = job->logs,
        .deadline = clock_seconds() + MOST_SECONDS};
    struct live_job *live = find(job, outcome, request);
    if (!live)
        return NULL;
    add_what_we_know(live, outcome);
    if (request.purpose == LIVE_ENDING)
        console_note(VERBOSITY_NORMAL, "looking at the ranks before they end; Ctrl-C skips this");
    examine(&request, live);
    /* After a second signal the hosts are left, and would all seem to be cut off. */
    if (fleet_signal(job->nodes[0]->fleet))
        live_job_destroy(TAKE(live));
    return live;
}

void snapshot_before_stop(struct fleet *fleet, const char *id, const char *folder,
                          struct findings *findings)
{
    AUTO_FREE struct node **nodes = xcalloc(fleet_size(fleet), sizeof(*nodes));
    FOR_EACH_NODE (node, fleet)
        nodes[node->index] = node;
    struct snapshot_request request = {nodes, fleet_size(fleet), .purpose = LIVE_ENDING,
                                       .stall_timeout = DEFAULT_STALL_SECONDS, .folder = folder};
    struct live_job *live = snapshot_find(&request, id);
    if (live) {
        console_note(VERBOSITY_NORMAL, "looking at the ranks before they end");
        examine(&request, live);
    }
    if (live && !fleet_signal(fleet)) {
        AUTO_FREE char *file = folder ? snapshot_save(live, folder) : NULL;
        live_job_blame(
            live, &(struct live_report){SEVERITY_WARNING, "the job was then stopped", .file = file},
            findings);
    }
    live_job_destroy(live);
}
