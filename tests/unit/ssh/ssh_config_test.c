#include "orchestrator/transport/ssh/settings/config_scan.h"
#include "orchestrator/transport/ssh/settings/settings.h"
#include "scratch.h"

static enum config_reach reach_of(void **state, const char *text, const char *address)
{
    char *path = write_scratch(state, "config", text);
    struct config_scan *scan = config_scan_create(*state);
    struct buffer signature = {0};
    config_scan_add(scan, path);
    enum config_reach reach = config_scan_match(scan, address, &signature);
    buffer_release(&signature);
    config_scan_destroy(scan);
    free(path);
    return reach;
}

static void ssh_is_asked_only_where_something_may_apply(void **state)
{
    static const struct {
        const char *text;
        enum config_reach reach;
    } cases[] = {
        {"", CONFIG_NONE},
        {"# User alice\nHost *\n SendEnv LANG\n ForwardAgent yes\n", CONFIG_NONE},
        {"Host other\n User alice\n", CONFIG_NONE},
        {"Host gpu* !gpu01\n User alice\n", CONFIG_NONE},
        {"Host other\nInclude part.conf\n", CONFIG_NONE},
        {"User alice\n", CONFIG_SHARED},
        {"HOST=other \"gpu0?\"\r\n\tport=2222\r\n", CONFIG_SHARED},
        {"Match final all\n Ciphers aes256-ctr\n", CONFIG_SHARED},
        {"Include ~/*.conf\n", CONFIG_SHARED},
        {"Host gpu01\n HostName 10.0.0.1\n", CONFIG_OWN},
        {"UserKnownHostsFile ~/known-%h\n", CONFIG_OWN},
        {"Match exec false\n User alice\n", CONFIG_OWN},
        {"Include config\n", CONFIG_OWN},
    };
    free(write_scratch(state, "part.conf", "Port 2222\n"));
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (reach_of(state, cases[i].text, "gpu01") != cases[i].reach)
            fail_msg("wrong reach for \"%s\"", cases[i].text);
}

static struct local_user example_user(void)
{
    static char name[] = "me";
    static char home[] = "/elsewhere";
    static char account_home[] = "/home/me";
    return (struct local_user){.name = name, .home = home, .account_home = account_home};
}

static void paths_are_expanded_for_the_host_and_from_home(UNUSED void **state)
{
    struct local_user local = example_user();
    struct settings settings;
    settings_init(&settings, &(struct stream_target){.address = "alias"}, &local,
                  "user alice\nhostname gpu01\nport 2222\nidentityagent none\n"
                  "identityfile ~/.ssh/%r@%h:%p %n 100%%\nglobalknownhostsfile none\n"
                  "userknownhostsfile /home/me/.ssh/known_hosts /a path/with spaces\n",
                  false);
    assert_string_equal(settings.identity_files.items[0],
                        "/elsewhere/.ssh/alice@gpu01:2222 alias 100%");
    assert_int_equal(settings.known_hosts_files.count, 2);
    assert_string_equal(settings.known_hosts_files.items[0], "/elsewhere/.ssh/known_hosts");
    assert_string_equal(settings.known_hosts_files.items[1], "/a path/with spaces");
    assert_null(settings.agent_socket);
    settings_release(&settings);
}

static void the_target_outranks_the_configuration(UNUSED void **state)
{
    struct local_user local = example_user();
    struct stream_target target = {.address = "gpu02", .user = "bob", .port = 23, .jump = "gate"};
    struct settings settings;
    settings_init(&settings, &target, &local,
                  "user alice\nhostname gpu01\nport 2222\nproxycommand nc %h %p\n", true);
    assert_string_equal(settings.host_name, "gpu02");
    assert_string_equal(settings.user, "bob");
    assert_int_equal(settings.port, 23);
    assert_string_equal(settings.jump, "gate");
    assert_null(settings.foreign_option);
    settings_release(&settings);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(ssh_is_asked_only_where_something_may_apply),
        cmocka_unit_test(paths_are_expanded_for_the_host_and_from_home),
        cmocka_unit_test(the_target_outranks_the_configuration),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
