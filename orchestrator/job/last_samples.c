/* Checks the samples that a detached job's hosts took just before its time limit. */
#include <math.h>

#include "fleet/task.h"
#include "job/snapshot.h"

enum {
    MAX_FRAME = 8 << 20,
    MIN_ROUNDS = 3,
};

struct fetch {
    const char *id;
    struct frame_splitter *files; /* by place in the fleet */
};

static bool ask(UNUSED struct node *node, struct buffer *arguments, void *context)
{
    wire_put_text(arguments, ((const struct fetch *)context)->id);
    return true;
}

static void take(struct node *node, const struct buffer *output, void *context)
{
    frame_splitter_feed(&((struct fetch *)context)->files[node->index], buffer_text(output),
                        output->size);
}

/* A host without samples may be one that was left out, or none of the job's. It is not blamed. */
static struct live_job *find_job(const struct fleet *fleet, struct frame_splitter *files)
{
    AUTO(found_jobs) all = found_jobs_begin(fleet_size(fleet), true);
    FOR_EACH_NODE (node, fleet) {
        AUTO(buffer) answer = {0};
        struct frame frame;
        if (frame_splitter_next(&files[node->index], MAX_FRAME, &frame) > 0 &&
            frame.type == FOUND_RANKS)
            buffer_append(&answer, frame.payload, frame.size);
        all.hosts[node->index].name = node->host->name;
        found_jobs_take(&all, node->index, &answer);
    }
    found_jobs_end(&all);
    return all.job_count == 1 ? found_jobs_choose(&all, all.jobs) : NULL;
}

static void replay(struct live_job *job, struct frame_splitter *files)
{
    struct frame frame;
    for (size_t i = 0; i < job->host_count; i++) {
        while (frame_splitter_next(&files[i], MAX_FRAME, &frame) > 0) {
            if (frame.type <= WATCH_HOST)
                live_job_take_sample(job, &job->hosts[i], &frame, NAN);
            else
                live_job_take_answer(job, &job->hosts[i], &frame);
        }
    }
    job->purpose = LIVE_TIME_LIMIT;
    job->stall_timeout = live_job_rounds(job);
    live_job_conclude(job);
}

static bool check_samples(const struct live_job *job, double limit_seconds,
                          struct findings *findings)
{
    AUTO_FREE char *occasion = xformat("the job was still running after %g s", limit_seconds);
    AUTO_FREE char *headline = live_job_headline(job);
    enum live_state state = live_job_state(job);
    if (state != LIVE_PROGRESS && state != LIVE_PARTLY_BUSY)
        return job->stall_timeout >= MIN_ROUNDS &&
               live_job_blame(job, &(struct live_report){SEVERITY_ERROR, .occasion = occasion},
                              findings);
    findings_add(findings, SEVERITY_ERROR, FINDING_TIME_LIMIT, NULL, "raise --timeout", "%s; %s",
                 occasion, headline);
    return true;
}

bool snapshot_check_last_samples(struct fleet *fleet, const char *id, double limit_seconds,
                                 struct findings *findings)
{
    AUTO_FREE struct frame_splitter *files = xcalloc(fleet_size(fleet), sizeof(*files));
    fleet_call(fleet, &(struct fleet_call){TASK_READ_LAST_SAMPLES, "read the job's last samples",
                                           ask, take, true, &(struct fetch){id, files}});
    struct live_job *job = find_job(fleet, files);
    if (job)
        replay(job, files);
    bool has_told = job && check_samples(job, limit_seconds, findings);
    live_job_destroy(job);
    for (size_t i = 0; i < fleet_size(fleet); i++)
        frame_splitter_release(&files[i]);
    return has_told;
}
