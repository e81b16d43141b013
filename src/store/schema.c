#include "schema.h"

#include "migration_functions.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

typedef ARRAY(char *) text_list;

/* A query's first column, gathered up so that the schema may change while we go through it. */
static text_list texts_of(struct db *db, const char *query_name)
{
    sqlite3_stmt *query = db_query(db, query_name, NULL);
    text_list texts = {0};

    while (db_step(db, query))
        array_push(&texts, xstrdup((const char *)sqlite3_column_text(query, 0)));
    return texts;
}

static void free_texts(text_list *texts)
{
    for_each_item (text, texts)
        free(*text);
    array_free(texts);
}

static void exec_and_free(struct db *db, char *sql)
{
    db_exec(db, sql);
    free(sql);
}

static void exec_results(struct db *db, const char *query_name)
{
    text_list statements = texts_of(db, query_name);

    for_each_item (statement, &statements)
        db_exec(db, *statement);
    free_texts(&statements);
}

static unsigned count_files(const struct embedded_file *files)
{
    unsigned n = 0;

    while (files && files[n].name)
        n++;
    return n;
}

unsigned schema_version(const struct embedded_file *more)
{
    return 1 + count_files(embedded_migrations) + count_files(more);
}

unsigned schema_version_of(struct db *db)
{
    int64_t application = db_pragma(db, "application_id"), version = db_pragma(db, "user_version");

    if (application == SCHEMA_APPLICATION_ID && version > 0)
        return (unsigned)version;
    if (application || version || db_number(db, "count_objects", NULL))
        db_fail(db, -EINVAL, "it is a SQLite database, but not sqlsm's");
    return 0;
}

struct explainer {
    const char *view; /* NULL outside a view's list of columns. */
    int position, depth;
    text_list names, meanings; /* Every explanation so far. Neither list owns its text. */
};

static void explain_column(struct db *db, struct explainer *state, char *code, char *meaning)
{
    char *end = code + strlen(code), *name;

    while (end > code && !isalnum((unsigned char)end[-1]))
        *--end = '\0';
    for (name = end; name > code && (isalnum((unsigned char)name[-1]) || name[-1] == '_');)
        name--;
    for (size_t i = state->names.n; !meaning && i-- > 0;)
        if (strcmp(state->names.items[i], name) == 0)
            meaning = state->meanings.items[i];
    array_push(&state->names, name);
    array_push(&state->meanings, meaning);
    db_run(db, "explain",
           CELLS(cell_text(state->view), cell_int(++state->position), cell_text(name),
                 cell_text(meaning)));
}

static void explain_line(struct db *db, struct explainer *state, char *line, const char *next)
{
    char *meaning = strstr(line, " -- ");

    if (meaning) {
        *meaning = '\0';
        meaning += strlen(" -- ");
    }
    if (meaning && strncmp(line, "CREATE VIEW ", strlen("CREATE VIEW ")) == 0) {
        line += strlen("CREATE VIEW ");
        state->view = strsep(&line, " ");
        state->position = 0;
        db_run(db, "explain",
               CELLS(cell_text(state->view), cell_int(0), cell_text(NULL), cell_text(meaning)));
    } else if (state->view && *line) {
        bool last = strncmp(next, "FROM ", strlen("FROM ")) == 0;

        for (const char *at = line; *at; at++)
            state->depth += (*at == '(') - (*at == ')');
        if (state->depth == 0 && (last || line[strlen(line) - 1] == ','))
            explain_column(db, state, line, meaning);
        if (last)
            state->view = NULL;
    }
}

/* Makes a file's views, and records the comments on them as views.sql describes. */
static void make_explained_views(struct db *db, const char *file)
{
    char *text = xstrdup(sql_file(embedded_schema, file));
    struct explainer state = {0};

    exec_and_free(db, schema_expand_wall_times(text));
    for (char *rest = text, *line = strsep(&rest, "\n"); rest; line = strsep(&rest, "\n"))
        explain_line(db, &state, line, rest);
    array_free(&state.names);
    array_free(&state.meanings);
    free(text);
}

