#include "orchestrator/transport/ssh/trust/trust.h"
#include "scratch.h"

#define KEY "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIABjZljE7Yn6LBagbZjrXQQBIp0pQ9KtCtFPjToLLxx7"
#define OTHER "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIABjZljE7Yn6LBagbZjrXQQBIp0pQ9KtCtFPjToLLxx8"

/* Made by ssh-keygen, from [gpu01]:2222 and from KEY. */
#define HASHED "|1|OXRcAYn8TFjzKA192x4/h4ny1ec=|jmS1+oiz2Ac16uTt+KvXT39AIoI="
#define FINGERPRINT "SHA256:NsuMTZ/MZ1PW4uFxzAfK2SPG31g7jE/bApCWusfa7pU"

/* The standing on KEY, where the user's file holds `text`. */
static enum key_trust trust_in(void **state, const char *text, const char *host, int port)
{
    struct error error;
    struct settings settings = {.host_name = xstrdup(host), .port = port};
    string_list_adopt(&settings.known_hosts_files, write_scratch(state, "known_hosts", text));
    struct trust_store *store = trust_store_create(NULL, false, &error);
    struct trust trust;
    struct public_key key;
    assert_true(public_key_from_text(&key, KEY));
    trust_load(&trust, store, &settings);
    enum key_trust standing = trust_check(&trust, &key);
    public_key_release(&key);
    trust_release(&trust);
    trust_store_destroy(store);
    settings_release(&settings);
    return standing;
}

static void lines_are_read_as_openssh_reads_them(void **state)
{
    static const struct {
        const char *text;
        int port;
        enum key_trust standing;
    } cases[] = {
        {"gpu01 " KEY, 22, TRUST_KNOWN},
        {"  a,gPU01,b\t" KEY " a comment\r\n", 22, TRUST_KNOWN},
        {"gpu?1 " KEY, 22, TRUST_KNOWN},
        {"*,!gpu0* " KEY, 22, TRUST_NEW},
        {"gpu011 " KEY, 22, TRUST_NEW},
        {"#gpu01,gpu01 " KEY, 22, TRUST_NEW},
        {"gpu01 " OTHER, 22, TRUST_CHANGED},
        {"gpu01 " OTHER "\ngpu01 " KEY, 22, TRUST_KNOWN},
        {"gpu01 " KEY "\n@revoked * " KEY, 22, TRUST_REVOKED},
        {"gpu01 " KEY "\n@revoked * " OTHER, 22, TRUST_KNOWN},
        {"@cert-authority * " KEY, 22, TRUST_NEW},
        {"@unheard-of gpu01 " KEY, 22, TRUST_NEW},
        {"gpu01\ngpu01 ssh-rsa !\n|1|x " OTHER "\n@revoked\ngpu01 " KEY, 22, TRUST_KNOWN},
        {"[gpu01]:2222 " KEY, 22, TRUST_NEW},
        {"[gpu*]:2222 " KEY, 2222, TRUST_KNOWN},
        {HASHED " " KEY, 2222, TRUST_KNOWN},
        {HASHED " " OTHER, 2222, TRUST_CHANGED},
        {HASHED " " KEY, 2223, TRUST_NEW},
        {"gpu01 " KEY, 2222, TRUST_KNOWN},
        {"gpu01 " OTHER, 2222, TRUST_NEW},
        {"gpu01 " KEY "\n[gpu01]:2222 " OTHER, 2222, TRUST_CHANGED},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (trust_in(state, cases[i].text, "GPU01", cases[i].port) != cases[i].standing)
            fail_msg("wrong standing for \"%s\" on port %d", cases[i].text, cases[i].port);
}

static void a_long_line_is_read_whole(void **state)
{
    struct buffer text = {0};
    for (int i = 0; i < 5000; i++)
        buffer_printf(&text, "host%d,", i);
    buffer_append_text(&text, "last " KEY "\n");
    assert_int_equal(trust_in(state, text.data, "last", 22), TRUST_KNOWN);
    buffer_release(&text);
}

static void an_accepted_key_is_stored_and_binds_other_logins(void **state)
{
    struct error error;
    char *path = write_scratch(state, "ours", "old " OTHER);
    struct trust_store *store = trust_store_create(path, true, &error);
    struct settings settings = {.host_name = xstrdup("fd00::7"), .port = 2222};
    struct trust first;
    struct trust second;
    struct public_key key;
    struct public_key other;
    assert_true(public_key_from_text(&key, KEY) && public_key_from_text(&other, OTHER));
    trust_load(&first, store, &settings);
    trust_load(&second, store, &settings);

    trust_accept(&first, &key);
    assert_and_free(trust_take_new_fingerprint(&second), "ssh-ed25519 " FINGERPRINT);
    assert_null(trust_take_new_fingerprint(&first));
    assert_int_equal(trust_record(&first, &error), 0);
    assert_int_equal(trust_record(&second, &error), 0);
    assert_int_equal(trust_check(&second, &other), TRUST_CHANGED);
    assert_true(public_key_equals(trust_find(&first, FINGERPRINT), &key));
    struct buffer stored = {0};
    assert_int_equal(file_read(path, 4096, &stored, &error), 0);
    assert_string_equal(stored.data, "old " OTHER "\n[fd00::7]:2222 " KEY "\n");
    char *command = trust_forget_command(&second);
    assert_contains(command, "ssh-keygen -R '[fd00::7]:2222' -f /tmp/");

    free(command);
    buffer_release(&stored);
    public_key_release(&key);
    public_key_release(&other);
    trust_release(&first);
    trust_release(&second);
    settings_release(&settings);
    trust_store_destroy(store);
    free(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(lines_are_read_as_openssh_reads_them),
        scratch_test(a_long_line_is_read_whole),
        scratch_test(an_accepted_key_is_stored_and_binds_other_logins),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
