/* A device's table, as blocks that each travel in one MAD. It is copied on write (base/cow.h),
 * and ports may share one, so change only what table_new or table_edit has returned. NULL is a
 * table of which nothing is known. */
#pragma once

#include "sqlsm/base/ib.h"
#include "sqlsm/base/page.h"

#include <string.h>

/* The numbers are stored: add at the end. A switch's own tables hang on its port 0. */
enum table_kind {
    TABLE_LFT,   /* Block b holds LIDs 64b and up. */
    TABLE_MFT,   /* Block = MLID block * node_mft_positions() + position. */
    TABLE_PKEY,  /* Blocks of 32 keys. */
    TABLE_SL2VL, /* On the output port; 8 bytes a block. Block = input port, 0 on an adapter. */
    TABLE_VLARB, /* Blocks 0 to 3 are the wire's 1 to 4. */
    TABLE_GUIDS, /* GUIDInfo. */
    TABLE_CC,    /* 132 bytes a block. Block 0 is the setting, 1 and up an adapter's table. */
    TABLE_KINDS
};

struct node;

/* All that the core and the store know of a kind of table. What it should hold is its manager's. */
struct table_descriptor {
    const char *name;
    const char *sql_table;
    uint16_t attribute; /* 0 if it does not travel in SMPs, and so is never read. */
    uint16_t block_size;
    uint32_t (*modifier)(const struct node *node, unsigned port, uint32_t block);
    /* Set if the manager builds on what an end port holds: how many blocks to read first. */
    uint32_t (*read_before_planning)(const struct node *node, unsigned port);
    uint8_t blank;            /* Each byte of a block that is unknown. */
    bool read_back;           /* A dirty block is read; otherwise it is just written again. */
    bool lost_with_link;      /* An end port whose link has dropped may have rebooted. */
    bool written_in_steps;    /* One outbox may hold several Sets of a block, to keep loops out. */
    bool ends_at_lft_top;     /* Its blocks go by LID, and mean nothing above LinearFDBTop. */
    bool follows_hosts;       /* It changes outside a whole round. */
    bool mostly_alike;        /* Among ports, which then share one copy. */
    bool has_wildcards;       /* One Set can cover many ports. */
    bool shows_other_padding; /* Past its capacity, so a reply that differs is no fault. */
};
extern const struct table_descriptor table_descriptors[TABLE_KINDS];

enum { /* A block's flags. With none set, we know nothing about it and it has no row. */
       BLOCK_KNOWN = 1, /* The device confirmed these bytes. */
       BLOCK_DIRTY = 2, /* A Set may have changed it since: this is the stored intent. */
       BLOCK_STUCK = 4, /* The device took these bytes but shows others; the scrub leaves it. */
};

enum { LFT_PAGE_BLOCKS = PAGE_BYTES / IB_LFT_BLOCK };

struct table {
    struct cow cow;
    uint32_t n_blocks;
    uint32_t flags_at; /* In `bytes`. */
    uint16_t block_size;
    uint8_t kind;
    /* All blocks, end to end, then a byte of flags for each. In place of its blocks, an LFT has
     * pointers to pages of them. Unknown blocks are blank: no route in an LFT, zeroes elsewhere. */
    _Alignas(8) uint8_t bytes[];
};

NEVER_NULL struct table *table_new(enum table_kind kind, uint32_t n_blocks);
/* Makes *slot (NULL is fine) writable and at least n_blocks long. */
NEVER_NULL struct table *table_edit(const struct table **slot, enum table_kind kind,
                                    uint32_t n_blocks);
unsigned table_block_size(enum table_kind kind);

static inline const uint8_t *table_all_flags(const struct table *table)
{
    return table->bytes + table->flags_at;
}

static inline unsigned table_flags(const struct table *table, uint32_t block)
{
    return table && block < table->n_blocks ? table_all_flags(table)[block] : 0;
}

static inline const struct page *table_lft_page(const struct table *lft, uint32_t index)
{
    return ((const struct page *const *)(const void *)lft->bytes)[index];
}

static inline const uint8_t *table_block(const struct table *table, uint32_t block)
{
    if (table->kind != TABLE_LFT)
        return table->bytes + (size_t)block * table->block_size;
    return table_lft_page(table, block / LFT_PAGE_BLOCKS)->bytes +
           block % LFT_PAGE_BLOCKS * IB_LFT_BLOCK;
}

/* In its bytes, whatever the flags. Both must be that long. */
static inline bool table_same_block(const struct table *a, const struct table *b, uint32_t block)
{
    const uint8_t *x = table_block(a, block), *y = table_block(b, block);

    return x == y || memcmp(x, y, a->block_size) == 0;
}

/* Known, and not dirty. */
static inline bool table_certain(const struct table *table, uint32_t block)
{
    return (table_flags(table, block) & (BLOCK_KNOWN | BLOCK_DIRTY)) == BLOCK_KNOWN;
}

/* Whether the device is certain to hold `bytes` there, so that no Set is needed. */
bool table_holds(const struct table *table, uint32_t block, const void *bytes);
bool table_equal(const struct table *a, const struct table *b); /* Flags too. Accepts NULL. */
void table_set_flags(struct table *table, uint32_t block, unsigned flags);
void table_put(struct table *table, uint32_t block, const void *bytes, unsigned flags);
/* These leave the flags alone. The bytes are writable up to the end of their block. */
NEVER_NULL uint8_t *table_edit_bytes(struct table *table, size_t offset);
void table_put_lft_page(struct table *lft, uint32_t index, const uint8_t ports[PAGE_BYTES]);

static inline uint8_t table_lft_port(const struct table *lft, unsigned lid)
{
    if (!lft || lid >= lft->n_blocks * IB_LFT_BLOCK)
        return IB_NO_ROUTE;
    return table_lft_page(lft, lid / PAGE_BYTES)->bytes[lid % PAGE_BYTES];
}
