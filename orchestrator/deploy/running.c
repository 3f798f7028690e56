#include "deploy/running.h"

#include <string.h>

#include "common/secrets.h"
#include "common/text.h"
#include "common/untrusted.h"
#include "fleet/task.h"

enum {
    MAX_DESCRIPTION = 200
};

void running_put_identity(const struct operation *operation, const char *id, const char *command,
                          bool detaches, struct buffer *arguments)
{
    AUTO_FREE char *masked = secret_mask_text(command);
    AUTO_FREE char *description = xformat("%s, of `%s`", operation->holder, masked);
    job_identity_put(arguments, &(struct job_identity){id, description, detaches});
}

struct job_query {
    const bool *is_asked; /* by place in the fleet; NULL: all are */
    bool is_for_removal;
    struct findings *found;
};

static bool ask(struct node *node, struct buffer *arguments, void *context)
{
    const struct job_query *query = context;
    wire_put_u8(arguments, query->is_for_removal);
    return !query->is_asked || query->is_asked[node->index];
}

static void take_jobs(struct node *node, const struct buffer *output, void *context)
{
    const struct job_query *query = context;
    const char *fix = query->is_for_removal
                          ? "wait for it or end it; --force removes its files under it"
                          : "wait for it, end it, or leave its hosts out with --exclude; "
                            "--force measures beside it";
    for (struct wire_reader reader = wire_read(output); wire_more(&reader);) {
        struct listed_job job = listed_job_get(&reader);
        AUTO_FREE char *description = untrusted_to_line(job.description, MAX_DESCRIPTION);
        if (!query->is_for_removal && text_starts_with(job.id, EXEC_ID_START))
            continue;
        AUTO_FREE char *where = strcmp(job.host, node->host->name) == 0
                                    ? xstrdup("")
                                    : xformat(" on %s, which shares the prefix", job.host);
        findings_add(query->found, SEVERITY_ERROR, FINDING_JOB_RUNNING, node->host->name, fix,
                     "job %s is running%s%s%s", job.id, where, *description ? ": " : "",
                     description);
    }
}

static void run_query(struct operation *operation, struct job_query *query)
{
    fleet_call(operation->fleet, &(struct fleet_call){TASK_LIST_JOBS, "look for running jobs", ask,
                                                      take_jobs, operation->force, query});
}

void running_jobs_find(struct operation *operation, struct node *const *nodes, size_t count,
                       struct findings *found)
{
    AUTO_FREE bool *is_asked = xcalloc(fleet_size(operation->fleet), sizeof(*is_asked));
    for (size_t i = 0; i < count; i++)
        is_asked[nodes[i]->index] = true;
    run_query(operation, &(struct job_query){is_asked, false, found});
}

bool busy_hosts_allow(struct operation *operation, struct findings *found)
{
    for (size_t i = 0; i < found->count && operation->force; i++)
        found->items[i].severity = SEVERITY_WARNING;
    FOR_EACH_USABLE (node, operation->fleet)
        if (findings_blame(found, node->host->name))
            node->status = NODE_FAILED;
    findings_merge(operation->findings, found);
    return !findings_have_error(found);
}

bool running_jobs_allow_removal(struct operation *operation)
{
    AUTO(findings) found = {0};
    run_query(operation, &(struct job_query){NULL, true, &found});
    return busy_hosts_allow(operation, &found);
}
