/* The plan and the rules on a recording, with no host to ask. */
#include "replay.h"

#include <string.h>

#include "checks/order.h"
#include "common/name_table.h"
#include "common/text.h"
#include "hardware/interfaces.h"
#include "model/json.h"
#include "plan/rdma.h"
#include "report/terminal.h"
#include "store/recording.h"

struct replay {
    struct recording recording;
    struct checked_host *hosts; /* those that are selected, and answered */
    const struct facts **facts;
    struct host_plan **plans;
    size_t count;
    struct string_list names; /* of all that are selected */
};

static void replay_release(struct replay *replay)
{
    recording_release(&replay->recording);
    free(replay->hosts);
    free(replay->facts);
    free(replay->plans);
    string_list_release(&replay->names);
}

/* So that a fix in the cluster file can be tried. Only a host could expand a `$`. */
static void apply_variables(const struct cluster *cluster, const struct host *host,
                            struct facts *facts)
{
    size_t count;
    AUTO_FREE struct variable *variables = cluster_variables(cluster, host, NULL, &count);
    for (const struct variable *one = variables; one < variables + count; one++) {
        if (!text_starts_with(one->name, "NCCL_") || strchr(one->value, '$'))
            continue;
        AUTO_FREE char *path = xformat("env/%s", one->name);
        AUTO_FREE char *origin = xformat("env_from/%s", one->name);
        if (!one->is_unset) {
            fact_set(facts, path, one->value);
            fact_set(facts, origin, "environment");
        } else if (fact_is(facts, "environment", "%s", origin)) {
            fact_forget(facts, path);
        }
    }
}

static void add_host(struct invocation *invocation, struct replay *replay, const struct host *host,
                     struct recorded_host *recorded)
{
    string_list_add(&replay->names, host->name);
    if (!recorded || !recorded->facts.hostname) {
        findings_add(&invocation->findings, SEVERITY_ERROR, FINDING_SSH_UNREACHABLE, host->name,
                     "record it again, or leave it out with --exclude",
                     "the recording has no facts of it");
        return;
    }
    if (invocation->options.cluster_file)
        apply_variables(invocation->cluster, host, &recorded->facts);
    replay->hosts[replay->count] = (struct checked_host){
        host->name, host, &recorded->facts, recorded->plan.interface, recorded->plan.address};
    replay->facts[replay->count] = &recorded->facts;
    replay->plans[replay->count++] = &recorded->plan;
}

/* The user's file means all its hosts. The recording's also lists those that were left out. */
static void select_hosts(struct invocation *invocation, struct replay *replay)
{
    const struct cluster *cluster = invocation->cluster;
    struct name_table recorded = {0};
    for (size_t i = 0; i < replay->recording.host_count; i++)
        name_table_add(&recorded, replay->recording.hosts[i].name, &(size_t){i});
    replay->hosts = xcalloc(cluster->host_count, sizeof(*replay->hosts));
    replay->facts = xcalloc(cluster->host_count, sizeof(*replay->facts));
    replay->plans = xcalloc(cluster->host_count, sizeof(*replay->plans));
    for (size_t i = 0, index = 0; i < cluster->host_count; i++) {
        bool is_recorded = name_table_find(&recorded, cluster->hosts[i].name, &index);
        if (cluster->hosts[i].selected && (is_recorded || invocation->options.cluster_file))
            add_host(invocation, replay, &cluster->hosts[i],
                     is_recorded ? &replay->recording.hosts[index] : NULL);
    }
    name_table_release(&recorded, NULL);
}

static void describe_hosts(struct invocation *invocation, const struct replay *replay)
{
    for (size_t i = 0, next = 0; i < replay->names.count; i++) {
        const char *name = replay->names.items[i];
        bool has_facts = next < replay->count && strcmp(replay->hosts[next].name, name) == 0;
        enum outcome outcome = verdict_of_host(&invocation->findings, NULL, 0, name, false).outcome;
        json_t *object = invocation_host_json(invocation, i);
        json_object_update_new(object,
                               json_pack("{s:s, s:s, s:s}", "name", name, "status",
                                         node_status_name(!has_facts ? NODE_UNREACHABLE
                                                          : outcome == OUTCOME_FAIL ? NODE_FAILED
                                                                                    : NODE_OK),
                                         "verdict", outcome_name(outcome)));
        if (has_facts)
            host_json_add_plan(object, replay->hosts[next].facts, replay->plans[next]);
        next += has_facts;
    }
}

static void check_recorded(struct invocation *invocation, struct replay *replay)
{
    const struct check check = {invocation->cluster, replay->hosts, replay->count,
                                .findings = &invocation->findings};
    AUTO_FREE struct facts *planned = xcalloc(replay->count, sizeof(*planned));
    plan_rdma(replay->facts, replay->plans, replay->count,
              replay->count < check.cluster->host_count);
    for (size_t i = 0; i < replay->count; i++) {
        const struct address *address =
            interface_address(replay->facts[i], replay->hosts[i].interface);
        plan_set(&replay->plans[i]->address, address ? address->text : NULL);
        planned[i] = facts_as_planned(replay->facts[i], replay->plans[i]);
        replay->hosts[i].facts = &planned[i];
    }
    for (const struct ordered_check *next = check_order; replay->count && next->rules; next++)
        if (next->needs != NEEDS_PROGRAMS)
            next->rules(&check);
    findings_add(&invocation->findings, SEVERITY_UNKNOWN, FINDING_REPLAYED, NULL,
                 "`check` makes them on the hosts",
                 "a recording has no test of the networks, the GPUs or the programs");
    findings_rank(&invocation->findings);
    describe_hosts(invocation, replay);
    terminal_checked_hosts(replay->hosts, replay->count, 0);
    for (size_t i = 0; i < replay->count; i++)
        facts_release(&planned[i]);
}

int replay_check(struct invocation *invocation, struct error *error)
{
    const char *path = option(invocation, OPTION_REPLAY);
    AUTO(replay) replay = {0};
    if (option(invocation, OPTION_FIX))
        return error_set(error, "--fix needs the hosts, and --replay contacts none; leave one out");
    if (recording_load(path, &replay.recording, error) < 0)
        return -1;
    if (!invocation->cluster) {
        invocation->cluster = TAKE(replay.recording.cluster);
        if (cluster_select(invocation->cluster, option(invocation, OPTION_LIMIT),
                           option(invocation, OPTION_EXCLUDE), error) < 0)
            return -1;
    }
    select_hosts(invocation, &replay);
    if (!replay.names.count)
        return error_set(error, "%s has none of the hosts chosen", path);
    check_recorded(invocation, &replay);
    return 0;
}
