/* Reads an SM's database as a user would, and compares it with the devices. */
#include "sim/sim.h"

#include "sqlsm/store/reader.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define GUID "0x%016" PRIx64

struct lines {
    ARRAY(char *) all;
};
#define add_line(lines, ...) array_push(&(lines)->all, xasprintf(__VA_ARGS__))

static void lines_free(struct lines *lines)
{
    for_each_item (line, &lines->all)
        free(*line);
    array_free(&lines->all);
}

PRINTF_LIKE(2, 3) static const char *fault_in(struct sim *sim, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(sim->complaint, sizeof(sim->complaint), format, arguments);
    va_end(arguments);
    return sim->complaint;
}

static void add_row(struct lines *rows, sqlite3_stmt *statement)
{
    sqlite3_str *text = sqlite3_str_new(NULL);

    for (int i = 0; i < sqlite3_column_count(statement); i++) {
        bool is_blob = sqlite3_column_type(statement, i) == SQLITE_BLOB;
        const unsigned char *value = sqlite3_column_text(statement, i);

        sqlite3_str_appendf(text, "%s%s", i ? "|" : "", is_blob ? NULL : (const char *)value);
        for (int at = 0; is_blob && at < sqlite3_column_bytes(statement, i); at++)
            sqlite3_str_appendf(text, "%02x", value[at]);
    }
    char *row = sqlite3_str_finish(text);

    add_line(rows, "%s", row ? row : "");
    sqlite3_free(row);
}

static struct lines query(struct sim *sim, struct store_reader *reader, const char *sql)
{
    struct lines rows = {0};

    sqlite3_stmt *statement;
    int rc = sqlite3_prepare_v2(store_reader_db(reader), sql, -1, &statement, NULL);

    while ((rc == SQLITE_OK || rc == SQLITE_ROW) && (rc = sqlite3_step(statement)) == SQLITE_ROW)
        add_row(&rows, statement);
    sqlite3_finalize(statement);
    if (rc != SQLITE_DONE)
        sim_fail(sim, "%s: %s", sql, sqlite3_errmsg(store_reader_db(reader)));
    return rows;
}

PRINTF_LIKE(2, 0)
static const char *answer(struct sim_sm *sm, const char *format, va_list arguments)
{
    char sql[4096], *text;
    size_t size;

    vsnprintf(sql, sizeof(sql), format, arguments);
    struct store_reader *reader = sim_borrow_reader(sm);
    struct lines rows = query(sm->sim, reader, sql);
    FILE *out = open_memstream(&text, &size);

    for (size_t i = 0; i < rows.all.n; i++)
        fprintf(out, "%s%s", i ? "\n" : "", rows.all.items[i]);
    fclose(out);
    lines_free(&rows);
    sim_return_reader(sm, reader);
    free(sm->sim->answer);
    return sm->sim->answer = text;
}

const char *sim_sql(struct sim_sm *sm, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    const char *text = answer(sm, format, arguments);

    va_end(arguments);
    return text;
}

