/* A host's names stay inside its folder. */
#include "orchestrator/job/landing.h"

#include "scratch.h"

static void paths_that_could_leave_are_refused(UNUSED void **state)
{
    static const char *const refused[] = {
        "", "/etc/x", "..", "../x", "a/../../x", "a//b", "a/", "./a", (PARTIAL_FOLDER "/x")};
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_false(landing_takes_path(refused[i]));
    assert_true(landing_takes_path("a/..b/.c"));
}

static void links_that_could_leave_are_refused(UNUSED void **state)
{
    assert_true(landing_takes_link("a/b/link", "../../c/d"));
    assert_true(landing_takes_link("link", "./c"));
    assert_false(landing_takes_link("a/b/link", "../../../c"));
    assert_false(landing_takes_link("a/b/link", "other-link/.."));
    assert_false(landing_takes_link("link", "/c"));
}

static void nothing_is_written_through_a_link(UNUSED void **state)
{
    struct error error;
    struct landing landing = {xstrdup("host"), -1, -1};
    assert_int_equal(landing_open(&landing, &error), 0);
    assert_int_equal(symlink("..", "host/up"), 0);
    assert_int_equal(landing_make_folder(&landing, "up/folder", &error), -1);
    assert_int_equal(landing_make_link(&landing, "up/link", "x", &error), -1);
    int fd = landing_begin_file(&landing, "up/file", 0, &error);
    assert_true(fd >= 0);
    assert_int_equal(
        landing_finish_file(&landing, &(struct collect_entry){.path = "up/file"}, fd, &error), -1);
    landing_close(&landing);

    AUTO(string_list) names = {0};
    assert_int_equal(folder_list(".", &names, &error), 0);
    assert_and_free(string_list_join(&names, " "), "host");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_that_could_leave_are_refused),
        cmocka_unit_test(links_that_could_leave_are_refused),
        scratch_test(nothing_is_written_through_a_link),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
