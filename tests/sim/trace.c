/* What SIM_LOG=3 adds to the log: all that a core does to the world, in words that are the
 * harness's own. Each line starts with "->", "<-" or "==", by which scripts/traces.sh knows it.
 * Tracing must not change what happens, so the lines are printed but not kept in the log. */
#include "sim/process.h"

#include "sqlsm/base/text.h"
#include "sqlsm/store/reader.h"

#include <endian.h>
#include <infiniband/umad_sm.h>
#include <infiniband/umad_str.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { LINE_SIZE = 2048 };
#define NAME_IN(names, value)                                                                      \
    ((value) < COUNT_OF(names) && (names)[value] ? (names)[value] : "other")

static bool is_on(const struct sim_sm *sm)
{
    return sm->sim->verbosity >= 3;
}

static void print(const struct sim_sm *sm, char *text)
{
    sim_print_line(&(struct sim_line){.at_us = sim_now_us(sm->sim), .sm = sm, .text = text});
}

/* All but the transaction id, whose value is the sender's own affair. */
static uint32_t digest_of_mad(const struct mad *mad)
{
    const struct ib_address *to = &mad->address;
    const uint32_t address[] = {to->lid,       to->pkey_index,   to->qpn,       to->sl,
                                to->path_bits, to->has_grh,      to->gid_index, to->flow_label,
                                to->hop_limit, to->traffic_class};
    size_t rest = offsetof(struct umad_hdr, attr_id);
    uint64_t digest = hash_bytes(0, address, sizeof(address));

    digest = hash_bytes(digest, to->gid, sizeof(to->gid));
    digest = hash_bytes(digest, mad->data, offsetof(struct umad_hdr, tid));
    return (uint32_t)hash_bytes(digest, (const uint8_t *)mad->data + rest, mad->length - rest);
}

static void describe_mad(char *line, const struct mad *mad)
{
    const struct umad_smp *smp = mad->data;
    bool directed = smp->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE;

    text_append(line, LINE_SIZE, "%s(%s) modifier 0x%x status 0x%x ",
                umad_method_str(smp->mgmt_class, smp->method),
                umad_attribute_str(smp->mgmt_class, smp->attr_id), be32toh(smp->attr_mod),
                be16toh(smp->status) & ~(directed ? UMAD_SMP_DIRECTION : 0));
    if (!directed)
        text_append(line, LINE_SIZE, "LID %u", mad->address.lid);
    for (unsigned hop = 0; directed && !mad->timed_out && hop <= MIN(smp->hop_cnt, IB_MAX_HOPS);
         hop++)
        text_append(line, LINE_SIZE, hop ? ",%u" : "route %u", smp->initial_path[hop]);
}

void trace_sent(const struct sim_sm *sm, const struct mad *mad, int timeout_ms)
{
    const struct umad_smp *smp = mad->data;

    if (!is_on(sm))
        return;
    char line[LINE_SIZE] = "-> ";
    bool is_set =
        smp->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE && smp->method == UMAD_METHOD_SET;

    describe_mad(line, mad);
    text_append(line, LINE_SIZE, " timeout %d digest %08" PRIx32, timeout_ms, digest_of_mad(mad));
    for (size_t i = 0; is_set && i < sizeof(smp->data); i += 8)
        text_append(line, LINE_SIZE, " %016" PRIx64, ib_get(smp->data + i, IB_FIELD(0, 64)));
    print(sm, line);
}

void trace_received(const struct sim_sm *sm, const struct mad *mad)
{
    if (!is_on(sm))
        return;
    char line[LINE_SIZE] = "<- ";

    text_append(line, LINE_SIZE, "%s", mad->timed_out ? "timeout " : "");
    describe_mad(line, mad);
    print(sm, line);
}

void trace_request(const struct sim_sm *sm, const struct db_writer_request *request)
{
    static const char *const verbs[] = {[DB_WRITER_LOAD] = "load",
                                        [DB_WRITER_LEAD] = "lead",
                                        [DB_WRITER_FOLLOW] = "follow",
                                        [DB_WRITER_CONFIGURE] = "configure"};
    const struct db_writer_status *status = &request->status;
    char line[128];

    if (!is_on(sm))
        return;
    if (request->verb == DB_WRITER_COMMIT)
        snprintf(line, sizeof(line), "== commit of %zu changes", request->changes.n);
    else if (request->verb == DB_WRITER_STATUS)
        snprintf(line, sizeof(line),
                 "== status: role %d, master 0x%" PRIx64 ", up %d, link down %d, disk failing %d",
                 status->role, status->master_guid, status->subnet_up, status->own_link_down,
                 status->disk_failing);
    else
        snprintf(line, sizeof(line), "== %s, master 0x%" PRIx64, NAME_IN(verbs, request->verb),
                 request->master_guid);
    print(sm, line);
}

