#include "measurement.h"

#include <signal.h>
#include <string.h>

#include "checks/checks.h"
#include "checks/expectation.h"
#include "common/files.h"
#include "common/units.h"
#include "logs/nccl_tests.h"
#include "logs/program.h"
#include "logs/run_outcome.h"
#include "plan/bench_command.h"
#include "report/terminal.h"

enum backend measurement_backend(const struct run *run, struct node *const *nodes, size_t count)
{
    if (run->backend != BACKEND_AUTO)
        return run->backend;
    for (size_t i = 0; i < count; i++)
        if (nodes[i]->facts->has_gpu)
            return BACKEND_NCCL;
    return BACKEND_HOST;
}

struct node **measurement_nodes(const struct fleet *fleet, const struct run *run, size_t *count)
{
    struct node **nodes = xcalloc(fleet_size(fleet), sizeof(*nodes));
    *count = 0;
    if (!run || !run->hosts.count) {
        FOR_EACH_NODE (node, fleet)
            nodes[(*count)++] = node;
        return nodes;
    }
    for (size_t i = 0; i < run->hosts.count; i++)
        FOR_EACH_NODE (node, fleet)
            if (strcmp(node->host->name, run->hosts.items[i]) == 0)
                nodes[(*count)++] = node;
    return nodes;
}

/* nccl-bench says what it measures before it begins, and nccl-tests only in its first row. */
static void show_progress(struct measurement *measurement)
{
    const struct result *result = &measurement->result;
    bool has_begun = result->row_count || (result->library && !result->program);
    if (!measurement->shows_table || !has_begun)
        return;
    if (!measurement->has_heading)
        terminal_table_heading(result);
    measurement->has_heading = true;
    while (measurement->shown_rows < result->row_count)
        terminal_table_row(result, measurement->shown_rows++);
}

static void take_record(void *context, UNUSED const struct node *node, const char *line,
                        size_t size)
{
    struct measurement *measurement = context;
    result_add_record(&measurement->result, line, size);
    show_progress(measurement);
}

static void take_table(void *context, const struct node *node, int fd, const char *lines,
                       size_t size)
{
    struct measurement *measurement = context;
    job_echo(NULL, node, fd, lines, size);
    program_take_output(measurement->program, node->host->name, lines, size);
    show_progress(measurement);
}

static void add_variables(void *context, const struct node *node, struct environment *environment)
{
    const struct measurement *measurement = context;
    const struct environment *variables = measurement->variables;
    /* nccl-tests gives each process under one host name the next GPU; lab hosts may share both. */
    if (measurement->program && measurement->is_in_lab && job_slots(&measurement->job, node) == 1)
        environment_add(environment, ENV_DEFAULT, "NCCL_TESTS_DEVICE", "0");
    for (size_t i = 0; variables && i < variables->count; i++)
        environment_add(environment, variables->steps[i].action, variables->steps[i].name,
                        variables->steps[i].value);
}

static bool gpus_suffice(const struct operation *operation, struct measurement *measurement)
{
    const struct job *job = &measurement->job;
    enum severity severity = operation->force ? SEVERITY_WARNING : SEVERITY_ERROR;
    bool suffice = true;
    for (size_t i = 0; i < job->node_count; i++) {
        const struct node *node = job->nodes[i];
        int needed = run_gpus(job->run, node);
        suffice &= node->facts->has_gpu && needed <= node->facts->usable_gpus;
        if (!node->facts->has_gpu)
            findings_add(&measurement->findings, severity, FINDING_GPU_MISSING, node->host->name,
                         job->run->program
                             ? "leave it out with --exclude"
                             : "leave it out with --exclude, or set backend = host in the [run]",
                         "no NVIDIA GPU is on its PCI bus");
        else if (needed > node->facts->usable_gpus)
            findings_add(&measurement->findings, severity, FINDING_GPU_COUNT, node->host->name,
                         job->run->program
                             ? "lower `slots`, or -g and -t, or look at CUDA_VISIBLE_DEVICES"
                             : "lower `slots` or `gpus_per_rank`, or look at CUDA_VISIBLE_DEVICES",
                         "the run needs %d GPU%s there, and %d can be used", needed,
                         plural((uint64_t)needed), node->facts->usable_gpus);
    }
    return suffice || operation->force;
}

static void describe(const struct job *job, enum backend backend, struct result *result)
{
    const struct run *run = job->run;
    result->id = xstrdup(path_name(job->logs));
    result->collective = run->collective;
    result->datatype = run->datatype;
    result->reduction = run->reduction;
    result->backend = run->program ? BACKEND_NCCL : backend;
    result->expected_ranks =
        job_process_count(job) * (result->backend == BACKEND_NCCL ? run->gpus_per_rank : 1);
    for (size_t i = 0; i < job->node_count; i++)
        string_list_add(&result->hosts, job->nodes[i]->host->name);
    if (run->program) {
        result->program = xstrdup(run->program);
        result->has_own_names = true;
        result_name_after_program(result, run->program);
    }
}

static void prepare_job(struct measurement *measurement, enum backend backend)
{
    struct job *job = &measurement->job;
    const struct run *run = job->run;
    job->under_prefix = !run->program || *run->program != '/';
    job->keeps_nccl_log = true;
    job->timeout_seconds = run->timeout_seconds;
    job->variables = add_variables;
    job->context = measurement;
    if (run->program) {
        string_list_addf(&job->words, "%s%s", job->under_prefix ? "artifacts/" : "", run->program);
        string_list_extend(&job->words, &run->args);
        job->output = take_table;
    } else {
        bench_command(run, backend, &job->words);
        if (measurement->is_rough && backend == BACKEND_HOST)
            string_list_add(&job->words, "--rough");
        job->uses_no_devices = backend == BACKEND_HOST;
        job->output = job_echo;
        job->record = take_record;
    }
}

