#include "support/ambush.h"

#include <endian.h>
#include <string.h>

static bool leads_to(const struct device_port *at, const struct umad_smp *smp, const char *name)
{
    for (unsigned hop = 1; at && hop <= smp->hop_cnt; hop++)
        at = smp->initial_path[hop] <= at->device->n_ports
                 ? at->device->ports[smp->initial_path[hop]].peer
                 : NULL;
    return at && strcmp(at->device->name, name) == 0;
}

static bool watch(void *context, const struct device_port *from, const struct mad *mad)
{
    struct ambush *ambush = context;
    const struct umad_smp *smp = mad->data;

    if (smp->mgmt_class != UMAD_CLASS_SUBN_DIRECTED_ROUTE || smp->method != ambush->method ||
        be16toh(smp->attr_id) != ambush->attribute ||
        (ambush->target && !leads_to(from, smp, ambush->target)) ||
        (ambush->state && ib_get(smp->data, PI_STATE) != ambush->state))
        return true;
    ambush->sprung = true;
    ambush->fabric->tap = NULL;
    if (ambush->spring)
        ambush->spring(ambush->fabric);
    return !ambush->loses_smp;
}

void ambush_lay(struct sim *sim, struct ambush *ambush)
{
    ambush->fabric = sim->fabric;
    sim->fabric->tap = watch;
    sim->fabric->tap_context = ambush;
}

void ambush_await(struct sim *sim, struct ambush *ambush)
{
    ambush_lay(sim, ambush);
    sim_run_until(sim, ambush->sprung);
}
