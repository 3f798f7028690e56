/* The order of all that comes before a job: one table of steps, of which each mode takes some. */
#include "commands/pipeline.h"

#include <string.h>
#include <unistd.h>

#include "base/console.h"
#include "checks/checks.h"
#include "checks/order.h"
#include "common/units.h"
#include "deploy/as_root.h"
#include "deploy/container.h"
#include "deploy/hardware.h"
#include "deploy/software.h"
#include "deploy/verbs.h"
#include "job/job.h"
#include "model/verdict.h"
#include "transport/ssh.h"

/* What one step leaves for a later one. */
struct pipeline {
    struct invocation *invocation;
    struct operation *operation;
    enum pipeline_mode mode;
    struct error *error;
    struct software *software;
    struct source benchmark;
    char *controller_key; /* public keys; NULL in a dry run that has none yet */
    char *peer_key;
    struct string_list launch_tests; /* by node: the one that it had passed, or "" */
    bool tests_are_due;              /* the active ones, even if nothing changes */
    size_t counted_changes;          /* those that a line of progress has told of */
};

static void pipeline_release(struct pipeline *pipeline)
{
    software_destroy(pipeline->software);
    source_release(&pipeline->benchmark);
    string_list_release(&pipeline->launch_tests);
    free(pipeline->controller_key);
    free(pipeline->peer_key);
}

static int open_state(struct pipeline *pipeline)
{
    if (pipeline->operation->state)
        return 0;
    return pipeline->mode & PIPELINE_LOCK
               ? invocation_open_locked(pipeline->invocation, pipeline->error)
               : invocation_open_state(pipeline->invocation, pipeline->error);
}

static int read_software(struct pipeline *pipeline)
{
    AUTO_FREE char *programs = host_program_path(".");
    console_phase_begin("prepare");
    pipeline->software = software_prepare(pipeline->operation, programs, pipeline->error);
    console_phase_cancel();
    return pipeline->software ? 0 : -1;
}

static int read_benchmark(struct pipeline *pipeline)
{
    AUTO_FREE char *programs = host_program_path(".");
    return benchmark_read(programs, &pipeline->benchmark, pipeline->error);
}

static int ensure_key(const struct operation *operation, const char *name, char **public_key,
                      struct error *error)
{
    AUTO_FREE char *path = state_path(operation->state, name);
    bool may_wait = operation->dry_run && access(path, F_OK) < 0;
    *public_key = may_wait ? NULL : ssh_key_ensure(path, error);
    return may_wait || *public_key ? 0 : -1;
}

static int make_keys(struct pipeline *pipeline)
{
    const struct operation *operation = pipeline->operation;
    if (ensure_key(operation, CONTROLLER_KEY_FILE, &pipeline->controller_key, pipeline->error) < 0)
        return -1;
    return ensure_key(operation, PEER_KEY_FILE, &pipeline->peer_key, pipeline->error);
}

static int make_fleet(struct pipeline *pipeline)
{
    return invocation_make_fleet(pipeline->invocation, false, pipeline->error);
}

static void check_mpi_args(struct pipeline *pipeline)
{
    job_check_user_args(pipeline->operation->cluster, pipeline->operation->findings);
}

static void connect_hosts(struct pipeline *pipeline)
{
    invocation_connect(pipeline->invocation);
}

static void claim_prefix(struct pipeline *pipeline)
{
    prefix_claim(pipeline->operation, !(pipeline->mode & (PIPELINE_DEPLOY | PIPELINE_MEASURE)));
}

static int lock_hosts(struct pipeline *pipeline)
{
    return !hosts_lock(pipeline->operation);
}

static int renew_peer_key(struct pipeline *pipeline)
{
    struct operation *operation = pipeline->operation;
    struct error error;
    int result = dropped_hosts_revoke_key(operation, &error);
    if (result > 0)
        free(TAKE(pipeline->peer_key));
    if (result > 0 && !operation->dry_run)
        result = ensure_key(operation, PEER_KEY_FILE, &pipeline->peer_key, &error);
    if (result < 0)
        state_report_unwritable(operation->findings, SEVERITY_ERROR, error.text);
    else
        dropped_hosts_report(operation);
    return result < 0;
}

