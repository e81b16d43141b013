#include "sqlsm/base/hostlist.h"
#include "sqlsm/base/text.h"
#include "support/test.h"

#include <string.h>

static void lists_expand_as_slurms_do(void **state)
{
    static const char *const cases[][2] = {
        {"login", "login "},
        {"n[1-3,7],login", "n1 n2 n3 n7 login "},
        {"n[08-11]", "n08 n09 n10 n11 "},
        {"n[9-10,007]", "n9 n10 n007 "},
        {"r[1-2]n[0-1]-ib", "r1n0-ib r1n1-ib r2n0-ib r2n1-ib "},
        {" a b,,c\r\nd[1, 2]\t", "a b c d1 d2 "},
        {"[1-2],a,a", "1 2 a a "},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct hostlist list = {0};
        char joined[80] = "";

        assert_null(hostlist_expand(cases[i][0], &list));
        for_each_item (name, &list.names)
            text_append(joined, sizeof(joined), "%s ", *name);
        assert_string_equal(joined, cases[i][1]);
        hostlist_free(&list);
    }
}

static void assert_refused(const char *text, const char *why)
{
    struct hostlist list = {0};
    const char *fault = hostlist_expand(text, &list);

    assert_true(fault && strstr(fault, why));
    assert_int_equal(list.names.n, 0);
    hostlist_free(&list);
}

static void a_bad_list_is_refused_whole(void **state)
{
    static const char *const cases[][2] = {
        {"", "empty"},
        {" , ", "empty"},
        {"a,n[1-3", "no ]"},
        {"n1-3]", "no ["},
        {"n[1]]", "no ["},
        {"n[]", "hold numbers"},
        {"n[1,]", "hold numbers"},
        {"n[1-]", "hold numbers"},
        {"n[-1]", "hold numbers"},
        {"n[a-c]", "hold numbers"},
        {"n[1[2]]", "hold numbers"},
        {"n[1-99999999999999999999]", "hold numbers"},
        {"n[1,5-3]", "backwards"},
        {"n[0-65536]", "more than"},
        {"n[1-999999999][1-999999999]", "more than"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(cases[i][0], cases[i][1]);
}

static void a_name_has_a_longest_length(void **state)
{
    char *fits = xasprintf("%0*d[10]", HOSTLIST_LONGEST_NAME - 2, 0);
    char *over = xasprintf("%0*d[100]", HOSTLIST_LONGEST_NAME - 2, 0);
    struct hostlist list = {0};

    (void)state;
    assert_null(hostlist_expand(fits, &list));
    assert_int_equal(strlen(list.names.items[0]), HOSTLIST_LONGEST_NAME);
    assert_refused(over, "longer");
    hostlist_free(&list);
    free(fits);
    free(over);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(lists_expand_as_slurms_do),
                                       cmocka_unit_test(a_bad_list_is_refused_whole),
                                       cmocka_unit_test(a_name_has_a_longest_length)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
