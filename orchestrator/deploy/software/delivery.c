/*
 * Sending the planned bundles, and removing what is no longer planned.
 *
 * With them each host gets exactly the libraries that it lacks. Every distinct set is a tree of its
 * own, so hosts that share a prefix do not disturb each other, and none depends on the others.
 */
#include <math.h>
#include <string.h>

#include "../tree/staging.h"
#include "common/text.h"
#include "common/units.h"
#include "fleet/task.h"
#include "private.h"

#define ROOM_FIX "free some space, or move the prefix with [cluster] prefix"

enum {
    SMALL_FILES = 2 << 20, /* the agent, the scripts and the lists */
    COMFORT = 16 << 20,
};

struct audience {
    const struct node *only; /* or NULL for all */
    bool needs_gpu;
    const char *libraries; /* only those planned to have this tree, unless it is NULL */
    double free_below;     /* only those with less room, unless it is 0 */
};

static bool is_in_audience(const struct node *node, void *context)
{
    const struct audience *audience = context;
    const char *libraries = node->plan->libraries;
    return (!audience->only || node == audience->only) &&
           (!audience->needs_gpu || node->facts->has_gpu) &&
           (!audience->libraries || (libraries && strcmp(libraries, audience->libraries) == 0)) &&
           (audience->free_below == 0 ||
            fact_number(node->facts, "disk/free") < audience->free_below);
}

static void send_to(struct software *software, const struct source *source,
                    struct audience audience)
{
    software->bytes_sent +=
        source_distribute(software->operation, source, is_in_audience, &audience);
}

void bundle_send(struct software *software, const struct bundle *bundle, const struct node *only)
{
    send_to(software, &bundle->source, (struct audience){only, .needs_gpu = bundle->needs_gpu});
}

struct library_set {
    char *tree;
    char *description;
    struct staging staging;
};

struct library_query {
    struct software *software;
    const struct bundle_list *bundles;
    const struct node *builder; /* if only that is asked */
    bool is_for_sending;        /* a host on which something could not start then gets none of it */
    struct library_survey survey;
    struct library_set *sets;
    size_t set_count;
};

static void library_query_release(struct library_query *query)
{
    for (size_t i = 0; i < query->set_count; i++) {
        staging_release(&query->sets[i].staging);
        free(query->sets[i].description);
        free(query->sets[i].tree);
    }
    free(query->sets);
    struct operation *operation = query->software->operation;
    operation->survey.libraries = NULL;
    for (size_t i = 0; query->survey.answers && i < operation->cluster->host_count; i++)
        free(query->survey.answers[i]);
    free(query->survey.answers);
    link_graph_release(&query->survey.graph);
}

static void read_bundles(void *context)
{
    struct library_query *query = context;
    link_graph_make(query->bundles, &query->survey.graph);
}

static bool ask_libraries(struct node *node, struct buffer *arguments, void *context)
{
    const struct library_query *query = context;
    if (query->builder && node != query->builder)
        return false;
    AUTO(environment) environment = {0};
    environment_for(query->software->operation, node, NULL, &environment);
    environment_encode(&environment, arguments);
    for (size_t i = 0; i < query->survey.graph.question_count; i++) {
        const struct link_question *question = &query->survey.graph.questions[i];
        library_request_put(
            arguments,
            &(struct library_request){question->library, question->versions, question->folders});
    }
    return true;
}

/* Gets a tree with the wanted files ready, unless another host wants the same. */
static void note_set(struct library_query *query, const bool *wanted)
{
    const struct link_graph *graph = &query->survey.graph;
    AUTO(string_list) names = wanted_names(graph, wanted);
    AUTO_FREE char *tree = library_tree_name(&names);
    if (!tree)
        return;
    for (size_t i = 0; i < query->set_count; i++)
        if (strcmp(query->sets[i].tree, tree) == 0)
            return;
    AUTO_FREE char *listed = string_list_join(&names, ", ");
    struct library_set *set = APPEND(query->sets, query->set_count);
    set->tree = TAKE(tree);
    set->description =
        names.count > 4 ? xformat("%zu libraries", names.count) : xformat("libraries: %s", listed);
    for (size_t i = 0; i < graph->file_count; i++)
        if (wanted[i])
            staging_add(&set->staging, graph->files[i].name, graph->files[i].location);
}

