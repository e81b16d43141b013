/* Runs the SA inside the core: reads on any thread from a published snapshot, and writes on the
 * owner, in batches that are committed before they are answered. */
#pragma once

#include "core.h"

NEVER_NULL struct serve *serve_new(struct sm *sm);
void serve_free(struct serve *serve);

/* Whether an SA-class MAD can be answered without the owner. Any thread. */
bool serve_is_read(const struct mad *mad);

/* Answer reads from this snapshot, with sm->config and sm->self. It is called after every commit
 * once we serve. NULL means that we are not master: fall silent, and drop whatever waits. */
void serve_publish(struct sm *sm, const struct subnet *snapshot);

/* Any other SA-class MAD: a write, a ReportResp or a timed-out send. */
void serve_receive(struct sm *sm, const struct mad *mad);

/* Carries out waiting writes if round_accepts_promises, and ends leases and lingering. Returns
 * when it next has work, or NEVER. */
int64_t serve_step(struct sm *sm);
bool serve_idle(const struct sm *sm); /* No write is waiting, or unanswered. */

/* The ports are Active and routed, and that is committed: report those that came and went. */
void serve_subnet_up(struct sm *sm);
void serve_forward_trap(struct sm *sm, const uint8_t notice[IB_SMP_DATA_SIZE]);

/* Ends an end port's joins, services and subscriptions. */
void serve_port_gone(struct sm *sm, struct port_ref end_port);
/* A ClientReregister is leaving for it: the joins that it does not repeat will lapse. */
void serve_port_reregisters(struct sm *sm, struct port_ref end_port);

/* After the P_Key decisions of each round: creates and drops configured groups, and ends the
 * memberships of ports that lost the partition. Edits only what differs. */
void serve_follow_policy(struct sm *sm);

/* Adds the MFT and GUIDInfo blocks that differ. Every round calls it, and work that costs more
 * than what changed since the last call must be avoided. Writes may fail or be abandoned, so the
 * subnet's tables alone say what is installed. */
void serve_plan_tables(struct sm *sm, struct outbox *out);
/* The MulticastFDBTop for switches that have one. */
uint16_t serve_mft_top(const struct sm *sm);
