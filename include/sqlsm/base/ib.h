/* InfiniBand's numbers, and the layouts that libibumad's headers lack. Attributes stay in wire
 * form everywhere; a field is read or written by its position. */
#pragma once

#include "sqlsm/base/util.h"

enum {
    IB_MAD_SIZE = 256,
    IB_SMP_DATA_SIZE = 64,
    IB_NODE_INFO_SIZE = 40,
    IB_SWITCH_INFO_SIZE = 20,
    IB_SM_INFO_SIZE = 21,
    IB_GID_SIZE = 16,
    IB_MAX_HOPS = 63,
    IB_MAX_PORTS = 254,
    IB_LID_UNICAST_LAST = 0xbfff,
    IB_LID_MULTICAST_FIRST = 0xc000,
    IB_LID_PERMISSIVE = 0xffff,
    IB_LFT_BLOCK = 64,
    IB_MFT_BLOCK = 32,
    IB_MFT_POSITION_PORTS = 16,
    IB_PKEY_BLOCK = 32,
    IB_NO_ROUTE = 0xff,
    IB_PKEY_FULL = 0x8000,
    IB_PKEY_BASE = 0x7fff,
    IB_PKEY_DEFAULT = 0x7fff,
};

enum ib_node_type { IB_CA = 1, IB_SWITCH = 2, IB_ROUTER = 3 };
enum ib_port_state { IB_STATE_UNCHANGED, IB_DOWN, IB_INIT, IB_ARMED, IB_ACTIVE };
enum ib_physical_state { IB_PHYSICAL_POLLING = 2, IB_PHYSICAL_DISABLED }; /* That a Set may ask. */
enum ib_sm_state { IB_SM_NOT_ACTIVE, IB_SM_DISCOVERING, IB_SM_STANDBY, IB_SM_MASTER };
enum ib_sm_order { IB_HANDOVER = 1, IB_ACKNOWLEDGE, IB_DISABLE, IB_STANDBY, IB_DISCOVER };
enum membership { MEMBER_NONE, MEMBER_LIMITED, MEMBER_FULL, MEMBER_BOTH };
const char *membership_name(enum membership membership); /* As in partitions.conf, or "none". */

enum {
    IB_CAP_IS_SM = 1 << 1,
    IB_CAP_SL_MAPPING = 1 << 6,
    IB_CAP_SM_DISABLED = 1 << 10,
    IB_CAP_EXTENDED_SPEEDS = 1 << 14,
    IB_CAP_MASK2 = 1 << 15,
    IB_CAP_CLIENT_REREGISTER = 1 << 25,
    IB_CAP_MULTICAST_TOP = 1 << 30,
    IB_CAP2_WIDTH_2X = 1 << 4,
    IB_CAP2_HDR = 1 << 5,
    IB_CAP2_NDR = 1 << 10,
    IB_CAP2_EXTENDED_SPEEDS2 = 1 << 11,
    IB_CAP2_XDR = 1 << 12,
};

/* A field is its first bit, counted from the attribute's most significant, and its width. */
typedef uint32_t ib_field;
#define IB_FIELD(bit, width) ((bit) << 10 | (width))
#define IB_FIELD_BIT(field) ((field) >> 10)
#define IB_FIELD_WIDTH(field) ((field)&0x3ff)

enum { /* NodeInfo */
       NI_TYPE = IB_FIELD(16, 8),
       NI_N_PORTS = IB_FIELD(24, 8),
       NI_SYSTEM_GUID = IB_FIELD(32, 64),
       NI_NODE_GUID = IB_FIELD(96, 64),
       NI_PORT_GUID = IB_FIELD(160, 64),
       NI_PARTITION_CAP = IB_FIELD(224, 16),
       NI_DEVICE_ID = IB_FIELD(240, 16),
       NI_REVISION = IB_FIELD(256, 32),
       NI_LOCAL_PORT = IB_FIELD(288, 8),
       NI_VENDOR_ID = IB_FIELD(296, 24),
};

