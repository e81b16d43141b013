#include "sqlsm/config/edited.h"

#include "parsers.h"
#include "partitions_private.h"

#include <string.h>

typedef ARRAY(struct partition_addition) addition_array;

/* The file's rules by key, and by name. The values are indices; of namesakes, the first. */
struct rule_index {
    const struct cow_map *by_key, *by_name;
};

static struct rule_index index_rules(const struct partition_rules *files)
{
    struct rule_index index = {0};

    for (size_t i = files->n; i-- > 0;) {
        if (files->partitions[i].key != PARTITION_KEY_OPEN)
            cow_map_put(&index.by_key, (struct cow_key){0, files->partitions[i].key})->value = i;
        cow_map_put(&index.by_name, name_key(files->partitions[i].name))->value = i;
    }
    return index;
}

static void rule_index_free(struct rule_index *index)
{
    cow_release(index->by_key);
    cow_release(index->by_name);
}

/* The rule with the edit's key, or else with its name; NULL if there is neither. */
static const struct cow_entry *nearest_rule(const struct rule_index *index,
                                            const struct partition_edit *edit)
{
    const struct cow_entry *keyed = cow_map_find(index->by_key, (struct cow_key){0, edit->key});

    return keyed ? keyed : cow_map_find(index->by_name, name_key(edit->name));
}

size_t partition_rule_for(const struct partition_rules *files, const char *name, uint16_t key)
{
    size_t found = files->n;

    for (size_t i = 0; i < files->n; i++) {
        const struct partition_rule *rule = &files->partitions[i];

        if (rule->key == key)
            return i;
        if (rule->key == PARTITION_KEY_OPEN && strcmp(rule->name, name) == 0)
            found = i;
    }
    return found;
}

char *config_clash_with_edits(const struct config *config, const struct edits *edits)
{
    if (!cow_map_count(edits->partitions))
        return NULL;
    const struct partition_rules *files = config_files(config)->partitions;
    const struct blob *path = config->documents[DOCUMENT_PARTITIONS]->path;
    struct rule_index index = index_rules(files);
    char *clash = NULL;

    for_each_entry (entry, edits->partitions) {
        const struct partition_edit *edit = entry->object;
        const struct cow_entry *near = nearest_rule(&index, edit);
        const struct partition_rule *rule = near ? &files->partitions[near->value] : NULL;

        if (clash || !rule || rule->key == PARTITION_KEY_OPEN ||
            (rule->key == edit->key && strcmp(rule->name, edit->name) == 0))
            continue;
        clash = xasprintf("%s:%u: %s=0x%04x clashes with %s=0x%04x, which commands have made or "
                          "added to; give it another %s, or remove what they added",
                          blob_text(path), rule->line, rule->name, rule->key, edit->name, edit->key,
                          rule->key == edit->key ? "P_Key" : "name");
    }
    rule_index_free(&index);
    return clash;
}

/* Every IP group has the MTU and rate of the broadcast group, or hosts could not join it. */
static void apply_settings(struct partition_rules *rules, struct partition_rule *rule,
                           const struct partition_settings *settings, const struct options *options)
{
    bool adds_broadcast = settings->ipoib && !rule->ipoib;
    size_t n = rule->n_groups;

    if (settings->has_sl)
        rule->sl = options->qos ? settings->sl : 0;
    if (!adds_broadcast && !(n && (settings->has_sl || settings->mtu || settings->rate)))
        return;
    struct partition_group *groups = bundle_copy(rules, NULL, (n + 1) * sizeof(*groups));

    for (size_t i = 0; i < n; i++) {
        groups[i] = rule->groups[i];
        adds_broadcast &= !groups[i].is_broadcast;
    }
    if (adds_broadcast) {
        groups[n] = partition_usual_broadcast_group();
        groups[n++].sl = rule->sl;
    }
    for (struct partition_group *group = groups; group < groups + n; group++) {
        if (!partition_group_is_ip(group))
            continue;
        if (settings->has_sl)
            group->sl = rule->sl;
        if (settings->mtu)
            group->mtu = settings->mtu;
        if (settings->rate)
            group->rate = (uint8_t)options_cap_rate(options, settings->rate);
    }
    rule->ipoib |= settings->ipoib;
    rule->groups = groups;
    rule->n_groups = n;
}

