/* Turns the lines of one rule into a finding. */
#include <string.h>

#include "common/hostlist.h"
#include "common/text.h"
#include "common/units.h"
#include "evidence.h"
#include "logs/placeholder.h"

enum {
    MAX_NAMED_VICTIMS = 100,
    FIRST_COLLECTIVES = 2,
};

/* The hosts that only lost a peer or gave up waiting. */
static void describe_victims(const struct job_log *log, enum weight cause,
                             const struct string_list *culprits, struct buffer *message)
{
    AUTO_FREE bool *is_victim = xcalloc(log->job->name_count + 1, sizeof(*is_victim));
    for (size_t rule = 0; rule < log->sighting_count && culprits->count; rule++) {
        const struct sighting *sighting = &log->sightings[rule];
        enum weight weight = sighting->rule->weight;
        if (weight < cause || weight < WEIGHT_NETWORK || weight > WEIGHT_VAGUE ||
            weight == WEIGHT_WARNING)
            continue;
        for (size_t i = 0; i < sighting->witness_count; i++)
            if (witness_host(log, &sighting->witnesses[i]) != NOBODY)
                is_victim[witness_host(log, &sighting->witnesses[i])] = true;
    }
    for (size_t i = 0; i < culprits->count; i++)
        if (name_find(log->job, culprits->items[i]) != NOBODY)
            is_victim[name_find(log->job, culprits->items[i])] = false;
    AUTO(string_list) victims = {0};
    for (size_t i = 0; i < log->job->name_count; i++)
        if (is_victim[i])
            string_list_add(&victims, log->job->names[i].text);
    string_list_sort_naturally(&victims);
    AUTO_FREE char *folded = hostlist_fold(&victims);
    if (strlen(folded) > MAX_NAMED_VICTIMS)
        buffer_printf(message, "; %zu other host%s failed as a result", victims.count,
                      plural(victims.count));
    else if (victims.count)
        buffer_printf(message, "; %s failed as a result", folded);
}

static unsigned context_of_ports(const struct job_log *log)
{
    bool has_infiniband = false;
    bool has_roce = false;
    for (size_t i = 0; i < log->setup_count; i++) {
        const struct string_list *ports = &log->setups[i].traits[TRAIT_HCAS];
        for (size_t at = 0; at < ports->count; at++) {
            has_infiniband |= strstr(ports->items[at], "/IB") != NULL;
            has_roce |= strstr(ports->items[at], "/RoCE") != NULL;
        }
    }
    return !has_infiniband ? 0 : has_roce ? CONTEXT_MIXED : CONTEXT_INFINIBAND;
}

static bool do_all_wait(const struct job_log *log)
{
    for (size_t rank = 0; rank < log->job->rank_count; rank++)
        if (!(rank_signs(log->job, (int)rank) & BIT(SIGN_WAITING)))
            return false;
    return log->job->rank_count > 1;
}

static unsigned contexts_of(const struct job_log *log)
{
    bool is_at_start =
        log->last_awaited && log->last_awaited <= FIRST_COLLECTIVES && !log->has_made_progress;
    return log->contexts | context_of_ports(log) |
           (is_on_one_host(log) || only_host(log) != NOBODY ? CONTEXT_ONE_HOST : 0) |
           (log->has_made_progress ? CONTEXT_HAD_WORKED : 0) |
           (do_all_wait(log) ? CONTEXT_ALL_WAIT : 0) | (is_at_start ? CONTEXT_AT_START : 0);
}

/* A line that no rule knows proves less where the job did not fail. */
static void soften(struct rule *rule, enum severity severity)
{
    bool is_guess = rule->weight == WEIGHT_WARNING || rule->weight == WEIGHT_HINT ||
                    rule->weight == WEIGHT_ERROR_WORD;
    if ((rule->id != FINDING_CAUSE_UNKNOWN && !is_guess) || severity == SEVERITY_ERROR)
        return;
    rule->id = severity == SEVERITY_WARNING ? FINDING_NCCL_WARNING : FINDING_CAUSE_UNKNOWN;
    rule->meaning =
        severity == SEVERITY_WARNING
            ? "NCCL gave a warning that no rule knows"
            : "the log does not show how the job ended, and no rule knows its first error";
}

