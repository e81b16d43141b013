#include "lines.h"

#include "sqlsm/query/query.h"

#include <inttypes.h>
#include <string.h>

enum { LINES_SEARCHED = 200 };

const char *const line_column_names[LINE_COLUMNS] = {"object", "node", "node_guid", "key",
                                                     "old",    "new",  "summary",   "text"};

/* The parts of schema/history.sql, in its order. */
static const struct part {
    const char *table, *view;
    bool mixed; /* Its lines are about several views, so one that has had its share ends nothing. */
} parts[] = {
    {"fabric", "fabric_lines", false},
    {"node", "node_lines", false},
    {"port", "port_lines", true},
    {"port", "wire_diff", true},
    {"node", "wire_diff", true},
    {"cc_table", "wire_diff", true},
    {"document", "document_lines", true},
    {"partition", "partition_lines", false},
    {"edited_partition", "edited_partition_lines", false},
    {"edited_member", "edited_member_lines", false},
    {"edited_hardware", "edited_hardware_lines", false},
    {"pkey_claim", "pkey_claim_lines", true},
    {"mcast_group", "mcast_group_lines", false},
    {"mcast_member", "mcast_member_lines", false},
    {"service", "service_lines", false},
    {"subscription", "subscription_lines", false},
    {"sm", "sm_lines", false},
    {"note", "note_lines", false},
    {"lft_block", "lft_block_lines", false},
    {"mft_block", "mft_block_lines", false},
    {"pkey_table", "pkey_table_lines", false},
    {"sl2vl_table", "sl2vl_table_lines", false},
    {"vlarb_table", "vlarb_table_lines", false},
    {"guid_table", "guid_table_lines", false},
    {"cc_table", "cc_table_lines", false},
};

struct share {
    uint64_t view_hash;
    size_t n_lines;
};

struct lines {
    struct session *session;
    const char *node;
    size_t most;
    /* Kept, and made when first needed, since they cost more to prepare than to run. */
    sqlite3_stmt *tables, *of_part[COUNT_OF(parts)];
    ARRAY(struct share) shares; /* Of the change being read. */
};

struct lines *lines_new(struct session *session, const char *node, size_t most)
{
    struct lines *lines = xcalloc(1, sizeof(*lines));

    *lines = (struct lines){.session = session, .node = node, .most = most};
    return lines;
}

void lines_forget_statements(struct lines *lines)
{
    sqlite3_finalize(lines->tables);
    lines->tables = NULL;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        sqlite3_finalize(lines->of_part[i]);
        lines->of_part[i] = NULL;
    }
}

void lines_free(struct lines *lines)
{
    lines_forget_statements(lines);
    array_free(&lines->shares);
    free(lines);
}

static int prepare(struct lines *lines, const char *name, const char *view, sqlite3_stmt **out)
{
    const char *query = embedded_text(embedded_queries, name);
    char *sql = view ? xasprintf("WITH part AS (SELECT * FROM %s%s)\n%s", view,
                                 lines->node ? " WHERE node_guid = :node" : "", query)
                     : xstrdup(query);
    int rc = query_prepare(lines->session, name, sql, out);

    if (rc == QUERY_OK && lines->node)
        sqlite3_bind_text(*out, sqlite3_bind_parameter_index(*out, ":node"), lines->node, -1,
                          SQLITE_STATIC);
    free(sql);
    return rc;
}

static void aim(sqlite3_stmt *statement, int64_t change)
{
    sqlite3_bind_int64(statement, sqlite3_bind_parameter_index(statement, ":change"), change);
}

static int finish(struct lines *lines, sqlite3_stmt *statement, int64_t change)
{
    if (sqlite3_reset(statement) == SQLITE_OK)
        return QUERY_OK;
    return session_fail(lines->session, QUERY_FAILED, "change %" PRId64 ": %s", change,
                        sqlite3_errmsg(lines->session->db));
}

static int find_parts(struct lines *lines, int64_t change, bool wanted[COUNT_OF(parts)])
{
    if (!lines->tables && prepare(lines, "tables_of_change", NULL, &lines->tables) != QUERY_OK)
        return QUERY_FAILED;
    aim(lines->tables, change);
    while (sqlite3_step(lines->tables) == SQLITE_ROW) {
        const char *table = column_text(lines->tables, 0);

        for (size_t i = 0; i < COUNT_OF(parts); i++)
            wanted[i] |= strcmp(parts[i].table, table) == 0;
    }
    return finish(lines, lines->tables, change);
}

static bool has_room(struct lines *lines, const char *view)
{
    uint64_t hash = hash_bytes(0, view, strlen(view));

    for_each_item (share, &lines->shares)
        if (share->view_hash == hash)
            return share->n_lines++ < lines->most;
    array_push(&lines->shares, (struct share){hash, 1});
    return true;
}

static int read_part(struct lines *lines, size_t part, int64_t change, line_handler *handle,
                     void *context, struct lines_read *out)
{
    if (!lines->of_part[part] &&
        prepare(lines, "lines", parts[part].view, &lines->of_part[part]) != QUERY_OK)
        return QUERY_FAILED;
    sqlite3_stmt *line = lines->of_part[part];
    size_t skips_left = parts[part].mixed ? LINES_SEARCHED : 0;

    aim(line, change);
    while (!lines->session->rows->stopped && sqlite3_step(line) == SQLITE_ROW) {
        if (!lines->most || has_room(lines, column_text(line, LINE_OBJECT))) {
            handle(context, line);
            out->n++;
            continue;
        }
        out->has_more = true;
        if (skips_left-- == 0)
            break;
    }
    return finish(lines, line, change);
}

int lines_read(struct lines *lines, int64_t change, line_handler *handle, void *context,
               struct lines_read *out)
{
    bool wanted[COUNT_OF(parts)] = {0};
    const char *last_view = "";
    int rc = find_parts(lines, change, wanted);

    *out = (struct lines_read){0};
    lines->shares.n = 0;
    for (size_t part = 0; rc == QUERY_OK && part < COUNT_OF(parts); part++) {
        if (!wanted[part] || strcmp(parts[part].view, last_view) == 0)
            continue;
        last_view = parts[part].view;
        rc = read_part(lines, part, change, handle, context, out);
    }
    return rc;
}
