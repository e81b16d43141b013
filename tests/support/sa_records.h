/* SA records as clients build and read them. The layouts are written out again here, by byte, so
 * that a slip in the product's is not repeated. */
#pragma once

#include "sqlsm/base/ib.h"

#include <arpa/inet.h>
#include <infiniband/umad_sa_mcm.h>
#include <string.h>

#define AT(byte, size) IB_FIELD(8 * (byte), 8 * (size))
#define LINK_LOCAL UINT64_C(0xfe80000000000000)

enum {
    NO_RESOURCES = 0x100,
    INVALID = 0x200,
    NO_RECORDS = 0x300,
    TOO_MANY_RECORDS = 0x400,
    INVALID_GID = 0x500,
    INSUFFICIENT_COMPONENTS = 0x600,
    DENIED = 0x700,
};
enum { GET = 1, SET = 2, GET_TABLE = 0x12, DELETE = 0x15 };
enum { GREATER = 0x00, LESS = 0x40, EXACTLY = 0x80 };
enum { MTU_1024 = 3, MTU_2048, MTU_4096 };
enum { RATE_2_5 = 2, RATE_10 = 3, RATE_40 = 7, RATE_80 = 9, RATE_100 = 16, RATE_300 = 18 };

enum {
    PR_SERVICE_ID = AT(0, 8),
    PR_DGUID = AT(16, 8),
    PR_DLID = AT(40, 2),
    PR_SLID = AT(42, 2),
    PR_HOP_LIMIT = AT(47, 1),
    PR_TCLASS = AT(48, 1),
    PR_REVERSIBLE_COUNT = AT(49, 1),
    PR_PKEY = AT(50, 2),
    PR_QOS_CLASS = IB_FIELD(416, 12),
    PR_SL = IB_FIELD(428, 4),
    PR_MTU = AT(54, 1),
    PR_RATE = AT(55, 1),
    PR_LIFE = AT(56, 1),
    PR_BY_GIDS = 0xc,
    PR_BY_LIDS = 0x30,
    PR_WITH_PKEY = 0x2000,

    MC_PORT_GUID = AT(24, 8),
    MC_QKEY = AT(32, 4),
    MC_MLID = AT(36, 2),
    MC_MTU = AT(38, 1),
    MC_PKEY = AT(40, 2),
    MC_RATE = AT(42, 1),
    MC_STATE = IB_FIELD(388, 4),
    MC_PROXY = IB_FIELD(392, 1),
    MC_TO_JOIN = 0x10003,
    MC_TO_CREATE = 0x130c7,
};

struct record {
    uint8_t bytes[UMAD_LEN_SA_DATA];
};

static inline void put_gid(uint8_t *gid, uint64_t guid)
{
    ib_put(gid, AT(0, 8), LINK_LOCAL);
    ib_put(gid, AT(8, 8), guid);
}

static inline struct record with(struct record record, ib_field field, uint64_t value)
{
    ib_put(record.bytes, field, value);
    return record;
}

static inline struct record record_of(ib_field field, uint64_t value)
{
    return with((struct record){0}, field, value);
}

static inline struct record path_record(uint64_t from_guid, uint64_t to_guid)
{
    struct record record = with(record_of(PR_PKEY, 0xffff), PR_REVERSIBLE_COUNT, 0x81);

    put_gid(record.bytes + 8, to_guid);
    put_gid(record.bytes + 24, from_guid);
    return record;
}

/* With the P_Key that the MGID holds, and IPoIB's Q_Key. */
static inline struct record join_record(const char *mgid, uint64_t guid, unsigned join_state)
{
    struct record record = with(record_of(MC_QKEY, 0xb1b), MC_STATE, join_state);

    inet_pton(AF_INET6, mgid, record.bytes);
    put_gid(record.bytes + 16, guid);
    return with(record, MC_PKEY, ib_get(record.bytes, AT(4, 2)));
}

/* An InformInfo for a generic trap from any LID. */
static inline struct record subscription_to(unsigned trap, unsigned type, unsigned producer)
{
    struct record record = with(record_of(AT(16, 2), 0xffff), AT(22, 2), 0x0101);

    return with(with(with(record, AT(24, 2), type), AT(26, 2), trap), AT(33, 3), producer);
}