/* An earlier pass counts only for a host known not to have changed, so also not after a kill. */
static void void_launch_test(struct pipeline *pipeline)
{
    struct operation *operation = pipeline->operation;
    pipeline->tests_are_due = !option(pipeline->invocation, OPTION_NO_RUN);
    FOR_EACH_NODE (node, operation->fleet) {
        const char *passed = state_host(operation->state, node->host->name).launch_test;
        string_list_add(&pipeline->launch_tests, passed ? passed : "");
        pipeline->tests_are_due |= !passed;
        state_put_launch_test(operation->state, node->host->name, NULL);
    }
    operation_save(operation);
}

/* New data, say, in an artifact is no reason to test again. */
static bool launches_as_before(const struct pipeline *pipeline, const struct node *node)
{
    const char *passed = pipeline->launch_tests.items[node->index];
    return !node->changes.count ||
           (node->changes.count == node->artifact_changes &&
            strcmp(passed, pipeline->invocation->launch_fingerprint.hex) == 0);
}

static bool any_launch_differs(const struct pipeline *pipeline)
{
    FOR_EACH_NODE (node, pipeline->operation->fleet)
        if (!launches_as_before(pipeline, node))
            return true;
    return false;
}

static void restore_launch_test(struct pipeline *pipeline)
{
    FOR_EACH_NODE (node, pipeline->operation->fleet) {
        const char *passed = pipeline->launch_tests.items[node->index];
        if (node_is_usable(node) && launches_as_before(pipeline, node) && *passed)
            state_put_launch_test(pipeline->operation->state, node->host->name, passed);
    }
    operation_save(pipeline->operation);
}

static size_t count_changes(const struct fleet *fleet)
{
    size_t count = 0;
    FOR_EACH_NODE (node, fleet)
        count += node->changes.count;
    return count;
}

static void skip_changes(struct pipeline *pipeline)
{
    pipeline->counted_changes = count_changes(pipeline->operation->fleet);
}

/* Ends the line of progress with the changes made since the last such line. */
static void tell_changes(struct pipeline *pipeline, uint64_t bytes_sent)
{
    const struct operation *operation = pipeline->operation;
    size_t changes = count_changes(operation->fleet) - pipeline->counted_changes;
    pipeline->counted_changes += changes;
    if (fleet_usable_count(operation->fleet) == 0)
        console_phase_cancel();
    else if (changes == 0)
        console_phase_end("up to date");
    else
        console_phase_end("%zu change%s%s%s%s", changes, plural(changes),
                          operation->dry_run ? " to make" : "", bytes_sent ? ", sent " : "",
                          bytes_sent ? size_to_text(bytes_sent).text : "");
}

static void install_key(struct pipeline *pipeline)
{
    skip_changes(pipeline);
    console_phase_begin("keys");
    keys_authorize_controller(pipeline->operation, pipeline->controller_key);
    tell_changes(pipeline, 0);
    operation_save(pipeline->operation);
}

/* It must be this version's, also after an upgrade with no deploy since. */
static void refresh_benchmark(struct pipeline *pipeline)
{
    benchmark_refresh(pipeline->operation, &pipeline->benchmark);
}

static void enter_container(struct pipeline *pipeline)
{
    container_enter(pipeline->operation, pipeline->mode == PIPELINE_DEPLOY ? LACKING_IMAGE_INSTALL
                                         : pipeline->mode & PIPELINE_USE
                                             ? LACKING_IMAGE_FAIL
                                             : LACKING_IMAGE_STAY_OUTSIDE);
}

/* `run` and `tune` start the runs that they name, or else any. */
static bool may_start(const struct invocation *invocation, const struct run *run)
{
    const char *command = invocation->options.command->name;
    const struct string_list *names = &invocation->options.operands;
    bool is_named = !names->count;
    for (size_t i = 0; i < names->count; i++)
        is_named |= strcasecmp(names->items[i], run->name) == 0;
    return is_named && (strcmp(command, "run") == 0 || strcmp(command, "tune") == 0);
}

