/* The switch graph and its routes, in the form that every part of the router works on.
 * A column holds every switch's exit port towards one target. A target is a place, not a host or a
 * LID: so a host may come, go or be replaced without a route changing. */
#pragma once

#include "sqlsm/route/multicast.h"
#include "sqlsm/route/router.h"

enum { NO_SWITCH = UINT16_MAX };
#define NO_COLUMN UINT32_MAX
#define FAR UINT16_MAX /* As a distance: not reached. */

/* An avoided channel carries only routes that no host needs, and only as a last resort. */
enum channel_state { CHANNEL_DEAD, CHANNEL_AVOIDED, CHANNEL_OPEN };

/* The outgoing side of a switch port. */
struct channel {
    uint16_t to; /* NO_SWITCH if the routes know of no cable to another switch. */
    uint8_t port;
    uint8_t far_port;   /* 0 if there is no cable. One to a retired switch keeps it. */
    uint8_t state;      /* In the present view. */
    uint8_t live_state; /* In the fabric. */
    bool planned;       /* The engine was given this cable. */
    bool down;          /* It leads to a lower switch. */
};

/* Of a channel to another switch, in units of RATE_UNIT_MBPS; 0 if it is not known. */
enum { RATE_UNIT_MBPS = 500 };
struct rate {
    uint16_t planned; /* What the nominal routes expect of it. */
    uint16_t live;
    uint16_t in_view; /* Never 0. */
};

/* An open channel that is slower than planned, and that the patch has relieved. */
struct slow_channel {
    uint16_t at, rate;
    uint8_t port;
    uint32_t load; /* What the patch left on it. */
};

struct cable_end {
    uint16_t at;
    uint8_t port;
};
typedef ARRAY(struct cable_end) cable_ends;

struct vertex {
    node_id node;   /* 0 once it has been retired. */
    uint32_t first; /* Its port 0's channel. */
    uint8_t n_ports;
    uint16_t height; /* Under RULE_UP_DOWN, no two switches have the same. */
    uint16_t hosts;  /* Places, whether their hosts are here or not. */
    bool live_reached, live_drained;
    uint8_t way_back; /* Its port towards the other hosts that needs least of what is avoided. */
    /* In the present view. */
    bool reached, drained;
    uint16_t sources;
    bool changed; /* Its row, since its wanted table was made. */
};

struct target {
    uint16_t at;          /* NO_SWITCH once that switch has been retired. */
    uint8_t port, offset; /* Port 0 is the switch itself; the offset is within the LMC range. */
    /* Else it is a service of the switch, which is reached, but is neither a source of routes nor
     * part of the balance or of the search for credit loops. */
    bool host;
    bool has_gaps; /* Adopted, and some switches had no route to it. See adoption_open_gaps. */
};

/* What keeps host-to-host routes free of credit loops. The numbers are stored. */
enum rule { RULE_NONE, RULE_UP_DOWN, RULE_ACYCLIC, RULES };

/* One changed entry. The moves of one mend of one column lie together. A mend that relieves a
 * crowded channel starts with a move from that channel to itself, without a cause. */
struct move {
    uint32_t column;
    uint16_t at;
    uint8_t from, to;
    bool first; /* Of its mend. */
    bool cause; /* `from` was closed or slow: when that ends, the mend is undone. */
};

/* A row ends in at least one blank entry, which stands for every LID without a route. */
struct rows {
    struct cow cow;
    size_t n_pages;
    const struct page *pages[]; /* Every switch's first page, then every switch's second. */
};

struct routes {
    uint32_t n_switches, n_channels;
    struct vertex *switches; /* In order of GUID when they were planned. */
    struct channel *channels;
    struct rate *rates;           /* By channel. */
    uint16_t fastest_rate;        /* Of the planned ones. */
    ARRAY(struct target) targets; /* By column. */
    struct rows *rows;            /* One for each switch. */
    ARRAY(struct move) patch;     /* Oldest first. */
    ARRAY(struct slow_channel) slow;
    struct {
        uint8_t form;
        cable_ends cables; /* In order, each by its first end. */
        bool may_deadlock; /* No tree fits the routes. Not stored. */
    } multicast;
    bool reprieves; /* In the live view: something drained or damped is in use all the same. */

    uint8_t engine, rule;
    uint8_t leaf_width; /* Host numbers for each leaf of a whole tree; else 0. */
    bool count_switch_routes;
    bool bent;      /* The patch has left RULE_UP_DOWN for RULE_ACYCLIC, as it had no other way. */
    bool makeshift; /* Made for what is left of a tree that no patch could hold together. */
    bool replan_advised; /* Planned for a host that has turned out to be a service. */
    bool adopted;        /* Another SM made them. `engine` only adds to them. */
    uint64_t options_digest;
    uint32_t judged_closed; /* Closed cables when the patch was last compared with a new plan. */

