#include <errno.h>
#include <stdlib.h>

#include "common/error.h"
#include "common/template.h"
#include "common/text.h"
#include "common/units.h"
#include "groups.h"
#include "unit.h"

static void numbers_are_whole_decimal_and_bounded(UNUSED void **state)
{
    static const char *const refused[] = {"", "-1", "+1", " 1", "1 ", "0x1", "1.0", "256"};
    uint64_t number = 7;
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_false(text_to_number(refused[i], 255, &number));
    assert_false(text_to_number("5", 4, &number));
    assert_false(text_to_number("18446744073709551616", UINT64_MAX, &number));
    assert_int_equal(number, 7);
    assert_true(text_to_number("0255", 255, &number) && number == 255);
    assert_true(text_to_number("18446744073709551615", UINT64_MAX, &number));
    assert_int_equal(number, UINT64_MAX);
}

static void splitting_and_trimming_drop_what_is_empty(UNUSED void **state)
{
    struct string_list pieces = {0};
    text_split(",b, ,a c,", ", ", &pieces);
    string_list_sort(&pieces);
    assert_null(pieces.items[pieces.count]);
    char *joined = string_list_join(&pieces, "|");
    assert_string_equal(joined, "a|b|c");
    assert_string_equal(text_trim((char[]){"\t a b \n"}), "a b");
    assert_string_equal(text_trim((char[]){"  "}), "");
    free(joined);
    string_list_release(&pieces);
}

static void a_template_has_references_and_text(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"", ""},
        {"$A/${B_1}c", "<A>/<B_1>c"},
        {"$$A$$$A", "$A$<A>"},
        {"$1 $ ${} ${1} ${A ${A:-x} $(a) $", "$1 $ ${} ${1} ${A ${A:-x} $(a) $"},
        {"\\$A '$A'", "\\<A> '<A>'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer shown = {0};
        struct template_piece piece;
        for (const char *cursor = cases[i][0]; template_next(&cursor, &piece);)
            buffer_printf(&shown, piece.is_reference ? "<%.*s>" : "%.*s", (int)piece.size,
                          piece.start);
        assert_string_equal(buffer_text(&shown), cases[i][1]);
        buffer_release(&shown);
    }
}

static void a_capped_buffer_keeps_what_fits(UNUSED void **state)
{
    struct buffer buffer = {0};
    assert_true(buffer_append_capped(&buffer, "abc", 3, 3));
    assert_false(buffer_append_capped(&buffer, "def", 3, 5));
    assert_false(buffer_append_capped(&buffer, "g", 1, 2));
    assert_string_equal(buffer.data, "abcde");
    buffer_consume(&buffer, 2);
    buffer_truncate(&buffer, 2);
    assert_string_equal(buffer.data, "cd");
    buffer_release(&buffer);
}

static void long_output_keeps_its_ends_whatever_its_pieces(UNUSED void **state)
{
    static const char text[] = "abcdefghijklmnopqrstuvwxyz0123";
    for (size_t piece = 1; piece <= strlen(text); piece++) {
        AUTO(buffer) buffer = {0};
        size_t dropped = 0;
        for (size_t at = 0; at < strlen(text); at += piece)
            dropped +=
                buffer_append_keeping_ends(&buffer, text + at, strnlen(text + at, piece), 16, "..");
        assert_string_equal(buffer_text(&buffer), "abcdef..yz0123");
        assert_int_equal(dropped, 16);
    }
}

static void an_error_may_quote_itself_and_keeps_errno(UNUSED void **state)
{
    struct error error;
    errno = ENOENT;
    assert_int_equal(error_errno(&error, "cannot read %s", "x"), -1);
    assert_int_equal(error_set(&error, "%s; try again", error.text), -1);
    assert_int_equal(errno, ENOENT);
    assert_string_equal(error.text, "cannot read x: No such file or directory; try again");
}

static void sizes_are_shown_in_binary_units(UNUSED void **state)
{
    static const struct {
        uint64_t bytes;
        const char *text;
    } cases[] = {{0, "0 B"},
                 {1023, "1023 B"},
                 {1536, "1.5 KiB"},
                 {64 << 20, "64 MiB"},
                 {(200 << 20) + 1, "200 MiB"},
                 {UINT64_MAX, "16777216 TiB"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct size_text size = size_to_text(cases[i].bytes);
        assert_string_equal(size.text, cases[i].text);
    }
}

int test_text(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_whole_decimal_and_bounded),
        cmocka_unit_test(splitting_and_trimming_drop_what_is_empty),
        cmocka_unit_test(a_template_has_references_and_text),
        cmocka_unit_test(a_capped_buffer_keeps_what_fits),
        cmocka_unit_test(long_output_keeps_its_ends_whatever_its_pieces),
        cmocka_unit_test(an_error_may_quote_itself_and_keeps_errno),
        cmocka_unit_test(sizes_are_shown_in_binary_units),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
