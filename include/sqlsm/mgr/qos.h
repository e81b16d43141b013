/* The QoS manager: SL2VL and VL arbitration. It keeps no state: what a port should hold follows
 * from the options and its PortInfo. Planning edits nothing. */
#pragma once

#include "sqlsm/config/config.h"
#include "sqlsm/mgr/outbox.h"

const struct qos_options *qos_options_of(const struct config *config, const struct node *node,
                                         unsigned port);

/* Adds the Sets that a present node needs, given the operational VLs that its ports now report.
 * It adds none with QoS off, and starts no new wave. */
void qos_plan(const struct config *config, const struct node *node, struct outbox *out);

/* Puts `flags` on every block that an SL2VL write covers, wildcards included, and the write's
 * data too if they hold BLOCK_KNOWN. BLOCK_DIRTY is instead added, to blocks that are known. */
void qos_apply_sl2vl(struct subnet *subnet, const struct write *write, unsigned flags);
