#include "sweep.h"

#include "../discover/discovery.h"
#include "../discover/poll.h"
#include "../discover/retry.h"
#include "../elect/election.h"
#include "../io/journal.h"
#include "../io/paths.h"
#include "../program/congestion.h"
#include "../program/programmer.h"
#include "../round/round.h"
#include "../serve/serve.h"

#define EXPIRY_INTERVAL_US (10 * US_PER_S)

struct sweep {
    int64_t last_us, next_expiry_us;
    bool round_ended; /* And what it set aside has not been probed since. */
    bool interrupted; /* So it is due again at once. */
    uint64_t stamp;
    int64_t expired_to_at_ms; /* Ports that left before this have lost their joins. */
};

struct sweep *sweep_new(void)
{
    return xcalloc(1, sizeof(struct sweep));
}

void sweep_free(struct sweep *sweep)
{
    free(sweep);
}

void sweep_reset(struct sm *sm)
{
    sweep_free(sm->sweep);
    sm->sweep = sweep_new();
}

void sweep_interrupt(struct sm *sm)
{
    sm->sweep->interrupted |= poll_is_running(sm);
    poll_forget(sm);
}

void sweep_round_ended(struct sm *sm)
{
    sm->sweep->round_ended = true;
    if (sm->sweep->last_us == 0)
        sm->sweep->last_us = sm->now_us;
}

/* Every Set before this sweep has gone where it was meant to. */
static void found_no_change(struct sm *sm)
{
    if (sm->sweep->stamp == programmer_stamp(sm->programmer))
        paths_note_sets(sm, false);
    congestion_start(sm);
}

static void probe_set_aside(struct sm *sm)
{
    sm->sweep->round_ended = false;
    retry_set_aside(sm);
}

static void start(struct sm *sm)
{
    struct sweep *sweep = sm->sweep;

    sweep->last_us = sm->now_us;
    sweep->stamp = programmer_stamp(sm->programmer);
    if (!election_is_polling(sm))
        election_poll(sm, true);
    /* A retry interrupts the sweep that asks for it, and must not hurry its own back-off. */
    if (!sweep->interrupted)
        retry_at_sweep(sm);
    sweep->interrupted = false;
    if (sm->own_config->options.force_heavy_sweep) {
        discovery_ask_all(sm, DISCOVERY_WALK);
        return;
    }
    if (!poll_all_switches(sm, found_no_change))
        congestion_start(sm);
    probe_set_aside(sm);
}

/* A port that is out of reach may still be running, so it keeps its joins for a long time. */
static void expire_absent_ports(struct sm *sm)
{
    struct sweep *sweep = sm->sweep;
    int64_t cutoff_at_ms = sm->now_at_ms - sm->config->options.away_grace_period * INT64_C(1000);

    sweep->next_expiry_us = sm->now_us + EXPIRY_INTERVAL_US;
    journal_aside_begin(sm);
    for_each_node (node, sm->subnet) {
        for (unsigned number = node->type != IB_SWITCH; number <= node->n_ports; number++) {
            int64_t away_at_ms = node->ports[number].away_since_at_ms;
            struct port_ref ref = {node->id, (uint8_t)number};

            if (away_at_ms > sweep->expired_to_at_ms && away_at_ms <= cutoff_at_ms) {
                serve_port_gone(sm, ref);
                subnet_edit_port(sm->subnet, ref)->reregister = true;
            }
            if (number == 0)
                break;
        }
    }
    journal_aside_end(sm, "ports have been out of reach for %u s",
                      sm->config->options.away_grace_period);
    sweep->expired_to_at_ms = cutoff_at_ms;
}

int64_t sweep_step(struct sm *sm)
{
    struct sweep *sweep = sm->sweep;
    int64_t interval_us = sm->own_config->options.sweep_interval * US_PER_S;

    if (!sm->may_write || !round_quiet(sm) || sweep->last_us == 0 || poll_is_running(sm))
        return NEVER;
    if (sm->now_us >= sweep->next_expiry_us && !journal_failing(sm))
        expire_absent_ports(sm);
    if (interval_us && (sweep->interrupted || sm->now_us >= sweep->last_us + interval_us))
        start(sm);
    else if (sweep->round_ended)
        probe_set_aside(sm);
    return interval_us ? sweep->last_us + interval_us : NEVER;
}
