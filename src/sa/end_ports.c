/* A view's end ports in one array by LID, and a hash table from their GUIDs. Both fit in a cache,
 * which the subnet's own ports do not. */
#include "view.h"

#include <string.h>

enum { LID_STEP = 1024 };

struct end_ports {
    struct cow cow;
    const struct blob *lids_by_guid; /* Open addressing. NULL while it is out of date. */
    unsigned n_lids;
    struct end_port by_lid[]; /* With `lid` 0 where there is none. */
};

static void end_ports_children(const void *object, void (*visit)(const void *))
{
    visit(((const struct end_ports *)object)->lids_by_guid);
}

static struct end_ports *edit(const struct end_ports **slot, unsigned n_lids)
{
    if (!*slot)
        *slot = cow_new(sizeof(**slot), end_ports_children);
    struct end_ports *ports = cow_edit(slot);

    if (ports->n_lids <= n_lids) {
        n_lids = (n_lids / LID_STEP + 1) * LID_STEP;
        ports = cow_resize(slot, sizeof(*ports) + n_lids * sizeof(struct end_port));
        ports->n_lids = n_lids;
    }
    cow_replace(&ports->lids_by_guid, NULL);
    return ports;
}

static struct end_port describe(const struct node *node, unsigned number)
{
    if (!node || number > node->n_ports || !sa_port_is_up(node, number))
        return (struct end_port){0};
    const struct port *port = &node->ports[number];

    return (struct end_port){
        .guid = port->guid,
        .pkeys = port->pkeys,
        .ref = {node->id, (uint8_t)number},
        .lid = port->lid,
        .cap_mask2 = (uint16_t)ib_cap_mask2(port->info),
        .lmc = port->lmc,
        .default_membership = (uint8_t)port_membership(port, IB_PKEY_DEFAULT),
    };
}

static bool same_port(const struct end_port *a, const struct end_port *b)
{
    return a->guid == b->guid && a->pkeys == b->pkeys && a->lid == b->lid && a->lmc == b->lmc &&
           a->cap_mask2 == b->cap_mask2;
}

static unsigned lid_limit(const struct end_port *port)
{
    return port->lid ? port->lid + (1u << port->lmc) : 0;
}

static unsigned last_end_port(const struct node *node)
{
    return node && node->type != IB_SWITCH ? node->n_ports : 0;
}

void end_ports_update(const struct end_ports **slot, const struct node *old, const struct node *new)
{
    for (unsigned number = 0; number <= MAX(last_end_port(old), last_end_port(new)); number++) {
        struct end_port was = describe(old, number), is = describe(new, number);

        if (same_port(&was, &is))
            continue;
        struct end_ports *ports = edit(slot, lid_limit(&is));

        /* Another port may have taken the old LIDs already. */
        for (unsigned lid = was.lid; lid < lid_limit(&was); lid++)
            if (port_ref_equal(ports->by_lid[lid].ref, was.ref))
                ports->by_lid[lid] = (struct end_port){0};
        for (unsigned lid = is.lid; lid < lid_limit(&is); lid++)
            ports->by_lid[lid] = is;
    }
}

/* The slot that holds the GUID's LID, or else the empty one where it belongs. */
static size_t slot_of(const struct end_ports *ports, const uint8_t *slots, uint64_t guid,
                      uint16_t *lid)
{
    size_t n_slots = 2 * (size_t)ports->n_lids, at = (hash_u64(guid) >> 32) * n_slots >> 32;

    for (;; at = at + 1 < n_slots ? at + 1 : 0) {
        memcpy(lid, slots + at * sizeof(*lid), sizeof(*lid));
        if (*lid == 0 || ports->by_lid[*lid].guid == guid)
            return at;
    }
}

void end_ports_finish(const struct end_ports **slot)
{
    if (*slot && (*slot)->lids_by_guid)
        return;
    struct end_ports *ports = edit(slot, 0);
    struct blob *slots = blob_new(NULL, 2 * sizeof(uint16_t) * ports->n_lids);

    for (unsigned lid = 1; lid < ports->n_lids; lid++) {
        const struct end_port *port = &ports->by_lid[lid];
        uint16_t found;

        if (port->lid == lid)
            memcpy(slots->bytes + slot_of(ports, slots->bytes, port->guid, &found) * sizeof(found),
                   &port->lid, sizeof(found));
    }
    ports->lids_by_guid = slots;
}

const struct end_port *view_port_at_lid(const struct sa_view *view, unsigned lid)
{
    const struct end_ports *ports = view->end_ports;

    return lid < ports->n_lids && ports->by_lid[lid].lid ? &ports->by_lid[ports->by_lid[lid].lid]
                                                         : NULL;
}

const struct end_port *view_port_at_gid(const struct sa_view *view, const uint8_t *gid)
{
    uint16_t lid;

    if (!sa_prefix_is_ours(view->subnet, gid))
        return NULL;
    slot_of(view->end_ports, view->end_ports->lids_by_guid->bytes, ib_get(gid, GID_GUID), &lid);
    if (lid)
        return &view->end_ports->by_lid[lid];
    const struct port *aliased = subnet_port(view->subnet, sa_port_at_gid(view->subnet, gid));

    return aliased ? view_port_at_lid(view, aliased->lid) : NULL;
}

const struct end_port *view_next_port(const struct sa_view *view, const struct end_port *after)
{
    for (unsigned lid = after ? lid_limit(after) : 1; lid < view->end_ports->n_lids; lid++)
        if (view->end_ports->by_lid[lid].lid)
            return &view->end_ports->by_lid[lid];
    return NULL;
}
