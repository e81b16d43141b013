#include "sqlsm/query/output.h"

#include "sqlsm/base/cow.h"

#include <string.h>
#include <wchar.h>

/* A table is aligned a batch at a time, so that an endless result needs no more memory. One long
 * value sticks out of its column rather than padding every other row. */
enum { BATCH_CELLS = 200000, WIDEST_COLUMN = 120 };

struct column {
    char *name;
    char *key; /* In JSON, where no two may be alike. */
    int width;
    bool has_text, has_number;
};

struct output {
    struct rows rows;
    FILE *file;
    enum format format;
    bool header, header_due;
    ARRAY(struct column) columns;
    ARRAY(char *) held; /* A table's cells, already printable. */
    size_t next_column, n_rows;
};

static int display_width(const char *text)
{
    mbstate_t state = {0};
    int width = 0;

    for (const char *end = text + strlen(text); text < end;) {
        wchar_t wide = L'?';
        size_t length = mbrtowc(&wide, text, (size_t)(end - text), &state);

        width += abs(wcwidth(wide));
        text += length <= 4 ? length : 1;
    }
    return width;
}

static void widen(struct column *column, const char *text)
{
    int width = display_width(text);

    if (width <= WIDEST_COLUMN)
        column->width = MAX(column->width, width);
}

/* Spaces are owed until something follows them, so that no line ends in one. */
static void write_aligned(struct output *out, size_t index, const char *text, int *owed)
{
    const struct column *column = &out->columns.items[index];
    int slack = MAX(0, column->width - display_width(text));
    bool right = column->has_number && !column->has_text;

    *owed += right ? slack : 0;
    if (*text) {
        fprintf(out->file, "%*s%s", *owed, "", text);
        *owed = 0;
    }
    *owed += 2 + (right ? 0 : slack);
    if (index + 1 == out->columns.n) {
        fputc('\n', out->file);
        *owed = 0;
    }
}

static void write_table_header(struct output *out)
{
    char rule[WIDEST_COLUMN + 1];
    int owed = 0;

    for (size_t i = 0; i < out->columns.n; i++) {
        char *name = printable(out->columns.items[i].name, strlen(out->columns.items[i].name));

        widen(&out->columns.items[i], name);
        write_aligned(out, i, name, &owed);
        free(name);
    }
    memset(rule, '-', WIDEST_COLUMN);
    rule[WIDEST_COLUMN] = '\0';
    for (size_t i = 0; i < out->columns.n; i++)
        write_aligned(out, i, rule + WIDEST_COLUMN - out->columns.items[i].width, &owed);
}

static void write_held(struct output *out)
{
    int owed = 0;

    if (out->header_due)
        write_table_header(out);
    out->header_due = false;
    for (size_t i = 0, column = 0; i < out->held.n; i++) {
        write_aligned(out, column, out->held.items[i], &owed);
        column = column + 1 < out->columns.n ? column + 1 : 0;
        free(out->held.items[i]);
    }
    out->held.n = 0;
}

/* The text up to the next ASCII control, with `escape` before each byte that is in `special`. */
static size_t write_run(FILE *file, const char *text, size_t size, const char *special, char escape)
{
    size_t length = 0;

    /* Most text needs no copy. */
    while (length < size && text[length] >= ' ' && text[length] <= '~' && text[length] != '"' &&
           text[length] != '\\')
        length++;
    if (length == size) {
        fwrite(text, 1, size, file);
        return size;
    }
    while (length < size && (uint8_t)text[length] >= ' ')
        length++;
    char *safe = printable(text, length);

    for (const char *at = safe; *at; at++) {
        if (strchr(special, *at))
            fputc(escape, file);
        fputc(*at, file);
    }
    free(safe);
    return length;
}

static void write_json_string(FILE *file, const char *text, size_t size)
{
    fputc('"', file);
    for (size_t at = 0; at < size; at++) {
        at += write_run(file, text + at, size - at, "\"\\", '\\');
        if (at < size)
            fprintf(file, text[at] == '\n' ? "\\n" : "\\u%04x", text[at]);
    }
    fputc('"', file);
}

/* A spreadsheet runs a field that starts like a formula, even in quotes: it gets an apostrophe. */
static void write_csv_field(FILE *file, const char *text, size_t size)
{
    size_t blanks = 0;
    bool quoted = size == 0;

    while (blanks < size && (text[blanks] == ' ' || text[blanks] == '\n'))
        blanks++;
    for (size_t at = 0; at < size; at++)
        quoted |= text[at] && strchr("\",;\n", text[at]);
    if (quoted)
        fputc('"', file);
    if (blanks < size && text[blanks] && strchr("=+-@", text[blanks]))
        fputc('\'', file);
    for (size_t at = 0; at < size; at++) {
        at += write_run(file, text + at, size - at, "\"", '"');
        if (at < size)
            fprintf(file, text[at] == '\n' ? "\n" : "\\x%02x", text[at]);
    }
    if (quoted)
        fputc('"', file);
}

