#include "parts.h"

void html_finding(struct buffer *out, const json_t *finding)
{
    const char *severity = member_text(finding, "severity");
    AUTO_FREE char *hosts = member_hosts(finding, "hosts");
    markup(out,
           "<div class=\"finding {}\"><span class=\"tag\">{}</span> <code>{}</code> "
           "<b>{}</b><p>{}</p>",
           severity, severity, member_text(finding, "id"), hosts, member_text(finding, "message"));
    if (*member_text(finding, "fix"))
        markup(out, "<p class=\"soft\">What to do: {}</p>", member_text(finding, "fix"));
    markup(out, "</div>\n");
}

void html_findings(struct buffer *out, const char *heading, const json_t *findings)
{
    if (!json_array_size(findings))
        return;
    markup(out, "<section id=\"findings\"><h2>{}</h2>\n", heading);
    for (size_t i = 0; i < json_array_size(findings); i++)
        html_finding(out, json_array_get(findings, i));
    markup(out, "</section>\n");
}
