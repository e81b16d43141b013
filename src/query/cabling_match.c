#include "cabling_match.h"

#include "sqlsm/base/naming.h"
#include "sqlsm/base/text.h"

#include <string.h>

/* More adapters of one name than a host can hold share a description that names none of them. */
enum { MOST_ADAPTERS = 64, MOST_HOPS = 64 };

struct named {
    uint64_t key;
    node_id node;
};

struct matching {
    const struct cabling_plan *plan;
    const struct subnet *subnet;
    struct cabling_match match;
    ARRAY(struct named) index; /* By key. */
    node_id indexing;
};

bool cabling_name_tells(const char *name)
{
    return *name && !strstr(name, "Mellanox Technologies") &&
           naming_match("localhost", name) == NAME_UNLIKE;
}

struct port_ref cabling_peer(const struct subnet *subnet, struct port_ref ref)
{
    const struct port *port = ref.node ? subnet_port(subnet, ref) : NULL;

    if (!port || !port->cable.live)
        return (struct port_ref){0};
    const struct node *near = subnet_node(subnet, ref.node);
    const struct node *far = subnet_node(subnet, port->cable.peer.node);

    return near->present && far->present && !node_is_built_in(subnet, near) &&
                   !node_is_built_in(subnet, far)
               ? port->cable.peer
               : (struct port_ref){0};
}

/* A plan numbers the ports of a host with several adapters in a way of its own. */
static bool port_is_open(const struct node_match *planned, struct planned_end end)
{
    return !end.port || (planned->nodes.n > 1 && !planned->by_guid);
}

bool cabling_match_fits(const struct cabling_match *match, struct planned_end end,
                        struct port_ref port)
{
    const struct node_match *planned = &match->planned[end.node];

    for_each_item (node, &planned->nodes)
        if (*node == port.node)
            return end.port == port.port || port_is_open(planned, end);
    return false;
}

struct port_ref cabling_match_port(const struct cabling_match *match, const struct subnet *subnet,
                                   struct planned_end end)
{
    const struct node_match *planned = &match->planned[end.node];
    const struct node *node =
        planned->nodes.n == 1 ? subnet_node(subnet, planned->nodes.items[0]) : NULL;
    struct port_ref only = {0};

    if (node && end.port)
        return (struct port_ref){node->id, end.port};
    for (unsigned number = 1; node && number <= node->n_ports; number++) {
        if (!node->ports[number].cable.live)
            continue;
        if (only.node)
            return (struct port_ref){0};
        only = (struct port_ref){node->id, (uint8_t)number};
    }
    return only;
}

/* ---------------------------------------------------------------- By GUID and by name */

static struct label description_of(const struct node *node)
{
    struct label label;

    text_printable(label.text, sizeof(label.text), node->description, sizeof(node->description));
    return label;
}

static void index_key(void *context, uint64_t key)
{
    struct matching *matching = context;

    array_push(&matching->index, (struct named){key, matching->indexing});
}

static int by_key(const void *a, const void *b)
{
    const struct named *x = a, *y = b;

    return x->key != y->key ? (x->key > y->key) - (x->key < y->key)
                            : (x->node > y->node) - (x->node < y->node);
}

static void index_names(struct matching *matching)
{
    for_each_node (node, matching->subnet) {
        if (!node->present)
            continue;
        matching->indexing = node->id;
        naming_visit_keys(description_of(node).text, index_key, matching);
        if (node->name)
            naming_visit_keys((const char *)node->name->bytes, index_key, matching);
    }
    if (matching->index.n)
        qsort(matching->index.items, matching->index.n, sizeof(struct named), by_key);
}

