/* MCMemberRecord: member.c has the queries, and join.c the joins and leaves. */
#pragma once

#include "query.h"

#include <infiniband/umad_sa_mcm.h>

enum {
    MEMBER_PORT_GID_AT = 16,
    MEMBER_MTU_AT = 38,
    MEMBER_RATE_AT = 42,
    MEMBER_LIFE_AT = 43,
    MEMBER_QKEY = IB_FIELD(256, 32),
    MEMBER_MLID = IB_FIELD(288, 16),
    MEMBER_TRAFFIC_CLASS = IB_FIELD(312, 8),
    MEMBER_PKEY = IB_FIELD(320, 16),
    MEMBER_SL = IB_FIELD(352, 4),
    MEMBER_FLOW_LABEL = IB_FIELD(356, 20),
    MEMBER_HOP_LIMIT = IB_FIELD(376, 8),
    MEMBER_SCOPE = IB_FIELD(384, 4),
    MEMBER_JOIN_STATE = IB_FIELD(388, 4),
    MEMBER_PROXY = IB_FIELD(392, 1),
    MEMBER_RECORD_SIZE = sizeof(struct umad_sa_mcmember_record),
    MEMBER_MTU_COMPONENT = 4,
    MEMBER_RATE_COMPONENT = 8,
    MEMBER_LIFE_COMPONENT = 10,
};

/* With no member, the record is the group's alone. */
void member_record(uint8_t record[MEMBER_RECORD_SIZE], const struct subnet *subnet,
                   const struct mcast_group *group, const struct mcast_member *member);

enum sa_status member_join(struct query *query);
enum sa_status member_leave(struct query *query);
