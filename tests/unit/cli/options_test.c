#include <stdlib.h>

#include "cli/cli.h"
#include "common/text.h"
#include "report/terminal.h"
#include "unit.h"

/* "FILE COMMAND OPTION=VALUE... <OPERAND>...", with a refusal's text in front. */
static char *parse(const char *line)
{
    struct string_list words = {0};
    struct options options = {0};
    struct buffer shown = {0};
    struct error error;
    string_list_add(&words, "nccl-orchestrate");
    text_split(line, " ", &words);
    if (options_parse((int)words.count, words.items, &options, &error) < 0)
        buffer_printf(&shown, "refused: %s: ", error.text);
    buffer_printf(&shown, "%s %s", options.cluster_file ? options.cluster_file : "-",
                  options.command ? options.command->name : "-");
    for (int id = 0; id < OPTION_COUNT; id++)
        if (options.values[id])
            buffer_printf(&shown, " %s=%s", option_table[id].name, options.values[id]);
    for (size_t i = 0; i < options.operands.count; i++)
        buffer_printf(&shown, " <%s>", options.operands.items[i]);
    options_release(&options);
    string_list_release(&words);
    return buffer_take(&shown);
}

static void options_go_anywhere_before_a_remote_command(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"c.ini deploy --no-run", "c.ini deploy no-run="},
        {"--json deploy -vv c.ini", "c.ini deploy json= verbose="},
        {"--limit a c.ini --limit=b=c show", "c.ini show limit=a,b=c"},
        {"c.ini show --state-dir one --state-dir two", "c.ini show state-dir=two"},
        {"--limit deploy c.ini show", "c.ini show limit=deploy"},
        {"c.ini run big -q deploy", "c.ini run quiet= <big> <deploy>"},
        {"c.ini exec -- --json -- x", "c.ini exec <--json> <--> <x>"},
        {"c.ini exec --timeout 5s ls -v --help", "c.ini exec timeout=5s <ls> <-v> <--help>"},
        {"-- -odd.ini show", "-odd.ini show"},
        {"exec -h", "- exec help="},
        {"help run", "- run help="},
        {"--version", "- - version="},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *shown = parse(cases[i][0]);
        assert_string_equal(shown, cases[i][1]);
        free(shown);
    }
}

static void a_refusal_names_the_first_mistake(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"", "a cluster file and a command are needed"},
        {"deploy", "a cluster file and a command are needed"},
        {"c.ini", "a command must follow \"c.ini\"; choose from deploy, accept, run"},
        {"c.ini status", "unknown command \"status\"; choose from deploy"},
        {"c.ini launch --hostfile h hello", "go in [mpi] args"},
        {"init", "init has nothing to work on"},
        {"c.ini init node1", "init takes no cluster file"},
        {"c.ini launch -np 2 hello", "unknown option -np; `slots` and --limit"},
        {"c.ini deploy -z", "unknown option -z; see --help"},
        {"c.ini depoly", "did you mean \"deploy\"?"},
        {"c.ini deploy --dryrun --other", "unknown option --dryrun; did you mean --dry-run?"},
        {"c.ini deploy -json", "did you mean --json?"},
        {"c.ini deploy --json=yes", "--json takes no value"},
        {"c.ini deploy --limit", "--limit needs a value"},
        {"c.ini deploy --limit=", "--limit needs a value"},
        {"c.ini deploy --limit --dry-run", "--limit needs a value"},
        {"c.ini exec --dry-run -- reboot", "exec has no --dry-run"},
        {"c.ini check --yes", "--yes answers the question of --fix"},
        {"c.ini destroy node1", "destroy takes no \"node1\""},
        {"c.ini exec --", "exec needs something to start"},
        {"c.ini deploy --wrong --json", "c.ini deploy json="},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *shown = parse(cases[i][0]);
        assert_contains(shown, "refused: ");
        assert_contains(shown, cases[i][1]);
        free(shown);
    }
}

static void every_option_is_described_and_has_its_own_names(UNUSED void **state)
{
    for (int id = 0; id < OPTION_COUNT; id++) {
        const struct option_entry *option = &option_table[id];
        assert_true(option->name && option->summary);
        for (int other = 0; other < id; other++) {
            assert_string_not_equal(option->name, option_table[other].name);
            assert_true(!option->letter || option->letter != option_table[other].letter);
        }
    }
}

static void help_fits_80_columns(UNUSED void **state)
{
    for (size_t i = 0; i == 0 || command_table[i - 1].name; i++) {
        char *text = help_text(command_table[i].name ? &command_table[i] : NULL);
        for (const char *line = text; *line; line += strcspn(line, "\n") + 1)
            if (strcspn(line, "\n") > 80)
                fail_msg("too long: %.*s", (int)strcspn(line, "\n"), line);
        free(text);
    }
}

static void a_fix_does_not_show_our_commands_as_the_shells(UNUSED void **state)
{
    for (const struct command *command = command_table; command->name; command++) {
        AUTO(findings) findings = {0};
        AUTO_FREE char *fix = xformat("try `%s it` again", command->name);
        findings_add(&findings, SEVERITY_ERROR, FINDING_HANG, NULL, fix, "stuck");
        AUTO_FREE char *expected = xformat("error: stuck [hang]\n  fix: %s\n", fix);
        assert_and_free(finding_text(findings.items, 80), expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(options_go_anywhere_before_a_remote_command),
        cmocka_unit_test(a_refusal_names_the_first_mistake),
        cmocka_unit_test(help_fits_80_columns),
        cmocka_unit_test(a_fix_does_not_show_our_commands_as_the_shells),
        cmocka_unit_test(every_option_is_described_and_has_its_own_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
