/* nccl.conf. NCCL splits a line at its first "=", trims nothing, and keeps a name's first value. */
#include <string.h>

#include "common/text.h"
#include "common/units.h"
#include "hardware/settings.h"
#include "rules.h"

static const char *flaw_in(const char *line)
{
    const char *equals = strchr(line, '=');
    if (text_starts_with(line + strspn(line, " "), "export "))
        return "NCCL takes \"export\" for part of the name";
    if (!equals)
        return "NCCL skips a line without \"=\"";
    if (memchr(line, ' ', (size_t)(equals - line)))
        return "NCCL takes the space for part of the name";
    if (text_ends_with(line, "\\r"))
        return "the line ends as on Windows, and NCCL takes that for part of the value";
    if (strstr(equals, " #"))
        return "NCCL takes the comment for part of the value";
    if (equals[1] == '"' || equals[1] == '\'')
        return "NCCL takes the quotes for part of the value";
    if (equals[1] == ' ' || text_ends_with(line, " "))
        return "NCCL takes the space for part of the value";
    return NULL;
}

static char *line_meant(const char *line)
{
    AUTO_FREE char *copy = xstrdup(line);
    char *comment = strstr(copy, " #");
    if (comment)
        *comment = '\0';
    else if (text_ends_with(copy, "\\r"))
        copy[strlen(copy) - 2] = '\0';
    char *value = text_trim(copy);
    value += text_starts_with(value, "export ") ? strlen("export ") : 0;
    value += strspn(value, " ");
    const char *name = strsep(&value, strchr(value, '=') ? "=" : " ");
    value = value ? value + strspn(value, " \"'") : NULL;
    return xformat("write %.*s=%.*s", (int)strcspn(name, " "), name,
                   value ? (int)strcspn(value, "\"'") : 5, value ? value : "VALUE");
}

/* The first of `lines` that sets the name that `line` sets, or NULL. */
static const char *line_setting_same(const struct string_list *lines, const char *line)
{
    for (size_t i = 0; i < lines->count; i++)
        if (strncmp(lines->items[i], line, strcspn(line, "=") + 1) == 0)
            return lines->items[i];
    return NULL;
}

struct file_review {
    const struct host_check *host;
    const char *path;
    struct string_list lines; /* the valid ones so far */
};

static void check_line(struct file_review *review, const char *number, const char *line)
{
    const char *flaw = flaw_in(line);
    AUTO_FREE char *fix = flaw ? line_meant(line) : xstrdup("keep one of the two");
    const char *earlier = line_setting_same(&review->lines, line);
    if (!flaw && earlier && strcmp(earlier, line) != 0)
        flaw = "NCCL keeps the value of an earlier line";
    if (flaw)
        host_report(review->host, SEVERITY_WARNING, FINDING_ENV_INVALID, fix, "%s: %s:%s has `%s`",
                    flaw, review->path, number, line);
    else
        string_list_add(&review->lines, line);
}

/* The host sends each line in quotes, which keep the spaces at its ends. NULL if it has not. */
static char *line_at(const struct facts *facts, size_t file, const char *number)
{
    const char *quoted = fact_text_or(facts, "", "nccl/conf/%zu/line/%s", file, number);
    return strlen(quoted) < 2 ? NULL : xstrndup(quoted + 1, strlen(quoted) - 2);
}

static void check_files(const struct host_check *host)
{
    const char *path;
    for (size_t file = 0; (path = fact_text(host->facts, "nccl/conf/%zu/path", file)); file++) {
        struct file_review review = {host, .path = nccl_conf_name(path)};
        AUTO(string_list) numbers = fact_names(host->facts, "nccl/conf/%zu/line", file);
        for (size_t i = 0; i < numbers.count; i++) {
            AUTO_FREE char *line = line_at(host->facts, file, numbers.items[i]);
            if (line)
                check_line(&review, numbers.items[i], line);
        }
        string_list_release(&review.lines);
    }
}

/* What the host's files set, a line each and sorted: comments, order and place do not count. */
static char *settings_in_files(const struct facts *facts)
{
    AUTO(string_list) lines = {0};
    for (size_t file = 0; fact_text(facts, "nccl/conf/%zu/path", file); file++) {
        AUTO(string_list) numbers = fact_names(facts, "nccl/conf/%zu/line", file);
        for (size_t i = 0; i < numbers.count; i++) {
            AUTO_FREE char *line = line_at(facts, file, numbers.items[i]);
            if (line && !line_setting_same(&lines, line))
                string_list_add(&lines, line);
        }
    }
    string_list_sort(&lines);
    return string_list_join(&lines, "\n");
}

/* The lines of `text` that `other` lacks. */
static char *lines_beyond(const char *text, const char *other)
{
    AUTO(string_list) lines = {0};
    AUTO(string_list) others = {0};
    struct buffer beyond = {0};
    text_split(text, "\n", &lines);
    text_split(other, "\n", &others);
    for (size_t i = 0; i < lines.count; i++)
        if (!string_list_contains(&others, lines.items[i]))
            buffer_printf(&beyond, "%s%s", beyond.size ? ", " : "", lines.items[i]);
    return buffer_take(&beyond);
}

static void report_difference(const struct check *check, const struct host_group *odd,
                              const char *usual, size_t usual_count)
{
    AUTO_FREE char *extra = lines_beyond(odd->value, usual);
    AUTO_FREE char *lacking = lines_beyond(usual, odd->value);
    for (size_t i = 0; i < odd->hosts.count; i++)
        findings_add(check->findings, SEVERITY_WARNING, FINDING_DRIFT, odd->hosts.items[i],
                     "make /etc/nccl.conf and ~/.nccl.conf alike, or move the settings to [env]",
                     "nccl.conf differs from that of %zu other host%s: it %s%.600s%s%s%.600s",
                     usual_count, plural(usual_count), *extra ? "sets " : "", extra,
                     *extra && *lacking ? " and " : "", *lacking ? "lacks " : "", lacking);
}

void check_nccl_conf(const struct check *check)
{
    AUTO(host_groups) groups = {0};
    FOR_EACH_HOST (host, check)
        check_files(host);
    for (size_t i = 0; i < check->host_count; i++)
        host_groups_adopt(&groups, settings_in_files(check->hosts[i].facts), check->hosts[i].name);
    /* Where as many have none, the file is the oddity. */
    const char *usual = host_groups_usual_or(&groups, "");
    for (size_t i = 0; usual && i < groups.count; i++)
        if (strcmp(groups.groups[i].value, usual) != 0)
            report_difference(check, &groups.groups[i], usual, host_groups_count(&groups, usual));
}
