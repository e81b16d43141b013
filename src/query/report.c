/* A report's usage line, and how it turns arguments into parameters. */
#include "sqlsm/query/report.h"

#include "sqlsm/base/text.h"
#include "sqlsm/query/moment.h"
#include "sqlsm/query/naming.h"

#include <ctype.h>
#include <string.h>

/* One thing that a usage line asks for: `NAME:type`, `[NAME:type]` or `[--name VALUE:type]`. */
struct slot {
    char name[48], type[16]; /* In lower case. */
    bool is_option, optional;
};

static void copy_lower(char *out, size_t size, const char *text, size_t length)
{
    snprintf(out, size, "%.*s", (int)length, text);
    for (; *out; out++)
        *out = (char)tolower((uint8_t)*out);
}

/* Returns what follows the slot, or NULL at the end. */
static const char *next_slot(const char *usage, struct slot *slot)
{
    usage += strspn(usage, " \t");
    if (!*usage)
        return NULL;
    *slot = (struct slot){.optional = *usage == '['};
    size_t length = strcspn(usage, slot->optional ? "]" : " \t");
    const char *name = usage + slot->optional, *colon = memchr(usage, ':', length);

    slot->is_option = *name == '-';
    name += strspn(name, "-");
    copy_lower(slot->name, sizeof(slot->name), name, strcspn(name, ": \t]"));
    if (colon)
        copy_lower(slot->type, sizeof(slot->type), colon + 1, strcspn(colon + 1, " \t]"));
    return usage + length + (usage[length] == ']');
}

static const char *first_slot(const struct report *report, struct slot *slot)
{
    return next_slot(report->usage + strcspn(report->usage, " \t"), slot);
}

char *report_usage(const struct report *report)
{
    char *usage = xstrdup(report->usage), *colon;

    while ((colon = strchr(usage, ':'))) {
        const char *rest = colon + strcspn(colon, " \t]");

        memmove(colon, rest, strlen(rest) + 1);
    }
    return usage;
}

static bool takes_option(const struct report *report, const char *name)
{
    struct slot slot;

    for (const char *at = first_slot(report, &slot); at; at = next_slot(at, &slot))
        if (slot.is_option && strcmp(slot.name, name) == 0)
            return true;
    return false;
}

static int check_usage(struct session *session, const struct report *report)
{
    char *usage = report_usage(report);
    size_t least = 1, most = 1;
    struct slot slot;
    int rc = QUERY_OK;

    for (const char *at = first_slot(report, &slot); at; at = next_slot(at, &slot)) {
        least += !slot.is_option && !slot.optional;
        most += !slot.is_option;
    }
    for (size_t i = 0; rc == QUERY_OK && i < session->settings.n; i++)
        if (!takes_option(report, session->settings.items[i].name))
            rc = session_fail(session, QUERY_USAGE, "%s has no --%s; usage: smq %s", report->name,
                              session->settings.items[i].name, usage);
    if (rc == QUERY_OK && (session->words.n < least || session->words.n > most))
        rc = session_fail(session, QUERY_USAGE, "usage: smq %s", usage);
    free(usage);
    return rc;
}

/* A report is run once for each adapter of a host, unless its SQL takes :NAME_all. Two hosts'
 * adapters are paired in order, as their rails are. */
struct turn {
    size_t index, n;
    struct label adapter;
    struct session *session;
};

static bool is_node(const struct slot *slot)
{
    return strcmp(slot->type, "node") == 0 || strcmp(slot->type, "switch") == 0 ||
           strcmp(slot->type, "host") == 0 || strcmp(slot->type, "past_node") == 0;
}

/* Between two nodes, a missing adapter has nothing to show. */
static unsigned naming_flags(const struct report *report, const struct slot *slot)
{
    struct slot other;
    size_t n_nodes = 0;

    for (const char *at = first_slot(report, &other); at; at = next_slot(at, &other))
        n_nodes += is_node(&other);
    return (strcmp(slot->type, "past_node") == 0 ? NAMING_PAST_TOO : 0) |
           (n_nodes > 1 ? NAMING_PRESENT : 0);
}

