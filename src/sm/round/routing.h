/* The router's work between rounds. */
#pragma once

#include "../core.h"

/* Before leading: has the worker call lft_follow. False if it is busy; its end brings a step. */
bool round_follow_routes(struct sm *sm, const struct subnet *snapshot, const struct config *config);
