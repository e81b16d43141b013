/* Sections hold blocks, and blocks hold lines of `keyword: value`. The qos-ulps section holds
 * one-line rules instead. Each of them is closed by its own name after `end-`. */
#include "parsers.h"
#include "qos_policy_private.h"

#include <string.h>

enum { SERVICE_SDP = 0x10000, SERVICE_RDMA_TCP = 0x1060000, PORT_RDS = 0x48ca, PORT_ISER = 3260 };
enum { MAX_QOS_CLASS = 0xfff, MAX_PACKET_LIFE = 63 };

typedef ARRAY(struct qos_range) range_array;
typedef ARRAY(const char *) name_array;

/* A rule may name groups and levels that come later in the file. */
struct draft_rule {
    struct qos_rule rule;
    name_array sources, destinations;
    const char *level;
    unsigned line;
};

struct parser {
    struct reader *reader;
    struct qos_policy *policy;
    const struct cow_map *groups, *levels; /* By name; the objects are blobs that hold one. */
    ARRAY(struct draft_rule) rules;
    ARRAY(struct qos_rule) ulp_rules;
    const struct qos_level *ulp_default;
};

/* The next line, or NULL at the end of the section or block called `name`. */
static char *line_within(struct parser *parser, const char *name)
{
    char *line = reader_line(parser->reader);

    if (!line)
        reader_fail(parser->reader, "end-%s is missing", name);
    return line && strncasecmp(line, "end-", 4) == 0 && same_word(line + 4, name) ? NULL : line;
}

static void push_pkeys(range_array *ranges, struct qos_range range)
{
    if (range.first <= IB_PKEY_BASE)
        array_push(ranges, (struct qos_range){range.first, MIN(range.last, IB_PKEY_BASE)});
    if (range.last >= IB_PKEY_FULL)
        array_push(ranges, (struct qos_range){MAX(range.first, IB_PKEY_FULL) & IB_PKEY_BASE,
                                              range.last & IB_PKEY_BASE});
}

/* `1, 5-7`. P_Keys lose their membership bit. */
static void parse_ranges(struct parser *parser, const char *what, char *rest, uint64_t max,
                         range_array *ranges)
{
    do {
        char *last = cut(&rest, ",");
        const char *first = cut(&last, "-");
        struct qos_range range;

        if (!reader_number(parser->reader, what, first, 0, max, &range.first) ||
            !reader_number(parser->reader, what, last ? trim(last) : first, 0, max, &range.last))
            return;
        range = (struct qos_range){MIN(range.first, range.last), MAX(range.first, range.last)};
        if (!last && strstr(what, "port-guid"))
            reader_mention_guid(parser->reader, range.first);
        if (same_word(what, "pkey"))
            push_pkeys(ranges, range);
        else
            array_push(ranges, range);
    } while (rest && *rest);
}

static int compare_ranges(const void *left, const void *right)
{
    const struct qos_range *a = left, *b = right;

    return (a->first > b->first) - (a->first < b->first);
}

/* Empties the array. */
static struct qos_ranges publish_ranges(struct parser *parser, range_array *ranges)
{
    struct qos_range *items = bundle_array(parser->policy, ranges);
    size_t n = 0;

    qsort(items, ranges->n, sizeof(*items), compare_ranges);
    for (size_t i = 0; i < ranges->n; i++) {
        if (n && items[i].first <= items[n - 1].last)
            items[n - 1].last = MAX(items[n - 1].last, items[i].last);
        else
            items[n++] = items[i];
    }
    array_free(ranges);
    return (struct qos_ranges){n, items};
}

static void parse_names(struct parser *parser, const char *what, char *rest, name_array *names)
{
    do {
        const char *name = unquote(cut(&rest, ","));

        if (!*name)
            reader_fail(parser->reader, "%s needs a name", what);
        array_push(names, name);
    } while (rest && *rest);
}

static const void *find_named(const struct cow_map *map, const char *name)
{
    const struct blob *blob = cow_map_get(map, name_key(name));

    return blob ? blob->bytes : NULL;
}

