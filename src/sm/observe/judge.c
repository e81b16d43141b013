/* Turns findings into notes. While the other SM sweeps, ports wait in Init and tables are half
 * written, and nothing says that a sweep is under way. So a finding counts only if it is in every
 * reading for longer than a sweep takes. */
#include "parts.h"
#include "sqlsm/base/log.h"
#include "sqlsm/mgr/observed.h"

#include <inttypes.h>

/* If its trap is lost, OpenSM starts after up to 10 s. Its longest sweep, a cold start, takes
 * about 3.6 ms for each node. */
#define SWEEP_DELAY_US (12 * US_PER_S)
#define SWEEP_PER_NODE_US (4 * US_PER_MS)

static void run(struct sm_job *job)
{
    struct judge *judge = (struct judge *)job;

    findings_search(judge->subnet, &judge->findings);
}

void judge_start(struct sm *sm)
{
    struct judge *judge = &sm->observer->judge;

    tables_list_unread(sm, &judge->findings);
    judge->job.run = run;
    judge->subnet = subnet_snapshot(sm->subnet);
    sm->env.start_job(sm->env.context, &judge->job);
}

static struct cow_key key_of(const struct finding *finding)
{
    return (struct cow_key){port_ref_pack(finding->port) << 8 | finding->kind, finding->witness};
}

/* A note from before a restart stands as long as its fault does. */
static bool has_lasted(struct sm *sm, const struct finding *finding, const struct cow_map *earlier)
{
    struct judge *judge = &sm->observer->judge;
    const struct cow_entry *suspect = cow_map_find(earlier, key_of(finding));
    struct port_ref place =
        finding->kind == NOTE_UNREACHABLE ? (struct port_ref){0} : finding->port;
    int64_t due_us = sm->now_us + SWEEP_DELAY_US + SWEEP_PER_NODE_US * sm->subnet->node_limit;

    if (suspect)
        due_us = (int64_t)suspect->value;
    else if (!sm->observer->n_judgements && subnet_find_note(sm->subnet, finding->kind, place))
        due_us = 0;
    cow_map_put(&judge->suspects, key_of(finding))->value = (uint64_t)due_us;
    if (due_us <= sm->observer->pass_began_us)
        return true;
    judge->due_us = MIN(judge->due_us, due_us);
    return false;
}

static void note(struct sm *sm, const struct cow_map **noted, enum note_kind kind,
                 struct port_ref port, const char *text)
{
    struct cow_entry *entry = cow_map_put(noted, (struct cow_key){kind, port_ref_pack(port)});

    if (entry->value++ == 0 && subnet_note(sm->subnet, kind, port, sm->now_at_ms, "%s", text))
        log_warn("%s: %s: %s", note_kind_name(kind),
                 port.node ? port_label(sm->subnet, port).text : "subnet", text);
}

static void clear_other_notes(struct subnet *subnet, const struct cow_map *noted)
{
    const struct cow_map *notes = cow_retain(subnet->notes);

    for_each_entry (entry, notes) {
        const struct note *old = entry->object;

        if (!observed_note_is_found_by_walk(old->kind) && !cow_map_find(noted, entry->key))
            subnet_clear_note(subnet, old->kind, old->port);
    }
    cow_release(notes);
}

void judge_conclude(struct sm *sm)
{
    struct judge *judge = &sm->observer->judge;
    const struct cow_map *earlier = judge->suspects, *noted = NULL;
    const struct finding *unreachable = NULL;
    uint64_t n_pairs = 0;

    judge->suspects = NULL;
    judge->due_us = NEVER;
    for_each_item (finding, &judge->findings) {
        if (!has_lasted(sm, finding, earlier))
            continue;
        if (finding->kind != NOTE_UNREACHABLE)
            note(sm, &noted, finding->kind, finding->port, finding->text);
        else if (!unreachable || finding->pairs > unreachable->pairs)
            unreachable = finding;
        n_pairs += finding->pairs;
    }
    if (unreachable) {
        char *text = xasprintf("%" PRIu64 " pairs of hosts have no route; for example, %s", n_pairs,
                               unreachable->text);

        note(sm, &noted, NOTE_UNREACHABLE, (struct port_ref){0}, text);
        free(text);
    }
    clear_other_notes(sm->subnet, noted);
    findings_free(&judge->findings);
    cow_release(noted);
    cow_release(earlier);
}
