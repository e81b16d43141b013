/* Creating, joining and leaving multicast groups. */
#include "member.h"
#include "writer.h"

#include "sqlsm/base/log.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

enum {
    TO_JOIN = UMAD_SA_MCM_COMP_MASK_MGID | UMAD_SA_MCM_COMP_MASK_PORT_GID |
              UMAD_SA_MCM_COMP_MASK_JOIN_STATE,
    TO_CREATE = UMAD_SA_MCM_COMP_MASK_QKEY | UMAD_SA_MCM_COMP_MASK_TCLASS |
                UMAD_SA_MCM_COMP_MASK_PKEY | UMAD_SA_MCM_COMP_MASK_SL |
                UMAD_SA_MCM_COMP_MASK_FLOW_LABEL,
    MGID_RESERVED_FLAGS = IB_FIELD(8, 3),
    SIGNATURE_SA = 0xa01b,
    /* A client that answers ClientReregister by leaving has joined again by then. */
    REREGISTER_MS = 15000,
    NOTE_INTERVAL_MS = 60000, /* So that a host that keeps failing does not fill the history. */
};

struct join {
    struct query *query;
    const uint8_t *mgid;
    struct mcast_member asked; /* With the JoinState bits of the request. */
    const struct mcast_group *group;
    const struct mcast_member *held; /* NULL unless it is a member now. */
};

static bool names_group(const struct note *note, const uint8_t *mgid)
{
    struct mgid_text group = mcast_mgid_text(mgid);
    size_t length = strlen(group.text);

    return strncmp(note->text, group.text, length) == 0 &&
           strncmp(note->text + length, ": ", 2) == 0;
}

/* A port has one note. It stays with a group that is still being refused, since IPoIB asks for each
 * of its groups for ever, and they would take turns. */
static bool may_replace(const struct join *join, const struct note *last)
{
    const struct query *query = join->query;
    struct cow_entry *again =
        cow_map_put(&query->writer->refused_again, port_ref_key(query->requester));

    if (names_group(last, join->mgid))
        again->value = (uint64_t)query->now_at_ms;
    else if (query->now_at_ms - (int64_t)again->value < NOTE_INTERVAL_MS)
        return false;
    return query->now_at_ms - last->noted_at_ms >= NOTE_INTERVAL_MS;
}

PRINTF_LIKE(3, 4)
static enum sa_status refuse(const struct join *join, enum sa_status status, const char *format,
                             ...)
{
    const struct query *query = join->query;
    const struct note *last = subnet_find_note(query->subnet, NOTE_JOIN_REFUSED, query->requester);
    struct label port = port_label(query->subnet, join->asked.port);
    struct mgid_text group = mcast_mgid_text(join->mgid);
    char reason[160];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(reason, sizeof(reason), format, arguments);
    va_end(arguments);
    log_warn("port %s cannot join multicast group %s: %s", port.text, group.text, reason);
    if (!query->frozen && (!last || may_replace(join, last)) &&
        subnet_note(query->writer->subnet, NOTE_JOIN_REFUSED, query->requester, query->now_at_ms,
                    "%s: %s", group.text, reason))
        writer_explain(query->writer, "join refused: %s to %s", port.text, group.text);
    return status;
}

static void forget_refusal(const struct join *join)
{
    const struct query *query = join->query;
    const struct note *last = subnet_find_note(query->subnet, NOTE_JOIN_REFUSED, query->requester);

    if (last && names_group(last, join->mgid))
        subnet_clear_note(query->writer->subnet, NOTE_JOIN_REFUSED, query->requester);
}

static void find_membership(struct join *join, const uint8_t *mgid)
{
    join->group = cow_map_get(join->query->subnet->groups, mcast_key(mgid));
    join->held = join->group ? mcast_find_member(join->group, join->asked.guid) : NULL;
    if (join->held && !join->held->join_state)
        join->held = NULL;
}

static enum sa_status parse(struct query *query, struct join *join)
{
    const uint8_t *gid = query->record + MEMBER_PORT_GID_AT;

