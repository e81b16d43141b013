#include "ports.h"

#include "sqlsm/mgr/pkey.h"

#include <inttypes.h>

struct comparison {
    const struct subnet *before, *after;
    struct port_ref ref;
    struct port_changes changes;
};

bool port_is_in_use(const struct subnet *subnet, struct port_ref end_port)
{
    return end_port.port != 0 && port_state(subnet_port(subnet, end_port)) >= IB_ARMED;
}

/* Takes over `what`. */
static void add(struct comparison *c, enum port_change_kind kind, char *what)
{
    array_push(
        &c->changes.list,
        (struct port_change){kind, xasprintf("%s: %s", port_label(c->after, c->ref).text, what)});
    c->changes.counts[kind]++;
    c->changes.disturbing |= kind != CHANGE_KEY_GAINED && port_is_in_use(c->before, c->ref);
    free(what);
}

static void compare_addresses(struct comparison *c, const uint8_t *old, const uint8_t *new)
{
    uint64_t lid = ib_get(old, PI_LID), lmc = ib_get(old, PI_LMC);
    uint64_t prefix = ib_get(old, PI_GID_PREFIX);

    if (lid == 0 || lid > IB_LID_UNICAST_LAST)
        c->changes.lids_assigned += ib_get(new, PI_LID) != lid;
    else if (ib_get(new, PI_LID) != lid)
        add(c, CHANGE_LID, xasprintf("%" PRIu64 " -> %" PRIu64, lid, ib_get(new, PI_LID)));
    else if (ib_get(new, PI_LMC) < lmc)
        add(c, CHANGE_LID, xasprintf("LMC %" PRIu64 " -> %" PRIu64, lmc, ib_get(new, PI_LMC)));
    if (prefix && prefix != ib_get(new, PI_GID_PREFIX) && port_is_in_use(c->before, c->ref))
        add(c, CHANGE_GID_PREFIX,
            xasprintf("0x%016" PRIx64 " -> 0x%016" PRIx64, prefix, ib_get(new, PI_GID_PREFIX)));
}

static bool has_slot(const struct pkey_claim *claim, int32_t index)
{
    return index == PKEY_NO_INDEX || index == claim->index || index == claim->both_index;
}

/* Either claim may be one of no membership. */
static void compare_key(struct comparison *c, const struct pkey_claim *old,
                        const struct pkey_claim *new)
{
    uint16_t key = old->membership ? old->key : new->key;
    const struct partition *partition = cow_map_get(c->after->partitions, (struct cow_key){0, key});
    const struct pkey_claim *fewer = old->membership <= new->membership ? old : new;
    const struct pkey_claim *more = fewer == old ? new : old;

    if (old->membership != new->membership)
        add(c, fewer == old ? CHANGE_KEY_GAINED : CHANGE_KEY_LOST,
            xasprintf("0x%04x%s%s, %s -> %s", key, partition ? " " : "",
                      partition ? partition->name : "", membership_name(old->membership),
                      membership_name(new->membership)));
    if (fewer->membership && !(has_slot(more, fewer->index) && has_slot(more, fewer->both_index)))
        add(c, CHANGE_KEY_MOVED,
            xasprintf("0x%04x, index %" PRId32 " -> %" PRId32, key, old->index, new->index));
}

static void compare_tables(struct comparison *c)
{
    static const struct pkey_claim none = {.key = UINT16_MAX};
    const struct pkey_claims *old =
        pkey_installed(subnet_node(c->before, c->ref.node), c->ref.port);
    const struct pkey_claims *new = pkey_installed(subnet_node(c->after, c->ref.node), c->ref.port);

    for (size_t i = 0, k = 0; old && new && (i < old->n || k < new->n);) {
        const struct pkey_claim *was = i < old->n ? &old->items[i] : &none;
        const struct pkey_claim *is = k < new->n ? &new->items[k] : &none;

        compare_key(c, was->key <= is->key ? was : &none, is->key <= was->key ? is : &none);
        i += was->key <= is->key;
        k += is->key <= was->key;
    }
    cow_release(old);
    cow_release(new);
}

struct port_changes port_changes_find(const struct subnet *before, const struct subnet *after)
{
    struct comparison c = {.before = before, .after = after};

    for_each_node (node, after)
        for_each_port (number, node) {
            const struct node *old = subnet_node(before, node->id);

            if (!old || !node_is_end_port(node, number) || !node_port_present(node, number))
                continue;
            c.ref = (struct port_ref){node->id, (uint8_t)number};
            compare_addresses(&c, old->ports[number].info, node->ports[number].info);
            compare_tables(&c);
        }
    return c.changes;
}

void port_changes_free(struct port_changes *changes)
{
    for_each_item (change, &changes->list)
        free(change->text);
    array_free(&changes->list);
}
