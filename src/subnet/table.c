#include "sqlsm/subnet/subnet.h"

#include <string.h>

unsigned table_block_size(enum table_kind kind)
{
    return table_descriptors[kind].block_size;
}

struct table *table_new(enum table_kind kind, uint32_t n_blocks)
{
    size_t data_size = (size_t)n_blocks * table_descriptors[kind].block_size;
    struct table *table = cow_new(sizeof(*table) + data_size + n_blocks, NULL);

    table->n_blocks = n_blocks;
    table->block_size = table_descriptors[kind].block_size;
    table->kind = (uint8_t)kind;
    if (table_descriptors[kind].blank)
        memset(table->bytes, table_descriptors[kind].blank, data_size);
    return table;
}

struct table *table_edit(const struct table **slot, enum table_kind kind, uint32_t n_blocks)
{
    const struct table *old = *slot;

    if (old && old->n_blocks >= n_blocks)
        return cow_edit(slot);
    struct table *table = table_new(kind, n_blocks);

    for (uint32_t block = 0; old && block < old->n_blocks; block++)
        table_put(table, block, table_block(old, block), table_flags(old, block));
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
    return a == b || (a && b && a->kind == b->kind && a->n_blocks == b->n_blocks &&
                      memcmp(a->bytes, b->bytes, (size_t)a->n_blocks * (a->block_size + 1u)) == 0);
}

void table_set_flags(struct table *table, uint32_t block, unsigned flags)
{
    table->bytes[(size_t)table->n_blocks * table->block_size + block] = (uint8_t)flags;
}

void table_put(struct table *table, uint32_t block, const void *bytes, unsigned flags)
{
    memcpy(table->bytes + (size_t)block * table->block_size, bytes, table->block_size);
    table_set_flags(table, block, flags);
}
