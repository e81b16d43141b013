#include "drainer.h"

#include "sqlsm/base/collector.h"
#include "sqlsm/base/log.h"
#include "sqlsm/base/text.h"
#include "sqlsm/query/query.h"

/* Each rehearsal plans the routes, and the next sweep must not wait for long. */
enum { MOST_TRIES = 16, PATIENCE_S = 20 };

struct candidate {
    struct command command;
    char cable[2 * sizeof(struct label)];
};

struct candidates {
    ARRAY(struct candidate) list;
    int64_t room; /* Left in the budget. */
};

static int keep_candidate(void *context, sqlite3_stmt *cable, bool row)
{
    struct candidates *found = context;
    struct candidate next = {.command = {.verb = COMMAND_DRAIN, .who.login = COLLECTOR_NAME}};

    if (!row || found->list.n == MOST_TRIES)
        return QUERY_OK;
    next.command.node_guid = strtoull(column_text(cable, 0), NULL, 16);
    next.command.port = (uint8_t)sqlite3_column_int(cable, 1);
    text_append(next.cable, sizeof(next.cable), "%s", column_text(cable, 2));
    text_append(next.command.why, sizeof(next.command.why), "%s", column_text(cable, 3));
    found->room = sqlite3_column_int64(cable, 4);
    array_push(&found->list, next);
    return QUERY_OK;
}

/* The verdicts cost far more than the limit does. */
static bool find_candidates(const char *db_file, int64_t now_at_ms, struct candidates *found)
{
    struct session session = {.db_file = db_file, .now_at_ms = now_at_ms};
    struct parameters parameters = {0};
    int64_t limit = 0;
    int rc = session_open(&session);

    if (rc == QUERY_OK)
        rc = query_integer(&session, "drain_limit", &parameters, &limit);
    parameters_integer(&parameters, "now_ms", now_at_ms);
    if (rc == QUERY_OK && limit)
        rc = query_named(&session, "cables_to_drain", &parameters, keep_candidate, found);
    if (rc != QUERY_OK)
        log_error("cannot look for cables to drain: %s", session.error);
    parameters_free(&parameters);
    session_close(&session);
    return rc == QUERY_OK;
}

bool drainer_look(const char *db_file, int64_t now_at_ms, int (*submit)(struct client *client))
{
    struct candidates found = {0};
    bool good = find_candidates(db_file, now_at_ms, &found);

    for (size_t i = 0; good && i < found.list.n && found.room > 0; i++) {
        const struct candidate *next = &found.list.items[i];
        struct client client = {.db_file = db_file,
                                .now_at_ms = now_at_ms,
                                .dry_run = true,
                                .patience_s = PATIENCE_S,
                                .command = next->command};

        /* The router would go on using a cable that is some host's last way. */
        if (submit(&client) == CLIENT_DONE) {
            client.dry_run = false;
            good = submit(&client) == CLIENT_DONE;
            found.room--;
            if (good)
                log_warn("drained %s: %s", next->cable, next->command.why);
            else
                log_error("cannot drain the bad cable %s: %s", next->cable, client.result.text);
        } else if (client.result.outcome != COMMAND_UNCONFIRMED) {
            log_error("cannot tell whether %s can be drained: %s", next->cable, client.result.text);
        }
        client_close(&client);
    }
    array_free(&found.list);
    return good;
}
