#include "retry.h"

#include "parts.h"

/* A node that answers a probe and then nothing else would cost a slow discovery at every sweep. */
enum { MOST_DOUBLINGS = 5 };

struct retry {
    struct cow cow;
    unsigned n_failures;
    uint64_t due_sweep;
};

void retry_later(struct sm *sm, enum retry_kind kind, struct port_ref ref)
{
    struct discovery *discovery = sm->discovery;
    struct cow_entry *entry =
        cow_map_put(&discovery->retries, (struct cow_key){kind, port_ref_pack(ref)});

    if (!entry->object)
        entry->object = cow_new(sizeof(struct retry), NULL);
    struct retry *retry = cow_edit(&entry->object);

    if (retry->due_sweep > discovery->n_sweeps)
        return;
    retry->due_sweep = discovery->n_sweeps + (1u << MIN(retry->n_failures, MOST_DOUBLINGS));
    retry->n_failures++;
}

void retry_soon(struct sm *sm)
{
    const struct cow_map *retries = cow_retain(sm->discovery->retries);

    cow_replace(&sm->discovery->retries, NULL);
    for_each_entry (entry, retries)
        if (entry->key.high != RETRY_SET_ASIDE)
            retry_later(sm, (enum retry_kind)entry->key.high, port_ref_unpack(entry->key.low));
    cow_release(retries);
}

/* What was tried at the last sweep, and has not failed since, has worked. */
void retry_at_sweep(struct sm *sm)
{
    struct discovery *discovery = sm->discovery;
    const struct cow_map *retries = cow_retain(discovery->retries);

    discovery->n_sweeps++;
    for_each_entry (entry, retries) {
        uint64_t due_sweep = ((const struct retry *)entry->object)->due_sweep;
        struct port_ref ref = port_ref_unpack(entry->key.low);
        const struct node *node = subnet_node(sm->subnet, ref.node);

        if (!node || !node->present ||
            (entry->key.high == RETRY_SET_ASIDE ? !discovery_is_set_aside(sm->subnet, ref)
                                                : due_sweep < discovery->n_sweeps))
            cow_map_remove(&discovery->retries, entry->key);
        else if (due_sweep == discovery->n_sweeps && entry->key.high == RETRY_PORT)
            discovery_ask_port(sm, ref);
        else if (due_sweep == discovery->n_sweeps && entry->key.high == RETRY_DESCRIPTION)
            discovery_ask_description(sm, ref);
    }
    cow_release(retries);
}

static void probed(void *context, const struct mad_request *request,
                   const struct mad_result *result)
{
    struct sm *sm = context;
    const uint8_t *info = smp_answer(sm, request, result);
    struct cow_key key = {RETRY_SET_ASIDE, port_ref_pack(smp_port(request))};
    const struct retry *retry = cow_map_get(sm->discovery->retries, key);

    if (!info || discovery_meets_twin(sm, info)) {
        cow_map_remove(&sm->discovery->retries, key);
    } else if (!retry || retry->due_sweep <= sm->discovery->n_sweeps) {
        retry_later(sm, RETRY_SET_ASIDE, smp_port(request));
        discovery_ask_port(sm, smp_port(request));
    }
}

void retry_set_aside(struct sm *sm)
{
    for_each_entry (entry, sm->subnet->notes) {
        const struct note *note = entry->object;

        if (note->kind == NOTE_SILENT_NODE || note->kind == NOTE_TWIN_GUID ||
            note->kind == NOTE_TOO_FAR)
            smp_probe(sm, note->port, probed, 0);
    }
}
