/* The sanitized agent's settings, since none of a test's variables reach it through sshd. */

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): the runtime's names */
const char *__asan_default_options(void);
const char *__ubsan_default_options(void);

/* tests/cluster/run fails on any file there. A task's process exits without freeing. */
const char *__asan_default_options(void)
{
    return "log_path=/run/test/sanitizer/agent:handle_abort=1:detect_leaks=0:"
           "verify_asan_link_order=0";
}

const char *__ubsan_default_options(void)
{
    return "abort_on_error=1:print_stacktrace=1";
}
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */
