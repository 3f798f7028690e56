/* A file means the same however it was typed and saved. */
#include <ctype.h>
#include <iconv.h>
#include <stdlib.h>

#include "common/buffer.h"
#include "fixture.h"
#include "unit.h"

/* Two writers with one `content` seed write the same cluster; `style` decides how it looks. */
struct writer {
    struct buffer text;
    uint64_t content;
    uint64_t style;
    bool is_clean;
    const char *line_end;
};

#define PICK(writer, ...)                                                                          \
    ((const char *[]){                                                                             \
        __VA_ARGS__})[random_below(&(writer)->content, COUNT_OF(((const char *[]){__VA_ARGS__})))]

/* The first choice is the clean one. */
#define STYLE(writer, ...)                                                                         \
    ((const char *[]){__VA_ARGS__})[vary((writer), COUNT_OF(((const char *[]){__VA_ARGS__})))]

static uint64_t vary(struct writer *writer, uint64_t ways)
{
    return writer->is_clean ? 0 : random_below(&writer->style, ways);
}

static void put(struct writer *writer, const char *text)
{
    buffer_append_text(&writer->text, text);
}

static void put_space(struct writer *writer)
{
    put(writer, STYLE(writer, "", "", " ", "\t", "    ", "\u00a0", "\u200b"));
}

static void put_in_any_case(struct writer *writer, const char *name)
{
    for (; *name; name++)
        buffer_append_char(&writer->text, (char)(vary(writer, 2) ? toupper(*name) : *name));
}

static void end_line(struct writer *writer)
{
    put(writer, STYLE(writer, "", "", " ", " ; it's \"a\" = [b]", "\t# \u00e9 \U0001f680"));
    put(writer, writer->line_end);
    if (vary(writer, 4) == 1) {
        put_space(writer);
        put(writer, STYLE(writer, ";", "#"));
        /* Long enough that inih, left to itself, would find a key in the tail. */
        for (uint64_t count = vary(writer, 40); count; count--)
            put(writer, " slots = 3");
        put(writer, writer->line_end);
    }
    if (vary(writer, 4) == 1)
        put(writer, writer->line_end);
}

static void put_header(struct writer *writer, const char *kind, const char *label)
{
    put_space(writer);
    put(writer, "[");
    put_space(writer);
    put_in_any_case(writer, kind);
    put(writer, *label ? " " : "");
    put_space(writer);
    put(writer, label);
    put(writer, "]");
    end_line(writer);
}

static void put_equals(struct writer *writer)
{
    put_space(writer);
    put(writer, "=");
    put_space(writer);
}

static void put_value(struct writer *writer, const char *value)
{
    const char *quote = STYLE(writer, "", "\"", "'");
    put_equals(writer);
    buffer_printf(&writer->text, "%s%s%s", quote, value, quote);
    end_line(writer);
}

static void put_key(struct writer *writer, const char *key, const char *value)
{
    put_space(writer);
    put_in_any_case(writer, key);
    put_value(writer, value);
}

static void maybe_put_key(struct writer *writer, const char *key, const char *value)
{
    if (random_below(&writer->content, 3))
        put_key(writer, key, value);
}

static void put_hosts(struct writer *writer, int first)
{
    static const char *const forms[][2] = {
        {"gpu", ""},      {"r", "-n[08-11]"},    {"alice@edge", ":2222"},
        {"fd00::1:", ""}, {"[fd00::", "]:2200"}, {"192.0.2.", ""},
    };
    put_space(writer);
    put_in_any_case(writer, "hosts");
    put_equals(writer);
    for (int count = 1 + (int)random_below(&writer->content, 30); count; count--) {
        const char *const *form = forms[random_below(&writer->content, COUNT_OF(forms))];
        if (vary(writer, 4) == 1) {
            end_line(writer);
            put(writer, STYLE(writer, " ", "\t", "\u00a0"));
        }
        buffer_printf(&writer->text, "%s%d%s", form[0], first + count, form[1]);
        put(writer, count > 1 ? STYLE(writer, ",", ", ", " ", " , ") : STYLE(writer, "", ","));
    }
    end_line(writer);
}

static void put_variables(struct writer *writer, const char *target)
{
    put_header(writer, "env", target);
    for (int count = (int)random_below(&writer->content, 4); count; count--) {
        put_space(writer);
        put(writer, STYLE(writer, "", "export ", "export\t"));
        buffer_printf(&writer->text, "Name_%d", count);
        put_value(writer, PICK(writer, "WARN", "=mlx5_1:1,mlx5_2:1", "/a b:$PATH", "a;b#c", "",
                               "\u00fc\u96c6\U0001f680", "[x]"));
    }
}

