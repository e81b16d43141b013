/* smq cable: the host-to-host routes that cross one cable, in each direction. */
#include "commands.h"

#include "sqlsm/query/naming.h"
#include "sqlsm/query/traffic.h"

struct crossing {
    struct port_ref out;
    unsigned lid;
    uint32_t sources;
};

struct crossings {
    ARRAY(struct crossing) list;
};

static void keep_crossing(void *context, struct port_ref out, unsigned lid, uint32_t sources)
{
    struct crossings *crossings = context;

    array_push(&crossings->list, (struct crossing){out, lid, sources});
}

static void start_row(struct rows *out, const struct subnet *subnet,
                      const struct crossing *crossing)
{
    rows_text(out, port_label(subnet, crossing->out).text);
    rows_text(out, port_label(subnet, subnet_port(subnet, crossing->out)->cable.peer).text);
    rows_text(out, port_label(subnet, subnet_find_lid(subnet, crossing->lid)).text);
    rows_integer(out, crossing->lid);
}

static void add_pairs(struct rows *out, const struct subnet *subnet, const struct traffic *traffic,
                      const struct crossing *crossing)
{
    for_each_item (host, &traffic->hosts) {
        if (traffic_crosses(subnet, *host, crossing->lid, crossing->out)) {
            start_row(out, subnet, crossing);
            rows_text(out, port_label(subnet, *host).text);
        }
    }
}

static void add_crossings(struct session *session, const struct subnet *subnet, struct port_ref end)
{
    bool pairs = session_setting(session, "pairs");
    const char *columns[] = {"from", "to", "destination", "lid", pairs ? "source" : "sources"};
    struct crossings crossings = {0};
    struct traffic_watch watch = {
        {end, subnet_port(subnet, end)->cable.peer}, keep_crossing, &crossings};
    struct rows *out = session->rows;
    struct traffic traffic;

    traffic_measure(subnet, &watch, &traffic);
    rows_columns(out, columns, COUNT_OF(columns));
    for (size_t side = 0; side < COUNT_OF(watch.ports); side++) {
        for_each_item (crossing, &crossings.list) {
            if (!port_ref_equal(crossing->out, watch.ports[side]))
                continue;
            if (pairs) {
                add_pairs(out, subnet, &traffic, crossing);
            } else {
                start_row(out, subnet, crossing);
                rows_integer(out, crossing->sources);
            }
        }
    }
    traffic_free(&traffic);
    array_free(&crossings.list);
}

int command_cable(struct session *session, const struct report *report)
{
    const char *port = session->words.n > 2 ? session->words.items[2] : NULL;
    const struct subnet *subnet = NULL;
    struct named_nodes nodes = {0};
    struct port_ref end;
    int rc = naming_find_ports(session, session->words.items[1], port, &nodes);

    (void)report;
    if (rc == QUERY_OK)
        rc = session_load(session, 1 << TABLE_LFT, &subnet);
    for_each_item (node, &nodes.list)
        if (rc == QUERY_OK && (rc = naming_live_cable(session, subnet, node, &end)) == QUERY_OK)
            add_crossings(session, subnet, end);
    array_free(&nodes.list);
    cow_release(subnet);
    return rc;
}
