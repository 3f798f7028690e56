/* The planner's rounds in as few launches as the hosts allow, and whose fault it is if one ends. */
#include "isolation.h"

#include <stdlib.h>

#include "../measurement.h"
#include "base/console.h"
#include "common/files.h"
#include "hardware/settings.h"
#include "model/json.h"
#include "perftest.h"
#include "report/isolation_json.h"
#include "round_driver.h"

/* NCCL, unless every run in the cluster file measures the network alone. */
static enum backend choose_backend(const struct cluster *cluster, struct node *const *nodes,
                                   size_t count)
{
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
            gpus <= node->facts.usable_gpus)
            most = gpus;
    }
    return most;
}

/* A host that is unusable from the start is out, and the others are searched. */
static void enter_hosts(struct search_job *search)
{
    const struct cluster *cluster = search->operation->cluster;
    struct isolate_state *state = search->state;
    search->nodes = measurement_nodes(search->operation->fleet, NULL, &state->host_count);
    search->backend = choose_backend(cluster, search->nodes, state->host_count);
    state->is_one_way = search->backend == BACKEND_HOST;
    state->hosts = xcalloc(state->host_count, sizeof(*state->hosts));
    json_t *switches = json_object();
    for (size_t i = 0; i < state->host_count; i++) {
        const struct node *node = search->nodes[i];
        const char *name = node->host->switch_name ? node->host->switch_name : "";
        if (!json_object_get(switches, name))
            json_object_set_new_nocheck(switches, name,
                                        json_integer((json_int_t)json_object_size(switches)));
        state->hosts[i] = (struct candidate){
            .gpus = search->backend == BACKEND_NCCL ? count_gpus(cluster, node) : 1,
            .switch_id = (size_t)json_integer_value(json_object_get(switches, name)),
            .is_out = !node_is_usable(node)};
    }
    json_decref(switches);
}

static void put_out(struct search_job *search, size_t host)
{
    struct isolate_state *state = search->state;
    state->hosts[host].is_out = true;
    for (size_t i = isolate_state_round_start(state); i < state->sample_count; i++)
        if (state->samples[i].outcome == SAMPLE_PLANNED &&
            sample_has_host(&state->samples[i], host))
            state->samples[i].outcome = SAMPLE_VOID;
}

/* These have their findings already. */
static bool put_out_lost(struct search_job *search)
{
    bool found = false;
    for (size_t i = 0; i < search->state->host_count; i++) {
        if (!search->state->hosts[i].is_out && !node_is_usable(search->nodes[i])) {
            put_out(search, i);
            found = true;
        }
    }
    return found;
}

static bool put_out_frozen(const struct round_driver *driver)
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
        put_out(search, host);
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
    for (size_t i = isolate_state_round_start(state); i < state->sample_count; i++) {
        if (state->samples[i].outcome != SAMPLE_FAILED) {
            free(state->samples[i].cause);
            state->samples[i].cause = NULL;
        }
    }
}

static bool is_named(const struct findings *findings, const char *host)
{
    for (const struct finding *at = findings->items; at < findings->items + findings->count; at++)
        if (at->severity == SEVERITY_ERROR && string_list_contains(&at->hosts, host))
            return true;
    return false;
}

/* What fails on most hosts, or before any rank starts, is not some host's fault. */
static bool put_out_blamed(const struct round_driver *driver, const struct job_outcome *outcome)
{
    struct search_job *search = driver->search;
    AUTO(findings) findings = {0};
    struct index_list blamed = {0};
    job_diagnose(outcome, driver->job.logs, &findings);
    for (size_t i = 0; i < search->state->host_count; i++)
        if (is_named(&findings, search->nodes[i]->host->name))
            index_list_add(&blamed, i);
    bool has_started = outcome->ending == JOB_DAEMON_FAILED;
    for (size_t i = 0; i < outcome->rank_count; i++)
        has_started |= outcome->ranks[i].host != NULL;
    bool found = has_started && blamed.count && blamed.count * 2 <= driver->job.node_count;
    for (size_t i = 0; i < blamed.count && found; i++)
        put_out(search, blamed.items[i]);
    if (!findings_have_error(&findings))
        findings_add(&findings, SEVERITY_ERROR, FINDING_LAUNCH_FAILED, NULL,
                     "take any --stdin out of [mpi] args",
                     "the benchmark ended before it was told to; the logs are in %s",
                     driver->job.logs);
    findings_merge(search->operation->findings, &findings);
    free(blamed.items);
    return found;
}

