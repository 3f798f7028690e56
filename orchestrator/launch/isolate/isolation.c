#include "launch/isolation.h"

#include <stdlib.h>

#include "../measurement.h"
#include "../store.h"
#include "analysis/settings.h"
#include "common/files.h"
#include "perftest.h"
#include "report/console.h"
#include "report/isolation_json.h"
#include "report/json.h"
#include "rounds.h"

/* NCCL, unless every run in the cluster file measures the network alone. */
static enum backend choose_backend(const struct cluster *cluster, struct node *const *nodes,
                                   size_t count)
{
    for (size_t i = 0; i < cluster->run_count; i++)
        if (measurement_backend(&cluster->runs[i], nodes, count) == BACKEND_NCCL)
            return BACKEND_NCCL;
    return BACKEND_HOST;
}

/* Each gets a process of its own, also where a run has one slot drive several. */
static int count_gpus(const struct cluster *cluster, const struct node *node)
{
    int most = run_gpus(NULL, node);
    for (size_t i = 0; i < cluster->run_count; i++) {
        const struct run *run = &cluster->runs[i];
        int gpus = run_gpus(run, node);
        if (run->backend != BACKEND_HOST && run_uses_host(run, node->host->name) && gpus > most &&
            gpus <= node->facts.usable_gpus)
            most = gpus;
    }
    return most;
}

/* A host that is unusable from the start is out, and the others are searched. */
static void enter_hosts(struct search_job *search)
{
    const struct cluster *cluster = search->operation->cluster;
    struct isolate_state *state = search->state;
    search->nodes = measurement_nodes(search->operation->fleet, NULL, &state->host_count);
    search->backend = choose_backend(cluster, search->nodes, state->host_count);
    state->is_one_way = search->backend == BACKEND_HOST;
    state->hosts = xcalloc(state->host_count, sizeof(*state->hosts));
    json_t *switches = json_object();
    for (size_t i = 0; i < state->host_count; i++) {
        const struct node *node = search->nodes[i];
        const char *name = node->host->switch_name ? node->host->switch_name : "";
        if (!json_object_get(switches, name))
            json_object_set_new_nocheck(switches, name,
                                        json_integer((json_int_t)json_object_size(switches)));
        state->hosts[i] = (struct candidate){
            .gpus = search->backend == BACKEND_NCCL ? count_gpus(cluster, node) : 1,
            .switch_id = (size_t)json_integer_value(json_object_get(switches, name)),
            .is_out = !node_is_usable(node)};
    }
    json_decref(switches);
}

/* The nodes keep the facts from before, which hold what later steps added to them. */
static void survey_again(const struct search_job *search, struct facts *later)
{
    size_t count = search->state->host_count;
    for (size_t i = 0; i < count; i++) {
        later[i] = search->nodes[i]->facts;
        search->nodes[i]->facts = (struct facts){0};
    }
    survey_hosts(search->operation);
    for (size_t i = 0; i < count; i++) {
        struct facts before = later[i];
        later[i] = search->nodes[i]->facts;
        search->nodes[i]->facts = before;
    }
}

static void store(const struct search_job *search, const struct isolate_summary *summary,
                  json_t *members, const char *command_line)
{
    struct job whole = {search->nodes, search->state->host_count, .logs = search->folder};
    json_t *stored = json_copy(members);
    json_object_set_new(stored, "measurements", json_from_samples(summary));
    if (store_isolation(search->operation, &whole, stored, search->is_concluded, command_line))
        console_note(VERBOSITY_NORMAL, "stored in %s", search->folder);
    json_decref(stored);
}

static json_t *summarize(const struct search_job *search, const char *command_line)
{
    struct operation *operation = search->operation;
    size_t count = search->state->host_count;
    struct facts *later = xcalloc(count, sizeof(*later));
    if (search->conclusion.suspect_count)
        survey_again(search, later);
    struct checked_host *hosts = checked_hosts_of(operation, search->nodes, count);
    struct isolate_summary summary = {.state = search->state,
                                      .conclusion = &search->conclusion,
                                      .backend = search->backend,
                                      .hosts = hosts,
                                      .later_facts = later,
                                      .bus_ids = search->bus_ids};
    isolate_summary_gather(&summary);
    perftest_rails(operation, search->nodes, &summary);
    isolate_summary_add_findings(&summary, operation->findings);
    json_t *members = json_from_isolate_summary(&summary, operation->cluster);
    json_object_set_new(members, "id", json_from_text(path_name(search->folder)));
    json_object_set_new(members, "launches", json_integer((json_int_t)search->launches));
    store(search, &summary, members, command_line);
    isolate_summary_release(&summary);
    for (size_t i = 0; i < count; i++)
        facts_release(&later[i]);
    free(later);
    free(hosts);
    return members;
}

json_t *isolation_run(struct operation *operation, bool all_pairs, const char *command_line)
{
    char *folder = store_new_folder(operation, "isolations", "isolate");
    if (!folder)
        return NULL;
    struct isolate_state state = {.all_pairs = all_pairs};
    struct search_job search = {operation, .state = &state, .folder = folder};
    enter_hosts(&search);
    search_job_run(&search);
    json_t *members = summarize(&search, command_line);
    search_job_release(&search);
    isolate_state_release(&state);
    free(search.nodes);
    free(folder);
    return members;
}
