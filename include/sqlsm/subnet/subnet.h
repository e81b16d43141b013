/* The subnet in memory: plain data, copied on write.
 *   (1) One thread edits the live subnet. A snapshot never changes, and any thread may read it.
 *   (2) The store writes the difference between two snapshots, so whatever is edited here is
 *       stored and has history. Fields marked "volatile" are the exception.
 *   (3) A const pointer into the live subnet may go stale at the next edit, and lasts until the
 *       next snapshot. Keep ids, not pointers. Look before editing: an edit may cost a copy.
 *   (4) No key is held here but the ServiceKeys, which the store never looks at. */
#pragma once

#include "sqlsm/base/document.h"
#include "sqlsm/base/edits.h"
#include "sqlsm/subnet/records.h"
#include "sqlsm/subnet/table.h"

/* A cable's two ports hold equal copies of this, but for `peer`. */
struct cable {
    struct port_ref peer; /* Remembered while it is dead; node 0 if there never was one. */
    bool live;            /* Both ends are up, and answer. */
    bool drained;         /* Listed in the drain file. */
    bool damped;          /* Kept out of the routes until damped_until_at_ms. */
    uint8_t damp_level;
    uint32_t losses;
    uint32_t best_mbps; /* The fastest that it has run. */
    int64_t damped_until_at_ms;
    int64_t lost_at_ms[3]; /* The latest first. */
};

struct port {
    uint64_t guid; /* End ports only; 0 until it has been seen. */
    uint16_t lid;  /* Assigned, or reserved while it is away. The device's own is in `info`. */
    uint8_t lmc;
    bool has_info;
    bool info_dirty; /* A Set of PortInfo may be under way: the stored intent. */
    bool reregister; /* It is owed a ClientReregister. */
    /* Fields that the device would not keep, and a digest of what they were asked to be. */
    uint32_t ignored_fields, ignored_digest;
    uint8_t info[IB_SMP_DATA_SIZE]; /* PortInfo, with M_Key and the counters zero. */
    int64_t away_since_at_ms;       /* End ports: when it was last lost; 0 while present. */
    struct cable cable;
    const struct blob *drain_reason;
    const struct pkey_claims *pkeys;
    const struct blob *aliases; /* Assigned alias GUIDs, 8 wire bytes each, by index. */
    const struct table *tables[TABLE_KINDS];
    struct {
        uint8_t timeouts;
        bool unavailable;
        int64_t flagged_at_ms; /* Set if it was flagged for timeouts. */
    } cc;

    int64_t reregistered_at_ms; /* Volatile: when it was last told to reregister. */
    bool renewing;          /* Volatile: it has provisional memberships. Stored as `reregister`. */
    uint8_t m_key_slot;     /* Volatile: which M_Key it last took, from 1; 0 if unknown. */
    bool m_key_differs;     /* Volatile: it does not hold the configured M_Key. */
    uint8_t n_restarts;     /* Volatile: asked of it since it was last seen above Init. */
    uint32_t read_in_round; /* Volatile: when `info` last came from the device. */
};

struct node {
    struct cow cow;
    uint64_t edition; /* Volatile: see node_differs_only_in_lft. */
    node_id id;
    uint64_t guid;
    uint8_t type;    /* enum ib_node_type */
    uint8_t n_ports; /* `ports` runs from 0 to n_ports; an adapter's port 0 is unused. */
    bool present;    /* Reachable over live cables. */
    bool needs_read; /* A switch whose PortStateChange may be cleared, with its ports unread. */
    bool has_switch_info;
    bool switch_info_dirty; /* A Set of SwitchInfo may be under way: the stored intent. */
    bool drained;
    bool refuses_sl2vl_wildcard;
    uint32_t switch_ignored_fields, switch_ignored_digest; /* As a port's. */
    uint8_t info[IB_NODE_INFO_SIZE];                       /* NodeInfo, from the port first seen. */
    uint8_t switch_info[IB_SWITCH_INFO_SIZE];              /* With PortStateChange zero. */
    uint8_t description[IB_SMP_DATA_SIZE];                 /* Raw bytes from the fabric. */
    const struct blob *name;                               /* From the node-name map, or NULL. */
    const struct blob *drain_reason;
    const struct blob *nominal_routes; /* The router's own format. Stored, without history. */
    struct port ports[];
};

