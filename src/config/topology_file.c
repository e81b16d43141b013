/* switchguid=0x2c90200400000(2c90200400000)
 * Switch 36 "S-0002c90200400000"  # "leaf1" enhanced port 0 lid 2 lmc 0
 * [1] "H-0002c90300a1b2c2"[1](2c90300a1b2c3)  # "node1 mlx5_0" lid 1 4xEDR
 *
 * Ca 1 "H-0002c90300a1b2c2"  # "node1 mlx5_0"
 * [1](2c90300a1b2c3) "S-0002c90200400000"[1]  # lid 1 lmc 0 "leaf1" lid 2 4xEDR */
#include "sqlsm/config/topology_file.h"

#include "bundle.h"
#include "reader.h"
#include "sqlsm/config/file.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define BLANKS " \t"
enum { MAX_LMC = 7, GUID_DIGITS = 16, MAX_NODES = IB_LID_UNICAST_LAST };

/* A port's line. The far node may come later in the file. */
struct cable_line {
    size_t node;
    const char *peer_id;
    uint64_t peer_guid;
    uint8_t port, peer_port;
    unsigned line;
};

struct parser {
    struct reader reader;
    struct topology_file *file;
    struct topology_file_node next; /* What the lines above a node's own have said of it. */
    uint64_t next_port_guid;
    ARRAY(struct topology_file_node) nodes;
    ARRAY(struct cable_line) cables;
    const struct cow_map *by_id, *by_guid, *by_port_guid;
};

static bool take_word(char **at, const char *word)
{
    char *start = *at + strspn(*at, BLANKS);
    size_t length = strlen(word);

    if (strncasecmp(start, word, length) != 0 ||
        (isalpha((unsigned char)word[length - 1]) && isalpha((unsigned char)start[length])))
        return false;
    *at = start + length;
    return true;
}

static uint64_t take_number(struct parser *parser, char **at, const char *what, int base,
                            uint64_t min, uint64_t max)
{
    char *start = *at + strspn(*at, BLANKS);

    errno = 0;
    uint64_t number = strtoull(start, at, base);

    if (isxdigit((unsigned char)*start) && *at > start && !isalnum((unsigned char)**at) && !errno &&
        number >= min && number <= max)
        return number;
    if (base == 16)
        reader_fail(&parser->reader, "%s must be a hexadecimal number up to %#" PRIx64, what, max);
    else
        reader_fail(&parser->reader, "%s must be a number from %" PRIu64 " to %" PRIu64, what, min,
                    max);
    return min;
}

static void expect(struct parser *parser, char **at, const char *mark)
{
    if (!take_word(at, mark))
        reader_fail(&parser->reader, "'%s' is missing before '%.20s'", mark, *at);
}

static uint64_t take_port_guid(struct parser *parser, char **at)
{
    if (!take_word(at, "("))
        return 0;
    uint64_t guid = take_number(parser, at, "a port GUID", 16, 0, UINT64_MAX);

    expect(parser, at, ")");
    return guid;
}

/* With --grouping, a chassis's own number for the port follows. */
static uint8_t take_port(struct parser *parser, char **at, unsigned n_ports)
{
    expect(parser, at, "[");
    uint64_t port = take_number(parser, at, "the port", 10, 1, n_ports);

    expect(parser, at, "]");
    if (take_word(at, "[ext")) {
        *at += strspn(*at, BLANKS "0123456789");
        expect(parser, at, "]");
    }
    return (uint8_t)port;
}

static const char *take_id(struct parser *parser, char **at)
{
    char *id, *end;

    if (!take_word(at, "\"") || !(end = strchr(id = *at, '"')) || end == id) {
        reader_fail(&parser->reader, "a node's name in double quotes is missing");
        return "";
    }
    *end = '\0';
    *at = end + 1;
    return id;
}

/* A description is not escaped, and so runs to the last quote. Moves *at past it. */
static const char *take_description(char **at)
{
    char *first = strchr(*at, '"'), *last = strrchr(*at, '"');

    if (first == last)
        return NULL;
    *last = '\0';
    *at = last + 1;
    return first + 1;
}

