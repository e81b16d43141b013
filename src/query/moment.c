#include "sqlsm/query/moment.h"

#include "sqlsm/query/query.h"
#include "sqlsm/query/when.h"

#include <errno.h>
#include <inttypes.h>
#include <time.h>

/* A clock that was set back, or the master's, may have labelled changes ahead of ours. */
static int find_present(struct session *session, int64_t *at_ms)
{
    struct parameters none = {0};
    int rc = query_integer(session, "last_change_at_ms", &none, at_ms);

    *at_ms = MAX(*at_ms, session->now_at_ms);
    return rc;
}

static int refuse_future(struct session *session, const char *text, int64_t present_at_ms)
{
    time_t seconds = present_at_ms / 1000;
    struct tm utc;
    char present[32] = "";

    if (gmtime_r(&seconds, &utc))
        strftime(present, sizeof(present), "%FT%TZ", &utc);
    return session_fail(
        session, QUERY_FAILED,
        "\"%s\" is in the future: it is now %s. A time with no zone is UTC; end a local "
        "one with its offset, such as +02:00",
        text, present);
}

struct gap_search {
    struct session *session;
    const char *text;
    bool refuse, found;
};

static int tell_of_gap(void *context, sqlite3_stmt *gap, bool row)
{
    struct gap_search *search = context;

    if (!row)
        return QUERY_OK;
    search->found = true;
    char *line =
        xasprintf("the state at \"%s\" is not known: history has a gap from change %s at %s to "
                  "change %s at %s (%s)",
                  search->text, column_text(gap, 0), column_text(gap, 1), column_text(gap, 2),
                  column_text(gap, 3), column_text(gap, 4));

    if (search->refuse)
        session_fail(search->session, QUERY_FAILED, "%s", line);
    else
        session_warn(search->session, "%s", line);
    free(line);
    return search->refuse ? QUERY_FAILED : QUERY_OK;
}

static int look_for_gap(struct session *session, const char *text, unsigned use, int64_t at_ms,
                        struct moment *moment)
{
    struct gap_search search = {session, text, .refuse = use & MOMENT_STATE};
    struct parameters parameters = {0};

    parameters_integer(&parameters, "change", moment->change);
    parameters_integer(&parameters, "at_ms", at_ms);
    int rc = query_named(session, "gap_at", &parameters, tell_of_gap, &search);

    parameters_free(&parameters);
    moment->in_gap = search.found;
    return rc;
}

static int find_time(struct session *session, const char *text, unsigned use, int64_t at_ms,
                     struct moment *out)
{
    int rc = store_reader_change_at(session->reader, at_ms, &out->change);

    if (rc != 0 && rc != -ERANGE)
        return session_fail(session, QUERY_FAILED, "%s", store_reader_error(session->reader));
    out->change = MIN(out->change, session->change);
    out->at_ms = at_ms;
    return look_for_gap(session, text, use, at_ms, out);
}

static int find_change(struct session *session, int64_t change, struct moment *out)
{
    struct parameters parameters = {0};

    out->change = change;
    parameters_integer(&parameters, "change", change);
    int rc = query_integer(session, "change_at_ms", &parameters, &out->at_ms);

    parameters_free(&parameters);
    return rc;
}

static int check_kept(struct session *session, const char *text, int64_t change, int64_t pruned_to)
{
    if (change > session->span.last_change)
        return session_fail(session, QUERY_FAILED,
                            "there is no change %" PRId64 "; the last is %" PRId64, change,
                            session->span.last_change);
    if (change < pruned_to)
        return session_fail(session, QUERY_FAILED,
                            "history has been pruned: \"%s\" is before change %" PRId64
                            ", the earliest that can still be asked about",
                            text, pruned_to);
    return QUERY_OK;
}

int moment_find(struct session *session, const char *text, unsigned use, int64_t pruned_to,
                struct moment *out)
{
    struct when when;
    int64_t present_at_ms = 0;
    int rc = find_present(session, &present_at_ms);

    *out = (struct moment){0};
    if (rc != QUERY_OK)
        return rc;
    if (!when_parse(text, present_at_ms, &when))
        return session_fail(
            session, QUERY_USAGE,
            "cannot read \"%s\" as a moment; give a change's number, a time in UTC such "
            "as 2025-03-01T14:05, or an age such as \"2h ago\"",
            text);
    if (when.is_now)
        *out = (struct moment){.change = session->change, .at_ms = session->at_ms};
    else if (when.is_change)
        rc = find_change(session, when.value, out);
    else if (when.value > present_at_ms)
        rc = refuse_future(session, text, present_at_ms);
    else if (use & MOMENT_LAST_OF_DAY && when.length_ms)
        rc = find_time(session, text, use, when.value + when.length_ms - 1, out);
    else
        rc = find_time(session, text, use, when.value, out);
    return rc == QUERY_OK ? check_kept(session, text, out->change, pruned_to) : rc;
}
