/* Turns the rows of port_metrics.sql on their side, as Prometheus wants each metric's samples
 * together. A large fabric has nearly two million, so none goes through printf or SQL's sorter. */
#include "commands.h"

#include <string.h>

enum { DEVICE, LABELS, FIRST_METRIC };
enum { SWITCHES, ADAPTERS, DEVICE_KINDS };
enum { BUFFER_SIZE = 1 << 18, NUMBER_SIZE = 32 };

typedef ARRAY(char) bytes;

/* Texts are kept end to end, each with its NUL. */
struct devices {
    size_t n_ports;
    bytes labels;
    bytes *columns; /* An empty text stands for NULL. */
};

struct samples {
    ARRAY(char *) names;
    struct devices kinds[DEVICE_KINDS];
};

static void add_text(bytes *to, const char *text, size_t size)
{
    if (to->n + size + 1 > to->capacity) {
        to->capacity = 2 * (to->n + size + 1);
        to->items = xrealloc(to->items, to->capacity);
    }
    memcpy(to->items + to->n, text, size);
    to->n += size;
    to->items[to->n++] = '\0';
}

static void add_value(bytes *to, sqlite3_value *value)
{
    if (sqlite3_value_type(value) != SQLITE_INTEGER) {
        const char *text = (const char *)sqlite3_value_text(value);

        add_text(to, text ? text : "", (size_t)sqlite3_value_bytes(value));
        return;
    }
    char digits[NUMBER_SIZE], *end = digits + sizeof(digits), *start = end;

    for (uint64_t rest = (uint64_t)sqlite3_value_int64(value); rest || start == end; rest /= 10)
        *--start = (char)('0' + rest % 10);
    add_text(to, start, (size_t)(end - start));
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
    struct devices *devices =
        &samples
             ->kinds[strcmp(column_text(statement, DEVICE), "switch") == 0 ? SWITCHES : ADAPTERS];

    devices->n_ports++;
    add_value(&devices->labels, sqlite3_column_value(statement, LABELS));
    for (size_t i = 0; i < samples->names.n; i++)
        add_value(&devices->columns[i], sqlite3_column_value(statement, FIRST_METRIC + (int)i));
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

        for (size_t i = 0; i < samples.names.n; i++) {
            if (rc == QUERY_OK)
                write_family(writer, kind, samples.names.items[i], devices,
                             devices->columns[i].items);
            array_free(&devices->columns[i]);
        }
        array_free(&devices->labels);
        free(devices->columns);
    }
    flush(writer);
    for_each_item (name, &samples.names)
        free(*name);
    array_free(&samples.names);
    free(writer);
    return rc;
}
