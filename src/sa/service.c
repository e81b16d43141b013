/* ServiceRecord. A service belongs to the port that registered it. Its ServiceKey is kept apart
 * from the database, and so may be missing: after a restore on another host, for one. */
#include "writer.h"

#include <inttypes.h>
#include <string.h>

enum {
    SERVICE_ID = IB_FIELD(0, 64),
    SERVICE_GID_AT = 8,
    SERVICE_PKEY = IB_FIELD(192, 16),
    SERVICE_LEASE = IB_FIELD(224, 32),
    SERVICE_KEY_AT = 32,
    HAS_ID_AND_GID = COMPONENT(0) | COMPONENT(1),
    HAS_PKEY = COMPONENT(2),
    HAS_LEASE = COMPONENT(4),
    HAS_KEY = COMPONENT(5),
};
#define LEASE_FOREVER UINT32_MAX

static const uint8_t no_key[SERVICE_KEY_SIZE];

static struct cow_key key_of(const uint8_t *record)
{
    return (struct cow_key){ib_get(record, SERVICE_ID),
                            hash_bytes(ib_get(record, SERVICE_PKEY) & IB_PKEY_BASE,
                                       record + SERVICE_GID_AT, IB_GID_SIZE)};
}

static bool same_identity(const uint8_t *a, const uint8_t *b)
{
    return memcmp(a, b, SERVICE_GID_AT + IB_GID_SIZE) == 0 &&
           !((ib_get(a, SERVICE_PKEY) ^ ib_get(b, SERVICE_PKEY)) & IB_PKEY_BASE);
}

static bool has_expired(const struct service *service, int64_t now_at_ms)
{
    return service->expires_at_ms && service->expires_at_ms <= now_at_ms;
}

static const struct blob *service_key(const struct query *query, const struct service *service)
{
    return cow_map_get(query->subnet->service_keys, (struct cow_key){0, service->key_id});
}

static bool is_visible(const struct query *query, const struct service *service)
{
    uint16_t pkey = ib_get(service->record, SERVICE_PKEY) & IB_PKEY_BASE;

    return !has_expired(service, query->now_at_ms) &&
           (pkey ? query_holds_pkey(query, pkey) : query_sees_port(query, service->port));
}

static bool matches(const struct query *query, const struct service *service)
{
    const struct blob *key = query_has(query, HAS_KEY) ? service_key(query, service) : NULL;

    if (!is_visible(query, service) || !query_matches(query, service->record) ||
        (query_has(query, HAS_PKEY) &&
         (ib_get(query->record, SERVICE_PKEY) ^ ib_get(service->record, SERVICE_PKEY)) &
             IB_PKEY_BASE))
        return false;
    /* A missing key cannot be compared; the port that gave it is believed. */
    if (query_has(query, HAS_KEY) && service->has_service_key && !key)
        return port_ref_equal(service->port, query->requester);
    return !query_has(query, HAS_KEY) ||
           memcmp(query->record + SERVICE_KEY_AT, key ? key->bytes : no_key, SERVICE_KEY_SIZE) == 0;
}

static void add_service(struct query *query, const struct service *service)
{
    const struct blob *key = query->trusted ? service_key(query, service) : NULL;
    uint8_t record[SERVICE_RECORD_SIZE];

    memcpy(record, service->record, sizeof(record));
    if (service->expires_at_ms)
        ib_put(record, SERVICE_LEASE,
               whole_second_at_ms(service->expires_at_ms - query->now_at_ms) / 1000);
    if (key)
        memcpy(record + SERVICE_KEY_AT, key->bytes, SERVICE_KEY_SIZE);
    query_add(query, record);
}

static enum sa_status get_services(struct query *query)
{
    if (query_has(query, HAS_ID_AND_GID | HAS_PKEY)) {
        const struct service *service = cow_map_get(query->subnet->services, key_of(query->record));

        if (service && matches(query, service))
            add_service(query, service);
        return SA_OK;
    }
    for_each_entry (entry, query->subnet->services) {
        if (!query_spend(query, 2))
            break;
        if (matches(query, entry->object))
            add_service(query, entry->object);
    }
    return SA_OK;
}

