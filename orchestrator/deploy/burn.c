/* Having nccl-burn run on all hosts at once. */
#include "deploy/burn.h"

#include <math.h>
#include <string.h>

#include "analysis/burn.h"
#include "base/console.h"
#include "common/clock.h"
#include "common/files.h"
#include "common/units.h"
#include "deploy/losses.h"
#include "deploy/running.h"
#include "fleet/task.h"
#include "hardware/gpus.h"

enum {
    MAX_PROGRAM_SIZE = 1 << 20,
    MAX_LINE = 1024,
    MOST_EXTRA_SECONDS = 900, /* nccl-burn itself gives up on a GPU far sooner */
};

struct burning {
    struct operation *operation;
    double seconds;
    struct burn burn;
    struct burning_host *hosts; /* by place in the fleet */
    size_t arriving;            /* hosts that do not have the program yet */
    size_t running;
    double began;
};

struct burning_host {
    struct burning *burning;
    struct node *node;
    size_t first_gpu;
    size_t gpu_count;
    struct string_list uuids;
    struct task *task;
    bool has_arrived;
    bool is_stopped;
    struct buffer line;
};

static struct burned_gpu *gpus_of(const struct burning_host *host)
{
    return host->burning->burn.gpus + host->first_gpu;
}

static void excuse(const struct burning_host *host, const char *key, const char *cause)
{
    burn_excuse(gpus_of(host), host->gpu_count, key, cause);
}

static void note_arrival(struct burning_host *host)
{
    host->burning->arriving -= !host->has_arrived;
    host->has_arrived = true;
}

static void on_output(void *context, const char *data, size_t size)
{
    struct burning_host *host = context;
    if (!host->has_arrived)
        task_expect_silence(host->task, true);
    note_arrival(host);
    for (const char *end = data + size; data < end;) {
        const char *newline = memchr(data, '\n', (size_t)(end - data));
        buffer_append_capped(&host->line, data, (size_t)((newline ? newline : end) - data),
                             MAX_LINE);
        if (!newline)
            return;
        burn_hear(gpus_of(host), host->gpu_count, buffer_text(&host->line));
        buffer_truncate(&host->line, 0);
        data = newline + 1;
    }
}

static void on_ended(void *context, int status, const char *cause)
{
    struct burning_host *host = context;
    note_arrival(host);
    host->task = NULL;
    host->burning->running--;
    for (size_t i = 0; i < host->gpu_count && status == TASK_LOST; i++)
        gpus_of(host)[i].is_cut_off = true;
    if (*cause)
        excuse(host, "obstacle", cause);
}

static void start(struct burning_host *host)
{
    static const struct task_events events = {.output = on_output, .ended = on_ended};
    struct burning *burning = host->burning;
    AUTO_FREE char *path = xformat("%s/nccl-burn", node_programs_folder(host->node));
    AUTO(buffer) program = {0};
    struct error error;
    if (file_read(path, MAX_PROGRAM_SIZE, &program, &error) < 0) {
        excuse(host, "obstacle", error.text);
        return;
    }
    AUTO(burn_request) request = {.program = {program.data, program.size}};
    environment_for(burning->operation, host->node, NULL, &request.environment);
    string_list_add(&request.words, "nccl-burn");
    string_list_addf(&request.words, "%g", burning->seconds);
    string_list_extend(&request.words, &host->uuids);
    AUTO(buffer) arguments = {0};
    burn_request_put(&arguments, &request);
    host->task = task_start(host->node, TASK_BURN, &arguments, &events, host);
    burning->arriving++;
    burning->running++;
}

static void take_stock(struct burning_host *host, bool others_have_gpus)
{
    struct burn *burn = &host->burning->burn;
    const struct facts *facts = host->node->facts;
    host->first_gpu = burn->count;
    if (facts->has_gpu)
        host->uuids = burn_add_host(burn, host->node->host->name, facts);
    host->gpu_count = burn->count - host->first_gpu;
    if (facts->has_gpu ? !gpu_visible_count(facts) : others_have_gpus)
        findings_add(host->burning->operation->findings, SEVERITY_UNKNOWN, FINDING_GPU_NOT_LOADED,
                     host->node->host->name,
                     "see `nvidia-smi` and CUDA_VISIBLE_DEVICES there, or leave it out with "
                     "--exclude",
                     "no GPU was burned in: %s",
                     facts->has_gpu ? "the driver shows none to use" : "the host has none");
}

