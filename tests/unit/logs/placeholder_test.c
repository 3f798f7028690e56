/* A fix names the host, process and file that the log has told. */
#include "explaining.h"
#include "unit.h"

#define KEY_ERROR RAISED("<module>", "KeyError: 1\n")
#define UNREACHED(host) "ssh: connect to host " host " port 22: Connection refused\n"
#define TIMED_OUT(rank)                                                                            \
    "[rank" #rank "]: Watchdog caught collective operation timeout: WorkNCCL(SeqNum=7)\n"

static void known_values_are_filled_in(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"@out/a.log\n" KEY_ERROR, "Error out/a.log`"},
        {"@my $(job).log\n" KEY_ERROR, "Error 'my $(job).log'`"},
        {"@a`b\n" KEY_ERROR, "Error LOG`"},
        {"@-a\n" KEY_ERROR, "Error LOG`"},
        {"@a.gz\n" KEY_ERROR, "Error LOG`"},
        {"@standard input\n" KEY_ERROR, "Error LOG`"},
        {"srun: error: Task launch for 1.0 failed on node b: no\n", "`scontrol show node b`"},
        {UNREACHED("b"), "`ssh -v b true`"},
        {UNREACHED("b") UNREACHED("c"), "`ssh -v HOST true`"},
        {THREE "a: Host key verification failed.\n", "-R HOST;"},
        {READY TIMED_OUT(0) TIMED_OUT(2), "--pid 7`"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct job_log *log = read_logs(cases[i][0]);
        AUTO(findings) findings = {0};
        job_log_explain(log, &(struct log_tables){0}, &findings);
        job_log_destroy(log);
        const char *fix = findings.count ? findings.items->fix : "";
        if (!strstr(fix, cases[i][1]))
            fail_msg("\"%s\" lacks \"%s\"", fix, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(known_values_are_filled_in)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
