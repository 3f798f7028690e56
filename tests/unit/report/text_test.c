/* How findings and rates read. */
#include "model/wording.h"
#include "report/terminal.h"
#include "unit.h"

static char *shown(size_t width, const char *message, const char *fix)
{
    AUTO(findings) findings = {0};
    findings_add(&findings, SEVERITY_ERROR, FINDING_HANG, "gpu2", fix, "%s", message);
    return finding_text(findings.items, width);
}

static void a_log_gets_one_line(UNUSED void **state)
{
    assert_and_free(
        shown(0, "the link is slow: it gave 3 GB/s", "run `ip -br addr` there"),
        "error: gpu2: the link is slow: it gave 3 GB/s; run `ip -br addr` there [hang]\n");
}

static void the_cause_precedes_the_evidence_and_the_fix(UNUSED void **state)
{
    assert_and_free(
        shown(44, "the link is slow: at a size of × one two three four five 4 MiB it gave less",
              "replace the cable, or accept it with `compare --set-baseline`"),
        "error: gpu2: the link is slow [hang]\n"
        "  at a size of × one two three four five\n"
        "  4 MiB it gave less\n"
        "  fix: replace the cable, or accept it with\n"
        "       `compare --set-baseline`\n");
    assert_and_free(shown(60, "job.log:7: it says \"no route: down\" (code: 7); then it ended", ""),
                    "error: gpu2: job.log:7: it says \"no route: down\" (code: 7)\n"
                    "    [hang]\n"
                    "  then it ended\n");
    assert_and_free(shown(80, "the link is slow: 3 GB/s", ""),
                    "error: gpu2: the link is slow: 3 GB/s [hang]\n");
}

static void a_command_stands_alone_and_whole(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"sudo sh -c 'echo \"a # b\" | tee /etc/a/long/file' # or reboot",
         "run\n         sudo sh -c 'echo \"a # b\" | tee /etc/a/long/file'\n       or reboot\n"},
        {"start it (`sudo opensm -B`), or set `slots = 2`",
         "start it\n         sudo opensm -B\n       or set `slots = 2`\n"},
        {"if so, run: ssh-keygen -R gpu2", "if so, run:\n         ssh-keygen -R gpu2\n"},
        {"`df -h` tells; see `ss -t`", "run\n         df -h\n       tells; see\n         ss -t\n"},
        {"ask (`srun -p a` does), or `df -h`", "ask (`srun -p a` does), or\n         df -h\n"},
        {"for a key, use ` or sudo", "for a key, use ` or sudo\n"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *expected = xformat("error: gpu2: stuck [hang]\n  fix: %s", cases[i][1]);
        assert_and_free(shown(40, "stuck", cases[i][0]), expected);
    }
}

static void rates_scale_their_unit(UNUSED void **state)
{
    const struct {
        double gigabytes;
        const char *text;
    } cases[] = {
        {1840.4, "1840 GB/s"}, {184.2, "184 GB/s"}, {0.9996, "1 GB/s"}, {0.0245, "24.5 MB/s"},
        {0.00002, "20 kB/s"},  {0, "0 GB/s"},       {NAN, "-"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct figure_text rate = rate_text(cases[i].gigabytes);
        assert_string_equal(rate.text, cases[i].text);
    }
    struct figure_text in_megabytes = rate_in(rate_unit_for(0.0182), 0.00018);
    struct figure_text too_small = rate_in(rate_unit_for(184), 0.00002);
    assert_string_equal(in_megabytes.text, "0.18");
    assert_string_equal(too_small.text, "<0.01");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_log_gets_one_line),
        cmocka_unit_test(the_cause_precedes_the_evidence_and_the_fix),
        cmocka_unit_test(a_command_stands_alone_and_whole),
        cmocka_unit_test(rates_scale_their_unit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