/* A job that has just started may not have taken its GPUs yet. */
static void start_idle_hosts(struct burning *burning)
{
    struct fleet *fleet = burning->operation->fleet;
    AUTO_FREE struct node **nodes = xcalloc(fleet_size(fleet), sizeof(*nodes));
    size_t count = 0;
    FOR_EACH_USABLE (node, fleet)
        if (burning->hosts[node->index].uuids.count)
            nodes[count++] = node;
    AUTO(busy_hosts) busy = running_jobs_find(burning->operation, nodes, count, NULL);
    for (size_t i = 0; i < count; i++) {
        struct burning_host *host = &burning->hosts[nodes[i]->index];
        if (busy.with[nodes[i]->index])
            excuse(host, "busy", "a launch is running on the host");
        else if (node_is_usable(nodes[i]))
            start(host);
    }
}

static bool has_ended(void *context)
{
    struct burning *burning = context;
    double elapsed = clock_seconds() - burning->began;
    double hottest = 0;
    for (size_t i = 0; i < burning->burn.count; i++)
        hottest = fmax(hottest, burning->burn.gpus[i].max_celsius);
    if (elapsed > burning->seconds)
        console_phase_update("the last checks, on %zu host%s", burning->running,
                             plural(burning->running));
    else if (hottest > 0)
        console_phase_update("%.0f of %g s, up to %.0f °C", elapsed, burning->seconds, hottest);
    if (elapsed < burning->seconds + MOST_EXTRA_SECONDS)
        return !burning->running;
    FOR_EACH_NODE (node, burning->operation->fleet) {
        struct burning_host *host = &burning->hosts[node->index];
        if (host->task && !host->is_stopped)
            task_stop(host->task);
        host->is_stopped = true;
    }
    return !burning->running;
}

/* The loads begin together, since hosts share power and cooling. */
static void load_hosts(struct burning *burning)
{
    struct fleet *fleet = burning->operation->fleet;
    AUTO_FREE struct node **loaded = xcalloc(fleet_size(fleet), sizeof(*loaded));
    size_t count = 0;
    start_idle_hosts(burning);
    fleet_wait_for_count(fleet, &burning->arriving, burning->arriving);
    FOR_EACH_NODE (node, fleet) {
        struct task *task = burning->hosts[node->index].task;
        if (task) {
            loaded[count++] = node;
            task_expect_silence(task, false);
            task_end_input(task);
        }
    }
    burning->began = clock_seconds();
    fleet_wait(fleet, has_ended, burning);
    losses_blame(burning->operation, loaded, count, "during the burn-in");
}

static void end_phase(const struct burning *burning)
{
    size_t passed = 0;
    for (size_t i = 0; i < burning->burn.count; i++)
        passed += burning->burn.gpus[i].outcome == OUTCOME_PASS;
    if (burning->burn.count && !fleet_signal(burning->operation->fleet))
        console_phase_end("%zu of %zu GPU%s passed", passed, burning->burn.count,
                          plural(burning->burn.count));
    else
        console_phase_cancel();
}

json_t *burn_in_run(struct operation *operation, double seconds)
{
    struct fleet *fleet = operation->fleet;
    AUTO_FREE struct burning_host *hosts = xcalloc(fleet_size(fleet), sizeof(*hosts));
    struct burning burning = {operation, seconds, .hosts = hosts};
    bool has_gpus = false;
    FOR_EACH_USABLE (node, fleet)
        has_gpus |= node->facts->has_gpu;
    FOR_EACH_USABLE (node, fleet) {
        hosts[node->index] = (struct burning_host){.burning = &burning, .node = node};
        take_stock(&hosts[node->index], has_gpus);
    }
    console_phase_begin("burn-in");
    if (burning.burn.count)
        load_hosts(&burning);
    burn_check(&burning.burn, operation->findings);
    end_phase(&burning);
    json_t *gpus = burn_to_json(&burning.burn);
    for (size_t i = 0; i < fleet_size(fleet); i++) {
        string_list_release(&hosts[i].uuids);
        buffer_release(&hosts[i].line);
    }
    burn_release(&burning.burn);
    return gpus;
}