static void take_lid(struct parser *parser, char **at, struct topology_file_port *port)
{
    if (!take_word(at, "lid"))
        return;
    uint64_t lid = take_number(parser, at, "the LID", 10, 0, IB_LID_PERMISSIVE);

    port->lid = lid <= IB_LID_UNICAST_LAST ? (uint16_t)lid : 0;
    if (take_word(at, "lmc"))
        port->lmc = (uint8_t)take_number(parser, at, "the LMC", 10, 0, MAX_LMC);
}

/* "S-0002c90200400000" holds the node's GUID, in whichever letter case. */
static uint64_t guid_in_id(const char *id)
{
    bool has = strlen(id) == 2 + GUID_DIGITS && strchr("SHRshr", id[0]) && id[1] == '-' &&
               strspn(id + 2, "0123456789abcdefABCDEF") == GUID_DIGITS;

    return has ? strtoull(id + 2, NULL, 16) : 0;
}

static struct cow_key key_of_id(const char *id)
{
    return guid_in_id(id) ? (struct cow_key){0, guid_in_id(id)} : name_key(id);
}

static void register_guid(struct parser *parser, const struct cow_map **known, uint64_t guid)
{
    struct cow_entry *entry = guid ? cow_map_put(known, (struct cow_key){0, guid}) : NULL;

    if (entry && entry->value)
        reader_fail(&parser->reader, "GUID 0x%016" PRIx64 " is on line %" PRIu64 " too", guid,
                    entry->value);
    if (entry)
        entry->value = parser->reader.line;
}

static void set_port_guid(struct parser *parser, struct topology_file_port *port, uint64_t guid)
{
    if (!guid || port->guid == guid)
        return;
    if (port->guid)
        reader_fail(&parser->reader, "the port GUID is 0x%016" PRIx64 " on line %u", port->guid,
                    port->line);
    register_guid(parser, &parser->by_port_guid, guid);
    port->guid = guid;
}

static void parse_node(struct parser *parser, char *at, enum ib_node_type type)
{
    struct topology_file_node node = parser->next;

    node.type = type;
    node.line = parser->reader.line;
    node.n_ports = (uint8_t)take_number(parser, &at, "the number of ports", 10, 1, IB_MAX_PORTS);
    node.id = bundle_string(parser->file, take_id(parser, &at));
    const char *description = take_word(&at, "#") ? take_description(&at) : NULL;
    struct topology_file_port ports[IB_MAX_PORTS + 1] = {{.line = node.line}};
    struct cow_entry *known = cow_map_put(&parser->by_id, key_of_id(node.id));

    node.description = description ? bundle_string(parser->file, description) : node.id;
    node.guid = node.guid ? node.guid : guid_in_id(node.id);
    if (type == IB_SWITCH) {
        node.enhanced_port0 = take_word(&at, "enhanced");
        if ((node.enhanced_port0 || take_word(&at, "base")) && take_word(&at, "port"))
            take_word(&at, "0");
        take_lid(parser, &at, &ports[0]);
    }
    if (known->value)
        reader_fail(&parser->reader, "\"%s\" is on line %u too", node.id,
                    parser->nodes.items[known->value - 1].line);
    if (parser->nodes.n == MAX_NODES)
        reader_fail(&parser->reader, "a subnet has at most %d nodes", MAX_NODES);
    register_guid(parser, &parser->by_guid, node.guid);
    if (type == IB_SWITCH)
        set_port_guid(parser, &ports[0], parser->next_port_guid);
    node.ports = bundle_copy(parser->file, ports, (node.n_ports + 1u) * sizeof(*ports));
    array_push(&parser->nodes, node);
    known->value = parser->nodes.n;
    parser->next = (struct topology_file_node){0};
    parser->next_port_guid = 0;
}

