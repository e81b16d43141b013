/* Probes: where each cable leads, and what to do when two answers cannot both be true. A moved
 * cable and a twin GUID look alike at first, so the older claim is checked before either is
 * believed. */
#include "sqlsm/mgr/cable.h"
#include "../serve/serve.h"
#include "parts.h"
#include "sqlsm/base/log.h"
#include "sqlsm/mgr/disable.h"
#include "sqlsm/mgr/link.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

static const enum note_kind reasons_to_set_aside[] = {NOTE_TWIN_GUID, NOTE_SILENT_NODE,
                                                      NOTE_TOO_FAR};

bool discovery_note_sets_aside(const struct note *note)
{
    for (size_t i = 0; i < COUNT_OF(reasons_to_set_aside); i++)
        if (note->kind == reasons_to_set_aside[i])
            return true;
    return false;
}

bool discovery_is_set_aside(const struct subnet *subnet, struct port_ref exit)
{
    for (size_t i = 0; i < COUNT_OF(reasons_to_set_aside); i++)
        if (subnet_find_note(subnet, reasons_to_set_aside[i], exit))
            return true;
    return false;
}

void discovery_take_back(struct sm *sm, struct port_ref exit)
{
    for (size_t i = 0; i < COUNT_OF(reasons_to_set_aside); i++)
        subnet_clear_note(sm->subnet, reasons_to_set_aside[i], exit);
}

void discovery_remove_node(struct sm *sm, node_id id)
{
    const struct node *node = subnet_node(sm->subnet, id);

    for_each_port (port, node)
        if (node->ports[port].lid)
            serve_port_gone(sm, (struct port_ref){id, (uint8_t)port});
    subnet_remove_node(sm->subnet, id);
}

static bool is_switch(const struct sm *sm, struct port_ref ref)
{
    return subnet_node(sm->subnet, ref.node)->type == IB_SWITCH;
}

/* The same cable as the discovery found it, or NULL if it is new. */
static const struct cable *cable_before(const struct sm *sm, struct port_ref end)
{
    const struct port *old = subnet_port(sm->discovery->before, end);
    struct port_ref peer = subnet_port(sm->subnet, end)->cable.peer;

    return old && port_ref_equal(old->cable.peer, peer) ? &old->cable : NULL;
}

static bool loss_is_news(const struct sm *sm, struct port_ref end)
{
    const struct cable *old = cable_before(sm, end);

    return old && old->live && old->losses == subnet_port(sm->subnet, end)->cable.losses &&
           !link_was_restarted(sm->discovery->before, sm->config, end) &&
           !disable_was_ours(sm->subnet, end);
}

static void count_loss(struct sm *sm, struct port_ref end)
{
    if (sm->observes)
        cable_seen_lost(sm->subnet, end, sm->now_at_ms);
    else
        cable_lost(sm->subnet, end, sm->now_at_ms);
}

static void disconnect(struct sm *sm, struct port_ref end, bool is_loss)
{
    struct cable cable = subnet_port(sm->subnet, end)->cable;

    cable.live = false;
    if (is_loss && loss_is_news(sm, end))
        count_loss(sm, end);
    else if (cable_before(sm, end))
        subnet_set_cable(sm->subnet, end, cable);
    else
        subnet_forget_cable(sm->subnet, end);
    paths_cable_lost(sm, end, cable.peer);
}

/* The other end of a link that has changed has changed too, whether or not its trap arrives. */
static void look_at_far_end(struct sm *sm, struct port_ref far)
{
    if (is_switch(sm, far) && !(discovery_visit(sm, far.node)->begun & VISIT_PORTS))
        discovery_want_warily(sm, far.node);
    else if (paths_can_exit(sm, far) && port_state(subnet_port(sm->subnet, far)) > IB_DOWN)
        array_push(&sm->discovery->disputed, far);
}

void discovery_lose_cable(struct sm *sm, struct port_ref end)
{
    struct cable cable = subnet_port(sm->subnet, end)->cable;

    if (!cable.live)
        return;
    disconnect(sm, end, true);
    look_at_far_end(sm, cable.peer);
    if (is_switch(sm, cable.peer))
        port_set_put(&discovery_visit(sm, cable.peer.node)->probed, cable.peer.port, false);
}

