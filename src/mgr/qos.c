#include "sqlsm/mgr/qos.h"
#include "sqlsm/mgr/share.h"

#include <string.h>

enum { N_SLS = 16, VL_DROP = 15, VL_CODE_WIDEST = 5, VLARB_BLOCK = 32, VLARB_ENTRIES = 64 };

struct sl2vl {
    uint8_t bytes[N_SLS / 2];
};

const struct qos_options *qos_options_of(const struct config *config, const struct node *node,
                                         unsigned port)
{
    enum qos_port_kind kind = node->type == IB_CA       ? QOS_CA
                              : node->type == IB_ROUTER ? QOS_ROUTER
                              : port == 0               ? QOS_SWITCH_PORT0
                                                        : QOS_SWITCH_EXTERNAL;

    return &config->options.qos_for[kind];
}

static unsigned fold(const struct qos_options *options, unsigned vl_code, unsigned vl)
{
    return vl % MIN(ib_data_vls(vl_code), options->max_vls);
}

static bool is_down(const struct node *node, unsigned port)
{
    return port != 0 && port_state(&node->ports[port]) == IB_DOWN;
}

static unsigned first_managed_port(const struct node *node)
{
    return node_has_enhanced_port0(node) ? 0 : 1;
}

/* `first_block` is 0 for the low-priority table, and 2 for the high. */
static void plan_arbitration(const struct config *config, const struct node *node, unsigned number,
                             uint32_t first_block, struct outbox *out)
{
    const struct qos_options *options = qos_options_of(config, node, number);
    const struct port *port = &node->ports[number];
    const __typeof__(options->vlarb_low[0]) *entries =
        first_block ? options->vlarb_high : options->vlarb_low;
    unsigned capacity = ib_get(port->info, first_block ? PI_VLARB_HIGH_CAP : PI_VLARB_LOW_CAP);
    unsigned vl_code = ib_get(port->info, PI_OPERATIONAL_VLS);
    uint8_t want[VLARB_ENTRIES][2] = {0};

    capacity = MIN(capacity, (unsigned)VLARB_ENTRIES);
    for (unsigned i = 0; i < capacity; i++) {
        want[i][0] = (uint8_t)fold(options, vl_code, entries[i].vl);
        want[i][1] = entries[i].weight;
    }
    for (unsigned at = 0; at < capacity; at += VLARB_BLOCK) {
        const struct table *have = port->tables[TABLE_VLARB];
        uint32_t block = first_block + at / VLARB_BLOCK;
        size_t size = MIN(capacity - at, (unsigned)VLARB_BLOCK) * sizeof(want[0]);

        if (!table_certain(have, block) || memcmp(table_block(have, block), want[at], size) != 0)
            outbox_add(out, (struct port_ref){node->id, (uint8_t)number}, TABLE_VLARB, block,
                       want[at]);
    }
}

static struct sl2vl folded_map(const struct qos_options *options, unsigned vl_code)
{
    struct sl2vl map = {0};

    for (unsigned sl = 0; sl < N_SLS; sl++) {
        unsigned vl = options->sl2vl[sl];

        map.bytes[sl / 2] |= (vl == VL_DROP ? vl : fold(options, vl_code, vl)) << (sl % 2 ? 0 : 4);
    }
    return map;
}

static bool maps_equal(const struct sl2vl *a, const struct sl2vl *b)
{
    return memcmp(a, b, sizeof(*a)) == 0;
}

static bool output_holds(const struct node *node, unsigned output, unsigned first_input,
                         const struct sl2vl *map)
{
    for (unsigned input = first_input; input <= node->n_ports; input++)
        if (!table_holds(node->ports[output].tables[TABLE_SL2VL], input, map))
            return false;
    return true;
}

/* A port that is down has no operational VLs. It keeps the map of whichever width it had, or else
 * is given the one that it will most likely need. */
static struct sl2vl wanted_map(const struct config *config, const struct node *node,
                               unsigned output)
{
    const struct qos_options *options = qos_options_of(config, node, output);
    const struct port *port = &node->ports[output];

    if (!is_down(node, output))
        return folded_map(options, ib_get(port->info, PI_OPERATIONAL_VLS));
    for (unsigned vl_code = 1; vl_code <= VL_CODE_WIDEST; vl_code++) {
        struct sl2vl map = folded_map(options, vl_code);

        if (table_holds(port->tables[TABLE_SL2VL], node->n_ports, &map))
            return map;
    }
    return folded_map(options, MIN(ib_get(port->info, PI_VL_CAP), config->options.max_op_vls));
}

static void add_map(struct outbox *out, const struct node *node, unsigned input, unsigned output,
                    unsigned wildcard, const struct sl2vl *map)
{
    struct port_ref ref = {node->id, (uint8_t)output};

    outbox_add(out, ref, TABLE_SL2VL, input, map)->wildcard = (uint8_t)wildcard;
}

static void plan_pairs(const struct config *config, const struct node *node, unsigned output,
                       struct outbox *out)
{
    struct sl2vl map = wanted_map(config, node, output);
    unsigned last_input = node->type == IB_SWITCH ? node->n_ports : 0;

