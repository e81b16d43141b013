#include "sqlsm/query/naming.h"

#include "sqlsm/base/naming.h"
#include "sqlsm/query/query.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum { MOST_LISTED = 20 };

struct match {
    struct named_node node;
    char *line;    /* For a list of candidates. */
    char *of_host; /* The name that matched, if only by its HOST; else "". */
};

struct matches {
    ARRAY(struct match) list;
    bool past_too, by_name;
};

/* Columns: guid, port, type, n_ports, name; and perhaps of_host, is_missing. */
static int add_match(void *context, sqlite3_stmt *statement, bool row)
{
    struct matches *matches = context;

    if (!row)
        return QUERY_OK;
    int n_columns = sqlite3_column_count(statement);
    struct named_node node = {.guid = strtoull(column_text(statement, 0), NULL, 16),
                              .is_switch = strcmp(column_text(statement, 2), "switch") == 0,
                              .is_missing = n_columns > 6 && sqlite3_column_int(statement, 6),
                              .n_ports = sqlite3_column_int(statement, 3),
                              .by_name = matches->by_name,
                              .port = NO_PORT};

    snprintf(node.guid_text, sizeof(node.guid_text), "%s", column_text(statement, 0));
    snprintf(node.name.text, sizeof(node.name.text), "%s", column_text(statement, 4));
    if (sqlite3_column_type(statement, 1) != SQLITE_NULL)
        node.port = sqlite3_column_int(statement, 1);
    array_push(&matches->list,
               (struct match){node,
                              xasprintf("%s  %s%s", node.guid_text, column_text(statement, 4),
                                        node.is_missing ? " (missing)" : ""),
                              xstrdup(n_columns > 5 ? column_text(statement, 5) : "")});
    return QUERY_OK;
}

static void list_matches(struct session *session, const struct matches *matches)
{
    for (size_t i = 0; i < MIN(matches->list.n, MOST_LISTED); i++)
        session_fail(session, QUERY_FAILED, "  %s", matches->list.items[i].line);
    if (matches->list.n > MOST_LISTED)
        session_fail(session, QUERY_FAILED, "  and %zu more", matches->list.n - MOST_LISTED);
}

static void name_match(sqlite3_context *call, int n_values, sqlite3_value **values)
{
    const char *typed = (const char *)sqlite3_value_text(values[0]);
    const char *name = (const char *)sqlite3_value_text(values[1]);
    enum name_match match = typed && name ? naming_match(typed, name) : NAME_UNLIKE;

    (void)n_values;
    if (match != NAME_UNLIKE)
        sqlite3_result_int(call, (int)match);
}

static void same_host(sqlite3_context *call, int n_values, sqlite3_value **values)
{
    const char *a = (const char *)sqlite3_value_text(values[0]);
    const char *b = (const char *)sqlite3_value_text(values[1]);

    (void)n_values;
    sqlite3_result_int(call, a && b && naming_same_host(a, b));
}

void naming_add_function(struct session *session)
{
    sqlite3_create_function(session->db, "same_host", 2, SQLITE_UTF8 | SQLITE_DETERMINISTIC, NULL,
                            same_host, NULL, NULL);
    sqlite3_create_function(session->db, "name_match", 2, SQLITE_UTF8 | SQLITE_DETERMINISTIC, NULL,
                            name_match, NULL, NULL);
}

void naming_lower_guids(char *sql)
{
    enum { QUOTED_GUID_LENGTH = sizeof("'0x0002c90300a1b2c3'") - 1, DIGITS = 16 };

    for (char *at = sql; (at = strcasestr(at, "'0x")); at++)
        if (strspn(at + 3, "0123456789abcdefABCDEF") == DIGITS &&
            at[QUOTED_GUID_LENGTH - 1] == '\'')
            for (size_t i = 0; i < QUOTED_GUID_LENGTH; i++)
                at[i] = (char)tolower((unsigned char)at[i]);
}

static int search(struct session *session, const char *query, const char *name,
                  struct matches *matches)
{
    struct parameters parameters = {0};
    char *guid_text = NULL;
    uint64_t guid;
    int64_t lid;

    if (naming_parse_guid(name, &guid))
        guid_text = xasprintf("0x%016" PRIx64, guid);
    parameters_text(&parameters, "name", name);
    parameters_text(&parameters, "guid", guid_text);
    parameters_integer(&parameters, "lid", parse_up_to(name, IB_LID_UNICAST_LAST, &lid) ? lid : 0);
    matches->by_name = !guid_text && strcmp(query, "node_by_lid") != 0;
    int rc = query_named(session, query, &parameters, add_match, matches);

    parameters_free(&parameters);
    free(guid_text);
    return rc;
}

