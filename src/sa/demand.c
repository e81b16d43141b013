/* Selectors: what a request demands of an MTU, a rate or a lifetime. */
#include "query.h"

/* Rate codes are not in order of speed. */
static unsigned amount(enum measure measure, unsigned code)
{
    return measure == MEASURE_RATE ? ib_rate_mbps(code) : code;
}

struct demand query_demand(const struct query *query, unsigned component, unsigned offset)
{
    uint8_t byte = query->record[offset];

    if (!query_has(query, COMPONENT(component) | COMPONENT(component + 1)))
        return (struct demand){UMAD_SA_SELECTOR_LARGEST_AVAIL, 0};
    return (struct demand){byte >> UMAD_SA_SELECTOR_SHIFT, umad_sa_get_rate_mtu_or_life(byte)};
}

bool demand_is_valid(enum measure measure, struct demand demand)
{
    return demand.selector == UMAD_SA_SELECTOR_LARGEST_AVAIL || measure == MEASURE_LIFE ||
           (measure == MEASURE_MTU ? ib_mtu_bytes(demand.code) : ib_rate_mbps(demand.code));
}

bool demand_is_met(enum measure measure, struct demand demand, unsigned code)
{
    switch (demand.selector) {
    case UMAD_SA_SELECTOR_GREATER_THAN:
        return amount(measure, code) > amount(measure, demand.code);
    case UMAD_SA_SELECTOR_LESS_THAN:
        return amount(measure, code) < amount(measure, demand.code);
    case UMAD_SA_SELECTOR_EXACTLY:
        return code == demand.code;
    default:
        return true;
    }
}

int demand_fit(enum measure measure, struct demand demand, unsigned best)
{
    unsigned lowered = demand.code;

    if (demand_is_met(measure, demand, best))
        return (int)best;
    if (demand.selector == UMAD_SA_SELECTOR_LESS_THAN)
        lowered = measure == MEASURE_RATE ? ib_rate_code(ib_rate_mbps(demand.code) - 1)
                                          : demand.code - 1u;
    bool possible = amount(measure, lowered) <= amount(measure, best) &&
                    (measure != MEASURE_MTU || lowered > 0);

    return possible && demand_is_met(measure, demand, lowered) ? (int)lowered : -1;
}

uint8_t demand_exactly(unsigned code)
{
    return umad_sa_set_rate_mtu_or_life(UMAD_SA_SELECTOR_EXACTLY, (uint8_t)code);
}
