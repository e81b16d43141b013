/* Runs the SA inside the core.
 *   (1) Reads are answered on any thread, from a published snapshot. They never see the live
 *       subnet.
 *   (2) Writes are carried out on the owner, in batches, one batch at a time.
 *   (3) A write is answered only once it is durable, and only if we are then still master.
 *       Otherwise the host hears nothing, and asks again. */
#pragma once

#include "../core.h"

NEVER_NULL struct serve *serve_new(struct sm *sm);
void serve_free(struct serve *serve);

/* Whether an SA-class MAD can be answered without the owner. Any thread. */
bool serve_is_read(const struct mad *mad);

/* Answer reads from this snapshot, with sm->config and sm->self. */
void serve_start(struct sm *sm, const struct subnet *snapshot);
void serve_publish(struct sm *sm, const struct subnet *snapshot); /* The same, if we serve. */
void serve_stop(struct sm *sm); /* Fall silent, as a non-master must, and drop whatever waits. */
/* On a standby: the next serve_start then costs only what differs from this snapshot. */
void serve_prepare(struct sm *sm, const struct subnet *snapshot);
bool serve_is_serving(const struct sm *sm);

/* Any other SA-class MAD: a write, a ReportResp or a timed-out send. */
void serve_receive(struct sm *sm, const struct mad *mad);

/* Carries out waiting writes if `may_promise`, and ends leases and lingering. Returns
 * when it next has work, or NEVER. */
int64_t serve_step(struct sm *sm, bool may_promise);
bool serve_idle(const struct sm *sm); /* No write is waiting, or unanswered. */

/* The ports are Active and routed, and that is committed: report those that came and went. */
void serve_subnet_up(struct sm *sm);
void serve_forward_trap(struct sm *sm, const uint8_t notice[IB_SMP_DATA_SIZE]);

/* Ends an end port's joins, services and subscriptions. */
void serve_port_gone(struct sm *sm, struct port_ref end_port);
/* A ClientReregister is leaving for it: the joins that it does not repeat will lapse. */
void serve_port_reregisters(struct sm *sm, struct port_ref end_port);

/* Subscribers hear that it went and came, even if it is there now. */
void serve_announce_again(struct sm *sm, struct port_ref end_port);

/* For planning. It is another after serve_stop. */
NEVER_NULL struct sa_writer *serve_writer(const struct sm *sm);
/* Whether hosts have asked for something that needs MFT or GUIDInfo blocks, since those were last
 * planned. */
bool serve_wants_tables(const struct sm *sm);
void serve_tables_planned(struct sm *sm);