    for (unsigned input = 0; input <= last_input; input++)
        if (!table_holds(node->ports[output].tables[TABLE_SL2VL], input, &map))
            add_map(out, node, input, output, 0, &map);
}

/* Whether a Set of the whole switch with `chosen`'s map leaves this output needing its own. */
static bool is_exception(const struct node *node, const struct sl2vl *maps, unsigned chosen,
                         unsigned output)
{
    return !maps_equal(&maps[output], &maps[chosen]) && (!is_down(node, output) || chosen == 0);
}

/* The output whose map leaves the fewest exceptions. */
static unsigned commonest_output(const struct node *node, const struct sl2vl *maps,
                                 unsigned *n_exceptions)
{
    unsigned best = 0;

    *n_exceptions = UINT32_MAX;
    for (unsigned chosen = first_managed_port(node); chosen <= node->n_ports && *n_exceptions;
         chosen++) {
        unsigned n = 0;

        for (unsigned output = first_managed_port(node); output <= node->n_ports; output++)
            n += is_exception(node, maps, chosen, output);
        if (n < *n_exceptions) {
            best = chosen;
            *n_exceptions = n;
        }
    }
    return best;
}

/* Takes the cheaper way: the whole switch and then its exceptions, or each output that differs. */
static void plan_wildcards(const struct config *config, const struct node *node, struct outbox *out)
{
    struct sl2vl maps[UINT8_MAX + 1];
    bool needs_set[UINT8_MAX + 1];
    unsigned first = first_managed_port(node), n_differing = 0, n_exceptions;

    for (unsigned output = first; output <= node->n_ports; output++) {
        maps[output] = wanted_map(config, node, output);
        needs_set[output] = !output_holds(node, output, first, &maps[output]);
        n_differing += needs_set[output];
    }
    if (n_differing == 0)
        return;
    unsigned chosen = commonest_output(node, maps, &n_exceptions);
    bool whole = 1 + n_exceptions < n_differing || n_differing == node->n_ports + 1 - first;

    if (whole)
        add_map(out, node, 0, 0, WRITE_ALL_INPUTS | WRITE_ALL_OUTPUTS, &maps[chosen]);
    for (unsigned output = first; output <= node->n_ports; output++)
        if (whole ? is_exception(node, maps, chosen, output) : needs_set[output])
            add_map(out, node, 0, output, WRITE_ALL_INPUTS, &maps[output]);
}

void qos_plan(const struct config *config, const struct node *node, struct outbox *out)
{
    if (!config->options.qos)
        return;
    bool by_wildcard = node->type == IB_SWITCH && config->options.use_optimized_slvl &&
                       ib_get(node->switch_info, SI_OPTIMIZED_SL2VL) &&
                       !node->refuses_sl2vl_wildcard;

    if (by_wildcard && node_cap_mask(node, 0) & IB_CAP_SL_MAPPING)
        plan_wildcards(config, node, out);
    for (unsigned port = first_managed_port(node); port <= node->n_ports; port++) {
        if (!node_port_present(node, port))
            continue;
        if (!by_wildcard && node_cap_mask(node, port) & IB_CAP_SL_MAPPING)
            plan_pairs(config, node, port, out);
        if (!is_down(node, port) && ib_get(node->ports[port].info, PI_VL_CAP) > 1) {
            plan_arbitration(config, node, port, 0, out);
            plan_arbitration(config, node, port, 2, out);
        }
    }
}

static void apply_to_output(struct subnet *subnet, const struct write *write, unsigned output,
                            unsigned flags)
{
    const struct node *node = subnet_node(subnet, write->node);
    struct port_ref ref = {write->node, (uint8_t)output};
    uint32_t n_inputs = node->type == IB_SWITCH ? node->n_ports + 1u : 1;
    bool all_inputs = write->wildcard & WRITE_ALL_INPUTS;
    uint32_t first = all_inputs ? first_managed_port(node) : write->block;
    uint32_t last = all_inputs ? node->n_ports : write->block;
    bool confirms = (flags & (BLOCK_KNOWN | BLOCK_DIRTY)) == BLOCK_KNOWN;

    if (!confirms && !node->ports[output].tables[TABLE_SL2VL])
        return;
    struct table *table = subnet_edit_table(subnet, ref, TABLE_SL2VL, n_inputs);

    for (uint32_t input = first; input <= last; input++) {
        static const struct sl2vl unknown;
        unsigned old_flags = table_flags(table, input);

        if (!(flags & BLOCK_DIRTY))
            table_put(table, input, confirms ? write->data : unknown.bytes, flags);
        else if (old_flags & BLOCK_KNOWN)
            table_set_flags(table, input, old_flags | BLOCK_DIRTY);
    }
    share_table(subnet, ref, TABLE_SL2VL);
}

void qos_apply_sl2vl(struct subnet *subnet, const struct write *write, unsigned flags)
{
    const struct node *node = subnet_node(subnet, write->node);
    bool all_outputs = write->wildcard & WRITE_ALL_OUTPUTS;
    unsigned first = all_outputs ? first_managed_port(node) : write->port;
    unsigned last = all_outputs ? node->n_ports : write->port;

    for (unsigned output = first; output <= last; output++)
        apply_to_output(subnet, write, output, flags);
}
