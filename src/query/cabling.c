/* Each step explains some planned cables by some live ones, and leaves the rest to the next. */
#include "cabling.h"

#include "cabling_match.h"
#include "sqlsm/base/text.h"

#include <inttypes.h>
#include <stdio.h>

struct comparison {
    const struct cabling_plan *plan;
    const struct subnet *subnet;
    struct cabling_match match;
    bool *explained;             /* By planned cable. */
    const struct cow_map *taken; /* The ports of the live cables that are explained. */
    const struct cow_map *wants; /* By port: 2 * a planned cable that must end there + the end. */
    bool has_host_cable;
    struct cabling_verdict verdict;
};

struct cable_label {
    char text[2 * sizeof(struct label) + sizeof(" - ")];
};

static struct cow_key key_of(struct port_ref port)
{
    return (struct cow_key){port.node, port.port};
}

static bool is_switch(const struct comparison *it, node_id node)
{
    return subnet_node(it->subnet, node)->type == IB_SWITCH;
}

static struct port_ref port_of(const struct comparison *it, struct planned_end end)
{
    return cabling_match_port(&it->match, it->subnet, end);
}

/* The far end of a live cable that nothing explains yet, or node 0. */
static struct port_ref free_peer(const struct comparison *it, struct port_ref port)
{
    return cow_map_find(it->taken, key_of(port)) ? (struct port_ref){0}
                                                 : cabling_peer(it->subnet, port);
}

static void take(struct comparison *it, struct port_ref port)
{
    cow_map_put(&it->taken, key_of(port));
    cow_map_put(&it->taken, key_of(cabling_peer(it->subnet, port)));
}

/* ---------------------------------------------------------------- Words */

/* The fabric's own name where it has one, as every other report prints that. */
static struct label planned_node_label(const struct comparison *it, size_t index)
{
    const struct planned_node *planned = &it->plan->nodes[index];
    const struct node_match *match = &it->match.planned[index];
    const struct node *node =
        match->nodes.n == 1 ? subnet_node(it->subnet, match->nodes.items[0]) : NULL;
    struct label label;

    if (node && (node_is_named(node) || !cabling_name_tells(planned->name)))
        return node_label(node);
    if (planned->guid && !cabling_name_tells(planned->name))
        snprintf(label.text, sizeof(label.text), "0x%016" PRIx64, planned->guid);
    else
        snprintf(label.text, sizeof(label.text) - sizeof("/255"), "%s", planned->name);
    return label;
}

static struct label planned_end_label(const struct comparison *it, struct planned_end end)
{
    struct label label = planned_node_label(it, end.node);
    unsigned port = end.port ? end.port : port_of(it, end).port;

    if (port)
        text_append(label.text, sizeof(label.text), "/%u", port);
    return label;
}

static struct cable_label joined(struct label a, struct label b)
{
    struct cable_label label;

    snprintf(label.text, sizeof(label.text), "%s - %s", a.text, b.text);
    return label;
}

static struct cable_label planned_label(const struct comparison *it, size_t cable, size_t first)
{
    const struct planned_end *ends = it->plan->cables[cable].ends;

    return joined(planned_end_label(it, ends[first]), planned_end_label(it, ends[!first]));
}

static struct cable_label live_label(const struct comparison *it, struct port_ref first)
{
    return joined(port_label(it->subnet, first),
                  port_label(it->subnet, cabling_peer(it->subnet, first)));
}

static void report(struct comparison *it, const char *kind, char *expected, char *found,
                   bool is_down)
{
    array_push(&it->verdict.differences, (struct miscabling){kind, expected, found, is_down});
}

static char *with_cables(struct label node, unsigned n)
{
    return xasprintf("%s, with %u cable%s", node.text, n, n == 1 ? "" : "s");
}

/* ---------------------------------------------------------------- Planned cables */

typedef bool port_test(struct comparison *it, size_t cable, size_t side, struct port_ref port);

/* The first port with a free cable, on a node of that end, that passes; or node 0. */
static struct port_ref search(struct comparison *it, size_t cable, size_t side, port_test *passes)
{
    for_each_item (id, &it->match.planned[it->plan->cables[cable].ends[side].node].nodes) {
        for (unsigned number = 1; number <= subnet_node(it->subnet, *id)->n_ports; number++) {
            struct port_ref port = {*id, (uint8_t)number};

            if (passes(it, cable, side, port))
                return port;
        }
    }
    return (struct port_ref){0};
}

