/* The discovery's requests and passes. */
#include "../io/journal.h"
#include "../program/programmer.h"
#include "../serve/serve.h"
#include "parts.h"
#include "retry.h"
#include "sqlsm/base/log.h"
#include "sqlsm/subnet/reach.h"

#include <assert.h>
#include <infiniband/umad_sm.h>
#include <string.h>

enum { MAX_FAILURES = 3, MAX_ASKS = 1 << 16 };
#define MERGED "two subnets have merged"

struct discovery *discovery_new(void)
{
    return xcalloc(1, sizeof(struct discovery));
}

static void forget_progress(struct discovery *discovery)
{
    for_each_item (visit, &discovery->visits)
        free(*visit);
    array_free(&discovery->visits);
    array_free(&discovery->queue);
    array_free(&discovery->disputed);
    cow_replace(&discovery->tallies, NULL);
    cow_replace(&discovery->before, NULL);
    discovery->n_reads = discovery->n_suspects = 0;
    discovery->is_first = discovery->own_link_lost = false;
    discovery->read_everything = discovery->has_read_tables = false;
}

void discovery_free(struct discovery *discovery)
{
    forget_progress(discovery);
    array_free(&discovery->asks);
    cow_release(discovery->retries);
    free(discovery);
}

void discovery_reset(struct sm *sm)
{
    discovery_free(sm->discovery);
    sm->discovery = discovery_new();
    sm->self = (struct port_ref){0};
}

static struct visit *find_visit(const struct discovery *discovery, node_id id)
{
    return id < discovery->visits.n ? discovery->visits.items[id] : NULL;
}

struct visit *discovery_visit(struct sm *sm, node_id id)
{
    struct discovery *discovery = sm->discovery;

    while (discovery->visits.n <= id)
        array_push(&discovery->visits, NULL);
    if (!discovery->visits.items[id])
        discovery->visits.items[id] = xcalloc(1, sizeof(struct visit));
    return discovery->visits.items[id];
}

unsigned discovery_count(struct sm *sm, enum tally tally, struct port_ref ref)
{
    struct cow_key key = {tally, port_ref_pack(ref)};

    return (unsigned)++cow_map_put(&sm->discovery->tallies, key)->value;
}

void discovery_want(struct sm *sm, node_id id, unsigned flags)
{
    struct visit *visit = discovery_visit(sm, id);

    visit->wanted |= flags | VISIT_CHECK;
    if (!visit->queued)
        array_push(&sm->discovery->queue, id);
    visit->queued = true;
}

void discovery_want_now(struct sm *sm, node_id id, unsigned flags)
{
    discovery_want(sm, id, flags);
    if (discovery_visit(sm, id)->pass != sm->discovery->pass &&
        paths_can_exit(sm, (struct port_ref){id, 0}))
        discovery_start_visit(sm, id, false);
}

/* An adapter's port is reached by probing the port that faces it. */
void discovery_want_port(struct sm *sm, struct port_ref ref)
{
    const struct node *node = subnet_node(sm->subnet, ref.node);

    if (!node || ref.port > node->n_ports)
        return;
    if (node->type != IB_SWITCH && !port_ref_equal(ref, sm->self))
        ref = paths_last_exit(sm, ref);
    if (!ref.node)
        return;
    if (ref.port) {
        port_set_put(&discovery_visit(sm, ref.node)->to_check, ref.port, true);
        port_set_put(&discovery_visit(sm, ref.node)->probed, ref.port, false);
    }
    discovery_want(sm, ref.node, 0);
}

void discovery_want_warily(struct sm *sm, node_id id)
{
    const struct node *node = subnet_node(sm->subnet, id);
    struct visit *visit = discovery_visit(sm, id);

    discovery_want(sm, id, VISIT_PORTS);
    if (visit->n_lost_cables == 2)
        return;
    visit->held_in_pass = sm->discovery->pass + 1;
    if (++visit->n_lost_cables == 1) {
        discovery_want_port(sm, paths_last_exit(sm, (struct port_ref){id, 0}));
        return;
    }
    for (unsigned port = 1; port <= node->n_ports; port++) {
        struct cable cable = node->ports[port].cable;

        if (cable.live && cable.peer.node != id && paths_can_exit(sm, cable.peer))
            discovery_want_port(sm, cable.peer);
    }
}

bool discovery_has_probed(const struct sm *sm, struct port_ref exit)
{
    const struct visit *visit = find_visit(sm->discovery, exit.node);

    return visit && port_set_has(&visit->probed, exit.port);
}

