/* Subscriptions: InformInfo and InformInfoRecord. */
#include "inform.h"
#include "writer.h"

#include <string.h>

enum {
    INFORM_STRIDE = 40,
    INFORM_RECORD_SIZE = 64,
    RECORD_NUMBER = IB_FIELD(128, 16),
    RECORD_INFO_AT = 24,
};

/* Whether two InformInfos ask for the same events, to the same queue pair. */
static bool same_events(const uint8_t *a, const uint8_t *b)
{
    static const ib_field fields[] = {GID_PREFIX,        GID_GUID,    INFORM_FIRST_LID,
                                      INFORM_LAST_LID,   INFORM_TYPE, INFORM_TRAP,
                                      INFORM_IS_GENERIC, INFORM_QPN,  INFORM_PRODUCER};

    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (ib_get(a, fields[i]) != ib_get(b, fields[i]))
            return false;
    return true;
}

static bool same_address(const struct ib_address *a, const struct ib_address *b)
{
    return a->lid == b->lid && a->sl == b->sl && a->has_grh == b->has_grh &&
           (!a->has_grh || memcmp(a->gid, b->gid, sizeof(a->gid)) == 0);
}

uint16_t sa_pkey_at(const struct port *port, unsigned index)
{
    for (size_t i = 0; port && port->pkeys && i < port->pkeys->n; i++) {
        const struct pkey_claim *claim = &port->pkeys->items[i];

        if ((claim->membership != MEMBER_NONE && claim->index == (int32_t)index) ||
            (claim->membership == MEMBER_BOTH && claim->both_index == (int32_t)index))
            return claim->key;
    }
    return IB_PKEY_DEFAULT;
}

static struct ib_address address_to_keep(const struct sa_request *request)
{
    struct ib_address address = request->address;

    address.pkey_index = address.path_bits = address.gid_index = 0;
    return address;
}

struct ib_address subscription_address(const struct subscription *subscription,
                                       const struct port *own)
{
    struct ib_address address = subscription->address;
    uint16_t pkey = subscription->pkey;

    /* Any of a port's keys reaches its QP1, so the default one is worth a try. */
    if (!own || port_membership(own, pkey) == MEMBER_NONE)
        pkey = IB_PKEY_DEFAULT;
    for (size_t i = 0; own && own->pkeys && i < own->pkeys->n; i++)
        if (own->pkeys->items[i].key == pkey && own->pkeys->items[i].index != PKEY_NO_INDEX)
            address.pkey_index = (uint16_t)own->pkeys->items[i].index;
    return address;
}

static const struct cow_entry *find_subscription(const struct query *query, const uint8_t *info)
{
    const struct holdings *own =
        holdings_of(query->writer->subscriptions_by_port, query->requester);

    for (size_t i = 0; i < own->n; i++) {
        const struct cow_entry *entry = cow_map_find(query->subnet->subscriptions, own->keys[i]);
        const struct subscription *subscription = entry ? entry->object : NULL;

        if (subscription && same_events(subscription->inform_info, info))
            return entry;
    }
    return NULL;
}

static struct cow_key unused_key(const struct query *query)
{
    struct cow_key key = {port_ref_pack(query->requester), 0};

    while (cow_map_find(query->subnet->subscriptions, key))
        key.low++;
    return key;
}

static enum sa_status subscribe(struct query *query, const uint8_t *info)
{
    struct sa_writer *writer = query->writer;
    const struct cow_entry *entry = find_subscription(query, info);
    const struct subscription *old = entry ? entry->object : NULL;
    struct ib_address address = address_to_keep(query->request);

    if (old && same_address(&old->address, &address) && old->pkey == query->request->pkey &&
        memcmp(old->inform_info, info, INFORM_INFO_SIZE) == 0)
        return SA_OK;
    if (query->frozen ||
        (!old && !writer_has_room(query, query->requester,
                                  holdings_of(writer->subscriptions_by_port, query->requester)->n,
                                  query->config->options.max_subscriptions_per_port,
                                  "max_subscriptions_per_port")))
        return SA_NO_RESOURCES;
    struct cow_key key = entry ? entry->key : unused_key(query);
    struct subscription *subscription = cow_new(sizeof(*subscription), NULL);

