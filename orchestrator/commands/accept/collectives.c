/* The steps that run collectives: each host alone, the file's runs, and the soak. */
#include <string.h>

#include "../measure/measurement.h"
#include "acceptance.h"
#include "analysis/soak.h"
#include "base/console.h"
#include "common/clock.h"
#include "common/units.h"
#include "model/members.h"
#include "model/wording.h"

#define SOAK_CALL_SECONDS 0.05
#define UNSTEADY_SHARE 0.5

enum {
    OWN_RUN_SECONDS = 120,
    SOAK_REPEATS = 5,
    FIRST_REPEAT_SECONDS = 2, /* by an estimate; all hosts together may be far slower than a pair */
    LONGEST_REPEAT_SECONDS = 300,
    MOST_ITERATIONS = 1000000,
    SMALL_BYTES = 64 << 10,
};

static char alone_name[] = ALONE_RUN;
static char soak_name[] = SOAK_RUN;

/* A checked all_reduce on the GPUs that the file's first run takes. */
static struct run own_run(const struct acceptance *acceptance, char *name)
{
    const struct run *first = acceptance->operation->cluster->runs;
    return (struct run){.name = name,
                        .collective = COLLECTIVE_ALL_REDUCE,
                        .datatype = DATATYPE_FLOAT,
                        .reduction = REDUCTION_SUM,
                        .backend = acceptance->backend,
                        .warmup = 1,
                        .check = true,
                        .gpus_per_rank = first->program ? 1 : first->gpus_per_rank,
                        .timeout_seconds =
                            OWN_RUN_SECONDS + (double)fleet_size(acceptance->operation->fleet)};
}

static struct node **usable_nodes(const struct fleet *fleet, const struct run *run, size_t *count)
{
    size_t all;
    struct node **nodes = measurement_nodes(fleet, run, &all);
    *count = 0;
    for (size_t i = 0; i < all; i++)
        if (node_is_usable(nodes[i]))
            nodes[(*count)++] = nodes[i];
    return nodes;
}

static void start(struct acceptance *acceptance, struct measurement *measurement,
                  const struct run *run, enum backend backend)
{
    struct operation *operation = acceptance->operation;
    measurement->job.run = run;
    measurement->job.without_run_variables = run->name == alone_name || run->name == soak_name;
    measurement->result.name = xstrdup(run->name);
    if (measurement->job.logs)
        measurement_start(operation, measurement, backend);
}

static bool lost_a_host(const struct job *job)
{
    for (size_t i = 0; i < job->node_count; i++)
        if (!node_is_usable(job->nodes[i]))
            return true;
    return false;
}

static bool has_dead_host(const struct job *job)
{
    for (size_t i = 0; i < job->node_count; i++)
        if (job->nodes[i]->has_died)
            return true;
    return false;
}

/* Keeps the result, and adds what it found to `found`. */
static void finish(struct acceptance *acceptance, struct measurement *measurement,
                   struct findings *found)
{
    struct results *results = &acceptance->invocation->results;
    const struct job *job = &measurement->job;
    if (!job->logs)
        return;
    measurement_finish(measurement);
    measurement_check(acceptance->operation, measurement);
    for (size_t i = 0; i < measurement->findings.count && job->node_count == 1; i++)
        if (!measurement->findings.items[i].hosts.count)
            finding_add_host(&measurement->findings.items[i], job->nodes[0]->host->name);
    /* What the others say of a lost host is no fault of theirs. */
    if (measurement->result.complete || !lost_a_host(job))
        findings_merge(found, &measurement->findings);
    if (!measurement->result.complete && lost_a_host(job)) {
        acceptance_blame_dead(acceptance);
        measurement->result.was_cut_short = !has_dead_host(job);
    }
    *APPEND(results->items, results->count) = TAKE(measurement->result);
}

/* One job on these hosts, or with `each_host` one on each of them, all at once. */
static struct findings launch(struct acceptance *acceptance, const struct run *run,
                              struct node **nodes, size_t count)
{
    struct operation *operation = acceptance->operation;
    enum backend backend = measurement_backend(run, nodes, count);
    size_t jobs = run->each_host ? count : 1;
    AUTO_FREE struct measurement *measurements = xcalloc(jobs, sizeof(*measurements));
    AUTO_FREE char **folders = xcalloc(jobs, sizeof(*folders));
    AUTO_FREE char *stem = xformat("%s-", run->name);
    struct findings found = {0};
    for (size_t i = 0; i < jobs; i++) {
        folders[i] = store_launch_folder(acceptance->folder, stem, ++acceptance->launches, &found);
        measurements[i].job = (struct job){nodes + i, count / jobs, .logs = folders[i]};
        start(acceptance, &measurements[i], run, backend);
    }
    for (size_t i = 0; i < jobs; i++) {
        finish(acceptance, &measurements[i], &found);
        measurement_release(&measurements[i]);
        free(folders[i]);
    }
    size_t known = operation->findings->count;
    findings_merge(operation->findings, &found);
    if (run->name == soak_name)
        soak_thin_findings(operation->findings, known);
    return found;
}

