#include "sqlsm/subnet/subnet.h"

#include <string.h>

unsigned table_block_size(enum table_kind kind)
{
    return table_descriptors[kind].block_size;
}

static uint32_t pages_for(uint32_t n_blocks)
{
    return (n_blocks + LFT_PAGE_BLOCKS - 1) / LFT_PAGE_BLOCKS;
}

static const struct page **page_slot(struct table *lft, uint32_t index)
{
    return (const struct page **)(void *)lft->bytes + index;
}

static void lft_children(const void *object, void (*visit)(const void *))
{
    const struct table *lft = object;

    for (uint32_t index = 0; index < pages_for(lft->n_blocks); index++)
        visit(table_lft_page(lft, index));
}

static struct table *allocate(enum table_kind kind, uint32_t n_blocks)
{
    size_t data_size = kind == TABLE_LFT ? pages_for(n_blocks) * sizeof(struct page *)
                                         : (size_t)n_blocks * table_block_size(kind);
    struct table *table =
        cow_new(sizeof(*table) + data_size + n_blocks, kind == TABLE_LFT ? lft_children : NULL);

    table->n_blocks = n_blocks;
    table->flags_at = (uint32_t)data_size;
    table->block_size = table_descriptors[kind].block_size;
    table->kind = (uint8_t)kind;
    return table;
}

/* `old` may be NULL. */
static struct table *lengthened(const struct table *old, enum table_kind kind, uint32_t n_blocks)
{
    struct table *table = allocate(kind, n_blocks);
    uint32_t n_old = old ? old->n_blocks : 0;

    if (kind == TABLE_LFT) {
        const struct page *blank = page_filled_with(table_descriptors[kind].blank);

        for (uint32_t index = 0; index < pages_for(n_blocks); index++)
            *page_slot(table, index) =
                cow_retain(index < pages_for(n_old) ? table_lft_page(old, index) : blank);
        cow_release(blank);
    } else {
        memset(table->bytes, table_descriptors[kind].blank, table->flags_at);
        if (old)
            memcpy(table->bytes, old->bytes, old->flags_at);
    }
    if (old)
        memcpy(table->bytes + table->flags_at, table_all_flags(old), n_old);
    return table;
}

struct table *table_new(enum table_kind kind, uint32_t n_blocks)
{
    return lengthened(NULL, kind, n_blocks);
}

struct table *table_edit(const struct table **slot, enum table_kind kind, uint32_t n_blocks)
{
    if (*slot && (*slot)->n_blocks >= n_blocks)
        return cow_edit(slot);
    struct table *table = lengthened(*slot, kind, n_blocks);

    cow_replace(slot, table);
    return table;
}

bool table_holds(const struct table *table, uint32_t block, const void *bytes)
{
    return table_certain(table, block) &&
           memcmp(table_block(table, block), bytes, table->block_size) == 0;
}

bool table_equal(const struct table *a, const struct table *b)
{
    if (a == b || !a || !b || a->kind != b->kind || a->n_blocks != b->n_blocks)
        return a == b;
    for (uint32_t block = 0; block < a->n_blocks; block++)
        if (table_flags(a, block) != table_flags(b, block) || !table_same_block(a, b, block))
            return false;
    return true;
}

void table_set_flags(struct table *table, uint32_t block, unsigned flags)
{
    table->bytes[table->flags_at + block] = (uint8_t)flags;
}

uint8_t *table_edit_bytes(struct table *table, size_t offset)
{
    if (table->kind != TABLE_LFT)
        return table->bytes + offset;
    return page_edit(page_slot(table, offset / PAGE_BYTES)) + offset % PAGE_BYTES;
}

/* While a block is unknown or dirty, more is about to be put there. */
static void share_if_settled(struct table *lft, uint32_t index)
{
    for (uint32_t end = MIN((index + 1) * LFT_PAGE_BLOCKS, lft->n_blocks);
         end > index * LFT_PAGE_BLOCKS; end--)
        if (!table_certain(lft, end - 1))
            return;
    page_share(page_slot(lft, index));
}

void table_put(struct table *table, uint32_t block, const void *bytes, unsigned flags)
{
    size_t size = table->block_size;

    if (memcmp(table_block(table, block), bytes, size) != 0)
        memcpy(table_edit_bytes(table, block * size), bytes, size);
    table_set_flags(table, block, flags);
    if (table->kind == TABLE_LFT)
        share_if_settled(table, block / LFT_PAGE_BLOCKS);
}

void table_put_lft_page(struct table *lft, uint32_t index, const uint8_t ports[PAGE_BYTES])
{
    if (memcmp(table_lft_page(lft, index)->bytes, ports, PAGE_BYTES) != 0)
        cow_replace(page_slot(lft, index), page_with(ports));
}
