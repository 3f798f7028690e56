/* Having nccl-verbs run on the hosts: see common/verbs.h for what it says. */
#include "deploy/verbs.h"

#include <string.h>

#include "base/console.h"
#include "common/clock.h"
#include "common/files.h"
#include "common/probe.h"
#include "common/text.h"
#include "common/units.h"
#include "common/verbs.h"
#include "fleet/gathering.h"
#include "fleet/task.h"
#include "hardware/gids.h"
#include "hardware/ports.h"
#include "hardware/settings.h"
#include "plan/rails.h"

enum {
    MAX_PROGRAM = 1 << 20,
    MAX_LINE = 300,
    STEP_SECONDS = 90,
};

enum step {
    STEP_OPEN,
    STEP_CONNECT,
    STEP_SEND,
    STEP_COUNT,
};

/* nccl-verbs for the platform that was last asked for. */
struct program {
    struct operation *operation;
    const char *folder;
    struct buffer bytes;
    struct error error;
};

static void program_release(struct program *program)
{
    buffer_release(&program->bytes);
}

static bool put_request(struct program *program, const struct node *node,
                        const struct string_list *words, struct buffer *arguments)
{
    if (program->folder != node_programs_folder(node)) {
        AUTO_FREE char *path = xformat("%s/nccl-verbs", node_programs_folder(node));
        buffer_release(&program->bytes);
        program->folder = NULL;
        if (file_read(path, MAX_PROGRAM, &program->bytes, &program->error) < 0)
            return false;
        program->folder = node_programs_folder(node);
    }
    AUTO(environment) environment = {0};
    environment_for(program->operation, node, NULL, &environment);
    verbs_request_put(
        arguments,
        &(struct verbs_request){environment, {program->bytes.data, program->bytes.size}, *words});
    return true;
}

static bool has_devices(const struct node *node)
{
    AUTO(string_list) devices = fact_names(node->facts, "rdma");
    return devices.count;
}

static bool request_devices(struct node *node, struct buffer *arguments, void *context)
{
    return has_devices(node) && put_request(context, node, &(struct string_list){0}, arguments);
}

static void take_devices(struct node *node, const struct buffer *output, UNUSED void *context)
{
    facts_add_details(output, gathered_facts(node));
}

void verbs_ask(struct operation *operation)
{
    AUTO(program) program = {operation, .error.text = "the agent's task failed"};
    bool has_asked = false;
    fleet_call(operation->fleet,
               &(struct fleet_call){TASK_ASK_VERBS, "ask libibverbs", request_devices, take_devices,
                                    true, &program});
    FOR_EACH_USABLE (node, operation->fleet) {
        has_asked |= has_devices(node);
        if (has_devices(node) && !fact_text(node->facts, "verbs/ask/outcome")) {
            fact_set(gathered_facts(node), "verbs/ask/outcome", PROBE_UNABLE);
            fact_set(gathered_facts(node), "verbs/ask/detail", program.error.text);
        }
    }
    if (has_asked)
        operation_update_planned(operation);
}

/* One end of a link, as its host's nccl-verbs numbers them. */
struct connection {
    const struct rdma_port *port;
    struct sender *peer;
    size_t peer_index;
};

struct sender {
    struct node *node;
    struct connection *connections;
    size_t count;
    struct task *task;
    struct buffer unfinished_line;
    struct string_list lines; /* of all steps, for each connection in turn */
    char *trouble;            /* why it said no more */
};

struct traffic {
    struct fleet *fleet;
    struct sender *senders;
    size_t count;
    enum step step;
    double deadline;
};

static void on_output(void *context, const char *data, size_t size)
{
    struct sender *sender = context;
    for (size_t i = 0; i < size && sender->lines.count < STEP_COUNT * sender->count; i++)
        if (data[i] == '\n')
            string_list_adopt(&sender->lines, buffer_take(&sender->unfinished_line));
        else
            buffer_append_capped(&sender->unfinished_line, data + i, 1, MAX_LINE);
}

static void on_ended(void *context, int status, const char *cause)
{
    struct sender *sender = context;
    sender->task = NULL;
    if (!sender->trouble)
        sender->trouble =
            xformat("nccl-verbs ended with status %d%s%s", status, *cause ? ": " : "", cause);
}

