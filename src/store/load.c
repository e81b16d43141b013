#include "load.h"

#include "load_blocks.h"
#include "packing.h"
#include "sqlsm/base/text.h"

#include <errno.h>
#include <string.h>

struct loader {
    struct db *db;
    struct subnet *subnet;
    struct row row;
    const struct touched_rows *touched; /* If set, only these are read, over what is there. */
    const char *versions; /* If set, a condition on `since` and `until` that chooses the rows. */
    struct lft_reading *lfts;
};

static struct row *select_rows(struct loader *loader, enum sql_table_id id, const char *order)
{
    const char *name = sql_tables[id].name;

    if (loader->touched) {
        row_select_keys(&loader->row, loader->db, name, &loader->touched->of[id]);
        return &loader->row;
    }
    char *chosen = loader->versions ? xasprintf("(SELECT *, NULL AS until FROM main.%s UNION ALL "
                                                "SELECT * FROM main.%s_past) WHERE %s",
                                                name, name, loader->versions)
                                    : NULL;

    row_select(&loader->row, loader->db, chosen ? chosen : name, order);
    free(chosen);
    return &loader->row;
}

static struct node *take_node(struct loader *loader)
{
    node_id id = take_int(&loader->row, "node");

    if (subnet_node(loader->subnet, id))
        return subnet_edit_node(loader->subnet, id);
    row_damaged(&loader->row, "node");
    return NULL;
}

static struct port *take_port(struct loader *loader, struct port_ref *ref)
{
    struct node *node = take_node(loader);
    uint64_t port = take_int(&loader->row, "port");

    if (!node || port > node->n_ports) {
        row_damaged(&loader->row, "port");
        return NULL;
    }
    *ref = (struct port_ref){node->id, (uint8_t)port};
    return &node->ports[port];
}

static void load_whole(struct loader *loader, enum sql_table_id id)
{
    for (struct row *row = select_rows(loader, id, NULL); row_next(row);)
        sql_tables[id].columns(row, loader->subnet);
}

static void load_nodes(struct loader *loader)
{
    if (loader->subnet->node_limit > LOAD_MAX_NODE_ID)
        db_fail(loader->db, -EBADMSG, "the count of nodes is absurd");
    for (struct row *row = select_rows(loader, SQL_NODE, NULL); row_next(row);) {
        uint64_t id = take_int(row, "node");
        uint8_t info[IB_NODE_INFO_SIZE] = {0};

        row_bytes(row, "raw_info", info, sizeof(info));
        const struct node *known = subnet_node(loader->subnet, id);

        if (id == 0 || id >= loader->subnet->node_limit ||
            (known && known->n_ports != ib_get(info, NI_N_PORTS)))
            row_damaged(row, "node");
        else if (known)
            sql_tables[SQL_NODE].columns(row, subnet_edit_node(loader->subnet, id));
        else
            sql_tables[SQL_NODE].columns(row, subnet_add_node(loader->subnet, id, info));
    }
}

/* The fields are in place; this puts them in the subnet's indexes. */
static void index_port(struct subnet *subnet, struct port_ref ref, const struct port *port)
{
    if (port->guid)
        subnet_set_port_guid(subnet, ref, port->guid);
    if (port->lid)
        subnet_set_lid(subnet, ref, port->lid, port->lmc);
    if (port->aliases)
        subnet_set_aliases(subnet, ref, cow_retain(port->aliases));
}

/* Without the derived columns, which would take a tenth of a load. */
static struct row *select_ports(struct loader *loader)
{
    struct row *row = &loader->row;
    char query[1024] = "(SELECT node, port";

    if (loader->touched)
        return select_rows(loader, SQL_PORT, NULL);
    row_clear(row);
    sql_tables[SQL_PORT].columns(row, &(struct port){0});
    for (size_t i = 0; i < row->n; i++)
        text_append(query, sizeof(query), ", %s", row->names[i]);
    text_append(query, sizeof(query), " FROM %s)", sql_tables[SQL_PORT].name);
    row_select(row, loader->db, query, NULL);
    return row;
}