enum { /* SwitchInfo */
       SI_LFT_CAP = IB_FIELD(0, 16),
       SI_MFT_CAP = IB_FIELD(32, 16),
       SI_LFT_TOP = IB_FIELD(48, 16),
       SI_LIFE_TIME = IB_FIELD(88, 5),
       SI_PORT_STATE_CHANGE = IB_FIELD(93, 1),
       SI_OPTIMIZED_SL2VL = IB_FIELD(95, 1),
       SI_ENFORCEMENT_CAP = IB_FIELD(112, 16),
       SI_CAN_ENFORCE_IN = IB_FIELD(128, 1),
       SI_CAN_ENFORCE_OUT = IB_FIELD(129, 1),
       SI_ENHANCED_PORT0 = IB_FIELD(132, 1),
       SI_MFT_TOP = IB_FIELD(144, 16),
};

enum { /* PortInfo */
       PI_M_KEY = IB_FIELD(0, 64),
       PI_GID_PREFIX = IB_FIELD(64, 64),
       PI_LID = IB_FIELD(128, 16),
       PI_SM_LID = IB_FIELD(144, 16),
       PI_CAP_MASK = IB_FIELD(160, 32),
       PI_DIAG_CODE = IB_FIELD(192, 16),
       PI_M_KEY_LEASE = IB_FIELD(208, 16),
       PI_LOCAL_PORT = IB_FIELD(224, 8),
       PI_WIDTH_ENABLED = IB_FIELD(232, 8),
       PI_WIDTH_SUPPORTED = IB_FIELD(240, 8),
       PI_WIDTH_ACTIVE = IB_FIELD(248, 8),
       PI_SPEED_SUPPORTED = IB_FIELD(256, 4),
       PI_STATE = IB_FIELD(260, 4),
       PI_PHYSICAL_STATE = IB_FIELD(264, 4),
       PI_DOWN_DEFAULT = IB_FIELD(268, 4),
       PI_M_KEY_PROTECT = IB_FIELD(272, 2),
       PI_LMC = IB_FIELD(277, 3),
       PI_SPEED_ACTIVE = IB_FIELD(280, 4),
       PI_SPEED_ENABLED = IB_FIELD(284, 4),
       PI_NEIGHBOR_MTU = IB_FIELD(288, 4),
       PI_SM_SL = IB_FIELD(292, 4),
       PI_VL_CAP = IB_FIELD(296, 4),
       PI_VL_HIGH_LIMIT = IB_FIELD(304, 8),
       PI_VLARB_HIGH_CAP = IB_FIELD(312, 8),
       PI_VLARB_LOW_CAP = IB_FIELD(320, 8),
       PI_MTU_CAP = IB_FIELD(332, 4),
       PI_VL_STALL_COUNT = IB_FIELD(336, 3),
       PI_HOQ_LIFE = IB_FIELD(339, 5),
       PI_OPERATIONAL_VLS = IB_FIELD(344, 4),
       PI_ENFORCE_IN = IB_FIELD(348, 1),
       PI_ENFORCE_OUT = IB_FIELD(349, 1),
       PI_VIOLATIONS = IB_FIELD(352, 48),
       PI_GUID_CAP = IB_FIELD(400, 8),
       PI_CLIENT_REREGISTER = IB_FIELD(408, 1),
       PI_SUBNET_TIMEOUT = IB_FIELD(411, 5),
       PI_PHY_ERROR_THRESHOLD = IB_FIELD(424, 4),
       PI_OVERRUN_THRESHOLD = IB_FIELD(428, 4),
       PI_SPEED_EXT2_ACTIVE = IB_FIELD(449, 2),
       PI_SPEED_EXT2_SUPPORTED = IB_FIELD(451, 2),
       PI_SPEED_EXT2_ENABLED = IB_FIELD(453, 3),
       PI_ROUND_TRIP = IB_FIELD(456, 24),
       PI_CAP_MASK2 = IB_FIELD(480, 16),
       PI_SPEED_EXT_ACTIVE = IB_FIELD(496, 4),
       PI_SPEED_EXT_SUPPORTED = IB_FIELD(500, 4),
       PI_SPEED_EXT_ENABLED = IB_FIELD(507, 5),
};

