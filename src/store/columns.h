/* Which field goes in which column. To store a new field, add its column to schema/tables.sql and
 * a line to its function in columns.c. */
#pragma once

#include "row.h"
#include "sqlsm/subnet/subnet.h"

enum sheet_id {
    /* The first are the devices' tables, by enum table_kind. */
    SHEET_FABRIC = TABLE_KINDS,
    SHEET_NODE,
    SHEET_NODE_NAME,
    SHEET_PORT,
    SHEET_CLAIM,
    SHEET_DOCUMENT,
    SHEET_MEMBER,
    SHEET_PARTITION,
    SHEET_GROUP,
    SHEET_SERVICE,
    SHEET_SUBSCRIPTION,
    SHEET_SM,
    SHEET_NOTE,
    SHEET_FABRIC_MEMO,
    SHEET_ROUTER_MEMORY,
    SHEET_NOMINAL_ROUTES,
    SHEET_INTENT,
    SHEET_PORT_MEMO,
    SHEETS
};

enum keeping {
    KEEP_HISTORY,
    KEEP_AUDIT, /* History that has an age limit of its own, and no size limit. */
    KEEP_LATEST /* Bookkeeping: no history, and no row while all is zero. */
};

/* An object, and where it is. */
struct place {
    const struct subnet *subnet;
    const struct node *node;
    unsigned port;
    const void *object; /* NULL if there is none. */
    const void *owner;  /* A member's group. */
    uint32_t index;     /* A block's number, or a document's. */
    const struct cow_entry *entry;
};

/* A table of the database; "table" means a device's. */
struct sheet {
    const char *name;
    /* The key is the first cells: `node`, if the rows have one, then those of `columns`. */
    unsigned n_keys;
    bool by_node;
    enum keeping keeping;
    /* Fields of the object, in both directions. NULL if write.c and load.c have to differ. */
    void (*columns)(struct row *row, void *object);
    /* Columns that are only written: the key before `columns`, and what is derived after. */
    void (*key)(struct row *row, const struct place *place);
    void (*derived)(struct row *row, const struct place *place);
    /* Records in a map: where it is in the subnet, their size, and where they name their port. */
    size_t map_at, record_size, port_at;
};
extern struct sheet sheets[SHEETS]; /* Constant once main has begun. */

static inline const struct cow_map **sheet_map(const struct sheet *sheet,
                                               const struct subnet *subnet)
{
    return (const struct cow_map **)((const char *)subnet + sheet->map_at);
}

static inline struct port_ref *sheet_port(const struct sheet *sheet, const void *record)
{
    return (struct port_ref *)((const char *)record + sheet->port_at);
}

/* Leaves the row empty if the place has no object, or nothing worth a row. */
void sheet_fill(const struct sheet *sheet, const struct place *place, struct row *row);

enum { SHA256_TEXT_SIZE = 65 };
void document_digest(const struct blob *text, char digest[SHA256_TEXT_SIZE]);