static void ask(struct sm *sm, enum ask_kind kind, struct port_ref ref)
{
    struct discovery *discovery = sm->discovery;

    if (discovery->asks.n < MAX_ASKS)
        array_push(&discovery->asks, (struct ask){kind, ref});
    else
        discovery_ask_all(sm, DISCOVERY_WALK);
}

void discovery_ask_switch(struct sm *sm, node_id id)
{
    const struct visit *visit = find_visit(sm->discovery, id);

    /* A dead switch's neighbours all report at once, and belong in one discovery. Each joins it
     * only once, so that a flapping link cannot keep it from ending. */
    if (sm->discovery->before && sm->discovery->n_reads && !(visit && visit->begun))
        discovery_want_now(sm, id, VISIT_PORTS);
    else
        ask(sm, ASK_SWITCH, (struct port_ref){id, 0});
}

void discovery_ask_port(struct sm *sm, struct port_ref ref)
{
    ask(sm, ASK_PORT, ref);
}

void discovery_ask_description(struct sm *sm, struct port_ref ref)
{
    ask(sm, ASK_DESCRIPTION, ref);
}

void discovery_ask_all(struct sm *sm, enum discovery_depth depth)
{
    sm->discovery->asked_depths |= 1u << depth;
}

bool discovery_is_asked(const struct sm *sm)
{
    return sm->discovery->asks.n || sm->discovery->asked_depths;
}

bool discovery_is_running(const struct sm *sm)
{
    return sm->discovery->before != NULL;
}

static void cable_moved(struct sm *sm, struct port_ref exit, bool carried_set)
{
    if (sm->discovery->before) {
        discovery_want_port(sm, exit);
        return;
    }
    discovery_ask_port(sm, exit);
    sm->discovery->set_astray |= carried_set;
    if (carried_set)
        programmer_interrupt(sm->programmer);
}

const struct smp_hooks discovery_smp_hooks = {discovery_is_running, discovery_has_probed,
                                              cable_moved};

static void want_every_switch(struct sm *sm, unsigned flags)
{
    for_each_switch (node, sm->subnet)
        if (node->present || paths_can_exit(sm, (struct port_ref){node->id, 0}))
            discovery_want(sm, node->id, flags);
    discovery_want_port(sm, sm->self);
}

void discovery_walk_now(struct sm *sm)
{
    want_every_switch(sm, VISIT_PORTS | VISIT_PROBE_ALL);
}

void discovery_read_everything(struct sm *sm)
{
    if (sm->discovery->read_everything)
        return;
    sm->discovery->read_everything = true;
    for_each_node (node, sm->subnet)
        discovery_mark_node_dirty(sm, node->id);
    if (sm->discovery->before)
        discovery_walk_now(sm);
    else
        discovery_ask_all(sm, DISCOVERY_WALK);
}

void discovery_distrust(struct sm *sm, const char *reason)
{
    if (sm->observes || (sm->subnet->distrusted && sm->discovery->read_everything))
        return;
    log_info("%s: reading the whole subnet", reason);
    journal_add_first_cause(sm, reason);
    sm->subnet->distrusted = true;
    subnet_owe_reregistration(sm->subnet);
    discovery_read_everything(sm);
    if (sm->discovery->is_first && serve_is_serving(sm))
        serve_stop(sm);
}

void discovery_after_merge(struct sm *sm)
{
    discovery_distrust(sm, MERGED);
    sm->discovery->merged = sm->discovery->before != NULL;
    if (sm->discovery->merged)
        discovery_ask_all(sm, DISCOVERY_WALK);
}

static void description_read(void *context, const struct mad_request *request,
                             const struct mad_result *result)
{
    struct sm *sm = context;
    const uint8_t *description = smp_answer(sm, request, result);
    const struct node *node = subnet_node(sm->subnet, smp_port(request).node);

    /* A node can be managed without its name. */
    sm->discovery->n_reads--;
    if (!description)
        retry_later(sm, RETRY_DESCRIPTION, smp_port(request));
    if (node && description && memcmp(description, node->description, IB_SMP_DATA_SIZE) != 0)
        memcpy(subnet_edit_node(sm->subnet, node->id)->description, description, IB_SMP_DATA_SIZE);
}

void discovery_read_description(struct sm *sm, struct port_ref ref)
{
    sm->discovery->n_reads++;
    smp_get(sm, ref, UMAD_SM_ATTR_NODE_DESC, 0, description_read, 0);
}

static void check_route(struct sm *sm, struct port_ref ref)
{
    for (ref = paths_last_exit(sm, ref); ref.node; ref = paths_last_exit(sm, ref))
        discovery_want_port(sm, ref);
}

