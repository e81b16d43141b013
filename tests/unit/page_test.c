#include "sqlsm/subnet/table.h"

#include "support/test.h"

enum { N_BLOCKS = 2 * LFT_PAGE_BLOCKS + 3 };

static struct table *lft_of(uint8_t port, unsigned flags)
{
    struct table *lft = table_new(TABLE_LFT, N_BLOCKS);
    uint8_t ports[IB_LFT_BLOCK];

    for (uint32_t block = 0; block < N_BLOCKS; block++)
        table_put(lft, block, memset(ports, port + (int)block, sizeof(ports)), flags);
    return lft;
}

static void equal_tables_share_their_pages_once_these_are_settled(void **state)
{
    struct table *a = lft_of(1, BLOCK_KNOWN), *b = lft_of(1, BLOCK_KNOWN);
    struct table *dirty = lft_of(1, BLOCK_KNOWN | BLOCK_DIRTY);

    (void)state;
    assert_true(table_equal(a, b));
    assert_false(table_equal(a, dirty));
    for (uint32_t index = 0; index < 3; index++) {
        assert_ptr_equal(table_lft_page(a, index), table_lft_page(b, index));
        assert_ptr_not_equal(table_lft_page(a, index), table_lft_page(dirty, index));
    }
    cow_release(a);
    cow_release(b);
    cow_release(dirty);
}

static void an_edit_copies_one_page_and_shows_in_no_other_table(void **state)
{
    (void)state;
    for (unsigned flags = BLOCK_KNOWN; flags <= BLOCK_DIRTY; flags++) {
        const struct table *old = lft_of(1, flags), *twin = lft_of(1, flags);
        const struct table *new = cow_retain(old);

        *table_edit_bytes(table_edit(&new, TABLE_LFT, 1), PAGE_BYTES + 1) = 99;
        assert_int_equal(table_lft_port(new, PAGE_BYTES + 1), 99);
        assert_int_equal(table_lft_port(old, PAGE_BYTES + 1), 1 + LFT_PAGE_BLOCKS);
        assert_true(table_equal(old, twin));
        assert_false(table_equal(old, new));
        assert_ptr_equal(table_lft_page(old, 0), table_lft_page(new, 0));
        assert_ptr_equal(table_lft_page(old, 2), table_lft_page(new, 2));
        cow_release(old);
        cow_release(twin);
        cow_release(new);
    }
}

static void a_longer_table_keeps_its_blocks_and_the_new_ones_are_blank(void **state)
{
    const struct table *lft = lft_of(1, BLOCK_KNOWN);

    (void)state;
    table_edit(&lft, TABLE_LFT, 2 * N_BLOCKS);
    for (uint32_t block = 0; block < 2 * N_BLOCKS; block++) {
        assert_int_equal(table_flags(lft, block), block < N_BLOCKS ? BLOCK_KNOWN : 0);
        assert_int_equal(table_block(lft, block)[IB_LFT_BLOCK - 1],
                         block < N_BLOCKS ? 1 + block : IB_NO_ROUTE);
    }
    cow_release(lft);
}

static void the_pool_lets_go_of_unused_pages_and_keeps_the_rest(void **state)
{
    const struct page *kept = page_filled_with(7);
    uint8_t bytes[PAGE_BYTES] = {0};

    (void)state;
    for (uint32_t i = 0; i < 5000; i++) {
        memcpy(bytes + i % (PAGE_BYTES - sizeof(i)), &i, sizeof(i));
        const struct page *page = page_with(bytes);

        assert_memory_equal(page->bytes, bytes, PAGE_BYTES);
        cow_release(page);
        assert_in_range(page_pool_count(), 1, 300);
    }
    const struct page *again = page_filled_with(7);

    assert_ptr_equal(again, kept);
    cow_release(again);
    cow_release(kept);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_tables_share_their_pages_once_these_are_settled),
        cmocka_unit_test(an_edit_copies_one_page_and_shows_in_no_other_table),
        cmocka_unit_test(a_longer_table_keeps_its_blocks_and_the_new_ones_are_blank),
        cmocka_unit_test(the_pool_lets_go_of_unused_pages_and_keeps_the_rest),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
