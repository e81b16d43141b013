/* Shared by the files of the role. */
#pragma once

#include "../elect/election.h"
#include "role.h"

/* From ROLE_ASKING to ROLE_YIELDED there is a subnet, and in no other state. */
enum role_state {
    ROLE_NEW,
    ROLE_READING_OWN_PORT,
    ROLE_LINK_DOWN, /* Reading it again and again. */
    ROLE_LOADING,
    ROLE_ASKING,      /* The remembered SMs, before anything else is read. */
    ROLE_CONFIRMING,  /* The same after our partner's silence, while the discovery begins. */
    ROLE_DISCOVERING, /* The first discovery, which ends in an election. */
    ROLE_LEADING,     /* The only state in which we may write. */
    ROLE_RECHECKING,
    ROLE_RIVALLED, /* A lower master has yet to hand its part of the subnet over. */
    ROLE_YIELDING, /* Waiting for the Sets in flight, in order to hand over or to stop. */
    ROLE_COMMITTING_LAST,
    ROLE_YIELDED, /* Waiting for the partner to draw level. */
    ROLE_HANDING_OVER,
    ROLE_STANDBY,
    ROLE_INACTIVE,
    ROLE_STOPPED,
};

enum election_cause { CAUSE_START, CAUSE_SILENCE, CAUSE_RESIGNATION, CAUSE_HANDOVER };

/* How far the loaded rows can be trusted, if they are not ours. */
enum rows_standing { ROWS_OLD_COPY, ROWS_MAY_LAG, ROWS_IN_STEP };

struct role {
    enum role_state state;
    int64_t due_us;                 /* When the state next polls our own port, or the watched SM. */
    bool polling;                   /* That poll is out. */
    int64_t stop_by_us;             /* 0 unless we have been told to stop. */
    struct db_writer_status status; /* As last reported. */

    /* From reading our own port to the election. */
    uint8_t node_info[IB_NODE_INFO_SIZE];
    uint16_t own_lid, named_master_lid;
    enum ib_port_state own_state;
    unsigned n_loads; /* Unanswered: only the last one counts. */
    enum election_cause cause;
    enum rows_standing rows;
    int64_t silent_since_us;
    uint64_t last_seen_master; /* Since we last led. It may have cleared PortStateChange. */

    /* Master. */
    bool subnet_up;
    int64_t last_pause_us, recheck_by_us;
    int64_t next_poll_us; /* Of the other SMs, sooner than the sweep would. */
    unsigned divergences_read;
    int64_t next_search_us; /* For a master that polls us, and that we cannot find. */
    uint64_t stranger;      /* A master with another SM_Key. */
    uint64_t successor;
    int64_t yielding_since_us;
    int64_t next_offer_us; /* To a successor that has not confirmed a handover. */

    /* Standby. */
    uint64_t watched;
    enum ib_sm_state highest_seen; /* Of its states. */
    enum election_route route;
    unsigned misses;
    int64_t asked_us, hurry_until_us, next_trap_us;
    const struct subnet *unrouted_mirror; /* The router has yet to follow it. */
    const struct config *mirrored_config;
};

static inline bool role_is_yielding(const struct role *role)
{
    return role->state >= ROLE_YIELDING && role->state <= ROLE_YIELDED;
}

/* role.c */
void role_set_state(struct sm *sm, enum role_state state); /* Leaves SMInfo and timers alone. */
void role_enter(struct sm *sm, enum role_state state, enum ib_sm_state shown);
void role_drop_subnet(struct sm *sm);
void role_start_over(struct sm *sm); /* Drops everything, and starts with our own port again. */
void role_halt(struct sm *sm, enum sm_milestone milestone); /* At once, with no handover. */

/* start.c */
int64_t role_step_own_port(struct sm *sm);
void role_hear_remembered_sms(struct sm *sm);
void role_confirm_silence(struct sm *sm);

/* master.c */
/* Whenever a discovery is complete: moves the election on, which may end the round. */
bool role_elect(struct sm *sm); /* Returns sm->may_write. */
void role_recheck(struct sm *sm);
void role_look_for_sm(struct sm *sm, uint64_t guid);
int64_t role_step_master(struct sm *sm);

/* readiness.c */
void role_follow_routes(struct sm *sm);
void role_forget_mirror(struct role *role);

/* standby.c */
void role_stand_by(struct sm *sm, uint64_t guid);
void role_hurry_poll(struct sm *sm, bool connection_closed);
int64_t role_step_standby(struct sm *sm);
