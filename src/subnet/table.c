#include "sqlsm/subnet/subnet.h"

#include <infiniband/umad_sm.h>
#include <string.h>

static const struct {
    const char *name;
    uint16_t attribute, block_size;
} kinds[TABLE_KINDS] = {
    [TABLE_LFT] = {"LFT", UMAD_SM_ATTR_LINEAR_FT, 64},
    [TABLE_MFT] = {"MFT", UMAD_SM_ATTR_MCAST_FT, 64},
    [TABLE_PKEY] = {"P_Key", UMAD_SM_ATTR_PKEY_TABLE, 64},
    [TABLE_SL2VL] = {"SL2VL", UMAD_SM_ATTR_SLVL_TABLE, 8},
    [TABLE_VLARB] = {"VLArb", UMAD_SM_ATTR_VL_ARB_TABLE, 64},
    [TABLE_GUIDS] = {"GUIDInfo", UMAD_SM_ATTR_GUID_INFO, 64},
    [TABLE_CC] = {"CC", 0, 132},
};

unsigned table_block_size(enum table_kind kind)
{
    return kinds[kind].block_size;
}

const char *table_kind_name(enum table_kind kind)
{
    return kinds[kind].name;
}

uint16_t table_attribute(enum table_kind kind)
{
    return kinds[kind].attribute;
}

struct table *table_new(enum table_kind kind, uint32_t n_blocks)
{
    size_t data_size = (size_t)n_blocks * kinds[kind].block_size;
    struct table *table = cow_new(sizeof(*table) + data_size + n_blocks, NULL);

    table->n_blocks = n_blocks;
    table->block_size = kinds[kind].block_size;
    table->kind = (uint8_t)kind;
    if (kind == TABLE_LFT)
        memset(table->bytes, IB_NO_ROUTE, data_size);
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

uint32_t node_block_modifier(const struct node *node, unsigned port, enum table_kind kind,
                             uint32_t block)
{
    unsigned switch_port = node->type == IB_SWITCH ? port : 0;

    switch (kind) {
    case TABLE_MFT:
        return block % node_mft_positions(node) << 28 | block / node_mft_positions(node);
    case TABLE_PKEY:
        return switch_port << 16 | block;
    case TABLE_SL2VL:
        return block << 8 | switch_port;
    case TABLE_VLARB:
        return (block + 1) << 16 | switch_port;
    default:
        return block;
    }
}
