/* From what a person types to GUIDs. naming_find reads every node for one name, which a job of a
 * thousand hosts cannot wait for. So one pass matches all names, and settles those whose matches
 * leave no choice. naming_find judges the rest, and words the errors. */
#include "parts.h"
#include "sqlsm/base/hostlist.h"
#include "sqlsm/base/ib.h"
#include "sqlsm/base/naming.h"
#include "sqlsm/query/naming.h"
#include "sqlsm/query/query.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_ADAPTERS = 64, RANK_IF_MISSING = NAME_UNLIKE + 1 };
enum { NODE_GUID, NODE_PRESENT, NODE_IS_SWITCH, NODE_NAME, NODE_DESCRIPTION };

struct match {
    uint64_t node_guid;
    unsigned rank;
    char *of_host; /* The adapter's name, if only its HOST matched; else NULL. */
};

struct term {
    char *text;
    size_t next; /* 1 + the index of another term with the same naming_key, or 0. */
    ARRAY(struct match) matches;
};

struct search {
    struct client *client;
    struct session session;
    ARRAY(struct term) terms;
    const struct cow_map *by_key; /* 1 + the index of a term. */
    sqlite3_stmt *node, *ports;   /* The row being matched; a node's end ports. */
    const struct cow_map *taken;
    struct command_member member;
};

static size_t first_term(const struct search *search, uint64_t key)
{
    const struct cow_entry *first = cow_map_find(search->by_key, (struct cow_key){0, key});

    return first ? first->value : 0;
}

static struct term *find_term(const struct search *search, const char *text)
{
    size_t at = first_term(search, naming_key(text));

    while (at && strcmp(search->terms.items[at - 1].text, text) != 0)
        at = search->terms.items[at - 1].next;
    return at ? &search->terms.items[at - 1] : NULL;
}

static void add_term(struct search *search, const char *text)
{
    uint64_t guid;

    if (naming_parse_guid(text, &guid) || find_term(search, text))
        return;
    struct cow_entry *first = cow_map_put(&search->by_key, (struct cow_key){0, naming_key(text)});

    array_push(&search->terms, (struct term){xstrdup(text), first->value, {0}});
    first->value = search->terms.n;
}

/* NODE of NODE/PORT, for the caller to free; NULL if the name is not like that. */
static char *without_port(const char *name, int *port)
{
    const char *slash = strrchr(name, '/');
    int64_t number;

    if (!slash || !parse_up_to(slash + 1, IB_MAX_PORTS, &number))
        return NULL;
    *port = (int)number;
    return xasprintf("%.*s", (int)(slash - name), name);
}

static void add_name(struct search *search, const char *name)
{
    int port;
    char *node = without_port(name, &port);

    add_term(search, name);
    if (node)
        add_term(search, node);
    free(node);
}

static void match_node(struct term *term, sqlite3_stmt *node)
{
    const char *name = column_text(node, NODE_NAME), *other = column_text(node, NODE_DESCRIPTION);
    const char *text =
        naming_match(term->text, name) <= naming_match(term->text, other) ? name : other;
    enum name_match how = naming_match(term->text, text);
    uint64_t guid = strtoull(column_text(node, NODE_GUID), NULL, 16);
    size_t n = term->matches.n;
    bool by_host = how >= NAME_HOST && !sqlite3_column_int(node, NODE_IS_SWITCH);

    if (how != NAME_UNLIKE && n <= MOST_ADAPTERS &&
        (n == 0 || term->matches.items[n - 1].node_guid != guid))
        array_push(&term->matches,
                   (struct match){
                       guid, how + (sqlite3_column_int(node, NODE_PRESENT) ? 0 : RANK_IF_MISSING),
                       by_host ? xstrdup(text) : NULL});
}

static void consider(void *context, uint64_t key)
{
    struct search *search = context;

    for (size_t at = first_term(search, key); at; at = search->terms.items[at - 1].next)
        match_node(&search->terms.items[at - 1], search->node);
}

static int consider_node(void *context, sqlite3_stmt *node, bool row)
{
    struct search *search = context;

    if (!row)
        return QUERY_OK;
    const char *name = column_text(node, NODE_NAME), *other = column_text(node, NODE_DESCRIPTION);

    search->node = node;
    naming_visit_keys(name, consider, search);
    if (strcmp(name, other) != 0)
        naming_visit_keys(other, consider, search);
    return QUERY_OK;
}

static bool has_matches(const struct term *term)
{
    return term && term->matches.n;
}

/* One node, or adapters of one host that match equally well. A number may be a LID. */
static bool is_settled(const struct term *term)
{
    int64_t lid;

    if (!has_matches(term) || term->matches.n > MOST_ADAPTERS ||
        parse_up_to(term->text, IB_LID_UNICAST_LAST, &lid))
        return false;
    for_each_item (a, &term->matches)
        for (const struct match *b = term->matches.items; b < a; b++)
            if (a->rank != b->rank || !a->of_host || !b->of_host ||
                !naming_are_siblings(a->of_host, b->of_host))
                return false;
    return true;
}

static void take_port(struct search *search, uint64_t guid)
{
    struct cow_entry *taken = cow_map_put(&search->taken, (struct cow_key){0, guid});

    search->member.guid = guid;
    if (!taken->value)
        array_push(&search->client->command.partition.members, search->member);
    taken->value = true;
}

/* Returns how many it found. With `unless_its_own`, a port that has the node's GUID is the only
 * one.
 */
