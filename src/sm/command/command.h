/* Carries out commands, in the order in which they came.
 *   (1) One is accepted between rounds. Its edit and what is decided from that are one change, so a
 *       crash leaves it whole or absent. The next round sends it, with any others accepted by then.
 *   (2) It is answered once that round has ended, from what the ports have confirmed.
 *   (3) A repair goes first, and accepting many commands is spread over many steps. */
#pragma once

#include "../core.h"

NEVER_NULL struct commands *commands_new(void);
void commands_free(struct commands *commands); /* Answers those that are left. */

/* As sm_command. The SM's own have who.uid COMMAND_BY_SM. */
void command_submit(struct sm *sm, const struct command *command, sm_command_done *done,
                    void *context);

/* Each takes over the reference, which may be NULL. */
void commands_committed(struct sm *sm, const struct blob *receipts);
void commands_recalled(struct sm *sm, const struct policy_change *change);

int64_t commands_step(struct sm *sm); /* With or without a subnet. */
bool commands_idle(const struct sm *sm);
