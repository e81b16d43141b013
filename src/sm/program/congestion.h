/* Sends congestion control settings. They travel on QP1, so they go out once the ports are Active
 * and routed, beside the rounds. One that times out holds no round up. */
#pragma once

#include "../core.h"

NEVER_NULL struct congestion *congestion_new(struct sm *sm);
void congestion_free(struct congestion *congestion);

/* The subnet is routed, or a sweep found it unchanged: send what differs, and retry what is due.
 * On a settled fabric this edits nothing, and costs no walk of it. */
void congestion_start(struct sm *sm);
/* The routes may change, or we are no longer master: forget requests, and count no timeout. */
void congestion_stop(struct sm *sm);

/* These edit the subnet, and send nothing. */
void congestion_port_returned(struct sm *sm, struct port_ref end_port); /* Or it rebooted. */
void congestion_options_changed(struct sm *sm);

void congestion_receive(struct sm *sm, const struct mad *mad);
int64_t congestion_step(struct sm *sm); /* Returns when it next has work, or NEVER. */
/* Whether answers are still coming in. A round waits for this before SUBNET UP, so it must turn
 * false within some tens of milliseconds of the last answer, whatever still times out. */
bool congestion_progressing(const struct sm *sm);