static size_t count_blamed(const struct findings *findings, struct node *const *nodes, size_t count)
{
    size_t blamed = 0;
    for (size_t i = 0; i < count; i++)
        blamed += findings_blame(findings, nodes[i]->host->name);
    return blamed;
}

enum attempt {
    ATTEMPT_PASSED,
    ATTEMPT_LOST_HOSTS, /* and the others may pass without them */
    ATTEMPT_OVER,
};

/* In a joint job, what fails on most hosts is the fault of none in particular. */
static enum attempt attempt(struct acceptance *acceptance, const struct run *run)
{
    size_t count;
    AUTO_FREE struct node **nodes = usable_nodes(acceptance->operation->fleet, run, &count);
    if (!count)
        return ATTEMPT_OVER;
    AUTO(findings) found = launch(acceptance, run, nodes, count);
    size_t blamed = count_blamed(&found, nodes, count);
    bool is_explained = run->each_host || count == 1 ? blamed > 0 : blamed && blamed * 2 <= count;
    acceptance_blame_dead(acceptance);
    acceptance_drop_blamed_among(acceptance, is_explained ? &found : &(struct findings){0}, nodes,
                                 count);
    if (findings_have_error(&found) && !is_explained) {
        for (size_t i = 0; i < count; i++)
            acceptance_doubt(acceptance, nodes[i]);
        acceptance->step.outcome = OUTCOME_FAIL;
        acceptance->has_unexplained_failure = true;
        return ATTEMPT_OVER;
    }
    return !run->each_host && lost_a_host(&(struct job){nodes, .node_count = count})
               ? ATTEMPT_LOST_HOSTS
               : ATTEMPT_PASSED;
}

static const struct result *last_result(const struct acceptance *acceptance)
{
    const struct results *results = &acceptance->invocation->results;
    return results->count ? &results->items[results->count - 1] : NULL;
}

static double peak_of(const struct result *result)
{
    return result->complete && result->ranks > 1 ? result_peak(result)->out_of_place.busbw : NAN;
}

static int most_gpus(const struct acceptance *acceptance, const struct run *run)
{
    int most = 0;
    FOR_EACH_USABLE (node, acceptance->operation->fleet)
        if (acceptance->backend == BACKEND_NCCL && run_gpus(run, node) > most)
            most = run_gpus(run, node);
    return most;
}

/* With one GPU or none it moves nothing, but shows which hosts cannot start a job at all. */
void step_alone(struct acceptance *acceptance)
{
    const struct results *results = &acceptance->invocation->results;
    struct run run = own_run(acceptance, alone_name);
    bool has_links = most_gpus(acceptance, &run) > 1;
    run.each_host = true;
    run.min_bytes = has_links ? 1 << 20 : SMALL_BYTES;
    run.max_bytes = has_links ? 0 : SMALL_BYTES;
    run.iterations = has_links ? 0 : 1;
    run.factor = 4;
    console_phase_begin("alone");
    attempt(acceptance, &run);
    size_t passed = 0;
    double lowest = NAN;
    for (size_t i = 0; i < results->count; i++) {
        passed += results->items[i].passed;
        lowest = fmin(lowest, has_links ? peak_of(&results->items[i]) : NAN);
    }
    step_summarize(acceptance, "%zu of %zu host%s passed an all_reduce%s%s", passed, results->count,
                   plural(results->count), isnan(lowest) ? "" : "; the slowest got ",
                   isnan(lowest) ? "" : rate_text(lowest).text);
    console_phase_end("%s", acceptance->step.summary);
}

void step_cluster(struct acceptance *acceptance)
{
    const struct cluster *cluster = acceptance->operation->cluster;
    AUTO(string_list) outcomes = {0};
    for (const struct run *run = cluster->runs; run < cluster->runs + cluster->run_count; run++) {
        size_t known = acceptance->invocation->results.count;
        console_phase_begin("run");
        while (attempt(acceptance, run) == ATTEMPT_LOST_HOSTS)
            continue;
        const struct result *result = last_result(acceptance);
        size_t made = acceptance->invocation->results.count - known;
        if (!made)
            continue;
        AUTO_FREE char *outcome = describe_outcome(result);
        size_t hosts = run->each_host ? made : result->hosts.count;
        if (run->each_host)
            string_list_addf(&outcomes, "%s on each of %zu host%s", run->name, hosts,
                             plural(hosts));
        else
            string_list_addf(&outcomes, "%s on %zu host%s: %s", run->name, hosts, plural(hosts),
                             outcome);
        console_phase_end("%s", outcomes.items[outcomes.count - 1]);
    }
    console_phase_cancel();
    AUTO_FREE char *summary = string_list_join(&outcomes, "; ");
    if (outcomes.count)
        step_summarize(acceptance, "%s", summary);
    else
        step_skip(acceptance, "no run has a host that is left");
}

