#pragma once

#include "sqlsm/mgr/drain.h"

#define DRAIN_AMBIGUOUS UINT32_MAX /* In place of a node's id. */

enum { DRAIN_OBJECTIONS_SIZE = 1024 };

/* Why a line's target is no port of the subnet, or NULL. Port 0 stands for a whole node. */
const char *drain_target_fault(const struct subnet *subnet, struct port_ref target);
/* Adds "FILE:LINE: why" to the list, and after a load to the log. */
void drain_object(const struct drain_request *request, const struct drain_entry *entry,
                  const char *why, char objections[DRAIN_OBJECTIONS_SIZE]);

/* Follows the `retire` lines. `targets` has a port for each entry; adds to `objections`. */
void retirement_apply(struct subnet *subnet, const struct drain_request *request,
                      const struct port_ref *targets, char objections[DRAIN_OBJECTIONS_SIZE]);