static void check_artifacts(struct pipeline *pipeline)
{
    const struct cluster *cluster = pipeline->operation->cluster;
    AUTO_FREE const struct run **runs = xcalloc(cluster->run_count, sizeof(*runs));
    size_t count = 0;
    for (size_t i = 0; i < cluster->run_count; i++)
        if (may_start(pipeline->invocation, &cluster->runs[i]))
            runs[count++] = &cluster->runs[i];
    artifacts_check_deployed(pipeline->operation, runs, count, true);
}

static void probe(struct pipeline *pipeline)
{
    probe_gpus(pipeline->operation, pipeline->mode == PIPELINE_CHECK ? PROBE_EXERCISE : PROBE_ASK);
    operation_update_planned(pipeline->operation);
}

static void read_acs(struct pipeline *pipeline)
{
    if (!option(pipeline->invocation, OPTION_FIX))
        return;
    acs_read_as_root(pipeline->operation);
    operation_update_planned(pipeline->operation);
}

static void check_burn_in(struct operation *operation)
{
    preflight_apply(operation, check_before_burn_in);
}

static void apply_checks(struct operation *operation, unsigned needs)
{
    for (const struct ordered_check *next = check_order; next->rules; next++)
        if (next->needs & needs)
            preflight_apply(operation, next->rules);
}

/* All that needs no build. */
static void check_systems(struct pipeline *pipeline)
{
    struct operation *operation = pipeline->operation;
    if (!fleet_usable_count(operation->fleet))
        return;
    console_phase_begin("check");
    pipeline->invocation->connections = pipeline->tests_are_due ? network_test(operation) : 0;
    apply_checks(operation, NEEDS_SYSTEM);
    struct verdict so_far = verdict_of(operation->findings, NULL, 0);
    AUTO_FREE char *tally = verdict_tally(&so_far);
    console_phase_end("networks, settings and systems: %s", tally);
}

static void check_with_software(struct operation *operation)
{
    apply_checks(operation, NEEDS_PROGRAMS | NEEDS_SOFTWARE);
}

static void send_files(struct pipeline *pipeline)
{
    console_phase_begin("files");
    tell_changes(pipeline, software_send(pipeline->software));
}

/* Writing env.sh applies a host's plan. The state follows at once, so that `exec` agrees with it.
 */
static void install_environment(struct pipeline *pipeline)
{
    struct operation *operation = pipeline->operation;
    AUTO_FREE char *key_path = state_path(operation->state, PEER_KEY_FILE);
    console_phase_begin("environment");
    environment_install(operation);
    operation_store_plans(operation);
    profile_install(operation);
    software_finish(pipeline->software);
    keys_share_with_peers(operation, key_path, pipeline->peer_key);
    tell_changes(pipeline, 0);
    pipeline->invocation->launch_fingerprint = software_launch_fingerprint(pipeline->software);
}

/* Only now, since what was sent or taken away decides which libibverbs the ranks load. */
static void test_verbs(struct pipeline *pipeline)
{
    struct operation *operation = pipeline->operation;
    verbs_ask(operation);
    if (pipeline->tests_are_due || any_launch_differs(pipeline))
        rails_test(operation);
    preflight_apply(operation, check_rdma);
}

static void test_what_changed(struct pipeline *pipeline)
{
    struct operation *operation = pipeline->operation;
    bool has_changed = any_launch_differs(pipeline);
    if (has_changed && !pipeline->tests_are_due)
        network_test(operation);
    /* Only here do the hosts have the NCCL that their ranks will load. */
    if (!operation->dry_run && (has_changed || pipeline->tests_are_due)) {
        probe_gpus(operation, PROBE_EXERCISE);
        operation_update_planned(operation);
        preflight_apply(operation, check_gpus);
        preflight_apply(operation, check_rdma);
    }
    findings_rank(operation->findings);
}

static void fail_unfit(struct operation *operation)
{
    fleet_fail_unfit(operation->fleet);
}

