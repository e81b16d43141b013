/* What each stage of a round sends, as the managers plan it. */
#include "decide.h"
#include "sqlsm/mgr/disable.h"
#include "sqlsm/mgr/pkey.h"
#include "sqlsm/mgr/qos.h"
#include "sqlsm/mgr/sm_lid.h"

#include <assert.h>

struct link_goal plan_link_goal(const struct plan *plan)
{
    return (struct link_goal){.subnet = plan->subnet,
                              .config = plan->config,
                              .sm_lid = subnet_port(plan->subnet, plan->self)->lid,
                              .lft_top = plan->lft_top ? plan->lft_top : plan->subnet->lft_top,
                              .mft_top = sa_mft_top(plan->sa),
                              .sa_serves = plan->sa_serves};
}

/* While the disk fails, a port must not hear of a LID or an index that a crash would forget. */
static bool is_promised(const struct plan *plan, const struct node *node)
{
    const struct node *stored = plan->durable ? subnet_node(plan->durable, node->id) : node;

    if (stored == node)
        return true;
    for_each_port (port, node)
        if (!stored || stored->ports[port].lid != node->ports[port].lid ||
            stored->ports[port].pkeys != node->ports[port].pkeys)
            return false;
    return true;
}

static const struct node *node_to_plan(const struct plan *plan, node_id id)
{
    const struct node *node = subnet_node(plan->subnet, id);

    return node && is_promised(plan, node) ? node : NULL;
}

/* A cable between switches needs no promise, and routes will use it. */
static bool is_trunk(const struct subnet *subnet, const struct node *node, unsigned port)
{
    const struct node *peer = subnet_node(subnet, node->ports[port].cable.peer.node);

    return node->type == IB_SWITCH && peer && peer->type == IB_SWITCH;
}

static void plan_switches(const struct plan *plan, struct outbox *out)
{
    struct link_goal goal = plan_link_goal(plan);
    uint8_t set[IB_SWITCH_INFO_SIZE];

    for_each_switch (node, plan->subnet)
        if (goal.lft_top && link_plan_switch(&goal, node, set))
            outbox_add(out, (struct port_ref){node->id, 0}, WRITE_SWITCH_INFO, 0, set);
    outbox_next_wave(out);
}

struct restart {
    struct port_ref ref;
    uint8_t set[IB_SMP_DATA_SIZE];
};

enum port_choice { SWITCHES_OWN_PORTS, OTHER_PORTS, PORTS_TO_REREGISTER };

static bool is_chosen(enum port_choice choice, const struct node *node, unsigned port)
{
    if (choice == PORTS_TO_REREGISTER)
        return node->ports[port].reregister;
    return (port == 0) == (choice == SWITCHES_OWN_PORTS);
}

/* A new MTU or new VLs go with PortState Down, as in OpenSM's osm_lid_mgr.c. A link restarts only
 * once its other end has the new values, and our own link last of all. */
static void plan_ports(const struct plan *plan, enum port_choice choice, struct outbox *out)
{
    struct link_goal goal = plan_link_goal(plan);
    ARRAY(struct restart) restarts = {0};

    for_each_item (id, &plan->scope->nodes) {
        const struct node *node = subnet_node(plan->subnet, *id);
        bool promised = node_to_plan(plan, *id);

        for (unsigned port = 0; node && port <= node->n_ports; port++) {
            struct restart next = {.ref = {*id, (uint8_t)port}};

            if (!(promised || is_trunk(plan->subnet, node, port)) ||
                !is_chosen(choice, node, port) || !link_plan_port(&goal, node, port, next.set))
                continue;
            if (ib_get(next.set, PI_STATE) != IB_DOWN)
                outbox_add(out, next.ref, WRITE_PORT_INFO, 0, next.set);
            else if (choice != PORTS_TO_REREGISTER)
                array_push(&restarts, next);
        }
    }
    for (unsigned own = 0; own <= 1; own++) {
        outbox_next_wave(out);
        for_each_item (restart, &restarts)
            if (port_ref_equal(restart->ref, plan->self) == own)
                outbox_add(out, restart->ref, WRITE_PORT_INFO, 0, restart->set);
    }
    array_free(&restarts);
}

static void plan_sm_lid_holder(const struct plan *plan, struct outbox *out)
{
    struct link_goal goal = plan_link_goal(plan);
    struct port_ref ref = plan->sm_lid_holder;
    const struct node *node = node_to_plan(plan, ref.node);
    uint8_t set[IB_SMP_DATA_SIZE];

    if (node && !sm_lid_is_given_up(plan->subnet, ref, goal.sm_lid) &&
        link_plan_port(&goal, node, ref.port, set))
        outbox_add(out, ref, WRITE_PORT_INFO, 0, set);
}

