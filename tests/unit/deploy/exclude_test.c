#include "orchestrator/deploy/tree/exclude.h"

#include "common/text.h"
#include "unit.h"

static void patterns_match_as_in_gitignore(UNUSED void **state)
{
    static const struct {
        const char *patterns;
        const char *path;
        bool is_folder;
        bool stays;
    } cases[] = {
        {"*.pt", "a/b/c.pt", false, true},
        {"*.pt", "a.pt/b", false, false},
        {"/raw", "raw", true, true},
        {"/raw", "a/raw", true, false},
        {"./raw", "raw", true, true},
        {"a/*.pt", "a/b/c.pt", false, false},
        {"a/**/*.pt", "a/c.pt", false, true},
        {"a/**/*.pt", "a/b/b/c.pt", false, true},
        {"**/raw", "raw", true, true},
        {"a/**", "a/b", false, true},
        {"a/**", "a", true, false},
        {"out/", "a/out", true, true},
        {"out/", "a/out", false, false},
        {"*.pt !best.pt", "best.pt", false, false},
        {"!best.pt *.pt", "best.pt", false, true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(string_list) patterns = {0};
        text_split(cases[i].patterns, " ", &patterns);
        if (is_excluded(&patterns, cases[i].path, cases[i].is_folder, false) != cases[i].stays)
            fail_msg("%s on %s", cases[i].patterns, cases[i].path);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(patterns_match_as_in_gitignore)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