static void index_service(struct sa_writer *writer, struct cow_key key,
                          const struct service *service)
{
    int64_t end_at_ms = whole_second_at_ms(service->expires_at_ms);

    holdings_add(&writer->services_by_port, service->port, key);
    if (end_at_ms && (!writer->next_lease_end_at_ms || end_at_ms < writer->next_lease_end_at_ms))
        writer->next_lease_end_at_ms = end_at_ms;
}

void service_remove(struct sa_writer *writer, struct cow_key key)
{
    const struct service *service = cow_map_get(writer->subnet->services, key);

    holdings_remove(&writer->services_by_port, service->port, key);
    if (service->key_id)
        cow_map_remove(&writer->subnet->service_keys, (struct cow_key){0, service->key_id});
    cow_map_remove(&writer->subnet->services, key);
}

/* Anyone who knows its key may change a service; without one, the ports that it concerns. */
static bool may_change(const struct query *query, const struct service *service)
{
    const struct blob *key = service_key(query, service);

    if (query->trusted || port_ref_equal(service->port, query->requester) ||
        has_expired(service, query->now_at_ms))
        return true;
    if (service->has_service_key)
        return key && query_has(query, HAS_KEY) &&
               memcmp(key->bytes, query->record + SERVICE_KEY_AT, SERVICE_KEY_SIZE) == 0;
    return port_ref_equal(sa_port_at_gid(query->subnet, service->record + SERVICE_GID_AT),
                          query->requester);
}

static uint64_t key_id_for(const struct query *query, const struct service *old)
{
    const struct blob *held = old ? service_key(query, old) : NULL;

    if (held && memcmp(held->bytes, query->record + SERVICE_KEY_AT, SERVICE_KEY_SIZE) == 0)
        return old->key_id;
    /* Each master of each term arrives at other ids, with nothing to store. */
    uint64_t occasion[] = {query->subnet->master_guid, (uint64_t)query->now_at_ms,
                           query->writer->n_keys_named++};

    return hash_bytes(0, occasion, sizeof(occasion)) | 1;
}

static struct service service_asked_for(const struct query *query, const struct service *old)
{
    struct service service = {.port = query->requester};
    uint64_t lease =
        query_has(query, HAS_LEASE) ? ib_get(query->record, SERVICE_LEASE) : LEASE_FOREVER;

    memcpy(service.record, query->record, sizeof(service.record));
    memset(service.record + SERVICE_KEY_AT, 0, SERVICE_KEY_SIZE);
    ib_put(service.record, SERVICE_LEASE, lease);
    service.expires_at_ms = lease == LEASE_FOREVER ? 0 : query->now_at_ms + (int64_t)lease * 1000;
    service.has_service_key = query_has(query, HAS_KEY) &&
                              memcmp(query->record + SERVICE_KEY_AT, no_key, sizeof(no_key)) != 0;
    service.key_id = service.has_service_key ? key_id_for(query, old) : 0;
    return service;
}

static bool same_service(const struct service *a, const struct service *b)
{
    return port_ref_equal(a->port, b->port) && a->expires_at_ms == b->expires_at_ms &&
           a->has_service_key == b->has_service_key && a->key_id == b->key_id &&
           memcmp(a->record, b->record, sizeof(a->record)) == 0;
}

static void put_service(struct sa_writer *writer, struct cow_key key, const struct service *asked,
                        const uint8_t *secret)
{
    struct service *service = cow_new(sizeof(*service), NULL);

    memcpy(&service->port, &asked->port, sizeof(*service) - offsetof(struct service, port));
    if (cow_map_find(writer->subnet->services, key))
        service_remove(writer, key);
    cow_map_put(&writer->subnet->services, key)->object = service;
    if (service->key_id)
        cow_replace(
            &cow_map_put(&writer->subnet->service_keys, (struct cow_key){0, service->key_id})
                 ->object,
            blob_new(secret, SERVICE_KEY_SIZE));
    index_service(writer, key, service);
    writer_explain(writer, "%s registers service 0x%016" PRIx64,
                   port_label(writer->subnet, service->port).text, key.high);
}

static enum sa_status register_service(struct query *query)
{
    struct sa_writer *writer = query->writer;
    struct cow_key key = key_of(query->record);
    const struct service *old = cow_map_get(query->subnet->services, key);
    struct service asked = service_asked_for(query, old);
    uint16_t pkey = ib_get(query->record, SERVICE_PKEY) & IB_PKEY_BASE;

