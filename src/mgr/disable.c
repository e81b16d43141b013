#include "sqlsm/mgr/disable.h"

#include "sqlsm/base/log.h"
#include "sqlsm/mgr/link.h"
#include "sqlsm/subnet/reach.h"

/* Added to the hops to a cable's end, so that the lowest sum is the best end to disable. */
enum { STAYS_REACHABLE = 0, REACHABLE_NOW = 100, OUT_OF_REACH = 200, NO_SWITCH = 300 };

struct decision {
    struct subnet *subnet;
    struct port_ref self;
    int64_t now_at_ms;
    struct reach_step *now, *afterwards;
    const struct cow_map *kept; /* The keys of the notes that the edits still call for. */
};

static bool is_disabled(const struct port *port)
{
    return port->has_info && ib_get(port->info, PI_PHYSICAL_STATE) == IB_PHYSICAL_DISABLED;
}

static bool is_on_switch(const struct subnet *subnet, struct port_ref end)
{
    return subnet_port(subnet, end) && subnet_node(subnet, end.node)->type == IB_SWITCH;
}

static bool is_reachable(const struct subnet *subnet, struct port_ref end)
{
    return node_port_present(subnet_node(subnet, end.node), end.port);
}

/* Node 0 unless the edit disables a port that is known. */
static struct port_ref target_of(const struct subnet *subnet, const struct hardware_edit *edit)
{
    struct port_ref named = {subnet_find_node(subnet, edit->node_guid), edit->port};

    return edit->kind == EDIT_DISABLE && edit->port && subnet_port(subnet, named)
               ? named
               : (struct port_ref){0};
}

struct subnet *disable_cut_cables(const struct subnet *subnet)
{
    struct subnet *cut = subnet_fork(subnet);

    for_each_entry (entry, subnet->edits.hardware) {
        struct port_ref named = target_of(subnet, entry->object);

        if (!named.node || !subnet_port(cut, named)->cable.live)
            continue;
        struct cable cable = subnet_port(cut, named)->cable;

        cable.live = false;
        subnet_set_cable(cut, named, cable);
    }
    return cut;
}

static const struct note *note_at_either_end(const struct subnet *subnet, enum note_kind kind,
                                             struct port_ref end)
{
    const struct note *note = subnet_find_note(subnet, kind, end);
    const struct port *port = subnet_port(subnet, end);

    return note || !port ? note : subnet_find_note(subnet, kind, port->cable.peer);
}

const struct note *disable_note(const struct subnet *subnet, struct port_ref end)
{
    return note_at_either_end(subnet, NOTE_DISABLED, end);
}

/* The next command may come before the discovery has seen the fall. */
bool disable_was_ours(const struct subnet *subnet, struct port_ref end)
{
    return disable_note(subnet, end) || note_at_either_end(subnet, NOTE_ENABLING, end);
}

static unsigned distance(const struct decision *it, struct port_ref end)
{
    if (!is_on_switch(it->subnet, end))
        return NO_SWITCH;
    if (it->afterwards[end.node].reached)
        return STAYS_REACHABLE + it->afterwards[end.node].hops;
    return it->now[end.node].reached ? REACHABLE_NOW + it->now[end.node].hops : OUT_OF_REACH;
}

/* The nearer end, since the way to it is the less likely to fail later. A choice stands unless
 * only the other end stays reachable. */
static struct port_ref choose_end(const struct decision *it, struct port_ref named)
{
    struct port_ref peer = subnet_port(it->subnet, named)->cable.peer;
    struct port_ref best = distance(it, peer) < distance(it, named) ? peer : named;
    const struct note *standing = disable_note(it->subnet, named);

    if (standing &&
        (distance(it, standing->port) < REACHABLE_NOW || distance(it, best) >= REACHABLE_NOW))
        return standing->port;
    return is_on_switch(it->subnet, best) ? best : (struct port_ref){0};
}

/* Nobody could enable our own link again. So if it has come back, as by a reboot of the switch,
 * that may be the operator's only way in. */
static bool is_own_link_come_back(const struct decision *it, struct port_ref named)
{
    const struct port *own = subnet_port(it->subnet, it->self);

    return it->self.port &&
           (port_ref_equal(named, it->self) || port_ref_equal(named, own->cable.peer)) &&
           (port_state(own) != IB_ACTIVE ||
            subnet_find_note(it->subnet, NOTE_DISABLE_UNMET, named));
}

static struct cow_key key_of(enum note_kind kind, struct port_ref ref)
{
    return (struct cow_key){kind, port_ref_pack(ref)};
}

