/* Turns the rows of port_metrics.sql on their side, as Prometheus wants each metric's samples
 * together. A large fabric has nearly two million, so none goes through printf or SQL's sorter. */
#include "commands.h"

#include <string.h>

enum { DEVICE, GUID, PORT, NAME, LID, FIRST_UPLINK_LABEL, FIRST_METRIC = FIRST_UPLINK_LABEL + 5 };
enum { SWITCHES, ADAPTERS, DEVICE_KINDS };
enum { BUFFER_SIZE = 1 << 18, NUMBER_SIZE = 32 };

typedef ARRAY(char) bytes;

/* Each list has a text for every port, end to end, each with its NUL. An empty one is no sample. */
struct devices {
    size_t n_ports;
    bytes labels, info, uplink_info;
    bytes *columns;
    char last_guid[NUMBER_SIZE];
};

struct samples {
    ARRAY(char *) names;
    struct devices kinds[DEVICE_KINDS];
};

static void add_bytes(bytes *to, const char *text, size_t size)
{
    if (!to->items || to->n + size > to->capacity) {
        to->capacity = 2 * (to->n + size) + 1;
        to->items = xrealloc(to->items, to->capacity);
    }
    memcpy(to->items + to->n, text, size);
    to->n += size;
}

static void end_text(bytes *to)
{
    add_bytes(to, "", 1);
}

/* A stored name has no line feed, so only these two need escaping. */
static void add_escaped(bytes *to, const char *text)
{
    for (size_t run; text[run = strcspn(text, "\\\"")]; text += run + 1) {
        add_bytes(to, text, run);
        add_bytes(to, (char[]){'\\', text[run]}, 2);
    }
    add_bytes(to, text, strlen(text));
}

static void add_value(bytes *to, sqlite3_stmt *row, int column)
{
    sqlite3_value *value = sqlite3_column_value(row, column);
    char digits[NUMBER_SIZE], *end = digits + sizeof(digits), *start = end;

    if (sqlite3_value_type(value) != SQLITE_INTEGER) {
        add_escaped(to, column_text(row, column));
        return;
    }
    for (uint64_t rest = (uint64_t)sqlite3_value_int64(value); rest || start == end; rest /= 10)
        *--start = (char)('0' + rest % 10);
    add_bytes(to, start, (size_t)(end - start));
}

static void add_label(bytes *to, const char *name, sqlite3_stmt *row, int column)
{
    if (column != GUID)
        add_bytes(to, ",", 1);
    add_bytes(to, name, strlen(name));
    add_bytes(to, "=\"", 2);
    add_value(to, row, column);
    add_bytes(to, "\"", 1);
}

/* A switch's ports come together, and the first stands for the switch. */
static void keep_labels(struct devices *devices, const char *device, sqlite3_stmt *row)
{
    size_t start = devices->labels.n;

    add_label(&devices->labels, "guid", row, GUID);
    add_label(&devices->labels, "port", row, PORT);
    add_bytes(&devices->uplink_info, devices->labels.items + start, devices->labels.n - start);
    add_label(&devices->uplink_info, device, row, NAME);
    for (int column = FIRST_UPLINK_LABEL; column < FIRST_METRIC; column++)
        add_label(&devices->uplink_info, sqlite3_column_name(row, column), row, column);
    if (strcmp(devices->last_guid, column_text(row, GUID)) != 0) {
        snprintf(devices->last_guid, sizeof(devices->last_guid), "%s", column_text(row, GUID));
        add_label(&devices->info, "guid", row, GUID);
        add_label(&devices->info, device, row, NAME);
        add_label(&devices->info, "lid", row, LID);
    }
    end_text(&devices->labels);
    end_text(&devices->uplink_info);
    end_text(&devices->info);
}

