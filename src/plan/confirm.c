/* What a device's reply to a Set puts into the subnet. */
#include "sqlsm/base/log.h"
#include "sqlsm/mgr/disable.h"
#include "sqlsm/mgr/qos.h"
#include "sqlsm/mgr/share.h"
#include "sqlsm/plan/plan.h"

#include <string.h>

static bool confirm_port(const struct link_goal *goal, struct subnet *subnet,
                         const struct write *write, const uint8_t *reply, int64_t now_at_ms)
{
    struct port_ref ref = {write->node, write->port};
    enum ib_port_state was = port_state(subnet_port(subnet, ref));
    uint64_t asked = ib_get(write->data, PI_STATE), state = ib_get(reply, PI_STATE);

    if (asked == IB_DOWN)
        link_confirm_restart(goal, subnet, ref, write->data, reply);
    /* The discovery must see a link's fall for itself, so the stored state stays as it was. */
    if (write->port && (state < was || asked == IB_DOWN))
        return false;
    /* The reading that ended its joins was another host's, over a moved cable. */
    if (subnet_node(subnet, ref.node)->type != IB_SWITCH && was == IB_INIT && state == IB_ACTIVE)
        subnet_edit_port(subnet, ref)->reregister = true;
    link_read_port(subnet, ref, reply);
    link_record_rate(subnet, ref);
    if (asked != IB_STATE_UNCHANGED)
        return state >= asked;

    struct port *port = subnet_edit_port(subnet, ref);

    if (ib_get(write->data, PI_CLIENT_REREGISTER)) {
        port->reregister = false;
        port->reregistered_at_ms = now_at_ms;
    }
    return link_confirm_port(goal, subnet, ref, write->data);
}

static void confirm_block(struct subnet *subnet, const struct write *write, const uint8_t *reply)
{
    const struct table_descriptor *kind = &table_descriptors[write->kind];
    struct port_ref ref = {write->node, write->port};
    uint32_t n_blocks = write->block + 1;
    bool kept = memcmp(reply, write->data, kind->block_size) == 0;

    /* Whole at once, or a cold start would copy the table for each block. */
    if (kind->ends_at_lft_top)
        n_blocks = MAX(n_blocks, subnet->lft_top / IB_LFT_BLOCK + 1u);
    table_put(subnet_edit_table(subnet, ref, write->kind, n_blocks), write->block, write->data,
              BLOCK_KNOWN | (write->superseded ? BLOCK_DIRTY : 0) | (kept ? 0 : BLOCK_STUCK));
    if (kind->mostly_alike)
        share_table(subnet, ref, write->kind);
    if (!kept && !kind->shows_other_padding)
        log_warn("%s: took %s block %u but shows other values; it is not sent again",
                 port_label(subnet, ref).text, kind->name, write->block);
}

bool plan_confirm(const struct link_goal *goal, struct subnet *subnet, const struct write *write,
                  const uint8_t *reply, int64_t now_at_ms)
{
    if (write->kind == WRITE_PORT_INFO && ib_get(write->data, PI_PHYSICAL_STATE))
        return disable_confirm(subnet, write, reply);
    if (write->kind == WRITE_PORT_INFO)
        return confirm_port(goal, subnet, write, reply, now_at_ms);
    if (write->kind == WRITE_SWITCH_INFO) {
        link_read_switch(subnet, write->node, reply);
        link_confirm_switch(goal, subnet, write->node);
    } else if (table_descriptors[write->kind].has_wildcards) {
        qos_apply_sl2vl(subnet, write, BLOCK_KNOWN);
    } else {
        confirm_block(subnet, write, reply);
    }
    return true;
}
