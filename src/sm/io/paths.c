#include "paths.h"

#include "sqlsm/base/text.h"
#include "sqlsm/subnet/reach.h"

struct paths {
    ARRAY(struct reach_step) steps;      /* By node id; empty when forgotten. */
    const struct cow_map *false_returns; /* By exit port. */
    bool carried_sets;
};

struct paths *paths_new(void)
{
    return xcalloc(1, sizeof(struct paths));
}

void paths_free(struct paths *paths)
{
    array_free(&paths->steps);
    cow_release(paths->false_returns);
    free(paths);
}

void paths_forget(struct sm *sm)
{
    array_free(&sm->paths->steps);
}

static struct reach_step *step_of(struct sm *sm, node_id id)
{
    struct paths *paths = sm->paths;

    if (paths->steps.n == 0) {
        paths->steps.items = subnet_reach(sm->subnet, sm->self);
        paths->steps.n = paths->steps.capacity = sm->subnet->node_limit;
    }
    while (paths->steps.n <= id)
        array_push(&paths->steps, (struct reach_step){0});
    return &paths->steps.items[id];
}

void paths_cable_found(struct sm *sm, struct port_ref from, struct port_ref to)
{
    const struct node *node = subnet_node(sm->subnet, to.node);

    if (node->type != IB_SWITCH || step_of(sm, to.node)->reached)
        return;
    for (unsigned port = 1; port <= node->n_ports; port++) {
        if (port != to.port && node->ports[port].cable.live) {
            paths_forget(sm); /* Others may lie behind it. */
            return;
        }
    }
    struct reach_step before = *step_of(sm, from.node);

    if (before.reached && before.hops < IB_MAX_HOPS)
        *step_of(sm, to.node) = (struct reach_step){from, (uint8_t)(before.hops + 1), true};
}

void paths_cable_lost(struct sm *sm, struct port_ref a, struct port_ref b)
{
    if (sm->paths->steps.n && (port_ref_equal(step_of(sm, a.node)->from, b) ||
                               port_ref_equal(step_of(sm, b.node)->from, a)))
        paths_forget(sm);
}

bool paths_can_exit(struct sm *sm, struct port_ref ref)
{
    /* Only switches are reached, and our own node. */
    return subnet_node(sm->subnet, ref.node) && step_of(sm, ref.node)->reached &&
           (ref.node != sm->self.node || sm->self.port == 0 || ref.port == sm->self.port);
}

struct port_ref paths_last_exit(struct sm *sm, struct port_ref ref)
{
    if (paths_can_exit(sm, ref))
        return step_of(sm, ref.node)->from;
    const struct port *port = subnet_port(sm->subnet, ref);

    if (port && port->cable.live && paths_can_exit(sm, port->cable.peer))
        return port->cable.peer;
    return (struct port_ref){0};
}

bool paths_through(struct sm *sm, struct port_ref exit, struct dr_path *path)
{
    if (!paths_can_exit(sm, exit) || step_of(sm, exit.node)->hops == IB_MAX_HOPS)
        return false;
    path->hops = (uint8_t)(step_of(sm, exit.node)->hops + 1);
    path->exits[0] = 0;
    for (unsigned hop = path->hops; hop > 0; hop--) {
        path->exits[hop] = exit.port;
        exit = step_of(sm, exit.node)->from;
    }
    return true;
}

bool paths_to(struct sm *sm, struct port_ref ref, struct dr_path *path)
{
    if (ref.node == sm->self.node && paths_can_exit(sm, ref)) {
        *path = (struct dr_path){0};
        return true;
    }
    return paths_through(sm, paths_last_exit(sm, ref), path);
}

void paths_trust_return(struct sm *sm, struct port_ref exit, bool trusted)
{
    struct cow_key key = {0, port_ref_pack(exit)};

    if (trusted)
        cow_map_remove(&sm->paths->false_returns, key);
    else
        cow_map_put(&sm->paths->false_returns, key);
}

bool paths_return_is_trusted(const struct sm *sm, struct port_ref exit)
{
    return !cow_map_find(sm->paths->false_returns, (struct cow_key){0, port_ref_pack(exit)});
}

void paths_note_sets(struct sm *sm, bool unconfirmed)
{
    sm->paths->carried_sets = unconfirmed;
}

bool paths_carried_sets(const struct sm *sm)
{
    return sm->paths->carried_sets;
}

struct path_label path_label(const struct dr_path *path)
{
    struct path_label label = {"0"};

    for (unsigned hop = 1; hop <= path->hops; hop++)
        text_append(label.text, sizeof(label.text), ",%u", path->exits[hop]);
    return label;
}
