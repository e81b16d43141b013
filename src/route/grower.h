/* Grows nue's columns. Each is a tree of cheapest paths, grown from the target while refusing every
 * turn that would close a cycle of channel dependencies. The turns of one spanning tree are taken
 * first, so a switch that is left without a way on can always escape along that. The idea is from
 * Domke, Hoefler and Matsuoka's Nue. */
#pragma once

#include "engine.h"
#include "turns.h"

struct grower {
    struct routes *routes;
    /* The caller sets these between passes. */
    float hop_price;
    float crowded_strain;     /* Unless it is 0, a channel's price rises steeply from here on. */
    const float *tolls;       /* By channel, or NULL: added to its price. */
    const uint8_t *dimension; /* By channel, while dimension order's turns are to come first. */
    uint64_t offers_made;     /* The work so far. */

    struct turns *turns;
    float typical_load;
    uint8_t *escape; /* By switch: its port towards the spanning tree's root. */
    uint32_t column;
    uint16_t *order; /* The switches that have a route, each after its next hop. */
    uint32_t n;
    float *cost;  /* By switch; negative until it has a route. */
    bool *pinned; /* By switch: it must take the spanning tree. */
    uint32_t *flow;
    struct offer *heap;
    uint32_t n_offers;
};

struct grower grower_new(struct routes *routes);
void grower_free(struct grower *g);
/* Routes each of the job's columns, in place of whatever it had, and counts the loads. The spanning
 * tree follows from the heights. `interleaved` takes one host of each switch in turn, but the
 * listed ones keep their order. */
bool grower_pass(struct grower *g, const struct job *job, bool interleaved);
