#include "store.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/files.h"
#include "common/secrets.h"
#include "common/sha256.h"
#include "model/json.h"
#include "store_facts.h"

enum {
    WORTH_LINKING = 64 * 1024,
};

/* What the results of one command share. A process does one command. */
static struct {
    json_t *id;           /* of the first result */
    json_t *checks;       /* the findings from before the runs */
    enum outcome outcome; /* of those */
    json_t *facts_paths;  /* by digest */
} batch;

static bool succeeded(const struct operation *operation, int status, const struct error *error)
{
    if (status < 0)
        state_report_unwritable(operation->findings, SEVERITY_ERROR, error->text);
    return status == 0;
}

char *store_new_folder(const struct operation *operation, const char *kind, const char *name)
{
    struct error error;
    char *folder = state_new_folder(operation->state, kind, name, &error);
    succeeded(operation, folder ? 0 : -1, &error);
    return folder;
}

char *store_launch_folder(const struct operation *operation, const char *parent, const char *stem,
                          size_t number)
{
    struct error error;
    char *folder = xformat("%s/%s%zu", parent, stem, number);
    if (succeeded(operation, folder_make(folder, 0700, &error), &error))
        return folder;
    free(folder);
    return NULL;
}

static int store_commands(const struct operation *operation, const struct job *job,
                          const char *command_line, struct error *error)
{
    const struct cluster *cluster = operation->cluster;
    struct buffer commands = {0};
    char *mpirun = job_command_line(operation, job);
    char *by_hand = job_can_start_by_hand(cluster) ? job_by_hand(operation, job) : NULL;
    buffer_printf(
        &commands,
        "# On the controller:\n%s\n\n# Which ran %son %s, with a hostfile and the agent as "
        "its rsh and around each rank:\n%s\n",
        command_line, cluster->container.image ? "in the container " : "",
        job->nodes[0]->host->name, mpirun);
    if (by_hand)
        buffer_printf(&commands, "\n# The same by hand there:\n%s\n", by_hand);
    char *masked = secret_withhold_command(commands.data);
    char *path = xformat("%s/command.txt", job->logs);
    int status = file_replace(path, masked, strlen(masked), 0600, error);
    free(path);
    free(masked);
    buffer_release(&commands);
    free(mpirun);
    free(by_hand);
    return status;
}

static void begin_batch(const struct operation *operation, const struct result *first)
{
    batch.id = json_from_text(first->id);
    batch.checks = json_without_secrets(json_from_findings(operation->findings));
    batch.outcome = verdict_of(operation->findings, NULL, 0).outcome;
    batch.facts_paths = json_object();
}

/* A soak would fill the disk with copies of a large cluster's facts, so equal ones are linked. */
static int store_facts(const struct operation *operation, const struct job *job,
                       struct error *error)
{
    json_t *facts = store_describe_hosts(operation, job->nodes, job->node_count, job->run);
    char *text = json_to_text(facts);
    size_t size = strlen(text);
    struct digest digest = sha256_of(text, size);
    struct digest_text key = digest_to_text(&digest);
    const char *equal = json_string_value(json_object_get(batch.facts_paths, key.hex));
    char *path = xformat("%s/facts.json", job->logs);
    int status = equal && link(equal, path) == 0 ? 0 : file_replace(path, text, size, 0600, error);
    if (status == 0 && batch.id && size >= WORTH_LINKING)
        json_object_set_new(batch.facts_paths, key.hex, json_string_nocheck(path));
    free(path);
    free(text);
    json_decref(facts);
    return status;
}

static json_t *envelope(const struct operation *operation, const char *command_line,
                        bool is_complete, enum outcome outcome, const struct findings *findings)
{
    json_t *object = json_pack("{s:i, s:s, s:o, s:o, s:o, s:o}", "format", JSON_FORMAT, "version",
                               PROJECT_VERSION, "time", json_time_now(), "cluster",
                               json_from_text(operation->cluster->name), "command_line",
                               json_masked_text("", command_line), "findings",
                               json_without_secrets(json_from_findings(findings)));
    bool was_interrupted = fleet_signal(operation->fleet) && !is_complete;
    json_set_verdict(object, was_interrupted ? OUTCOME_INTERRUPTED : outcome);
    if (was_interrupted)
        json_object_set_new(object, "interrupted", json_true());
    return object;
}

/* The facts come first, so that a folder with its main file is whole. */
static int store_with_facts(const struct operation *operation, const struct job *job,
                            const char *name, const json_t *object, struct error *error)
{
    if (store_facts(operation, job, error) < 0)
        return -1;
    char *path = xformat("%s/%s", job->logs, name);
    int status = json_store(path, object, error);
    free(path);
    return status;
}

bool store_result(const struct operation *operation, const struct job *job,
                  const struct result *result, const struct findings *findings,
                  const char *command_line)
{
    if (!batch.id)
        begin_batch(operation, result);
    enum outcome outcome = outcome_worse(batch.outcome, verdict_of(findings, result, 1).outcome);
    json_t *stored = envelope(operation, command_line, result->complete, outcome, findings);
    json_object_update_new(stored, json_pack("{s:O, s:O, s:[o]}", "batch", batch.id, "checks",
                                             batch.checks, "runs", json_from_result(result)));
    struct error error;
    int status = store_commands(operation, job, command_line, &error);
    if (status == 0)
        status = store_with_facts(operation, job, "result.json", stored, &error);
    json_decref(stored);
    return succeeded(operation, status, &error);
}

bool store_isolation(const struct operation *operation, const struct job *job, json_t *members,
                     bool is_complete, const char *command_line)
{
    enum outcome outcome = verdict_of(operation->findings, NULL, 0).outcome;
    json_t *stored = envelope(operation, command_line, is_complete, outcome, operation->findings);
    json_object_update(stored, members);
    struct error error;
    int status = store_with_facts(operation, job, "isolation.json", stored, &error);
    json_decref(stored);
    return succeeded(operation, status, &error);
}
