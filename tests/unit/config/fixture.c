#include "fixture.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/text.h"
#include "unit.h"

struct cluster *parse_bytes(const char *data, size_t size)
{
    struct error error;
    struct cluster *cluster = cluster_parse("test.ini", data, size, &error);
    if (!cluster) {
        fail_msg("%s\nin:\n%.2000s", error.text, data);
        abort();
    }
    return cluster;
}

struct cluster *parse(const char *text)
{
    return parse_bytes(text, strlen(text));
}

void assert_refused(const char *text, int line, const char *part)
{
    struct error error = {.text = "accepted"};
    cluster_destroy(cluster_parse("test.ini", text, strlen(text), &error));
    char *place = xformat("test.ini:%d: ", line);
    bool as_expected = text_starts_with(error.text, place) && strstr(error.text, part);
    free(place);
    if (!as_expected)
        fail_msg("expected line %d and '%s', got '%s' for:\n%.500s", line, part, error.text, text);
}

char *describe_variables(const struct cluster *cluster, size_t host, const struct run *run)
{
    struct buffer text = {0};
    size_t count;
    struct variable *variables = cluster_variables(cluster, &cluster->hosts[host], run, &count);
    for (size_t i = 0; i < count; i++)
        buffer_printf(&text, "%s%s=%s", i ? "|" : "", variables[i].name, variables[i].value);
    free(variables);
    return buffer_take(&text);
}

static const char *or_none(const char *text)
{
    return text ? text : "-";
}

static void describe_list(struct buffer *text, const struct string_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        buffer_printf(text, " <%s>", list->items[i]);
    buffer_append_char(text, '\n');
}

static void describe_run(struct buffer *text, const struct cluster *cluster, const struct run *run)
{
    buffer_printf(text, "run %s %d %d %d %d %" PRIu64 " %" PRIu64 " %d %d %d %d %d %g %g %d %s",
                  run->name, run->collective, run->datatype, run->reduction, run->backend,
                  run->min_bytes, run->max_bytes, run->factor, run->iterations, run->warmup,
                  run->check, run->gpus_per_rank, run->min_busbw, run->timeout_seconds,
                  run->each_host, or_none(run->program));
    describe_list(text, &run->args);
    describe_list(text, &run->hosts);
    for (size_t i = 0; i < cluster->host_count; i++) {
        char *variables = describe_variables(cluster, i, run);
        buffer_printf(text, "%s\n", variables);
        free(variables);
    }
}

char *describe(const struct cluster *cluster)
{
    struct buffer text = {0};
    buffer_printf(&text, "%s %s %d %d %s %d %g %d %s %s", cluster->name, cluster->prefix,
                  cluster->profile, cluster->is_lab, or_none(cluster->password_env),
                  cluster->strict_host_keys, cluster->timeout_seconds, cluster->peer_keys,
                  or_none(cluster->mpi_home), or_none(cluster->nccl_home));
    describe_list(&text, &cluster->mpi_args);
    for (size_t i = 0; i < cluster->host_count; i++) {
        const struct host *host = &cluster->hosts[i];
        buffer_printf(&text, "host %s %s %s %d %s %s %d %s %s %" PRIu64, host->name, host->address,
                      or_none(host->user), host->port, or_none(host->identity), or_none(host->jump),
                      host->slots, or_none(host->interface), or_none(host->switch_name),
                      host->lab_rate);
        describe_list(&text, &host->groups);
    }
    for (size_t i = 0; i < cluster->artifact_count; i++) {
        const struct artifact *artifact = &cluster->artifacts[i];
        buffer_printf(&text, "artifact %s %s %s %s\n", artifact->name, artifact->source,
                      or_none(artifact->build), or_none(artifact->build_host));
    }
    for (size_t i = 0; i < cluster->run_count; i++)
        describe_run(&text, cluster, &cluster->runs[i]);
    return buffer_take(&text);
}
