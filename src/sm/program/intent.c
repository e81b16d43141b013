#include "intent.h"

#include "sqlsm/mgr/qos.h"

enum { MOST_BLOCKS = 512 * 16 }; /* An MFT's. */

static void find_superseded(const struct subnet *subnet, struct outbox *out)
{
    uint8_t **written = xcalloc((size_t)subnet->node_limit * TABLE_KINDS, sizeof(*written));

    for (size_t i = out->writes.n; i-- > 0;) {
        struct write *write = &out->writes.items[i];

        if (write->kind >= TABLE_KINDS || !table_descriptors[write->kind].written_in_steps)
            continue;
        uint8_t **blocks = &written[write->node * TABLE_KINDS + write->kind];

        if (!*blocks)
            *blocks = xcalloc(MOST_BLOCKS / 8, 1);
        write->superseded = (*blocks)[write->block / 8] >> write->block % 8 & 1;
        (*blocks)[write->block / 8] |= 1 << write->block % 8;
    }
    for (size_t i = 0; i < (size_t)subnet->node_limit * TABLE_KINDS; i++)
        free(written[i]);
    free(written);
}

static void set_dirty(struct subnet *subnet, const struct write *write, bool dirty)
{
    struct port_ref ref = {write->node, write->port};

    if (write->kind == WRITE_PORT_INFO) {
        subnet_edit_port(subnet, ref)->info_dirty = dirty;
    } else if (write->kind == WRITE_SWITCH_INFO) {
        subnet_edit_node(subnet, write->node)->switch_info_dirty = dirty;
    } else {
        struct table *table = subnet_edit_table(subnet, ref, write->kind, write->block + 1);
        unsigned flags = table_flags(table, write->block) & ~BLOCK_DIRTY;

        table_set_flags(table, write->block, flags | (dirty ? BLOCK_DIRTY : 0));
    }
}

/* A block without a row is unknown already, and a successor reads any port that is not Active.
 * It must know of a restart, though, or it would blame the cable; and a port without a
 * link is disabled or enabled with no other sign. */
static bool is_relied_on(const struct subnet *subnet, const struct write *write)
{
    const struct node *node = subnet_node(subnet, write->node);
    const struct port *port = &node->ports[write->port];

    if (write->kind == WRITE_PORT_INFO)
        return !port->info_dirty &&
               (write->port == 0 || port_state(port) == IB_ACTIVE ||
                ib_get(write->data, PI_STATE) == IB_DOWN || ib_get(write->data, PI_PHYSICAL_STATE));
    if (write->kind == WRITE_SWITCH_INFO)
        return !node->switch_info_dirty;
    return table_certain(port->tables[write->kind], write->block);
}

bool intent_note(struct subnet *subnet, struct outbox *out, uint8_t *progress)
{
    bool noted = false;

    if (out->writes.items[out->writes.n - 1].wave != out->writes.items[0].wave)
        find_superseded(subnet, out);
    /* Backwards, so that the note belongs to a block's last write. */
    for (size_t i = out->writes.n; i-- > 0;) {
        const struct write *write = &out->writes.items[i];

        if (write->kind < TABLE_KINDS && table_descriptors[write->kind].has_wildcards) {
            qos_apply_sl2vl(subnet, write, BLOCK_DIRTY);
            noted = true;
        } else if (is_relied_on(subnet, write)) {
            set_dirty(subnet, write, true);
            progress[i] = INTENT_NOTED;
            noted = true;
        }
    }
    return noted;
}

bool intent_is_missing(const struct subnet *subnet, const void *outbox)
{
    const struct outbox *out = outbox;

    for_each_item (write, &out->writes)
        if (subnet_port(subnet, (struct port_ref){write->node, write->port}) &&
            is_relied_on(subnet, write))
            return true;
    return false;
}

void intent_withdraw(struct subnet *subnet, const struct write *write)
{
    set_dirty(subnet, write, false);
}

static bool is_dirty(const struct port *port)
{
    for (unsigned kind = 0; kind < TABLE_KINDS; kind++)
        for (uint32_t block = 0; port->tables[kind] && block < port->tables[kind]->n_blocks;
             block++)
            if (table_flags(port->tables[kind], block) & BLOCK_DIRTY)
                return true;
    return port->info_dirty;
}

bool intent_is_open(const struct subnet *subnet)
{
    for_each_node (node, subnet)
        for_each_port (port, node)
            if (node->present &&
                (node->needs_read || node->switch_info_dirty || is_dirty(&node->ports[port])))
                return true;
    return false;
}
