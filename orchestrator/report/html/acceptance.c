/* An acceptance for the vendor: first the case against each host that failed, then the whole. */
#include <string.h>

#include "analysis/acceptance.h"
#include "common/text.h"
#include "common/units.h"
#include "parts.h"

enum {
    MOST_OPEN_MACHINES = 4
};

void html_advice(struct buffer *out, const json_t *about)
{
    static const char *const headings[] = {[ADVICE_KEEP] = "Keep",
                                           [ADVICE_RETURN] = "Return",
                                           [ADVICE_FIX] = "Fix, and accept again",
                                           [ADVICE_UNDECIDED] = "Undecided"};
    markup(out, "<dl id=\"advice\" class=\"cards\">");
    for (enum advice advice = 0; advice < ADVICE_COUNT; advice++) {
        size_t count = json_array_size(json_object_get(about, advice_names[advice]));
        AUTO_FREE char *hosts = member_hosts(about, advice_names[advice]);
        if (count || advice <= ADVICE_RETURN)
            markup(out, "<div><dt>{}<dd><b>{} host{}</b>{}</div>", headings[advice],
                   figure_text((double)count, 0).text, plural(count), hosts);
    }
    markup(out, "</dl>\n");
    AUTO_FREE char *excluded = member_hosts(about, "exclude");
    AUTO(buffer) word = {0};
    shell_quote(&word, excluded);
    if (*excluded)
        markup(out, "<p>To go on with the others: <code>--exclude {}</code></p>\n", word.data);
}

static void put_reproduction(struct buffer *out, const json_t *commands)
{
    const char *place = "";
    markup(out, "<h3>To reproduce with standard tools</h3><pre class=\"reproduction\">");
    for (size_t i = 0; i < json_array_size(commands); i++) {
        const json_t *command = json_array_get(commands, i);
        if (strcmp(member_text(command, "on"), place) != 0)
            markup(out, "<span class=\"soft\"># on {}</span>\n", member_text(command, "on"));
        place = member_text(command, "on");
        markup(out, "{}\n", member_text(command, "command"));
    }
    markup(out, "</pre>\n");
}

/* One that failed in its set-up has only its findings to show. */
static bool has_case(const json_t *machine)
{
    return json_object_get(machine, "reproduce");
}

static void put_case(struct buffer *out, const struct report_data *report, const json_t *machine)
{
    const char *host = member_text(machine, "name");
    const json_t *findings = json_object_get(report->about, "findings");
    markup(out, "<section class=\"case\"><h2>{} <span class=\"tag fail\">{}</span></h2>\n", host,
           member_text(machine, "advice"));
    for (size_t i = 0; i < json_array_size(findings); i++)
        if (object_names_host(json_array_get(findings, i), host))
            html_finding(out, json_array_get(findings, i));
    markup(out, "<h3>The machine</h3>");
    html_identity(out, machine);
    html_evidence(out, report, machine);
    put_reproduction(out, json_object_get(machine, "reproduce"));
    markup(out, "</section>\n");
}

/* Those that no case has shown in full. */
static void put_other_findings(struct buffer *out, const json_t *about)
{
    AUTO(string_list) cases = {0};
    json_auto_t *others = json_array();
    size_t i;
    json_t *machine;
    json_array_foreach (json_object_get(about, "machines"), i, machine)
        if (has_case(machine))
            string_list_add(&cases, member_text(machine, "name"));
    json_t *finding;
    json_array_foreach (json_object_get(about, "findings"), i, finding) {
        AUTO(string_list) hosts = member_list(finding, "hosts");
        bool is_shown = hosts.count;
        for (size_t j = 0; j < hosts.count; j++)
            is_shown &= string_list_contains(&cases, hosts.items[j]);
        if (!is_shown)
            json_array_append(others, finding);
    }
    html_findings(out, cases.count ? "Other findings" : "Findings", others);
}

static bool any_has(const json_t *machines, const char *key)
{
    for (size_t i = 0; i < json_array_size(machines); i++)
        if (!isnan(member_figure(json_array_get(machines, i), key)))
            return true;
    return false;
}