/* As "4xEDR", among the words after the far node's description. */
static void find_rate(char *words, struct topology_file_port *port)
{
    static const char *const speeds[] = {"SDR", "DDR", "QDR", "FDR10", "FDR",
                                         "EDR", "HDR", "NDR", "XDR"};

    for (char *rest = words; rest;) {
        char *speed;
        unsigned long lanes = strtoul(cut(&rest, BLANKS), &speed, 10);
        bool is_width = lanes == 1 || lanes == 2 || lanes == 4 || lanes == 8 || lanes == 12;

        for (size_t i = 0;
             is_width && tolower((unsigned char)*speed) == 'x' && i < COUNT_OF(speeds); i++)
            if (same_word(speed + 1, speeds[i])) {
                port->lanes = (uint8_t)lanes;
                memcpy(port->speed, speeds[i], strlen(speeds[i]) + 1);
            }
    }
}

static void parse_port(struct parser *parser, char *at)
{
    if (parser->nodes.n == 0) {
        reader_fail(&parser->reader, "a port comes before any Switch, Ca or Hca line");
        return;
    }
    struct topology_file_node *node = &parser->nodes.items[parser->nodes.n - 1];
    struct cable_line cable = {.node = parser->nodes.n - 1, .line = parser->reader.line};
    struct topology_file_port *port =
        &node->ports[cable.port = take_port(parser, &at, node->n_ports)];
    uint64_t guid = take_port_guid(parser, &at);

    if (port->line)
        reader_fail(&parser->reader, "port %u of \"%s\" is on line %u too", cable.port, node->id,
                    port->line);
    port->line = cable.line;
    if (node->type != IB_SWITCH)
        set_port_guid(parser, port, guid);
    cable.peer_id = take_id(parser, &at);
    cable.peer_port = take_port(parser, &at, IB_MAX_PORTS);
    cable.peer_guid = take_port_guid(parser, &at);
    array_push(&parser->cables, cable);
    /* ibsim's w=, s= and e= say what a port may run at, not what it does. */
    while (take_word(&at, "w=") || take_word(&at, "s=") || take_word(&at, "e="))
        take_number(parser, &at, "a port's option", 0, 0, UINT8_MAX);
    if (take_word(&at, "#")) {
        if (node->type != IB_SWITCH)
            take_lid(parser, &at, port);
        take_description(&at);
        find_rate(at, port);
    } else if (*trim(at)) {
        reader_fail(&parser->reader, "'%.20s' follows the far port; a comment starts with #", at);
    }
}

static bool parse_assignment(struct parser *parser, char *at)
{
    struct topology_file_node *next = &parser->next;

    if (take_word(&at, "vendid")) {
        expect(parser, &at, "=");
        next->vendor_id = (uint32_t)take_number(parser, &at, "vendid", 16, 0, 0xffffff);
    } else if (take_word(&at, "devid")) {
        expect(parser, &at, "=");
        next->device_id = (uint16_t)take_number(parser, &at, "devid", 16, 0, UINT16_MAX);
    } else if (take_word(&at, "sysimgguid")) {
        expect(parser, &at, "=");
        next->system_guid = take_number(parser, &at, "sysimgguid", 16, 0, UINT64_MAX);
    } else if (take_word(&at, "switchguid") || take_word(&at, "caguid") ||
               take_word(&at, "hcaguid") || take_word(&at, "rtguid")) {
        expect(parser, &at, "=");
        next->guid = take_number(parser, &at, "the node GUID", 16, 0, UINT64_MAX);
        parser->next_port_guid = take_port_guid(parser, &at);
    } else {
        return false;
    }
    return true;
}

static void parse_comment(struct parser *parser, char *at)
{
    if (take_word(&at, "Initiated") && take_word(&at, "from") && (at = strcasestr(at, "port")))
        parser->file->origin_port_guid = strtoull(at + strlen("port"), NULL, 16);
}

/* The tool's standard error is often saved with its output. */
static bool is_complaint(char *line)
{
    char *source_line = strstr(line, ".c:");

    return take_word(&line, "ibwarn:") ||
           (source_line && source_line < line + strcspn(line, BLANKS));
}

static bool is_chassis_heading(char *line)
{
    return take_word(&line, "Chassis") || take_word(&line, "Non-Chassis") ||
           take_word(&line, "Hostname:");
}

