/* The templates that write the same SQL for each table: see schema/past.sql. */
#include "schema.h"

#include <assert.h>
#include <string.h>

struct column {
    char *name, *type;
    bool is_key;
};
typedef ARRAY(struct column) column_list;

/* Whether `text` starts with the word, and the word ends there. */
static bool starts_with_word(const char *text, const char *word)
{
    return strcspn(text, "|}") == strlen(word) && strncmp(text, word, strlen(word)) == 0;
}

static bool in_set(const char *set, const struct column *column)
{
    if (starts_with_word(set, "key"))
        return column->is_key;
    if (starts_with_word(set, "rest"))
        return !column->is_key;
    if (starts_with_word(set, "node"))
        return strcmp(column->name, "node") == 0;
    if (starts_with_word(set, "shown"))
        return !column->is_key && strcmp(column->name, "since") != 0 &&
               strncmp(column->name, "raw_", strlen("raw_")) != 0;
    assert(starts_with_word(set, "all"));
    return true;
}

static void repeat(sqlite3_str *out, const char *set, const column_list *columns)
{
    const char *text = set + strcspn(set, "|") + 1, *separator = text + strcspn(text, "|") + 1;
    bool first = true;

    for_each_item (column, columns) {
        if (!in_set(set, column))
            continue;
        if (!first)
            sqlite3_str_append(out, separator, (int)strcspn(separator, "}"));
        first = false;
        for (const char *at = text; *at != '|'; at++) {
            if (*at == '$' || *at == '^')
                sqlite3_str_appendall(out, *at == '$' ? column->name : column->type);
            else
                sqlite3_str_appendchar(out, 1, *at);
        }
    }
}

static column_list columns_of(struct db *db, const char *table)
{
    sqlite3_stmt *query = db_query(db, "columns_of_table", CELLS(cell_text(table)));
    column_list columns = {0};

    while (db_step(db, query))
        array_push(&columns, (struct column){xstrdup((const char *)sqlite3_column_text(query, 0)),
                                             xstrdup((const char *)sqlite3_column_text(query, 1)),
                                             sqlite3_column_int(query, 2) != 0});
    return columns;
}

char *schema_expand(struct db *db, const char *template, const char *table, int64_t change)
{
    column_list columns = table && strchr(template, '|') ? columns_of(db, table) : (column_list){0};
    sqlite3_str *out = sqlite3_str_new(NULL);

    for (const char *at = template; *at; at++) {
        if (at[0] == '-' && at[1] == '-') {
            at += strcspn(at, "\n") - 1;
            continue;
        }
        if (*at != '{')
            sqlite3_str_appendchar(out, 1, *at);
        else if (starts_with_word(at + 1, "table"))
            sqlite3_str_appendall(out, table);
        else if (starts_with_word(at + 1, "change"))
            sqlite3_str_appendf(out, "%lld", (long long)change);
        else
            repeat(out, at + 1, &columns);
        if (*at == '{')
            at += strcspn(at, "}");
    }
    db_check(db, sqlite3_str_errcode(out));
    char *sql = xstrdup(sqlite3_str_length(out) ? sqlite3_str_value(out) : "");

    sqlite3_free(sqlite3_str_finish(out));
    for_each_item (column, &columns) {
        free(column->name);
        free(column->type);
    }
    array_free(&columns);
    return sql;
}

char *schema_expand_wall_times(const char *sql)
{
    static const char call[] = "WALL_TIME(";
    static const char label[] = "ifnull((SELECT strftime('%Y-%m-%dT%H:%M:%fZ', $, printf('%.3f "
                                "seconds', max(wall_offset_ms,"
                                " offset_ms - (# - from_ms) * 9 / 10) / 1000.0))"
                                " FROM clock WHERE from_ms <= # ORDER BY from_ms DESC LIMIT 1), $)";
    sqlite3_str *out = sqlite3_str_new(NULL);

    for (const char *found; (found = strstr(sql, call)); sql += strlen(")")) {
        const char *column = found + strlen(call);
        int length = (int)strcspn(column, ")");

        sqlite3_str_append(out, sql, (int)(found - sql));
        for (const char *at = label; *at; at++) {
            if (*at == '$')
                sqlite3_str_append(out, column, length);
            else if (*at == '#')
                sqlite3_str_appendf(
                    out, "CAST(round((julianday(%.*s) - 2440587.5) * 86400000) AS INTEGER)", length,
                    column);
            else
                sqlite3_str_appendchar(out, 1, *at);
        }
        sql = column + length;
    }
    char *whole = xasprintf("%s%s", sqlite3_str_length(out) ? sqlite3_str_value(out) : "", sql);

    sqlite3_free(sqlite3_str_finish(out));
    return whole;
}
