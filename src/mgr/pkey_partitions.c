/* The subnet's partitions follow the policy, which may leave their keys for us to choose. */
#include "pkey_private.h"
#include "sqlsm/base/log.h"

#include <inttypes.h>
#include <string.h>

/* What stands in the way of choosing a key. */
enum key_use { KEY_UNUSED, KEY_REMEMBERED, KEY_TAKEN };

static struct cow_key partition_key(unsigned key)
{
    return (struct cow_key){0, key};
}

/* A name keeps the key that it had, unless the file has since given that to another. */
static void keep_keys(const struct subnet *subnet, const struct partition_rules *rules,
                      uint16_t *keys, uint8_t *uses)
{
    const struct cow_map *by_name = NULL;

    for_each_entry (entry, subnet->partitions) {
        const struct partition *old = entry->object;

        if (uses[old->key] == KEY_TAKEN)
            continue;
        struct cow_entry *named = cow_map_put(&by_name, name_key(old->name));

        if (!named->value || old->key_chosen)
            named->value = old->key;
        uses[old->key] = KEY_REMEMBERED;
    }
    for (size_t i = 0; i < rules->n; i++) {
        const struct cow_entry *named =
            keys[i] ? NULL : cow_map_find(by_name, name_key(rules->partitions[i].name));

        if (named) {
            keys[i] = (uint16_t)named->value;
            uses[keys[i]] = KEY_TAKEN;
        }
    }
    cow_release(by_name);
}

/* A former tenant's queue pairs may still name these, so a new tenant should not get one. */
static void mark_remembered_keys(const struct subnet *subnet, uint8_t *uses)
{
    for_each_node (node, subnet)
        for_each_port (port, node) {
            const struct pkey_claims *claims = node->ports[port].pkeys;

            for (size_t i = 0; claims && i < claims->n; i++)
                uses[claims->items[i].key] = MAX(uses[claims->items[i].key], KEY_REMEMBERED);
        }
}

static void choose_keys(const struct partition_rules *rules, uint16_t *keys, uint8_t *uses,
                        enum key_use tolerated)
{
    unsigned key = 1;

    for (size_t i = 0; i < rules->n; i++) {
        if (keys[i])
            continue;
        while (key < IB_PKEY_DEFAULT && uses[key] > tolerated)
            key++;
        if (key == IB_PKEY_DEFAULT)
            return;
        keys[i] = (uint16_t)key;
        uses[key] = KEY_TAKEN;
        log_info("partition %s has no P_Key in the file: it gets 0x%04x, and keeps it",
                 rules->partitions[i].name, key);
    }
}

/* For each key that ports remember, the fewest times that any of them has freed an index since. */
static void find_ages(const struct pkey_claims *claims, uint32_t *ages)
{
    uint32_t latest = 0;

    for (size_t i = 0; i < claims->n; i++)
        latest = MAX(latest, claims->items[i].freed);
    for (const struct pkey_claim *claim = claims->items; claim < claims->items + claims->n; claim++)
        ages[claim->key] = MIN(ages[claim->key], claim->freed ? latest - claim->freed : 0);
}

/* A busy cluster's ports come to remember every key. The one just given up is then the worst. */
uint16_t pkey_free_key(const struct subnet *subnet)
{
    uint32_t *ages = xcalloc(IB_PKEY_BASE + 1, sizeof(*ages));
    uint16_t best = 0;

    memset(ages, 0xff, (IB_PKEY_BASE + 1) * sizeof(*ages));
    for_each_node (node, subnet)
        for_each_port (port, node)
            if (node->ports[port].pkeys)
                find_ages(node->ports[port].pkeys, ages);
    for (uint16_t key = IB_PKEY_DEFAULT - 1; key > 0; key--)
        if ((!best || ages[key] > ages[best]) &&
            !cow_map_find(subnet->partitions, partition_key(key)))
            best = key;
    free(ages);
    return best;
}

static bool any_open(const uint16_t *keys, size_t n)
{
    for (size_t i = 0; i < n; i++)
        if (keys[i] == PARTITION_KEY_OPEN)
            return true;
    return false;
}

