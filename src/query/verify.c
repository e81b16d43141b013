/* The report `verify`, and the table `miscabling` behind the problem `miscabled`. */
#include "cabling.h"
#include "commands.h"
#include "computed.h"

#include "sqlsm/query/export.h"
#include "sqlsm/query/when.h"

#include <string.h>
#include <unistd.h>

struct found_plan {
    const struct cabling_plan *plan;
    char *error;
};

static void parse(struct found_plan *found, const char *origin, const char *text)
{
    const struct blob *blob = blob_new(text, strlen(text));

    found->plan = cabling_plan_parse(origin, blob, &found->error);
    cow_release(blob);
}

static int parse_row(void *context, sqlite3_stmt *statement, bool row)
{
    if (row)
        parse(context, column_text(statement, 0), column_text(statement, 1));
    return QUERY_OK;
}

static int find_plan_in_force(struct session *session, struct found_plan *found)
{
    struct parameters none = {0};

    return query_named(session, "plan_in_force", &none, parse_row, found);
}

static void find_plan_of_moment(const struct session *session, const char *moment,
                                struct found_plan *found)
{
    struct session past = {
        .db_file = session->db_file, .at = moment, .now_at_ms = session->now_at_ms};
    const struct subnet *subnet = NULL;

    if (session_open(&past) == QUERY_OK && session_load(&past, 0, &subnet) == QUERY_OK) {
        char *text = NULL;
        size_t size = 0;
        FILE *stream = open_memstream(&text, &size);

        export_topology(subnet, stream);
        fclose(stream);
        parse(found, moment, text);
        free(text);
    } else {
        found->error = xstrdup(past.error);
    }
    cow_release(subnet);
    session_close(&past);
}

/* A plan that cannot be had is bad usage, so that 1 always means a difference. */
static int find_plan(struct session *session, const char *name, struct found_plan *found)
{
    bool is_file = name && session->may_use_files && access(name, F_OK) == 0;
    struct when when;
    int rc = QUERY_OK;

    if (!name)
        rc = find_plan_in_force(session, found);
    else if (!is_file && when_parse(name, session->now_at_ms, &when))
        find_plan_of_moment(session, name, found);
    else if ((rc = session_allow_file(session, name)) == QUERY_OK)
        found->plan = cabling_plan_read(name, &found->error);
    if (rc != QUERY_OK || found->plan)
        return rc;
    return session_fail(session, QUERY_USAGE, "%s",
                        found->error ? found->error
                                     : "no cabling_plan_file is in force; give a file or a moment");
}

static int compare(struct session *session, const struct cabling_plan *plan,
                   struct cabling_verdict *out)
{
    const struct subnet *subnet = NULL;
    int rc = session_load(session, 0, &subnet);

    if (rc == QUERY_OK)
        *out = cabling_compare(plan, subnet);
    cow_release(subnet);
    return rc;
}

int command_verify(struct session *session, const struct report *report)
{
    static const char *const columns[] = {"kind", "expected", "found"};
    struct found_plan found = {0};
    struct cabling_verdict verdict = {0};
    int rc = find_plan(session, session->words.n > 1 ? session->words.items[1] : NULL, &found);

    (void)report;
    if (rc == QUERY_OK && (rc = compare(session, found.plan, &verdict)) == QUERY_OK)
        rows_columns(session->rows, columns, COUNT_OF(columns));
    for_each_item (remark, &verdict.remarks)
        session_warn(session, "%s", *remark);
    for_each_item (difference, &verdict.differences) {
        rows_text(session->rows, difference->kind);
        rows_text(session->rows, difference->expected);
        rows_text(session->rows, difference->found);
        session->verdict = HEALTH_WARNING;
    }
    cabling_verdict_free(&verdict);
    cow_release(found.plan);
    free(found.error);
    return rc;
}

int computed_fill_miscabling(struct session *session, sqlite3_stmt *insert)
{
    struct found_plan found = {0};
    struct cabling_verdict verdict = {0};
    int rc = find_plan_in_force(session, &found);

    if (found.plan)
        rc = compare(session, found.plan, &verdict);
    else if (found.error)
        array_push(&verdict.differences,
                   (struct miscabling){.kind = "unreadable_plan", .found = found.error});
    for_each_item (difference, &verdict.differences) {
        if (rc != QUERY_OK || difference->is_down)
            continue;
        sqlite3_bind_text(insert, 1, difference->kind, -1, SQLITE_STATIC);
        sqlite3_bind_text(insert, 2, difference->expected, -1, SQLITE_TRANSIENT);
        sqlite3_bind_text(insert, 3, difference->found, -1, SQLITE_TRANSIENT);
        rc = computed_add_row(session, insert);
    }
    cabling_verdict_free(&verdict);
    cow_release(found.plan);
    return rc;
}
