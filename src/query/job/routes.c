/* Hosts on one switch share their routes, so a route is walked once from each such switch. A change
 * takes the routes that it touches off the ports as they were, and puts them on as they are. */
#include "parts.h"

#include <string.h>

enum {
    FEW_TURNS = 8,          /* With more, it is quicker to walk all routes to the LID. */
    OVERLOAD_PERCENT = 120, /* Slightly uneven routes are no finding. */
};

struct tally {
    struct port_ref ref;
    int64_t routes, dead_ends, unknown;
    bool touched;
    struct spell used, dead_end, unknown_lft, overload, down;
};

struct sources {
    ARRAY(node_id) switches;
    uint32_t *n_ports; /* By node. */
};

/* The switches that send a LID another way after the change, or whose way has changed. */
struct turns {
    node_id at[FEW_TURNS];
    uint32_t n;
};

struct target {
    const struct job_port *port; /* NULL unless a port that stays has this LID. */
    struct turns turns;
};

struct routes {
    struct tally *tallies; /* By port. */
    ARRAY(uint32_t) touched;
    struct sources staying, moving;
    struct target *targets; /* By LID. */
    ARRAY(uint16_t) turned;
    uint64_t *visited, visit; /* By node. */
    int64_t n_routes, n_moved, host_mbps;
};

enum outcome { ARRIVES, DEAD_END, UNKNOWN };

struct path {
    uint32_t out[IB_MAX_HOPS], n_hops, end;
    enum outcome outcome;
};

static uint32_t block_of(const struct job *job, node_id node, unsigned lid)
{
    return job->shapes[node].first_block + lid / IB_LFT_BLOCK;
}

/* 0 if it has no way out. */
static unsigned way_out(const struct job *job, const struct state *state, node_id node,
                        unsigned lid)
{
    unsigned port = state->lft[block_of(job, node, lid)][lid % IB_LFT_BLOCK];

    return lid <= state->lft_top[node] && port <= job->shapes[node].n_ports ? port : 0;
}

static void walk(const struct job *job, const struct state *state, node_id at, struct port_ref to,
                 unsigned lid, struct path *path)
{
    path->n_hops = 0;
    path->end = job->shapes[at].first_port;
    path->outcome = at == to.node ? ARRIVES : DEAD_END; /* Two hosts may share a cable. */
    while (job->shapes[at].is_switch) {
        unsigned out = way_out(job, state, at, lid);

        path->end = job->shapes[at].first_port + out;
        const struct port_state *port = &state->ports[path->end];

        if (!out && lid <= state->lft_top[at] && !state->block_known[block_of(job, at, lid)])
            path->outcome = UNKNOWN;
        if (!out || !port->active)
            return;
        if (path->n_hops == IB_MAX_HOPS) {
            path->n_hops = 0; /* A loop. */
            return;
        }
        path->out[path->n_hops++] = path->end;
        if (port_ref_equal(port->peer, to))
            path->outcome = ARRIVES;
        at = port->peer.node;
    }
}

static struct tally *touch(struct routes *routes, uint32_t index)
{
    struct tally *tally = &routes->tallies[index];

    if (!tally->touched)
        array_push(&routes->touched, index);
    tally->touched = true;
    return tally;
}

static void count_path(struct routes *routes, const struct path *path, int64_t n)
{
    routes->n_routes += n;
    for (uint32_t i = 0; i < path->n_hops; i++)
        touch(routes, path->out[i])->routes += n;
    if (path->outcome == DEAD_END)
        touch(routes, path->end)->dead_ends += n;
    if (path->outcome == UNKNOWN)
        touch(routes, path->end)->unknown += n;
}

static struct port_state port_in(const struct job *job, const struct state *state,
                                 const struct job_port *port)
{
    return state == &job->before ? port->was : job_port_now(job, port);
}

static void gather(struct job *job, const struct state *state, bool moving, struct sources *out)
{
    for_each_item (node, &out->switches)
        out->n_ports[*node] = 0;
    out->switches.n = 0;
    for_each_item (port, &job->ports) {
        struct port_state is = port_in(job, state, port);

        if (is.active && port->moves == moving && out->n_ports[is.peer.node]++ == 0)
            array_push(&out->switches, is.peer.node);
    }
}

