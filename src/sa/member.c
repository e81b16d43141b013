#include "member.h"

#include "sqlsm/mgr/mcast.h"

#include <string.h>

void member_record(uint8_t record[MEMBER_RECORD_SIZE], const struct subnet *subnet,
                   const struct mcast_group *group, const struct mcast_member *member)
{
    memset(record, 0, MEMBER_RECORD_SIZE);
    memcpy(record, group->mgid, IB_GID_SIZE);
    ib_put(record, MEMBER_QKEY, group->qkey);
    ib_put(record, MEMBER_MLID, group->mlid);
    ib_put(record, MEMBER_TRAFFIC_CLASS, group->traffic_class);
    ib_put(record, MEMBER_PKEY, group->pkey);
    ib_put(record, MEMBER_SL, group->sl);
    ib_put(record, MEMBER_FLOW_LABEL, group->flow_label);
    ib_put(record, MEMBER_HOP_LIMIT, group->hop_limit);
    ib_put(record, MEMBER_SCOPE, group->scope);
    record[MEMBER_MTU_AT] = demand_exactly(group->mtu);
    record[MEMBER_RATE_AT] = demand_exactly(group->rate);
    record[MEMBER_LIFE_AT] = demand_exactly(group->packet_life);
    if (member) {
        sa_put_gid(record + MEMBER_PORT_GID_AT, subnet, member->guid);
        ib_put(record, MEMBER_JOIN_STATE, member->join_state);
        ib_put(record, MEMBER_PROXY, member->proxy);
    }
}

static bool group_suits(const struct query *query, const struct mcast_group *group)
{
    return query_holds_pkey(query, group->pkey) && !mcast_only_lingers(group) &&
           !(query_has(query, UMAD_SA_MCM_COMP_MASK_PKEY) &&
             (ib_get(query->record, MEMBER_PKEY) ^ group->pkey) & IB_PKEY_BASE) &&
           demand_is_met(MEASURE_MTU, query_demand(query, MEMBER_MTU_COMPONENT, MEMBER_MTU_AT),
                         group->mtu) &&
           demand_is_met(MEASURE_RATE, query_demand(query, MEMBER_RATE_COMPONENT, MEMBER_RATE_AT),
                         group->rate) &&
           demand_is_met(MEASURE_LIFE, query_demand(query, MEMBER_LIFE_COMPONENT, MEMBER_LIFE_AT),
                         group->packet_life);
}

/* Only a trusted requester is told who the members are. */
static void offer_member(struct query *query, const struct mcast_group *group,
                         const struct mcast_member *member)
{
    uint8_t record[MEMBER_RECORD_SIZE];

    member_record(record, query->subnet, group, member);
    if (!query_spend(query, 1) || !query_matches(query, record))
        return;
    if (!query->trusted)
        member_record(record, query->subnet, group, NULL);
    query_add(query, record);
}

static void offer_group(struct query *query, const struct mcast_group *group)
{
    const uint8_t *gid = query->record + MEMBER_PORT_GID_AT;

    if (!group || !query_spend(query, 1) || !group_suits(query, group))
        return;
    if (query_has(query, UMAD_SA_MCM_COMP_MASK_PORT_GID)) {
        const struct mcast_member *member = mcast_find_member(group, ib_get(gid, GID_GUID));

        if (member && member->join_state && sa_prefix_is_ours(query->subnet, gid) &&
            (query->trusted || query_sees_port(query, member->port)))
            offer_member(query, group, member);
        return;
    }
    if (!query->trusted)
        offer_member(query, group, NULL);
    for (size_t i = 0; query->trusted && i < group->n_members; i++)
        if (group->members[i].join_state)
            offer_member(query, group, &group->members[i]);
}

static enum sa_status get_members(struct query *query)
{
    if (query_has(query, UMAD_SA_MCM_COMP_MASK_MGID)) {
        offer_group(query, cow_map_get(query->subnet->groups, mcast_key(query->record)));
        return SA_OK;
    }
    for_each_entry (entry, query->subnet->groups) {
        offer_group(query, entry->object);
        if (query->stopped)
            break;
    }
    return SA_OK;
}

const struct record_type member_record_type = {
    .attribute = UMAD_SA_ATTR_MCMEMBER_REC,
    .size = MEMBER_RECORD_SIZE,
    .widths = (const uint16_t[]){128, 128, 32, 16, 2, 6, 8, 16, 2, 6, 2, 6, 4, 20, 8, 4, 4, 1, 0},
    .unmatched = UMAD_SA_MCM_COMP_MASK_PORT_GID | UMAD_SA_MCM_COMP_MASK_PKEY |
                 UMAD_SA_MCM_COMP_MASK_MTU_SEL | UMAD_SA_MCM_COMP_MASK_MTU |
                 UMAD_SA_MCM_COMP_MASK_RATE_SEL | UMAD_SA_MCM_COMP_MASK_RATE |
                 UMAD_SA_MCM_COMP_MASK_LIFE_TIME_SEL | UMAD_SA_MCM_COMP_MASK_LIFE_TIME,
    .get = get_members,
    .set = member_join,
    .delete = member_leave,
};
