/* The table `tiers`. It needs only who the nodes are and how they are cabled, which load in a
 * quarter of the time that the subnet does. */
#include "boxes.h"
#include "computed.h"

#include "sqlsm/query/query.h"

#include <inttypes.h>
#include <string.h>

static void copy_blob(sqlite3_stmt *row, int column, uint8_t *out, size_t size)
{
    const void *bytes = sqlite3_column_blob(row, column);

    if (bytes)
        memcpy(out, bytes, MIN(size, (size_t)sqlite3_column_bytes(row, column)));
}

static int add_node(void *subnet, sqlite3_stmt *row, bool is_row)
{
    uint8_t info[IB_NODE_INFO_SIZE] = {0};

    if (!is_row)
        return QUERY_OK;
    copy_blob(row, 1, info, sizeof(info));
    struct node *node = subnet_add_node(subnet, (node_id)sqlite3_column_int64(row, 0), info);
    const void *name = sqlite3_column_blob(row, 3);

    copy_blob(row, 2, node->description, sizeof(node->description));
    if (name)
        node->name = blob_new(name, (size_t)sqlite3_column_bytes(row, 3));
    return QUERY_OK;
}

static struct port_ref end_in(sqlite3_stmt *row, int column)
{
    return (struct port_ref){(node_id)sqlite3_column_int64(row, column),
                             (uint8_t)sqlite3_column_int(row, column + 1)};
}

static int add_cable(void *subnet, sqlite3_stmt *row, bool is_row)
{
    if (!is_row)
        return QUERY_OK;
    struct port_ref near = end_in(row, 0), far = end_in(row, 2);

    if (subnet_port(subnet, near) && subnet_port(subnet, far))
        subnet_set_cable(subnet, near, (struct cable){.peer = far});
    return QUERY_OK;
}

static int add_switches(struct session *session, sqlite3_stmt *insert, const struct subnet *subnet)
{
    struct tiers tiers;
    struct boxes boxes;
    int rc = QUERY_OK;

    tiers_find(subnet, &tiers);
    boxes_find(subnet, &tiers, &boxes);
    for (size_t i = 0; rc == QUERY_OK && i < tiers.switches.n; i++) {
        const struct tiered_switch *at = &tiers.switches.items[i];

        sqlite3_bind_text(insert, 1, xasprintf("0x%016" PRIx64, at->node->guid), -1, free);
        sqlite3_bind_int(insert, 2, (int)at->tier);
        sqlite3_bind_int64(insert, 3, (int64_t)boxes.of_node[at->node->id] + 1);
        sqlite3_bind_text(insert, 4, at->name.text, -1, SQLITE_TRANSIENT);
        rc = computed_add_row(session, insert);
    }
    boxes_free(&boxes);
    tiers_free(&tiers);
    return rc;
}

int computed_fill_tiers(struct session *session, sqlite3_stmt *insert)
{
    struct subnet *subnet = subnet_new();
    struct parameters none = {0};
    int rc = query_named(session, "tiers_nodes", &none, add_node, subnet);

    if (rc == QUERY_OK)
        rc = query_named(session, "tiers_cables", &none, add_cable, subnet);
    if (rc == QUERY_OK)
        rc = add_switches(session, insert, subnet);
    cow_release(subnet);
    return rc;
}
