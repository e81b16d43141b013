/* Ports that a command has disabled. The policy names a port, of a host or of a switch; what is
 * disabled is one switch end of its cable, which stays reachable so that it can be enabled again.
 *   (1) NOTE_DISABLED marks each port that we keep Disabled, and NOTE_ENABLING each that is owed a
 *       Set to Polling. No other port's physical state is ever set.
 *   (2) Both are committed before the Set, so a successor knows which ports are ours. */
#pragma once

#include "sqlsm/mgr/outbox.h"

/* Makes the notes follow subnet->edits. It edits only what differs. */
void disable_decide(struct subnet *subnet, struct port_ref self, int64_t now_at_ms);
/* Owes a Set to Polling to the switch ends of this port's cable, whoever has disabled them. */
void disable_ask_enabling(struct subnet *subnet, struct port_ref named, int64_t now_at_ms);
/* Before this port's cable is forgotten: an edit that disables it comes to name the switch's port
 * that is disabled, which so stays until it is enabled. */
void disable_outlast_cable(struct subnet *subnet, struct port_ref end);

/* A fork in which the cables that subnet->edits disables are not live; presence is as it was. */
NEVER_NULL struct subnet *disable_cut_cables(const struct subnet *subnet);
/* The NOTE_DISABLED on either end of this port's cable, or NULL. */
const struct note *disable_note(const struct subnet *subnet, struct port_ref end);
/* Whether a fall of this cable's link is our own doing, and so no loss. */
bool disable_was_ours(const struct subnet *subnet, struct port_ref end);
/* Whether the note's port can be reached, and is not in the physical state that it asks for. */
bool disable_needs_set(const struct subnet *subnet, const struct note *note);
/* Why the last `disable` or `enable` of this port is not yet true of the fabric, or NULL. */
const char *disable_unconfirmed(const struct subnet *subnet, struct port_ref named);

/* Adds the Sets, in waves. A note that `durable` lacks gets none, unless that is NULL. */
void disable_plan(const struct subnet *subnet, const struct subnet *durable, struct port_ref self,
                  struct outbox *out);
/* Takes in the reply to one. False unless the port was down and shows what was asked: a link's
 * fall is for the discovery to see, and a switch may answer before it acts. */
bool disable_confirm(struct subnet *subnet, const struct write *write, const uint8_t *reply);
