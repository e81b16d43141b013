/* The congestion control manager: the settings that each device should hold, and what a port's
 * answers, or its silence, say about asking it again. */
#pragma once

#include "sqlsm/config/config.h"
#include "sqlsm/mgr/outbox.h"

enum { CC_CLASS_VERSION = 2, CC_TIMEOUTS_TOLERATED = 3, CC_NO_BLOCK = -1 };

/* The TABLE_CC that an end port of a switch or an adapter should hold. The caller releases it. */
NEVER_NULL const struct table *cc_wanted(const struct cc_options *options, enum ib_node_type type);
/* The first block from `from` on that the port is not certain to hold, or CC_NO_BLOCK. */
int cc_next_block(const struct port *port, const struct table *want, uint32_t from);
void cc_plan(const struct subnet *subnet, struct port_ref ref, const struct table *want,
             struct outbox *out);

uint16_t cc_attribute(enum ib_node_type type, uint32_t block);
uint32_t cc_modifier(uint32_t block);
/* Fills in what follows the common header of a Set. */
void cc_fill_set(void *packet, uint64_t cc_key, const uint8_t *block);

/* Whether the installed routes lead from one end port to the other and back, over Active ports. */
bool cc_reachable(const struct subnet *subnet, struct port_ref from, struct port_ref to);
bool cc_status_is_unsupported(unsigned status);

/* These edit only what differs. A status of 0 confirms that block of `want`. */
void cc_note_reply(struct subnet *subnet, struct port_ref ref, const struct table *want,
                   uint32_t block, unsigned status);
void cc_note_timeout(struct subnet *subnet, struct port_ref ref, int64_t now_at_ms);
void cc_try_afresh(struct subnet *subnet, struct port_ref ref);

/* When a port that was flagged for timeouts is tried afresh; INT64_MAX for any other. */
int64_t cc_retry_at_ms(const struct port *port);
