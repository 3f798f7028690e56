/* The cluster file as it was understood, with secrets masked. */
#include <string.h>

#include "common/secrets.h"
#include "common/template.h"
#include "common/text.h"
#include "model/json.h"
#include "report/describe.h"
#include "text.h"

#define LINE(...) print_line(STYLE_PLAIN, __VA_ARGS__)

static json_t *json_from_variables(const struct variable *variables, size_t count)
{
    json_t *env = json_object();
    for (size_t i = 0; i < count; i++)
        json_object_set_new(env, variables[i].name,
                            variables[i].is_unset
                                ? json_null()
                                : json_masked_text(variables[i].name, variables[i].value));
    return env;
}

static char *masked_variable(const struct variable *variable)
{
    if (variable->is_unset)
        return xformat("%s unset", variable->name);
    AUTO_FREE char *value = secret_mask_value(variable->name, variable->value);
    return xformat("%s=%s", variable->name, value);
}

static char *masked_line(const struct string_list *words)
{
    AUTO(string_list) masked = secret_mask_words(words, secret_mask_value);
    return shell_join(&masked);
}

static json_t *masked_array(const struct string_list *words)
{
    AUTO(string_list) masked = secret_mask_words(words, secret_mask_value);
    return json_from_list(&masked);
}

/* Whether the next assignment to the same name drops this one's value. */
static bool is_overridden(const struct variable *variables, size_t count, size_t index)
{
    const char *name = variables[index].name;
    while (++index < count && strcmp(variables[index].name, name) != 0)
        ;
    if (index == count)
        return false;
    struct template_piece piece;
    for (const char *rest = variables[index].value; template_next(&rest, &piece);)
        if (piece.is_reference && piece.size == strlen(name) &&
            strncmp(piece.start, name, piece.size) == 0)
            return false;
    return true;
}

json_t *show_host(const struct cluster *cluster, const struct host *host, const char *user,
                  int port)
{
    size_t count;
    AUTO_FREE struct variable *variables = cluster_variables(cluster, host, NULL, &count);
    AUTO_FREE char *groups = string_list_join(&host->groups, ", ");
    AUTO_FREE char *slots = xformat("%d", host->slots);
    const char *const details[][2] = {
        {"identity", host->identity},          {"jump", host->jump},
        {"slots", host->slots ? slots : NULL}, {"interface", host->interface},
        {"switch", host->switch_name},         {"groups", *groups ? groups : NULL},
    };
    SAY("\n%s\n", host->name);
    if (cluster_has_logins(cluster))
        SAY("  %-10s %s@%s, port %d%s\n", "login", user, host->address, port,
            cluster->is_lab ? " or a loopback port" : "");
    for (size_t i = 0; i < COUNT_OF(details); i++)
        if (details[i][1])
            SAY("  %-10s %s\n", details[i][0], details[i][1]);
    if (host->lab_rate)
        SAY("  %-10s %g Mb/s\n", "rate", (double)host->lab_rate / 1e6);
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *shown = masked_variable(&variables[i]);
        SAY("  %-10s %s%s\n", i ? "" : "env", shown,
            is_overridden(variables, count, i) ? "  (overridden below)" : "");
    }

    return json_pack("{s:s, s:s, s:o, s:i, s:o*, s:s*, s:o*, s:s*, s:o*, s:o, s:o}", "name",
                     host->name, "address", host->address, "user", json_from_text(user), "port",
                     port, "identity", json_from_text(host->identity), "jump", host->jump, "slots",
                     host->slots ? json_integer(host->slots) : NULL, "interface", host->interface,
                     "switch", json_from_text(host->switch_name), "groups",
                     json_from_list(&host->groups), "env", json_from_variables(variables, count));
}

/* With `hosts = slurm`, groups also describe hosts that take no part. */
static size_t count_hosts(const struct cluster *cluster, const struct run *run)
{
    bool has_all = !run || !run->hosts.count;
    size_t count = has_all ? cluster->host_count : run->hosts.count;
    for (size_t i = 0; i < cluster->host_count; i++)
        count -= cluster->hosts[i].is_unallocated &&
                 (has_all || string_list_contains(&run->hosts, cluster->hosts[i].name));
    return count;
}

static void describe_sweep(const struct run *run, struct string_list *parts)
{
    string_list_addf(parts, "%s of %s", collective_names[run->collective],
                     datatype_names[run->datatype]);
    if (collective_reduces(run->collective))
        string_list_addf(parts, "op %s", reduction_names[run->reduction]);
    string_list_addf(parts, "backend %s", backend_names[run->backend]);
    if (run->min_bytes)
        string_list_addf(parts, "from %s", size_to_text(run->min_bytes).text);
    if (run->max_bytes)
        string_list_addf(parts, "to %s", size_to_text(run->max_bytes).text);
    if (run->factor)
        string_list_addf(parts, "factor %d", run->factor);
    if (run->iterations)
        string_list_addf(parts, "%d iterations", run->iterations);
    if (run->warmup >= 0)
        string_list_addf(parts, "warmup %d", run->warmup);
}

static char *describe_run(const struct cluster *cluster, const struct run *run)
{
    AUTO(string_list) parts = {0};
    if (run->program) {
        AUTO_FREE char *args = masked_line(&run->args);
        string_list_addf(&parts, "%s%s%s", run->program, *args ? " " : "", args);
    } else {
        describe_sweep(run, &parts);
    }
    if (!run->check)
        string_list_add(&parts, "values not checked");
    if (run->gpus_per_rank > 1)
        string_list_addf(&parts, "%d GPUs a rank", run->gpus_per_rank);
    if (run->min_busbw > 0)
        string_list_addf(&parts, "at least %g GB/s", run->min_busbw);
    string_list_addf(&parts, "timeout %g s", run->timeout_seconds);
    size_t hosts = count_hosts(cluster, run);
    string_list_addf(&parts, "on %s%zu host%s", run->each_host ? "each of " : "", hosts,
                     plural(hosts));
    return string_list_join(&parts, ", ");
}