    *join = (struct join){.query = query, .mgid = query->record};
    if (!query_has(query, TO_JOIN))
        return SA_INSUFFICIENT_COMPONENTS;
    if (!sa_prefix_is_ours(query->subnet, gid))
        return SA_INVALID_GID;
    join->asked.guid = ib_get(gid, GID_GUID);
    join->asked.port = sa_port_at_gid(query->subnet, gid);
    join->asked.join_state = (uint8_t)ib_get(query->record, MEMBER_JOIN_STATE);
    join->asked.proxy = !port_ref_equal(join->asked.port, query->requester);
    find_membership(join, join->mgid);
    return join->asked.port.node && join->asked.join_state ? SA_OK : SA_INVALID;
}

/* A port's own membership is its alone to change; one by proxy is the partition's. */
static bool may_change(const struct join *join, uint16_t pkey)
{
    return !join->asked.proxy ||
           ((!join->held || join->held->proxy) && query_holds_pkey(join->query, pkey) &&
            query_sees_port(join->query, join->asked.port));
}

static double gbps(unsigned rate_code)
{
    return ib_rate_mbps(rate_code) / 1000.0;
}

static const char *selector_words(struct demand demand)
{
    static const char *const words[] = {"more than", "less than", "exactly", "at best"};

    return words[demand.selector];
}

static enum sa_status check_fields(const struct join *join, const struct mcast_group *group,
                                   const char *whose)
{
    const struct query *query = join->query;
    const struct {
        uint64_t component;
        ib_field field;
        const char *name;
        uint64_t value, ignored_bits;
    } fields[] = {
        {UMAD_SA_MCM_COMP_MASK_QKEY, MEMBER_QKEY, "Q_Key", group->qkey, 0},
        {UMAD_SA_MCM_COMP_MASK_PKEY, MEMBER_PKEY, "P_Key", group->pkey, IB_PKEY_FULL},
        {UMAD_SA_MCM_COMP_MASK_SL, MEMBER_SL, "SL", group->sl, 0},
        {UMAD_SA_MCM_COMP_MASK_TCLASS, MEMBER_TRAFFIC_CLASS, "TClass", group->traffic_class, 0},
        {UMAD_SA_MCM_COMP_MASK_FLOW_LABEL, MEMBER_FLOW_LABEL, "FlowLabel", group->flow_label, 0},
        {UMAD_SA_MCM_COMP_MASK_HOP_LIMIT, MEMBER_HOP_LIMIT, "HopLimit", group->hop_limit, 0},
    };

    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        uint64_t asked = ib_get(query->record, fields[i].field);

        if (query_has(query, fields[i].component) &&
            (asked ^ fields[i].value) & ~fields[i].ignored_bits)
            return refuse(join, SA_INVALID, "it asks for %s 0x%" PRIx64 ", %s has 0x%" PRIx64,
                          fields[i].name, asked, whose, fields[i].value);
    }
    return SA_OK;
}

static enum sa_status check_demands(const struct join *join, const struct mcast_group *group,
                                    const char *whose)
{
    struct demand mtu = query_demand(join->query, MEMBER_MTU_COMPONENT, MEMBER_MTU_AT);
    struct demand rate = query_demand(join->query, MEMBER_RATE_COMPONENT, MEMBER_RATE_AT);

    if (!demand_is_met(MEASURE_MTU, mtu, group->mtu))
        return refuse(join, SA_INVALID, "it asks for an MTU of %s %u, %s has %u",
                      selector_words(mtu), ib_mtu_bytes(mtu.code), whose, ib_mtu_bytes(group->mtu));
    if (!demand_is_met(MEASURE_RATE, rate, group->rate))
        return refuse(join, SA_INVALID, "it asks for %s %g Gb/s, %s has %g", selector_words(rate),
                      gbps(rate.code), whose, gbps(group->rate));
    return SA_OK;
}

struct port_limits {
    unsigned mtu, rate; /* Codes. */
};

static struct port_limits limits_of(const struct subnet *subnet, struct port_ref ref)
{
    const struct node *node = subnet_node(subnet, ref.node);
    const struct port *port = &node->ports[ref.port];
    unsigned mtu = port_mtu(port);

    if (port->cable.live)
        mtu = MIN(mtu, port_mtu(subnet_port(subnet, port->cable.peer)));
    return (struct port_limits){ib_mtu_bytes(mtu) ? mtu : 1,
                                ib_rate_code(node_link_rate(node, ref.port).mbps)};
}

