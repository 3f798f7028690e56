/* Assertions on what the rules find. */
#pragma once

#include <stdlib.h>

#include "common/buffer.h"
#include "model/findings.h"
#include "unit.h"

/* A fix with sudo is all shell up to a comment, or else has its command between backticks. */
static inline void assert_pasteable(const char *fix)
{
    const char *sudo = strstr(fix, "sudo ");
    if (!sudo || (sudo > fix && sudo[-1] == '`'))
        return;
    static const char *const starts[] = {"sudo ", "echo ", "for b in "};
    static const char *const prose[] = {", ", "(", "`", "; if", "; else", "; or", "; give", " N"};
    const char *comment = strstr(fix, " # ");
    int is_shell = 0;
    for (size_t i = 0; i < sizeof(starts) / sizeof(*starts); i++)
        is_shell |= strncmp(fix, starts[i], strlen(starts[i])) == 0;
    for (size_t i = 0; i < sizeof(prose) / sizeof(*prose); i++)
        is_shell &= !strstr(fix, prose[i]) || (comment && strstr(fix, prose[i]) > comment);
    if (!is_shell)
        fail_msg("cannot be pasted: %s", fix);
}

/* `expected` is "SEVERITY ID[HOSTS]" for each, with commas between. `words` are in one of them. */
static inline void assert_findings(const struct findings *findings, const char *expected,
                                   const char *words)
{
    struct buffer found = {0};
    struct buffer texts = {0};
    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];
        char *hosts = string_list_join(&finding->hosts, "");
        buffer_printf(&found, "%s%s %s[%s]", i ? ", " : "", severity_name(finding->severity),
                      finding_name(finding), hosts);
        buffer_printf(&texts, "%s; %s\n", finding->message, finding->fix);
        free(hosts);
        assert_pasteable(finding->fix);
    }
    if (strcmp(buffer_text(&found), expected) != 0 || !strstr(buffer_text(&texts), words))
        fail_msg("found \"%s\", not \"%s\" with \"%s\":\n%s", buffer_text(&found), expected, words,
                 buffer_text(&texts));
    buffer_release(&texts);
    buffer_release(&found);
}

/* Compares with "ID[HOST,HOST] ID[]", finds `words` in the first message, and releases the list. */
static inline void assert_ids(struct findings *findings, const char *expected, const char *words)
{
    struct buffer shown = {0};
    for (size_t i = 0; i < findings->count; i++) {
        char *hosts = string_list_join(&findings->items[i].hosts, ",");
        buffer_printf(&shown, "%s%s[%s]", i ? " " : "", finding_name(&findings->items[i]), hosts);
        free(hosts);
    }
    assert_string_equal(buffer_text(&shown), expected);
    assert_contains(findings->count ? findings->items[0].message : "", words);
    buffer_release(&shown);
    findings_release(findings);
}