static void add_named(struct parser *parser, const struct cow_map **map, const char *block,
                      const char *name, const void *object, size_t size)
{
    if (!name || !*name)
        reader_fail(parser->reader, "this %s has no name", block);
    else if (find_named(*map, name))
        reader_fail(parser->reader, "there is already a %s named '%.64s'", block, name);
    else
        cow_map_put(map, name_key(name))->object = blob_new(object, size);
}

static unsigned parse_node_types(struct parser *parser, char *rest)
{
    unsigned types = 0;

    while (rest) {
        const char *word = cut(&rest, ",");
        unsigned type = same_word(word, "CA")       ? 1u << IB_CA
                        : same_word(word, "SWITCH") ? 1u << IB_SWITCH
                        : same_word(word, "ROUTER") ? 1u << IB_ROUTER
                        : same_word(word, "SELF")   ? QOS_NODE_SELF
                        : same_word(word, "ALL")    ? ~0u
                                                    : 0;

        if (!type)
            reader_fail(parser->reader,
                        "bad node-type '%.64s'; valid values are CA, SWITCH, ROUTER, SELF and ALL",
                        word);
        types |= type;
    }
    return types;
}

static void parse_port_names(struct parser *parser, char *value, name_array *port_names)
{
    name_array names = {0};

    parse_names(parser, "port-name", value, &names);
    for_each_item (name, &names) {
        const char *slash = strrchr(*name, '/');
        uint64_t port;

        if (!slash || strncasecmp(slash, "/P", 2) != 0 || !parse_number(slash + 2, &port) ||
            port > IB_MAX_PORTS) {
            reader_fail(parser->reader, "bad port-name '%.64s'; write it like node1 HCA-1/P1",
                        *name);
            break;
        }
        char *tidy = xasprintf("%.*s/P%u", (int)(slash - *name), *name, (unsigned)port);

        array_push(port_names, bundle_string(parser->policy, tidy));
        free(tidy);
    }
    array_free(&names);
}

static void find_partitions(struct parser *parser, struct qos_group *group, name_array *names,
                            struct qos_ranges pkeys)
{
    const struct partition_rules *rules = parser->policy->partitions;
    ARRAY(size_t) found = {0};

    for (size_t i = 0; pkeys.n && i < rules->n; i++)
        if (rules->partitions[i].key && qos_ranges_hold(pkeys, rules->partitions[i].key))
            array_push(&found, i);
    if (pkeys.n && found.n == 0)
        reader_warn(parser->reader, "no partition has this port-group's pkey, so it adds no ports");
    for_each_item (name, names) {
        size_t before = found.n;

        for (size_t i = 0; i < rules->n; i++)
            if (strcmp(rules->partitions[i].name, *name) == 0)
                array_push(&found, i);
        if (found.n == before)
            reader_warn(parser->reader, "no partition is named '%.64s', so it adds no ports",
                        *name);
    }
    group->partitions = bundle_array(parser->policy, &found);
    group->n_partitions = found.n;
    array_free(&found);
}

static void parse_group(struct parser *parser, const char *block)
{
    struct qos_group group = {0};
    range_array guids = {0}, pkeys = {0};
    name_array port_names = {0}, partitions = {0};
    const char *name = NULL;

    for (char *value; (value = line_within(parser, block));) {
        const char *keyword = cut(&value, ":");

        value = cut(&value, "");
        if (same_word(keyword, "name"))
            name = unquote(value);
        else if (same_word(keyword, "port-guid"))
            parse_ranges(parser, "port-guid", value, UINT64_MAX, &guids);
        else if (same_word(keyword, "port-name"))
            parse_port_names(parser, value, &port_names);
        else if (same_word(keyword, "partition"))
            parse_names(parser, "partition", value, &partitions);
        else if (same_word(keyword, "pkey"))
            parse_ranges(parser, "pkey", value, UINT16_MAX, &pkeys);
        else if (same_word(keyword, "node-type"))
            group.node_types |= parse_node_types(parser, value);
        else if (!same_word(keyword, "use"))
            reader_fail(parser->reader,
                        "unknown keyword '%.64s'; a port-group takes name, use, port-guid, "
                        "port-name, partition, pkey, node-type and end-port-group",
                        keyword);
    }
    const char **sorted = bundle_array(parser->policy, &port_names);

    qsort(sorted, port_names.n, sizeof(*sorted), qos_compare_names);
    group.port_names = sorted;
    group.n_port_names = port_names.n;
    group.guids = publish_ranges(parser, &guids);
    find_partitions(parser, &group, &partitions, publish_ranges(parser, &pkeys));
    add_named(parser, &parser->groups, block, name, &group, sizeof(group));
    array_free(&port_names);
    array_free(&partitions);
}

