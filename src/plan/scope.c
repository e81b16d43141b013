/* Which nodes a round has to plan: those that differ from what the last round left. */
#include "sqlsm/plan/plan.h"

#include <string.h>

/* A port's plan depends on its peer, so a change takes in both. */
static void take_changed(void *context, size_t id, const void *old_node, const void *new_node)
{
    bool *changed = context;
    const struct node *old = old_node, *node = new_node;

    if (!node)
        return;
    changed[id] = true;
    for (unsigned number = 1; old && number <= node->n_ports; number++) {
        const struct port *port = &node->ports[number];

        /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): a copy has the same padding. */
        if (port->cable.live && memcmp(port, &old->ports[number], sizeof(*port)) != 0)
            changed[port->cable.peer.node] = true;
    }
}

struct edited {
    const struct subnet *subnet;
    bool *changed;
};

static void take_member(void *context, const struct cow_entry *old, const struct cow_entry *new)
{
    const struct edited *edited = context;
    const struct member_edit *edit = (new ? new : old)->object;

    edited->changed[subnet_find_port(edited->subnet, edit->guid).node] = true;
}

static void take_hardware(void *context, const struct cow_entry *old, const struct cow_entry *new)
{
    const struct edited *edited = context;
    const struct hardware_edit *edit = (new ? new : old)->object;
    struct port_ref ref = {subnet_find_node(edited->subnet, edit->node_guid), edit->port};
    const struct port *port = subnet_port(edited->subnet, ref);

    edited->changed[ref.node] = true;
    if (port)
        edited->changed[port->cable.peer.node] = true;
}

void plan_scope_find(struct plan_scope *scope, const struct subnet *subnet)
{
    bool *changed = xcalloc(subnet->node_limit, sizeof(bool));

    cow_vec_diff(scope->converged ? scope->converged->nodes : NULL, subnet->nodes, take_changed,
                 changed);
    if (scope->converged) {
        const struct edits *old = &scope->converged->edits;
        struct edited edited = {subnet, changed};

        cow_map_diff(old->members, subnet->edits.members, take_member, &edited);
        cow_map_diff(old->hardware, subnet->edits.hardware, take_hardware, &edited);
    }
    for_each_entry (entry, scope->retried)
        changed[entry->key.low] = true;
    scope->nodes.n = 0;
    for (node_id id = 1; id < subnet->node_limit; id++) {
        const struct node *node = changed[id] ? subnet_node(subnet, id) : NULL;

        if (node && node->present)
            array_push(&scope->nodes, id);
    }
    free(changed);
}

void plan_scope_free(struct plan_scope *scope)
{
    cow_release(scope->converged);
    array_free(&scope->nodes);
    *scope = (struct plan_scope){0};
}
