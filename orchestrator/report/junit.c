/* A test case for each run and each host accepted, and for each finding that is a fault or a check
 * not made. */
#include <string.h>

#include "analysis/acceptance.h"
#include "common/hostlist.h"
#include "common/units.h"
#include "escape.h"
#include "model/json.h"
#include "model/wording.h"
#include "report/export.h"

#define FILE_START "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites tests=\""

enum case_kind {
    CASE_PASSED,
    CASE_FAILURE,
    CASE_ERROR,
    CASE_SKIPPED,
    CASE_KINDS,
};

struct suite {
    const char *name;
    enum case_kind fault; /* a failure if the verdict is fail, an error if it is unknown */
    struct buffer cases;
    size_t counts[CASE_KINDS];
    size_t count;
};

static void add_case(struct suite *suite, enum case_kind kind, const char *name, const char *type,
                     const char *message, const char *output)
{
    const char *element = kind == CASE_FAILURE ? "failure" : "error";
    markup(&suite->cases, "    <testcase classname=\"{}\" name=\"{}\">\n", suite->name, name);
    if (kind == CASE_PASSED)
        markup(&suite->cases, "      <system-out>{}</system-out>\n", output);
    else if (kind == CASE_SKIPPED)
        markup(&suite->cases, "      <skipped message=\"{}\"/>\n", message);
    else
        markup(&suite->cases, "      <{} type=\"{}\" message=\"{}\">{}</{}>\n", element, type,
               message, output, element);
    buffer_append_text(&suite->cases, "    </testcase>\n");
    suite->count++;
    suite->counts[kind]++;
}

/* CI servers follow a case by its name, so that is the same each time, and unique in the file. */
static char *case_name(json_t *seen, const char *name, const char *host)
{
    AUTO_FREE char *plain = xformat("%s%s%s", name, host ? " on " : "", host ? host : "");
    json_int_t number = json_integer_value(json_object_get(seen, plain)) + 1;
    json_object_set_new_nocheck(seen, plain, json_integer(number));
    return number > 1 ? xformat("%s #%lld", plain, number) : xstrdup(plain);
}

static void add_result(struct suite *suite, json_t *seen, const struct result *result)
{
    AUTO_FREE char *name =
        case_name(seen, result->name, result->hosts.count == 1 ? result->hosts.items[0] : NULL);
    AUTO_FREE char *work = describe_work(result);
    AUTO_FREE char *outcome = describe_outcome(result);
    AUTO_FREE char *expectation = describe_expectation(result);
    AUTO(buffer) output = {0};
    buffer_printf(&output, "%s: %s (%s)\n%s\n%s%s", result->id ? result->id : result->name, work,
                  describe_medium(result), outcome, expectation, *expectation ? "\n" : "");
    for (size_t i = 0; i < result->row_count; i++)
        buffer_printf(&output, "%10s %8s GB/s %s\n", size_to_text(result->rows[i].bytes).text,
                      bandwidth_text(result->rows[i].out_of_place.busbw).text,
                      result->rows[i].variant);
    add_case(suite, result->passed ? CASE_PASSED : suite->fault, name, "run-failed", outcome,
             output.data);
}

/* Warnings and notes go to `others`. */
static void add_finding(struct suite *suite, json_t *seen, const struct finding *finding,
                        struct buffer *others)
{
    AUTO_FREE char *hosts = hostlist_fold(&finding->hosts);
    AUTO_FREE char *line = finding_line(finding);
    enum outcome outcome = finding_outcome(finding);
    bool is_fault = outcome > OUTCOME_INCONCLUSIVE || (outcome && suite->fault == CASE_ERROR);
    if (!is_fault && finding->severity != SEVERITY_UNKNOWN) {
        buffer_append_text(others, line);
        return;
    }
    AUTO_FREE char *name = case_name(seen, finding_name(finding), *hosts ? hosts : NULL);
    add_case(suite, is_fault ? suite->fault : CASE_SKIPPED, name, finding_name(finding),
             finding->message, line);
}

static void add_machine(struct suite *suite, const json_t *machine)
{
    AUTO_FREE char *name = xformat("host %s", member_text(machine, "name"));
    AUTO_FREE char *reasons = describe_machine(machine);
    add_case(suite,
             machine_is_advised(machine, ADVICE_KEEP)        ? CASE_PASSED
             : machine_is_advised(machine, ADVICE_UNDECIDED) ? CASE_ERROR
                                                             : suite->fault,
             name, member_text(machine, "advice"), reasons, reasons);
}

static void write_junit(const struct report_data *report, struct buffer *out)
{
    const char *cluster = member_text(report->about, "cluster");
    const char *time = member_text(report->about, "time");
    enum outcome outcome = report->verdict.outcome;
    struct suite suite = {.name = *cluster ? cluster : "nccl-tests",
                          .fault = outcome == OUTCOME_FAIL ? CASE_FAILURE : CASE_ERROR};
    AUTO(buffer) others = {0};
    AUTO(findings) findings = {0};
    json_to_findings(json_object_get(report->about, "findings"), &findings);
    json_auto_t *seen = json_object();
    const json_t *machines = json_object_get(report->about, "machines");
    for (size_t i = 0; i < json_array_size(machines); i++)
        add_machine(&suite, json_array_get(machines, i));
    for (size_t i = 0; i < report->count; i++)
        add_result(&suite, seen, &report->results[i]);
    for (size_t i = 0; i < findings.count; i++)
        add_finding(&suite, seen, &findings.items[i], &others);
    enum case_kind kind = outcome == OUTCOME_PASS ? CASE_PASSED : suite.fault;
    if (!suite.counts[kind])
        add_case(&suite, kind, "verdict", outcome_name(outcome), "the command did not pass", "");

    AUTO_FREE char *counts = xformat("%zu\" failures=\"%zu\" errors=\"%zu\"", suite.count,
                                     suite.counts[CASE_FAILURE], suite.counts[CASE_ERROR]);
    AUTO_FREE char *stamp = xstrndup(time, strnlen(time, 19));
    buffer_printf(out, FILE_START "%s>\n  <testsuite tests=\"%s skipped=\"%zu\"", counts, counts,
                  suite.counts[CASE_SKIPPED]);
    markup(out, *stamp ? " name=\"{}\" timestamp=\"{}\">\n" : " name=\"{}\">\n", suite.name, stamp);
    buffer_append_text(out, buffer_text(&suite.cases));
    markup(out, "    <system-err>{}</system-err>\n  </testsuite>\n</testsuites>\n",
           buffer_text(&others));
    buffer_release(&suite.cases);
}

const struct export_format export_junit = {write_junit, {FILE_START}};
