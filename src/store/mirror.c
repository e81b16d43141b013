#include "mirror.h"

#include "load.h"
#include "packing.h"

#include <errno.h>
#include <string.h>

void mirror_reset(struct mirror *mirror, const struct subnet *loaded, struct store_position at)
{
    cow_replace(&mirror->subnet, cow_retain(loaded));
    touched_free(&mirror->touched);
    mirror->position = at;
}

void mirror_end(struct mirror *mirror)
{
    mirror_reset(mirror, NULL, (struct store_position){0});
}

bool mirror_is_at(const struct mirror *mirror, struct store_position position)
{
    return mirror->subnet && store_position_equal(mirror->position, position);
}

void mirror_note(struct mirror *mirror, const struct store_changeset *applied)
{
    if (mirror_is_at(mirror, applied->from) &&
        touched_add_changeset(&mirror->touched, applied->bytes, applied->size))
        mirror->position = applied->to;
    else
        mirror_end(mirror);
}

static void put_blank_block(const struct table **slot, enum table_kind kind, uint32_t block)
{
    uint8_t blank[IB_SMP_DATA_SIZE];

    memset(blank, table_descriptors[kind].blank, sizeof(blank));
    if (*slot && block < (*slot)->n_blocks)
        table_put(cow_edit(slot), block, blank, 0);
}

static void forget_claim(struct port *port, int64_t key)
{
    for (size_t at = 0; port->pkeys && at < port->pkeys->n; at++) {
        if (port->pkeys->items[at].key != key)
            continue;
        struct pkey_claims *claims = cow_edit(&port->pkeys);

        claims->n--;
        memmove(claims->items + at, claims->items + at + 1,
                (claims->n - at) * sizeof(claims->items[0]));
        if (claims->n == 0)
            cow_replace(&port->pkeys, NULL);
    }
}

static void forget_member(struct subnet *subnet, struct row *row)
{
    struct cow_key key = load_group_key(row);
    const struct mcast_group *found = cow_map_get(subnet->groups, key);
    uint64_t guid;

    row_guid(row, "guid", &guid);
    size_t at = found ? load_member_place(found, guid) : 0;

    if (!found || at == found->n_members || found->members[at].guid != guid)
        return;
    struct mcast_group *group = cow_edit(&cow_map_put(&subnet->groups, key)->object);

    group->n_members--;
    memmove(group->members + at, group->members + at + 1,
            (group->n_members - at) * sizeof(group->members[0]));
    memset(group->members + group->n_members, 0, sizeof(group->members[0]));
}

static void forget_record(struct subnet *subnet, struct row *row, const struct sql_table *sql_table)
{
    struct cow_key key = {.high = take_int(row, "key_high")};

    key.low = take_int(row, "key_low");
    cow_map_remove(sql_table_map(sql_table, subnet), key);
}

static void forget_document(struct subnet *subnet, struct row *row)
{
    bool in_force = take_int(row, "in_force");
    uint64_t kind = take_int(row, "kind_number");

    if (kind < DOCUMENT_KINDS)
        cow_replace(&(in_force ? subnet->policy : subnet->last_load)[kind], NULL);
}

/* Bookkeeping has no row while all is zero, so the blank row says what is left. */
static void forget_of_node(struct row *row, enum sql_table_id id, struct node *node)
{
    const struct sql_table *sql_table = &sql_tables[id];
    bool by_block = id < SQL_FABRIC && table_stored_by_block((enum table_kind)id);
    uint64_t number = sql_table->n_keys > 1 && !by_block ? take_int(row, "port") : 0;
    struct port *port = &node->ports[MIN(number, node->n_ports)];

    if (by_block)
        put_blank_block(&port->tables[id], (enum table_kind)id, (uint32_t)take_int(row, "block"));
    else if (id < SQL_FABRIC)
        cow_replace(&port->tables[id], NULL);
    else if (id == SQL_CLAIM)
        forget_claim(port, take_int(row, "pkey"));
    else if (sql_table->retention == KEEP_LATEST)
        sql_table->columns(row, sql_table->n_keys > 1 ? (void *)port : (void *)node);
    else if (id != SQL_NODE && id != SQL_NODE_NAME && id != SQL_PORT) /* See forget_nodes. */
        db_fail(row->db, -ENOTSUP, "rows of %s cannot be followed", sql_table->name);
}

