#include "../../src/config/csv.h"
#include "sqlsm/base/text.h"
#include "support/test.h"

/* Each cell in brackets, and each row's last line after it. */
static const char *cells_of(const char *text, char separator)
{
    static char shown[256];
    struct csv csv = {.next = text, .separator = separator, .line = 1};

    shown[0] = '\0';
    do {
        char *cell = csv_cell(&csv);

        if (!cell)
            return "unclosed";
        text_append(shown, sizeof(shown), "[%s]", cell);
        if (csv.row_ended)
            text_append(shown, sizeof(shown), "%u", csv.line);
        free(cell);
    } while (*csv.next || !csv.row_ended);
    return shown;
}

static void rows_end_in_any_way(void **state)
{
    (void)state;
    assert_string_equal(cells_of("a,b\r\nc,\r\rd;e\nf,", ','), "[a][b]1[c][]2[]3[d;e]4[f][]5");
    assert_string_equal(cells_of("a\t\t b,c", '\t'), "[a][][b,c]1");
}

static void quotes_hold_separators_quotes_and_lines(void **state)
{
    (void)state;
    assert_string_equal(cells_of("\"a,b\", \"3\"\" \"\"\" ,\"\"", ','), "[a,b][3\" \"][]1");
    assert_string_equal(cells_of("\"a\r\nb\",c\nd", ','), "[a\nb][c]2[d]3");
    assert_string_equal(cells_of("19\" rack,\"row \"A\" left\"", ','),
                        "[19\" rack][row \"A\" left]1");
    assert_string_equal(cells_of("a,\"b\nc,d\n", ','), "unclosed");
    assert_string_equal(cells_of("\"b\"\"", ','), "unclosed");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_end_in_any_way),
        cmocka_unit_test(quotes_hold_separators_quotes_and_lines),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
