#include "diff.h"

#include "packing.h"

#include <string.h>

struct diff {
    struct place old, new; /* Where the walk has got to. */
    enum sql_table_id map;
    diff_found *found;
    void *context;
};

static void report(struct diff *diff, enum sql_table_id id, const void *old, const void *new)
{
    diff->old.object = old;
    diff->new.object = new;
    if (old || new)
        diff->found(diff->context, id, &diff->old, &diff->new);
}

static void diff_blocks(struct diff *diff, enum table_kind kind, const struct table *old,
                        const struct table *new)
{
    uint32_t length = MAX(table_known_length(old), table_known_length(new));

    for (uint32_t block = 0; block < length; block++) {
        bool was = table_flags(old, block) & BLOCK_KNOWN,
             is = table_flags(new, block) & BLOCK_KNOWN;

        if (was && is && table_same_block(old, new, block))
            continue;
        diff->old.index = diff->new.index = block;
        report(diff, (enum sql_table_id)kind, was ? old : NULL, is ? new : NULL);
    }
}

static void diff_table(struct diff *diff, enum table_kind kind, const struct table *old,
                       const struct table *new)
{
    if (table_stored_by_block(kind))
        diff_blocks(diff, kind, old, new);
    else
        report(diff, (enum sql_table_id)kind, table_known_length(old) ? old : NULL,
               table_known_length(new) ? new : NULL);
}

static void diff_claims(struct diff *diff, const struct pkey_claims *old,
                        const struct pkey_claims *new)
{
    size_t n_old = old ? old->n : 0, n_new = new ? new->n : 0;

    for (size_t i = 0, j = 0; i < n_old || j < n_new;) {
        bool was = i < n_old && (j >= n_new || old->items[i].key <= new->items[j].key);
        bool is = j < n_new && (i >= n_old || new->items[j].key <= old->items[i].key);

        report(diff, SQL_CLAIM, was ? &old->items[i] : NULL, is ? &new->items[j] : NULL);
        i += was;
        j += is;
    }
}

static void diff_port(struct diff *diff, const struct port *old, const struct port *new)
{
    static const struct port none;

    report(diff, SQL_PORT, old, new);
    report(diff, SQL_PORT_MEMO, old, new);
    old = old ? old : &none;
    new = new ? new : &none;
    if (old->pkeys != new->pkeys || old->guid != new->guid)
        diff_claims(diff, old->pkeys, new->pkeys);
    for (enum table_kind kind = 0; kind < TABLE_KINDS; kind++)
        if (old->tables[kind] != new->tables[kind])
            diff_table(diff, kind, old->tables[kind], new->tables[kind]);
}

static const struct port *port_of(const struct node *node, unsigned number)
{
    bool exists = node && number <= node->n_ports && (number || node->type == IB_SWITCH);

    return exists ? &node->ports[number] : NULL;
}

/* Whether what a port's row derives from the rest of its node is the same. */
static bool same_surroundings(const struct node *old, const struct node *new)
{
    return old && new &&
           old->present == new->present &&memcmp(old->info, new->info, sizeof(old->info)) == 0 &&
           node_pkey_capacity(old, 1) == node_pkey_capacity(new, 1) &&
           node_cap_mask(old, 0) == node_cap_mask(new, 0) &&
           ib_cap_mask2(old->ports[0].info) == ib_cap_mask2(new->ports[0].info);
}

/* Padding that differs only costs a closer look. */
static bool same_bytes(const void *a, const void *b, size_t size)
{
    return a && b && memcmp(a, b, size) == 0;
}

static void diff_node(void *context, size_t id, const void *old_node, const void *new_node)
{
    struct diff *diff = context;
    const struct node *old = diff->old.node = old_node, *new = diff->new.node = new_node;
    unsigned last_port = MAX(old ? old->n_ports : 0, new ? new->n_ports : 0);

    (void)id;
    if (node_differs_only_in_lft(old, new)) {
        report(diff, SQL_INTENT, old, new);
        diff->old.port = diff->new.port = 0;
        diff_blocks(diff, TABLE_LFT, old->ports[0].tables[TABLE_LFT],
                    new->ports[0].tables[TABLE_LFT]);
        return;
    }
    bool same = same_surroundings(old, new);

    report(diff, SQL_NODE, old, new);
    report(diff, SQL_NODE_NAME, old, new);
    report(diff, SQL_NOMINAL_ROUTES, old, new);
    report(diff, SQL_INTENT, old, new);
    for (unsigned number = 0; number <= last_port; number++) {
        const struct port *was = port_of(old, number), *is = port_of(new, number);

        diff->old.port = diff->new.port = number;
        if (!same || !same_bytes(was, is, sizeof(*is)))
            diff_port(diff, was, is);
    }
}

static void diff_members(struct diff *diff, const struct mcast_group *old,
                         const struct mcast_group *new)
{
    size_t n_old = old ? old->n_members : 0, n_new = new ? new->n_members : 0;

    diff->old.owner = old;
    diff->new.owner = new;
    for (size_t i = 0, j = 0; i < n_old || j < n_new;) {
        bool was = i < n_old && (j >= n_new || old->members[i].guid <= new->members[j].guid);
        bool is = j < n_new && (i >= n_old || new->members[j].guid <= old->members[i].guid);
        const struct mcast_member *before = was ? &old->members[i++] : NULL;
        const struct mcast_member *after = is ? &new->members[j++] : NULL;

        if (!same_bytes(before, after, sizeof(*after)))
            report(diff, SQL_MEMBER, before, after);
    }
}

static void diff_record(void *context, const struct cow_entry *old, const struct cow_entry *new)
{
    struct diff *diff = context;
    const void *was = old ? old->object : NULL, *is = new ? new->object : NULL;

    diff->old.entry = old;
    diff->new.entry = new;
    report(diff, diff->map, was, is);
    if (diff->map == SQL_GROUP)
        diff_members(diff, was, is);
}

static void diff_documents(struct diff *diff, bool in_force, const struct document *const *old,
                           const struct document *const *new)
{
    for (unsigned kind = 0; kind < DOCUMENT_KINDS; kind++) {
        diff->old.index = diff->new.index = in_force *DOCUMENT_KINDS + kind;
        if (old[kind] != new[kind])
            report(diff, SQL_DOCUMENT, old[kind], new[kind]);
    }
}

/* A subnet that nothing has been said about has no row. */
static const struct subnet *unless_new(const struct subnet *subnet)
{
    bool untouched = subnet->node_limit == 1 && !subnet->master_guid && !subnet->prefix &&
                     !subnet->lft_top && !subnet->routing_engine[0];

    return untouched ? NULL : subnet;
}

void diff_subnets(const struct subnet *old, const struct subnet *new, diff_found *found,
                  void *context)
{
    struct diff diff = {.old.subnet = old, .new.subnet = new, .found = found, .context = context};

    report(&diff, SQL_FABRIC, unless_new(old), unless_new(new));
    report(&diff, SQL_FABRIC_MEMO, old, new);
    report(&diff, SQL_ROUTER_MEMORY, old, new);
    diff_documents(&diff, false, old->last_load, new->last_load);
    diff_documents(&diff, true, old->policy, new->policy);
    for (diff.map = 0; diff.map < SQL_TABLES; diff.map++)
        if (sql_tables[diff.map].record_size)
            cow_map_diff(*sql_table_map(&sql_tables[diff.map], old),
                         *sql_table_map(&sql_tables[diff.map], new), diff_record, &diff);
    cow_vec_diff(old->nodes, new->nodes, diff_node, &diff);
}
