/* smq job: what touched a job's hosts, and the routes between them. */
#include "parts.h"

#include "../commands.h"

#include "sqlsm/query/moment.h"

enum { DEFAULT_LIMIT = 10 };

static int check_options(struct session *session, int64_t *limit)
{
    const char *typed = session_setting(session, "limit");

    if (session_setting(session, "since") && session_setting(session, "from"))
        return session_fail(session, QUERY_USAGE, "give --since or --from, not both");
    if (session->at && session_setting(session, "to"))
        return session_fail(session, QUERY_USAGE, "give --at or --to, not both");
    if (typed && !parse_up_to(typed, INT64_MAX, limit))
        return session_fail(session, QUERY_USAGE, "the limit must be a whole number, not \"%s\"",
                            typed);
    return session_need_subnet(session);
}

/* The period may begin before history does, or in a gap: that is a finding. */
static int find_period(struct job *job)
{
    struct session *session = job->session;
    const char *since = session_setting(session, "since"), *to = session_setting(session, "to");
    const char *from = since ? since : session_setting(session, "from");
    int64_t first_kept = MAX(session->span.pruned_to, 1);
    struct moment start = {0};
    int rc = query_named(session, "job_gaps", &job->period, NULL, NULL);

    if (rc == QUERY_OK && (from || to))
        rc = moment_find(session, from ? from : "1", 0, 0, &start);
    if (rc == QUERY_OK && to)
        rc = session_go_back(session, to, MOMENT_LAST_OF_DAY);
    if (rc == QUERY_OK && (start.change > session->change || start.at_ms > session->at_ms) &&
        session->at)
        rc = session_fail(session, QUERY_USAGE, "the period starts at \"%s\", after its end \"%s\"",
                          from ? from : "1", session->at);
    job->to = session->change;
    job->from = from || to ? MAX(start.change, first_kept) : job->to;
    parameters_integer(&job->period, "from", job->from);
    parameters_integer(&job->period, "to", job->to);
    parameters_integer(&job->period, "starts_early", from && start.change < first_kept);
    parameters_integer(&job->period, "to_ms", session->at_ms);
    if (from || to)
        parameters_integer(&job->period, "from_ms", start.at_ms);
    else
        parameters_text(&job->period, "from_ms", NULL);
    return rc;
}

static int tell_findings(struct job *job)
{
    struct session *session = job->session;
    int64_t has_counters = 0;
    int rc = query_integer(session, "job_period", &job->period, &has_counters);

    if (rc == QUERY_OK && has_counters)
        rc = query_named(session, "job_counters", &job->period, NULL, NULL);
    return rc == QUERY_OK
               ? query_named(session, "job_findings", &job->period, query_pass_on, session->rows)
               : rc;
}

int command_job(struct session *session, const struct report *report)
{
    struct job job = {.session = session};
    int64_t limit = DEFAULT_LIMIT;
    int rc = check_options(session, &limit);

    (void)report;
    parameters_integer(&job.period, "limit", limit);
    if (rc == QUERY_OK && (rc = find_period(&job)) == QUERY_OK &&
        (rc = query_named(session, "job_tables", &job.period, NULL, NULL)) == QUERY_OK &&
        (rc = job_find_hosts(&job, session->words.items[1])) == QUERY_OK &&
        (rc = job_replay(&job)) == QUERY_OK)
        rc = tell_findings(&job);
    parameters_free(&job.period);
    array_free(&job.ports);
    return rc;
}
