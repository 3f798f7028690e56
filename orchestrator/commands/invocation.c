/* From options and a cluster to a connected fleet. */
#include <errno.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/console.h"
#include "base/output_queue.h"
#include "commands/commands.h"
#include "common/files.h"
#include "common/hostlist.h"
#include "common/text.h"
#include "common/units.h"
#include "config/quantities.h"
#include "deploy/keys.h"
#include "lab/lab.h"
#include "stored.h"

enum {
    SPARE_DESCRIPTORS = 32
};

int option_seconds(const struct invocation *invocation, enum option_id id, double *seconds,
                   struct error *error)
{
    const char *text = option(invocation, id);
    if (text && (!quantity_seconds(text, seconds) || *seconds <= 0))
        return error_set(error, "--%s takes a time such as 30s, 5m or 1h, not \"%s\"",
                         option_table[id].name, text);
    return 0;
}

char *host_program_path(const char *name)
{
    AUTO_FREE char *self = link_read("/proc/self/exe");
    AUTO_FREE char *folder = path_parent(self ? self : ".");
    AUTO_FREE char *root = path_parent(folder);
    return xformat("%s/" HOST_PROGRAM_DIR "/%s", root, name);
}

static char *describe_holder(const struct invocation *invocation)
{
    const struct passwd *user = getpwuid(getuid());
    struct utsname system = {0};
    uname(&system);
    const char *command = invocation->options.command->name;
    return xformat("%s %s by %s on %s (process %d)", strchr("aeiou", *command) ? "an" : "a",
                   command, user ? user->pw_name : "someone", system.nodename, (int)getpid());
}

int invocation_open_state(struct invocation *invocation, struct error *error)
{
    bool dry_run = option(invocation, OPTION_DRY_RUN);
    free(invocation->holder);
    invocation->holder = describe_holder(invocation);
    invocation->operation = (struct operation){
        .cluster = invocation->cluster,
        .state =
            state_open(option(invocation, OPTION_STATE_DIR), invocation->cluster, dry_run, error),
        .findings = &invocation->findings,
        .holder = invocation->holder,
        .dry_run = dry_run,
        .verify = option(invocation, OPTION_VERIFY),
        .force = option(invocation, OPTION_FORCE),
    };
    return invocation->operation.state ? 0 : -1;
}

int invocation_open_locked(struct invocation *invocation, struct error *error)
{
    if (invocation_open_state(invocation, error) < 0)
        return -1;
    struct operation *operation = &invocation->operation;
    if (operation->dry_run || state_lock(operation->state, operation->holder, error) == 0)
        return stored_begin(invocation, error);
    if (errno != EWOULDBLOCK)
        return -1;
    findings_add(&invocation->findings, SEVERITY_ERROR, FINDING_LOCKED, NULL,
                 "wait for that command to end", "%s", error->text);
    return 1;
}

static int start_lab(struct invocation *invocation, struct error *error)
{
    struct state *state = invocation->operation.state;
    AUTO_FREE char *kept = state_path(state, "lab");
    AUTO_FREE char *folder =
        access(kept, F_OK) == 0 ? TAKE(kept) : state_writable_folder(state, "lab", error);
    invocation->lab = folder ? lab_start(invocation->cluster, folder, error) : NULL;
    if (!invocation->lab)
        return -1;
    for (size_t i = 0; i < invocation->cluster->host_count; i++)
        if (invocation->cluster->hosts[i].lab_rate && !lab_has_namespaces(invocation->lab))
            findings_add(&invocation->findings, SEVERITY_WARNING, FINDING_LAB_RATE_IGNORED, NULL,
                         "run as root, or where user namespaces are allowed",
                         "the lab runs on loopback ports here, so `rate` does not apply");
    return 0;
}

/* Taken out of the environment, so that neither the lab's hosts nor a ProxyCommand inherit it. */
static void get_password(struct invocation *invocation, char **password)
{
    const char *variable = invocation->cluster->password_env;
    const char *value = variable ? getenv(variable) : NULL;
    *password = value && *value ? xstrdup(value) : NULL;
    if (variable)
        unsetenv(variable);
    if (!option(invocation, OPTION_ASK_PASS))
        return;
    if (invocation->cluster->is_lab || !cluster_has_logins(invocation->cluster)) {
        findings_add(&invocation->findings, SEVERITY_NOTE, FINDING_OPTION_UNUSED, NULL, "",
                     "--ask-pass has no effect with %s, which needs no password",
                     invocation->cluster->is_lab ? "[lab]" : "transport = slurm");
        return;
    }
    free(TAKE(*password)); /* the login asks for it, below the fingerprints of new hosts */
}

static int check_descriptors(const struct cluster *cluster, struct error *error)
{
    size_t needed = SPARE_DESCRIPTORS;
    for (size_t i = 0; i < cluster->host_count; i++)
        needed += cluster->hosts[i].selected;
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) < 0 || needed <= files.rlim_cur)
        return 0;
    return error_set(error,
                     "these hosts need %zu open files, and the hard limit is %llu; raise it "
                     "(ulimit -Hn, limits.conf), or take fewer at a time with --limit",
                     needed, (unsigned long long)files.rlim_cur);
}