static bool fits(const struct comparison *it, size_t cable, size_t side, struct port_ref port)
{
    return cabling_match_fits(&it->match, it->plan->cables[cable].ends[side], port);
}

static bool is_there(struct comparison *it, size_t cable, size_t side, struct port_ref port)
{
    return fits(it, cable, side, port) && fits(it, cable, !side, cabling_peer(it->subnet, port));
}

static bool is_as_planned(struct comparison *it, size_t cable, size_t side, struct port_ref port)
{
    return is_there(it, cable, side, port) && free_peer(it, port).node;
}

static bool joins_its_nodes(struct comparison *it, size_t cable, size_t side, struct port_ref port)
{
    struct planned_end anywhere = {it->plan->cables[cable].ends[!side].node, 0};

    return cabling_match_fits(&it->match, anywhere, free_peer(it, port));
}

static bool keeps_one_end(struct comparison *it, size_t cable, size_t side, struct port_ref port)
{
    return fits(it, cable, side, port) && free_peer(it, port).node;
}

static bool only_moves_one_end(struct comparison *it, size_t cable, size_t side,
                               struct port_ref port)
{
    return fits(it, cable, side, port) && joins_its_nodes(it, cable, side, port);
}

static bool keeps_its_host(struct comparison *it, size_t cable, size_t side, struct port_ref port)
{
    return !is_switch(it, port.node) && keeps_one_end(it, cable, side, port);
}

/* A switch's own adapter has no cable that anyone could get wrong. */
static void find_built_in(struct comparison *it, size_t cable)
{
    for (size_t side = 0; side < 2; side++) {
        struct port_ref ref = port_of(it, it->plan->cables[cable].ends[side]);
        const struct port *port = ref.node ? subnet_port(it->subnet, ref) : NULL;
        const struct node *peer = port ? subnet_node(it->subnet, port->cable.peer.node) : NULL;
        const struct node_match *far = &it->match.planned[it->plan->cables[cable].ends[!side].node];

        if (peer && node_is_built_in(it->subnet, peer) &&
            (!far->nodes.n || far->nodes.items[0] == peer->id))
            it->explained[cable] = true;
    }
}

static void find_as_planned(struct comparison *it, size_t cable)
{
    struct port_ref port = search(it, cable, 0, is_as_planned);

    if (port.node) {
        take(it, port);
        it->explained[cable] = true;
    }
}

/* A sheet that goes switch by switch has each cable between two switches twice. */
static void find_repeated(struct comparison *it, size_t cable)
{
    const struct planned_end *ends = it->plan->cables[cable].ends;

    for (size_t side = 0; side < 2 && !it->explained[cable]; side++) {
        struct port_ref port = port_of(it, ends[side]);
        const struct cow_entry *known =
            port.node && ends[side].port ? cow_map_find(it->wants, key_of(port)) : NULL;

        if (!known)
            continue;
        const struct planned_cable *other = &it->plan->cables[known->value / 2];
        struct planned_end far = other->ends[!(known->value % 2)];
        bool same = (far.node == ends[!side].node &&
                     (far.port == ends[!side].port || !far.port || !ends[!side].port)) ||
                    fits(it, cable, !side, port_of(it, far));

        if (!same && !is_switch(it, port.node))
            continue; /* A host that lacks all its adapters but one. */
        it->explained[cable] = true;
        if (!same)
            report(it, "plan_conflict",
                   xasprintf("%s (line %u) and %s (line %u)",
                             planned_label(it, known->value / 2, known->value % 2).text,
                             other->line, planned_label(it, cable, side).text,
                             it->plan->cables[cable].line),
                   cabling_peer(it->subnet, port).node ? xstrdup(live_label(it, port).text) : NULL,
                   false);
    }
    for (size_t side = 0; side < 2 && !it->explained[cable]; side++) {
        struct port_ref port = port_of(it, ends[side]);

        if (port.node && ends[side].port)
            cow_map_put(&it->wants, key_of(port))->value = 2 * cable + side;
        for_each_item (node, &it->match.planned[ends[side].node].nodes)
            it->has_host_cable |= !is_switch(it, *node);
    }
}

