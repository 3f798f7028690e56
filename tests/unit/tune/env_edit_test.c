#include "config/env_edit.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "common/environment.h"
#include "scratch.h"

#define HOSTS "[cluster]\nhosts = a b\n"
#define ADDED(run) "\n; Measured by tune, for this run only.\n[env run " run "]\nA = new\nunset B\n"

static struct env_change changes[] = {{"A", "new", false}, {"B", NULL, false}};

static struct buffer contents_of(const char *path)
{
    struct error error;
    struct buffer contents = {0};
    assert_int_equal(file_read(path, 4096, &contents, &error), 0);
    return contents;
}

/* For the first run. `meanwhile`, unless NULL, is saved there between reading and writing. */
static int write_edit(const char *path, const char *meanwhile, struct error *error)
{
    struct cluster *cluster = cluster_load(path, error);
    assert_non_null(cluster);
    struct env_edit edit = {cluster, cluster->runs, changes, COUNT_OF(changes)};
    AUTO(buffer) before = {0};
    assert_int_equal(env_edit_read(cluster, &before, error), 0);
    if (meanwhile)
        assert_int_equal(file_replace(path, meanwhile, strlen(meanwhile), 0600, error), 0);
    int result = env_edit_write(&edit, &before, error);
    cluster_destroy(cluster);
    return result;
}

static void assert_bytes_become(const struct buffer *before, const struct buffer *wanted)
{
    struct error error;
    if (file_replace("c.ini", before->data, before->size, 0600, &error) < 0 ||
        write_edit("c.ini", NULL, &error) < 0)
        fail_msg("%s", error.text);
    AUTO(buffer) after = contents_of("c.ini");
    if (!buffer_equal(&after, wanted))
        fail_msg("got:\n%s\nwanted:\n%s", after.data, wanted->data);
}

enum encoding {
    PLAIN,
    UTF8_WITH_MARK,
    UTF16_LITTLE,
    UTF16_BIG,
    UTF16_UNMARKED,
    ENCODING_COUNT,
};

/* A byte above 127 stands for its Latin-1 character. */
static struct buffer encode(const char *text, enum encoding encoding, const char *line_end)
{
    static const char *const marks[] = {"", "\xef\xbb\xbf", "\xff\xfe", "\xfe\xff", ""};
    struct buffer bytes = {0};
    buffer_append_text(&bytes, marks[encoding]);
    for (; *text; text++) {
        char alone[] = {*text, '\0'};
        for (const char *next = *text == '\n' ? line_end : alone; *next; next++) {
            char pair[] = {0, 0};
            pair[encoding == UTF16_BIG] = *next;
            buffer_append(&bytes, pair, encoding >= UTF16_LITTLE ? 2 : 1);
        }
    }
    return bytes;
}

static void assert_becomes(const char *before, const char *wanted)
{
    static const char *const line_ends[] = {"\n", "\r\n", "\r"};
    for (enum encoding encoding = PLAIN; encoding < ENCODING_COUNT; encoding++)
        for (size_t i = 0; i < COUNT_OF(line_ends); i++) {
            struct buffer old = encode(before, encoding, line_ends[i]);
            struct buffer new = encode(wanted, encoding, line_ends[i]);
            assert_bytes_become(&old, &new);
            buffer_release(&old);
            buffer_release(&new);
        }
}

static void a_section_is_added_in_the_files_own_encoding(UNUSED void **state)
{
    assert_becomes(HOSTS "  c,", HOSTS "  c,\n" ADDED("quick"));
    assert_becomes(HOSTS "; caf\xe9\n\x1a", HOSTS "; caf\xe9\n" ADDED("quick") "\x1a");
}

/* What the first host's ranks get from the file; `run` may be NULL. */
static char *values_in(const struct cluster *cluster, const struct run *run)
{
    AUTO(environment) steps = {0};
    AUTO(string_list) values = {0};
    size_t count;
    AUTO_FREE struct variable *variables = cluster_variables(cluster, cluster->hosts, run, &count);
    for (size_t i = 0; i < count; i++)
        environment_add(&steps, variables[i].is_unset ? ENV_UNSET : ENV_SET, variables[i].name,
                        variables[i].value);
    environment_apply(&steps, &values);
    string_list_sort(&values);
    return string_list_join(&values, " ");
}

static void only_the_measured_run_changes(void **state)
{
    struct error error;
    free(write_scratch(state, "c.ini",
                       HOSTS "[run x]\n[run y]\n[env run X]\nA = 3\n[env a]\nB = 2\n"
                             "[env]\nA = 1\nB = 1\nC = $B\n"));
    assert_int_equal(write_edit("c.ini", NULL, &error), 0);
    struct cluster *cluster = cluster_load("c.ini", &error);
    assert_and_free(values_in(cluster, &cluster->runs[0]), "A=new C=1");
    assert_and_free(values_in(cluster, &cluster->runs[1]), "A=1 B=2 C=1");
    assert_and_free(values_in(cluster, NULL), "A=1 B=2 C=1");
    cluster_destroy(cluster);
}

static void assert_holds(const char *path, const char *text)
{
    struct buffer contents = contents_of(path);
    assert_string_equal(buffer_text(&contents), text);
    buffer_release(&contents);
}

static void links_and_the_mode_stay(void **state)
{
    struct error error;
    struct stat old;
    struct stat new;
    free(write_scratch(state, "real.ini", HOSTS));
    assert_int_equal(
        chmod("real.ini", 0664) | symlink("real.ini", "soft.ini") | stat("real.ini", &old), 0);
    assert_int_equal(write_edit("soft.ini", NULL, &error), 0);
    assert_holds("real.ini", HOSTS ADDED("quick"));
    assert_int_equal(stat("real.ini", &new), 0);
    assert_int_equal(new.st_mode, old.st_mode);

    assert_int_equal(link("real.ini", "hard.ini"), 0);
    assert_int_equal(write_edit("soft.ini", NULL, &error), 0);
    assert_holds("hard.ini", HOSTS ADDED("quick") ADDED("quick"));
}

static void a_write_in_place_that_runs_out_of_room_is_undone(void **state)
{
    static const char text[] = "[env]\nB = 1\n" HOSTS;
    struct error error;
    struct rlimit usual;
    free(write_scratch(state, "c.ini", text));
    assert_int_equal(link("c.ini", "hard.ini") | getrlimit(RLIMIT_FSIZE, &usual), 0);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){sizeof(text) + 4, usual.rlim_max});
    int result = write_edit("c.ini", NULL, &error);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_int_equal(result, -1);
    assert_contains(error.text, "File too large");
    assert_holds("hard.ini", text);
}

static void a_doubtful_edit_leaves_the_file_alone(void **state)
{
    struct error error;
    free(write_scratch(state, "c.ini", HOSTS));
    assert_int_equal(write_edit("c.ini", HOSTS "; mine\n", &error), -1);
    assert_contains(error.text, "c.ini changed");
    assert_holds("c.ini", HOSTS "; mine\n");

    struct buffer unread = {0};
    assert_int_equal(mkfifo("pipe", 0600), 0);
    assert_int_equal(env_edit_read(&(struct cluster){.path = (char[]){"pipe"}}, &unread, &error),
                     -1);
    assert_contains(error.text, "not a regular file");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_section_is_added_in_the_files_own_encoding),
        scratch_test(only_the_measured_run_changes),
        scratch_test(links_and_the_mode_stay),
        scratch_test(a_write_in_place_that_runs_out_of_room_is_undone),
        scratch_test(a_doubtful_edit_leaves_the_file_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
