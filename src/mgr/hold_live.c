#include "hold_live.h"

#include "sqlsm/config/partitions.h"
#include "sqlsm/mgr/pkey.h"
#include "sqlsm/subnet/access.h"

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
 * would become full, and as lost if it would become limited. */
static void compare_port(const struct subnet *planned, const struct config *config,
                         struct port_ref ref, struct partition_grant *grants,
                         struct hold_verdict *verdict)
{
    const struct node *node = subnet_node(planned, ref.node);
    const struct pkey_claims *live = pkey_installed(node, ref.port);

    if (!live)
        return;
    struct partition_port port = {node->ports[ref.port].guid, node->type, false};
    size_t n_grants = partition_grants(config->partitions, port, grants), gained = 0;
    size_t lost = live->n;
    bool has_room = live->n < node_pkey_capacity(node, ref.port);

    for (size_t i = 0; i < n_grants; i++) {
        uint16_t key = pkey_of_rule(planned, grants[i].partition);
        enum membership held = MIN(claims_membership(live, key), MEMBER_FULL);
        enum membership granted = MIN(grants[i].membership, MEMBER_FULL);

        gained += key && granted > held && (held != MEMBER_NONE || has_room);
        lost -= held != MEMBER_NONE && granted >= held;
    }
    if (gained || lost)
        array_push(&verdict->key_ports, ref);
    verdict->keys_gained += gained;
    verdict->keys_lost += lost;
    cow_release(live);
}

void live_compare_keys(const struct subnet *subnet, const struct hold_case *what,
                       struct hold_verdict *verdict)
{
    const struct config *config = what->in_force;
    struct partition_grant *grants = xcalloc(config->partitions->n, sizeof(*grants));
    struct subnet *planned = subnet_fork(subnet);

    pkey_sync_partitions(planned, config);
    for_each_node (node, subnet)
        for_each_port (number, node) {
            uint64_t guid = node->ports[number].guid;

            if (is_live(node, number) && guid != what->sm_guids[0] && guid != what->sm_guids[1])
                compare_port(planned, config, (struct port_ref){node->id, (uint8_t)number}, grants,
                             verdict);
        }
    cow_release(planned);
    free(grants);
}