static unsigned take_ports(struct search *search, uint64_t node_guid, int port, bool unless_its_own)
{
    uint64_t found[IB_MAX_PORTS + 1];
    char guid[sizeof("0x0002c90300a1b2c3")];
    unsigned n = 0;
    bool has_own = false;

    snprintf(guid, sizeof(guid), "0x%016" PRIx64, node_guid);
    sqlite3_bind_text(search->ports, 1, guid, -1, SQLITE_TRANSIENT);
    while (n < COUNT_OF(found) && sqlite3_step(search->ports) == SQLITE_ROW)
        if (port == NO_PORT || port == sqlite3_column_int(search->ports, 1)) {
            found[n] = strtoull(column_text(search->ports, 0), NULL, 16);
            has_own |= found[n++] == node_guid;
        }
    sqlite3_reset(search->ports);
    for (unsigned i = 0; i < n; i++)
        if (!unless_its_own || !has_own || found[i] == node_guid)
            take_port(search, found[i]);
    return n;
}

static int take_as_smq_would(struct search *search, const char *name)
{
    struct named_nodes nodes = {0};
    unsigned n = 0;
    int rc = naming_find(&search->session, name, 0, &nodes);

    for_each_item (node, &nodes.list)
        n += take_ports(search, node->guid, node->port, false);
    array_free(&nodes.list);
    if (rc != QUERY_OK)
        return client_fail_as_session(search->client, COMMAND_NOT_FOUND, &search->session);
    return n ? CLIENT_DONE
             : client_fail(search->client, COMMAND_NOT_FOUND,
                           "%s has no port GUID that the subnet has seen; a member is an adapter's "
                           "port, or a switch's port 0",
                           name);
}

static int take_name(struct search *search, const char *name)
{
    const struct term *term = find_term(search, name);
    int port = NO_PORT;
    unsigned n = 0;
    uint64_t guid;

    if (naming_parse_guid(name, &guid)) {
        if (!guid)
            return client_misused(search->client, "%s is no port's GUID", name);
        if (take_ports(search, guid, NO_PORT, true) == 0)
            take_port(search, guid);
        return CLIENT_DONE;
    }
    char *node = has_matches(term) ? NULL : without_port(name, &port);

    if (node)
        term = find_term(search, node);
    free(node);
    if (is_settled(term))
        for_each_item (match, &term->matches)
            n += take_ports(search, match->node_guid, port, false);
    return n ? CLIENT_DONE : take_as_smq_would(search, name);
}

/* A word, and where its names end in the list of all words' names. */
struct expansion {
    size_t end;
    const char *fault;
};

/* A space is more likely a description's, as in "node1 HCA-1", than a list's. */
static bool may_be_list(const char *word)
{
    return !strchr(word, ' ') || strpbrk(word, "[,\n");
}

static bool is_list(const struct search *search, const char *word)
{
    return may_be_list(word) && !has_matches(find_term(search, word));
}

static int take_words(struct search *search, const char *const *words, size_t n_words,
                      const struct hostlist *all, const struct expansion *expansions)
{
    int rc = CLIENT_DONE;

    for (size_t i = 0, at = 0; i < n_words; at = expansions[i++].end)
        if (is_list(search, words[i]) && at == expansions[i].end)
            return client_misused(search->client, "\"%.200s\" is no node and no host list: %s",
                                  words[i],
                                  expansions[i].fault ? expansions[i].fault : "it is empty");
    for (size_t i = 0, at = 0; rc == CLIENT_DONE && i < n_words; at = expansions[i++].end) {
        if (!is_list(search, words[i]))
            rc = take_name(search, words[i]);
        else
            while (rc == CLIENT_DONE && at < expansions[i].end)
                rc = take_name(search, all->names.items[at++]);
    }
    return rc;
}

static int too_many(struct client *client)
{
    return client_misused(client, "a command takes at most %d members", COMMAND_MAX_MEMBERS);
}

static int search_for(struct search *search, const char *const *words, size_t n)
{
    struct expansion *expansions = xcalloc(n, sizeof(*expansions));
    struct session *session = &search->session;
    struct parameters none = {0};
    struct hostlist all = {0};
    int rc;

    for (size_t i = 0; i < n && all.names.n <= COMMAND_MAX_MEMBERS; i++) {
        add_name(search, words[i]);
        expansions[i].fault = may_be_list(words[i]) ? hostlist_expand(words[i], &all) : NULL;
        expansions[i].end = all.names.n;
    }
    for_each_item (name, &all.names)
        add_name(search, *name);
    if (all.names.n > COMMAND_MAX_MEMBERS)
        rc = too_many(search->client);
    else if (query_prepare(session, "member_ports", embedded_text(embedded_queries, "member_ports"),
                           &search->ports) != QUERY_OK ||
             (search->terms.n &&
              query_named(session, "member_names", &none, consider_node, search) != QUERY_OK))
        rc = client_fail_as_session(search->client, COMMAND_UNAVAILABLE, session);
    else
        rc = take_words(search, words, n, &all, expansions);
    sqlite3_finalize(search->ports);
    hostlist_free(&all);
    free(expansions);
    return rc;
}

int client_add_members(struct client *client, const char *const *words, size_t n,
                       uint8_t membership, bool index0)
{
    struct search search = {.client = client, .member = {0, membership, index0}};

    if (n == 0)
        return CLIENT_DONE;
    int rc = client_open_database(client, &search.session);

    if (rc == CLIENT_DONE)
        rc = search_for(&search, words, n);
    if (rc == CLIENT_DONE && client->command.partition.members.n > COMMAND_MAX_MEMBERS)
        rc = too_many(client);
    for_each_item (term, &search.terms) {
        for_each_item (match, &term->matches)
            free(match->of_host);
        array_free(&term->matches);
        free(term->text);
    }
    array_free(&search.terms);
    cow_release(search.by_key);
    cow_release(search.taken);
    session_close(&search.session);
    return rc;
}