static void give_up(struct decision *it, struct port_ref named, const char *why)
{
    cow_map_put(&it->kept, key_of(NOTE_DISABLE_UNMET, named));
    if (subnet_note(it->subnet, NOTE_DISABLE_UNMET, named, it->now_at_ms, "%s", why))
        log_warn("%s is to be disabled, but %s", port_label(it->subnet, named).text, why);
}

static void follow_edit(struct decision *it, struct port_ref named, const struct blob *reason)
{
    struct port_ref end = choose_end(it, named);

    if (!end.node) {
        give_up(it, named, "no cable to a switch is known there");
    } else if (is_own_link_come_back(it, named)) {
        give_up(it, named, "it is the master's own link, which has come back and is left up");
    } else if (!cow_map_find(it->kept, key_of(NOTE_DISABLED, end))) {
        cow_map_put(&it->kept, key_of(NOTE_DISABLED, end));
        subnet_clear_note(it->subnet, NOTE_ENABLING, end);
        if (subnet_note(it->subnet, NOTE_DISABLED, end, it->now_at_ms, "disabled by command%s%s",
                        reason->size ? ": " : "", (const char *)reason->bytes))
            log_info("%s is kept disabled", port_label(it->subnet, end).text);
    }
}

/* Disabling a port that has no link raises no trap, so what is stored may be out of date. */
static void owe_enabling(struct subnet *subnet, struct port_ref end, int64_t now_at_ms)
{
    subnet_note(subnet, NOTE_ENABLING, end, now_at_ms,
                "to be enabled, as soon as its switch answers");
    subnet_edit_port(subnet, end)->info_dirty = true;
}

void disable_ask_enabling(struct subnet *subnet, struct port_ref named, int64_t now_at_ms)
{
    struct port_ref ends[] = {named, subnet_port(subnet, named)->cable.peer};

    for (size_t i = 0; i < COUNT_OF(ends); i++)
        if (is_on_switch(subnet, ends[i]) &&
            (is_reachable(subnet, ends[i]) || is_disabled(subnet_port(subnet, ends[i]))))
            owe_enabling(subnet, ends[i], now_at_ms);
}

void disable_outlast_cable(struct subnet *subnet, struct port_ref end)
{
    const struct note *note = disable_note(subnet, end);
    struct port_ref far = note ? subnet_port(subnet, note->port)->cable.peer : (struct port_ref){0};
    const struct hardware_edit *old =
        far.node ? edits_hardware(&subnet->edits, EDIT_DISABLE, subnet_node(subnet, far.node)->guid,
                                  far.port)
                 : NULL;

    if (!old)
        return;
    struct hardware_edit *row = cow_clone(old);

    cow_map_remove(&subnet->edits.hardware,
                   hardware_edit_key(row->kind, row->node_guid, row->port));
    row->node_guid = subnet_node(subnet, note->port.node)->guid;
    row->port = note->port.port;
    cow_replace(&cow_map_put(&subnet->edits.hardware,
                             hardware_edit_key(row->kind, row->node_guid, row->port))
                     ->object,
                row);
    log_info("%s stays disabled, until `smctl enable` names it",
             port_label(subnet, note->port).text);
}

static void end_notes(const struct decision *it)
{
    struct subnet *subnet = it->subnet;
    const struct cow_map *notes = cow_retain(subnet->notes);

    for_each_entry (entry, notes) {
        const struct note *note = entry->object;
        const struct port *port = subnet_port(subnet, note->port);
        bool unwanted = (note->kind == NOTE_DISABLED || note->kind == NOTE_DISABLE_UNMET) &&
                        !cow_map_find(it->kept, key_of(note->kind, note->port));

        if (unwanted && note->kind == NOTE_DISABLED)
            owe_enabling(subnet, note->port, it->now_at_ms);
        if (unwanted || (note->kind == NOTE_ENABLING && is_reachable(subnet, note->port) &&
                         !port->info_dirty && !is_disabled(port)))
            subnet_clear_note(subnet, note->kind, note->port);
    }
    cow_release(notes);
}

static void find_ways(struct decision *it)
{
    struct subnet *cut = disable_cut_cables(it->subnet);

    it->now = subnet_reach(it->subnet, it->self);
    it->afterwards = subnet_reach(cut, it->self);
    cow_release(cut);
}

