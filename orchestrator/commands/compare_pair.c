#include "compare_pair.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/console.h"
#include "common/units.h"
#include "compare_changes.h"
#include "model/json.h"
#include "model/wording.h"
#include "report/terminal.h"
#include "store/baseline.h"

static const char *const trend_names[] = {"same", "slower", "faster"};

static void print_sizes(const struct comparison *comparison)
{
    static const enum style styles[] = {STYLE_PLAIN, STYLE_BAD, STYLE_GOOD};
    console_print(STDOUT_FILENO, STYLE_FAINT, "%10s %17s %22s\n%10s %8s %8s %12s %9s %6s\n", "",
                  "busbw (GB/s)", "change", "size", "before", "after", "out of place", "in place",
                  "noise");
    for (size_t i = 0; i < comparison->count; i++) {
        const struct size_change *size = &comparison->sizes[i];
        char *noise = size->is_judged ? xformat("%.0f%%", size->noise * 100) : xstrdup("-");
        console_print(STDOUT_FILENO, size->is_judged ? styles[size->trend] : STYLE_FAINT,
                      "%10s %8s %8s %12s %9s %6s%s%s%s%s\n", size_to_text(size->after.bytes).text,
                      bandwidth_text(size->before.out_of_place.busbw).text,
                      bandwidth_text(size->after.out_of_place.busbw).text,
                      change_text(size->out_of_place).text, change_text(size->in_place).text, noise,
                      size->trend ? "  " : "", size->trend ? trend_names[size->trend] : "",
                      *size->after.variant ? "  " : "", size->after.variant);
        free(noise);
    }
}

static json_t *sizes_to_json(const struct comparison *comparison)
{
    json_t *rows = json_array();
    for (size_t i = 0; i < comparison->count; i++) {
        const struct size_change *size = &comparison->sizes[i];
        json_array_append_new(
            rows, json_pack("{s:I, s:o*, s:f, s:f, s:f, s:o, s:o, s:s?}", "bytes",
                            (json_int_t)size->after.bytes, "variant",
                            *size->after.variant ? json_from_text(size->after.variant) : NULL,
                            "before", size->before.out_of_place.busbw, "after",
                            size->after.out_of_place.busbw, "change", size->out_of_place,
                            "in_place_change", json_from_figure(size->in_place), "noise",
                            json_from_figure(size->is_judged ? size->noise : NAN), "trend",
                            size->is_judged ? trend_names[size->trend] : NULL));
    }
    return rows;
}

static const char *describe_comparison(const struct comparison *comparison)
{
    return comparison->ranks_differ  ? "another number of ranks"
           : comparison->worst       ? "slower, beyond the noise"
           : !comparison->judged     ? "no size can be judged"
           : comparison->is_doubtful ? "slower, but not clearly beyond the noise"
           : comparison->slower ? "a loss at isolated sizes only; run it again to see if it stays"
                                : "no loss beyond the noise";
}

static void print_side(const char *label, const struct entry *entry, size_t median_of)
{
    AUTO_FREE char *median =
        median_of ? xformat(", the median of %zu repeats", median_of) : xstrdup("");
    console_print(STDOUT_FILENO, STYLE_PLAIN, "%-7s %s%s%s\n", label, entry->id,
                  entry->is_baseline ? " (baseline)" : "", median);
}

/* Prints the pair's verdict, and gives its findings to the command. */
static enum outcome conclude(struct invocation *invocation, const struct comparison *comparison,
                             const struct entry *before, const struct entry *after)
{
    const struct result *result = &after->result;
    AUTO(findings) findings = {0};
    AUTO_FREE char *outcome = describe_outcome(result);
    AUTO_FREE char *fix = xformat("see `report %s`", after->id);
    bool has_failed = !result->passed && !result->has_regressed;
    if (has_failed)
        findings_add(&findings, result->was_cut_short ? SEVERITY_UNKNOWN : SEVERITY_ERROR,
                     result->was_cut_short ? FINDING_NOT_COMPARED : FINDING_RUN_FAILED, NULL, fix,
                     "%s did not pass: %s", after->id, outcome);
    baseline_add_findings(comparison, before, after, &findings);
    enum outcome verdict = verdict_of(&findings, NULL, 0).outcome;
    terminal_outcome(STDOUT_FILENO, verdict);
    console_print(STDOUT_FILENO, STYLE_PLAIN, " %s: %s\n", result->name,
                  has_failed && !comparison->worst ? "the later run did not pass"
                                                   : describe_comparison(comparison));
    findings_merge(&invocation->findings, &findings);
    return verdict;
}

void compare_pair(struct invocation *invocation, const struct history *history,
                  const struct entry *before, const struct entry *after)
{
    size_t medians[2];
    AUTO(comparison) comparison = baseline_compare(history, before, after, medians);
    struct changes changes = changes_between(before, after, &invocation->findings);
    json_t *all = member_ensure(invocation->extra, "comparisons", json_array);
    AUTO_FREE char *work = describe_work(&after->result);
    console_print(STDOUT_FILENO, STYLE_PLAIN, "%s%s: %s (%s)\n", json_array_size(all) ? "\n" : "",
                  after->result.name, work, describe_medium(&after->result));
    print_side("before:", before, medians[0]);
    print_side("after:", after, medians[1]);
    if (comparison.count)
        print_sizes(&comparison);
    changes_print(&changes);
    enum outcome outcome = conclude(invocation, &comparison, before, after);
    json_array_append_new(
        all, json_pack("{s:s, s:o, s:o, s:s, s:b, s:o, s:o}", "name", after->result.name, "before",
                       json_from_text(before->id), "after", json_from_text(after->id), "verdict",
                       outcome_name(outcome), "regressed", comparison.worst != NULL, "changes",
                       changes.items, "rows", sizes_to_json(&comparison)));
}