/* Binds :NAME_all, and returns the node whose turn it is. */
static struct named_node take_turn(const struct report *report, const struct slot *slot,
                                   const struct named_nodes *nodes, struct turn *turn,
                                   struct parameters *out)
{
    char *name = xasprintf(":%s_all", slot->name);
    size_t n = nodes->list.n, size = (n + 1) * sizeof("\"0x0002c90300a1b2c3\",");
    char *all = xcalloc(size, 1);
    struct named_node node =
        n ? nodes->list.items[turn->index % n] : (struct named_node){.port = NO_PORT};

    for (size_t i = 0; i < n; i++)
        text_append(all, size, "%c\"%s\"%s", i ? ',' : '[', nodes->list.items[i].guid_text,
                    i + 1 < n ? "" : "]");
    parameters_text(out, name + 1, n ? all : NULL);
    if (n > turn->n && report->sql && !strstr(report->sql, name)) {
        turn->n = n;
        turn->adapter = node.name;
    }
    free(all);
    free(name);
    return node;
}

static int bind_node(struct session *session, const struct report *report, const struct slot *slot,
                     const char *value, struct turn *turn, struct parameters *out)
{
    struct named_nodes nodes = {0};
    char port_name[sizeof(slot->name) + sizeof("_port")], name[sizeof(port_name)];
    int rc = value ? naming_find(session, value, naming_flags(report, slot), &nodes) : QUERY_OK;
    struct named_node node = take_turn(report, slot, &nodes, turn, out);

    array_free(&nodes.list);
    if (rc == QUERY_OK && value && strcmp(slot->type, "switch") == 0 && !node.is_switch)
        rc = session_fail(session, QUERY_FAILED, "%s is not a switch; try `smq host`", value);
    if (rc == QUERY_OK && value && strcmp(slot->type, "host") == 0 && node.is_switch)
        rc = session_fail(session, QUERY_FAILED, "%s is a switch; try `smq switch`", value);
    parameters_text(out, slot->name, value ? node.guid_text : NULL);
    snprintf(name, sizeof(name), "%s_name", slot->name);
    parameters_text(out, name, node.by_name ? value : NULL);
    snprintf(port_name, sizeof(port_name), "%s_port", slot->name);
    if (node.port == NO_PORT)
        parameters_text(out, port_name, NULL);
    else
        parameters_integer(out, port_name, node.port);
    return rc;
}

struct named_partition {
    int64_t key;
    char *name; /* NULL if it was given by its key. */
};

static int keep_partition(void *context, sqlite3_stmt *statement, bool row)
{
    struct named_partition *partition = context;

    if (row) {
        partition->key = sqlite3_column_int64(statement, 0);
        partition->name = *column_text(statement, 1) ? xstrdup(column_text(statement, 1)) : NULL;
    }
    return QUERY_OK;
}

static int find_partition(struct session *session, const char *name, struct named_partition *out)
{
    struct parameters parameters = {0};
    int64_t key;

    parameters_text(&parameters, "name", name);
    parameters_integer(&parameters, "key",
                       parse_up_to(name, UINT16_MAX, &key) ? key & IB_PKEY_BASE : 0);
    int rc = query_named(session, "partition_known", &parameters, keep_partition, out);

    parameters_free(&parameters);
    if (rc == QUERY_OK && !out->key)
        return session_fail(session, QUERY_FAILED,
                            "no partition has ever had the name or key \"%s\"", name);
    return rc;
}

static int bind_partition(struct session *session, const struct slot *slot, const char *value,
                          struct parameters *out)
{
    struct named_partition partition = {0};
    char name[sizeof(slot->name) + sizeof("_name")];
    int rc = value ? find_partition(session, value, &partition) : QUERY_OK;

