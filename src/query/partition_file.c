/* What only the partitions file's parser can tell SQL. */
#include "computed.h"
#include "functions.h"
#include "stored_policy.h"

#include "sqlsm/query/query.h"

#include <inttypes.h>

static int parse_texts(void *context, sqlite3_stmt *texts, bool row)
{
    const struct config **config = context;

    if (row)
        cow_replace(config, stored_policy_parse(column_text(texts, 0),
                                                (const char *)sqlite3_column_text(texts, 1), NULL));
    return QUERY_OK;
}

/* `listing` is NULL for an adapter that is not listed. */
static int add_member(struct session *session, sqlite3_stmt *insert,
                      const struct partition_rules *rules, size_t index,
                      const struct partition_listing *listing)
{
    struct partition_port port = {.guid = listing ? listing->guid : 0, .type = IB_CA};
    enum membership membership = partition_membership(rules, index, port);

    if (membership == MEMBER_NONE)
        return QUERY_OK;
    sqlite3_bind_int(insert, 1, rules->partitions[index].key);
    sqlite3_bind_text(insert, 2, rules->partitions[index].name, -1, SQLITE_TRANSIENT);
    sqlite3_bind_text(insert, 3, listing ? xasprintf("0x%016" PRIx64, port.guid) : NULL, -1, free);
    sqlite3_bind_text(insert, 4, membership_name(membership), -1, SQLITE_STATIC);
    sqlite3_bind_int(insert, 5, listing && listing->indx0);
    return computed_add_row(session, insert);
}

int computed_fill_filed_members(struct session *session, sqlite3_stmt *insert)
{
    const struct config *config = NULL;
    struct parameters none = {0};
    int rc = query_named(session, "policy_texts", &none, parse_texts, (void *)&config);

    if (!config)
        return rc ? rc : session_fail(session, QUERY_FAILED, "cannot read the partitions in force");
    const struct partition_rules *rules = config->partitions;

    for (size_t i = 0; rc == QUERY_OK && i < rules->n; i++)
        rc = add_member(session, insert, rules, i, NULL);
    for (size_t i = 0; rc == QUERY_OK && i < rules->n_listings; i++)
        rc = add_member(session, insert, rules, rules->listings[i].partition, &rules->listings[i]);
    cow_release(config);
    return rc;
}

static void rate_mbps(sqlite3_context *call, int n_values, sqlite3_value **values)
{
    unsigned mbps = ib_rate_mbps((unsigned)sqlite3_value_int(values[0]));

    (void)n_values;
    if (mbps)
        sqlite3_result_int64(call, mbps);
}

void partition_file_add_function(struct session *session)
{
    sqlite3_create_function(session->db, "rate_mbps", 1, SQLITE_UTF8 | SQLITE_DETERMINISTIC, NULL,
                            rate_mbps, NULL, NULL);
}
