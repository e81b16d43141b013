/* ibnetdiscover's format. ibsim takes descriptions, LIDs and rates from its comments. */
#include "sqlsm/base/text.h"
#include "sqlsm/query/export.h"

#include <inttypes.h>

static const struct {
    const char *word, *guid_name;
    char letter;
} kinds[] = {
    [IB_CA] = {"Ca", "caguid", 'H'},
    [IB_SWITCH] = {"Switch", "switchguid", 'S'},
    [IB_ROUTER] = {"Rt", "rtguid", 'R'},
};

/* The format has no way to escape a quote. */
static void write_description(FILE *file, const struct node *node)
{
    char text[4 * sizeof(node->description) + 1];

    text_printable(text, sizeof(text), node->description, sizeof(node->description));
    fputc('"', file);
    for (const char *at = text; *at; at++)
        fputc(*at == '"' ? '\'' : *at, file);
    fputc('"', file);
}

static void write_id(FILE *file, const struct node *node)
{
    fprintf(file, "\"%c-%016" PRIx64 "\"", kinds[node->type].letter, node->guid);
}

static void write_port_number(FILE *file, const struct node *node, unsigned number)
{
    fprintf(file, "[%u]", number);
    if (node->type != IB_SWITCH)
        fprintf(file, "(%" PRIx64 ") ", node->ports[number].guid);
}

static void write_cable(FILE *file, const struct subnet *subnet, const struct node *node,
                        unsigned number)
{
    const struct port *port = &node->ports[number];
    const struct node *peer = subnet_node(subnet, port->cable.peer.node);
    struct ib_link_rate rate = node_link_rate(node, number);

    if (!port->cable.live || !peer->present)
        return;
    write_port_number(file, node, number);
    fputc('\t', file);
    write_id(file, peer);
    write_port_number(file, peer, port->cable.peer.port);
    fputs("\t\t# ", file);
    if (node->type != IB_SWITCH)
        fprintf(file, "lid %u lmc %u ", port->lid, port->lmc);
    write_description(file, peer);
    fprintf(file, " lid %u", node_end_port(peer, port->cable.peer.port)->lid);
    if (rate.lanes)
        fprintf(file, " %ux%s", rate.lanes, rate.speed);
    fputc('\n', file);
}

static void write_node(FILE *file, const struct subnet *subnet, const struct node *node)
{
    const struct port *own = &node->ports[0];

    fprintf(file, "\nvendid=0x%" PRIx64 "\ndevid=0x%" PRIx64 "\nsysimgguid=0x%" PRIx64 "\n",
            ib_get(node->info, NI_VENDOR_ID), ib_get(node->info, NI_DEVICE_ID),
            ib_get(node->info, NI_SYSTEM_GUID));
    fprintf(file, "%s=0x%" PRIx64, kinds[node->type].guid_name, node->guid);
    if (node->type == IB_SWITCH)
        fprintf(file, "(%" PRIx64 ")", own->guid);
    fprintf(file, "\n%s\t%u ", kinds[node->type].word, node->n_ports);
    write_id(file, node);
    fputs("\t\t# ", file);
    write_description(file, node);
    if (node->type == IB_SWITCH)
        fprintf(file, " %s port 0 lid %u lmc %u",
                node_has_enhanced_port0(node) ? "enhanced" : "base", own->lid, own->lmc);
    fputc('\n', file);
    for (unsigned number = 1; number <= node->n_ports; number++)
        write_cable(file, subnet, node, number);
}

/* The master's node comes first, which is where ibsim attaches a client by default. */
void export_topology(const struct subnet *subnet, FILE *file)
{
    static const enum ib_node_type order[] = {IB_SWITCH, IB_CA, IB_ROUTER};
    const struct node *master =
        subnet_node(subnet, subnet_find_port(subnet, subnet->master_guid).node);

    fputs("#\n# Topology file: written by smq\n#\n", file);
    if (master && master->present)
        write_node(file, subnet, master);
    for (size_t i = 0; i < COUNT_OF(order); i++)
        for_each_node (node, subnet)
            if (node->present && node->type == order[i] && node != master)
                write_node(file, subnet, node);
}
