/* A mistyped GUID is a good one to the parser: only the fabric shows that it names nothing. */
#pragma once

#include "sqlsm/config/config.h"
#include "sqlsm/subnet/subnet.h"

/* Warns, with file and line, of the GUIDs in the partitions, the QoS policy and the GUID lists that
 * no node or port has, present or remembered, and that are not in `imported` (key {0, GUID}). */
void unknown_guids_warn(const struct subnet *subnet, const struct config *config,
                        const struct cow_map *imported);