static char *expand_section(struct db *db, const char *text, const char *name, const char *table,
                            int64_t change)
{
    char *template = sql_section(text, name);
    char *sql = schema_expand(db, template, table, change);

    free(template);
    return sql;
}

/* ALTER TABLE puts a new column after `until`. Such a twin is made again, so that it is the same as
 * in a fresh database: views match it to its table by position. */
static void make_past(struct db *db, const char *table)
{
    const char *statements = sql_file(embedded_statements, "statements");
    bool has_grown = db_number(db, "past_has_grown", CELLS(cell_text(table)));

    if (has_grown)
        exec_and_free(db, expand_section(db, statements, "put_past_by", table, 0));
    exec_and_free(db, schema_expand(db, sql_file(embedded_schema, "past"), table, 0));
    if (has_grown)
        exec_and_free(db, expand_section(db, statements, "put_past_back", table, 0));
}

static void make_history_and_views(struct db *db)
{
    text_list tables = texts_of(db, "tables_with_history");

    for_each_item (table, &tables)
        make_past(db, *table);
    free_texts(&tables);
    db_exec(db, sql_file(embedded_schema, "indexes"));
    make_explained_views(db, "views");
    make_explained_views(db, "history");
}

static void migrate(struct db *db, unsigned version, const struct embedded_file *more)
{
    unsigned built_in = schema_version(NULL);

    migration_functions_add(db);
    exec_results(db, "drop_views_and_triggers");
    for (; version < built_in; version++)
        db_exec(db, embedded_migrations[version - 1].text);
    for (; more && version < schema_version(more); version++)
        db_exec(db, more[version - built_in].text);
    make_history_and_views(db);
}

void schema_upgrade(struct db *db, unsigned from_version, const struct embedded_file *more)
{
    unsigned last = schema_version(more);

    db_exec(db, "BEGIN IMMEDIATE");
    if (from_version == 0) {
        db_exec(db, sql_file(embedded_schema, "tables"));
        make_history_and_views(db);
        from_version = schema_version(NULL);
    }
    if (from_version < last)
        migrate(db, from_version, more);
    exec_and_free(db, xasprintf("PRAGMA application_id = %d; PRAGMA user_version = %u; COMMIT",
                                SCHEMA_APPLICATION_ID, last));
    db_rollback(db);
}

static bool has_later_past(struct db *db, const char *table, int64_t change)
{
    char *sql = expand_section(db, sql_file(embedded_statements, "statements"), "has_later_past",
                               table, change);
    sqlite3_stmt *query = db_prepare(db, sql);
    bool found = db_step(db, query);

    sqlite3_finalize(query);
    free(sql);
    return found;
}

static void make_views_temporary(struct db *db)
{
    const char *start = "\nCREATE VIEW ";
    char *views = schema_expand_wall_times(sql_file(embedded_schema, "views"));

    for (const char *at = views; (at = strstr(at, start));) {
        at += strlen(start);
        const char *end = strstr(at, start);

        exec_and_free(db, xasprintf("CREATE TEMP VIEW IF NOT EXISTS %.*s",
                                    (int)(end ? (size_t)(end - at) : strlen(at)), at));
    }
    free(views);
}

void schema_as_of(struct db *db, int64_t change)
{
    const char *stand_ins = sql_file(embedded_schema, "as_of");

    exec_results(db, "drop_stand_ins");
    if (change == 0)
        return;
    text_list tables = texts_of(db, "tables_with_history");

    for_each_item (table, &tables) {
        const char *name =
            has_later_past(db, *table, change) ? "table" : "table_with_no_later_past";

        exec_and_free(db, expand_section(db, stand_ins, name, *table, change));
    }
    free_texts(&tables);
    exec_and_free(db, expand_section(db, stand_ins, "views", NULL, change));
    make_views_temporary(db);
}
