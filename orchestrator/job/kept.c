#include "job/kept.h"

#include <math.h>
#include <string.h>

#include "common/text.h"
#include "fleet/task.h"
#include "job/snapshot.h"
#include "model/members.h"
#include "rank_output.h"

enum {
    EXPLAINED_LINES = 1000, /* of each log */
    KEPT_WORDS = 16384,
};

struct survey_query {
    const char *id;
    struct job_records records;
};

static bool ask_jobs(UNUSED struct node *node, struct buffer *arguments, void *context)
{
    wire_put_text(arguments, ((const struct survey_query *)context)->id);
    return true;
}

static struct job_record *find_or_add(struct job_records *records, json_t *heading)
{
    for (size_t i = 0; i < records->count; i++)
        if (strcmp(records->items[i].id, member_text(heading, "id")) == 0)
            return &records->items[i];
    struct job_record record;
    if (job_record_open(&record, heading) < 0)
        return NULL;
    *APPEND(records->items, records->count) = record;
    return &records->items[records->count - 1];
}

static void take_job(struct job_records *records, struct node *node, const struct kept_job *job)
{
    size_t heading_size = strcspn(job->record, "\n");
    json_auto_t *heading = json_loadb(job->record, heading_size, 0, NULL);
    struct job_record *record = find_or_add(records, heading);
    double place = member_figure(heading, "place");
    if (!record || !(place >= 0 && place < (double)record->hosts.count))
        return;
    struct job_share *share = &record->shares[(size_t)place];
    if (share->node)
        return;
    share->node = node;
    share->has_keeper = job->has_keeper;
    share->mpi_name = xstrdup(member_text(heading, "mpi_name"));
    share->address = xstrdup(member_text(heading, "address"));
    const char *events = job->record + heading_size;
    job_record_take_events(record, (size_t)place, events, strlen(events));
}

static void take_jobs(struct node *node, const struct buffer *output, void *context)
{
    struct survey_query *query = context;
    for (struct wire_reader reader = wire_read(output); wire_more(&reader);) {
        struct kept_job job = kept_job_get(&reader);
        take_job(&query->records, node, &job);
    }
}

static int by_start(const void *left, const void *right)
{
    const struct job_record *one = left;
    const struct job_record *other = right;
    int order =
        strcmp(member_text(one->heading, "started"), member_text(other->heading, "started"));
    return order ? order : strcmp(one->id, other->id);
}

struct job_records jobs_survey(struct fleet *fleet, const char *id)
{
    struct survey_query query = {.id = id};
    fleet_call(fleet, &(struct fleet_call){TASK_SURVEY_JOBS, "list the jobs", ask_jobs, take_jobs,
                                           .context = &query});
    if (query.records.count)
        qsort(query.records.items, query.records.count, sizeof(*query.records.items), by_start);
    return query.records;
}

void job_records_release(struct job_records *records)
{
    for (size_t i = 0; i < records->count; i++)
        job_record_release(&records->items[i]);
    free(records->items);
    *records = (struct job_records){0};
}

const struct job_record *jobs_find(const struct job_records *records, const char *wanted,
                                   struct error *error)
{
    const struct job_record *named = NULL;
    AUTO(string_list) running = {0};
    AUTO(string_list) started = {0};
    const struct job_record *by_start_of_id = NULL;
    for (const struct job_record *job = records->items; job < records->items + records->count;
         job++) {
        if (wanted ? strcmp(job->id, wanted) == 0 : job == records->items + records->count - 1)
            return job;
        if (!wanted || !*wanted)
            continue;
        bool is_named = strcmp(job->name, wanted) == 0;
        if (is_named && (job_is_running(job) || !running.count))
            named = job;
        if (is_named && job_is_running(job))
            string_list_add(&running, job->id);
        if (text_starts_with(job->id, wanted)) {
            string_list_add(&started, job->id);
            by_start_of_id = job;
        }
    }
    const struct string_list *rivals = named ? &running : &started;
    if (rivals->count > 1) {
        AUTO_FREE char *ids = string_list_join(rivals, ", ");
        error_format(error, "\"%s\" could be any of %s; give its id", wanted, ids);
        return NULL;
    }
    if (!named && !by_start_of_id && wanted)
        error_format(error, "no job on these hosts is called \"%.200s\"; `jobs` lists them",
                     wanted);
    else if (!named && !by_start_of_id)
        error_format(error, "these hosts have no job; `launch` starts one");
    return named ? named : by_start_of_id;
}

uint32_t rank_in_name(const char *name, const char *start)
{
    uint64_t rank;
    if (!text_starts_with(name, start))
        return NO_HOST;
    name += strlen(start);
    AUTO_FREE char *digits = xstrndup(name, strcspn(name, "."));
    return text_to_number(digits, NO_HOST, &rank) ? (uint32_t)rank : NO_HOST;
}

/* The outcome that the launch itself had, rebuilt from the ends of the logs. */
struct replay {
    const struct job_record *record;
    struct job_outcome outcome;
    struct log_reader *of_ranks;
    struct log_reader *of_launchers;
};

