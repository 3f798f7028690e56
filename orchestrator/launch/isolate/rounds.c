/* Launch after launch, and whose fault it was when one ends early. */
#include "rounds.h"

#include <stdlib.h>

#include "../store.h"
#include "report/console.h"
#include "round_driver.h"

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
        findings_add(search->operation->findings, SEVERITY_ERROR, "hang",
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
    struct findings findings = {0};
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
        findings_add(
            &findings, SEVERITY_ERROR, "launch-failed", NULL, "take any --stdin out of [mpi] args",
            "the benchmark ended before it was told to; the logs are in %s", driver->job.logs);
    findings_merge(search->operation->findings, &findings);
    findings_release(&findings);
    free(blamed.items);
    return found;
}

/* Returns whether another launch would get further. */
static bool launch(struct search_job *search, const char *logs)
{
    struct round_driver driver;
    struct job_outcome outcome;
    round_driver_create(&driver, search, logs);
    search->hosts_launched = driver.job.node_count;
    console_phase_begin("launch");
    job_run(search->operation, &driver.job, &outcome);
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
    job_outcome_release(&outcome);
    round_driver_release(&driver);
    return goes_on;
}

void search_job_run(struct search_job *search)
{
    search->bus_ids = xcalloc(search->state->host_count, sizeof(*search->bus_ids));
    for (bool goes_on = true; goes_on && search_job_has_work(search);) {
        char *logs =
            store_launch_folder(search->operation, search->folder, "launch", ++search->launches);
        goes_on = logs && launch(search, logs);
        free(logs);
    }
    if (!search->is_concluded)
        isolate_give_up(search->state, &search->conclusion);
}

void search_job_release(struct search_job *search)
{
    for (size_t i = 0; search->bus_ids && i < search->state->host_count; i++)
        string_list_release(&search->bus_ids[i]);
    free(search->bus_ids);
    conclusion_release(&search->conclusion);
}
