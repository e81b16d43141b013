#include "sqlsm/mgr/outbox.h"
#include "support/test.h"

#include <string.h>

enum { N_WRITES = 3000, TABLE_EVERY = 700 };

static const struct port_ref ref = {1, 0};

/* Under ASan, data that is freed too soon fails the comparison. */
static void data_lasts_until_its_write_is_released_and_no_longer(void **state)
{
    struct table *table = table_new(TABLE_LFT, 1);
    struct outbox out = {0};
    uint8_t block[IB_LFT_BLOCK];

    (void)state;
    for (uint32_t i = 0; i < N_WRITES; i++) {
        if (i % TABLE_EVERY == 0)
            outbox_add_block(&out, ref, table, 0);
        else
            outbox_add(&out, ref, TABLE_LFT, i, memset(block, (uint8_t)i, sizeof(block)));
    }
    for (uint32_t i = 0; i < N_WRITES; i++) {
        outbox_release_data(&out, i);
        memset(block, i % TABLE_EVERY ? (uint8_t)i : IB_NO_ROUTE, sizeof(block));
        assert_memory_equal(out.writes.items[i].data, block, sizeof(block));
        if (i == N_WRITES / 2)
            assert_true(out.n_released >= out.held.n / 3);
    }
    outbox_release_data(&out, N_WRITES);
    assert_int_equal(table->cow.references, 1);
    outbox_free(&out);
    cow_release(table);
}

static void appended_writes_follow_in_later_waves_and_keep_their_data(void **state)
{
    struct outbox out = {0}, later = {0};
    uint8_t block[IB_LFT_BLOCK];

    (void)state;
    for (uint32_t i = 0; i < N_WRITES; i++) {
        if (i == 2 * TABLE_EVERY)
            outbox_next_wave(&later);
        outbox_add(i < TABLE_EVERY ? &out : &later, ref, TABLE_LFT, i,
                   memset(block, (uint8_t)i, sizeof(block)));
    }
    outbox_append(&out, &later);
    assert_int_equal(out.writes.n, N_WRITES);
    for (uint32_t i = 0; i < N_WRITES; i++) {
        outbox_release_data(&out, i);
        assert_int_equal(out.writes.items[i].wave, MIN(i / TABLE_EVERY, 2));
        assert_memory_equal(out.writes.items[i].data, memset(block, (uint8_t)i, sizeof(block)),
                            sizeof(block));
    }
    outbox_free(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(data_lasts_until_its_write_is_released_and_no_longer),
        cmocka_unit_test(appended_writes_follow_in_later_waves_and_keep_their_data),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
