#include "expected_findings.h"
#include "model/verdict.h"
#include "unit.h"

static void only_equal_findings_fold(UNUSED void **state)
{
    struct findings findings = {0};
    findings_add(&findings, SEVERITY_ERROR, FINDING_HANG, "b", "fix", "after %d s", 5);
    findings_add(&findings, SEVERITY_ERROR, FINDING_HANG, "c", "fix", "after 6 s");
    findings_add(&findings, SEVERITY_ERROR, FINDING_HANG, "d", "other fix", "after 5 s");
    findings_add(&findings, SEVERITY_NOTE, FINDING_HANG, "e", "fix", "after 5 s");
    findings_add(&findings, SEVERITY_ERROR, FINDING_LOCKED, "f", "fix", "after 5 s");
    findings_add(&findings, SEVERITY_ERROR, FINDING_HANG, "a", "fix", "after\n \033[31m5 s");
    findings_add(&findings, SEVERITY_ERROR, FINDING_HANG, "b", "fix", "after 5 s");
    assert_ids(&findings, "hang[b,a] hang[c] hang[d] hang[e] locked[f]", "after 5 s");
}

static void merging_keeps_findings_without_a_host(UNUSED void **state)
{
    struct findings findings = {0};
    struct findings more = {0};
    findings_add(&findings, SEVERITY_ERROR, FINDING_HANG, "a", "", "100%% stuck");
    findings_add(&more, SEVERITY_ERROR, FINDING_LOCKED, NULL, "", "held");
    findings_add(&more, SEVERITY_ERROR, FINDING_HANG, "b", "", "100%% stuck");
    findings_merge(&findings, &more);
    findings_release(&more);
    assert_ids(&findings, "hang[a,b] locked[]", "100% stuck");
}

static void withdrawing_takes_one_host_out_of_one_id(UNUSED void **state)
{
    struct findings findings = {0};
    findings_add(&findings, SEVERITY_ERROR, FINDING_SSH_AUTH, "a", "", "alone");
    findings_add(&findings, SEVERITY_ERROR, FINDING_SSH_AUTH, "a", "", "shared");
    findings_add(&findings, SEVERITY_ERROR, FINDING_SSH_AUTH, "b", "", "shared");
    findings_add(&findings, SEVERITY_ERROR, FINDING_SSH_AUTH, NULL, "", "nobody's");
    findings_add(&findings, SEVERITY_ERROR, FINDING_HANG, "a", "", "other");
    findings_withdraw(&findings, FINDING_SSH_AUTH, "a");
    assert_ids(&findings, "ssh-auth[b] ssh-auth[] hang[a]", "shared");
}

static void only_errors_of_access_leave_doubt(UNUSED void **state)
{
    static const struct {
        enum severity severity;
        enum finding_id id;
        bool is_error;
        bool leaves_doubt;
    } cases[] = {
        {SEVERITY_ERROR, FINDING_SSH_AUTH, true, true},
        {SEVERITY_ERROR, FINDING_LOCKED, true, true},
        {SEVERITY_ERROR, FINDING_RANK_DIED, true, false},
        {SEVERITY_WARNING, FINDING_SSH_AUTH, false, false},
        {SEVERITY_UNKNOWN, FINDING_RANK_DIED, false, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct findings findings = {0};
        findings_add(&findings, cases[i].severity, cases[i].id, "a", "", "message");
        assert_int_equal(findings_have_error(&findings), cases[i].is_error);
        assert_int_equal(finding_outcome(findings.items) == OUTCOME_UNREACHABLE,
                         cases[i].leaves_doubt);
        findings_release(&findings);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_equal_findings_fold),
        cmocka_unit_test(merging_keeps_findings_without_a_host),
        cmocka_unit_test(withdrawing_takes_one_host_out_of_one_id),
        cmocka_unit_test(only_errors_of_access_leave_doubt),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
