/* What the engines share, and those that are small. */
#include "engine.h"

#include <stdio.h>
#include <string.h>

bool engine_gives_up(struct job *job, const char *why)
{
    snprintf(job->remark, sizeof(job->remark), "%s", why);
    return false;
}

float engine_typical_load(const struct routes *routes)
{
    enum { TYPICAL_HOPS = 3 };
    float hosts = 0, channels = 1;

    for (uint32_t at = 0; at < routes->n_switches; at++)
        hosts += (float)routes->switches[at].sources;
    for (uint32_t i = 0; i < routes->n_channels; i++)
        channels += (float)(routes->channels[i].state == CHANNEL_OPEN);
    return 1 + TYPICAL_HOPS * hosts * (float)routes_count_without_built_in(routes, 0) / channels;
}

bool engine_sibling_uses(const struct routes *routes, uint32_t column, unsigned at, unsigned port)
{
    enum { SIBLINGS_MINDED = 7 };
    struct target target = routes->targets.items[column];
    unsigned back = MIN(MIN(target.offset, SIBLINGS_MINDED), column);

    for (const struct target *other = &routes->targets.items[column - back]; back > 0;
         back--, other++)
        if (other->at == target.at && other->port == target.port &&
            routes_port(routes, at, column - back) == port)
            return true;
    return false;
}

void engine_start_afresh(struct routes *routes)
{
    routes_make_columns(routes, 0);
    memset(routes->load, 0, routes->n_channels * sizeof(*routes->load));
    memset(routes->turns, 0, (size_t)routes->n_channels * routes->turn_words * sizeof(uint64_t));
}

static bool updn_route(struct job *job)
{
    snprintf(job->remark, sizeof(job->remark), "with the same roots");
    if (job->first || job->keep_heights)
        return fan_route(job);
    uint16_t *level = xcalloc(job->routes->n_switches, sizeof(*level));

    levels_find(job, level);
    heights_from_levels(job->routes, level, job->roots_given);
    free(level);
    if (fan_route(job))
        return true;
    if (job->roots_given)
        return false;
    engine_start_afresh(job->routes);
    heights_from_centre(job->routes);
    snprintf(job->remark, sizeof(job->remark), "the most central switch is the root");
    return fan_route(job);
}

static bool minhop_route(struct job *job)
{
    snprintf(job->remark, sizeof(job->remark), "shortest paths, balanced by load");
    return fan_route(job);
}

static bool file_route(struct job *job)
{
    struct routes *routes = job->routes;
    const struct route_options *options = job->options;

    if (!options->given_table)
        return engine_gives_up(job, "no lfts_file was read");
    uint16_t *lids = xcalloc(routes->targets.n, sizeof(*lids));
    uint8_t *lft = xcalloc(IB_LID_UNICAST_LAST + 1, 1);
    uint64_t taken = 0, wanted = (uint64_t)job->n_columns * (routes->n_switches - 1);

    for (uint32_t i = 0; i < job->n_columns; i++) {
        struct target target = routes->targets.items[job->columns[i]];
        const struct port *port =
            subnet_port(job->subnet, topology_occupant(routes, job->subnet, target));

        lids[i] = port && port->lid ? MIN(port->lid + target.offset, IB_LID_UNICAST_LAST) : 0;
    }
    for (uint32_t at = 0; at < routes->n_switches; at++) {
        if (!routes->switches[at].node)
            continue;
        memset(lft, IB_NO_ROUTE, IB_LID_UNICAST_LAST + 1);
        options->given_table(options->given, job->subnet,
                             subnet_node(job->subnet, routes->switches[at].node), lft);
        for (uint32_t i = 0; i < job->n_columns; i++)
            if (lids[i] && routes->targets.items[job->columns[i]].at != at &&
                routes_channel(routes, at, lft[lids[i]])->state == CHANNEL_OPEN) {
                routes_set_port(routes, at, job->columns[i], lft[lids[i]]);
                taken++;
            }
    }
    free(lids);
    free(lft);
    snprintf(job->remark, sizeof(job->remark),
             "%llu entries are from lfts_file; %llu that it lacks, or that name no cable to a "
             "switch, take a shortest path",
             (unsigned long long)taken, (unsigned long long)(wanted - taken));
    return taken || !wanted || job->first ||
           engine_gives_up(job, "lfts_file has no route for this fabric");
}

const struct engine engines[ENGINES] = {
    [ENGINE_FTREE] = {"ftree", RULE_UP_DOWN, ftree_route},
    [ENGINE_NUE] = {"nue", RULE_ACYCLIC, nue_route},
    [ENGINE_UPDN] = {"updn", RULE_UP_DOWN, updn_route},
    [ENGINE_MINHOP] = {"minhop", RULE_NONE, minhop_route},
    [ENGINE_FILE] = {"file", RULE_NONE, file_route},
};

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

/* The routing order's hosts come first, then I/O nodes, then those that are not compute nodes. */
static void order_columns(struct job *job)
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

bool engine_run(struct job *job)
{
    struct routes *routes = job->routes;

    routes->rule = (uint8_t)engines[routes->engine].rule;
    if (job->first == 0)
        engine_start_afresh(routes);
    else
        routes_make_columns(routes, job->first);
    job->n_columns = (uint32_t)routes->targets.n - job->first;
    job->n_listed = 0;
    job->columns = xcalloc(job->n_columns, sizeof(*job->columns));
    order_columns(job);
    bool good = engines[routes->engine].route(job);

    if (good)
        mend_blanks(routes, job->first);
    free(job->columns);
    job->columns = NULL;
    return good;
}
