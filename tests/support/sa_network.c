#include "support/sa_network.h"

static void equip_port(struct port *port, const struct pkey_claims *claims)
{
    ib_put(port->info, PI_CAP_MASK, IB_CAP_EXTENDED_SPEEDS | IB_CAP_MULTICAST_TOP);
    ib_put(port->info, PI_WIDTH_ACTIVE, 2);
    ib_put(port->info, PI_SPEED_EXT_ACTIVE, 2);
    ib_put(port->info, PI_MTU_CAP, MTU_4096);
    ib_put(port->info, PI_GUID_CAP, 32);
    if (port->guid)
        cow_replace(&port->pkeys, cow_clone(claims));
}

void sa_network_equip(struct network *net, unsigned mlids)
{
    static const uint16_t keys[] = {1, 2, 3, IB_PKEY_DEFAULT};
    struct pkey_claims *claims =
        cow_new(sizeof(*claims) + COUNT_OF(keys) * sizeof(claims->items[0]), NULL);

    for (; claims->n < COUNT_OF(keys); claims->n++)
        claims->items[claims->n] =
            (struct pkey_claim){keys[claims->n], MEMBER_FULL, (int32_t)claims->n, PKEY_NO_INDEX, 0};
    net->subnet->prefix = LINK_LOCAL;
    for (node_id id = 1; id < net->subnet->node_limit; id++) {
        struct node *node = subnet_edit_node(net->subnet, id);

        node->has_switch_info = node->type == IB_SWITCH;
        ib_put(node->switch_info, SI_MFT_CAP, mlids);
        ib_put(node->switch_info, SI_LFT_CAP, IB_LID_UNICAST_LAST + 1);
        for_each_port (number, node)
            equip_port(&node->ports[number], claims);
    }
    cow_release(claims);
}

uint64_t sa_network_guid(const struct network *net, node_id host)
{
    return subnet_node(net->subnet, host)->ports[1].guid;
}

struct sa_request sa_request_from(unsigned lid, unsigned method, unsigned attribute, uint64_t mask,
                                  struct record record)
{
    struct sa_request request = {
        .address = {.lid = (uint16_t)lid, .qpn = 1},
        .packet = {.mad_hdr = {.base_version = UMAD_BASE_VERSION,
                               .mgmt_class = UMAD_CLASS_SUBN_ADM,
                               .class_version = UMAD_SA_CLASS_VERSION,
                               .method = (uint8_t)method,
                               .attr_id = htobe16(attribute)},
                   .comp_mask = htobe64(mask)},
    };

    memcpy(request.packet.data, record.bytes, sizeof(record.bytes));
    return request;
}
