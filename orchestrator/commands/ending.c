/* The end of every command: what it found, as text or JSON, and the exit status. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/console.h"
#include "base/output_queue.h"
#include "commands/commands.h"
#include "commands/exports.h"
#include "common/text.h"
#include "common/units.h"
#include "hardware/rdma.h"
#include "lab/lab.h"
#include "model/json.h"
#include "report/terminal.h"
#include "stored.h"

enum exit_status {
    EXIT_HEALTHY,
    EXIT_FAULT,
    EXIT_BAD_INPUT,
    EXIT_COULD_NOT_TELL,
    EXIT_SIGNAL_BASE = 128,
};

enum {
    LAST_WORDS_SECONDS = 5
};

/* Whoever sent the signal expects an end, also when nobody reads what is left to say. */
static void repeat_signal_later(int signal_number)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal_number};
    timer_t timer;
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) == 0)
        timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = LAST_WORDS_SECONDS}, NULL);
}

void plan_print(const struct fleet *fleet, bool dry_run)
{
    json_auto_t *changes = json_object();
    json_auto_t *statuses = json_object();
    for (enum node_status status = NODE_OK; status <= NODE_UNREACHABLE; status++)
        member_ensure(statuses, node_status_name(status), json_array);
    for (size_t i = 0; i < fleet_size(fleet); i++) {
        const struct node *node = fleet_node(fleet, i);
        json_auto_t *name = json_from_text(node->host->name);
        json_array_append(json_object_get(statuses, node_status_name(node->status)), name);
        for (size_t j = 0; j < node->changes.count; j++) {
            json_t *hosts = member_ensure(changes, node->changes.items[j], json_array);
            if (json_array_get(hosts, json_array_size(hosts) - 1) != name)
                json_array_append(hosts, name);
        }
    }
    terminal_changes(changes, statuses, fleet_usable_count(fleet), dry_run);
}

void invocation_leave_hosts(struct invocation *invocation)
{
    struct fleet *fleet = invocation->operation.fleet;
    console_phase_cancel();
    if (fleet)
        fleet_disconnect(fleet);
    lab_stop(invocation->lab);
    invocation->lab = NULL;
    if (fleet && fleet_signal(fleet))
        repeat_signal_later(fleet_signal(fleet));
    output_queue_finish();
}

json_t *invocation_host_json(struct invocation *invocation, size_t index)
{
    while (json_array_size(invocation->hosts) <= index)
        json_array_append_new(invocation->hosts, json_object());
    return json_array_get(invocation->hosts, index);
}

static void set_text(json_t *object, const char *key, const char *text)
{
    if (text)
        json_object_set_new(object, key, json_from_text(text));
}

void host_json_add_plan(json_t *object, const struct facts *planned, const struct host_plan *plan)
{
    set_text(object, "interface", plan->interface);
    if (plan->interface)
        set_text(object, "address", plan->address);
    set_text(object, "nccl_interfaces", fact_text(planned, FACT_CHOSEN_INTERFACES));
    set_text(object, "hcas", plan->hcas);
    set_text(object, "gid_index", plan->gid_index);
    set_text(object, "ring_settings", plan->ring_settings);
    set_text(object, "mpi_version", plan->mpi.version);
    set_text(object, "nccl_version", fact_text(planned, "nccl/version"));
    json_object_set_new(object, "gpus", json_integer(planned->usable_gpus));
}

static int compare_by_rank(const void *left, const void *right, void *ranks)
{
    json_int_t first = json_integer_value(json_object_get(ranks, *(char *const *)left));
    json_int_t second = json_integer_value(json_object_get(ranks, *(char *const *)right));
    return (first > second) - (first < second);
}

/* Hosts fail in any order; JSON lists them in the cluster file's. */
static void order_hosts(struct invocation *invocation)
{
    const struct fleet *fleet = invocation->operation.fleet;
    json_auto_t *ranks = json_object();
    for (size_t i = 0; fleet && invocation->findings.count && i < fleet_size(fleet); i++)
        json_object_set_new(ranks, fleet_node(fleet, i)->host->name, json_integer((json_int_t)i));
    for (size_t i = 0; i < invocation->findings.count; i++) {
        struct string_list *hosts = &invocation->findings.items[i].hosts;
        if (hosts->count)
            qsort_r(hosts->items, hosts->count, sizeof(*hosts->items), compare_by_rank, ranks);
    }
}

