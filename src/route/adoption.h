/* Takes the tables that another SM left on the switches for our nominal routes. From then on they
 * are stored, extended and patched like any others. */
#pragma once

#include "planner.h"

/* Verified routes in the live view, with an account in `story`. NULL if the tables are not sound,
 * with the reason there; the story is empty if no switch holds any. A switch must be present. */
struct routes *adoption_plan(const struct request *request, char story[STORY_SIZE]);

/* OpenSM's ftree and updn leave out the routes to and from switches that would go down and then up.
 * This blanks our entries in their place, unless the SM, a route between hosts or an installed
 * route needs them. They are listed in `gaps`, and adoption_close_gaps puts them back. */
typedef ARRAY(struct move) route_gaps;
void adoption_open_gaps(struct routes *routes, const struct subnet *subnet,
                        const struct lid_columns *lids, route_gaps *gaps);
void adoption_close_gaps(struct routes *routes, route_gaps *gaps); /* Frees the list. */
