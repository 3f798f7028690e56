/*
 * Each host gets exactly the libraries that it lacks. Every distinct set is a tree of its own, so
 * hosts that share a prefix do not disturb each other, and none depends on which others are there.
 */
#include <stdlib.h>
#include <string.h>

#include "../tree/staging.h"
#include "fleet/task.h"
#include "private.h"

enum {
    NAME_DIGITS = 8
};

struct library_set {
    char *tree;
    struct string_list names;
    struct staging staging;
    const struct operation *operation;
    const struct node *only;
    struct source source;
    int result;
    struct error error;
};

struct inquiry {
    struct software *software;
    const struct supply *const *supplies;
    size_t supply_count;
    struct node *only;
    struct link_graph graph;
    struct library_set *sets;
    size_t set_count;
};

static void read_supplies(void *context)
{
    struct inquiry *inquiry = context;
    link_graph_make(inquiry->supplies, inquiry->supply_count, &inquiry->graph);
}

static bool ask(struct node *node, struct buffer *arguments, void *context)
{
    const struct inquiry *inquiry = context;
    if (inquiry->only && node != inquiry->only)
        return false;
    struct environment environment = {0};
    environment_for(inquiry->software->operation, node, NULL, &environment);
    environment_encode(&environment, arguments);
    environment_release(&environment);
    for (size_t i = 0; i < inquiry->graph.question_count; i++) {
        const struct link_question *question = &inquiry->graph.questions[i];
        library_request_put(
            arguments,
            &(struct library_request){question->library, question->versions, question->folders});
    }
    return true;
}

/* The name of the tree with the wanted files, or NULL for none. */
static const char *note_set(struct inquiry *inquiry, const bool *wanted)
{
    const struct link_graph *graph = &inquiry->graph;
    struct library_set set = {.operation = inquiry->software->operation, .only = inquiry->only};
    for (size_t i = 0; i < graph->file_count; i++)
        if (wanted[i])
            string_list_add(&set.names, graph->files[i].name);
    if (!set.names.count)
        return NULL;
    string_list_sort(&set.names);
    char *all = string_list_join(&set.names, "/");
    struct digest digest = sha256_of(all, strlen(all));
    free(all);
    set.tree = xformat(LIBRARY_TREE_START "%.*s", NAME_DIGITS, digest_to_text(&digest).hex);
    for (size_t i = 0; i < inquiry->set_count; i++) {
        if (strcmp(inquiry->sets[i].tree, set.tree) == 0) {
            free(set.tree);
            string_list_release(&set.names);
            return inquiry->sets[i].tree;
        }
    }
    for (size_t i = 0; i < graph->file_count; i++)
        if (wanted[i])
            staging_add(&set.staging, graph->files[i].name, graph->files[i].location);
    *APPEND(inquiry->sets, inquiry->set_count) = set;
    return set.tree;
}

static void take(struct node *node, const struct buffer *output, void *context)
{
    struct inquiry *inquiry = context;
    struct operation *operation = inquiry->software->operation;
    if (output->size != inquiry->graph.question_count) {
        node_fail(node, FINDING_AGENT_FAILED, "", "the agent did not answer for every library");
        return;
    }
    /* A build host is judged later, with all the others and on the finished set of supplies. */
    struct findings unreported = {0};
    bool *wanted = xcalloc(inquiry->graph.file_count + 1, sizeof(*wanted));
    node->is_unfit |=
        !linking_judge(&inquiry->graph, (const uint8_t *)buffer_text(output),
                       inventory_of(inquiry->software, node), operation->force || inquiry->only,
                       wanted, inquiry->only ? &unreported : operation->findings);
    state_set(operation->state, node->host->name, KNOWN_LIBRARIES, note_set(inquiry, wanted));
    findings_release(&unreported);
    free(wanted);
}

static void stage(void *context)
{
    struct library_set *set = context;
    char *names = string_list_join(&set->names, ", ");
    char *description = set->names.count > 4 ? xformat("%zu libraries", set->names.count)
                                             : xformat("libraries: %s", names);
    set->result = staging_finish(&set->staging, set->operation, set->tree, description,
                                 &set->source, &set->error);
    free(description);
    free(names);
}

static bool has_set(const struct node *node, void *context)
{
    const struct library_set *set = context;
    const char *tree = state_get(set->operation->state, node->host->name, KNOWN_LIBRARIES);
    return tree && strcmp(tree, set->tree) == 0 && (!set->only || node == set->only);
}

static void send_set(struct software *software, struct library_set *set)
{
    struct fleet *fleet = software->operation->fleet;
    run_in_thread(software->operation, stage, set);
    if (set->result == 0)
        software->bytes_sent += source_distribute(software->operation, &set->source, has_set, set);
    for (size_t i = 0; i < fleet_size(fleet) && set->result < 0; i++)
        if (has_set(fleet_node(fleet, i), set))
            node_fail(fleet_node(fleet, i), FINDING_SETUP_FAILED, "", "%s", set->error.text);
}

void libraries_supply(struct software *software, const struct supply *const *supplies, size_t count,
                      struct node *only)
{
    struct inquiry inquiry = {software, supplies, count, .only = only};
    run_in_thread(software->operation, read_supplies, &inquiry);
    for (size_t i = 0; i < software->artifacts_at_hand; i++)
        inquiry.graph.awaits_a_build |= awaits_a_build(software, i);
    fleet_call(software->operation->fleet,
               &(struct fleet_call){TASK_FIND_LIBRARIES, "look for libraries", ask, take,
                                    .context = &inquiry});
    for (size_t i = 0; i < inquiry.set_count; i++) {
        if (!software->is_foreseeing)
            send_set(software, &inquiry.sets[i]);
        staging_release(&inquiry.sets[i].staging);
        source_release(&inquiry.sets[i].source);
        string_list_release(&inquiry.sets[i].names);
        free(inquiry.sets[i].tree);
    }
    free(inquiry.sets);
    link_graph_release(&inquiry.graph);
}
