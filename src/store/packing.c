#include "packing.h"

#include <string.h>

enum {
    MAX_BLOCKS = 8192, /* An MFT's: 512 blocks of MLIDs, in 16 positions. */
    FLAGS_HEADER_SIZE = 4,
    FLAGS_PER_BYTE = 4,
};

/* To a whole number of 16-bit entries, and at least one: SQL takes no substring of nothing. */
static size_t without_last_zeroes(const uint8_t *bytes, size_t size)
{
    while (size > 2 && !bytes[size - 1] && !bytes[size - 2])
        size -= 2;
    return size;
}

void put_lft_block(struct row *row, const struct place *place)
{
    put_int(row, "block", place->index);
    put_cell(row, "data", cell_blob(table_block(place->object, place->index), IB_LFT_BLOCK));
}

void put_mft_block(struct row *row, const struct place *place)
{
    const uint8_t *bytes = table_block(place->object, place->index);
    unsigned positions = node_mft_positions(place->node);

    put_int(row, "block", place->index);
    put_cell(row, "data", cell_blob(bytes, without_last_zeroes(bytes, IB_SMP_DATA_SIZE)));
    put_int(row, "first_mlid", IB_LID_MULTICAST_FIRST + place->index / positions * IB_MFT_BLOCK);
    put_int(row, "first_port", place->index % positions * IB_MFT_POSITION_PORTS);
}

bool unpack_block(enum table_kind kind, uint64_t number, struct cell data,
                  struct stored_block *block)
{
    if (number >= MAX_BLOCKS || !data.bytes || data.number > IB_SMP_DATA_SIZE ||
        (kind == TABLE_LFT && data.number != IB_LFT_BLOCK))
        return false;
    *block = (struct stored_block){.number = (uint32_t)number};
    memcpy(block->bytes, data.bytes, data.number);
    return true;
}

uint32_t table_known_length(const struct table *table)
{
    uint32_t length = table ? table->n_blocks : 0;

    while (length && !(table_flags(table, length - 1) & BLOCK_KNOWN))
        length--;
    return length;
}

/* Adds zeroes to the row's packed value, and returns them. */
static uint8_t *pack(struct row *row, size_t size)
{
    size_t at = row->packed.n;

    if (at + size >= row->packed.capacity) {
        row->packed.capacity = 2 * (at + size) + 1;
        row->packed.items = xrealloc(row->packed.items, row->packed.capacity);
    }
    row->packed.n += size;
    return memset(row->packed.items + at, 0, size);
}

void put_table(struct row *row, const struct place *place)
{
    const struct table *table = place->object;
    size_t length = table_known_length(table), size = table->block_size;
    const uint8_t *last = table_block(table, length - 1);
    uint8_t *known = pack(row, length + length * size), *data = known + length;
    bool alike = table->kind == TABLE_SL2VL;

    for (size_t block = 0; block < length; block++) {
        known[block] = table_flags(table, block) & BLOCK_KNOWN ? '1' : '0';
        if (known[block] == '0')
            continue;
        memcpy(data + block * size, table_block(table, block), size);
        alike = alike && memcmp(table_block(table, block), last, size) == 0;
    }
    put_cell(row, "known", (struct cell){SQLITE_TEXT, (int64_t)length, known});
    if (alike)
        put_cell(row, "data", cell_blob(last, size));
    else if (table->kind == TABLE_SL2VL)
        put_cell(row, "data", cell_blob(data, length * size));
    else
        put_cell(row, "data", cell_blob(data, without_last_zeroes(data, length * size)));
}

const struct table *take_table(struct row *row, enum table_kind kind, const struct table *like)
{
    struct cell known = take_bytes(row, "known"), data = take_bytes(row, "data");
    size_t size = table_block_size(kind), length = known.number;

    if (!known.bytes || !data.bytes || length > MAX_BLOCKS || (size_t)data.number > length * size) {
        row_damaged(row, "table");
        return NULL;
    }
    struct table *table = table_new(kind, length);
    bool alike = kind == TABLE_SL2VL && (size_t)data.number == size;

    if (!alike)
        memcpy(table->bytes, data.bytes, data.number);
    for (size_t block = 0; block < length; block++) {
        if (((const char *)known.bytes)[block] != '1')
            continue;
        if (alike)
            memcpy(table->bytes + block * size, data.bytes, size);
        table_set_flags(table, block, BLOCK_KNOWN);
    }
    if (!like || like->n_blocks != length ||
        memcmp(like->bytes, table->bytes, length * (size + 1)) != 0)
        return table;
    cow_release(table);
    return cow_retain(like);
}