static void parse_line(struct parser *parser, char *at)
{
    if (*at == '[')
        parse_port(parser, at);
    else if (take_word(&at, "#"))
        parse_comment(parser, at);
    else if (take_word(&at, "Switch"))
        parse_node(parser, at, IB_SWITCH);
    else if (take_word(&at, "Ca") || take_word(&at, "Hca"))
        parse_node(parser, at, IB_CA);
    else if (take_word(&at, "Rt"))
        parse_node(parser, at, IB_ROUTER);
    else if (is_complaint(at))
        reader_warn(&parser->reader, "ibnetdiscover met an error, so the file may lack some nodes");
    else if (!is_chassis_heading(at) && !parse_assignment(parser, at))
        reader_fail(&parser->reader,
                    "'%.40s' is no node, port or GUID line of ibnetdiscover's or ibsim's", at);
}

static void plug_in(struct parser *parser, const struct topology_file_node *node, uint8_t number,
                    const struct topology_file_node *peer, uint8_t peer_port)
{
    struct topology_file_port *port = &node->ports[number];

    if (port->peer && (port->peer != peer || port->peer_port != peer_port))
        reader_fail(&parser->reader, "another line has \"%s\"[%u] cabled to \"%s\"[%u]", node->id,
                    number, port->peer->id, port->peer_port);
    port->peer = peer;
    port->peer_port = peer_port;
    port->line = port->line ? port->line : parser->reader.line;
    if (!port->lanes) {
        port->lanes = peer->ports[peer_port].lanes;
        memmove(port->speed, peer->ports[peer_port].speed, sizeof(port->speed));
    }
}

static void connect_cable(struct parser *parser, const struct cable_line *cable)
{
    const struct cow_entry *known = cow_map_find(parser->by_id, key_of_id(cable->peer_id));
    const struct topology_file_node *node = &parser->file->nodes[cable->node];
    const struct topology_file_node *peer = known ? &parser->file->nodes[known->value - 1] : NULL;

    parser->reader.line = cable->line;
    if (!peer) {
        reader_fail(&parser->reader, "the file has no node \"%s\"; has it been cut short?",
                    cable->peer_id);
    } else if (cable->peer_port > peer->n_ports) {
        reader_fail(&parser->reader, "\"%s\" has no port %u", peer->id, cable->peer_port);
    } else if (peer == node && cable->peer_port == cable->port) {
        reader_fail(&parser->reader, "the port is cabled to itself");
    } else {
        plug_in(parser, node, cable->port, peer, cable->peer_port);
        plug_in(parser, peer, cable->peer_port, node, cable->port);
        if (peer->type != IB_SWITCH)
            set_port_guid(parser, &peer->ports[cable->peer_port], cable->peer_guid);
    }
}

const struct topology_file *topology_file_parse(const char *path, const struct blob *text,
                                                char **error)
{
    struct topology_file *file = bundle_new(sizeof(*file));
    struct parser parser = {.reader = reader_open(path, text), .file = file};

    parser.reader.keeps_comments = true;
    for (char *line; (line = reader_line(&parser.reader));)
        parse_line(&parser, line);
    file->nodes = bundle_array(file, &parser.nodes);
    file->n_nodes = parser.nodes.n;
    for (size_t i = 0; i < parser.cables.n && !parser.reader.error; i++)
        connect_cable(&parser, &parser.cables.items[i]);
    parser.reader.line = 0;
    if (file->n_nodes == 0)
        reader_fail(&parser.reader, "there is no Switch, Ca or Hca line");
    array_free(&parser.nodes);
    array_free(&parser.cables);
    cow_release(parser.by_id);
    cow_release(parser.by_guid);
    cow_release(parser.by_port_guid);
    if ((*error = reader_close(&parser.reader)))
        cow_replace(&file, NULL);
    return file;
}

const struct topology_file *topology_file_read(const char *path, char **error)
{
    const struct document *document = file_read(path);
    const struct topology_file *file = NULL;

    if (document->error)
        *error = xstrdup((const char *)document->error->bytes);
    else if (!document->text)
        *error = xasprintf("%s: there is no such file", path);
    else
        file = topology_file_parse(path, document->text, error);
    cow_release(document);
    return file;
}