/* These hold the SM's sentences, or their lengths, or are random. */
static bool is_left_out(const char *column)
{
    static const char *const names[] = {"cause",         "text",    "raw_text",
                                        "history_bytes", "lineage", "term_id"};

    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(column, names[i]) == 0)
            return true;
    return false;
}

static sqlite3_stmt *prepare(struct sim *sim, sqlite3 *db, const char *sql)
{
    sqlite3_stmt *statement;

    if (sqlite3_prepare_v2(db, sql, -1, &statement, NULL) != SQLITE_OK)
        sim_fail(sim, "%s: %s", sql, sqlite3_errmsg(db));
    return statement;
}

static uint64_t add_value(uint64_t digest, sqlite3_value *value)
{
    digest = hash_u64(digest + (uint64_t)sqlite3_value_type(value));
    if (sqlite3_value_type(value) == SQLITE_INTEGER)
        return hash_u64(digest + (uint64_t)sqlite3_value_int64(value));
    const void *bytes = sqlite3_value_blob(value);

    return bytes ? hash_bytes(digest, bytes, (size_t)sqlite3_value_bytes(value)) : digest;
}

/* Whatever the order of the rows; 0 if there is none. */
static uint32_t digest_of_table(struct sim *sim, sqlite3 *db, const char *table)
{
    char *sql = xasprintf("SELECT * FROM \"%s\"", table);
    sqlite3_stmt *rows = prepare(sim, db, sql);
    ARRAY(int) columns = {0};
    uint64_t sum = 0;

    for (int i = 0; i < sqlite3_column_count(rows); i++)
        if (!is_left_out(sqlite3_column_name(rows, i)))
            array_push(&columns, i);
    while (sqlite3_step(rows) == SQLITE_ROW) {
        uint64_t row = 0;

        for_each_item (column, &columns)
            row = add_value(row, sqlite3_column_value(rows, *column));
        sum += row;
    }
    sqlite3_finalize(rows);
    array_free(&columns);
    free(sql);
    return (uint32_t)sum;
}

/* History follows from the successive states, and the other tables left out never change. */
static void describe_rows(char *line, struct sim_sm *sm)
{
    struct store_reader *reader = sim_borrow_reader(sm);
    sqlite3 *db = store_reader_db(reader);
    sqlite3_stmt *tables =
        prepare(sm->sim, db,
                "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB '*_past' "
                "AND name NOT IN ('number', 'octets', 'wire_field', 'explanation') ORDER BY name");

    while (sqlite3_step(tables) == SQLITE_ROW) {
        const char *table = (const char *)sqlite3_column_text(tables, 0);
        uint32_t digest = digest_of_table(sm->sim, db, table);

        if (digest)
            text_append(line, LINE_SIZE, " %s %08" PRIx32, table, digest);
    }
    sqlite3_finalize(tables);
    sim_return_reader(sm, reader);
}

void trace_event(struct sim_sm *sm, const struct db_writer_event *event)
{
    if (!is_on(sm) || event->news != DB_WRITER_COMMITTED)
        return;
    char line[LINE_SIZE] = "";

    text_append(line, LINE_SIZE, "== commit ends in %d", event->result);
    if (event->result == 0)
        describe_rows(line, sm);
    print(sm, line);
}

void trace_milestone(const struct sim_sm *sm, enum sm_milestone milestone)
{
    static const char *const names[] = {[SM_BECAME_MASTER] = "master",
                                        [SM_BECAME_STANDBY] = "standby",
                                        [SM_SUBNET_UP] = "subnet up",
                                        [SM_M_KEY_SETTLED] = "M_Key settled",
                                        [SM_SUBNET_SEEN] = "subnet seen",
                                        [SM_STOPPED] = "stopped",
                                        [SM_FAILED] = "failed"};
    char line[32];

    if (!is_on(sm))
        return;
    snprintf(line, sizeof(line), "== %s", NAME_IN(names, milestone));
    print(sm, line);
}
