/* The query library, as a handler uses it. */
#pragma once

#include "message.h"

/* A session for a remote user, not yet open. Its warnings become headers of the reply. */
struct session query_session(const struct request *request, struct reply *reply);
/* Makes a failure into the reply, and closes the session. True if `code` is QUERY_OK. */
bool query_conclude(struct session *session, int code, struct reply *reply);
int64_t query_now_at_ms(void);

/* Collects rows as an array of objects. */
struct json_rows {
    struct rows rows;
    json_t *array, *columns;
    size_t n_cells;
};
struct json_rows json_rows_new(void);
json_t *json_rows_finish(struct json_rows *rows); /* The array, which the caller now holds. */

/* Runs a report in an open session. `argument` may be NULL. *out is set only on success. */
int query_json(const struct request *request, struct session *session, const char *name,
               const char *argument, json_t **out);
