#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/console.h"
#include "checks/checks.h"
#include "commands/commands.h"
#include "common/units.h"
#include "deploy/container.h"
#include "deploy/hardware.h"
#include "deploy/software.h"
#include "job/job.h"
#include "model/check.h"
#include "transport/ssh.h"

/* What is made ready on the controller before any host is touched. */
struct supplies {
    struct software *software;
    char *controller_key;
    char *peer_key;
    char *peer_key_path;
};

static int ensure_key(const struct operation *operation, const char *name, char **public_key,
                      struct error *error)
{
    char *path = state_path(operation->state, name);
    bool may_wait = operation->dry_run && access(path, F_OK) < 0;
    *public_key = may_wait ? NULL : ssh_key_ensure(path, error);
    free(path);
    return may_wait || *public_key ? 0 : -1;
}

static int gather(struct invocation *invocation, struct supplies *supplies, struct error *error)
{
    struct operation *operation = &invocation->operation;
    supplies->peer_key_path = state_path(operation->state, PEER_KEY_FILE);
    supplies->software = invocation_prepare_software(invocation, error);
    if (!supplies->software ||
        ensure_key(operation, CONTROLLER_KEY_FILE, &supplies->controller_key, error) < 0)
        return -1;
    return ensure_key(operation, PEER_KEY_FILE, &supplies->peer_key, error);
}

static void release(struct supplies *supplies)
{
    software_destroy(supplies->software);
    free(supplies->controller_key);
    free(supplies->peer_key);
    free(supplies->peer_key_path);
}

static size_t count_changes(const struct fleet *fleet)
{
    size_t count = 0;
    for (size_t i = 0; i < fleet_size(fleet); i++)
        count += fleet_node(fleet, i)->changes.count;
    return count;
}

static size_t begin_step(const struct operation *operation, const char *name)
{
    console_phase_begin(name);
    return count_changes(operation->fleet);
}

static void end_step(const struct operation *operation, size_t changes_before, uint64_t bytes_sent)
{
    size_t changes = count_changes(operation->fleet) - changes_before;
    if (fleet_usable_count(operation->fleet) == 0)
        console_phase_cancel();
    else if (changes == 0)
        console_phase_end("up to date");
    else
        console_phase_end("%zu change%s%s%s%s", changes, plural(changes),
                          operation->dry_run ? " to make" : "", bytes_sent ? ", sent " : "",
                          bytes_sent ? size_to_text(bytes_sent).text : "");
}

/* `is_due`: the active tests are made even if nothing changes. */
static void set_up(struct invocation *invocation, const struct supplies *supplies, bool is_due)
{
    struct operation *operation = &invocation->operation;
    size_t before = begin_step(operation, "keys");
    keys_authorize_controller(operation, supplies->controller_key);
    end_step(operation, before, 0);
    operation_save(operation);

    software_send_image(supplies->software);
    container_enter(operation, LACKING_IMAGE_INSTALL);
    preflight_gather(operation, supplies->software, PROBE_ASK);
    preflight_check_hosts(operation, is_due);
    before = count_changes(operation->fleet);
    software_choose(supplies->software);
    preflight_check_software(operation);
    console_phase_begin("files");
    uint64_t sent = software_distribute(supplies->software);
    end_step(operation, before, sent);

    before = begin_step(operation, "environment");
    environment_install(operation);
    software_finish(supplies->software);
    keys_share_with_peers(operation, supplies->peer_key_path, supplies->peer_key);
    end_step(operation, before, 0);

    if (!is_due && count_changes(operation->fleet))
        network_test(operation);
    /* Only now do the hosts have the NCCL that their ranks will load. */
    if (!operation->dry_run && (is_due || count_changes(operation->fleet))) {
        probe_gpus(operation, PROBE_EXERCISE);
        preflight_apply(operation, check_gpus);
        preflight_apply(operation, check_rdma);
    }
    findings_rank(operation->findings);
    fleet_fail_unfit(operation->fleet);
}

