#include "patching.h"

#include "sqlsm/base/text.h"

#include <inttypes.h>
#include <stdio.h>

static void describe_credit_loop(const struct routes *routes, const struct subnet *subnet,
                                 char fault[FAULT_SIZE])
{
    uint32_t *cycle = xcalloc(routes->n_channels, sizeof(*cycle));
    uint32_t length = verify_credit_loop(routes, cycle);

    for (uint32_t i = 0; length && i <= length; i++) {
        const struct channel *channel = &routes->channels[cycle[i % length]];
        struct port_ref ref = {routes->switches[routes_reverse(routes, channel)->to].node,
                               channel->port};

        text_append(fault, FAULT_SIZE, "%s%s",
                    i ? " -> " : "a credit loop: ", port_label(subnet, ref).text);
    }
    free(cycle);
}

static bool judge(struct routes *routes, const struct subnet *subnet, struct verdict verdict,
                  char fault[FAULT_SIZE])
{
    fault[0] = '\0';
    if (verdict.dead_ends || verdict.loops) {
        struct target target = routes->targets.items[verdict.column];

        snprintf(
            fault, FAULT_SIZE,
            "%" PRIu64 " entries that lead nowhere and %" PRIu64
            " on a forwarding loop, such as that of %s for %s",
            verdict.dead_ends, verdict.loops,
            node_label(subnet_node(subnet, routes->switches[verdict.at].node)).text,
            port_label(subnet, (struct port_ref){routes->switches[target.at].node, target.port})
                .text);
        return false;
    }
    describe_credit_loop(routes, subnet, fault);
    if (!fault[0] && rule_in_force(routes) == RULE_UP_DOWN && routes->valleys)
        snprintf(fault, FAULT_SIZE, "routes between hosts that go down and then up");
    return !fault[0] || routes->rule == RULE_NONE;
}

/* Under the up/down rule a repair verifies what it changes, and the valleys are kept count of. The
 * other rules need the turns gathered afresh. */
static bool patch(struct routes *routes, const struct subnet *subnet, bool recount, bool tree_first,
                  char fault[FAULT_SIZE])
{
    struct verdict verdict = recount ? verify_all(routes) : (struct verdict){0};
    bool patched = routes->patch.n > 0;

    if (verdict.loops || verdict.blanks)
        return judge(routes, subnet, verdict, fault);
    if (recount)
        patch_note_recount(routes);
    if (!repair_routes(routes, tree_first)) {
        snprintf(fault, FAULT_SIZE, "its routes cannot be taken around what is out of use");
        return false;
    }
    if (rule_in_force(routes) == RULE_UP_DOWN && !recount) {
        fault[0] = '\0';
        return routes->valleys == 0;
    }
    if (rule_in_force(routes) != RULE_UP_DOWN && (patched || routes->patch.n || !recount))
        verdict = verify_all(routes);
    else if (patched || routes->patch.n)
        verdict.dead_ends = 0; /* The repair has mended each, and followed the new route. */
    return judge(routes, subnet, verdict, fault);
}

void patching_drop(struct routes *routes, bool bent)
{
    patch_lift(routes);
    routes->patch.n = routes->slow.n = 0;
    routes->bent = bent;
}

static bool has_lost_a_cable(const struct routes *routes)
{
    for (uint32_t i = 0; i < routes->n_channels; i++)
        if (routes->channels[i].planned && !channel_open(routes, &routes->channels[i], NO_SWITCH))
            return true;
    return false;
}

/* Adopted routes move for nothing but a failure or a drain. */
static bool may_make_way(const struct routes *routes)
{
    return !routes->adopted || has_lost_a_cable(routes);
}

static bool patch_somehow(struct routes *routes, const struct subnet *subnet, bool recount,
                          char fault[FAULT_SIZE])
{
    bool tree_first = routes->rule == RULE_ACYCLIC && may_make_way(routes);
    bool patched = routes->patch.n > 0, good = patch(routes, subnet, recount, tree_first, fault);

    if (!good && patched) {
        patching_drop(routes, false);
        good = patch(routes, subnet, true, tree_first, fault);
    }
    if (!good && (routes->rule == RULE_UP_DOWN || (tree_first && routes->adopted))) {
        patching_drop(routes, routes->rule == RULE_UP_DOWN);
        good = patch(routes, subnet, true, false, fault);
    }
    return good;
}

static void finish_patch(struct routes *routes)
{
    routes->bent &= routes->valleys != 0;
    multicast_choose(routes, routes->adopted ? SEARCH_THOROUGHLY : SEARCH_BRIEFLY);
}

/* A tree can be so damaged that no multicast tree fits its routes. They then make way as nue's do.
 * If they cannot, unicast comes first. */
bool patching_run(struct routes *routes, const struct subnet *subnet, bool recount,
                  char fault[FAULT_SIZE])
{
    if (!patch_somehow(routes, subnet, recount, fault))
        return false;
    finish_patch(routes);
    if (!routes->multicast.may_deadlock || routes->rule != RULE_UP_DOWN || !may_make_way(routes))
        return true;
    routes->bent = true;
    if (!patch(routes, subnet, false, true, fault)) {
        patching_drop(routes, false);
        if (!patch_somehow(routes, subnet, true, fault))
            return false;
    }
    finish_patch(routes);
    return true;
}
