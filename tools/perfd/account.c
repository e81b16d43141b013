/* A link that falls, for whatever reason, leaves errors on both ends. Why it fell shows only once
 * both are back, so an outage lasts until then, and its rises wait for the verdict. */
#include "account.h"

#include <string.h>

/* What one end has seen in an outage. The bits are stored. */
enum outage {
    OUTAGE_OPEN = 1,
    OUTAGE_SAW_FALL = 2, /* Its LinkDownedCounter rose, or is too full to. */
    OUTAGE_RESET = 4,    /* Its data counters fell. */
    OUTAGE_ABSENT = 8,
    OUTAGE_RECABLED = 16,
    OUTAGE_DRAINED = 32,
    OUTAGE_NEW_SETTINGS = 64, /* An SM restarts an adapter's link to change its MTU or VLs. */
    OUTAGE_WAITED = 128,      /* One sweep, for an end that is back and does not answer. */
};

/* A host's link falls again as its firmware hands the adapter to the driver. */
enum { BOOT_MS = 15 * 60 * 1000 };

static bool comparable(const struct counted_port *port, const struct reading *reading,
                       enum counter counter)
{
    return reading->outcome == READ_DONE && reading->abilities == port->abilities &&
           reading->values[counter] != COUNT_UNKNOWN && port->values[counter] != COUNT_UNKNOWN;
}

static bool fell(const struct counted_port *port, const struct reading *reading,
                 enum counter counter)
{
    return comparable(port, reading, counter) && reading->values[counter] < port->values[counter];
}

/* Counters stick at their greatest value and never wrap, so one that fell has started from 0. */
static int64_t increase_of(const struct counted_port *port, const struct reading *reading,
                           enum counter counter)
{
    if (!comparable(port, reading, counter))
        return COUNT_UNKNOWN;
    if (fell(port, reading, counter))
        return reading->values[counter];
    if (port->saturated >> counter & 1)
        return COUNT_UNKNOWN;
    return reading->values[counter] - port->values[counter];
}

bool account_link_fell(const struct counted_port *port, const struct reading *reading)
{
    return increase_of(port, reading, LINK_DOWNS) > 0;
}

static bool is_recabled(const struct counted_port *port, const struct port_news *news)
{
    return !news->is_new && news->facts.peer != port->peer;
}

static uint32_t new_losses(const struct counted_port *port, const struct port_news *news)
{
    bool same_cable = !news->is_new && news->facts.peer == port->peer;

    return same_cable && news->facts.losses > port->losses ? news->facts.losses - port->losses : 0;
}

static bool has_new_settings(const struct counted_port *port, const struct port_facts *facts)
{
    return facts->link_settings && port->link_settings &&
           facts->link_settings != port->link_settings;
}

static bool is_in_outage(const struct counted_port *port, const struct port_news *news)
{
    return port->outage || account_link_fell(port, &news->reading) || new_losses(port, news) ||
           is_recabled(port, news) || has_new_settings(port, &news->facts);
}

static uint32_t outage_so_far(const struct counted_port *port, const struct port_news *news)
{
    const struct reading *reading = &news->reading;
    uint32_t seen = port->outage | OUTAGE_OPEN;

    if (account_link_fell(port, reading) ||
        (reading->outcome == READ_DONE && reading->saturated >> LINK_DOWNS & 1))
        seen |= OUTAGE_SAW_FALL;
    if (fell(port, reading, XMIT_DATA) || fell(port, reading, RCV_DATA))
        seen |= OUTAGE_RESET;
    if (reading->outcome != READ_DONE || (!news->facts.is_switch && new_losses(port, news)))
        seen |= OUTAGE_ABSENT;
    return seen | (is_recabled(port, news) ? OUTAGE_RECABLED : 0) |
           (news->facts.drained ? OUTAGE_DRAINED : 0) |
           (has_new_settings(port, &news->facts) ? OUTAGE_NEW_SETTINGS : 0);
}

/* One end of a cable in this sweep. */
struct end {
    const struct counted_port *port;
    const struct port_news *news;
    uint32_t outage;
};

static bool is_back(const struct end *end)
{
    return !end->news->facts.settling && (end->news->reading.outcome == READ_DONE ||
                                          (end->news->facts.live && end->outage & OUTAGE_WAITED));
}

static bool has_booted(const struct end *end, int64_t now_at_ms)
{
    return end->outage & OUTAGE_RESET || llabs(now_at_ms - end->port->booted_at_ms) < BOOT_MS;
}

/* A device that stays up while its cable fails counts the fall. */
static bool missed_the_fall(const struct end *end)
{
    return (end->outage & (OUTAGE_ABSENT | OUTAGE_SAW_FALL)) == OUTAGE_ABSENT;
}

static enum excuse verdict_on(const struct end *near, const struct end *far, int64_t now_at_ms)
{
    uint32_t either = near->outage | far->outage;

    if (!is_back(near) || !is_back(far))
        return EXCUSE_UNDECIDED;
    if (either & OUTAGE_RECABLED)
        return EXCUSE_RECABLED;
    if (either & OUTAGE_DRAINED)
        return EXCUSE_DRAINED;
    if (has_booted(near, now_at_ms) || has_booted(far, now_at_ms))
        return EXCUSE_REBOOT;
    if (either & OUTAGE_NEW_SETTINGS)
        return EXCUSE_LINK_RESTART;
    return missed_the_fall(near) || missed_the_fall(far) ? EXCUSE_PRESUMED_REBOOT : EXCUSE_NONE;
}