static json_t *show_run(const struct cluster *cluster, const struct run *run)
{
    AUTO_FREE char *text = describe_run(cluster, run);
    LINE("run %s: %s", run->name, text);
    size_t count;
    AUTO_FREE struct variable *variables = cluster_variables(cluster, NULL, run, &count);
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *shown = masked_variable(&variables[i]);
        SAY("  with %s\n", shown);
    }
    return json_pack("{s:s, s:o, s:o}", "name", run->name, "description", json_from_text(text),
                     "env", json_from_variables(variables, count));
}

static void show_access(const struct cluster *cluster, json_t *json)
{
    const char *host_keys = cluster->strict_host_keys || cluster->is_lab ? "strict" : "accept-new";
    const char *peer_keys = peer_keys_names[cluster->peer_keys];
    const char *install_keys = install_keys_names[cluster->install_keys];
    json_t *access = json_pack("{s:s, s:f}", "transport", transport_names[cluster->transport],
                               "timeout", cluster->timeout_seconds);
    if (!cluster_has_logins(cluster)) {
        SAY("transport: slurm, timeout %g s\n", cluster->timeout_seconds);
    } else {
        LINE("ssh: timeout %g s, host_keys %s, peer_keys %s, install_keys %s%s",
             cluster->timeout_seconds, host_keys, peer_keys, install_keys,
             cluster->password_env ? ", a password from a variable" : "");
        json_object_set_new(access, "host_keys", json_string(host_keys));
        json_object_set_new(access, "peer_keys", json_string(peer_keys));
        json_object_set_new(access, "install_keys", json_string(install_keys));
    }
    json_object_set_new(json, "access", access);
    if (cluster->is_allocation)
        SAY("hosts: those of the current Slurm allocation\n");
}

static void show_homes(const struct cluster *cluster, json_t *json)
{
    const char *mpi_home = cluster->mpi_home ? cluster->mpi_home : "auto";
    const char *nccl_home = cluster->nccl_home ? cluster->nccl_home : "auto";
    AUTO_FREE char *args = masked_line(&cluster->mpi_args);
    SAY("mpi: home %s%s%s\nnccl: home %s\n", mpi_home, *args ? ", args " : "", args, nccl_home);
    json_object_set_new(json, "mpi",
                        json_pack("{s:o, s:o}", "home", json_from_text(mpi_home), "args",
                                  masked_array(&cluster->mpi_args)));
    json_object_set_new(json, "nccl", json_pack("{s:o}", "home", json_from_text(nccl_home)));
}

static json_t *show_artifact(const struct artifact *artifact)
{
    AUTO_FREE char *build = artifact->build ? secret_mask_text(artifact->build) : NULL;
    AUTO_FREE char *exclude = shell_join(&artifact->exclude);
    SAY("artifact %s: %s", artifact->name, artifact->source);
    if (*exclude)
        SAY(", exclude %s", exclude);
    if (build)
        SAY(", built%s%s by %s", artifact->build_host ? " on " : "",
            artifact->build_host ? artifact->build_host : "", build);
    SAY("\n");
    return json_pack("{s:s, s:o, s:o*, s:s*, s:o*}", "name", artifact->name, "source",
                     json_from_text(artifact->source), "build", json_from_text(build), "build_host",
                     artifact->build_host, "exclude",
                     *exclude ? json_from_list(&artifact->exclude) : NULL);
}

static void show_container(const struct cluster *cluster, json_t *json)
{
    const struct container *container = &cluster->container;
    if (!container->image)
        return;
    AUTO_FREE char *args = masked_line(&container->args);
    SAY("container: image %s, engine %s%s%s\n", container->image,
        container->engine ? container->engine : "as found", *args ? ", args " : "", args);
    json_object_set_new(json, "container",
                        json_pack("{s:o, s:s*, s:o}", "image", json_from_text(container->image),
                                  "engine", container->engine, "args",
                                  masked_array(&container->args)));
}

void show_cluster(const struct cluster *cluster, json_t *json)
{
    size_t hosts = count_hosts(cluster, NULL);
    LINE("cluster %s: %zu host%s%s, prefix %s%s", cluster->name, hosts, plural(hosts),
         cluster->is_lab ? " of the built-in lab" : "", cluster->prefix,
         cluster->profile ? ", loaded by login shells" : "");
    json_object_set_new(json, "name", json_string(cluster->name));
    json_object_set_new(json, "prefix", json_from_text(cluster->prefix));
    json_object_set_new(json, "profile", json_boolean(cluster->profile));
    if (cluster->owner) {
        SAY("owner: %s\n", cluster->owner);
        json_object_set_new(json, "owner", json_from_text(cluster->owner));
    }
    show_access(cluster, json);
    show_homes(cluster, json);
    show_container(cluster, json);
    json_t *artifacts = json_array();
    for (size_t i = 0; i < cluster->artifact_count; i++)
        json_array_append_new(artifacts, show_artifact(&cluster->artifacts[i]));
    json_object_set_new(json, "artifacts", artifacts);
    json_t *runs = json_array();
    for (size_t i = 0; i < cluster->run_count; i++)
        json_array_append_new(runs, show_run(cluster, &cluster->runs[i]));
    json_object_set_new(json, "planned_runs", runs);
}