static bool parse_byte(struct parser *parser, const char *what, const char *word, unsigned max,
                       uint8_t *byte)
{
    uint64_t number;
    bool good = reader_number(parser->reader, what, word, 0, max, &number);

    *byte = number;
    return good;
}

static const char *level_name(char *value)
{
    value = unquote(value);
    return same_word(value, "DEFAULT") ? "DEFAULT" : value;
}

static void parse_level(struct parser *parser, const char *block)
{
    struct qos_level level = {0};
    range_array pkeys = {0};

    for (char *value; (value = line_within(parser, block));) {
        const char *keyword = cut(&value, ":");

        value = cut(&value, "");
        if (same_word(keyword, "name"))
            level.name = bundle_string(parser->policy, level_name(value));
        else if (same_word(keyword, "sl"))
            level.has_sl = parse_byte(parser, "sl", value, 15, &level.sl);
        else if (same_word(keyword, "mtu-limit"))
            level.has_mtu = reader_mtu(parser->reader, value, &level.mtu);
        else if (same_word(keyword, "rate-limit"))
            level.has_rate = reader_rate(parser->reader, value, &level.rate);
        else if (same_word(keyword, "packet-life"))
            level.has_packet_life =
                parse_byte(parser, "packet-life", value, MAX_PACKET_LIFE, &level.packet_life);
        else if (same_word(keyword, "pkey"))
            parse_ranges(parser, "pkey", value, UINT16_MAX, &pkeys);
        else if (same_word(keyword, "path-bits"))
            reader_warn(parser->reader, "path-bits has no effect");
        else if (!same_word(keyword, "use"))
            reader_fail(parser->reader,
                        "unknown keyword '%.64s'; a qos-level takes name, use, sl, mtu-limit, "
                        "rate-limit, packet-life, pkey and end-qos-level",
                        keyword);
    }
    struct qos_ranges published = publish_ranges(parser, &pkeys);

    level.pkeys = published.items;
    level.n_pkeys = published.n;
    add_named(parser, &parser->levels, block, level.name, &level, sizeof(level));
}

static void parse_rule(struct parser *parser, const char *block)
{
    struct draft_rule draft = {.line = parser->reader->line};
    range_array pkeys = {0}, service_ids = {0}, classes = {0};

    for (char *value; (value = line_within(parser, block));) {
        const char *keyword = cut(&value, ":");

        value = cut(&value, "");
        if (same_word(keyword, "qos-level-name"))
            draft.level = level_name(value);
        else if (same_word(keyword, "source"))
            parse_names(parser, "source", value, &draft.sources);
        else if (same_word(keyword, "destination"))
            parse_names(parser, "destination", value, &draft.destinations);
        else if (same_word(keyword, "pkey"))
            parse_ranges(parser, "pkey", value, UINT16_MAX, &pkeys);
        else if (same_word(keyword, "service-id"))
            parse_ranges(parser, "service-id", value, UINT64_MAX, &service_ids);
        else if (same_word(keyword, "qos-class"))
            parse_ranges(parser, "qos-class", value, MAX_QOS_CLASS, &classes);
        else if (!same_word(keyword, "use"))
            reader_fail(parser->reader,
                        "unknown keyword '%.64s'; a qos-match-rule takes qos-level-name, use, "
                        "source, destination, pkey, service-id, qos-class and end-qos-match-rule",
                        keyword);
    }
    draft.rule.pkeys = publish_ranges(parser, &pkeys);
    draft.rule.service_ids = publish_ranges(parser, &service_ids);
    draft.rule.classes = publish_ranges(parser, &classes);
    array_push(&parser->rules, draft);
}

static void parse_blocks(struct parser *parser, const char *section, const char *block,
                         void (*parse_block)(struct parser *parser, const char *block))
{
    for (const char *line; (line = line_within(parser, section));) {
        if (same_word(line, block))
            parse_block(parser, block);
        else
            reader_fail(parser->reader, "found '%.64s' where %s or end-%s should be", line, block,
                        section);
    }
}

