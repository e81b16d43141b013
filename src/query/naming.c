#include "sqlsm/query/naming.h"

#include "sqlsm/base/naming.h"
#include "sqlsm/query/query.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum { MOST_LISTED = 20 };

struct matches {
    struct named_node first;
    size_t n;
    bool past_too;
    ARRAY(char *) lines;
};

/* Columns: guid, port, type, n_ports, description for a list. */
static int add_match(void *context, sqlite3_stmt *statement, bool row)
{
    struct matches *matches = context;

    if (!row)
        return QUERY_OK;
    if (matches->n++ == 0) {
        struct named_node *node = &matches->first;

        snprintf(node->guid_text, sizeof(node->guid_text), "%s", column_text(statement, 0));
        node->guid = strtoull(node->guid_text, NULL, 16);
        node->port = sqlite3_column_type(statement, 1) == SQLITE_NULL
                         ? NO_PORT
                         : sqlite3_column_int(statement, 1);
        node->is_switch = strcmp(column_text(statement, 2), "switch") == 0;
        node->n_ports = sqlite3_column_int(statement, 3);
    }
    if (matches->n <= MOST_LISTED)
        array_push(&matches->lines,
                   xasprintf("%s  %s", column_text(statement, 0), column_text(statement, 4)));
    return QUERY_OK;
}

static void list_matches(struct session *session, const struct matches *matches)
{
    for_each_item (line, &matches->lines)
        session_fail(session, QUERY_FAILED, "  %s", *line);
    if (matches->n > matches->lines.n)
        session_fail(session, QUERY_FAILED, "  and %zu more", matches->n - matches->lines.n);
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

void naming_add_function(struct session *session)
{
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
    int rc = query_named(session, query, &parameters, add_match, matches);

    matches->first.by_name = !guid_text && strcmp(query, "node_by_lid") != 0;
    parameters_free(&parameters);
    free(guid_text);
    return rc;
}

static int search_everywhere(struct session *session, const char *name, struct matches *matches)
{
    static const char *const queries[] = {"node_by_guid", "node_by_lid", "node_by_name"};
    int rc = QUERY_OK;

    for (size_t i = 0; *name && rc == QUERY_OK && matches->n == 0 && i < COUNT_OF(queries); i++)
        rc = search(session, queries[i], name, matches);
    if (*name && rc == QUERY_OK && matches->n == 0 && matches->past_too)
        rc = search(session, "node_of_the_past", name, matches);
    return rc;
}

static int choose_port(struct session *session, const char *name, const char *port,
                       struct named_node *node)
{
    int64_t number;

    if (!parse_up_to(port, node->n_ports, &number) || (number == 0 && !node->is_switch))
        return session_fail(session, QUERY_FAILED, "%s has no port %s; its last is %d", name, port,
                            node->n_ports);
    node->port = (int)number;
    return QUERY_OK;
}

static int judge(struct session *session, const char *name, struct matches *matches)
{
    if (matches->n == 1)
        return QUERY_OK;
    if (matches->n > 1)
        session_fail(session, QUERY_FAILED,
                     "\"%s\" is ambiguous; give one of these by GUID or in full:", name);
    else if (!*name || search(session, "node_like", name, matches) == QUERY_OK)
        session_fail(session, QUERY_FAILED, "no node has the name, GUID or LID \"%s\"%s", name,
                     matches->n ? "; these are like it:" : "");
    list_matches(session, matches);
    return QUERY_FAILED;
}

static int find(struct session *session, const char *name, bool past_too, struct named_node *out)
{
    struct matches matches = {.past_too = past_too};
    char *node = xstrdup(name), *port = strrchr(node, '/');
    int rc = search_everywhere(session, node, &matches);
    int64_t number;

    if (rc == QUERY_OK && matches.n == 0 && port && parse_up_to(port + 1, INT64_MAX, &number)) {
        *port++ = '\0';
        rc = search_everywhere(session, node, &matches);
    } else {
        port = NULL;
    }
    if (rc == QUERY_OK)
        rc = judge(session, node, &matches);
    *out = matches.first;
    out->port_typed = port != NULL;
    if (rc == QUERY_OK && port)
        rc = choose_port(session, node, port, out);
    for_each_item (line, &matches.lines)
        free(*line);
    array_free(&matches.lines);
    free(node);
    return rc;
}

int naming_find(struct session *session, const char *name, struct named_node *out)
{
    return find(session, name, false, out);
}

int naming_find_ever(struct session *session, const char *name, struct named_node *out)
{
    return find(session, name, true, out);
}

int naming_find_port(struct session *session, const char *name, const char *port,
                     struct named_node *out)
{
    int rc = naming_find(session, name, out);

    if (rc != QUERY_OK)
        return rc;
    if (port && out->port_typed)
        return session_fail(session, QUERY_USAGE, "give one port, not both %s and %s", name, port);
    if (port)
        return choose_port(session, name, port, out);
    if (!out->is_switch && out->n_ports == 1)
        out->port = 1;
    if (out->port < 1)
        return session_fail(session, QUERY_USAGE, "say which port of %s, from 1 to %d", name,
                            out->n_ports);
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
