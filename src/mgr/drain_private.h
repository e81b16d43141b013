#pragma once

#include "sqlsm/mgr/drain.h"

#define DRAIN_AMBIGUOUS UINT32_MAX /* In place of a node's id. */

enum { DRAIN_OBJECTIONS_SIZE = 1024 };

struct drain_target {
    struct port_ref port;
    ARRAY(node_id) siblings; /* For `retire HOST`: its other adapters that match as well. */
};

/* Why a line's target is no port of the subnet, or NULL. Port 0 stands for a whole node. */
const char *drain_target_fault(const struct subnet *subnet, struct port_ref target);
/* Adds "FILE:LINE: why" to the list, and after a load to the log. */
void drain_object(const struct drain_request *request, const struct drain_entry *entry,
                  const char *why, char objections[DRAIN_OBJECTIONS_SIZE]);

/* Follows the `retire` lines. `targets` has one for each entry; adds to `objections`. */
void retirement_apply(struct subnet *subnet, const struct drain_request *request,
                      const struct drain_target *targets, char objections[DRAIN_OBJECTIONS_SIZE]);