/* nccl-verbs takes one for all its connections. -1 if there is none. */
static long long common_partition(const struct sender *sender)
{
    long long index = partition_in_use(sender->node->planned, sender->connections->port);
    for (size_t i = 1; i < sender->count; i++)
        if (partition_in_use(sender->node->planned, sender->connections[i].port) != index)
            return -1;
    return index;
}

static void start(struct program *program, struct sender *sender)
{
    static const char *const settings[] = {"NCCL_IB_TC", "NCCL_IB_SL"};
    static const struct task_events events = {.output = on_output, .ended = on_ended};
    const struct facts *facts = sender->node->planned;
    long long partition = common_partition(sender);
    if (partition < 0) {
        sender->trouble =
            xstrdup("NCCL_IB_PKEY_VALUE is not at one index of all the ports' partition tables");
        return;
    }
    AUTO(string_list) words = {0};
    AUTO(buffer) arguments = {0};
    text_split("nccl-verbs send", " ", &words);
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        long long value = nccl_number(facts, settings[i], 0);
        string_list_addf(&words, "%lld", value < 0 ? 0 : value);
    }
    string_list_addf(&words, "%lld", partition);
    for (size_t i = 0; i < sender->count; i++) {
        const struct rdma_port *port = sender->connections[i].port;
        string_list_add(&words, port->device);
        string_list_addf(&words, "%d", port->number);
        string_list_addf(&words, "%lld",
                         port->layer == LINK_ROCE ? gid_in_use(facts, port).index : 0);
    }
    if (put_request(program, sender->node, &words, &arguments))
        sender->task = task_start(sender->node, TASK_SEND_RDMA, &arguments, &events, sender);
    else
        sender->trouble = xstrdup(program->error.text);
}

static bool has_done(const struct sender *sender, enum step step)
{
    return sender->lines.count >= (step + 1) * sender->count;
}

/* What follows the number in a connection's line; NULL if the host did not get that far. */
static const char *answer(const struct sender *sender, size_t index, enum step step,
                          unsigned long *number)
{
    if (!has_done(sender, step))
        return NULL;
    char *rest;
    *number = strtoul(sender->lines.items[step * sender->count + index], &rest, 10);
    return rest + (*rest == ' ');
}

static const char *card_of(const struct sender *sender, size_t index)
{
    unsigned long mtu = 0;
    const char *card = answer(sender, index, STEP_OPEN, &mtu);
    return mtu && strlen(card) == VERBS_CARD_DIGITS ? card : "";
}

static bool step_is_over(void *context)
{
    const struct traffic *traffic = context;
    for (size_t i = 0; i < traffic->count; i++)
        if (traffic->senders[i].task && !has_done(&traffic->senders[i], traffic->step))
            return clock_seconds() > traffic->deadline;
    return true;
}

/* Every host ends a step before any begins the next, so no packet meets a peer that is not ready.
 */
static void take_step(struct traffic *traffic, enum step step)
{
    struct sender *end = traffic->senders + traffic->count;
    for (struct sender *sender = traffic->senders; sender < end && step != STEP_OPEN; sender++) {
        AUTO(buffer) input = {0};
        for (const struct connection *each = sender->connections;
             each < sender->connections + sender->count; each++)
            buffer_printf(&input, "%s\n",
                          step == STEP_CONNECT ? card_of(each->peer, each->peer_index) : "");
        if (sender->task && !sender->trouble)
            task_write(sender->task, input.data, input.size);
    }
    traffic->step = step;
    traffic->deadline = clock_seconds() + STEP_SECONDS;
    fleet_wait(traffic->fleet, step_is_over, traffic);
    for (struct sender *sender = traffic->senders; sender < end; sender++) {
        if (sender->task && !sender->trouble && !has_done(sender, step)) {
            sender->trouble = xformat("libibverbs did not answer in %d s", STEP_SECONDS);
            task_stop(sender->task);
        }
    }
}

static bool all_have_ended(void *context)
{
    const struct traffic *traffic = context;
    for (size_t i = 0; i < traffic->count; i++)
        if (traffic->senders[i].task)
            return false;
    return true;
}

static void exchange(struct traffic *traffic, struct operation *operation)
{
    AUTO(program) program = {operation, .folder = NULL};
    for (size_t i = 0; i < traffic->count; i++)
        if (traffic->senders[i].count)
            start(&program, &traffic->senders[i]);
    for (enum step step = STEP_OPEN; step < STEP_COUNT; step++)
        take_step(traffic, step);
    for (size_t i = 0; i < traffic->count; i++)
        if (traffic->senders[i].task)
            task_end_input(traffic->senders[i].task);
    fleet_wait(traffic->fleet, all_have_ended, traffic);
}

