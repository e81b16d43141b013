/* One descriptor for each kind of device table. The modifiers are those of the attributes in the
 * InfiniBand specification's chapter on subnet management. */
#include "sqlsm/subnet/subnet.h"

#include <infiniband/umad_sm.h>

/* An adapter's tables are those of the port that the SMP enters by. */
static uint32_t addressed_port(const struct node *node, unsigned port)
{
    return node->type == IB_SWITCH ? port : 0;
}

static uint32_t block_modifier(const struct node *node, unsigned port, uint32_t block)
{
    (void)node, (void)port;
    return block;
}

static uint32_t mft_modifier(const struct node *node, unsigned port, uint32_t block)
{
    (void)port;
    return block % node_mft_positions(node) << 28 | block / node_mft_positions(node);
}

static uint32_t pkey_modifier(const struct node *node, unsigned port, uint32_t block)
{
    return addressed_port(node, port) << 16 | block;
}

static uint32_t sl2vl_modifier(const struct node *node, unsigned port, uint32_t block)
{
    return block << 8 | addressed_port(node, port);
}

static uint32_t vlarb_modifier(const struct node *node, unsigned port, uint32_t block)
{
    return (block + 1) << 16 | addressed_port(node, port);
}

/* QPs name a key by its index, so the keys that a port holds must stay where they are. */
static uint32_t pkey_blocks(const struct node *node, unsigned port)
{
    return (node_pkey_capacity(node, port) + IB_PKEY_BLOCK - 1) / IB_PKEY_BLOCK;
}

const struct table_descriptor table_descriptors[TABLE_KINDS] = {
    [TABLE_LFT] = {"LFT", "lft_block", UMAD_SM_ATTR_LINEAR_FT, 64, block_modifier,
                   .blank = IB_NO_ROUTE, .read_back = true, .written_in_steps = true,
                   .ends_at_lft_top = true},
    [TABLE_MFT] = {"MFT", "mft_block", UMAD_SM_ATTR_MCAST_FT, 64, mft_modifier, .read_back = true,
                   .written_in_steps = true, .follows_hosts = true},
    [TABLE_PKEY] = {"P_Key", "pkey_table", UMAD_SM_ATTR_PKEY_TABLE, 64, pkey_modifier, pkey_blocks,
                    .read_back = true, .mostly_alike = true},
    /* Reading a block costs what writing it does. */
    [TABLE_SL2VL] = {"SL2VL", "sl2vl_table", UMAD_SM_ATTR_SLVL_TABLE, 8, sl2vl_modifier,
                     .lost_with_link = true, .has_wildcards = true},
    [TABLE_VLARB] = {"VLArb", "vlarb_table", UMAD_SM_ATTR_VL_ARB_TABLE, 64, vlarb_modifier,
                     .read_back = true, .lost_with_link = true, .mostly_alike = true,
                     .shows_other_padding = true},
    [TABLE_GUIDS] = {"GUIDInfo", "guid_table", UMAD_SM_ATTR_GUID_INFO, 64, block_modifier,
                     .read_back = true, .lost_with_link = true, .follows_hosts = true},
    [TABLE_CC] = {"CC", "cc_table", 0, 132, .lost_with_link = true},
};
