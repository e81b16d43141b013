/* From the rows of the tables that are stored by block, LFTs and MFTs, to a subnet's nodes. */
#pragma once

#include "columns.h"

void load_all_blocks(struct db *db, enum table_kind kind, struct subnet *subnet);
/* Over what the subnet has. `rows` has been selected. */
void load_chosen_blocks(struct row *rows, enum table_kind kind, struct subnet *subnet);

/* LFTs are half of a large subnet's load, so a thread can read them while the caller reads the
 * rest. `db` is in a transaction. NULL if that is not worth it, or if no second connection sees the
 * same rows. */
struct lft_reading;
struct lft_reading *lft_reading_start(struct db *db, const char *path, const char *vfs);
/* Like load_all_blocks. It accepts NULL, and frees `reading`. */
void lft_reading_end(struct lft_reading *reading, struct db *db, struct subnet *subnet);