struct verdict {
    uint32_t outage; /* 0 if there is none. */
    enum excuse excuse;
};

static struct verdict judge(const counted_ports *ports, const struct port_news *news, size_t index,
                            int64_t now_at_ms)
{
    size_t other = news[index].facts.peer ? news[index].facts.peer - 1 : index;
    struct end near = {&ports->items[index], &news[index], 0};
    struct end far = {&ports->items[other], &news[other], 0};

    if (!is_in_outage(near.port, near.news) && !is_in_outage(far.port, far.news))
        return (struct verdict){0};
    near.outage = outage_so_far(near.port, near.news);
    far.outage = outage_so_far(far.port, far.news);
    return (struct verdict){near.outage, verdict_on(&near, &far, now_at_ms)};
}

/* A clock that was set back leaves only the interval to go by. */
static int64_t elapsed_ms(const struct counted_port *port, const struct reading *reading,
                          const struct counter_sweep *sweep)
{
    return reading->at_ms > port->read_at_ms ? reading->at_ms - port->read_at_ms
                                             : sweep->interval_ms;
}

static void add_rises(struct counters *counters, const struct counted_port *port,
                      const struct port_news *news, const struct counter_sweep *sweep,
                      enum excuse excuse)
{
    const struct reading *reading = &news->reading;
    struct counter_rise rise = {.port = port->id,
                                .peer = news->facts.peer,
                                .counter = CABLE_LOSSES,
                                .increase = new_losses(port, news),
                                .ms = sweep->interval_ms,
                                .mbps = news->facts.mbps,
                                .excuse = excuse};

    if (rise.increase && rise.port < rise.peer)
        counters_add_rise(counters, &rise);
    rise.ms = elapsed_ms(port, reading, sweep);
    for (rise.counter = 0; rise.counter < ERROR_COUNTERS; rise.counter++) {
        rise.increase = increase_of(port, reading, rise.counter);
        rise.at_least = (reading->saturated | port->saturated) >> rise.counter & 1;
        if (rise.increase > 0)
            counters_add_rise(counters, &rise);
    }
}

static void add_flow(struct counters *counters, const struct counted_port *port,
                     const struct port_news *news, const struct counter_sweep *sweep)
{
    const uint32_t amounts = 1u << XMIT_DATA | 1u << RCV_DATA | 1u << XMIT_WAIT;
    const struct reading *reading = &news->reading;
    struct counter_flow flow = {.port = port->id,
                                .ms = elapsed_ms(port, reading, sweep),
                                .xmit_words = increase_of(port, reading, XMIT_DATA),
                                .rcv_words = increase_of(port, reading, RCV_DATA),
                                .xmit_wait = increase_of(port, reading, XMIT_WAIT),
                                .waited_ms = COUNT_UNKNOWN,
                                .at_least = (reading->saturated | port->saturated) & amounts};

    if (!comparable(port, reading, XMIT_DATA) ||
        (!news->facts.live && flow.xmit_words <= 0 && flow.rcv_words <= 0))
        return;
    if (flow.xmit_wait != COUNT_UNKNOWN && news->facts.mbps) {
        double bits = 8.0 * (double)flow.xmit_wait * news->facts.bytes_per_tick;

        flow.waited_ms = (int64_t)MIN(bits / (1000.0 * news->facts.mbps), (double)flow.ms);
    }
    counters_add_flow(counters, &flow);
}

static void remember(struct counted_port *port, const struct port_news *news,
                     struct verdict verdict, int64_t now_at_ms)
{
    const struct reading *reading = &news->reading;
    const struct port_facts *facts = &news->facts;

    port->outage = 0;
    if (verdict.excuse == EXCUSE_UNDECIDED)
        port->outage = (verdict.outage & ~(uint32_t)OUTAGE_WAITED) |
                       (facts->live && !facts->settling ? OUTAGE_WAITED : 0);
    else if (verdict.outage & OUTAGE_RESET)
        port->booted_at_ms = now_at_ms;
    port->peer = facts->peer;
    port->losses = facts->losses;
    if (facts->link_settings)
        port->link_settings = facts->link_settings;
    port->outcome = (uint8_t)reading->outcome;
    if (reading->outcome != READ_DONE)
        return;
    port->read_at_ms = reading->at_ms;
    port->abilities = reading->abilities;
    port->saturated = reading->saturated;
    memcpy(port->values, reading->values, sizeof(port->values));
}

void account_sweep(struct counters *counters, counted_ports *ports, const struct port_news *news,
                   const struct counter_sweep *sweep)
{
    struct verdict *verdicts = xcalloc(ports->n + 1, sizeof(*verdicts));

    for (size_t i = 0; i < ports->n; i++)
        verdicts[i] = judge(ports, news, i, sweep->at_ms);
    counters_add_sweep(counters, sweep);
    for (size_t i = 0; i < ports->n; i++) {
        struct counted_port *port = &ports->items[i];

        if (port->outage && verdicts[i].excuse != EXCUSE_UNDECIDED)
            counters_decide(counters, port->id, verdicts[i].excuse);
        add_rises(counters, port, &news[i], sweep, verdicts[i].excuse);
        add_flow(counters, port, &news[i], sweep);
        remember(port, &news[i], verdicts[i], sweep->at_ms);
        counters_put_port(counters, port);
    }
    free(verdicts);
}