static void put_json(struct output *out, const char *text, size_t size, bool number)
{
    const char *name = out->columns.items[out->next_column].key;

    fputs(out->next_column ? "," : out->n_rows ? ",\n{" : "[{", out->file);
    write_json_string(out->file, name, strlen(name));
    fputc(':', out->file);
    if (text && !number)
        write_json_string(out->file, text, size);
    else
        fputs(text ? text : "null", out->file);
    if (out->next_column + 1 == out->columns.n)
        fputc('}', out->file);
}

static void put_csv(struct output *out, size_t index, const char *text, size_t size, bool number)
{
    if (text && number)
        fputs(text, out->file);
    else if (text)
        write_csv_field(out->file, text, size);
    fputc(index + 1 == out->columns.n ? '\n' : ',', out->file);
}

static void put_table(struct output *out, const char *text, size_t size, bool number)
{
    struct column *column = &out->columns.items[out->next_column];
    char *cell = printable(text, size);

    column->has_number |= number;
    column->has_text |= size && !number;
    widen(column, cell);
    array_push(&out->held, cell);
    if (out->next_column + 1 == out->columns.n && out->held.n >= BATCH_CELLS)
        write_held(out);
}

static void put_line(struct output *out, const char *text, size_t size)
{
    char *cell = printable(text, size);

    fprintf(out->file, "%s%c", cell, out->next_column + 1 == out->columns.n ? '\n' : ' ');
    free(cell);
}

static void put(struct rows *rows, const char *text, size_t size, bool number)
{
    struct output *out = (struct output *)rows;

    if (out->format == FORMAT_JSON)
        put_json(out, text, size, number);
    else if (out->format == FORMAT_CSV)
        put_csv(out, out->next_column, text, size, number);
    else if (out->format == FORMAT_TABLE)
        put_table(out, text, size, number);
    else
        put_line(out, text, size);
    if (++out->next_column == out->columns.n) {
        out->next_column = 0;
        out->n_rows++;
        rows->stopped = ferror(out->file);
    }
}

static void end_result(struct output *out)
{
    write_held(out);
    for_each_item (column, &out->columns) {
        free(column->name);
        free(column->key);
    }
    out->columns.n = 0;
}

static struct cow_entry *uses_of(const struct cow_map **uses, const char *key)
{
    char *written = printable(key, strlen(key));
    struct cow_key hash = {0, hash_bytes(0, written, strlen(written))};

    free(written);
    return cow_map_put(uses, hash);
}

/* A parser keeps only one of two equal keys. A later column of the same name becomes `name:1`, as
 * in a subquery of SQLite's, unless another column has that name. */
static void give_keys(struct output *out)
{
    const struct cow_map *uses = NULL;

    for_each_item (column, &out->columns)
        if (uses_of(&uses, column->name)->value++ == 0)
            column->key = xstrdup(column->name);
    for_each_item (column, &out->columns) {
        for (unsigned n = 1; !column->key; n++) {
            char *key = xasprintf("%s:%u", column->name, n);

            if (uses_of(&uses, key)->value++ == 0)
                column->key = key;
            else
                free(key);
        }
    }
    cow_release(uses);
}

static void name_columns(struct rows *rows, const char *const *names, size_t n)
{
    struct output *out = (struct output *)rows;
    bool same = n == out->columns.n;

    for (size_t i = 0; same && i < n; i++)
        same = strcmp(names[i], out->columns.items[i].name) == 0;
    if (same)
        return;
    bool apart = out->columns.n && out->header && out->format <= FORMAT_CSV;

    end_result(out);
    if (apart)
        fputc('\n', out->file);
    for (size_t i = 0; i < n; i++)
        array_push(&out->columns, (struct column){.name = xstrdup(names[i])});
    give_keys(out);
    out->header_due = out->header && out->format == FORMAT_TABLE;
    for (size_t i = 0; out->header && out->format == FORMAT_CSV && i < n; i++)
        put_csv(out, i, names[i], strlen(names[i]), false);
}

static void flush(struct rows *rows)
{
    rows->stopped |= fflush(((struct output *)rows)->file) != 0;
}

struct rows *output_new(FILE *file, enum format format, bool header)
{
    struct output *out = xcalloc(1, sizeof(*out));

    *out = (struct output){
        {name_columns, put, flush, false}, .file = file, .format = format, .header = header};
    return &out->rows;
}

void output_close(struct rows *rows)
{
    struct output *out = (struct output *)rows;

    if (out->format == FORMAT_JSON && out->columns.n)
        fputs(out->n_rows ? "]\n" : "[]\n", out->file);
    end_result(out);
    array_free(&out->columns);
    array_free(&out->held);
    free(out);
}
