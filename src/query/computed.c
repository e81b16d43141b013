#include "computed.h"

#include "diagnosis.h"

#include "sqlsm/base/status.h"
#include "sqlsm/query/query.h"
#include "sqlsm/query/traffic.h"
#include "sqlsm/store/pulse.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

struct computed {
    const char *name, *insert;
    int (*fill)(struct session *session, sqlite3_stmt *insert);
};

static void bind_guid(sqlite3_stmt *insert, int index, uint64_t guid)
{
    if (guid)
        sqlite3_bind_text(insert, index, xasprintf("0x%016" PRIx64, guid), -1, free);
    else
        sqlite3_bind_null(insert, index);
}

int computed_add_row(struct session *session, sqlite3_stmt *insert)
{
    sqlite3_step(insert);
    if (sqlite3_reset(insert) != SQLITE_OK)
        return session_fail(session, QUERY_FAILED, "%s", sqlite3_errmsg(session->db));
    return QUERY_OK;
}

/* The past has no daemon, so under --at the table is empty. */
static int fill_daemon(struct session *session, sqlite3_stmt *insert)
{
    struct status_file status;

    if (session->at)
        return QUERY_OK;
    sqlite3_bind_int(insert, 1, store_daemon_alive(session->db_file));
    if (status_file_read(session->db_file, &status) == 0) {
        sqlite3_bind_text(insert, 2, status.role, -1, SQLITE_TRANSIENT);
        bind_guid(insert, 3, status.guid);
        bind_guid(insert, 4, status.master_guid);
        bind_guid(insert, 5, status.partner_guid);
        sqlite3_bind_text(insert, 6, status.replication, -1, SQLITE_TRANSIENT);
        sqlite3_bind_int64(insert, 7, (int64_t)status.lag);
        sqlite3_bind_int(insert, 8, status.subnet_up);
        sqlite3_bind_int(insert, 9, status.own_link_down);
        sqlite3_bind_int(insert, 10, status.disk_failing);
        sqlite3_bind_text(insert, 11, status.policy_differs, -1, SQLITE_TRANSIENT);
        sqlite3_bind_text(insert, 12, status.clock_trouble, -1, SQLITE_TRANSIENT);
        sqlite3_bind_text(insert, 13, status.keys_set, -1, SQLITE_TRANSIENT);
    }
    return computed_add_row(session, insert);
}

static int add_file_trouble(struct session *session, sqlite3_stmt *insert, const char *kind,
                            char *detail)
{
    sqlite3_bind_text(insert, 1, kind, -1, SQLITE_STATIC);
    sqlite3_bind_text(insert, 2, detail, -1, free);
    return computed_add_row(session, insert);
}

static int fill_file_troubles(struct session *session, sqlite3_stmt *insert)
{
    struct status_file status;
    struct timespec now;
    int rc = QUERY_OK;

    if (session->at)
        return QUERY_OK;
    clock_gettime(CLOCK_MONOTONIC, &now);
    struct pulse pulse = store_take_pulse(session->db_file, now.tv_sec * INT64_C(1000000));
    char **aside = store_files_set_aside(session->db_file);

    if (pulse.state != PULSE_CURRENT)
        rc = add_file_trouble(session, insert, pulse.state == PULSE_STALE ? "stale" : "unwritable",
                              xasprintf("%" PRId64, pulse.age_s));
    if (rc == QUERY_OK && status_file_read(session->db_file, &status) == 0 && status.log_held &&
        store_daemon_alive(session->db_file))
        rc = add_file_trouble(session, insert, "log held", xstrdup(session->db_file));
    for (char **path = aside; *path; path++)
        rc |= add_file_trouble(session, insert, "set aside", *path);
    free((void *)aside);
    return rc;
}

static int add_switch_load(struct session *session, sqlite3_stmt *insert,
                           const struct subnet *subnet, const struct traffic *traffic,
                           const struct node *node)
{
    int rc = QUERY_OK;

    for (unsigned number = 1; rc == QUERY_OK && number <= node->n_ports; number++) {
        const struct cable *cable = &node->ports[number].cable;
        const struct node *peer = subnet_node(subnet, cable->peer.node);
        struct port_ref ref = {node->id, (uint8_t)number};

        if (!cable->live || peer->type != IB_SWITCH)
            continue;
        bind_guid(insert, 1, node->guid);
        sqlite3_bind_int(insert, 2, (int)number);
        bind_guid(insert, 3, peer->guid);
        sqlite3_bind_int(insert, 4, cable->peer.port);
        sqlite3_bind_int64(insert, 5, (int64_t)traffic_routes(traffic, ref));
        rc = computed_add_row(session, insert);
    }
    return rc;
}