/* Takes the ports of one host out of the sources, or puts them back: it has no route to itself. */
static void shift_host(struct job *job, const struct state *state, const struct job_port *port,
                       int by)
{
    const struct job_port *end = job->ports.items + job->ports.n;
    uint32_t host = port->host;

    while (port > job->ports.items && port[-1].host == host)
        port--;
    for (; port < end && port->host == host; port++) {
        struct port_state is = port_in(job, state, port);
        struct sources *sources = port->moves ? &job->routes->moving : &job->routes->staying;

        if (is.active)
            sources->n_ports[is.peer.node] += (uint32_t)by;
    }
}

static void count_routes_to(struct job *job, const struct state *state,
                            const struct sources *sources, const struct job_port *target, int sign)
{
    struct port_state is = port_in(job, state, target);
    struct path path;

    for (unsigned lid = is.lid; lid < is.lid + (1u << is.lmc); lid++) {
        for_each_item (node, &sources->switches) {
            walk(job, state, *node, target->ref, lid, &path);
            count_path(job->routes, &path, sign * (int64_t)sources->n_ports[*node]);
        }
    }
}

/* Adds, or takes off, every route from or to a port that moves. */
static void count_moving(struct job *job, const struct state *state, int sign)
{
    struct routes *routes = job->routes;

    gather(job, state, true, &routes->moving);
    for_each_item (port, &job->ports) {
        struct port_state is = port_in(job, state, port);

        if (!is.active)
            continue;
        shift_host(job, state, port, -1);
        count_routes_to(job, state, &routes->moving, port, sign);
        if (port->moves) {
            count_routes_to(job, state, &routes->staying, port, sign);
            /* Its own cable is the job's even if it has nobody to talk to. */
            touch(routes, job_port_index(job, port->ref))->routes += sign;
            touch(routes, job_port_index(job, is.peer))->routes += sign;
            routes->host_mbps += sign * (int64_t)is.mbps;
            for (unsigned lid = is.lid; lid < is.lid + (1u << is.lmc); lid++)
                routes->targets[lid].port = sign > 0 ? port : NULL;
        }
        shift_host(job, state, port, 1);
    }
}

static void add_turn(struct routes *routes, node_id node, unsigned lid)
{
    struct turns *turns = &routes->targets[lid].turns;

    if (!routes->targets[lid].port || (turns->n && turns->at[(turns->n - 1) % FEW_TURNS] == node))
        return;
    if (turns->n == 0)
        array_push(&routes->turned, (uint16_t)lid);
    turns->at[turns->n++ % FEW_TURNS] = node;
}

static bool leads_elsewhere(const struct job *job, uint32_t index)
{
    const struct port_state *was = &job->before.ports[index], *is = &job->after.ports[index];

    return was->active != is->active || !port_ref_equal(was->peer, is->peer);
}

static void find_turns(struct job *job, const struct edit *edit)
{
    const struct shape *shape = &job->shapes[edit->node];
    const struct state *before = &job->before, *after = &job->after;
    unsigned first = 0, end = job->blocks_each * IB_LFT_BLOCK;
    bool whole = edit->kind == ROW_NODE;

    if (!shape->is_switch || (whole && before->lft_top[edit->node] == after->lft_top[edit->node]) ||
        (edit->kind == ROW_PORT && !leads_elsewhere(job, shape->first_port + edit->number)))
        return;
    if (edit->kind == ROW_LFT) {
        uint32_t block = shape->first_block + edit->number;

        first = edit->number * IB_LFT_BLOCK;
        end = first + IB_LFT_BLOCK;
        whole = before->block_known[block] != after->block_known[block];
    }
    for (unsigned lid = first; lid < end; lid++) {
        unsigned out = way_out(job, before, edit->node, lid);

        if (edit->kind == ROW_PORT ? out == edit->number
                                   : out != way_out(job, after, edit->node, lid) || (whole && !out))
            add_turn(job->routes, edit->node, lid);
    }
}

