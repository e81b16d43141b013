/* Teaches a redactor every name, path and GUID that a report could mention. */
#include "redact.h"

#include "stored_policy.h"

#include "sqlsm/config/cabling_plan.h"
#include "sqlsm/query/query.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#define MANAGED_SWITCH "MF0;"

/* What follows a host's name if it only says which adapter or model this is. */
static bool is_device(const char *text)
{
    static const char *const patterns[] = {
        " mlx[45]_+([0-9])", " HCA-+([0-9])", " @(qib|mthca|hfi1_)+([0-9])",
        ":@(MQM|QM|MSB|SB|MSX|SX|MCS|CS|IS|Q)+([0-9])*([A-Z_])?(/[LS]+([0-9]))/U+([0-9])"};

    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i], text, FNM_EXTMATCH) == 0)
            return true;
    return false;
}

static bool is_from_factory(const char *name)
{
    return fnmatch("?(MT+([0-9]) )?(@(ConnectX|Quantum|Switch|Infiniscale)*([-0-9IVXB]|Ex| - )+( ))"
                   "Mellanox Technologies?( Aggregation Node)",
                   name, FNM_EXTMATCH) == 0;
}

/* The adapters of one host keep one name between them: "gpu7.example.org mlx5_0" may become
 * "host3 mlx5_0", and "gpu7" then becomes "host3". A factory's description names no one. */
static void learn_node_name(struct redactor *redactor, const char *name, const char *kind)
{
    if (is_from_factory(name))
        return;
    size_t prefix =
        strncmp(name, MANAGED_SWITCH, strlen(MANAGED_SWITCH)) ? 0 : strlen(MANAGED_SWITCH);
    const char *rest = name + prefix + strcspn(name + prefix, prefix ? ":" : " ");
    char *host = xasprintf("%.*s", (int)(rest - name - prefix), name + prefix);
    char *short_host =
        xasprintf("%.*s", (int)strcspn(host, isdigit((uint8_t)*host) ? "" : "."), host);
    const char *stand_in = redactor_teach_kind(redactor, short_host, kind);

    if (stand_in == short_host)
        stand_in = redactor_teach_kind(redactor, host, kind);
    redactor_teach(redactor, host, stand_in);
    if (*rest && !is_device(rest)) {
        char *start = xasprintf("%.*s%s%cunit", (int)prefix, name, stand_in, *rest);

        redactor_teach_kind(redactor, name, start);
        free(start);
    }
    free(short_host);
    free(host);
}

static int learn_name(void *redactor, sqlite3_stmt *statement, bool row)
{
    const char *kind = row ? column_text(statement, 0) : "";

    if (strcmp(kind, "host") == 0 || strcmp(kind, "switch") == 0)
        learn_node_name(redactor, column_text(statement, 1), kind);
    else if (row)
        redactor_teach_kind(redactor, column_text(statement, 1), kind);
    return QUERY_OK;
}

static int learn_guid(void *context, sqlite3_stmt *statement, bool row)
{
    struct redactor *redactor = context;

    if (row)
        guid_aliases_add(&redactor->guids, strtoull(column_text(statement, 0), NULL, 16));
    return QUERY_OK;
}

static void learn_plan(struct redactor *redactor, const char *text)
{
    const struct blob *blob = blob_new(text, strlen(text));
    char *error = NULL;
    const struct cabling_plan *plan = cabling_plan_parse("cabling plan", blob, &error);

    for (size_t i = 0; plan && i < plan->n_nodes; i++) {
        learn_node_name(redactor, plan->nodes[i].name, "node");
        guid_aliases_add(&redactor->guids, plan->nodes[i].guid);
    }
    free(error);
    cow_release(plan);
    cow_release(blob);
}

static void learn_drains(struct redactor *redactor, const char *text)
{
    const struct config *config =
        stored_policy_parse_all((const char *[DOCUMENT_KINDS]){[DOCUMENT_DRAIN] = text});

    for (size_t i = 0; config && i < config->drain->n; i++) {
        const struct drain_entry *entry = &config->drain->entries[i];

        if (entry->name)
            learn_node_name(redactor, entry->name, "node");
        redactor_teach_kind(redactor, entry->reason, "reason");
    }
    cow_release(config);
}

static int learn_text(void *redactor, sqlite3_stmt *statement, bool row)
{
    if (row)
        (sqlite3_column_int(statement, 0) == DOCUMENT_DRAIN ? learn_drains : learn_plan)(
            redactor, column_text(statement, 1));
    return QUERY_OK;
}

/* Keeps the place, and unless names must go, the words up to the first quotation. */
static int learn_error(void *context, sqlite3_stmt *statement, bool row)
{
    struct redactor *redactor = context;

    if (!row)
        return QUERY_OK;
    const char *error = column_text(statement, 0), *path = column_text(statement, 1);
    const char *place = error + (strncmp(error, path, strlen(path)) == 0 ? strlen(path) : 0);
    int kept = (int)(redactor->anonymous ? strspn(place, ":0123456789 ") : strcspn(place, "'\""));

    /* With no line, it is about the file as a whole, and quotes nothing. */
    if (place != error && !(place[0] == ':' && isdigit((uint8_t)place[1])))
        return QUERY_OK;
    char *stand_in = xasprintf("%s%.*s%s",
                               place == error        ? ""
                               : redactor->anonymous ? redactor_teach_kind(redactor, path, "/path")
                                                     : path,
                               kept, place, place[kept] ? "(removed)" : "");

    redactor_teach(redactor, error, stand_in);
    free(stand_in);
    return QUERY_OK;
}

int redactor_learn(struct redactor *redactor, struct session *session)
{
    static const struct {
        const char *query;
        row_handler *learn;
    } sources[] = {
        {"bundle_names", learn_name}, {"bundle_guids", learn_guid}, {"bundle_texts", learn_text}};
    struct parameters none = {0};
    int rc = QUERY_OK;

    for (size_t i = 0; redactor->anonymous && rc == QUERY_OK && i < COUNT_OF(sources); i++)
        rc = query_named(session, sources[i].query, &none, sources[i].learn, redactor);
    return rc == QUERY_OK ? query_named(session, "bundle_errors", &none, learn_error, redactor)
                          : rc;
}