    if (value)
        parameters_integer(out, slot->name, partition.key);
    else
        parameters_text(out, slot->name, NULL);
    snprintf(name, sizeof(name), "%s_name", slot->name);
    parameters_text(out, name, partition.name);
    free(partition.name);
    return rc;
}

static int check_view(struct session *session, const char *name)
{
    struct parameters parameters = {0};
    int64_t known = 0;

    parameters_text(&parameters, "name", name);
    int rc = query_integer(session, "view_known", &parameters, &known);

    parameters_free(&parameters);
    if (rc == QUERY_OK && !known)
        return session_fail(session, QUERY_FAILED,
                            "the database has no view \"%s\"; `smq schema` lists them", name);
    return rc;
}

static bool is_moment(const struct slot *slot)
{
    return strcmp(slot->type, "moment") == 0 || strcmp(slot->type, "audit_moment") == 0;
}

static int bind_moment(struct session *session, const struct slot *slot, const char *value,
                       struct parameters *out)
{
    bool is_audit = strcmp(slot->type, "audit_moment") == 0;
    int64_t pruned_to = is_audit ? session->span.audit_pruned_to : session->span.pruned_to;
    unsigned use = (strcmp(slot->name, "to") == 0 ? MOMENT_LAST_OF_DAY : 0) |
                   (slot->is_option ? 0 : MOMENT_STATE);
    struct moment moment = {0};
    char name[sizeof(slot->name) + sizeof("_in_gap")];
    int rc = value ? moment_find(session, value, use, pruned_to, &moment) : QUERY_OK;

    if (value)
        parameters_integer(out, slot->name, moment.change);
    else
        parameters_text(out, slot->name, NULL);
    snprintf(name, sizeof(name), "%s_in_gap", slot->name);
    parameters_integer(out, name, moment.in_gap);
    return rc;
}

/* Counters outlive the history of changes, so a time need not be within that. */
static int bind_time(struct session *session, const struct slot *slot, const char *value,
                     struct parameters *out)
{
    unsigned use = strcmp(slot->name, "to") == 0 ? MOMENT_LAST_OF_DAY : 0;
    struct moment moment = {0};
    int rc = value ? moment_find(session, value, use, 0, &moment) : QUERY_OK;

    if (value)
        parameters_integer(out, slot->name, moment.at_ms);
    else
        parameters_text(out, slot->name, NULL);
    return rc;
}

static int bind_slot(struct session *session, const struct report *report, const struct slot *slot,
                     const char *value, struct parameters *out)
{
    const char *type = slot->type;
    int64_t number = 0;
    int rc = QUERY_OK;

    if (strcmp(type, "partition") == 0)
        return bind_partition(session, slot, value, out);
    if (is_moment(slot))
        return bind_moment(session, slot, value, out);
    if (strcmp(type, "time") == 0)
        return bind_time(session, slot, value, out);
    if (!value || !*type || strcmp(type, "text") == 0 || strcmp(type, "view") == 0) {
        parameters_text(out, slot->name, value);
        return value && strcmp(type, "view") == 0 ? check_view(session, value) : QUERY_OK;
    }
    if (strcmp(type, "integer") != 0)
        rc = session_fail(session, QUERY_FAILED, "%s: its usage line has the unknown type %s",
                          report->origin, type);
    else if (!parse_up_to(value, INT64_MAX, &number))
        rc = session_fail(session, QUERY_USAGE, "the %s must be a whole number, not \"%s\"",
                          slot->name, value);
    parameters_integer(out, slot->name, number);
    return rc;
}

