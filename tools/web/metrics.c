/* /metrics: `smq port_metrics`, then `smq metrics`. Each takes about half of a large fabric's
 * scrape, so they run side by side. */
#include "queries.h"
#include "routes.h"

#include "sqlsm/query/output.h"

#include <pthread.h>

struct own_metrics {
    struct session session;
    const struct report *report;
    char *text;
    size_t size;
    int rc;
};

static void *write_own_metrics(void *context)
{
    struct own_metrics *own = context;
    FILE *file = open_memstream(&own->text, &own->size);

    if (!file)
        abort();
    array_push(&own->session.words, own->report->name);
    own->session.rows = output_new(file, FORMAT_LINES, false);
    own->rc = report_answer(&own->session, own->report);
    output_close(own->session.rows);
    fclose(file);
    return NULL;
}

void metrics_serve(const struct request *request, struct reply *reply)
{
    const struct report *ports = catalogue_find(request->catalogue, "port_metrics");
    struct session session = query_session(request, reply);
    struct own_metrics own = {
        .session = {.db_file = session.db_file, .now_at_ms = session.now_at_ms},
        .report = catalogue_find(request->catalogue, "metrics")};
    pthread_t thread;

    if (request->query.n) {
        reply_error(reply, STATUS_BAD_REQUEST, "/metrics takes no options");
        return;
    }
    if (pthread_create(&thread, NULL, write_own_metrics, &own) != 0) {
        reply_error(reply, STATUS_UNAVAILABLE, "cannot start a thread");
        return;
    }
    array_push(&session.words, ports->name);
    session.file = reply->body;
    int rc = report_answer(&session, ports);

    pthread_join(thread, NULL);
    fwrite(own.text, 1, own.size, reply->body);
    reply_type(reply, "text/plain; version=0.0.4; charset=utf-8");
    if (rc == QUERY_OK && (rc = own.rc) != QUERY_OK)
        session_fail(&session, rc, "%s", own.session.error ? own.session.error : "metrics failed");
    query_conclude(&session, rc, reply);
    session_close(&own.session);
    free(own.text);
}