static void take_libraries(struct node *node, const struct buffer *output, void *context)
{
    struct library_query *query = context;
    struct operation *operation = query->software->operation;
    if (output->size != query->survey.graph.question_count) {
        node_fail(node, FINDING_AGENT_FAILED, "", "the agent did not answer for every library");
        return;
    }
    uint8_t *answers = memcpy(xcalloc(output->size + 1, 1), buffer_text(output), output->size);
    query->survey.answers[host_position(operation, node)] = answers;
    /* A build host is checked later, with all the others and on the finished set of bundles. */
    AUTO(findings) unreported = {0};
    AUTO_FREE bool *wanted = xcalloc(query->survey.graph.file_count + 1, sizeof(*wanted));
    bool can_start =
        linking_check(&query->survey.graph, answers, inventory_of(query->software, node),
                      operation->force || query->builder, wanted,
                      query->builder ? &unreported : operation->findings);
    node->is_unfit |= !can_start;
    if (can_start)
        note_set(query, wanted);
    else if (query->is_for_sending)
        node->status = NODE_FAILED;
}

static void survey_libraries(struct library_query *query)
{
    const struct software *software = query->software;
    query->survey.answers = xcalloc(software->operation->cluster->host_count, sizeof(uint8_t *));
    for (size_t i = 0; i < software->survey.artifact_count; i++)
        query->survey.graph.awaits_a_build |= software->survey.artifacts[i].status == BUILD_DUE;
    fleet_call(software->operation->fleet,
               &(struct fleet_call){TASK_FIND_LIBRARIES, "look for libraries", ask_libraries,
                                    take_libraries, .context = query});
    software->operation->survey.libraries = &query->survey;
    operation_plan(software->operation);
}

struct set_staging {
    const struct operation *operation;
    struct library_set *set;
    struct source *source;
    struct error error;
    int result;
};

static void stage_set(void *context)
{
    struct set_staging *work = context;
    work->result = staging_finish(&work->set->staging, work->operation, work->set->tree,
                                  work->set->description, work->source, &work->error);
}

static void send_set(struct software *software, struct library_set *set, const struct node *only)
{
    struct audience audience = {only, .libraries = set->tree};
    AUTO(source) source = {0};
    struct set_staging work = {software->operation, set, .source = &source};
    run_in_thread(software->operation, stage_set, &work);
    if (work.result == 0) {
        send_to(software, &source, audience);
        return;
    }
    FOR_EACH_USABLE (node, software->operation->fleet)
        if (is_in_audience(node, &audience))
            node_fail(node, FINDING_SETUP_FAILED, "", "%s", work.error.text);
}

static void send_all(struct software *software, const struct bundle_list *bundles,
                     const struct node *only)
{
    for (size_t i = 0; i < bundles->count; i++)
        if (bundles->items[i]->contents->status == BUILD_CURRENT && !bundles->items[i]->is_sent)
            bundle_send(software, bundles->items[i], only);
}

/* Then the hosts can tell what they lack only once they have the trees. */
static bool has_run_path_in_prefix(const struct link_graph *graph, const struct fleet *fleet)
{
    for (size_t i = 0; i < graph->question_count; i++)
        for (size_t j = 0; j < graph->questions[i].folders.count; j++)
            FOR_EACH_USABLE (node, fleet)
                if (text_starts_with_folder(graph->questions[i].folders.items[j], node->prefix))
                    return true;
    return false;
}

void bundles_send(struct software *software, const struct node *builder)
{
    AUTO(bundle_list) bundles = planned_bundles(software, !builder);
    AUTO(library_query) query = {software, &bundles, builder, .is_for_sending = true};
    run_in_thread(software->operation, read_bundles, &query);
    bool must_send_first = has_run_path_in_prefix(&query.survey.graph, software->operation->fleet);
    if (must_send_first)
        send_all(software, &bundles, builder);
    survey_libraries(&query);
    if (!must_send_first)
        send_all(software, &bundles, builder);
    for (size_t i = 0; i < query.set_count; i++)
        send_set(software, &query.sets[i], builder);
}

static uint64_t size_of(const struct source *source)
{
    uint64_t size = 0;
    for (size_t i = 0; i < source->manifest.count; i++)
        if (source->manifest.entries[i].type == ENTRY_FILE)
            size += source->manifest.entries[i].size;
    return size;
}

