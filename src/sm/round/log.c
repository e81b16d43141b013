/* What a round has cost. */
#include "sqlsm/base/log.h"
#include "../io/journal.h"
#include "../program/programmer.h"
#include "parts.h"

#include <inttypes.h>
#include <string.h>

#define PROGRESS_INTERVAL_US (5 * US_PER_S)

void round_start_clocks(struct sm *sm)
{
    struct round_costs *costs = &sm->round->costs;

    costs->started_us = costs->clock_us = sm->now_us;
    costs->next_progress_us = sm->now_us + PROGRESS_INTERVAL_US;
    costs->clock = CLOCK_DISCOVERY;
    memset(costs->spent_us, 0, sizeof(costs->spent_us));
    costs->reads_before = sm->n_reads;
    costs->sets_before = sm->n_sets;
}

static void settle_clock(struct sm *sm)
{
    struct round_costs *costs = &sm->round->costs;
    int64_t now_us = sm->env.now_us(sm->env.context);

    costs->spent_us[costs->clock] += now_us - costs->clock_us;
    costs->clock_us = now_us;
}

void round_charge(struct sm *sm, enum round_clock clock)
{
    if (clock != sm->round->costs.clock)
        settle_clock(sm);
    sm->round->costs.clock = clock;
}

static double seconds(int64_t us)
{
    return (double)us / US_PER_S;
}

void round_log_progress(struct sm *sm)
{
    static const char *const activities[] = {"reading the subnet", "planning", "sending",
                                             "committing"};
    struct round_costs *costs = &sm->round->costs;

    if (sm->now_us < costs->next_progress_us)
        return;
    costs->next_progress_us = sm->now_us + PROGRESS_INTERVAL_US;
    log_info("after %.0f s, %s: %u nodes known, %" PRIu64 " reads and %" PRIu64
             " Sets sent, %zu Sets waiting",
             seconds(sm->now_us - costs->started_us), activities[costs->clock],
             sm->subnet->node_limit - 1, sm->n_reads - costs->reads_before,
             sm->n_sets - costs->sets_before, programmer_backlog(sm->programmer));
}

void round_log_end(struct sm *sm)
{
    struct round_costs *costs = &sm->round->costs;
    unsigned n_switches = 0, n_hosts = 0;

    if (sm->unrouted) {
        log_error("the subnet is not up: no engine could route it, so no link is made Active");
        return;
    }
    for_each_node (node, sm->subnet) {
        n_switches += node->present && node->type == IB_SWITCH;
        n_hosts += node->present && node_is_host(sm->subnet, node);
    }
    settle_clock(sm);
    log_milestone("SUBNET UP: %u hosts, %u switches; %.3f s (discovery %.3f, plan %.3f, send %.3f, "
                  "commit %.3f), %" PRIu64 " reads, %" PRIu64 " Sets%s",
                  n_hosts, n_switches, seconds(costs->clock_us - costs->started_us),
                  seconds(costs->spent_us[CLOCK_DISCOVERY]), seconds(costs->spent_us[CLOCK_PLAN]),
                  seconds(costs->spent_us[CLOCK_SEND]), seconds(costs->spent_us[CLOCK_COMMIT]),
                  sm->n_reads - costs->reads_before, sm->n_sets - costs->sets_before,
                  journal_failing(sm) ? "; NOT RECORDED, because the disk is failing" : "");
}