PRINTF_LIKE(4)
static void note(struct node *node, const struct rdma_port *port, const char *below,
                 const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *value = xvformat(format, args);
    va_end(args);
    AUTO_FREE char *path = xformat("rails/%s/%s", port_name(port).text, below);
    fact_set(gathered_facts(node), path, value);
}

/* What was sent to a peer that dropped out says nothing. Returns whether the link was tried. */
static bool note_connection(const struct sender *sender, size_t index)
{
    const struct connection *connection = &sender->connections[index];
    const struct sender *peer = connection->peer;
    unsigned long mtu = 0;
    unsigned long arrived = 0;
    const char *opened = answer(sender, index, STEP_OPEN, &mtu);
    const char *error = answer(sender, index, STEP_SEND, &arrived);
    if (opened && !mtu) {
        note(sender->node, connection->port, "failure", "%s", opened);
        return false;
    }
    if (!error) {
        note(sender->node, connection->port, "untested", "%s", sender->trouble);
        return false;
    }
    note(sender->node, connection->port, "mtu", "%lu", mtu);
    if (!has_done(peer, STEP_SEND) || !*card_of(peer, connection->peer_index))
        return false;
    AUTO_FREE char *to = xformat("to/%s/%s", peer->node->host->name,
                                 port_name(peer->connections[connection->peer_index].port).text);
    AUTO_FREE char *arrived_path = xformat("%s/arrived", to);
    AUTO_FREE char *error_path = xformat("%s/error", to);
    note(sender->node, connection->port, arrived_path, "%lu", arrived);
    if (*error)
        note(sender->node, connection->port, error_path, "%s", error);
    return true;
}

static void add_link(struct traffic *traffic, const struct rail_link *link)
{
    struct sender *one = &traffic->senders[link->ends[0].host];
    struct sender *other = &traffic->senders[link->ends[1].host];
    size_t indexes[] = {one->count, other->count};
    *APPEND(one->connections, one->count) =
        (struct connection){&link->ends[0].port, other, indexes[1]};
    *APPEND(other->connections, other->count) =
        (struct connection){&link->ends[1].port, one, indexes[0]};
}

static void traffic_release(struct traffic *traffic)
{
    for (size_t i = 0; i < traffic->count; i++) {
        free(traffic->senders[i].connections);
        free(traffic->senders[i].trouble);
        buffer_release(&traffic->senders[i].unfinished_line);
        string_list_release(&traffic->senders[i].lines);
    }
    free(traffic->senders);
}

void rails_test(struct operation *operation)
{
    size_t size = fleet_size(operation->fleet);
    AUTO(traffic) traffic = {operation->fleet, xcalloc(size, sizeof(struct sender)), .count = 0};
    AUTO_FREE struct checked_host *hosts = xcalloc(size, sizeof(*hosts));
    FOR_EACH_USABLE (node, operation->fleet) {
        if (fact_is(node->facts, PROBE_DONE, "verbs/ask/outcome")) {
            hosts[traffic.count] = node_checked(node);
            traffic.senders[traffic.count++].node = node;
        }
    }
    AUTO(rail_plan) plan = rail_plan_make(hosts, traffic.count);
    /* In a part of the cluster, a cable may lead to a host that was left out. */
    bool has_strays =
        plan.stray_count && size > 1 && traffic.count == operation->cluster->host_count;
    if (!plan.link_count && !has_strays)
        return;

    console_phase_begin("rails");
    for (size_t i = 0; i < plan.link_count; i++)
        add_link(&traffic, &plan.links[i]);
    exchange(&traffic, operation);
    size_t ends = 0;
    for (size_t i = 0; i < traffic.count; i++)
        for (size_t j = 0; j < traffic.senders[i].count; j++)
            ends += note_connection(&traffic.senders[i], j);
    for (size_t i = 0; i < plan.stray_count && has_strays; i++)
        note(traffic.senders[plan.strays[i].host].node, &plan.strays[i].port, "untested",
             "no other host has a port in its subnet");
    console_phase_end("%zu RDMA connection%s tried, on %zu rail%s", ends / 2, plural(ends / 2),
                      plan.rail_count, plural(plan.rail_count));
    operation_update_planned(operation);
}
