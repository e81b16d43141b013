#include "sqlsm/sa/member_record.h"

#include "member.h"

#include <string.h>

struct mcast_group *member_record_group(const uint8_t *record)
{
    uint64_t mlid = ib_get(record, MEMBER_MLID);

    if (record[0] != 0xff || mlid < IB_LID_MULTICAST_FIRST || mlid == IB_LID_PERMISSIVE)
        return NULL;
    struct mcast_group *group = cow_new(sizeof(*group), NULL);

    memcpy(group->mgid, record, IB_GID_SIZE);
    group->mlid = (uint16_t)mlid;
    group->pkey = (uint16_t)ib_get(record, MEMBER_PKEY);
    group->qkey = (uint32_t)ib_get(record, MEMBER_QKEY);
    group->flow_label = (uint32_t)ib_get(record, MEMBER_FLOW_LABEL);
    group->mtu = umad_sa_get_rate_mtu_or_life(record[MEMBER_MTU_AT]);
    group->rate = umad_sa_get_rate_mtu_or_life(record[MEMBER_RATE_AT]);
    group->packet_life = umad_sa_get_rate_mtu_or_life(record[MEMBER_LIFE_AT]);
    group->sl = (uint8_t)ib_get(record, MEMBER_SL);
    group->traffic_class = (uint8_t)ib_get(record, MEMBER_TRAFFIC_CLASS);
    group->hop_limit = (uint8_t)ib_get(record, MEMBER_HOP_LIMIT);
    group->scope = (uint8_t)ib_get(record, MEMBER_SCOPE);
    return group;
}

bool member_record_member(const uint8_t *record, const struct subnet *subnet,
                          struct mcast_member *out)
{
    memset(out, 0, sizeof(*out));
    out->guid = ib_get(record + MEMBER_PORT_GID_AT, GID_GUID);
    out->join_state = (uint8_t)ib_get(record, MEMBER_JOIN_STATE);
    out->proxy = ib_get(record, MEMBER_PROXY);
    if (out->guid)
        out->port = subnet_find_port(subnet, out->guid);
    return out->port.node && out->join_state;
}