static enum sa_status check_port(const struct join *join, const struct mcast_group *group)
{
    const struct query *query = join->query;
    struct port_limits port = limits_of(query->subnet, join->asked.port);

    if (port_membership(subnet_port(query->subnet, join->asked.port), group->pkey) == MEMBER_NONE)
        return refuse(join, SA_INVALID, "port is not in partition 0x%04x",
                      group->pkey & IB_PKEY_BASE);
    if (port.mtu < group->mtu)
        return refuse(join, SA_INVALID, "port has an MTU of %u, group needs %u",
                      ib_mtu_bytes(port.mtu), ib_mtu_bytes(group->mtu));
    if (ib_rate_mbps(port.rate) < ib_rate_mbps(group->rate))
        return refuse(join, SA_INVALID, "port runs at %g Gb/s, group needs %g", gbps(port.rate),
                      gbps(group->rate));
    return SA_OK;
}

/* Joins by proxy share one more allowance, or a host could spend every other port's. */
static bool has_room(const struct join *join)
{
    const struct query *query = join->query;
    const struct mcast *mcast = query->writer->mcast;
    unsigned limit = query->config->options.max_groups_per_port;

    if (join->group && mcast_find_member(join->group, join->asked.guid))
        return true;
    return writer_has_room(query, join->asked.port, mcast_memberships(mcast, join->asked.port),
                           limit, "max_groups_per_port") &&
           (!join->asked.proxy ||
            writer_has_room(query, query->requester, mcast_proxy_memberships(mcast), limit,
                            "max_groups_per_port for the subnet's joins by proxy"));
}

static enum sa_status follow_broadcast_group(const struct join *join, struct mcast_group *model)
{
    const struct mcast_group *broadcast =
        mcast_broadcast_group(join->query->subnet->groups, join->mgid, model->pkey);

    if ((ib_get(join->mgid, MGID_PKEY) ^ model->pkey) & IB_PKEY_BASE)
        return refuse(join, SA_INVALID, "it asks for P_Key 0x%04x, the MGID holds 0x%04" PRIx64,
                      model->pkey, ib_get(join->mgid, MGID_PKEY));
    if (!broadcast)
        return refuse(join, SA_INVALID, "partition 0x%04x has no broadcast group; give it `ipoib`",
                      model->pkey & IB_PKEY_BASE);
    model->mtu = broadcast->mtu;
    model->rate = broadcast->rate;
    if (!query_has(join->query, UMAD_SA_MCM_COMP_MASK_HOP_LIMIT))
        model->hop_limit = broadcast->hop_limit;
    enum sa_status status = check_fields(join, broadcast, "the broadcast group");

    return status ? status : check_demands(join, broadcast, "the broadcast group");
}

static enum sa_status fit_to_port(const struct join *join, struct mcast_group *model)
{
    struct port_limits port = limits_of(join->query->subnet, join->asked.port);
    struct demand mtu = query_demand(join->query, MEMBER_MTU_COMPONENT, MEMBER_MTU_AT);
    struct demand rate = query_demand(join->query, MEMBER_RATE_COMPONENT, MEMBER_RATE_AT);

    if (!demand_is_valid(MEASURE_MTU, mtu) || !demand_is_valid(MEASURE_RATE, rate))
        return SA_INVALID;
    int mtu_code = demand_fit(MEASURE_MTU, mtu, port.mtu);
    int rate_code = demand_fit(MEASURE_RATE, rate, port.rate);

    if (mtu_code < 0)
        return refuse(join, SA_INVALID, "port has an MTU of %u, and asks for %s %u",
                      ib_mtu_bytes(port.mtu), selector_words(mtu), ib_mtu_bytes(mtu.code));
    if (rate_code < 0)
        return refuse(join, SA_INVALID, "port runs at %g Gb/s, and asks for %s %g", gbps(port.rate),
                      selector_words(rate), gbps(rate.code));
    model->mtu = (uint8_t)mtu_code;
    model->rate = (uint8_t)options_cap_rate(&join->query->config->options, rate_code);
    if (!demand_is_met(MEASURE_RATE, rate, model->rate))
        return refuse(join, SA_INVALID, "it asks for %s %g Gb/s, and max_rate_enum allows %g",
                      selector_words(rate), gbps(rate.code), gbps(model->rate));
    return SA_OK;
}

