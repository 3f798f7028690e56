#include "model/verdict.h"

#include "common/buffer.h"
#include "common/units.h"

enum outcome finding_outcome(const struct finding *finding)
{
    static const enum outcome of_errors[] = {[EFFECT_USUAL] = OUTCOME_FAIL,
                                             [EFFECT_UNANSWERED] = OUTCOME_FAIL,
                                             [EFFECT_UNREACHED] = OUTCOME_UNREACHABLE,
                                             [EFFECT_BAD_INPUT] = OUTCOME_BAD_INPUT,
                                             [EFFECT_INTERRUPTED] = OUTCOME_INTERRUPTED};
    enum finding_effect effect = catalogue[finding->id].effect;
    if (finding->severity == SEVERITY_ERROR)
        return of_errors[effect];
    return finding->severity == SEVERITY_UNKNOWN && effect == EFFECT_UNANSWERED
               ? OUTCOME_INCONCLUSIVE
               : OUTCOME_PASS;
}

enum outcome result_outcome(const struct result *result)
{
    return result->passed          ? OUTCOME_PASS
           : result->was_cut_short ? OUTCOME_UNREACHABLE
                                   : OUTCOME_FAIL;
}

static void count_finding(struct verdict *verdict, const struct finding *finding)
{
    verdict->outcome = outcome_worse(verdict->outcome, finding_outcome(finding));
    verdict->errors +=
        finding->severity == SEVERITY_ERROR && finding_outcome(finding) != OUTCOME_INTERRUPTED;
    verdict->warnings += finding->severity == SEVERITY_WARNING;
    verdict->unknowns += finding->severity == SEVERITY_UNKNOWN;
}

struct verdict verdict_of(const struct findings *findings, const struct result *results,
                          size_t count)
{
    struct verdict verdict = {.outcome = OUTCOME_PASS};
    for (size_t i = 0; i < findings->count; i++)
        count_finding(&verdict, &findings->items[i]);
    for (size_t i = 0; i < count; i++)
        verdict.outcome = outcome_worse(verdict.outcome, result_outcome(&results[i]));
    return verdict;
}

/* Whichever host it names, the command left its work undone on all. */
static bool stops_all_hosts(const struct finding *finding)
{
    return finding->id == FINDING_HOSTS_FAILED ||
           (finding->severity == SEVERITY_ERROR &&
            (finding->id == FINDING_JOB_RUNNING || finding->id == FINDING_GPU_BUSY ||
             finding->id == FINDING_LOCKED));
}

struct verdict verdict_of_host(const struct findings *findings, const struct result *results,
                               size_t count, const char *host, bool is_joint_job)
{
    struct verdict verdict = {.outcome = OUTCOME_PASS};
    bool is_measured = false;
    bool has_failed_run = false;
    for (size_t i = 0; i < count; i++) {
        has_failed_run |= !results[i].passed;
        if (!string_list_contains(&results[i].hosts, host))
            continue;
        is_measured = true;
        if (!results[i].passed)
            verdict.outcome = outcome_worse(verdict.outcome, results[i].hosts.count == 1
                                                                 ? result_outcome(&results[i])
                                                                 : OUTCOME_INCONCLUSIVE);
    }
    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];
        /* A fault that names no host is that of the run which failed, if one did. */
        bool may_concern_it =
            finding->hosts.count ? is_joint_job && !is_measured : !is_measured || !has_failed_run;
        if (finding_names_host(finding, host))
            count_finding(&verdict, finding);
        else if (stops_all_hosts(finding) ||
                 (may_concern_it && finding_outcome(finding) != OUTCOME_PASS))
            verdict.outcome = outcome_worse(verdict.outcome, OUTCOME_INCONCLUSIVE);
    }
    return verdict;
}

const char *outcome_name(enum outcome outcome)
{
    return outcome == OUTCOME_PASS ? "pass" : outcome == OUTCOME_FAIL ? "fail" : "unknown";
}

const char *outcome_label(enum outcome outcome)
{
    return outcome == OUTCOME_PASS ? "PASS" : outcome == OUTCOME_FAIL ? "FAIL" : "UNKNOWN";
}

char *verdict_tally(const struct verdict *verdict)
{
    const struct {
        size_t count;
        const char *noun;
        const char *rest;
    } parts[] = {{verdict->errors, "error", ""},
                 {verdict->warnings, "warning", ""},
                 {verdict->unknowns, "check", " not made"}};
    struct buffer text = {0};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i].count)
            buffer_printf(&text, "%s%zu %s%s%s", text.size ? ", " : "", parts[i].count,
                          parts[i].noun, plural(parts[i].count), parts[i].rest);
    if (!text.size)
        buffer_append_text(&text, verdict->outcome == OUTCOME_INTERRUPTED ? "no fault so far"
                                  : verdict->outcome == OUTCOME_PASS      ? "no fault found"
                                                                          : "a run did not pass");
    if (verdict->remark)
        buffer_printf(&text, "; %s", verdict->remark);
    return buffer_take(&text);
}