/* `port` is where the cable's end `side` belongs. Its peer belongs to another cable, whose far end
 * is on the peer of this cable's other end. */
static bool is_crossed(struct comparison *it, size_t cable, size_t side, struct port_ref port)
{
    struct port_ref own = port_of(it, it->plan->cables[cable].ends[!side]);
    const struct cow_entry *wanted = cow_map_find(it->wants, key_of(free_peer(it, port)));

    return wanted && fits(it, cable, side, port) && wanted->value / 2 != cable &&
           !it->explained[wanted->value / 2] &&
           fits(it, wanted->value / 2, !(wanted->value % 2), free_peer(it, own));
}

static void find_crossed(struct comparison *it, size_t cable)
{
    for (size_t side = 2; side-- > 0 && !it->explained[cable];) {
        struct port_ref port = search(it, cable, side, is_crossed);

        if (!port.node)
            continue;
        struct port_ref own = port_of(it, it->plan->cables[cable].ends[!side]);
        struct port_ref others = cabling_peer(it->subnet, port);
        uint64_t other = cow_map_find(it->wants, key_of(others))->value;

        report(it, "crossed",
               xasprintf("%s and %s", planned_label(it, cable, !side).text,
                         planned_label(it, other / 2, other % 2).text),
               xasprintf("%s and %s", live_label(it, own).text, live_label(it, others).text),
               false);
        take(it, own);
        take(it, others);
        it->explained[cable] = it->explained[other / 2] = true;
    }
}

static void explain_by(struct comparison *it, size_t cable, const char *kind, port_test *passes)
{
    for (size_t side = 0; side < 2 && !it->explained[cable]; side++) {
        struct port_ref port = search(it, cable, side, passes);

        if (!port.node)
            continue;
        report(it, kind, xstrdup(planned_label(it, cable, 0).text),
               xstrdup(live_label(it, side ? cabling_peer(it->subnet, port) : port).text), false);
        take(it, port);
        it->explained[cable] = true;
    }
}

static void find_one_wrong_port(struct comparison *it, size_t cable)
{
    explain_by(it, cable, "wrong_port", only_moves_one_end);
}

static void find_two_wrong_ports(struct comparison *it, size_t cable)
{
    explain_by(it, cable, "wrong_port", joins_its_nodes);
}

static void find_moved_host(struct comparison *it, size_t cable)
{
    explain_by(it, cable, "wrong_peer", keeps_its_host);
}

static void find_wrong_peer(struct comparison *it, size_t cable)
{
    explain_by(it, cable, "wrong_peer", keeps_one_end);
}

static bool was_there(const struct comparison *it, size_t cable)
{
    for (size_t side = 0; side < 2; side++) {
        struct port_ref ref = port_of(it, it->plan->cables[cable].ends[side]);
        const struct port *port = ref.node ? subnet_port(it->subnet, ref) : NULL;

        if (port && port->cable.peer.node && !port->cable.live)
            return true;
    }
    return false;
}

/* The cables of a node that is not there are told as one, and so are the hosts behind it. */
static void report_missing(struct comparison *it)
{
    struct loss {
        unsigned n_cables;
        bool was_there;
    } *losses = xcalloc(it->plan->n_nodes, sizeof(*losses));

    for (size_t cable = 0; cable < it->plan->n_cables; cable++) {
        const struct planned_end *ends = it->plan->cables[cable].ends;
        unsigned weights[2];

        if (it->explained[cable])
            continue;
        for (size_t side = 0; side < 2; side++) {
            const struct node_match *match = &it->match.planned[ends[side].node];

            weights[side] = match->nodes.n ? 0 : match->n_cables;
        }
        size_t heavier = weights[1] > weights[0];

        if (weights[heavier] > 1) {
            losses[ends[heavier].node].n_cables++;
            losses[ends[heavier].node].was_there |= was_there(it, cable);
        } else {
            report(it, "missing", xstrdup(planned_label(it, cable, 0).text), NULL,
                   was_there(it, cable));
        }
    }
    for (size_t node = 0; node < it->plan->n_nodes; node++)
        if (losses[node].n_cables)
            report(it, "missing_node",
                   with_cables(planned_node_label(it, node), losses[node].n_cables), NULL,
                   losses[node].was_there);
    free(losses);
}

