#include <stdlib.h>

#include "orchestrator/transport/ssh/remarks.h"
#include "orchestrator/transport/ssh/route/bastion.h"
#include "unit.h"

static void only_the_accounts_password_prompt_is_recognised(UNUSED void **state)
{
    assert_true(is_password_prompt("alice@gpu01's password: "));
    assert_true(is_password_prompt("(alice@gpu01) Password: "));
    assert_true(is_password_prompt("Password for alice@EXAMPLE.ORG: "));
    assert_false(is_password_prompt("Enter passphrase for key '/keys/password:': "));
    assert_false(is_password_prompt("(alice@gpu01) New password: "));
    assert_false(is_password_prompt("One-time password: "));
    assert_false(is_password_prompt("(password@gpu01) Verification code: "));
    assert_false(is_password_prompt("Are you sure you want to continue connecting (yes/no)? "));
}

static void the_last_jump_hop_is_split_off(UNUSED void **state)
{
    struct jump_hop hop;
    assert_true(jump_hop_parse(&hop, "outer,middle:22,ssh://alice@corp@[fd00::7]:2222"));
    assert_string_equal(hop.earlier, "outer,middle:22");
    assert_string_equal(hop.user, "alice@corp");
    assert_string_equal(hop.address, "fd00::7");
    assert_int_equal(hop.port, 2222);
    jump_hop_release(&hop);

    assert_true(jump_hop_parse(&hop, "fd00::7"));
    assert_string_equal(hop.address, "fd00::7");
    assert_true(!hop.user && !hop.port && !hop.earlier);
    jump_hop_release(&hop);
}

static void malformed_jump_hops_are_refused(UNUSED void **state)
{
    static const char *const cases[] = {"", "a,", "@a", "a:", "a:0", "a:65536", "[a]b", "-oX=y"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct jump_hop hop;
        if (jump_hop_parse(&hop, cases[i]))
            fail_msg("accepted \"%s\"", cases[i]);
        jump_hop_release(&hop);
    }
}

static void a_hosts_words_lose_their_control_characters(UNUSED void **state)
{
    static const char words[] = "a\033[2J\nb\r\n";
    char *text = printable_copy(words, strlen(words));
    assert_string_equal(text, "a b");
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_accounts_password_prompt_is_recognised),
        cmocka_unit_test(the_last_jump_hop_is_split_off),
        cmocka_unit_test(malformed_jump_hops_are_refused),
        cmocka_unit_test(a_hosts_words_lose_their_control_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
