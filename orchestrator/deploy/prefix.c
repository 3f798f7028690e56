/* Taking possession of each host: its prefix, and its lock, which keeps other controllers out. */
#include <stdlib.h>
#include <string.h>

#include "fleet/task.h"
#include "private.h"

struct claim {
    bool optional;
    bool only_checks;
};

static bool ask_claim(struct node *node, struct buffer *arguments, void *context)
{
    const struct claim *claim = context;
    const char *name = node->agent_is_kept ? "" : node_agent_name(node);
    claim_request_put(arguments, &(struct claim_request){name, claim->only_checks});
    return !claim->optional || !node->agent_is_kept;
}

static void ignore_changes(UNUSED struct node *node, UNUSED const struct buffer *output,
                           UNUSED void *context)
{
}

void prefix_claim(struct operation *operation, bool optional)
{
    /* Noted first, so that destroy finds the prefix even if we are killed right after making it. */
    FOR_EACH_USABLE (node, operation->fleet) {
        state_note_visit(operation->state, node->host, node->prefix_setting);
        struct host_record record = state_host(operation->state, node->host->name);
        record.is_destroyed = false;
        state_put_host(operation->state, node->host->name, &record);
    }
    operation_save(operation);
    fleet_call(operation->fleet,
               &(struct fleet_call){.kind = TASK_CLAIM,
                                    .doing = "set up",
                                    .ask = ask_claim,
                                    .answer = optional ? ignore_changes : NULL,
                                    .may_fail = optional,
                                    .context = &(struct claim){.optional = optional}});
}

void prefix_check(struct operation *operation)
{

    fleet_call(operation->fleet,
               &(struct fleet_call){TASK_CLAIM, "set up", ask_claim, ignore_changes,
                                    .context = &(struct claim){.only_checks = true}});
    dropped_hosts_report(operation);
}

/* Lives as long as its task, which outlasts hosts_lock. */
struct lock {
    struct node *node;
    struct task *task;
    struct locking *locking; /* NULL once granted */
    struct lock **place;     /* where a caller that will unlock keeps it */
};

struct locking {
    size_t left;
    bool is_refused;
};

static void on_granted(void *context, UNUSED const char *data, UNUSED size_t size)
{
    struct lock *lock = context;
    if (lock->locking)
        lock->locking->left--;
    lock->locking = NULL;
    task_expect_silence(lock->task, true);
}

static void on_lock_ended(void *context, int status, const char *cause)
{
    AUTO_FREE struct lock *lock = context;
    if (lock->locking) {
        lock->locking->left--;
        lock->locking->is_refused |= status == TASK_LOCKED;
        task_blame(lock->node, "take the lock", status, cause);
    }
    if (lock->place)
        *lock->place = NULL;
}

/* A host that the file now spells another way is visited twice by destroy, and locked once. */
static bool is_second_visit(const struct operation *operation, const struct node *node)
{
    const struct cluster *cluster = operation->cluster;
    if (node->prefix_setting == cluster->prefix)
        return false;
    for (size_t i = 0; i < node->index; i++)
        if (strcmp(fleet_node(operation->fleet, i)->host->name, node->host->name) == 0)
            return true;
    return false;
}

static bool lock_all(struct operation *operation, struct lock **locks)
{
    static const struct task_events events = {.output = on_granted, .ended = on_lock_ended};
    if (operation->dry_run)
        return true;
    size_t count = fleet_size(operation->fleet);
    struct locking locking = {0};
    AUTO(buffer) arguments = {0};
    wire_put_text(&arguments, operation->holder);
    bool has_one = false;
    for (size_t i = 0; i < count && !locking.is_refused; i++) {
        struct node *node = fleet_node(operation->fleet, i);
        if (node_is_usable(node) && !is_second_visit(operation, node)) {
            struct lock *lock = xcalloc(1, sizeof(*lock));
            *lock = (struct lock){node, NULL, &locking, locks ? &locks[i] : NULL};
            lock->task = task_start(node, TASK_LOCK, &arguments, &events, lock);
            locking.left++;
            if (locks)
                locks[i] = lock;
        }
        /* One host alone first, so that of two rivals one gets all and the other none. */
        if (!has_one || i + 1 == count)
            fleet_wait_for_count(operation->fleet, &locking.left, count);
        has_one |= node_is_usable(node);
    }
    return !locking.is_refused;
}

bool hosts_lock(struct operation *operation)
{
    if (!lock_all(operation, NULL))
        return false;
    /* Under the locks, so that of two who found a prefix free only one gets it. */
    if (!operation->dry_run)
        owner_record(operation);
    return true;
}

struct held_locks {
    struct lock **locks;
    size_t count;
};

static bool are_all_released(void *context)
{
    struct held_locks *held = context;
    while (held->count && !held->locks[held->count - 1])
        held->count--;
    return held->count == 0;
}

bool hosts_are_free(struct operation *operation)
{
    struct fleet *fleet = operation->fleet;
    struct held_locks held = {xcalloc(fleet_size(fleet), sizeof(*held.locks)), fleet_size(fleet)};
    bool are_free = lock_all(operation, held.locks);
    for (size_t i = 0; i < held.count; i++)
        if (held.locks[i])
            task_stop(held.locks[i]->task);
    fleet_wait(fleet, are_all_released, &held);
    free(held.locks);
    return are_free;
}
