/* Whether what a deploy would send fits under each host's prefix. */
#include <math.h>
#include <stdlib.h>

#include "common/protocol.h"
#include "common/units.h"
#include "private.h"

#define FIX "free some space, or move the prefix with [cluster] prefix"

enum {
    SMALL_FILES = 2 << 20, /* the agent, the scripts and the lists */
    COMFORT = 16 << 20,
};

static uint64_t size_of(const struct source *source)
{
    uint64_t size = 0;
    for (size_t i = 0; i < source->manifest.count; i++)
        if (source->manifest.entries[i].type == ENTRY_FILE)
            size += source->manifest.entries[i].size;
    return size;
}

struct question {
    const bool *short_of_room;
    bool needs_gpu;
};

static bool is_asked(const struct node *node, void *context)
{
    const struct question *question = context;
    return question->short_of_room[node->index] && (node->facts.has_gpu || !question->needs_gpu);
}

/* A dry run of the transfer says which hosts lack the tree, and fails those without room for it. */
static void add_if_lacking(struct software *software, const struct supply *supply,
                           const bool *short_of_room, uint64_t *needed)
{
    struct fleet *fleet = software->operation->fleet;
    struct question question = {short_of_room, supply == &software->own[PACKAGE_NCCL].supply};
    source_distribute(software->operation, &supply->source, is_asked, &question);
    for (size_t i = 0; i < fleet_size(fleet); i++) {
        struct node *node = fleet_node(fleet, i);
        if (node->changes.count && *node->changes.items[0] == CHANGE_ADD)
            needed[i] += size_of(&supply->source);
        /* It was only a question. */
        string_list_release(&node->changes);
        node->status = node->status == NODE_CHANGED ? NODE_OK : node->status;
    }
}

static void judge(struct node *node, uint64_t needed, struct findings *findings)
{
    double room = fact_number(&node->facts, "disk/free");
    struct size_text shown = size_to_text((uint64_t)fmin(fmax(room, 0), 1e18));
    needed += needed && !node->agent_is_kept ? SMALL_FILES : 0;
    if (room < (double)needed)
        node_unfit(node, FINDING_DISK_FULL, FIX,
                   "a deploy needs %s under the prefix, whose filesystem has %s free",
                   size_to_text(needed).text, shown.text);
    else if (room < (double)(needed + COMFORT))
        findings_add(findings, SEVERITY_WARNING, FINDING_DISK_FULL, node->host->name, FIX,
                     "the filesystem of the prefix has only %s free", shown.text);
}

void room_check(struct software *software, const struct supply *const *supplies, size_t count)
{
    struct fleet *fleet = software->operation->fleet;
    bool *short_of_room = xcalloc(fleet_size(fleet), sizeof(*short_of_room));
    uint64_t *needed = xcalloc(fleet_size(fleet), sizeof(*needed));
    uint64_t most = SMALL_FILES + COMFORT;
    bool any_is_short = false;
    for (size_t i = 0; i < count; i++)
        most += size_of(&supplies[i]->source);
    for (size_t i = 0; i < fleet_size(fleet); i++) {
        short_of_room[i] = fact_number(&fleet_node(fleet, i)->facts, "disk/free") < (double)most;
        any_is_short |= short_of_room[i];
    }
    for (size_t i = 0; i < count && any_is_short; i++)
        add_if_lacking(software, supplies[i], short_of_room, needed);
    for (size_t i = 0; i < fleet_size(fleet); i++)
        if (short_of_room[i] && node_is_usable(fleet_node(fleet, i)))
            judge(fleet_node(fleet, i), needed[i], software->operation->findings);
    free(needed);
    free(short_of_room);
}