static void load_ports(struct loader *loader)
{
    for (struct row *row = select_ports(loader); row_next(row);) {
        struct port_ref ref;
        struct port *port = take_port(loader, &ref);

        if (!port)
            continue;
        sql_tables[SQL_PORT].columns(row, port);
        if (port->lmc > 7 || port->lid > IB_LID_UNICAST_LAST)
            row_damaged(row, "lid");
        else if (port->cable.peer.node && !subnet_port(loader->subnet, port->cable.peer))
            row_damaged(row, "cable");
        else
            index_port(loader->subnet, ref, port);
    }
}

static void put_claim(struct port *port, const struct pkey_claim *claim)
{
    if (!port->pkeys)
        port->pkeys = cow_new(sizeof(struct pkey_claims), NULL);
    size_t n = port->pkeys->n, at = n;

    while (at && port->pkeys->items[at - 1].key >= claim->key)
        at--;
    bool is_new = at == n || port->pkeys->items[at].key != claim->key;
    struct pkey_claims *claims =
        cow_resize(&port->pkeys, sizeof(*claims) + (n + is_new) * sizeof(*claim));

    if (is_new)
        memmove(claims->items + at + 1, claims->items + at, (claims->n++ - at) * sizeof(*claim));
    memcpy(&claims->items[at], claim, sizeof(*claim));
}

static void load_claims(struct loader *loader)
{
    for (struct row *row = select_rows(loader, SQL_CLAIM, "node, port, pkey"); row_next(row);) {
        struct port_ref ref;
        struct port *port = take_port(loader, &ref);

        if (!port)
            continue;
        struct pkey_claim claim = {0};

        sql_tables[SQL_CLAIM].columns(row, &claim);
        put_claim(port, &claim);
        int64_t membership = take_int(row, "raw_membership");

        if (membership < 0 || membership > MEMBER_BOTH)
            row_unknown(row->db, "kind of membership", membership,
                        take_bytes(row, "membership").bytes);
        if (MIN(claim.index, claim.both_index) < PKEY_NO_INDEX)
            row_damaged(row, "claim");
    }
}

static void load_blocks(struct loader *loader, enum table_kind kind)
{
    if (loader->touched)
        load_chosen_blocks(select_rows(loader, (enum sql_table_id)kind, NULL), kind,
                           loader->subnet);
    else if (kind == TABLE_LFT)
        lft_reading_end(loader->lfts, loader->db, loader->subnet);
    else
        load_all_blocks(loader->db, kind, loader->subnet);
}

static void load_tables(struct loader *loader, enum table_kind kind)
{
    const struct table *last = NULL;

    for (struct row *row = select_rows(loader, (enum sql_table_id)kind, NULL); row_next(row);) {
        struct port_ref ref;
        struct port *port = take_port(loader, &ref);

        if (port) {
            last = take_table(row, kind, last);
            cow_replace(&port->tables[kind], last);
        }
    }
}

static void take_note_text(struct row *row, struct cow_entry *entry)
{
    struct cell text = take_bytes(row, "raw_text");
    struct note *note = cow_resize(&entry->object, sizeof(*note) + text.number + 1);

    if (text.bytes)
        memcpy(note->text, text.bytes, text.number);
    else
        row_damaged(row, "note");
}

static bool is_partition_key(unsigned key)
{
    return key && key <= IB_PKEY_BASE;
}

static bool edit_is_sound(enum sql_table_id id, const void *record)
{
    const struct partition_edit *partition = record;
    const struct member_edit *member = record;

    if (id == SQL_EDITED_PARTITION)
        return is_partition_key(partition->key);
    return id != SQL_EDITED_MEMBER ||
           (is_partition_key(member->key) &&
            (member->membership == MEMBER_LIMITED || member->membership == MEMBER_FULL));
}