static void reroute_from(struct job *job, node_id node, unsigned lid)
{
    struct routes *routes = job->routes;
    int64_t n = routes->staying.n_ports[node];
    struct path was, is;

    if (n == 0)
        return;
    walk(job, &job->before, node, routes->targets[lid].port->ref, lid, &was);
    walk(job, &job->after, node, routes->targets[lid].port->ref, lid, &is);
    count_path(routes, &was, -n);
    count_path(routes, &is, n);
    /* One that was only mended goes on through the port where it ended. */
    bool alike = was.n_hops <= is.n_hops && !memcmp(was.out, is.out, was.n_hops * sizeof(*is.out));

    if (is.outcome == ARRIVES && was.outcome != UNKNOWN &&
        (!alike || (was.n_hops < is.n_hops && is.out[was.n_hops] != was.end)))
        routes->n_moved += n;
}

/* Goes against the flow, to every switch whose route led through this one. */
static void reroute_through(struct job *job, node_id node, unsigned lid)
{
    const struct shape *shape = &job->shapes[node];

    if (job->routes->visited[node] == job->routes->visit)
        return;
    job->routes->visited[node] = job->routes->visit;
    reroute_from(job, node, lid);
    for (unsigned port = 1; port <= shape->n_ports; port++) {
        struct port_ref peer = job->before.ports[shape->first_port + port].peer;

        if (job->shapes[peer.node].is_switch &&
            way_out(job, &job->before, peer.node, lid) == peer.port)
            reroute_through(job, peer.node, lid);
    }
}

static void reroute(struct job *job)
{
    struct routes *routes = job->routes;

    routes->n_moved = 0;
    for (size_t i = 0; routes->staying.switches.n && i < job->edits.n; i++)
        find_turns(job, &job->edits.items[i]);
    for_each_item (lid, &routes->turned) {
        struct target *target = &routes->targets[*lid];

        routes->visit++;
        shift_host(job, &job->before, target->port, -1);
        if (target->turns.n > FEW_TURNS)
            for_each_item (node, &routes->staying.switches)
                reroute_from(job, *node, *lid);
        else
            for (uint32_t i = 0; i < target->turns.n; i++)
                reroute_through(job, target->turns.at[i], *lid);
        shift_host(job, &job->before, target->port, 1);
        target->turns.n = 0;
    }
    routes->turned.n = 0;
}

static bool joins_switches(const struct job *job, struct port_ref a, struct port_ref b)
{
    return job->shapes[a.node].is_switch && job->shapes[b.node].is_switch;
}

/* Call it while the tallies are those from before the change. */
static void follow_cable(struct job *job, struct port_ref ref)
{
    uint32_t index = job_port_index(job, ref);
    const struct port_state *was = &job->before.ports[index], *is = &job->after.ports[index];
    struct tally *tally = touch(job->routes, index);
    struct spell down = {.at = ref, .peer = was->peer, .count = tally->routes};

    if (is->active)
        spell_follow(job, SPELL_CABLE_DOWN, &tally->down, NULL);
    if (!was->active || !tally->routes || !joins_switches(job, ref, was->peer))
        return;
    if (!is->active)
        spell_follow(job, SPELL_CABLE_DOWN, &tally->down, &down);
    else if (is->losses > was->losses || !port_ref_equal(is->peer, was->peer))
        spell_moment(job, SPELL_CABLE_DOWN, down);
}

static void follow_count(struct job *job, enum spell_kind kind, struct spell *spell,
                         struct spell now)
{
    if (now.count || spell->since)
        spell_follow(job, kind, spell, now.count ? &now : NULL);
}

