/* Having nccl-probe run on the hosts that have GPUs. */

#include "common/probe.h"
#include "base/console.h"
#include "deploy/hardware.h"
#include "fleet/gathering.h"
#include "fleet/task.h"
#include "hardware/gpus.h"

struct probing {
    struct operation *operation;
    struct error error; /* why a host was not asked */
};

/* A test of one rank writes no file, and takes no port that a job may need. */
static void keep_to_itself(struct environment *environment)
{
    static const char *const settings[][2] = {
        {"CUDA_CACHE_DISABLE", "1"},
        {"NCCL_DEBUG_FILE", "/dev/null"},
        {"NCCL_TOPO_DUMP_FILE", "/dev/null"},
        {"NCCL_GRAPH_DUMP_FILE", "/dev/null"},
        {"NCCL_GRAPH_FILE", "/dev/null"}, /* NCCL refuses one that names other GPUs */
        {"NCCL_RAS_ENABLE", "0"},
    };
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        environment_add(environment, ENV_SET_TEXT, settings[i][0], settings[i][1]);
}

static void put_request(struct probing *probing, const struct node *node, int gpus,
                        struct buffer *arguments)
{
    const struct buffer *program = node_probe(node, &probing->error);
    if (!program)
        return;
    AUTO(probe_request) request = {.program = {program->data, program->size},
                                   .gpu_count =
                                       (uint8_t)(gpus < PROBE_MAX_GPUS ? gpus : PROBE_MAX_GPUS),
                                   .busy = gpus_in_others_use(node->facts)};
    plan_environment(probing->operation->cluster, node_planned(node), NULL, &request.environment);
    keep_to_itself(&request.environment);
    probe_request_put(arguments, &request);
}

static bool is_unasked(const struct node *node)
{
    return node->facts->has_gpu && !fact_text(node->facts, "probe/ask/outcome");
}

static bool request_answers(struct node *node, struct buffer *arguments, void *context)
{
    if (is_unasked(node))
        put_request(context, node, 0, arguments);
    return arguments->size;
}

/* NVML's GPUs replace the bus's, of which a container has only some. */
static void take_answers(struct node *node, const struct buffer *output, UNUSED void *context)
{
    AUTO(facts) reported = {0};
    facts_add_details(output, &reported);
    if (fact_text(&reported, "driver/gpus"))
        fact_forget(gathered_facts(node), "gpu");
    facts_add_details(output, gathered_facts(node));
}

static bool request_exercise(struct node *node, struct buffer *arguments, void *context)
{
    if (fact_is(node->facts, PROBE_DONE, "probe/ask/outcome") ||
        fact_is(node->facts, PROBE_NO_LIBRARY, "probe/ask/outcome"))
        put_request(context, node, node->facts->usable_gpus ? node->facts->usable_gpus : 1,
                    arguments);
    return arguments->size;
}

static void take_exercise(struct node *node, const struct buffer *output, UNUSED void *context)
{
    struct facts *facts = gathered_facts(node);
    fact_forget(facts, "probe/exercise");
    facts_add_details(output, facts);
    for (int ordinal = 0; ordinal < node->facts->usable_gpus; ordinal++) {
        const char *dmabuf = fact_text(facts, "probe/exercise/%d/dmabuf", ordinal);
        int gpu = gpu_at(facts, fact_text(facts, "probe/exercise/%d/pci", ordinal));
        AUTO_FREE char *path = xformat("gpu/%d/dmabuf", gpu);
        if (dmabuf && gpu >= 0)
            fact_set(facts, path, dmabuf);
    }
}

static void excuse_unasked(struct fleet *fleet, const char *cause)
{
    FOR_EACH_USABLE (node, fleet) {
        if (is_unasked(node)) {
            fact_set(gathered_facts(node), "probe/ask/outcome", PROBE_UNABLE);
            fact_set(gathered_facts(node), "probe/ask/detail", cause);
        }
    }
}

static bool has_gpus(const struct fleet *fleet)
{
    FOR_EACH_USABLE (node, fleet)
        if (node->facts->has_gpu)
            return true;
    return false;
}

void probe_gpus(struct operation *operation, enum probe_depth depth)
{
    struct fleet *fleet = operation->fleet;
    if (!has_gpus(fleet))
        return;
    struct probing probing = {.operation = operation, .error.text = "the agent's task failed"};
    console_phase_begin("gpus");
    fleet_call(fleet, &(struct fleet_call){TASK_PROBE, "ask the NVIDIA driver", request_answers,
                                           take_answers, true, &probing});
    excuse_unasked(fleet, probing.error.text);
    /* Only once all have answered: the lab's hosts share a GPU, and would find it busy. */
    if (depth == PROBE_EXERCISE)
        fleet_call(fleet, &(struct fleet_call){TASK_PROBE, "test the GPUs", request_exercise,
                                               take_exercise, .context = &probing});
    console_phase_cancel();
}