static int check_period(struct session *session, const struct parameters *bound)
{
    const char *from = session_setting(session, "from"), *to = session_setting(session, "to");
    int64_t first = 0, last = INT64_MAX;

    for_each_item (parameter, &bound->list) {
        if (from && !parameter->text && strcmp(parameter->name, "from") == 0)
            first = parameter->integer;
        if (to && !parameter->text && strcmp(parameter->name, "to") == 0)
            last = parameter->integer;
    }
    return first <= last
               ? QUERY_OK
               : session_fail(session, QUERY_USAGE, "--from %s is after --to %s", from, to);
}

static int bind_turn(struct session *session, const struct report *report, struct turn *turn,
                     struct parameters *out)
{
    size_t next_word = 1;
    struct slot slot;
    int rc = QUERY_OK;

    parameters_text(out, "db_file", session->db_file);
    parameters_integer(out, "as_of", session->change);
    parameters_integer(out, "pruned_to", session->span.pruned_to);
    for (const char *at = first_slot(report, &slot); at && !rc; at = next_slot(at, &slot)) {
        const char *value = NULL;

        if (slot.is_option)
            value = session_setting(session, slot.name);
        else if (next_word < session->words.n)
            value = session->words.items[next_word++];
        rc = is_node(&slot) ? bind_node(session, report, &slot, value, turn, out)
                            : bind_slot(session, report, &slot, value, out);
    }
    return rc == QUERY_OK ? check_period(session, out) : rc;
}

int report_bind(struct session *session, const struct report *report, struct parameters *out)
{
    return bind_turn(session, report, &(struct turn){.n = 1}, out);
}

static int pass_on_with_adapter(void *context, sqlite3_stmt *statement, bool row)
{
    const struct turn *turn = context;
    struct rows *rows = turn->session->rows;
    size_t n = (size_t)sqlite3_column_count(statement);

    if (row) {
        int rc = query_pass_on(rows, statement, true);

        rows_text(rows, turn->adapter.text);
        return rc;
    }
    const char **names = xcalloc(n + 1, sizeof(*names));

    for (size_t i = 0; i < n; i++)
        names[i] = sqlite3_column_name(statement, (int)i);
    names[n] = "adapter";
    rows_columns(rows, names, n + 1);
    free((void *)names);
    return QUERY_OK;
}

/* The next turn will make the same TEMP tables, so this one's are rolled back. */
static int run_turn(const struct report *report, struct turn *turn, struct parameters *parameters)
{
    struct session *session = turn->session;
    bool bare = report->traits & REPORT_LINES;
    int rc = query_run(session, report->origin, "SAVEPOINT turn", parameters, NULL, NULL);

    if (rc == QUERY_OK)
        rc = query_run(session, report->origin, report->sql, parameters,
                       bare ? query_pass_on : pass_on_with_adapter,
                       bare ? (void *)session->rows : turn);
    return rc == QUERY_OK ? query_run(session, report->origin, "ROLLBACK TO turn; RELEASE turn",
                                      parameters, NULL, NULL)
                          : rc;
}

int report_run_sql(struct session *session, const struct report *report)
{
    int rc = QUERY_OK;

    for (size_t index = 0, n = 1; rc == QUERY_OK && index < n; index++) {
        struct turn turn = {.index = index, .n = 1, .session = session};
        struct parameters parameters = {0};

        rc = bind_turn(session, report, &turn, &parameters);
        n = turn.n;
        if (rc == QUERY_OK)
            rc = n > 1 ? run_turn(report, &turn, &parameters)
                       : query_run(session, report->origin, report->sql, &parameters, query_pass_on,
                                   session->rows);
        parameters_free(&parameters);
    }
    return rc;
}

int report_open(struct session *session, const struct report *report)
{
    int rc = check_usage(session, report);

    session->keep_schema = report->traits & REPORT_FILE_AS_IT_IS && !session->at;
    return rc != QUERY_OK || report->traits & REPORT_NO_DATABASE ? rc : session_open(session);
}

int report_answer(struct session *session, const struct report *report)
{
    int rc = report_open(session, report);

    return rc == QUERY_OK ? report->run(session, report) : rc;
}
