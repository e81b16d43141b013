#include "queries.h"

#include <inttypes.h>
#include <time.h>

static void warn(void *reply, const char *line)
{
    reply_encoded_header(reply, "Sqlsm-Warning", line);
}

struct session query_session(const struct request *request, struct reply *reply)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return (struct session){.db_file = request->db_file,
                            .now_at_ms = now.tv_sec * INT64_C(1000) + now.tv_nsec / 1000000,
                            .warn = warn,
                            .context = reply};
}

bool query_conclude(struct session *session, int code, struct reply *reply)
{
    if (code == QUERY_OK)
        reply_header(reply, "Sqlsm-Change", "%" PRId64, session->change);
    else
        reply_error(reply,
                    code == QUERY_USAGE         ? STATUS_BAD_REQUEST
                    : code == QUERY_NO_DATABASE ? STATUS_UNAVAILABLE
                                                : STATUS_UNPROCESSABLE,
                    "%s", session->error ? session->error : "the query failed");
    session_close(session);
    return code == QUERY_OK;
}
