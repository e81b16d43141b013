/* PathRecord. */
#include "path.h"
#include "view.h"

#include "sqlsm/mgr/mcast.h"

#include <assert.h>
#include <string.h>

enum { WORK_PER_PATH = 16, MAX_PAIRS = SA_MAX_REPLY_SIZE / PATH_SIZE };

struct path_end {
    const struct end_port *port;
    const uint8_t *gid; /* As it was asked for, which may be an alias; else NULL. */
    unsigned first_lid, n_lids;
};

struct path_ends {
    ARRAY(struct path_end) all;
    struct path_end only;
    const struct path_end *items;
    size_t n;
};

/* What the paths between two ports have in common. */
struct path_terms {
    struct query *query;
    struct demand mtu, rate, life;
    const struct path_end *source, *destination;
    const struct qos_level *level;
    uint16_t pkey;
    unsigned sl;
    bool route_missing;
};

static uint64_t asked(const struct query *query, uint64_t components, ib_field field)
{
    return query_has(query, components) ? ib_get(query->record, field) : 0;
}

static bool asked_otherwise(const struct query *query, uint64_t component, ib_field field,
                            uint64_t value)
{
    return query_has(query, component) && ib_get(query->record, field) != value;
}

static struct path_end end_at(const struct end_port *port)
{
    return (struct path_end){port, NULL, port->lid, 1u << port->lmc};
}

/* The default partition usually settles it, without a look at the subnet. */
static bool is_visible(const struct query *query, const struct end_port *port)
{
    const struct end_port *own = view_port_at_lid(query->view, query->request->address.lid);

    return own == port ||
           (own && memberships_match(own->default_membership, port->default_membership)) ||
           query_sees_port(query, port->ref);
}

static void find_all_ends(struct query *query, struct path_ends *ends)
{
    const struct end_port *port = NULL;

    while (query_spend(query, 1) && (port = view_next_port(query->view, port)))
        if (is_visible(query, port))
            array_push(&ends->all, end_at(port));
    ends->items = ends->all.items;
    ends->n = ends->all.n;
}

static void find_ends(struct query *query, uint64_t has_gid, const uint8_t *gid, uint64_t has_lid,
                      ib_field lid_field, struct path_ends *ends)
{
    bool by_gid = query_has(query, has_gid), by_lid = query_has(query, has_lid);
    unsigned lid = (unsigned)ib_get(query->record, lid_field);

    if (!by_gid && !by_lid) {
        find_all_ends(query, ends);
        return;
    }
    const struct end_port *port =
        by_gid ? view_port_at_gid(query->view, gid) : view_port_at_lid(query->view, lid);

    if (!port || !is_visible(query, port))
        return;
    ends->only = end_at(port);
    if (by_lid && lid - ends->only.first_lid >= ends->only.n_lids)
        return;
    if (by_lid) {
        ends->only.first_lid = lid;
        ends->only.n_lids = 1;
    }
    ends->only.gid = by_gid ? gid : NULL;
    ends->items = &ends->only;
    ends->n = 1;
}

static struct qos_port qos_port_of(const struct query *query, const struct path_end *end,
                                   char description[IB_SMP_DATA_SIZE + 1])
{
    const struct node *node = subnet_node(query->subnet, end->port->ref.node);

    assert(node);
    memcpy(description, node->description, IB_SMP_DATA_SIZE);
    description[IB_SMP_DATA_SIZE] = '\0';
    return (struct qos_port){
        {end->port->guid, node->type, port_ref_equal(end->port->ref, query->view->self)},
        description,
        end->port->ref.port,
    };
}

static const struct qos_level *find_level(const struct path_terms *terms)
{
    const struct query *query = terms->query;
    char descriptions[2][IB_SMP_DATA_SIZE + 1];

    if (!query->config->qos_policy)
        return NULL;
    return qos_policy_level(
        query->config->qos_policy,
        &(struct qos_query){
            .source = qos_port_of(query, terms->source, descriptions[0]),
            .destination = qos_port_of(query, terms->destination, descriptions[1]),
            .has_pkey = query_has(query, HAS_PKEY),
            .has_service_id = query_has(query, HAS_SERVICE_ID),
            .has_qos_class = query_has(query, HAS_QOS_CLASS),
            .pkey = (uint16_t)asked(query, HAS_PKEY, PATH_PKEY),
            .qos_class = (uint16_t)asked(query, HAS_QOS_CLASS, PATH_QOS_CLASS),
            .service_id = asked(query, HAS_SERVICE_ID, PATH_SERVICE_ID),
        });
}

