/* What each stage of a round sends, as the managers plan it. */
#include "journal.h"
#include "round_parts.h"
#include "serve.h"
#include "sqlsm/mgr/lid.h"
#include "sqlsm/mgr/pkey.h"
#include "sqlsm/mgr/qos.h"

/* The rows may have caught up with the last such top, so each spell of failure has another. */
uint16_t round_unmarked_top(const struct sm *sm)
{
    unsigned highest = lid_highest(sm->subnet), mark = sm->subnet->lft_top;

    if (mark <= highest)
        return (uint16_t)highest;
    return (uint16_t)(highest + (sm->round->n_unmarkings - 1) % (mark - highest));
}

struct link_goal round_link_goal(const struct sm *sm)
{
    return (struct link_goal){.subnet = sm->subnet,
                              .config = sm->config,
                              .sm_lid = subnet_port(sm->subnet, sm->self)->lid,
                              .lft_top = sm->round->unmarked ? round_unmarked_top(sm)
                                                             : sm->subnet->lft_top,
                              .mft_top = serve_mft_top(sm),
                              .sa_serves = sm->serving && sm->round->decided};
}

/* While the disk fails, a port must not hear of a LID or an index that a crash would forget. */
static bool is_promised(const struct sm *sm, const struct node *node)
{
    const struct node *stored = subnet_node(journal_durable(sm), node->id);

    for_each_port (port, node)
        if (!stored || stored->ports[port].lid != node->ports[port].lid ||
            stored->ports[port].pkeys != node->ports[port].pkeys)
            return false;
    return true;
}

static const struct node *node_to_plan(const struct sm *sm, node_id id)
{
    const struct node *node = subnet_node(sm->subnet, id);

    return node && is_promised(sm, node) ? node : NULL;
}

/* A cable between switches needs no promise, and routes will use it. */
static bool is_trunk(const struct subnet *subnet, const struct node *node, unsigned port)
{
    const struct node *peer = subnet_node(subnet, node->ports[port].cable.peer.node);

    return node->type == IB_SWITCH && peer && peer->type == IB_SWITCH;
}

