#include "perftest.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/console.h"
#include "common/clock.h"
#include "common/text.h"
#include "common/units.h"
#include "fleet/task.h"
#include "hardware/gids.h"
#include "hardware/ports.h"
#include "hardware/settings.h"

enum {
    RAIL_LIMIT = 8,
    TIMEOUT_SECONDS = 60,
    LAST_WORDS_SECONDS = 5,
    MAX_OUTPUT = 16 << 10,
    NOT_FOUND = 127,
};

/* Beside perftest's own port, which someone may be using. */
static const char flags[] = "--report_gbits -F -D 2 -s 65536 -q 2 -p 18615";

static const char server_script[] = "exec ib_write_bw \"$@\"";

/* The server says nothing that we can wait for, since its output is buffered. */
static const char client_script[] =
    "while said=$(ib_write_bw \"$@\" 2>&1); status=$?;"
    " case $said in *\"Couldn't connect to\"*) ;; *) false ;; esac; do sleep 0.2; done;"
    " printf '%s\\n' \"$said\"; exit $status";

struct end {
    struct task *task;
    int status;
    struct buffer output;
};

struct transfer {
    const struct rail *rail;
    enum rail_place from, to;
    enum {
        TRANSFER_UNWANTED,
        TRANSFER_DUE,
        TRANSFER_RUNNING,
        TRANSFER_STOPPING,
        TRANSFER_OVER,
    } stage;
    struct end server;
    struct end client;
    struct end *telling; /* the end that matters */
    double deadline;
    char *output; /* of that end; NULL where it could not be tried */
};

/* One transfer for each rail, all in one direction. */
struct batch {
    struct transfer transfers[RAIL_LIMIT];
};

static void on_output(void *context, const char *data, size_t size)
{
    buffer_append_keeping_ends(&((struct end *)context)->output, data, size, MAX_OUTPUT, CUT_MARK);
}

static void on_ended(void *context, int status, UNUSED const char *cause)
{
    struct end *end = context;
    end->task = NULL;
    end->status = status;
}

/* Left to itself, perftest may take another address and another of the switches' queues. */
static void add_nccl_route(struct string_list *words, const struct facts *facts,
                           const struct rdma_port *port)
{
    long long traffic_class = nccl_number(facts, "NCCL_IB_TC", 0);
    long long service_level = nccl_number(facts, "NCCL_IB_SL", 0);
    long long partition = partition_in_use(facts, port);
    if (port->layer == LINK_ROCE)
        string_list_addf(words, "--gid-index=%lld", gid_in_use(facts, port).index);
    if (port->layer == LINK_ROCE && traffic_class > 0)
        string_list_addf(words, "--tclass=%lld", traffic_class);
    if (service_level > 0)
        string_list_addf(words, "--sl=%lld", service_level);
    if (partition > 0)
        string_list_addf(words, "--pkey_index=%lld", partition);
}

/* A client has its server's address. */
static void start(const struct operation *operation, struct node *node,
                  const struct rdma_port *port, const char *address, struct end *end)
{
    static const struct task_events events = {
        .output = on_output, .diagnostics = on_output, .ended = on_ended};
    AUTO(string_list) words = {0};
    text_split("/bin/sh -c", " ", &words);
    string_list_add(&words, address ? client_script : server_script);
    string_list_add(&words, "sh");
    text_split(flags, " ", &words);
    string_list_addf(&words, "--ib-dev=%s", port->device);
    string_list_addf(&words, "--ib-port=%d", port->number);
    add_nccl_route(&words, node->planned, port);
    if (address)
        string_list_add(&words, address);

    AUTO(environment) environment = {0};
    AUTO(buffer) arguments = {0};
    environment_for(operation, node, NULL, &environment);
    exec_request_put(&arguments, &(struct exec_request){environment, words});
    end->task = task_start(node, TASK_EXEC, &arguments, &events, end);
    task_end_input(end->task);
}

/* A server also fails because its client has, which then knows the cause. */
static bool is_decided(struct transfer *transfer)
{
    if (transfer->server.status)
        transfer->deadline = fmin(transfer->deadline, clock_seconds() + LAST_WORDS_SECONDS);
    return !transfer->client.task || transfer->server.status == NOT_FOUND ||
           clock_seconds() > transfer->deadline;
}

static void stop(struct transfer *transfer)
{
    transfer->stage = TRANSFER_STOPPING;
    transfer->telling =
        transfer->client.task && transfer->server.status ? &transfer->server : &transfer->client;
    if (transfer->client.task)
        task_stop(transfer->client.task);
    if (transfer->server.task)
        task_stop(transfer->server.task);
}

static void conclude(struct transfer *transfer)
{
    transfer->stage = TRANSFER_OVER;
    if (transfer->telling->status != NOT_FOUND && transfer->telling->status != TASK_LOST)
        transfer->output = buffer_take(&transfer->telling->output);
    buffer_release(&transfer->client.output);
    buffer_release(&transfer->server.output);
}

