#include "sqlsm/mgr/link.h"

#include "link_rate.h"
#include "sqlsm/base/log.h"
#include "sqlsm/base/text.h"
#include "sqlsm/mgr/pkey.h"
#include "sqlsm/mgr/qos.h"

#include <inttypes.h>
#include <string.h>

enum { DOWN_DEFAULT_POLLING = 2, ALL_VLS = 5, LAST_CODE = 5, MOST_RESTARTS = 3 };

/* The fields that we manage. A field's place here is its bit in the stored `ignored_fields`. */
static const ib_field port_fields[] = {
    PI_LID,
    PI_SM_LID,
    PI_GID_PREFIX,
    PI_LMC,
    PI_SM_SL,
    PI_SUBNET_TIMEOUT,
    PI_M_KEY_LEASE,
    PI_M_KEY_PROTECT,
    PI_NEIGHBOR_MTU,
    PI_OPERATIONAL_VLS,
    PI_VL_HIGH_LIMIT,
    PI_PHY_ERROR_THRESHOLD,
    PI_OVERRUN_THRESHOLD,
    PI_VL_STALL_COUNT,
    PI_HOQ_LIFE,
    PI_ENFORCE_IN,
    PI_ENFORCE_OUT,
    PI_WIDTH_ENABLED,
    PI_SPEED_ENABLED,
    PI_SPEED_EXT_ENABLED,
    PI_SPEED_EXT2_ENABLED,
    0,
};
static const char *const port_field_names[] = {
    "LID",
    "MasterSMLID",
    "GidPrefix",
    "LMC",
    "MasterSMSL",
    "SubnetTimeOut",
    "M_KeyLeasePeriod",
    "M_KeyProtectBits",
    "NeighborMTU",
    "OperationalVLs",
    "VLHighLimit",
    "LocalPhyErrors",
    "OverrunErrors",
    "VLStallCount",
    "HOQLife",
    "PartitionEnforcementInbound",
    "PartitionEnforcementOutbound",
    "LinkWidthEnabled",
    "LinkSpeedEnabled",
    "LinkSpeedExtEnabled",
    "LinkSpeedExtEnabled2",
};
_Static_assert(COUNT_OF(port_field_names) == COUNT_OF(port_fields) - 1, "a name for each field");
enum { ADDRESS_FIELDS = 0x3, MTU_FIELD = 0x100, VLS_FIELD = 0x200 };
enum { FAR_END_FIELDS = MTU_FIELD | VLS_FIELD };
static const ib_field switch_fields[] = {SI_LFT_TOP, SI_MFT_TOP, SI_LIFE_TIME, 0};

/* Zero means "no change" in these, and echoing some of them is an error. */
static const ib_field command_fields[] = {
    PI_STATE,         PI_PHYSICAL_STATE,    PI_DOWN_DEFAULT,       PI_WIDTH_ENABLED,
    PI_SPEED_ENABLED, PI_SPEED_EXT_ENABLED, PI_SPEED_EXT2_ENABLED,
};

static uint32_t differing(const ib_field *fields, const uint8_t *a, const uint8_t *b)
{
    uint32_t mask = 0;

    for (unsigned i = 0; fields[i]; i++)
        mask |= (uint32_t)(ib_get(a, fields[i]) != ib_get(b, fields[i])) << i;
    return mask;
}

static uint32_t digest(const ib_field *fields, uint32_t mask, const uint8_t *wish)
{
    uint64_t hash = 0;

    for (unsigned i = 0; fields[i]; i++)
        if (mask >> i & 1)
            hash = hash_u64(hash + ib_get(wish, fields[i]) + 1);
    return (uint32_t)hash;
}

/* Copies into `set` each wish that is unmet and worth asking for; returns whether there is one. */
static bool ask(const ib_field *fields, const uint8_t *have, const uint8_t *wish,
                uint32_t ignored_fields, uint32_t ignored_digest, uint8_t *set)
{
    uint32_t mask = differing(fields, have, wish);

    if (mask && digest(fields, ignored_fields, wish) == ignored_digest)
        mask &= ~ignored_fields;
    for (unsigned i = 0; mask >> i; i++)
        if (mask >> i & 1)
            ib_put(set, fields[i], ib_get(wish, fields[i]));
    return mask != 0;
}

