/* A node's congestion control agent. */
#include "fabric/model.h"

enum { CC_KEY = IB_FIELD(24 * 8, 64), CC_DATA = 64, CC_TABLE_CAP = IB_FIELD(16, 8) };
enum { CC_INFO = 0x11, CC_SWITCH_SETTING = 0x14, CC_CA_SETTING = 0x16, CC_TABLE = 0x17 };
enum { CC_SWITCH_SETTING_SIZE = 76 };

static unsigned serve(struct device_port *end, struct packet *packet)
{
    struct device *device = end->device;
    bool is_switch = device->type == IB_SWITCH, is_set = packet->header.method == UMAD_METHOD_SET;
    unsigned attribute = be16toh(packet->header.attr_id);
    uint32_t modifier = be32toh(packet->header.attr_mod);
    uint8_t *data = packet->bytes + CC_DATA;
    size_t size = is_switch ? CC_SWITCH_SETTING_SIZE : table_block_size(TABLE_CC);

    if (attribute == CC_INFO && !is_set) {
        ib_put(data, CC_TABLE_CAP, is_switch ? 0 : device->cc_table_blocks);
        return 0;
    }
    if (is_switch ? attribute != CC_SWITCH_SETTING
                  : attribute != CC_CA_SETTING && attribute != CC_TABLE)
        return UNSUPPORTED;
    /* Not a violation: an SM may learn the table's size by being refused. */
    if (attribute == CC_TABLE && modifier >= device->cc_table_blocks)
        return BAD_VALUE;
    if (attribute != CC_TABLE && modifier)
        return violation(end, VIOLATION_FIELD, "a congestion setting with modifier %u", modifier);
    uint8_t *held = port_block(end, TABLE_CC, attribute == CC_TABLE ? 1 + modifier : 0);

    ++*(is_set ? &device->n_sets : &device->n_gets);
    if (!is_set)
        memcpy(data, held, size);
    else if (!(device->ignored_tables & 1u << TABLE_CC))
        memcpy(held, data, size);
    return 0;
}

void cc_receive(struct packet *packet)
{
    struct device_port *end = end_port_of(packet->entry);
    struct device *device = end->device;

    if (device->congestion_control == IGNORED ||
        (device->cc_key && ib_get(packet->bytes, CC_KEY) != device->cc_key))
        packet_free(device->fabric, packet);
    else
        wire_answer(packet,
                    device->congestion_control == REFUSED ? UNSUPPORTED : serve(end, packet));
}
