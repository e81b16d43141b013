#include "hold_live.h"

#include "sqlsm/config/partitions.h"
#include "sqlsm/mgr/pkey.h"
#include "sqlsm/subnet/access.h"

#include <string.h>

/* A switch's own port is left out: its state may mean nothing, and it runs no job. */
static bool is_live(const struct node *node, unsigned number)
{
    return node->type != IB_SWITCH && node_port_present(node, number) &&
           port_state(&node->ports[number]) >= IB_ARMED;
}

bool live_port_value(const struct subnet *subnet, ib_field field, uint64_t *value)
{
    const struct cow_map *counts = NULL;
    uint64_t most = 0;

    for_each_node (node, subnet)
        for_each_port (number, node)
            if (is_live(node, number))
                cow_map_put(&counts, (struct cow_key){0, ib_get(node->ports[number].info, field)})
                    ->value++;
    for_each_entry (entry, counts) {
        if (entry->value > most) {
            most = entry->value;
            *value = entry->key.low;
        }
    }
    cow_release(counts);
    return most > 0;
}

/* `planned` has the policy's partitions. A key whose membership differs counts as gained if it
 * would become full, and as lost if it would become limited. Those in `ignored` do not count. */
static void compare_port(const struct subnet *planned, const struct config *config,
                         struct port_ref ref, const bool *ignored, struct partition_grant *grants,
                         struct hold_verdict *verdict)
{
    const struct node *node = subnet_node(planned, ref.node);
    const struct pkey_claims *live = pkey_installed(node, ref.port);

    if (!live)
        return;
    struct partition_port port = {node->ports[ref.port].guid, node->type, false};
    size_t n_grants = partition_grants(config->partitions, port, grants), gained = 0;
    size_t lost = 0;
    bool has_room = live->n < node_pkey_capacity(node, ref.port);

    for (size_t i = 0; i < live->n; i++)
        lost += !ignored[live->items[i].key];
    for (size_t i = 0; i < n_grants; i++) {
        uint16_t key = pkey_of_rule(planned, grants[i].partition);
        enum membership held = MIN(claims_membership(live, key), MEMBER_FULL);
        enum membership granted = MIN(grants[i].membership, MEMBER_FULL);

        if (ignored[key])
            continue;
        gained += key && granted > held && (held != MEMBER_NONE || has_room);
        lost -= held != MEMBER_NONE && granted >= held;
    }
    if (gained || lost)
        array_push(&verdict->key_ports, ref);
    verdict->keys_gained += gained;
    verdict->keys_lost += lost;
    cow_release(live);
}

static bool is_an_sm(const struct hold_case *what, const struct port *port)
{
    return port->guid == what->sm_guids[0] || port->guid == what->sm_guids[1];
}

/* The keys that files alone decide: the stored file's, and this host's. */
static void mark_keys_of_files(const struct subnet *planned, const struct hold_case *what,
                               bool *marks)
{
    const struct partition_rules *own = what->own->partitions;

    for (size_t i = 0; i < own->n; i++)
        marks[own->partitions[i].key] = true;
    for_each_entry (entry, planned->partitions)
        marks[entry->key.low] = !edits_partition(&planned->edits, (uint16_t)entry->key.low);
}

void live_compare_keys(const struct subnet *subnet, const struct hold_case *what,
                       enum live_keys keys, struct hold_verdict *verdict)
{
    const struct config *config = what->in_force;
    struct partition_grant *grants = xcalloc(config->partitions->n, sizeof(*grants));
    struct subnet *planned = subnet_fork(subnet);
    bool *ignored = xcalloc(IB_PKEY_BASE + 1, sizeof(*ignored));

    pkey_sync_partitions(planned, config);
    if (keys == LIVE_KEYS_OF_COMMANDS)
        mark_keys_of_files(planned, what, ignored);
    for_each_node (node, subnet)
        for_each_port (number, node)
            if (is_live(node, number) && !is_an_sm(what, &node->ports[number]))
                compare_port(planned, config, (struct port_ref){node->id, (uint8_t)number}, ignored,
                             grants, verdict);
    cow_release(planned);
    free(ignored);
    free(grants);
}

