/* The cables of the one tree that all multicast groups share, while it is being put together. */
#pragma once

#include "turns.h"

struct forest {
    struct routes *routes;
    bool *has;           /* By channel. */
    uint32_t *pieces;    /* Sets of switches. */
    struct turns *turns; /* Owned. If not NULL, a cable is taken only if its turns fit, */
    unsigned tolerated;  /* but for so many. */
};

/* forest.c */

bool forest_may_use(const struct routes *routes, unsigned at, const struct channel *channel);
struct forest forest_new(struct routes *routes);
void forest_free(struct forest *forest);
void forest_clear(struct forest *forest); /* Its cables, not its turns. */
bool forest_joins(const struct forest *forest, unsigned a, unsigned b);
bool forest_joins_all_hosts(const struct forest *forest);
/* Takes the cable if it may be used, joins two pieces and fits. Returns whether it has. */
bool forest_offer(struct forest *forest, unsigned at, const struct channel *channel);
/* Judges the whole forest against the routes' turns in one search, which is much cheaper than turn
 * by turn. `turns` is replaced: by NULL unless it fits. */
bool forest_fits(struct forest *forest);
void forest_list(const struct forest *forest, cable_ends *cables); /* In place of what it held. */

/* one_tree.c */

/* Sets routes->multicast.cables and may_deadlock, from turns that are up to date. */
void one_tree_choose(struct routes *routes, enum tree_search search);
