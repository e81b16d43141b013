/* The survey's requests and passes. */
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

struct survey *survey_new(void)
{
    return xcalloc(1, sizeof(struct survey));
}

static void forget_progress(struct survey *survey)
{
    for_each_item (visit, &survey->visits)
        free(*visit);
    array_free(&survey->visits);
    array_free(&survey->queue);
    array_free(&survey->disputed);
    cow_replace(&survey->tallies, NULL);
    cow_replace(&survey->before, NULL);
    survey->n_reads = survey->n_suspects = 0;
    survey->is_first = survey->own_link_lost = false;
    survey->read_everything = survey->has_read_tables = false;
}

void survey_free(struct survey *survey)
{
    forget_progress(survey);
    array_free(&survey->asks);
    cow_release(survey->retries);
    free(survey);
}

void survey_reset(struct sm *sm)
{
    survey_free(sm->survey);
    sm->survey = survey_new();
    sm->self = (struct port_ref){0};
}

static struct visit *find_visit(const struct survey *survey, node_id id)
{
    return id < survey->visits.n ? survey->visits.items[id] : NULL;
}

struct visit *survey_visit(struct sm *sm, node_id id)
{
    struct survey *survey = sm->survey;

    while (survey->visits.n <= id)
        array_push(&survey->visits, NULL);
    if (!survey->visits.items[id])
        survey->visits.items[id] = xcalloc(1, sizeof(struct visit));
    return survey->visits.items[id];
}

unsigned survey_count(struct sm *sm, enum tally tally, struct port_ref ref)
{
    struct cow_key key = {tally, port_ref_pack(ref)};

    return (unsigned)++cow_map_put(&sm->survey->tallies, key)->value;
}

void survey_want(struct sm *sm, node_id id, unsigned flags)
{
    struct visit *visit = survey_visit(sm, id);

    visit->wanted |= flags | VISIT_CHECK;
    if (!visit->queued)
        array_push(&sm->survey->queue, id);
    visit->queued = true;
}

void survey_want_now(struct sm *sm, node_id id, unsigned flags)
{
    survey_want(sm, id, flags);
    if (survey_visit(sm, id)->pass != sm->survey->pass &&
        paths_can_exit(sm, (struct port_ref){id, 0}))
        survey_start_visit(sm, id, false);
}

/* An adapter's port is reached by probing the port that faces it. */
void survey_want_port(struct sm *sm, struct port_ref ref)
{
    const struct node *node = subnet_node(sm->subnet, ref.node);

    if (!node || ref.port > node->n_ports)
        return;
    if (node->type != IB_SWITCH && !port_ref_equal(ref, sm->self))
        ref = paths_last_exit(sm, ref);
    if (!ref.node)
        return;
    if (ref.port) {
        port_set_put(&survey_visit(sm, ref.node)->to_check, ref.port, true);
        port_set_put(&survey_visit(sm, ref.node)->probed, ref.port, false);
    }
    survey_want(sm, ref.node, 0);
}

void survey_want_warily(struct sm *sm, node_id id)
{
    const struct node *node = subnet_node(sm->subnet, id);
    struct visit *visit = survey_visit(sm, id);

    survey_want(sm, id, VISIT_PORTS);
    if (visit->n_lost_cables == 2)
        return;
    visit->held_in_pass = sm->survey->pass + 1;
    if (++visit->n_lost_cables == 1) {
        survey_want_port(sm, paths_last_exit(sm, (struct port_ref){id, 0}));
        return;
    }
    for (unsigned port = 1; port <= node->n_ports; port++) {
        struct cable cable = node->ports[port].cable;

        if (cable.live && cable.peer.node != id && paths_can_exit(sm, cable.peer))
            survey_want_port(sm, cable.peer);
    }
}

bool survey_has_probed(const struct sm *sm, struct port_ref exit)
{
    const struct visit *visit = find_visit(sm->survey, exit.node);

    return visit && port_set_has(&visit->probed, exit.port);
}

static void ask(struct sm *sm, enum ask_kind kind, struct port_ref ref)
{
    struct survey *survey = sm->survey;

    if (survey->asks.n < MAX_ASKS)
        array_push(&survey->asks, (struct ask){kind, ref});
    else
        survey_ask_all(sm, SURVEY_WALK);
}