static void wish_for_switch(const struct link_goal *goal, const struct node *node, uint8_t *wish)
{
    const struct options *options = &goal->config->options;
    uint64_t mft_top = ib_get(node->switch_info, SI_MFT_TOP);

    memcpy(wish, node->switch_info, IB_SWITCH_INFO_SIZE);
    ib_put(wish, SI_LFT_TOP, goal->lft_top);
    ib_put(wish, SI_LIFE_TIME, options->packet_life_time);
    /* Even without the option, a top that was set before must not hide a group. */
    if ((options->use_mfttop || (mft_top && mft_top < goal->mft_top)) &&
        (node_cap_mask(node, 0) & IB_CAP_MULTICAST_TOP))
        ib_put(wish, SI_MFT_TOP, goal->mft_top);
}

bool link_plan_switch(const struct link_goal *goal, const struct node *node, uint8_t *set)
{
    uint8_t wish[IB_SWITCH_INFO_SIZE];

    if (node->type != IB_SWITCH || !node->present)
        return false;
    wish_for_switch(goal, node, wish);
    memcpy(set, node->switch_info, IB_SWITCH_INFO_SIZE);
    return ask(switch_fields, node->switch_info, wish, node->switch_ignored_fields,
               node->switch_ignored_digest, set);
}

bool link_switch_drifted(const struct node *node, const uint8_t *switch_info)
{
    return differing(switch_fields, node->switch_info, switch_info) != 0;
}

void link_read_switch(struct subnet *subnet, node_id id, const uint8_t *switch_info)
{
    const struct node *old = subnet_node(subnet, id);
    uint8_t info[IB_SWITCH_INFO_SIZE];

    memcpy(info, switch_info, sizeof(info));
    ib_put(info, SI_PORT_STATE_CHANGE, 0);
    if (old->has_switch_info && !old->switch_info_dirty &&
        memcmp(info, old->switch_info, sizeof(info)) == 0)
        return;
    struct node *node = subnet_edit_node(subnet, id);

    if (differing(switch_fields, info, node->switch_info) & node->switch_ignored_fields)
        node->switch_ignored_fields = node->switch_ignored_digest = 0;
    memcpy(node->switch_info, info, sizeof(info));
    node->has_switch_info = true;
    node->switch_info_dirty = false;
}

void link_confirm_switch(const struct link_goal *goal, struct subnet *subnet, node_id id)
{
    struct node *node = subnet_edit_node(subnet, id);
    uint8_t wish[IB_SWITCH_INFO_SIZE];

    wish_for_switch(goal, node, wish);
    node->switch_ignored_fields = differing(switch_fields, node->switch_info, wish);
    node->switch_ignored_digest = digest(switch_fields, node->switch_ignored_fields, wish);
}

static void wish_for_addresses(const struct link_goal *goal, const struct port *port, uint8_t *wish)
{
    const struct options *options = &goal->config->options;

    ib_put(wish, PI_LID, port->lid);
    ib_put(wish, PI_LMC, port->lmc);
    ib_put(wish, PI_SM_LID, goal->sm_lid);
    ib_put(wish, PI_SM_SL, options->sm_sl);
    ib_put(wish, PI_GID_PREFIX, options->subnet_prefix);
    ib_put(wish, PI_SUBNET_TIMEOUT, options->subnet_timeout);
    ib_put(wish, PI_M_KEY_LEASE, options->m_key_lease_period);
    ib_put(wish, PI_M_KEY_PROTECT, options->m_key_protection_level);
}

/* Some devices report a capability of 0, which stands for the least. */
static uint64_t common_code(const struct port *a, const struct port *b, ib_field capability)
{
    uint64_t code = MIN(ib_get(a->info, capability), ib_get(b->info, capability));

    return MAX(1, MIN(code, LAST_CODE));
}

static bool is_code(uint64_t mtu_or_vls)
{
    return mtu_or_vls >= 1 && mtu_or_vls <= LAST_CODE;
}

/* Another LID than its own, and another value than the far end's, are what a Set leaves that was
 * meant for another port and came over a moved cable. Its connections are lost in any case. */
static bool shows_a_stray_value(const struct port *adapter, const struct port *far, ib_field field)
{
    return adapter->lid && ib_get(adapter->info, PI_LID) != adapter->lid &&
           ib_get(adapter->info, field) != ib_get(far->info, field);
}

