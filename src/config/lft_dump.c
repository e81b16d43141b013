/* Unicast lids [0-36] of switch Lid 2 guid 0x0002c90200400000 ('leaf1'):
 * 0x0001 001 # Channel Adapter portguid 0x0002c90300a1b2c3: 'node1'
 * dump_fts puts a colon where OpenSM has the `#`. */
#include "parsers.h"

#include <inttypes.h>
#include <string.h>

struct parser {
    struct reader *reader;
    struct lft_dump *dump;
    ARRAY(struct lft_dump_switch) switches;
    ARRAY(struct lft_dump_route) routes; /* The last switch's. */
    bool in_multicast;
};

static uint64_t guid_after(const char *line, const char *label)
{
    const char *at = strcasestr(line, label);

    return at ? strtoull(at + strlen(label), NULL, 16) : 0;
}

static void end_switch(struct parser *parser)
{
    if (parser->routes.n == 0)
        return;
    struct lft_dump_switch *last = &parser->switches.items[parser->switches.n - 1];

    last->routes = bundle_array(parser->dump, &parser->routes);
    last->n_routes = parser->routes.n;
    parser->routes.n = 0;
}

static void start_switch(struct parser *parser, const char *line)
{
    uint64_t guid = guid_after(line, " guid ");

    end_switch(parser);
    if (!guid)
        reader_fail(parser->reader, "the heading names no switch GUID");
    array_push(&parser->switches, (struct lft_dump_switch){.guid = guid});
}

static void parse_route(struct parser *parser, const char *line)
{
    char *after_lid, *after_port;
    uint64_t lid = strtoull(line, &after_lid, 16), port = strtoull(after_lid, &after_port, 10);

    if (parser->switches.n == 0)
        reader_fail(parser->reader, "a route comes before any 'Unicast lids' heading");
    else if (strcasestr(after_lid, "UNREACHABLE") && after_port == after_lid)
        return;
    else if (lid > IB_LID_UNICAST_LAST || after_port == after_lid || port > IB_NO_ROUTE ||
             !strchr(" \t:#", *after_port))
        reader_fail(parser->reader, "a route is a LID up to 0xbfff, then a port from 0 to 255");
    else if (lid)
        array_push(&parser->routes,
                   (struct lft_dump_route){guid_after(after_port, "portguid "), lid, port});
}

static bool starts_with(const char *line, const char *start)
{
    return strncasecmp(line, start, strlen(start)) == 0;
}

/* Column titles, counts, and what the tools say about themselves: dump_lfts ends with a notice. */
static bool is_commentary(const char *line)
{
    static const char *const starts[] = {"#", "Lid ", "Port ", "*** WARNING ***", "ibwarn:"};

    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (starts_with(line, starts[i]))
            return true;
    return strcasestr(line, "lids dumped");
}

static void parse_line(struct parser *parser, const char *line)
{
    if (starts_with(line, "Unicast lids")) {
        parser->in_multicast = false;
        start_switch(parser, line);
    } else if (parser->in_multicast || starts_with(line, "Multicast mlids")) {
        parser->in_multicast = true;
    } else if (starts_with(line, "0x")) {
        parse_route(parser, line);
    } else if (!is_commentary(line)) {
        reader_fail(parser->reader, "the line is neither a 'Unicast lids' heading nor a route");
    }
}

static int compare_switches(const void *left, const void *right)
{
    const struct lft_dump_switch *a = left, *b = right;

    return (a->guid > b->guid) - (a->guid < b->guid);
}

const struct lft_dump *lft_dump_parse(struct reader *reader)
{
    struct lft_dump *dump = bundle_new(sizeof(*dump));
    struct parser parser = {.reader = reader, .dump = dump};

    reader->keeps_comments = true;
    for (char *line; (line = reader_line(reader));)
        parse_line(&parser, line);
    end_switch(&parser);
    struct lft_dump_switch *switches = bundle_array(dump, &parser.switches);

    dump->switches = switches;
    dump->n_switches = parser.switches.n;
    qsort(switches, dump->n_switches, sizeof(*switches), compare_switches);
    reader->line = 0;
    for (size_t i = 1; i < dump->n_switches; i++)
        if (switches[i].guid == switches[i - 1].guid)
            reader_fail(reader, "switch 0x%016" PRIx64 " has two tables", switches[i].guid);
    array_free(&parser.switches);
    array_free(&parser.routes);
    return dump;
}

const struct lft_dump_switch *lft_dump_find(const struct lft_dump *dump, uint64_t switch_guid)
{
    return bsearch(&(struct lft_dump_switch){.guid = switch_guid}, dump->switches, dump->n_switches,
                   sizeof(*dump->switches), compare_switches);
}
