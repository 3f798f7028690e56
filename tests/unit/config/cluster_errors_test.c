/* A wrong file is refused with its line, the cause and a fix. */
#include <stdlib.h>

#include "common/buffer.h"
#include "fixture.h"
#include "unit.h"

/* Two lines each. */
#define HOSTS "[cluster]\nhosts = gpu[1-3]\n"
#define LAB "[lab]\nhosts = 2\n"

static void suggests_the_nearest_name(UNUSED void **state)
{
    assert_refused("[clutser]", 1, "did you mean [cluster]?");
    assert_refused(HOSTS "[environment]", 3, "did you mean [env]?");
    assert_refused("[cluster]\nhost = a", 2, "did you mean \"hosts\"?");
    assert_refused(HOSTS "[run]\niters = 1", 4, "did you mean \"iterations\"?");
    assert_refused(HOSTS "[run]\nmax-bytes = 1", 4, "did you mean \"max_bytes\"?");
    assert_refused(HOSTS "[run]\ncollective = allreduce", 4, "did you mean \"all_reduce\"?");
    assert_refused(HOSTS "[run]\ndatatype = bf16", 4, "did you mean \"bfloat16\"?");
    assert_refused(HOSTS "[ssh]\nhost_keys = accept", 4, "did you mean \"accept-new\"?");
    assert_refused(HOSTS "[mpi]\nhome = controler", 4, "did you mean \"controller\"?");
    assert_refused(HOSTS "[env gpu02]", 3, "did you mean \"gpu2\"?");
    assert_refused(HOSTS "[run big]\n[env run bgi]", 4, "did you mean \"big\"?");
    assert_refused(HOSTS "[artifact tests]\nsource = x\n[run]\nprogram = test/a", 6,
                   "did you mean \"tests\"?");
}

static void knows_the_usual_synonyms(UNUSED void **state)
{
    assert_refused(HOSTS "[run]\ndatatype = FP16", 4, "did you mean \"half\"?");
    assert_refused(HOSTS "[run]\ndatatype = float64", 4, "did you mean \"double\"?");
    assert_refused(HOSTS "[artifact a]\npath = x", 4, "did you mean \"source\"?");
    assert_refused(HOSTS "[mpi]\npath = x", 4, "did you mean \"home\"?");
    assert_refused(HOSTS "gpus = 8", 3, "did you mean \"slots\"?");
    assert_refused(HOSTS "[run]\ngpus = 8", 4, "did you mean \"gpus_per_rank\"?");
}

static void lists_the_names_where_none_is_close(UNUSED void **state)
{
    assert_refused("[settings]", 1, "choose from cluster, ssh, lab,");
    assert_refused(LAB "colour = red", 3, "choose from hosts, rate");
    assert_refused(HOSTS "[run]\ndatatype = int16", 4, "choose from int8, uint8,");
    assert_refused(HOSTS "[env gpu7]", 3, "the hosts are \"gpu[1-3]\"");
    struct buffer text = {0};
    buffer_append_text(&text, HOSTS "[env run other]\n");
    for (int i = 0; i < 200; i++)
        buffer_printf(&text, "[run r%d]\n", i);
    assert_refused(buffer_text(&text), 3, ", ...");
    buffer_release(&text);
}

static void says_where_a_key_belongs(UNUSED void **state)
{
    assert_refused(HOSTS "[run]\nNCCL_DEBUG = INFO", 4,
                   "[run]; a variable belongs in [env run NAME]");
    assert_refused(HOSTS "[group g]\nenv = A=1", 4, "a variable belongs in [env GROUP]");
    assert_refused(HOSTS "port = 22", 3, "belongs in [ssh] or [group NAME]");
    assert_refused(HOSTS "NCCL_DEBUG = INFO", 3, "belongs in [env]");
    assert_refused(HOSTS "export A=1", 3, "belongs in [env]");
    assert_refused("hosts = a", 1, "put [cluster] above it");
    assert_refused(HOSTS "[env]\nCUDA_VISIBLE_DEVICES = ${LOCAL_RANK}", 4, "for a whole host");
    assert_refused(HOSTS "[run big]\n[env big]", 4, "write [env run big]");
    assert_refused(HOSTS "[run]\n[env run]", 4, "write [env run default]");
}

