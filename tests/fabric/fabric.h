/* A model of InfiniBand hardware and of the kernel's MAD layer, on a virtual clock. It refuses what
 * real devices refuse, and counts it. Everything follows from the seed.
 *
 * Devices go by name, and an unknown name ends the program. The structs are open: read them to
 * check, and write to them to give a device other abilities or to tamper behind the SM's back. */
#pragma once

#include "fabric/clock.h"
#include "sqlsm/mad/transport.h"
#include "sqlsm/store/counters.h"
#include "sqlsm/subnet/table.h"

enum link_speed { SDR, DDR, QDR, FDR, EDR, HDR, NDR, XDR };
enum support { SUPPORTED, REFUSED, IGNORED }; /* Works, gets an error status, or gets no answer. */

struct packet;

struct device_table {
    uint8_t *bytes;
    uint32_t n_blocks; /* Those ever touched; later ones are as they left the factory. */
};

struct device_port {
    struct device *device;
    unsigned number;
    uint64_t guid;                  /* 0 on a switch's external port. */
    uint8_t info[IB_SMP_DATA_SIZE]; /* PortInfo. Capabilities in it survive a reboot. */
    /* Bits that a Set of PortInfo leaves alone, as in ib_put(ignored_bits, PI_HOQ_LIFE, ~0). */
    uint8_t ignored_bits[IB_SMP_DATA_SIZE];
    struct device_port *peer; /* The cable's other end, whether or not the link is up. */
    struct device_table tables[TABLE_KINDS];
    unsigned reregisters; /* How often it was sent ClientReregister. */
    bool never_active;    /* Refuses to leave Armed. */
    /* Add to these to plant errors or traffic. An attribute shows as much as its field holds. */
    uint64_t counters[COUNTERS];
    /* If set, is lent each MAD that is for the host, in place of the agents: see tests/kernel. */
    void (*driver)(const struct packet *packet);

    /* The model's own. */
    unsigned trainings;
    unsigned trained_mtu, trained_vls; /* What an adapter goes by until its link next restarts. */
    struct timer training, lease;
    struct trap *traps;
    struct agent *agents;
    struct host *host;
};

struct device {
    struct fabric *fabric;
    size_t index; /* In fabric->devices. */
    char name[32];
    enum ib_node_type type;
    unsigned n_ports;
    uint64_t guid;
    uint8_t info[IB_NODE_INFO_SIZE]; /* NodeInfo. */
    uint8_t description[IB_SMP_DATA_SIZE];
    uint8_t switch_info[IB_SMP_DATA_SIZE], switch_ignored_bits[IB_SMP_DATA_SIZE];
    bool off;
    bool silent;                /* Answers no SMP, but still forwards. */
    enum support sets;          /* Of any attribute. */
    uint16_t failing_attribute; /* Gets and Sets of this one fare as `failing` says. */
    enum support failing;
    bool garbles_return_path;        /* Its replies do not show the port of entry there. */
    unsigned ignored_tables;         /* 1 << kind: a Set is confirmed, and then forgotten. */
    enum support sl2vl_wildcards;    /* If SI_OPTIMIZED_SL2VL is set; it is not at first. */
    enum support congestion_control; /* SUPPORTED at first. */
    enum support performance;        /* Of its performance agent. */
    uint32_t pma_mask, pma_mask2;    /* ClassPortInfo's; at first 0x1200 and 0. */
    uint64_t cc_key;                 /* If not 0, requests with another get no answer. */
    unsigned cc_table_blocks;        /* 2 at first. */
    unsigned vl15_buffers;           /* SMPs that can wait while one is served; 2 at first. */
    int64_t service_us;              /* For each SMP. */
    unsigned long n_gets, n_sets;    /* That reached it. Reset with the fabric's counters. */

    /* The model's own. */
    bool has_twin;
    unsigned boots, smps_held;
    int64_t busy_until_us;
    struct device_port ports[]; /* 0 to n_ports; an adapter's port 0 is unused. */
};

/* Chances in a thousand. A request is never overtaken by a later one on the same path. */
struct weather {
    unsigned loss, duplicates, late_replies;
    unsigned trap_loss;  /* Of a trap and all its repeats. */
    int64_t lateness_us; /* The most that a late reply is late by. */
};

/* Indexes of the counters below. An SMP attribute's is its id, such as UMAD_SM_ATTR_LINEAR_FT. */
#define COUNTED_CC(attribute) (0x40 + (attribute))
#define COUNTED_PMA(attribute) (0x60 + (attribute))
enum { COUNTED_OTHER = 0x3f, COUNTED_ATTRIBUTES = 0x80 };

