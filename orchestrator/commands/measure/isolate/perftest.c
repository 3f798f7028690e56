#include "perftest.h"

#include <math.h>
#include <stdlib.h>

#include "base/console.h"
#include "common/clock.h"
#include "common/name_table.h"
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
    struct end server;
    struct end client;
    double deadline;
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
    long long partition = nccl_number(facts, "NCCL_IB_PKEY", 0);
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
static bool is_decided(void *context)
{
    struct transfer *transfer = context;
    if (transfer->server.status)
        transfer->deadline = fmin(transfer->deadline, clock_seconds() + LAST_WORDS_SECONDS);
    return !transfer->client.task || transfer->server.status == NOT_FOUND ||
           clock_seconds() > transfer->deadline;
}

static bool has_ended(void *context)
{
    const struct transfer *transfer = context;
    return !transfer->client.task && !transfer->server.task;
}

/* What the end that matters printed, or NULL where it could not be tried. */
static char *send_from(struct operation *operation, struct node *const *nodes,
                       const struct rail *rail, enum rail_place from, enum rail_place to)
{
    struct node *client = nodes[rail->hosts[from]];
    struct node *server = nodes[rail->hosts[to]];
    const char *address = server->plan->address;
    if (!address || !node_is_usable(client) || !node_is_usable(server))
        return NULL;
    struct transfer transfer = {.deadline = clock_seconds() + TIMEOUT_SECONDS};
    start(operation, server, &rail->ports[to], NULL, &transfer.server);
    start(operation, client, &rail->ports[from], address, &transfer.client);
    fleet_wait(operation->fleet, is_decided, &transfer);
    struct end *telling =
        transfer.client.task && transfer.server.status ? &transfer.server : &transfer.client;
    if (transfer.client.task)
        task_stop(transfer.client.task);
    if (transfer.server.task)
        task_stop(transfer.server.task);
    fleet_wait(operation->fleet, has_ended, &transfer);
    bool was_tried = telling->status != NOT_FOUND && telling->status != TASK_LOST;
    char *output = was_tried ? buffer_take(&telling->output) : NULL;
    buffer_release(&transfer.client.output);
    buffer_release(&transfer.server.output);
    return output;
}

/* Suspects on one rail share their healthy pair, which is measured once. */
static const char *control_of(struct operation *operation, struct node *const *nodes,
                              const struct rail *rail, struct name_table *controls)
{
    if (!rail->has_control)
        return NULL;
    struct port_name name = port_name(&rail->ports[RAIL_HEALTHY]);
    char *output = name_table_get(controls, name.text);
    if (!output && (output = send_from(operation, nodes, rail, RAIL_HEALTHY, RAIL_CONTROL)))
        name_table_put(controls, name.text, output);
    return output;
}

void perftest_rails(struct operation *operation, struct node *const *nodes,
                    struct isolate_summary *summary)
{
    struct name_table controls = {0};
    size_t tried = 0;
    size_t measured = 0;
    console_phase_begin("ib_write_bw");
    for (size_t i = 0; i < summary->conclusion->suspect_count; i++) {
        struct suspect_details *details = &summary->details[i];
        for (size_t place = 0; place < details->rail_count && tried++ < RAIL_LIMIT; place++) {
            const struct rail *rail = &details->rails[place];
            AUTO_FREE char *out = send_from(operation, nodes, rail, RAIL_SUSPECT, RAIL_HEALTHY);
            AUTO_FREE char *in =
                out ? send_from(operation, nodes, rail, RAIL_HEALTHY, RAIL_SUSPECT) : NULL;
            if (!in)
                continue;
            struct perftest_outputs outputs = {out, in,
                                               control_of(operation, nodes, rail, &controls)};
            string_list_adopt(&details->evidence, perftest_evidence(rail, &outputs));
            measured++;
        }
    }
    name_table_release(&controls, free);
    if (measured)
        console_phase_end("%zu rail%s", measured, plural(measured));
    else if (tried)
        console_phase_end("not there; with perftest installed it tells the fabric from NCCL");
    console_phase_cancel();
}