/* Weighs the stored partitions against this host's file, one port at a time. */
struct confirming {
    const struct subnet *planned; /* Has the stored partitions' keys. */
    const struct partition_rules *stored, *own;
    const struct edits *trusted; /* NULL if the live ports show them to be out of date. */
    struct partition_grant *grants, *own_grants;
    size_t n_grants, n_own_grants;
};

static struct confirming confirming_new(const struct subnet *planned, const struct hold_case *what,
                                        const struct hold_verdict *verdict)
{
    const struct partition_rules *stored = what->in_force->partitions, *own = what->own->partitions;

    return (struct confirming){.planned = planned,
                               .stored = stored,
                               .own = own,
                               .trusted = verdict->key_ports.n ? NULL : &what->in_force->edits,
                               .grants = xcalloc(stored->n, sizeof(struct partition_grant)),
                               .own_grants = xcalloc(own->n, sizeof(struct partition_grant))};
}

static void confirming_free(struct confirming *c)
{
    free(c->grants);
    free(c->own_grants);
}

/* A rule without a key means the partition of its name. */
static uint8_t most_confirmed(const struct confirming *c, uint16_t key, const char *name)
{
    for (size_t i = 0; i < c->n_own_grants; i++) {
        const struct partition_rule *rule = &c->own->partitions[c->own_grants[i].partition];

        if (rule->key == PARTITION_KEY_OPEN ? strcmp(rule->name, name) == 0 : rule->key == key)
            return c->own->from_file ? c->own_grants[i].membership : MEMBER_LIMITED;
    }
    return MEMBER_NONE;
}

/* Leaves in `grants` what both give the port. Returns whether the stored ones give it more. */
static bool confirm_grants(struct confirming *c, const struct node *node, unsigned number)
{
    struct partition_port port = {node->ports[number].guid, node->type, false};
    size_t n_stored = partition_grants(c->stored, port, c->grants);
    bool lowered = false;

    c->n_own_grants = partition_grants(c->own, port, c->own_grants);
    c->n_grants = 0;
    for (size_t i = 0; i < n_stored; i++) {
        struct partition_grant grant = c->grants[i];
        uint16_t key = pkey_of_rule(c->planned, grant.partition);
        uint8_t most = most_confirmed(c, key, c->stored->partitions[grant.partition].name);
        const struct member_edit *edit =
            c->trusted ? edits_member(c->trusted, port.guid, key) : NULL;

        if (key == PARTITION_KEY_OPEN)
            continue;
        if (edit)
            most = MAX(most, edit->membership);
        if (most < MIN(grant.membership, MEMBER_FULL)) {
            grant.membership = most;
            lowered = true;
        }
        if (grant.membership != MEMBER_NONE)
            c->grants[c->n_grants++] = grant;
    }
    return lowered;
}

void live_find_unconfirmed(const struct subnet *subnet, const struct hold_case *what,
                           struct hold_verdict *verdict)
{
    struct subnet *planned = subnet_fork(subnet);
    struct confirming c = confirming_new(planned, what, verdict);

    pkey_sync_partitions(planned, what->in_force);
    for_each_node (node, subnet)
        for_each_port (number, node) {
            const struct port *port = &node->ports[number];
            struct port_ref ref = {node->id, (uint8_t)number};

            if (node->type != IB_SWITCH && port->guid && !is_live(node, number) &&
                !is_an_sm(what, port) && !subnet_find_note(subnet, NOTE_KEYS_HELD, ref) &&
                confirm_grants(&c, node, number))
                array_push(&verdict->unconfirmed_ports, ref);
        }
    confirming_free(&c);
    cow_release(planned);
}

void live_withhold_keys(struct subnet *subnet, const struct hold_case *what,
                        const struct hold_verdict *verdict, int64_t now_at_ms)
{
    if (verdict->unconfirmed_ports.n == 0)
        return;
    struct confirming c = confirming_new(subnet, what, verdict);

    pkey_sync_partitions(subnet, what->in_force);
    for_each_item (ref, &verdict->unconfirmed_ports) {
        confirm_grants(&c, subnet_node(subnet, ref->node), ref->port);
        pkey_grant(subnet, what->in_force, *ref, c.grants, c.n_grants, now_at_ms);
    }
    confirming_free(&c);
}
