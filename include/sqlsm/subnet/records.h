/* What the subnet holds besides hardware. Each record lives in one of struct subnet's maps, and
 * the store keeps its map key with it. Times named _at_ms are on the steady clock (store/clock.h);
 * 0 means never. */
#pragma once

#include "sqlsm/base/cow.h"
#include "sqlsm/base/ib.h"

/* Small, stable and never reused; 0 is no node. */
typedef uint32_t node_id;

/* A switch's end port is its port 0. */
struct port_ref {
    node_id node;
    uint8_t port;
};

static inline uint64_t port_ref_pack(struct port_ref ref)
{
    return (uint64_t)ref.node << 8 | ref.port;
}

static inline struct port_ref port_ref_unpack(uint64_t packed)
{
    return (struct port_ref){(node_id)(packed >> 8), (uint8_t)packed};
}

static inline bool port_ref_equal(struct port_ref a, struct port_ref b)
{
    return a.node == b.node && a.port == b.port;
}

enum { PKEY_NO_INDEX = -1 };

/* A key that a port has or has had. */
struct pkey_claim {
    uint16_t key;       /* The low 15 bits. */
    uint8_t membership; /* What the policy grants now; MEMBER_NONE if only remembered. */
    int32_t index;      /* PKEY_NO_INDEX if the table was full. */
    int32_t both_index; /* The second slot, which `both` needs; else PKEY_NO_INDEX. */
    uint32_t freed; /* Among a port's claims, higher if it left an index later; 0 if it has not. */
};
struct pkey_claims { /* Sorted by key. */
    struct cow cow;
    size_t n;
    struct pkey_claim items[];
};

struct partition { /* Key: {0, key}. */
    struct cow cow;
    uint16_t key;
    bool key_chosen; /* The file gave none: the name keeps this one. */
    bool ipoib;
    uint8_t sl;
    char name[256];
};

struct mcast_member {
    struct port_ref port;
    uint64_t guid; /* As in the join's PortGID: the port's own, or an alias. */
    /* 0 is a member that has left while it reregisters: the tree keeps its branch until
     * linger_until_at_ms, and no view or query shows it. */
    uint8_t join_state;
    bool proxy;
    int64_t linger_until_at_ms;
    /* Volatile: the JoinState bits that it has not joined again since a ClientReregister, and
     * when they end. See mcast_make_provisional. */
    uint8_t provisional;
    int64_t lapses_at_ms;
};
struct mcast_group { /* Key: the MGID as two big-endian halves. */
    struct cow cow;
    uint8_t mgid[IB_GID_SIZE];
    uint16_t mlid, pkey;
    uint32_t qkey, flow_label;
    uint8_t mtu, rate, packet_life, sl, traffic_class, hop_limit, scope; /* Wire codes. */
    bool configured; /* Asked for by the partitions file: it stays when empty. */
    size_t n_members;
    struct mcast_member members[]; /* Sorted by guid. */
};

enum { SERVICE_RECORD_SIZE = 176, SERVICE_KEY_SIZE = 16, INFORM_INFO_SIZE = 36 };

struct service { /* Key: chosen by the SA. */
    struct cow cow;
    struct port_ref port;
    int64_t expires_at_ms;
    bool has_service_key;
    /* Names its ServiceKey in service_keys, and tells nothing of it. A new key gets a new id, so a
     * key that has been replaced opens nothing, whichever file is the older. */
    uint64_t key_id;
    uint8_t record[SERVICE_RECORD_SIZE]; /* ServiceRecord, with ServiceKey zero. */
};

struct subscription { /* Key: chosen by the SA. */
    struct cow cow;
    struct port_ref port;
    struct ib_address address; /* With no path bits or index, which belong to one master's port. */
    uint16_t pkey;
    uint8_t inform_info[INFORM_INFO_SIZE];
};

/* From OpenSM's guid2lid, for a port that has yet to be seen. Key: {0, port GUID}. */
struct imported_lid {
    struct cow cow;
    uint64_t guid;
    uint16_t lid;
    uint8_t lmc;
};

struct known_sm { /* Key: {0, port GUID}. The master lists itself too. */
    struct cow cow;
    uint64_t guid;
    struct port_ref port;
    uint8_t priority, state;
};

/* The numbers are stored: add at the end. */
enum note_kind {
    NOTE_TWIN_GUID,       /* On the port that faces the twin. */
    NOTE_SILENT_NODE,     /* On the port that faces it. */
    NOTE_REFUSES_SETS,    /* On port 0. */
    NOTE_NO_LID,          /* LIDs ran out. */
    NOTE_PKEY_TABLE_FULL, /* On the end port. */
    NOTE_JOIN_REFUSED,    /* The end port's latest refusal. */
    NOTE_DRIFT,           /* The latest repair by the scrub. */
    NOTE_DRIFT_UNCURED,
    NOTE_TOO_FAR,        /* More than 63 hops away; on the port that faces it. */
    NOTE_PORT_STUCK,     /* A live cable's port that will not become Active. */
    NOTE_ROUTING,        /* On no node: unreachable pairs, or a credit loop. */
    NOTE_DRAIN_UNMET,    /* Draining it would strand a host. */
    NOTE_ROOT_FILE,      /* On no node: root_guid_file does not fit the tree. */
    NOTE_REPLAN_ADVISED, /* On no node: the routes were planned with a service taken for a host. */
    NOTE_RETIREMENT,  /* On what a `retire` line has chosen; on no node, the lines that failed. */
    NOTE_POLICY_HELD, /* On no node: what is kept for want of a file or a line. See mgr/hold.h. */
    NOTE_KEYS_HELD,   /* On an end port that keeps its live P_Keys, whatever the policy grants. */
    NOTE_FLAPPING_CABLE, /* One that cannot be damped; on the host's port, or else on either end. */
    NOTE_LINK_INTEGRITY, /* Traps 129 to 131, in that order, on the port that they name. */
    NOTE_BUFFER_OVERRUN,
    NOTE_FLOW_CONTROL,
    /* Of a subnet that another SM manages: see mgr/findings.h. */
    NOTE_UNREACHABLE,     /* On no node. */
    NOTE_CREDIT_LOOP,     /* On no node. */
    NOTE_OVERLOADED_LINK, /* On the busiest link's exit. */
    NOTE_DUPLICATE_LID,   /* On the port that was seen with it later. */
    NOTE_DEGRADED_LINK,   /* On either end. */
    NOTE_MASTERS,         /* On no node: there is none, or several. */
    NOTE_UNREAD,          /* On the node's first port: one of its tables. */
    NOTE_GROUPS_UNKNOWN,  /* On no node: what the SA has not told. */
    /* See mgr/disable.h. */
    NOTE_DISABLED,
    NOTE_ENABLING,
    NOTE_DISABLE_UNMET, /* On the port that the command named. */
    NOTE_KINDS
};

/* Something that an operator should know about a port. Key: {kind, packed port}. */
struct note {
    struct cow cow;
    enum note_kind kind;
    struct port_ref port;
    int64_t noted_at_ms;
    char text[];
};