enum ulp_field { BY_PKEY, BY_SERVICE, BY_SOURCE, BY_TARGET, BY_EITHER_END };

/* Each form that a line of qos-ulps can take. A port number is an offset from `base`. */
static const struct ulp_form {
    const char *ulp, *criterion;
    enum ulp_field field;
    uint64_t base, max;
    struct qos_range implied; /* Where there is no criterion. */
} ulp_forms[] = {
    {"ipoib", "", BY_PKEY, .implied = {IB_PKEY_DEFAULT, IB_PKEY_DEFAULT}},
    {"ipoib", "pkey", BY_PKEY, .max = UINT16_MAX},
    {"sdp", "", BY_SERVICE, SERVICE_SDP, .implied = {0, UINT16_MAX}},
    {"sdp", "port-num", BY_SERVICE, SERVICE_SDP, .max = UINT16_MAX},
    {"rds", "", BY_SERVICE, SERVICE_RDMA_TCP, .implied = {PORT_RDS, PORT_RDS}},
    {"rds", "port-num", BY_SERVICE, SERVICE_RDMA_TCP, .max = UINT16_MAX},
    {"iser", "", BY_SERVICE, SERVICE_RDMA_TCP, .implied = {PORT_ISER, PORT_ISER}},
    {"iser", "port-num", BY_SERVICE, SERVICE_RDMA_TCP, .max = UINT16_MAX},
    {"srp", "target-port-guid", BY_TARGET, .max = UINT64_MAX},
    {"any", "pkey", BY_PKEY, .max = UINT16_MAX},
    {"any", "service-id", BY_SERVICE, .max = UINT64_MAX},
    {"any", "source-port-guid", BY_SOURCE, .max = UINT64_MAX},
    {"any", "target-port-guid", BY_TARGET, .max = UINT64_MAX},
    {"any", "source-target-port-guid", BY_EITHER_END, .max = UINT64_MAX},
};

static struct qos_groups group_of_guids(struct parser *parser, struct qos_ranges guids)
{
    const struct qos_group *group =
        bundle_copy(parser->policy, &(struct qos_group){.guids = guids}, sizeof(*group));

    return (struct qos_groups){1, bundle_copy(parser->policy, &group, sizeof(group))};
}

static void add_ulp_rule(struct parser *parser, const struct ulp_form *form, char *values,
                         const struct qos_level *level)
{
    struct qos_rule rule = {.level = level, .either_end = form->field == BY_EITHER_END};
    range_array given = {0};

    if (*form->criterion)
        parse_ranges(parser, form->criterion, values, form->max, &given);
    else
        array_push(&given, form->implied);
    for_each_item (range, &given)
        *range = (struct qos_range){form->base + range->first, form->base + range->last};
    struct qos_ranges ranges = publish_ranges(parser, &given);

    if (form->field == BY_PKEY)
        rule.pkeys = ranges;
    if (form->field == BY_SERVICE)
        rule.service_ids = ranges;
    if (form->field == BY_SOURCE || rule.either_end)
        rule.sources = group_of_guids(parser, ranges);
    if (form->field == BY_TARGET || rule.either_end)
        rule.destinations = group_of_guids(parser, ranges);
    array_push(&parser->ulp_rules, rule);
}

/* `ULP[, CRITERION VALUES] : SL` */
static void parse_ulp(struct parser *parser, char *line)
{
    char *values = cut(&line, ":");
    const char *ulp = cut(&values, ","), *criterion = cut(&values, " \t");
    struct qos_level *level = bundle_copy(parser->policy, NULL, sizeof(*level));
    const struct ulp_form *form = NULL;

    for (size_t i = 0; i < COUNT_OF(ulp_forms); i++)
        if (same_word(ulp, ulp_forms[i].ulp) && same_word(criterion, ulp_forms[i].criterion))
            form = &ulp_forms[i];
    if (!form && (!same_word(ulp, "default") || *criterion)) {
        reader_fail(parser->reader,
                    "unknown rule '%.64s%s%.64s'; valid rules are default; ipoib[, pkey]; sdp, rds "
                    "or iser[, port-num]; srp, target-port-guid; and any with pkey, service-id, "
                    "source-port-guid, target-port-guid or source-target-port-guid",
                    ulp, *criterion ? ", " : "", criterion);
        return;
    }
    level->name = form ? form->ulp : "DEFAULT";
    level->has_sl = parse_byte(parser, "sl", cut(&line, ""), 15, &level->sl);
    if (form)
        add_ulp_rule(parser, form, values, level);
    else
        parser->ulp_default = level;
}

