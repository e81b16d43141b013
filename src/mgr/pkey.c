/* The P_Key tables that follow from the ports' claims, on end ports and on the switches' side. */
#include "pkey_private.h"
#include "sqlsm/base/log.h"

#include <string.h>

static bool is_installed(const struct pkey_claim *claim)
{
    return claim->membership != MEMBER_NONE && claim->index != PKEY_NO_INDEX;
}

static unsigned first_entry(const struct pkey_claim *claim)
{
    return claim->key | (claim->membership == MEMBER_LIMITED ? 0 : IB_PKEY_FULL);
}

static struct table *blank_table(unsigned capacity)
{
    return table_new(TABLE_PKEY, (capacity + IB_PKEY_BLOCK - 1) / IB_PKEY_BLOCK);
}

static void put_entry(struct table *table, int32_t index, unsigned entry)
{
    if (index == PKEY_NO_INDEX || (uint32_t)index >= table->n_blocks * IB_PKEY_BLOCK)
        return;
    table->bytes[2 * index] = (uint8_t)(entry >> 8);
    table->bytes[2 * index + 1] = (uint8_t)entry;
}

/* Devices show an empty slot as 0x0000 or 0x8000, and anything past their capacity. */
static bool holds_block(const struct table *have, const struct table *want, uint32_t block,
                        unsigned capacity)
{
    if (!table_certain(have, block))
        return false;
    const uint8_t *is = table_block(have, block), *wanted = table_block(want, block);
    size_t size = 2 * (size_t)MIN(capacity - block * IB_PKEY_BLOCK, (unsigned)IB_PKEY_BLOCK);

    if (memcmp(is, wanted, size) == 0)
        return true;
    for (size_t at = 0; at < size; at += 2) {
        unsigned entry = (unsigned)is[at] << 8 | is[at + 1];

        if ((entry & IB_PKEY_BASE ? entry : 0) != ((unsigned)wanted[at] << 8 | wanted[at + 1]))
            return false;
    }
    return true;
}

static void plan_end_port(const struct node *node, unsigned number, struct outbox *out)
{
    const struct port *port = &node->ports[number];
    unsigned capacity = node_pkey_capacity(node, number);
    struct table *want = blank_table(capacity);

    for (size_t i = 0; i < port->pkeys->n; i++) {
        const struct pkey_claim *claim = &port->pkeys->items[i];

        if (is_installed(claim))
            put_entry(want, claim->index, first_entry(claim));
        if (claim->membership == MEMBER_BOTH)
            put_entry(want, claim->both_index, claim->key);
    }
    for (uint32_t block = 0; block < want->n_blocks; block++)
        if (!holds_block(port->tables[TABLE_PKEY], want, block, capacity))
            outbox_add(out, (struct port_ref){node->id, (uint8_t)number}, TABLE_PKEY, block,
                       table_block(want, block));
    cow_release(want);
}

static unsigned count_installed(const struct pkey_claims *claims)
{
    unsigned n = 0;

    for (size_t i = 0; i < claims->n; i++)
        n += is_installed(&claims->items[i]);
    return n;
}

static unsigned possible_enforcement(const struct config *config, const struct node *node)
{
    unsigned able = (ib_get(node->switch_info, SI_CAN_ENFORCE_IN) ? ENFORCE_IN : 0) |
                    (ib_get(node->switch_info, SI_CAN_ENFORCE_OUT) ? ENFORCE_OUT : 0);

    return ib_get(node->switch_info, SI_ENFORCEMENT_CAP) ? able & config->options.part_enforce
                                                         : ENFORCE_OFF;
}

/* Keys keep the end port's indices where they can, so that a change touches one block and no
 * other key is missing for a moment. The rest fill the gaps. */
static struct table *switch_port_table(const struct pkey_claims *claims, unsigned capacity)
{
    struct table *want = blank_table(capacity);
    int32_t gap = 0;

    for (size_t i = 0; i < claims->n; i++)
        if (is_installed(&claims->items[i]) && claims->items[i].index < (int32_t)capacity)
            put_entry(want, claims->items[i].index, first_entry(&claims->items[i]));
    for (size_t i = 0; i < claims->n; i++) {
        if (!is_installed(&claims->items[i]) || claims->items[i].index < (int32_t)capacity)
            continue;
        while (want->bytes[2 * gap] || want->bytes[2 * gap + 1])
            gap++;
        put_entry(want, gap, first_entry(&claims->items[i]));
    }
    return want;
}

