#include "traps.h"

#include "../discover/discovery.h"
#include "../elect/election.h"
#include "../io/smp.h"
#include "../serve/serve.h"
#include "notes.h"
#include "sqlsm/base/log.h"

#include <endian.h>
#include <infiniband/umad_sm.h>

/* Beyond this many in a period, a port's traps are held, and acted on once at the period's end. */
enum { FLOOD_TRAPS = 32 };
#define PERIOD_US US_PER_S
enum { CHANGED_DESCRIPTION = 1 };

struct traps {
    const struct cow_map *counts; /* By LID, in this period. */
    ARRAY(uint16_t) flooding;
    int64_t period_end_us;
};

struct traps *traps_new(void)
{
    return xcalloc(1, sizeof(struct traps));
}

void traps_free(struct traps *traps)
{
    cow_release(traps->counts);
    array_free(&traps->flooding);
    free(traps);
}

/* Every trap, whatever we make of it: a device repeats one until it is repressed. The repress
 * carries the M_Key of the port that sent the trap (OpenSM's osm_trap_rcv.c). */
static void repress(struct sm *sm, const struct mad *trap, uint16_t lid, struct port_ref source)
{
    struct umad_smp smp = *(const struct umad_smp *)trap->data;
    struct mad mad = {.address = trap->address, .data = &smp, .length = sizeof(smp)};

    mad.address.lid = lid;
    smp.method = UMAD_METHOD_TRAP_REPRESS;
    smp.status = 0;
    smp.mkey = htobe64(source.node ? smp_key_of(sm, source) : sm->keys.keys[0]);
    transport_send(&sm->env.transport, &mad, 0);
}

static void look_at(struct sm *sm, struct port_ref source)
{
    if (source.port == 0)
        discovery_ask_switch(sm, source.node);
    else
        discovery_ask_port(sm, source);
}

static bool is_flood(struct sm *sm, uint16_t lid, struct port_ref source)
{
    struct traps *traps = sm->traps;

    if (cow_map_count(traps->counts) == 0)
        traps->period_end_us = sm->now_us + PERIOD_US;
    uint64_t count = ++cow_map_put(&traps->counts, (struct cow_key){0, lid})->value;

    if (count == FLOOD_TRAPS + 1) {
        log_warn("%s floods us with traps: they are acted on once a second",
                 port_label(sm->subnet, source).text);
        array_push(&traps->flooding, lid);
    }
    return count > FLOOD_TRAPS;
}

static void take_link_fault(struct sm *sm, unsigned number, struct port_ref source,
                            const uint8_t *notice)
{
    if (number < UMAD_SM_LINK_INTEGRITY_THRESHOLD_TRAP ||
        number > UMAD_SM_WATCHDOG_TIMER_EXPIRED_TRAP || !ib_get(notice, NOTICE_IS_GENERIC))
        return;
    struct port_ref named = {source.node, (uint8_t)ib_get(notice, NOTICE_PORT)};

    if (source.port == 0 && subnet_port(sm->subnet, named))
        source = named;
    notes_take_link_fault(sm, NOTE_LINK_INTEGRITY + number - UMAD_SM_LINK_INTEGRITY_THRESHOLD_TRAP,
                          source);
}

static void log_bad_key(struct sm *sm, unsigned number, struct port_ref source,
                        const uint8_t *notice)
{
    unsigned other_lid = (unsigned)ib_get(notice, NOTICE_LID);

    if (number >= UMAD_SM_BAD_MKEY_TRAP && number <= UMAD_SM_BAD_SWITCH_PKEY_TRAP) {
        log_warn("%s saw a packet with a bad %s from LID %u (trap %u)",
                 port_label(sm->subnet, source).text,
                 number == UMAD_SM_BAD_MKEY_TRAP   ? "M_Key"
                 : number == UMAD_SM_BAD_QKEY_TRAP ? "Q_Key"
                                                   : "P_Key",
                 other_lid, number);
    }
}

static void act_on(struct sm *sm, unsigned number, struct port_ref source, const uint8_t *notice)
{
    bool has_flags = ib_get(notice, NOTICE_144_FLAGS_VALID);

    if (number == UMAD_SM_LINK_STATE_CHANGED_TRAP) {
        look_at(sm, source);
    } else if (number == UMAD_SM_LOCAL_CHANGES_TRAP) {
        uint64_t guid = subnet_port(sm->subnet, source)->guid;

        if (has_flags && (ib_get(notice, NOTICE_144_FLAGS) & CHANGED_DESCRIPTION))
            discovery_ask_description(sm, source);
        election_expect_change(sm, guid);
        discovery_ask_port(sm, source);
    } else if (number == UMAD_SM_SYS_IMG_GUID_CHANGED_TRAP ||
               (number == UMAD_SM_BAD_MKEY_TRAP && sm->config->options.m_key_lease_period)) {
        /* After a bad M_Key its lease is running, and an SMP with the right key stops it. */
        discovery_ask_port(sm, source);
    }
}

void traps_receive(struct sm *sm, const struct mad *mad)
{
    const uint8_t *notice = ((const struct umad_smp *)mad->data)->data;
    const struct port *own = sm->subnet ? subnet_port(sm->subnet, sm->self) : NULL;
    unsigned number = (unsigned)ib_get(notice, NOTICE_TRAP);

    if (!own) {
        repress(sm, mad, mad->address.lid, (struct port_ref){0});
        return;
    }
    /* A trap from our own port may come with no LID (OpenSM's osm_trap_rcv.c). */
    uint16_t lid = mad->address.lid ? mad->address.lid : (uint16_t)ib_get(own->info, PI_LID);
    struct port_ref source = mad->address.lid ? subnet_find_lid(sm->subnet, lid) : sm->self;

    repress(sm, mad, lid, source);
    if (!source.node)
        return;
    take_link_fault(sm, number, source, notice);
    if (is_flood(sm, lid, source))
        return;
    log_verbose("trap %u from %s", number, port_label(sm->subnet, source).text);
    if (ib_get(notice, NOTICE_IS_GENERIC)) {
        log_bad_key(sm, number, source, notice);
        if (sm->own_config->options.sweep_on_trap)
            act_on(sm, number, source, notice);
    }
    serve_forward_trap(sm, notice);
}

int64_t traps_step(struct sm *sm)
{
    struct traps *traps = sm->traps;

    if (sm->now_us < traps->period_end_us)
        return traps->flooding.n ? traps->period_end_us : NEVER;
    for_each_item (lid, &traps->flooding)
        if (sm->subnet && subnet_find_lid(sm->subnet, *lid).node &&
            sm->own_config->options.sweep_on_trap)
            look_at(sm, subnet_find_lid(sm->subnet, *lid));
    traps->flooding.n = 0;
    cow_replace(&traps->counts, NULL);
    return NEVER;
}

bool traps_idle(const struct sm *sm)
{
    return sm->traps->flooding.n == 0;
}
