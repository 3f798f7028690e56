/* Whether a fault is a reason to return the machine. */
#include <string.h>

#include "analysis/acceptance.h"
#include "model/members.h"

const char *const advice_names[] = {[ADVICE_KEEP] = "keep",
                                    [ADVICE_RETURN] = "return",
                                    [ADVICE_FIX] = "fix",
                                    [ADVICE_UNDECIDED] = "undecided"};

/*
 * A bad setting can cause these as well as bad hardware, but then on all hosts alike. A rank that
 * died of no known cause is not among them: a lack of memory, or a person, does that too.
 */
static const enum finding_id likely_faults[] = {
    FINDING_GPU_MISSING,  FINDING_GPU_UNRESPONSIVE, FINDING_GPU_TEST_FAILED, FINDING_PCIE_DEGRADED,
    FINDING_RDMA_TIMEOUT, FINDING_RDMA_PORT_DOWN,   FINDING_WRONG_RESULTS,   FINDING_HANG,
    FINDING_SLOW_HOST,    FINDING_BANDWIDTH_LOW,    FINDING_SLOW_NIC,        FINDING_SLOW_LINK,
    FINDING_SLOW_UPLINK,  FINDING_COLLECTIVE_FAILED};

static bool is_likely_fault(enum finding_id id)
{
    for (size_t i = 0; i < COUNT_OF(likely_faults); i++)
        if (likely_faults[i] == id)
            return true;
    return false;
}

static bool calls_for_return(const struct finding *finding, bool others_passed)
{
    return !finding->is_curable &&
           (finding->id == FINDING_GPU_ERRORS || finding->id == FINDING_HOST_DIED ||
            (others_passed && is_likely_fault(finding->id)));
}

static bool array_has_text(const json_t *array, const char *text)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *item = json_string_value(json_array_get(array, i));
        if (item && strcmp(item, text) == 0)
            return true;
    }
    return false;
}

bool object_names_host(const json_t *object, const char *host)
{
    return array_has_text(json_object_get(object, "hosts"), host);
}

bool gpu_is_in_host(const json_t *gpu, const char *host)
{
    return strcmp(member_text(gpu, "host"), host) == 0 ||
           array_has_text(json_object_get(gpu, "shared_with"), host);
}

bool gpu_is_in_case(const json_t *gpu, const json_t *machine)
{
    const char *verdict = member_text(gpu, "verdict");
    return gpu_is_in_host(gpu, member_text(machine, "name")) &&
           (strcmp(verdict, "fail") == 0 ||
            (strcmp(verdict, "unknown") == 0 && machine_has_fault(machine, FINDING_HOST_DIED)));
}

/* Burn-in has its own word on each GPU. Cooling is for the vendor, like a repair. */
static enum advice advice_for_gpus(const char *host, const json_t *gpus)
{
    enum advice advice = ADVICE_KEEP;
    for (size_t i = 0; i < json_array_size(gpus) && advice != ADVICE_RETURN; i++) {
        const json_t *gpu = json_array_get(gpus, i);
        const char *action = member_text(gpu, "action");
        bool is_fixable = strcmp(action, "reset") == 0 || strcmp(action, "inspect") == 0;
        if (gpu_is_in_host(gpu, host) && strcmp(member_text(gpu, "verdict"), "fail") == 0)
            advice = is_fixable ? ADVICE_FIX : ADVICE_RETURN;
    }
    return advice;
}

enum advice advice_for(const char *host, const struct findings *findings, const json_t *gpus,
                       bool others_passed)
{
    enum advice advice = advice_for_gpus(host, gpus);
    if (advice != ADVICE_KEEP && !findings_include(findings, FINDING_HOST_DIED, host))
        return advice;
    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];
        if (finding->severity != SEVERITY_ERROR || !finding_names_host(finding, host))
            continue;
        if (calls_for_return(finding, others_passed))
            return ADVICE_RETURN;
        if (advice != ADVICE_FIX)
            advice = finding_outcome(finding) == OUTCOME_FAIL && finding->id != FINDING_GPU_BUSY
                         ? ADVICE_FIX
                         : ADVICE_UNDECIDED;
    }
    return advice;
}

bool is_only_end_of_failed_path(const char *host, const struct findings *findings)
{
    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];
        if (finding->severity == SEVERITY_ERROR && finding_names_host(finding, host) &&
            (finding->id != FINDING_RDMA_TIMEOUT || finding->hosts.count == 1))
            return false;
    }
    return findings_blame(findings, host);
}

enum outcome advice_outcome(enum advice advice)
{
    return advice == ADVICE_KEEP        ? OUTCOME_PASS
           : advice == ADVICE_UNDECIDED ? OUTCOME_INCONCLUSIVE
                                        : OUTCOME_FAIL;
}

void machine_advise(json_t *machine, enum advice advice)
{
    json_object_update_new(machine,
                           json_pack("{s:s, s:s}", "verdict", outcome_name(advice_outcome(advice)),
                                     "advice", advice_names[advice]));
}

bool machine_has_fault(const json_t *machine, enum finding_id id)
{
    return array_has_text(json_object_get(machine, "faults"), catalogue[id].id);
}

bool machine_is_advised(const json_t *machine, enum advice advice)
{
    return strcmp(member_text(machine, "advice"), advice_names[advice]) == 0;
}

char *describe_acceptance(const json_t *acceptance)
{
    struct buffer text = {0};
    for (enum advice advice = 0; advice < ADVICE_COUNT; advice++) {
        AUTO_FREE char *hosts = member_hosts(acceptance, advice_names[advice]);
        if (*hosts)
            buffer_printf(&text, "%s%s %s", text.size ? "; " : "", advice_names[advice], hosts);
    }
    return buffer_take(&text);
}
