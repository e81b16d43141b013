/* The routing engines. Each works in the nominal view, on open channels. */
#pragma once

#include "routes.h"

/* The numbers are stored: add at the end. */
enum engine_id { ENGINE_FTREE, ENGINE_NUE, ENGINE_UPDN, ENGINE_MINHOP, ENGINE_FILE, ENGINES };

struct job {
    struct routes *routes;
    const struct subnet *subnet;
    const struct route_options *options;
    /* Columns below this are settled, and the loads and turns are theirs. At 0 the engine also
     * chooses how the graph is to be seen. */
    uint32_t first;
    bool keep_heights;     /* They are set, and a change of them would make the writes unsafe. */
    bool roots_given;      /* Set by levels_find: the top of the tree is from root_guid_file. */
    const uint16_t *level; /* By switch, for fan_route to keep shifts apart on a tree; or NULL. */
    /* The columns to route, in order. The first n_listed are those that the operator's lists put
     * first: they are spread over an empty fabric, and then stay. */
    uint32_t *columns, n_columns, n_listed;
    char remark[200]; /* What the engine found, or why it gave up. */
};

struct engine {
    const char *name;
    enum rule rule;
    /* May leave entries blank that no host needs on its way to a host. */
    bool (*route)(struct job *job);
};
extern const struct engine engines[ENGINES];

/* Runs routes->engine on the columns from job->first on, and leaves no entry blank. */
bool engine_run(struct job *job);

bool file_route(struct job *job);
bool ftree_route(struct job *job);
bool nue_route(struct job *job);

void engine_start_afresh(struct routes *routes);        /* Blanks every column, load and turn. */
bool engine_gives_up(struct job *job, const char *why); /* Returns false. */
float engine_typical_load(const struct routes *routes); /* Of a channel, roughly; above 0. */
/* What one more route costs on a channel. */
static inline float congestion_price(const struct routes *routes, uint32_t channel,
                                     float typical_load)
{
    float share = channel_strain(routes, channel, 0) / typical_load;

    return share + share * share;
}
/* Whether an earlier LID of the same port leaves this switch by this port. */
bool engine_sibling_uses(const struct routes *routes, uint32_t column, unsigned at, unsigned port);

/* column_order.c */

/* Fills in the job's columns: the routing order's hosts first, then I/O nodes, then those that are
 * not compute nodes. */
void order_columns(struct job *job);

/* engine_list.c */

/* The engines to try, in order. The first n_named are those that the operator has named. */
struct engine_list {
    enum engine_id ids[ENGINES];
    unsigned n, n_named;
};
struct engine_list engine_list_read(const char *routing_engine);

/* levels.c */

/* Levels count up from the leaves, at 0; FAR is outside the planned graph. They are taken from the
 * given roots, or else from where the hosts are. Returns the highest. */
unsigned levels_find(struct job *job, uint16_t *level);
unsigned levels_from_hosts(const struct routes *routes, uint16_t *level); /* Whatever is given. */
unsigned levels_from_roots(const struct routes *routes, const bool *is_root, uint16_t *level);
unsigned levels_most_hosts(const struct routes *routes, const uint16_t *level); /* Which level. */
/* Heights that follow the levels, but let every switch reach every other. */
void heights_from_levels(struct routes *routes, const uint16_t *level, bool roots_given);
void heights_from_job(struct job *job); /* The same, from the levels that levels_find gives. */
/* Heights that fall with the distance from the most central switch: complete on any graph. */
void heights_from_centre(struct routes *routes);
/* Lists a few switches that have hosts, evenly chosen; returns how many. */
enum { SAMPLED_SWITCHES = 48 };
uint32_t levels_sample(const struct routes *routes, uint16_t sample[SAMPLED_SWITCHES]);
unsigned levels_centre(const struct routes *routes); /* The switch nearest to all hosts. */

/* roots.c: root_guid_file. */

/* Marks the switches that are listed, and the spines that the list has missed. Returns how many. */
uint32_t roots_mark(const struct routes *routes, const struct subnet *subnet,
                    struct route_guids list, bool *is_root);
/* Says what the operator should change in the list; empty if nothing. */
void roots_describe_misfit(const struct routes *routes, const struct subnet *subnet,
                           struct route_guids list, char text[ROUTE_TEXT_SIZE]);

/* main_paths.c: on an uneven tree, the way down from a root that a host's routes are offered. */

enum { LONGEST_MAIN_PATH = 8 };
struct main_paths {
    const struct routes *routes;
    const uint16_t *level;
    uint32_t *n_paths; /* By upward channel. Starts as zeroes. */
};
/* Chooses one for the next host of a switch, and lists its downward channels. Returns how many. */
unsigned main_paths_next(struct main_paths *paths, unsigned home,
                         uint32_t channels[LONGEST_MAIN_PATH]);

/* dimensions.c */

/* On a torus, mesh or hypercube, even a damaged one: the dimension of each channel, from 0, for
 * the caller to free. NULL on any other graph. */
uint8_t *dimensions_find(const struct routes *routes);
/* Heights that fall from the centre along every ring, and fastest in the last dimension. */
void heights_from_dimensions(struct routes *routes, const uint8_t *dimension);

/* fan.c */

/* Every shortest lawful next hop towards one switch. */
struct fan {
    const struct routes *routes;
    uint32_t n;
    uint16_t *order; /* The switches that have a route: its own first, each after its next hops. */
    uint16_t *hops;  /* By switch. */
    struct hop {
        uint32_t channel;
        uint16_t to;
        uint8_t port;
    } * next;
    struct span {
        uint32_t start, n;
    } * spans; /* By switch: its part of `next`. */
    /* The graph: for each switch its open channels up and down. */
    struct hop *links;
    struct span *ups, *downs;
    uint16_t *by_height;
};
NEVER_NULL struct fan *fan_new(const struct routes *routes);
void fan_free(struct fan *fan);
/* False if the switch has hosts, and some other host has no lawful route to it. */
bool fan_open(struct fan *fan, unsigned home);
/* Routes the columns over the least loaded paths of their fans, and counts their load. `shave` lets
 * it split the routes to one host in order to relieve the busiest channels. With a tree's `level`,
 * which may be NULL, it also keeps shift traffic apart. */
bool fan_balance(struct routes *routes, struct fan *fan, const uint32_t *columns, uint32_t n,
                 bool shave, const uint16_t *level);
bool fan_route(struct job *job); /* The whole job that way. */
