#include "retry.h"

#include "parts.h"

/* A node that answers a probe and then nothing else would cost a slow survey at every sweep. */
enum { MOST_DOUBLINGS = 5 };

struct retry {
    struct cow cow;
    unsigned n_failures;
    uint64_t due_sweep;
};

void retry_later(struct sm *sm, enum retry_kind kind, struct port_ref ref)
{
    struct survey *survey = sm->survey;
    struct cow_entry *entry =
        cow_map_put(&survey->retries, (struct cow_key){kind, port_ref_pack(ref)});

    if (!entry->object)
        entry->object = cow_new(sizeof(struct retry), NULL);
    struct retry *retry = cow_edit(&entry->object);

    if (retry->due_sweep <= survey->n_sweeps)
        retry->due_sweep = survey->n_sweeps + (1u << MIN(retry->n_failures++, MOST_DOUBLINGS));
}

void retry_soon(struct sm *sm)
{
    const struct cow_map *retries = cow_retain(sm->survey->retries);

    cow_replace(&sm->survey->retries, NULL);
    for_each_entry (entry, retries)
        if (entry->key.high != RETRY_SET_ASIDE)
            retry_later(sm, (enum retry_kind)entry->key.high, port_ref_unpack(entry->key.low));
    cow_release(retries);
}

/* What was tried at the last sweep, and has not failed since, has worked. */
void retry_at_sweep(struct sm *sm)
{
    struct survey *survey = sm->survey;
    const struct cow_map *retries = cow_retain(survey->retries);

    survey->n_sweeps++;
    for_each_entry (entry, retries) {
        uint64_t due_sweep = ((const struct retry *)entry->object)->due_sweep;
        struct port_ref ref = port_ref_unpack(entry->key.low);
        const struct node *node = subnet_node(sm->subnet, ref.node);

        if (!node || !node->present ||
            (entry->key.high == RETRY_SET_ASIDE ? !survey_is_set_aside(sm->subnet, ref)
                                                : due_sweep < survey->n_sweeps))
            cow_map_remove(&survey->retries, entry->key);
        else if (due_sweep == survey->n_sweeps && entry->key.high == RETRY_PORT)
            survey_ask_port(sm, ref);
        else if (due_sweep == survey->n_sweeps && entry->key.high == RETRY_DESCRIPTION)
            survey_ask_description(sm, ref);
    }
    cow_release(retries);
}

static void probed(void *context, const struct mad_request *request,
                   const struct mad_result *result)
{
    struct sm *sm = context;
    const uint8_t *info = smp_answer(sm, request, result);
    struct cow_key key = {RETRY_SET_ASIDE, port_ref_pack(smp_port(request))};
    const struct retry *retry = cow_map_get(sm->survey->retries, key);

    if (!info || survey_meets_twin(sm, info)) {
        cow_map_remove(&sm->survey->retries, key);
    } else if (!retry || retry->due_sweep <= sm->survey->n_sweeps) {
        retry_later(sm, RETRY_SET_ASIDE, smp_port(request));
        survey_ask_port(sm, smp_port(request));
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
