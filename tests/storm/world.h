/* What the parts of a storm share. */
#pragma once

#include "storm/storm.h"

enum { PAIR = 2, TENANTS = 4, WITNESSED_LIDS = 1024 };
enum { COMMAND_TENANTS = 2, ALL_TENANTS = TENANTS + COMMAND_TENANTS }; /* After the file's. */
#define STEADY_PKEY 0x10 /* The partition that every port is always in, besides the default. */
#define FIRST_TENANT_PKEY 0x20

/* Each storm has only some of these, so that rare ones get to meet. */
enum trouble {
    TROUBLE_WEATHER,
    TROUBLE_LOST_TRAPS,
    TROUBLE_CABLES,
    TROUBLE_MOVES,
    TROUBLE_REBOOTS,
    TROUBLE_GROWTH,
    TROUBLE_SPLITS,
    TROUBLE_POLICY,
    TROUBLE_DEATHS,
    TROUBLE_FREEZES,
    TROUBLE_CONNECTION,
    TROUBLE_DISK,
    TROUBLE_OLD_COPIES,
    TROUBLE_MEDDLING,
    TROUBLE_CLOCKS,
    TROUBLE_SICK_HOSTS,
    TROUBLE_CLASHES,
    TROUBLES
};

struct loose_cable {
    struct device_port *one, *other;
};

/* What the operator has asked for. */
struct policy {
    unsigned lmc, subnet_timeout, max_op_vls, m_key_protection, marking_rate;
    uint64_t m_key;
    bool qos, congestion_control;
    const char *engine;
    uint64_t members[TENANTS]; /* A bit for each host. */
};

/* What a host's or a switch's end port has been given, and must keep. */
struct promise {
    unsigned lid;
    int pkey_index[ALL_TENANTS + 2]; /* -1 until it is seen. */
    unsigned founding_keys;          /* A bit for each index that dates from before the storm. */
    bool founding_lid;
};

struct path_query {
    const struct host_reply *reply;
    const struct device_port *to;
};

struct storm {
    struct sim *sim;
    struct fabric *fabric;
    uint64_t random;
    unsigned troubles; /* A bit for each. */
    struct sim_sm *sms[PAIR];
    unsigned priorities[PAIR];
    struct policy policy;
    ARRAY(struct device *) hosts;
    ARRAY(struct device *) switches;
    ARRAY(struct loose_cable) loose;
    bool m_key_changed, cables_moved, meddled, over;
    int64_t sick_since_us;           /* When a host first failed an attribute; 0 if none has. */
    struct device_port *clashing[2]; /* Given one LID, until an SM has mended that. */

    /* The operator's commands. */
    uint64_t operator_random;
    ARRAY(struct given *) given;

    /* The ledger. */
    ARRAY(struct promise) promises; /* By device. */
    ARRAY(struct path_query) queries;
    const struct sim_sm *first_master;
    /* More than one database has made decisions, or one has gone back in time. Then only what was
     * settled before the storm is sure to have been known to all. */
    bool memory_divided;
    int64_t founding_change;
    uint64_t founding_digest;

    /* The witness. */
    bool lid_seen[PAIR][WITNESSED_LIDS];
    const struct sim_sm *last_writer;
    unsigned masterships_at_last_set[PAIR];
};

static inline unsigned roll(struct storm *storm, size_t limit)
{
    return random_below(&storm->random, (uint32_t)limit);
}

static inline bool one_in(struct storm *storm, unsigned n)
{
    return roll(storm, n) == 0;
}

static inline bool has_trouble(const struct storm *storm, enum trouble trouble)
{
    return storm->troubles >> trouble & 1;
}

#define pick(storm, array) ((array)->items[roll(storm, (array)->n)])

/* world.c */
void world_build(struct storm *storm);
void world_add_host(struct storm *storm, struct device *device);
void world_write_files(struct storm *storm, unsigned sm);

/* events.c */
void events_use_hosts(struct storm *storm);
void events_strike(struct storm *storm);
void events_calm(struct storm *storm);

/* commands.c: in every third storm. */
void commands_give(struct storm *storm);
void commands_reunite_pair(struct storm *storm); /* If a disabled port has come between them. */
void commands_check(struct storm *storm, struct sim_sm *master); /* Once, when it is over. */

/* ledger.c */
void ledger_open(struct storm *storm); /* Once the subnet is first up. */
void ledger_observe(struct storm *storm);
void ledger_forget(struct storm *storm); /* Another manager has overruled us. */
void ledger_check_paths(struct storm *storm);

/* witness.c: the fabric's tap. */
bool witness(void *storm, const struct device_port *from, const struct mad *mad);

/* up.c: the sim's `said_up`. */
void up_check(void *storm, struct sim_sm *sm);

/* history.c */
uint64_t history_digest(struct sim_sm *sm, int64_t as_of_change); /* 0 is the present. */
void history_check(struct storm *storm, struct sim_sm *sm);
