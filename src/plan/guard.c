#include "sqlsm/plan/guard.h"

#include "sqlsm/base/text.h"
#include "sqlsm/config/edited.h"
#include "sqlsm/config/partitions.h"
#include "sqlsm/mgr/disable.h"
#include "sqlsm/subnet/reach.h"

#include <string.h>

enum { FEWEST_AUTOMATIC = 64, MOST_AUTOMATIC = 1024, EXAMPLES = 3, LIST_SIZE = 512 };

/* Ports, with the names of the first few. */
struct victims {
    size_t n;
    char list[LIST_SIZE];
};

static void add_victim(struct victims *victims, const struct subnet *subnet, struct port_ref ref)
{
    if (victims->n < EXAMPLES)
        text_append(victims->list, LIST_SIZE, "%s%s", victims->n ? ", " : "",
                    port_label(subnet, ref).text);
    else if (victims->n == EXAMPLES)
        text_append(victims->list, LIST_SIZE, ", ...");
    victims->n++;
}

/* One of the two policies. */
struct side {
    const struct partition_rules *rules;
    uint16_t *keys; /* By rule; 0 for one that is yet to get a key. */
    struct partition_grant *grants;
};

/* A rule without a key keeps the one that its name has, as in pkey_sync_partitions. */
static struct side side_of(const struct partition_rules *rules, const struct cow_map *by_name)
{
    struct side side = {rules, xcalloc(rules->n, sizeof(*side.keys)),
                        xcalloc(rules->n, sizeof(*side.grants))};

    for (size_t i = 0; i < rules->n; i++) {
        const struct partition_rule *rule = &rules->partitions[i];
        const struct cow_entry *named =
            rule->key ? NULL : cow_map_find(by_name, name_key(rule->name));

        side.keys[i] = named ? (uint16_t)named->value : rule->key;
    }
    return side;
}

/* `held` is by key, and all zeroes before and after. To become a limited member is a loss too. */
static bool loses_key(const struct side *old, const struct side *new, struct partition_port port,
                      uint8_t *held)
{
    size_t n_old = partition_grants(old->rules, port, old->grants);
    size_t n_new = partition_grants(new->rules, port, new->grants);
    bool loses = false;

    for (size_t i = 0; i < n_new; i++)
        held[new->keys[new->grants[i].partition]] = new->grants[i].membership;
    for (size_t i = 0; i < n_old; i++) {
        uint16_t key = old->keys[old->grants[i].partition];

        loses |= key && (held[key] == MEMBER_NONE || (held[key] == MEMBER_LIMITED &&
                                                      old->grants[i].membership != MEMBER_LIMITED));
    }
    for (size_t i = 0; i < n_new; i++)
        held[new->keys[new->grants[i].partition]] = MEMBER_NONE;
    return loses;
}

/* Ports that are away count too: they lose their keys when they return. Returns how many ports
 * the hosts have. */
static size_t find_key_losses(const struct guard_case *what, struct victims *victims)
{
    const struct cow_map *by_name = NULL;
    uint8_t *held = xcalloc(IB_PKEY_BASE + 1, 1);
    size_t n_hosts = 0;

    for_each_entry (entry, what->before->partitions) {
        const struct partition *partition = entry->object;
        struct cow_key name = name_key(partition->name);

        if (partition->key_chosen || !cow_map_find(by_name, name))
            cow_map_put(&by_name, name)->value = entry->key.low;
    }
    struct side old = side_of(what->config_before->partitions, by_name);
    struct side new = side_of(what->config_after->partitions, by_name);

    for_each_node (node, what->before)
        for_each_port (number, node) {
            struct port_ref ref = {node->id, (uint8_t)number};
            uint64_t guid = node->ports[number].guid;
            bool is_sm = port_ref_equal(ref, what->self) || guid == what->partner_guid;

            if (!guid)
                continue;
            n_hosts += node_is_host(what->before, node);
            if (loses_key(&old, &new, (struct partition_port){guid, node->type, is_sm}, held))
                add_victim(victims, what->before, ref);
        }
    free(old.keys), free(old.grants), free(new.keys), free(new.grants);
    free(held);
    cow_release(by_name);
    return n_hosts;
}

static void count_old_row(void *n, const struct cow_entry *old, const struct cow_entry *new)
{
    (void)new;
    *(size_t *)n += old != NULL;
}

