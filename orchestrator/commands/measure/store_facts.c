#include "store_facts.h"

#include <stdlib.h>

#include "common/secrets.h"
#include "model/json.h"

/* Unexpanded, and without the search paths, which follow from the artifacts. */
static json_t *variables_of(const struct operation *operation, const struct node *node,
                            const struct run *run)
{
    struct environment environment = {0};
    environment_for(operation, node, run, &environment);
    json_t *variables = json_object();
    for (size_t i = 0; i < environment.count; i++) {
        const struct env_step *step = &environment.steps[i];
        bool is_default = step->action == ENV_DEFAULT && !json_object_get(variables, step->name) &&
                          !fact_text(&node->facts, "env/%s", step->name);
        if (step->action == ENV_SET || step->action == ENV_SET_TEXT || is_default) {
            AUTO_FREE char *value = secret_withhold_value(step->name, step->value);
            json_object_set_new(variables, step->name, json_from_text(value));
        }
    }
    environment_release(&environment);
    return variables;
}

static json_t *artifacts_of(const struct operation *operation, const struct node *node)
{
    json_t *digests = json_object();
    for (size_t i = 0; i < operation->cluster->artifact_count; i++) {
        const char *name = operation->cluster->artifacts[i].name;
        char *link = xformat("artifacts/%s", name);
        const char *digest = state_get(operation->state, node->host->name, link);
        json_object_set_new(digests, name, digest ? json_string(digest) : json_null());
        free(link);
    }
    return digests;
}

json_t *store_describe_hosts(const struct operation *operation, struct node *const *nodes,
                             size_t count, const struct run *run)
{
    json_t *hosts = json_object();
    for (size_t i = 0; i < count; i++) {
        json_t *host = json_from_facts(&nodes[i]->facts);
        json_object_set_new(host, "env", variables_of(operation, nodes[i], run));
        json_object_set_new(host, "artifacts", artifacts_of(operation, nodes[i]));
        json_object_set_new(hosts, nodes[i]->host->name, host);
    }
    AUTO(string_list)
    words = secret_mask_words(&operation->cluster->mpi_args, secret_withhold_value);
    AUTO_FREE char *joined = string_list_join(&words, " ");
    AUTO_FREE char *mpi_args = secret_withhold_options(joined);
    return json_pack("{s:i, s:o, s:o}", "format", JSON_FORMAT, "mpi_args", json_from_text(mpi_args),
                     "hosts", hosts);
}