static void put_cluster(struct writer *writer)
{
    put_header(writer, "cluster", "");
    put_hosts(writer, 0);
    maybe_put_key(writer, "user", PICK(writer, "ubuntu", "Root"));
    maybe_put_key(writer, "prefix", PICK(writer, "~/my tools", "/opt/x"));
    put_header(writer, "ssh", "");
    maybe_put_key(writer, "port", PICK(writer, "22", "2022"));
    maybe_put_key(writer, "jump", PICK(writer, "admin@bastion:22", "[fd00::1]:22"));
    put_header(writer, "group", "rack");
    maybe_put_key(writer, "slots", PICK(writer, "1", "8"));
    put_hosts(writer, 100);
    put_variables(writer, "rack");
    put_variables(writer, "");
    put_header(writer, "mpi", "");
    maybe_put_key(writer, "args", "--bind-to socket");
    put_header(writer, "artifact", "tests");
    put_key(writer, "source", PICK(writer, "/my files/a.tar", "build"));
    put_header(writer, "run", "a-name-that-is-longer-than-inih-allows-a-section-to-have");
    maybe_put_key(writer, "max_bytes", STYLE(writer, "1G", "1g", "1024 MiB", "1GB"));
    maybe_put_key(writer, "timeout", STYLE(writer, "120s", "2m", "120", "2 MIN"));
    maybe_put_key(writer, "check", STYLE(writer, "no", "False", "0", "OFF"));
    put_variables(writer, "run a-name-that-is-longer-than-inih-allows-a-section-to-have");
}

static struct cluster *parse_as(const char *encoding, const struct buffer *text)
{
    size_t capacity = 2 * text->size;
    char *bytes = xcalloc(capacity + 1, 1);
    char *input = text->data;
    char *output = bytes;
    size_t input_left = text->size;
    iconv_t converter = iconv_open(encoding, "UTF-8");
    assert_int_equal(iconv(converter, &input, &input_left, &output, &capacity), 0);
    iconv_close(converter);
    struct cluster *cluster = parse_bytes(bytes, (size_t)(output - bytes));
    free(bytes);
    return cluster;
}

static char *write_and_describe(uint64_t seed, bool is_clean)
{
    struct writer writer = {.content = seed, .style = ~seed, .is_clean = is_clean};
    writer.line_end = STYLE(&writer, "\n", "\r\n", "\r");
    put(&writer, STYLE(&writer, "", "\ufeff"));
    put_cluster(&writer);
    if (vary(&writer, 2))
        buffer_truncate(&writer.text, writer.text.size - strlen(writer.line_end));
    struct cluster *cluster =
        parse_as(STYLE(&writer, "UTF-8", "UTF-16LE", "UTF-16BE"), &writer.text);
    char *description = describe(cluster);
    cluster_destroy(cluster);
    buffer_release(&writer.text);
    return description;
}

static void respelt_files_mean_the_same(UNUSED void **state)
{
    for (uint64_t seed = 0; seed < 500; seed++) {
        char *clean = write_and_describe(seed, true);
        assert_and_free(write_and_describe(seed, false), clean);
        free(clean);
    }
}

static void every_line_end_counts_once(UNUSED void **state)
{
    assert_refused("[cluster]\r\n\r\nhosts = a\r\rslots = x\n", 5, "slots");
}

static void comments_may_be_in_any_encoding(UNUSED void **state)
{
    struct cluster *cluster = parse("; \xbc\xaf\xc8\xba\n[cluster];x\nhosts = a ; caf\xe9\n\x1a");
    assert_string_equal(cluster->hosts[0].name, "a");
    cluster_destroy(cluster);
}

static void half_a_surrogate_pair_is_refused(UNUSED void **state)
{
    static const char bytes[] = "\xff\xfe;\0\n\0a\0\x3d\xd8\n";
    struct error error;
    assert_null(cluster_parse("test.ini", bytes, sizeof(bytes), &error));
    assert_contains(error.text, "test.ini:2: this line is not valid UTF-16");
}

static void long_values_stay_whole(UNUSED void **state)
{
    char *assignment = xformat("A=%0131069d", 7);
    char *text = xformat("[cluster]\nhosts = a\n[env]\n%s\n", assignment);
    struct cluster *cluster = parse(text);
    assert_and_free(describe_variables(cluster, 0, NULL), assignment);
    cluster_destroy(cluster);
    free(text);
    free(assignment);
}

/* inih's buffer ends somewhere in these lines. */
static void values_stay_whole_at_every_length(UNUSED void **state)
{
    for (int size = 170; size < 210; size++) {
        AUTO_FREE char *text =
            xformat("[cluster]\nhosts = a\n  %0*dx  b ; c\n[env]\nA =%*s\"x \t; y\" ; z", size, 1,
                    size, "");
        struct cluster *cluster = parse(text);
        assert_int_equal(cluster->host_count, 3);
        assert_int_equal(strlen(cluster->hosts[1].name), size + 1);
        assert_and_free(describe_variables(cluster, 0, NULL), "A=x \t; y");
        cluster_destroy(cluster);
    }
    AUTO_FREE char *text = xformat("[cluster]\nhosts = a\n[env]\nA%0200d = 1\nB = 2", 1);
    assert_refused(text, 4, "the key is too long");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(respelt_files_mean_the_same),
        cmocka_unit_test(every_line_end_counts_once),
        cmocka_unit_test(comments_may_be_in_any_encoding),
        cmocka_unit_test(half_a_surrogate_pair_is_refused),
        cmocka_unit_test(long_values_stay_whole),
        cmocka_unit_test(values_stay_whole_at_every_length),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