enum violation {
    VIOLATION_SEND,     /* Misuse of the kernel's interface: timeouts, lengths, addresses. */
    VIOLATION_ROUTE,    /* A directed route that no fabric could follow. */
    VIOLATION_FIELD,    /* An illegal value, or an attribute that the device does not have. */
    VIOLATION_CAPACITY, /* A block or port that the device does not have. */
    VIOLATION_LOOP,     /* See watch_for_loops. */
    VIOLATION_KINDS
};

struct fabric_counters {
    /* As sent by SMs, arrived or not. The totals leave SMInfo out, and take CC in. */
    unsigned long gets[COUNTED_ATTRIBUTES], sets[COUNTED_ATTRIBUTES], all_gets, all_sets;
    unsigned long traps, represses, timeouts;
    unsigned long lost, vl15_drops, unroutable, pkey_drops, m_key_refusals;
    /* PortState changes refused: X to X, Active before the peer is Armed. A retry or a flapping
     * link can excuse one, so they are not violations; a quiet fabric should see none. */
    unsigned long refused_states;
};

struct fabric {
    struct clock clock;
    ARRAY(struct device *) devices;
    struct weather weather;
    struct fabric_counters counters;
    unsigned long violations[VIOLATION_KINDS];
    char first_violation[VIOLATION_KINDS][256];
    int64_t hop_us, training_us; /* Across one cable; from plugging in to Init. */
    bool busy; /* A port that becomes Active sends data at once, which activates an Armed peer. */
    bool lenient_in_init; /* An adapter in Init takes a new MTU and VLs without a restart. */
    /* After each Set of an LFT, look for forwarding loops and credit loops, multicast included. */
    bool watch_for_loops;
    /* If set, sees each MAD that an SM sends, before the wire does. False loses it. */
    bool (*tap)(void *context, const struct device_port *from, const struct mad *mad);
    /* Likewise each reply of a device's own agents, to a request that it has carried out. */
    bool (*reply_tap)(void *context, const struct device_port *from, const struct mad *mad);
    void *tap_context;

    /* The model's own. */
    uint64_t random;
    uint32_t agents_made;
    bool closing;
    struct name *names;
    struct packet *packets;
    char complaint[256];
};

NEVER_NULL struct fabric *fabric_new(uint64_t seed);
void fabric_free(struct fabric *fabric);           /* With its hosts, agents and foreign SMs. */
void fabric_reset_counters(struct fabric *fabric); /* Violations stay. */

/* Building. GUIDs rise in the order of adding. Ports are 4x EDR with MTU 4096 and 8 VLs; end ports
 * hold 128 P_Keys and 32 GUIDs, external ports 32 P_Keys; switches hold every unicast LID and 1024
 * MLIDs, and have a base port 0. Before time has passed, a link is in Init at once. */
struct device *fabric_add_switch(struct fabric *fabric, const char *name, unsigned n_ports);
struct device *fabric_add_host(struct fabric *fabric, const char *name, unsigned n_ports);
struct device *fabric_add_router(struct fabric *fabric, const char *name, unsigned n_ports);
void fabric_link(struct fabric *fabric, const char *a, unsigned a_port, const char *b,
                 unsigned b_port);
void device_set_guid(struct device *device, uint64_t guid); /* Its ports' follow. For twins. */
void device_enhance_port0(struct device *device);
/* What it supports; the link retrains. `lanes` is 1, 2, 4, 8 or 12. */
void port_set_speed(struct device_port *port, enum link_speed fastest, unsigned lanes);

/* Whole fabrics. Hosts are host1, host2... and have one port. Each switch has its hosts on its
 * first ports, then its cables to other switches, then two free ports. */
/* leaf1... and spine1...: leaf port hosts_per_leaf + s goes to spine s, port = the leaf's number.
 */
void fabric_tree2(struct fabric *fabric, unsigned leaves, unsigned spines, unsigned hosts_per_leaf);
/* leaf1..., middle1... and spine1...: radix^3 / 4 hosts. */
void fabric_tree3(struct fabric *fabric, unsigned radix);
/* switch1... */
void fabric_torus(struct fabric *fabric, unsigned x, unsigned y, unsigned z, unsigned hosts_each);
/* switch1...: a random tree, and up to `more_cables` besides. */
void fabric_random(struct fabric *fabric, unsigned switches, unsigned more_cables,
                   unsigned hosts_each);

