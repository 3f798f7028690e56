#include "store/results.h"

#include <string.h>
#include <unistd.h>

#include "common/files.h"
#include "common/secrets.h"
#include "common/sha256.h"
#include "model/json.h"
#include "plan/environment.h"
#include "store/json_file.h"

enum {
    WORTH_LINKING = 64 * 1024,
};

static bool unwritable(struct findings *findings, const struct error *error)
{
    state_report_unwritable(findings, SEVERITY_ERROR, error->text);
    return false;
}

char *store_new_folder(struct state *state, const char *kind, const char *name,
                       struct findings *findings)
{
    struct error error;
    char *folder = state_new_folder(state, kind, name, &error);
    if (!folder)
        unwritable(findings, &error);
    return folder;
}

char *store_launch_folder(const char *parent, const char *stem, size_t number,
                          struct findings *findings)
{
    struct error error;
    AUTO_FREE char *folder = xformat("%s/%s%zu", parent, stem, number);
    if (folder_make(folder, 0700, &error) == 0)
        return TAKE(folder);
    unwritable(findings, &error);
    return NULL;
}

/* Unexpanded, and without the search paths, which follow from the artifacts. */
static json_t *variables_of(const struct provenance *provenance, const struct measured_host *host)
{
    AUTO(environment) environment = {0};
    plan_environment(provenance->cluster, host->planned, provenance->run, &environment);
    json_t *variables = json_object();
    for (size_t i = 0; i < environment.count; i++) {
        const struct env_step *step = &environment.steps[i];
        bool is_default = step->action == ENV_DEFAULT && !json_object_get(variables, step->name) &&
                          !fact_text(host->facts, "env/%s", step->name);
        if (step->action == ENV_SET || step->action == ENV_SET_TEXT || is_default) {
            AUTO_FREE char *value = secret_withhold_value(step->name, step->value);
            json_object_set_new(variables, step->name, json_from_text(value));
        }
    }
    return variables;
}

static json_t *artifacts_of(const struct provenance *provenance, const char *host)
{
    json_t *digests = json_object();
    for (size_t i = 0; i < provenance->cluster->artifact_count; i++) {
        const char *name = provenance->cluster->artifacts[i].name;
        const char *digest = state_artifact(provenance->state, host, name);
        json_object_set_new(digests, name, digest ? json_string(digest) : json_null());
    }
    return digests;
}

json_t *store_describe_hosts(const struct provenance *provenance)
{
    json_t *hosts = json_object();
    for (size_t i = 0; i < provenance->host_count; i++) {
        const struct measured_host *host = &provenance->hosts[i];
        const char *name = host->planned.host->name;
        json_t *object = json_from_facts(host->facts);
        json_object_set_new(object, "env", variables_of(provenance, host));
        json_object_set_new(object, "artifacts", artifacts_of(provenance, name));
        json_object_set_new(hosts, name, object);
    }
    const struct string_list *args = &provenance->cluster->mpi_args;
    AUTO(string_list) words = secret_mask_words(args, secret_withhold_value);
    AUTO_FREE char *joined = string_list_join(&words, " ");
    AUTO_FREE char *mpi_args = secret_withhold_options(joined);
    return json_pack("{s:i, s:o, s:o}", "format", JSON_FORMAT, "mpi_args", json_from_text(mpi_args),
                     "hosts", hosts);
}

/* A soak would fill the disk with copies of a large cluster's facts, so equal ones are linked. */
static int write_facts(const struct provenance *provenance, json_t *paths, struct error *error)
{
    json_auto_t *facts = store_describe_hosts(provenance);
    AUTO_FREE char *text = json_to_text(facts);
    size_t size = strlen(text);
    struct digest digest = sha256_of(text, size);
    struct digest_text key = digest_to_text(&digest);
    const char *equal = json_string_value(json_object_get(paths, key.hex));
    AUTO_FREE char *path = xformat("%s/facts.json", provenance->folder);
    if ((!equal || link(equal, path) < 0) && file_replace(path, text, size, 0600, error) < 0)
        return -1;
    if (paths && size >= WORTH_LINKING)
        json_object_set_new(paths, key.hex, json_string_nocheck(path));
    return 0;
}

static int write_commands(const struct provenance *provenance, const struct stored_run *run,
                          struct error *error)
{
    AUTO(buffer) commands = {0};
    buffer_printf(
        &commands,
        "# On the controller:\n%s\n\n# Which ran %son %s, with a hostfile and the agent as "
        "its rsh and around each rank:\n%s\n",
        provenance->command_line, provenance->cluster->container.image ? "in the container " : "",
        provenance->hosts[0].planned.host->name, run->mpirun);
    if (run->by_hand)
        buffer_printf(&commands, "\n# The same by hand there:\n%s\n", run->by_hand);
    AUTO_FREE char *masked = secret_withhold_command(commands.data);
    AUTO_FREE char *path = xformat("%s/command.txt", provenance->folder);
    return file_replace(path, masked, strlen(masked), 0600, error);
}

static json_t *envelope(const struct provenance *provenance, enum outcome outcome,
                        const struct findings *findings)
{
    json_t *object = json_pack("{s:i, s:s, s:o, s:o, s:o, s:o}", "format", JSON_FORMAT, "version",
                               PROJECT_VERSION, "time", json_time_now(), "cluster",
                               json_from_text(provenance->cluster->name), "command_line",
                               json_masked_text("", provenance->command_line), "findings",
                               json_without_secrets(json_from_findings(findings)));
    json_set_verdict(object, provenance->was_interrupted ? OUTCOME_INTERRUPTED : outcome);
    if (provenance->was_interrupted)
        json_object_set_new(object, "interrupted", json_true());
    return object;
}

void batch_release(struct batch *batch)
{
    json_decref(batch->id);
    json_decref(batch->checks);
    json_decref(batch->facts_paths);
}

/* Here and below the main file comes last, so that a folder which has it is whole. */
bool store_result(struct batch *batch, const struct provenance *provenance,
                  const struct stored_run *run, struct findings *findings)
{
    if (!batch->id)
        *batch = (struct batch){json_from_text(run->result->id),
                                json_without_secrets(json_from_findings(findings)),
                                verdict_of(findings, NULL, 0).outcome, json_object()};
    enum outcome outcome = verdict_of(run->findings, run->result, 1).outcome;
    json_auto_t *object =
        envelope(provenance, outcome_worse(batch->outcome, outcome), run->findings);
    json_object_update_new(object, json_pack("{s:O, s:O, s:[o]}", "batch", batch->id, "checks",
                                             batch->checks, "runs", json_from_result(run->result)));
    struct error error;
    AUTO_FREE char *path = xformat("%s/result.json", provenance->folder);
    if (write_commands(provenance, run, &error) < 0 ||
        write_facts(provenance, batch->facts_paths, &error) < 0 ||
        json_store(path, object, &error) < 0)
        return unwritable(findings, &error);
    return true;
}

bool store_summary(enum entry_kind kind, const struct provenance *provenance, json_t *members,
                   struct findings *findings)
{
    json_auto_t *object = envelope(provenance, verdict_of(findings, NULL, 0).outcome, findings);
    json_object_update(object, members);
    struct error error;
    AUTO_FREE char *path = xformat("%s/%s.json", provenance->folder, entry_names[kind].noun);
    if (write_facts(provenance, NULL, &error) < 0 || json_store(path, object, &error) < 0)
        return unwritable(findings, &error);
    return true;
}
