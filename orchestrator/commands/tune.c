/* tune: launches the trials that the planner asks for. */
#include "base/console.h"
#include "commands/pipeline.h"
#include "common/clock.h"
#include "common/text.h"
#include "measure/measurement.h"
#include "plan/bench_command.h"
#include "report/tuning.h"
#include "store/log_folder.h"

enum {
    DEFAULT_BUDGET_SECONDS = 300,
};

struct search {
    struct operation *operation;
    struct tuning *tuning;
    struct node **nodes;
    struct check check; /* of those */
    double last_end;    /* of a trial, so that all the time between them counts */
};

/* It borrows `args`, which it fills. */
static struct run trial_run(const struct tuning *tuning, struct string_list *args)
{
    struct run run = *tuning->run;
    run.check = true;
    run.min_busbw = 0;
    run.timeout_seconds = tuning_time_limit(tuning);
    string_list_extend(args, &tuning->run->args);
    if (run.program && !tuning->run->check)
        text_split("-c 1", " ", args); /* the last one counts */
    run.args = *args;
    /* An open-ended sweep stops by the clock, so faster settings would reach other sizes. */
    if (!run.program && !run.max_bytes && tuning->first.row_count) {
        uint64_t last = tuning->first.rows[tuning->first.row_count - 1].bytes;
        run.factor = bench_factor(tuning->run);
        run.max_bytes = last + last / 2; /* a row's size is rounded down to suit the ranks */
    }
    return run;
}

static struct environment variables_of(const struct tuning *tuning)
{
    struct environment variables = {0};
    for (size_t i = 0; i < TUNE_VARIABLE_COUNT; i++) {
        const char *chosen = tuning->plan.choice.values[i];
        const char *value = chosen ? tune_assignment(&tuning->problem, i, chosen) : NULL;
        if (chosen)
            environment_add(&variables, value ? ENV_SET_TEXT : ENV_UNSET, tune_variables[i],
                            value ? value : "");
    }
    return variables;
}

/* Returns false if the search cannot go on. */
static bool run_trial(struct search *search)
{
    struct tuning *tuning = search->tuning;
    size_t count = search->check.host_count;
    AUTO_FREE char *logs =
        store_launch_folder(tuning->logs, "", tuning->trial_count + 1, search->operation->findings);
    if (!logs)
        return false;
    AUTO(string_list) args = {0};
    struct run run = trial_run(tuning, &args);
    AUTO(environment) variables = variables_of(tuning);
    AUTO(measurement) measurement = {.job = {search->nodes, count, &run, .logs = logs}};
    measurement.result.name = xstrdup(run.name);
    measurement.variables = &variables;
    measurement_execute(search->operation, &measurement, BACKEND_NCCL);
    double seconds = clock_seconds() - search->last_end;
    search->last_end += seconds;
    tuning_take(tuning, &search->check, &measurement.result, &measurement.findings, seconds);

    for (size_t i = 0; i < count; i++)
        if (!node_is_usable(search->nodes[i]))
            return false;
    return true;
}

static void show_trial(const struct tuning *tuning)
{
    static const char *const failures[] = {
        [TUNE_CRASHED] = "failed", [TUNE_TIMED_OUT] = "too long", [TUNE_WRONG] = "wrong"};
    const struct tune_trial *trial = &tuning->trials[tuning->trial_count - 1];
    struct gain_text gain = gain_to_text(tuning->plan.latest_gain);
    AUTO_FREE char *settings = tune_choice_text(&trial->choice);
    console_phase_end("%8s  %s",
                      trial->outcome != TUNE_MEASURED ? failures[trial->outcome]
                      : tuning->trial_count == 1      ? ""
                                                      : gain.text,
                      settings);
}

static bool run_trials(struct search *search, int gpus)
{
    static const char *const stages[] = {
        [TUNE_NOISE] = "noise", [TUNE_SEARCH] = "search", [TUNE_CONFIRM] = "confirm"};
    struct tuning *tuning = search->tuning;
    const struct run *run = tuning->run;
    struct operation *operation = search->operation;
    AUTO(log_folder) logs = log_folder_create(operation->state, "tune", operation->findings);
    if (!logs.path)
        return false;
    tuning->logs = xstrdup(logs.path);
    console_note(VERBOSITY_NORMAL, "tuning run %s%s%s, for at most %g s", run->name,
                 run->each_host ? " on " : "", run->each_host ? search->nodes[0]->host->name : "",
                 tuning->budget_seconds);
    search->last_end = clock_seconds();
    tuning_begin(tuning, &search->check, gpus);
    while (tuning->plan.stage != TUNE_DONE) {
        console_phase_begin(stages[tuning->plan.stage]);
        if (!run_trial(search)) {
            console_phase_cancel();
            return false;
        }
        show_trial(tuning);
    }
    return true;
}