/* A port can always reach itself, even as a limited member. */
static bool key_serves(const struct path_terms *terms, uint16_t pkey)
{
    const struct end_port *source = terms->source->port, *destination = terms->destination->port;
    bool matches = memberships_match(
        end_port_membership(source, pkey),
        source == destination ? MEMBER_FULL : end_port_membership(destination, pkey));

    return matches && qos_level_allows_pkey(terms->level, pkey);
}

/* The highest key that serves, so the default one first; 0 if there is none. */
static uint16_t choose_pkey(const struct path_terms *terms)
{
    const struct pkey_claims *claims = terms->source->port->pkeys;

    if (query_has(terms->query, HAS_PKEY)) {
        uint16_t pkey = (uint16_t)ib_get(terms->query->record, PATH_PKEY);

        return key_serves(terms, pkey) ? pkey : 0;
    }
    for (size_t i = claims ? claims->n : 0; i-- > 0;)
        if (key_serves(terms, claims->items[i].key))
            return claims->items[i].key |
                   (claims->items[i].membership == MEMBER_LIMITED ? 0 : IB_PKEY_FULL);
    return 0;
}

static bool settle_terms(struct path_terms *terms)
{
    const struct query *query = terms->query;

    terms->level = find_level(terms);
    terms->pkey = choose_pkey(terms);
    if (terms->level && terms->level->has_sl) {
        terms->sl = terms->level->sl;
    } else if (query_has(query, HAS_SL)) {
        terms->sl = (unsigned)ib_get(query->record, PATH_SL);
    } else {
        const struct partition *partition =
            cow_map_get(query->subnet->partitions, (struct cow_key){0, terms->pkey & IB_PKEY_BASE});

        terms->sl = partition ? partition->sl : 0;
    }
    return terms->pkey && !asked_otherwise(query, HAS_SL, PATH_SL, terms->sl);
}

/* Clients hand the code to their driver, which may be older than the rate. */
static unsigned rate_known_to(const struct path_end *end, unsigned rate)
{
    static const struct {
        unsigned mbps, any_capability, instead_mbps;
    } newer[] = {
        {1600000, IB_CAP2_XDR, 1200000},
        {1200000, IB_CAP2_NDR | IB_CAP2_XDR, 600000},
        {800000, IB_CAP2_NDR | IB_CAP2_XDR, 600000},
        {600000, IB_CAP2_HDR | IB_CAP2_NDR | IB_CAP2_XDR, 300000},
        {400000, IB_CAP2_HDR | IB_CAP2_NDR | IB_CAP2_XDR, 300000},
        {50000, IB_CAP2_WIDTH_2X | IB_CAP2_HDR, 40000},
        {28000, IB_CAP2_WIDTH_2X, 25000},
    };
    unsigned mbps = ib_rate_mbps(rate);

    for (size_t i = 0; i < COUNT_OF(newer); i++) {
        if (mbps == newer[i].mbps && !(end->port->cap_mask2 & newer[i].any_capability)) {
            mbps = newer[i].instead_mbps;
            rate = ib_rate_code(mbps);
        }
    }
    return rate;
}

/* Puts in the MTU, rate and lifetime, unless the request's demands cannot be met. */
static bool put_measures(const struct path_terms *terms, struct route route, uint8_t *record)
{
    const struct qos_level *level = terms->level;
    unsigned best_life = terms->query->config->options.subnet_timeout;

    if (level && level->has_mtu)
        route.mtu = MIN(route.mtu, level->mtu);
    if (level && level->has_rate)
        route.mbps = MIN(route.mbps, ib_rate_mbps(level->rate));
    if (level && level->has_packet_life)
        best_life = level->packet_life;
    if (terms->source->port == terms->destination->port)
        best_life = 0;
    int mtu = demand_fit(MEASURE_MTU, terms->mtu, route.mtu);
    int rate = demand_fit(MEASURE_RATE, terms->rate, ib_rate_code(route.mbps));
    int life = demand_fit(MEASURE_LIFE, terms->life, best_life);

    /* Only "less than" lowers a rate. */
    if (terms->rate.selector == UMAD_SA_SELECTOR_EXACTLY)
        rate = (int)ib_rate_code(route.mbps);
    if (mtu < 0 || rate < 0 || life < 0)
        return false;
    rate = (int)options_cap_rate(&terms->query->config->options, rate);
    rate = (int)rate_known_to(terms->source, rate_known_to(terms->destination, rate));
    record[PATH_MTU_AT] = demand_exactly(mtu);
    record[PATH_RATE_AT] = demand_exactly(rate);
    record[PATH_LIFE_AT] = demand_exactly(life);
    return demand_is_met(MEASURE_RATE, terms->rate, rate);
}