/* ---------------------------------------------------------------- What the plan lacks */

static bool is_covered(const struct comparison *it, node_id a, node_id b)
{
    return it->plan->is_whole || ((it->match.is_planned[a] || it->match.is_planned[b]) &&
                                  (it->has_host_cable || (is_switch(it, a) && is_switch(it, b))));
}

/* Returns how many of the node's cables the plan is not about. */
static unsigned report_unexpected(struct comparison *it, const struct node *node)
{
    bool is_new_switch = node->type == IB_SWITCH && !it->match.is_planned[node->id];
    unsigned n_gathered = 0, n_beyond = 0;

    for (unsigned number = 1; number <= node->n_ports; number++) {
        struct port_ref port = {node->id, (uint8_t)number}, peer = free_peer(it, port);

        if (!peer.node)
            continue;
        if (!is_covered(it, node->id, peer.node))
            n_beyond++;
        else if (is_new_switch)
            n_gathered++;
        else
            report(it, "unexpected", NULL, xstrdup(live_label(it, port).text), false);
        take(it, port);
    }
    if (n_gathered)
        report(it, "unexpected_node", NULL, with_cables(node_label(node), n_gathered), false);
    return n_beyond;
}

static void report_all_unexpected(struct comparison *it)
{
    unsigned n_beyond = 0;

    for_each_switch (node, it->subnet)
        if (!it->match.is_planned[node->id])
            n_beyond += report_unexpected(it, node);
    for_each_switch (node, it->subnet)
        n_beyond += report_unexpected(it, node);
    for_each_node (node, it->subnet)
        n_beyond += report_unexpected(it, node);
    if (n_beyond)
        array_push(
            &it->verdict.remarks,
            xasprintf("the plan is about part of the fabric; cables not judged: %u", n_beyond));
}

/* A plan that gives GUIDs is about devices, which get replaced. One that gives only names is wrong
 * if a node of another name is in the place. */
static void report_stand_in(struct comparison *it, size_t index)
{
    const struct planned_node *planned = &it->plan->nodes[index];
    const struct node_match *match = &it->match.planned[index];
    const struct node *node =
        match->nodes.n == 1 ? subnet_node(it->subnet, match->nodes.items[0]) : NULL;

    if (!node || !match->n_cables || planned->guid == node->guid ||
        (planned->guid && subnet_find_port(it->subnet, planned->guid).node == node->id))
        return;
    if (planned->guid)
        array_push(&it->verdict.remarks,
                   xasprintf("replaced: %s is 0x%016" PRIx64 "; the plan has 0x%016" PRIx64,
                             planned_node_label(it, index).text, node->guid, planned->guid));
    else if (match->by_place && node_is_named(node) && cabling_name_tells(node_label(node).text))
        report(it, "wrong_node", xstrdup(planned->name), xstrdup(node_label(node).text), false);
}

struct cabling_verdict cabling_compare(const struct cabling_plan *plan, const struct subnet *subnet)
{
    static void (*const steps[])(struct comparison *, size_t) = {
        find_built_in,       find_repeated,        find_as_planned, find_crossed,
        find_one_wrong_port, find_two_wrong_ports, find_moved_host, find_wrong_peer};
    struct comparison it = {plan, subnet, cabling_match_find(plan, subnet),
                            .explained = xcalloc(plan->n_cables + 1, sizeof(bool))};

    for (size_t step = 0; step < COUNT_OF(steps); step++)
        for (size_t cable = 0; cable < plan->n_cables; cable++)
            if (!it.explained[cable])
                steps[step](&it, cable);
    for (size_t node = 0; node < plan->n_nodes; node++)
        report_stand_in(&it, node);
    report_missing(&it);
    report_all_unexpected(&it);
    cabling_match_free(&it.match, plan);
    cow_release(it.taken);
    cow_release(it.wants);
    free(it.explained);
    return it.verdict;
}

void cabling_verdict_free(struct cabling_verdict *verdict)
{
    for_each_item (difference, &verdict->differences) {
        free(difference->expected);
        free(difference->found);
    }
    for_each_item (remark, &verdict->remarks)
        free(*remark);
    array_free(&verdict->differences);
    array_free(&verdict->remarks);
}