void row_dirty_ports(struct row *row, const char *name, struct node *node)
{
    size_t size = node->n_ports / 8 + 1;

    if (row->query) {
        struct cell bits = take_bytes(row, name);

        if (bits.bytes && (size_t)bits.number != size)
            row_damaged(row, name);
        else
            for (unsigned port = 0; port <= node->n_ports; port++)
                node->ports[port].info_dirty =
                    bits.bytes && ((const uint8_t *)bits.bytes)[port / 8] >> port % 8 & 1;
        return;
    }
    uint8_t *bits = memset(row_scratch(row, size), 0, size);
    bool any = false;

    for (unsigned port = 0; port <= node->n_ports; port++) {
        bits[port / 8] |= node->ports[port].info_dirty << port % 8;
        any |= node->ports[port].info_dirty;
    }
    put_cell(row, name, any ? cell_blob(bits, size) : cell_text(NULL));
}

/* Among the flags of eight blocks. */
static bool any_beyond_known(const uint8_t *flags)
{
    uint64_t word;

    memcpy(&word, flags, sizeof(word));
    return word & ~(UINT64_C(0x0101010101010101) * BLOCK_KNOWN);
}

static void pack_flags(struct row *row, unsigned port, const struct table *table)
{
    const uint8_t *flags = table_all_flags(table);
    uint32_t length = table->n_blocks;

    while (length >= sizeof(uint64_t) && !any_beyond_known(flags + length - sizeof(uint64_t)))
        length -= sizeof(uint64_t);
    while (length && flags[length - 1] <= BLOCK_KNOWN)
        length--;
    if (length == 0)
        return;
    size_t size = (length + FLAGS_PER_BYTE - 1) / FLAGS_PER_BYTE;
    uint8_t *header = pack(row, FLAGS_HEADER_SIZE + size), *bits = header + FLAGS_HEADER_SIZE;

    header[0] = (uint8_t)port;
    header[1] = table->kind;
    ib_put(header, IB_FIELD(16, 16), size);
    for (uint32_t block = 0; block < length; block++)
        if (flags[block] > BLOCK_KNOWN)
            bits[block / FLAGS_PER_BYTE] |= (flags[block] >> 1 & 3) << 2 * (block % FLAGS_PER_BYTE);
}

void put_block_flags(struct row *row, const struct place *place)
{
    for (unsigned port = 0; port <= place->node->n_ports; port++)
        for (unsigned kind = 0; kind < TABLE_KINDS; kind++)
            if (place->node->ports[port].tables[kind])
                pack_flags(row, port, place->node->ports[port].tables[kind]);
    put_cell(row, "block_flags",
             cell_blob(row->packed.n ? row->packed.items : NULL, row->packed.n));
}

static void unpack_flags(const struct table **slot, enum table_kind kind, const uint8_t *bits,
                         size_t size)
{
    /* From the end, so that the table grows once. */
    for (uint32_t block = size * FLAGS_PER_BYTE; block-- > 0;) {
        unsigned flags = (bits[block / FLAGS_PER_BYTE] >> 2 * (block % FLAGS_PER_BYTE) & 3) << 1;

        if (flags) {
            flags |= table_flags(*slot, block);
            table_set_flags(table_edit(slot, kind, block + 1), block, flags);
        }
    }
}

void take_block_flags(struct row *row, struct node *node)
{
    struct cell packed = take_bytes(row, "block_flags");
    const uint8_t *at = packed.bytes;

    for (size_t left = at ? packed.number : 0; left;) {
        size_t size = left < FLAGS_HEADER_SIZE ? left : ib_get(at, IB_FIELD(16, 16));

        if (FLAGS_HEADER_SIZE + size > left || at[0] > node->n_ports) {
            row_damaged(row, "block_flags");
            return;
        }
        if (at[1] >= TABLE_KINDS) {
            row_unknown(row->db, "kind of table", at[1], NULL);
            return;
        }
        unpack_flags(&node->ports[at[0]].tables[at[1]], at[1], at + FLAGS_HEADER_SIZE, size);
        at += FLAGS_HEADER_SIZE + size;
        left -= FLAGS_HEADER_SIZE + size;
    }
}