static void plan_switches(const struct sm *sm, struct outbox *out)
{
    struct link_goal goal = round_link_goal(sm);
    uint8_t set[IB_SWITCH_INFO_SIZE];

    for_each_switch (node, sm->subnet)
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

/* A link restarts only once its other end has the new values, and our own link last of all. */
static void plan_ports(const struct sm *sm, enum port_choice choice, struct outbox *out)
{
    struct link_goal goal = round_link_goal(sm);
    ARRAY(struct restart) restarts = {0};

    for_each_item (id, &sm->round->dirty) {
        const struct node *node = subnet_node(sm->subnet, *id);
        bool promised = node_to_plan(sm, *id);

        for (unsigned port = 0; node && port <= node->n_ports; port++) {
            struct restart next = {.ref = {*id, (uint8_t)port}};

            if (!(promised || is_trunk(sm->subnet, node, port)) || !is_chosen(choice, node, port) ||
                !link_plan_port(&goal, node, port, next.set))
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
            if (port_ref_equal(restart->ref, sm->self) == own)
                outbox_add(out, restart->ref, WRITE_PORT_INFO, 0, restart->set);
    }
    array_free(&restarts);
}

/* The marks go first, so that a reboot at any later moment shows. Our LID follows, so that no table
 * changes without a sign by which another SM can tell. */
static void plan_setup(const struct sm *sm, struct outbox *out)
{
    plan_switches(sm, out);
    plan_ports(sm, SWITCHES_OWN_PORTS, out);
    for_each_item (id, &sm->round->dirty)
        if (node_to_plan(sm, *id))
            pkey_plan(sm->subnet, sm->config, subnet_node(sm->subnet, *id), out);
    outbox_next_wave(out);
    plan_ports(sm, OTHER_PORTS, out);
}

static void plan_states(const struct sm *sm, bool trunks, enum ib_port_state state,
                        struct outbox *out)
{
    uint8_t set[IB_SMP_DATA_SIZE];

    if (trunks ? sm->round->routing.result != 0 : sm->unrouted)
        return;
    for_each_item (id, &sm->round->dirty) {
        const struct node *node = trunks ? subnet_node(sm->subnet, *id) : node_to_plan(sm, *id);

        for (unsigned port = 0; node && port <= node->n_ports; port++) {
            if (port_state(&node->ports[port]) == state - 1 &&
                is_trunk(sm->subnet, node, port) == trunks &&
                link_plan_state(sm->subnet, node, port, state, set))
                outbox_add(out, (struct port_ref){*id, (uint8_t)port}, WRITE_PORT_INFO, 0, set);
        }
    }
}

static void take_routes(struct sm *sm, struct outbox *out)
{
    struct lft_plan *plan = &sm->round->routing.plan;

    lft_adopt(sm->subnet, plan, sm->now_at_ms);
    sm->unrouted = sm->round->routing.result != 0;
    *out = plan->outbox;
    plan->outbox = (struct outbox){0};
    round_drop_routing(sm->round);
}

void round_plan_stage(struct sm *sm, struct outbox *out)
{
    enum stage stage = sm->round->stage;

    switch (stage) {
    case STAGE_SETUP:
        plan_setup(sm, out);
        break;
    case STAGE_QOS:
        for_each_item (id, &sm->round->dirty)
            if (sm->config->options.qos && node_to_plan(sm, *id))
                qos_plan(sm->config, subnet_node(sm->subnet, *id), out);
        break;
    case STAGE_ARM_TRUNKS:
    case STAGE_ARM_HOSTS:
        plan_states(sm, stage == STAGE_ARM_TRUNKS, IB_ARMED, out);
        break;
    case STAGE_ACTIVATE_TRUNKS:
    case STAGE_ACTIVATE_HOSTS:
        plan_states(sm, stage == STAGE_ACTIVATE_TRUNKS, IB_ACTIVE, out);
        break;
    case STAGE_ROUTES:
        take_routes(sm, out);
        break;
    case STAGE_HOST_TABLES:
        sm->round->host_tables_wanted = false;
        serve_plan_tables(sm, out);
        outbox_next_wave(out);
        plan_switches(sm, out);
        break;
    default:
        plan_ports(sm, PORTS_TO_REREGISTER, out);
    }
}

static void run_routing(struct sm_job *job)
{
    struct routing_job *routing = (struct routing_job *)job;

    routing->result = lft_plan(routing->planner, routing->subnet, routing->config, &routing->plan);
}

void round_start_routing(struct sm *sm)
{
    struct routing_job *routing = &sm->round->routing;

    if (routing->running || routing->has_plan)
        return;
    routing->job.run = run_routing;
    routing->subnet = subnet_snapshot(sm->subnet);
    routing->config = cow_retain(sm->config);
    routing->running = true;
    routing->obsolete = false;
    sm->env.start_job(sm->env.context, &routing->job);
}

void round_drop_routing(struct round *round)
{
    struct routing_job *routing = &round->routing;

    routing->obsolete = true;
    if (routing->running)
        return;
    lft_plan_free(&routing->plan);
    routing->plan = (struct lft_plan){0};
    routing->has_plan = false;
    cow_replace(&routing->subnet, NULL);
    cow_replace(&routing->config, NULL);
}

void round_job_done(struct sm *sm)
{
    struct routing_job *routing = &sm->round->routing;

    routing->running = false;
    routing->has_plan = true;
    if (routing->obsolete)
        round_drop_routing(sm->round);
    /* The stage that is under way should not wait for the routes in its turn. */
    if (!routing->has_plan && sm->round->phase == ROUND_STAGES && !sm->round->host_tables_only &&
        sm->round->stage < STAGE_ROUTES)
        round_start_routing(sm);
}