static size_t first_with_key(const struct matching *matching, uint64_t key)
{
    size_t low = 0, high = matching->index.n;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (matching->index.items[middle].key < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Only the best kind of match counts, as for smq's arguments. */
static void find_by_name(struct matching *matching, const struct planned_node *planned,
                         struct node_match *out)
{
    uint64_t key = naming_key(planned->name);
    enum name_match best = NAME_SHORT_HOST;

    for (size_t i = first_with_key(matching, key);
         i < matching->index.n && matching->index.items[i].key == key; i++) {
        const struct node *node = subnet_node(matching->subnet, matching->index.items[i].node);
        enum name_match match = MIN(naming_match(planned->name, blob_text(node->name)),
                                    naming_match(planned->name, description_of(node).text));

        if (match > best || (planned->type && planned->type != node->type) ||
            (out->nodes.n && out->nodes.items[out->nodes.n - 1] == node->id))
            continue;
        if (match < best)
            out->nodes.n = 0;
        best = match;
        array_push(&out->nodes, node->id);
    }
}

static const struct node *find_by_guid(const struct subnet *subnet, uint64_t guid)
{
    node_id id = guid ? subnet_find_node(subnet, guid) : 0;
    const struct node *node =
        subnet_node(subnet, id || !guid ? id : subnet_find_port(subnet, guid).node);

    return node && node->present ? node : NULL;
}

/* An adapter that has moved to another host answers to one planned node by its GUID, and to
 * another by its name. Either will do, so that neither a move nor a renaming is a miscabling. */
static void identify(struct matching *matching, size_t index)
{
    const struct planned_node *planned = &matching->plan->nodes[index];
    struct node_match *out = &matching->match.planned[index];
    const struct node *node = find_by_guid(matching->subnet, planned->guid);
    bool is_settled =
        node && (node->type == IB_SWITCH ||
                 naming_match(planned->name, description_of(node).text) != NAME_UNLIKE);

    if (!is_settled && cabling_name_tells(planned->name))
        find_by_name(matching, planned, out);
    out->by_guid = planned->guid != 0;
    if (out->nodes.n > 1 && (planned->guid || out->nodes.n > MOST_ADAPTERS))
        out->nodes.n = 0;
    if (node && !(out->nodes.n && out->nodes.items[0] == node->id))
        array_push(&out->nodes, node->id);
    for_each_item (id, &out->nodes)
        matching->match.is_planned[*id] = true;
}

/* ---------------------------------------------------------------- By place */

struct ballot {
    node_id leader;
    unsigned lead, votes, votes_for_leader;
    bool port_agrees;
};

/* The node, unknown to the plan, that a known neighbour has where `cable` wants its end `side`. */
static struct port_ref stranger_at(const struct matching *matching,
                                   const struct planned_cable *cable, size_t side)
{
    const struct cabling_match *match = &matching->match;
    struct planned_end wanted = cable->ends[side], neighbour = cable->ends[!side];
    uint8_t type = matching->plan->nodes[wanted.node].type;

    if (match->planned[wanted.node].nodes.n)
        return (struct port_ref){0};
    struct port_ref found =
        cabling_peer(matching->subnet, cabling_match_port(match, matching->subnet, neighbour));

    return found.node && !match->is_planned[found.node] &&
                   (!type || type == subnet_node(matching->subnet, found.node)->type)
               ? found
               : (struct port_ref){0};
}

/* Boyer and Moore's majority vote: one round finds the only possible winner, and a second counts.
 */
static void vote(const struct matching *matching, bool counting, struct ballot *ballots)
{
    for (size_t i = 0; i < 2 * matching->plan->n_cables; i++) {
        const struct planned_cable *cable = &matching->plan->cables[i / 2];
        struct planned_end end = cable->ends[i % 2];
        struct port_ref found = stranger_at(matching, cable, i % 2);
        struct ballot *ballot = &ballots[end.node];

        if (!found.node)
            continue;
        if (counting) {
            ballot->votes++;
            ballot->votes_for_leader += found.node == ballot->leader;
            ballot->port_agrees |=
                found.node == ballot->leader && (!end.port || end.port == found.port);
        } else if (!ballot->lead || found.node == ballot->leader) {
            ballot->leader = found.node;
            ballot->lead++;
        } else {
            ballot->lead--;
        }
    }
}

static bool identify_by_place(struct matching *matching)
{
    struct ballot *ballots = xcalloc(matching->plan->n_nodes, sizeof(*ballots));
    bool any = false;

    vote(matching, false, ballots);
    vote(matching, true, ballots);
    for (size_t i = 0; i < matching->plan->n_nodes; i++) {
        const struct ballot *ballot = &ballots[i];

        if (!ballot->port_agrees || 2 * ballot->votes_for_leader <= ballot->votes ||
            matching->match.is_planned[ballot->leader])
            continue;
        array_push(&matching->match.planned[i].nodes, ballot->leader);
        matching->match.planned[i].by_place = true;
        any = matching->match.is_planned[ballot->leader] = true;
    }
    free(ballots);
    return any;
}

struct cabling_match cabling_match_find(const struct cabling_plan *plan,
                                        const struct subnet *subnet)
{
    struct matching matching = {plan, subnet,
                                .match = {xcalloc(plan->n_nodes, sizeof(struct node_match)),
                                          xcalloc(subnet->node_limit + 1u, sizeof(bool))}};

    index_names(&matching);
    for (size_t i = 0; i < 2 * plan->n_cables; i++)
        matching.match.planned[plan->cables[i / 2].ends[i % 2].node].n_cables++;
    for (size_t i = 0; i < plan->n_nodes; i++)
        identify(&matching, i);
    for (unsigned pass = 1; pass <= MOST_HOPS && identify_by_place(&matching); pass++)
        continue;
    array_free(&matching.index);
    return matching.match;
}

void cabling_match_free(struct cabling_match *match, const struct cabling_plan *plan)
{
    for (size_t i = 0; i < plan->n_nodes; i++)
        array_free(&match->planned[i].nodes);
    free(match->planned);
    free(match->is_planned);
}