static bool has_ended(void *context)
{
    struct batch *batch = context;
    bool is_over = true;
    for (struct transfer *transfer = batch->transfers; transfer < batch->transfers + RAIL_LIMIT;
         transfer++) {
        if (transfer->stage == TRANSFER_RUNNING && is_decided(transfer))
            stop(transfer);
        if (transfer->stage == TRANSFER_STOPPING && !transfer->client.task &&
            !transfer->server.task)
            conclude(transfer);
        is_over &= transfer->stage != TRANSFER_RUNNING && transfer->stage != TRANSFER_STOPPING;
    }
    return is_over;
}

/* Two on one host would share its memory and its TCP port. Returns whether it started any. */
static bool start_due(struct operation *operation, struct node *const *nodes, struct batch *batch)
{
    AUTO_FREE bool *is_busy = xcalloc(fleet_size(operation->fleet), sizeof(*is_busy));
    bool has_started = false;
    for (struct transfer *transfer = batch->transfers; transfer < batch->transfers + RAIL_LIMIT;
         transfer++) {
        if (transfer->stage != TRANSFER_DUE)
            continue;
        const struct rail *rail = transfer->rail;
        struct node *client = nodes[rail->hosts[transfer->from]];
        struct node *server = nodes[rail->hosts[transfer->to]];
        const char *address = server->plan->address;
        if (!address || !node_is_usable(client) || !node_is_usable(server) ||
            is_busy[client->index] || is_busy[server->index])
            continue;
        has_started = is_busy[client->index] = is_busy[server->index] = true;
        transfer->stage = TRANSFER_RUNNING;
        transfer->deadline = clock_seconds() + TIMEOUT_SECONDS;
        start(operation, server, &rail->ports[transfer->to], NULL, &transfer->server);
        start(operation, client, &rail->ports[transfer->from], address, &transfer->client);
    }
    return has_started;
}

static void run_batch(struct operation *operation, struct node *const *nodes, struct batch *batch)
{
    while (start_due(operation, nodes, batch))
        fleet_wait(operation->fleet, has_ended, batch);
}

static void batch_release(struct batch *batch)
{
    for (size_t i = 0; i < RAIL_LIMIT; i++)
        free(batch->transfers[i].output);
}

static struct transfer due(const struct rail *rail, enum rail_place from, enum rail_place to)
{
    return (struct transfer){rail, from, to, .stage = TRANSFER_DUE};
}

/* Suspects on one rail share their healthy pair, which is measured once. NULL if there is none. */
static const struct transfer *control_of(const struct batch *controls, const struct rail *rail)
{
    struct port_name name = port_name(&rail->ports[RAIL_HEALTHY]);
    for (size_t i = 0; i < RAIL_LIMIT; i++) {
        const struct rail *other = controls->transfers[i].rail;
        if (other && strcmp(port_name(&other->ports[RAIL_HEALTHY]).text, name.text) == 0)
            return &controls->transfers[i];
    }
    return NULL;
}

/* Returns how many there are, and gives each its suspect. */
static size_t choose_rails(struct isolate_summary *summary, struct batch *batch,
                           struct suspect_details *owners[RAIL_LIMIT])
{
    size_t count = 0;
    for (size_t i = 0; i < summary->conclusion->suspect_count; i++) {
        struct suspect_details *details = &summary->details[i];
        for (size_t place = 0; place < details->rail_count && count < RAIL_LIMIT; place++) {
            batch->transfers[count] = due(&details->rails[place], RAIL_SUSPECT, RAIL_HEALTHY);
            owners[count++] = details;
        }
    }
    return count;
}

void perftest_rails(struct operation *operation, struct node *const *nodes,
                    struct isolate_summary *summary)
{
    AUTO(batch) out = {0};
    AUTO(batch) in = {0};
    AUTO(batch) controls = {0};
    struct suspect_details *owners[RAIL_LIMIT];
    size_t tried = choose_rails(summary, &out, owners);
    console_phase_begin("ib_write_bw");
    run_batch(operation, nodes, &out);
    for (size_t i = 0; i < tried; i++)
        if (out.transfers[i].output)
            in.transfers[i] = due(out.transfers[i].rail, RAIL_HEALTHY, RAIL_SUSPECT);
    run_batch(operation, nodes, &in);
    for (size_t i = 0; i < tried; i++) {
        const struct rail *rail = out.transfers[i].rail;
        if (in.transfers[i].output && rail->has_control && !control_of(&controls, rail))
            controls.transfers[i] = due(rail, RAIL_HEALTHY, RAIL_CONTROL);
    }
    run_batch(operation, nodes, &controls);
    size_t measured = 0;
    for (size_t i = 0; i < tried; i++) {
        const struct rail *rail = out.transfers[i].rail;
        const struct transfer *control = control_of(&controls, rail);
        struct perftest_outputs outputs = {out.transfers[i].output, in.transfers[i].output,
                                           control ? control->output : NULL};
        if (!outputs.receiving)
            continue;
        string_list_adopt(&owners[i]->evidence, perftest_evidence(rail, &outputs));
        measured++;
    }
    if (measured)
        console_phase_end("%zu rail%s", measured, plural(measured));
    else if (tried)
        console_phase_end("not there; with perftest installed it tells the fabric from NCCL");
    console_phase_cancel();
}
