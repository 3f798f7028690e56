#include "store/baseline.h"

#include <string.h>
#include <unistd.h>

#include "analysis/soak.h"
#include "common/files.h"
#include "common/units.h"
#include "history_private.h"
#include "model/wording.h"

bool baselines_exist(const struct state *state)
{
    AUTO_FREE char *runs = state_path(state, "runs");
    AUTO(string_list) names = {0};
    struct error ignored;
    folder_list(runs, &names, &ignored);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *mark = xformat("%s/%s/" BASELINE_FILE, runs, names.items[i]);
        if (access(mark, F_OK) == 0)
            return true;
    }
    return false;
}

static bool is_repeat_of(const struct entry *other, const struct entry *entry)
{
    return other->series && strcmp(other->batch, entry->batch) == 0 &&
           strcmp(other->series, entry->series) == 0;
}

/* The lock keeps the results of one command together, so only the entry's neighbours are read. */
static struct side side_of(const struct history *history, const struct entry *entry,
                           bool is_same_soak, const struct result **repeats)
{
    struct side side = {.result = &entry->result, .repeats = repeats};
    if (!entry->folder)
        return side;
    const struct entry *other = entry;
    while (other > history->entries &&
           (other[-1].trouble || strcmp(other[-1].batch, entry->batch) == 0))
        other--;
    for (; other < history->entries + history->count &&
           (other->trouble || strcmp(other->batch, entry->batch) == 0);
         other++)
        if (is_repeat_of(other, entry) && other->result.complete)
            repeats[side.repeat_count++] = &other->result;
    side.is_median = !is_same_soak && side.repeat_count >= FEWEST_REPEATS &&
                     repeats[side.repeat_count - 1] == side.result;
    return side;
}

struct comparison baseline_compare(const struct history *history, const struct entry *before,
                                   const struct entry *after, size_t medians[2])
{
    AUTO_FREE const struct result **repeats =
        xreallocarray(NULL, 2 * history->count, sizeof(*repeats));
    bool is_same_soak = is_repeat_of(before, after);
    const struct side sides[] = {side_of(history, before, is_same_soak, repeats),
                                 side_of(history, after, is_same_soak, repeats + history->count)};
    for (size_t i = 0; medians && i < COUNT_OF(sides); i++)
        medians[i] = sides[i].is_median ? sides[i].repeat_count : 0;
    return comparison_make(&sides[0], &sides[1]);
}

/* The hosts may differ, since one may have been replaced; but a host alone is its own measure. */
static bool is_alike(const struct entry *one, const struct entry *other)
{
    return one->series && strcmp(one->result.name, other->result.name) == 0 &&
           !comparison_obstacle(&one->result, &other->result) &&
           (strcmp(one->series, other->series) == 0 ||
            (one->result.hosts.count > 1 && other->result.hosts.count > 1));
}

static const struct entry *find_marked(const struct history *history, const struct entry *entry)
{
    for (size_t i = history->count; i-- > 0;) {
        const struct entry *other = &history->entries[i];
        if (other->is_baseline && other != entry && is_alike(other, entry))
            return other;
    }
    return NULL;
}

static bool share_a_host(const struct result *one, const struct result *other)
{
    for (size_t i = 0; i < one->hosts.count; i++)
        if (string_list_contains(&other->hosts, one->hosts.items[i]))
            return true;
    return false;
}

/* Higher is better: from another command, and then on some of the same hosts. 0 is unfit. */
static int fitness(const struct entry *candidate, const struct entry *entry)
{
    if (!is_alike(candidate, entry) || candidate->outcome != OUTCOME_PASS ||
        candidate->result.ranks != entry->result.ranks)
        return 0;
    return 1 + 2 * (strcmp(candidate->batch, entry->batch) != 0) +
           share_a_host(&candidate->result, &entry->result);
}

enum loss {
    LOSS_NONE,
    LOSS_DOUBTFUL,
    LOSS_CLEAR,
};

static enum loss loss_between(const struct history *history, const struct entry *before,
                              const struct entry *after)
{
    AUTO(comparison) comparison = baseline_compare(history, before, after, NULL);
    return comparison.worst ? LOSS_CLEAR : comparison.is_doubtful ? LOSS_DOUBTFUL : LOSS_NONE;
}

static bool can_be_compared(const struct history *history, const struct entry *before,
                            const struct entry *after)
{
    AUTO(comparison) comparison = baseline_compare(history, before, after, NULL);
    return comparison.compared;
}

/* The fittest earlier results, oldest first; of a soak only its last repeat. */
static const struct entry **list_candidates(const struct history *history,
                                            const struct entry *entry, size_t *count)
{
    const struct entry **candidates = xcalloc(history->count, sizeof(*candidates));
    int best = 1;
    *count = 0;
    for (const struct entry *other = history->entries; other < entry; other++) {
        int its = fitness(other, entry);
        if (its < best)
            continue;
        if (its > best)
            *count = 0;
        else if (*count && is_repeat_of(candidates[*count - 1], other))
            --*count;
        best = its;
        candidates[(*count)++] = other;
    }
    return candidates;
}

/*
 * `latest` is the last result that lost nothing. `anchor` is the first at that level, and moves
 * only for a clear gain: small losses, each within the noise, add up against it.
 */
