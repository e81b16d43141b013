#include "sqlsm/query/compare.h"

#include "sqlsm/base/text.h"

#include <string.h>

void items_start(struct rows *rows)
{
    static const char *const columns[] = {"item", "value", "detail"};

    rows_columns(rows, columns, COUNT_OF(columns));
}

void items_figure(struct rows *rows, const char *item, uint64_t value, const char *detail)
{
    rows_text(rows, item);
    rows_integer(rows, (int64_t)value);
    rows_text(rows, detail);
}

void items_fact(struct rows *rows, const char *item, const char *detail)
{
    rows_text(rows, item);
    rows_text(rows, NULL);
    rows_text(rows, detail);
}

void items_busiest_link(struct rows *rows, const char *item, const struct subnet *subnet,
                        const struct traffic *traffic)
{
    struct port_ref out = traffic->busiest;
    char ends[2 * sizeof(struct label) + 8] = "";

    if (out.node)
        text_append(ends, sizeof(ends), "%s -> %s", port_label(subnet, out).text,
                    port_label(subnet, subnet_port(subnet, out)->cable.peer).text);
    items_figure(rows, item, traffic_routes(traffic, out), out.node ? ends : NULL);
}

/* What the port really holds: a key that did not fit its table is no key. */
static enum membership held(const struct pkey_claim *claim)
{
    return claim && claim->index != PKEY_NO_INDEX ? claim->membership : MEMBER_NONE;
}

static int by_key(const void *key, const void *claim)
{
    return *(const uint16_t *)key - ((const struct pkey_claim *)claim)->key;
}

static size_t compare_port_keys(struct rows *rows, const struct subnet *has,
                                const struct subnet *lacks, struct port_ref ref, const char *item)
{
    const struct pkey_claims *own = subnet_port(has, ref)->pkeys;
    const struct pkey_claims *other =
        subnet_port(lacks, ref) ? subnet_port(lacks, ref)->pkeys : NULL;
    size_t count = 0;

    for (size_t i = 0; own && own != other && i < own->n; i++) {
        const struct pkey_claim *claim = &own->items[i];
        const struct pkey_claim *match =
            other ? bsearch(&claim->key, other->items, other->n, sizeof(*claim), by_key) : NULL;
        const struct partition *partition =
            cow_map_get(has->partitions, (struct cow_key){0, claim->key});

        if (held(claim) == MEMBER_NONE || held(claim) == held(match))
            continue;
        count++;
        if (rows) {
            char *text =
                xasprintf("%s: 0x%04x %s, %s", port_label(has, ref).text, claim->key,
                          partition ? partition->name : "", membership_name(claim->membership));

            items_fact(rows, item, text);
            free(text);
        }
    }
    return count;
}

size_t compare_keys(const struct subnet *has, const struct subnet *lacks, struct rows *rows,
                    const char *item)
{
    size_t count = 0;

    for_each_node (node, has)
        for_each_port (number, node)
            count += compare_port_keys(rows, has, lacks,
                                       (struct port_ref){node->id, (uint8_t)number}, item);
    return count;
}

struct route_changes compare_routes(const struct subnet *before, const struct subnet *after)
{
    struct route_changes changes = {0};

    for_each_switch (node, after) {
        const struct table *old = subnet_node(before, node->id)->ports[0].tables[TABLE_LFT];
        const struct table *new = node->ports[0].tables[TABLE_LFT];

        if (old == new || !new)
            continue;
        changes.switches++;
        for (unsigned lid = 0; lid < new->n_blocks *IB_LFT_BLOCK; lid++)
            changes.entries += table_lft_port(old, lid) != table_lft_port(new, lid);
    }
    return changes;
}

/* A block that is not stored lies beyond every group. */
static const uint8_t *mft_block(const struct table *mft, uint32_t block)
{
    static const uint8_t empty[IB_SMP_DATA_SIZE];

    return table_flags(mft, block) & BLOCK_KNOWN ? table_block(mft, block) : empty;
}

size_t compare_trees(const struct subnet *before, const struct subnet *after)
{
    enum { MASK_SIZE = IB_MFT_POSITION_PORTS / 8 };
    const struct cow_map *changed = NULL;

    for_each_switch (node, after) {
        const struct table *old = subnet_node(before, node->id)->ports[0].tables[TABLE_MFT];
        const struct table *new = node->ports[0].tables[TABLE_MFT];

        for (uint32_t block = 0; new &&old != new &&block < new->n_blocks; block++)
            for (size_t i = 0; i < IB_MFT_BLOCK; i++)
                if (memcmp(mft_block(old, block) + MASK_SIZE * i,
                           mft_block(new, block) + MASK_SIZE * i, MASK_SIZE) != 0)
                    cow_map_put(&changed, (struct cow_key){block / node_mft_positions(node), i});
    }
    size_t n = cow_map_count(changed);

    cow_release(changed);
    return n;
}