static void describe_nodes(struct invocation *invocation, const struct findings *findings)
{
    const struct fleet *fleet = invocation->operation.fleet;
    for (size_t i = 0; fleet && i < fleet_size(fleet); i++) {
        const struct node *node = fleet_node(fleet, i);
        bool is_joint =
            invocation->options.command->starts_joint_job && !option(invocation, OPTION_DRY_RUN);
        bool has_failed = node->status < NODE_FAILED && findings_blame(findings, node->host->name);
        json_t *host = json_pack("{s:s, s:s}", "name", node->host->name, "status",
                                 node_status_name(has_failed ? NODE_FAILED : node->status));
        enum outcome outcome =
            verdict_of_host(findings, invocation->results.items, invocation->results.count,
                            node->host->name, is_joint)
                .outcome;
        if (node->status >= NODE_FAILED && outcome == OUTCOME_PASS)
            outcome = OUTCOME_INCONCLUSIVE;
        json_object_set_new(host, "verdict", json_string(outcome_name(outcome)));
        if (node->changes.count)
            json_object_set_new(host, "changes", json_from_list(&node->changes));
        json_object_update(host, invocation_host_json(invocation, i));
        json_array_set_new(invocation->hosts, i, host);
    }
}

static void print_json(struct invocation *invocation, const struct findings *findings,
                       enum outcome outcome)
{
    const struct command *command = invocation->options.command;
    json_auto_t *object =
        json_pack("{s:i, s:s?}", "format", JSON_FORMAT, "command", command ? command->name : NULL);
    json_set_verdict(object, outcome);
    if (option(invocation, OPTION_DRY_RUN))
        json_object_set_new(object, "dry_run", json_true());
    json_object_update(object, invocation->extra);
    describe_nodes(invocation, findings);
    if (json_array_size(invocation->hosts))
        json_object_set(object, "hosts", invocation->hosts);
    json_object_set_new(object, "findings", json_from_findings(findings));
    for (size_t i = 0; i < invocation->results.count; i++)
        json_array_append_new(member_ensure(object, "runs", json_array),
                              json_from_result(&invocation->results.items[i]));
    AUTO_FREE char *text = json_to_text(object);
    output_queue_write(STDOUT_FILENO, text, strlen(text));
}

static enum verdict_line verdict_line_of(const struct invocation *invocation)
{
    enum verdict_line line = invocation->options.command->verdict_line;
    if (option(invocation, OPTION_SET_BASELINE) || option(invocation, OPTION_CLEAR_BASELINE))
        return VERDICT_UNLESS_PASS;
    if (line == VERDICT_IF_NAMED)
        return invocation->options.operands.count ? VERDICT_ON_STDERR : VERDICT_UNLESS_PASS;
    return line;
}

static void print_verdict(const struct invocation *invocation, const struct verdict *verdict)
{
    const struct command *command = invocation->options.command;
    const struct fleet *fleet = invocation->operation.fleet;
    if (!command || option(invocation, OPTION_JSON) || option(invocation, OPTION_HELP) ||
        option(invocation, OPTION_VERSION))
        return;
    enum verdict_line line = verdict_line_of(invocation);
    bool is_refused = verdict->outcome == OUTCOME_BAD_INPUT;
    if (is_refused && line == VERDICT_UNLESS_PASS)
        return;
    bool is_on_stdout = line == VERDICT_ON_STDOUT && !is_refused && !console_stdout_is_reserved();
    if (verdict->outcome == OUTCOME_PASS && !is_on_stdout &&
        (line == VERDICT_UNLESS_PASS || option(invocation, OPTION_QUIET)))
        return;
    AUTO(buffer) subject = {0};
    buffer_printf(&subject, "%s%s", command->name,
                  option(invocation, OPTION_DRY_RUN)  ? " --dry-run"
                  : option(invocation, OPTION_NO_RUN) ? " --no-run"
                                                      : "");
    if (fleet)
        buffer_printf(&subject, " on %zu host%s", fleet_size(fleet), plural(fleet_size(fleet)));
    if (verdict->outcome == OUTCOME_INTERRUPTED)
        buffer_append_text(&subject, ", interrupted");
    if (is_refused)
        buffer_append_text(&subject, ", bad input");
    terminal_verdict(is_on_stdout ? STDOUT_FILENO : STDERR_FILENO, subject.data, verdict);
}

