#include <math.h>
#include <stdlib.h>

#include "analysis/isolate_summary.h"
#include "checks/expectation.h"
#include "common/units.h"
#include "model/fix_texts.h"
#include "model/wording.h"

struct wording {
    enum finding_id id;
    const char *fix;
    struct buffer message;
};

static void add_finding(const struct isolate_summary *summary, struct findings *findings,
                        enum severity severity, const struct index_list *hosts,
                        struct wording *wording)
{
    for (size_t i = 0; i == 0 || i < hosts->count; i++)
        findings_add(findings, severity, wording->id,
                     hosts->count ? summary->hosts[hosts->items[i]].name : NULL, wording->fix, "%s",
                     buffer_text(&wording->message));
    buffer_release(&wording->message);
}

static void print_share(struct buffer *text, double busbw, double healthy)
{
    buffer_printf(text, "%s, %.0f%% of the others' %s", rate_text(busbw).text,
                  100 * busbw / healthy, rate_text(healthy).text);
}

static void print_joined(struct buffer *text, const struct string_list *items,
                         const char *separator)
{
    AUTO_FREE char *joined = string_list_join(items, separator);
    buffer_append_text(text, joined);
}

static const char *failure_of(const struct isolate_summary *summary, const struct suspect *suspect)
{
    for (size_t i = summary->state->sample_count; i-- > 0;) {
        const struct sample *sample = &summary->state->samples[i];
        if (sample->cause && suspect_is_in(suspect, sample))
            return sample->cause;
    }
    return "no figure came back";
}

static void word_uplink(const struct suspect *suspect, const struct suspect_details *details,
                        struct wording *wording)
{
    struct buffer *text = &wording->message;
    wording->id = FINDING_SLOW_UPLINK;
    wording->fix = "look at the uplinks' rates and error counters on the switches";
    buffer_append_text(text, details->switches.count > 1 ? "traffic between the switches "
                                                         : "the uplink of switch ");
    print_joined(text, &details->switches, ", ");
    if (suspect->busbw > 0) {
        buffer_append_text(text, " gets ");
        print_share(text, suspect->busbw, suspect->healthy_busbw);
        buffer_append_text(text, " inside a switch");
    } else {
        buffer_append_text(text, " fails");
    }
}

static void word_slowness(const struct suspect *suspect, struct wording *wording)
{
    const char *opening = "with healthy partners it gets ";
    wording->id = suspect->kind == SUSPECT_NIC ? FINDING_SLOW_NIC : FINDING_SLOW_HOST;
    wording->fix = "look at its NIC, cable and switch port";
    if (suspect->kind == SUSPECT_LINK) {
        opening = "each is fast with others, but together they get ";
        wording->id = FINDING_SLOW_LINK;
        wording->fix = "look at the switches and routes between the two";
    } else if (suspect->cause == CAUSE_SLOW_INSIDE) {
        opening = "among its own GPUs it gets ";
        wording->fix = "look at its NVLinks, PCIe links and clocks (`check`, nvidia-smi -q)";
    }
    buffer_append_text(&wording->message, opening);
    print_share(&wording->message, suspect->busbw, suspect->healthy_busbw);
}

static void word_gpus(const struct suspect *suspect, const struct suspect_details *details,
                      struct buffer *text)
{
    buffer_printf(text, "; the fault follows GPU%s", plural(details->gpus.count));
    for (size_t i = 0; i < details->gpus.count; i++)
        buffer_printf(text, "%s %zu", i ? "," : "", details->gpus.items[i]);
    buffer_append_text(text, details->nics.count ? " with " : "");
    print_joined(text, &details->nics, ", ");
    if (suspect->rail_busbw > 0) {
        buffer_append_text(text, ", at ");
        print_share(text, suspect->rail_busbw, suspect->healthy_rail_busbw);
    }
}

static void report_suspect(const struct isolate_summary *summary, size_t index,
                           struct findings *findings)
{
    const struct suspect *suspect = &summary->conclusion->suspects[index];
    const struct suspect_details *details = &summary->details[index];
    const char *who = suspect->kind == SUSPECT_LINK ? "between these two" : "that include it";
    struct wording wording = {0};
    if (suspect->cause == CAUSE_SLOW_UPLINK) {
        word_uplink(suspect, details, &wording);
    } else if (suspect->cause == CAUSE_WRONG_VALUES) {
        wording = (struct wording){FINDING_WRONG_RESULTS, .fix = WRONG_RESULTS_FIX};
        buffer_printf(&wording.message, "collectives %s give wrong values", who);
    } else if (suspect->cause == CAUSE_FAILED) {
        wording = (struct wording){FINDING_COLLECTIVE_FAILED,
                                   .fix = "`check` looks for the cause: firewall, MTU, RDMA ports"};
        buffer_printf(&wording.message, "collectives %s do not finish: %s", who,
                      failure_of(summary, suspect));
    } else {
        word_slowness(suspect, &wording);
    }
    if (details->gpus.count)
        word_gpus(suspect, details, &wording.message);
    buffer_append_text(&wording.message, details->evidence.count ? "; " : "");
    print_joined(&wording.message, &details->evidence, "; ");
    add_finding(summary, findings, SEVERITY_ERROR, &suspect->hosts, &wording);
}