/* A group keeps its members, which have rows of their own. */
static void *start_record(struct cow_entry *entry, enum sql_table_id id)
{
    if (id == SQL_EDITED_HARDWARE)
        cow_replace(&entry->object, hardware_edit_new());
    else if (id != SQL_GROUP || !entry->object)
        cow_replace(&entry->object, cow_new(sql_tables[id].record_size, NULL));
    return cow_edit(&entry->object);
}

static void load_records(struct loader *loader, enum sql_table_id id)
{
    const struct sql_table *sql_table = &sql_tables[id];

    for (struct row *row = select_rows(loader, id, NULL); row_next(row);) {
        struct cow_key key = {.high = take_int(row, "key_high")};

        key.low = take_int(row, "key_low");
        struct cow_entry *entry = cow_map_put(sql_table_map(sql_table, loader->subnet), key);
        void *record = start_record(entry, id);

        entry->value = take_int(row, "raw_value");
        if (sql_table->by_node)
            sql_table_port(sql_table, record)->node = take_int(row, "node");
        sql_table->columns(row, record);
        if (id == SQL_NOTE)
            take_note_text(row, entry);
        if (!edit_is_sound(id, record))
            row_damaged(row, "edit");
    }
}

struct cow_key load_group_key(struct row *row)
{
    uint8_t mgid[IB_GID_SIZE] = {0};

    row_gid(row, "mgid", mgid);
    return (struct cow_key){ib_get(mgid, IB_FIELD(0, 64)), ib_get(mgid, IB_FIELD(64, 64))};
}

