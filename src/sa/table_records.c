/* The records that show one block of a device's table. */
#include "query.h"

#include <string.h>

enum {
    BLOCK_AT = 8,
    BLOCK_RECORD_SIZE = BLOCK_AT + IB_SMP_DATA_SIZE,
    SL2VL_RECORD_SIZE = 16,
    VLARB_BLOCKS = 4,
    LFT_BLOCK = IB_FIELD(16, 16),
    MFT_POSITION = IB_FIELD(16, 4),
    MFT_BLOCK = IB_FIELD(23, 9),
    PKEY_BLOCK = IB_FIELD(16, 16),
    PKEY_PORT = IB_FIELD(32, 8),
    SL2VL_PORTS = IB_FIELD(16, 16),
    SL2VL_INPUT = IB_FIELD(16, 8),
    SL2VL_OUTPUT = IB_FIELD(24, 8),
    VLARB_PORT = IB_FIELD(16, 8),
    VLARB_BLOCK = IB_FIELD(24, 8),
};

static void put_address(uint8_t *record, enum table_kind kind, const struct node *node,
                        unsigned port, uint32_t block)
{
    ib_put(record, RECORD_LID, node_end_port(node, port)->lid);
    if (kind == TABLE_LFT) {
        ib_put(record, LFT_BLOCK, block);
    } else if (kind == TABLE_MFT) {
        ib_put(record, MFT_POSITION, block % node_mft_positions(node));
        ib_put(record, MFT_BLOCK, block / node_mft_positions(node));
    } else if (kind == TABLE_PKEY) {
        ib_put(record, PKEY_BLOCK, block);
        ib_put(record, PKEY_PORT, port);
    } else if (kind == TABLE_SL2VL) {
        ib_put(record, SL2VL_INPUT, block);
        ib_put(record, SL2VL_OUTPUT, node->type == IB_SWITCH ? port : 0);
    } else {
        ib_put(record, VLARB_PORT, port);
        ib_put(record, VLARB_BLOCK, block + 1);
    }
}

static enum table_kind kind_of(const struct query *query)
{
    switch (query->type->attribute) {
    case UMAD_SA_ATTR_LINEAR_FT_REC:
        return TABLE_LFT;
    case UMAD_SA_ATTR_MCAST_FT_REC:
        return TABLE_MFT;
    case UMAD_SA_ATTR_PKEY_TABLE_REC:
        return TABLE_PKEY;
    case UMAD_SA_ATTR_SLVL_REC:
        return TABLE_SL2VL;
    default:
        return TABLE_VLARB;
    }
}

/* Tools expect SL2VL and VLArb records for every port, so those that we have not programmed show
 * as zeroes. Of the other tables, only confirmed blocks show. */
static uint32_t blocks_always_shown(enum table_kind kind, const struct node *node)
{
    if (kind == TABLE_SL2VL)
        return node->type == IB_SWITCH ? node->n_ports + 1u : 1;
    return kind == TABLE_VLARB ? VLARB_BLOCKS : 0;
}

/* An adapter's LID says which port is meant, and tools then give any number for it. */
static void offer_adapter_block(struct query *query, enum table_kind kind, const uint8_t *record)
{
    ib_field ports = kind == TABLE_PKEY    ? PKEY_PORT
                     : kind == TABLE_SL2VL ? SL2VL_PORTS
                                           : VLARB_PORT;
    uint8_t as_asked[BLOCK_RECORD_SIZE];

    memcpy(as_asked, record, sizeof(as_asked));
    ib_put(as_asked, ports, ib_get(query->record, ports));
    if (query_spend(query, 1) && query_matches(query, as_asked))
        query_add(query, record);
}

static void offer_blocks(struct query *query, const struct node *node, unsigned end_port)
{
    enum table_kind kind = kind_of(query);
    unsigned last = node->type == IB_SWITCH ? node->n_ports : end_port;
    uint32_t n_always = blocks_always_shown(kind, node);

    for (unsigned port = end_port; port <= last && !query->stopped; port++) {
        const struct table *table = node->ports[port].tables[kind];

        for (uint32_t block = 0; block < MAX(n_always, table ? table->n_blocks : 0); block++) {
            uint8_t record[BLOCK_RECORD_SIZE] = {0};

            if (table && table_flags(table, block) & BLOCK_KNOWN)
                memcpy(record + BLOCK_AT, table_block(table, block), table->block_size);
            else if (block >= n_always)
                continue;
            put_address(record, kind, node, port, block);
            if (node->type == IB_SWITCH)
                query_offer(query, record);
            else
                offer_adapter_block(query, kind, record);
        }
    }
}

static enum sa_status get_blocks(struct query *query)
{
    return query_each_end_port(query, offer_blocks);
}

static enum sa_status get_pkey_blocks(struct query *query)
{
    return query->trusted ? get_blocks(query) : SA_INVALID;
}

const struct record_type lft_record_type = {
    .attribute = UMAD_SA_ATTR_LINEAR_FT_REC,
    .size = BLOCK_RECORD_SIZE,
    .widths = (const uint16_t[]){16, 16, 0},
    .unmatched = COMPONENT(0),
    .get = get_blocks,
};

const struct record_type mft_record_type = {
    .attribute = UMAD_SA_ATTR_MCAST_FT_REC,
    .size = BLOCK_RECORD_SIZE,
    .widths = (const uint16_t[]){16, 4, 3, 9, 0},
    .unmatched = COMPONENT(0) | COMPONENT(2),
    .get = get_blocks,
};

const struct record_type pkey_record_type = {
    .attribute = UMAD_SA_ATTR_PKEY_TABLE_REC,
    .size = BLOCK_RECORD_SIZE,
    .widths = (const uint16_t[]){16, 16, 8, 0},
    .unmatched = COMPONENT(0),
    .get = get_pkey_blocks,
};

const struct record_type sl2vl_record_type = {
    .attribute = UMAD_SA_ATTR_SLVL_REC,
    .size = SL2VL_RECORD_SIZE,
    .widths = (const uint16_t[]){16, 8, 8, 0},
    .unmatched = COMPONENT(0),
    .get = get_blocks,
};

const struct record_type vlarb_record_type = {
    .attribute = UMAD_SA_ATTR_VL_ARB_REC,
    .size = BLOCK_RECORD_SIZE,
    .widths = (const uint16_t[]){16, 8, 8, 0},
    .unmatched = COMPONENT(0),
    .get = get_blocks,
};
