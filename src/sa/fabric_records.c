/* The records that describe the SA itself, nodes, ports, links and subnet managers. */
#include "query.h"

#include <endian.h>
#include <string.h>

enum { ATTRIBUTE_AT = 4 }; /* Where a device's attribute starts, after the LID. */

enum {
    CAP_SENDS_TRAPS = 1 << 1,
    CAP2_SEND_ONLY_FULL_MEMBER = 1 << 12,
    CAP2_WIDTH_2X = 1 << 13,
    CAP2_HDR = 1 << 15,
    RESPONSE_TIME = 16,
};

static enum sa_status get_class_port_info(struct query *query)
{
    const struct options *options = &query->config->options;
    uint32_t mask2 =
        UMAD_SA_CAP_MASK2_IS_ADDITIONAL_GUID_SUP | UMAD_SA_CAP_MASK2_IS_FULL_PORTINFO_REC_SUP |
        UMAD_SA_CAP_MASK2_IS_EXT_SPEEDS_SUP | UMAD_SA_CAP_MASK2_IS_MCAST_SERVICE_REC_SUP |
        UMAD_SA_CAP_MASK2_IS_PORT_INFO_CAPMASK2_MATCH_SUP | CAP2_SEND_ONLY_FULL_MEMBER |
        CAP2_WIDTH_2X | CAP2_HDR | (options->use_mfttop ? UMAD_SA_CAP_MASK2_IS_MCAST_TOP_SUP : 0) |
        (options->qos ? UMAD_SA_CAP_MASK2_IS_QOS_SUP : 0);
    struct umad_class_port_info info = {
        .base_ver = UMAD_BASE_VERSION,
        .class_ver = UMAD_SA_CLASS_VERSION,
        .cap_mask = htobe16(CAP_SENDS_TRAPS | UMAD_SA_CAP_MASK_IS_MULTIPATH_SUP |
                            UMAD_SA_CAP_MASK_IS_PORTINFO_CAP_MASK_MATCH_SUP |
                            (options->disable_multicast ? 0 : UMAD_SA_CAP_MASK_IS_UD_MCAST_SUP)),
        .cap_mask2_resp_time = htobe32(mask2 << 5 | RESPONSE_TIME),
        .redir_qp = htobe32(1),
        .redir_qkey = htobe32(UMAD_QKEY),
        .trap_qkey = htobe32(UMAD_QKEY),
    };

    query_add(query, &info);
    return SA_OK;
}

const struct record_type class_port_info_type = {
    .attribute = UMAD_ATTR_CLASS_PORT_INFO,
    .size = sizeof(struct umad_class_port_info),
    .get_only = true,
    .get = get_class_port_info,
};

enum { NODE_RECORD_SIZE = 112, HAS_NODE_GUID = COMPONENT(7), HAS_PORT_GUID = COMPONENT(8) };

static void offer_node(struct query *query, const struct node *node, unsigned end_port)
{
    uint8_t record[NODE_RECORD_SIZE] = {0}, *info = record + ATTRIBUTE_AT;

    ib_put(record, RECORD_LID, node->ports[end_port].lid);
    memcpy(info, node->info, sizeof(node->info));
    ib_put(info, NI_PORT_GUID, node->ports[end_port].guid);
    ib_put(info, NI_LOCAL_PORT, end_port);
    memcpy(info + sizeof(node->info), node->description, sizeof(node->description));
    query_offer(query, record);
}

static enum sa_status get_nodes(struct query *query)
{
    const uint8_t *info = query->record + ATTRIBUTE_AT;

    if (query_has(query, COMPONENT(0)) || !(query->mask & (HAS_NODE_GUID | HAS_PORT_GUID)))
        return query_each_end_port(query, offer_node);
    const struct node *node = subnet_node(
        query->subnet, query_has(query, HAS_PORT_GUID)
                           ? subnet_find_port(query->subnet, ib_get(info, NI_PORT_GUID)).node
                           : subnet_find_node(query->subnet, ib_get(info, NI_NODE_GUID)));

    for (unsigned number = 0; node && number <= node->n_ports; number++)
        if (sa_port_is_up(node, number) &&
            query_sees_port(query, (struct port_ref){node->id, (uint8_t)number}))
            offer_node(query, node, number);
    return SA_OK;
}

const struct record_type node_record_type = {
    .attribute = UMAD_SA_ATTR_NODE_REC,
    .size = NODE_RECORD_SIZE,
    .widths = (const uint16_t[]){16, 16, 8, 8, 8, 8, 64, 64, 64, 16, 16, 32, 8, 24, 512, 0},
    .unmatched = COMPONENT(0) | COMPONENT(1),
    .get = get_nodes,
};