/* Those that the file lacks go after its own, by key. Fills in each edited key's index, plus 1. */
static void add_partitions(struct partition_rules *rules, const struct config *config,
                           uint32_t *index_of_key)
{
    size_t room = rules->n + cow_map_count(config->edits.partitions);
    struct partition_rule *partitions = bundle_copy(rules, NULL, room * sizeof(*partitions));
    struct rule_index index = index_rules(rules);

    memcpy(partitions, rules->partitions, rules->n * sizeof(*partitions));
    for_each_entry (entry, config->edits.partitions)
        index_of_key[((const struct partition_edit *)entry->object)->key] = 1;
    for (unsigned key = 1; key <= IB_PKEY_BASE; key++) {
        const struct partition_edit *edit =
            index_of_key[key] ? edits_partition(&config->edits, key) : NULL;
        const struct cow_entry *near = edit ? nearest_rule(&index, edit) : NULL;
        struct partition_rule *rule = near ? &partitions[near->value] : NULL;

        if (!edit)
            continue;
        if (!rule || (rule->key != key && rule->key != PARTITION_KEY_OPEN)) {
            rule = &partitions[rules->n++];
            memcpy(rule->name, edit->name, sizeof(rule->name));
        }
        rule->key = key;
        apply_settings(rules, rule, &edit->settings, &config->options);
        index_of_key[key] = (uint32_t)(rule - partitions) + 1;
    }
    rules->partitions = partitions;
    rule_index_free(&index);
}

static int compare_additions(const void *left, const void *right)
{
    const struct partition_addition *a = left, *b = right;

    return a->guid != b->guid ? (a->guid < b->guid ? -1 : 1) : a->key - b->key;
}

/* One that is gone has no membership. */
static void note_member(void *changes, const struct cow_entry *old, const struct cow_entry *new)
{
    const struct member_edit *edit = (new ? new : old)->object;

    array_push((addition_array *)changes,
               (struct partition_addition){.guid = edit->guid,
                                           .key = edit->key,
                                           .membership = new ? edit->membership : MEMBER_NONE,
                                           .index0_rank = edit->index0_rank});
}

/* Merges what has changed into the list that `before` has, so only that needs sorting. */
static void add_members(struct partition_rules *rules, const struct config *before,
                        const struct edits *edits, const uint32_t *index_of_key)
{
    const struct partition_addition *old = before->partitions->additions;
    size_t n_old = before->partitions->n_additions, n = 0;
    struct partition_addition *all =
        bundle_copy(rules, NULL, cow_map_count(edits->members) * sizeof(*all));
    addition_array changes = {0};

    cow_map_diff(before->edits.members, edits->members, note_member, &changes);
    if (changes.n)
        qsort(changes.items, changes.n, sizeof(*changes.items), compare_additions);
    for (size_t i = 0, j = 0; i < n_old || j < changes.n;) {
        int order = i == n_old       ? 1
                    : j == changes.n ? -1
                                     : compare_additions(&old[i], &changes.items[j]);
        struct partition_addition next = order < 0 ? old[i] : changes.items[j];

        i += order <= 0;
        j += order >= 0;
        next.partition = index_of_key[next.key] - 1;
        if (next.membership != MEMBER_NONE && index_of_key[next.key])
            all[n++] = next;
    }
    rules->additions = all;
    rules->n_additions = n;
    array_free(&changes);
}

/* A bundle with the fields of another, which it holds on to for what they point to. */
static void *bundle_like(const void *model, size_t size)
{
    char *copy = bundle_new(size);

    memcpy(copy + sizeof(struct cow), (const char *)model + sizeof(struct cow),
           size - sizeof(struct cow));
    bundle_hold(copy, cow_retain(model));
    return copy;
}

static void edit_partitions(struct config *config, const struct config *before)
{
    struct partition_rules *rules = bundle_like(config->partitions, sizeof(*rules));
    uint32_t *index_of_key = xcalloc(IB_PKEY_BASE + 1, sizeof(*index_of_key));

    add_partitions(rules, config, index_of_key);
    add_members(rules, before, &config->edits, index_of_key);
    bundle_hold(config, config->partitions = rules);
    free(index_of_key);
    if (!config->qos_policy)
        return;
    struct reader reader = reader_open("", config->documents[DOCUMENT_QOS_POLICY]->text);

    reader.quiet = true;
    bundle_hold(config, config->qos_policy = qos_policy_parse(&reader, rules));
    free(reader_close(&reader));
}

const struct config *config_with_edits(const struct config *config, const struct edits *edits)
{
    if (edits_same(&config->edits, edits))
        return cow_retain(config);
    struct config *edited = bundle_like(config_files(config), sizeof(*edited));

    edited->without_edits = config_files(config);
    bundle_hold(edited, edited->edits.partitions = cow_retain(edits->partitions));
    bundle_hold(edited, edited->edits.members = cow_retain(edits->members));
    bundle_hold(edited, edited->edits.hardware = cow_retain(edits->hardware));
    if (cow_map_count(edits->partitions))
        edit_partitions(edited, config);
    return edited;
}
