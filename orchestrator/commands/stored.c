#include "stored.h"

#include "model/members.h"
#include "store/baseline.h"

int stored_load(const struct invocation *invocation, struct history *history, struct error *error)
{
    *history = (struct history){0};
    struct state *state =
        state_open(option(invocation, OPTION_STATE_DIR), invocation->cluster, true, error);
    int result = state ? history_load(state, history, error) : -1;
    state_close(state);
    return result;
}

int stored_lacks_runs(const struct invocation *invocation, struct error *error)
{
    return error_set(error, "cluster %s has no stored run; `deploy` or `run` makes one",
                     invocation->cluster->name);
}

static enum entry_kind kind_of(const struct invocation *invocation)
{
    enum command_role role = invocation->options.command->role;
    return role == ROLE_ISOLATES  ? ENTRY_ISOLATION
           : role == ROLE_ACCEPTS ? ENTRY_ACCEPTANCE
                                  : ENTRY_RUN;
}

static bool measures(const struct invocation *invocation)
{
    return kind_of(invocation) != ENTRY_RUN ||
           (invocation->options.command->role == ROLE_RUNS && !option(invocation, OPTION_NO_RUN) &&
            !option(invocation, OPTION_DRY_RUN));
}

const char *stored_first_id(const struct invocation *invocation)
{
    if (kind_of(invocation) != ENTRY_RUN)
        return json_string_value(json_object_get(invocation->extra, "id"));
    return invocation->results.count ? invocation->results.items[0].id : NULL;
}

int stored_begin(struct invocation *invocation, struct error *error)
{
    const struct state *state = invocation->operation.state;
    if (!measures(invocation))
        return 0;
    /* On a full disk the record is left empty, which serves as well. */
    history_record_command(state, kind_of(invocation), invocation->command_line, NULL, NULL, error);
    bool looks_back = kind_of(invocation) == ENTRY_ACCEPTANCE || baselines_exist(state);
    return looks_back ? history_load(state, &invocation->history, error) : 0;
}

int stored_end(const struct invocation *invocation, const struct findings *findings,
               struct error *error)
{
    const struct state *state = invocation->operation.state;
    if (!state || !measures(invocation))
        return 0;
    return history_record_command(state, kind_of(invocation), invocation->command_line, findings,
                                  stored_first_id(invocation), error);
}
