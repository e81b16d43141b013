/* A change made to a copy of the stored subnet, and planned for as the daemon would. */
#pragma once

#include "sqlsm/config/config.h"
#include "sqlsm/mgr/outbox.h"
#include "sqlsm/query/session.h"

/* How much is planned, and so loaded. Each includes those before it. */
enum trial_depth {
    TRIAL_ROUTES,    /* Unicast and multicast. */
    TRIAL_DECISIONS, /* All of STAGE_DECIDE, and the P_Key tables. */
    TRIAL_SETTINGS,  /* LIDs, links and QoS, which only a change of files can touch. */
};

struct trial {
    struct session *session;
    enum trial_depth depth;
    const struct subnet *before;
    struct subnet *after; /* The caller edits it. */
    const struct config *in_force;
    struct port_ref master;
    uint64_t partner_guid;

    /* The trial's own. */
    size_t sets[WRITE_SWITCH_INFO + 1], links_restarted;
};

/* Close it whatever this returns. */
int trial_open(struct session *session, enum trial_depth depth, struct trial *trial);
void trial_close(struct trial *trial);

/* Gives a subnet without the router's memory routes of its own. Call it before any edit. */
int trial_rebuild_router_memory(struct trial *trial);
/* Takes a cable down, if it is live, with the joins of a host on it. */
void trial_cut(struct trial *trial, struct port_ref end);
bool trial_master_has_link(const struct trial *trial);

/* Plans a round, whose Sets add to those of earlier calls. */
int trial_rehearse(struct trial *trial, const struct config *config);
/* The first drain or disable that is not followed, or key with no room, in words for the caller to
 * free. NULL if there is none. */
char *trial_shortfall(const struct trial *trial);
/* Adds the rows, after items_start. */
void trial_report(const struct trial *trial);