enum {
    PORT_RECORD_SIZE = 72,
    PORT_NUMBER_AT = 2,
    PORT_OPTIONS_AT = 3,
    OPTION_KNOWS_EXTENDED_SPEEDS = 0x80,
    SPEED_QDR = 4,
};
#define HAS_PORT_OPTIONS COMPONENT(2)
#define HAS_CAP_MASK COMPONENT(7)
#define HAS_CAP_MASK2 COMPONENT(53)

/* A bit of the modifier turns "equals" into "has these bits". */
static bool capabilities_match(const struct query *query, const uint8_t *info, uint64_t component,
                               ib_field field, unsigned modifier_bit)
{
    uint64_t asked = ib_get(query->record + ATTRIBUTE_AT, field), held = ib_get(info, field);
    bool subset = be32toh(query->request->packet.mad_hdr.attr_mod) >> modifier_bit & 1;

    return !query_has(query, component) || (subset ? held & asked : held) == asked;
}

/* A client that predates extended speeds is shown the fastest that it knows. */
static void show_as_qdr(uint8_t *info)
{
    ib_put(info, PI_SPEED_SUPPORTED, ib_get(info, PI_SPEED_SUPPORTED) | SPEED_QDR);
    ib_put(info, PI_SPEED_ENABLED, ib_get(info, PI_SPEED_ENABLED) | SPEED_QDR);
    ib_put(info, PI_SPEED_ACTIVE, SPEED_QDR);
}

static void offer_ports(struct query *query, const struct node *node, unsigned end_port)
{
    unsigned last = node->type == IB_SWITCH ? node->n_ports : end_port;
    bool knows_extended = query_has(query, HAS_PORT_OPTIONS) &&
                          query->record[PORT_OPTIONS_AT] & OPTION_KNOWS_EXTENDED_SPEEDS;

    for (unsigned number = end_port; number <= last && query_spend(query, 1); number++) {
        const struct port *port = &node->ports[number];
        uint8_t record[PORT_RECORD_SIZE] = {0}, *info = record + ATTRIBUTE_AT;

        if (!port->has_info ||
            !capabilities_match(query, port->info, HAS_CAP_MASK, PI_CAP_MASK, 31) ||
            !capabilities_match(query, port->info, HAS_CAP_MASK2, PI_CAP_MASK2, 30))
            continue;
        ib_put(record, RECORD_LID, node->ports[end_port].lid);
        record[PORT_NUMBER_AT] = (uint8_t)number;
        memcpy(info, port->info, sizeof(port->info));
        if (!knows_extended && node_cap_mask(node, number) & IB_CAP_EXTENDED_SPEEDS &&
            ib_get(info, PI_SPEED_EXT_ACTIVE))
            show_as_qdr(info);
        query_offer(query, record);
    }
}

static enum sa_status get_ports(struct query *query)
{
    return query_each_end_port(query, offer_ports);
}

const struct record_type port_info_record_type = {
    .attribute = UMAD_SA_ATTR_PORT_INFO_REC,
    .size = PORT_RECORD_SIZE,
    /* clang-format off */
    .widths = (const uint16_t[]){
        /*  0 */ 16, 8, 8, 64, 64, 16, 16, 32, 16, 16,
        /* 10 */ 8, 8, 8, 8, 4, 4, 4, 4, 2, 3,
        /* 20 */ 3, 4, 4, 4, 4, 4, 4, 8, 8, 8,
        /* 30 */ 4, 4, 3, 5, 4, 1, 1, 1, 1, 16,
        /* 40 */ 16, 16, 8, 1, 2, 5, 3, 5, 4, 4,
        /* 50 */ 16, 8, 24, 16, 4, 4, 3, 5, 0},
    /* clang-format on */
    .unmatched = COMPONENT(0) | HAS_PORT_OPTIONS | HAS_CAP_MASK | COMPONENT(19) | COMPONENT(46) |
                 COMPONENT(51) | HAS_CAP_MASK2 | COMPONENT(56),
    .get = get_ports,
};

enum {
    LINK_RECORD_SIZE = 8,
    LINK_FROM_PORT = IB_FIELD(16, 8),
    LINK_TO_PORT = IB_FIELD(24, 8),
    LINK_TO_LID = IB_FIELD(32, 16),
    HAS_TO_LID = COMPONENT(3),
};

static struct port_ref end_port_of(const struct subnet *subnet, struct port_ref ref)
{
    return subnet_node(subnet, ref.node)->type == IB_SWITCH ? (struct port_ref){ref.node, 0} : ref;
}

