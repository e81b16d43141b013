/* Planning from scratch, and judging a plan. */
#pragma once

#include "engine.h"
#include "patching.h"

struct request {
    const struct subnet *subnet;
    const struct route_options *options;
    struct route_plan *plan; /* Gets `needed` and `trouble`. */
    struct lid_columns *lids;
};

/* Gives a new graph the state of its cables, their rates, and its targets. */
void planner_read_fabric(const struct request *request, struct routes *routes);

/* Verified routes in the live view, with an account in `story` of which engine made them and why.
 * NULL if every engine failed. A switch must be present. */
enum { STORY_SIZE = 768 };
struct routes *planner_plan(const struct request *request, char story[STORY_SIZE]);

/* Whether the patch may have cost so much balance that it should be compared with a new plan. If
 * so, it counts as compared from now on. */
bool planner_patch_is_suspect(struct routes *routes);
/* Routes made for what is open now, if they are clearly better than these; else NULL. A cable that
 * is underused flatters the mean bandwidth, so that is judged by the busiest channel. */
enum yardstick { BY_BANDWIDTH, BY_BUSIEST };
struct routes *planner_better(const struct request *request, const struct routes *patched,
                              enum yardstick yardstick, char story[STORY_SIZE]);
