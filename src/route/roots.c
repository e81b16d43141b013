/* root_guid_file. Such a list goes out of date whenever a spine is added or replaced, so it is held
 * against the levels that the hosts imply. */
#include "engine.h"

#include "sqlsm/base/text.h"

#include <inttypes.h>

enum { MOST_NAMED = 3 };

/* An adapter's GUID stands for the switch that it is plugged into, as opensm(8) has it. */
static node_id switch_named(const struct subnet *subnet, uint64_t guid)
{
    struct port_ref ref = subnet_find_port(subnet, guid);
    const struct node *node =
        subnet_node(subnet, ref.node ? ref.node : subnet_find_node(subnet, guid));

    if (!node || node->type == IB_SWITCH)
        return node ? node->id : 0;
    for_each_port (port, node)
        if ((!ref.node || port == ref.port) && node->ports[port].cable.peer.node)
            return node->ports[port].cable.peer.node;
    return 0;
}

static bool is_cabled(const struct routes *routes, unsigned at)
{
    for_each_channel (channel, routes, at)
        if (channel->state == CHANNEL_OPEN)
            return true;
    return routes->n_switches == 1;
}

/* A switch that is left out of the plan can be no root. */
static uint32_t mark_listed(const struct routes *routes, const struct subnet *subnet,
                            struct route_guids list, bool *is_root)
{
    bool *listed = xcalloc(subnet->node_limit, sizeof(*listed));
    uint32_t n = 0;

    for (size_t i = 0; i < list.n; i++)
        listed[switch_named(subnet, list.guids[i])] = true;
    for (uint32_t at = 0; at < routes->n_switches; at++) {
        node_id id = routes->switches[at].node;

        is_root[at] = id && listed[id] && is_cabled(routes, at);
        n += is_root[at];
    }
    free(listed);
    return n;
}

static uint32_t fastest_cable_mbps(const struct routes *routes, const struct subnet *subnet,
                                   unsigned at)
{
    const struct node *node = subnet_node(subnet, routes->switches[at].node);
    uint32_t mbps = 0;

    for_each_channel (channel, routes, at)
        if (channel->state == CHANNEL_OPEN)
            mbps = MAX(mbps, node->ports[channel->port].cable.best_mbps);
    return mbps;
}

/* If the list is mostly the top of the tree, the rest of the top joins it. A slower switch does
 * not: the engines would give it a full share of the routes. Returns how many joined. */
static uint32_t mark_unlisted(const struct routes *routes, const struct subnet *subnet,
                              uint32_t n_listed, bool *is_root)
{
    uint16_t *level = xcalloc(routes->n_switches, sizeof(*level));
    unsigned top = levels_from_hosts(routes, level);
    uint32_t n_at_top = 0, slowest_mbps = UINT32_MAX, n = 0;

    for (uint32_t at = 0; at < routes->n_switches; at++)
        if (is_root[at] && level[at] == top) {
            n_at_top++;
            slowest_mbps = MIN(slowest_mbps, fastest_cable_mbps(routes, subnet, at));
        }
    for (uint32_t at = 0; top > 0 && 2 * n_at_top >= n_listed && at < routes->n_switches; at++)
        if (!is_root[at] && level[at] == top &&
            fastest_cable_mbps(routes, subnet, at) >= slowest_mbps) {
            is_root[at] = true;
            n++;
        }
    free(level);
    return n;
}

uint32_t roots_mark(const struct routes *routes, const struct subnet *subnet,
                    struct route_guids list, bool *is_root)
{
    uint32_t n_listed = mark_listed(routes, subnet, list, is_root);

    return n_listed ? n_listed + mark_unlisted(routes, subnet, n_listed, is_root) : 0;
}

/* Names the first few of something, and counts them all. */
struct examples {
    char text[ROUTE_TEXT_SIZE / 4];
    unsigned n;
};

static void add_example(struct examples *examples, uint64_t guid, const struct node *node)
{
    if (examples->n++ >= MOST_NAMED)
        return;
    text_append(examples->text, sizeof(examples->text), "%s0x%016" PRIx64,
                examples->n > 1 ? ", " : "", guid);
    if (node && node_is_named(node))
        text_append(examples->text, sizeof(examples->text), " (%.60s)", node_label(node).text);
}

static void add_finding(char text[ROUTE_TEXT_SIZE], const char *finding,
                        const struct examples *examples)
{
    if (examples->n > 0)
        text_append(text, ROUTE_TEXT_SIZE, "%s%s: %s", text[0] ? "; " : "", finding,
                    examples->text);
    if (examples->n > MOST_NAMED)
        text_append(text, ROUTE_TEXT_SIZE, " and %u more", examples->n - MOST_NAMED);
}

static bool has_switch_below(const struct routes *routes, const uint16_t *level, unsigned at)
{
    for_each_channel (channel, routes, at)
        if (channel->state == CHANNEL_OPEN && level[channel->to] <= level[at])
            return true;
    return false;
}

static void describe_unlisted(const struct routes *routes, const struct subnet *subnet,
                              const bool *listed, const bool *is_root, char text[ROUTE_TEXT_SIZE])
{
    uint16_t *given = xcalloc(routes->n_switches, sizeof(*given));
    uint16_t *implied = xcalloc(routes->n_switches, sizeof(*implied));
    struct examples used = {0}, unused = {0};

    levels_from_roots(routes, is_root, given);
    levels_from_hosts(routes, implied);
    for (uint32_t at = 0; at < routes->n_switches; at++) {
        const struct node *node = subnet_node(subnet, routes->switches[at].node);

        if (listed[at] || !is_cabled(routes, at) || !node || node->drained)
            continue;
        if (is_root[at])
            add_example(&used, node->guid, node);
        else if (implied[at] > 0 && !has_switch_below(routes, given, at))
            add_example(&unused, node->guid, node);
    }
    add_finding(text,
                "root_guid_file lacks spines, which are used as roots all the same; "
                "list them, or drain them to keep traffic off",
                &used);
    add_finding(text,
                "root_guid_file lacks spines, which carry no traffic between leaves; "
                "list them, or drain them if that is meant",
                &unused);
    free(given);
    free(implied);
}

static void describe_unknown(const struct routes *routes, const struct subnet *subnet,
                             struct route_guids list, char text[ROUTE_TEXT_SIZE])
{
    bool *in_graph = xcalloc(subnet->node_limit, sizeof(*in_graph));
    struct examples unknown = {0};

    for (uint32_t at = 0; at < routes->n_switches; at++)
        in_graph[routes->switches[at].node] = routes->switches[at].node != 0;
    for (size_t i = 0; i < list.n; i++)
        if (!in_graph[switch_named(subnet, list.guids[i])])
            add_example(&unknown, list.guids[i], NULL);
    add_finding(
        text,
        unknown.n == list.n
            ? "root_guid_file names no switch of this fabric, so the roots are found automatically"
            : "root_guid_file lists GUIDs that are no switch of this fabric",
        &unknown);
    free(in_graph);
}

void roots_describe_misfit(const struct routes *routes, const struct subnet *subnet,
                           struct route_guids list, char text[ROUTE_TEXT_SIZE])
{
    bool *listed = xcalloc(routes->n_switches, sizeof(*listed));
    bool *is_root = xcalloc(routes->n_switches, sizeof(*is_root));

    text[0] = '\0';
    if (routes->rule == RULE_UP_DOWN && mark_listed(routes, subnet, list, listed) &&
        roots_mark(routes, subnet, list, is_root))
        describe_unlisted(routes, subnet, listed, is_root, text);
    describe_unknown(routes, subnet, list, text);
    free(listed);
    free(is_root);
}