enum { /* SMInfo */
       SMI_GUID = IB_FIELD(0, 64),
       SMI_SM_KEY = IB_FIELD(64, 64),
       SMI_ACTIVITY = IB_FIELD(128, 32),
       SMI_PRIORITY = IB_FIELD(160, 4),
       SMI_STATE = IB_FIELD(164, 4),
};

enum { /* Notice; the details depend on the trap */
       NOTICE_IS_GENERIC = IB_FIELD(0, 1),
       NOTICE_TYPE = IB_FIELD(1, 7),
       NOTICE_PRODUCER = IB_FIELD(8, 24),
       NOTICE_TRAP = IB_FIELD(32, 16),
       NOTICE_ISSUER_LID = IB_FIELD(48, 16),
       NOTICE_128_LID = IB_FIELD(80, 16),
       NOTICE_LID = IB_FIELD(96, 16),
       NOTICE_PORT = IB_FIELD(112, 8),
       NOTICE_144_FLAGS_VALID = IB_FIELD(127, 1),
       NOTICE_144_CAP_MASK = IB_FIELD(128, 32),
       NOTICE_144_FLAGS = IB_FIELD(160, 16),
};

/* For fields that span at most 8 bytes. */
static inline uint64_t ib_get(const void *attribute, ib_field field)
{
    const uint8_t *bytes = attribute;
    unsigned bit = IB_FIELD_BIT(field), width = IB_FIELD_WIDTH(field), end = bit + width;
    uint64_t value = 0;

    for (unsigned i = bit / 8; i < (end + 7) / 8; i++)
        value = value << 8 | bytes[i];
    value >>= -end % 8;
    return width < 64 ? value & ((UINT64_C(1) << width) - 1) : value;
}

static inline void ib_put(void *attribute, ib_field field, uint64_t value)
{
    uint8_t *bytes = attribute;
    unsigned bit = IB_FIELD_BIT(field), width = IB_FIELD_WIDTH(field), end = bit + width;
    uint64_t mask = (width < 64 ? (UINT64_C(1) << width) - 1 : UINT64_MAX) << -end % 8;

    value <<= -end % 8;
    for (unsigned i = (end + 7) / 8; i-- > bit / 8; value >>= 8, mask >>= 8)
        bytes[i] = (uint8_t)((bytes[i] & ~mask) | (value & mask));
}

/* Where a MAD came from or goes to, in host order. A reply reuses its request's address whole. */
struct ib_address {
    uint16_t lid, pkey_index;
    uint32_t qpn, flow_label;
    uint8_t sl, path_bits, gid_index, hop_limit, traffic_class;
    bool has_grh;
    uint8_t gid[IB_GID_SIZE];
};

struct ib_link_rate {
    unsigned lanes, mbps; /* mbps covers all lanes. Both are 0 if the port reports no rate. */
    const char *speed;    /* "SDR" to "XDR", or "". */
};

/* `capabilities` is the PortInfo that holds the masks: on a switch, port 0's. */
struct ib_link_rate ib_link_rate(const uint8_t *port_info, const uint8_t *capabilities);
uint32_t ib_cap_mask2(const uint8_t *capabilities); /* 0 unless the port says it is valid. */
unsigned ib_rate_mbps(unsigned rate_code);          /* 0 for an unknown code. */
unsigned ib_rate_code(unsigned mbps);               /* The fastest code that is no faster. */
unsigned ib_mtu_bytes(unsigned mtu_code);           /* 0 for an unknown code. */
unsigned ib_data_vls(unsigned vl_code);             /* 1, 2, 4, 8 or 15. */
