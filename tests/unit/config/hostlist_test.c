#include "config/hostlist.h"

#include <errno.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/files.h"
#include "common/text.h"
#include "orchestrator/config/names.h"
#include "unit.h"

static struct string_list expand(const char *text)
{
    struct string_list entries = {0};
    struct error error;
    if (hostlist_expand(text, &entries, &error) < 0)
        fail_msg("%s: %s", text, error.text);
    return entries;
}

static void assert_same(const struct string_list *left, const struct string_list *right)
{
    assert_int_equal(left->count, right->count);
    for (size_t i = 0; i < left->count; i++)
        assert_string_equal(left->items[i], right->items[i]);
}

static void expands_in_order(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"b, a\tc\nd,,", "b a c d"},
        {"n[08-11]", "n08 n09 n10 n11"},
        {"n[9-10,3, 005,]", "n9 n10 n3 n005"},
        {"n[098-100]", "n098 n099 n100"},
        {"r[1-2]-n[01-02].lan", "r1-n01.lan r1-n02.lan r2-n01.lan r2-n02.lan"},
        {"10.0.0.[1-2]", "10.0.0.1 10.0.0.2"},
        {"alice@n[1-2]:2222", "alice@n1:2222 alice@n2:2222"},
        {"edge:[2201-2202]", "edge:2201 edge:2202"},
        {"[fd00::7]:22,fd00::8 [::1]", "[fd00::7]:22 fd00::8 [::1]"},
        {"fd00::[1-2] [fd00::[3-4]]:22", "fd00::1 fd00::2 [fd00::3]:22 [fd00::4]:22"},
        {" , ", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct string_list entries = expand(cases[i][0]);
        char *joined = string_list_join(&entries, " ");
        assert_string_equal(joined, cases[i][1]);
        free(joined);
        string_list_release(&entries);
    }
}

static void refuses_and_appends_nothing(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"ok, n[1-3", "closing"},
        {"n1-3]", "not a valid host name"},
        {"n[]", "empty"},
        {"n[3-1]", "write 1-3"},
        {"n[1-04]", "padded differently"},
        {"n[a-c]", "not a range"},
        {"n[1-]", "not a range"},
        {"n[0-99999999999]", "limit is 65536"},
        {"n[0-99999999999999999999]", "up to 18 digits"},
        {"a[0-65535]b[0-65535]c[0-65535]d[0-65535]", "limit is 65536"},
        {"n[1-65536] m", "limit is 65536"},
        {"n[1][1][1][1][1][1][1][1][1]", "too many brackets"},
        {"-v", "option"},
        {"alice@-v", "option"},
        {"-l@host", "option"},
        {"@host", "user name is missing"},
        {"..", "starts with"},
        {"a/b", "not a valid host name"},
        {"a;b", "not a valid host name"},
        {"a:0", "1 to 65535"},
        {"a:65536", "1 to 65535"},
        {"a:", "1 to 65535"},
        {"a:1:2", "not an IPv6 address"},
        {"[fd00::7]22", "[IPV6]:PORT"},
        {"gpu1,2", "neither a host name"},
        {"10.0.0.[08-10]", "leading zeros"},
        {"10.0.0.[255-256]", "up to 255"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct string_list entries = {0};
        struct error error = {.text = "accepted"};
        assert_int_equal(hostlist_expand(cases[i][0], &entries, &error), -1);
        assert_contains(error.text, cases[i][1]);
        assert_int_equal(entries.count, 0);
        string_list_release(&entries);
    }
}

static void splits_an_entry(UNUSED void **state)
{
    struct host_entry entry;
    struct error error;
    assert_int_equal(host_entry_parse("al@corp.example@[fe80::1%eth0]:2222", &entry, &error), 0);
    assert_string_equal(entry.user, "al@corp.example");
    assert_string_equal(entry.address, "fe80::1%eth0");
    assert_int_equal(entry.port, 2222);

    assert_int_equal(host_entry_parse("fd00::7:22", &entry, &error), 0);
    assert_string_equal(entry.user, "");
    assert_string_equal(entry.address, "fd00::7:22");
    assert_int_equal(entry.port, 0);
}

static void folds_back_to_the_short_form(UNUSED void **state)
{
    static const char *const lists[] = {
        "",           "gpu07",          "gpu[01-16]",     "n[8-11,07,3]",
        "n[099-101]", "10.0.0.[1-4,9]", "n[1-2]:2222",    "edge:[2201-2204]",
        "b,a[1-2],c", "n[1-65536]",     "[fd00::7]:22,a", "rack[1-2]-n[01-04,07]",
    };
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        struct string_list entries = expand(lists[i]);
        char *folded = hostlist_fold_in_order(&entries);
        assert_string_equal(folded, lists[i]);
        free(folded);
        string_list_release(&entries);
    }
}