/* A wrong value or a failure is a fault even if it never comes back. */
static void report_unexplained(const struct isolate_summary *summary, struct findings *findings)
{
    for (size_t i = 0; i < summary->state->sample_count; i++) {
        const struct sample *sample = &summary->state->samples[i];
        if (!sample_is_unexplained(sample, summary->conclusion))
            continue;
        for (size_t place = 0; place < sample->size; place++) {
            const char *host = summary->hosts[sample->members[place].host].name;
            if (sample->outcome == SAMPLE_WRONG)
                findings_add(findings, SEVERITY_ERROR, FINDING_WRONG_RESULTS, host,
                             WRONG_RESULTS_FIX,
                             "a collective among these gave wrong values, and no one host was "
                             "shown to be the cause");
            else
                findings_add(findings, SEVERITY_ERROR, FINDING_COLLECTIVE_FAILED, host,
                             "`check` looks for the cause; then isolate again",
                             "a collective among these did not finish, and no one host was shown "
                             "to be the cause: %s",
                             sample->cause ? sample->cause : "no figure came back");
        }
    }
}

static void report_doubt(const struct isolate_summary *summary, enum doubt_kind kind,
                         struct findings *findings)
{
    static const char again[] = "run `isolate` when the cluster is idle, or with --all-pairs";
    static const char *const texts[DOUBT_COUNT][2] = {
        [DOUBT_TOO_FEW] = {"fewer than three hosts leave no other pair to compare with",
                           "add a known healthy host, or compare a `run` with min_busbw"},
        [DOUBT_NOISE] = {"the measurements vary so much that a host would have to lose ", again},
        [DOUBT_HOSTS] =
            {"neither healthy nor slow for certain: that takes steady figures, four hosts and "
             "two healthy partners",
             again},
        [DOUBT_PATHS] =
            {"some paths among these were slow, but not for certain in a retest beside a control",
             again},
        [DOUBT_UPLINKS] = {"their switch's uplink is neither healthy nor slow for certain", again},
        [DOUBT_TOGETHER] = {"no host or hop is slow by itself, but in one ring they get ",
                            "look for a link or CPU that they share, and name each `switch` in a "
                            "[group]"},
        [DOUBT_UNFINISHED] = {"the search did not finish", ""},
    };
    const struct conclusion *conclusion = summary->conclusion;
    /* A deploy has its own question, and so has the acceptance of one or two hosts. */
    enum search_depth depth = summary->state->depth;
    bool is_aside = depth == SEARCH_BRIEF || (depth == SEARCH_TOLERANT && kind == DOUBT_TOO_FEW);
    struct wording wording = {is_aside ? FINDING_HOSTS_UNCOMPARED : FINDING_INCONCLUSIVE,
                              .fix = texts[kind][1]};
    buffer_append_text(&wording.message, texts[kind][0]);
    if (kind == DOUBT_NOISE)
        buffer_printf(&wording.message, "%.0f%% to show", fmin(1, conclusion->least_loss) * 100);
    if (kind == DOUBT_TOGETHER)
        print_share(&wording.message, conclusion->together_busbw, conclusion->healthy_busbw);
    add_finding(summary, findings, SEVERITY_UNKNOWN,
                kind == DOUBT_NOISE ? &(struct index_list){0} : &conclusion->doubts[kind],
                &wording);
}

/* Hosts that are all slow alike pass every comparison with each other. */
static void compare_with_links(const struct isolate_summary *summary, struct findings *findings)
{
    const struct conclusion *conclusion = summary->conclusion;
    const struct index_list *hosts = conclusion_peers(conclusion);
    if (!hosts->count)
        hosts = &conclusion->doubts[DOUBT_TOO_FEW];
    if (hosts->count < 2 || conclusion->healthy_busbw <= 0)
        return;
    struct checked_host pair[] = {summary->hosts[hosts->items[0]], summary->hosts[hosts->items[1]]};
    enum severity severity;
    AUTO_FREE char *shortfall = expectation_shortfall(
        &(struct check){summary->cluster, pair, .host_count = COUNT_OF(pair)}, summary->backend,
        (size_t)summary->state->hosts[hosts->items[0]].gpus, conclusion->healthy_busbw, &severity);
    if (shortfall)
        findings_add(findings, severity, FINDING_BANDWIDTH_LOW, NULL,
                     "no one host causes that: `check` looks for what they have in common",
                     "even the healthy pairs get %s, %s", rate_text(conclusion->healthy_busbw).text,
                     shortfall);
}

void isolate_summary_add_findings(const struct isolate_summary *summary, struct findings *findings)
{
    const struct conclusion *conclusion = summary->conclusion;
    for (size_t i = 0; i < conclusion->suspect_count; i++)
        if (conclusion->suspects[i].cause != CAUSE_OUT)
            report_suspect(summary, i, findings);
    report_unexplained(summary, findings);
    compare_with_links(summary, findings);
    for (enum doubt_kind kind = 0; kind < DOUBT_COUNT; kind++)
        if (conclusion->doubts[kind].count && kind != DOUBT_BROKEN)
            report_doubt(summary, kind, findings);
    if (summary->state->depth == SEARCH_TOLERANT && conclusion->healthy.count &&
        conclusion->least_loss > TOLERATED_LOSS)
        findings_add(findings, SEVERITY_UNKNOWN, FINDING_HOSTS_UNCOMPARED, NULL,
                     "run `isolate` when the cluster is idle",
                     "the pairs' figures vary too much to show a small loss; each healthy host "
                     "reached %.0f%% of a healthy pair's figure at least once",
                     100 * (1 - TOLERATED_LOSS));
}