    if (!query_has(query, HAS_ID_AND_GID))
        return SA_INSUFFICIENT_COMPONENTS;
    if (pkey && !query_holds_pkey(query, pkey))
        return SA_INVALID;
    if (old && (!same_identity(old->record, asked.record) || !may_change(query, old)))
        return SA_DENIED;
    if (!old || !same_service(old, &asked)) {
        bool adds_one = !old || !port_ref_equal(old->port, asked.port);

        if (query->frozen ||
            (adds_one && !writer_has_room(query, asked.port,
                                          holdings_of(writer->services_by_port, asked.port)->n,
                                          query->config->options.max_services_per_port,
                                          "max_services_per_port")))
            return SA_NO_RESOURCES;
        put_service(writer, key, &asked, query->record + SERVICE_KEY_AT);
    }
    add_service(query, &asked);
    return SA_OK;
}

/* The requester's own services come first. */
static const struct service *find_match(const struct query *query)
{
    const struct holdings *own = holdings_of(query->writer->services_by_port, query->requester);
    const struct cow_map *services = query->subnet->services;
    const struct service *service = cow_map_get(services, key_of(query->record));

    if (query_has(query, HAS_ID_AND_GID | HAS_PKEY))
        return service && matches(query, service) ? service : NULL;
    for (size_t i = 0; i < own->n; i++) {
        service = cow_map_get(services, own->keys[i]);
        if (service && matches(query, service))
            return service;
    }
    for_each_entry (entry, services)
        if (matches(query, entry->object))
            return entry->object;
    return NULL;
}

static enum sa_status delete_service(struct query *query)
{
    if (!(query->mask & ~(uint64_t)(HAS_LEASE | COMPONENT(3))))
        return SA_INSUFFICIENT_COMPONENTS;
    const struct service *service = find_match(query);

    if (!service)
        return SA_NO_RECORDS;
    if (!may_change(query, service))
        return SA_DENIED;
    if (query->frozen)
        return SA_NO_RESOURCES;
    add_service(query, service);
    writer_explain(query->writer, "%s deletes service 0x%016" PRIx64,
                   port_label(query->subnet, query->requester).text,
                   ib_get(service->record, SERVICE_ID));
    service_remove(query->writer, key_of(service->record));
    return SA_OK;
}

const struct record_type service_record_type = {
    .attribute = UMAD_SA_ATTR_SERVICE_REC,
    .size = SERVICE_RECORD_SIZE,
    /* clang-format off */
    .widths = (const uint16_t[]){
        64, 128, 16, 16, 32, 128, 512,
        8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8,
        16, 16, 16, 16, 16, 16, 16, 16, 32, 32, 32, 32, 64, 64, 0},
    /* clang-format on */
    .unmatched = HAS_PKEY | COMPONENT(3) | HAS_LEASE | HAS_KEY,
    .get = get_services,
    .set = register_service,
    .delete = delete_service,
};

void services_index(struct sa_writer *writer)
{
    cow_replace(&writer->services_by_port, NULL);
    writer->next_lease_end_at_ms = 0;
    for_each_entry (entry, writer->subnet->services)
        index_service(writer, entry->key, entry->object);
}

void services_expire(struct sa_writer *writer)
{
    if (!writer->next_lease_end_at_ms || writer->now_at_ms < writer->next_lease_end_at_ms)
        return;
    const struct cow_map *services = cow_retain(writer->subnet->services);
    int64_t next_at_ms = INT64_MAX;

    for_each_entry (entry, services) {
        const struct service *service = entry->object;

        if (has_expired(service, writer->now_at_ms)) {
            writer_explain(writer, "lease of service 0x%016" PRIx64 " on %s ran out",
                           entry->key.high, port_label(writer->subnet, service->port).text);
            service_remove(writer, entry->key);
        } else if (service->expires_at_ms) {
            next_at_ms = MIN(next_at_ms, whole_second_at_ms(service->expires_at_ms));
        }
    }
    writer->next_lease_end_at_ms = next_at_ms == INT64_MAX ? 0 : next_at_ms;
    cow_release(services);
}

void services_drop_port(struct sa_writer *writer, struct port_ref port)
{
    const struct holdings *held;

    while ((held = holdings_of(writer->services_by_port, port))->n)
        service_remove(writer, held->keys[held->n - 1]);
}