struct subnet {
    struct cow cow;
    const struct subnet *last_snapshot; /* Only the live subnet has one. */
    const struct blob *rule_keys;       /* Volatile: see pkey_of_rule. */

    /* Derived, and kept by the functions below. */
    const struct cow_map *nodes_by_guid, *ports_by_guid;
    const struct blob *ports_by_lid;

    node_id node_limit; /* Every id is below this. */
    const struct cow_vec *nodes;
    const struct cow_map *partitions, *groups, *services, *subscriptions, *sms, *notes;
    const struct cow_map *imported_lids; /* Stored, without history. */
    /* A blob under {0, key_id}. The database writer keeps them: see ha/service_keys.h. */
    const struct cow_map *service_keys;
    const struct document *policy[DOCUMENT_KINDS];    /* In force. */
    const struct document *last_load[DOCUMENT_KINDS]; /* Accepted or refused. */
    struct edits edits;                               /* In force, after the files. */
    const struct blob *router_memory;  /* The router's own format. Stored, without history. */
    char routing_engine[16];           /* The engine that made the nominal routes. */
    uint64_t master_guid;              /* The port of the SM that wrote this state. */
    uint64_t handed_to;                /* The SM that keeps the subnet by command, or 0. */
    const struct blob *outdated_files; /* Of the master's host: see plan/policy.h. */
    uint64_t prefix;
    uint16_t lft_top; /* The sentinel; see lid_plan. */
    /* Another manager has been at work, or this is an old copy, and not everything has been read
     * back yet. */
    bool distrusted;
};

/* Free a subnet, live or not, with cow_release. */
NEVER_NULL struct subnet *subnet_new(void);
/* A live subnet that starts out equal to `from`. */
NEVER_NULL struct subnet *subnet_fork(const struct subnet *from);
/* A new reference to the present state. It is the same object until something is edited. */
NEVER_NULL const struct subnet *subnet_snapshot(struct subnet *live);
bool subnet_edited(const struct subnet *live); /* Since the last snapshot. */

static inline const struct node *subnet_node(const struct subnet *subnet, node_id id)
{
    return cow_vec_get(subnet->nodes, id);
}

static inline const struct port *subnet_port(const struct subnet *subnet, struct port_ref ref)
{
    const struct node *node = subnet_node(subnet, ref.node);

    return node && ref.port <= node->n_ports ? &node->ports[ref.port] : NULL;
}

/* The node or port must exist. */
NEVER_NULL struct node *subnet_edit_node(struct subnet *subnet, node_id id);
NEVER_NULL struct port *subnet_edit_port(struct subnet *subnet, struct port_ref ref);
NEVER_NULL struct table *subnet_edit_table(struct subnet *subnet, struct port_ref ref,
                                           enum table_kind kind, uint32_t n_blocks);

/* If true, all else is the same, and need not be compared: a host that comes or goes changes the
 * LFT of every switch. False says nothing. Accepts NULL. */
static inline bool node_differs_only_in_lft(const struct node *a, const struct node *b)
{
    return a && b && a->edition == b->edition;
}

/* Lookups find absent hardware too, and give node 0 for no match. */
node_id subnet_find_node(const struct subnet *subnet, uint64_t node_guid);
struct port_ref subnet_find_port(const struct subnet *subnet, uint64_t port_or_alias_guid);
struct port_ref subnet_find_lid(const struct subnet *subnet, unsigned lid); /* Any of its LIDs. */

/* Takes GUID, type and port count from the NodeInfo. An id of 0 means the next one. */
NEVER_NULL struct node *subnet_add_node(struct subnet *subnet, node_id id,
                                        const uint8_t *node_info);
/* Frees its LIDs and cables, and drops its notes. End its ports' joins and services first. */
void subnet_remove_node(struct subnet *subnet, node_id id);
void subnet_set_port_guid(struct subnet *subnet, struct port_ref ref, uint64_t guid);
/* Takes over the caller's reference. */
void subnet_set_aliases(struct subnet *subnet, struct port_ref ref, const struct blob *aliases);
/* LID 0 frees the port's LIDs. The new range must be free. */
void subnet_set_lid(struct subnet *subnet, struct port_ref ref, unsigned lid, unsigned lmc);
/* Records a live cable, forgetting any other that either port had. */
void subnet_connect(struct subnet *subnet, struct port_ref a, struct port_ref b);
void subnet_forget_cable(struct subnet *subnet, struct port_ref end);
/* Writes `cable`, whose peer is the other end, to both ends. */
void subnet_set_cable(struct subnet *subnet, struct port_ref end, struct cable cable);

