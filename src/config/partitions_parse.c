/* A rule is `NAME=PKEY, FLAG, ... : MEMBER, ... ;`. A line's end separates members as a comma
 * does, and ends an `mgid=` entry. */
#include "parsers.h"
#include "partitions_private.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum { MAX_GROUPS = IB_LID_PERMISSIVE - IB_LID_MULTICAST_FIRST };
enum { USUAL_MTU = 4, USUAL_RATE = 3, SCOPE_LINK_LOCAL = 2, IPOIB_QKEY = 0x0b1b };

#define BROADCAST_MGID "ff12:401b::ffff:ffff"
#define GROUP_FLAGS "rate, mtu, sl, scope, Q_Key, TClass and FlowLabel"

struct draft {
    struct partition_rule rule;
    struct partition_keywords keywords;
    uint16_t key_as_written;
    ARRAY(struct partition_group) groups;
};

struct group_flags {
    struct partition_group group;
    uint16_t scopes; /* One bit for each; a group is made in every one. */
    bool has_sl;
};

/* What the part before the colon says. */
struct definition {
    uint32_t partition;
    enum membership default_membership;
    bool indx0, ipoib;
    struct group_flags flags;
};

struct parser {
    struct reader *reader;
    const struct options *options;
    ARRAY(struct draft) drafts;
    ARRAY(struct partition_listing) listings;
    const struct cow_map *by_key, *by_name, *by_mgid; /* The values are partitions. */
    struct definition definition;
    unsigned open_since; /* The line of a definition that has had no semicolon yet, or 0. */
    uint32_t n_mentions, n_unnamed;
};

static const struct group_flags usual_flags = {.group = {.mtu = USUAL_MTU, .rate = USUAL_RATE}};

static struct draft *current(const struct parser *parser)
{
    return &parser->drafts.items[parser->definition.partition];
}

/* The writer may believe that these are two partitions. The default one goes by many names. */
static void warn_of_merger(struct parser *parser, const char *name, uint16_t key_as_written)
{
    const struct draft *first = current(parser);

    if (parser->definition.partition == 0)
        return;
    if (key_as_written != first->key_as_written)
        reader_warn(parser->reader,
                    "0x%04x is the same partition as 0x%04x (%s, line %u), so their members are "
                    "merged; the top bit makes no other partition, and no full member",
                    key_as_written, first->key_as_written, first->rule.name, first->rule.line);
    else if (*name && strcmp(name, first->rule.name) != 0)
        reader_warn(parser->reader,
                    "%s has the P_Key 0x%04x of %s (line %u), so their members are merged into one "
                    "partition",
                    name, key_as_written, first->rule.name, first->rule.line);
}

/* Rules merge by key, and one without a key joins the first partition of its name. */
static bool select_partition(struct parser *parser, const char *name, uint16_t key_as_written)
{
    uint16_t key = key_as_written & IB_PKEY_BASE;
    struct draft draft = {.rule = {.key = key, .line = parser->reader->line},
                          .key_as_written = key_as_written};
    char *own_name = draft.rule.name;

    if (strlen(name) >= PARTITION_NAME_SIZE)
        return reader_fail(parser->reader, "a partition's name has at most %d bytes",
                           PARTITION_NAME_SIZE - 1);
    if (*name)
        snprintf(own_name, PARTITION_NAME_SIZE, "%s", name);
    else if (key)
        snprintf(own_name, PARTITION_NAME_SIZE, "%04x", key);
    else
        snprintf(own_name, PARTITION_NAME_SIZE, "unnamed:%u", ++parser->n_unnamed);

    const struct cow_entry *namesake = cow_map_find(parser->by_name, name_key(own_name));
    const struct cow_entry *known =
        key ? cow_map_find(parser->by_key, (struct cow_key){0, key}) : namesake;

    parser->definition.partition = known ? known->value : parser->drafts.n;
    if (known && key)
        warn_of_merger(parser, name, key_as_written);
    if (known)
        return true;
    if (parser->drafts.n == IB_PKEY_BASE)
        return reader_fail(parser->reader, "there are more partitions than the %d P_Keys",
                           IB_PKEY_BASE);
    if (!namesake)
        cow_map_put(&parser->by_name, name_key(own_name))->value = parser->drafts.n;
    if (key)
        cow_map_put(&parser->by_key, (struct cow_key){0, key})->value = parser->drafts.n;
    draft.keywords.partition = parser->drafts.n;
    array_push(&parser->drafts, draft);
    return true;
}

