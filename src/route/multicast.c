/* A multicast packet may enter a switch by any cable of its tree, and leaves by all the others. So
 * each pair of them is a turn, and those must close no cycle with the turns of hosts' routes.
 * Under the up/down rule that holds for any tree that hangs from one top. Otherwise all groups
 * share one spanning tree, whose turns are checked. */
#include "forest.h"

static bool is_top(const struct routes *routes, unsigned at)
{
    for_each_channel (channel, routes, at)
        if (!channel->down && forest_may_use(routes, at, channel))
            return false;
    return routes->switches[at].reached;
}

static bool has_top_above_all_hosts(const struct routes *routes)
{
    uint16_t *queue = xcalloc(routes->n_switches, sizeof(*queue));
    uint32_t *seen_from = xcalloc(routes->n_switches, sizeof(*seen_from)); /* A top, plus one. */
    uint32_t wanted = 0, found = 0;

    for (uint32_t at = 0; at < routes->n_switches; at++)
        wanted += routes->switches[at].sources != 0;
    for (uint32_t top = 0; found < wanted && top < routes->n_switches; top++) {
        queue[0] = (uint16_t)top;
        found = 0;
        for (uint32_t i = 0, n = is_top(routes, top); i < n; i++) {
            found += routes->switches[queue[i]].sources != 0;
            for_each_channel (channel, routes, queue[i])
                if (channel->down && seen_from[channel->to] <= top &&
                    forest_may_use(routes, queue[i], channel)) {
                    seen_from[channel->to] = top + 1;
                    queue[n++] = channel->to;
                }
        }
    }
    free(queue);
    free(seen_from);
    return found == wanted;
}

static void list_cables_of_drained_switches(struct routes *routes)
{
    for (uint32_t at = 0; at < routes->n_switches; at++) {
        const struct vertex *vertex = &routes->switches[at];

        if (vertex->drained &&
            forest_may_use(routes, at, routes_channel(routes, at, vertex->way_back)))
            array_push(&routes->multicast.cables,
                       (struct cable_end){(uint16_t)at, vertex->way_back});
    }
}

void multicast_choose(struct routes *routes, enum tree_search search)
{
    enum rule rule = rule_in_force(routes);
    enum multicast_form form =
        rule == RULE_NONE ? MULTICAST_ANY
        : rule == RULE_UP_DOWN && !routes->reprieves && has_top_above_all_hosts(routes)
            ? MULTICAST_UP_DOWN
            : MULTICAST_ONE_TREE;

    if (form != MULTICAST_ONE_TREE || routes->multicast.form != form)
        routes->multicast.cables.n = 0;
    routes->multicast.form = (uint8_t)form;
    routes->multicast.may_deadlock = false;
    if (form == MULTICAST_UP_DOWN)
        list_cables_of_drained_switches(routes);
    if (form != MULTICAST_ONE_TREE)
        return;
    if (rule == RULE_UP_DOWN) /* Its repairs do not keep the turns. */
        verify_all(routes);
    one_tree_choose(routes, search);
}

void multicast_rule_free(struct multicast_rule *rule)
{
    free(rule->heights);
    array_free(&rule->cables);
}