const struct entry *baseline_of(const struct history *history, const struct entry *entry)
{
    const struct entry *marked = find_marked(history, entry);
    if (marked)
        return marked;
    size_t count;
    AUTO_FREE const struct entry **candidates = list_candidates(history, entry, &count);
    const struct entry *anchor = count ? candidates[0] : NULL;
    const struct entry *latest = anchor;
    for (size_t i = 1; i < count; i++) {
        const struct entry *next = candidates[i];
        if (!can_be_compared(history, anchor, entry) ||
            loss_between(history, next, anchor) == LOSS_CLEAR)
            anchor = latest = next;
        else if (!loss_between(history, latest, next) && !loss_between(history, anchor, next) &&
                 can_be_compared(history, next, entry))
            latest = next;
    }
    if (anchor != latest &&
        loss_between(history, anchor, entry) > loss_between(history, latest, entry))
        return anchor;
    return latest;
}

static int set_mark(const struct entry *entry, bool is_baseline, struct error *error)
{
    AUTO_FREE char *mark = xformat("%s/" BASELINE_FILE, entry->folder);
    return is_baseline ? file_replace(mark, "", 0, 0600, error) : tree_remove(mark, error);
}

int baseline_mark(const struct history *history, const struct entry *entry, bool is_baseline,
                  struct error *error)
{
    int status = set_mark(entry, is_baseline, error);
    for (size_t i = 0; i < history->count && status == 0; i++) {
        const struct entry *other = &history->entries[i];
        if (other != entry && other->is_baseline && is_alike(other, entry))
            status = set_mark(other, false, error);
    }
    return status;
}

void baseline_add_findings(const struct comparison *comparison, const struct entry *before,
                           const struct entry *after, struct findings *findings)
{
    const struct result *result = &after->result;
    const struct size_change *worst = comparison->worst;
    if (comparison->ranks_differ)
        findings_add(
            findings, SEVERITY_UNKNOWN, FINDING_NOT_COMPARED, NULL,
            "compare results with as many ranks, or mark one with `compare --set-baseline`",
            "%s had %d ranks and %s has %d, so their bandwidths are not comparable", before->id,
            before->result.ranks, after->id, result->ranks);
    else if (worst)
        findings_add(findings, SEVERITY_ERROR, FINDING_BANDWIDTH_LOW,
                     result->hosts.count == 1 ? result->hosts.items[0] : NULL,
                     "undo what changed, run `isolate` to find a slow host, or accept it with "
                     "`compare --set-baseline`",
                     "run %s is slower than %s at %zu size%s: at %s, %s fell to %s (%s, where "
                     "the noise is %.0f%%)",
                     result->name, before->id, comparison->slower, plural(comparison->slower),
                     size_to_text(worst->after.bytes).text,
                     rate_text(worst->before.out_of_place.busbw).text,
                     rate_text(worst->after.out_of_place.busbw).text,
                     change_text(worst->out_of_place).text, worst->noise * 100);
    else if (!comparison->compared && result->complete)
        findings_add(findings, SEVERITY_UNKNOWN, FINDING_NOT_COMPARED, NULL,
                     "give the run a larger max_bytes", "%s and %s have no size in common%s",
                     before->id, after->id,
                     comparison->count ? " that is large enough to compare" : "");
    else if (comparison->is_doubtful && result->complete)
        findings_add(findings, SEVERITY_UNKNOWN, FINDING_NOT_COMPARED, NULL,
                     "give the run more iterations, and do it again on quiet hosts",
                     "run %s is slower than %s, but too unsteady to tell a loss from noise",
                     result->name, before->id);
}

/* A run that has another shape than its baseline still answers its own question. */
static void check_entry(const struct history *history, const struct entry *marked,
                        struct entry *entry, struct findings *findings)
{
    AUTO(comparison) comparison = baseline_compare(history, marked, entry, NULL);
    if (comparison.ranks_differ || !comparison.compared) {
        findings_add(findings, SEVERITY_UNKNOWN, FINDING_BASELINE_UNCHECKED, NULL, "",
                     "run %s was not compared with its baseline %s: %s", entry->result.name,
                     marked->id,
                     comparison.ranks_differ ? "it has another number of ranks"
                                             : "they share no size that is large enough");
        return;
    }
    baseline_add_findings(&comparison, marked, entry, findings);
    free(entry->result.compared_with);
    entry->result.compared_with = xstrdup(marked->id);
    entry->result.has_regressed = comparison.worst;
    entry->result.passed = !comparison.worst;
}

void baseline_check_result(const struct history *history, struct result *result,
                           struct findings *findings)
{
    AUTO_FREE char *series = series_key(result);
    char no_batch[] = "";
    struct entry fresh = {.id = result->id, .batch = no_batch, .series = series, .result = *result};
    const struct entry *marked = find_marked(history, &fresh);
    if (marked && result->passed)
        check_entry(history, marked, &fresh, findings);
    *result = fresh.result;
}

void baseline_check_last(struct history *history, const struct entry *last)
{
    json_auto_t *seen = json_object();
    for (size_t i = history->count; last && i-- > 0;) {
        struct entry *entry = &history->entries[i];
        if (!entry->series || strcmp(entry->batch, last->batch) != 0 || !entry->result.passed ||
            json_object_get(seen, entry->series))
            continue;
        json_object_set_new_nocheck(seen, entry->series, json_true());
        const struct entry *marked = find_marked(history, entry);
        const char *compared = entry->result.compared_with;
        if (!marked || strcmp(marked->batch, entry->batch) == 0 ||
            (compared && strcmp(compared, marked->id) == 0))
            continue;
        check_entry(history, marked, entry, &entry->regression);
        entry->outcome =
            outcome_worse(entry->outcome, verdict_of(&entry->regression, NULL, 0).outcome);
    }
}
