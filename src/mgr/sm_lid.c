#include "sqlsm/mgr/sm_lid.h"

#include "sqlsm/mgr/lid.h"

#include <string.h>

enum { OFFERED = 1 }; /* The value of an SM's entry in `sms`. It is stored. */
enum { LONGEST_RANGE = 1 << 7 };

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

/* The switch's end shows the link's state even if the host answers nothing. NULL if out of reach.
 */
static const struct port *facing_port(const struct subnet *subnet, struct port_ref ref)
{
    struct port_ref facing = subnet_port(subnet, ref)->cable.peer;
    const struct node *node = subnet_node(subnet, facing.node);

    return node && node->type == IB_SWITCH && node_port_present(node, facing.port)
               ? &node->ports[facing.port]
               : NULL;
}

static bool link_is_inactive(const struct subnet *subnet, struct port_ref ref)
{
    const struct port *facing = facing_port(subnet, ref);

    return facing && facing->read_in_round && port_state(facing) <= IB_INIT;
}

static bool is_present(const struct subnet *subnet, struct port_ref ref)
{
    return node_port_present(subnet_node(subnet, ref.node), ref.port);
}

static unsigned lid_shown(const struct port *port)
{
    return (unsigned)ib_get(port->info, PI_LID);
}

static unsigned last_end_port(const struct node *node)
{
    return node->type == IB_SWITCH ? 0 : node->n_ports;
}

/* By LID: whether a port has it, shows it, may have been sent it, or has it reserved. The caller
 * frees it. */
static bool *find_lids_in_use(const struct subnet *subnet, const struct subnet *durable)
{
    bool *in_use = xcalloc(UINT16_MAX + LONGEST_RANGE, sizeof(bool));

    for (unsigned lid = 0; lid <= IB_LID_UNICAST_LAST; lid++)
        in_use[lid] =
            !lid || subnet_find_lid(subnet, lid).node || subnet_find_lid(durable, lid).node;
    for_each_node (node, subnet)
        for (unsigned number = node->type != IB_SWITCH; number <= last_end_port(node); number++)
            memset(in_use + lid_shown(&node->ports[number]), true,
                   1u << ib_get(node->ports[number].info, PI_LMC));
    for_each_entry (entry, subnet->imported_lids) {
        const struct imported_lid *imported = entry->object;

        memset(in_use + imported->lid, true, 1u << imported->lmc);
    }
    return in_use;
}

/* The highest under the sentinel, which costs no Set and is the last that a new host would get. The
 * two SMs may each choose unknown to the other, so one has the even ranges and one the odd. */
static unsigned find_spare_lid(const struct subnet *subnet, const struct subnet *durable,
                               struct port_ref self, struct port_ref other)
{
    const struct port *own = subnet_port(subnet, self);
    unsigned size = 1u << own->lmc, last = lid_last_routable(subnet), spare = 0;
    bool *in_use = find_lids_in_use(subnet, durable);

    for (unsigned lid = own->guid < subnet_port(subnet, other)->guid ? size : 0;
         lid + size <= last && (!spare || lid + size <= subnet->lft_top); lid += 2 * size)
        if (!memchr(in_use + lid, true, size))
            spare = lid;
    free(in_use);
    return spare;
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
    if (!is_present(subnet, ref) && !sm_lid_is_given_up(subnet, ref, former->lid))
        return "the last master's port is out of reach, and may still be Active";
    if (!find_spare_lid(subnet, subnet, self, ref))
        return "no LID is spare to fall back on";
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

static unsigned stored_lid(const struct subnet *durable, struct port_ref ref)
{
    const struct port *port = subnet_port(durable, ref);

    return port ? port->lid : 0;
}

static bool may_hold(const struct subnet *subnet, const struct subnet *durable, struct port_ref ref,
                     unsigned lid)
{
    const struct port *port = subnet_port(subnet, ref);
    bool may_have_been_sent =
        (port->info_dirty || !port->read_in_round) && stored_lid(durable, ref) == lid;

    return (lid_shown(port) == lid || may_have_been_sent) && !sm_lid_is_given_up(subnet, ref, lid);
}

static bool is_in_reach(const struct subnet *subnet, struct port_ref ref)
{
    const struct port *facing = facing_port(subnet, ref);

    return is_present(subnet, ref) || (facing && port_state(facing) > IB_INIT);
}

/* We led on this LID, and our port has let go of it since. Nothing here would show a takeover. */
static struct port_ref find_unseen_successor(const struct subnet *subnet,
                                             const struct subnet *durable, struct port_ref self)
{
    const struct port *own = subnet_port(subnet, self);

    if (durable->master_guid != own->guid || !sm_lid_floats(durable) ||
        (own->lid != stored_lid(durable, self) && own->lid != lid_shown(own)))
        return (struct port_ref){0};
    for_each_entry (entry, durable->sms) {
        struct port_ref ref = subnet_find_port(subnet, entry->key.low);

        if (ref.node && !is_present(subnet, ref) && !link_is_inactive(subnet, ref))
            return ref;
    }
    return (struct port_ref){0};
}

struct port_ref sm_lid_find_holder(const struct subnet *subnet, const struct subnet *durable,
                                   struct port_ref self)
{
    const struct port *own = subnet_port(subnet, self);
    struct port_ref stored = subnet_find_lid(durable, own->lid);
    bool is_active = lid_shown(own) == own->lid && (!self.port || port_state(own) == IB_ACTIVE);
    bool is_at_work = is_active && ib_get(own->info, PI_SM_LID) == own->lid;

    if (!own->lid)
        return (struct port_ref){0};
    for_each_node (node, subnet) {
        for (unsigned number = node->type != IB_SWITCH; number <= last_end_port(node); number++) {
            struct port_ref ref = {node->id, (uint8_t)number};

            if ((lid_shown(&node->ports[number]) == own->lid || port_ref_equal(ref, stored)) &&
                !port_ref_equal(ref, self) && may_hold(subnet, durable, ref, own->lid) &&
                (!is_at_work || is_in_reach(subnet, ref)))
                return ref;
        }
    }
    return is_active ? (struct port_ref){0} : find_unseen_successor(subnet, durable, self);
}

bool sm_lid_withdraw(struct subnet *subnet, const struct subnet *durable, struct port_ref self,
                     struct port_ref holder)
{
    const struct port *own = subnet_port(subnet, self), *other = subnet_port(subnet, holder);
    const struct port *stored = subnet_port(durable, holder);
    unsigned lid = own->lid, lmc = own->lmc;

    if (other->lid && other->lid == lid_shown(own) && other->lmc == lmc &&
        !may_hold(subnet, durable, holder, other->lid)) {
        sm_lid_exchange(subnet, self, holder);
        return true;
    }
    unsigned spare = find_spare_lid(subnet, durable, self, holder);

    if (!spare)
        return false;
    lid_move(subnet, self, spare);
    if (stored && stored->lid == lid && stored->lmc == lmc)
        subnet_set_lid(subnet, holder, lid, lmc);
    return true;
}
