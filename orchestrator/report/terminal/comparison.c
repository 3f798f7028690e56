#include "report/comparison.h"

#include <string.h>

#include "model/json.h"
#include "report/traits.h"
#include "text.h"

enum {
    DIGEST_SHOWN = 12
};

static void add_change(json_t *changes, const char *kind, const char *name, const char *before,
                       const char *after)
{
    if (before && after && strcmp(before, after) != 0)
        json_array_append_new(changes, json_pack("{s:s, s:s, s:o, s:o, s:[]}", "kind", kind, "name",
                                                 name, "before", json_from_text(before), "after",
                                                 json_from_text(after), "hosts"));
}

static json_t *changes_of_run(const struct result *before, const struct result *after)
{
    json_t *changes = json_array();
    AUTO_FREE char *hosts_before = hostlist_fold_in_order(&before->hosts);
    AUTO_FREE char *hosts_after = hostlist_fold_in_order(&after->hosts);
    add_change(changes, "hosts", "Hosts", hosts_before, hosts_after);
    add_change(changes, "run", "Ranks", figure_text(before->ranks, 0).text,
               figure_text(after->ranks, 0).text);
    add_change(changes, "run", "Library in use", before->library, after->library);
    add_change(changes, "run", "Links", before->expected_from, after->expected_from);
    add_change(changes, "run", "Transport", before->transport, after->transport);
    add_change(changes, "run", "Operation", result_reduction(before), result_reduction(after));
    add_change(changes, "run", "Program", before->program ? before->program : "nccl-bench",
               after->program ? after->program : "nccl-bench");
    return changes;
}

static char *value_text(const json_t *change, const char *key)
{
    const char *text = json_string_value(json_object_get(change, key));
    if (!text || !*text)
        return xstrdup(text ? "(empty)" : "(not set)");
    return strcmp(member_text(change, "kind"), "artifact") == 0 ? xstrndup(text, DIGEST_SHOWN)
                                                                : xstrdup(text);
}

static void print_changes(const json_t *changes, bool is_all_recorded)
{
    print_line(STYLE_PLAIN, "%s%s",
               json_array_size(changes) ? "what changed:" : "nothing that is recorded changed",
               is_all_recorded ? ""
                               : " (variables, drivers and artifacts are not on record for both)");
    for (size_t i = 0; i < json_array_size(changes); i++) {
        const json_t *change = json_array_get(changes, i);
        AUTO_FREE char *hosts = member_hosts(change, "hosts");
        AUTO_FREE char *before = value_text(change, "before");
        AUTO_FREE char *after = value_text(change, "after");
        print_line(STYLE_PLAIN, "  %s%s%s%s: %s -> %s",
                   strcmp(member_text(change, "kind"), "artifact") == 0 ? "artifact " : "",
                   member_text(change, "name"), *hosts ? " on " : "", hosts, before, after);
    }
}

static const char *const trend_names[] = {"same", "slower", "faster"};

static void print_sizes(const struct comparison *comparison)
{
    static const enum style styles[] = {STYLE_PLAIN, STYLE_BAD, STYLE_GOOD};
    double peak = 0;
    for (size_t i = 0; i < comparison->count; i++)
        peak = fmax(peak, fmax(comparison->sizes[i].before.out_of_place.busbw,
                               comparison->sizes[i].after.out_of_place.busbw));
    struct rate_unit unit = rate_unit_for(peak);
    console_print(STDOUT_FILENO, STYLE_FAINT, "%21s (%4s) %22s\n%10s %8s %8s %12s %9s %6s\n",
                  "busbw", unit.name, "change", "size", "before", "after", "out of place",
                  "in place", "noise");
    for (size_t i = 0; i < comparison->count; i++) {
        const struct size_change *size = &comparison->sizes[i];
        AUTO_FREE char *noise =
            size->is_compared ? xformat("%.0f%%", size->noise * 100) : xstrdup("-");
        console_print(STDOUT_FILENO, size->is_compared ? styles[size->trend] : STYLE_FAINT,
                      "%10s %8s %8s %12s %9s %6s%s%s%s%s\n", size_to_text(size->after.bytes).text,
                      rate_in(unit, size->before.out_of_place.busbw).text,
                      rate_in(unit, size->after.out_of_place.busbw).text,
                      change_text(size->out_of_place).text, change_text(size->in_place).text, noise,
                      size->trend ? "  " : "", size->trend ? trend_names[size->trend] : "",
                      *size->after.variant ? "  " : "", size->after.variant);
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
                            json_from_figure(size->is_compared ? size->noise : NAN), "trend",
                            size->is_compared ? trend_names[size->trend] : NULL));
    }
    return rows;
}

static const char *describe_comparison(const struct comparison *comparison)
{
    return comparison->ranks_differ  ? "another number of ranks"
           : comparison->worst       ? "slower, beyond the noise"
           : !comparison->compared   ? "no size can be compared"
           : comparison->is_doubtful ? "slower, but not clearly beyond the noise"
           : comparison->slower ? "a loss at isolated sizes only; run it again to see if it stays"
                                : "no loss beyond the noise";
}

static void print_run(const char *label, const struct compared_run *run)
{
    SAY("%-7s %s%s", label, run->result->id, run->is_baseline ? " (baseline)" : "");
    if (run->median_of)
        SAY(", the median of %zu repeats", run->median_of);
    SAY("\n");
}

json_t *show_comparison(const struct compared_pair *pair)
{
    const struct comparison *comparison = pair->comparison;
    const struct result *before = pair->before.result;
    const struct result *after = pair->after.result;
    json_t *changes = changes_of_run(before, after);
    json_auto_t *of_hosts = traits_changes(pair->before.facts, pair->after.facts);
    json_array_extend(changes, of_hosts);
    AUTO_FREE char *work = describe_work(after);
    print_line(STYLE_PLAIN, "%s: %s (%s)", after->name, work, describe_medium(after));
    print_run("before:", &pair->before);
    print_run("after:", &pair->after);
    if (comparison->count)
        print_sizes(comparison);
    print_changes(changes, json_object_get(pair->before.facts, "mpi_args") &&
                               json_object_get(pair->after.facts, "mpi_args"));
    print_line(outcome_style(pair->outcome), "%s: %s", after->name,
               pair->later_run_failed && !comparison->worst ? "the later run did not pass"
                                                            : describe_comparison(comparison));
    return json_pack("{s:s, s:o, s:o, s:s, s:b, s:o, s:o}", "name", after->name, "before",
                     json_from_text(before->id), "after", json_from_text(after->id), "verdict",
                     outcome_name(pair->outcome), "regressed", comparison->worst != NULL, "changes",
                     changes, "rows", sizes_to_json(comparison));
}
