#include "collector.h"

#include "account.h"

#include "sqlsm/base/status.h"
#include "sqlsm/store/reader.h"

#include <inttypes.h>
#include <string.h>

/* So soon after a boot, which may have brought new firmware, an agent is asked what it has. */
enum { NEW_FIRMWARE_MS = 15 * 60 * 1000 };

struct collector {
    const struct collector_settings *settings;
    const struct outside *outside;
    struct counters *counters;

    /* As in the file. Empty if they have to be loaded. */
    counted_ports ports;
    const struct cow_map *ids; /* By node GUID and port number. */
    ARRAY(struct port_news) news;

    const struct subnet *subnet;
    int64_t commit;            /* Tells the one that `subnet` shows from others. */
    struct ib_address address; /* The SL and P_Key index of our MADs. */
};

struct collector *collector_new(const struct collector_settings *settings,
                                const struct outside *outside, struct counters *counters)
{
    struct collector *collector = xcalloc(1, sizeof(*collector));

    *collector = (struct collector){.settings = settings, .outside = outside, .counters = counters};
    return collector;
}

static void forget_ports(struct collector *collector)
{
    array_free(&collector->ports);
    cow_replace(&collector->ids, NULL);
}

void collector_free(struct collector *collector)
{
    forget_ports(collector);
    array_free(&collector->news);
    cow_release(collector->subnet);
    free(collector);
}

static int recall_ports(struct collector *collector)
{
    int rc = collector->ports.n ? 0 : counters_load_ports(collector->counters, &collector->ports);

    if (!collector->ids)
        for_each_item (port, &collector->ports)
            cow_map_put(&collector->ids, (struct cow_key){port->node_guid, port->number})->value =
                port->id;
    collector->news.n = 0;
    while (collector->news.n < collector->ports.n)
        array_push(&collector->news, (struct port_news){0});
    return rc;
}

/* The first value of the first row, or 0. `text` is bound to ?1, if there is one. */
static int64_t query_number(struct store_reader *reader, const char *sql, const char *text)
{
    sqlite3_stmt *query = NULL;

    sqlite3_prepare_v2(store_reader_db(reader), sql, -1, &query, NULL);
    if (text)
        sqlite3_bind_text(query, 1, text, -1, SQLITE_STATIC);
    int64_t number = sqlite3_step(query) == SQLITE_ROW ? sqlite3_column_int64(query, 0) : 0;

    sqlite3_finalize(query);
    return number;
}

/* Hosts are often limited members of the default partition, and answer only a full one. */
static uint16_t default_pkey_index(struct store_reader *reader, uint64_t port_guid)
{
    char guid[sizeof("0x0123456789abcdef")];

    snprintf(guid, sizeof(guid), "0x%016" PRIx64, port_guid);
    return (uint16_t)query_number(reader,
                                  "SELECT idx FROM pkeys WHERE port_guid = ?1 AND pkey IN (0x7fff, "
                                  "0xffff) ORDER BY pkey DESC",
                                  guid);
}

/* Only if there has been a commit since it was last loaded. */
static int load_subnet(struct collector *collector, char **error)
{
    const char *path = collector->settings->db_file;
    const struct subnet *subnet = NULL;
    struct store_reader *reader;
    int rc = store_reader_open(path, &reader, error);

    if (rc != 0)
        return rc;
    int64_t commit =
        query_number(reader, "SELECT lineage % 1000000007 + sequence FROM identity", NULL);

    if ((!collector->subnet || commit != collector->commit) &&
        (rc = store_reader_migrate(reader)) == 0 &&
        (rc = store_reader_load_tables(reader, 0, &subnet)) == 0) {
        cow_replace(&collector->subnet, subnet);
        collector->commit = commit;
        collector->address.pkey_index = default_pkey_index(reader, collector->settings->port_guid);
    }
    if (rc != 0)
        *error = xasprintf("%s: %s", path, store_reader_error(reader));
    store_reader_close(reader);
    return rc;
}

/* LIDs mean other ports in another subnet, and a reply does not say whose it is. */
static int check_own_port(struct collector *collector, char **error)
{
    const struct collector_settings *settings = collector->settings;
    const struct subnet *subnet = collector->subnet;
    struct port_ref ref = subnet_find_port(subnet, settings->port_guid);

    if (ref.node && node_port_present(subnet_node(subnet, ref.node), ref.port)) {
        collector->address.sl = (uint8_t)ib_get(subnet_port(subnet, ref)->info, PI_SM_SL);
        return 0;
    }
    *error = xasprintf("our port 0x%016" PRIx64 " is not in the subnet of %s: wait until that is "
                       "up, or choose another port with --guid",
                       settings->port_guid, settings->db_file);
    return -ENXIO;
}

