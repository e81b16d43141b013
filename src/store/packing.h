/* The compact forms of devices' tables and of dirty flags, as schema/tables.sql describes them. */
#pragma once

#include "columns.h"

/* Whether it has a row for each block, or else one in all. */
static inline bool table_stored_by_block(enum table_kind kind)
{
    return kind == TABLE_LFT || kind == TABLE_MFT;
}

/* The place's object is a table. For a block, `index` says which. */
void put_lft_block(struct row *row, const struct place *place);
void put_mft_block(struct row *row, const struct place *place);
void put_table(struct row *row, const struct place *place);
uint32_t table_known_length(const struct table *table); /* To its last known block. Accepts NULL. */
struct stored_block {
    uint32_t number;
    uint8_t bytes[IB_SMP_DATA_SIZE];
};
/* From a row's block and data; false if they are bad. */
bool unpack_block(enum table_kind kind, uint64_t number, struct cell data,
                  struct stored_block *block);
/* May return a new reference to `like`, as most ports hold the same. NULL if the row is bad. */
const struct table *take_table(struct row *row, enum table_kind kind, const struct table *like);

void row_dirty_ports(struct row *row, const char *name, struct node *node);
void put_block_flags(struct row *row, const struct place *place);
void take_block_flags(struct row *row, struct node *node);