/* The sentinels go first, so that a reboot at any later moment shows. Our LID follows, so that no
 * table changes without a sign by which another SM can tell. */
static void plan_setup(const struct plan *plan, struct outbox *out)
{
    plan_switches(plan, out);
    plan_ports(plan, SWITCHES_OWN_PORTS, out);
    for_each_item (id, &plan->scope->nodes)
        if (node_to_plan(plan, *id))
            pkey_plan(plan->subnet, plan->config, subnet_node(plan->subnet, *id), out);
    outbox_next_wave(out);
    plan_ports(plan, OTHER_PORTS, out);
}

static void plan_states(const struct plan *plan, bool trunks, enum ib_port_state state,
                        struct outbox *out)
{
    uint8_t set[IB_SMP_DATA_SIZE];

    if (plan->unrouted)
        return;
    for_each_item (id, &plan->scope->nodes) {
        const struct node *node = trunks ? subnet_node(plan->subnet, *id) : node_to_plan(plan, *id);

        for (unsigned port = 0; node && port <= node->n_ports; port++) {
            if (port_state(&node->ports[port]) == state - 1 &&
                is_trunk(plan->subnet, node, port) == trunks &&
                !disable_note(plan->subnet, (struct port_ref){*id, (uint8_t)port}) &&
                link_plan_state(plan->subnet, node, port, state, set))
                outbox_add(out, (struct port_ref){*id, (uint8_t)port}, WRITE_PORT_INFO, 0, set);
        }
    }
}

static void plan_tree_cuts(const struct plan *plan, struct outbox *out)
{
    sa_writer_begin(plan->sa, plan->subnet, plan->config, plan->now_at_ms);
    sa_plan_tree_cuts(plan->sa, out);
    sa_writer_end(plan->sa);
}

/* A switch that has been away loses its old multicast branches before its cables carry any. */
static void plan_arming_trunks(const struct plan *plan, struct outbox *out)
{
    plan_states(plan, true, IB_ARMED, out);
    if (out->writes.n && plan->subnet->router_memory)
        plan_tree_cuts(plan, out);
}

/* A tree that the new routes have no room for is cut back before they are written. */
static void plan_routes(const struct plan *plan, struct outbox *out)
{
    bool was_routed = plan->subnet->router_memory != NULL;

    lft_record(plan->subnet, plan->routes, plan->now_at_ms);
    if (was_routed && plan->routes->outbox.writes.n)
        plan_tree_cuts(plan, out);
    outbox_append(out, &plan->routes->outbox);
}

void plan_stage(const struct plan *plan, enum stage stage, struct outbox *out)
{
    switch (stage) {
    case STAGE_TAKE_OFFICE:
        plan_take_office(plan);
        break;
    case STAGE_DECIDE:
        lft_forget_overwritten_routes(plan->subnet, plan->config);
        disable_decide(plan->subnet, plan->self, plan->now_at_ms);
        plan_decide(plan);
        break;
    case STAGE_FREE_SM_LID:
        plan_sm_lid_holder(plan, out);
        break;
    case STAGE_SETUP:
        plan_setup(plan, out);
        break;
    case STAGE_QOS:
        for_each_item (id, &plan->scope->nodes)
            if (plan->config->options.qos && node_to_plan(plan, *id))
                qos_plan(plan->config, subnet_node(plan->subnet, *id), out);
        break;
    case STAGE_ARM_TRUNKS:
        plan_arming_trunks(plan, out);
        break;
    case STAGE_ARM_HOSTS:
        plan_states(plan, false, IB_ARMED, out);
        break;
    case STAGE_ACTIVATE_TRUNKS:
    case STAGE_ACTIVATE_HOSTS:
        plan_states(plan, stage == STAGE_ACTIVATE_TRUNKS, IB_ACTIVE, out);
        break;
    case STAGE_ROUTES:
        plan_routes(plan, out);
        break;
    case STAGE_HOST_TABLES:
        sa_writer_begin(plan->sa, plan->subnet, plan->config, plan->now_at_ms);
        sa_plan_tables(plan->sa, out);
        sa_writer_end(plan->sa);
        outbox_next_wave(out);
        plan_switches(plan, out);
        break;
    case STAGE_DISABLE:
        disable_plan(plan->subnet, plan->durable, plan->self, out);
        break;
    default:
        assert(stage == STAGE_REREGISTER);
        plan_ports(plan, PORTS_TO_REREGISTER, out);
    }
}