static void refuses_bad_syntax(UNUSED void **state)
{
    assert_refused("", 1, "empty");
    assert_refused("; only this\n\n", 1, "empty");
    assert_refused("\n[cluster]\nuser = a", 2, "no hosts");
    assert_refused("[cluster]\nhosts = ,", 2, "list is empty");
    assert_refused("[cluster", 1, "closing");
    assert_refused("[cluster] hosts = a", 1, "line of its own");
    assert_refused("[cluster a]", 1, "takes no name");
    assert_refused(HOSTS "[group]", 3, "needs a name");
    assert_refused(HOSTS "gpu4", 3, "indent");
    assert_refused(HOSTS "  user ubuntu", 3, "lacks its \"=\"");
    assert_refused(HOSTS "user = a\n  gpu4", 4, "expected \"key = value\"");
    assert_refused(HOSTS "\n  ; note\n  gpu[5-4]", 5, "backwards");
    assert_refused(HOSTS "user =", 3, "no value");
    assert_refused(HOSTS "[env]\n1A = b", 4, "not a variable's name");
    assert_refused(HOSTS "[env]\nexport A=1 B=2", 4, "several variables");
    assert_refused(HOSTS "[env]\nA = \u201cINFO\u201d", 4, "typographic");
    assert_refused(HOSTS "[env]\nA = caf\xe9", 4, "UTF-8");
    assert_refused(HOSTS "[env]\nA = \x1b[0m", 4, "control character");
    assert_refused(HOSTS "[mpi]\nargs = -x 'a", 4, "never closed");
    assert_refused(HOSTS "[mpi]\nargs = -x \\", 4, "backslash");
}

static void refuses_repeats(UNUSED void **state)
{
    assert_refused(HOSTS "HOSTS = b", 3, "repeated from line 2");
    assert_refused(HOSTS "[ssh]\n[cluster]\nhosts = b", 5, "repeated from line 2");
    assert_refused(HOSTS "[env]\nA = 1\nexport A=2", 5, "repeated from line 4");
    assert_refused(HOSTS "[run a]\n[RUN A]", 4, "repeated from line 3");
    assert_refused(HOSTS "  root@GPU2", 3, "twice");
    assert_refused(HOSTS "  gpu2:22", 3, "twice");
    assert_refused(HOSTS "[run]\nhosts = gpu1 gpu1", 4, "twice");
    assert_refused("[cluster]\nhosts = a, a:7\n[group g]\nhosts = a\nport = 7", 2, "twice");
    assert_refused("[cluster]\nhosts = x@a\n[group g]\nhosts = y@a", 4, "one user");
    assert_refused("[group g]\nhosts = a\nport = 1\n[group h]\nhosts = a\nport = 2", 6,
                   "ADDRESS:PORT");
}

static void refuses_ambiguous_names(UNUSED void **state)
{
    assert_refused(HOSTS "[group gpu1]\nhosts = gpu2\n[env gpu1]", 5, "both a group and a host");
    assert_refused("[cluster]\nhosts = a:[1-2]\n[env a]", 3, "add the port");
    assert_refused("[cluster]\nhosts = a:[1-2]\n[group g]\nhosts = a", 4, "add the port");
    assert_refused(HOSTS "[artifact auto]\nsource = a", 3, "another name");
    assert_refused(HOSTS "[group 1]", 3, "looks like an address");
}

static void refuses_unsafe_names(UNUSED void **state)
{
    assert_refused(HOSTS "user = -l", 3, "option");
    assert_refused(HOSTS "user = a b", 3, "not a valid user name");
    assert_refused(HOSTS "name = ..", 3, "starts with");
    assert_refused(HOSTS "interface = eth0;ls", 3, "not a valid interface name");
    assert_refused(HOSTS "[ssh]\njump = edge,-v", 4, "option");
    assert_refused(HOSTS "[group -g]", 3, "option");
    assert_refused(HOSTS "[run a/b]", 3, "not a valid run name");
    assert_refused(HOSTS "[artifact .git]", 3, "starts with");
    assert_refused(HOSTS "[run]\nprogram = a/../../b", 4, "ARTIFACT/FILE");
    static const char *const prefixes[] = {"/",       "//.",    "~",   "~/",   ".",       "..",
                                           "/a/../b", "~bob/a", "a:b", "a\tb", "/a/$USER"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        char *text = xformat(HOSTS "prefix = %s", prefixes[i]);
        assert_refused(text, 3, "prefix cannot be");
        free(text);
    }
}

static void refuses_bad_values(UNUSED void **state)
{
    assert_refused(HOSTS "slots = 0", 3, "from 1 to 4096");
    assert_refused(HOSTS "profile = maybe", 3, "yes or no");
    assert_refused(HOSTS "interface = 10.0.0.5", 3, "subnet");
    assert_refused(HOSTS "interface = 10.0.0.0/33", 3, "subnet");
    assert_refused(HOSTS "[ssh]\nport = 65536", 4, "from 1 to 65535");
    assert_refused(HOSTS "[ssh]\ntimeout = 0", 4, "such as 30s");
    assert_refused(HOSTS "[ssh]\ntimeout = nan", 4, "such as 30s");
    assert_refused(HOSTS "[run]\nmin_bytes = 0.3K", 4, "whole number of bytes");
    assert_refused(HOSTS "[run]\nmax_bytes = 99999999999T", 4, "to 1T");
    assert_refused(HOSTS "[run]\nmin_bytes = 2M\nmax_bytes = 1M", 5, "less than min_bytes");
    assert_refused(HOSTS "[run]\nfactor = 1", 4, "from 2");
    assert_refused(HOSTS "[run]\nmin_busbw = 100 Gb/s", 4, "GB/s");
    assert_refused(HOSTS "[run]\nmin_busbw = 1,5", 4, "GB/s");
    assert_refused(HOSTS "[run]\nprogram = /bin/perf -b 8", 4, "move them");
    assert_refused(HOSTS "[group g]\nslots = 1", 3, "no hosts");
    assert_refused(HOSTS "[artifact a]", 3, "no source");
    assert_refused(LAB "rate = 200", 3, "200mbit");
}