static void switch_failed(struct sm *sm, const struct node *node)
{
    struct visit *visit = discovery_visit(sm, node->id);
    bool reachable = paths_can_exit(sm, (struct port_ref){node->id, 0});

    if (visit->failed_in_pass == sm->discovery->pass)
        return;
    visit->failed_in_pass = sm->discovery->pass;
    visit->failures += reachable;
    visit->mute = visit->failures > MAX_FAILURES;
    if (visit->mute && node->id == sm->self.node) {
        sm->discovery->own_link_lost = true;
        return;
    }
    discovery_want(sm, node->id, visit->current | VISIT_PORTS);
    /* If it is dead, each way to it would time out in turn: try them all at once. */
    for (unsigned port = 1; reachable && port <= node->n_ports; port++) {
        struct cable cable = node->ports[port].cable;

        if (!cable.live || cable.peer.node == node->id || !paths_can_exit(sm, cable.peer))
            continue;
        if (visit->mute)
            discovery_set_aside_silent(sm, cable.peer);
        else
            discovery_want_port(sm, cable.peer);
    }
}

void discovery_failed(struct sm *sm, struct port_ref ref)
{
    const struct node *node = subnet_node(sm->subnet, ref.node);

    if (!node)
        return;
    struct port_ref facing = paths_last_exit(sm, ref);

    check_route(sm, ref);
    if (node->type == IB_SWITCH) {
        switch_failed(sm, node);
    } else if (port_ref_equal(ref, sm->self)) {
        sm->discovery->own_link_lost |= discovery_count(sm, TALLY_SILENCES, ref) > MAX_FAILURES;
        discovery_want_port(sm, ref);
    } else if (facing.node && discovery_count(sm, TALLY_SILENCES, ref) >= MAX_FAILURES) {
        discovery_set_aside_silent(sm, facing);
        port_set_put(&discovery_visit(sm, facing.node)->to_check, facing.port, false);
    }
}

const uint8_t *discovery_answer(struct sm *sm, const struct mad_request *request,
                                const struct mad_result *result)
{
    const uint8_t *data = smp_answer(sm, request, result);

    assert(sm->discovery->n_reads > 0);
    sm->discovery->n_reads--;
    if (!data)
        discovery_failed(sm, smp_port(request));
    return data;
}

bool discovery_has_our_port(const struct sm *sm, const uint8_t *node_info)
{
    uint64_t type = ib_get(node_info, NI_TYPE), n_ports = ib_get(node_info, NI_N_PORTS);

    return type >= IB_CA && type <= IB_ROUTER && (type == IB_SWITCH) == (sm->env.port == 0) &&
           n_ports >= MAX(sm->env.port, 1u) && n_ports <= IB_MAX_PORTS &&
           ib_get(node_info, NI_NODE_GUID);
}

void discovery_find_self(struct sm *sm, const uint8_t *node_info)
{
    node_id id = subnet_find_node(sm->subnet, ib_get(node_info, NI_NODE_GUID));
    const struct node *node = subnet_node(sm->subnet, id);

    if (node && (node->type != ib_get(node_info, NI_TYPE) ||
                 node->n_ports != ib_get(node_info, NI_N_PORTS))) {
        discovery_remove_node(sm, id);
        node = NULL;
    }
    if (!node)
        node = subnet_add_node(sm->subnet, 0, node_info);
    discovery_take_node_info(sm, node->id, node_info);
    sm->self = (struct port_ref){node->id, node->type == IB_SWITCH ? 0 : sm->env.port};
    if (node->ports[sm->self.port].guid != sm->env.port_guid)
        subnet_set_port_guid(sm->subnet, sm->self, sm->env.port_guid);
    paths_forget(sm);
}

/* PortInfo does not say whose it is, so this waits until the cables are known. */
static void refresh_end_ports(struct sm *sm)
{
    sm->discovery->end_ports_wanted = false;
    for_each_node (node, sm->subnet)
        for (unsigned port = 1; node->type != IB_SWITCH && port <= node->n_ports; port++)
            if (node_port_present(node, port))
                discovery_read_port(sm, (struct port_ref){node->id, (uint8_t)port}, READ_PLAIN);
}

static void take_asks(struct sm *sm)
{
    struct discovery *discovery = sm->discovery;

    for_each_item (asked, &discovery->asks) {
        if (!subnet_port(sm->subnet, asked->ref))
            continue;
        if (asked->kind == ASK_SWITCH) {
            discovery_want(sm, asked->ref.node, VISIT_PORTS);
        } else if (asked->kind == ASK_PORT) {
            discovery_want_port(sm, asked->ref);
            discovery_want_port(sm, subnet_port(sm->subnet, asked->ref)->cable.peer);
        } else {
            discovery_read_description(sm, asked->ref);
        }
    }
    array_free(&discovery->asks);
}