/* What a link in use is to keep; for any other, `best`. An adapter takes a new value only by a
 * restart, which would end the jobs on it, so the switch's end follows the adapter. */
static uint64_t kept_in_use(const struct subnet *subnet, const struct node *node, unsigned number,
                            ib_field field, uint32_t field_bit, uint64_t best)
{
    const struct port *port = &node->ports[number];

    if (number == 0)
        return best;
    const struct node *far = subnet_node(subnet, port->cable.peer.node);
    const struct port *peer = &far->ports[port->cable.peer.port];
    const struct port *leader = node->type == IB_SWITCH ? peer : port;
    uint64_t value = ib_get(leader->info, field), own = ib_get(port->info, field);
    bool is_trunk = node->type == IB_SWITCH && far->type == IB_SWITCH;

    if (port_state(port) <= IB_INIT || port_state(peer) <= IB_INIT || !is_code(value) ||
        leader->ignored_fields & field_bit ||
        shows_a_stray_value(leader, leader == port ? peer : port, field) ||
        (is_trunk && (value != own || port->ignored_fields & field_bit)))
        return best;
    return value == own ? value : MIN(value, best);
}

static void wish_for_mtu_and_vls(const struct link_goal *goal, const struct node *node,
                                 unsigned number, const struct port *peer, uint8_t *wish)
{
    const struct options *options = &goal->config->options;
    const struct port *port = &node->ports[number];
    uint64_t mtu = common_code(port, peer, PI_MTU_CAP);
    uint64_t vls = MIN(common_code(port, peer, PI_VL_CAP), MAX(options->max_op_vls, 1));

    if (options->max_op_vls == ALL_VLS)
        vls = kept_in_use(goal->subnet, node, number, PI_OPERATIONAL_VLS, VLS_FIELD, vls);
    ib_put(wish, PI_OPERATIONAL_VLS, vls);
    ib_put(wish, PI_NEIGHBOR_MTU,
           kept_in_use(goal->subnet, node, number, PI_NEIGHBOR_MTU, MTU_FIELD, mtu));
    if (options->qos)
        ib_put(wish, PI_VL_HIGH_LIMIT, qos_options_of(goal->config, node, number)->high_limit);
}

static void wish_for_switch_port(const struct link_goal *goal, const struct node *node,
                                 unsigned number, uint8_t *wish)
{
    const struct options *options = &goal->config->options;
    const struct node *peer = subnet_node(goal->subnet, node->ports[number].cable.peer.node);
    bool to_host = peer->type != IB_SWITCH;
    unsigned enforce =
        pkey_enforcement(goal->subnet, goal->config, (struct port_ref){node->id, (uint8_t)number});

    ib_put(wish, PI_VL_STALL_COUNT,
           to_host ? options->leaf_vl_stall_count : options->vl_stall_count);
    ib_put(wish, PI_HOQ_LIFE,
           to_host ? options->leaf_head_of_queue_lifetime : options->head_of_queue_lifetime);
    ib_put(wish, PI_ENFORCE_IN, (enforce & ENFORCE_IN) != 0);
    ib_put(wish, PI_ENFORCE_OUT, (enforce & ENFORCE_OUT) != 0);
}

/* What the port should show: what it shows now, with our values in the fields that we manage. */
static void wish_for_port(const struct link_goal *goal, const struct node *node, unsigned number,
                          uint8_t *wish)
{
    const struct options *options = &goal->config->options;
    const struct port *port = &node->ports[number];

    memcpy(wish, port->info, IB_SMP_DATA_SIZE);
    if (node_is_end_port(node, number))
        wish_for_addresses(goal, port, wish);
    if (number == 0 && node_has_enhanced_port0(node))
        wish_for_mtu_and_vls(goal, node, number, port, wish);
    const struct port *peer = port->cable.live ? subnet_port(goal->subnet, port->cable.peer) : NULL;

    if (!peer)
        return;
    wish_for_mtu_and_vls(goal, node, number, peer, wish);
    link_rate_wish(goal->subnet, options, node, number, wish);
    ib_put(wish, PI_PHY_ERROR_THRESHOLD, options->local_phy_errors_threshold);
    ib_put(wish, PI_OVERRUN_THRESHOLD, options->overrun_errors_threshold);
    if (node->type == IB_SWITCH)
        wish_for_switch_port(goal, node, number, wish);
}