/* Returns whether another launch would get further. */
static bool launch(struct search_job *search, const char *logs)
{
    struct round_driver driver;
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
        goes_on = put_out_lost(search) || (is_late && put_out_frozen(&driver)) ||
                  (is_late && fail_groups(&driver)) || put_out_blamed(&driver, &outcome);
        forget_failures(search->state);
    }
    console_phase_cancel();
    *search->phase = '\0';
    round_driver_release(&driver);
    return goes_on;
}

/* Hosts that fail are put out, with a finding. It gives up where no host can be blamed. */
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

/* The nodes keep the facts from before, which hold what later steps added to them. */
static void survey_again(const struct search_job *search, struct facts *later)
{
    size_t count = search->state->host_count;
    for (size_t i = 0; i < count; i++) {
        later[i] = search->nodes[i]->facts;
        search->nodes[i]->facts = (struct facts){0};
    }
    survey_hosts(search->operation);
    for (size_t i = 0; i < count; i++) {
        struct facts before = later[i];
        later[i] = search->nodes[i]->facts;
        search->nodes[i]->facts = before;
    }
}

static void store(const struct search_job *search, const struct isolate_summary *summary,
                  json_t *members, const char *command_line)
{
    struct job whole = {search->nodes, search->state->host_count, .logs = search->folder};
    json_t *stored = json_copy(members);
    json_object_set_new(stored, "measurements", json_from_samples(summary));
    struct operation *operation = search->operation;
    AUTO(provenance) from = provenance_of(operation, &whole, command_line, search->is_concluded);
    if (store_isolation(&from, stored, operation->findings))
        console_note(VERBOSITY_NORMAL, "stored in %s", search->folder);
    json_decref(stored);
}

static json_t *summarize(const struct search_job *search, const char *command_line)
{
    struct operation *operation = search->operation;
    size_t count = search->state->host_count;
    AUTO_FREE struct facts *later = xcalloc(count, sizeof(*later));
    if (search->conclusion.suspect_count)
        survey_again(search, later);
    AUTO_FREE struct checked_host *hosts = checked_hosts_of(operation, search->nodes, count);
    struct isolate_summary summary = {.state = search->state,
                                      .conclusion = &search->conclusion,
                                      .backend = search->backend,
                                      .hosts = hosts,
                                      .later_facts = later,
                                      .bus_ids = search->bus_ids};
    isolate_summary_gather(&summary);
    perftest_rails(operation, search->nodes, &summary);
    isolate_summary_add_findings(&summary, operation->findings);
    json_t *members = json_from_isolate_summary(&summary, operation->cluster);
    json_object_set_new(members, "id", json_from_text(path_name(search->folder)));
    json_object_set_new(members, "launches", json_integer((json_int_t)search->launches));
    store(search, &summary, members, command_line);
    isolate_summary_release(&summary);
    for (size_t i = 0; i < count; i++)
        facts_release(&later[i]);
    return members;
}

static bool may_start(struct operation *operation)
{
    size_t count;
    AUTO_FREE struct node **nodes = measurement_nodes(operation->fleet, NULL, &count);
    return measurement_may_start(operation, &(struct job){.nodes = nodes, .node_count = count},
                                 choose_backend(operation->cluster, nodes, count));
}

json_t *isolation_run(struct operation *operation, bool all_pairs, const char *command_line)
{
    if (!may_start(operation))
        return NULL;
    AUTO_FREE char *folder =
        store_new_folder(operation->state, "isolations", "isolate", operation->findings);
    if (!folder)
        return NULL;
    AUTO(isolate_state) state = {.all_pairs = all_pairs};
    AUTO(search_job) search = {operation, .state = &state, .folder = folder};
    enter_hosts(&search);
    run_launches(&search);
    json_t *members = summarize(&search, command_line);
    return members;
}