static void offer_link(struct query *query, struct port_ref from, struct port_ref to)
{
    const struct subnet *subnet = query->subnet;
    struct port_ref from_end = end_port_of(subnet, from), to_end = end_port_of(subnet, to);
    uint8_t record[LINK_RECORD_SIZE] = {0};

    if (!query_sees_port(query, from_end) || !query_sees_port(query, to_end) ||
        (query_has(query, HAS_TO_LID) &&
         !port_ref_equal(to_end, sa_port_at_lid(subnet, ib_get(query->record, LINK_TO_LID)))))
        return;
    ib_put(record, RECORD_LID, subnet_port(subnet, from_end)->lid);
    ib_put(record, LINK_FROM_PORT, from.port);
    ib_put(record, LINK_TO_PORT, to.port);
    ib_put(record, LINK_TO_LID, subnet_port(subnet, to_end)->lid);
    query_offer(query, record);
}

static void offer_cables(struct query *query, const struct node *node, unsigned end_port,
                         bool outwards)
{
    unsigned last = node->type == IB_SWITCH ? node->n_ports : end_port;

    for (unsigned number = end_port; number <= last; number++) {
        const struct cable *cable = &node->ports[number].cable;
        struct port_ref near = {node->id, (uint8_t)number};

        if (cable->live)
            offer_link(query, outwards ? near : cable->peer, outwards ? cable->peer : near);
    }
}

static void offer_links_from(struct query *query, const struct node *node, unsigned end_port)
{
    offer_cables(query, node, end_port, true);
}

static enum sa_status get_links(struct query *query)
{
    if (query_has(query, COMPONENT(0)) || !query_has(query, HAS_TO_LID))
        return query_each_end_port(query, offer_links_from);
    struct port_ref to = sa_port_at_lid(query->subnet, ib_get(query->record, LINK_TO_LID));

    if (to.node)
        offer_cables(query, subnet_node(query->subnet, to.node), to.port, false);
    return SA_OK;
}

const struct record_type link_record_type = {
    .attribute = UMAD_SA_ATTR_LINK_REC,
    .size = LINK_RECORD_SIZE,
    .widths = (const uint16_t[]){16, 8, 8, 16, 0},
    .unmatched = COMPONENT(0) | HAS_TO_LID,
    .get = get_links,
};

enum { SWITCH_RECORD_SIZE = 24 };

static void offer_switch(struct query *query, const struct node *node, unsigned end_port)
{
    uint8_t record[SWITCH_RECORD_SIZE] = {0};

    if (!node->has_switch_info)
        return;
    ib_put(record, RECORD_LID, node->ports[end_port].lid);
    memcpy(record + ATTRIBUTE_AT, node->switch_info, sizeof(node->switch_info));
    query_offer(query, record);
}

static enum sa_status get_switches(struct query *query)
{
    return query_each_end_port(query, offer_switch);
}

const struct record_type switch_info_record_type = {
    .attribute = UMAD_SA_ATTR_SWITCH_INFO_REC,
    .size = SWITCH_RECORD_SIZE,
    .widths =
        (const uint16_t[]){16, 16, 16, 16, 16, 16, 8, 8, 8, 5, 1, 2, 16, 16, 1, 1, 1, 1, 1, 0},
    .unmatched = COMPONENT(0) | COMPONENT(1),
    .get = get_switches,
};

enum { SM_RECORD_SIZE = 32 };

static enum sa_status get_sms(struct query *query)
{
    struct port_ref named = sa_port_at_lid(query->subnet, ib_get(query->record, RECORD_LID));

    for_each_entry (entry, query->subnet->sms) {
        const struct known_sm *sm = entry->object;
        const struct node *node = subnet_node(query->subnet, sm->port.node);
        uint8_t record[SM_RECORD_SIZE] = {0}, *info = record + ATTRIBUTE_AT;

        if (!node || !sa_port_is_up(node, sm->port.port) || !query_sees_port(query, sm->port) ||
            (query_has(query, COMPONENT(0)) && !port_ref_equal(named, sm->port)))
            continue;
        ib_put(record, RECORD_LID, node->ports[sm->port.port].lid);
        ib_put(info, SMI_GUID, sm->guid);
        ib_put(info, SMI_PRIORITY, sm->priority);
        ib_put(info, SMI_STATE, sm->state);
        query_offer(query, record);
    }
    return SA_OK;
}

const struct record_type sm_info_record_type = {
    .attribute = UMAD_SA_ATTR_SM_INFO_REC,
    .size = SM_RECORD_SIZE,
    .widths = (const uint16_t[]){16, 16, 64, 64, 32, 4, 4, 0},
    .unmatched = COMPONENT(0) | COMPONENT(1),
    .get = get_sms,
};