static void replay_lines(void *context, size_t place, const char *name, struct span lines,
                         UNUSED bool *state)
{
    struct replay *replay = context;
    struct job_outcome *outcome = &replay->outcome;
    uint32_t rank = rank_in_name(name, "rank");
    uint32_t speaker = rank_in_name(name, JOB_LAST_WORDS_START);
    if (rank < outcome->rank_count && outcome->ranks[rank].host) {
        log_lines_feed(replay->of_ranks[rank].lines, lines.data, lines.size);
    } else if (speaker < outcome->rank_count) {
        buffer_append_capped(&outcome->ranks[speaker].last_words, lines.data, lines.size,
                             KEPT_WORDS);
    } else if (rank == NO_HOST && speaker == NO_HOST) {
        log_lines_feed(replay->of_launchers[place].lines, lines.data, lines.size);
        if (place == 0)
            buffer_append_keeping_ends(&outcome->mpirun_words, lines.data, lines.size, KEPT_WORDS,
                                       CUT_MARK);
        if (outcome->daemon_host == replay->record->hosts.items[place])
            buffer_append_keeping_ends(&outcome->daemon_words, lines.data, lines.size, KEPT_WORDS,
                                       CUT_MARK);
    }
}

static void replay_open(struct replay *replay)
{
    const struct job_record *record = replay->record;
    struct job_outcome *outcome = &replay->outcome;
    *outcome = (struct job_outcome){.ranks = xcalloc(record->rank_count, sizeof(*outcome->ranks)),
                                    .rank_count = record->rank_count,
                                    .log = job_log_create(true)};
    replay->of_ranks = xcalloc(record->rank_count, sizeof(*replay->of_ranks));
    replay->of_launchers = xcalloc(record->hosts.count, sizeof(*replay->of_launchers));
    for (size_t i = 0; i < record->hosts.count; i++) {
        const struct job_share *share = &record->shares[i];
        const char *host = record->hosts.items[i];
        string_list_add(&outcome->hosts, host);
        string_list_add(&outcome->mpi_names, share->mpi_name ? share->mpi_name : host);
        job_log_add_alias(outcome->log, outcome->mpi_names.items[i], host);
        if (share->address && *share->address)
            job_log_add_alias(outcome->log, share->address, host);
        log_reader_open(&replay->of_launchers[i], outcome->log, host, -1);
    }
    for (size_t i = 0; i < record->rank_count; i++) {
        if (record->ranks[i].place == NO_HOST)
            continue;
        outcome->ranks[i].host = record->hosts.items[record->ranks[i].place];
        log_reader_open(&replay->of_ranks[i], outcome->log, outcome->ranks[i].host, (int)i);
    }
    job_record_fill_outcome(record, outcome);
}

static void replay_close(struct replay *replay)
{
    for (size_t i = 0; i < replay->record->rank_count; i++) {
        log_reader_close(&replay->of_ranks[i]);
        replay->outcome.ranks[i].log = replay->of_ranks[i].source;
    }
    for (size_t i = 0; i < replay->record->hosts.count; i++)
        log_reader_close(&replay->of_launchers[i]);
    free(replay->of_ranks);
    free(replay->of_launchers);
}

void job_explain(struct fleet *fleet, const struct job_record *record, const char *logs,
                 struct findings *findings)
{
    job_record_blame(record, logs, findings);
    if (job_record_ending(record) == KEPT_TIMED_OUT &&
        !snapshot_check_last_samples(fleet, record->id, member_figure(record->heading, "timeout"),
                                     findings))
        findings_add(findings, SEVERITY_ERROR, FINDING_TIME_LIMIT, NULL,
                     "raise --timeout, if its logs show that it was still at work",
                     "the job was still running after %g s",
                     member_figure(record->heading, "timeout"));
    if (findings->count || strcmp(job_record_state(record), "failed") != 0)
        return;
    uint32_t blamed = job_record_blamed(record);
    if (blamed != NO_HOST && !record->shares[blamed].node) {
        findings_add(findings, SEVERITY_ERROR, FINDING_RANK_DIED, record->hosts.items[blamed],
                     "ask again with that host, if it still has the logs",
                     "the job failed first on this host, whose logs could not be read");
        return;
    }
    struct replay replay = {.record = record};
    AUTO(string_list) patterns = {0};
    text_split("*.log " JOB_LAST_WORDS_START "*", " ", &patterns);
    replay_open(&replay);
    job_read_logs(
        fleet, record,
        &(struct log_query){patterns, EXPLAINED_LINES, .lines = replay_lines, .context = &replay});
    replay_close(&replay);
    job_diagnose(&replay.outcome, logs, findings);
    job_outcome_release(&replay.outcome);
}

struct stop_query {
    struct stop_request request;
    bool *is_asked; /* by place in the fleet */
};

static bool ask_stop(struct node *node, struct buffer *arguments, void *context)
{
    const struct stop_query *query = context;
    stop_request_put(arguments, &query->request);
    return query->is_asked[node->index];
}

void job_stop_kept(struct fleet *fleet, const struct job_record *record, double seconds)
{
    AUTO_FREE bool *is_asked = xcalloc(fleet_size(fleet), sizeof(*is_asked));
    for (size_t i = 0; i < record->hosts.count; i++)
        if (record->shares[i].has_keeper)
            is_asked[record->shares[i].node->index] = true;
    struct stop_query query = {{record->id, (uint32_t)fmin(ceil(seconds), INT32_MAX)}, is_asked};
    fleet_call(fleet,
               &(struct fleet_call){TASK_STOP_JOB, "stop the job", ask_stop, .context = &query});
}
