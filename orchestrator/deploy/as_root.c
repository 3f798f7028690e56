#include "deploy/as_root.h"

#include <stdlib.h>

#include "common/clock.h"
#include "common/text.h"
#include "fleet/gathering.h"
#include "fleet/task.h"
#include "hardware/gpus.h"

/* Its one line of output tells sudo's refusal from the command's failure. */
#define PREAMBLE "echo; exec >&2; umask 022; PATH=$PATH:/usr/sbin:/sbin; "

struct attempt {
    struct task *task;
    bool was_root;
    bool timed_out;
    int status;
    char *cause;
};

struct attempts {
    struct attempt *items;
    size_t count;
    double deadline;
};

static bool is_root(const struct node *node)
{
    return fact_number(node->facts, "system/root") == 1;
}

static bool request_acs(struct node *node, struct buffer *arguments, UNUSED void *context)
{
    AUTO(string_list) bridges = bridges_unread(node->planned);
    bool is_worth_asking = bridges.count && !is_root(node);
    wire_put_list(arguments, &bridges);
    return is_worth_asking;
}

static void take_acs(struct node *node, const struct buffer *output, UNUSED void *context)
{
    facts_add_details(output, gathered_facts(node));
}

void acs_read_as_root(struct operation *operation)
{
    fleet_call(operation->fleet, &(struct fleet_call){TASK_READ_ACS, "read ACS", request_acs,
                                                      take_acs, .may_fail = true});
}

static void on_output(void *context, UNUSED const char *data, UNUSED size_t size)
{
    ((struct attempt *)context)->was_root = true;
}

static void on_ended(void *context, int status, const char *cause)
{
    struct attempt *attempt = context;
    attempt->task = NULL;
    attempt->status = status;
    attempt->cause = xstrdup(cause);
}

/* In the login's own environment: the cluster file's PATH must not choose what root runs. */
static void start(struct node *node, const char *command, struct attempt *attempt)
{
    static const struct task_events events = {.output = on_output, .ended = on_ended};
    AUTO(string_list) words = {0};
    AUTO(buffer) arguments = {0};
    text_split(is_root(node) ? "/bin/sh -c" : "sudo -n /bin/sh -c", " ", &words);
    string_list_addf(&words, PREAMBLE "%s", command);
    exec_request_put(&arguments, &(struct exec_request){.words = words});
    attempt->task = task_start(node, TASK_EXEC, &arguments, &events, attempt);
    task_end_input(attempt->task);
}

static bool have_ended(void *context)
{
    struct attempts *attempts = context;
    bool is_late = clock_seconds() > attempts->deadline;
    size_t running = 0;
    for (struct attempt *one = attempts->items; one < attempts->items + attempts->count; one++) {
        running += one->task != NULL;
        if (one->task && is_late && !one->timed_out) {
            one->timed_out = true;
            task_stop(one->task);
        }
    }
    return running == 0;
}

static void report_failure(const struct node *node, const struct fix *fix,
                           const struct attempt *attempt, struct findings *failures)
{
    AUTO(buffer) advice = {0};
    buffer_append_text(&advice, attempt->was_root ? "try it there: " : "have root run: ");
    buffer_append_text(&advice, "`sudo sh -c ");
    shell_quote(&advice, fix->command);
    buffer_append_char(&advice, '`');
    if (attempt->timed_out)
        findings_add(failures, SEVERITY_ERROR, FINDING_FIX_FAILED, node->host->name, advice.data,
                     "cannot %s: the command was still running after %d s", fix->purpose,
                     TASK_TIMEOUT_SECONDS);
    else if (!attempt->was_root)
        findings_add(
            failures, SEVERITY_ERROR, FINDING_FIX_NEEDS_ROOT, node->host->name, advice.data,
            "cannot %s: the user is not root, and has no sudo without a password", fix->purpose);
    else
        findings_add(failures, SEVERITY_ERROR, FINDING_FIX_FAILED, node->host->name, advice.data,
                     "cannot %s: the command exited with status %d%s%s", fix->purpose,
                     attempt->status, *attempt->cause ? ": " : "", attempt->cause);
}

void fix_apply(struct operation *operation, const struct fix *fix, struct string_list *fixed,
               struct findings *failures)
{
    struct fleet *fleet = operation->fleet;
    AUTO_FREE struct attempt *items = xcalloc(fleet_size(fleet), sizeof(*items));
    struct attempts attempts = {items, fleet_size(fleet), clock_seconds() + TASK_TIMEOUT_SECONDS};
    FOR_EACH_USABLE (node, fleet)
        if (string_list_contains(&fix->hosts, node->host->name))
            start(node, fix->command, &items[node->index]);
    fleet_wait(fleet, have_ended, &attempts);
    FOR_EACH_NODE (node, fleet) {
        const struct attempt *attempt = &items[node->index];
        if (attempt->cause && attempt->status == 0)
            string_list_add(fixed, node->host->name);
        else if (attempt->cause && attempt->status != TASK_LOST)
            report_failure(node, fix, attempt, failures);
        free(attempt->cause);
    }
}