static void parse_section(struct parser *parser, const char *name)
{
    if (same_word(name, "port-groups")) {
        parse_blocks(parser, "port-groups", "port-group", parse_group);
    } else if (same_word(name, "qos-levels")) {
        parse_blocks(parser, "qos-levels", "qos-level", parse_level);
    } else if (same_word(name, "qos-match-rules")) {
        parse_blocks(parser, "qos-match-rules", "qos-match-rule", parse_rule);
    } else if (same_word(name, "qos-ulps")) {
        for (char *line; (line = line_within(parser, "qos-ulps"));)
            parse_ulp(parser, line);
    } else if (same_word(name, "qos-setup")) {
        for (bool first = true; line_within(parser, "qos-setup"); first = false)
            if (first)
                reader_warn(parser->reader, "qos-setup has no effect; use the qos_ options");
    } else {
        reader_fail(parser->reader,
                    "unknown section '%.64s'; valid sections are qos-ulps, port-groups, "
                    "qos-levels, qos-match-rules and qos-setup",
                    name);
    }
}

/* Empties the array. */
static struct qos_groups resolve_groups(struct parser *parser, name_array *names)
{
    const struct qos_group **groups = bundle_copy(parser->policy, NULL, names->n * sizeof(*groups));
    struct qos_groups resolved = {names->n, groups};

    for (size_t i = 0; i < names->n; i++) {
        groups[i] = find_named(parser->groups, names->items[i]);
        if (!groups[i])
            reader_fail(parser->reader, "no port-group is named '%.64s'", names->items[i]);
    }
    array_free(names);
    return resolved;
}

/* Match rules come before those of qos-ulps, wherever they stand in the file. */
static void publish_rules(struct parser *parser)
{
    struct qos_policy *policy = parser->policy;
    struct qos_rule *rules =
        bundle_copy(policy, NULL, (parser->rules.n + parser->ulp_rules.n) * sizeof(*rules));

    for_each_item (draft, &parser->rules) {
        parser->reader->line = draft->line;
        draft->rule.sources = resolve_groups(parser, &draft->sources);
        draft->rule.destinations = resolve_groups(parser, &draft->destinations);
        if (!draft->level)
            reader_fail(parser->reader, "this qos-match-rule has no qos-level-name");
        else if (!(draft->rule.level = find_named(parser->levels, draft->level)))
            reader_fail(parser->reader, "no qos-level is named '%.64s'", draft->level);
        rules[policy->n_rules++] = draft->rule;
    }
    for_each_item (rule, &parser->ulp_rules)
        rules[policy->n_rules++] = *rule;
    policy->rules = rules;
    array_free(&parser->rules);
    array_free(&parser->ulp_rules);
}

const struct qos_policy *qos_policy_parse(struct reader *reader,
                                          const struct partition_rules *partitions)
{
    const char *line = reader_line(reader);

    if (!line)
        return NULL;
    struct qos_policy *policy = bundle_new(sizeof(*policy));
    struct parser parser = {.reader = reader, .policy = policy};

    bundle_hold(policy, policy->partitions = cow_retain(partitions));
    for (; line; line = reader_line(reader))
        parse_section(&parser, line);
    if (!find_named(parser.levels, "DEFAULT") && !parser.ulp_default)
        reader_fail(reader, "there is no default: add a qos-level named DEFAULT, or `default : 0` "
                            "in qos-ulps");
    policy->default_level = find_named(parser.levels, "DEFAULT");
    if (!policy->default_level)
        policy->default_level = parser.ulp_default;
    else if (parser.ulp_default)
        reader_warn(reader, "the qos-level named DEFAULT outranks the default of qos-ulps");
    publish_rules(&parser);
    bundle_hold(policy, parser.groups);
    bundle_hold(policy, parser.levels);
    return policy;
}