static int check_allocation(const struct invocation *invocation, struct error *error)
{
    const struct cluster *cluster = invocation->cluster;
    /* destroy may be after hosts that the file no longer lists. */
    bool has_host = invocation->options.command->role == ROLE_DESTROYS;
    for (size_t i = 0; i < cluster->host_count; i++)
        has_host |= cluster->hosts[i].selected;
    if (cluster_uses_slurm(cluster) && !getenv("SLURM_JOB_ID"))
        return error_set(
            error,
            "%s: %s = slurm needs an allocation; run this under salloc, or in an sbatch script",
            cluster->path, cluster->is_allocation ? "hosts" : "transport");
    return has_host ? 0 : error_set(error, "none of the hosts chosen is in this Slurm allocation");
}

static void create_fleet(struct invocation *invocation, const char *password,
                         bool always_send_agent, struct error *error)
{
    const struct cluster *cluster = invocation->cluster;
    struct operation *operation = &invocation->operation;
    AUTO_FREE char *key = state_path(operation->state, CONTROLLER_KEY_FILE);
    AUTO_FREE char *known_hosts = state_path(operation->state, "known_hosts");
    AUTO_FREE char *logins = state_path(operation->state, "logins");
    AUTO_FREE char *agent = host_program_path("nccl-agent");
    bool asks = option(invocation, OPTION_ASK_PASS) && !password && !cluster->is_lab &&
                cluster_has_logins(cluster);
    struct fleet_options options = {
        .ssh = {.cluster_key = access(key, R_OK) == 0 ? key : NULL,
                .known_hosts = invocation->lab ? lab_known_hosts(invocation->lab) : known_hosts,
                .last_logins = invocation->lab ? NULL : logins,
                .record_new_keys = !operation->dry_run,
                .strict_host_keys = cluster->strict_host_keys || invocation->lab,
                .ignore_user_setup = invocation->lab,
                .password = password,
                .asks_password = asks,
                .typed_password = invocation->keeps_password ? &invocation->password : NULL,
                .cluster_key_forwards = keys_allow_forwarding(operation),
                .password_variable_is_unset = cluster->password_env && !password && !asks},
        .transport = cluster->transport,
        .timeout_seconds = cluster->timeout_seconds,
        .agent_path = agent,
        .always_send_agent = always_send_agent,
        .dry_run = operation->dry_run,
        .findings = &invocation->findings,
    };
    operation->fleet = fleet_create(&options, error);
}

void invocation_forget_password(struct invocation *invocation)
{
    if (invocation->password)
        explicit_bzero(invocation->password, strlen(invocation->password));
    free(invocation->password);
    invocation->password = NULL;
}

int invocation_make_fleet(struct invocation *invocation, bool always_send_agent,
                          struct error *error)
{
    const struct cluster *cluster = invocation->cluster;
    struct operation *operation = &invocation->operation;
    if (!invocation->password)
        get_password(invocation, &invocation->password);
    if (check_allocation(invocation, error) == 0 && check_descriptors(cluster, error) == 0 &&
        (!cluster->is_lab || invocation->lab || start_lab(invocation, error) == 0))
        create_fleet(invocation, invocation->password, always_send_agent, error);
    if (!invocation->keeps_password)
        invocation_forget_password(invocation);
    if (!operation->fleet)
        return -1;
    output_queue_start();
    for (size_t i = 0; i < cluster->host_count; i++) {
        const struct host *host = &cluster->hosts[i];
        if (host->selected)
            fleet_add(operation->fleet, host, cluster->prefix,
                      state_host(operation->state, host->name).key);
    }
    operation_begin(operation);
    return 0;
}

void invocation_connect(struct invocation *invocation)
{
    struct fleet *fleet = invocation->operation.fleet;
    console_phase_begin("connect");
    fleet_connect(fleet, NULL, NULL);
    owner_check(&invocation->operation);
    size_t usable = fleet_usable_count(fleet);
    if (usable == fleet_size(fleet))
        console_phase_end("%zu host%s", usable, plural(usable));
    else if (usable)
        console_phase_end("%zu of %zu hosts", usable, fleet_size(fleet));
    else
        console_phase_cancel();
}

bool invocation_all_usable(struct invocation *invocation, const char *what)
{
    const struct fleet *fleet = invocation->operation.fleet;
    AUTO(string_list) failed = {0};
    FOR_EACH_NODE (node, fleet)
        if (!node_is_usable(node))
            string_list_add(&failed, node->host->name);
    if (!failed.count || failed.count == fleet_size(fleet))
        return !failed.count;
    AUTO_FREE char *list = hostlist_fold(&failed);
    AUTO(buffer) fix = {0};
    buffer_printf(&fix, "to go on without %s, add --exclude ", failed.count == 1 ? "it" : "them");
    shell_quote(&fix, list);
    findings_add(&invocation->findings, SEVERITY_NOTE, FINDING_HOSTS_FAILED, NULL, fix.data,
                 "%s did not start, since %zu %shost%s failed", what, failed.count,
                 option(invocation, OPTION_EXCLUDE) ? "more " : "", plural(failed.count));
    return false;
}
