/* A name means every adapter that had it during the period, for as long as it had it. */
#include "parts.h"

#include "sqlsm/base/hostlist.h"
#include "sqlsm/base/naming.h"
#include "sqlsm/query/naming.h"

#include <string.h>

struct host {
    const char *typed;
    char *name; /* The fullest that has matched, or NULL. */
    bool is_switch;
};

struct search {
    struct job *job;
    struct hostlist list;
    struct host *hosts;           /* As the list; a repeat is left empty. */
    const struct cow_map *by_key; /* 1 more than the index of a host. */
    sqlite3_stmt *insert, *row;
};

/* The columns of job_names.sql. */
enum { NODE, NAME, IS_SWITCH, SINCE, UNTIL };

static void add_adapter(struct search *search, const struct host *host)
{
    sqlite3_bind_value(search->insert, 1, sqlite3_column_value(search->row, NODE));
    sqlite3_bind_int64(search->insert, 2, host - search->hosts);
    sqlite3_bind_value(search->insert, 3, sqlite3_column_value(search->row, SINCE));
    sqlite3_bind_value(search->insert, 4, sqlite3_column_value(search->row, UNTIL));
    job_insert(search->job, search->insert);
}

static void consider(void *context, uint64_t key)
{
    struct search *search = context;
    const struct cow_entry *entry = cow_map_find(search->by_key, (struct cow_key){0, key});
    struct host *host = entry ? &search->hosts[entry->value - 1] : NULL;
    const char *name = column_text(search->row, NAME);

    if (!host || naming_match(host->typed, name) == NAME_UNLIKE || search->job->rc != QUERY_OK)
        return;
    if (sqlite3_column_int(search->row, IS_SWITCH)) {
        host->is_switch = true;
        return;
    }
    if (host->name && !naming_same_host(host->name, name))
        search->job->rc = session_fail(search->job->session, QUERY_FAILED,
                                       "\"%s\" is ambiguous: it may be \"%s\" or \"%s\"",
                                       host->typed, host->name, name);
    if (!host->name || strcspn(name, " ") > strcspn(host->name, " ")) {
        free(host->name);
        host->name = xstrdup(name);
    }
    add_adapter(search, host);
}

static int take_name(void *context, sqlite3_stmt *name, bool row)
{
    struct search *search = context;

    search->row = name;
    if (row)
        naming_visit_keys(column_text(name, NAME), consider, search);
    return search->job->rc;
}

static bool is_address(const char *typed)
{
    uint64_t guid;
    int64_t lid;

    return naming_parse_guid(typed, &guid) || parse_up_to(typed, IB_LID_UNICAST_LAST, &lid) ||
           strchr(typed, '/');
}

static int refuse_switch(struct session *session, const char *typed)
{
    return session_fail(session, QUERY_FAILED, "%s is a switch, and a job runs on hosts", typed);
}

/* A GUID, a LID or NAME/PORT means what it does elsewhere, at the end of the period. */
static int add_by_address(struct search *search, const struct host *host)
{
    struct session *session = search->job->session;
    struct named_nodes named = {0};
    int rc = naming_find(session, host->typed, NAMING_PAST_TOO, &named);

    for_each_item (node, &named.list) {
        struct parameters parameters = {0};

        parameters_text(&parameters, "guid", node->guid_text);
        parameters_integer(&parameters, "port", node->port);
        parameters_integer(&parameters, "host", host - search->hosts);
        if (rc == QUERY_OK)
            rc = node->is_switch ? refuse_switch(session, host->typed)
                                 : query_named(session, "job_add_node", &parameters, NULL, NULL);
        parameters_free(&parameters);
    }
    array_free(&named.list);
    return rc;
}

static int settle_unmatched(struct search *search)
{
    struct job *job = search->job;
    sqlite3_stmt *insert = NULL;
    int rc = query_prepare(job->session, "job", "INSERT INTO job_stranger VALUES (?)", &insert);

    for (size_t i = 0; rc == QUERY_OK && i < search->list.names.n; i++) {
        const struct host *host = &search->hosts[i];

        if (!host->typed || host->name)
            continue;
        if (host->is_switch) {
            rc = refuse_switch(job->session, host->typed);
        } else if (is_address(host->typed)) {
            rc = add_by_address(search, host);
        } else {
            sqlite3_bind_text(insert, 1, host->typed, -1, SQLITE_STATIC);
            job_insert(job, insert);
            rc = job->rc;
        }
    }
    sqlite3_finalize(insert);
    return rc;
}

static int take_port(void *context, sqlite3_stmt *port, bool row)
{
    struct job *job = context;

    if (!row)
        return QUERY_OK;
    array_push(&job->ports, (struct job_port){.ref = {(node_id)sqlite3_column_int64(port, 0),
                                                      (uint8_t)sqlite3_column_int(port, 1)},
                                              .host = (uint32_t)sqlite3_column_int(port, 2),
                                              .since = sqlite3_column_int64(port, 3),
                                              .until = sqlite3_column_int64(port, 4)});
    job->n_hosts = (uint32_t)sqlite3_column_int(port, 2) + 1;
    return QUERY_OK;
}

static int find_listed(struct search *search)
{
    struct job *job = search->job;

    for (size_t i = 0; i < search->list.names.n; i++) {
        const char *typed = search->list.names.items[i];
        struct cow_entry *entry =
            cow_map_put(&search->by_key, (struct cow_key){0, naming_key(typed)});

        if (!entry->value) {
            entry->value = i + 1;
            search->hosts[i].typed = typed;
        }
    }
    int rc = query_prepare(job->session, "job_add_adapter",
                           embedded_text(embedded_queries, "job_add_adapter"), &search->insert);

    if (rc == QUERY_OK)
        rc = query_named(job->session, "job_names", &job->period, take_name, search);
    if (rc == QUERY_OK)
        rc = settle_unmatched(search);
    return rc == QUERY_OK ? query_named(job->session, "job_ports", &job->period, take_port, job)
                          : rc;
}

int job_find_hosts(struct job *job, const char *hostlist)
{
    struct search search = {.job = job};
    const char *fault = hostlist_expand(hostlist, &search.list);

    if (fault)
        return session_fail(job->session, QUERY_USAGE, "cannot read the host list \"%.200s\": %s",
                            hostlist, fault);
    search.hosts = xcalloc(search.list.names.n, sizeof(*search.hosts));
    int rc = find_listed(&search);

    if (rc == QUERY_OK && job->ports.n == 0)
        rc = session_fail(job->session, QUERY_FAILED,
                          "no host of \"%.200s\" is known%s; `smq nodes` lists the names", hostlist,
                          job->session->at ? " at that time" : "");
    for (size_t i = 0; i < search.list.names.n; i++)
        free(search.hosts[i].name);
    sqlite3_finalize(search.insert);
    cow_release(search.by_key);
    free(search.hosts);
    hostlist_free(&search.list);
    return rc;
}