/* OpenSM takes any start of the word, as in `limi`. */
static enum membership membership_named(struct parser *parser, const char *word)
{
    for (enum membership membership = MEMBER_LIMITED; *word && membership <= MEMBER_BOTH;
         membership++) {
        const char *name = membership_name(membership);

        if (strncasecmp(word, name, strlen(word)) != 0)
            continue;
        if (membership != MEMBER_LIMITED && strncmp(word, name, strlen(word)) != 0)
            reader_warn(parser->reader, "'%s' is read as %s; OpenSM would take it for limited",
                        word, name);
        else if (membership != MEMBER_LIMITED && strcmp(word, name) != 0)
            reader_warn(parser->reader, "'%s' is read as %s, as by OpenSM; write the word out",
                        word, name);
        return membership == MEMBER_BOTH && !parser->options->allow_both_pkeys ? MEMBER_FULL
                                                                               : membership;
    }
    return MEMBER_NONE;
}

static bool parse_default_membership(struct parser *parser, const char *word)
{
    parser->definition.default_membership = membership_named(parser, word);
    return parser->definition.default_membership != MEMBER_NONE ||
           reader_fail(parser->reader,
                       "bad defmember '%.64s'; valid values are full, limited and both", word);
}

static void parse_rate(struct parser *parser, const char *word, uint8_t *rate)
{
    if (!reader_rate(parser->reader, word, rate))
        return;
    unsigned capped = options_cap_rate(parser->options, *rate);

    if (capped != *rate)
        reader_warn(parser->reader, "rate=%s is above max_rate_enum, and is lowered to %u", word,
                    capped);
    *rate = capped;
}

/* False if there is no such flag. A bad value fails the reader. */
static bool parse_group_flag(struct parser *parser, const char *name, const char *value,
                             struct group_flags *flags)
{
    struct reader *reader = parser->reader;
    struct partition_group *group = &flags->group;
    uint64_t number = 0;

    if (same_word(name, "mtu")) {
        reader_mtu(reader, value, &group->mtu);
    } else if (same_word(name, "rate")) {
        parse_rate(parser, value, &group->rate);
    } else if (same_word(name, "sl")) {
        if (reader_number(reader, "sl", value, 0, 15, &number) && number && !parser->options->qos)
            reader_warn(reader, "sl=%s has no effect with QoS off; use -Q or set qos TRUE", value);
        group->sl = parser->options->qos ? number : 0;
        flags->has_sl = true;
    } else if (same_word(name, "scope")) {
        if (reader_number(reader, "scope", value, 1, 15, &number))
            flags->scopes |= 1u << number;
    } else if (same_word(name, "Q_Key")) {
        reader_number(reader, "Q_Key", value, 0, UINT32_MAX, &number);
        group->qkey = number;
    } else if (same_word(name, "TClass")) {
        reader_number(reader, "TClass", value, 0, UINT8_MAX, &number);
        group->traffic_class = number;
    } else if (same_word(name, "FlowLabel")) {
        reader_number(reader, "FlowLabel", value, 0, 0xfffff, &number);
        group->flow_label = number;
    } else {
        return false;
    }
    return true;
}

static bool is_broadcast(const struct partition_group *group)
{
    static const uint8_t tail[] = {0, 0, 0, 0, 0, 0, 0xff, 0xff, 0xff, 0xff};

    return ib_get(group->mgid, MGID_SIGNATURE) == SIGNATURE_IPV4 &&
           memcmp(group->mgid + IB_GID_SIZE - sizeof(tail), tail, sizeof(tail)) == 0;
}

