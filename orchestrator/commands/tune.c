#include "base/console.h"
#include "commands/commands.h"
#include "measure/tuning.h"
#include "report/tuning.h"

#define DEFAULT_BUDGET_SECONDS 300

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
    int result = invocation_prepare_measuring(invocation, error);
    if (result == 0 && invocation_all_usable(invocation, "the search") &&
        tuning_search(&invocation->operation, &tuning))
        conclude(invocation, &tuning, &file);
    return result;
}