/* A step is one of these kinds. Only `require` can end the pipeline, by returning other than 0. */
static const struct step {
    unsigned modes;
    int (*require)(struct pipeline *);
    void (*run)(struct pipeline *);
    void (*on_hosts)(struct operation *);
    void (*on_software)(struct software *);
} steps[] = {
    /* On the controller. */
    {PIPELINE_ALL, .require = open_state},
    {PIPELINE_INSPECT | PIPELINE_DEPLOY, .require = read_software},
    {PIPELINE_MEASURE, .require = read_benchmark},
    {PIPELINE_DEPLOY, .require = make_keys},
    {PIPELINE_ALL, .require = make_fleet},
    {PIPELINE_PLAN & ~PIPELINE_INFO, .run = check_mpi_args},

    /* Getting in. A visit is saved before the prefix is made. */
    {PIPELINE_ALL, .run = connect_hosts},
    {PIPELINE_ALL, .run = claim_prefix},
    {PIPELINE_LOCK, .require = lock_hosts},
    {PIPELINE_DEPLOY, .require = renew_peer_key},
    {PIPELINE_DEPLOY, .run = void_launch_test}, /* before any step that changes a host */
    {PIPELINE_DEPLOY, .run = install_key},
    {PIPELINE_MEASURE, .run = refresh_benchmark},
    {PIPELINE_DEPLOY, .on_software = software_send_image},
    {PIPELINE_PLAN, .run = enter_container},

    /* Facts, and the plan. */
    {PIPELINE_ALL, .on_hosts = survey_hosts},
    {PIPELINE_PLAN, .on_hosts = network_choose},
    {PIPELINE_INSPECT | PIPELINE_DEPLOY, .on_software = software_survey},
    {PIPELINE_USE, .on_hosts = survey_mpi},
    {PIPELINE_INSPECT | PIPELINE_MEASURE, .on_hosts = verbs_ask},
    {PIPELINE_PLAN, .on_hosts = rdma_announce},
    {PIPELINE_INFO, .on_software = software_show_present},
    {PIPELINE_USE, .run = check_artifacts},
    {PIPELINE_USE, .on_hosts = fail_unfit},
    {PIPELINE_ALL & ~PIPELINE_LAUNCH, .run = probe},
    {PIPELINE_CHECK, .run = read_acs},
    {PIPELINE_CHECK, .on_hosts = rails_test},

    /* Checks, with the builds that the later ones need. */
    {PIPELINE_BURN_IN, .on_hosts = check_burn_in},
    {PIPELINE_CHECK | PIPELINE_DEPLOY, .run = check_systems},
    {PIPELINE_CHECK, .on_software = software_check},
    {PIPELINE_DEPLOY, .run = skip_changes},
    {PIPELINE_DEPLOY, .on_software = software_build},
    {PIPELINE_CHECK | PIPELINE_DEPLOY, .on_hosts = check_with_software},
    {PIPELINE_CHECK, .on_hosts = prefix_check},

    /* Applying the plan. */
    {PIPELINE_DEPLOY, .run = send_files},
    {PIPELINE_DEPLOY, .run = install_environment},
    {PIPELINE_DEPLOY, .run = test_verbs},
    {PIPELINE_DEPLOY, .run = test_what_changed},
    {PIPELINE_DEPLOY, .on_hosts = fail_unfit},
    {PIPELINE_DEPLOY, .run = restore_launch_test},
};

int pipeline_run(struct invocation *invocation, enum pipeline_mode mode, struct error *error)
{
    AUTO(pipeline) pipeline = {invocation, &invocation->operation, mode, error,
                               .tests_are_due = mode == PIPELINE_CHECK};
    int result = 0;
    for (const struct step *step = steps; step < steps + COUNT_OF(steps) && !result; step++) {
        if (!(step->modes & mode))
            continue;
        if (step->require)
            result = step->require(&pipeline);
        else if (step->run)
            step->run(&pipeline);
        else if (step->on_hosts)
            step->on_hosts(pipeline.operation);
        else
            step->on_software(pipeline.software);
    }
    return result;
}
