/* A subnet that another SM manages. In place of our decisions it holds those that the devices show.
 * It is always `distrusted`, so an SM that starts on it reads everything, and keeps what is live.
 */
#pragma once

#include "sqlsm/config/config.h"
#include "sqlsm/subnet/subnet.h"

/* Marks the subnet as observed, and drops what only its own SM can keep true. */
void observed_begin(struct subnet *subnet);
bool subnet_is_observed(const struct subnet *subnet);
/* Derives LIDs, partitions, P_Key claims and names from what was read. Edits only what differs. */
void observed_interpret(struct subnet *subnet, const struct config *config, struct port_ref self);
/* Call it before managing stored rows. If they were observed, a start on them then decides what a
 * start on none would, but that absent ports keep their LIDs. */
void observed_forget(struct subnet *subnet);

bool observed_ports_differ(const struct node *old,
                           const struct node *node); /* `old` may be NULL. */
/* False for the notes that follow from findings, or from our own managing. */
bool observed_note_is_found_by_walk(enum note_kind kind);