static void put_end(const struct query *query, const struct path_end *end, uint8_t *gid)
{
    sa_put_gid(gid, query->subnet, end->gid ? ib_get(end->gid, GID_GUID) : end->port->guid);
}

/* Returns false if there is no route that the request can use. */
static bool find_route(struct path_terms *terms, unsigned slid, unsigned dlid, struct route *there,
                       bool *reversible)
{
    const struct query *query = terms->query;
    struct port_ref source = terms->source->port->ref, destination = terms->destination->port->ref;
    struct route back;

    *reversible = true;
    if (!port_ref_equal(source, destination) && view_clear_route(query->view, slid, dlid, there))
        return true;
    if (!view_follow_route(query->view, source, destination, dlid, there)) {
        terms->route_missing = true;
        return false;
    }
    bool routed_back = view_follow_route(query->view, destination, source, slid, &back);

    *reversible = routed_back && !(back.dropped_sls >> terms->sl & 1);
    if (asked(query, HAS_REVERSIBLE, PATH_REVERSIBLE)) {
        terms->route_missing |= !routed_back;
        if (!*reversible)
            return false;
        /* A connection has one MTU for both directions. */
        there->mtu = MIN(there->mtu, back.mtu);
    }
    return !(there->dropped_sls >> terms->sl & 1);
}

static bool add_path(struct path_terms *terms, unsigned slid, unsigned dlid, uint8_t preference)
{
    struct query *query = terms->query;
    uint8_t record[PATH_SIZE] = {0};
    struct route route;
    bool reversible;

    if (!query_spend(query, WORK_PER_PATH) || !find_route(terms, slid, dlid, &route, &reversible) ||
        !put_measures(terms, route, record))
        return false;
    put_end(query, terms->destination, record + PATH_DGID_AT);
    put_end(query, terms->source, record + PATH_SGID_AT);
    ib_put(record, PATH_DLID, dlid);
    ib_put(record, PATH_SLID, slid);
    ib_put(record, PATH_REVERSIBLE, reversible);
    ib_put(record, PATH_PKEY, terms->pkey);
    ib_put(record, PATH_SL, terms->sl);
    record[PATH_PREFERENCE_AT] = preference;
    query_add(query, record);
    return true;
}

/* First the paths that share no LID with each other, then the other combinations. */
static void add_paths(struct path_terms *terms)
{
    const struct query *query = terms->query;
    const struct path_end *source = terms->source, *destination = terms->destination;
    unsigned n_distinct = MIN(source->n_lids, destination->n_lids);
    unsigned wanted = query->is_table ? (unsigned)asked(query, HAS_COUNT, PATH_COUNT) : 1;

    if (wanted == 0)
        wanted = source->n_lids * destination->n_lids;
    for (unsigned i = 0; wanted && i < n_distinct; i++)
        wanted -= add_path(terms, source->first_lid + i, destination->first_lid + i, 0);
    for (unsigned s = 0; wanted && s < source->n_lids; s++)
        for (unsigned d = 0; wanted && d < destination->n_lids; d++)
            if (s != d)
                wanted -= add_path(terms, source->first_lid + s, destination->first_lid + d, 1);
}

