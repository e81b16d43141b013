/* Unicast routing. The tables are nominal routes for the remembered topology, plus a patch that
 * takes them around what is dead, drained or damped.
 *   (1) A plan depends only on the subnet and the options. A router merely caches.
 *   (2) What must outlast it is in the plan's blobs, which belong in the subnet.
 *   (3) One thread at a time may use a router. */
#pragma once

#include "sqlsm/subnet/subnet.h"

struct route_guids { /* Of nodes or ports. */
    size_t n;
    const uint64_t *guids;
};

struct route_options {
    const char *engines; /* "a,b,no_fallback" */
    bool count_switch_routes;
    /* If the subnet has no routes of ours, take the installed tables if they are sound. Without
     * this, routes that were so taken are planned again. */
    bool adopt;
    bool is_trial; /* The plan is only for comparison, so the log does not tell of it. */
    struct route_guids roots, io, compute, order;
    /* For the file engine, or NULL: overwrites the entries of `lft`, which covers every unicast
     * LID, that are given for this switch. The digest changes when they do. */
    void (*given_table)(const void *given, const struct subnet *subnet, const struct node *node,
                        uint8_t *lft);
    const void *given;
    uint64_t given_digest;
};

struct nominal_routes {
    node_id node;
    const struct blob *routes; /* NULL takes them away. */
};

enum { ROUTE_TEXT_SIZE = 1024 };
#define ROUTE_ADOPTED "adopted" /* In place of an engine's name. */

/* All zeroes is an empty one. */
struct route_plan {
    const char *engine;
    const struct blob *memory;
    ARRAY(struct nominal_routes) nominal;   /* Only those that differ from the subnet's. */
    ARRAY(struct port_ref) needed;          /* Drained, yet in use. Port 0 is the whole switch. */
    char trouble[ROUTE_TEXT_SIZE];          /* For the operator; empty if there is none. */
    char root_file_misfit[ROUTE_TEXT_SIZE]; /* Likewise: where `roots` and the fabric disagree. */
    char not_adopted[ROUTE_TEXT_SIZE];      /* Likewise: why the installed tables were refused. */
    /* The routes are sound, but were planned with a switch's own adapter taken for a host. */
    bool replan_advised;
    /* No tree that reaches all hosts is free of credit loops beside these routes. */
    bool multicast_may_deadlock;
};

struct router;
NEVER_NULL struct router *router_new(void);
void router_free(struct router *router); /* Accepts NULL. */

/* Fills an empty plan. If no engine gives routes that pass the verifier, the result is a negative
 * errno and only `trouble` is set. */
int router_plan(struct router *router, const struct subnet *subnet,
                const struct route_options *options, struct route_plan *plan);
void route_plan_free(struct route_plan *plan);

/* Whether `adopt` would take the installed tables. If not, `why` is as `not_adopted`. */
bool router_could_adopt(const struct subnet *subnet, const struct route_options *options,
                        char why[ROUTE_TEXT_SIZE]);

struct route_write {
    node_id node;
    uint32_t block, wave;
    const uint8_t *ports;
    const struct table *table; /* If set, `ports` is that block of it, and it may be retained. */
};
/* After a good router_plan on the same subnet: reports the LFT blocks to write, in rising order of
 * wave. Within a wave any order is safe. A block may come again in a later wave. */
typedef void route_write_sink(void *context, const struct route_write *write);
void router_writes(struct router *router, const struct subnet *subnet, route_write_sink *sink,
                   void *context);