static int fill_link_load(struct session *session, sqlite3_stmt *insert)
{
    const struct subnet *subnet = NULL;
    struct traffic traffic;
    int rc = session_load(session, 1 << TABLE_LFT, &subnet);

    if (rc != QUERY_OK)
        return rc;
    traffic_measure(subnet, NULL, &traffic);
    for_each_switch (node, subnet)
        if (rc == QUERY_OK && node->present)
            rc = add_switch_load(session, insert, subnet, &traffic, node);
    traffic_free(&traffic);
    cow_release(subnet);
    return rc;
}

static int fill_thresholds(struct session *session, sqlite3_stmt *insert)
{
    int rc = diagnosis_bind_thresholds(session, insert);

    return rc == QUERY_OK ? computed_add_row(session, insert) : rc;
}

static int fill_judged_period(struct session *session, sqlite3_stmt *insert)
{
    diagnosis_bind_period(session, insert);
    return computed_add_row(session, insert);
}

static const struct computed tables[] = {
    {"cable_verdicts", NULL, NULL},
    {"congested_ports", NULL, NULL},
    {"counter_freshness", NULL, NULL},
    {"judged_period",
     "INSERT INTO judged_period SELECT NULL, max(?, ifnull(max(at_ms), 0)), ? FROM sweep",
     fill_judged_period},
    {"thresholds", "INSERT INTO thresholds VALUES (?, ?, ?, ?, ?, ?, ?, ?)", fill_thresholds},
    {"daemon", "INSERT INTO daemon VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", fill_daemon},
    {"filed_members",
     "INSERT INTO filed_members VALUES (coalesce(nullif(?, 0), "
     "(SELECT pkey FROM partitions WHERE key_chosen AND name = ?)), ?, ?, ?)",
     computed_fill_filed_members},
    {"file_troubles", "INSERT INTO file_troubles VALUES (?, ?)", fill_file_troubles},
    {"link_load", "INSERT INTO link_load VALUES (?, ?, ?, ?, ?)", fill_link_load},
    {"link_rates", NULL, NULL},
    {"miscabling", "INSERT INTO miscabling VALUES (?, ?, ?)", computed_fill_miscabling},
    {"own_tables", NULL, NULL},
    {"problems", NULL, NULL},
    {"slow_links", NULL, NULL},
    {"spells", NULL, NULL},
    {"tiers", "INSERT INTO tiers VALUES (?, ?, ?, ?)", computed_fill_tiers},
    {"troubled_cables", NULL, NULL},
};

/* SQLite turns to a module of a table's name only when it has no such table. */
static int note_wanted(sqlite3 *db, void *context, int n_words, const char *const *words,
                       sqlite3_vtab **out, char **error)
{
    struct session *session = context;

    (void)db, (void)n_words, (void)out, (void)error;
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        if (strcmp(words[0], tables[i].name) == 0)
            session->table_wanted = &tables[i];
    return SQLITE_ERROR;
}

void computed_offer_tables(struct session *session)
{
    static const sqlite3_module placeholder = {.xConnect = note_wanted};

    for (size_t i = 0; i < COUNT_OF(tables); i++)
        sqlite3_create_module(session->db, tables[i].name, &placeholder, session);
}

/* As a view, it would use up most of the tables that SQLite lets a statement open. */
static int table_of_report(struct session *session, const char *name)
{
    char *sql =
        xasprintf("CREATE TEMP TABLE %s AS\n%s", name, embedded_text(embedded_reports, name));
    struct parameters none = {0};
    int rc = query_run(session, name, sql, &none, NULL, NULL);

    free(sql);
    return rc;
}

int computed_build(struct session *session, const struct computed *table)
{
    if (strcmp(table->name, "problems") == 0)
        return table_of_report(session, table->name);
    struct parameters none = {0};
    sqlite3_stmt *insert = NULL;
    int rc = query_named(session, table->name, &none, NULL, NULL);

    if (rc != QUERY_OK || !table->fill)
        return rc;
    if (sqlite3_prepare_v2(session->db, table->insert, -1, &insert, NULL) == SQLITE_OK)
        rc = table->fill(session, insert);
    else
        rc =
            session_fail(session, QUERY_FAILED, "%s: %s", table->name, sqlite3_errmsg(session->db));
    sqlite3_finalize(insert);
    return rc;
}