static void add_group_path(const struct path_terms *terms, const struct mcast_group *group)
{
    struct query *query = terms->query;
    uint8_t record[PATH_SIZE] = {0};

    if (!query_holds_pkey(query, group->pkey) ||
        (terms->source && end_port_membership(terms->source->port, group->pkey) == MEMBER_NONE) ||
        (query_has(query, HAS_PKEY) &&
         (ib_get(query->record, PATH_PKEY) ^ group->pkey) & IB_PKEY_BASE) ||
        asked_otherwise(query, HAS_DLID, PATH_DLID, group->mlid) ||
        asked_otherwise(query, HAS_SL, PATH_SL, group->sl) ||
        asked_otherwise(query, HAS_FLOW_LABEL, PATH_FLOW_LABEL, group->flow_label) ||
        asked_otherwise(query, HAS_HOP_LIMIT, PATH_HOP_LIMIT, group->hop_limit) ||
        asked_otherwise(query, HAS_TRAFFIC_CLASS, PATH_TRAFFIC_CLASS, group->traffic_class) ||
        !demand_is_met(MEASURE_MTU, terms->mtu, group->mtu) ||
        !demand_is_met(MEASURE_RATE, terms->rate, group->rate))
        return;
    memcpy(record + PATH_DGID_AT, group->mgid, IB_GID_SIZE);
    if (terms->source) {
        put_end(query, terms->source, record + PATH_SGID_AT);
        ib_put(record, PATH_SLID, terms->source->first_lid);
    }
    ib_put(record, PATH_DLID, group->mlid);
    ib_put(record, PATH_FLOW_LABEL, group->flow_label);
    ib_put(record, PATH_HOP_LIMIT, group->hop_limit);
    ib_put(record, PATH_TRAFFIC_CLASS, group->traffic_class);
    ib_put(record, PATH_REVERSIBLE, asked(query, HAS_REVERSIBLE, PATH_REVERSIBLE));
    ib_put(record, PATH_COUNT, 1);
    ib_put(record, PATH_PKEY, group->pkey);
    ib_put(record, PATH_SL, group->sl);
    record[PATH_MTU_AT] = demand_exactly(group->mtu);
    record[PATH_RATE_AT] = demand_exactly(group->rate);
    record[PATH_LIFE_AT] = demand_exactly(group->packet_life);
    query_add(query, record);
}

static enum sa_status get_group_path(struct path_terms *terms)
{
    struct query *query = terms->query;
    const struct mcast_group *group =
        cow_map_get(query->subnet->groups, mcast_key(query->record + PATH_DGID_AT));
    bool has_source = query->mask & (HAS_SGID | HAS_SLID);
    struct path_ends sources = {0};

    if (has_source)
        find_ends(query, HAS_SGID, query->record + PATH_SGID_AT, HAS_SLID, PATH_SLID, &sources);
    terms->source = sources.items;
    if (group && !mcast_only_lingers(group) && has_source == (sources.n > 0))
        add_group_path(terms, group);
    terms->source = NULL;
    return SA_OK;
}

static enum sa_status add_all_pairs(struct path_terms terms, const struct path_ends *sources,
                                    const struct path_ends *destinations)
{
    struct query *query = terms.query;

    if (query->is_table && sources->n * destinations->n > MAX_PAIRS)
        return SA_NO_RESOURCES;
    for (size_t s = 0; s < sources->n; s++) {
        for (size_t d = 0; d < destinations->n && query_spend(query, 2); d++) {
            terms.source = &sources->items[s];
            terms.destination = &destinations->items[d];
            if (settle_terms(&terms))
                add_paths(&terms);
            /* Unlike other records, a path is picked from among several. */
            if (!query->is_table && query->n_records)
                return SA_OK;
        }
    }
    /* Two hosts that are up lack a route only while it is being repaired. Linux takes any status
     * as final, but asks again after silence. */
    if (terms.route_missing && !query->is_table && query->n_records == 0 &&
        sources->n * destinations->n == 1 && sources->items->port->ref.port &&
        destinations->items->port->ref.port)
        return SA_NO_REPLY;
    return SA_OK;
}

static enum sa_status get_paths(struct query *query)
{
    struct path_terms terms = {
        .query = query,
        .mtu = query_demand(query, MTU_COMPONENT, PATH_MTU_AT),
        .rate = query_demand(query, RATE_COMPONENT, PATH_RATE_AT),
        .life = query_demand(query, LIFE_COMPONENT, PATH_LIFE_AT),
    };
    struct path_ends sources = {0}, destinations = {0};

    if (query->mask & HAS_SERVICE_ID && !query_has(query, HAS_SERVICE_ID))
        return SA_INSUFFICIENT_COMPONENTS;
    if (!demand_is_valid(MEASURE_MTU, terms.mtu) || !demand_is_valid(MEASURE_RATE, terms.rate))
        return SA_INVALID;
    if (asked(query, HAS_RAW, PATH_RAW))
        return SA_OK;
    if (query_has(query, HAS_DGID) && query->record[PATH_DGID_AT] == 0xff)
        return get_group_path(&terms);
    find_ends(query, HAS_SGID, query->record + PATH_SGID_AT, HAS_SLID, PATH_SLID, &sources);
    find_ends(query, HAS_DGID, query->record + PATH_DGID_AT, HAS_DLID, PATH_DLID, &destinations);
    enum sa_status status = add_all_pairs(terms, &sources, &destinations);

    array_free(&sources.all);
    array_free(&destinations.all);
    return status;
}

const struct record_type path_record_type = {
    .attribute = UMAD_SA_ATTR_PATH_REC,
    .size = PATH_SIZE,
    .get = get_paths,
};
