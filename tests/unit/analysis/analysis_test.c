#include <stdlib.h>

#include "common/buffer.h"
#include "groups.h"
#include "unit.h"

void assert_findings(struct findings *findings, const char *expected, const char *words)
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

int main(void)
{
    return test_findings() + test_job_outcome() + test_network() + test_verdict() > 0;
}
