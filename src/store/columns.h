/* Which field goes in which column. To store a new field, add its column to schema/tables.sql and
 * a line to its function in columns.c. */
#pragma once

#include "row.h"
#include "sqlsm/subnet/subnet.h"

enum sql_table_id {
    /* The first are the devices' tables, by enum table_kind. */
    SQL_FABRIC = TABLE_KINDS,
    SQL_NODE,
    SQL_NODE_NAME,
    SQL_PORT,
    SQL_CLAIM,
    SQL_DOCUMENT,
    SQL_MEMBER,
    SQL_PARTITION,
    SQL_EDITED_PARTITION,
    SQL_EDITED_MEMBER,
    SQL_EDITED_HARDWARE,
    SQL_GROUP,
    SQL_SERVICE,
    SQL_SUBSCRIPTION,
    SQL_SM,
    SQL_NOTE,
    SQL_FABRIC_MEMO,
    SQL_ROUTER_MEMORY,
    SQL_NOMINAL_ROUTES,
    SQL_INTENT,
    SQL_PORT_MEMO,
    SQL_IMPORTED_LID,
    SQL_TABLES
};

enum retention {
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
struct sql_table {
    const char *name;
    /* The key is the first cells: `node`, if the rows have one, then those of `columns`. */
    unsigned n_keys;
    bool by_node;
    enum retention retention;
    /* Fields of the object, in both directions. NULL if write.c and load.c have to differ. */
    void (*columns)(struct row *row, void *object);
    /* Columns that are only written: the key before `columns`, and what is derived after. */
    void (*key)(struct row *row, const struct place *place);
    void (*derived)(struct row *row, const struct place *place);
    /* Records in a map: where it is in the subnet, their size, and where they name their port. */
    size_t map_at, record_size, port_at;
};
extern struct sql_table sql_tables[SQL_TABLES]; /* Constant once main has begun. */

static inline const struct cow_map **sql_table_map(const struct sql_table *sql_table,
                                                   const struct subnet *subnet)
{
    return (const struct cow_map **)((const char *)subnet + sql_table->map_at);
}

static inline struct port_ref *sql_table_port(const struct sql_table *sql_table, const void *record)
{
    return (struct port_ref *)((const char *)record + sql_table->port_at);
}

/* Leaves the row empty if the place has no object, or nothing worth a row. */
void sql_table_fill(const struct sql_table *sql_table, const struct place *place, struct row *row);

enum { SHA256_TEXT_SIZE = 65 };
void document_digest(const struct blob *text, char digest[SHA256_TEXT_SIZE]);
