/* Taking hold of the hosts, and giving them back. */
#include <stdlib.h>
#include <string.h>

#include "deploy/operation.h"
#include "fleet/task.h"

void operation_save(struct operation *operation)
{
    struct error error;
    if (state_save(operation->state, &error) < 0)
        findings_add(operation->findings, SEVERITY_WARNING, "state-unwritable", NULL,
                     "free some space, or use --state-dir", "%s", error.text);
}

struct claim {
    const struct operation *operation;
    bool optional;
};

static bool ask_claim(struct node *node, struct buffer *arguments, void *context)
{
    const struct claim *claim = context;
    wire_put_u8(arguments, claim->operation->dry_run);
    wire_put_text(arguments, node->agent_is_kept ? "" : fleet_agent_name(node->fleet));
    return !claim->optional || !node->agent_is_kept;
}

static void ignore_changes(UNUSED struct node *node, UNUSED const struct buffer *output,
                           UNUSED void *context)
{
}

void prefix_claim(struct operation *operation, bool optional)
{
    /* Noted first, so that destroy finds the prefix even if we are killed right after making it. */
    for (size_t i = 0; i < fleet_size(operation->fleet); i++) {
        const struct node *node = fleet_node(operation->fleet, i);
        if (node->prefix)
            state_note_visit(operation->state, node->host, node->prefix_setting);
    }
    operation_save(operation);
    fleet_call(operation->fleet,
               &(struct fleet_call){.kind = TASK_CLAIM,
                                    .doing = "set up",
                                    .ask = ask_claim,
                                    .answer = optional ? ignore_changes : NULL,
                                    .may_fail = optional,
                                    .context = &(struct claim){operation, optional}});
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
    struct lock *lock = context;
    if (lock->locking) {
        lock->locking->left--;
        lock->locking->is_refused |= status == TASK_LOCKED;
        task_blame(lock->node, "take the lock", status, cause);
    }
    if (lock->place)
        *lock->place = NULL;
    free(lock);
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
    size_t count = fleet_size(operation->fleet);
    struct locking locking = {0};
    struct buffer arguments = {0};
    wire_put_text(&arguments, operation->holder);
    for (size_t i = 0; i < count && !operation->dry_run && !locking.is_refused; i++) {
        struct node *node = fleet_node(operation->fleet, i);
        if (node_is_usable(node) && !is_second_visit(operation, node)) {
            struct lock *lock = xcalloc(1, sizeof(*lock));
            *lock = (struct lock){node, NULL, &locking, locks ? &locks[i] : NULL};
            lock->task = task_start(node, TASK_LOCK, &arguments, &events, lock);
            locking.left++;
            if (locks)
                locks[i] = lock;
        }
        /* The first host alone first, so that of two rivals one gets all and the other none. */
        if (i == 0 || i + 1 == count)
            fleet_wait_for_count(operation->fleet, &locking.left, count);
    }
    buffer_release(&arguments);
    return !locking.is_refused;
}

bool hosts_lock(struct operation *operation)
{
    return lock_all(operation, NULL);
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

static bool ask_remove_keys(UNUSED struct node *node, struct buffer *arguments, void *context)
{
    const struct operation *operation = context;
    wire_put_u8(arguments, operation->dry_run);
    wire_put_text(arguments, operation->cluster->name);
    wire_put_text(arguments, "keys in authorized_keys");
    wire_put_list(arguments, &(struct string_list){0});
    wire_put_u32(arguments, 1);
    wire_put_text(arguments, "");
    return true;
}

static bool ask_remove_profile(UNUSED struct node *node, struct buffer *arguments, void *context)
{
    const struct operation *operation = context;
    wire_put_u8(arguments, operation->dry_run);
    wire_put_text(arguments, operation->cluster->name);
    wire_put_u8(arguments, false);
    return true;
}

static bool ask_remove_prefix(UNUSED struct node *node, struct buffer *arguments, void *context)
{
    const struct operation *operation = context;
    wire_put_u8(arguments, operation->dry_run);
    return true;
}

void remove_everything(struct operation *operation)
{
    struct fleet *fleet = operation->fleet;
    struct held_locks held = {xcalloc(fleet_size(fleet), sizeof(*held.locks)), fleet_size(fleet)};
    bool is_locked = lock_all(operation, held.locks);
    /* Let go again: over NFS, a folder with an open file in it cannot be removed. */
    for (size_t i = 0; i < held.count; i++)
        if (held.locks[i])
            task_stop(held.locks[i]->task);
    fleet_wait(fleet, are_all_released, &held);
    free(held.locks);
    if (!is_locked)
        return;

    /* The key goes last, so that a destroy that was cut short can log in again. */
    const struct fleet_call calls[] = {
        {TASK_PROFILE, "clean the login profile", ask_remove_profile, .context = operation},
        {TASK_REMOVE_PREFIX, "remove the prefix", ask_remove_prefix, .context = operation},
        {TASK_AUTHORIZE, "remove the keys", ask_remove_keys, .context = operation},
    };
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        fleet_call(fleet, &calls[i]);
    for (size_t i = 0; i < fleet_size(fleet); i++) {
        const struct node *node = fleet_node(fleet, i);
        if (node_is_usable(node)) {
            state_forget_visit(operation->state, node->host, node->prefix_setting);
            state_forget_host(operation->state, node->host->name);
        }
    }
}