static struct verdict final_verdict(const struct invocation *invocation,
                                    const struct findings *findings)
{
    struct verdict verdict =
        verdict_of(findings, invocation->results.items, invocation->results.count);
    verdict.remark = invocation->remark;
    /* A refused login that `explain` finds in a log is an answer, not a doubt. */
    if (!invocation->cluster && verdict.outcome == OUTCOME_UNREACHABLE)
        verdict.outcome = OUTCOME_FAIL;
    return verdict;
}

static void add_bad_input(const struct invocation *invocation, struct findings *findings,
                          const struct error *error)
{
    /* FILE:LINE: stays at the start of its line, where editors look for it. */
    const char *file = invocation->options.cluster_file;
    terminal_bad_input(file && *file && text_starts_with(error->text, file) ? "" : "error: ",
                       error->text);
    findings_add(findings, SEVERITY_ERROR, FINDING_BAD_INPUT, NULL, "", "%s", error->text);
}

/* All that the verdict follows from, recorded in the state folder and shown on the terminal. */
static struct findings final_findings(struct invocation *invocation, const struct error *bad_input,
                                      int signal_number)
{
    if (output_queue_file_error()) {
        AUTO_FREE char *cause =
            xformat("a log is incomplete: %s", strerror(output_queue_file_error()));
        state_report_unwritable(&invocation->findings, SEVERITY_WARNING, cause);
    }
    order_hosts(invocation);
    struct findings findings = TAKE(invocation->findings);
    terminal_findings(&findings);
    if (signal_number)
        findings_add(&findings, SEVERITY_ERROR, FINDING_INTERRUPTED, NULL, "",
                     "ended by signal %d (%s)", signal_number, strsignal(signal_number));
    if (bad_input)
        add_bad_input(invocation, &findings, bad_input);
    struct error error;
    if (stored_end(invocation, &findings, &error) < 0) {
        AUTO(findings) late = {0};
        state_report_unwritable(&late, SEVERITY_WARNING, error.text);
        terminal_findings(&late);
        findings_merge(&findings, &late);
    }
    return findings;
}

int invocation_report(struct invocation *invocation, const struct error *bad_input)
{
    static const enum exit_status statuses[] = {
        [OUTCOME_PASS] = EXIT_HEALTHY,        [OUTCOME_INCONCLUSIVE] = EXIT_COULD_NOT_TELL,
        [OUTCOME_FAIL] = EXIT_FAULT,          [OUTCOME_UNREACHABLE] = EXIT_COULD_NOT_TELL,
        [OUTCOME_BAD_INPUT] = EXIT_BAD_INPUT, [OUTCOME_INTERRUPTED] = EXIT_SIGNAL_BASE};
    int signal_number = invocation->operation.fleet ? fleet_signal(invocation->operation.fleet) : 0;
    AUTO(findings) findings = final_findings(invocation, bad_input, signal_number);
    struct verdict verdict = final_verdict(invocation, &findings);
    struct error error;
    if (invocation->has_exports && invocation->options.command->role != ROLE_REPORTS &&
        exports_write(invocation, &findings, verdict, &error) < 0) {
        add_bad_input(invocation, &findings, &error);
        verdict = final_verdict(invocation, &findings);
    }
    terminal_advice(invocation->extra);
    print_verdict(invocation, &verdict);
    if (option(invocation, OPTION_JSON))
        print_json(invocation, &findings, verdict.outcome);
    int status = (int)statuses[verdict.outcome] + signal_number;
    if (output_queue_stdout_error() == 0 || signal_number)
        return status;
    if (output_queue_stdout_error() == EPIPE)
        return EXIT_SIGNAL_BASE + SIGPIPE;
    console_print(STDERR_FILENO, STYLE_PLAIN, "error: cannot write the output: %s\n",
                  strerror(output_queue_stdout_error()));
    return status ? status : EXIT_FAULT;
}