size_t load_member_place(const struct mcast_group *group, uint64_t guid)
{
    size_t low = 0, high = group->n_members;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (group->members[middle].guid < guid)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void put_member(struct cow_entry *entry, const struct mcast_member *member)
{
    const struct mcast_group *old = entry->object;
    size_t n = old->n_members, at = load_member_place(old, member->guid);
    bool is_new = at == n || old->members[at].guid != member->guid;
    struct mcast_group *group =
        cow_resize(&entry->object, sizeof(*group) + (n + is_new) * sizeof(*member));

    if (is_new)
        memmove(group->members + at + 1, group->members + at,
                (group->n_members++ - at) * sizeof(*member));
    memcpy(&group->members[at], member, sizeof(*member));
}

static void load_members(struct loader *loader)
{
    for (struct row *row = select_rows(loader, SQL_MEMBER, "mgid, guid"); row_next(row);) {
        struct cow_key key = load_group_key(row);
        struct mcast_member member;

        memset(&member, 0, sizeof(member));
        member.port.node = take_int(row, "node");
        sql_tables[SQL_MEMBER].columns(row, &member);
        if (cow_map_get(loader->subnet->groups, key))
            put_member(cow_map_put(&loader->subnet->groups, key), &member);
        else
            row_damaged(row, "group");
    }
}

static void take_document_text(struct row *row, struct document *document)
{
    struct cell digest = take_bytes(row, "sha256");

    if (!digest.bytes)
        return;
    sqlite3_stmt *query = db_query(row->db, "document_text", CELLS(digest));
    char found[SHA256_TEXT_SIZE] = "";

    while (db_step(row->db, query)) {
        const void *text = sqlite3_column_blob(query, 0);

        cow_replace(&document->text, blob_new(text, sqlite3_column_bytes(query, 0)));
        document_digest(document->text, found);
    }
    if (digest.number != SHA256_TEXT_SIZE - 1 || memcmp(found, digest.bytes, digest.number) != 0)
        row_damaged(row, "text");
}

static void load_documents(struct loader *loader)
{
    for (struct row *row = select_rows(loader, SQL_DOCUMENT, NULL); row_next(row);) {
        bool in_force = take_int(row, "in_force");
        uint64_t kind = take_int(row, "kind_number");

        if (kind >= DOCUMENT_KINDS) {
            row_damaged(row, "kind");
            continue;
        }
        struct document *document = document_new();

        cow_replace(&(in_force ? loader->subnet->policy : loader->subnet->last_load)[kind],
                    document);
        sql_tables[SQL_DOCUMENT].columns(row, document);
        take_document_text(row, document);
    }
}

static void load_node_memos(struct loader *loader, enum sql_table_id id)
{
    for (struct row *row = select_rows(loader, id, NULL); row_next(row);) {
        struct node *node = take_node(loader);

        if (node)
            sql_tables[id].columns(row, node);
        if (node && id == SQL_INTENT)
            take_block_flags(row, node);
    }
}

static void load_bookkeeping(struct loader *loader)
{
    load_whole(loader, SQL_FABRIC_MEMO);
    load_whole(loader, SQL_ROUTER_MEMORY);
    load_node_memos(loader, SQL_NOMINAL_ROUTES);
    load_node_memos(loader, SQL_INTENT);
    for (struct row *row = select_rows(loader, SQL_PORT_MEMO, NULL); row_next(row);) {
        struct port_ref ref;
        struct port *port = take_port(loader, &ref);

        if (port)
            sql_tables[SQL_PORT_MEMO].columns(row, port);
    }
}

static void load_state(struct loader *loader)
{
    load_whole(loader, SQL_FABRIC);
    load_nodes(loader);
    load_ports(loader);
    load_claims(loader);
    for (enum sql_table_id id = 0; id < SQL_TABLES; id++)
        if (sql_tables[id].record_size)
            load_records(loader, id);
    load_members(loader);
}

void load_require_known_kinds(struct db *db)
{
    sqlite3_stmt *query =
        db_query(db, "unknown_kinds", CELLS(cell_int(NOTE_KINDS), cell_int(DOCUMENT_KINDS)));

    while (db_step(db, query))
        row_unknown(db, (const char *)sqlite3_column_text(query, 0), sqlite3_column_int64(query, 1),
                    (const char *)sqlite3_column_text(query, 2));
}

static void load_parts(struct loader *loader, unsigned parts)
{
    if (parts & LOAD_POLICY)
        load_documents(loader);
    if (parts & LOAD_STATE)
        load_state(loader);
    /* LFTs last, as another thread may be reading them. */
    for (enum table_kind kind = TABLE_KINDS; kind-- > 0;)
        if (parts & 1u << kind)
            (table_stored_by_block(kind) ? load_blocks : load_tables)(loader, kind);
    if (parts & LOAD_BOOKKEEPING)
        load_bookkeeping(loader);
}

void load_touched(struct db *db, struct subnet *subnet, const struct touched_rows *touched)
{
    if (touched->of[SQL_NOTE].list.n || touched->of[SQL_DOCUMENT].list.n)
        load_require_known_kinds(db);
    load_parts(&(struct loader){.db = db, .subnet = subnet, .touched = touched}, LOAD_ALL);
}

static const struct subnet *load(struct db *db, unsigned parts, struct lft_reading *lfts)
{
    struct loader loader = {.db = db, .subnet = subnet_new(), .lfts = lfts};

    load_require_known_kinds(db);
    load_parts(&loader, parts);
    const struct subnet *snapshot = db->result ? NULL : subnet_snapshot(loader.subnet);

    cow_release(loader.subnet);
    return snapshot;
}

const struct subnet *load_subnet(struct db *db, unsigned parts)
{
    return load(db, parts, NULL);
}

const struct subnet *load_whole_file(struct db *db, const char *path, const char *vfs)
{
    return load(db, LOAD_ALL, lft_reading_start(db, path, vfs));
}

const struct subnet *load_policy_versions(struct db *db, const char *condition)
{
    struct loader loader = {.db = db, .subnet = subnet_new(), .versions = condition};

    load_documents(&loader);
    for (enum sql_table_id id = SQL_EDITED_PARTITION; id <= SQL_EDITED_HARDWARE; id++)
        load_records(&loader, id);
    return loader.subnet;
}