/* Looking. */
NEVER_NULL struct device *fabric_device(const struct fabric *fabric, const char *name);
NEVER_NULL struct device_port *fabric_port(const struct fabric *fabric, const char *name,
                                           unsigned port);
/* A switch's port 0, or else port 1; and its LID and GUID. */
NEVER_NULL struct device_port *fabric_end_port(const struct fabric *fabric, const char *name);
unsigned fabric_lid(const struct fabric *fabric, const char *name);
uint64_t fabric_guid(const struct fabric *fabric, const char *name);
uint64_t port_get(const struct device_port *port, ib_field field);
bool port_is_up(const struct device_port *port); /* Its link is in Init or above. */
bool port_is_active(const struct device_port *port);
void port_gid(const struct device_port *port, uint8_t gid[IB_GID_SIZE]);
/* A block as the device holds it, numbered as in subnet/table.h. Writing to it is tampering. It
 * lasts until the next call for that table. */
NEVER_NULL uint8_t *port_block(struct device_port *port, enum table_kind kind, uint32_t block);
unsigned port_pkey(const struct device_port *port, unsigned index);
unsigned device_route(const struct device *device, unsigned lid); /* The LFT's entry. */
void device_set_route(struct device *device, unsigned lid, unsigned port);
bool device_multicasts(const struct device *device, unsigned mlid, unsigned port);
unsigned port_pkey_capacity(const struct device_port *port);

/* Things that happen. */
void fabric_unlink(struct fabric *fabric, const char *name, unsigned port);
void fabric_power_off(struct fabric *fabric, const char *name); /* It forgets everything. */
void fabric_power_on(struct fabric *fabric, const char *name);
void fabric_reboot(struct fabric *fabric, const char *name);
void fabric_describe(struct fabric *fabric, const char *name, const char *text); /* Trap 144. */
void port_retrain(struct device_port *port); /* The link drops, and comes back in Init. */
/* Sends a generic trap from an end port, until it is repressed. `details` is the Notice's bytes 10
 * to 63; NULL gives the usual ones of traps 128 and 144. */
void port_raise_trap(struct device_port *port, unsigned number, const uint8_t *details);

/* A process with a umad port open. An SM's holds issm too. Only the clock calls `receive`. */
typedef void agent_receive(void *context, const struct mad *mad);
NEVER_NULL struct agent *agent_open(struct device_port *port, bool is_sm, agent_receive *receive,
                                    void *context);
void agent_close(struct agent *agent); /* Accepts NULL. */
struct transport agent_transport(struct agent *agent);

/* What an SM on some port can manage: not what is silent, behind a port that is never Active, or
 * a twin that was left in Init. */
struct reach {
    ARRAY(struct device_port *) ends; /* End ports, the nearest first. */
    struct device_port **entries;     /* By device: where a shortest path enters; NULL if none. */
    const struct device_port *sm;
};
struct reach fabric_reach(struct device_port *sm);
void reach_free(struct reach *reach);
bool reach_has_port(const struct reach *reach, const struct device_port *port);
bool reach_has_cable(const struct reach *reach, const struct device_port *port);

/* Checks that look only at the devices. Each covers what an SM on the port `sm` can reach, and
 * returns NULL or the first fault in words, which last until the next check. */
const char *fabric_check_active(struct device_port *sm); /* And both ends agree on MTU and VLs. */
const char *fabric_check_lids(struct device_port *sm);   /* Valid, unique, and know the SM's. */
const char *fabric_check_reachable(struct device_port *sm); /* Every LID from every end port. */
const char *fabric_check_no_stale_routes(struct device_port *sm);
const char *fabric_check_no_credit_loop(struct device_port *sm); /* Among host-to-host routes. */
const char *fabric_check(struct device_port *sm);                /* All of the above. */
/* A packet from any of the ports reaches each other one once, and does not loop. With `exactly`,
 * it reaches no other end port. */
const char *fabric_check_multicast(struct device_port *const *members, size_t n, unsigned mlid,
                                   bool exactly);
/* Whether a packet to this MLID gets from one adapter's port to the other. */
bool fabric_multicasts(const struct device_port *from, const struct device_port *to, unsigned mlid);
/* Whether a data packet with this P_Key and SL gets from one end port to the other. */
bool fabric_delivers(struct device_port *from, struct device_port *to, unsigned pkey, unsigned sl);