/* The row has only its key. It may have come and gone since the subnet was last caught up. */
static void forget_row(struct subnet *subnet, struct row *row, enum sql_table_id id)
{
    const struct sql_table *sql_table = &sql_tables[id];

    if (sql_table->record_size) {
        forget_record(subnet, row, sql_table);
    } else if (id == SQL_MEMBER) {
        forget_member(subnet, row);
    } else if (id == SQL_DOCUMENT) {
        forget_document(subnet, row);
    } else if (sql_table->by_node) {
        node_id node = (node_id)take_int(row, "node");

        if (subnet_node(subnet, node))
            forget_of_node(row, id, subnet_edit_node(subnet, node));
    } else if (sql_table->retention == KEEP_LATEST) {
        sql_table->columns(row, subnet);
    } else {
        db_fail(row->db, -ENOTSUP, "rows of %s cannot be followed", sql_table->name);
    }
}

/* All of them first, as two ports may have changed places in an index. */
static void unindex_ports(struct subnet *subnet, const struct row_keys *keys)
{
    for_each_item (key, &keys->list) {
        struct port_ref ref = {(node_id)key->cells[0].number, (uint8_t)key->cells[1].number};

        if (!subnet_port(subnet, ref))
            continue;
        subnet_set_lid(subnet, ref, 0, 0);
        subnet_set_aliases(subnet, ref, NULL);
        subnet_set_port_guid(subnet, ref, 0);
    }
}

/* Not subnet_remove_node, which edits other nodes: their own rows say what became of them. */
static void forget_nodes(struct subnet *subnet, const struct row_keys *keys)
{
    for_each_item (key, &keys->list) {
        const struct node *node = subnet_node(subnet, (node_id)key->cells[0].number);

        if (!key->deleted || !node)
            continue;
        cow_map_remove(&subnet->nodes_by_guid, (struct cow_key){0, node->guid});
        cow_replace(cow_vec_slot(&subnet->nodes, node->id), NULL);
    }
}

static void clear_flags(const struct table **slot)
{
    for (uint32_t block = 0; block < (*slot)->n_blocks; block++) {
        unsigned flags = table_flags(*slot, block);

        if (flags & ~BLOCK_KNOWN)
            table_set_flags(cow_edit(slot), block, flags & BLOCK_KNOWN);
    }
}

/* A loaded table ends with its last block that has a flag. */
static void trim(const struct table **slot)
{
    const struct table *old = *slot;
    uint32_t length = old->n_blocks;

    while (length && !table_flags(old, length - 1))
        length--;
    if (length == old->n_blocks)
        return;
    struct table *table = length ? table_new(old->kind, length) : NULL;

    for (uint32_t block = 0; block < length; block++)
        table_put(table, block, table_block(old, block), table_flags(old, block));
    cow_replace(slot, table);
}

static void edit_tables(struct subnet *subnet, const struct row_keys *nodes,
                        void (*edit)(const struct table **slot))
{
    for_each_item (key, &nodes->list) {
        node_id id = (node_id)key->cells[0].number;
        struct node *node = subnet_node(subnet, id) ? subnet_edit_node(subnet, id) : NULL;

        for (unsigned port = 0; node && port <= node->n_ports; port++)
            for (enum table_kind kind = 0; kind < TABLE_KINDS; kind++)
                if (node->ports[port].tables[kind])
                    edit(&node->ports[port].tables[kind]);
    }
}

void mirror_catch_up(struct mirror *mirror, struct db *db)
{
    struct touched_rows *touched = &mirror->touched;
    struct row row;

    if (touched->n == 0)
        return;
    struct subnet *subnet = subnet_fork(mirror->subnet);

    touched_sort(touched);
    unindex_ports(subnet, &touched->of[SQL_PORT]);
    forget_nodes(subnet, &touched->of[SQL_NODE]);
    edit_tables(subnet, &touched->of[SQL_INTENT], clear_flags);
    for (enum sql_table_id id = 0; id < SQL_TABLES; id++)
        for (row_select_deleted(&row, db, sql_tables[id].name, &touched->of[id]); row_next(&row);)
            forget_row(subnet, &row, id);
    load_touched(db, subnet, touched);
    edit_tables(subnet, &touched->of[SQL_INTENT], trim);
    const struct subnet *snapshot = db->result ? NULL : subnet_snapshot(subnet);

    mirror_reset(mirror, snapshot, mirror->position);
    cow_release(snapshot);
    cow_release(subnet);
}