void survey_ask_switch(struct sm *sm, node_id id)
{
    const struct visit *visit = find_visit(sm->survey, id);

    /* A dead switch's neighbours all report at once, and belong in one survey. Each joins it only
     * once, so that a flapping link cannot keep it from ending. */
    if (sm->survey->before && sm->survey->n_reads && !(visit && visit->begun))
        survey_want_now(sm, id, VISIT_PORTS);
    else
        ask(sm, ASK_SWITCH, (struct port_ref){id, 0});
}

void survey_ask_port(struct sm *sm, struct port_ref ref)
{
    ask(sm, ASK_PORT, ref);
}

void survey_ask_description(struct sm *sm, struct port_ref ref)
{
    ask(sm, ASK_DESCRIPTION, ref);
}

void survey_ask_all(struct sm *sm, enum survey_depth depth)
{
    sm->survey->asked_depths |= 1u << depth;
}

bool survey_is_asked(const struct sm *sm)
{
    return sm->survey->asks.n || sm->survey->asked_depths;
}

bool survey_is_running(const struct sm *sm)
{
    return sm->survey->before != NULL;
}

static void cable_moved(struct sm *sm, struct port_ref exit, bool carried_set)
{
    if (sm->survey->before) {
        survey_want_port(sm, exit);
        return;
    }
    survey_ask_port(sm, exit);
    sm->survey->set_astray |= carried_set;
    if (carried_set)
        programmer_interrupt(sm);
}

const struct smp_hooks survey_smp_hooks = {survey_is_running, survey_has_probed, cable_moved};

static void want_every_switch(struct sm *sm, unsigned flags)
{
    for_each_switch (node, sm->subnet)
        if (node->present || paths_can_exit(sm, (struct port_ref){node->id, 0}))
            survey_want(sm, node->id, flags);
    survey_want_port(sm, sm->self);
}

void survey_walk_now(struct sm *sm)
{
    want_every_switch(sm, VISIT_PORTS | VISIT_PROBE_ALL);
}

void survey_read_everything(struct sm *sm)
{
    if (sm->survey->read_everything)
        return;
    sm->survey->read_everything = true;
    for_each_node (node, sm->subnet)
        survey_doubt_node(sm, node->id);
    if (sm->survey->before)
        survey_walk_now(sm);
    else
        survey_ask_all(sm, SURVEY_WALK);
}

void survey_distrust(struct sm *sm, const char *reason)
{
    if (sm->subnet->distrusted && sm->survey->read_everything)
        return;
    log_info("%s: reading the whole subnet", reason);
    journal_add_cause(sm, "%s", reason);
    sm->subnet->distrusted = true;
    subnet_owe_reregistration(sm->subnet);
    survey_read_everything(sm);
    if (sm->survey->is_first && serve_is_serving(sm))
        serve_stop(sm);
}

void survey_after_merge(struct sm *sm)
{
    survey_distrust(sm, MERGED);
    sm->survey->merged = sm->survey->before != NULL;
    if (sm->survey->merged)
        survey_ask_all(sm, SURVEY_WALK);
}

static void description_read(void *context, const struct mad_request *request,
                             const struct mad_result *result)
{
    struct sm *sm = context;
    const uint8_t *description = smp_answer(sm, request, result);
    const struct node *node = subnet_node(sm->subnet, smp_port(request).node);

    /* A node can be managed without its name. */
    sm->survey->n_reads--;
    if (!description)
        retry_later(sm, RETRY_DESCRIPTION, smp_port(request));
    if (node && description && memcmp(description, node->description, IB_SMP_DATA_SIZE) != 0)
        memcpy(subnet_edit_node(sm->subnet, node->id)->description, description, IB_SMP_DATA_SIZE);
}

void survey_read_description(struct sm *sm, struct port_ref ref)
{
    sm->survey->n_reads++;
    smp_get(sm, ref, UMAD_SM_ATTR_NODE_DESC, 0, description_read, 0);
}

static void check_route(struct sm *sm, struct port_ref ref)
{
    for (ref = paths_last_exit(sm, ref); ref.node; ref = paths_last_exit(sm, ref))
        survey_want_port(sm, ref);
}

