/* One page that needs no script, no network and no other file. */
#include <stdlib.h>
#include <string.h>

#include "common/units.h"
#include "parts.h"

#define PAGE_START                                                                                 \
    "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"                          \
    "<meta http-equiv=\"Content-Security-Policy\" "                                                \
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"

enum {
    MOST_COMMANDS = 8
};

static char *summary_of(const struct report_data *report)
{
    size_t failed = 0;
    for (size_t i = 0; i < report->count; i++)
        failed += !report->results[i].passed;
    if (json_object_get(report->about, "suspects"))
        return describe_isolation(report->about);
    if (failed && report->count > 1)
        return xformat("%zu of %zu runs did not pass.", failed, report->count);
    if (report->count == 2)
        return xstrdup("Both runs passed.");
    if (report->count != 1)
        return report->count ? xformat("All %zu runs passed.", report->count)
                             : xstrdup("Nothing was measured.");
    char *work = describe_work(report->results);
    char *outcome = describe_outcome(report->results);
    char *summary = xformat("%s: %s.", work, outcome);
    free(outcome);
    free(work);
    return summary;
}

static void put_verdict(struct buffer *out, const struct report_data *report)
{
    const struct verdict *verdict = &report->verdict;
    bool has_warnings = verdict->outcome == OUTCOME_PASS && verdict->warnings;
    AUTO_FREE char *tally = verdict_tally(verdict);
    AUTO_FREE char *summary = summary_of(report);
    markup(out, "<div id=\"verdict\" class=\"{}\"><strong>{}: {}</strong><p>{}</p>",
           has_warnings ? "warning" : outcome_name(verdict->outcome),
           outcome_label(verdict->outcome), tally, summary);
    char *expectation = report->count == 1 ? describe_expectation(report->results) : xstrdup("");
    if (*expectation)
        markup(out, "<p>{}.</p>", expectation);
    bool is_host = strcmp(member_text(report->about, "backend"), "host") == 0;
    for (size_t i = 0; i < report->count; i++)
        is_host |= report->results[i].backend == BACKEND_HOST;
    if (is_host)
        markup(out, "<p class=\"soft\">Figures of the host backend measure the network from CPU "
                    "memory through MPI, not NCCL.</p>");
    markup(out, "</div>\n");
    free(expectation);
}

static void put_findings(struct buffer *out, const json_t *findings)
{
    if (!json_array_size(findings))
        return;
    markup(out, "<section id=\"findings\"><h2>Findings</h2>\n");
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        const char *severity = member_text(finding, "severity");
        char *hosts = member_hosts(finding, "hosts");
        markup(out,
               "<div class=\"finding {}\"><span class=\"tag\">{}</span> <code>{}</code> "
               "<b>{}</b><p>{}</p>",
               severity, severity, member_text(finding, "id"), hosts,
               member_text(finding, "message"));
        if (*member_text(finding, "fix"))
            markup(out, "<p class=\"soft\">What to do: {}</p>", member_text(finding, "fix"));
        markup(out, "</div>\n");
        free(hosts);
    }
    markup(out, "</section>\n");
}

static void put_commands(struct buffer *out, json_t *about)
{
    markup(out, "<section id=\"reproduce\"><h2>To reproduce</h2>\n<pre>{}</pre>\n",
           member_text(about, "command_line"));
    size_t shown = 0;
    const char *id;
    json_t *text;
    json_object_foreach (json_object_get(about, "commands"), id, text)
        if (shown++ < MOST_COMMANDS)
            markup(out,
                   "<details{}><summary>The mpirun lines of {}</summary><pre>{}</pre></details>\n",
                   shown == 1 ? " open" : "", id, json_string_value(text));
    markup(out, "</section>\n");
}

static void write_page(const struct report_data *report, struct buffer *out)
{
    json_t *about = report->about;
    const char *cluster = member_text(about, "cluster");
    const char *title = *cluster ? cluster : "Imported nccl-tests results";
    markup(out,
           PAGE_START "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">\n"
                      "<title>{}: cluster report</title>\n",
           title);
    buffer_printf(out, "<style>\n%s</style></head>\n<body>\n", html_style);
    markup(out, "<header><h1>{}</h1><span class=\"soft\">Collective communication report", title);
    if (*member_text(about, "time"))
        markup(out, " · measured {} UTC", moment_text(member_text(about, "time")).text);
    markup(out, "</span></header>\n");
    put_verdict(out, report);
    put_findings(out, json_object_get(about, "findings"));
    html_isolation(out, about);
    html_runs(out, report);
    html_facts(out, about);
    put_commands(out, about);
    markup(
        out,
        "<footer>nccl-orchestrate {}. GB/s is 10⁹ bytes a second. Bus bandwidth (busbw) is as "
        "nccl-tests defines it, and can be compared with the rate of the links. Values that look "
        "secret are shown as ***.</footer>\n</body></html>\n",
        member_text(about, "version"));
}

const struct export_format export_html = {write_page, {PAGE_START}};
