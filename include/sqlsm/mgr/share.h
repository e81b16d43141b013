/* Most ports hold the same P_Key and QoS tables as their neighbours, and one copy can serve all. */
#pragma once

#include "sqlsm/subnet/subnet.h"

/* Call it after editing a port's table. If a nearby port has an equal one, the two share it. */
void share_table(struct subnet *subnet, struct port_ref ref, enum table_kind kind);