static void start_set(const struct port *port, uint8_t *set)
{
    memcpy(set, port->info, IB_SMP_DATA_SIZE);
    for (size_t i = 0; i < COUNT_OF(command_fields); i++)
        ib_put(set, command_fields[i], 0);
    if (ib_mtu_bytes((unsigned)ib_get(set, PI_NEIGHBOR_MTU)) == 0)
        ib_put(set, PI_NEIGHBOR_MTU, 1);
    /* A legal OperationalVLs is echoed, as not every device takes 0 for "no change". */
    if (ib_get(set, PI_OPERATIONAL_VLS) > ib_get(set, PI_VL_CAP))
        ib_put(set, PI_OPERATIONAL_VLS, 0);
}

static bool tells_to_reregister(const struct link_goal *goal, const struct node *node,
                                unsigned number)
{
    const struct port *port = &node->ports[number];

    return node_is_end_port(node, number) && !goal->config->options.no_clients_rereg &&
           (node_cap_mask(node, number) & IB_CAP_CLIENT_REREGISTER) &&
           (port->reregister || ib_get(port->info, PI_SM_LID) != goal->sm_lid) &&
           (goal->sa_serves || port_state(port) != IB_ACTIVE);
}

/* A port in use that shows no valid value gives no reason to think that it runs on a wrong one. */
static bool changes(const struct port *port, const uint8_t *set, ib_field field)
{
    uint64_t old = ib_get(port->info, field), new = ib_get(set, field);

    return new &&new != old && (is_code(old) || port_state(port) <= IB_INIT);
}

/* In Init too, as OpenSM does (osm_lid_mgr.c): an adapter shares out its buffers by these when its
 * link leaves Down. One that forgets them whenever it restarts is given them as it is. */
static bool needs_restart(const struct node *node, const struct port *port, const uint8_t *set)
{
    return node->type != IB_SWITCH && port->n_restarts < MOST_RESTARTS &&
           (changes(port, set, PI_OPERATIONAL_VLS) || changes(port, set, PI_NEIGHBOR_MTU));
}

bool link_plan_port(const struct link_goal *goal, const struct node *node, unsigned number,
                    uint8_t *set)
{
    const struct port *port = &node->ports[number];
    bool end_port = node_is_end_port(node, number);
    uint8_t wish[IB_SMP_DATA_SIZE];

    if (!node_port_present(node, number) || (end_port ? !port->lid : !port->cable.live) ||
        !goal->sm_lid)
        return false;
    bool reregister = tells_to_reregister(goal, node, number);

    wish_for_port(goal, node, number, wish);
    if (!reregister && !port->m_key_differs && memcmp(wish, port->info, sizeof(wish)) == 0)
        return false;
    start_set(port, set);
    if (!ask(port_fields, port->info, wish, port->ignored_fields, port->ignored_digest, set) &&
        !reregister && !port->m_key_differs)
        return false;
    ib_put(set, PI_CLIENT_REREGISTER, reregister);
    if (number != 0)
        ib_put(set, PI_DOWN_DEFAULT, DOWN_DEFAULT_POLLING);
    link_rate_encode(&goal->config->options, port, wish, set);
    if (needs_restart(node, port, set))
        ib_put(set, PI_STATE, IB_DOWN);
    return true;
}

static bool restart_was_sent(const struct link_goal *goal, struct port_ref ref)
{
    const struct node *node = subnet_node(goal->subnet, ref.node);
    const struct port *port = &node->ports[ref.port];
    uint8_t wish[IB_SMP_DATA_SIZE];

    if (node->type == IB_SWITCH || !port->info_dirty)
        return false;
    wish_for_port(goal, node, ref.port, wish);
    return differing(port_fields, port->info, wish) & FAR_END_FIELDS;
}

bool link_was_restarted(const struct subnet *subnet, const struct config *config,
                        struct port_ref end)
{
    const struct link_goal goal = {.subnet = subnet, .config = config};
    const struct port *port = subnet_port(subnet, end);

    return port && port->cable.live &&
           (restart_was_sent(&goal, end) || restart_was_sent(&goal, port->cable.peer));
}

void link_count_restart(struct subnet *subnet, struct port_ref ref)
{
    if (subnet_port(subnet, ref)->n_restarts < MOST_RESTARTS)
        subnet_edit_port(subnet, ref)->n_restarts++;
}

