#include "tiers.h"

#include "sqlsm/base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

struct tiered_switch *tiers_behind(const struct tiers *tiers, const struct node *node,
                                   unsigned port)
{
    uint32_t position = tiers->position[node->ports[port].cable.peer.node];

    return position ? &tiers->switches.items[position - 1] : NULL;
}

const struct node *host_behind(const struct subnet *subnet, const struct node *node, unsigned port)
{
    const struct node *peer = subnet_node(subnet, node->ports[port].cable.peer.node);

    return node_is_host(subnet, peer) && peer->type == IB_CA ? peer : NULL;
}

/* A managed switch calls itself "MF0;HOST:MODEL/U1", or "MF0;HOST:MODEL/L07/U1" in a chassis. */
static struct label short_name(const struct node *node)
{
    struct label label, name;
    char host[64], slot[16];
    int end = 0;

    text_printable(label.text, sizeof(label.text),
                   node->name ? node->name->bytes : node->description,
                   node->name ? node->name->size : sizeof(node->description));
    if (sscanf(label.text, "MF0;%63[^:]:%*[^/]/%15[^/]/%n", host, slot, &end) == 2 && end)
        snprintf(name.text, sizeof(name.text), "%s-%s", host, slot);
    else if (sscanf(label.text, "MF0;%63[^:]", host) == 1)
        snprintf(name.text, sizeof(name.text), "%s", host);
    else if (!node_is_named(node))
        snprintf(name.text, sizeof(name.text), "sw-%" PRIx64, node->guid);
    else
        name = node_label(node);
    return name;
}

/* How many hosts the switch of a typical host has. */
static unsigned typical_hosts(const struct tiers *tiers)
{
    size_t hosts_on[IB_MAX_PORTS + 2] = {0}, total = 0, seen = 0;
    unsigned count = 0;

    for_each_item (at, &tiers->switches) {
        hosts_on[at->n_hosts] += at->n_hosts;
        total += at->n_hosts;
    }
    while (2 * seen < total)
        seen += hosts_on[++count];
    return count;
}

/* A spine with a stray host or two is still a spine. */
static bool is_leaf(const struct tiers *tiers, const struct tiered_switch *at, unsigned typical)
{
    if (at->n_hosts == 0 || 4 * at->n_hosts < typical)
        return false;
    for_each_port (number, at->node) {
        const struct tiered_switch *next = tiers_behind(tiers, at->node, number);

        if (next && next->n_hosts > 2 * at->n_hosts)
            return false;
    }
    return true;
}

static void rank_from_leaves(struct tiers *tiers)
{
    ARRAY(struct tiered_switch *) queue = {0};
    unsigned typical = typical_hosts(tiers);

    for_each_item (at, &tiers->switches) {
        at->tier = is_leaf(tiers, at, typical);
        if (at->tier)
            array_push(&queue, at);
    }
    for (size_t i = 0; i < queue.n; i++) {
        const struct tiered_switch *at = queue.items[i];

        for_each_port (number, at->node) {
            struct tiered_switch *next = tiers_behind(tiers, at->node, number);

            if (next && !next->tier) {
                next->tier = at->tier + 1;
                array_push(&queue, next);
            }
        }
    }
    array_free(&queue);
}

static int by_tier_and_name(const void *left, const void *right)
{
    const struct tiered_switch *a = left, *b = right;
    int by_name = strverscmp(a->name.text, b->name.text);

    if (a->tier != b->tier)
        return a->tier < b->tier ? -1 : 1;
    return by_name ? by_name : (a->node->guid > b->node->guid) - (a->node->guid < b->node->guid);
}

static void index_switches(struct tiers *tiers)
{
    for (uint32_t i = 0; i < tiers->switches.n; i++)
        tiers->position[tiers->switches.items[i].node->id] = i + 1;
}

void tiers_find(const struct subnet *subnet, struct tiers *out)
{
    *out = (struct tiers){.position = xcalloc(subnet->node_limit, sizeof(uint32_t))};
    for_each_switch (node, subnet) {
        struct tiered_switch found = {.node = node, .name = short_name(node)};

        for_each_port (number, node)
            found.n_hosts += host_behind(subnet, node, number) != NULL;
        array_push(&out->switches, found);
    }
    if (out->switches.n == 0)
        return;
    index_switches(out);
    rank_from_leaves(out);
    for_each_item (at, &out->switches) {
        at->tier = MAX(at->tier, 1);
        out->top = MAX(out->top, at->tier);
    }
    qsort(out->switches.items, out->switches.n, sizeof(*out->switches.items), by_tier_and_name);
    index_switches(out);
}

void tiers_free(struct tiers *tiers)
{
    array_free(&tiers->switches);
    free(tiers->position);
}