static uint32_t id_of(struct collector *collector, const struct node *node, unsigned number)
{
    struct cow_key key = {node->guid, number};
    const struct cow_entry *known = cow_map_find(collector->ids, key);
    struct counted_port port = {
        .id = (uint32_t)collector->ports.n + 1, .node_guid = node->guid, .number = (uint8_t)number};

    if (known)
        return (uint32_t)known->value;
    for (unsigned counter = 0; counter < COUNTERS; counter++)
        port.values[counter] = COUNT_UNKNOWN;
    array_push(&collector->ports, port);
    array_push(&collector->news, (struct port_news){.is_new = true});
    cow_map_put(&collector->ids, key)->value = port.id;
    return port.id;
}

/* A switch's port 0 has no counters unless it is enhanced. */
static bool is_counted(const struct node *node, unsigned number)
{
    return node->ports[number].has_info && (number || node_has_enhanced_port0(node));
}

/* 0 if it cannot be asked. An adapter takes no GMP before it is Armed, and sends none until Active.
 */
static uint16_t lid_to_ask(const struct node *node, unsigned number)
{
    const struct port *end = node_end_port(node, number);
    uint64_t lid = ib_get(end->info, PI_LID);

    return node_port_present(node, number) && lid <= IB_LID_UNICAST_LAST &&
                   (node->type == IB_SWITCH || port_state(end) == IB_ACTIVE)
               ? (uint16_t)lid
               : 0;
}

/* If not, another SM may have moved LIDs since the database was written. */
static bool is_kept_up_to_date(const char *db_file)
{
    struct status_file status;

    return store_daemon_alive(db_file) &&
           (status_file_read(db_file, &status) != 0 || strcmp(status.role, "standby") != 0 ||
            strcmp(status.replication, "in step") == 0);
}

static uint32_t prepare_reading(struct collector *collector, const struct node *node,
                                unsigned number, bool checks_lid)
{
    uint32_t id = id_of(collector, node, number);
    const struct counted_port *port = &collector->ports.items[id - 1];
    const struct port *end = node_end_port(node, number);
    bool known = port->outcome == READ_DONE &&
                 llabs(port->read_at_ms - port->booted_at_ms) >= NEW_FIRMWARE_MS;
    /* We hold no M_Key, and a port that wants one for a Get would raise a trap. */
    bool may_check = checks_lid && ib_get(end->info, PI_M_KEY_PROTECT) < 2;

    collector->news.items[id - 1].reading = (struct reading){
        .lid = lid_to_ask(node, number),
        .number = port->number,
        .abilities = known ? port->abilities : 0,
        .guid_to_check = may_check ? end->guid : 0,
    };
    return id;
}

static int read_every_port(struct collector *collector)
{
    bool checks_lids = !is_kept_up_to_date(collector->settings->db_file);
    ARRAY(uint32_t) ids = {0};
    reading_list list = {0};

    for_each_node (node, collector->subnet)
        for_each_port (number, node)
            if (is_counted(node, number) && lid_to_ask(node, number))
                array_push(&ids, prepare_reading(collector, node, number, checks_lids));
    for_each_item (id, &ids)
        array_push(&list, &collector->news.items[*id - 1].reading);
    int rc = sweep_read(collector->outside, collector->address, &list);

    array_free(&list);
    array_free(&ids);
    return rc;
}

/* An end that was read just before its link fell would seem to have stayed up through that. */
static int read_far_ends_of_fallen_links(struct collector *collector)
{
    struct port_news *news = collector->news.items;
    bool *again = xcalloc(collector->ports.n + 1, sizeof(*again));
    reading_list list = {0};

    for_each_item (port, &collector->ports)
        again[port->peer] |= account_link_fell(port, &news[port->id - 1].reading);
    for_each_item (port, &collector->ports)
        if (again[port->id] && news[port->id - 1].reading.outcome == READ_DONE)
            array_push(&list, &news[port->id - 1].reading);
    int rc = sweep_read(collector->outside, collector->address, &list);

    array_free(&list);
    free(again);
    return rc;
}

