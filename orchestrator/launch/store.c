#include "store.h"

#include <stdlib.h>
#include <string.h>

#include "common/files.h"
#include "report/json.h"

static int store_json(const char *folder, const char *name, json_t *value, struct error *error)
{
    char *path = xformat("%s/%s", folder, name);
    int result = json_store(path, value, error);
    json_decref(value);
    free(path);
    return result;
}

static json_t *facts_of(const struct job *job)
{
    json_t *hosts = json_object();
    for (size_t i = 0; i < job->node_count; i++)
        json_object_set_new(hosts, job->nodes[i]->host->name,
                            json_from_facts(&job->nodes[i]->facts));
    return json_pack("{s:i, s:o}", "format", JSON_FORMAT, "hosts", hosts);
}

int store_result(const struct operation *operation, const struct job *job,
                 const struct result *result, const struct findings *findings,
                 const char *command_line, struct error *error)
{
    char *by_hand = job_by_hand(operation, job);
    char *mpirun = job_command_line(operation, job);
    char *commands =
        xformat("# On the controller:\n%s\n\n# Which ran on %s, with a hostfile and the agent as "
                "its rsh and around each rank:\n%s\n\n# The same by hand there:\n%s\n",
                command_line, job->nodes[0]->host->name, mpirun, by_hand);
    char *path = xformat("%s/command.txt", job->logs);
    int status = file_replace(path, commands, strlen(commands), 0600, error);
    if (status == 0)
        status = store_json(job->logs, "facts.json", facts_of(job), error);
    /* Last, so that a folder with a result is whole. */
    if (status == 0)
        status = store_json(
            job->logs, "result.json",
            json_pack("{s:i, s:s, s:s, s:o, s:b, s:o, s:[o]}", "format", JSON_FORMAT, "version",
                      PROJECT_VERSION, "cluster", operation->cluster->name, "command_line",
                      json_from_text(command_line), "ok", result->passed, "findings",
                      json_from_findings(findings), "runs", json_from_result(result)),
            error);
    free(path);
    free(commands);
    free(mpirun);
    free(by_hand);
    return status;
}
