/* Which nodes of the fabric each node of a cabling plan stands for: by GUID, by name, or else by
 * its place among neighbours that are known. Only present nodes count. */
#pragma once

#include "sqlsm/config/cabling_plan.h"
#include "sqlsm/subnet/subnet.h"

struct node_match {
    ARRAY(node_id) nodes; /* Several for a host with several adapters; none if it is not there. */
    unsigned n_cables;    /* In the plan. */
    bool by_guid;  /* The plan gives one, so it means one device, whichever of `nodes` that is. */
    bool by_place; /* Neither its GUID nor its name is there. */
};

struct cabling_match {
    struct node_match *planned; /* As the plan's nodes. */
    bool *is_planned;           /* By node id. */
};

struct cabling_match cabling_match_find(const struct cabling_plan *plan,
                                        const struct subnet *subnet);
void cabling_match_free(struct cabling_match *match, const struct cabling_plan *plan);

/* Whether the port is one that this end of a planned cable allows. */
bool cabling_match_fits(const struct cabling_match *match, struct planned_end end,
                        struct port_ref port);
/* The only such port, or node 0. */
struct port_ref cabling_match_port(const struct cabling_match *match, const struct subnet *subnet,
                                   struct planned_end end);

/* The far end of a live cable; node 0 if there is none, or only a switch's own adapter. */
struct port_ref cabling_peer(const struct subnet *subnet, struct port_ref port);
/* False for a description from the factory, or of a host that has not learnt its name. */
bool cabling_name_tells(const char *name);
