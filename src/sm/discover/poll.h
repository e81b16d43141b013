/* The cheap look at a switch: one read of SwitchInfo, which asks for a discovery if anything has
 * changed there. The light sweep polls every switch, and a round those with hosts yet to be armed.
 */
#pragma once

#include "../core.h"

/* `unchanged` is called if no switch has changed, once all have answered. False if there is none.
 */
bool poll_all_switches(struct sm *sm, void (*unchanged)(struct sm *sm));
void poll_switch_with_unarmed_port(struct sm *sm, node_id id); /* Does nothing for other nodes. */
bool poll_is_running(const struct sm *sm);
void poll_forget(struct sm *sm); /* Its reads have been cancelled. */