    subscription->port = query->requester;
    subscription->address = address;
    subscription->pkey = query->request->pkey;
    memcpy(subscription->inform_info, info, INFORM_INFO_SIZE);
    if (!old)
        holdings_add(&writer->subscriptions_by_port, query->requester, key);
    cow_replace(&cow_map_put(&writer->subnet->subscriptions, key)->object, subscription);
    writer_explain(writer, "%s subscribes to trap %u",
                   port_label(query->subnet, query->requester).text,
                   (unsigned)ib_get(info, INFORM_TRAP));
    return SA_OK;
}

void subscription_remove(struct sa_writer *writer, struct port_ref port, struct cow_key key)
{
    holdings_remove(&writer->subscriptions_by_port, port, key);
    cow_map_remove(&writer->subnet->subscriptions, key);
}

static enum sa_status unsubscribe(struct query *query, const uint8_t *info)
{
    const struct cow_entry *entry = find_subscription(query, info);

    if (!entry)
        return SA_INVALID;
    if (query->frozen)
        return SA_NO_RESOURCES;
    subscription_remove(query->writer, query->requester, entry->key);
    writer_explain(query->writer, "%s unsubscribes from trap %u",
                   port_label(query->subnet, query->requester).text,
                   (unsigned)ib_get(info, INFORM_TRAP));
    return SA_OK;
}

static enum sa_status set_inform_info(struct query *query)
{
    uint64_t wanted = ib_get(query->record, INFORM_SUBSCRIBE);
    uint64_t is_generic = ib_get(query->record, INFORM_IS_GENERIC);
    uint8_t info[INFORM_STRIDE] = {0};

    if (wanted > 1 || is_generic > 1 ||
        (is_generic && trap_is_secret(ib_get(query->record, INFORM_TRAP)) && !query->trusted))
        return SA_INVALID;
    memcpy(info, query->record, INFORM_INFO_SIZE);
    query_add(query, info);
    if (!wanted)
        return unsubscribe(query, info);
    /* Reports go where the Set came from, whatever its QPN field says. */
    ib_put(info, INFORM_QPN, query->request->address.qpn);
    return subscribe(query, info);
}

const struct record_type inform_info_type = {
    .attribute = UMAD_ATTR_INFORM_INFO,
    .size = INFORM_STRIDE,
    .set = set_inform_info,
};

static enum sa_status get_subscriptions(struct query *query)
{
    struct port_ref named = sa_port_at_gid(query->subnet, query->record);

    for_each_entry (entry, query->subnet->subscriptions) {
        const struct subscription *subscription = entry->object;
        uint8_t record[INFORM_RECORD_SIZE] = {0};

        if (!query_spend(query, 1))
            break;
        if ((query_has(query, COMPONENT(0)) && !port_ref_equal(named, subscription->port)) ||
            !query_sees_port(query, subscription->port))
            continue;
        sa_put_gid(record, query->subnet, subnet_port(query->subnet, subscription->port)->guid);
        ib_put(record, RECORD_NUMBER, entry->key.low);
        memcpy(record + RECORD_INFO_AT, subscription->inform_info, INFORM_INFO_SIZE);
        if (!query->trusted)
            ib_put(record + RECORD_INFO_AT, INFORM_QPN, 0);
        query_offer(query, record);
    }
    return SA_OK;
}

const struct record_type inform_record_type = {
    .attribute = UMAD_SA_ATTR_INFORM_INFO_REC,
    .size = INFORM_RECORD_SIZE,
    .widths = (const uint16_t[]){128, 16, 48, 128, 16, 16, 16, 8, 8, 16, 16, 24, 3, 5, 8, 24, 0},
    .unmatched = COMPONENT(0) | COMPONENT(2) | COMPONENT(6) | COMPONENT(12) | COMPONENT(14),
    .get = get_subscriptions,
};

void subscriptions_index(struct sa_writer *writer)
{
    cow_replace(&writer->subscriptions_by_port, NULL);
    for_each_entry (entry, writer->subnet->subscriptions) {
        const struct subscription *subscription = entry->object;

        holdings_add(&writer->subscriptions_by_port, subscription->port, entry->key);
    }
}

void subscriptions_drop_port(struct sa_writer *writer, struct port_ref port)
{
    const struct holdings *held;

    while ((held = holdings_of(writer->subscriptions_by_port, port))->n)
        subscription_remove(writer, port, held->keys[held->n - 1]);
}
