#include "job/record.h"

#include <math.h>
#include <string.h>
#include <time.h>

#include "model/json.h"

enum {
    MAX_RANKS = 1 << 20,
    MAX_ID = 64,
};

/* It becomes the name of a file. */
static bool is_id(const char *text)
{
    size_t size = strlen(text);
    return size && size <= MAX_ID && strspn(text, "0123456789abcdefghijklmnopqrstuvwxyz-") == size;
}

/* The member if it is a whole number below `limit`, else NO_HOST. */
static uint32_t member_below(const json_t *object, const char *key, size_t limit)
{
    double figure = member_figure(object, key);
    return figure >= 0 && figure < (double)limit ? (uint32_t)figure : NO_HOST;
}

int job_record_open(struct job_record *record, json_t *heading)
{
    AUTO(string_list) hosts = member_list(heading, "hosts");
    uint32_t rank_count = member_below(heading, "ranks", MAX_RANKS);
    if (!is_id(member_text(heading, "id")) || !hosts.count || rank_count == NO_HOST)
        return -1;
    *record = (struct job_record){.heading = json_incref(heading),
                                  .id = member_text(heading, "id"),
                                  .name = member_text(heading, "name"),
                                  .shares = xcalloc(hosts.count, sizeof(*record->shares)),
                                  .ranks = xcalloc(rank_count, sizeof(*record->ranks)),
                                  .rank_count = rank_count};
    record->hosts = TAKE(hosts);
    for (size_t i = 0; i < rank_count; i++)
        record->ranks[i].place = NO_HOST;
    return 0;
}

void job_record_release(struct job_record *record)
{
    for (size_t i = 0; i < record->hosts.count; i++) {
        free(record->shares[i].mpi_name);
        free(record->shares[i].address);
    }
    free(record->shares);
    free(record->ranks);
    string_list_release(&record->hosts);
    json_decref(record->heading);
    *record = (struct job_record){0};
}

/* One that a later version has added counts as a failure. */
static enum kept_ending ending_called(const char *name)
{
    for (enum kept_ending ending = KEPT_SUCCEEDED; ending < KEPT_ENDING_COUNT; ending++)
        if (strcmp(name, kept_ending_name(ending)) == 0)
            return ending;
    return KEPT_FAILED;
}

static int small_member(const json_t *object, const char *key)
{
    return (uint8_t)member_below(object, key, UINT8_MAX + 1);
}

static void take_event(struct job_record *record, size_t place, const json_t *event)
{
    struct job_share *share = &record->shares[place];
    const char *kind = member_text(event, "event");
    uint32_t rank = member_below(event, "rank", record->rank_count);
    uint32_t host = member_below(event, "host", record->hosts.count);
    double ms = fmax(member_figure(event, "ms"), 0);
    if (strcmp(kind, "start") == 0 && rank != NO_HOST) {
        record->ranks[rank].place = (uint32_t)place;
    } else if (strcmp(kind, "exit") == 0 && rank != NO_HOST) {
        record->ranks[rank] = (struct recorded_rank){(uint32_t)place,
                                                     true,
                                                     small_member(event, "status"),
                                                     small_member(event, "signal"),
                                                     json_is_true(json_object_get(event, "told")),
                                                     ms};
    } else if (strcmp(kind, "launcher") == 0) {
        share->launcher_status = small_member(event, "status");
    } else if (strcmp(kind, "ending") == 0) {
        share->ending = ending_called(member_text(event, "how"));
        share->blamed = host;
    } else if (strcmp(kind, "lost") == 0 && host != NO_HOST) {
        record->shares[host].missed_by++;
    } else if (strcmp(kind, "overdue") == 0) {
        share->was_overdue = true;
    } else if (strcmp(kind, "gone") == 0) {
        share->is_gone = true;
        record->end_ms = fmax(record->end_ms, ms);
    }
}

void job_record_take_events(struct job_record *record, size_t place, const char *text, size_t size)
{
    for (const char *end; (end = memchr(text, '\n', size)); text = end + 1) {
        json_auto_t *event = json_loadb(text, (size_t)(end - text), 0, NULL);
        take_event(record, place, event);
        size -= (size_t)(end + 1 - text);
    }
}

bool job_is_running(const struct job_record *record)
{
    for (size_t i = 0; i < record->hosts.count; i++)
        if (record->shares[i].has_keeper && !record->shares[i].is_gone)
            return true;
    return false;
}

