/* Directed routes from our own port, over the cables that we believe to be live. They are derived
 * from the subnet when needed, so whoever edits a cable must say so here. */
#pragma once

#include "../core.h"

struct dr_path {
    uint8_t hops;
    uint8_t exits[IB_MAX_HOPS + 1]; /* As in an SMP: entry 0 is unused. */
};

NEVER_NULL struct paths *paths_new(void);
void paths_free(struct paths *paths);

void paths_forget(struct sm *sm); /* They are worked out again when next needed. */
/* Call these after the subnet has been edited. */
void paths_cable_found(struct sm *sm, struct port_ref from, struct port_ref to);
void paths_cable_lost(struct sm *sm, struct port_ref a, struct port_ref b);

/* Whether SMPs can be sent out of this port: a reachable switch's, or our own. */
bool paths_can_exit(struct sm *sm, struct port_ref ref);
/* The port that the last hop to `ref` leaves by; node 0 if there is none. */
struct port_ref paths_last_exit(struct sm *sm, struct port_ref ref);
/* To a switch, or to an adapter's port over its own cable. */
bool paths_to(struct sm *sm, struct port_ref ref, struct dr_path *path);
bool paths_through(struct sm *sm, struct port_ref exit, struct dr_path *path);

/* Whether the node behind this port puts its true port of entry into ReturnPath, as is assumed. */
void paths_trust_return(struct sm *sm, struct port_ref exit, bool trusted);
bool paths_return_is_trusted(const struct sm *sm, struct port_ref exit);

/* Whether Sets have gone out since the cables were last seen to be as we believe. If one then turns
 * out to have moved, any of those Sets may have reached another node. */
void paths_note_sets(struct sm *sm, bool unconfirmed);
bool paths_carried_sets(const struct sm *sm);

struct path_label {
    char text[4 * (IB_MAX_HOPS + 2)];
};
struct path_label path_label(const struct dr_path *path); /* "0,1,19", as smpquery -D takes it. */
