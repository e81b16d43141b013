/* A subnet in memory for routing tests, with a judge that shares no code with the router. */
#pragma once

#include "sqlsm/mgr/lft.h"
#include "support/planning.h"

struct network {
    struct subnet *subnet;
    const struct config *config;
    struct lft_planner *planner;
    ARRAY(node_id) switches, hosts; /* In the order of adding. The SM is on the first switch. */
    ARRAY(struct port_ref) cables;  /* One end of each between switches. */
    unsigned lmc, next_lid;
    uint64_t random;
    /* What network_route checks after every block. */
    enum { WATCH_NOTHING, WATCH_FORWARDING_LOOPS, WATCH_CREDIT_LOOPS } watch;
    const struct subnet *routed; /* While watching: as the latest plan left it. */
    bool writing;
    /* If set, network_route calls it between recording the routes and writing them. */
    void (*before_writes)(void *context);
    void *context;
    double plan_seconds; /* CPU time of the latest plan. */
};

NEVER_NULL struct network *network_new(const char *options);
void network_free(struct network *net);
/* `file` is the text of whichever file the options name as "file". */
void network_configure(struct network *net, const char *options, const char *file);
void network_restart(struct network *net);

/* Building. Cables take the lowest free ports, and those between switches have four lanes. */
node_id network_add_switch(struct network *net, unsigned n_ports);
void network_give_lids(struct network *net, struct port_ref ref);
void network_link(struct network *net, node_id a, node_id b);
void network_add_hosts(struct network *net, node_id at, unsigned n);
/* Leaves come first among the switches, then each higher level. Every switch has a spare port. */
void network_tree2(struct network *net, unsigned leaves, unsigned spines, unsigned parallel,
                   unsigned hosts);
void network_tree3(struct network *net, unsigned radix);
void network_torus(struct network *net, unsigned x, unsigned y, unsigned z, unsigned hosts);
void network_random(struct network *net, unsigned switches, unsigned rings, unsigned hosts);
/* Fills each switch's last port with an adapter of its own, which the judge takes for no host. */
void network_add_built_in_adapters(struct network *net);

/* What the SM can no longer reach becomes absent. */
void network_set_cable(struct network *net, struct port_ref end, bool live);
void network_set_node(struct network *net, node_id id, bool live); /* All its cables. */
void network_set_lanes(struct network *net, struct port_ref end, unsigned lanes); /* 1, 2 or 4 */
struct port_ref network_random_cable(struct network *net);

/* Plans, adopts, and confirms each wave's writes in a random order. Returns how many blocks were
 * written, or a negative errno. */
long network_route(struct network *net);

struct audit {
    unsigned long unreachable, stale; /* Entries, over all present switches. */
    unsigned long forwarding_loops, busiest;
    unsigned long strain; /* As `busiest`, but a route counts twice on two lanes, and so on. */
    bool credit_loop;     /* Of routes between hosts, and of the trees in the MFTs. */
    double mean_hops;
};
struct audit network_audit(const struct network *net);
void network_assert_sound(const struct network *net);
/* The mean share of a link that a flow gets under random permutations. */
double network_bandwidth(const struct network *net, unsigned permutations);
/* The most flows on one link when each host sends to the one `shift` places on. */
unsigned network_shift_contention(const struct network *net, unsigned shift);
/* The mean share of a link under every shift that is a multiple of `step`. */
double network_shift_bandwidth(const struct network *net, unsigned step);
uint64_t network_digest(const struct network *net); /* Of the present switches' tables. */
unsigned network_lid(const struct network *net, node_id id);
unsigned network_exit(const struct subnet *subnet, node_id at, unsigned lid);
/* The exits from a switch to a LID, up to but not including the last switch's. Returns how many,
 * or -1 if the route ends early and -2 if it never does; dead cables end it. */
enum { LONGEST_ROUTE = 128 };
int network_walk(const struct subnet *subnet, node_id from, unsigned lid,
                 struct port_ref exits[LONGEST_ROUTE + 1]);