/* It stays live until the probe says otherwise, which keeps the routes that cross it. */
void discovery_cable_bounced(struct sm *sm, struct port_ref end)
{
    struct cable cable = subnet_port(sm->subnet, end)->cable;

    if (!cable.live)
        return;
    if (loss_is_news(sm, end)) {
        count_loss(sm, end);
        subnet_connect(sm->subnet, end, cable.peer);
    }
    look_at_far_end(sm, cable.peer);
}

static void set_aside(struct sm *sm, struct port_ref exit, enum note_kind kind, const char *what)
{
    const struct note *old = subnet_find_note(sm->discovery->before, kind, exit);
    struct dr_path path = {0};

    paths_through(sm, exit, &path);
    if (subnet_port(sm->subnet, exit)->cable.live)
        disconnect(sm, exit, true);
    if (old)
        subnet_note(sm->subnet, kind, exit, old->noted_at_ms, "%s", old->text);
    else if (!subnet_find_note(sm->subnet, kind, exit))
        subnet_note(sm->subnet, kind, exit, sm->now_at_ms, "the node at directed route %s %s",
                    path_label(&path).text, what);
}

void discovery_set_aside_silent(struct sm *sm, struct port_ref exit)
{
    set_aside(sm, exit, NOTE_SILENT_NODE, "does not answer; check it and its M_Key");
}

static void set_aside_twin(struct sm *sm, struct port_ref exit, struct port_ref original,
                           uint64_t guid)
{
    struct dr_path path = {0};

    paths_to(sm, original, &path);
    char *what = xasprintf("has GUID 0x%016" PRIx64 ", a duplicate of the one at %s; give one of "
                           "these twins another GUID",
                           guid, path_label(&path).text);

    set_aside(sm, exit, NOTE_TWIN_GUID, what);
    free(what);
}

/* Its cables may belong to either twin. Keep the one that we reach it by, and probe the rest from
 * the inside. */
static void untangle(struct sm *sm, node_id id)
{
    struct visit *visit = discovery_visit(sm, id);
    struct port_ref entry = paths_last_exit(sm, (struct port_ref){id, 0});

    visit->untangled = true;
    visit->probed = (struct port_set){0};
    for (unsigned port = 1; port <= subnet_node(sm->subnet, id)->n_ports; port++) {
        struct port_ref ref = {id, (uint8_t)port};
        struct cable cable = subnet_port(sm->subnet, ref)->cable;

        if (!cable.live || port_ref_equal(cable.peer, entry))
            continue;
        disconnect(sm, ref, false);
        if (is_switch(sm, cable.peer))
            array_push(&sm->discovery->disputed, cable.peer);
    }
    discovery_want(sm, id, VISIT_PORTS | VISIT_PROBE_ALL);
}

static void dispute(struct sm *sm, struct port_ref exit, struct port_ref far)
{
    const struct node *node = subnet_node(sm->subnet, far.node);
    bool first = discovery_count(sm, TALLY_DISPUTES, exit) == 1;

    if (first) {
        discovery_want_port(sm, far);
        if (node->ports[far.port].cable.live)
            discovery_want_port(sm, node->ports[far.port].cable.peer);
    } else if (node->type == IB_SWITCH && !discovery_visit(sm, far.node)->untangled) {
        untangle(sm, far.node);
    } else {
        set_aside_twin(sm, exit, far, node->guid);
        return;
    }
    array_push(&sm->discovery->disputed, exit);
}

static bool is_in_use(struct sm *sm, struct port_ref ref)
{
    return paths_can_exit(sm, ref) || paths_last_exit(sm, ref).node;
}

/* Whether what we know of the far port rules out a new cable to it. */
static bool is_taken(struct sm *sm, struct port_ref far)
{
    const struct port *port = subnet_port(sm->subnet, far);

    if (!is_in_use(sm, far))
        return false;
    return port->cable.live ||
           (is_switch(sm, far) && port->has_info && port_state(port) <= IB_DOWN);
}

bool discovery_meets_twin(struct sm *sm, const uint8_t *node_info)
{
    struct port_ref far = {subnet_find_node(sm->subnet, ib_get(node_info, NI_NODE_GUID)),
                           (uint8_t)ib_get(node_info, NI_LOCAL_PORT)};

    return subnet_port(sm->subnet, far) && is_taken(sm, far);
}

static bool makes_sense(const uint8_t *info)
{
    uint64_t type = ib_get(info, NI_TYPE), n_ports = ib_get(info, NI_N_PORTS);
    uint64_t entry = ib_get(info, NI_LOCAL_PORT);

    return type >= IB_CA && type <= IB_ROUTER && n_ports <= IB_MAX_PORTS && entry >= 1 &&
           entry <= n_ports && ib_get(info, NI_NODE_GUID) && ib_get(info, NI_PORT_GUID);
}