/* An earlier pass counts only for a host known not to have changed, so also not after a kill. */
static void set_up_voiding_launch_test(struct invocation *invocation,
                                       const struct supplies *supplies)
{
    struct operation *operation = &invocation->operation;
    size_t count = fleet_size(operation->fleet);
    char **passed = xcalloc(count, sizeof(*passed));
    bool is_due = !option(invocation, OPTION_NO_RUN);
    for (size_t i = 0; i < count; i++) {
        const char *name = fleet_node(operation->fleet, i)->host->name;
        passed[i] = xstrdup_optional(state_get(operation->state, name, KNOWN_LAUNCH_TEST));
        state_set(operation->state, name, KNOWN_LAUNCH_TEST, NULL);
        is_due |= !passed[i];
    }
    operation_save(operation);
    set_up(invocation, supplies, is_due);
    for (size_t i = 0; i < count; i++) {
        const struct node *node = fleet_node(operation->fleet, i);
        if (node->status == NODE_OK)
            state_set(operation->state, node->host->name, KNOWN_LAUNCH_TEST, passed[i]);
        free(passed[i]);
    }
    free(passed);
    operation_save(operation);
}

/* Stands for what a launch depends on and no host stores. */
static struct digest_text launch_fingerprint(const struct operation *operation)
{
    struct buffer setting = {0};
    wire_put_list(&setting, &operation->cluster->mpi_args);
    for (size_t i = 0; i < fleet_size(operation->fleet); i++) {
        const struct node *node = fleet_node(operation->fleet, i);
        buffer_printf(&setting, "%s %d %d %s\n", node->host->name, node->host->slots,
                      node->facts.usable_gpus, node->facts.mpi_version);
    }
    struct digest digest = sha256_of(setting.data, setting.size);
    buffer_release(&setting);
    return digest_to_text(&digest);
}

static bool test_launch(struct invocation *invocation)
{
    struct operation *operation = &invocation->operation;
    struct fleet *fleet = operation->fleet;
    struct digest_text fingerprint = launch_fingerprint(operation);
    bool is_proven = option(invocation, OPTION_NO_RUN);
    for (size_t i = 0; i < fleet_size(fleet); i++) {
        const char *tested =
            state_get(operation->state, fleet_node(fleet, i)->host->name, KNOWN_LAUNCH_TEST);
        is_proven &= tested && strcmp(tested, fingerprint.hex) == 0;
    }
    if (is_proven ||
        (option(invocation, OPTION_NO_RUN) && measure_launch_test_is_put_off(operation)))
        return true;
    bool passed =
        measure_launch_test(operation, operation->cluster->runs, operation->cluster->run_count);
    for (size_t i = 0; i < fleet_size(fleet); i++)
        state_set(operation->state, fleet_node(fleet, i)->host->name, KNOWN_LAUNCH_TEST,
                  passed ? fingerprint.hex : NULL);
    operation_save(operation);
    return passed;
}

static bool renew_peer_key(struct operation *operation, struct supplies *supplies)
{
    struct error error;
    int result = dropped_hosts_revoke_key(operation, &error);
    if (result > 0)
        free(TAKE(supplies->peer_key));
    if (result > 0 && !operation->dry_run)
        result = ensure_key(operation, PEER_KEY_FILE, &supplies->peer_key, &error);
    if (result < 0)
        state_report_unwritable(operation->findings, SEVERITY_ERROR, error.text);
    return result >= 0;
}

static void deploy(struct invocation *invocation, struct supplies *supplies)
{
    struct operation *operation = &invocation->operation;
    const struct cluster *cluster = operation->cluster;
    job_check_user_args(operation->cluster, operation->findings);
    invocation_connect(invocation);
    prefix_claim(operation, false);
    if (!hosts_lock(operation) || !renew_peer_key(operation, supplies))
        return;
    dropped_hosts_report(operation);
    set_up_voiding_launch_test(invocation, supplies);
    plan_print(operation->fleet, operation->dry_run);
    bool has_runs = !option(invocation, OPTION_NO_RUN);
    if (operation->dry_run ||
        !invocation_all_usable(invocation, has_runs ? "the runs" : "the launch test") ||
        !test_launch(invocation) || !has_runs)
        return;
    const struct run **runs = xcalloc(cluster->run_count, sizeof(*runs));
    for (size_t i = 0; i < cluster->run_count; i++)
        runs[i] = &cluster->runs[i];
    invocation_do_runs(invocation, runs, cluster->run_count);
    free(runs);
}

int command_deploy(struct invocation *invocation, struct error *error)
{
    int locked_out = invocation_open_locked(invocation, error);
    if (locked_out)
        return locked_out;
    struct supplies supplies = {0};
    int result = gather(invocation, &supplies, error);
    if (result == 0)
        result = invocation_make_fleet(invocation, false, error);
    if (result == 0)
        deploy(invocation, &supplies);
    release(&supplies);
    return result;
}
