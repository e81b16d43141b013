/* The floating SM LID: a new master and the last one exchange their ports' LIDs, so that the
 * MasterSMLID of every other port stays right.
 *   (1) Both SMs must offer it, and the last one's offer is in the rows.
 *   (2) A master does not take a LID, or name it as the SM LID, while another port can be Active
 *       on it. That port gives it up first, or else the master withdraws to another.
 *   (3) Such a takeover leaves no new SM LID on the switches, which is how a resuming SM would
 *       know of it. That SM can rely only on its own port: still Active, and on its LID.
 *   (4) A port that cannot be read may hold the LID that it last showed, or the one in its stored
 *       row, since no other is ever sent. So that row stays while it is in doubt, and (2) needs no
 *       memory but the rows: it holds after a crash, and for whoever takes over. */
#pragma once

#include "sqlsm/config/config.h"
#include "sqlsm/subnet/subnet.h"

/* Call it once the master is among the subnet's SMs. Edits only what differs. */
void sm_lid_record_offer(struct subnet *subnet, const struct options *options);
bool sm_lid_floats(const struct subnet *subnet); /* Its master has offered it. */

/* Whether the master's own PortInfo shows a LID that only a successor can have put there. */
bool sm_lid_has_left(const struct subnet *subnet, const struct port *own, const uint8_t *port_info);

/* Whether the master was taking the LID of `self`, and ended before that port had given it up. */
bool sm_lid_is_still_ours(const struct subnet *subnet, struct port_ref self);
/* Why `self` cannot take the LID of the subnet's master, in words; or NULL. */
const char *sm_lid_obstacle(const struct subnet *subnet, struct port_ref self);
void sm_lid_exchange(struct subnet *subnet, struct port_ref a, struct port_ref b);
/* Whether that port is known not to use the LID: it shows another, or its link is not Active, which
 * only an SM can change. */
bool sm_lid_is_given_up(const struct subnet *subnet, struct port_ref former, unsigned lid);

/* These take the subnet as decided, and as last committed. */
/* Another port that is, or may be, Active on the LID decided for `self`; or node 0. A master that
 * is already at work on its LID does not count one that is out of reach: a merge would show it. */
struct port_ref sm_lid_find_holder(const struct subnet *subnet, const struct subnet *durable,
                                   struct port_ref self);
/* Leaves that LID to `holder`. `self` gets back the one that it shows if the holder cannot have
 * taken that, or else a spare one. False if none is spare. */
bool sm_lid_withdraw(struct subnet *subnet, const struct subnet *durable, struct port_ref self,
                     struct port_ref holder);