static void put_hosts(struct buffer *out, const json_t *about)
{
    const json_t *machines = json_object_get(about, "machines");
    bool has_gpus = json_array_size(json_object_get(about, "gpus"));
    bool has_pairs = any_has(machines, "pair_busbw");
    bool has_alone = any_has(machines, "alone_busbw");
    buffer_printf(out,
                  "<section id=\"hosts\"><h2>Every host</h2><table><thead><tr><th>Host<th>Verdict"
                  "%s%s%s<th>Remarks<tbody>\n",
                  has_pairs ? "<th>Best with another host" : "", has_alone ? "<th>Alone" : "",
                  has_gpus ? "<th>Slowest GPU (TFLOPS)<th>Hottest (°C)" : "");
    for (size_t i = 0; i < json_array_size(machines); i++) {
        const json_t *machine = json_array_get(machines, i);
        const char *verdict = member_text(machine, "verdict");
        AUTO_FREE char *reasons = describe_machine(machine);
        markup(out, "<tr class=\"{}\"><td>{}<td class=\"tag\">{}", verdict,
               member_text(machine, "name"), verdict);
        if (has_pairs)
            html_figure(out, host_measures, member_figure(machine, "pair_busbw"));
        if (has_alone)
            html_figure(out, host_measures, member_figure(machine, "alone_busbw"));
        if (has_gpus)
            markup(out, "<td>{}<td>{}",
                   figure_text(machine_worst_gpu(machine, "tflops", false), 0).text,
                   figure_text(machine_worst_gpu(machine, "max_celsius", true), 0).text);
        markup(out, "<td>{}\n", reasons);
    }
    markup(out, "</table>\n");
    if (has_gpus)
        html_gpu_charts(out, json_object_get(about, "gpus"), NULL);
    markup(out, "</section>\n");
}

static void put_steps(struct buffer *out, const json_t *steps)
{
    markup(out, "<section id=\"steps\"><h2>What was tested</h2><table><thead><tr><th>Step"
                "<th>Verdict<th>Seconds<th class=\"prose\">Outcome<tbody>\n");
    for (size_t i = 0; i < json_array_size(steps); i++) {
        const json_t *step = json_array_get(steps, i);
        markup(out, "<tr class=\"{}\"><td>{}<td class=\"tag\">{}<td>{}<td class=\"prose\">{}\n",
               member_text(step, "verdict"), member_text(step, "name"),
               member_text(step, "verdict"), figure_text(member_figure(step, "seconds"), 1).text,
               member_text(step, "summary"));
    }
    markup(out, "</table></section>\n");
}

/* The table of the hosts has what each did alone. */
static void put_joint_runs(struct buffer *out, const struct report_data *report)
{
    AUTO_FREE struct result *joint = xcalloc(report->count + 1, sizeof(*joint));
    struct report_data part = {.about = report->about, .results = joint};
    for (size_t i = 0; i < report->count; i++)
        if (strcmp(report->results[i].name, ALONE_RUN) != 0 &&
            strcmp(report->results[i].name, SOAK_RUN) != 0)
            joint[part.count++] = report->results[i];
    html_runs(out, &part);
}

static void put_other_machines(struct buffer *out, const json_t *machines)
{
    AUTO(buffer) tables = {0};
    for (size_t i = 0; i < json_array_size(machines); i++) {
        const json_t *machine = json_array_get(machines, i);
        if (has_case(machine))
            continue;
        markup(&tables, "<details{}><summary>{}</summary>",
               json_array_size(machines) <= MOST_OPEN_MACHINES ? " open" : "",
               member_text(machine, "name"));
        html_identity(&tables, machine);
        markup(&tables, "</details>\n");
    }
    if (tables.size)
        buffer_printf(out,
                      "<section id=\"machines\"><h2>Addresses and serials</h2>\n%s</section>\n",
                      tables.data);
}

void html_acceptance(struct buffer *out, const struct report_data *report)
{
    const json_t *machines = json_object_get(report->about, "machines");
    for (size_t i = 0; i < json_array_size(machines); i++)
        if (has_case(json_array_get(machines, i)))
            put_case(out, report, json_array_get(machines, i));
    put_other_findings(out, report->about);
    put_hosts(out, report->about);
    put_steps(out, json_object_get(report->about, "steps"));
    put_joint_runs(out, report);
    put_other_machines(out, machines);
}