void link_warn_of_unmet_options(const struct subnet *subnet, const struct config *config)
{
    const struct link_goal goal = {.subnet = subnet, .config = config};
    unsigned n_unforced = 0, n_fewer_vls = 0;
    struct port_ref unforced = {0};
    uint8_t wish[IB_SMP_DATA_SIZE];

    for_each_node (node, subnet) {
        for_each_port (number, node) {
            const struct port *port = &node->ports[number];
            struct port_ref ref = {node->id, (uint8_t)number};

            if (!port->cable.live || port_ref_pack(ref) > port_ref_pack(port->cable.peer))
                continue;
            const struct port *peer = subnet_port(subnet, port->cable.peer);

            memcpy(wish, port->info, sizeof(wish));
            wish_for_mtu_and_vls(&goal, node, number, peer, wish);
            if (!link_rate_wish(subnet, &config->options, node, number, wish) && !n_unforced++)
                unforced = ref;
            n_fewer_vls += ib_get(wish, PI_OPERATIONAL_VLS) <
                           MIN(common_code(port, peer, PI_VL_CAP), config->options.max_op_vls);
        }
    }
    if (n_unforced)
        log_warn("%u links, such as %s, cannot run as force_link_width or force_link_speed asks, "
                 "and are left alone",
                 n_unforced, port_label(subnet, unforced).text);
    if (n_fewer_vls)
        log_warn("%u links in use keep fewer VLs than they could have, until they next come up; "
                 "max_op_vls 4 would give them eight now, and restart the hosts' links",
                 n_fewer_vls);
}

/* A host must not come up with a LID or keys that are not the ones decided. */
static bool is_ready(const struct node *node, unsigned number)
{
    const struct port *port = &node->ports[number];
    const struct table *pkeys = port->tables[TABLE_PKEY];

    if (!node_is_end_port(node, number))
        return true;
    for (uint32_t block = 0; pkeys && block < pkeys->n_blocks; block++)
        if (table_flags(pkeys, block) & BLOCK_DIRTY)
            return false;
    return port->lid && ib_get(port->info, PI_LID) == port->lid;
}

bool link_plan_state(const struct subnet *subnet, const struct node *node, unsigned number,
                     enum ib_port_state state, uint8_t *set)
{
    const struct port *port = &node->ports[number];

    if (port_state(port) != state - 1 || !node_port_present(node, number) ||
        (number == 0 ? !node_has_enhanced_port0(node) : !port->cable.live) ||
        !is_ready(node, number))
        return false;
    if (number != 0) {
        const struct node *peer = subnet_node(subnet, port->cable.peer.node);

        if (!is_ready(peer, port->cable.peer.port) ||
            port_state(&peer->ports[port->cable.peer.port]) < state - 1)
            return false;
    }
    start_set(port, set);
    ib_put(set, PI_STATE, state);
    return true;
}

void link_plan_physical_state(const struct port *port, enum ib_physical_state state, uint8_t *set)
{
    start_set(port, set);
    ib_put(set, PI_PHYSICAL_STATE, state);
}

uint32_t link_modifier(const struct node *node, unsigned port)
{
    return port | (node_cap_mask(node, port) & IB_CAP_EXTENDED_SPEEDS ? LINK_EXTENDED_SPEEDS : 0);
}

void link_expect_reply(const struct port *port, const uint8_t *set, uint8_t *reply)
{
    memcpy(reply, set, IB_SMP_DATA_SIZE);
    for (size_t i = 0; i < COUNT_OF(command_fields); i++)
        if (!ib_get(set, command_fields[i]))
            ib_put(reply, command_fields[i], ib_get(port->info, command_fields[i]));
    if (!ib_get(set, PI_OPERATIONAL_VLS))
        ib_put(reply, PI_OPERATIONAL_VLS, ib_get(port->info, PI_OPERATIONAL_VLS));
    link_rate_decode(reply);
}

