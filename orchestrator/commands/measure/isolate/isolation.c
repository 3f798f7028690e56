/* The planner's rounds in as few launches as the hosts allow, and whose fault it is if one ends. */
#include "isolation.h"

#include "../measurement.h"
#include "base/console.h"
#include "common/files.h"
#include "common/name_table.h"
#include "hardware/settings.h"
#include "model/json.h"
#include "perftest.h"
#include "report/isolation_json.h"
#include "round_driver.h"

enum backend isolation_backend(const struct operation *operation)
{
    const struct cluster *cluster = operation->cluster;
    size_t count;
    AUTO_FREE struct node **nodes = measurement_nodes(operation->fleet, NULL, &count);
    for (size_t i = 0; i < cluster->run_count; i++)
        if (measurement_backend(&cluster->runs[i], nodes, count) == BACKEND_NCCL)
            return BACKEND_NCCL;
    return BACKEND_HOST;
}

/* Each gets a process of its own, also where a run has one slot drive several. */
static int count_gpus(const struct cluster *cluster, const struct node *node)
{
    int most = run_gpus(NULL, node);
    for (size_t i = 0; i < cluster->run_count; i++) {
        const struct run *run = &cluster->runs[i];
        int gpus = run_gpus(run, node);
        if (run->backend != BACKEND_HOST && run_uses_host(run, node->host->name) && gpus > most &&
            gpus <= node->facts->usable_gpus)
            most = gpus;
    }
    return most;
}

/* A host that is unusable from the start is out, and the others are searched. */
static void add_hosts(struct search_job *search)
{
    const struct cluster *cluster = search->operation->cluster;
    struct isolate_state *state = search->state;
    state->host_count = fleet_size(search->operation->fleet);
    state->is_one_way = search->backend == BACKEND_HOST;
    state->hosts = xcalloc(state->host_count, sizeof(*state->hosts));
    struct name_table switches = {0};
    for (size_t i = 0; i < state->host_count; i++) {
        const struct node *node = search->nodes[i];
        const char *name = node->host->switch_name ? node->host->switch_name : "";
        size_t switch_id = switches.count;
        name_table_add(&switches, name, &switch_id);
        state->hosts[i] = (struct candidate){
            .gpus = search->backend == BACKEND_NCCL ? count_gpus(cluster, node) : 1,
            .switch_id = switch_id,
            .is_out = !node_is_usable(node)};
    }
    name_table_release(&switches, NULL);
}

static void exclude(struct search_job *search, size_t host)
{
    struct isolate_state *state = search->state;
    state->hosts[host].is_out = true;
    for (size_t i = isolate_state_round_start(state); i < state->sample_count; i++)
        if (state->samples[i].outcome == SAMPLE_PLANNED &&
            sample_has_host(&state->samples[i], host))
            state->samples[i].outcome = SAMPLE_VOID;
}

/* These have their findings already. */
static bool exclude_lost(struct search_job *search)
{
    bool found = false;
    for (size_t i = 0; i < search->state->host_count; i++) {
        if (!search->state->hosts[i].is_out && !node_is_usable(search->nodes[i])) {
            exclude(search, i);
            found = true;
        }
    }
    return found;
}

static bool exclude_frozen(const struct round_driver *driver)
{
    struct search_job *search = driver->search;
    bool found = false;
    for (size_t i = 0; i < driver->process_count; i++) {
        size_t host = driver->processes[i].host;
        if (!driver->processes[i].is_frozen)
            continue;
        findings_add(search->operation->findings, SEVERITY_ERROR, FINDING_HANG,
                     search->nodes[host]->host->name,
                     "look for a stopped process, a hung driver or a dead link there (ps, dmesg)",
                     "the benchmark stopped answering there, while it went on elsewhere");
        exclude(search, host);
        found = true;
    }
    return found;
}

static bool has_rank_died(const struct job_outcome *outcome)
{
    for (size_t i = 0; i < outcome->rank_count; i++)
        if (outcome->ranks[i].status && !outcome->ranks[i].told_to_stop)
            return true;
    return false;
}

/* The member that reports an error, or waits, may be the victim. Other partners will tell. */
static bool fail_groups(const struct round_driver *driver)
{
    bool found = false;
    for (size_t i = 0; i < driver->process_count; i++) {
        size_t number = driver->processes[i].sample;
        struct sample *sample = number ? &driver->search->state->samples[number - 1] : NULL;
        if (!sample || sample->outcome != SAMPLE_PLANNED)
            continue;
        sample->outcome = SAMPLE_FAILED;
        if (!sample->cause)
            sample->cause = xformat("no result after %g s", driver->seconds_allowed);
        found = true;
    }
    return found;
}

/* Where a host has been blamed, the errors of other groups may only be its doing. */
static void forget_failures(struct isolate_state *state)
{
    for (size_t i = isolate_state_round_start(state); i < state->sample_count; i++)
        if (state->samples[i].outcome != SAMPLE_FAILED)
            free(TAKE(state->samples[i].cause));
}