    /* Kept by the verifier. */
    uint32_t *load;  /* By channel: routes that cross it. */
    uint64_t *turns; /* By channel: a bit for each port that hosts' routes take next. */
    unsigned turn_words;
    int64_t valleys; /* Turns of hosts' routes from down to up. */

    float unpatched_busiest; /* What patch_busiest_without last found; 0 if that is out of date. */
};

#define for_each_channel(channel_, routes, at)                                                     \
    for (struct channel * (channel_) = &(routes)->channels[(routes)->switches[at].first + 1],      \
                          *channel_##_end = (channel_) + (routes)->switches[at].n_ports;           \
         (channel_) < channel_##_end; (channel_)++)

/* The page of a switch's row that holds the column, from its first entry. */
static inline const uint8_t *routes_page(const struct routes *routes, unsigned at, uint32_t column)
{
    return routes->rows->pages[(size_t)(column / PAGE_BYTES) * routes->n_switches + at]->bytes;
}
NEVER_NULL uint8_t *routes_edit_page(struct routes *routes, unsigned at, uint32_t column);

static inline uint8_t routes_port(const struct routes *routes, unsigned at, uint32_t column)
{
    return routes_page(routes, at, column)[column % PAGE_BYTES];
}

static inline void routes_set_port(struct routes *routes, unsigned at, uint32_t column,
                                   unsigned port)
{
    if (routes_port(routes, at, column) != port)
        routes_edit_page(routes, at, column)[column % PAGE_BYTES] = (uint8_t)port;
}

/* Port 0's channel, which leads nowhere, stands in for a port that the switch lacks. */
static inline struct channel *routes_channel(const struct routes *routes, unsigned at,
                                             unsigned port)
{
    const struct vertex *vertex = &routes->switches[at];

    return &routes->channels[vertex->first + (port <= vertex->n_ports ? port : 0)];
}

static inline struct channel *routes_exit(const struct routes *routes, unsigned at, uint32_t column)
{
    return routes_channel(routes, at, routes_port(routes, at, column));
}

static inline struct channel *routes_reverse(const struct routes *routes,
                                             const struct channel *channel)
{
    return routes_channel(routes, channel->to, channel->far_port);
}

static inline uint32_t channel_index(const struct routes *routes, const struct channel *channel)
{
    return (uint32_t)(channel - routes->channels);
}

/* How many times as long as the fastest cable a channel takes over a packet. Its load times this
 * is its strain, which is what the router evens out. */
static inline float channel_slowness(const struct routes *routes, uint32_t channel)
{
    return (float)routes->fastest_rate / (float)routes->rates[channel].in_view;
}

static inline float channel_strain(const struct routes *routes, uint32_t channel, uint32_t more)
{
    return (float)(routes->load[channel] + more) * channel_slowness(routes, channel);
}

/* A drained switch takes traffic for itself and its own hosts, and no other. */
static inline bool channel_open(const struct routes *routes, const struct channel *channel,
                                unsigned destination)
{
    return channel->state == CHANNEL_OPEN &&
           (!routes->switches[channel->to].drained || channel->to == destination);
}

static inline bool is_valley(const struct channel *in, const struct channel *out)
{
    return in->down && !out->down;
}

static inline bool column_counts(const struct routes *routes, uint32_t column)
{
    struct target target = routes->targets.items[column];

    return target.host || (target.port == 0 && routes->count_switch_routes);
}

static inline bool is_built_in_adapter(struct target target)
{
    return target.port != 0 && !target.host;
}

static inline bool column_is_routed(const struct routes *routes, uint32_t column)
{
    unsigned home = routes->targets.items[column].at;

    return home != NO_SWITCH && routes->switches[home].reached;
}

static inline enum rule rule_in_force(const struct routes *routes)
{
    return routes->bent ? RULE_ACYCLIC : routes->rule;
}

/* NULL for a switch that has been retired. */
static inline const struct node *routes_node(const struct routes *routes,
                                             const struct subnet *subnet, unsigned at)
{
    return subnet_node(subnet, routes->switches[at].node);
}

static inline size_t routes_turns_size(const struct routes *routes) /* In bytes. */
{
    return (size_t)routes->n_channels * routes->turn_words * sizeof(*routes->turns);
}

/* routes.c */

NEVER_NULL struct routes *routes_new(uint32_t n_switches);
void routes_free(struct routes *routes); /* Accepts NULL. */
/* Call once every switch has its n_ports. The channels lead nowhere yet. */
void routes_make_channels(struct routes *routes);
void routes_set_heights(struct routes *routes, const uint64_t *keys); /* Ties go by index. */
void routes_orient(struct routes *routes);                            /* `down`, from heights. */
/* The planned channel to a switch's highest neighbour; port 0's if none is above it. These make a
 * spanning tree, whose turns the nominal routes leave room for. */
const struct channel *routes_highest_exit(const struct routes *routes, unsigned at);
/* The columns from `first` on that are not built-in adapters'. */
uint32_t routes_count_without_built_in(const struct routes *routes, uint32_t first);
bool routes_have_siblings(const struct routes *routes); /* Some port has several LIDs. */
/* Shows the graph as the engine was given it, or as the fabric is. */
enum view { VIEW_NOMINAL, VIEW_LIVE };
void routes_view(struct routes *routes, enum view view);
/* Hops over open channels from the n switches in `queue`, which ends up holding all that were
 * reached, nearest first. Returns how many. */
uint32_t routes_distances(const struct routes *routes, uint16_t *queue, uint32_t n,
                          uint16_t *distance);

/* rows.c */

/* Gives the targets from `first` on their columns, blank but for the last hop. */
void routes_make_columns(struct routes *routes, uint32_t first);
/* These only save memory: in the page that holds a column, or in all. */
void routes_share_page(struct routes *routes, uint32_t column);
void routes_share_pages(struct routes *routes);
size_t routes_row_size(const struct routes *routes); /* What the next two copy. */
void routes_read_row(const struct routes *routes, unsigned at, uint8_t *row);
void routes_write_row(struct routes *routes, unsigned at, const uint8_t *row);
/* The first column from `from` on that leaves by this port; else the number of targets. */
uint32_t routes_find_port(const struct routes *routes, unsigned at, unsigned port, uint32_t from);
#define for_each_column_by_port(column_, routes, at, port, first)                                  \
    for (uint32_t(column_) = routes_find_port(routes, at, port, first);                            \
         (column_) < (routes)->targets.n;                                                          \
         (column_) = routes_find_port(routes, at, port, (column_) + 1))

/* topology.c: between the subnet and the graph. */

/* The remembered graph around the present switches, with no columns; NULL if none is present. */
struct routes *topology_graph(const struct subnet *subnet);
/* Lets new switches take the places of missing ones, and reads the state of every cable. False if
 * the fabric has a switch or cable that the graph lacks. */
bool topology_cables(struct routes *routes, const struct subnet *subnet);
/* By node id: its switch, or NO_SWITCH. The caller frees it. */
uint16_t *topology_index(const struct routes *routes, const struct subnet *subnet);

/* targets.c */

/* Adds a target for each place that lacks one, and fills in the column of each LID in use. A host's
 * routes will do for a service in its place, so that target becomes one. After ROLES_MORE_HOSTS,
 * the routes are of no use. */
enum role_change { ROLES_SAME = 0, ROLES_FEWER_HOSTS = 1, ROLES_MORE_HOSTS = 2 }; /* Bits. */
enum role_change topology_targets(struct routes *routes, const struct subnet *subnet,
                                  uint32_t *column_of_lid);
/* The end port that is plugged in at the target, or was last; node 0 for none. */
struct port_ref topology_occupant(const struct routes *routes, const struct subnet *subnet,
                                  struct target target);

/* reach.c */

/* After topology_cables and topology_targets: finds what can be reached, and opens what is avoided
 * where a host has no other way. False if a cable is open that the engine was not given. */
bool topology_reach(struct routes *routes, const struct subnet *subnet, struct route_plan *plan);

/* rates.c */

/* After topology_cables: reads the live rates. A planned rate that is unknown, or that its cable
 * has outrun, changes too, and with it the stored form. */
enum rate_news { RATES_AS_PLANNED, RATES_FIRST_KNOWN, RATES_FASTER };
enum rate_news rates_read(struct routes *routes, const struct subnet *subnet);
/* In the live view: it is open, and has lost more of its rate than a channel beside it. */
bool rates_is_slow(const struct routes *routes, unsigned at, const struct channel *channel);

/* memory.c */

NEVER_NULL struct blob *memory_encode(const struct routes *routes);
/* Fills in a blob for each switch, from rows that must be nominal. */
void memory_encode_switches(const struct routes *routes, const struct blob **blobs);
/* With the patch applied; NULL if the subnet holds no routes, or none that make sense. */
struct routes *memory_decode(const struct subnet *subnet);

/* multicast.c */

/* Chooses the rule for multicast trees, for verified routes in the live view. Under RULE_ACYCLIC
 * the turns must be up to date. A thorough search for a tree that fits can take half a second. */
enum tree_search { SEARCH_BRIEFLY, SEARCH_THOROUGHLY };
void multicast_choose(struct routes *routes, enum tree_search search);

/* verify.c */

struct verdict {
    uint64_t dead_ends, loops; /* Entries that lead to no live cable, and entries on a loop. */
    uint64_t blanks;           /* Dead ends that name no cable at all. */
    uint16_t at;               /* One of them. */
    uint32_t column;
};
/* Follows every route in the present view, and counts loads, turns and valleys afresh. */
struct verdict verify_all(struct routes *routes);
bool verify_route(const struct routes *routes, unsigned at, uint32_t column); /* It arrives. */
/* Looks among the turns that verify_all saw. Returns the loop's length, or 0. `cycle` is NULL,
 * or has room for every channel. */
uint32_t verify_credit_loop(const struct routes *routes, uint32_t *cycle);
static inline void verify_add_turn(struct routes *routes, const struct channel *in, unsigned port)
{
    size_t row = (size_t)channel_index(routes, in) * routes->turn_words;

    routes->turns[row + port / 64] |= UINT64_C(1) << port % 64;
}
/* Adds `sources` routes from a switch to the loads and valleys, or takes them away. */
void verify_count_route(struct routes *routes, unsigned at, uint32_t column, int sources);
float verify_busiest(const struct routes *routes); /* The highest strain. */
/* The highest strain from a channel on along a column's route, with `more` routes on it. */
float verify_peak(const struct routes *routes, const struct channel *first, uint32_t column,
                  uint32_t more);

/* bandwidth.c */

/* The mean share of the fastest link that a flow gets, over a fixed series of permutations with
 * about `n_flows` flows, or fewer where that is plenty. `harm` is NULL, or by channel: what the
 * flows would lose if it had one more is added to it. */
double bandwidth_sample(const struct routes *routes, uint32_t n_flows, float *harm);
double bandwidth_estimate(const struct routes *routes); /* From a sample that tells 1% apart. */

/* repair.c */

/* Undoes the mends whose cause has gone, mends every route that meets a closed channel, and
 * relieves slow and crowded ones. Loads must be up to date, and stay so. False if a host is left
 * without a lawful route, or a changed route does not arrive. `tree_first`, under RULE_ACYCLIC,
 * keeps room for a multicast tree. */
bool repair_routes(struct routes *routes, bool tree_first);

/* mend.c */

/* Gives each blank entry from column `first` on the shortest route there is, lawful or not. */
void mend_blanks(struct routes *routes, uint32_t first);

/* patch.c */

/* Whether some routes had to make way for others, which can cost much of the balance. */
bool patch_moves_sound_routes(const struct routes *routes);
/* These rewrite the entries only: the patch stays listed, and the loads go stale. */
void patch_lift(struct routes *routes);
void patch_lay(struct routes *routes);
/* The highest strain that there would be without the patch, at the planned rates. It is kept until
 * the loads are next counted for other hosts or rates, of which patch_note_recount must be told. */
float patch_busiest_without(struct routes *routes);
void patch_note_recount(struct routes *routes);

/* wanted.c */

struct lid_columns {
    uint32_t n_blocks;
    uint32_t n_blocks_due;                /* Beyond these, a block that is unknown is left so. */
    uint32_t of[IB_LID_UNICAST_LAST + 1]; /* NO_COLUMN for a LID that is not routed. */
};
/* All zeroes is an empty one. It holds for one struct routes. */
struct wanted {
    ARRAY(const struct table *) tables;        /* By switch; without flags. */
    uint32_t columns[IB_LID_UNICAST_LAST + 1]; /* By LID; the blank one if it has no route. */
};
/* Remakes what the rows marked `changed`, and the LIDs that have moved, bear on. */
void wanted_update(struct wanted *wanted, struct routes *routes, const struct lid_columns *lids);
void wanted_forget(struct wanted *wanted);

/* order.c */

/* With `break_first`, every route to a host that changes is taken away before any is put in. */
void order_writes(const struct routes *routes, const struct subnet *subnet,
                  const struct lid_columns *lids, const struct wanted *wanted, bool break_first,
                  route_write_sink *sink, void *context);
