#include "boxes.h"

enum { CROWDED_TIER = 12 };

static uint64_t system_guid(const struct node *node)
{
    uint64_t guid = ib_get(node->info, NI_SYSTEM_GUID);

    return guid ? guid : node->guid;
}

/* The same for switches cabled to the same set of things in `tier`, however many times. */
static uint64_t neighbourhood(const struct tiers *tiers, const struct boxes *boxes,
                              const struct tiered_switch *at, unsigned tier)
{
    uint64_t seen[IB_MAX_PORTS + 2], digest = 0;
    size_t n_seen = 0;

    for_each_port (number, at->node) {
        const struct tiered_switch *next = tiers_behind(tiers, at->node, number);
        size_t i = 0;

        if (!next || next->tier != tier)
            continue;
        seen[n_seen] = tier < at->tier ? boxes->of_node[next->node->id] : system_guid(next->node);
        while (seen[i] != seen[n_seen])
            i++;
        if (i == n_seen)
            digest += hash_u64(seen[n_seen++] + 1);
    }
    return n_seen ? digest : at->node->guid;
}

static void box_tier(const struct tiers *tiers, unsigned tier, struct boxes *out)
{
    const struct cow_map *systems = NULL, *boxes = NULL;

    for_each_item (at, &tiers->switches)
        if (at->tier == tier)
            cow_map_put(&systems, (struct cow_key){0, system_guid(at->node)})->value++;
    for_each_item (at, &tiers->switches) {
        struct cow_key key = {0, system_guid(at->node)};

        if (at->tier != tier)
            continue;
        if (cow_map_count(systems) > CROWDED_TIER && cow_map_find(systems, key)->value == 1)
            key = (struct cow_key){1, neighbourhood(tiers, out, at, tier == 1 ? 2 : tier - 1)};
        struct cow_entry *entry = cow_map_put(&boxes, key);

        if (!entry->value) {
            array_push(&out->list, (struct box){.tier = tier});
            entry->value = out->list.n;
        }
        out->of_node[at->node->id] = entry->value - 1;
        array_push(&out->list.items[entry->value - 1].cells, at);
    }
    cow_release(systems);
    cow_release(boxes);
}

void boxes_find(const struct subnet *subnet, const struct tiers *tiers, struct boxes *out)
{
    *out = (struct boxes){.of_node = xcalloc(subnet->node_limit, sizeof(size_t))};
    for (unsigned tier = 1; tier <= tiers->top; tier++)
        box_tier(tiers, tier, out);
}

void boxes_free(struct boxes *boxes)
{
    for_each_item (box, &boxes->list)
        array_free(&box->cells);
    array_free(&boxes->list);
    free(boxes->of_node);
}