static void switch_failed(struct sm *sm, const struct node *node)
{
    struct visit *visit = survey_visit(sm, node->id);
    bool reachable = paths_can_exit(sm, (struct port_ref){node->id, 0});

    if (visit->failed_in_pass == sm->survey->pass)
        return;
    visit->failed_in_pass = sm->survey->pass;
    visit->failures += reachable;
    visit->mute = visit->failures > MAX_FAILURES;
    if (visit->mute && node->id == sm->self.node) {
        sm->survey->own_link_lost = true;
        return;
    }
    survey_want(sm, node->id, visit->current | VISIT_PORTS);
    /* If it is dead, each way to it would time out in turn: try them all at once. */
    for (unsigned port = 1; reachable && port <= node->n_ports; port++) {
        struct cable cable = node->ports[port].cable;

        if (!cable.live || cable.peer.node == node->id || !paths_can_exit(sm, cable.peer))
            continue;
        if (visit->mute)
            survey_set_aside_silent(sm, cable.peer);
        else
            survey_want_port(sm, cable.peer);
    }
}

void survey_failed(struct sm *sm, struct port_ref ref)
{
    const struct node *node = subnet_node(sm->subnet, ref.node);

    if (!node)
        return;
    struct port_ref facing = paths_last_exit(sm, ref);

    check_route(sm, ref);
    if (node->type == IB_SWITCH) {
        switch_failed(sm, node);
    } else if (port_ref_equal(ref, sm->self)) {
        sm->survey->own_link_lost |= survey_count(sm, TALLY_SILENCES, ref) > MAX_FAILURES;
        survey_want_port(sm, ref);
    } else if (facing.node && survey_count(sm, TALLY_SILENCES, ref) >= MAX_FAILURES) {
        survey_set_aside_silent(sm, facing);
        port_set_put(&survey_visit(sm, facing.node)->to_check, facing.port, false);
    }
}

const uint8_t *survey_answer(struct sm *sm, const struct mad_request *request,
                             const struct mad_result *result)
{
    const uint8_t *data = smp_answer(sm, request, result);

    sm->survey->n_reads--;
    if (!data)
        survey_failed(sm, smp_port(request));
    return data;
}

void survey_find_self(struct sm *sm, const uint8_t *node_info)
{
    node_id id = subnet_find_node(sm->subnet, ib_get(node_info, NI_NODE_GUID));
    const struct node *node = subnet_node(sm->subnet, id);

    if (node && (node->type != ib_get(node_info, NI_TYPE) ||
                 node->n_ports != ib_get(node_info, NI_N_PORTS))) {
        survey_remove_node(sm, id);
        node = NULL;
    }
    if (!node)
        node = subnet_add_node(sm->subnet, 0, node_info);
    survey_take_node_info(sm, node->id, node_info);
    sm->self = (struct port_ref){node->id, node->type == IB_SWITCH ? 0 : sm->env.port};
    if (node->ports[sm->self.port].guid != sm->env.port_guid)
        subnet_set_port_guid(sm->subnet, sm->self, sm->env.port_guid);
    paths_forget(sm);
}

/* PortInfo does not say whose it is, so this waits until the cables are known. */
static void refresh_end_ports(struct sm *sm)
{
    sm->survey->end_ports_wanted = false;
    for_each_node (node, sm->subnet)
        for (unsigned port = 1; node->type != IB_SWITCH && port <= node->n_ports; port++)
            if (node_port_present(node, port))
                survey_read_port(sm, (struct port_ref){node->id, (uint8_t)port}, READ_PLAIN);
}

static void take_asks(struct sm *sm)
{
    struct survey *survey = sm->survey;

    for_each_item (asked, &survey->asks) {
        if (!subnet_port(sm->subnet, asked->ref))
            continue;
        if (asked->kind == ASK_SWITCH) {
            survey_want(sm, asked->ref.node, VISIT_PORTS);
        } else if (asked->kind == ASK_PORT) {
            survey_want_port(sm, asked->ref);
            survey_want_port(sm, subnet_port(sm->subnet, asked->ref)->cable.peer);
        } else {
            survey_read_description(sm, asked->ref);
        }
    }
    array_free(&survey->asks);
}

static bool has_switch(const struct subnet *subnet)
{
    for_each_switch (node, subnet)
        if (node->present)
            return true;
    return false;
}