/* The first definition of an MGID stands. */
static void add_group(struct parser *parser, const struct partition_group *group)
{
    uint32_t partition = parser->definition.partition;
    uint8_t mgid[IB_GID_SIZE];

    /* The key may not be chosen yet, so the partition's index stands in for it. */
    partition_group_mgid(group, partition, mgid);
    struct cow_key key = {ib_get(mgid, IB_FIELD(0, 64)), ib_get(mgid, IB_FIELD(64, 64))};
    const struct cow_entry *known = cow_map_find(parser->by_mgid, key);

    if (known && known->value != partition) {
        reader_fail(parser->reader, "this MGID is already a group of partition %s",
                    parser->drafts.items[known->value].rule.name);
    } else if (!known && cow_map_count(parser->by_mgid) == MAX_GROUPS) {
        reader_fail(parser->reader, "there are more groups than the %d MLIDs", MAX_GROUPS);
    } else if (!known) {
        cow_map_put(&parser->by_mgid, key)->value = partition;
        array_push(&current(parser)->groups, *group);
    }
}

static void add_group_in_each_scope(struct parser *parser, const struct group_flags *flags)
{
    struct partition_group group = flags->group;
    unsigned scopes = flags->scopes ? flags->scopes : 1u << SCOPE_LINK_LOCAL;

    group.is_broadcast = is_broadcast(&group);
    if (partition_group_is_ip(&group) && !group.qkey)
        group.qkey = IPOIB_QKEY;
    for (group.scope = 0; scopes >> group.scope; group.scope++) {
        ib_put(group.mgid, MGID_SCOPE, group.scope);
        group.hop_limit = group.scope == SCOPE_LINK_LOCAL ? 0 : UINT8_MAX;
        if (scopes >> group.scope & 1)
            add_group(parser, &group);
    }
}

struct partition_group partition_usual_broadcast_group(void)
{
    struct partition_group group = usual_flags.group;

    inet_pton(AF_INET6, BROADCAST_MGID, group.mgid);
    group.qkey = IPOIB_QKEY;
    group.scope = SCOPE_LINK_LOCAL;
    group.is_broadcast = true;
    return group;
}

/* Hosts could not join a group that differs from the broadcast one. OpenSM skips it too. */
static bool ip_group_fits(struct parser *parser, const struct partition_group *group)
{
    const struct partition_group *wanted = &parser->definition.flags.group;
    unsigned key = ib_get(group->mgid, MGID_PKEY) & IB_PKEY_BASE;

    if (key && key != current(parser)->rule.key)
        reader_warn(parser->reader,
                    "the group is skipped: its MGID holds P_Key 0x%04x, which is not this "
                    "partition's; write 0 in its place to have it filled in",
                    key);
    else if (group->mtu != wanted->mtu || group->rate != wanted->rate)
        reader_warn(
            parser->reader,
            "the group is skipped: an IP group must have its partition's mtu=%u and rate=%u",
            wanted->mtu, wanted->rate);
    else
        return true;
    return false;
}

static void parse_group(struct parser *parser, char *rest)
{
    struct group_flags flags = parser->definition.flags;
    const char *mgid = cut(&rest, ",");

    if (inet_pton(AF_INET6, mgid, flags.group.mgid) != 1 || flags.group.mgid[0] != 0xff) {
        reader_fail(parser->reader,
                    "bad mgid '%.64s'; write a multicast GID like ff12:401b::1, one to a line",
                    mgid);
        return;
    }
    while (rest) {
        char *value = cut(&rest, ","), *name = cut(&value, "=");

        if (*name && !parse_group_flag(parser, name, cut(&value, ""), &flags))
            reader_fail(parser->reader, "unknown flag '%.64s'; an mgid takes " GROUP_FLAGS, name);
    }
    if (!partition_group_is_ip(&flags.group) || ip_group_fits(parser, &flags.group))
        add_group_in_each_scope(parser, &flags);
}

static void parse_flag(struct parser *parser, char *flag)
{
    struct definition *definition = &parser->definition;
    const char *name = cut(&flag, "=");

    if (!flag && same_word(name, "ipoib"))
        definition->ipoib = true;
    else if (!flag && same_word(name, "indx0"))
        definition->indx0 = true;
    else if (same_word(name, "defmember"))
        parse_default_membership(parser, cut(&flag, ""));
    else if (flag ? !parse_group_flag(parser, name, trim(flag), &definition->flags) : *name)
        reader_fail(parser->reader,
                    "bad flag '%.64s'; valid flags are ipoib, indx0 and, with a value, "
                    "defmember, " GROUP_FLAGS,
                    name);
}

