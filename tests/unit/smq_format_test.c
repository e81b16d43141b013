/* What smq reads as a moment, and how it writes awkward text. */
#include "sqlsm/query/output.h"
#include "sqlsm/query/when.h"
#include "support/test.h"

#include <locale.h>
#include <string.h>

static const int64_t noon_ms = INT64_C(1740830400000); /* 2025-03-01T12:00Z */

static void assert_rendered(enum format format, const char *text, size_t size, const char *wanted)
{
    static const char *const columns[] = {"text", "n"};
    char *got = NULL;
    size_t got_size = 0;
    FILE *file = open_memstream(&got, &got_size);
    struct rows *out = output_new(file, format, false);

    rows_columns(out, columns, COUNT_OF(columns));
    rows_bytes(out, text, size);
    rows_integer(out, -1);
    output_close(out);
    fclose(file);
    assert_string_equal(got, wanted);
    free(got);
}

#define assert_as(format, text, wanted) assert_rendered(format, text, sizeof(text) - 1, wanted)

static void csv_fields_are_quoted_and_never_formulas(void **state)
{
    (void)state;
    assert_as(FORMAT_CSV, "plain", "plain,-1\n");
    assert_as(FORMAT_CSV, "", "\"\",-1\n");
    assert_as(FORMAT_CSV, "a,\"b\"\nc", "\"a,\"\"b\"\"\nc\",-1\n");
    assert_as(FORMAT_CSV, "=cmd|' /C calc'!A0", "'=cmd|' /C calc'!A0,-1\n");
    assert_as(FORMAT_CSV, " @SUM(1,2)", "\"' @SUM(1,2)\",-1\n");
    assert_as(FORMAT_CSV, "+1", "'+1,-1\n");
    assert_as(FORMAT_CSV, "\t=1\r\033[2J\xff", "\\x09=1\\x0d\\x1b[2J\\xff,-1\n");
}

static void json_strings_are_valid_whatever_their_bytes(void **state)
{
    (void)state;
    assert_as(FORMAT_JSON, "\"\\\n\033\0é",
              "[{\"text\":\"\\\"\\\\\\n\\u001b\\u0000é\",\"n\":-1}]\n");
    assert_as(FORMAT_JSON, "\xc3(\x9b", "[{\"text\":\"\\\\xc3(\\\\x9b\",\"n\":-1}]\n");
}

static void no_two_json_keys_are_alike(void **state)
{
    static const char *const columns[] = {"a", "a", "a:1", "a", "\xff", "\\xff"};
    char *got = NULL;
    size_t size = 0;
    FILE *file = open_memstream(&got, &size);
    struct rows *out = output_new(file, FORMAT_JSON, true);

    (void)state;
    rows_columns(out, columns, COUNT_OF(columns));
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        rows_integer(out, (int64_t)i);
    output_close(out);
    fclose(file);
    assert_string_equal(
        got, "[{\"a\":0,\"a:2\":1,\"a:1\":2,\"a:3\":3,\"\\\\xff\":4,\"\\\\xff:1\":5}]\n");
    free(got);
}

static void a_table_shows_controls_as_text(void **state)
{
    (void)state;
    assert_as(FORMAT_TABLE, "\033]0;x\a\n\0\xc2\x9b", "\\x1b]0;x\\x07\\x0a\\x00\\xc2\\x9b  -1\n");
}

static void a_table_aligns_wide_characters_and_numbers(void **state)
{
    static const char *const columns[] = {"name", "lid", "note"};
    char *got = NULL;
    size_t size = 0;
    FILE *file = open_memstream(&got, &size);
    struct rows *out = output_new(file, FORMAT_TABLE, true);

    (void)state;
    assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
    rows_columns(out, columns, COUNT_OF(columns));
    rows_text(out, "計算機");
    rows_integer(out, 7);
    rows_text(out, NULL);
    rows_columns(out, columns, COUNT_OF(columns));
    rows_text(out, "é");
    rows_integer(out, 1200);
    rows_text(out, "x");
    output_close(out);
    fclose(file);
    assert_string_equal(got, "name     lid  note\n"
                             "------  ----  ----\n"
                             "計算機     7\n"
                             "é       1200  x\n");
    free(got);
}

static void moments_are_read_as_people_type_them(void **state)
{
    static const struct {
        const char *text;
        int64_t before_noon_ms;
    } cases[] = {
        {"now", 0},
        {"2h ago", 7200000},
        {" 2 Hours AGO ", 7200000},
        {"1.5h", 5400000},
        {"1 day 30 min ago", 88200000},
        {"1h30m ago", 5400000},
        {"45s ago", 45000},
        {"1w ago", 604800000},
        {"yesterday", 86400000},
        {"@1740830399", 1000},
        {"2025-03-01", 43200000},
        {"2025-03-01 11:59", 60000},
        {"2025-03-01T11:59:59.75Z", 250},
        {"2025-03-01T11:59:59.999999 UTC", 1},
        {"2025-03-01T13:00:00+01:00", 0},
        {"2025-03-01 06:00 -0500", 3600000},
    };
    struct when when;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        if (!when_parse(cases[i].text, noon_ms, &when) || when.is_change)
            fail_msg("%s is no time", cases[i].text);
        assert_int_equal(noon_ms - when.value, cases[i].before_noon_ms);
    }
    assert_true(when_parse("2025", noon_ms, &when));
    assert_true(when.is_change);
    assert_int_equal(when.value, 2025);
}

static void what_is_no_moment_is_refused(void **state)
{
    static const char *const cases[] = {
        "",
        "ago",
        "2 ago",
        "2 months ago",
        "-2h",
        "2h hence",
        "1e99d",
        "2025-02-30",
        "2025-03-01T25:00",
        "25-03-01",
        "2025-03-01x",
        "99999999999999999999",
    };
    struct when when;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (when_parse(cases[i], noon_ms, &when))
            fail_msg("\"%s\" was taken for a moment", cases[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(csv_fields_are_quoted_and_never_formulas),
        cmocka_unit_test(json_strings_are_valid_whatever_their_bytes),
        cmocka_unit_test(no_two_json_keys_are_alike),
        cmocka_unit_test(a_table_shows_controls_as_text),
        cmocka_unit_test(a_table_aligns_wide_characters_and_numbers),
        cmocka_unit_test(moments_are_read_as_people_type_them),
        cmocka_unit_test(what_is_no_moment_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