/* What fails on most hosts, or before any rank starts, is not some host's fault. */
static bool exclude_blamed(const struct round_driver *driver, const struct job_outcome *outcome)
{
    struct search_job *search = driver->search;
    AUTO(string_list) hosts = job_blamed_hosts(outcome);
    size_t blamed = 0;
    for (size_t i = 0; i < search->state->host_count; i++)
        blamed += string_list_contains(&hosts, search->nodes[i]->host->name);
    bool has_started = outcome->ending == JOB_DAEMON_FAILED;
    for (size_t i = 0; i < outcome->rank_count; i++)
        has_started |= outcome->ranks[i].host != NULL;
    bool found = has_started && blamed && blamed * 2 <= driver->job.node_count;
    for (size_t i = 0; i < search->state->host_count && found; i++)
        if (string_list_contains(&hosts, search->nodes[i]->host->name))
            exclude(search, i);
    AUTO(findings) findings = {0};
    job_diagnose(outcome, driver->job.logs, &findings);
    if (!findings_have_error(&findings))
        findings_add(&findings, SEVERITY_ERROR, FINDING_LAUNCH_FAILED, NULL,
                     "take any --stdin out of [mpi] args",
                     "the benchmark ended before it was told to; the logs are in %s",
                     driver->job.logs);
    findings_merge(search->operation->findings, &findings);
    return found;
}

/* Returns whether another launch would get further. */
static bool launch(struct search_job *search, const char *logs)
{
    AUTO(round_driver) driver = {0};
    round_driver_create(&driver, search, logs);
    search->hosts_launched = driver.job.node_count;
    console_phase_begin("launch");
    struct job_handle *handle =
        job_start(search->operation->cluster, &driver.job, search->operation->findings);
    if (job_wait(handle) == JOB_TIMED_OUT)
        job_snapshot(handle);
    AUTO(job_outcome) outcome = job_stop(handle);
    bool goes_on = !search->is_concluded && !fleet_signal(search->operation->fleet);
    if (goes_on) {
        console_phase_end("the launch ended early");
        bool is_late = outcome.ending == JOB_TIMED_OUT && !has_rank_died(&outcome);
        goes_on = exclude_lost(search) || (is_late && exclude_frozen(&driver)) ||
                  (is_late && fail_groups(&driver)) || exclude_blamed(&driver, &outcome);
        forget_failures(search->state);
    }
    console_phase_cancel();
    *search->phase = '\0';
    return goes_on;
}

/* Hosts that fail are excluded, with a finding. It gives up where no host can be blamed. */
static void run_launches(struct search_job *search)
{
    search->bus_ids = xcalloc(search->state->host_count, sizeof(*search->bus_ids));
    for (bool goes_on = true; goes_on && search_job_has_work(search);) {
        AUTO_FREE char *logs = store_launch_folder(search->folder, "launch", ++search->launches,
                                                   search->operation->findings);
        goes_on = logs && launch(search, logs);
    }
    if (!search->is_concluded)
        isolate_give_up(search->state, &search->conclusion);
}

static void search_job_release(struct search_job *search)
{
    for (size_t i = 0; search->bus_ids && i < search->state->host_count; i++)
        string_list_release(&search->bus_ids[i]);
    free(search->bus_ids);
    free(search->nodes);
    conclusion_release(&search->conclusion);
}

static void store(const struct search_job *search, json_t *members, const char *command_line)
{
    struct job whole = {search->nodes, search->state->host_count, .logs = search->folder};
    struct operation *operation = search->operation;
    AUTO(provenance) from = provenance_of(operation, &whole, command_line, search->is_concluded);
    if (store_summary(ENTRY_ISOLATION, &from, members, operation->findings))
        console_note(VERBOSITY_NORMAL, "stored in %s", search->folder);
}

static json_t *summarize(const struct search_job *search)
{
    struct operation *operation = search->operation;
    size_t count = search->state->host_count;
    AUTO_FREE struct facts *later = xcalloc(count, sizeof(*later));
    if (search->conclusion.suspect_count)
        survey_hosts_again(operation, later);
    AUTO_FREE struct checked_host *hosts = checked_hosts_of(search->nodes, count);
    struct isolate_summary summary = {.state = search->state,
                                      .conclusion = &search->conclusion,
                                      .backend = search->backend,
                                      .hosts = hosts,
                                      .later_facts = later,
                                      .bus_ids = search->bus_ids,
                                      .cluster = operation->cluster};
    isolate_summary_gather(&summary);
    perftest_rails(operation, search->nodes, &summary);
    isolate_summary_add_findings(&summary, operation->findings);
    json_t *members = json_from_isolate_summary(&summary, operation->cluster);
    json_object_set_new(members, "launches", json_integer((json_int_t)search->launches));
    json_object_set_new(members, "measurements", json_from_samples(&summary));
    isolate_summary_release(&summary);
    for (size_t i = 0; i < count; i++)
        facts_release(&later[i]);
    return members;
}

static bool prepare(struct search_job *search)
{
    struct operation *operation = search->operation;
    size_t count;
    search->nodes = measurement_nodes(operation->fleet, NULL, &count);
    search->backend = isolation_backend(operation);
    add_hosts(search);
    return measurement_may_start(operation, &(struct job){search->nodes, .node_count = count},
                                 search->backend);
}

json_t *isolation_run(struct operation *operation, bool all_pairs, const char *command_line)
{
    AUTO(isolate_state) state = {.all_pairs = all_pairs};
    AUTO(search_job) search = {operation, .state = &state};
    if (!prepare(&search))
        return NULL;
    AUTO_FREE char *folder =
        store_new_folder(operation->state, "isolations", "isolate", operation->findings);
    if (!folder)
        return NULL;
    search.folder = folder;
    run_launches(&search);
    json_t *members = summarize(&search);
    json_object_set_new(members, "id", json_from_text(path_name(folder)));
    store(&search, members, command_line);
    json_object_del(members, "measurements");
    return members;
}

json_t *isolation_run_within(struct operation *operation, enum search_depth depth, const char *logs)
{
    AUTO(isolate_state) state = {.depth = depth};
    AUTO(search_job) search = {operation, .state = &state, .folder = logs};
    if (!prepare(&search))
        return NULL;
    run_launches(&search);
    return summarize(&search);
}