/* Linux repeats a request every 300 ms under one TID, and a repeat must find the same group. */
static void invent_mgid(const struct join *join, struct mcast_group *model)
{
    const struct query *query = join->query;
    const struct mcast_group *taken;
    uint8_t *mgid = model->mgid;
    uint64_t number = hash_bytes(join->asked.guid, &query->request->packet.mad_hdr.tid, 8);

    mgid[0] = 0xff;
    mgid[1] =
        0x10 | (query_has(query, UMAD_SA_MCM_COMP_MASK_SCOPE) ? ib_get(query->record, MEMBER_SCOPE)
                                                              : UMAD_SA_MCM_ADDR_SCOPE_LINK_LOCAL);
    ib_put(mgid, MGID_SIGNATURE, SIGNATURE_SA);
    ib_put(mgid, IB_FIELD(32, 64), query->subnet->prefix);
    do {
        ib_put(mgid, IB_FIELD(96, 32), number++);
        taken = cow_map_get(query->subnet->groups, mcast_key(mgid));
    } while (taken &&
             !(mcast_same_settings(taken, model) && mcast_find_member(taken, join->asked.guid)));
}

/* The link-local MGIDs with the SA's signature are the SA's to give out. IP groups may carry IPv6's
 * flags, as OpenSM allows too. */
static bool may_be_chosen(const uint8_t *mgid)
{
    return mgid[0] == 0xff && (mcast_is_ip_group(mgid) || !ib_get(mgid, MGID_RESERVED_FLAGS)) &&
           (ib_get(mgid, MGID_SIGNATURE) != SIGNATURE_SA ||
            ib_get(mgid, MGID_SCOPE) != UMAD_SA_MCM_ADDR_SCOPE_LINK_LOCAL);
}

static enum sa_status describe_new_group(const struct join *join, struct mcast_group *model)
{
    static const uint8_t unnamed[IB_GID_SIZE];
    const struct query *query = join->query;
    const uint8_t *record = query->record;
    bool is_named = memcmp(join->mgid, unnamed, sizeof(unnamed)) != 0;

    if (is_named && !may_be_chosen(join->mgid))
        return SA_INVALID;
    memcpy(model->mgid, join->mgid, IB_GID_SIZE);
    model->pkey = (uint16_t)ib_get(record, MEMBER_PKEY);
    model->qkey = (uint32_t)ib_get(record, MEMBER_QKEY);
    model->flow_label = (uint32_t)ib_get(record, MEMBER_FLOW_LABEL);
    model->sl = (uint8_t)ib_get(record, MEMBER_SL);
    model->traffic_class = (uint8_t)ib_get(record, MEMBER_TRAFFIC_CLASS);
    model->packet_life = umad_sa_get_rate_mtu_or_life(record[MEMBER_LIFE_AT]);
    if (query_has(query, UMAD_SA_MCM_COMP_MASK_HOP_LIMIT))
        model->hop_limit = (uint8_t)ib_get(record, MEMBER_HOP_LIMIT);
    enum sa_status status =
        mcast_is_ip_group(model->mgid) && query->config->options.ipoib_mcgroup_creation_validation
            ? follow_broadcast_group(join, model)
            : fit_to_port(join, model);

    if (!is_named)
        invent_mgid(join, model);
    model->scope = (uint8_t)ib_get(model->mgid, MGID_SCOPE);
    return status;
}

static enum sa_status create_group(struct join *join)
{
    struct query *query = join->query;
    struct cow_key key = mcast_key(join->mgid);
    struct cow_key broadcast =
        mcast_broadcast_key(join->mgid, (uint16_t)ib_get(join->mgid, MGID_PKEY));
    struct mcast_group model = {0};
    enum sa_status status;

