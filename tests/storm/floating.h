/* Two storms in five have floating_sm_lid on both SMs, and one in twenty on just one. */
#pragma once

#include "storm/world.h"

bool floating_is_offered(const struct storm *storm, unsigned sm);
bool floating_may_move_lid(const struct storm *storm, const struct device_port *port);
/* Fails if both SMs' ports are Active on the SM LID, with Active links between them. */
void floating_check(struct storm *storm);
