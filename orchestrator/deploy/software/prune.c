/* Removing the trees that are no longer wanted. */
#include "common/text.h"
#include "fleet/task.h"
#include "private.h"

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

static bool ask_own_trees(struct node *node, struct buffer *arguments, void *context)
{
    const struct operation *operation = context;
    struct string_list trees = {0};
    own_trees_of(operation, node, &trees);
    wire_put_list(arguments, &trees);
    string_list_release(&trees);
    return true;
}

static void prune_cache(const struct operation *operation)
{
    const struct cluster *cluster = operation->cluster;
    struct string_list kept = {0};
    text_split("." BENCH_TREE " ." MPI_TREE " ." NCCL_TREE, " ", &kept);
    for (size_t i = 0; i < cluster->artifact_count; i++)
        string_list_add(&kept, cluster->artifacts[i].name);
    for (size_t i = 0; i < cluster->host_count; i++) {
        const char *tree = state_get(operation->state, cluster->hosts[i].name, KNOWN_LIBRARIES);
        if (tree)
            string_list_addf(&kept, ".%s", tree);
    }
    source_cache_keep_only(operation, &kept);
    string_list_release(&kept);
}

void prune_own_trees(struct operation *operation)
{
    fleet_call(operation->fleet,
               &(struct fleet_call){TASK_PRUNE_OWN_TREES, "remove an old tree", ask_own_trees,
                                    take_changes, .context = operation});
    if (!operation->dry_run)
        prune_cache(operation);
}