    if (!query_has(query, TO_CREATE) && memcmp(&key, &broadcast, sizeof(key)) == 0)
        return refuse(join, SA_INSUFFICIENT_COMPONENTS,
                      "there is no such broadcast group; give its partition `ipoib`");
    if (!(join->asked.join_state & MCAST_FULL_STATES))
        return SA_INVALID;
    if (!query_has(query, TO_CREATE))
        return SA_INSUFFICIENT_COMPONENTS;
    if (!may_change(join, (uint16_t)ib_get(query->record, MEMBER_PKEY)))
        return SA_INVALID;
    if ((status = describe_new_group(join, &model)) || (status = check_port(join, &model)))
        return status;
    if (query->frozen || !has_room(join))
        return SA_NO_RESOURCES;
    if (mcast_create(query->writer->mcast, &model) != 0)
        return refuse(join, SA_NO_RESOURCES,
                      "other partitions hold every MLID; raise mlid_reserve");
    find_membership(join, model.mgid);
    return SA_OK;
}

static enum sa_status check_join(const struct join *join)
{
    enum sa_status status;

    if (!may_change(join, join->group->pkey))
        return SA_INVALID;
    if ((status = check_port(join, join->group)) ||
        (status = check_demands(join, join->group, "group")))
        return status;
    /* As in OpenSM, the option waives this check and no other. */
    if (join->query->config->options.mcgroup_join_validation &&
        (status = check_fields(join, join->group, "group")))
        return status;
    return has_room(join) ? SA_OK : SA_NO_RESOURCES;
}

/* Replies first, since the edit may end the group. */
static enum sa_status reply_and_apply(const struct join *join, struct mcast_member member,
                                      const char *verb)
{
    struct query *query = join->query;
    struct mcast_member shown = member;
    uint8_t record[MEMBER_RECORD_SIZE];

    /* Linux takes each bit of the reply as held, and would never ask for it again. */
    shown.join_state &= ~member.provisional;
    member_record(record, query->subnet, join->group, &shown);
    memcpy(record + MEMBER_PORT_GID_AT, query->record + MEMBER_PORT_GID_AT, IB_GID_SIZE);
    query_add(query, record);
    if (join->held && join->held->join_state == member.join_state &&
        join->held->proxy == member.proxy) {
        /* A renewal is no new promise, so it needs no disk. */
        if (join->held->provisional != member.provisional && query->subnet == query->writer->subnet)
            mcast_put_member(query->writer->mcast, mcast_key(record), member);
        return SA_OK;
    }
    if (query->frozen)
        return SA_NO_RESOURCES;
    writer_explain(query->writer, "%s %s %s", port_label(query->subnet, member.port).text, verb,
                   mcast_mgid_text(record).text);
    forget_refusal(join);
    mcast_put_member(query->writer->mcast, mcast_key(record), member);
    return SA_OK;
}

enum sa_status member_join(struct query *query)
{
    struct join join;
    enum sa_status status = parse(query, &join);

    if (query->config->options.disable_multicast)
        return SA_DENIED;
    bool exists = join.group && !mcast_only_lingers(join.group);

    if (status || (status = exists ? check_join(&join) : create_group(&join)))
        return status;
    struct mcast_member member = join.asked;

    if (join.held) {
        member.provisional = join.held->provisional & ~member.join_state;
        member.lapses_at_ms = join.held->lapses_at_ms;
        member.join_state |= join.held->join_state;
    }
    if (join.held && !(member.join_state & MCAST_FULL_STATES))
        member.linger_until_at_ms = join.held->linger_until_at_ms;
    return reply_and_apply(&join, member, "joins");
}

/* A host acts on the Set at once, even if its reply is lost. */
static bool is_reregistering(const struct port *port, int64_t now_at_ms)
{
    return port->reregister ||
           (port->reregistered_at_ms && now_at_ms - port->reregistered_at_ms < REREGISTER_MS);
}

enum sa_status member_leave(struct query *query)
{
    struct join join;
    enum sa_status status = parse(query, &join);

    if (status)
        return status;
    if (!join.held || join.asked.join_state & ~join.held->join_state ||
        !may_change(&join, join.group->pkey))
        return SA_INVALID;
    struct mcast_member member = *join.held;

    member.join_state &= ~join.asked.join_state;
    member.provisional &= member.join_state;
    if (is_reregistering(subnet_port(query->subnet, member.port), query->now_at_ms) &&
        !(member.join_state & MCAST_FULL_STATES))
        member.linger_until_at_ms = whole_second_at_ms(query->now_at_ms + REREGISTER_MS);
    return reply_and_apply(&join, member, "leaves");
}