static void check_room_of(struct node *node, uint64_t needed, struct findings *findings)
{
    double room = fact_number(node->facts, "disk/free");
    struct size_text shown = size_to_text((uint64_t)fmin(fmax(room, 0), 1e18));
    needed += needed && !node->agent_is_kept ? SMALL_FILES : 0;
    if (room < (double)needed)
        node_unfit(node, FINDING_DISK_FULL, ROOM_FIX,
                   "a deploy needs %s under the prefix, whose filesystem has %s free",
                   size_to_text(needed).text, shown.text);
    else if (room < (double)(needed + COMFORT))
        findings_add(findings, SEVERITY_WARNING, FINDING_DISK_FULL, node->host->name, ROOM_FIX,
                     "the filesystem of the prefix has only %s free", shown.text);
}

/* Only the hosts that could not hold all of it are asked which trees they lack. */
static void check_room(struct operation *operation, const struct bundle_list *bundles)
{
    AUTO_FREE uint64_t *needed = xcalloc(fleet_size(operation->fleet), sizeof(*needed));
    double most = SMALL_FILES + COMFORT;
    for (size_t i = 0; i < bundles->count; i++)
        most += (double)size_of(&bundles->items[i]->source);
    bool any_is_short = false;
    FOR_EACH_USABLE (node, operation->fleet)
        any_is_short |= is_in_audience(node, &(struct audience){.free_below = most});
    for (size_t i = 0; i < bundles->count && any_is_short; i++) {
        const struct bundle *bundle = bundles->items[i];
        struct audience audience = {.needs_gpu = bundle->needs_gpu, .free_below = most};
        AUTO_FREE bool *lacks =
            source_find_lacking(operation, &bundle->source, is_in_audience, &audience);
        uint64_t size = size_of(&bundle->source);
        FOR_EACH_USABLE (node, operation->fleet)
            needed[node->index] += lacks[node->index] ? size : 0;
    }
    FOR_EACH_USABLE (node, operation->fleet)
        check_room_of(node, needed[node->index], operation->findings);
}

void bundles_check(struct software *software)
{
    AUTO(bundle_list) bundles = planned_bundles(software, true);
    AUTO(library_query) query = {software, .bundles = &bundles};
    run_in_thread(software->operation, read_bundles, &query);
    survey_libraries(&query);
    check_room(software->operation, &bundles);
}

static void take_changes(struct node *node, const struct buffer *output, void *context)
{
    tree_take_changes(context, node, wire_read(output));
}

static bool ask_artifacts(UNUSED struct node *node, struct buffer *arguments, void *context)
{
    const struct operation *operation = context;
    wire_put_u32(arguments, (uint32_t)operation->cluster->artifact_count);
    for (size_t i = 0; i < operation->cluster->artifact_count; i++)
        wire_put_text(arguments, operation->cluster->artifacts[i].name);
    return true;
}

void prune_artifacts(struct operation *operation)
{
    fleet_call(operation->fleet,
               &(struct fleet_call){TASK_PRUNE_ARTIFACTS, "remove an old artifact", ask_artifacts,
                                    take_changes, .context = operation});
}

static bool ask_own_trees(struct node *node, struct buffer *arguments, UNUSED void *context)
{
    AUTO(string_list) trees = {0};
    plan_own_trees(node->plan, &trees);
    wire_put_list(arguments, &trees);
    return true;
}

static void prune_cache(const struct operation *operation)
{
    const struct cluster *cluster = operation->cluster;
    AUTO(string_list) kept = {0};
    text_split("." BENCH_TREE " ." MPI_TREE " ." NCCL_TREE, " ", &kept);
    for (size_t i = 0; i < cluster->artifact_count; i++)
        string_list_add(&kept, cluster->artifacts[i].name);
    for (size_t i = 0; i < cluster->host_count; i++) {
        AUTO(host_plan) deployed = state_plan(operation->state, cluster->hosts[i].name);
        if (deployed.libraries)
            string_list_addf(&kept, ".%s", deployed.libraries);
    }
    source_cache_keep_only(operation, &kept);
}

void prune_own_trees(struct operation *operation)
{
    fleet_call(operation->fleet,
               &(struct fleet_call){TASK_PRUNE_OWN_TREES, "remove an old tree", ask_own_trees,
                                    take_changes, .context = operation});
    if (!operation->dry_run)
        prune_cache(operation);
}
