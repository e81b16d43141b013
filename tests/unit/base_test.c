#include "support/test.h"

#include "sqlsm/base/cow.h"
#include "sqlsm/base/ib.h"
#include "sqlsm/base/text.h"

#include <string.h>

static void fields_land_on_their_bits_and_spare_their_neighbours(void **state)
{
    uint8_t info[IB_SMP_DATA_SIZE];

    (void)state;
    memset(info, 0xff, sizeof(info));
    ib_put(info, PI_STATE, IB_INIT);
    ib_put(info, PI_LID, 0x1234);
    ib_put(info, PI_CLIENT_REREGISTER, 0);
    ib_put(info, PI_M_KEY, 0x8000000000000001);
    assert_int_equal(info[32], 0xf2);
    assert_memory_equal(info + 15, "\xff\x12\x34\xff", 4);
    assert_int_equal(info[51], 0x7f);
    assert_int_equal(ib_get(info, PI_M_KEY), 0x8000000000000001);
    assert_int_equal(ib_get(info, PI_STATE), IB_INIT);
}

static void a_speed_counts_only_if_the_masks_allow_it(void **state)
{
    uint8_t info[IB_SMP_DATA_SIZE] = {[31] = 2, [35] = 0x40, [56] = 0x20, [62] = 0x80};

    (void)state;
    assert_int_equal(ib_link_rate(info, info).mbps, 40000);
    ib_put(info, PI_CAP_MASK, IB_CAP_EXTENDED_SPEEDS | IB_CAP_MASK2);
    assert_string_equal(ib_link_rate(info, info).speed, "NDR");
    ib_put(info, PI_CAP_MASK2, IB_CAP2_EXTENDED_SPEEDS2);
    assert_int_equal(ib_link_rate(info, info).mbps, 800000);
    info[31] = 16;
    assert_int_equal(ib_rate_code(ib_link_rate(info, info).mbps), 21);
}

static void escapes_and_broken_utf8_become_plain_text(void **state)
{
    char out[64];

    (void)state;
    text_printable(out, sizeof(out), "a\x1b[2J\xc3\xa9\xc2\x9b\xff\xe2\x82", 64);
    assert_string_equal(out, "a\\x1b[2J\xc3\xa9\\xc2\\x9b\\xff\\xe2\\x82");
    text_printable(out, 4, "ab\xc3\xa9", 4);
    assert_string_equal(out, "ab");
}

static void count_difference(void *context, const struct cow_entry *old,
                             const struct cow_entry *new)
{
    assert_true(!old || !new || old->value != new->value);
    ++*(size_t *)context;
}

static void an_old_map_keeps_its_entries_and_differs_by_what_was_edited(void **state)
{
    enum { KEYS = 9000 };
    static uint64_t now[KEYS], then[KEYS];
    const struct cow_map *map = NULL;
    uint64_t seed = 1;

    (void)state;
    for (unsigned round = 0; round < 10; round++) {
        const struct cow_map *old = cow_retain(map);
        size_t differing = 0, reported = 0, held = 0;

        memcpy(then, now, sizeof(now));
        for (unsigned edit = 0; edit < 3000; edit++) {
            struct cow_key key = {0, random_below(&seed, KEYS)};

            now[key.low] = random_below(&seed, 4);
            if (now[key.low])
                cow_map_put(&map, key)->value = now[key.low];
            else
                cow_map_remove(&map, key);
        }
        for (unsigned key = 0; key < KEYS; key++) {
            const struct cow_entry *entry = cow_map_find(old, (struct cow_key){0, key});

            assert_int_equal(entry ? entry->value : 0, then[key]);
            differing += now[key] != then[key];
            held += now[key] != 0;
        }
        assert_int_equal(cow_map_count(map), held);
        for_each_entry (entry, map)
            held -= entry->value == now[entry->key.low];
        assert_int_equal(held, 0);
        cow_map_diff(old, map, count_difference, &reported);
        assert_int_equal(reported, differing);
        cow_release(old);
    }
    cow_release(map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fields_land_on_their_bits_and_spare_their_neighbours),
        cmocka_unit_test(a_speed_counts_only_if_the_masks_allow_it),
        cmocka_unit_test(escapes_and_broken_utf8_become_plain_text),
        cmocka_unit_test(an_old_map_keeps_its_entries_and_differs_by_what_was_edited),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
