#include "support/network.h"

#include <string.h>
#include <time.h>

struct network *network_new(const char *options)
{
    struct network *net = xcalloc(1, sizeof(*net));

    net->subnet = subnet_new();
    net->planner = lft_planner_new();
    net->next_lid = 1;
    network_configure(net, options, NULL);
    net->lmc = net->config->options.lmc;
    return net;
}

void network_free(struct network *net)
{
    lft_planner_free(net->planner);
    cow_release(net->subnet);
    cow_release(net->routed);
    cow_release(net->config);
    array_free(&net->switches);
    array_free(&net->hosts);
    array_free(&net->cables);
    free(net);
}

static struct document *read_text(void *texts_, const char *path)
{
    const char **texts = texts_;
    const char *text = strcmp(path, "options") == 0 ? texts[0]
                       : strcmp(path, "file") == 0  ? texts[1]
                                                    : NULL;
    struct document *document = document_new();

    document->text = text ? blob_new(text, strlen(text)) : NULL;
    return document;
}

void network_configure(struct network *net, const char *options, const char *file)
{
    const char *texts[] = {options ? options : "", file};
    struct config_source source = {.file = "options", .read = read_text, .read_context = texts};
    char *error = NULL;

    cow_replace(&net->config, config_load(&source, &error));
    assert_null(error);
    for (unsigned kind = 0; kind < DOCUMENT_KINDS; kind++)
        assert_null(net->config->documents[kind]->error);
}

void network_restart(struct network *net)
{
    lft_planner_free(net->planner);
    net->planner = lft_planner_new();
}

void network_give_lids(struct network *net, struct port_ref ref)
{
    unsigned lmc = ref.port ? net->lmc : 0, size = 1u << lmc;
    unsigned lid = (net->next_lid + size - 1) / size * size;

    subnet_set_lid(net->subnet, ref, lid, lmc);
    net->next_lid = lid + size;
    net->subnet->lft_top = (uint16_t)(net->next_lid | (IB_LFT_BLOCK - 1));
}

node_id network_add_switch(struct network *net, unsigned n_ports)
{
    node_id id = planning_add_node(net->subnet, IB_SWITCH, n_ports);

    network_give_lids(net, (struct port_ref){id, 0});
    array_push(&net->switches, id);
    return id;
}

static struct port_ref free_port(const struct network *net, node_id id, unsigned after)
{
    struct port_ref ref = {id, (uint8_t)(after + 1)};

    while (subnet_port(net->subnet, ref)->cable.peer.node)
        ref.port++;
    return ref;
}

void network_link(struct network *net, node_id a, node_id b)
{
    struct port_ref end = free_port(net, a, 0);

    subnet_connect(net->subnet, end, free_port(net, b, a == b ? end.port : 0));
    array_push(&net->cables, end);
    network_set_lanes(net, end, 4);
}

/* LinkWidthActive, by lanes. */
static const uint8_t width_codes[] = {[1] = 1, [2] = 16, [4] = 2};

void network_set_lanes(struct network *net, struct port_ref end, unsigned lanes)
{
    for (unsigned i = 0; i < 2; i++) {
        struct port *port = subnet_edit_port(net->subnet, end);

        ib_put(port->info, PI_WIDTH_ACTIVE, width_codes[lanes]);
        ib_put(port->info, PI_SPEED_ACTIVE, 1);
        end = port->cable.peer;
    }
}

static unsigned lanes_of(const struct port *port)
{
    uint64_t code = ib_get(port->info, PI_WIDTH_ACTIVE);

    return code == width_codes[1] ? 1 : code == width_codes[2] ? 2 : 4;
}

void network_add_hosts(struct network *net, node_id at, unsigned n)
{
    while (n-- > 0) {
        struct port_ref host = {planning_add_node(net->subnet, IB_CA, 1), 1};

        network_give_lids(net, host);
        subnet_connect(net->subnet, host, free_port(net, at, 0));
        array_push(&net->hosts, host.node);
    }
}