/* The hub's word counts, since the others have theirs from it. NULL if none has an ending. */
static const struct job_share *first_witness(const struct job_record *record)
{
    for (size_t i = 0; i < record->hosts.count; i++)
        if (record->shares[i].ending)
            return &record->shares[i];
    return NULL;
}

uint32_t job_record_blamed(const struct job_record *record)
{
    const struct job_share *witness = first_witness(record);
    return witness ? witness->blamed : NO_HOST;
}

/* Its keeper was killed, or the host restarted. */
static bool has_vanished(const struct job_share *share)
{
    return share->node && !share->has_keeper && !share->ending;
}

/* A hub that is cut off misses all the others, but each of them misses only the hub. */
static struct string_list lost_hosts(const struct job_record *record)
{
    struct string_list lost = {0};
    const struct job_share *witness = first_witness(record);
    for (size_t i = 0; i < record->hosts.count; i++)
        if (has_vanished(&record->shares[i]))
            string_list_add(&lost, record->hosts.items[i]);
    if (lost.count || !witness)
        return lost;
    bool is_hub_lost = record->shares[0].missed_by > 1 || witness != record->shares;
    for (size_t i = 0; i < record->hosts.count; i++) {
        bool is_named = witness->ending == KEPT_HOST_LOST && witness->blamed == i;
        bool is_missed = record->shares[i].missed_by && (i == 0) == is_hub_lost;
        if (is_missed || (is_named && record->shares[0].missed_by <= 1))
            string_list_add(&lost, record->hosts.items[i]);
    }
    return lost;
}

enum kept_ending job_record_ending(const struct job_record *record)
{
    const struct job_share *witness = first_witness(record);
    if (job_is_running(record))
        return KEPT_RUNNING;
    if (!witness)
        return KEPT_HOST_LOST;
    /* Ranks often fail over a dead host before it has been silent for long enough. */
    AUTO(string_list) lost = lost_hosts(record);
    bool has_failed = witness->ending == KEPT_FAILED || witness->ending == KEPT_DAEMON_FAILED;
    return has_failed && lost.count ? KEPT_HOST_LOST : witness->ending;
}

const char *job_record_state(const struct job_record *record)
{
    switch (job_record_ending(record)) {
    case KEPT_RUNNING:
        return "running";
    case KEPT_SUCCEEDED:
        return "succeeded";
    case KEPT_STOPPED:
    case KEPT_INTERRUPTED:
    case KEPT_DISCONNECTED:
    case KEPT_ABANDONED:
        return "stopped";
    case KEPT_HOST_LOST:
        return "lost";
    default:
        return "failed";
    }
}

/* The hosts' clocks differ, so the host whose failure the hub heard of first comes first. */
static int by_end(const void *left, const void *right, void *first_place)
{
    const struct recorded_rank *one = *(const struct recorded_rank *const *)left;
    const struct recorded_rank *other = *(const struct recorded_rank *const *)right;
    uint32_t first = *(const uint32_t *)first_place;
    if ((one->place == first) != (other->place == first))
        return one->place == first ? -1 : 1;
    if (one->end_ms != other->end_ms)
        return one->end_ms < other->end_ms ? -1 : 1;
    return (one > other) - (one < other);
}

static void fill_ranks(const struct job_record *record, uint32_t first_place, bool were_all_told,
                       struct job_outcome *outcome)
{
    AUTO_FREE const struct recorded_rank **ended = xcalloc(record->rank_count, sizeof(*ended));
    size_t count = 0;
    for (size_t i = 0; i < record->rank_count; i++)
        if (record->ranks[i].has_ended && outcome->ranks[i].host)
            ended[count++] = &record->ranks[i];
    qsort_r(ended, count, sizeof(*ended), by_end, &first_place);
    for (size_t i = 0; i < count; i++) {
        struct rank_outcome *rank = &outcome->ranks[ended[i] - record->ranks];
        rank->end_order = i + 1;
        rank->status = ended[i]->status;
        rank->signal = ended[i]->signal;
        rank->told_to_stop = ended[i]->told_to_stop || (were_all_told && rank->status);
    }
}

