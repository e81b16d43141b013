#include "sqlsm/base/naming.h"
#include "support/test.h"

struct search {
    uint64_t key;
    bool found;
};

static void compare_key(void *context, uint64_t key)
{
    struct search *search = context;

    search->found |= key == search->key;
}

static void a_name_matches_in_full_or_by_its_host(void **state)
{
    static const struct {
        const char *typed, *name;
        enum name_match match;
    } cases[] = {
        {"MF0;sw1:MQM9700/U1", "MF0;sw1:MQM9700/U1", NAME_EXACT},
        {"NODE17 hca-1", "node17 HCA-1", NAME_WHOLE},
        {"Node17", "node17 HCA-1", NAME_HOST},
        {"node17.example.org", "node17.example.org mlx5_0", NAME_HOST},
        {"SW1", "MF0;sw1:MQM9700/U1", NAME_HOST},
        {"node17", "node17.example.org mlx5_0", NAME_SHORT_HOST},
        {"sw1", "MF0;sw1.example.org:MQM9700/U1", NAME_SHORT_HOST},
        {"core:l07", "MF0;core:CS7500/L07/U1", NAME_WHOLE},
        {"core:U2", "MF0;core:Q3400/U2", NAME_WHOLE},
        {"core:L07", "MF0;core:CS7500/L07/U2", NAME_UNLIKE},
        {"node1", "node17 HCA-1", NAME_UNLIKE},
        {"sw1", "MF0;sw10:MQM9700/U1", NAME_UNLIKE},
        {"", " a", NAME_UNLIKE},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct search search = {.key = naming_key(cases[i].typed)};

        assert_int_equal(naming_match(cases[i].typed, cases[i].name), cases[i].match);
        naming_visit_keys(cases[i].name, compare_key, &search);
        assert_int_equal(search.found, cases[i].match != NAME_UNLIKE);
    }
}

static void a_guid_is_read_as_the_tools_show_it(void **state)
{
    static const char *const forms[] = {"0x2c90300a1b2c3", "0X0002C90300A1B2C3", "0002C90300A1B2C3",
                                        "0002:c903:00a1:b2c3", "S-0002c90300a1b2c3"};
    static const char *const others[] = {"", "0x", "beef", "S-top", "0x10002c90300a1b2c3"};
    uint64_t guid;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        assert_true(naming_parse_guid(forms[i], &guid));
        assert_int_equal(guid, 0x2c90300a1b2c3);
    }
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_false(naming_parse_guid(others[i], &guid));
}

static void adapters_of_one_host_are_siblings(void **state)
{
    (void)state;
    assert_true(naming_are_siblings("node17 mlx5_0", "NODE17 HCA-2"));
    assert_true(naming_are_siblings("node17.example.org mlx5_0", "node17 mlx5_1"));
    assert_false(naming_are_siblings("node17.a.org mlx5_0", "node17.b.org mlx5_1"));
    assert_false(naming_are_siblings("node1 mlx5_0", "node17 mlx5_1"));
    assert_false(naming_are_siblings("localhost HCA-1", "localhost hca-1"));
    assert_false(naming_are_siblings(" a", " b"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(adapters_of_one_host_are_siblings),
        cmocka_unit_test(a_name_matches_in_full_or_by_its_host),
        cmocka_unit_test(a_guid_is_read_as_the_tools_show_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