void network_add_built_in_adapters(struct network *net)
{
    for_each_item (id, &net->switches) {
        struct port_ref adapter = {planning_add_node(net->subnet, IB_CA, 1), 1};
        struct node *owner = subnet_edit_node(net->subnet, *id);
        struct port_ref place = {*id, owner->n_ports};
        uint64_t system = owner->guid;

        ib_put(owner->info, NI_SYSTEM_GUID, system);
        ib_put(subnet_edit_node(net->subnet, adapter.node)->info, NI_SYSTEM_GUID, system);
        network_give_lids(net, adapter);
        subnet_connect(net->subnet, adapter, place);
    }
}

/* No other adapter here has a SystemImageGUID. */
static bool is_host(const struct node *node)
{
    return node->type != IB_SWITCH && !ib_get(node->info, NI_SYSTEM_GUID);
}

static void add_switches(struct network *net, unsigned n, unsigned n_ports, unsigned hosts)
{
    while (n-- > 0)
        network_add_hosts(net, network_add_switch(net, n_ports + 1), hosts);
}

static void link_nth(struct network *net, unsigned a, unsigned b)
{
    network_link(net, net->switches.items[a], net->switches.items[b]);
}

void network_tree2(struct network *net, unsigned leaves, unsigned spines, unsigned parallel,
                   unsigned hosts)
{
    add_switches(net, leaves, hosts + spines * parallel, hosts);
    add_switches(net, spines, leaves * parallel, 0);
    for (unsigned i = 0; i < leaves * spines * parallel; i++)
        link_nth(net, i % leaves, leaves + (i / leaves + i % leaves) % spines);
}

void network_tree3(struct network *net, unsigned radix)
{
    unsigned half = radix / 2, leaves = radix * half;

    add_switches(net, leaves, radix, half);
    add_switches(net, leaves + half * half, radix, 0);
    for (unsigned i = 0; i < leaves * half; i++)
        link_nth(net, i / half, leaves + i / half / half * half + i % half);
    for (unsigned i = 0; i < leaves * half; i++)
        link_nth(net, leaves + i / half, 2 * leaves + i / half % half * half + i % half);
}

void network_torus(struct network *net, unsigned x, unsigned y, unsigned z, unsigned hosts)
{
    const unsigned sizes[] = {x, y, z};

    add_switches(net, x * y * z, hosts + 6, hosts);
    for (unsigned at = 0; at < x * y * z; at++)
        for (unsigned axis = 0, step = 1; axis < 3; step *= sizes[axis++]) {
            unsigned place = at / step % sizes[axis];

            if (sizes[axis] > 1)
                link_nth(net, at, at - place * step + (place + 1) % sizes[axis] * step);
        }
}

static void shuffle(uint64_t *random, uint32_t *items, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        uint32_t j = random_below(random, (uint32_t)i + 1), item = items[i];

        items[i] = items[j];
        items[j] = item;
    }
}

static uint32_t *count_to(size_t n)
{
    uint32_t *items = xcalloc(n, sizeof(*items));

    for (size_t i = 0; i < n; i++)
        items[i] = (uint32_t)i;
    return items;
}

void network_random(struct network *net, unsigned switches, unsigned rings, unsigned hosts)
{
    uint32_t *order = count_to(switches);

    add_switches(net, switches, hosts + 2 * rings, hosts);
    while (rings-- > 0) {
        shuffle(&net->random, order, switches);
        for (unsigned i = 0; i < switches; i++)
            link_nth(net, order[i], order[(i + 1) % switches]);
    }
    free(order);
}

static void update_presence(struct network *net)
{
    bool *reached = xcalloc(net->subnet->node_limit, sizeof(*reached));
    ARRAY(node_id) queue = {0};

    array_push(&queue, net->switches.items[0]);
    reached[queue.items[0]] = true;
    for (size_t i = 0; i < queue.n; i++) {
        const struct node *node = subnet_node(net->subnet, queue.items[i]);

        for_each_port (port, node) {
            const struct cable *cable = &node->ports[port].cable;

            if (node->type == IB_SWITCH && cable->live && !reached[cable->peer.node]) {
                reached[cable->peer.node] = true;
                array_push(&queue, cable->peer.node);
            }
        }
    }
    for_each_node (node, net->subnet)
        if (node->present != reached[node->id])
            subnet_edit_node(net->subnet, node->id)->present = reached[node->id];
    array_free(&queue);
    free(reached);
}