void measurement_start(struct operation *operation, struct measurement *measurement,
                       enum backend backend)
{
    const struct job *job = &measurement->job;
    struct result *result = &measurement->result;
    measurement->is_in_lab = operation->cluster->is_lab;
    describe(job, backend, result);
    prepare_job(measurement, backend);
    /* Where no host has a GPU, a program is left to say for itself whether it needs one. */
    if (backend == BACKEND_NCCL && !gpus_suffice(operation, measurement))
        return;

    if (job->run->program)
        measurement->program = program_create(job->run, job->logs, result);
    measurement->handle = job_start(operation->cluster, job, operation->findings);
}

void measurement_finish(struct measurement *measurement)
{
    const struct job *job = &measurement->job;
    struct result *result = &measurement->result;
    struct job_handle *handle = TAKE(measurement->handle);
    if (!handle)
        return;
    struct fleet *fleet = job->nodes[0]->fleet;
    fleet_hold_signals(fleet);
    enum job_ending ending = job_wait(handle);
    if (ending == JOB_TIMED_OUT || (ending == JOB_CUT_SHORT && fleet_held_signal(fleet) == SIGINT))
        job_snapshot(handle);
    fleet_release_signals(fleet);
    AUTO(job_outcome) outcome = job_stop(handle);
    if (!measurement->program ||
        program_finish(TAKE(measurement->program), &outcome, &measurement->findings))
        result_conclude(result, &outcome, job->run->min_busbw, job->logs, &measurement->findings);
    show_progress(measurement);
}

void measurement_execute(struct operation *operation, struct measurement *measurement,
                         enum backend backend)
{
    measurement_start(operation, measurement, backend);
    measurement_finish(measurement);
}

void measurement_check(const struct operation *operation, struct measurement *measurement)
{
    const struct job *job = &measurement->job;
    AUTO_FREE struct checked_host *hosts = checked_hosts_of(job->nodes, job->node_count);
    expectation_check(&(struct check){operation->cluster, hosts, job->node_count,
                                      .findings = &measurement->findings},
                      &measurement->result);
    measurement->result.passed &= !findings_have_error(&measurement->findings);
}

void measurement_release(struct measurement *measurement)
{
    result_release(&measurement->result);
    findings_release(&measurement->findings);
    string_list_release(&measurement->job.words);
}

struct checked_host *checked_hosts_of(struct node *const *nodes, size_t count)
{
    struct checked_host *hosts = xcalloc(count, sizeof(*hosts));
    for (size_t i = 0; i < count; i++)
        hosts[i] = node_checked(nodes[i]);
    return hosts;
}

struct provenance provenance_of(const struct operation *operation, const struct job *job,
                                const char *command_line, bool is_complete)
{
    struct measured_host *hosts = xcalloc(job->node_count, sizeof(*hosts));
    for (size_t i = 0; i < job->node_count; i++)
        hosts[i] = (struct measured_host){node_planned(job->nodes[i]), job->nodes[i]->planned};
    return (struct provenance){.state = operation->state,
                               .cluster = operation->cluster,
                               .command_line = command_line,
                               .folder = job->logs,
                               .run = job->run,
                               .hosts = hosts,
                               .host_count = job->node_count,
                               .was_interrupted = fleet_signal(operation->fleet) && !is_complete};
}

static int gpus_needed(const struct cluster *cluster, const struct run *run,
                       const struct node *node)
{
    int most = run_gpus(run, node);
    for (size_t i = 0; i < cluster->run_count && !run; i++)
        if (run_gpus(&cluster->runs[i], node) > most)
            most = run_gpus(&cluster->runs[i], node);
    return most;
}

/* A measurement beside a job slows the job, and its figures say nothing of the cluster. */
struct busy_hosts measurement_find_busy(struct operation *operation, const struct job *job,
                                        enum backend backend)
{
    struct busy_hosts busy = running_jobs_find(operation, job->nodes, job->node_count, NULL);
    if (backend != BACKEND_NCCL)
        return busy;
    AUTO_FREE struct checked_host *hosts = checked_hosts_of(job->nodes, job->node_count);
    struct check check = {operation->cluster, hosts, job->node_count, .findings = &busy.findings};
    for (size_t i = 0; i < job->node_count; i++) {
        const struct node *node = job->nodes[i];
        if (node_is_usable(node) && !busy.with[node->index] &&
            !check_gpus_are_free(&check, i, job->without_run_variables ? NULL : job->run,
                                 gpus_needed(operation->cluster, job->run, node)))
            busy.with[node->index] = BUSY_WITH_GPU_WORK;
    }
    return busy;
}

bool measurement_may_start(struct operation *operation, const struct job *job, enum backend backend)
{
    size_t usable = fleet_usable_count(operation->fleet);
    AUTO(busy_hosts) busy = measurement_find_busy(operation, job, backend);
    /* A deploy's checks have warned of the same GPUs. */
    FOR_EACH_NODE (node, operation->fleet)
        if (busy.with[node->index] == BUSY_WITH_GPU_WORK)
            findings_withdraw(operation->findings, FINDING_GPU_BUSY, node->host->name);
    return busy_hosts_allow(operation, &busy) && fleet_usable_count(operation->fleet) == usable;
}
