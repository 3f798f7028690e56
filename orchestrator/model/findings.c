#include "model/findings.h"

#include <stdlib.h>
#include <string.h>

#include "common/secrets.h"
#include "common/untrusted.h"

enum {
    MAX_TEXT = 2000
};

static struct finding *find_equal(const struct findings *findings, const struct finding *wanted)
{
    for (size_t i = findings->count; i-- > 0;) {
        struct finding *finding = &findings->items[i];
        if (finding->severity == wanted->severity && strcmp(finding->id, wanted->id) == 0 &&
            strcmp(finding->message, wanted->message) == 0 &&
            strcmp(finding->fix, wanted->fix) == 0)
            return finding;
    }
    return NULL;
}

static char *line_without_secrets(const char *text)
{
    AUTO_FREE char *masked = secret_mask_text(text);
    return untrusted_to_line(masked, MAX_TEXT);
}

void findings_add(struct findings *findings, enum severity severity, const char *id,
                  const char *host, const char *fix, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *message = xvformat(format, args);
    va_end(args);
    struct finding added = {.id = id,
                            .severity = severity,
                            .message = line_without_secrets(message),
                            .fix = line_without_secrets(fix)};
    free(message);
    struct finding *finding = find_equal(findings, &added);
    if (finding) {
        free(added.message);
        free(added.fix);
    } else {
        finding = APPEND(findings->items, findings->count);
        *finding = added;
    }
    if (host && !string_list_contains(&finding->hosts, host))
        string_list_add(&finding->hosts, host);
}

void findings_merge(struct findings *findings, const struct findings *more)
{
    for (size_t i = 0; i < more->count; i++) {
        const struct finding *finding = &more->items[i];
        for (size_t host = 0; host == 0 || host < finding->hosts.count; host++)
            findings_add(findings, finding->severity, finding->id,
                         finding->hosts.count ? finding->hosts.items[host] : NULL, finding->fix,
                         "%s", finding->message);
    }
}

bool findings_have_error(const struct findings *findings)
{
    for (size_t i = 0; i < findings->count; i++)
        if (findings->items[i].severity == SEVERITY_ERROR)
            return true;
    return false;
}

bool findings_blame(const struct findings *findings, const char *host)
{
    for (size_t i = 0; i < findings->count; i++)
        if (findings->items[i].severity == SEVERITY_ERROR &&
            string_list_contains(&findings->items[i].hosts, host))
            return true;
    return false;
}

bool findings_include(const struct findings *findings, const char *id, const char *host)
{
    for (size_t i = 0; i < findings->count; i++)
        if (strcmp(findings->items[i].id, id) == 0 &&
            (!host || string_list_contains(&findings->items[i].hosts, host)))
            return true;
    return false;
}

static void finding_release(struct finding *finding)
{
    string_list_release(&finding->hosts);
    free(finding->message);
    free(finding->fix);
}

void findings_withdraw(struct findings *findings, const char *id, const char *host)
{
    size_t kept = 0;
    for (size_t i = 0; i < findings->count; i++) {
        struct finding *finding = &findings->items[i];
        if (strcmp(finding->id, id) == 0 && string_list_remove(&finding->hosts, host) &&
            !finding->hosts.count)
            finding_release(finding);
        else
            findings->items[kept++] = *finding;
    }
    findings->count = kept;
}

const char *severity_name(enum severity severity)
{
    static const char *const names[] = {"error", "warning", "unknown", "note"};
    return names[severity];
}

void findings_release(struct findings *findings)
{
    for (size_t i = 0; i < findings->count; i++)
        finding_release(&findings->items[i]);
    free(findings->items);
    *findings = (struct findings){0};
}