/* A port in use that has one of these GUIDs but cannot be this port; node 0 if there is none.
 * One that is away gives the GUID up. */
static struct port_ref find_namesake(struct sm *sm, const uint8_t *info, struct port_ref end_port)
{
    const struct node *node = subnet_node(sm->subnet, end_port.node);
    uint64_t port_guid = ib_get(info, NI_PORT_GUID);

    if (node &&
        (node->type != ib_get(info, NI_TYPE) || node->n_ports != ib_get(info, NI_N_PORTS))) {
        for_each_port (port, node)
            if (is_in_use(sm, (struct port_ref){node->id, (uint8_t)port}))
                return (struct port_ref){node->id, (uint8_t)port};
        discovery_remove_node(sm, node->id);
    }
    struct port_ref holder = subnet_find_port(sm->subnet, port_guid);

    if (!holder.node || port_ref_equal(holder, end_port) ||
        subnet_port(sm->subnet, holder)->guid != port_guid)
        return (struct port_ref){0};
    if (is_in_use(sm, holder))
        return holder;
    serve_port_gone(sm, holder);
    subnet_set_lid(sm->subnet, holder, 0, 0);
    subnet_set_port_guid(sm->subnet, holder, 0);
    return (struct port_ref){0};
}

/* New firmware keeps a node's GUID, but may change the rest of its NodeInfo. */
void discovery_take_node_info(struct sm *sm, node_id id, const uint8_t *info)
{
    static const ib_field fields[] = {NI_SYSTEM_GUID, NI_PARTITION_CAP, NI_DEVICE_ID, NI_REVISION};

    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        if (ib_get(subnet_node(sm->subnet, id)->info, fields[i]) == ib_get(info, fields[i]))
            continue;
        struct node *node = subnet_edit_node(sm->subnet, id);

        ib_put(node->info, fields[i], ib_get(info, fields[i]));
        for_each_port (port, node)
            if (fields[i] == NI_PARTITION_CAP && node_is_end_port(node, port))
                cow_replace(&node->ports[port].tables[TABLE_PKEY], NULL);
    }
}

static void meet_end_port(struct sm *sm, struct port_ref ref, const uint8_t *info)
{
    const struct port *port = subnet_port(sm->subnet, ref);
    uint64_t guid = ib_get(info, NI_PORT_GUID);

    discovery_take_node_info(sm, ref.node, info);
    if (port->guid == guid) {
        if (port->away_since_at_ms)
            discovery_mark_table_dirty(sm, ref, TABLE_PKEY);
        return;
    }
    discovery_port_restarted(sm, ref);
    subnet_set_port_guid(sm->subnet, ref, guid);
    subnet_edit_port(sm->subnet, ref)->reregister = true;
}

static void lay_cable(struct sm *sm, struct port_ref exit, struct port_ref far, const uint8_t *info)
{
    bool is_new = !subnet_port(sm->subnet, exit)->cable.live, was_in_use = is_in_use(sm, far);
    bool was_present = subnet_node(sm->subnet, far.node)->present;

    if (is_new) {
        discovery_lose_cable(sm, far);
        subnet_connect(sm->subnet, exit, far);
        paths_cable_found(sm, exit, far);
        discovery_take_back(sm, exit);
        discovery_take_back(sm, far);
    }
    port_set_put(&discovery_visit(sm, exit.node)->probed, exit.port, true);
    if (port_ref_equal(far, sm->self))
        return;
    meet_end_port(sm, (struct port_ref){far.node, is_switch(sm, far) ? 0 : far.port}, info);
    if (!is_switch(sm, far)) {
        /* A host that is named while it boots has no SM to send the trap to. */
        bool restarted = port_state(subnet_port(sm->subnet, exit)) == IB_INIT &&
                         port_state(subnet_port(sm->subnet, far)) > IB_INIT;

        /* The retry of the Set that armed it may have come after a reboot, and hidden that. */
        if (restarted && port_state(subnet_port(sm->subnet, far)) == IB_ARMED)
            discovery_port_restarted(sm, far);
        discovery_read_port(sm, far, READ_AFTER_CHANGE);
        if (is_new || restarted || sm->discovery->read_everything)
            discovery_read_description(sm, far);
        return;
    }
    struct visit *visit = discovery_visit(sm, far.node);

    port_set_put(&visit->probed, far.port, true);
    if (!is_new || (was_in_use && (visit->begun & VISIT_PORTS)))
        return;
    discovery_want(sm, far.node, VISIT_PORTS | (was_present ? 0 : VISIT_SAMPLE));
    if (!was_present)
        discovery_read_description(sm, far);
    if (!was_in_use && visit->pass != sm->discovery->pass)
        discovery_start_visit(sm, far.node, true);
}