int64_t sim_sql_int(struct sim_sm *sm, const char *format, ...)
{
    va_list arguments;
    char *end;

    va_start(arguments, format);
    const char *text = answer(sm, format, arguments);
    int64_t value = strtoll(text, &end, 10);

    va_end(arguments);
    if (end == text || *end)
        sim_fail(sm->sim, "%s: \"%s\" is not one number", format, text);
    return value;
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void sort(struct lines *lines)
{
    if (lines->all.n)
        qsort(lines->all.items, lines->all.n, sizeof(char *), by_text);
}

/* Frees both. The complaint names the first line that only one of them has. */
static const char *compare(struct sim *sim, const char *what, struct lines one,
                           const char *one_name, struct lines other, const char *other_name)
{
    const char *fault = NULL;

    sort(&one);
    sort(&other);
    for (size_t i = 0; !fault && i < MAX(one.all.n, other.all.n); i++) {
        int order = i == one.all.n     ? 1
                    : i == other.all.n ? -1
                                       : strcmp(one.all.items[i], other.all.items[i]);

        if (order)
            fault =
                fault_in(sim, "%s: %s is only in %s", what, (order < 0 ? one : other).all.items[i],
                         order < 0 ? one_name : other_name);
    }
    lines_free(&one);
    lines_free(&other);
    return fault;
}

/* Each of these lists the rows that an end port, or its switch, accounts for. */
typedef void lister(struct lines *lines, const struct reach *reach, const struct device_port *end);

static unsigned last_port(const struct device_port *end)
{
    return end->number ? end->number : end->device->n_ports;
}

static void list_nodes(struct lines *lines, const struct reach *reach,
                       const struct device_port *end)
{
    static const char *const types[] = {"", "ca", "switch", "router"};
    const struct device *device = end->device;

    if (end->number == 0 || reach->entries[device->index] == end)
        add_line(lines, GUID "|%s", device->guid, types[device->type]);
}

static void list_ports(struct lines *lines, const struct reach *reach,
                       const struct device_port *end)
{
    static const char *const states[] = {"", "down", "init", "armed", "active"};

    (void)reach;
    for (unsigned number = end->number; number <= last_port(end); number++) {
        const struct device_port *port = &end->device->ports[number];

        add_line(lines, GUID "|%u|%s|%u", end->device->guid, number,
                 number ? states[port_get(port, PI_STATE)] : "", (unsigned)port_get(port, PI_LID));
    }
}

static void list_links(struct lines *lines, const struct reach *reach,
                       const struct device_port *end)
{
    for (unsigned number = end->number; number <= last_port(end); number++) {
        const struct device_port *port = &end->device->ports[number];

        if (reach_has_cable(reach, port))
            add_line(lines, GUID "|%u|" GUID "|%u", end->device->guid, number,
                     port->peer->device->guid, port->peer->number);
    }
}

static void list_routes(struct lines *lines, const struct reach *reach,
                        const struct device_port *end)
{
    const struct device *device = end->device;

    (void)reach;
    for (unsigned lid = 0; lid <= ib_get(device->switch_info, SI_LFT_TOP); lid++)
        if (device_route(device, lid) != IB_NO_ROUTE)
            add_line(lines, GUID "|%u|%u", device->guid, lid, device_route(device, lid));
}

static void list_pkeys(struct lines *lines, const struct reach *reach,
                       const struct device_port *end)
{
    (void)reach;
    for (unsigned index = 0; index < port_pkey_capacity(end); index++)
        if (port_pkey(end, index) & IB_PKEY_BASE)
            add_line(lines, GUID "|%u|%u", end->guid, index, port_pkey(end, index));
}

static const struct {
    const char *view, *sql;
    lister *list;
} shown[] = {
    {"nodes", "SELECT guid, type FROM nodes", list_nodes},
    {"ports", "SELECT node_guid, port, iif(port, state, ''), ifnull(lid, 0) FROM ports",
     list_ports},
    {"links",
     "SELECT a_guid, a_port, b_guid, b_port FROM links "
     "UNION ALL SELECT b_guid, b_port, a_guid, a_port FROM links",
     list_links},
    {"routes", "SELECT switch_guid, lid, port FROM routes", list_routes},
    {"pkeys", "SELECT port_guid, idx, pkey FROM pkeys", list_pkeys},
};

static const char *check_blocks(struct sim *sim, const struct port *stored,
                                struct device_port *port)
{
    for (enum table_kind kind = 0; kind < TABLE_KINDS; kind++) {
        const struct table *table = stored->tables[kind];

        for (uint32_t block = 0; table && block < table->n_blocks; block++)
            if (table_flags(table, block) == BLOCK_KNOWN &&
                memcmp(table_block(table, block), port_block(port, kind, block),
                       table->block_size) != 0)
                return fault_in(sim, "%s/%u does not hold %s block %u as it is stored",
                                port->device->name, port->number, table_descriptors[kind].name,
                                block);
    }
    return NULL;
}

static const char *check_tables(struct sim *sim, struct store_reader *reader,
                                const struct reach *reach)
{
    const struct subnet *subnet;
    const char *fault = NULL;

    if (store_reader_load(reader, &subnet) != 0)
        return fault_in(sim, "%s", store_reader_error(reader));
    for_each_item (end, &reach->ends) {
        struct device *device = (*end)->device;
        const struct node *node = subnet_node(subnet, subnet_find_node(subnet, device->guid));

        for (unsigned number = (*end)->number; number <= last_port(*end) && !fault; number++)
            fault = check_blocks(sim, &node->ports[number], &device->ports[number]);
    }
    cow_release(subnet);
    return fault;
}

static const char *check_rows(struct sim *sim, struct store_reader *reader,
                              const struct reach *reach)
{
    const char *fault = NULL;

    for (size_t i = 0; i < COUNT_OF(shown) && !fault; i++) {
        struct lines held = {0};

        for_each_item (end, &reach->ends)
            shown[i].list(&held, reach, *end);
        fault = compare(sim, shown[i].view, query(sim, reader, shown[i].sql), "the rows", held,
                        "the devices");
    }
    return fault ? fault : check_tables(sim, reader, reach);
}

static const char *check_join(struct sim *sim, const struct lines *rows, const struct host *host,
                              const struct host_group *group)
{
    char mgid[INET6_ADDRSTRLEN], wanted[128], *key = wanted;

    inet_ntop(AF_INET6, group->mgid, mgid, sizeof(mgid));
    snprintf(wanted, sizeof(wanted), "%s|" GUID "|%u", mgid, host->port->guid, group->mlid);
    if (rows->all.n && bsearch(&key, rows->all.items, rows->all.n, sizeof(char *), by_text))
        return NULL;
    return fault_in(sim, "%s was told that it has joined %s with MLID 0x%x, but no row says so",
                    host->port->device->name, mgid, group->mlid);
}

static const struct host_group *membership(const struct host *host, const uint8_t *mgid)
{
    for (size_t i = 0; host && i < host->groups.n; i++)
        if (host_is_member(host->groups.items[i]) &&
            memcmp(host->groups.items[i]->mgid, mgid, IB_GID_SIZE) == 0)
            return host->groups.items[i];
    return NULL;
}

/* Does nothing unless `first` is the group's first receiver, so that each group is tried once. */
static const char *check_tree(const struct reach *reach, const struct device_port *first,
                              const struct host_group *group)
{
    enum { RECEIVES = 3 };
    ARRAY(struct device_port *) members = {0};
    const char *fault = NULL;

    for_each_item (end, &reach->ends) {
        const struct host_group *own = membership((*end)->host, group->mgid);

        if (own && own->join_state & RECEIVES)
            array_push(&members, *end);
        if (members.n && members.items[0] != first)
            break;
    }
    if (members.n && members.items[0] == first)
        fault = fabric_check_multicast(members.items, members.n, group->mlid, false);
    array_free(&members);
    return fault;
}

static const char *check_joins(struct sim *sim, struct store_reader *reader,
                               const struct reach *reach)
{
    struct lines rows = query(sim, reader,
                              "SELECT mgid, port_guid, mlid FROM mcast_members "
                              "JOIN mcast_groups USING (mgid)");
    const char *fault = NULL;

    sort(&rows);
    for_each_item (end, &reach->ends) {
        const struct host *host = (*end)->host;

        for (size_t i = 0; host && i < host->groups.n && !fault; i++) {
            const struct host_group *group = host->groups.items[i];

            if (!host_is_member(group))
                continue;
            fault = check_join(sim, &rows, host, group);
            fault = fault ? fault : check_tree(reach, *end, group);
        }
    }
    lines_free(&rows);
    return fault;
}

static const char *check_rows_and_joins(struct sim *sim, struct store_reader *reader,
                                        const struct reach *reach)
{
    const char *fault = check_rows(sim, reader, reach);

    return fault ? fault : check_joins(sim, reader, reach);
}

static const char *with_rows(struct sim_sm *sm,
                             const char *(*check)(struct sim *, struct store_reader *,
                                                  const struct reach *))
{
    struct store_reader *reader = sim_borrow_reader(sm);
    struct reach reach = fabric_reach(sm->port);
    const char *fault = check(sm->sim, reader, &reach);

    reach_free(&reach);
    sim_return_reader(sm, reader);
    return fault;
}

const char *sim_check_rows(struct sim_sm *sm)
{
    return with_rows(sm, check_rows);
}

const char *sim_check_joins(struct sim_sm *sm)
{
    return with_rows(sm, check_joins);
}

const char *sim_check_copies(struct sim_sm *a, struct sim_sm *b)
{
    struct sim *sim = a->sim;
    struct store_reader *one = sim_borrow_reader(a), *other = sim_borrow_reader(b);
    struct lines tables = query(sim, one, "SELECT name FROM sqlite_schema WHERE type = 'table'");
    const char *fault = tables.all.n ? NULL : "the schema has no tables";

    for (size_t i = 0; i < tables.all.n && !fault; i++) {
        char *sql = xasprintf("SELECT * FROM %s", tables.all.items[i]);

        fault = compare(sim, tables.all.items[i], query(sim, one, sql), a->port->device->name,
                        query(sim, other, sql), b->port->device->name);
        free(sql);
    }
    lines_free(&tables);
    sim_return_reader(a, one);
    sim_return_reader(b, other);
    return fault;
}

const char *sim_check_violations(struct sim *sim)
{
    const struct fabric *fabric = sim->fabric;

    for (size_t kind = 0; kind < VIOLATION_KINDS; kind++)
        if (fabric->violations[kind])
            return fault_in(sim, "%lu violations, the first %s", fabric->violations[kind],
                            fabric->first_violation[kind]);
    return NULL;
}

const char *sim_check(struct sim *sim)
{
    struct sim_sm *master = sim_master(sim);
    const char *fault = sim_check_violations(sim);

    if (!fault)
        fault = master ? fabric_check(master->port) : "there is no master, or more than one";
    return fault ? fault : with_rows(master, check_rows_and_joins);
}

void sim_assert_passes(struct sim *sim, const char *fault)
{
    if (fault)
        sim_fail(sim, "%s", fault);
}
