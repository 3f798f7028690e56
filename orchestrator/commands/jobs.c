/* The commands for launches that are on the hosts: jobs, logs and stop. */
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/console.h"
#include "capture.h"
#include "commands/commands.h"
#include "common/text.h"
#include "common/units.h"
#include "deploy/running.h"
#include "job/kept.h"
#include "job/launch.h"
#include "job/snapshot.h"
#include "model/json.h"
#include "report/jobs.h"
#include "store/launches.h"
#include "store/log_folder.h"

enum {
    CHECKPOINT_SECONDS = 30
};

static int survey(struct invocation *invocation, struct job_records *records, struct error *error)
{
    const struct options *options = &invocation->options;
    if (options->operands.count > 1)
        return error_set(error, "%s takes one job, not also \"%s\"", options->command->name,
                         options->operands.items[1]);
    if (invocation_open_state(invocation, error) < 0 ||
        invocation_make_fleet(invocation, false, error) < 0)
        return -1;
    invocation_connect(invocation);
    *records = jobs_survey(invocation->operation.fleet, NULL);
    if (!records->count)
        running_jobs_warn_of_other_names(&invocation->operation);
    member_ensure(invocation->extra, "jobs", json_array);
    return 0;
}

/* By a name or a short start of an id, a host that did not answer may have a later job. */
static bool is_surely_meant(const struct job_record *record, const char *wanted)
{
    return job_is_running(record) || (wanted && text_starts_with(record->id, wanted) &&
                                      strlen(wanted) >= strlen("YYYYMMDD-HHMMSS"));
}

/* Leaves `record` NULL if the job may be on a host that did not answer, which is a finding. */
static int choose(struct invocation *invocation, const struct job_records *records,
                  const struct job_record **record, struct error *error)
{
    const struct fleet *fleet = invocation->operation.fleet;
    const struct string_list *operands = &invocation->options.operands;
    const char *wanted = operands->count ? operands->items[0] : NULL;
    *record = jobs_find(records, wanted, error);
    if (!*record && fleet_usable_count(fleet) == fleet_size(fleet))
        return -1;
    if (!*record)
        findings_add(&invocation->findings, SEVERITY_NOTE, FINDING_HOSTS_FAILED, NULL, "",
                     "going by the hosts that answered, %s", error->text);
    if (!*record || !is_surely_meant(*record, wanted))
        return 0;
    /* A host that is down is often the reason why the job does without it. */
    FOR_EACH_NODE (node, fleet)
        if (!string_list_contains(&(*record)->hosts, node->host->name))
            findings_withdraw(&invocation->findings, FINDING_SSH_UNREACHABLE, node->host->name);
    return 0;
}

static bool is_complete(const struct job_record *record)
{
    for (size_t i = 0; i < record->hosts.count; i++)
        if (!record->shares[i].node || !node_is_usable(record->shares[i].node))
            return false;
    return true;
}

/* Adds the job to the list. A cause is stored once all its hosts have had their say. */
static json_t *describe(struct invocation *invocation, const struct job_record *record)
{
    struct state *state = invocation->operation.state;
    json_t *job = job_record_to_json(record);
    json_array_append_new(json_object_get(invocation->extra, "jobs"), job);
    json_auto_t *stored = launch_read(state, record->id);
    bool is_unchanged = strcmp(member_text(stored, "state"), member_text(job, "state")) == 0;
    if (is_unchanged && json_is_array(json_object_get(stored, "findings"))) {
        json_object_set(job, "findings", json_object_get(stored, "findings"));
        return job;
    }
    AUTO(findings) findings = {0};
    AUTO_FREE char *logs = xformat("%s on the hosts", member_text(job, "logs"));
    job_explain(invocation->operation.fleet, record, logs, &findings);
    json_auto_t *to_store = json_copy(job);
    json_object_set_new(job, "findings", json_from_findings(&findings));
    if (is_complete(record) || (stored && !is_unchanged))
        launch_store(state, is_complete(record) ? job : to_store, &invocation->findings);
    return job;
}

