/* The order in which hosts are routed, from the operator's lists. */
#include "engine.h"

/* Each end port's place in the list, by packed port; a node's GUID stands for all its ports. */
static const struct cow_map *index_list(const struct subnet *subnet, struct route_guids list)
{
    const struct cow_map *places = NULL;

    for (size_t i = list.n; i-- > 0;) {
        struct port_ref ref = subnet_find_port(subnet, list.guids[i]);
        const struct node *node = subnet_node(subnet, subnet_find_node(subnet, list.guids[i]));

        if (ref.node)
            cow_map_put(&places, (struct cow_key){0, port_ref_pack(ref)})->value = i;
        for (unsigned port = 1; !ref.node && node && port <= node->n_ports; port++)
            cow_map_put(
                &places,
                (struct cow_key){0, port_ref_pack((struct port_ref){node->id, (uint8_t)port})})
                ->value = i;
    }
    return places;
}

static int by_value(const void *a, const void *b)
{
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;

    return (x > y) - (x < y);
}

void order_columns(struct job *job)
{
    const struct routes *routes = job->routes;
    const struct route_options *options = job->options;
    const struct cow_map *order = index_list(job->subnet, options->order);
    const struct cow_map *io = index_list(job->subnet, options->io);
    const struct cow_map *compute = index_list(job->subnet, options->compute);
    uint64_t *keys = xcalloc(job->n_columns, sizeof(*keys)), plain = options->order.n + 2;

    for (uint32_t i = 0; i < job->n_columns; i++) {
        struct target target = routes->targets.items[job->first + i];
        struct cow_key key = {0, port_ref_pack(topology_occupant(routes, job->subnet, target))};
        const struct cow_entry *listed = cow_map_find(order, key);
        uint64_t rank = !target.host                             ? plain
                        : listed                                 ? listed->value
                        : cow_map_find(io, key)                  ? plain - 2
                        : compute && !cow_map_find(compute, key) ? plain - 1
                                                                 : plain;

        keys[i] = rank << 32 | (job->first + i);
        job->n_listed += rank < plain;
    }
    qsort(keys, job->n_columns, sizeof(*keys), by_value);
    for (uint32_t i = 0; i < job->n_columns; i++)
        job->columns[i] = (uint32_t)keys[i];
    cow_release(order);
    cow_release(io);
    cow_release(compute);
    free(keys);
}
