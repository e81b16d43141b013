/* The rows that a sweep reads and writes. */
#include "parts.h"

#include <errno.h>

enum { FIRST_VALUE_COLUMN = 12 };

static struct cell cell_count(int64_t count)
{
    return count == COUNT_UNKNOWN ? cell_text(NULL) : cell_int(count);
}

static struct counted_port port_of_row(sqlite3_stmt *row)
{
    const char *guid = (const char *)sqlite3_column_text(row, 1);
    struct counted_port port = {
        .id = (uint32_t)sqlite3_column_int64(row, 0),
        .node_guid = strtoull(guid ? guid : "", NULL, 16),
        .number = (uint8_t)sqlite3_column_int(row, 2),
        .peer = (uint32_t)sqlite3_column_int64(row, 3),
        .read_at_ms = sqlite3_column_int64(row, 4),
        .outcome = (uint8_t)sqlite3_column_int(row, 5),
        .abilities = (uint32_t)sqlite3_column_int64(row, 6),
        .saturated = (uint32_t)sqlite3_column_int64(row, 7),
        .losses = (uint32_t)sqlite3_column_int64(row, 8),
        .link_settings = (uint32_t)sqlite3_column_int64(row, 9),
        .outage = (uint32_t)sqlite3_column_int64(row, 10),
        .booted_at_ms = sqlite3_column_int64(row, 11),
    };

    for (int counter = 0; counter < COUNTERS; counter++) {
        sqlite3_value *value = sqlite3_column_value(row, FIRST_VALUE_COLUMN + counter);

        port.values[counter] =
            sqlite3_value_type(value) == SQLITE_NULL ? COUNT_UNKNOWN : sqlite3_value_int64(value);
    }
    return port;
}

int counters_load_ports(struct counters *counters, counted_ports *out)
{
    struct db *db = &counters->db;
    sqlite3_stmt *query = db_query(db, "ports", NULL);

    out->n = 0;
    while (db_step(db, query))
        array_push(out, port_of_row(query));
    for_each_item (port, out)
        if (port->id != port - out->items + 1 || port->peer > out->n)
            db_fail(db, -EBADMSG, "rows of counted_port are missing; move the file away");
    return db_finish(db);
}

void counters_put_port(struct counters *counters, const struct counted_port *port)
{
    char guid[CELL_GUID_SIZE];
    struct cell cells[FIRST_VALUE_COLUMN + COUNTERS + 1] = {
        cell_int(port->id),        cell_guid(guid, port->node_guid), cell_int(port->number),
        cell_int(port->peer),      cell_int(port->read_at_ms),       cell_int(port->outcome),
        cell_int(port->abilities),

        cell_int(port->saturated), cell_int(port->losses),           cell_int(port->link_settings),
        cell_int(port->outage),    cell_int(port->booted_at_ms),
    };

    for (int counter = 0; counter < COUNTERS; counter++)
        cells[FIRST_VALUE_COLUMN + counter] = cell_count(port->values[counter]);
    db_run(&counters->db, port->id > counters->last_port ? "add_port" : "update_port", cells);
}

void counters_add_sweep(struct counters *counters, const struct counter_sweep *sweep)
{
    struct db *db = &counters->db;
    char text[CELL_TIME_SIZE];
    struct cell at = cell_time(text, sweep->at_ms);

    db_run(db, "pull_back_sweeps", CELLS(cell_int(sweep->at_ms), at));
    db_run(db, "add_sweep",
           CELLS(cell_int(sweep->at_ms), at, cell_int(sweep->interval_ms), cell_int(sweep->took_ms),
                 cell_int(sweep->n_ports), cell_int(sweep->n_unread)));
    counters->sweep = db_number(db, "last_sweep", NULL);
}

void counters_add_rise(struct counters *counters, const struct counter_rise *rise)
{
    db_run(&counters->db, "add_rise",
           CELLS(cell_int(counters->sweep), cell_int(rise->port), cell_int(rise->peer),
                 cell_int(rise->counter), cell_int(rise->increase), cell_int(rise->at_least),
                 cell_int(rise->ms), cell_int(rise->mbps), cell_int(rise->excuse)));
}

void counters_add_flow(struct counters *counters, const struct counter_flow *flow)
{
    db_run(&counters->db, "add_flow",
           CELLS(cell_int(counters->sweep), cell_int(flow->port), cell_int(flow->ms),
                 cell_count(flow->xmit_words), cell_count(flow->rcv_words),
                 cell_count(flow->xmit_wait), cell_count(flow->waited_ms),
                 cell_int(flow->at_least)));
}

void counters_decide(struct counters *counters, uint32_t port, enum excuse excuse)
{
    db_run(&counters->db, "decide", CELLS(cell_int(port), cell_int(excuse)));
}