static void refuses_keys_that_would_be_ignored(UNUSED void **state)
{
    assert_refused(HOSTS "[run]\nprogram = /bin/perf\nmax_bytes = 1G", 5, "no effect with");
    assert_refused(HOSTS "[run]\nprogram = /bin/perf\nargs = -t 8 -g", 5, "take a number");
    assert_refused(HOSTS "[run]\nprogram = /p\ngpus_per_rank = 2\nargs = -g 1 -g2 --nthr=4", 5,
                   "make it 8");
    assert_refused(HOSTS "[run]\nargs = -b 8", 4, "no effect without");
    assert_refused(HOSTS "[artifact a]\nsource = a\nbuild_host = gpu1", 5, "no effect without");
    assert_refused(HOSTS "[group g]\nhosts = a\nrate = 1gbit", 5, "[lab]");
    assert_refused(HOSTS LAB, 2, "cannot be combined");
    assert_refused(LAB "[ssh]\npassword_env = A", 4, "does not apply");
    assert_refused(LAB "[group g]\nhosts = lab1\nuser = a", 5, "does not apply");
    assert_refused(LAB "[group g]\nhosts = lab1:22", 4, "write lab1");
    assert_refused(LAB "[group g]\nhosts = lab3", 4, "no host or group");
    assert_refused("[lab]", 1, "no hosts");
}

static void assert_repetition_refused(const char *start, const char *piece, int count, int line,
                                      const char *part)
{
    struct buffer text = {0};
    buffer_append_text(&text, start);
    for (int i = 0; i < count; i++)
        buffer_append_text(&text, piece);
    assert_refused(buffer_text(&text), line, part);
    buffer_release(&text);
}

static void refuses_past_the_limits(UNUSED void **state)
{
    assert_refused("[lab]\nhosts = 251", 2, "from 1 to 250");
    assert_refused("[cluster]\nhosts = n[1-65536]\n[group g]\nhosts = m", 4, "limit is 65536");
    assert_repetition_refused(HOSTS, "[env]\n", 10001, 10003, "limit is 10000");
    assert_repetition_refused("[group g]\nhosts = n[1-1024]\n", "[env g]\n", 1024, 1026, "in all");
    assert_repetition_refused(HOSTS "[env]\nA = ", "x", 131070, 4, "limit is 131071");
    assert_repetition_refused(HOSTS "  ", "x", 241, 3, "limit is 240");
    assert_repetition_refused(HOSTS "prefix = ", "x", 1025, 3, "limit is 1024");
    assert_repetition_refused(HOSTS, "\u00e9x=", 5000, 3, "choose from name,");
}

static void never_repeats_a_password(UNUSED void **state)
{
    static const char *const texts[] = {
        HOSTS "[ssh]\npassword_env = hunter2!",
        HOSTS "[ssh]\npassword = hunter2",
        HOSTS "[ssh]\npassword hunter2",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct error error;
        assert_null(cluster_parse("test.ini", texts[i], strlen(texts[i]), &error));
        assert_null(strstr(error.text, "hunter2"));
    }
}

static void refuses_what_is_no_text_file(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {SOURCE_DIR "/configs", "is a directory"},
        {SOURCE_DIR "/configs/missing.ini", "No such file"},
        {"/dev/null", "empty"},
        {"/dev/zero", "too large"},
    };
    struct error error;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_null(cluster_load(cases[i][0], &error));
        assert_contains(error.text, cases[i][0]);
        assert_contains(error.text, cases[i][1]);
    }
    static const char program[] = "\177ELF\2\1\1\0\0\0\0\0\0\0\0";
    assert_null(cluster_parse("a.out", program, sizeof(program), &error));
    assert_contains(error.text, "a.out:1: this is binary data");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(suggests_the_nearest_name),
        cmocka_unit_test(knows_the_usual_synonyms),
        cmocka_unit_test(lists_the_names_where_none_is_close),
        cmocka_unit_test(says_where_a_key_belongs),
        cmocka_unit_test(refuses_bad_syntax),
        cmocka_unit_test(refuses_repeats),
        cmocka_unit_test(refuses_ambiguous_names),
        cmocka_unit_test(refuses_unsafe_names),
        cmocka_unit_test(refuses_bad_values),
        cmocka_unit_test(refuses_keys_that_would_be_ignored),
        cmocka_unit_test(refuses_past_the_limits),
        cmocka_unit_test(never_repeats_a_password),
        cmocka_unit_test(refuses_what_is_no_text_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
