#include "sqlsm/mgr/share.h"

/* Ports are programmed roughly in order, so the ones just before are complete. */
enum { PORTS_TRIED = 3, NODES_TRIED = 4 };

static bool take_if_equal(struct subnet *subnet, struct port_ref ref, enum table_kind kind,
                          struct port_ref other)
{
    const struct port *other_port = subnet_port(subnet, other);
    const struct table *own = subnet_port(subnet, ref)->tables[kind];
    const struct table *table = other_port ? other_port->tables[kind] : NULL;

    if (!table_equal(own, table))
        return false;
    if (own != table)
        cow_replace(&subnet_edit_port(subnet, ref)->tables[kind], cow_retain(table));
    return true;
}

void share_table(struct subnet *subnet, struct port_ref ref, enum table_kind kind)
{
    for (unsigned back = MIN(ref.port, PORTS_TRIED); back > 0; back--)
        if (take_if_equal(subnet, ref, kind, (struct port_ref){ref.node, ref.port - back}))
            return;
    for (node_id back = MIN(ref.node, NODES_TRIED); back > 0; back--)
        if (take_if_equal(subnet, ref, kind, (struct port_ref){ref.node - back, ref.port}))
            return;
}
