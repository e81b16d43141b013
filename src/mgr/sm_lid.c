#include "sqlsm/mgr/sm_lid.h"

enum { OFFERED = 1 }; /* The value of an SM's entry in `sms`. It is stored. */

void sm_lid_record_offer(struct subnet *subnet, const struct options *options)
{
    bool offers = options->floating_sm_lid && (options->ha_listen || options->ha_peer);
    struct cow_key key = {0, subnet->master_guid};

    if (offers != sm_lid_floats(subnet) && cow_map_find(subnet->sms, key))
        cow_map_put(&subnet->sms, key)->value ^= OFFERED;
}

bool sm_lid_floats(const struct subnet *subnet)
{
    const struct cow_entry *entry =
        cow_map_find(subnet->sms, (struct cow_key){0, subnet->master_guid});

    return entry && entry->value & OFFERED;
}

bool sm_lid_has_left(const struct subnet *subnet, const struct port *own, const uint8_t *port_info)
{
    uint64_t lid = ib_get(port_info, PI_LID);

    return sm_lid_floats(subnet) && lid && lid != own->lid && lid != ib_get(own->info, PI_LID);
}

/* The switch's end says so, even if the host answers nothing. */
static bool link_is_inactive(const struct subnet *subnet, struct port_ref ref)
{
    struct port_ref facing = subnet_port(subnet, ref)->cable.peer;
    const struct node *node = subnet_node(subnet, facing.node);

    return node && node->type == IB_SWITCH && node_port_present(node, facing.port) &&
           node->ports[facing.port].read_in_round &&
           port_state(&node->ports[facing.port]) <= IB_INIT;
}

bool sm_lid_is_given_up(const struct subnet *subnet, struct port_ref former, unsigned lid)
{
    const struct node *node = subnet_node(subnet, former.node);
    const struct port *port = subnet_port(subnet, former);

    if (!port)
        return false;
    if (!node_port_present(node, former.port))
        return link_is_inactive(subnet, former);
    return port->read_in_round && !port->info_dirty &&
           (ib_get(port->info, PI_LID) != lid || (former.port && port_state(port) <= IB_INIT));
}

bool sm_lid_is_still_ours(const struct subnet *subnet, struct port_ref self)
{
    const struct port *former = subnet_port(subnet, subnet_find_port(subnet, subnet->master_guid));
    const struct port *own = subnet_port(subnet, self);

    return sm_lid_floats(subnet) && !subnet->distrusted && former && former->lid && own->lid &&
           former->lmc == own->lmc && ib_get(own->info, PI_LID) == former->lid;
}

const char *sm_lid_obstacle(const struct subnet *subnet, struct port_ref self)
{
    struct port_ref ref = subnet_find_port(subnet, subnet->master_guid);
    const struct port *former = subnet_port(subnet, ref), *own = subnet_port(subnet, self);

    if (subnet->distrusted)
        return "hosts have to join again in any case";
    if (!sm_lid_floats(subnet) || !former || !former->lid)
        return "the last master did not have floating_sm_lid";
    if (!own->lid || ib_get(own->info, PI_LID) != own->lid)
        return "our own port has no LID to give in exchange";
    /* Hosts may then be sending to our LID, which both ports will have for a moment. */
    if (ib_get(own->info, PI_SM_LID) != former->lid)
        return "the last master had not finished taking over";
    if (own->lmc != former->lmc)
        return "the two ports have different LMCs";
    if (!node_port_present(subnet_node(subnet, ref.node), ref.port) &&
        !sm_lid_is_given_up(subnet, ref, former->lid))
        return "the last master's port is out of reach, and may still be Active";
    return NULL;
}

void sm_lid_exchange(struct subnet *subnet, struct port_ref a, struct port_ref b)
{
    unsigned lid_of_a = subnet_port(subnet, a)->lid, lid_of_b = subnet_port(subnet, b)->lid;
    unsigned lmc = subnet_port(subnet, a)->lmc;

    subnet_set_lid(subnet, a, 0, 0);
    subnet_set_lid(subnet, b, lid_of_a, lmc);
    subnet_set_lid(subnet, a, lid_of_b, lmc);
}