static void set_live(struct network *net, struct port_ref end, bool live)
{
    struct cable cable = subnet_port(net->subnet, end)->cable;

    cable.live = live;
    if (cable.peer.node)
        subnet_set_cable(net->subnet, end, cable);
}

void network_set_cable(struct network *net, struct port_ref end, bool live)
{
    set_live(net, end, live);
    update_presence(net);
}

void network_set_node(struct network *net, node_id id, bool live)
{
    for (unsigned port = 1; port <= subnet_node(net->subnet, id)->n_ports; port++)
        set_live(net, (struct port_ref){id, (uint8_t)port}, live);
    update_presence(net);
}

struct port_ref network_random_cable(struct network *net)
{
    return net->cables.items[random_below(&net->random, (uint32_t)net->cables.n)];
}

static void confirm_wave(struct network *net, const struct write *writes, size_t n)
{
    uint32_t *order = count_to(n), n_blocks = net->subnet->lft_top / IB_LFT_BLOCK + 1u;
    bool cold = false;

    if (net->watch)
        shuffle(&net->random, order, n);
    for (size_t i = 0; i < n; i++) {
        const struct write *write = &writes[order[i]];
        struct table *lft =
            subnet_edit_table(net->subnet, (struct port_ref){write->node, 0}, TABLE_LFT, n_blocks);

        cold |= !table_flags(lft, write->block);
        table_put(lft, write->block, write->data, BLOCK_KNOWN);
        if (net->watch && (!cold || i + 1 == n)) {
            struct audit audit = network_audit(net);

            assert_int_equal(audit.forwarding_loops, 0);
            assert_false(net->watch == WATCH_CREDIT_LOOPS && audit.credit_loop);
        }
    }
    free(order);
}

long network_route(struct network *net)
{
    const struct subnet *snapshot = subnet_snapshot(net->subnet);
    struct lft_plan plan;
    clock_t start = clock();
    long result = lft_plan(net->planner, snapshot, net->config, &plan);
    const struct write *writes = plan.outbox.writes.items;

    net->plan_seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
    cow_release(snapshot);
    lft_record(net->subnet, &plan, 1);
    if (net->before_writes && plan.outbox.writes.n)
        net->before_writes(net->context);
    net->writing = true;
    for (size_t i = 0, end = 0; i < plan.outbox.writes.n; i = end) {
        while (end < plan.outbox.writes.n && writes[end].wave == writes[i].wave)
            end++;
        confirm_wave(net, writes + i, end - i);
    }
    net->writing = false;
    cow_replace(&net->routed, net->watch ? subnet_snapshot(net->subnet) : NULL);
    result += (long)plan.outbox.writes.n;
    lft_plan_free(&plan);
    return result;
}

unsigned network_lid(const struct network *net, node_id id)
{
    return node_end_port(subnet_node(net->subnet, id), 1)->lid;
}

unsigned network_exit(const struct subnet *subnet, node_id at, unsigned lid)
{
    return table_lft_port(subnet_node(subnet, at)->ports[0].tables[TABLE_LFT], lid);
}

int network_walk(const struct subnet *subnet, node_id from, unsigned lid,
                 struct port_ref exits[LONGEST_ROUTE + 1])
{
    struct port_ref goal = subnet_find_lid(subnet, lid);

    for (int hops = 0; hops < LONGEST_ROUTE; hops++) {
        struct port_ref exit = {from, (uint8_t)network_exit(subnet, from, lid)};
        const struct port *port = subnet_port(subnet, exit);

        exits[hops] = exit;
        exits[hops + 1].node = 0;
        if (port_ref_equal(exit, goal))
            return hops;
        if (!port || !port->cable.live)
            return -1;
        if (port_ref_equal(port->cable.peer, goal))
            return hops;
        from = port->cable.peer.node;
        if (subnet_node(subnet, from)->type != IB_SWITCH)
            return -1;
    }
    return -2;
}

