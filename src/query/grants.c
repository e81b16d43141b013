/* Which load of the partitions file gave a port a key, and which took it away. */
#include "functions.h"
#include "stored_policy.h"

#include "sqlsm/query/query.h"

#include <string.h>

enum { TYPE, PORT_GUID, PKEY, MEMBERSHIP, LOAD, UNTIL };
enum { UNREADABLE = -1 }; /* In place of an enum membership. */

/* A partitions file that was in force. It is parsed when it is first needed. */
struct load {
    int64_t change;
    bool parsed;
    const struct config *config;
    const struct cow_map *rule_of_key;
};

struct loads {
    struct session *session;
    bool listed;
    ARRAY(struct load) all; /* Oldest first. */
};

struct member {
    struct partition_port port;
    uint16_t pkey;
    size_t load;  /* The one in force when its spell began. */
    int as_filed; /* What that file gives it. */
};

static int add_load(void *context, sqlite3_stmt *statement, bool row)
{
    struct loads *loads = context;

    if (row)
        array_push(&loads->all, (struct load){.change = sqlite3_column_int64(statement, 0)});
    return QUERY_OK;
}

static int parse_text(void *context, sqlite3_stmt *statement, bool row)
{
    struct load *load = context;

    if (row)
        cow_replace(&load->config,
                    stored_policy_parse("allow_both_pkeys TRUE\n",
                                        (const char *)sqlite3_column_text(statement, 0), NULL));
    return QUERY_OK;
}

static void note_key(struct load *load, int64_t key, size_t rule)
{
    cow_map_put(&load->rule_of_key, (struct cow_key){0, (uint64_t)key})->value = rule;
}

static int note_chosen_key(void *context, sqlite3_stmt *statement, bool row)
{
    struct load *load = context;
    const struct partition_rules *rules = load->config->partitions;

    for (size_t i = 0; row && i < rules->n; i++)
        if (rules->partitions[i].key == PARTITION_KEY_OPEN &&
            strcmp(rules->partitions[i].name, column_text(statement, 0)) == 0)
            note_key(load, sqlite3_column_int64(statement, 1), i);
    return QUERY_OK;
}

static void parse(struct session *session, struct load *load)
{
    struct parameters parameters = {0};

    load->parsed = true;
    parameters_integer(&parameters, "change", load->change);
    query_named(session, "partitions_text", &parameters, parse_text, load);
    for (size_t i = 0; load->config && i < load->config->partitions->n; i++)
        note_key(load, load->config->partitions->partitions[i].key, i);
    if (cow_map_find(load->rule_of_key, (struct cow_key){0, PARTITION_KEY_OPEN}))
        query_named(session, "chosen_keys", &parameters, note_chosen_key, load);
    parameters_free(&parameters);
}

static int filed_in(struct loads *loads, size_t index, const struct member *member)
{
    struct load *load = &loads->all.items[index];

    if (!load->parsed)
        parse(loads->session, load);
    if (!load->config)
        return UNREADABLE;
    const struct cow_entry *rule =
        cow_map_find(load->rule_of_key, (struct cow_key){0, member->pkey});

    if (!rule)
        return MEMBER_NONE;
    return (int)partition_membership(load->config->partitions, rule->value, member->port);
}

/* How many loads there had been by the end of a change. */
static size_t count_up_to(const struct loads *loads, int64_t change)
{
    size_t low = 0, high = loads->all.n;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (loads->all.items[middle].change <= change)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Without allow_both_pkeys, `both` gives full. */
static bool explains(int filed, const char *held)
{
    if (strcmp(held, "limited") == 0)
        return filed == MEMBER_LIMITED;
    return filed == MEMBER_BOTH || (filed == MEMBER_FULL && strcmp(held, "full") == 0);
}

/* False if the file that was in force does not account for the membership. Which ports were SMs
 * then is not kept, but shows in what they were given. */
static bool find_member(struct loads *loads, sqlite3_value **values, struct member *member)
{
    struct parameters none = {0};

    if (!loads->listed)
        query_named(loads->session, "partition_loads", &none, add_load, loads);
    loads->listed = true;
    size_t n_loads = count_up_to(loads, sqlite3_value_int64(values[LOAD]));

    *member = (struct member){.port = stored_policy_port(values[PORT_GUID], values[TYPE]),
                              .pkey = (uint16_t)sqlite3_value_int(values[PKEY]),
                              .load = n_loads - 1};
    for (int as_self = 0; n_loads && as_self <= 1; as_self++) {
        member->port.is_self = as_self;
        member->as_filed = filed_in(loads, member->load, member);
        if (explains(member->as_filed, value_text(values[MEMBERSHIP])))
            return true;
    }
    return false;
}

static void granting_load(sqlite3_context *call, int n_values, sqlite3_value **values)
{
    struct loads *loads = sqlite3_user_data(call);
    struct member member;

    (void)n_values;
    if (!find_member(loads, values, &member)) {
        sqlite3_result_value(call, values[LOAD]);
        return;
    }
    size_t first = member.load;

    while (first > 0 && filed_in(loads, first - 1, &member) == member.as_filed)
        first--;
    sqlite3_result_int64(call, loads->all.items[first].change);
}

static void revoking_load(sqlite3_context *call, int n_values, sqlite3_value **values)
{
    struct loads *loads = sqlite3_user_data(call);
    struct member member;

    (void)n_values;
    if (sqlite3_value_type(values[UNTIL]) == SQLITE_NULL || !find_member(loads, values, &member))
        return;
    for (size_t load = count_up_to(loads, sqlite3_value_int64(values[UNTIL]));
         load-- > member.load + 1;) {
        int filed = filed_in(loads, load, &member);

        if (filed == member.as_filed || filed == UNREADABLE)
            return;
        sqlite3_result_int64(call, loads->all.items[load].change);
    }
}

static void free_loads(void *context)
{
    struct loads *loads = context;

    for_each_item (load, &loads->all) {
        cow_release(load->config);
        cow_release(load->rule_of_key);
    }
    array_free(&loads->all);
    free(loads);
}

void grants_add_functions(struct session *session)
{
    struct loads *loads = xcalloc(1, sizeof(*loads));

    loads->session = session;
    sqlite3_create_function(session->db, "revoking_load", UNTIL + 1, SQLITE_UTF8, loads,
                            revoking_load, NULL, NULL);
    sqlite3_create_function_v2(session->db, "granting_load", LOAD + 1, SQLITE_UTF8, loads,
                               granting_load, NULL, NULL, free_loads);
}