void job_record_fill_outcome(const struct job_record *record, struct job_outcome *outcome)
{
    enum kept_ending ending = job_record_ending(record);
    uint32_t blamed = job_record_blamed(record);
    bool has_daemon_failed = ending == KEPT_DAEMON_FAILED && blamed != NO_HOST;
    outcome->ending = ending == KEPT_SUCCEEDED || ending == KEPT_FAILED ? JOB_EXITED
                      : ending == KEPT_TIMED_OUT                        ? JOB_TIMED_OUT
                      : ending == KEPT_NEVER_STARTED                    ? JOB_NEVER_STARTED
                      : has_daemon_failed                               ? JOB_DAEMON_FAILED
                                                                        : JOB_CUT_SHORT;
    outcome->mpirun_status = ending == KEPT_SUCCEEDED ? 0 : record->shares[0].launcher_status;
    outcome->daemon_host = has_daemon_failed ? record->hosts.items[blamed] : NULL;
    if (outcome->seconds_allowed == 0)
        outcome->seconds_allowed = fmax(member_figure(record->heading, "timeout"), 0);
    fill_ranks(record, blamed, outcome->ending != JOB_EXITED, outcome);
}

static void blame_lost(const struct job_record *record, const char *logs, struct findings *findings)
{
    AUTO(string_list) lost = lost_hosts(record);
    AUTO_FREE char *fix = xformat("`last reboot; sudo dmesg -T | tail` there shows a restart or a "
                                  "lack of memory; see the logs "
                                  "in %s",
                                  logs);
    for (size_t i = 0; i < lost.count; i++)
        if (!findings_blame(findings, lost.items[i]))
            findings_add(findings, SEVERITY_ERROR, FINDING_JOB_CANCELLED, lost.items[i], fix,
                         "the job lost this host: it went down or was cut off from the others, or "
                         "the job's keeper there was killed");
    if (!lost.count && !findings_have_error(findings))
        findings_add(findings, SEVERITY_ERROR, FINDING_JOB_CANCELLED, NULL, fix,
                     "the job lost a host");
}

void job_record_warn_of_overdue(const struct job_record *record, struct findings *findings)
{
    for (size_t i = 0; i < record->hosts.count; i++)
        if (record->shares[i].was_overdue)
            findings_add(findings, SEVERITY_WARNING, FINDING_JOB_CANCELLED, record->hosts.items[i],
                         "check its last checkpoint, and give `stop` a longer --timeout next time",
                         "a rank was killed: it had not ended in the time for a checkpoint");
}

void job_record_blame(const struct job_record *record, const char *logs, struct findings *findings)
{
    static const char *const causes[KEPT_ENDING_COUNT][2] = {
        [KEPT_STOPPED] = {"the job was ended by `stop`", ""},
        [KEPT_INTERRUPTED] = {"the launch was interrupted by a signal", ""},
        [KEPT_DISCONNECTED] = {"the launch's controller died, or its connection was closed",
                               "launch with --detach to do without it"},
        [KEPT_ABANDONED] = {"the launch's controller was silent for too long",
                            "launch with --detach to do without it"},
    };
    enum kept_ending ending = job_record_ending(record);
    const struct job_share *witness = first_witness(record);
    if (ending == KEPT_HOST_LOST)
        blame_lost(record, logs, findings);
    else if (ending == KEPT_CONTAINER_FAILED && witness && witness->blamed != NO_HOST)
        findings_add(findings, SEVERITY_ERROR, FINDING_CONTAINER_FAILED,
                     record->hosts.items[witness->blamed],
                     "check [container] args, and whether the host ran out of memory",
                     "the container ended in the middle of the work; see the logs in %s", logs);
    else if (causes[ending][0] && !findings_have_error(findings))
        findings_add(findings, SEVERITY_ERROR, FINDING_JOB_CANCELLED, NULL, causes[ending][1], "%s",
                     causes[ending][0]);
    job_record_warn_of_overdue(record, findings);
}

static json_t *end_time(const struct job_record *record)
{
    time_t seconds = (time_t)fmin(record->end_ms / 1e3, (double)UINT32_MAX);
    struct tm utc;
    char text[32];
    if (!seconds || job_is_running(record))
        return json_null();
    strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &utc));
    return json_sprintf("%s.%03dZ", text, (int)fmod(record->end_ms, 1e3));
}

json_t *job_record_to_json(const struct job_record *record)
{
    const json_t *heading = record->heading;
    AUTO(string_list) command = member_list(heading, "command");
    return json_pack("{s:s, s:s, s:s, s:o, s:s, s:o, s:o, s:I, s:b, s:s, s:s}", "id", record->id,
                     "name", record->name, "state", job_record_state(record), "hosts",
                     json_from_list(&record->hosts), "started", member_text(heading, "started"),
                     "ended", end_time(record), "command", json_from_list(&command), "ranks",
                     (json_int_t)record->rank_count, "detached",
                     json_is_true(json_object_get(heading, "detached")), "by",
                     member_text(heading, "by"), "logs", member_text(heading, "logs"));
}
