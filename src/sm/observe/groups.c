/* Multicast groups, as the other SM's SA tells them. Anyone is told of the groups in the partitions
 * that it belongs to, and only the holder of the SA_Key of their members. */
#include "parts.h"
#include "sqlsm/base/log.h"
#include "sqlsm/mgr/mcast.h"
#include "sqlsm/mgr/pkey.h"
#include "sqlsm/sa/member_record.h"
#include "sqlsm/sa/sa.h"

#include <assert.h>
#include <endian.h>
#include <string.h>

/* An SA builds the whole table for each request, so a large one is asked for less often. */
#define REST_PER_RECORD_US (2 * US_PER_MS)
/* A wrong SA_Key gets no answer, and is logged by the SA as a violation. */
#define FIRST_DISTRUST_US (600 * US_PER_S)
#define LONGEST_DISTRUST_US (86400 * US_PER_S)
enum {
    SA_TIMEOUT_MS = 3000,
    SILENCES_BORNE = 3,
    GSI_QP = 1,
    RECORD_SIZE = sizeof(struct umad_sa_mcmember_record)
};
enum ask { ASK_GROUPS, ASK_MEMBERS };

void groups_compose(const struct sm *sm, const struct mad_request *request,
                    struct ib_address *address, void *packet)
{
    const struct port *own = subnet_port(sm->subnet, sm->self);
    struct umad_sa_packet *query = packet;
    uint64_t key = htobe64(request->tag == ASK_MEMBERS ? sm->own_config->options.sa_key : 0);

    assert(own);
    *address = (struct ib_address){.lid = (uint16_t)ib_get(own->info, PI_SM_LID),
                                   .sl = (uint8_t)ib_get(own->info, PI_SM_SL),
                                   .qpn = GSI_QP,
                                   .pkey_index = pkey_default_index(own)};
    query->mad_hdr.mgmt_class = UMAD_CLASS_SUBN_ADM;
    query->mad_hdr.class_version = UMAD_SA_CLASS_VERSION;
    memcpy(query->sm_key, &key, sizeof(key));
}

static bool groups_equal(const struct mcast_group *a, const struct mcast_group *b)
{
    size_t settings = offsetof(struct mcast_group, configured) - offsetof(struct mcast_group, mgid);

    if (!a || a->n_members != b->n_members ||
        memcmp((const char *)a + offsetof(struct mcast_group, mgid),
               (const char *)b + offsetof(struct mcast_group, mgid), settings) != 0)
        return false;
    for (size_t i = 0; i < a->n_members; i++)
        if (a->members[i].guid != b->members[i].guid ||
            a->members[i].proxy != b->members[i].proxy ||
            a->members[i].join_state != b->members[i].join_state)
            return false;
    return true;
}

static int by_guid(const void *left, const void *right)
{
    const struct mcast_member *a = left, *b = right;

    return (a->guid > b->guid) - (a->guid < b->guid);
}

static void take_record(struct sm *sm, const uint8_t *record)
{
    struct mcast_group *group = member_record_group(record);
    struct mcast_member member;

    if (!group)
        return;
    struct cow_entry *entry = cow_map_put(&sm->observer->groups.gathered, mcast_key(group->mgid));

    if (entry->object)
        cow_release(group);
    else
        entry->object = group;
    if (!member_record_member(record, sm->subnet, &member))
        return;
    size_t n = ((const struct mcast_group *)entry->object)->n_members;

    group = cow_resize(&entry->object, sizeof(*group) + (n + 1) * sizeof(member));
    group->members[group->n_members++] = member;
}

static void sort_members(const void **slot)
{
    struct mcast_group *group = cow_edit(slot);
    size_t kept = 0;

    qsort(group->members, group->n_members, sizeof(group->members[0]), by_guid);
    for (size_t i = 0; i < group->n_members; i++)
        if (kept == 0 || group->members[kept - 1].guid != group->members[i].guid)
            group->members[kept++] = group->members[i];
    group->n_members = kept;
}

