/* Adapters that are built into switches, as a Quantum switch has its SHARP aggregation node. */
#pragma once

#include "fabric/fabric.h"

/* Puts "<switch>-sharp" on the switch's last port, which must be free. It has the switch's
 * SystemImageGUID and its power, and the description that all of its kind share. */
struct device *fabric_add_built_in(struct fabric *fabric, const char *switch_name);
void fabric_add_all_built_in(struct fabric *fabric); /* To every switch. */
bool device_is_built_in(const struct device *device);
struct device *device_built_in(const struct device *owner); /* NULL if it has none. */