int command_jobs(struct invocation *invocation, struct error *error)
{
    AUTO(job_records) records = {0};
    const struct job_record *chosen = NULL;
    bool lists_all = !invocation->options.operands.count;
    if (survey(invocation, &records, error) < 0 ||
        (!lists_all && choose(invocation, &records, &chosen, error) < 0))
        return -1;
    for (size_t i = 0; i < records.count && lists_all; i++)
        describe(invocation, &records.items[i]);
    if (chosen) {
        /* Asked of one job, its verdict is the command's. */
        json_t *job = describe(invocation, chosen);
        json_to_findings(json_object_get(job, "findings"), &invocation->findings);
    }
    json_t *jobs = json_object_get(invocation->extra, "jobs");
    if (json_array_size(jobs))
        terminal_jobs(jobs, time(NULL), lists_all);
    else if (lists_all && fleet_usable_count(invocation->operation.fleet))
        console_note(VERBOSITY_NORMAL, "no jobs; `launch` starts one");
    return 0;
}

/* Asks the hosts again, and says what has become of the job. */
static void tell_state(struct invocation *invocation, const char *id)
{
    AUTO(job_records) records = jobs_survey(invocation->operation.fleet, id);
    if (!records.count)
        return;
    const char *state = member_text(describe(invocation, records.items), "state");
    job_record_warn_of_overdue(records.items, &invocation->findings);
    if (strcmp(state, "failed") == 0 || strcmp(state, "lost") == 0)
        console_note(VERBOSITY_NORMAL, "job %s: %s; `jobs %s` says why", id, state, id);
    else
        console_note(VERBOSITY_NORMAL, "job %s: %s", id, state);
}

/* People often stop a job because it hangs, and the evidence would go with it. */
static void stop(struct invocation *invocation, const struct job_record *record, double seconds)
{
    struct operation *operation = &invocation->operation;
    AUTO(findings) ignored = {0};
    AUTO(log_folder) logs = log_folder_create(operation->state, "stop", &ignored);
    console_phase_begin("stop");
    fleet_describe_interruption(operation->fleet, "the job was not stopped, and goes on");
    snapshot_before_stop(operation->fleet, record->id, logs.path, &invocation->findings);
    fleet_describe_interruption(operation->fleet, "`jobs` shows whether the job has ended");
    job_stop_kept(operation->fleet, record, seconds);
    console_phase_cancel();
}

/* By a second witness, the launchers' own records, in case a keeper could not be met. */
static void confirm_end(struct operation *operation, const struct job_record *record)
{
    AUTO_FREE struct node **nodes = xcalloc(record->hosts.count, sizeof(*nodes));
    size_t count = 0;
    for (size_t i = 0; i < record->hosts.count; i++)
        if (record->shares[i].node)
            nodes[count++] = record->shares[i].node;
    AUTO(busy_hosts) busy = running_jobs_find(operation, nodes, count, record->id);
    for (size_t i = 0; i < count; i++)
        if (busy.with[nodes[i]->index])
            findings_add(operation->findings, SEVERITY_ERROR, FINDING_JOB_RUNNING,
                         nodes[i]->host->name, "stop it again, or end its processes there",
                         "job %s is still running", record->id);
}

int command_stop(struct invocation *invocation, struct error *error)
{
    AUTO(job_records) records = {0};
    const struct job_record *record;
    double seconds = CHECKPOINT_SECONDS;
    if (!invocation->options.operands.count)
        return error_set(error, "stop needs a job's id or name; `jobs` lists them");
    if (option_seconds(invocation, OPTION_TIMEOUT, &seconds, error) < 0 ||
        survey(invocation, &records, error) < 0 || choose(invocation, &records, &record, error) < 0)
        return -1;
    if (!record)
        return 0;
    if (job_is_running(record))
        stop(invocation, record, seconds);
    confirm_end(&invocation->operation, record);
    tell_state(invocation, record->id);
    return 0;
}

struct printing {
    const struct job_record *record;
    bool labels_lines;
    struct capture *captures; /* for --json, by place in the fleet; else NULL */
    size_t capture_count;
};

