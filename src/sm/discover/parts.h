/* Shared by the files of the discovery. It works in passes: what a pass cannot settle, because a
 * route failed or two answers disagree, is read again in the next, over fresh routes. */
#pragma once

#include "../io/smp.h"
#include "discovery.h"

enum {
    VISIT_CHECK = 1,     /* Who it is, its SwitchInfo and port 0; its ports if one has changed. */
    VISIT_PORTS = 2,     /* Its ports in any case. */
    VISIT_PROBE_ALL = 4, /* Its cables too, even those that have stayed up. */
    VISIT_SAMPLE = 8,    /* A few of its blocks. */
};

struct port_set {
    uint64_t words[4];
};

static inline bool port_set_has(const struct port_set *set, unsigned port)
{
    return set->words[port / 64] >> port % 64 & 1;
}

static inline void port_set_put(struct port_set *set, unsigned port, bool member)
{
    set->words[port / 64] &= ~(UINT64_C(1) << port % 64);
    set->words[port / 64] |= (uint64_t)member << port % 64;
}

/* What one discovery wants of a switch, or of our own node, and has done there. */
struct visit {
    uint8_t wanted, begun, current; /* VISIT_ flags: for a next visit, any so far, the latest. */
    uint8_t failures;
    uint8_t n_lost_cables;
    uint32_t pass, failed_in_pass, held_in_pass;
    bool queued, cleared;
    bool changed;   /* Its PortStateChange was set. */
    bool mute;      /* It answers too little to be managed. */
    bool untangled; /* It has a twin, so only its own probes say where its cables lead. */
    bool suspect;   /* It does not hold what we stored. */
    uint8_t switch_info[IB_SWITCH_INFO_SIZE]; /* As just read, until port 0 has been too. */
    struct write clearing;
    struct port_set to_check; /* Ports to read and probe at the next visit. */
    struct port_set probed;
};

enum ask_kind { ASK_SWITCH, ASK_PORT, ASK_DESCRIPTION };

struct ask {
    enum ask_kind kind;
    struct port_ref ref;
};

struct poll {
    size_t n_reads;
    void (*unchanged)(struct sm *sm); /* NULL once a switch has changed. */
};

struct discovery {
    ARRAY(struct ask) asks;
    unsigned asked_depths; /* A bit for each enum discovery_depth. */
    bool has_read_tables;
    bool set_astray, merged;
    struct poll poll;
    uint64_t n_sweeps;
    const struct cow_map *retries; /* By kind and port. */

    const struct subnet *before; /* NULL unless a discovery is under way. */
    bool is_first, own_link_lost, read_everything, end_ports_wanted;
    uint32_t pass;
    size_t n_reads; /* Outstanding. */
    unsigned n_suspects;
    ARRAY(struct visit *) visits; /* By node id. */
    ARRAY(node_id) queue;
    ARRAY(struct port_ref) disputed; /* Probed again once all else has been read. */
    const struct cow_map *tallies;
};

enum tally { TALLY_SILENCES, TALLY_DISPUTES, TALLY_BLOCK_ERRORS };

/* discovery.c */
NEVER_NULL struct visit *discovery_visit(struct sm *sm, node_id id);
void discovery_want(struct sm *sm, node_id id, unsigned flags); /* In the next pass. */
void discovery_want_now(struct sm *sm, node_id id, unsigned flags);
void discovery_want_port(struct sm *sm, struct port_ref ref);
/* The switch has lost a cable and may be dead, so make sure of the way to it before visiting. */
void discovery_want_warily(struct sm *sm, node_id id);
unsigned discovery_count(struct sm *sm, enum tally tally, struct port_ref ref); /* Adds one. */
/* Call first in every callback. On failure it arranges what must be read instead. */
const uint8_t *discovery_answer(struct sm *sm, const struct mad_request *request,
                                const struct mad_result *result);
bool discovery_has_probed(const struct sm *sm, struct port_ref exit);
void discovery_failed(struct sm *sm, struct port_ref ref);
void discovery_walk_now(struct sm *sm); /* Every port and cable, within this discovery. */
void discovery_read_everything(struct sm *sm);
void discovery_read_description(struct sm *sm, struct port_ref ref);

/* switch.c */
void discovery_start_visit(struct sm *sm, node_id id, bool identified);
void discovery_suspect(struct sm *sm, node_id id, const char *sign);

/* port.c */
enum port_read { READ_PLAIN, READ_AFTER_CHANGE, READ_AND_PROBE };
void discovery_read_port(struct sm *sm, struct port_ref ref, enum port_read how);
void discovery_take_port(struct sm *sm, struct port_ref ref, const uint8_t *info,
                         enum port_read how);
bool discovery_has_active_port(const struct node *node);
void discovery_port_restarted(struct sm *sm, struct port_ref end_port);

/* cable.c */
void discovery_probe(struct sm *sm, struct port_ref exit);
void discovery_take_node_info(struct sm *sm, node_id id, const uint8_t *info);
void discovery_lose_cable(struct sm *sm, struct port_ref end);
void discovery_cable_bounced(struct sm *sm, struct port_ref end);
void discovery_set_aside_silent(struct sm *sm, struct port_ref exit);
void discovery_remove_node(struct sm *sm, node_id id); /* For good, with its joins and services. */
/* Whether the answer to a probe still comes from a twin of a node that we use. */
bool discovery_meets_twin(struct sm *sm, const uint8_t *node_info);
bool discovery_note_sets_aside(const struct note *note);
bool discovery_is_set_aside(const struct subnet *subnet, struct port_ref exit);
void discovery_take_back(struct sm *sm, struct port_ref exit);

/* table.c */
void discovery_mark_table_dirty(struct sm *sm, struct port_ref ref, enum table_kind kind);
void discovery_mark_node_dirty(struct sm *sm, node_id id);
void discovery_sample(struct sm *sm, node_id id);
void discovery_sample_host(struct sm *sm, struct port_ref ref); /* Does nothing for a switch. */

/* report.c */
void discovery_report(struct sm *sm);