/* Numbers the ports of switches. */
struct links {
    uint32_t *first, n;
};

static struct links number_links(const struct subnet *subnet)
{
    struct links links = {xcalloc(subnet->node_limit, sizeof(uint32_t)), 0};

    for_each_switch (node, subnet) {
        links.first[node->id] = links.n;
        links.n += node->n_ports + 1u;
    }
    return links;
}

static unsigned hosts_on(const struct subnet *subnet, const struct node *node)
{
    unsigned n = 0;

    for_each_port (port, node)
        n += node->ports[port].cable.live &&
             is_host(subnet_node(subnet, node->ports[port].cable.peer.node));
    return n;
}

/* Those on a switch that has just come back cannot send until its tables are written. */
static bool hosts_are_active(const struct network *net, const struct node *node)
{
    const struct node *was = net->routed ? subnet_node(net->routed, node->id) : NULL;

    return was && was->present;
}

struct waits {
    uint8_t on[32], mark; /* A bit for each port of the next switch. */
    uint32_t next_first;
    unsigned long load;
};

static bool leads_to_cycle(struct waits *waits, uint32_t link)
{
    enum { NEW, OPEN, DONE };

    if (waits[link].mark != NEW)
        return waits[link].mark == OPEN;
    waits[link].mark = OPEN;
    for (unsigned byte = 0; byte < sizeof(waits->on); byte++)
        for (unsigned bit = 0; waits[link].on[byte] >> bit; bit++)
            if (waits[link].on[byte] >> bit & 1 &&
                leads_to_cycle(waits, waits[link].next_first + byte * 8 + bit))
                return true;
    waits[link].mark = DONE;
    return false;
}

/* A route that ends early still holds buffers as far as it gets. */
static void add_host_route(struct waits *waits, struct links links, const struct port_ref *exits,
                           unsigned sources)
{
    for (; exits[1].node; exits++) {
        struct waits *link = &waits[links.first[exits->node] + exits->port];

        link->load += sources;
        link->next_first = links.first[exits[1].node];
        if (exits[2].node)
            link->on[exits[1].port / 8] |= 1 << exits[1].port % 8;
    }
}

static bool multicasts(const struct node *node, unsigned index, unsigned port)
{
    const struct table *mft = node->ports[0].tables[TABLE_MFT];
    uint32_t block = index / 32 * node_mft_positions(node) + port / 16;

    return node->ports[port].cable.live && table_flags(mft, block) &&
           ib_get(table_block(mft, block), IB_FIELD(index % 32 * 16, 16)) >> port % 16 & 1;
}

static void add_trees_through(const struct subnet *subnet, struct waits *link, struct links links,
                              const struct node *node, unsigned port)
{
    const struct table *mft = node->ports[0].tables[TABLE_MFT];
    struct port_ref in = node->ports[port].cable.peer;
    const struct node *next = subnet_node(subnet, in.node);

    for (unsigned index = 0; mft && index < mft->n_blocks * 32; index++) {
        if (!multicasts(node, index, port) || next->type != IB_SWITCH)
            continue;
        link->next_first = links.first[next->id];
        for (unsigned out = 1; out <= next->n_ports; out++)
            if (out != in.port && multicasts(next, index, out))
                link->on[out / 8] |= 1 << out % 8;
    }
}

struct audit network_audit(const struct network *net)
{
    const struct subnet *subnet = net->subnet;
    struct links links = number_links(subnet);
    struct waits *waits = xcalloc(links.n, sizeof(*waits));
    struct audit audit = {0};
    double routes = 0;