void disable_decide(struct subnet *subnet, struct port_ref self, int64_t now_at_ms)
{
    struct decision it = {.subnet = subnet, .self = self, .now_at_ms = now_at_ms};

    for_each_entry (entry, subnet->edits.hardware) {
        const struct hardware_edit *edit = entry->object;
        struct port_ref named = target_of(subnet, edit);

        if (named.node && !it.now)
            find_ways(&it);
        if (named.node)
            follow_edit(&it, named, edit->reason);
    }
    end_notes(&it);
    cow_release(it.kept);
    free(it.now);
    free(it.afterwards);
}

bool disable_needs_set(const struct subnet *subnet, const struct note *note)
{
    return (note->kind == NOTE_DISABLED || note->kind == NOTE_ENABLING) &&
           is_reachable(subnet, note->port) &&
           is_disabled(subnet_port(subnet, note->port)) != (note->kind == NOTE_DISABLED);
}

const char *disable_unconfirmed(const struct subnet *subnet, struct port_ref named)
{
    const struct note *note = subnet_find_note(subnet, NOTE_DISABLE_UNMET, named);

    if (note || !subnet_port(subnet, named))
        return note ? note->text : NULL;
    note = disable_note(subnet, named);
    if (!note)
        note = note_at_either_end(subnet, NOTE_ENABLING, named);
    if (note && !is_reachable(subnet, note->port))
        return "its switch cannot be reached; it is done when that is back";
    return note && disable_needs_set(subnet, note) ? "the switch has not carried out the Set"
                                                   : NULL;
}

/* An end that takes another's place is disabled before that is enabled. Live cables are cut last,
 * the farthest first, since Sets travel over the nearer ones. */
static unsigned turn_of(const struct subnet *subnet, const struct reach_step *steps,
                        const struct note *note)
{
    if (note->kind == NOTE_ENABLING)
        return 1;
    if (port_state(subnet_port(subnet, note->port)) <= IB_DOWN)
        return 0;
    const struct reach_step *far = &steps[subnet_port(subnet, note->port)->cable.peer.node];
    /* A cable that leads outward goes before one at the same switch that leads back. */
    bool leads_back = far->reached && far->hops < steps[note->port.node].hops;

    return 2 + 2 * (IB_MAX_HOPS - steps[note->port.node].hops) + leads_back;
}

struct turn {
    unsigned number;
    const struct note *note;
};

static int by_turn(const void *left, const void *right)
{
    const struct turn *a = left, *b = right;
    uint64_t first = port_ref_pack(a->note->port), second = port_ref_pack(b->note->port);

    return a->number != b->number ? (int)a->number - (int)b->number
                                  : (first > second) - (first < second);
}

void disable_plan(const struct subnet *subnet, const struct subnet *durable, struct port_ref self,
                  struct outbox *out)
{
    ARRAY(struct turn) turns = {0};
    struct reach_step *steps = NULL;
    uint8_t set[IB_SMP_DATA_SIZE];

    for_each_entry (entry, subnet->notes) {
        const struct note *note = entry->object;

        if (!disable_needs_set(subnet, note) ||
            (durable && !subnet_find_note(durable, note->kind, note->port)))
            continue;
        steps = steps ? steps : subnet_reach(subnet, self);
        array_push(&turns, (struct turn){turn_of(subnet, steps, note), note});
    }
    if (turns.n)
        qsort(turns.items, turns.n, sizeof(*turns.items), by_turn);
    for (size_t i = 0; i < turns.n; i++) {
        const struct note *note = turns.items[i].note;

        if (i && turns.items[i].number != turns.items[i - 1].number)
            outbox_next_wave(out);
        link_plan_physical_state(
            subnet_port(subnet, note->port),
            note->kind == NOTE_DISABLED ? IB_PHYSICAL_DISABLED : IB_PHYSICAL_POLLING, set);
        outbox_add(out, note->port, WRITE_PORT_INFO, 0, set);
    }
    array_free(&turns);
    free(steps);
}

bool disable_confirm(struct subnet *subnet, const struct write *write, const uint8_t *reply)
{
    struct port_ref ref = {write->node, write->port};
    bool disabling = ib_get(write->data, PI_PHYSICAL_STATE) == IB_PHYSICAL_DISABLED;

    if (port_state(subnet_port(subnet, ref)) > IB_DOWN || ib_get(reply, PI_STATE) > IB_DOWN ||
        disabling != (ib_get(reply, PI_PHYSICAL_STATE) == IB_PHYSICAL_DISABLED))
        return false;
    link_read_port(subnet, ref, reply);
    if (!disabling)
        subnet_clear_note(subnet, NOTE_ENABLING, ref);
    return true;
}