void subnet_owe_reregistration(struct subnet *subnet); /* To every end port. */

/* Returns whether the note is new, or says something new: the moment to log it. */
PRINTF_LIKE(5, 6)
bool subnet_note(struct subnet *subnet, enum note_kind kind, struct port_ref ref, int64_t at_ms,
                 const char *format, ...);
const struct note *subnet_find_note(const struct subnet *subnet, enum note_kind kind,
                                    struct port_ref ref);
void subnet_clear_note(struct subnet *subnet, enum note_kind kind, struct port_ref ref);
const char *note_kind_name(enum note_kind kind);

/* These walk present and absent nodes, by id. Editing while walking is safe. */
const struct node *subnet_next_node(const struct subnet *subnet, node_id after, unsigned type);
#define for_each_node(node_, subnet)                                                               \
    for (const struct node *(node_) = subnet_next_node(subnet, 0, 0); (node_);                     \
         (node_) = subnet_next_node(subnet, (node_)->id, 0))
#define for_each_switch(node_, subnet)                                                             \
    for (const struct node *(node_) = subnet_next_node(subnet, 0, IB_SWITCH); (node_);             \
         (node_) = subnet_next_node(subnet, (node_)->id, IB_SWITCH))
/* Every port number that the node has: from 0 on a switch, else from 1. */
#define for_each_port(number, node_)                                                               \
    for (unsigned(number) = (node_)->type != IB_SWITCH; (number) <= (node_)->n_ports; (number)++)

static inline bool node_is_end_port(const struct node *node, unsigned port)
{
    return (node->type == IB_SWITCH) == (port == 0);
}

/* In the fabric now: any port of a present switch, or an adapter's port that we can reach. */
static inline bool node_port_present(const struct node *node, unsigned port)
{
    const struct port *at = &node->ports[port];

    return node->present && at->has_info &&
           (node->type == IB_SWITCH || (at->guid && !at->away_since_at_ms));
}

/* The port that holds the LID, M_Key and capability masks for this one. */
static inline const struct port *node_end_port(const struct node *node, unsigned port)
{
    return &node->ports[node->type == IB_SWITCH ? 0 : port];
}

static inline enum ib_port_state port_state(const struct port *port)
{
    return port->has_info ? (enum ib_port_state)ib_get(port->info, PI_STATE) : IB_DOWN;
}

static inline unsigned node_mft_positions(const struct node *node)
{
    return node->n_ports / IB_MFT_POSITION_PORTS + 1u;
}

/* An end port is a host's, or a service of a switch: its port 0, or an adapter that is built into
 * it, such as a SHARP aggregation node. A service is managed and routed like any port, but carries
 * no job's traffic. Absent nodes keep their roles. The view known_nodes has the same rule. */
bool node_is_built_in(const struct subnet *subnet, const struct node *node);
bool node_is_host(const struct subnet *subnet, const struct node *node); /* Accepts NULL. */

unsigned port_mtu(const struct port *port); /* The code of the largest packet that it passes. */
uint32_t node_cap_mask(const struct node *node, unsigned port);
struct ib_link_rate node_link_rate(const struct node *node, unsigned port);
bool node_has_enhanced_port0(const struct node *node);
unsigned node_pkey_capacity(const struct node *node, unsigned port); /* In keys. */

/* False while all that it has is the description from the factory, which its whole model shares. */
bool node_is_named(const struct node *node);

/* Printable names for logs and causes, as in log_info("%s", port_label(subnet, ref).text). */
struct label {
    char text[160];
};
struct label node_label(const struct node *node); /* Mapped name, description or GUID. */
struct label port_label(const struct subnet *subnet, struct port_ref ref); /* "leaf3/24" */
/* The node's for port 0, where that stands for the whole node. The node must exist. */
struct label port_or_node_label(const struct subnet *subnet, struct port_ref ref);