void survey_begin(struct sm *sm)
{
    struct survey *survey = sm->survey;
    unsigned depths = survey->asked_depths;

    assert(!survey->before && !survey->n_reads);
    survey->before = subnet_snapshot(sm->subnet);
    survey->is_first = depths & 1u << SURVEY_RESUME;
    survey->asked_depths = 0;
    survey->pass++;
    take_asks(sm);
    if (survey->merged)
        survey_distrust(sm, MERGED);
    survey->merged = false;
    if (depths & 1u << SURVEY_TABLES)
        survey_read_everything(sm);
    if (survey->set_astray) {
        log_warn("a Set has gone astray over a moved cable: reading the whole subnet");
        survey->set_astray = false;
        survey_read_everything(sm);
    }
    if (survey->is_first && sm->subnet->master_guid && !has_switch(sm->subnet))
        survey_distrust(sm, "no switch can show whether another manager has been at work");
    if (survey->is_first)
        survey_read_description(sm, sm->self);
    if (depths & 1u << SURVEY_WALK)
        want_every_switch(sm,
                          VISIT_PORTS | VISIT_PROBE_ALL | (survey->is_first ? VISIT_SAMPLE : 0));
    else if (depths)
        want_every_switch(sm, survey->is_first ? VISIT_SAMPLE : 0);
    survey->end_ports_wanted = depths & 1u << SURVEY_END_PORTS && !(depths & 1u << SURVEY_WALK);
    /* Whatever else has happened, it may be our own link that explains it. */
    if (sm->self.port)
        survey_read_port(sm, sm->self, READ_PLAIN);
}

/* Nodes out of reach stay in the queue: a later probe may find a way to them. */
static void start_pass(struct sm *sm)
{
    struct survey *survey = sm->survey;
    size_t n = survey->queue.n, kept = 0;

    survey->pass++;
    if (n)
        paths_forget(sm);
    for (size_t i = 0; i < n; i++) {
        node_id id = survey->queue.items[i];
        struct visit *visit = survey_visit(sm, id);
        struct port_ref ref = {id, id == sm->self.node ? sm->self.port : 0};

        if (visit->wanted && !visit->mute &&
            (visit->held_in_pass == survey->pass || !paths_can_exit(sm, ref))) {
            survey->queue.items[kept++] = id;
            continue;
        }
        visit->queued = false;
        if (visit->wanted && !visit->mute)
            survey_start_visit(sm, id, false);
    }
    survey->queue.n = kept;
}

/* A node that was met but could never be read is not worth remembering. */
static void drop_passers_by(struct sm *sm)
{
    for (node_id id = sm->survey->before->node_limit; id < sm->subnet->node_limit; id++) {
        const struct node *node = subnet_node(sm->subnet, id);

        if (node && !node->present)
            survey_remove_node(sm, id);
    }
}

bool survey_advance(struct sm *sm)
{
    struct survey *survey = sm->survey;

    /* Twice, since a pass may hold back all that it has. */
    for (unsigned i = 0; i < 2 && survey->n_reads == 0; i++)
        start_pass(sm);
    if (survey->n_reads == 0 && survey->disputed.n) {
        for_each_item (ref, &survey->disputed)
            if (subnet_port(sm->subnet, *ref) && !subnet_port(sm->subnet, *ref)->cable.live)
                survey_want_port(sm, *ref);
        survey->disputed.n = 0;
        start_pass(sm);
    }
    if (survey->n_reads)
        return false;
    subnet_update_presence(sm->subnet, sm->self, sm->now_at_ms);
    drop_passers_by(sm);
    if (survey->end_ports_wanted)
        refresh_end_ports(sm);
    return survey->n_reads == 0;
}

bool survey_own_link_lost(const struct sm *sm)
{
    return sm->survey->own_link_lost;
}

void survey_end(struct sm *sm)
{
    assert(sm->survey->n_reads == 0);
    for (node_id id = 0; id < sm->survey->visits.n; id++) {
        const struct visit *visit = sm->survey->visits.items[id];
        const struct node *node = subnet_node(sm->subnet, id);

        if (visit && visit->cleared && node && node->present && node->needs_read)
            subnet_edit_node(sm->subnet, id)->needs_read = false;
    }
    survey_report(sm);
    forget_progress(sm->survey);
    paths_forget(sm);
}
