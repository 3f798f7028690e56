#include "orchestrator/transport/ssh/openssh/openssh_log.h"
#include "unit.h"

static void count_notice(void *context, UNUSED const char *line)
{
    ++*(int *)context;
}

/* A byte at a time, as a pipe may deliver it. Returns the number of notices. */
static int feed(struct openssh_log *log, const char *text)
{
    int notices = 0;
    for (; *text; text++)
        openssh_log_feed(log, text, 1, count_notice, &notices);
    return notices;
}

static void a_login_is_followed(UNUSED void **state)
{
    struct openssh_log log = {0};
    int notices = feed(&log, "debug1: kex_exchange_identification: banner line 0: Welcome\r\n"
                             "debug1: Remote protocol version 2.0, remote software version X\r\n"
                             "debug1: Server host key: ssh-ed25519 SHA256:first\r\n"
                             "debug1: Authentications that can continue: publickey,password\r\n"
                             "Authenticated to gpu01 ([10.0.0.1]:22) using \"publickey\".\r\n"
                             "debug1: Server host key: ssh-ed25519 SHA256:second\r\n"
                             "debug1: Entering interactive session.\r\n");
    assert_int_equal(notices, 1);
    assert_string_equal(log.fingerprint, "SHA256:first");
    assert_string_equal(log.methods, "publickey,password");
    assert_true(log.is_logged_in && !log.started_command && !log.greeting && !log.last_error);
    feed(&log, "debug1: Sending command: true\r\n");
    assert_true(log.started_command);
    openssh_log_release(&log);
}

static void the_hosts_version_and_proposal_and_the_offered_keys_are_read(UNUSED void **state)
{
    struct openssh_log log = {0};
    feed(&log, "debug1: Remote protocol version 2.0, remote software version OpenSSH_10.0p2\r\n"
               "debug2: local client KEXINIT proposal\r\n"
               "debug2: MACs ctos: hmac-sha2-256,umac-64@openssh.com\r\n"
               "debug2: peer server KEXINIT proposal\r\n"
               "debug2: MACs ctos: umac-64@openssh.com\r\n"
               "debug1: Offering public key: /a ED25519-CERT SHA256:abc explicit\r\n"
               "debug1: Offering public key: /b RSA SHA256:def explicit agent\r\n");
    assert_int_equal(log.server, SERVER_PENALISES);
    assert_string_equal(log.proposal.macs, "umac-64@openssh.com");
    assert_int_equal(log.offered_keys.count, 1);
    assert_string_equal(log.offered_keys.items[0], "SHA256:def");
    openssh_log_release(&log);

    assert_int_equal(server_kind_of("SSH-2.0-OpenSSH_9.8"), SERVER_PENALISES);
    assert_int_equal(server_kind_of("SSH-2.0-OpenSSH_9.6p1 Ubuntu-3ubuntu13"), SERVER_LENIENT);
    assert_int_equal(server_kind_of("SSH-2.0-OpenSSH_8.9p1"), SERVER_LENIENT);
    assert_int_equal(server_kind_of("SSH-2.0-dropbear_2022.83"), SERVER_LENIENT);
}

static void a_login_that_a_key_would_get_around_is_told(UNUSED void **state)
{
#define WANTS(type) "debug1: Server accepts key: /key " type " SHA256:abc explicit\r\n"
#define USING(method) "Authenticated to a ([10.0.0.1]:22) using \"" method "\".\r\n"
    static const char *const cases[][2] = {
        {WANTS("ED25519") USING("publickey"), "none"},
        {WANTS("RSA-CERT") USING("password"), "none"},
        {WANTS("RSA-CERT") USING("publickey"), "a certificate"},
        {WANTS("RSA-CERT") "debug1: Authentication succeeded (publickey).\r\n", "a certificate"},
        {WANTS("ED25519-SK") USING("publickey"), "a hardware key"},
        {"Authenticated with partial success.\r\n" USING("password"), "a second factor"},
        {USING("gssapi-with-mic"), "single sign-on"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(openssh_log) log = {0};
        feed(&log, cases[i][0]);
        assert_string_equal(log.safeguard ? log.safeguard : "none", cases[i][1]);
    }
}

static void the_weightiest_trouble_is_kept(UNUSED void **state)
{
    struct openssh_log log = {0};
    feed(&log, "@    WARNING: REMOTE HOST IDENTIFICATION HAS CHANGED!     @\r\n"
               "Host key for gpu01 has changed and you have requested strict checking.\r\n"
               "Host key verification failed.\r\n");
    assert_int_equal(log.trouble, TROUBLE_KEY_CHANGED);
    openssh_log_release(&log);
}

static void a_talkative_host_cannot_put_off_the_deadline_for_ever(UNUSED void **state)
{
    static const char line[] = "debug1: Authentications that can continue: password\n";
    struct openssh_log log = {0};
    for (int i = 0; i < 1000; i++)
        feed(&log, line);
    unsigned steps = log.step_count;
    feed(&log, line);
    assert_int_equal(log.step_count, steps);
    openssh_log_release(&log);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_login_is_followed),
        cmocka_unit_test(the_hosts_version_and_proposal_and_the_offered_keys_are_read),
        cmocka_unit_test(a_login_that_a_key_would_get_around_is_told),
        cmocka_unit_test(the_weightiest_trouble_is_kept),
        cmocka_unit_test(a_talkative_host_cannot_put_off_the_deadline_for_ever),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
