/* History must lead to the present, and give back the past. */
#include "storm/world.h"

#include "sqlsm/store/reader.h"

#include <string.h>

/* Each line of history must start from where the one before it ended. Then the last of each says
 * what there is now. */
static const char replay[] =
    "WITH step AS MATERIALIZED ("
    "    SELECT change, object, node_guid, key, old, new,"
    "        lag(new) OVER thing AS before, lead(change) OVER thing AS next"
    "    FROM history WHERE object IN ('routes', 'links')"
    "    WINDOW thing AS (PARTITION BY object, node_guid, key ORDER BY change)),"
    "replayed AS MATERIALIZED ("
    "    SELECT node_guid, key, new FROM step JOIN nodes ON guid = node_guid"
    "    WHERE next IS NULL AND new IS NOT NULL"
    "        AND (object = 'links' OR substr(key, 5) + 0 <= (SELECT lft_top FROM subnet))),"
    "present AS MATERIALIZED ("
    "    SELECT switch_guid, 'lid ' || lid, 'port ' || port FROM routes"
    "    UNION ALL SELECT a_guid, 'port ' || a_port, b_guid || '/' || b_port FROM links"
    "    UNION ALL SELECT b_guid, 'port ' || b_port, a_guid || '/' || a_port FROM links) "
    "SELECT 'a gap before change ' || change, node_guid, key, old FROM step WHERE old IS NOT "
    "before "
    "UNION ALL SELECT 'only in history', * FROM (SELECT * FROM replayed EXCEPT SELECT * FROM "
    "present) "
    "UNION ALL SELECT 'not in history', * FROM (SELECT * FROM present EXCEPT SELECT * FROM "
    "replayed) "
    "LIMIT 1";

static const char out_of_order[] =
    "SELECT id, before, began_at, at FROM (SELECT *, lag(at) OVER (ORDER BY id) AS before "
    "FROM change) WHERE began_at < before OR at < began_at LIMIT 1";

static int add_row(void *context, int n, char **values, char **names)
{
    uint64_t *digest = context, row = 0;

    (void)names;
    for (int i = 0; i < n; i++)
        row = hash_bytes(row + 1, values[i] ? values[i] : "", values[i] ? strlen(values[i]) : 0);
    *digest += row;
    return 0;
}

uint64_t history_digest(struct sim_sm *sm, int64_t as_of_change)
{
    struct store_reader *reader = sim_borrow_reader(sm);
    uint64_t digest = 0;

    if (as_of_change && store_reader_as_of(reader, as_of_change) != 0)
        sim_fail(sm->sim, "%s", store_reader_error(reader));
    if (sqlite3_exec(store_reader_db(reader),
                     "SELECT * FROM ports; SELECT * FROM links; SELECT * FROM routes;"
                     "SELECT * FROM pkeys; SELECT * FROM mcast_members",
                     add_row, &digest, NULL) != SQLITE_OK)
        sim_fail(sm->sim, "%s", sqlite3_errmsg(store_reader_db(reader)));
    sim_return_reader(sm, reader);
    return digest;
}

void history_check(struct storm *storm, struct sim_sm *sm)
{
    const char *fault = sim_sql(sm, "%s", replay);

    if (*fault)
        sim_fail(storm->sim, "history does not replay to the present: %s", fault);
    fault = sim_sql(sm, "%s", out_of_order);
    if (*fault)
        sim_fail(storm->sim, "the times of changes run backwards: %s", fault);
    if (sim_sql_int(sm, "SELECT max(pruned_to) FROM horizon"))
        sim_fail(storm->sim, "history that is minutes old has been pruned");
    if (history_digest(sm, storm->founding_change) != storm->founding_digest)
        sim_fail(storm->sim, "history does not give back the subnet from before the storm");
}