    for_each_switch (node, subnet) {
        unsigned sources =
            net->writing && !hosts_are_active(net, node) ? 0 : hosts_on(subnet, node);

        for (unsigned lid = 0; node->present && lid <= subnet->lft_top; lid++) {
            const struct node *goal = subnet_node(subnet, subnet_find_lid(subnet, lid).node);
            struct port_ref exits[LONGEST_ROUTE + 1];

            if (!goal || !goal->present) {
                audit.stale += network_exit(subnet, node->id, lid) != IB_NO_ROUTE;
                continue;
            }
            int hops = network_walk(subnet, node->id, lid, exits);

            audit.unreachable += hops < 0;
            audit.forwarding_loops += hops == -2;
            if (!is_host(goal) || sources == 0)
                continue;
            add_host_route(waits, links, exits, sources);
            audit.mean_hops += hops * (double)sources;
            routes += sources;
        }
    }
    for_each_switch (node, subnet)
        for (unsigned port = 1; node->present && port <= node->n_ports; port++) {
            struct waits *link = &waits[links.first[node->id] + port];

            audit.strain = MAX(audit.strain, link->load * 4 / lanes_of(&node->ports[port]));
            add_trees_through(subnet, link, links, node, port);
        }
    for (uint32_t link = 0; link < links.n; link++) {
        audit.busiest = MAX(audit.busiest, waits[link].load);
        audit.credit_loop = audit.credit_loop || leads_to_cycle(waits, link);
    }
    audit.mean_hops /= MAX(routes, 1);
    free(waits);
    free(links.first);
    return audit;
}

void network_assert_sound(const struct network *net)
{
    struct audit audit = network_audit(net);

    assert_int_equal(audit.unreachable, 0);
    assert_int_equal(audit.stale, 0);
    assert_false(audit.credit_loop);
}

/* Host order[i] sends to order[i + shift]. Returns the mean share, and the most flows on a link. */
static double send_flows(const struct network *net, const uint32_t *order, unsigned shift,
                         unsigned *most)
{
    struct links links = number_links(net->subnet);
    unsigned *flows = xcalloc(links.n, sizeof(*flows));
    size_t n = net->hosts.n;
    double sum = 0;

    for (size_t i = 0; i < 2 * n; i++) {
        const struct node *from = subnet_node(net->subnet, net->hosts.items[order[i % n]]);
        unsigned lid = network_lid(net, net->hosts.items[order[(i + shift) % n]]), worst = 1;
        struct port_ref exits[LONGEST_ROUTE + 1];

        for (int hop = network_walk(net->subnet, from->ports[1].cable.peer.node, lid, exits);
             hop-- > 0;) {
            unsigned *here = &flows[links.first[exits[hop].node] + exits[hop].port];

            *here += i < n;
            worst = MAX(worst, *here);
        }
        sum += i < n ? 0 : 1.0 / worst;
        *most = MAX(*most, worst);
    }
    free(flows);
    free(links.first);
    return sum / (double)n;
}

double network_bandwidth(const struct network *net, unsigned permutations)
{
    uint32_t *order = count_to(net->hosts.n);
    uint64_t random = 1;
    unsigned most = 0;
    double sum = 0;

    for (unsigned i = 0; i < permutations; i++) {
        shuffle(&random, order, net->hosts.n);
        sum += send_flows(net, order, 1, &most);
    }
    free(order);
    return sum / permutations;
}

unsigned network_shift_contention(const struct network *net, unsigned shift)
{
    uint32_t *order = count_to(net->hosts.n);
    unsigned most = 0;

    send_flows(net, order, shift, &most);
    free(order);
    return most;
}

double network_shift_bandwidth(const struct network *net, unsigned step)
{
    uint32_t *order = count_to(net->hosts.n);
    unsigned most = 0, n = 0;
    double sum = 0;

    for (unsigned shift = step; shift < net->hosts.n; shift += step, n++)
        sum += send_flows(net, order, shift, &most);
    free(order);
    return sum / MAX(n, 1);
}

uint64_t network_digest(const struct network *net)
{
    uint64_t digest = 0;

    for_each_switch (node, net->subnet) {
        const struct table *lft = node->ports[0].tables[TABLE_LFT];

        for (uint32_t block = 0; node->present && lft && block < lft->n_blocks; block++)
            digest +=
                hash_bytes(hash_u64(node->guid) + block, table_block(lft, block), IB_LFT_BLOCK);
    }
    return digest;
}