static void put_partition(struct subnet *subnet, const struct partition_rule *rule, uint16_t key)
{
    const struct partition *old = cow_map_get(subnet->partitions, partition_key(key));
    bool chosen = rule->key == PARTITION_KEY_OPEN;

    if (old && old->key_chosen == chosen && old->ipoib == rule->ipoib && old->sl == rule->sl &&
        strcmp(old->name, rule->name) == 0)
        return;
    struct partition *partition = cow_new(sizeof(*partition), NULL);

    _Static_assert(sizeof(partition->name) == sizeof(rule->name), "names are copied whole");
    memcpy(partition->name, rule->name, sizeof(partition->name));
    partition->key = key;
    partition->key_chosen = chosen;
    partition->ipoib = rule->ipoib;
    partition->sl = rule->sl;
    cow_replace(&cow_map_put(&subnet->partitions, partition_key(key))->object, partition);
}

static void drop_partitions(struct subnet *subnet, const uint8_t *uses)
{
    const struct cow_map *before = cow_retain(subnet->partitions);

    for_each_entry (entry, before)
        if (uses[entry->key.low] != KEY_TAKEN)
            cow_map_remove(&subnet->partitions, entry->key);
    cow_release(before);
}

void pkey_sync_partitions(struct subnet *subnet, const struct config *config)
{
    const struct partition_rules *rules = config->partitions;
    uint16_t *keys = xcalloc(rules->n, sizeof(*keys));
    uint8_t *uses = xcalloc(IB_PKEY_BASE + 1, sizeof(*uses));

    for (size_t i = 0; i < rules->n; i++) {
        keys[i] = rules->partitions[i].key;
        uses[keys[i]] = KEY_TAKEN;
    }
    if (any_open(keys, rules->n))
        keep_keys(subnet, rules, keys, uses);
    if (any_open(keys, rules->n)) {
        mark_remembered_keys(subnet, uses);
        choose_keys(rules, keys, uses, KEY_UNUSED);
        choose_keys(rules, keys, uses, KEY_REMEMBERED);
    }
    for (size_t i = 0; i < rules->n; i++)
        if (keys[i])
            put_partition(subnet, &rules->partitions[i], keys[i]);
        else
            log_error("partition %s gets no P_Key, as all are in use: remove some partitions",
                      rules->partitions[i].name);
    drop_partitions(subnet, uses);
    cow_replace(&subnet->rule_keys, blob_new(keys, rules->n * sizeof(*keys)));
    free(uses);
    free(keys);
}

uint16_t pkey_of_rule(const struct subnet *subnet, size_t rule)
{
    uint16_t key;

    memcpy(&key, subnet->rule_keys->bytes + rule * sizeof(key), sizeof(key));
    return key;
}

static uint64_t first_port_guid(const struct node *node)
{
    for_each_port (port, node)
        if (node->ports[port].guid)
            return node->ports[port].guid;
    return 0;
}

static void warn_of_node_guid(const struct subnet *subnet, const struct config *config,
                              const struct node *node)
{
    const struct partition_rules *rules = config->partitions;

    for (size_t i = partition_first_listing(rules, node->guid);
         i < rules->n_listings && rules->listings[i].guid == node->guid; i++) {
        const struct partition_listing *listing = &rules->listings[i];

        if (!subnet_find_port(subnet, listing->guid).node)
            log_warn("%s:%" PRIu32 ": 0x%016" PRIx64 " is the node GUID of %s, not a port GUID, so "
                     "it puts no port in partition %s; list a port, such as 0x%016" PRIx64,
                     (const char *)config->documents[DOCUMENT_PARTITIONS]->path->bytes,
                     listing->line, listing->guid, node_label(node).text,
                     rules->partitions[listing->partition].name, first_port_guid(node));
    }
}

static bool has_claims(const struct node *node)
{
    for_each_port (port, node)
        if (node->ports[port].pkeys)
            return true;
    return false;
}

void pkey_check_guids(const struct subnet *subnet, const struct config *config)
{
    for_each_node (node, subnet)
        if (has_claims(node))
            warn_of_node_guid(subnet, config, node);
}

void pkey_check_new_node(const struct subnet *subnet, const struct config *config,
                         const struct node *node)
{
    if (!has_claims(node))
        warn_of_node_guid(subnet, config, node);
}
