/* The keys under which cluster.json keeps each host. Those that it does not know stay as they are.
 */
#include <string.h>

#include "common/text.h"
#include "state_private.h"

static const char *const key_names[] = {
    [KEY_INSTALLED] = "yes", [KEY_NO_FORWARDING] = "no-forwarding"};

static const char *yes_or_null(bool flag)
{
    return flag ? "yes" : NULL;
}

struct host_record state_host(const struct state *state, const char *host)
{
    const char *key = state_get(state, host, "has_key");
    const char *port = state_get(state, host, "ssh_port");
    return (struct host_record){
        .key = !key                                        ? KEY_ABSENT
               : strcmp(key, key_names[KEY_NO_FORWARDING]) ? KEY_INSTALLED
                                                           : KEY_NO_FORWARDING,
        .is_behind_jump_host = state_get(state, host, "behind_jump_host"),
        .is_destroyed = state_get(state, host, "destroyed"),
        .home_id = state_get(state, host, "home_id"),
        .launch_test = state_get(state, host, "launch_test"),
        .ssh_address = state_get(state, host, "ssh_address"),
        .ssh_port = port ? (int)leading_number(port) : 0,
        .user = state_get(state, host, "user"),
        .host_key = state_get(state, host, "host_key"),
    };
}

void state_put_host(struct state *state, const char *host, const struct host_record *record)
{
    AUTO_FREE char *port = record->ssh_port ? xformat("%d", record->ssh_port) : NULL;
    state_set(state, host, "has_key", key_names[record->key]);
    state_set(state, host, "behind_jump_host", yes_or_null(record->is_behind_jump_host));
    state_set(state, host, "destroyed", yes_or_null(record->is_destroyed));
    state_set(state, host, "home_id", record->home_id);
    state_set(state, host, "launch_test", record->launch_test);
    state_set(state, host, "ssh_address", record->ssh_address);
    state_set(state, host, "ssh_port", port);
    state_set(state, host, "user", record->user);
    state_set(state, host, "host_key", record->host_key);
}

void state_put_launch_test(struct state *state, const char *host, const char *fingerprint)
{
    state_set(state, host, "launch_test", fingerprint);
}

static const struct {
    const char *key;
    size_t offset;
} plan_texts[] = {
    {"interface", offsetof(struct host_plan, interface)},
    {"address", offsetof(struct host_plan, address)},
    {"subnet", offsetof(struct host_plan, subnet)},
    {"nccl_interface", offsetof(struct host_plan, nccl_interface)},
    {"hcas", offsetof(struct host_plan, hcas)},
    {"gid_index", offsetof(struct host_plan, gid_index)},
    {"ring_settings", offsetof(struct host_plan, ring_settings)},
    {"mpi_home", offsetof(struct host_plan, mpi.home)},
    {"nccl_folder", offsetof(struct host_plan, nccl.folder)},
    {"libraries", offsetof(struct host_plan, libraries)},
    {"conda_artifacts", offsetof(struct host_plan, conda_artifacts)},
    {"bench_replaces", offsetof(struct host_plan, bench_replaces)},
};

struct host_plan state_plan(const struct state *state, const char *host)
{
    struct host_plan plan = {0};
    for (size_t i = 0; i < COUNT_OF(plan_texts); i++)
        *(char **)((char *)&plan + plan_texts[i].offset) =
            xstrdup_optional(state_get(state, host, plan_texts[i].key));
    const char *layout = state_get(state, host, "mpi_layout");
    plan.mpi.layout = layout ? leading_number(layout) : 0;
    /* An origin is not stored, since the place tells it. */
    plan.mpi.origin = !plan.mpi.home || home_is_path(plan.mpi.home) ? ORIGIN_HOSTS
                      : strcmp(plan.mpi.home, HOME_CONTROLLER) == 0 ? ORIGIN_CONTROLLER
                                                                    : ORIGIN_ARTIFACT;
    plan.nccl.origin = !plan.nccl.folder || *plan.nccl.folder == '/'       ? ORIGIN_HOSTS
                       : text_starts_with(plan.nccl.folder, NCCL_TREE "/") ? ORIGIN_CONTROLLER
                                                                           : ORIGIN_ARTIFACT;
    return plan;
}

void state_put_plan(struct state *state, const char *host, const struct host_plan *plan)
{
    for (size_t i = 0; i < COUNT_OF(plan_texts); i++)
        state_set(state, host, plan_texts[i].key,
                  *(char *const *)((const char *)plan + plan_texts[i].offset));
    AUTO_FREE char *layout = plan->mpi.layout ? xformat("%u", plan->mpi.layout) : NULL;
    state_set(state, host, "mpi_layout", layout);
}

/* The fields go by position, so another number of them leaves the inventory unknown. */
struct inventory state_inventory(const struct state *state, const char *host)
{
    const char *text = state_get(state, host, "inventory");
    struct inventory inventory = {.host = host};
    AUTO(string_list) fields = {0};
    text_split(text ? text : "", "\t", &fields);
    if (fields.count != FACT_COUNT + 1)
        return inventory;
    for (size_t i = 0; i < FACT_COUNT; i++)
        inventory.facts[i] = xstrdup(fields.items[i] + 1);
    inventory.has_gpu = strcmp(fields.items[FACT_COUNT], "gpu") == 0;
    inventory.is_known = true;
    return inventory;
}

void state_put_inventory(struct state *state, const struct inventory *inventory)
{
    AUTO(buffer) text = {0};
    for (size_t i = 0; i < FACT_COUNT; i++)
        buffer_printf(&text, "=%s\t", inventory->facts[i]);
    buffer_append_text(&text, inventory->has_gpu ? "gpu" : "cpu");
    state_set(state, inventory->host, "inventory", text.data);
}

const char *state_artifact(const struct state *state, const char *host, const char *name)
{
    AUTO_FREE char *key = xformat("artifacts/%s", name);
    return state_get(state, host, key);
}

void state_put_artifact(struct state *state, const char *host, const char *name, const char *digest)
{
    AUTO_FREE char *key = xformat("artifacts/%s", name);
    state_set(state, host, key, digest);
}