static void lose_moved_cable(struct sm *sm, struct port_ref exit)
{
    if (sm->discovery->has_read_tables) /* Some may have been another node's. */
        discovery_ask_all(sm, DISCOVERY_TABLES);
    /* No row says whether the last master had seen its cables in place since its last Sets. */
    if ((paths_carried_sets(sm) || sm->discovery->is_first) && cable_before(sm, exit) &&
        !sm->discovery->read_everything) {
        log_warn("the cable at %s was moved without a trap, so Sets may have gone astray: "
                 "reading the whole subnet",
                 port_label(sm->subnet, exit).text);
        discovery_read_everything(sm);
    }
    discovery_lose_cable(sm, exit);
}

static void take_probe(struct sm *sm, struct port_ref exit, const uint8_t *info)
{
    uint64_t guid = ib_get(info, NI_NODE_GUID);
    struct port_ref far = {subnet_find_node(sm->subnet, guid), ib_get(info, NI_LOCAL_PORT)};
    bool to_switch = ib_get(info, NI_TYPE) == IB_SWITCH;
    struct cable cable = subnet_port(sm->subnet, exit)->cable;
    bool known = cable.live && port_ref_equal(cable.peer, far);

    if (cable.live && !known)
        lose_moved_cable(sm, exit);
    struct port_ref namesake =
        find_namesake(sm, info, (struct port_ref){far.node, to_switch ? 0 : far.port});

    if (namesake.node || port_ref_equal(far, exit)) {
        set_aside_twin(sm, exit, namesake.node ? namesake : exit, guid);
        return;
    }
    if (!subnet_node(sm->subnet, far.node))
        far.node = subnet_add_node(sm->subnet, 0, info)->id;
    const struct visit *visit = to_switch ? discovery_visit(sm, far.node) : NULL;

    if (visit && visit->mute)
        discovery_set_aside_silent(sm, exit);
    else if (known || !(is_taken(sm, far) ||
                        (visit && visit->untangled && exit.node != far.node && is_in_use(sm, far))))
        lay_cable(sm, exit, far, info);
    else if (!subnet_find_note(sm->subnet, NOTE_TWIN_GUID, exit))
        dispute(sm, exit, far);
}

/* The first silence may be the route's fault, so that is checked before the node is blamed. */
static void probe_failed(struct sm *sm, struct port_ref exit, int error)
{
    struct dr_path path;

    if (!paths_can_exit(sm, exit) || (discovery_count(sm, TALLY_SILENCES, exit) == 1 &&
                                      !discovery_is_set_aside(sm->subnet, exit))) {
        discovery_want_port(sm, exit);
    } else if (error == -EHOSTUNREACH && !paths_through(sm, exit, &path)) {
        set_aside(sm, exit, NOTE_TOO_FAR, "is more than 63 hops away, beyond any directed route");
    } else {
        discovery_set_aside_silent(sm, exit);
    }
}

static void probed(void *context, const struct mad_request *request,
                   const struct mad_result *result)
{
    struct sm *sm = context;
    const uint8_t *info = smp_answer(sm, request, result);
    struct port_ref exit = smp_port(request);

    sm->discovery->n_reads--;
    if (!subnet_port(sm->subnet, exit) || discovery_has_probed(sm, exit))
        return;
    if (!info || !makes_sense(info) || !paths_can_exit(sm, exit))
        probe_failed(sm, exit, result->error);
    else
        take_probe(sm, exit, info);
}

void discovery_probe(struct sm *sm, struct port_ref exit)
{
    /* Each probe may be an M_Key violation, so the observer chooses when to try again. */
    if (sm->observes && subnet_find_note(sm->subnet, NOTE_SILENT_NODE, exit))
        return;
    if (!subnet_port(sm->subnet, exit)->cable.live)
        port_set_put(&discovery_visit(sm, exit.node)->probed, exit.port, false);
    if (discovery_has_probed(sm, exit))
        return;
    sm->discovery->n_reads++;
    smp_probe(sm, exit, probed, 0);
}
