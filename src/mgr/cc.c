#include "sqlsm/mgr/cc.h"
#include "sqlsm/base/log.h"

#include <infiniband/umad_types.h>
#include <inttypes.h>
#include <string.h>

enum { ATTR_SWITCH_SETTING = 0x14, ATTR_ADAPTER_SETTING = 0x16, ATTR_TABLE = 0x17 };
enum { ATTRIBUTE_AT = 64, ENTRIES_PER_BLOCK = 64, MS_PER_DAY = 24 * 60 * 60 * 1000 };
enum { VICTIM_MASK_AT = 4, CREDIT_MASK_AT = 36, ENTRIES_AT = 4, SL_ENTRY_SIZE = 8 };

enum {
    MAD_CC_KEY = IB_FIELD(192, 64),

    SWITCH_CONTROL_MAP = IB_FIELD(0, 32),
    SWITCH_THRESHOLD = IB_FIELD(544, 4),
    SWITCH_PACKET_SIZE = IB_FIELD(552, 8),
    SWITCH_STARVATION_THRESHOLD = IB_FIELD(560, 4),
    SWITCH_STARVATION_RETURN_DELAY = IB_FIELD(576, 16),
    SWITCH_MARKING_RATE = IB_FIELD(592, 16),

    ADAPTER_PORT_CONTROL = IB_FIELD(0, 16),
    ADAPTER_CONTROL_MAP = IB_FIELD(16, 16),
    SL_CCTI_TIMER = IB_FIELD(0, 16),
    SL_CCTI_INCREASE = IB_FIELD(16, 8),
    SL_TRIGGER_THRESHOLD = IB_FIELD(24, 8),
    SL_CCTI_MIN = IB_FIELD(32, 8),

    TABLE_CCTI_LIMIT = IB_FIELD(0, 16),
    TABLE_ENTRY = IB_FIELD(0, 16),
};

static void encode_switch_setting(const struct cc_options *options, uint8_t *block)
{
    ib_put(block, SWITCH_CONTROL_MAP, options->sw_control_map);
    memcpy(block + VICTIM_MASK_AT, options->sw_victim_mask, sizeof(options->sw_victim_mask));
    memcpy(block + CREDIT_MASK_AT, options->sw_credit_mask, sizeof(options->sw_credit_mask));
    ib_put(block, SWITCH_THRESHOLD, options->sw_threshold);
    ib_put(block, SWITCH_PACKET_SIZE, options->sw_packet_size);
    ib_put(block, SWITCH_STARVATION_THRESHOLD, options->sw_starvation_threshold);
    ib_put(block, SWITCH_STARVATION_RETURN_DELAY, options->sw_starvation_return_delay);
    ib_put(block, SWITCH_MARKING_RATE, options->sw_marking_rate);
}

static void encode_adapter_setting(const struct cc_options *options, uint8_t *block)
{
    ib_put(block, ADAPTER_PORT_CONTROL, options->ca_port_control);
    ib_put(block, ADAPTER_CONTROL_MAP, options->ca_control_map);
    for (size_t sl = 0; sl < COUNT_OF(options->ca_sl); sl++) {
        uint8_t *entry = block + ENTRIES_AT + sl * SL_ENTRY_SIZE;

        ib_put(entry, SL_CCTI_TIMER, options->ca_sl[sl].ccti_timer);
        ib_put(entry, SL_CCTI_INCREASE, options->ca_sl[sl].ccti_increase);
        ib_put(entry, SL_TRIGGER_THRESHOLD, options->ca_sl[sl].trigger_threshold);
        ib_put(entry, SL_CCTI_MIN, options->ca_sl[sl].ccti_min);
    }
}

static void encode_table_block(const struct cc_options *options, unsigned first, uint8_t *block)
{
    ib_put(block, TABLE_CCTI_LIMIT, MAX(options->cct_length, 1u) - 1);
    for (unsigned i = 0; i < ENTRIES_PER_BLOCK && first + i < options->cct_length; i++)
        ib_put(block + ENTRIES_AT + 2 * i, TABLE_ENTRY, options->cct[first + i]);
}

const struct table *cc_wanted(const struct cc_options *options, enum ib_node_type type)
{
    /* An empty table still takes a block, which sets the limit to 0. */
    unsigned n_table_blocks = (MAX(options->cct_length, 1u) - 1) / ENTRIES_PER_BLOCK + 1;
    struct table *want = table_new(TABLE_CC, type == IB_SWITCH ? 1 : 1 + n_table_blocks);

    for (uint32_t block = 0; block < want->n_blocks; block++) {
        uint8_t *bytes = want->bytes + (size_t)block * want->block_size;

        if (block > 0)
            encode_table_block(options, cc_modifier(block) * ENTRIES_PER_BLOCK, bytes);
        else if (type == IB_SWITCH)
            encode_switch_setting(options, bytes);
        else
            encode_adapter_setting(options, bytes);
        table_set_flags(want, block, BLOCK_KNOWN);
    }
    return want;
}

int cc_next_block(const struct port *port, const struct table *want, uint32_t from)
{
    for (uint32_t block = from; block < want->n_blocks; block++)
        if (!table_holds(port->tables[TABLE_CC], block, table_block(want, block)))
            return (int)block;
    return CC_NO_BLOCK;
}

void cc_plan(const struct subnet *subnet, struct port_ref ref, const struct table *want,
             struct outbox *out)
{
    const struct port *port = subnet_port(subnet, ref);

