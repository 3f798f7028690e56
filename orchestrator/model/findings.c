#include "model/findings.h"

#include <stdlib.h>
#include <string.h>

#include "common/hostlist.h"
#include "common/secrets.h"
#include "common/untrusted.h"

enum {
    MAX_TEXT = 2000
};

static struct finding *find_equal(const struct findings *findings, const struct finding *wanted)
{
    for (size_t i = findings->count; i-- > 0;) {
        struct finding *finding = &findings->items[i];
        if (finding->severity == wanted->severity && finding->id == wanted->id &&
            (!finding->other_id || strcmp(finding->other_id, wanted->other_id) == 0) &&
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

static void finding_release(struct finding *finding)
{
    string_list_release(&finding->hosts);
    json_decref(finding->host_set);
    free(finding->other_id);
    free(finding->message);
    free(finding->fix);
}

static struct finding *find_or_add(struct findings *findings, const struct finding *like,
                                   const char *message, const char *fix)
{
    AUTO(finding) added = {.id = like->id,
                           .other_id = xstrdup_optional(like->other_id),
                           .severity = like->severity,
                           .is_curable = like->is_curable,
                           .message = line_without_secrets(message),
                           .fix = line_without_secrets(fix)};
    struct finding *finding = find_equal(findings, &added);
    if (finding)
        return finding;
    added.host_set = json_object();
    finding = APPEND(findings->items, findings->count);
    *finding = TAKE(added);
    return finding;
}

void finding_add_host(struct finding *finding, const char *host)
{
    if (!host || finding_names_host(finding, host))
        return;
    json_object_set_new_nocheck(finding->host_set, host, json_true());
    string_list_add(&finding->hosts, host);
}

struct finding *findings_add(struct findings *findings, enum severity severity, enum finding_id id,
                             const char *host, const char *fix, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *message = xvformat(format, args);
    va_end(args);
    struct finding *finding =
        find_or_add(findings, &(struct finding){.id = id, .severity = severity}, message, fix);
    finding_add_host(finding, host);
    return finding;
}

void findings_copy(struct findings *findings, const struct finding *finding)
{
    struct finding *copy = find_or_add(findings, finding, finding->message, finding->fix);
    for (size_t i = 0; i < finding->hosts.count; i++)
        finding_add_host(copy, finding->hosts.items[i]);
}

void findings_merge(struct findings *findings, const struct findings *more)
{
    for (size_t i = 0; i < more->count; i++)
        findings_copy(findings, &more->items[i]);
}

bool finding_names_host(const struct finding *finding, const char *host)
{
    return json_object_get(finding->host_set, host);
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
            finding_names_host(&findings->items[i], host))
            return true;
    return false;
}

bool findings_include(const struct findings *findings, enum finding_id id, const char *host)
{
    for (size_t i = 0; i < findings->count; i++)
        if (findings->items[i].id == id && (!host || finding_names_host(&findings->items[i], host)))
            return true;
    return false;
}

void findings_withdraw(struct findings *findings, enum finding_id id, const char *host)
{
    size_t kept = 0;
    for (size_t i = 0; i < findings->count; i++) {
        struct finding *finding = &findings->items[i];
        if (finding->id == id)
            json_object_del(finding->host_set, host);
        if (finding->id == id && string_list_remove(&finding->hosts, host) && !finding->hosts.count)
            finding_release(finding);
        else
            findings->items[kept++] = *finding;
    }
    findings->count = kept;
}

static bool precedes(const struct finding *one, const struct finding *other)
{
    return one->severity != other->severity ? one->severity < other->severity : one->id < other->id;
}

/* By insertion, which keeps findings of one kind in the order found. */
void findings_rank(struct findings *findings)
{
    for (size_t i = 1; i < findings->count; i++) {
        struct finding moved = findings->items[i];
        size_t at = i;
        for (; at > 0 && precedes(&moved, &findings->items[at - 1]); at--)
            findings->items[at] = findings->items[at - 1];
        findings->items[at] = moved;
    }
}

const char *finding_name(const struct finding *finding)
{
    return finding->other_id ? finding->other_id : catalogue[finding->id].id;
}

char *finding_line(const struct finding *finding)
{
    AUTO_FREE char *hosts = hostlist_fold(&finding->hosts);
    return xformat("%s: %s%s%s%s%s [%s]\n", severity_name(finding->severity), hosts,
                   *hosts ? ": " : "", finding->message, *finding->fix ? "; " : "", finding->fix,
                   finding_name(finding));
}

void findings_release(struct findings *findings)
{
    for (size_t i = 0; i < findings->count; i++)
        finding_release(&findings->items[i]);
    free(findings->items);
    *findings = (struct findings){0};
}