static int keep_row(void *context, sqlite3_stmt *statement, bool row)
{
    struct samples *samples = context;

    if (!row) {
        for (int i = FIRST_METRIC; i < sqlite3_column_count(statement); i++)
            array_push(&samples->names, xstrdup(sqlite3_column_name(statement, i)));
        for (size_t kind = 0; kind < DEVICE_KINDS; kind++)
            samples->kinds[kind].columns = xcalloc(samples->names.n + 1, sizeof(bytes));
        return QUERY_OK;
    }
    const char *device = column_text(statement, DEVICE);
    struct devices *devices = &samples->kinds[strcmp(device, "switch") == 0 ? SWITCHES : ADAPTERS];

    devices->n_ports++;
    keep_labels(devices, device, statement);
    for (size_t i = 0; i < samples->names.n; i++) {
        add_value(&devices->columns[i], statement, FIRST_METRIC + (int)i);
        end_text(&devices->columns[i]);
    }
    return QUERY_OK;
}

struct writer {
    FILE *file;
    size_t used;
    char buffer[BUFFER_SIZE];
};

static void flush(struct writer *writer)
{
    fwrite(writer->buffer, 1, writer->used, writer->file);
    writer->used = 0;
}

static void put(struct writer *writer, const char *text, size_t size)
{
    if (writer->used + size > BUFFER_SIZE) {
        flush(writer);
        fwrite(text, 1, size, writer->file);
        return;
    }
    memcpy(writer->buffer + writer->used, text, size);
    writer->used += size;
}

/* An _info metric has the value 1, so `value` lists its labels. */
static void write_family(struct writer *writer, size_t kind, const char *column,
                         const struct devices *devices, const char *value)
{
    bool is_info = strstr(column, "info"), is_rate = strstr(column, "rate_"), announced = false;
    const char *device = kind == SWITCHES ? "switch" : "hca", *labels = devices->labels.items;
    /* The exporter gives a rate to each port of a switch, but to an adapter by its GUID alone. */
    char *name = xasprintf("infiniband_%s_%s%s{", device,
                           is_rate && kind == SWITCHES ? "port_" : "", column);
    size_t name_size = strlen(name);

    for (size_t i = 0; i < devices->n_ports; i++) {
        size_t labels_size = strlen(labels), value_size = strlen(value);

        if (value_size && !announced) {
            flush(writer);
            fprintf(writer->file, "# HELP %.*s InfiniBand %s: %s.\n# TYPE %.*s %s\n",
                    (int)name_size - 1, name, device, column, (int)name_size - 1, name,
                    is_info || is_rate ? "gauge" : "counter");
            announced = true;
        }
        if (value_size) {
            put(writer, name, name_size);
            if (is_info)
                put(writer, value, value_size);
            else
                put(writer, labels,
                    is_rate && kind == ADAPTERS ? strcspn(labels, ",") : labels_size);
            put(writer, "} ", 2);
            put(writer, is_info ? "1" : value, is_info ? 1 : value_size);
            put(writer, "\n", 1);
        }
        labels += labels_size + 1;
        value += value_size + 1;
    }
    free(name);
}

int command_port_metrics(struct session *session, const struct report *report)
{
    struct writer *writer = xcalloc(1, sizeof(*writer));
    struct parameters none = {0};
    struct samples samples = {0};
    int rc = query_run(session, report->origin, report->sql, &none, keep_row, &samples);

    writer->file = session->file;
    for (size_t kind = 0; kind < DEVICE_KINDS; kind++) {
        struct devices *devices = &samples.kinds[kind];

        if (rc == QUERY_OK) {
            write_family(writer, kind, "info", devices, devices->info.items);
            write_family(writer, kind, "uplink_info", devices, devices->uplink_info.items);
        }
        for (size_t i = 0; i < samples.names.n; i++) {
            if (rc == QUERY_OK)
                write_family(writer, kind, samples.names.items[i], devices,
                             devices->columns[i].items);
            array_free(&devices->columns[i]);
        }
        array_free(&devices->labels);
        array_free(&devices->info);
        array_free(&devices->uplink_info);
        free(devices->columns);
    }
    flush(writer);
    for_each_item (name, &samples.names)
        free(*name);
    array_free(&samples.names);
    free(writer);
    return rc;
}
