/* Shared by role.c, role_master.c and role_standby.c. */
#pragma once

#include "election.h"
#include "role.h"

enum role_phase {
    ROLE_NEW,
    ROLE_OWN_PORT, /* Reading it, again and again while its link is down. */
    ROLE_LOADING,
    ROLE_ASKING,    /* The remembered SMs, before anything else is read. */
    ROLE_SURVEYING, /* The first survey, which ends in an election. */
    ROLE_LEADING,
    ROLE_RIVALLED, /* A lower master has yet to hand its part of the subnet over. */
    ROLE_YIELDING, /* Finishing what is in flight, in order to hand over or to stop. */
    ROLE_HANDING_OVER,
    ROLE_STANDBY,
    ROLE_INACTIVE,
    ROLE_STOPPED,
};

struct role {
    enum role_phase phase;
    int64_t due_us; /* When the phase next acts by itself. */
    bool reading;   /* Our own port, or the watched SM. */
    uint8_t node_info[IB_NODE_INFO_SIZE];
    uint16_t own_lid, named_master_lid;
    unsigned n_loads; /* Unanswered: only the last one counts. */
    bool old_copy, status_sent;
    bool own_link_down;
    struct keeper_status status;

    /* What led to this election. */
    bool after_silence, handed_over;
    int64_t silent_since_us;
    bool in_step;
    bool saw_master; /* Another one, which may have cleared PortStateChange. */

    /* Master. */
    bool subnet_up, rechecking, own_port_rechecked, long_pause;
    int64_t awake_us;     /* When the owner last ran. */
    int64_t next_poll_us; /* Sooner than the sweep would. */
    unsigned divergences_read;
    int64_t next_search_us; /* For a master that polls us, and that we cannot find. */
    uint64_t successor;
    int64_t next_offer_us; /* To a successor that has not confirmed a handover. */
    bool synced, sync_asked;
    bool stopping;
    int64_t stop_by_us;

    /* Standby. */
    uint64_t watched;
    bool watched_was_master, by_lid;
    unsigned misses;
    int64_t asked_us, hurry_until_us, next_trap_us;
};

/* role.c */
void role_enter(struct sm *sm, enum role_phase phase, enum ib_sm_state state);
void role_drop_subnet(struct sm *sm);

/* role_master.c */
void role_become_master(struct sm *sm);
void role_recheck(struct sm *sm);
int64_t role_step_master(struct sm *sm);

/* role_standby.c */
void role_stand_by(struct sm *sm, uint64_t guid);
void role_hurry_poll(struct sm *sm, bool link_closed);
int64_t role_step_standby(struct sm *sm);
