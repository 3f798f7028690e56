#include "deploy/running.h"

#include <string.h>

#include "common/text.h"
#include "common/untrusted.h"
#include "fleet/task.h"

enum {
    MAX_DESCRIPTION = 200
};

struct job_query {
    const bool *is_asked; /* by place in the fleet; NULL: all are */
    bool is_for_removal;
    const char *id; /* NULL: any job */
    struct busy_hosts *busy;
};

static bool ask(struct node *node, struct buffer *arguments, void *context)
{
    const struct job_query *query = context;
    list_jobs_request_put(arguments,
                          &(struct list_jobs_request){.with_sharing_hosts = query->is_for_removal});
    return !query->is_asked || query->is_asked[node->index];
}

static char *fix_for(const char *id, bool is_for_removal)
{
    AUTO_FREE char *how =
        text_ends_with(id, "-launch") ? xformat(" with `stop %s`", id) : xstrdup("");
    if (is_for_removal)
        return xformat("wait for it or end it%s; --force removes its files under it", how);
    return xformat("wait for it, end it%s, or leave its hosts out with --exclude; --force "
                   "measures beside it",
                   how);
}

static void take_jobs(struct node *node, const struct buffer *output, void *context)
{
    const struct job_query *query = context;
    for (struct wire_reader reader = wire_read(output); wire_more(&reader);) {
        struct listed_job job = listed_job_get(&reader);
        AUTO_FREE char *description = untrusted_to_line(job.description, MAX_DESCRIPTION);
        if ((!query->is_for_removal && text_starts_with(job.id, EXEC_ID_START)) ||
            (query->id && strcmp(job.id, query->id) != 0))
            continue;
        AUTO_FREE char *where = strcmp(job.host, node->host->name) == 0
                                    ? xstrdup("")
                                    : xformat(" on %s, which shares the prefix", job.host);
        AUTO_FREE char *fix = fix_for(job.id, query->is_for_removal);
        query->busy->with[node->index] = BUSY_WITH_JOB;
        findings_add(&query->busy->findings, SEVERITY_ERROR, FINDING_JOB_RUNNING, node->host->name,
                     fix, "job %s is running%s%s%s", job.id, where, *description ? ": " : "",
                     description);
    }
}

static struct busy_hosts run_query(struct operation *operation, struct job_query query)
{
    struct busy_hosts busy = {.with = xcalloc(fleet_size(operation->fleet), sizeof(*busy.with))};
    query.busy = &busy;
    fleet_call(operation->fleet, &(struct fleet_call){TASK_LIST_JOBS, "look for running jobs", ask,
                                                      take_jobs, operation->force, &query});
    return busy;
}

void busy_hosts_release(struct busy_hosts *busy)
{
    free(busy->with);
    findings_release(&busy->findings);
}

struct busy_hosts running_jobs_find(struct operation *operation, struct node *const *nodes,
                                    size_t count, const char *id)
{
    AUTO_FREE bool *is_asked = xcalloc(fleet_size(operation->fleet), sizeof(*is_asked));
    for (size_t i = 0; i < count; i++)
        is_asked[nodes[i]->index] = true;
    return run_query(operation, (struct job_query){is_asked, .id = id});
}

bool busy_hosts_allow(struct operation *operation, struct busy_hosts *busy)
{
    for (size_t i = 0; i < busy->findings.count && operation->force; i++)
        busy->findings.items[i].severity = SEVERITY_WARNING;
    findings_merge(operation->findings, &busy->findings);
    bool allows = true;
    FOR_EACH_NODE (node, operation->fleet) {
        if (operation->force || !busy->with[node->index])
            continue;
        allows = false;
        if (node_is_usable(node))
            node->status = NODE_FAILED;
    }
    return allows;
}

bool running_jobs_allow_removal(struct operation *operation)
{
    AUTO(busy_hosts) busy = run_query(operation, (struct job_query){.is_for_removal = true});
    return busy_hosts_allow(operation, &busy);
}

static void take_other_names(struct node *node, const struct buffer *output, void *context)
{
    const struct job_query *query = context;
    for (struct wire_reader reader = wire_read(output); wire_more(&reader);) {
        struct listed_job job = listed_job_get(&reader);
        if (text_ends_with(job.id, "-launch") && strcmp(job.host, node->host->name) != 0)
            findings_add(&query->busy->findings, SEVERITY_WARNING, FINDING_JOB_RUNNING,
                         node->host->name, "name the hosts as they were named at its launch",
                         "job %s is running under this prefix, on a host called %s", job.id,
                         job.host);
    }
}

void running_jobs_warn_of_other_names(struct operation *operation)
{
    AUTO(busy_hosts) busy = {0};
    fleet_call(operation->fleet,
               &(struct fleet_call){TASK_LIST_JOBS, "look for running jobs", ask, take_other_names,
                                    true,
                                    &(struct job_query){.is_for_removal = true, .busy = &busy}});
    findings_merge(operation->findings, &busy.findings);
}
