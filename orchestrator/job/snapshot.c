#include "job/snapshot.h"

#include "base/console.h"
#include "base/output_queue.h"
#include "common/clock.h"
#include "fleet/task.h"
#include "hardware/xids.h"

#define SNAPSHOT_FILE "snapshot.log"

enum {
    ANSWER_SECONDS = 15, /* a host that is silent for longer is given up */
    ASK_SECONDS = 9,
    FRESH_XID_SECONDS = 3600, /* the job may have outlived an older one */
    MAX_FOUND = 16 << 20,
    MAX_DUMP = 32 << 20,
    MAX_DUMPS_AT_ONCE = 1 << 30,
};

/* One task on each of some hosts. */
struct survey {
    const struct snapshot_request *request;
    struct live_job *job;
    enum task_kind kind;
    struct query *queries; /* by node */
    size_t running;
    size_t max_frame;
    bool has_news;
    double began;
};

struct query {
    struct survey *survey;
    size_t index;
    struct task *task;
    struct frame_splitter frames;
    struct buffer answer;
    double last_heard;
    int status;
    bool is_given_up;
};

static struct survey survey_begin(const struct snapshot_request *request, struct live_job *job,
                                  enum task_kind kind)
{
    return (struct survey){request,
                           job,
                           kind,
                           xcalloc(request->node_count, sizeof(struct query)),
                           .max_frame = 2 << 20,
                           .began = clock_seconds()};
}

static void keep_dump(const struct query *query, const struct frame *frame)
{
    const struct survey *survey = query->survey;
    const struct live_rank *rank =
        live_job_rank(survey->job, &survey->job->hosts[query->index], frame->id);
    if (!rank || !survey->request->folder)
        return;
    AUTO_FREE char *path =
        xformat("%s/flight-recorder.rank%u", survey->request->folder, rank->number);
    output_queue_remove_file(path);
    output_queue_append_to_file(path, frame->payload, frame->size);
}

static void take_xids(const struct live_job *job, struct live_host *host, const struct frame *frame)
{
    AUTO(buffer) pairs = {0};
    AUTO(facts) facts = {0};
    buffer_append(&pairs, frame->payload, frame->size);
    facts_add_details(&pairs, &facts);
    AUTO(xids) xids = xids_logged(&facts, live_job_age(job) + live_job_rounds(job) + ASK_SECONDS);
    for (const struct xid *xid = xids.items; xid && xid < xids.items + xids.count; xid++) {
        AUTO_FREE char *text = xformat(
            "%s %s logged %sXid %d, %.0f s ago (%s)", xid->is_switch ? "the NVSwitch" : "the GPU",
            xid->address, xid->is_switch ? "S" : "", xid->code, xid->age, xid->meaning);
        bool may_be_cause = xid->need != XID_NOTHING && xid->age < FRESH_XID_SECONDS;
        live_host_add_trouble(host, may_be_cause ? TROUBLE_GPU_FAILED : TROUBLE_GPU_ERROR, text);
    }
}

static void show_samples(const struct live_job *job, const struct live_host *host)
{
    for (const struct live_rank *rank = job->ranks; rank < job->ranks + job->rank_count; rank++) {
        AUTO_FREE char *sample = rank->host == host ? live_rank_sample(rank) : NULL;
        if (sample)
            console_note(VERBOSITY_VERBOSE, "%s: %s", host->name, sample);
    }
}

static void take_frame(struct query *query, const struct frame *frame)
{
    struct survey *survey = query->survey;
    struct live_host *host = &survey->job->hosts[query->index];
    if (survey->kind == TASK_WATCH_RANKS) {
        live_job_take_sample(survey->job, host, frame, query->last_heard);
        survey->has_news |= frame->type == WATCH_HOST;
        if (frame->type == WATCH_HOST)
            show_samples(survey->job, host);
        return;
    }
    if (frame->type == ASK_DUMP)
        keep_dump(query, frame);
    if (frame->type == ASK_KERNEL_LOG)
        take_xids(survey->job, host, frame);
    live_job_take_answer(survey->job, host, frame);
}

static void give_up(struct query *query)
{
    if (query->task && !query->is_given_up)
        task_stop(query->task);
    query->is_given_up = true;
}