static void print_lines(void *context, size_t place, const char *name, struct span lines,
                        bool *is_mid_line)
{
    const struct printing *printing = context;
    const struct node *node = printing->record->shares[place].node;
    AUTO(buffer) labelled = {0};
    if (printing->labels_lines) {
        label_lines(&labelled, node->host->name, rank_in_name(name, "rank"), lines, is_mid_line);
        lines = (struct span){labelled.data, labelled.size};
    }
    if (printing->captures)
        capture_take(&printing->captures[node->index], printing->capture_count, STDOUT_FILENO,
                     lines.data, lines.size);
    else
        console_write_output(STDOUT_FILENO, lines.data, lines.size);
}

static void print_gap_notice(void *context, size_t place, const char *name, uint64_t bytes)
{
    AUTO_FREE char *line =
        xformat("[nccl-orchestrate: %" PRIu64 " bytes are left out here; the log "
                "or the disk was full]\n",
                bytes);
    print_lines(context, place, name, (struct span){line, strlen(line)}, &(bool){false});
}

static int option_count(const struct invocation *invocation, enum option_id id, uint64_t *number,
                        struct error *error)
{
    const char *text = option(invocation, id);
    if (text && !text_to_number(text, INT32_MAX, number))
        return error_set(error, "--%s takes a whole number, not \"%s\"", option_table[id].name,
                         text);
    return 0;
}

static void report_missing_logs(const struct job_record *record, uint64_t rank,
                                struct findings *findings)
{
    for (size_t i = 0; i < record->hosts.count; i++) {
        const char *host = record->hosts.items[i];
        bool is_wanted = rank == NO_HOST || record->ranks[rank].place == NO_HOST;
        if (is_wanted && !record->shares[i].node && !findings_blame(findings, host))
            findings_add(findings, SEVERITY_WARNING, FINDING_JOB_UNRECORDED, host, "",
                         "its part of the output is missing: it was left out, or has no logs of "
                         "this job");
    }
}

static void print_logs(struct invocation *invocation, const struct job_record *record,
                       struct log_query query)
{
    struct fleet *fleet = invocation->operation.fleet;
    AUTO_FREE struct capture *captures =
        option(invocation, OPTION_JSON) ? xcalloc(fleet_size(fleet), sizeof(*captures)) : NULL;
    struct printing printing = {record,
                                option(invocation, OPTION_LABEL) ||
                                    json_is_true(json_object_get(record->heading, "labels")),
                                captures, fleet_size(fleet)};
    query.keeps_order = !query.follows;
    query.lines = print_lines;
    query.gap = print_gap_notice;
    query.context = &printing;
    fleet_describe_interruption(fleet, "leaving the log, which does nothing to the job");
    job_read_logs(fleet, record, &query);
    for (size_t i = 0; i < fleet_size(fleet) && captures; i++)
        capture_finish(&captures[i], invocation, i);
}

int command_logs(struct invocation *invocation, struct error *error)
{
    AUTO(job_records) records = {0};
    const struct job_record *record;
    uint64_t rank = NO_HOST;
    uint64_t last_lines = ALL_LINES;
    if (option_count(invocation, OPTION_RANK, &rank, error) < 0 ||
        option_count(invocation, OPTION_TAIL, &last_lines, error) < 0 ||
        survey(invocation, &records, error) < 0 || choose(invocation, &records, &record, error) < 0)
        return -1;
    if (!record)
        return 0;
    if (rank != NO_HOST && rank >= record->rank_count)
        return error_set(error, "job %s has %zu rank%s, counted from 0", record->id,
                         record->rank_count, plural(record->rank_count));
    AUTO(string_list) patterns = {0};
    if (rank == NO_HOST)
        string_list_add(&patterns, "rank*.log");
    else
        string_list_addf(&patterns, "rank%" PRIu64 ".*.log", rank);
    report_missing_logs(record, rank, &invocation->findings);
    print_logs(
        invocation, record,
        (struct log_query){patterns, (uint32_t)last_lines,
                           .follows = option(invocation, OPTION_FOLLOW) && job_is_running(record)});
    tell_state(invocation, record->id);
    return 0;
}
