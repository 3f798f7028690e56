/* accept: every test in turn, each on all hosts at once, without those that have failed. */
#include <string.h>

#include "../measure/isolate/isolation.h"
#include "../measure/measurement.h"
#include "acceptance.h"
#include "commands/pipeline.h"
#include "common/clock.h"
#include "common/units.h"
#include "deploy/burn.h"
#include "hardware/gpus.h"
#include "model/json.h"
#include "model/wording.h"
#include "report/terminal.h"

/* Of the time under load, where there are GPUs. */
#define BURN_SHARE 0.75

static void acceptance_release(struct acceptance *acceptance)
{
    free(acceptance->folder);
    free(acceptance->standings);
}

static bool has_gpus(const struct fleet *fleet)
{
    FOR_EACH_NODE (node, fleet)
        if (node->facts->has_gpu)
            return true;
    return false;
}

/* The pipeline has deployed, and has applied every rule of `check`. */
static void step_deploy(struct acceptance *acceptance)
{
    struct operation *operation = acceptance->operation;
    size_t count;
    AUTO_FREE struct node **nodes = measurement_nodes(operation->fleet, NULL, &count);
    measurement_may_start(operation, &(struct job){nodes, .node_count = count},
                          has_gpus(operation->fleet) ? BACKEND_NCCL : BACKEND_HOST);
    size_t failed = acceptance_drop_blamed(acceptance, operation->findings);
    acceptance_doubt_unanswered(acceptance, operation->findings);
    step_summarize(acceptance, "%zu of %zu host%s set up and checked", count - failed, count,
                   plural(count));
}

static bool passed_burn_in(const json_t *gpus, const struct node *node)
{
    bool was_loaded = false;
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        const json_t *gpu = json_array_get(gpus, i);
        if (!gpu_is_in_host(gpu, node->host->name))
            continue;
        if (strcmp(member_text(gpu, "verdict"), "pass") != 0)
            return false;
        was_loaded = true;
    }
    return was_loaded;
}

/* A host is kept with all its GPUs. */
static void tell_of_hidden_gpus(struct operation *operation)
{
    FOR_EACH_USABLE (node, operation->fleet) {
        int hidden = gpu_count(node->facts) - gpu_visible_count(node->facts);
        if (hidden)
            findings_add(operation->findings, SEVERITY_UNKNOWN, FINDING_GPU_UNTESTED,
                         node->host->name, "unset it, and accept again",
                         "CUDA_VISIBLE_DEVICES keeps %d of its %d GPUs out of every test", hidden,
                         gpu_count(node->facts));
    }
}

static void step_burn_in(struct acceptance *acceptance)
{
    struct operation *operation = acceptance->operation;
    if (!has_gpus(operation->fleet)) {
        findings_add(operation->findings, SEVERITY_UNKNOWN, FINDING_GPU_UNTESTED, NULL, "",
                     "no host has an NVIDIA GPU, so there was no burn-in, and the network was "
                     "measured from CPU memory through MPI, not NCCL");
        acceptance->invocation->remark = "no GPU was tested";
        step_skip(acceptance, "no host has a GPU");
        return;
    }
    if (acceptance->backend == BACKEND_HOST)
        findings_add(operation->findings, SEVERITY_UNKNOWN, FINDING_GPU_UNTESTED, NULL,
                     "add a [run] without `backend = host`",
                     "NCCL was not tested between GPUs, since every run has the host backend");
    tell_of_hidden_gpus(operation);
    json_t *gpus = burn_in_run(operation, acceptance->burn_seconds);
    json_object_set_new(acceptance->invocation->extra, "gpus", gpus);
    acceptance_drop_blamed(acceptance, operation->findings);
    FOR_EACH_USABLE (node, operation->fleet)
        if (!passed_burn_in(gpus, node))
            acceptance_doubt(acceptance, node);
    size_t passed = 0;
    for (size_t i = 0; i < json_array_size(gpus); i++)
        passed += strcmp(member_text(json_array_get(gpus, i), "verdict"), "pass") == 0;
    step_summarize(acceptance, "%zu of %zu GPU%s passed %g s under load", passed,
                   json_array_size(gpus), plural(json_array_size(gpus)), acceptance->burn_seconds);
}

/* The search counts as suspects the hosts that were out before it began. */
static void forget_earlier_failures(const struct acceptance *acceptance, json_t *isolation)
{
    json_t *suspects = json_object_get(isolation, "suspects");
    FOR_EACH_NODE (node, acceptance->operation->fleet) {
        const struct standing *standing = &acceptance->standings[node->index];
        if (!standing->is_out || standing->step == acceptance->step.name)
            continue;
        for (size_t i = json_array_size(suspects); i-- > 0;)
            if (object_names_host(json_array_get(suspects, i), node->host->name))
                json_array_remove(suspects, i);
    }
}