/* So that a tenant's coming and going costs only its size. A new edit takes nothing away. */
static bool is_plainly_small(const struct guard_case *what, size_t limit)
{
    size_t n_rows = 0;

    if (config_files(what->config_before) != config_files(what->config_after))
        return false;
    cow_map_diff(what->before->edits.members, what->after->edits.members, count_old_row, &n_rows);
    return n_rows <= (limit ? limit : FEWEST_AUTOMATIC);
}

/* The limit is the one in force, so that a reload cannot raise it for itself. */
static bool spares_keys(const struct guard_case *what, struct command_result *result)
{
    size_t limit = what->config_before->options.max_ports_losing_keys;
    struct victims victims = {0};

    if (is_plainly_small(what, limit))
        return true;
    size_t n_hosts = find_key_losses(what, &victims);

    if (!limit)
        limit = MIN(MAX(n_hosts / 2, FEWEST_AUTOMATIC), MOST_AUTOMATIC);
    return victims.n <= limit ||
           command_refuse(result, COMMAND_NEEDS_FORCE,
                          "it would take P_Keys from %zu ports (%s), and max_ports_losing_keys "
                          "allows %zu; --force does it all the same",
                          victims.n, victims.list, limit);
}

static bool is_reached(const struct subnet *subnet, const struct reach_step *steps,
                       struct port_ref self, struct port_ref end_port)
{
    const struct node *node = subnet_node(subnet, end_port.node);
    const struct cable *cable = &node->ports[end_port.port].cable;

    if (node->type == IB_SWITCH)
        return steps[node->id].reached;
    return port_ref_equal(end_port, self) ||
           (cable->live && (port_ref_equal(cable->peer, self) ||
                            (subnet_node(subnet, cable->peer.node)->type == IB_SWITCH &&
                             steps[cable->peer.node].reached)));
}

static bool disables(const struct subnet *subnet, struct port_ref end)
{
    const struct node *node = subnet_node(subnet, end.node);

    return node && edits_hardware(&subnet->edits, EDIT_DISABLE, node->guid, end.port);
}

static bool disables_cable(const struct subnet *subnet, struct port_ref end)
{
    return end.node &&
           (disables(subnet, end) || disables(subnet, subnet_port(subnet, end)->cable.peer));
}

/* Both subnets lack the cables that their edits disable. */
static bool keeps_ways(const struct guard_case *what, const struct subnet *before,
                       const struct subnet *after, struct command_result *result)
{
    struct reach_step *old = subnet_reach(before, what->self),
                      *new = subnet_reach(after, what->self);
    struct victims hosts = {0};
    struct port_ref partner = subnet_find_port(before, what->partner_guid);
    /* Its own cable counts even while it is away. */
    bool cuts_standby = disables_cable(after, partner) && !disables_cable(before, partner);

    for_each_node (node, before)
        for_each_port (number, node) {
            struct port_ref ref = {node->id, (uint8_t)number};

            if (!node->ports[number].guid || !is_reached(before, old, what->self, ref) ||
                is_reached(after, new, what->self, ref))
                continue;
            cuts_standby |= port_ref_equal(ref, partner);
            if (node_is_host(before, node))
                add_victim(&hosts, before, ref);
        }
    free(old);
    free(new);
    if (subnet_port(before, what->self)->cable.live && !subnet_port(after, what->self)->cable.live)
        return command_refuse(result, COMMAND_NEEDS_FORCE,
                              "it would disable the master's own way out, at %s, which only a "
                              "standby or the switch's console could undo; --force does it all the "
                              "same",
                              port_label(before, what->self).text);
    if (cuts_standby)
        return command_refuse(result, COMMAND_NEEDS_FORCE,
                              "it would cut the standby, at %s, off from the master, so that each "
                              "manages what it can reach; --force does it all the same",
                              port_label(before, partner).text);
    return hosts.n == 0 ||
           command_refuse(result, COMMAND_NEEDS_FORCE,
                          "it would cut %zu host port%s off from the master (%s); --force does it "
                          "all the same",
                          hosts.n, hosts.n == 1 ? "" : "s", hosts.list);
}

static bool spares_hosts(const struct guard_case *what, struct command_result *result)
{
    if (what->before->edits.hardware == what->after->edits.hardware ||
        !subnet_port(what->before, what->self))
        return true;
    struct subnet *before = disable_cut_cables(what->before);
    struct subnet *after = disable_cut_cables(what->after);
    bool spares = keeps_ways(what, before, after, result);

    cow_release(before);
    cow_release(after);
    return spares;
}

bool plan_guard(const struct guard_case *what, struct command_result *result)
{
    return spares_hosts(what, result) && spares_keys(what, result);
}
