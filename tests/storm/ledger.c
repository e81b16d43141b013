/* What hosts have been given, watched from outside the SM: LIDs, P_Key indices and paths. */
#include "storm/floating.h"

enum { PATH_DLID = IB_FIELD(320, 16), SLOTS_IN_USE = 32 };

static unsigned key_number(unsigned pkey)
{
    return pkey == IB_PKEY_DEFAULT ? ALL_TENANTS
           : pkey == STEADY_PKEY   ? ALL_TENANTS + 1
                                   : pkey - FIRST_TENANT_PKEY;
}

static struct promise *promise_to(struct storm *storm, const struct device *device)
{
    while (storm->promises.n <= device->index) {
        struct promise blank = {0};

        for (size_t key = 0; key < COUNT_OF(blank.pkey_index); key++)
            blank.pkey_index[key] = -1;
        array_push(&storm->promises, blank);
    }
    return &storm->promises.items[device->index];
}

/* After cables are moved without a trap, a Set can reach the wrong port; a clash is as if one had.
 */
static bool may_be_astray(const struct storm *storm)
{
    return (storm->cables_moved || storm->clashing[0]) && !storm->over;
}

/* An SM that cannot trust its rows believes the ports, even what a stray Set has left there. */
static bool may_have_adopted_a_stray(const struct storm *storm)
{
    return storm->cables_moved && sim_logged(storm->sim, "astray") &&
           (storm->memory_divided || sim_logged(storm->sim, "another manager has been at work") ||
            sim_logged(storm->sim, "may have done more than we know, on our own LID"));
}

static void observe_lid(struct storm *storm, const struct device_port *port,
                        struct promise *promise)
{
    unsigned lid = (unsigned)port_get(port, PI_LID);

    if (lid && promise->lid && lid != promise->lid &&
        (promise->founding_lid || !storm->memory_divided) && !may_have_adopted_a_stray(storm))
        sim_fail(storm->sim, "the LID of %s has changed from %u to %u", port->device->name,
                 promise->lid, lid);
    if (!lid)
        return;
    promise->founding_lid &= lid == promise->lid;
    promise->lid = lid;
}

static void observe_pkeys(struct storm *storm, const struct device_port *port,
                          struct promise *promise)
{
    for (int index = 0; index < SLOTS_IN_USE; index++) {
        unsigned pkey = port_pkey(port, (unsigned)index) & IB_PKEY_BASE, key = key_number(pkey);

        if (!pkey)
            continue;
        if (key >= COUNT_OF(promise->pkey_index))
            sim_fail(storm->sim, "%s holds P_Key 0x%x, which no policy has", port->device->name,
                     pkey);
        if (promise->pkey_index[key] >= 0 && promise->pkey_index[key] != index &&
            (promise->founding_keys >> key & 1 || !storm->memory_divided) &&
            !may_have_adopted_a_stray(storm))
            sim_fail(storm->sim, "P_Key 0x%x of %s has moved from index %d to %d", pkey,
                     port->device->name, promise->pkey_index[key], index);
        promise->pkey_index[key] = index;
    }
}

void ledger_observe(struct storm *storm)
{
    for (unsigned i = 0; i < PAIR; i++)
        storm->memory_divided |=
            storm->sms[i] != storm->first_master && storm->sms[i]->reached[SM_BECAME_MASTER];
    floating_check(storm);
    if (may_be_astray(storm))
        return;
    for_each_item (device, &storm->fabric->devices) {
        const struct device_port *port = &(*device)->ports[(*device)->type != IB_SWITCH];
        struct promise *promise = promise_to(storm, *device);

        if (!floating_may_move_lid(storm, port))
            observe_lid(storm, port, promise);
        observe_pkeys(storm, port, promise);
    }
}

void ledger_open(struct storm *storm)
{
    struct sim_sm *master = sim_master(storm->sim);

    sim_mark(storm->sim);
    storm->first_master = master;
    ledger_observe(storm);
    for_each_item (promise, &storm->promises) {
        promise->founding_lid = true;
        for (size_t key = 0; key < COUNT_OF(promise->pkey_index); key++)
            promise->founding_keys |= (unsigned)(promise->pkey_index[key] >= 0) << key;
    }
    if (has_trouble(storm, TROUBLE_OLD_COPIES))
        sim_back_up(master, "backup");
    storm->founding_change = sim_sql_int(master, "SELECT max(id) FROM changes");
    storm->founding_digest = history_digest(master, 0);
}

void ledger_forget(struct storm *storm)
{
    storm->promises.n = 0;
    storm->memory_divided = true;
}

void ledger_check_paths(struct storm *storm)
{
    for_each_item (query, &storm->queries) {
        const struct promise *promise = promise_to(storm, query->to->device);

        if (query->reply->status != 0 || !promise->founding_lid ||
            floating_may_move_lid(storm, query->to))
            continue;
        unsigned lid = (unsigned)ib_get(query->reply->records, PATH_DLID);

        if (lid >> storm->policy.lmc != promise->lid >> storm->policy.lmc)
            sim_fail(storm->sim, "a path to %s led to LID %u, not %u", query->to->device->name, lid,
                     promise->lid);
    }
}