static void describe_evidence(const struct job_log *log, const struct sighting *sighting,
                              const struct culprits *culprits, struct buffer *message)
{
    const char *ranks = log->is_own ? "" : culprits->ranks;
    buffer_printf(message, ": \"%s\"", sighting->evidence);
    if (*ranks || sighting->place)
        buffer_printf(message, " (%s%s%s)", ranks, *ranks && sighting->place ? ", " : "",
                      sighting->place ? sighting->place : "");
    AUTO_FREE char *last_words =
        sighting->rule->weight == WEIGHT_EXIT ? rank_last_words(log, sighting->first.rank) : NULL;
    if (last_words)
        buffer_printf(message, "; that rank's last line: \"%s\"", last_words);
    if (sighting->rule->weight == WEIGHT_HINT)
        buffer_append_text(message, "; that goes only by the line's words");
    if (culprits->is_tie)
        buffer_append_text(message, "; it is a tie between the two ends");
}

/* In other commands, HOST is the other end of a path, or any host. */
static bool is_about_culprit(const char *fix)
{
    static const char *const commands[] = {"show node HOST", "srun -w HOST",
                                           "PROGRAM HOST:", "ssh HOST ", "ssh -v HOST "};
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strstr(fix, commands[i]))
            return true;
    return false;
}

/* Where a line does not name the peer, or one host fails with many, the speaker is blamed. */
static bool is_named_peer(const struct job_log *log, const struct sighting *sighting,
                          const char *host)
{
    int peer = name_host(log->job, sighting->first.peer);
    return peer != NOBODY && strcmp(log->job->names[peer].text, host) == 0;
}

static void fill_placeholders(const struct job_log *log, const struct sighting *sighting,
                              struct finding *finding)
{
    if (finding->hosts.count == 1 && is_about_culprit(finding->fix) &&
        (sighting->rule->blame == BLAME_SPEAKER ||
         is_named_peer(log, sighting, finding->hosts.items[0])))
        placeholder_fill(finding, "HOST", finding->hosts.items[0]);
    const char *line = sighting->place ? strrchr(sighting->place, ':') : NULL;
    AUTO_FREE char *file =
        line ? xstrndup(sighting->place, (size_t)(line - sighting->place)) : NULL;
    /* grep can read neither. */
    if (file && strcmp(file, "standard input") != 0 && !text_ends_with(file, ".gz"))
        placeholder_fill(finding, "LOG", file);
}

void sighting_report(const struct job_log *log, const struct sighting *sighting,
                     enum severity severity, size_t first, struct findings *findings)
{
    struct rule rule = rule_in_context(sighting->rule, contexts_of(log));
    soften(&rule, severity);
    for (size_t i = first; i < findings->count; i++)
        if (findings->items[i].id == rule.id)
            return;
    AUTO(culprits) culprits = culprits_of(log, sighting);
    AUTO(buffer) message = {0};
    buffer_printf(&message, "%s%s", rule.meaning,
                  sighting->is_survived ? ", and the program went on" : "");
    describe_evidence(log, sighting, &culprits, &message);
    size_t before = findings->count;
    if (severity == SEVERITY_ERROR && before == first)
        describe_victims(log,
                         rule.weight == WEIGHT_OMEN || rule.cancels ? WEIGHT_CAUSE : rule.weight,
                         &culprits.hosts, &message);
    const char *fix = log->is_own && rule.own_fix ? rule.own_fix : rule.fix;
    struct finding *finding =
        findings_add(findings, severity, rule.id, NULL, fix, "%s", message.data);
    if (findings->count == before)
        return;
    /* A GPU that a program cannot find is most often hidden by a setting. */
    finding->is_curable = rule.id == FINDING_GPU_MISSING;
    for (size_t i = 0; i < culprits.hosts.count; i++)
        finding_add_host(finding, culprits.hosts.items[i]);
    fill_placeholders(log, sighting, finding);
}