static void parse_definition(struct parser *parser, char *rest)
{
    struct definition *definition = &parser->definition;
    char *pkey = cut(&rest, ",");
    const char *name = cut(&pkey, "=");
    const char *key_word = pkey ? trim(pkey) : isdigit((unsigned char)*name) ? name : "0";
    uint64_t key;

    *definition = (struct definition){.default_membership = MEMBER_LIMITED, .flags = usual_flags};
    if (!parse_number(key_word, &key) || key > UINT16_MAX) {
        reader_fail(parser->reader, "bad P_Key '%.64s'; valid values are 0x0001 to 0xffff",
                    key_word);
        return;
    }
    if (!select_partition(parser, key_word == name ? "" : name, key))
        return;
    while (rest)
        parse_flag(parser, cut(&rest, ","));
    if (definition->flags.has_sl)
        current(parser)->rule.sl = definition->flags.group.sl;
    if (definition->ipoib) {
        struct group_flags broadcast = definition->flags;

        current(parser)->rule.ipoib = true;
        broadcast.scopes |= 1u << SCOPE_LINK_LOCAL; /* Where hosts look for it. */
        inet_pton(AF_INET6, BROADCAST_MGID, broadcast.group.mgid);
        add_group_in_each_scope(parser, &broadcast);
    }
}

/* A bit for each slot that the keyword covers. */
static unsigned keyword_slots(const char *word)
{
    return same_word(word, "ALL")            ? 1u << IB_CA | 1u << IB_SWITCH | 1u << IB_ROUTER
           : same_word(word, "ALL_CAS")      ? 1u << IB_CA
           : same_word(word, "ALL_SWITCHES") ? 1u << IB_SWITCH
           : same_word(word, "ALL_ROUTERS")  ? 1u << IB_ROUTER
           : same_word(word, "SELF")         ? 1u << KEYWORD_SELF
                                             : 0;
}

static enum membership parse_membership(struct parser *parser, const char *who, const char *word)
{
    enum membership membership = membership_named(parser, word);

    if (membership != MEMBER_NONE)
        return membership;
    /* The manual promises limited for an unknown word, but more than a word hides a member. */
    if (!*word || strpbrk(word, " \t=:"))
        reader_fail(parser->reader,
                    "bad membership '%.64s' for %s; valid values are full, limited and both, "
                    "followed by a comma or a semicolon",
                    word, who);
    else
        reader_warn(parser->reader,
                    "unknown membership '%.64s' makes %s a limited member; valid values are full, "
                    "limited and both",
                    word, who);
    return MEMBER_LIMITED;
}

static void parse_member(struct parser *parser, char *member)
{
    const char *who = cut(&member, "=");
    unsigned slots = keyword_slots(who);
    struct partition_listing mention = {.partition = parser->definition.partition,
                                        .line = parser->reader->line,
                                        .order = ++parser->n_mentions,
                                        .membership = parser->definition.default_membership,
                                        .indx0 = parser->definition.indx0};

    if (same_word(who, "NONE"))
        return;
    if (!slots && !isdigit((unsigned char)*who)) {
        reader_fail(
            parser->reader,
            "bad member '%.64s'; valid members are port GUIDs, ALL, ALL_CAS, ALL_SWITCHES, "
            "ALL_ROUTERS, SELF, NONE and mgid=GID%s",
            who, parser->open_since == mention.line ? "" : " (does the rule above lack its ';'?)");
        return;
    }
    if (!slots && !reader_guid(parser->reader, who, &mention.guid))
        return;
    if (member)
        mention.membership = parse_membership(parser, who, trim(member));
    if (!slots)
        array_push(&parser->listings, mention);
    for (unsigned slot = 0; slot < KEYWORD_SLOTS; slot++)
        if (slots >> slot & 1)
            current(parser)->keywords.mentions[slot] = mention;
}

