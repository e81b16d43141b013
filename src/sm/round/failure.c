/* Sets that fail. The node is read again and the round retried, a few times; after that its
 * failures no longer hold anything up, and it is tried at growing intervals. */
#include "../discover/discovery.h"
#include "../discover/retry.h"
#include "../io/journal.h"
#include "parts.h"
#include "sqlsm/base/log.h"
#include "sqlsm/mgr/disable.h"

#include <inttypes.h>

enum { PATIENCE = 4, MAX_DOUBLINGS = 6 };
#define FIRST_RETRY_US (10 * US_PER_S)

static struct cow_key key_of(node_id id)
{
    return (struct cow_key){0, id};
}

static unsigned strikes_of(const struct round *round, node_id id)
{
    const struct cow_entry *entry = cow_map_find(round->failures.strikes, key_of(id));

    return entry ? (unsigned)entry->value : 0;
}

static int64_t retry_delay_us(unsigned strikes)
{
    return FIRST_RETRY_US << MIN(strikes > PATIENCE ? strikes - PATIENCE : 0, MAX_DOUBLINGS);
}

static void complain(struct sm *sm, const struct write *write, uint16_t status)
{
    struct port_ref node = {write->node, 0};
    const char *attribute = write_name(write->kind);

    if (subnet_find_note(sm->subnet, NOTE_REFUSES_SETS, node))
        return;
    if (status)
        subnet_note(sm->subnet, NOTE_REFUSES_SETS, node, sm->now_at_ms,
                    "refuses a Set of %s for port %u with status 0x%04x", attribute, write->port,
                    status);
    else
        subnet_note(sm->subnet, NOTE_REFUSES_SETS, node, sm->now_at_ms,
                    "does not take a Set of %s for port %u; check its M_Key", attribute,
                    write->port);
    log_error("node 0x%016" PRIx64 " (%s) %s; the rest of the subnet goes on without waiting",
              subnet_node(sm->subnet, node.node)->guid,
              node_label(subnet_node(sm->subnet, node.node)).text,
              subnet_find_note(sm->subnet, NOTE_REFUSES_SETS, node)->text);
}

static bool is_on_host_link(const struct subnet *subnet, struct port_ref ref)
{
    const struct node *peer = subnet_node(subnet, subnet_port(subnet, ref)->cable.peer.node);

    return subnet_node(subnet, ref.node)->type != IB_SWITCH || (peer && peer->type != IB_SWITCH);
}

bool round_write_failed(struct sm *sm, const struct write *write, uint16_t status)
{
    struct round *round = sm->round;
    struct port_ref ref = {write->node, write->port};
    bool restarted =
        write->kind == WRITE_PORT_INFO && ib_get(write->data, PI_STATE) == IB_DOWN && !status;

    if (restarted)
        link_count_restart(sm->subnet, ref);
    /* Some switches answer everything else, and ignore a wildcard. */
    if (write->wildcard && (status || strikes_of(round, ref.node) == PATIENCE / 2)) {
        log_info("switch %s refuses wildcard SL2VL Sets: programming it pair by pair",
                 node_label(subnet_node(sm->subnet, ref.node)).text);
        subnet_edit_node(sm->subnet, ref.node)->refuses_sl2vl_wildcard = true;
        return false;
    }
    if (!cow_map_find(round->failures.struck, key_of(ref.node))) {
        cow_map_put(&round->failures.struck, key_of(ref.node));
        cow_map_put(&round->failures.strikes, key_of(ref.node))->value++;
    }
    if (strikes_of(round, ref.node) >= PATIENCE) {
        complain(sm, write, status);
        /* It may be refusing because its link is down, or because it has died since. */
        subnet_edit_port(sm->subnet, ref)->read_in_round = 0;
        return true;
    }
    if (restarted) {
        log_info("link restarted for its MTU or VLs: %s", port_label(sm->subnet, ref).text);
        journal_add_cause(sm, "link restarted for its MTU or VLs: %s",
                          port_label(sm->subnet, ref).text);
    } else {
        log_verbose("%s: a Set failed (status 0x%04x); reading it again",
                    port_label(sm->subnet, ref).text, status);
    }
    discovery_ask_port(sm, ref);
    /* While many hosts boot, one or another fails in every attempt, and routes must not wait. */
    return round->failures.n_attempts >= PATIENCE / 2 && is_on_host_link(sm->subnet, ref);
}

