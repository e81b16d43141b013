/* What the parts of the device model share. */
#pragma once

#include "fabric/host.h"

#include <endian.h>
#include <infiniband/umad_sa.h>
#include <infiniband/umad_sm.h>
#include <string.h>
#include <utlist.h>

#define FABRIC_EPOCH_US SECONDS(1)
#define DEFAULT_PREFIX UINT64_C(0xfe80000000000000)

enum { PHYSICAL_SLEEP = 1, PHYSICAL_POLLING, PHYSICAL_DISABLED, PHYSICAL_LINK_UP = 5 };
enum { BAD_VALUE = UMAD_STATUS_INVALID_ATTR_VALUE, UNSUPPORTED = UMAD_STATUS_ATTR_NOT_SUPPORTED };
enum { NOTICE_DETAILS = 10 };

/* A MAD on its way. Its `mad` is addressed as the sender wrote it until it is sent, and from then
 * on as the receiver will see it. */
struct packet {
    struct mad mad; /* First, so that an agent can tell the packet from it. */
    struct timer timer;
    struct packet *prev, *next;
    struct device_port *entry; /* By which it reaches its destination. */
    bool crossed;              /* A cable, rather than staying within one port. */
    unsigned trainings, boots; /* The entry's and its device's, when it left. */
    uint32_t source_qpn, destination_qpn;
    struct device_port *awaits_ack; /* The sender of an RMPP reply, which knows it by `ack_key`. */
    uint64_t ack_key;
    union {
        struct umad_hdr header;
        struct umad_smp smp;
        struct umad_sa_packet sa;
        uint8_t bytes[IB_MAD_SIZE]; /* An RMPP message runs on. */
    };
};

struct agent {
    struct device_port *port;
    struct agent *next;
    uint32_t id;
    bool is_sm;
    bool watched; /* One of the SMs under test: counted, tapped and held to the rules. */
    agent_receive *receive;
    void (*orphaned)(void *context); /* Frees the context, if the fabric goes first. */
    void *context;
    struct pending *pending;
};

static inline struct device_port *end_port_of(const struct device_port *port)
{
    return &port->device->ports[port->device->type == IB_SWITCH ? 0 : port->number];
}

static inline bool port_is_end(const struct device_port *port)
{
    return (port->device->type == IB_SWITCH) == (port->number == 0);
}

static inline bool port_is_base0(const struct device_port *port)
{
    return port->number == 0 && !ib_get(port->device->switch_info, SI_ENHANCED_PORT0);
}

static inline bool port_can(const struct device_port *port, uint32_t capability)
{
    return port_get(end_port_of(port), PI_CAP_MASK) & capability;
}

static inline struct clock *clock_of(const struct device_port *port)
{
    return &port->device->fabric->clock;
}

#define for_each_device_port(port_, device_)                                                       \
    for (struct device_port * (port_) = &(device_)->ports[(device_)->type != IB_SWITCH];           \
         (port_) <= &(device_)->ports[(device_)->n_ports]; (port_)++)

/* fabric.c */
bool fabric_chance(struct fabric *fabric, unsigned per_mille);
/* Counts it, and returns BAD_VALUE. */
PRINTF_LIKE(3, 4)
unsigned violation(const struct device_port *port, enum violation kind, const char *format, ...);
PRINTF_LIKE(2, 3) const char *complain(struct fabric *fabric, const char *format, ...);

/* device.c */
NEVER_NULL struct device *device_new(struct fabric *fabric, const char *name,
                                     enum ib_node_type type, unsigned n_ports);
void device_forget(struct device *device); /* As at power-on. */
void device_free(struct device *device);
bool port_has_lid(const struct device_port *end, unsigned lid);
struct device_port *device_forward(struct device *device, unsigned lid); /* NULL: discarded. */
/* Where the port keeps a key that matches, or -1. */
int port_match_pkey(const struct device_port *port, unsigned pkey);
unsigned port_vl(const struct device_port *out, unsigned in, unsigned sl);

/* link.c */
void port_init_link(struct device_port *port);
void port_enable_all(struct device_port *port); /* Every width and speed that it supports. */
void port_set_state(struct device_port *port, enum ib_port_state state);
void port_receive_data(struct device_port *port); /* An Armed port becomes Active by that. */
void port_apply_mtu_and_vls(struct device_port *port);

/* wire.c */
NEVER_NULL struct packet *packet_new(struct fabric *fabric, const struct mad *mad);
void packet_free(struct fabric *fabric, struct packet *packet);
bool mad_is_smp(const struct umad_hdr *header);
bool mad_is_response(const struct umad_hdr *header);
void wire_send(struct device_port *end, struct packet *packet); /* Takes the packet. */
void wire_answer(struct packet *request, unsigned status);      /* Likewise, as a GetResp. */

/* agent.c. Both take the packet. */
void kernel_receive(struct packet *packet);
int agent_send(struct agent *agent, struct packet *packet, int timeout_ms);
void agent_cancel(struct agent *agent, unsigned mgmt_class, uint32_t tid);

/* sma.c, cc.c and pma.c. These take the packet. */
void sma_receive(struct packet *packet);
void cc_receive(struct packet *packet);
void pma_receive(struct packet *packet);
void port_init_lease(struct device_port *port);

/* port_info.c and tables.c. Each carries out a Get or Set, and returns its status. */
unsigned serve_port_info(struct device_port *entry, struct umad_smp *smp, bool hide_m_key,
                         struct device_port **restarts);
unsigned serve_table(struct device_port *entry, struct umad_smp *smp);
bool is_sl2vl_wildcard(const struct umad_smp *smp);
/* Copies an attribute, but for the bits in `ignored_bits`. */
void keep_bits(uint8_t *held, const uint8_t *next, const uint8_t *ignored_bits);

/* trap.c */
void trap_repressed(struct device_port *end, uint64_t tid);
void port_forget_traps(struct device_port *port);

/* host.c */
enum host_event { HOST_PORT_ACTIVE, HOST_PORT_DOWN, HOST_REREGISTER };
void host_notice(struct host *host, enum host_event event); /* Accepts NULL. */

/* loops.c */
void watch_lft_block(struct device *device, unsigned block);
/* Among the routes between the adapters in `ends`, as far as Active links take them. */
const char *find_credit_loop(struct fabric *fabric, struct device_port *const *ends, size_t n,
                             bool with_multicast);