/* The best that these hosts have done together or in pairs, in bytes a second. */
static double known_rate(const struct acceptance *acceptance)
{
    const struct results *results = &acceptance->invocation->results;
    size_t hosts = fleet_usable_count(acceptance->operation->fleet);
    double rate =
        member_figure(json_object_get(acceptance->invocation->extra, "isolate"), "healthy_busbw");
    for (size_t i = 0; i < results->count; i++)
        if (results->items[i].hosts.count == hosts &&
            results->items[i].backend == acceptance->backend)
            rate = fmax(rate, peak_of(&results->items[i]));
    return fmax(rate * 1e9, SMALL_BYTES);
}

/* Large enough to load the links, and small enough for many calls. */
static uint64_t soak_bytes(enum backend backend, double rate)
{
    uint64_t most = backend == BACKEND_NCCL ? UINT64_C(4) << 30 : 16 << 20;
    uint64_t bytes = SMALL_BYTES;
    while (bytes < most && 2 * (double)bytes <= rate * SOAK_CALL_SECONDS)
        bytes *= 2;
    return bytes;
}

/* Only a failure and the last repeat are kept; the percentiles have the rest. */
static void drop_earlier_repeat(struct results *results, size_t first)
{
    if (results->count < first + 2 || !results->items[results->count - 2].passed)
        return;
    result_release(&results->items[results->count - 2]);
    results->items[results->count - 2] = results->items[results->count - 1];
    results->count--;
}

static void report_soak(struct acceptance *acceptance, const struct soak *soak)
{
    json_t *all = soak_to_json(soak);
    const json_t *series = json_array_get(all, soak->count - 1);
    const json_t *peak = json_object_get(series, "peak_busbw");
    AUTO_FREE char *outcome = describe_soak(series);
    json_object_set_new(acceptance->invocation->extra, "soak", all);
    step_summarize(acceptance, "%s", outcome);
    console_phase_end("%s", outcome);
    if (member_figure(peak, "min") < UNSTEADY_SHARE * member_figure(peak, "p50"))
        findings_add(acceptance->operation->findings, SEVERITY_WARNING, FINDING_SOAK_UNSTEADY, NULL,
                     "look for other traffic, or a link that stalls; accept again with a longer "
                     "--duration",
                     "a repeat of the soak got %s, where the median is %s",
                     rate_text(member_figure(peak, "min")).text,
                     rate_text(member_figure(peak, "p50")).text);
}

static bool has_links_to_load(const struct acceptance *acceptance, const struct run *run)
{
    return fleet_usable_count(acceptance->operation->fleet) > 1 || most_gpus(acceptance, run) > 1;
}

static void repeat_until(struct acceptance *acceptance, struct run *run, double end,
                         struct soak *soak)
{
    struct results *results = &acceptance->invocation->results;
    size_t first = results->count;
    double rate = known_rate(acceptance);
    run->min_bytes = run->max_bytes = soak_bytes(acceptance->backend, rate);
    double call_seconds = 2 * (double)run->max_bytes / rate;
    double longest = fmin(acceptance->soak_seconds / SOAK_REPEATS, LONGEST_REPEAT_SECONDS);
    run->timeout_seconds += 4 * longest;
    double seconds = fmin(longest, FIRST_REPEAT_SECONDS);
    enum attempt last;
    do {
        /* Each iteration is a call out of place and one in place. */
        double calls = fmin(seconds, end - clock_seconds()) / call_seconds;
        run->iterations = (int)fmin(fmax(calls / 2, 1), MOST_ITERATIONS);
        size_t known = results->count;
        last = attempt(acceptance, run);
        const struct result *result = last_result(acceptance);
        if (results->count == known)
            return;
        if (result->was_cut_short)
            continue;
        soak_add(soak, result);
        if (result->complete) {
            call_seconds = fmax(result->rows->out_of_place.time_us, 1) / 1e6;
            seconds = longest;
        }
        drop_earlier_repeat(results, first);
    } while (has_links_to_load(acceptance, run) &&
             (last == ATTEMPT_LOST_HOSTS || (last == ATTEMPT_PASSED && clock_seconds() < end)));
}

void step_soak(struct acceptance *acceptance)
{
    struct run run = own_run(acceptance, soak_name);
    if (acceptance->has_unexplained_failure) {
        step_skip(acceptance, "a run has failed, and no host could be blamed");
        acceptance_doubt_all(acceptance);
        return;
    }
    if (!has_links_to_load(acceptance, &run)) {
        step_skip(acceptance, "one host without several GPUs has no link to load");
        return;
    }
    AUTO(soak) soak = {0};
    console_phase_begin("soak");
    repeat_until(acceptance, &run, clock_seconds() + acceptance->soak_seconds, &soak);
    step_summarize(acceptance, "no repeat finished");
    if (soak.count)
        report_soak(acceptance, &soak);
    console_phase_cancel();
}
