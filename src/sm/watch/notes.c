#include "notes.h"

#include "../io/journal.h"
#include "../round/round.h"
#include "sqlsm/base/log.h"

#include <assert.h>
#include <infiniband/umad_sm.h>

#define LIFE_MS (INT64_C(24) * 60 * 60 * 1000)
/* A port that keeps complaining is recorded again no sooner, so that it cannot fill the history. */
enum { RECORD_AGAIN_MS = 10 * 60 * 1000 };

struct notes {
    int64_t expiry_at_ms;              /* None expires sooner. 0 until the stored ones are seen. */
    const struct cow_map *link_faults; /* By note kind and port: yet to be recorded. */
};

struct notes *notes_new(void)
{
    return xcalloc(1, sizeof(struct notes));
}

void notes_free(struct notes *notes)
{
    cow_release(notes->link_faults);
    free(notes);
}

void notes_reset(struct sm *sm)
{
    notes_free(sm->notes);
    sm->notes = notes_new();
}

void notes_take_link_fault(struct sm *sm, enum note_kind kind, struct port_ref ref)
{
    assert(kind >= NOTE_LINK_INTEGRITY && kind <= NOTE_FLOW_CONTROL);
    cow_map_put(&sm->notes->link_faults, (struct cow_key){kind, port_ref_pack(ref)});
}

void notes_add(struct sm *sm, enum note_kind kind, struct port_ref ref, const char *text)
{
    subnet_clear_note(sm->subnet, kind, ref);
    subnet_note(sm->subnet, kind, ref, sm->now_at_ms, "%s", text);
    sm->notes->expiry_at_ms = MIN(sm->notes->expiry_at_ms, sm->now_at_ms + LIFE_MS);
}

static void record_link_fault(struct sm *sm, enum note_kind kind, struct port_ref ref)
{
    static const char *const faults[] = {"too many link errors", "buffer overruns",
                                         "no flow-control updates"};
    const struct note *old = subnet_find_note(sm->subnet, kind, ref);
    const struct port *port = subnet_port(sm->subnet, ref);
    unsigned index = kind - NOTE_LINK_INTEGRITY;

    if (!port || (old && sm->now_at_ms - old->noted_at_ms < RECORD_AGAIN_MS))
        return;
    char *text = xasprintf(
        "reports %s (trap %u); check its cable%s%s", faults[index],
        UMAD_SM_LINK_INTEGRITY_THRESHOLD_TRAP + index, port->cable.peer.node ? " to " : "",
        port->cable.peer.node ? port_label(sm->subnet, port->cable.peer).text : "");

    notes_add(sm, kind, ref, text);
    log_warn("%s %s", port_label(sm->subnet, ref).text, text);
    free(text);
}

static void record_link_faults(struct sm *sm)
{
    journal_aside_begin(sm);
    for_each_entry (entry, sm->notes->link_faults)
        record_link_fault(sm, (enum note_kind)entry->key.high, port_ref_unpack(entry->key.low));
    journal_aside_end(sm, "ports report faults of their links");
    journal_sync(sm, NULL);
    cow_replace(&sm->notes->link_faults, NULL);
}

static bool lasts_a_day(enum note_kind kind)
{
    return kind == NOTE_DRIFT || (kind >= NOTE_LINK_INTEGRITY && kind <= NOTE_FLOW_CONTROL);
}

static void expire(struct sm *sm)
{
    ARRAY(struct cow_key) expired = {0};

    sm->notes->expiry_at_ms = NEVER;
    for_each_entry (entry, sm->subnet->notes) {
        const struct note *note = entry->object;
        int64_t expiry_at_ms = lasts_a_day(note->kind) ? note->noted_at_ms + LIFE_MS : NEVER;

        if (expiry_at_ms <= sm->now_at_ms)
            array_push(&expired, entry->key);
        else
            sm->notes->expiry_at_ms = MIN(sm->notes->expiry_at_ms, expiry_at_ms);
    }
    if (expired.n) {
        journal_aside_begin(sm);
        for_each_item (key, &expired)
            cow_map_remove(&sm->subnet->notes, *key);
        journal_aside_end(sm, "day-old notices expired");
        journal_sync(sm, NULL);
    }
    array_free(&expired);
}

int64_t notes_step(struct sm *sm)
{
    const struct notes *notes = sm->notes;

    if (!sm->may_write || !round_quiet(sm))
        return NEVER;
    if (notes->link_faults)
        record_link_faults(sm);
    if (notes->expiry_at_ms <= sm->now_at_ms)
        expire(sm);
    if (notes->expiry_at_ms == NEVER)
        return NEVER;
    return sm->now_us + (notes->expiry_at_ms - sm->now_at_ms) * US_PER_MS;
}