static void on_output(void *context, const char *data, size_t size)
{
    struct query *query = context;
    struct frame frame;
    int found;
    if (query->is_given_up)
        return;
    query->last_heard = clock_seconds();
    if (query->survey->kind == TASK_FIND_RANKS) {
        buffer_append_capped(&query->answer, data, size, MAX_FOUND);
        return;
    }
    frame_splitter_feed(&query->frames, data, size);
    while ((found = frame_splitter_next(&query->frames, query->survey->max_frame, &frame)) > 0)
        take_frame(query, &frame);
    if (found < 0)
        give_up(query);
}

static void on_ended(void *context, int status, UNUSED const char *cause)
{
    struct query *query = context;
    query->task = NULL;
    query->status = status;
    query->survey->running--;
}

static void survey_ask(struct survey *survey, size_t index, const struct buffer *arguments)
{
    static const struct task_events events = {.output = on_output, .ended = on_ended};
    struct node *node = survey->request->nodes[index];
    struct query *query = &survey->queries[index];
    *query = (struct query){survey, index, .last_heard = clock_seconds(), .status = TASK_LOST};
    if (!node_is_usable(node))
        return;
    query->task = task_start(node, survey->kind, arguments, &events, query);
    survey->running++;
}

static bool have_ended(void *context)
{
    return !((const struct survey *)context)->running;
}

static bool is_overdue(const struct snapshot_request *request)
{
    return request->deadline > 0 && clock_seconds() > request->deadline;
}

static bool have_answered(void *context)
{
    const struct survey *survey = context;
    double allowed = survey->kind == TASK_ASK_RANKS ? ASK_SECONDS : ANSWER_SECONDS;
    return have_ended(context) || clock_seconds() > survey->began + allowed ||
           is_overdue(survey->request);
}

static void survey_wait(struct survey *survey, bool (*done)(void *context))
{
    fleet_wait(survey->request->nodes[0]->fleet, done, survey);
}

static void survey_release(struct survey *survey)
{
    for (size_t i = 0; i < survey->request->node_count; i++)
        give_up(&survey->queries[i]);
    survey_wait(survey, have_ended);
    for (size_t i = 0; i < survey->request->node_count; i++) {
        frame_splitter_release(&survey->queries[i].frames);
        buffer_release(&survey->queries[i].answer);
    }
    free(survey->queries);
}

struct found_jobs snapshot_find_all(const struct snapshot_request *request)
{
    struct found_jobs all = found_jobs_begin(request->node_count, request->is_partial);
    AUTO(survey) survey = survey_begin(request, NULL, TASK_FIND_RANKS);
    for (size_t i = 0; i < request->node_count; i++) {
        AUTO(buffer) arguments = {0};
        find_request_put(&arguments, &(struct find_request){.finds_all = !request->own_ranks});
        if (request->own_ranks)
            buffer_append(&arguments, buffer_text(&request->own_ranks[i]),
                          request->own_ranks[i].size);
        all.hosts[i].name = request->nodes[i]->host->name;
        survey_ask(&survey, i, &arguments);
    }
    survey_wait(&survey, have_answered);
    for (size_t i = 0; i < request->node_count; i++)
        if (survey.queries[i].status == TASK_DONE)
            found_jobs_take(&all, i, &survey.queries[i].answer);
    found_jobs_end(&all);
    return all;
}

/* Returns how many there are. */
static size_t put_ranks(const struct live_job *job, size_t host, struct buffer *arguments)
{
    size_t count = 0;
    for (const struct live_rank *rank = job->ranks; rank < job->ranks + job->rank_count; rank++) {
        if (rank->host != &job->hosts[host])
            continue;
        known_rank_put(arguments, &(struct known_rank){rank->number, job->size, rank->pid});
        count++;
    }
    return count;
}

static bool has_watched_enough(void *context)
{
    struct survey *survey = context;
    double now = clock_seconds();
    for (size_t i = 0; i < survey->request->node_count; i++) {
        struct query *query = &survey->queries[i];
        if (!query->survey || query->is_given_up ||
            (query->task && now - query->last_heard < ANSWER_SECONDS))
            continue;
        give_up(query);
        survey->job->hosts[i].is_unreached = survey->has_news = true;
    }
    if (!TAKE(survey->has_news))
        return false;
    console_phase_update("%u s", live_job_rounds(survey->job));
    return live_job_state(survey->job) != LIVE_UNDECIDED;
}

