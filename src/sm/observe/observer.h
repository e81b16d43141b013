/* Follows a subnet that another SM manages. It drives the discovery in place of the role.
 *   (1) It asks for no Set, and the transport under it would refuse one (mad/read_only.h).
 *   (2) A pass checks each cable. If anything differs, it walks the fabric and reads every LFT.
 *   (3) The other tables are read in the rest between passes.
 *   (4) A fault counts once it has outlasted any sweep of the other SM. */
#pragma once

#include "../core.h"

/* Unless sm->observes, it makes one pass from `stored`, as sm_new_for_one_pass says. It puts the
 * gate before sm->env.transport, and makes sm->smps anew behind it. */
NEVER_NULL struct observer *observer_new(struct sm *sm, const struct subnet *stored);
void observer_free(struct observer *observer); /* Accepts NULL. */

void observer_receive(struct sm *sm, const struct mad *mad);
void observer_loaded(struct sm *sm, const struct db_writer_event *event);
void observer_job_done(struct sm *sm);
void observer_reloaded(struct sm *sm);
void observer_stop(struct sm *sm);
int64_t observer_step(struct sm *sm);
bool observer_is_settled(const struct sm *sm);
