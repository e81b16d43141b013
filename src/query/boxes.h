/* The switches that a map draws together, to stay readable at any size: a chassis is one box, and
 * so are the like-cabled switches of a crowded tier. */
#pragma once

#include "tiers.h"

struct box {
    ARRAY(const struct tiered_switch *) cells;
    unsigned tier;
};

struct boxes {
    ARRAY(struct box) list; /* By tier. They point into the tiers that they were found in. */
    size_t *of_node;        /* By node id. */
};

void boxes_find(const struct subnet *subnet, const struct tiers *tiers, struct boxes *out);
void boxes_free(struct boxes *boxes);
