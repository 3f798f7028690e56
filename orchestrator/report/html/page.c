/* One page that needs no script, no network and no other file. */
#include <string.h>

#include "common/units.h"
#include "parts.h"

static const char html_style[] =
    ":root{--ink:#1b2430;--soft:#5b6675;--line:#dfe3e9;--wash:#f5f7fa;--blue:#1f5fbf;"
    "--good:#17753c;--warn:#9a6200;--bad:#b42318}\n"
    "*{box-sizing:border-box;print-color-adjust:exact}\n"
    "body{margin:0 auto;max-width:1080px;padding:32px 28px;color:var(--ink);background:#fff;"
    "font:14px/1.5 system-ui,'Segoe UI',Helvetica,Arial,sans-serif;overflow-wrap:break-word}\n"
    "h1{font-size:26px;margin:0}h3{font-size:14px;margin:20px 0 6px}p{margin:6px 0}\n"
    "h2{font-size:18px;margin:32px 0 8px;padding-bottom:6px;border-bottom:1px solid var(--line)}\n"
    ".soft,footer,dt,th{color:var(--soft)}footer{margin-top:36px;font-size:12px}\n"
    ".pass{--tone:var(--good);--tint:#ecf8f0}.warning,.unknown{--tone:var(--warn);--tint:#fff7e6}"
    ".fail,.error{--tone:var(--bad);--tint:#fef1f0}.note{--tone:var(--soft);--tint:var(--wash)}\n"
    "#verdict,.finding{border-left:4px solid var(--tone);background:var(--tint);border-radius:4px;"
    "padding:10px 16px;margin:10px 0}#verdict{margin-top:18px}\n"
    "#verdict strong{font-size:20px;color:var(--tone)}\n"
    ".tag{color:var(--tone);font-size:12px;font-weight:700;text-transform:uppercase}\n"
    ".cards,.charts{display:flex;flex-wrap:wrap;gap:12px;margin:14px 0}\n"
    ".cards div{flex:1 1 190px;min-width:0;border:1px solid var(--line);border-radius:6px;"
    "padding:10px 14px}dt{font-size:12px}dd{margin:0}dd b{display:block;font-size:21px}\n"
    "figure{flex:1 1 400px;min-width:0;margin:0}figcaption{font-weight:700}\n"
    "svg{display:block;width:100%;height:auto}svg text{font-size:11px;fill:var(--soft)}\n"
    ".grid{stroke:var(--line)}.series{fill:none;stroke-width:2;stroke-linejoin:round}\n"
    ".ceiling{stroke:var(--good);stroke-width:1.5;stroke-dasharray:6 4}\n"
    "svg .good{fill:var(--good)}svg .bad{fill:var(--bad);font-weight:700}\n"
    ".key{font-size:12px;color:var(--soft)}.key i{display:inline-block;width:11px;height:11px;"
    "border-radius:2px;margin:0 5px -1px 14px}\n"
    "#matrix{margin-top:20px}#matrix svg{max-width:820px;margin:auto}#matrix "
    ".key{text-align:center}\n"
    "table{border-collapse:collapse;width:100%;margin:6px 0;font-variant-numeric:tabular-nums}\n"
    "th,td{padding:4px 10px;border-bottom:1px solid var(--line);text-align:right;"
    "vertical-align:top}th{font-size:12px}\n"
    "th:first-child,td:first-child,.text th,.text td{text-align:left}\n"
    ".text{table-layout:fixed}.text th:first-child{width:30%}.text th:last-child{width:28%}\n"
    ".identity td,.prose{text-align:left}.identity td:first-child{width:18%;color:var(--soft)}\n"
    "tr.unknown td,tr.fail td,tr.warning td{background:var(--tint)}\n"
    ".bar{width:22%;vertical-align:middle}.bar i{display:block;height:9px;border-radius:2px;"
    "background:var(--blue)}.bar i.fail{background:var(--bad)}\n"
    "pre,code{font:12px/1.5 ui-monospace,Menlo,Consolas,monospace}\n"
    "pre{background:var(--wash);padding:12px 14px;border-radius:6px;white-space:pre-wrap;"
    "overflow-wrap:anywhere;margin:6px 0}\n"
    "details{margin:8px 0;overflow-x:auto}summary{cursor:pointer;color:var(--blue)}\n"
    "@media print{figure,.finding,.cards,tr{break-inside:avoid}h2,h3{break-after:avoid}}\n";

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
    size_t hosts = json_array_size(json_object_get(report->about, "machines"));
    if (hosts)
        return xformat("%zu of %zu host%s passed.",
                       json_array_size(json_object_get(report->about, "keep")), hosts,
                       plural(hosts));
    if (json_object_get(report->about, "suspects"))
        return describe_isolation(report->about);
    if (failed && report->count > 1)
        return xformat("%zu of %zu runs did not pass.", failed, report->count);
    if (report->count == 2)
        return xstrdup("Both runs passed.");
    if (report->count != 1)
        return report->count ? xformat("All %zu runs passed.", report->count)
                             : xstrdup("Nothing was measured.");
    AUTO_FREE char *work = describe_work(report->results);
    AUTO_FREE char *outcome = describe_outcome(report->results);
    return xformat("%s: %s.", work, outcome);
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
    AUTO_FREE char *expectation =
        report->count == 1 ? describe_expectation(report->results) : xstrdup("");
    if (*expectation)
        markup(out, "<p>{}.</p>", expectation);
    bool is_host = strcmp(member_text(report->about, "backend"), "host") == 0;
    for (size_t i = 0; i < report->count; i++)
        is_host |= report->results[i].backend == BACKEND_HOST;
    if (is_host)
        markup(out, "<p class=\"soft\">Figures of the host backend measure the network from CPU "
                    "memory through MPI, not NCCL.</p>");
    markup(out, "</div>\n");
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
    bool is_acceptance = json_object_get(about, "machines");
    const char *title = *cluster ? cluster : "Imported nccl-tests results";
    markup(out,
           PAGE_START "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">\n"
                      "<title>{}: cluster report</title>\n",
           title);
    buffer_printf(out, "<style>\n%s</style></head>\n<body>\n", html_style);
    markup(out, "<header><h1>{}</h1><span class=\"soft\">{}", title,
           is_acceptance ? "Acceptance test" : "Collective communication report");
    if (*member_text(about, "time"))
        markup(out, " · measured {} UTC", moment_text(member_text(about, "time")).text);
    markup(out, "</span></header>\n");
    put_verdict(out, report);
    if (is_acceptance) {
        html_advice(out, about);
        html_acceptance(out, report);
    } else {
        html_findings(out, "Findings", json_object_get(about, "findings"));
        html_isolation(out, about);
        html_runs(out, report);
    }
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
