/* What we write for a shell, checked by real shells. */
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/text.h"
#include "groups.h"
#include "orchestrator/deploy/env_script.h"
#include "scratch.h"

static const char *const shells[] = {"/bin/sh", "/bin/bash"};
static const char *const names[] = {"A", "B", "C_1"};

static char *random_text(uint64_t *seed)
{
    static const char *const parts[] = {"'",  "\"", "\\", " ", "\n",    "\t",      "$",      "$$",
                                        "$A", "$B", "{",  "}", "${A}",  "`x`",     "$(x)",   "*",
                                        "~",  ":",  "=",  "#", ";",     "!",       "${C_1}", "[a]",
                                        "-n", "%s", "a",  "/", "{a,b}", "\xc3\xa9"};
    struct buffer text = {0};
    for (uint64_t left = random_below(seed, 7); left; left--) {
        if (random_below(seed, 8) == 0)
            buffer_append_char(&text, (char)(1 + random_below(seed, 255)));
        else
            buffer_append_text(&text, parts[random_below(seed, COUNT_OF(parts))]);
    }
    return buffer_take(&text);
}

/* The script and the output are both released. */
static void assert_shells_print(void **state, struct buffer *script, struct buffer *expected)
{
    char *output_path = xformat("%s/output", (char *)*state);
    char *text = xformat("set -eu; exec >%s\n%s", output_path, script->data);
    char *script_path = write_scratch(state, "script", text);
    for (size_t i = 0; i < COUNT_OF(shells); i++) {
        pid_t pid;
        int status;
        char *arguments[] = {(char *)shells[i], script_path, NULL};
        assert_int_equal(posix_spawn(&pid, shells[i], NULL, NULL, arguments, (char *[]){NULL}), 0);
        assert_int_equal(waitpid(pid, &status, 0), pid);
        assert_int_equal(status, 0);
        struct buffer output = {0};
        struct error error;
        assert_int_equal(file_read(output_path, 1 << 24, &output, &error), 0);
        assert_string_equal(buffer_text(&output), buffer_text(expected));
        buffer_release(&output);
    }
    free(script_path);
    free(text);
    free(output_path);
    buffer_release(script);
    buffer_release(expected);
}

static void quoted_words_come_back_unchanged(void **state)
{
    uint64_t seed = 1;
    struct buffer script = {0};
    struct buffer expected = {0};
    for (int round = 0; round < 1000; round++) {
        struct string_list words = {0};
        for (uint64_t left = 1 + random_below(&seed, 4); left; left--) {
            string_list_adopt(&words, random_text(&seed));
            buffer_printf(&expected, "<%s>", words.items[words.count - 1]);
        }
        char *line = shell_join(&words);
        buffer_printf(&script, "printf '<%%s>' %s\n", line);
        free(line);
        string_list_release(&words);
    }
    assert_shells_print(state, &script, &expected);
}

/* The last of these folders is missing. */
static void make_folders(void **state, struct string_list *folders)
{
    static const char *const folder_names[] = {"lib", "lib64", "it's $A", "l*", "missing"};
    for (size_t i = 0; i < COUNT_OF(folder_names); i++) {
        string_list_addf(folders, "%s/%s", (char *)*state, folder_names[i]);
        if (i + 1 < COUNT_OF(folder_names))
            assert_int_equal(mkdir(folders->items[i], 0700), 0);
    }
}

static void add_random_step(uint64_t *seed, const struct string_list *folders,
                            struct environment *environment)
{
    enum env_action action = (enum env_action)random_below(seed, ENV_ACTION_COUNT);
    const char *name = names[random_below(seed, COUNT_OF(names))];
    char *value = action == ENV_PUT_FIRST || action == ENV_KEEP_LISTED
                      ? xstrdup(folders->items[random_below(seed, folders->count)])
                      : random_text(seed);
    environment_add(environment, action, name, value);
    free(value);
}

static void a_script_does_what_the_agent_does(void **state)
{
    uint64_t seed = 2;
    struct string_list folders = {0};
    struct buffer script = {0};
    struct buffer expected = {0};
    make_folders(state, &folders);
    for (int round = 0; round < 1000; round++) {
        struct environment environment = {0};
        struct string_list variables = {0};
        for (uint64_t left = random_below(&seed, 8); left; left--)
            add_random_step(&seed, &folders, &environment);
        environment_apply(&environment, &variables);
        char *steps = env_script_for_host(&environment);
        buffer_append_text(&script, steps);
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            const char *value = variables_get(&variables, names[i]);
            buffer_printf(&script, "printf '<%%s>' \"${%s-unset}\"; unset %s\n", names[i],
                          names[i]);
            buffer_printf(&expected, "<%s>", value ? value : "unset");
        }
        free(steps);
        string_list_release(&variables);
        environment_release(&environment);
    }
    assert_shells_print(state, &script, &expected);
    string_list_release(&folders);
}

static void steps_build_on_the_logins_variables(UNUSED void **state)
{
    struct environment environment = {0};
    struct string_list variables = {0};
    text_split("PATH_2=other PATH=/bin EMPTY=", " ", &variables);
    environment_add(&environment, ENV_PUT_FIRST, "PATH", "/usr");
    environment_add(&environment, ENV_PUT_FIRST, "PATH", "/dev/null");
    environment_add(&environment, ENV_KEEP_LISTED, "PATH", "/bin");
    environment_add(&environment, ENV_KEEP_LISTED, "PATH", "/");
    environment_add(&environment, ENV_DEFAULT, "EMPTY", "default");
    environment_add(&environment, ENV_SET_TEXT, "TEXT", "$PATH");
    environment_add(&environment, ENV_SET, "BOTH", "$TEXT,$PATH_2$MISSING");
    environment_apply(&environment, &variables);
    char *all = string_list_join(&variables, " ");
    assert_string_equal(all, "PATH_2=other PATH=/usr:/bin:/ EMPTY= TEXT=$PATH BOTH=$PATH,other");
    free(all);
    string_list_release(&variables);
    environment_release(&environment);
}

int test_shell(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(quoted_words_come_back_unchanged),
        scratch_test(a_script_does_what_the_agent_does),
        cmocka_unit_test(steps_build_on_the_logins_variables),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