    for (int block = -1; (block = cc_next_block(port, want, block + 1)) != CC_NO_BLOCK;)
        outbox_add_block(out, ref, want, block);
}

uint16_t cc_attribute(enum ib_node_type type, uint32_t block)
{
    return type == IB_SWITCH ? ATTR_SWITCH_SETTING : block ? ATTR_TABLE : ATTR_ADAPTER_SETTING;
}

uint32_t cc_modifier(uint32_t block)
{
    return block ? block - 1 : 0;
}

void cc_fill_set(void *packet, uint64_t cc_key, const uint8_t *block)
{
    uint8_t *bytes = packet;

    memset(bytes + sizeof(struct umad_hdr), 0, IB_MAD_SIZE - sizeof(struct umad_hdr));
    ib_put(bytes, MAD_CC_KEY, cc_key);
    memcpy(bytes + ATTRIBUTE_AT, block, table_block_size(TABLE_CC));
}

static bool routed(const struct subnet *subnet, struct port_ref at, struct port_ref to)
{
    unsigned lid = subnet_port(subnet, to)->lid;

    for (unsigned hops = 0; lid && hops <= IB_MAX_HOPS; hops++) {
        const struct node *node = subnet_node(subnet, at.node);

        if (node->type == IB_SWITCH)
            at.port = table_lft_port(node->ports[0].tables[TABLE_LFT], lid);
        if (port_ref_equal(at, to))
            return true;
        if (at.port > node->n_ports || (node->type != IB_SWITCH && hops > 0))
            return false;
        const struct port *exit = &node->ports[at.port];

        if (!exit->cable.live || port_state(exit) != IB_ACTIVE)
            return false;
        at = exit->cable.peer;
    }
    return false;
}

bool cc_reachable(const struct subnet *subnet, struct port_ref from, struct port_ref to)
{
    if (from.port != 0 && port_state(subnet_port(subnet, from)) != IB_ACTIVE)
        return false;
    return routed(subnet, from, to) && routed(subnet, to, from);
}

bool cc_status_is_unsupported(unsigned status)
{
    unsigned code = status & UMAD_STATUS_INVALID_FIELD_MASK;

    return code == UMAD_STATUS_METHOD_NOT_SUPPORTED || code == UMAD_STATUS_ATTR_NOT_SUPPORTED;
}

static void set_standing(struct subnet *subnet, struct port_ref ref, unsigned timeouts,
                         bool unavailable, int64_t flagged_at_ms)
{
    const struct port *old = subnet_port(subnet, ref);

    if (old->cc.timeouts == timeouts && old->cc.unavailable == unavailable &&
        old->cc.flagged_at_ms == flagged_at_ms)
        return;
    struct port *port = subnet_edit_port(subnet, ref);

    port->cc.timeouts = (uint8_t)timeouts;
    port->cc.unavailable = unavailable;
    port->cc.flagged_at_ms = flagged_at_ms;
}

void cc_try_afresh(struct subnet *subnet, struct port_ref ref)
{
    set_standing(subnet, ref, 0, false, 0);
}

static void confirm(struct subnet *subnet, struct port_ref ref, const struct table *want,
                    uint32_t block)
{
    struct port *port = subnet_edit_port(subnet, ref);

    table_put(table_edit(&port->tables[TABLE_CC], TABLE_CC, want->n_blocks), block,
              table_block(want, block), BLOCK_KNOWN);
    /* All finished ports share one table, which also drops blocks past a lowered limit. */
    if (cc_next_block(port, want, 0) == CC_NO_BLOCK)
        cow_replace(&port->tables[TABLE_CC], cow_retain(want));
}

void cc_note_reply(struct subnet *subnet, struct port_ref ref, const struct table *want,
                   uint32_t block, unsigned status)
{
    const struct port *port = subnet_port(subnet, ref);

    if (status == UMAD_STATUS_SUCCESS) {
        cc_try_afresh(subnet, ref);
        confirm(subnet, ref, want, block);
    } else if (cc_status_is_unsupported(status)) {
        log_info("port 0x%016" PRIx64 " (%s) does not support congestion control, and runs without",
                 port->guid, port_label(subnet, ref).text);
        set_standing(subnet, ref, 0, true, 0);
    } else {
        set_standing(subnet, ref, 0, port->cc.unavailable, port->cc.flagged_at_ms);
    }
}

void cc_note_timeout(struct subnet *subnet, struct port_ref ref, int64_t now_at_ms)
{
    const struct port *port = subnet_port(subnet, ref);
    unsigned timeouts = port->cc.timeouts + 1u;
    bool flagged = timeouts > CC_TIMEOUTS_TOLERATED;

    if (timeouts == 1)
        log_warn("port 0x%016" PRIx64 " (%s): congestion control timed out, so it lacks the "
                 "feature or cc_key is wrong; after %d more tries it is asked only once a day",
                 port->guid, port_label(subnet, ref).text, CC_TIMEOUTS_TOLERATED);
    set_standing(subnet, ref, timeouts, flagged, flagged ? now_at_ms : 0);
}

int64_t cc_retry_at_ms(const struct port *port)
{
    return port->cc.unavailable && port->cc.flagged_at_ms ? port->cc.flagged_at_ms + MS_PER_DAY
                                                          : INT64_MAX;
}