static void make_storable(const struct port *old, const uint8_t *port_info, uint8_t *info)
{
    static const ib_field never_kept[] = {PI_M_KEY, PI_VIOLATIONS, PI_CLIENT_REREGISTER};
    /* These differ from one read to the next, or from one SM to the other. */
    static const ib_field kept_from_first_read[] = {PI_LOCAL_PORT, PI_ROUND_TRIP};

    memcpy(info, port_info, IB_SMP_DATA_SIZE);
    for (size_t i = 0; i < COUNT_OF(never_kept); i++)
        ib_put(info, never_kept[i], 0);
    for (size_t i = 0; old->has_info && i < COUNT_OF(kept_from_first_read); i++)
        ib_put(info, kept_from_first_read[i], ib_get(old->info, kept_from_first_read[i]));
}

bool link_port_differs(const struct port *port, const uint8_t *port_info)
{
    uint8_t info[IB_SMP_DATA_SIZE];

    make_storable(port, port_info, info);
    return memcmp(info, port->info, sizeof(info)) != 0;
}

bool link_port_drifted(const struct port *port, const uint8_t *port_info)
{
    return differing(port_fields, port->info, port_info) != 0;
}

static char *describe(const char *attribute, const ib_field *fields, const char *const *names,
                      const uint8_t *stored, const uint8_t *found)
{
    char text[1024] = "";

    for (unsigned i = 0; fields[i]; i++) {
        uint64_t old = ib_get(stored, fields[i]), new = ib_get(found, fields[i]);

        if (old != new)
            text_append(text, sizeof(text),
                        fields[i] == PI_GID_PREFIX ? "%s%s 0x%016" PRIx64 " -> 0x%016" PRIx64
                                                   : "%s%s %" PRIu64 " -> %" PRIu64,
                        *text ? ", " : "", names[i], old, new);
    }
    return xasprintf("%s (%s)", attribute, text);
}

char *link_describe_drift(const struct port *port, const uint8_t *port_info)
{
    return describe("PortInfo", port_fields, port_field_names, port->info, port_info);
}

char *link_describe_switch_drift(const struct node *node, const uint8_t *switch_info)
{
    static const char *const names[] = {"LinearFDBTop", "MulticastFDBTop", "LifeTimeValue"};

    return describe("SwitchInfo", switch_fields, names, node->switch_info, switch_info);
}

void link_read_port(struct subnet *subnet, struct port_ref ref, const uint8_t *port_info)
{
    const struct port *old = subnet_port(subnet, ref);
    uint8_t info[IB_SMP_DATA_SIZE];

    make_storable(old, port_info, info);
    if (old->has_info && !old->info_dirty && memcmp(info, old->info, sizeof(info)) == 0)
        return;
    struct port *port = subnet_edit_port(subnet, ref);

    if (port->ignored_fields && (differing(port_fields, info, port->info) & port->ignored_fields))
        port->ignored_fields = port->ignored_digest = 0;
    memcpy(port->info, info, sizeof(info));
    port->has_info = true;
    port->info_dirty = false;
    if (port_state(port) > IB_INIT)
        port->n_restarts = 0;
}

void link_confirm_restart(const struct link_goal *goal, struct subnet *subnet, struct port_ref ref,
                          const uint8_t *set, const uint8_t *reply)
{
    struct node *node = subnet_edit_node(subnet, ref.node);
    struct port *port = &node->ports[ref.port];
    uint8_t wish[IB_SMP_DATA_SIZE];

    wish_for_port(goal, node, ref.port, wish);
    port->ignored_fields |=
        differing(port_fields, set, reply) & ~differing(port_fields, set, wish) & FAR_END_FIELDS;
    port->ignored_digest = digest(port_fields, port->ignored_fields, wish);
}

bool link_confirm_port(const struct link_goal *goal, struct subnet *subnet, struct port_ref ref,
                       const uint8_t *set)
{
    struct node *node = subnet_edit_node(subnet, ref.node);
    struct port *port = &node->ports[ref.port];
    uint8_t wish[IB_SMP_DATA_SIZE];

    wish_for_port(goal, node, ref.port, wish);
    uint32_t unmet = differing(port_fields, port->info, wish);

    /* The wish follows the far end, so it may have changed since the Set was planned. */
    uint32_t unasked =
        set ? differing(port_fields, set, wish) & FAR_END_FIELDS & ~port->ignored_fields : 0;

    port->ignored_fields = unmet & ~(unasked | ADDRESS_FIELDS);
    port->ignored_digest = digest(port_fields, port->ignored_fields, wish);
    return !(unmet & (unasked | ADDRESS_FIELDS));
}