/* If `*text` starts with `name=`, moves past that. */
static bool skip_assignment(char **text, const char *name)
{
    char *at = *text + strspn(*text, " \t");

    if (strncasecmp(at, name, strlen(name)) != 0)
        return false;
    at += strlen(name);
    at += strspn(at, " \t");
    if (*at == '=')
        *text = at + 1;
    return *at == '=';
}

static void parse_members(struct parser *parser, char *rest)
{
    while (rest && !parser->reader->error) {
        if (skip_assignment(&rest, "mgid")) {
            parse_group(parser, cut(&rest, ""));
        } else if (skip_assignment(&rest, "defmember")) {
            parse_default_membership(parser, cut(&rest, ":,"));
        } else {
            char *member = cut(&rest, ",");

            if (*member)
                parse_member(parser, member);
        }
    }
}

static void parse_line(struct parser *parser, char *line)
{
    while (line && !parser->reader->error) {
        char *piece = cut(&line, ";");

        if (*piece && !parser->open_since) {
            char *definition = cut(&piece, ":");

            if (!piece) {
                reader_fail(parser->reader,
                            "no ':' after '%.64s'; a rule is NAME=PKEY, FLAGS : MEMBERS ;",
                            definition);
                return;
            }
            parser->open_since = parser->reader->line;
            parse_definition(parser, definition);
        }
        parse_members(parser, piece);
        if (line)
            parser->open_since = 0;
    }
}

static int compare_listings(const void *left, const void *right)
{
    const struct partition_listing *a = left, *b = right;

    if (a->guid != b->guid)
        return a->guid < b->guid ? -1 : 1;
    if (a->partition != b->partition)
        return a->partition < b->partition ? -1 : 1;
    return a->order > b->order ? -1 : a->order < b->order;
}

static void publish_listings(struct parser *parser, struct partition_rules *rules)
{
    struct partition_listing *listings = bundle_array(rules, &parser->listings);
    size_t n = 0;

    qsort(listings, parser->listings.n, sizeof(*listings), compare_listings);
    for (size_t i = 0; i < parser->listings.n; i++)
        if (n == 0 || listings[i].guid != listings[n - 1].guid ||
            listings[i].partition != listings[n - 1].partition)
            listings[n++] = listings[i];
    rules->listings = listings;
    rules->n_listings = n;
    array_free(&parser->listings);
}

static void publish_partitions(struct parser *parser, struct partition_rules *rules)
{
    size_t n = parser->drafts.n;
    struct partition_rule *partitions = bundle_copy(rules, NULL, n * sizeof(*partitions));
    struct partition_keywords *keywords = bundle_copy(rules, NULL, n * sizeof(*keywords));

    for_each_item (draft, &parser->drafts) {
        uint32_t any_order = 0;

        draft->rule.groups = bundle_array(rules, &draft->groups);
        draft->rule.n_groups = draft->groups.n;
        array_free(&draft->groups);
        partitions[rules->n++] = draft->rule;
        for (unsigned slot = 0; slot < KEYWORD_SLOTS; slot++)
            any_order |= draft->keywords.mentions[slot].order;
        if (any_order)
            keywords[rules->n_keywords++] = draft->keywords;
    }
    rules->partitions = partitions;
    rules->keywords = keywords;
    array_free(&parser->drafts);
}

const struct partition_rules *partitions_parse(struct reader *reader, const struct options *options)
{
    char always[] = "Default=0x7fff: ALL=limited, SELF=full;";
    char without_file[] = "Default=0x7fff, ipoib: ALL=full;";
    struct partition_rules *rules = bundle_new(sizeof(*rules));
    struct parser parser = {.reader = reader, .options = options};

    parse_line(&parser, always);
    for (char *line; (line = reader_line(reader));) {
        rules->from_file = true;
        parse_line(&parser, line);
    }
    if (!rules->from_file)
        parse_line(&parser, without_file);
    rules->ends_in_mid_rule = parser.open_since && !reader->error;
    if (rules->ends_in_mid_rule)
        reader_warn(reader, "the rule from line %u has no ';'; is the file cut short?",
                    parser.open_since);
    publish_listings(&parser, rules);
    publish_partitions(&parser, rules);
    cow_release(parser.by_key);
    cow_release(parser.by_name);
    cow_release(parser.by_mgid);
    return rules;
}
