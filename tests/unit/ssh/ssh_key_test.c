#include <pthread.h>
#include <sys/stat.h>

#include "orchestrator/transport/ssh/keys/field.h"
#include "orchestrator/transport/ssh/keys/private_key.h"
#include "scratch.h"
#include "transport/ssh.h"

static void *ensure_key(void *path)
{
    struct error error;
    return ssh_key_ensure(path, &error);
}

static void racing_callers_get_one_private_key(void **state)
{
    char *path = xformat("%s/key", (char *)*state);
    pthread_t threads[8];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, ensure_key, path), 0);
    char *expected = ensure_key(path);
    assert_non_null(expected);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        void *public;
        pthread_join(threads[i], &public);
        assert_non_null(public);
        assert_string_equal(public, expected);
        free(public);
    }

    struct stat status;
    struct error error;
    struct string_list names = {0};
    assert_int_equal(stat(path, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
    assert_int_equal(folder_list(*state, &names, &error), 0);
    assert_int_equal(names.count, 2);
    assert_string_equal(names.items[1], "key.pub");
    string_list_release(&names);
    free(expected);
    free(path);
}

static void a_damaged_key_is_reported_and_kept(void **state)
{
    struct error error;
    char *path = write_scratch(state, "key", "not a key");
    assert_null(ssh_key_ensure(path, &error));
    assert_contains(error.text, "is not an Ed25519 key");
    free(path);
}

static void a_key_cut_short_is_no_key(UNUSED void **state)
{
    struct buffer text = {0};
    assert_true(private_key_generate(&text));
    size_t body_end = (size_t)(strstr(text.data, "\n-----END") - text.data);
    for (size_t size = 0; size + 4 < body_end; size++) {
        struct private_key key;
        char *cut = xformat("%.*s%s", (int)size, text.data, text.data + body_end);
        assert_false(private_key_parse(&key, cut));
        free(cut);
    }
    secret_release(&text);
}

static void base64_round_trips(UNUSED void **state)
{
    uint64_t seed = 1;
    struct buffer bytes = {0};
    for (int size = 1; size < 100; size++) {
        struct buffer text = {0};
        struct buffer decoded = {0};
        buffer_append_char(&bytes, (char)random_below(&seed, 256));
        base64_encode(&text, bytes.data, bytes.size);
        assert_int_equal(text.size % 4, 0);
        assert_true(base64_decode(&decoded, text.data, text.size));
        assert_int_equal(decoded.size, bytes.size);
        assert_memory_equal(decoded.data, bytes.data, bytes.size);
        buffer_release(&text);
        buffer_release(&decoded);
    }
    buffer_release(&bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(racing_callers_get_one_private_key),
        scratch_test(a_damaged_key_is_reported_and_kept),
        cmocka_unit_test(a_key_cut_short_is_no_key),
        cmocka_unit_test(base64_round_trips),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
