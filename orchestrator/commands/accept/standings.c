/* Which hosts are still in, and what speaks against the others. */
#include "acceptance.h"
#include "deploy/losses.h"

static void advise(struct acceptance *acceptance, const struct node *node, enum advice advice)
{
    struct standing *standing = &acceptance->standings[node->index];
    standing->advice = advice;
    standing->step = acceptance->step.name;
    acceptance->step.outcome = outcome_worse(acceptance->step.outcome, advice_outcome(advice));
}

void acceptance_drop(struct acceptance *acceptance, struct node *node, bool others_passed)
{
    const struct findings *findings = acceptance->operation->findings;
    enum advice advice =
        advice_for(node->host->name, findings,
                   json_object_get(acceptance->invocation->extra, "gpus"), others_passed);
    bool is_tie = acceptance->launches && is_only_end_of_failed_path(node->host->name, findings);
    advise(acceptance, node, advice == ADVICE_KEEP || is_tie ? ADVICE_UNDECIDED : advice);
    if (is_tie)
        acceptance->step.outcome = OUTCOME_FAIL;
    acceptance->standings[node->index].is_out = true;
    if (node->status < NODE_FAILED)
        node->status = NODE_FAILED;
}

void acceptance_doubt(struct acceptance *acceptance, const struct node *node)
{
    if (acceptance->standings[node->index].advice == ADVICE_KEEP)
        advise(acceptance, node, ADVICE_UNDECIDED);
}

void acceptance_doubt_all(struct acceptance *acceptance)
{
    FOR_EACH_NODE (node, acceptance->operation->fleet)
        acceptance_doubt(acceptance, node);
}

void acceptance_doubt_unanswered(struct acceptance *acceptance, const struct findings *findings)
{
    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];
        if (finding_outcome(finding) != OUTCOME_INCONCLUSIVE)
            continue;
        FOR_EACH_NODE (node, acceptance->operation->fleet)
            if (!finding->hosts.count || finding_names_host(finding, node->host->name))
                acceptance_doubt(acceptance, node);
    }
}

/* After a signal no host is usable, which says nothing of any. */
static bool has_failed(const struct node *node, const struct findings *findings)
{
    return findings_blame(findings, node->host->name) ||
           (!node_is_usable(node) && !fleet_signal(node->fleet));
}

static size_t drop_failed(struct acceptance *acceptance, const struct findings *findings,
                          bool others_passed)
{
    size_t dropped = 0;
    FOR_EACH_NODE (node, acceptance->operation->fleet) {
        if (!acceptance->standings[node->index].is_out && has_failed(node, findings)) {
            acceptance_drop(acceptance, node, others_passed);
            dropped++;
        }
    }
    return dropped;
}

size_t acceptance_drop_blamed(struct acceptance *acceptance, const struct findings *findings)
{
    bool others_passed = false;
    FOR_EACH_USABLE (node, acceptance->operation->fleet)
        others_passed |= !has_failed(node, findings);
    return drop_failed(acceptance, findings, others_passed);
}

void acceptance_drop_blamed_among(struct acceptance *acceptance, const struct findings *findings,
                                  struct node *const *nodes, size_t count)
{
    bool others_passed = false;
    for (size_t i = 0; i < count; i++)
        others_passed |= !has_failed(nodes[i], findings);
    drop_failed(acceptance, findings, others_passed);
}

void acceptance_blame_dead(struct acceptance *acceptance)
{
    struct operation *operation = acceptance->operation;
    AUTO_FREE struct node **nodes = xcalloc(fleet_size(operation->fleet), sizeof(*nodes));
    size_t count = 0;
    FOR_EACH_NODE (node, operation->fleet)
        if (!acceptance->standings[node->index].is_out)
            nodes[count++] = node;
    AUTO_FREE char *load = xformat("in the step %s", acceptance->step.name);
    losses_blame(operation, nodes, count, load);
    for (size_t i = 0; i < count; i++)
        if (nodes[i]->has_died)
            acceptance_drop(acceptance, nodes[i], true);
}

void step_summarize(struct acceptance *acceptance, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    free(acceptance->step.summary);
    acceptance->step.summary = xvformat(format, args);
    va_end(args);
}

void step_skip(struct acceptance *acceptance, const char *reason)
{
    acceptance->step.is_skipped = true;
    step_summarize(acceptance, "%s", reason);
}
