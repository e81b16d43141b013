/* What passes over /dev/ib_model between the module and the device model, one message to a read
 * or write. The model holds all state; the module keeps only the copy that a driver would. */
#pragma once

#include <linux/types.h>

enum {
    MODEL_MAX_ADAPTERS = 32,
    MODEL_MAX_PORTS = 4,
    MODEL_PKEYS = 128,
    MODEL_GUIDS = 32,
    MODEL_GRH_SIZE = 40,
    MODEL_MAX_PAYLOAD = 4096,
};

enum model_message_type {
    MODEL_PACKET,    /* Either way. */
    MODEL_LOCAL_SMP, /* A hop-0 SMP. The kernel waits for it to come back; empty if unanswered. */
    MODEL_CAPABILITIES, /* From the kernel. */
    MODEL_PORT,         /* The rest are to the kernel. An adapter's ports come before MODEL_PLUG. */
    MODEL_PLUG,
    MODEL_UNPLUG,
};

enum model_interface { MODEL_SMI = 1, MODEL_GSI = 2 };

struct model_adapter {
    char name[48];
    __u8 description[64];
    __be64 guid;
    __u8 n_ports, interfaces;
};

struct model_port {
    __be64 prefix, guids[MODEL_GUIDS];
    __u32 capabilities;
    __u16 lid, sm_lid, pkeys[MODEL_PKEYS];
    __u8 state, physical_state, lmc, sm_sl, subnet_timeout, mtu_cap, mtu, vl_cap, width;
    __u8 reregisters; /* Counts on. */
};

struct model_capabilities {
    __u32 set, clear;
};

struct model_packet {
    __u32 source_qpn, destination_qpn, qkey;
    __u16 lid, pkey_index, length; /* The LID is the other end's, and the index our own. */
    __u8 sl, path_bits, has_grh;
    __u8 grh[MODEL_GRH_SIZE];
    __u8 payload[MODEL_MAX_PAYLOAD] __attribute__((aligned(8)));
};

struct model_message {
    __u8 type, adapter, port;
    union {
        struct model_adapter plug;
        struct model_port state;
        struct model_capabilities capabilities;
        struct model_packet packet;
    };
};