/* An error also names a bad link's other end, and all of a group that failed once. */
static void follow_search(struct acceptance *acceptance, const json_t *isolation)
{
    const struct findings *findings = acceptance->operation->findings;
    AUTO(string_list) excluded = member_list(isolation, "exclude");
    AUTO(string_list) healthy = member_list(isolation, "good_hosts");
    bool others_passed = excluded.count < fleet_size(acceptance->operation->fleet);
    FOR_EACH_NODE (node, acceptance->operation->fleet) {
        const char *name = node->host->name;
        if (acceptance->standings[node->index].is_out)
            continue;
        if (string_list_contains(&excluded, name))
            acceptance_drop(acceptance, node, others_passed);
        else if (findings_blame(findings, name) && !string_list_contains(&healthy, name))
            acceptance_doubt(acceptance, node);
    }
    acceptance_doubt_unanswered(acceptance, findings);
    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];
        if (finding->id == FINDING_BANDWIDTH_LOW && finding->severity == SEVERITY_ERROR &&
            !finding->hosts.count) {
            acceptance_doubt_all(acceptance);
            acceptance->step.outcome = OUTCOME_FAIL;
        }
    }
}

static void step_isolate(struct acceptance *acceptance)
{
    struct operation *operation = acceptance->operation;
    json_t *isolation = NULL;
    /* It does not start if a host has become busy, or was lost. */
    while (!isolation && fleet_usable_count(operation->fleet) > 1) {
        isolation = isolation_run_within(operation, SEARCH_TOLERANT, acceptance->folder);
        if (!isolation)
            acceptance_drop_blamed(acceptance, operation->findings);
    }
    if (!isolation) {
        FOR_EACH_USABLE (node, operation->fleet)
            if (fleet_size(operation->fleet) > 1)
                findings_add(operation->findings, SEVERITY_UNKNOWN, FINDING_HOSTS_UNCOMPARED,
                             node->host->name, "accept it again with another host",
                             "its network was not tested, since no other host was left");
        step_skip(acceptance, "no two hosts to compare");
        return;
    }
    json_object_set_new(acceptance->invocation->extra, "isolate", isolation);
    acceptance_blame_dead(acceptance);
    if (!fleet_signal(operation->fleet))
        follow_search(acceptance, isolation);
    forget_earlier_failures(acceptance, isolation);
    size_t suspects = json_array_size(json_object_get(isolation, "suspects"));
    step_summarize(acceptance, "%s suspect%s; a healthy pair gets %s",
                   suspects ? figure_text((double)suspects, 0).text : "no", suspects > 1 ? "s" : "",
                   rate_text(member_figure(isolation, "healthy_busbw")).text);
}

static void take_step(struct acceptance *acceptance, const char *name,
                      void (*step)(struct acceptance *), double began)
{
    const struct fleet *fleet = acceptance->operation->fleet;
    const struct step_report *report = &acceptance->step;
    acceptance->step = (struct step_report){.name = name};
    if (step == step_deploy || fleet_usable_count(fleet))
        step(acceptance);
    else
        step_skip(acceptance, fleet_signal(fleet) ? "interrupted" : "no host was left");
    if (fleet_signal(fleet))
        acceptance_doubt_all(acceptance);
    json_array_append_new(member_ensure(acceptance->invocation->extra, "steps", json_array),
                          json_pack("{s:s, s:s, s:f, s:o}", "name", name, "verdict",
                                    report->is_skipped ? "skipped" : outcome_name(report->outcome),
                                    "seconds", round((clock_seconds() - began) * 1e3) / 1e3,
                                    "summary", json_from_text(report->summary)));
    free(report->summary);
}

static void share_time(struct acceptance *acceptance, double seconds)
{
    double usual = BURN_DEFAULT_SECONDS / BURN_SHARE;
    if (has_gpus(acceptance->operation->fleet))
        acceptance->burn_seconds = (seconds > 0 ? seconds : usual) * BURN_SHARE;
    acceptance->soak_seconds =
        seconds > 0 ? seconds - acceptance->burn_seconds : usual - BURN_DEFAULT_SECONDS;
}

int command_accept(struct invocation *invocation, struct error *error)
{
    static const struct {
        const char *name;
        void (*take)(struct acceptance *);
    } steps[] = {{"deploy", step_deploy},   {"burn-in", step_burn_in}, {"alone", step_alone},
                 {"isolate", step_isolate}, {"cluster", step_cluster}, {"soak", step_soak}};
    struct operation *operation = &invocation->operation;
    double seconds = 0;
    if (option_seconds(invocation, OPTION_DURATION, &seconds, error) < 0)
        return -1;
    if (seconds > BURN_MAX_SECONDS)
        return error_set(error, "--duration takes at most %dh", BURN_MAX_SECONDS / 3600);
    double began = clock_seconds();
    operation->wants_whole_hosts = true;
    int result = pipeline_run(invocation, PIPELINE_DEPLOY, error);
    if (result)
        return result;
    AUTO(acceptance) acceptance = {
        invocation,
        operation,
        store_new_folder(operation->state, entry_names[ENTRY_ACCEPTANCE].plural, "accept",
                         operation->findings),
        isolation_backend(operation),
        .standings = xcalloc(fleet_size(operation->fleet), sizeof(struct standing)),
    };
    if (!acceptance.folder)
        return 0;
    share_time(&acceptance, seconds);
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        take_step(&acceptance, steps[i].name, steps[i].take, i ? clock_seconds() : began);
    acceptance_record(&acceptance);
    terminal_acceptance(invocation->extra);
    return 0;
}