/* Every host is taken to send at its link's rate, evenly over its routes. */
static void follow_tally(struct job *job, uint32_t index)
{
    const struct routes *routes = job->routes;
    const struct port_state *port = &job->after.ports[index];
    struct tally *tally = &routes->tallies[index];
    struct port_ref at = tally->ref, peer = port->peer;
    int64_t all = routes->n_routes, percent = 0;

    if (tally->routes && port->mbps && joins_switches(job, at, peer))
        percent = 100 * tally->routes * routes->host_mbps / all / port->mbps;
    follow_count(job, SPELL_USED, &tally->used,
                 (struct spell){.at = at, .peer = peer, .count = tally->routes > 0});
    follow_count(job, SPELL_DEAD_END, &tally->dead_end,
                 (struct spell){.at = at, .peer = peer, .count = tally->dead_ends, .total = all});
    follow_count(job, SPELL_UNKNOWN_LFT, &tally->unknown_lft,
                 (struct spell){.at = at, .count = tally->unknown, .total = all});
    follow_count(job, SPELL_OVERLOAD, &tally->overload,
                 (struct spell){.at = at,
                                .peer = peer,
                                .count = percent >= OVERLOAD_PERCENT ? percent : 0,
                                .total = tally->routes});
}

void job_routes_follow(struct job *job)
{
    struct routes *routes = job->routes;

    for_each_item (edit, &job->edits)
        if (edit->kind == ROW_PORT)
            follow_cable(job, (struct port_ref){edit->node, (uint8_t)edit->number});
    if (job->ports_moved) {
        gather(job, &job->before, false, &routes->staying);
        count_moving(job, &job->before, -1);
    }
    reroute(job);
    if (job->ports_moved) {
        count_moving(job, &job->after, 1);
        for_each_item (node, &routes->moving.switches) {
            if (routes->staying.n_ports[*node] == 0)
                array_push(&routes->staying.switches, *node);
            routes->staying.n_ports[*node] += routes->moving.n_ports[*node];
        }
    }
    if (routes->n_moved)
        spell_moment(job, SPELL_REROUTE,
                     (struct spell){.count = routes->n_moved, .total = routes->n_routes});
    for (uint32_t i = 0; job->ports_moved && i < job->n_ports; i++)
        if (routes->tallies[i].routes) /* Each route's share has changed. */
            touch(routes, i);
    for_each_item (index, &routes->touched) {
        follow_tally(job, *index);
        routes->tallies[*index].touched = false;
    }
    routes->touched.n = 0;
}

void job_routes_start(struct job *job)
{
    struct routes *routes = job->routes = xcalloc(1, sizeof(*routes));

    routes->tallies = xcalloc(job->n_ports, sizeof(*routes->tallies));
    routes->staying.n_ports = xcalloc(job->node_limit, sizeof(uint32_t));
    routes->moving.n_ports = xcalloc(job->node_limit, sizeof(uint32_t));
    routes->visited = xcalloc(job->node_limit, sizeof(*routes->visited));
    routes->targets = xcalloc((size_t)job->blocks_each * IB_LFT_BLOCK, sizeof(*routes->targets));
    for (node_id node = 0; node < job->node_limit; node++)
        for (unsigned port = 0; port <= job->shapes[node].n_ports; port++)
            routes->tallies[job->shapes[node].first_port + port].ref =
                (struct port_ref){node, (uint8_t)port};
}

void job_routes_end(struct job *job)
{
    struct routes *routes = job->routes;

    for (struct tally *tally = routes->tallies; tally < routes->tallies + job->n_ports; tally++) {
        spell_follow(job, SPELL_USED, &tally->used, NULL);
        spell_follow(job, SPELL_DEAD_END, &tally->dead_end, NULL);
        spell_follow(job, SPELL_UNKNOWN_LFT, &tally->unknown_lft, NULL);
        spell_follow(job, SPELL_OVERLOAD, &tally->overload, NULL);
        spell_follow(job, SPELL_CABLE_DOWN, &tally->down, NULL);
    }
    free(routes->tallies);
    free(routes->staying.n_ports);
    free(routes->moving.n_ports);
    free(routes->visited);
    free(routes->targets);
    array_free(&routes->touched);
    array_free(&routes->staying.switches);
    array_free(&routes->moving.switches);
    array_free(&routes->turned);
    free(routes);
}