static struct port_facts facts_of(struct collector *collector, const struct node *node,
                                  unsigned number)
{
    const struct port *port = &node->ports[number];
    const struct cable *cable = &port->cable;
    const struct node *peer = subnet_node(collector->subnet, cable->peer.node);
    struct ib_link_rate rate = node_link_rate(node, number);
    bool live = cable->live && node->present;
    bool is_active_adapter = live && node->type != IB_SWITCH && port_state(port) == IB_ACTIVE;
    uint64_t settings =
        ib_get(port->info, PI_NEIGHBOR_MTU) << 8 | ib_get(port->info, PI_OPERATIONAL_VLS);

    return (struct port_facts){
        .is_switch = node->type == IB_SWITCH,
        .live = live,
        .settling = live && port_state(port) != IB_ACTIVE,
        .drained = cable->drained || node->drained ||
                   edits_hardware(&collector->subnet->edits, EDIT_DISABLE, node->guid, number),
        .peer = peer ? id_of(collector, peer, cable->peer.port) : 0,
        .losses = cable->losses,
        .link_settings = is_active_adapter ? (uint32_t)settings : 0,
        .mbps = live ? rate.mbps : cable->best_mbps,
        .bytes_per_tick = pma_bytes_per_tick(node->info, rate.lanes),
    };
}

/* A reading from a LID that has since changed hands may be another port's. */
static void gather_facts(struct collector *collector)
{
    for_each_node (node, collector->subnet)
        for_each_port (number, node) {
            if (!is_counted(node, number))
                continue;
            uint32_t id = id_of(collector, node, number);
            struct port_facts facts = facts_of(collector, node, number);
            struct port_news *news = &collector->news.items[id - 1];

            news->facts = facts;
            if (news->reading.lid != lid_to_ask(node, number))
                news->reading.outcome = READ_NOT_ASKED;
        }
}

static int store_sweep(struct collector *collector, struct counter_sweep *sweep)
{
    for_each_item (news, &collector->news) {
        sweep->n_ports += news->reading.outcome != READ_NOT_ASKED;
        sweep->n_unread += news->reading.outcome > READ_DONE;
    }
    counters_begin(collector->counters);
    account_sweep(collector->counters, &collector->ports, collector->news.items, sweep);
    return counters_commit(collector->counters);
}

/* Only once their rises are stored. If we die before this commit, the next sweep sees a fall. */
static int clear_saturated(struct collector *collector)
{
    reading_list list = {0};

    for_each_item (news, &collector->news)
        if (news->reading.outcome == READ_DONE && news->reading.saturated)
            array_push(&list, &news->reading);
    sweep_clear(collector->outside, collector->address, &list);
    array_free(&list);
    counters_begin(collector->counters);
    for_each_item (port, &collector->ports) {
        const struct reading *reading = &collector->news.items[port->id - 1].reading;

        if (reading->outcome != READ_DONE || reading->saturated == port->saturated)
            continue;
        port->saturated = reading->saturated;
        memcpy(port->values, reading->values, sizeof(port->values));
        counters_put_port(collector->counters, port);
    }
    return counters_commit(collector->counters);
}

static int read_fabric(struct collector *collector, struct counter_sweep *sweep, char **error)
{
    const struct outside *outside = collector->outside;
    int64_t began_us = outside->now_us(outside->context);
    int rc;

    if ((rc = load_subnet(collector, error)) != 0 || (rc = check_own_port(collector, error)) != 0)
        return rc;
    if ((rc = read_every_port(collector)) != 0 ||
        (rc = read_far_ends_of_fallen_links(collector)) != 0) {
        *error = xasprintf("cannot receive from our port: %s", strerror(-rc));
        return -ENODEV;
    }
    sweep->at_ms = outside->now_at_ms(outside->context);
    sweep->took_ms = (outside->now_us(outside->context) - began_us) / 1000;
    if ((rc = load_subnet(collector, error)) == 0)
        gather_facts(collector);
    return rc;
}

int collector_sweep(struct collector *collector, struct counter_sweep *out, char **error)
{
    const struct collector_settings *settings = collector->settings;
    int rc = recall_ports(collector);

    *error = NULL;
    *out = (struct counter_sweep){.interval_ms = settings->interval_ms};
    if (rc == 0)
        rc = read_fabric(collector, out, error);
    if (rc == 0)
        rc = store_sweep(collector, out);
    if (rc == 0 && settings->clears_saturated)
        rc = clear_saturated(collector);
    /* After a failure too: on a full disk, thinning may be what makes room. */
    if (rc != 0 && !*error)
        *error =
            xasprintf("%s.counters: %s", settings->db_file, counters_error(collector->counters));
    int thinned =
        out->at_ms ? counters_thin(collector->counters, out->at_ms, settings->max_bytes) : 0;

    if (rc == 0 && (rc = thinned) != 0)
        *error = xasprintf("cannot thin %s.counters: %s", settings->db_file,
                           counters_error(collector->counters));
    if (rc != 0)
        forget_ports(collector);
    return rc;
}
