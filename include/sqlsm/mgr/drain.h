/* Follows the drain file and the commands: marks what is drained, and forgets what is retired. */
#pragma once

#include "sqlsm/config/config.h"
#include "sqlsm/subnet/subnet.h"

struct drain_request {
    const struct config *config;
    /* What was in force at the last call: `config` itself unless the files have been loaded since,
     * and NULL if this subnet has never had any. A load and its call must share one commit. */
    const struct config *before;
    int64_t now_at_ms;
    void (*retire)(void *context, node_id node); /* Must remove the node. */
    void *context;
};

/* Edits only what differs. After each load, it logs every line that is not followed. */
void drain_apply(struct subnet *subnet, const struct drain_request *request);

/* Port 0 stands for a whole switch in both. */
const char *drain_why_not(const struct subnet *subnet,
                          struct port_ref target); /* NULL if it can. */
/* The line of the drain file that drains it, from either end; 0 if none does. */
unsigned drain_line_for(const struct subnet *subnet, const struct config *config,
                        struct port_ref target);