static int search_everywhere(struct session *session, const char *name, struct matches *matches)
{
    static const char *const queries[] = {"node_by_guid", "node_by_lid", "node_by_name"};
    int rc = QUERY_OK;

    for (size_t i = 0; *name && rc == QUERY_OK && matches->list.n == 0 && i < COUNT_OF(queries);
         i++)
        rc = search(session, queries[i], name, matches);
    if (*name && rc == QUERY_OK && matches->list.n == 0 && matches->past_too)
        rc = search(session, "node_of_the_past", name, matches);
    return rc;
}

static bool is_one_host(const struct matches *matches)
{
    const struct match *all = matches->list.items;

    for (size_t i = 0; i < matches->list.n; i++)
        for (size_t k = 0; k < i; k++)
            if (!naming_are_siblings(all[i].of_host, all[k].of_host))
                return false;
    return true;
}

static int judge(struct session *session, const char *name, struct matches *matches)
{
    if (matches->list.n && is_one_host(matches))
        return QUERY_OK;
    if (matches->list.n)
        session_fail(session, QUERY_FAILED,
                     "\"%s\" is ambiguous; give one of these by GUID or in full:", name);
    else if (!*name || search(session, "node_like", name, matches) == QUERY_OK)
        session_fail(session, QUERY_FAILED, "no node has the name, GUID or LID \"%s\"%s", name,
                     matches->list.n ? "; these are like it:" : "");
    list_matches(session, matches);
    return QUERY_FAILED;
}

/* Of a host's adapters, a port means those that have it. */
static int keep_with_port(struct session *session, const char *name, const char *port,
                          struct named_nodes *nodes)
{
    int last = 0;
    int64_t number;
    size_t n = 0;

    for_each_item (node, &nodes->list)
        last = MAX(last, node->n_ports);
    if (!parse_up_to(port, last, &number) || (number == 0 && !nodes->list.items->is_switch))
        return session_fail(session, QUERY_FAILED, "%s has no port %s; its last is %d", name, port,
                            last);
    for_each_item (node, &nodes->list) {
        node->port = (int)number;
        if (number <= node->n_ports)
            nodes->list.items[n++] = *node;
    }
    nodes->list.n = n;
    return QUERY_OK;
}

int naming_find(struct session *session, const char *name, unsigned flags, struct named_nodes *out)
{
    struct matches matches = {.past_too = flags & NAMING_PAST_TOO};
    char *node = xstrdup(name), *port = strrchr(node, '/');
    int rc = search_everywhere(session, node, &matches);
    bool only_present = false;
    int64_t number;

    if (rc == QUERY_OK && !matches.list.n && port && parse_up_to(port + 1, INT64_MAX, &number)) {
        *port++ = '\0';
        rc = search_everywhere(session, node, &matches);
    } else {
        port = NULL;
    }
    if (rc == QUERY_OK)
        rc = judge(session, node, &matches);
    for_each_item (match, &matches.list)
        only_present |= flags & NAMING_PRESENT && !match->node.is_missing;
    for_each_item (match, &matches.list) {
        match->node.port_typed = port != NULL;
        if (rc == QUERY_OK && !(only_present && match->node.is_missing))
            array_push(&out->list, match->node);
        free(match->line);
        free(match->of_host);
    }
    if (out->list.n && port)
        rc = keep_with_port(session, node, port, out);
    array_free(&matches.list);
    free(node);
    return rc;
}

int naming_find_ports(struct session *session, const char *name, const char *port,
                      struct named_nodes *out)
{
    int rc = naming_find(session, name, NAMING_PRESENT, out);

    if (rc != QUERY_OK || out->list.n == 0)
        return rc;
    if (port && out->list.items->port_typed)
        return session_fail(session, QUERY_USAGE, "give one port, not both %s and %s", name, port);
    if (port)
        return keep_with_port(session, name, port, out);
    for_each_item (node, &out->list) {
        if (!node->is_switch && node->n_ports == 1)
            node->port = 1;
        if (node->port < 1)
            return session_fail(session, QUERY_USAGE, "say which port of %s, from 1 to %d", name,
                                node->n_ports);
    }
    return QUERY_OK;
}

int naming_live_cable(struct session *session, const struct subnet *subnet,
                      const struct named_node *node, struct port_ref *out)
{
    *out = (struct port_ref){subnet_find_node(subnet, node->guid), (uint8_t)node->port};
    const struct port *port = subnet_port(subnet, *out);

    if (!port || !port->cable.peer.node)
        return session_fail(session, QUERY_FAILED, "%s has no cable",
                            port_label(subnet, *out).text);
    if (!port->cable.live)
        return session_fail(session, QUERY_FAILED, "the cable %s - %s is down",
                            port_label(subnet, *out).text,
                            port_label(subnet, port->cable.peer).text);
    return QUERY_OK;
}
