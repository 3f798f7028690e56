/* Finds the running job that is meant, and says whether it gets on. */
#include <math.h>
#include <string.h>

#include "base/console.h"
#include "commands/commands.h"
#include "common/clock.h"
#include "job/snapshot.h"
#include "report/live_job.h"
#include "store/log_folder.h"

enum {
    MIN_STALL_SECONDS = 3,
    MAX_STALL_SECONDS = 24 * 3600,
};

/* Without a name, a lone process such as an interactive step counts only if there is no other. */
static size_t find_meant(const struct found_jobs *all, const char *name, struct live_job **found)
{
    size_t count = 0;
    for (int pass = 0; pass < 2 && !count; pass++) {
        for (size_t i = 0; i < all->job_count; i++) {
            struct live_job *job = &all->jobs[i];
            bool is_sure = name ? strcmp(job->names.items[0], name) == 0 : job->size > 1;
            if (is_sure || (pass && (!name || string_list_contains(&job->names, name)))) {
                *found = job;
                count++;
            }
        }
    }
    return count;
}

static void list_jobs(struct invocation *invocation, const struct found_jobs *all, const char *name,
                      size_t meant)
{
    json_t *jobs = json_array();
    for (size_t i = 0; i < all->job_count; i++)
        json_array_append_new(jobs, live_job_listing(&all->jobs[i]));
    terminal_live_jobs(jobs);
    json_object_set_new(invocation->extra, "jobs", jobs);
    const char *fix =
        all->job_count ? "give one's id: diagnose JOB"
                       : "log in as the job's user; ranks are known by the variables of `launch`, "
                         "torchrun, mpirun or srun. For a job that has ended, use `explain`";
    if (meant)
        findings_add(&invocation->findings, SEVERITY_UNKNOWN, FINDING_PROGRESS_UNKNOWN, NULL, fix,
                     "%zu jobs are running%s%s", meant, name ? " as " : "", name ? name : "");
    else
        findings_add(&invocation->findings, SEVERITY_UNKNOWN, FINDING_PROGRESS_UNKNOWN, NULL, fix,
                     "no job%s%s is running under this login", name ? " called " : "",
                     name ? name : "");
}

/* The question is the job's health: a host that is down is its cause, or else beside the point. */
static void excuse_unreached(struct findings *findings)
{
    for (size_t i = 0; i < findings->count; i++)
        if (catalogue[findings->items[i].id].effect == EFFECT_UNREACHED)
            findings->items[i].severity = SEVERITY_WARNING;
}

static bool has_grown(const struct snapshot_request *request, const struct live_job *job)
{
    if (!job->absent_count || live_job_state(job) != LIVE_STILL)
        return false;
    AUTO(found_jobs) later = snapshot_find_all(request);
    for (size_t i = 0; i < later.job_count; i++) {
        const struct live_job *same = &later.jobs[i];
        if (strcmp(same->key, job->key) == 0 && same->rank_count > job->rank_count &&
            live_job_age(same) >= live_job_age(job))
            return true;
    }
    return false;
}

static void examine(struct invocation *invocation, struct snapshot_request *request,
                    struct live_job *job)
{
    struct findings *findings = &invocation->findings;
    console_phase_begin("watch");
    snapshot_watch(request, job);
    AUTO(log_folder) logs = {.lock = -1};
    if (live_job_state(job) != LIVE_PROGRESS && !fleet_signal(invocation->operation.fleet))
        logs = log_folder_create(invocation->operation.state, "diagnose", findings);
    request->folder = logs.path;
    snapshot_question(request, job);
    bool is_starting = has_grown(request, job);
    console_phase_cancel();
    if (fleet_signal(invocation->operation.fleet))
        return;
    if (is_starting) {
        findings_add(findings, SEVERITY_UNKNOWN, FINDING_PROGRESS_UNKNOWN, NULL,
                     "look again once all have started", "the ranks of %s are still starting",
                     job->names.items[0]);
        return;
    }
    json_t *summary = live_job_summary(job);
    terminal_live_job(summary);
    json_object_set_new(invocation->extra, "job", summary);
    AUTO_FREE char *file = logs.path ? snapshot_save(job, logs.path) : NULL;
    excuse_unreached(findings);
    live_job_check(job, &(struct live_report){SEVERITY_ERROR, .file = file}, findings);
    /* The folder is in use until its last file is written. */
    invocation_leave_hosts(invocation);
}

int command_diagnose(struct invocation *invocation, struct error *error)
{
    const struct string_list *operands = &invocation->options.operands;
    double stall_timeout = DEFAULT_STALL_SECONDS;
    if (operands->count > 1)
        return error_set(error, "diagnose looks at one job; name only one");
    if (option_seconds(invocation, OPTION_DURATION, &stall_timeout, error) < 0)
        return -1;
    if (stall_timeout < MIN_STALL_SECONDS || stall_timeout > MAX_STALL_SECONDS)
        return error_set(error, "diagnose takes a --duration from 3s to 24h");
    if (invocation_open_state(invocation, error) < 0 ||
        invocation_make_fleet(invocation, false, error) < 0)
        return -1;
    struct fleet *fleet = invocation->operation.fleet;
    AUTO_FREE struct node **nodes = xcalloc(fleet_size(fleet), sizeof(*nodes));
    FOR_EACH_NODE (node, fleet)
        nodes[node->index] = node;
    struct snapshot_request request = {
        nodes, fleet_size(fleet), fleet_size(fleet) < invocation->cluster->host_count,
        .purpose = LIVE_DIAGNOSIS, .stall_timeout = (unsigned)ceil(stall_timeout)};

    /* It writes nothing there, so the prefix may be anyone's. */
    double began = clock_seconds();
    console_phase_begin("connect");
    fleet_connect(fleet, NULL, NULL);
    AUTO(found_jobs) all = snapshot_find_all(&request);
    console_phase_cancel();
    if (!fleet_usable_count(fleet))
        return 0;
    const char *name = operands->count ? operands->items[0] : NULL;
    struct live_job *found = NULL;
    size_t meant = find_meant(&all, name, &found);
    if (meant != 1) {
        list_jobs(invocation, &all, name, meant);
        return 0;
    }
    struct live_job *job = found_jobs_choose(&all, found);
    job->login_seconds = (unsigned)(clock_seconds() - began);
    examine(invocation, &request, job);
    live_job_destroy(job);
    return 0;
}
