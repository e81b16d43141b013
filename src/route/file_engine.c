/* The file engine: the entries of lfts_file, as far as they name cables. */
#include "engine.h"

#include <stdio.h>
#include <string.h>

bool file_route(struct job *job)
{
    struct routes *routes = job->routes;
    const struct route_options *options = job->options;

    if (!options->given_table)
        return engine_gives_up(job, "no lfts_file was read");
    uint16_t *lids = xcalloc(routes->targets.n, sizeof(*lids));
    uint8_t *lft = xcalloc(IB_LID_UNICAST_LAST + 1, 1);
    uint64_t taken = 0, wanted = (uint64_t)job->n_columns * (routes->n_switches - 1);

    for (uint32_t i = 0; i < job->n_columns; i++) {
        struct target target = routes->targets.items[job->columns[i]];
        const struct port *port =
            subnet_port(job->subnet, topology_occupant(routes, job->subnet, target));

        lids[i] = port && port->lid ? MIN(port->lid + target.offset, IB_LID_UNICAST_LAST) : 0;
    }
    for (uint32_t at = 0; at < routes->n_switches; at++) {
        if (!routes->switches[at].node)
            continue;
        memset(lft, IB_NO_ROUTE, IB_LID_UNICAST_LAST + 1);
        options->given_table(options->given, job->subnet, routes_node(routes, job->subnet, at),
                             lft);
        for (uint32_t i = 0; i < job->n_columns; i++)
            if (lids[i] && routes->targets.items[job->columns[i]].at != at &&
                routes_channel(routes, at, lft[lids[i]])->state == CHANNEL_OPEN) {
                routes_set_port(routes, at, job->columns[i], lft[lids[i]]);
                taken++;
            }
    }
    free(lids);
    free(lft);
    snprintf(job->remark, sizeof(job->remark),
             "%llu entries are from lfts_file; %llu that it lacks, or that name no cable to a "
             "switch, take a shortest path",
             (unsigned long long)taken, (unsigned long long)(wanted - taken));
    return taken || !wanted || job->first ||
           engine_gives_up(job, "lfts_file has no route for this fabric");
}