static bool is_stuck_trunk(const struct subnet *subnet, const struct port *port)
{
    return port->cable.live && !port->cable.damped && port_state(port) != IB_ACTIVE &&
           subnet_node(subnet, port->cable.peer.node)->type == IB_SWITCH;
}

bool round_damp_stuck_trunks(struct sm *sm)
{
    bool damped = false;

    for_each_entry (entry, sm->round->failures.struck) {
        const struct node *node = subnet_node(sm->subnet, (node_id)entry->key.low);

        for (unsigned port = 1; node && node->type == IB_SWITCH && port <= node->n_ports; port++) {
            struct port_ref ref = {node->id, (uint8_t)port};
            struct cable cable = subnet_port(sm->subnet, ref)->cable;

            if (!is_stuck_trunk(sm->subnet, subnet_port(sm->subnet, ref)) ||
                disable_note(sm->subnet, ref))
                continue;
            cable.damped = damped = true;
            cable.damped_until_at_ms =
                sm->now_at_ms + retry_delay_us(strikes_of(sm->round, node->id)) / US_PER_MS;
            subnet_set_cable(sm->subnet, ref, cable);
            if (subnet_note(sm->subnet, NOTE_PORT_STUCK, ref, sm->now_at_ms,
                            "it does not become Active, so routes avoid its cable"))
                log_error("%s does not become Active: routes avoid its cable",
                          port_label(sm->subnet, ref).text);
        }
    }
    return damped;
}

static void clear_notes_of_recovered(struct sm *sm)
{
    const struct cow_map *notes = cow_retain(sm->subnet->notes);

    for_each_entry (entry, notes) {
        const struct note *note = entry->object;
        const struct port *port = subnet_port(sm->subnet, note->port);

        if ((note->kind == NOTE_REFUSES_SETS && !strikes_of(sm->round, note->port.node)) ||
            (note->kind == NOTE_PORT_STUCK && (!port->cable.live || port_state(port) == IB_ACTIVE)))
            subnet_clear_note(sm->subnet, note->kind, note->port);
    }
    cow_release(notes);
}

static bool has_excuse(const struct subnet *subnet, struct port_ref ref)
{
    return subnet_find_note(subnet, NOTE_REFUSES_SETS, (struct port_ref){ref.node, 0}) ||
           subnet_find_note(subnet, NOTE_NO_LID, ref) ||
           subnet_find_note(subnet, NOTE_DISABLED, ref);
}

/* Whatever the reason, the subnet is not called up over a link that is not, unless it is named. */
static void note_inactive_ports(struct sm *sm)
{
    for_each_item (id, &sm->round->scope.nodes) {
        const struct node *node = subnet_node(sm->subnet, *id);

        for (unsigned number = 1; node && number <= node->n_ports; number++) {
            const struct port *port = &node->ports[number];
            struct port_ref ref = {*id, (uint8_t)number}, peer = port->cable.peer;

            if (!port->cable.live || !node_port_present(node, number) ||
                port_state(port) == IB_ACTIVE || port->cable.damped ||
                has_excuse(sm->subnet, ref) || has_excuse(sm->subnet, peer) ||
                subnet_find_note(sm->subnet, NOTE_PORT_STUCK, peer))
                continue;
            retry_later(sm, RETRY_PORT, ref);
            if (!subnet_find_note(sm->subnet, NOTE_PORT_STUCK, ref))
                subnet_note(sm->subnet, NOTE_PORT_STUCK, ref, sm->now_at_ms,
                            "its link to %s is not Active yet, and is tried again",
                            port_label(sm->subnet, peer).text);
        }
    }
}

void round_judge_failures(struct sm *sm)
{
    struct round *round = sm->round;
    const struct cow_map *strikes = cow_retain(round->failures.strikes);
    bool retrying = round->failures.retrying;
    int64_t retry_at_us = retrying ? NEVER : round->failures.retry_at_us;

    for_each_entry (entry, strikes) {
        if (cow_map_find(round->failures.struck, entry->key))
            retry_at_us = MIN(retry_at_us, sm->now_us + retry_delay_us((unsigned)entry->value));
        else if (retrying || entry->value < PATIENCE)
            cow_map_remove(&round->failures.strikes, entry->key);
    }
    cow_release(strikes);
    round->failures.retry_at_us = retry_at_us;
    round->failures.retrying = false;
    clear_notes_of_recovered(sm);
    if (!sm->unrouted)
        note_inactive_ports(sm);
}