void snapshot_watch(const struct snapshot_request *request, struct live_job *job)
{
    job->purpose = request->purpose;
    job->stall_timeout = request->stall_timeout;
    AUTO(survey) survey = survey_begin(request, job, TASK_WATCH_RANKS);
    for (size_t i = 0; i < request->node_count; i++) {
        struct error ignored; /* then its GPUs go unseen */
        const struct buffer *probe =
            job->hosts[i].has_gpus ? node_probe(request->nodes[i], &ignored) : NULL;
        AUTO(buffer) arguments = {0};
        watch_request_put(&arguments, &(struct watch_request){
                                          {probe ? probe->data : "", probe ? probe->size : 0}});
        if (put_ranks(job, i, &arguments))
            survey_ask(&survey, i, &arguments);
    }
    survey_wait(&survey, has_watched_enough);
}

static void ask_ranks(const struct snapshot_request *request, struct live_job *job)
{
    AUTO(survey) survey = survey_begin(request, job, TASK_ASK_RANKS);
    size_t share = MAX_DUMPS_AT_ONCE / request->node_count;
    size_t max_dump = share < MAX_DUMP ? share : MAX_DUMP;
    bool is_worth_it = live_job_is_worth_asking(job);
    bool wants_dumps = is_worth_it && live_job_state(job) == LIVE_STILL;
    survey.max_frame += max_dump;
    for (size_t i = 0; i < request->node_count; i++) {
        AUTO(buffer) arguments = {0};
        ask_request_put(&arguments,
                        &(struct ask_request){.for_stacks = is_worth_it,
                                              .max_dump_size = wants_dumps ? (uint32_t)max_dump : 0,
                                              .for_kernel_log = job->hosts[i].has_gpus});
        if (!job->hosts[i].is_unreached && put_ranks(job, i, &arguments))
            survey_ask(&survey, i, &arguments);
    }
    survey_wait(&survey, have_answered);
}

/* Any host has the status for all, unless it is the one that is cut off. */
static void ask_nccl(const struct snapshot_request *request, struct live_job *job)
{
    AUTO(survey) survey = survey_begin(request, job, TASK_ASK_RANKS);
    AUTO_FREE size_t *able = xcalloc(request->node_count, sizeof(*able));
    size_t count = 0;
    for (size_t i = 0; i < request->node_count; i++)
        if (live_job_can_answer(job, &job->hosts[i]))
            able[count++] = i;
    for (size_t i = 0; i < count; i++) {
        AUTO(buffer) arguments = {0};
        ask_request_put(&arguments, &(struct ask_request){.for_nccl_status = true});
        put_ranks(job, able[i], &arguments);
        if (i == 0 || i == count / 2 || i == count - 1)
            survey_ask(&survey, able[i], &arguments);
    }
    survey_wait(&survey, have_answered);
}

void snapshot_question(const struct snapshot_request *request, struct live_job *job)
{
    enum live_state state = live_job_state(job);
    if (state == LIVE_STILL || state == LIVE_PARTLY_BUSY)
        ask_ranks(request, job);
    /* A job that may yet go on, or save its work, is not put at risk for a second opinion. */
    if (live_job_can_take_ras(job) && !is_overdue(request) &&
        (request->purpose == LIVE_TIME_LIMIT || !live_job_has_sure_culprit(job)))
        ask_nccl(request, job);
    live_job_conclude(job);
}

struct live_job *snapshot_find(const struct snapshot_request *request, const char *id)
{
    AUTO(found_jobs) all = snapshot_find_all(request);
    struct live_job *found = NULL;
    for (struct live_job *job = all.jobs; job && job < all.jobs + all.job_count; job++)
        if ((!id || string_list_contains(&job->names, id)) &&
            (!found || job->rank_count > found->rank_count))
            found = job;
    return found ? found_jobs_choose(&all, found) : NULL;
}

char *snapshot_save(const struct live_job *job, const char *folder)
{
    char *path = xformat("%s/" SNAPSHOT_FILE, folder);
    AUTO(buffer) text = {0};
    live_job_describe(job, &text);
    output_queue_append_to_file(path, buffer_text(&text), text.size);
    return path;
}
