/* Brings the subnet into line with the fabric, by reading what was asked for and whatever that
 * shows to have changed.
 *   (1) Anyone may ask for a read at any time. Only the round begins, advances and ends one.
 *   (2) It writes nothing but PortStateChange, and that only when told to.
 *   (3) When it ends, every port that is up has a live cable, or a note that says why not. */
#pragma once

#include "../io/smp.h"

extern const struct smp_hooks discovery_smp_hooks;

NEVER_NULL struct discovery *discovery_new(void);
void discovery_free(struct discovery *discovery);
void discovery_reset(struct sm *sm); /* Forgets everything, requests included. */

/* Requests for the next discovery. */
void discovery_ask_switch(struct sm *sm, node_id id);        /* One of its ports has changed. */
void discovery_ask_port(struct sm *sm, struct port_ref ref); /* And what its cable meets. */
void discovery_ask_description(struct sm *sm, struct port_ref ref);
enum discovery_depth {
    DISCOVERY_RESUME,    /* A few reads on each switch, to see if the rows can be trusted. */
    DISCOVERY_END_PORTS, /* Each switch's state, and each end port. */
    DISCOVERY_WALK,      /* Every port and cable. */
    DISCOVERY_TABLES,    /* The same, and every table. */
};
void discovery_ask_all(struct sm *sm, enum discovery_depth depth);
bool discovery_is_asked(const struct sm *sm);

/* Our memory is not to be trusted: read everything, let live LIDs and P_Key indices win, and have
 * hosts reregister. */
void discovery_distrust(struct sm *sm, const char *reason);
/* Another master has been writing until now, so even what this discovery has read is distrusted. */
void discovery_after_merge(struct sm *sm);

/* Whether a NodeInfo read at hop 0 can be our own node's. */
bool discovery_has_our_port(const struct sm *sm, const uint8_t *node_info);
/* Finds our own port, which our own node has just described. Call it before the first discovery. */
void discovery_find_self(struct sm *sm, const uint8_t *node_info);

void discovery_begin(struct sm *sm);
bool discovery_is_running(const struct sm *sm); /* The subnet is then not fit to be committed. */
/* Moves on. Once it returns true, nothing is left to read and `present` is right. Clearing, reading
 * tables and refreshing give it more to do; the last two return whether they have. */
bool discovery_advance(struct sm *sm);
bool discovery_own_link_lost(const struct sm *sm);
/* Clears PortStateChange where `needs_read` says so, and reads those switches' ports again. The
 * Set carries `lft_top`, unless that is 0. */
bool discovery_has_to_clear(const struct sm *sm);
/* Whether a successor could know one of those switches, and so must be told to read it. */
bool discovery_clears_known_switch(const struct sm *sm);
void discovery_clear(struct sm *sm, uint16_t lft_top);
/* Reads the node's dirty blocks, and the P_Key tables of its new end ports. */
bool discovery_read_tables(struct sm *sm, node_id id);
/* Reads a port, unless it has been read in this round. */
bool discovery_refresh(struct sm *sm, struct port_ref ref);
/* Logs what has changed, and makes that the cause of the change. */
void discovery_end(struct sm *sm);
