/* What a round has cost. */
#include "journal.h"
#include "programmer.h"
#include "round_parts.h"
#include "sqlsm/base/log.h"

#include <inttypes.h>
#include <string.h>

#define PROGRESS_INTERVAL_US (5 * US_PER_S)

void round_start_clocks(struct sm *sm)
{
    struct round *round = sm->round;

    round->started_us = round->clock_us = sm->now_us;
    round->next_progress_us = sm->now_us + PROGRESS_INTERVAL_US;
    round->clock = CLOCK_SURVEY;
    memset(round->spent_us, 0, sizeof(round->spent_us));
    round->reads_before = sm->n_reads;
    round->sets_before = sm->n_sets;
}

static void settle_clock(struct sm *sm)
{
    struct round *round = sm->round;
    int64_t now_us = sm->env.now_us(sm->env.context);

    round->spent_us[round->clock] += now_us - round->clock_us;
    round->clock_us = now_us;
}

void round_charge(struct sm *sm, enum round_clock clock)
{
    if (clock != sm->round->clock)
        settle_clock(sm);
    sm->round->clock = clock;
}

static double seconds(int64_t us)
{
    return (double)us / US_PER_S;
}

void round_log_progress(struct sm *sm)
{
    static const char *const activities[] = {"reading the subnet", "planning", "sending",
                                             "committing"};
    struct round *round = sm->round;

    if (sm->now_us < round->next_progress_us)
        return;
    round->next_progress_us = sm->now_us + PROGRESS_INTERVAL_US;
    log_info("after %.0f s, %s: %u nodes known, %" PRIu64 " reads and %" PRIu64
             " Sets sent, %zu Sets waiting",
             seconds(sm->now_us - round->started_us), activities[round->clock],
             sm->subnet->node_limit - 1, sm->n_reads - round->reads_before,
             sm->n_sets - round->sets_before, programmer_backlog(sm));
}

void round_log_subnet_up(struct sm *sm)
{
    struct round *round = sm->round;
    unsigned n_switches = 0, n_hosts = 0;

    for_each_node (node, sm->subnet) {
        n_switches += node->present && node->type == IB_SWITCH;
        n_hosts += node->present && node_is_host(sm->subnet, node);
    }
    settle_clock(sm);
    log_milestone("SUBNET UP: %u hosts, %u switches; %.3f s (survey %.3f, plan %.3f, send %.3f, "
                  "commit %.3f), %" PRIu64 " reads, %" PRIu64 " Sets%s",
                  n_hosts, n_switches, seconds(round->clock_us - round->started_us),
                  seconds(round->spent_us[CLOCK_SURVEY]), seconds(round->spent_us[CLOCK_PLAN]),
                  seconds(round->spent_us[CLOCK_SEND]), seconds(round->spent_us[CLOCK_COMMIT]),
                  sm->n_reads - round->reads_before, sm->n_sets - round->sets_before,
                  journal_failing(sm) ? "; NOT RECORDED, because the disk is failing" : "");
}