static int most_gpus(const struct run *run, struct node *const *nodes, size_t count)
{
    int most = 0;
    for (size_t i = 0; i < count; i++) {
        int gpus = run_gpus(run, nodes[i]);
        most = gpus > most ? gpus : most;
    }
    return most;
}

/* Returns false, with a finding, if no verdict was reached. */
static bool tuning_search(struct operation *operation, struct tuning *tuning)
{
    const struct run *run = tuning->run;
    size_t count;
    AUTO_FREE struct node **nodes = measurement_nodes(operation->fleet, run, &count);
    if (run->each_host && count)
        count = 1;
    AUTO_FREE struct checked_host *hosts = checked_hosts_of(nodes, count);
    struct search search = {
        operation, tuning, nodes,
        .check = {operation->cluster, hosts, count, .findings = operation->findings}};
    int gpus = most_gpus(run, nodes, count);
    bool has_verdict = count > 0;
    if (!count)
        findings_add(operation->findings, SEVERITY_ERROR, FINDING_RUN_SKIPPED, NULL,
                     "select a host that it uses", "--limit or --exclude leaves run %s no host",
                     run->name);
    else if (measurement_backend(run, nodes, count) == BACKEND_HOST)
        tuning->plan.verdict = TUNE_HOST_BACKEND;
    else if (count == 1 && gpus == 1)
        tuning->plan.verdict = TUNE_ONE_GPU;
    else
        has_verdict = measurement_may_start(operation, &(struct job){nodes, count, .run = run},
                                            BACKEND_NCCL) &&
                      run_trials(&search, gpus);
    return has_verdict;
}

/* Without a name, the first that may use NCCL. */
static const struct run *choose_run(const struct invocation *invocation, struct error *error)
{
    const struct cluster *cluster = invocation->cluster;
    const struct string_list *names = &invocation->options.operands;
    if (names->count > 1) {
        error_format(error, "tune takes one run at a time; name only one");
        return NULL;
    }
    if (names->count)
        return cluster_find_run(cluster, names->items[0], error);
    for (size_t i = 0; i < cluster->run_count; i++)
        if (cluster->runs[i].backend != BACKEND_HOST)
            return &cluster->runs[i];
    return &cluster->runs[0];
}

/* `file` is what the cluster file held, with --write. */
static void conclude(struct invocation *invocation, struct tuning *tuning,
                     const struct buffer *file)
{
    const char *path = invocation->cluster->path;
    bool writes = option(invocation, OPTION_WRITE);
    bool has_changes = tuning->edit.change_count;
    if (writes && has_changes) {
        struct error error;
        tuning->was_written = env_edit_write(&tuning->edit, file, &error) == 0;
        if (!tuning->was_written)
            findings_add(&invocation->findings, SEVERITY_ERROR, FINDING_TUNE_NOT_WRITTEN, NULL,
                         "put the printed block in by hand", "%s", error.text);
    }
    tuning_print(tuning);
    tuning_add_findings(tuning, &invocation->findings);
    json_object_set_new(invocation->extra, "tune", json_from_tuning(tuning));
    if (tuning->was_written)
        console_note(
            VERBOSITY_NORMAL,
            "added this to %s; only run %s gets it, so copy to [env] what your own jobs should get",
            path, tuning->run->name);
    else if (writes && !has_changes)
        console_note(VERBOSITY_NORMAL, "%s is unchanged", path);
    else if (!writes && has_changes)
        console_note(VERBOSITY_NORMAL, "add this at the end of %s, or use --write", path);
}

int command_tune(struct invocation *invocation, struct error *error)
{
    AUTO(tuning) tuning = {choose_run(invocation, error), .budget_seconds = DEFAULT_BUDGET_SECONDS};
    if (!tuning.run || option_seconds(invocation, OPTION_BUDGET, &tuning.budget_seconds, error) < 0)
        return -1;
    AUTO(buffer) file = {0};
    if (tuning.run->backend == BACKEND_HOST) {
        tuning.plan.verdict = TUNE_HOST_BACKEND;
        conclude(invocation, &tuning, &file);
        return 0;
    }
    if (option(invocation, OPTION_WRITE) && env_edit_read(invocation->cluster, &file, error) < 0)
        return error_set(error, "%s; leave out --write, and paste the block", error->text);
    int result = pipeline_run(invocation, PIPELINE_MEASURE, error);
    if (result == 0 && invocation_all_usable(invocation, "the search") &&
        tuning_search(&invocation->operation, &tuning))
        conclude(invocation, &tuning, &file);
    return result;
}