static void folding_sorts_by_number(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"n10 n9 m1 n11 n8", "m1,n[8-11]"},
        {"n100 n010 n099 n009", "n[009-010,099-100]"},
        {"10.0.0.10 10.0.0.9", "10.0.0.[9-10]"},
        {"r2-n1 r1-n2 r2-n2 r1-n1", "r[1-2]-n[1-2]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(string_list) names = expand(cases[i][0]);
        assert_and_free(hostlist_fold(&names), cases[i][1]);
    }
}

/* Words that cannot name each other's hosts, with rising ranges: nodeset sorts and merges. */
static void append_random_word(struct buffer *list, uint64_t *seed, int serial)
{
    static const char *const joints[] = {"-n", "x", ".r", "_"};
    buffer_printf(list, "%c%c", 'a' + serial / 26, 'a' + serial % 26);
    for (uint64_t brackets = random_below(seed, 4); brackets; brackets--) {
        int width = (int)random_below(seed, 4);
        int number = (int)random_below(seed, 3) * 47;
        buffer_append_text(list, joints[random_below(seed, COUNT_OF(joints))]);
        for (uint64_t i = 0, ranges = 1 + random_below(seed, 3); i < ranges; i++) {
            number += 1 + (int)random_below(seed, 6);
            buffer_printf(list, "%c%0*d", i ? ',' : '[', width, number);
            if (random_below(seed, 3)) {
                number += (int)random_below(seed, 4);
                buffer_printf(list, "-%0*d", width, number);
            }
        }
        buffer_append_char(list, ']');
    }
    buffer_append_text(list, random_below(seed, 3) ? "" : ".lan");
}

static char *random_list(uint64_t *seed, int words)
{
    struct buffer list = {0};
    for (int i = 0; i < words; i++) {
        buffer_append_text(&list, i ? "," : "");
        append_random_word(&list, seed, i);
    }
    return buffer_take(&list);
}

static void folding_keeps_any_order(UNUSED void **state)
{
    uint64_t seed = 1;
    for (int trial = 0; trial < 500; trial++) {
        char *list = random_list(&seed, 3);
        struct string_list names = expand(list);
        for (uint64_t changes = random_below(&seed, 20); changes; changes--) {
            char *copy = xstrdup(names.items[random_below(&seed, names.count)]);
            char **replaced = &names.items[random_below(&seed, names.count)];
            free(*replaced);
            *replaced = copy;
        }
        char *folded = hostlist_fold_in_order(&names);
        struct string_list again = expand(folded);
        assert_same(&again, &names);
        string_list_release(&again);
        string_list_release(&names);
        free(folded);
        free(list);
    }
}

/* Returns false where clustershell is not installed. */
static bool expand_with_nodeset(char *list, struct string_list *names)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    char *arguments[] = {(char[]){"nodeset"}, (char[]){"--expand"}, list, NULL};
    pid_t child;
    int failure = posix_spawnp(&child, arguments[0], &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);

    struct buffer output = {0};
    char chunk[4096];
    for (ssize_t size; (size = read_full(ends[0], chunk, sizeof(chunk))) > 0;)
        buffer_append(&output, chunk, (size_t)size);
    close(ends[0]);
    text_split(buffer_text(&output), " \n", names);
    buffer_release(&output);
    if (failure == ENOENT)
        return false;
    int status = -1;
    assert_int_equal(failure, 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    return true;
}

static void agrees_with_nodeset(UNUSED void **state)
{
    uint64_t seed = 2;
    bool installed = true;
    for (int trial = 0; trial < 3 && installed; trial++) {
        char *list = random_list(&seed, 60);
        struct string_list ours = expand(list);
        char *forms[] = {list, hostlist_fold_in_order(&ours)};
        string_list_sort(&ours);
        for (size_t i = 0; i < COUNT_OF(forms); i++) {
            struct string_list theirs = {0};
            installed = expand_with_nodeset(forms[i], &theirs);
            string_list_sort(&theirs);
            if (installed)
                assert_same(&ours, &theirs);
            string_list_release(&theirs);
            free(forms[i]);
        }
        string_list_release(&ours);
    }
    if (!installed) {
        print_message("nodeset, from clustershell, is not installed\n");
        skip();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(expands_in_order),        cmocka_unit_test(refuses_and_appends_nothing),
        cmocka_unit_test(splits_an_entry),         cmocka_unit_test(folds_back_to_the_short_form),
        cmocka_unit_test(folding_sorts_by_number), cmocka_unit_test(folding_keeps_any_order),
        cmocka_unit_test(agrees_with_nodeset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