static bool has_switch(const struct subnet *subnet)
{
    for_each_switch (node, subnet)
        if (node->present)
            return true;
    return false;
}

void discovery_begin(struct sm *sm)
{
    struct discovery *discovery = sm->discovery;
    unsigned depths = discovery->asked_depths;

    assert(!discovery->before && !discovery->n_reads);
    discovery->before = subnet_snapshot(sm->subnet);
    discovery->is_first = depths & 1u << DISCOVERY_RESUME;
    discovery->asked_depths = 0;
    discovery->pass++;
    take_asks(sm);
    if (discovery->merged)
        discovery_distrust(sm, MERGED);
    discovery->merged = false;
    if (depths & 1u << DISCOVERY_TABLES)
        discovery_read_everything(sm);
    if (discovery->set_astray) {
        log_warn("a Set has gone astray over a moved cable: reading the whole subnet");
        discovery->set_astray = false;
        discovery_read_everything(sm);
    }
    if (discovery->is_first && sm->subnet->master_guid && !has_switch(sm->subnet))
        discovery_distrust(sm, "no switch can show whether another manager has been at work");
    if (discovery->is_first)
        discovery_read_description(sm, sm->self);
    if (depths & 1u << DISCOVERY_WALK)
        want_every_switch(sm,
                          VISIT_PORTS | VISIT_PROBE_ALL | (discovery->is_first ? VISIT_SAMPLE : 0));
    else if (depths)
        want_every_switch(sm, discovery->is_first ? VISIT_SAMPLE : 0);
    discovery->end_ports_wanted =
        depths & 1u << DISCOVERY_END_PORTS && !(depths & 1u << DISCOVERY_WALK);
    /* Whatever else has happened, it may be our own link that explains it. */
    if (sm->self.port)
        discovery_read_port(sm, sm->self, READ_PLAIN);
}

/* Nodes out of reach stay in the queue: a later probe may find a way to them. */
static void start_pass(struct sm *sm)
{
    struct discovery *discovery = sm->discovery;
    size_t n = discovery->queue.n, kept = 0;

    discovery->pass++;
    if (n)
        paths_forget(sm);
    for (size_t i = 0; i < n; i++) {
        node_id id = discovery->queue.items[i];
        struct visit *visit = discovery_visit(sm, id);
        struct port_ref ref = {id, id == sm->self.node ? sm->self.port : 0};

        if (visit->wanted && !visit->mute &&
            (visit->held_in_pass == discovery->pass || !paths_can_exit(sm, ref))) {
            discovery->queue.items[kept++] = id;
            continue;
        }
        visit->queued = false;
        if (visit->wanted && !visit->mute)
            discovery_start_visit(sm, id, false);
    }
    discovery->queue.n = kept;
}

/* A node that was met but could never be read is not worth remembering. */
static void drop_passers_by(struct sm *sm)
{
    for (node_id id = sm->discovery->before->node_limit; id < sm->subnet->node_limit; id++) {
        const struct node *node = subnet_node(sm->subnet, id);

        if (node && !node->present)
            discovery_remove_node(sm, id);
    }
}

bool discovery_advance(struct sm *sm)
{
    struct discovery *discovery = sm->discovery;

    /* Twice, since a pass may hold back all that it has. */
    for (unsigned i = 0; i < 2 && discovery->n_reads == 0; i++)
        start_pass(sm);
    if (discovery->n_reads == 0 && discovery->disputed.n) {
        for_each_item (ref, &discovery->disputed)
            if (subnet_port(sm->subnet, *ref) && !subnet_port(sm->subnet, *ref)->cable.live)
                discovery_want_port(sm, *ref);
        discovery->disputed.n = 0;
        start_pass(sm);
    }
    if (discovery->n_reads)
        return false;
    subnet_update_presence(sm->subnet, sm->self, sm->now_at_ms);
    drop_passers_by(sm);
    if (discovery->end_ports_wanted)
        refresh_end_ports(sm);
    return discovery->n_reads == 0;
}

bool discovery_own_link_lost(const struct sm *sm)
{
    return sm->discovery->own_link_lost;
}

void discovery_end(struct sm *sm)
{
    assert(sm->discovery->n_reads == 0);
    for (node_id id = 0; id < sm->discovery->visits.n; id++) {
        const struct visit *visit = sm->discovery->visits.items[id];
        const struct node *node = subnet_node(sm->subnet, id);

        if (visit && visit->cleared && node && node->present && node->needs_read)
            subnet_edit_node(sm->subnet, id)->needs_read = false;
    }
    discovery_report(sm);
    forget_progress(sm->discovery);
    paths_forget(sm);
}