static void adopt_gathered(struct sm *sm)
{
    struct groups *groups = &sm->observer->groups;
    const struct cow_map *old = cow_retain(sm->subnet->groups);

    for_each_entry (entry, old)
        if (!cow_map_find(groups->gathered, entry->key))
            cow_map_remove(&sm->subnet->groups, entry->key);
    for_each_entry (entry, groups->gathered) {
        const void *group = cow_retain(entry->object);

        sort_members(&group);
        if (groups_equal(cow_map_get(old, entry->key), group))
            cow_release(group);
        else
            cow_replace(&cow_map_put(&sm->subnet->groups, entry->key)->object, group);
    }
    if (old != sm->subnet->groups)
        tables_want_all(sm, SUBJECT_MFT);
    cow_release(old);
    cow_replace(&groups->gathered, NULL);
}

static void take_table(struct sm *sm, const struct mad_result *result)
{
    struct groups *groups = &sm->observer->groups;
    const struct umad_sa_packet *reply = result->reply;
    size_t stride = (size_t)be16toh(reply->attr_offset) * 8, at = SA_HEADER_SIZE;

    for (; stride >= RECORD_SIZE && at + RECORD_SIZE <= result->length; at += stride) {
        take_record(sm, (const uint8_t *)reply + at);
        groups->due_us += REST_PER_RECORD_US;
    }
    if (stride && at < result->length)
        groups->gap = "the SA's table of multicast groups was cut short";
}

/* An SA is silent while its SM starts, and slow while it sweeps. */
static void bear_silence(struct sm *sm)
{
    struct groups *groups = &sm->observer->groups;

    cow_replace(&groups->gathered, NULL);
    if (groups->has_answered && ++groups->n_silences < SILENCES_BORNE)
        return;
    groups->gap = "the SA does not answer, so the multicast groups may be out of date";
    groups->key_proven = false;
}

static void conclude(struct sm *sm, bool asked_with_key, bool told)
{
    struct groups *groups = &sm->observer->groups;

    groups->has_answered = true;
    groups->n_silences = 0;
    groups->key_proven = asked_with_key && told;
    if (!told) {
        log_warn("the SA does not tell who has joined its groups; give its key in sa_key");
        back_off(&groups->trust, sm->now_us, FIRST_DISTRUST_US, LONGEST_DISTRUST_US);
    }
    if (groups->key_proven)
        groups->trust = (struct backoff){0};
    else
        groups->gap = "the members of multicast groups are unknown; give the SA's key in sa_key";
    adopt_gathered(sm);
}

static mad_done answered;

static void ask(struct sm *sm, enum ask what)
{
    sm->observer->n_reads++;
    scheduler_submit(sm->observer->queries,
                     &(struct mad_request){.attribute = UMAD_SA_ATTR_MCMEMBER_REC,
                                           .timeout_ms = SA_TIMEOUT_MS,
                                           .method = UMAD_SA_METHOD_GET_TABLE,
                                           .by_lid = true,
                                           .tag = what,
                                           .done = answered});
}

static void answered(void *context, const struct mad_request *request,
                     const struct mad_result *result)
{
    struct sm *sm = context;
    struct groups *groups = &sm->observer->groups;
    bool empty = result->status == UMAD_SA_STATUS_NO_RECORDS << 8, told = empty || !result->error;

    sm->observer->n_reads--;
    if (request->tag == ASK_GROUPS && told)
        groups->gap = NULL;
    if (!result->error)
        take_table(sm, result);
    if (!told && (request->tag == ASK_GROUPS || groups->key_proven)) {
        bear_silence(sm);
    } else if (request->tag == ASK_GROUPS && sm->own_config->options.sa_key &&
               sm->now_us >= groups->trust.due_us) {
        ask(sm, ASK_MEMBERS);
    } else {
        conclude(sm, request->tag == ASK_MEMBERS, told);
    }
}

void groups_ask_sa(struct sm *sm)
{
    const struct port *own = subnet_port(sm->subnet, sm->self);

    assert(own);
    uint64_t sm_lid = ib_get(own->info, PI_SM_LID);

    if (sm->now_us < sm->observer->groups.due_us || !queries_master(sm->subnet) || !own->lid ||
        !sm_lid || sm_lid > IB_LID_UNICAST_LAST || (sm->self.port && port_state(own) != IB_ACTIVE))
        return;
    sm->observer->groups.due_us = sm->now_us;
    ask(sm, ASK_GROUPS);
}
