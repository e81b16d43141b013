/* Which QoS level a path gets. */
#include "qos_policy_private.h"

#include <stdio.h>
#include <string.h>

enum { PORT_NAME_SIZE = 320 };

static int compare_with_range(const void *key, const void *item)
{
    const struct qos_range *range = item;
    uint64_t value = *(const uint64_t *)key;

    return value < range->first ? -1 : value > range->last;
}

bool qos_ranges_hold(struct qos_ranges ranges, uint64_t value)
{
    return ranges.n &&
           bsearch(&value, ranges.items, ranges.n, sizeof(*ranges.items), compare_with_range);
}

int qos_compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static bool group_names(const struct qos_group *group, const struct qos_port *port)
{
    char name[PORT_NAME_SIZE];
    const char *key = name;

    if (group->n_port_names == 0 || !port->description)
        return false;
    snprintf(name, sizeof(name), "%s/P%u", port->description, port->number);
    return bsearch(&key, group->port_names, group->n_port_names, sizeof(key), qos_compare_names);
}

static bool group_holds(const struct qos_policy *policy, const struct qos_group *group,
                        const struct qos_port *port)
{
    unsigned types = (port->port.type <= IB_ROUTER ? 1u << port->port.type : 0) & ~QOS_NODE_SELF;

    if (group->node_types & (types | (port->port.is_self ? QOS_NODE_SELF : 0)))
        return true;
    for (size_t i = 0; i < group->n_partitions; i++)
        if (partition_membership(policy->partitions, group->partitions[i], port->port))
            return true;
    return qos_ranges_hold(group->guids, port->port.guid) || group_names(group, port);
}

static bool port_meets(const struct qos_policy *policy, struct qos_groups groups,
                       const struct qos_port *port)
{
    for (size_t i = 0; i < groups.n; i++)
        if (group_holds(policy, groups.items[i], port))
            return true;
    return groups.n == 0;
}

static bool field_meets(struct qos_ranges ranges, bool given, uint64_t value)
{
    return ranges.n == 0 || (given && qos_ranges_hold(ranges, value));
}

static bool matches(const struct qos_policy *policy, const struct qos_rule *rule,
                    const struct qos_query *query)
{
    if (!field_meets(rule->pkeys, query->has_pkey, query->pkey & IB_PKEY_BASE) ||
        !field_meets(rule->service_ids, query->has_service_id, query->service_id) ||
        !field_meets(rule->classes, query->has_qos_class, query->qos_class))
        return false;
    if (port_meets(policy, rule->sources, &query->source) == rule->either_end)
        return rule->either_end;
    return port_meets(policy, rule->destinations, &query->destination);
}

const struct qos_level *qos_policy_level(const struct qos_policy *policy,
                                         const struct qos_query *query)
{
    if (!policy)
        return NULL;
    for (size_t i = 0; i < policy->n_rules; i++)
        if (matches(policy, &policy->rules[i], query))
            return policy->rules[i].level;
    return policy->default_level;
}

bool qos_level_allows_pkey(const struct qos_level *level, uint16_t pkey)
{
    return !level || field_meets((struct qos_ranges){level->n_pkeys, level->pkeys}, true,
                                 pkey & IB_PKEY_BASE);
}