static void plan_switch_port(const struct config *config, const struct node *node, unsigned number,
                             const struct pkey_claims *claims, struct outbox *out)
{
    static const uint8_t no_keys[IB_SMP_DATA_SIZE];
    const struct table *have = node->ports[number].tables[TABLE_PKEY];
    unsigned capacity = node_pkey_capacity(node, number);

    if (config->options.part_enforce == ENFORCE_OFF || count_installed(claims) > capacity)
        return;
    struct table *want = switch_port_table(claims, capacity);
    bool enforces = possible_enforcement(config, node) != ENFORCE_OFF;

    for (uint32_t block = 0; block < want->n_blocks; block++) {
        /* A key left in a block that we have never seen matters only if it is enforced. */
        bool matters = enforces || table_flags(have, block) ||
                       memcmp(table_block(want, block), no_keys, sizeof(no_keys)) != 0;

        if (matters && !holds_block(have, want, block, capacity))
            outbox_add(out, (struct port_ref){node->id, (uint8_t)number}, TABLE_PKEY, block,
                       table_block(want, block));
    }
    cow_release(want);
}

/* NULL if the cable is dead, or leads to a switch or to a port that has no claims yet. */
static const struct pkey_claims *facing_claims(const struct subnet *subnet, const struct port *port)
{
    const struct port *peer = port->cable.live ? subnet_port(subnet, port->cable.peer) : NULL;

    return peer ? peer->pkeys : NULL;
}

static void plan_port(const struct subnet *subnet, const struct config *config,
                      const struct node *node, unsigned number, struct outbox *out)
{
    const struct port *port = &node->ports[number];

    if (!node_port_present(node, number))
        return;
    if (!node_is_end_port(node, number)) {
        const struct pkey_claims *claims = facing_claims(subnet, port);

        if (claims)
            plan_switch_port(config, node, number, claims, out);
    } else if (port->pkeys) {
        plan_end_port(node, number, out);
    }
}

void pkey_plan(const struct subnet *subnet, const struct config *config, const struct node *node,
               struct outbox *out)
{
    for_each_port (number, node)
        plan_port(subnet, config, node, number, out);
}

bool pkey_is_installed(const struct subnet *subnet, const struct config *config,
                       struct port_ref ref)
{
    struct outbox out = {0};

    plan_port(subnet, config, subnet_node(subnet, ref.node), ref.port, &out);
    bool installed = out.writes.n == 0;

    outbox_free(&out);
    return installed;
}

unsigned pkey_enforcement(const struct subnet *subnet, const struct config *config,
                          struct port_ref switch_port)
{
    const struct node *node = subnet_node(subnet, switch_port.node);
    const struct port *port = &node->ports[switch_port.port];
    const struct pkey_claims *claims = facing_claims(subnet, port);

    if (claims)
        return count_installed(claims) <= node_pkey_capacity(node, switch_port.port)
                   ? possible_enforcement(config, node)
                   : ENFORCE_OFF;
    if (port->cable.live && subnet_node(subnet, port->cable.peer.node)->type == IB_SWITCH)
        return ENFORCE_OFF;
    /* Nothing is known of the other end, which is no reason to open the port up. */
    return (ib_get(port->info, PI_ENFORCE_IN) ? ENFORCE_IN : 0) |
           (ib_get(port->info, PI_ENFORCE_OUT) ? ENFORCE_OUT : 0);
}

void pkey_warn_unenforced(const struct subnet *subnet, const struct config *config,
                          struct port_ref end_port)
{
    const struct port *port = subnet_port(subnet, end_port);
    const struct node *peer = port->cable.live ? subnet_node(subnet, port->cable.peer.node) : NULL;

    if (!peer || peer->type != IB_SWITCH || possible_enforcement(config, peer) == ENFORCE_OFF)
        return;
    unsigned needed = count_installed(port->pkeys);
    unsigned capacity = node_pkey_capacity(peer, port->cable.peer.port);

    if (needed > capacity)
        log_warn("%s has %u P_Keys, but switch port %s holds %u: partitions are not enforced "
                 "there; take the port out of some partitions",
                 port_label(subnet, end_port).text, needed,
                 port_label(subnet, port->cable.peer).text, capacity);
}

uint16_t pkey_default_index(const struct port *port)
{
    const struct pkey_claims *claims = port->pkeys;
    const struct pkey_claim *last = claims && claims->n ? &claims->items[claims->n - 1] : NULL;

    return last && last->key == IB_PKEY_DEFAULT && is_installed(last) ? (uint16_t)last->index : 0;
}
