/* partition add, set and remove. */
#include "command_parts.h"

#include "sqlsm/config/edited.h"
#include "sqlsm/mgr/pkey.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { MAX_SL = 15 };

/* The partition that a command means. */
struct target {
    struct partition_edit row; /* As it is, or as it would start out. The key is 0 if it is new. */
    bool exists;
    const struct partition_rules *files;
    size_t rule; /* In `files`; files->n if commands alone have made it. */
};

static const char *ports(size_t n)
{
    return n == 1 ? "port" : "ports";
}

static const char *membership_word(enum membership membership)
{
    return membership == MEMBER_LIMITED ? "limited" : "full";
}

static bool is_in_file(const struct target *target)
{
    return target->rule < target->files->n;
}

/* A file may give one name to several keys. */
static size_t count_named(const struct subnet *subnet, const char *name,
                          const struct partition **last)
{
    size_t n = 0;

    for_each_entry (entry, subnet->partitions) {
        if (strcmp(((const struct partition *)entry->object)->name, name) != 0)
            continue;
        *last = entry->object;
        n++;
    }
    return n;
}

static bool find_partition(const struct subnet *subnet, const struct command_partition *asked,
                           const struct partition **found, struct command_result *result)
{
    uint16_t key = asked->pkey & IB_PKEY_BASE;
    const struct partition *keyed = cow_map_get(subnet->partitions, (struct cow_key){0, key});
    const struct partition *named = NULL;

    if (!memchr(asked->name, '\0', sizeof(asked->name)))
        return command_refuse(result, COMMAND_INVALID, "a partition's name has at most %d bytes",
                              PARTITION_NAME_SIZE - 1);
    if (!key && (asked->pkey || !asked->name[0]))
        return command_refuse(result, COMMAND_INVALID,
                              "a partition needs a name, or a P_Key from 0x0001 to 0x7fff");
    size_t n_named = count_named(subnet, asked->name, &named);

    if (keyed && asked->name[0] && strcmp(keyed->name, asked->name) != 0)
        return command_refuse(result, COMMAND_CONFLICT, "P_Key 0x%04x belongs to partition %s", key,
                              keyed->name);
    if (key && !keyed && named)
        return command_refuse(result, COMMAND_CONFLICT, "partition %s has P_Key 0x%04x, not 0x%04x",
                              named->name, named->key, key);
    if (!key && n_named > 1)
        return command_refuse(result, COMMAND_INVALID,
                              "%zu partitions are called %s; give the P_Key too", n_named,
                              asked->name);
    *found = key ? keyed : named;
    return true;
}

static bool find_target(const struct subnet *subnet, const struct command_case *what,
                        struct target *target, struct command_result *result)
{
    const struct command_partition *asked = &what->command->partition;
    const struct partition *found = NULL;

    target->files = config_files(what->config)->partitions;
    target->rule = target->files->n;
    if (asked->members.n > COMMAND_MAX_MEMBERS)
        return command_refuse(result, COMMAND_INVALID, "a command takes at most %d members",
                              COMMAND_MAX_MEMBERS);
    if (!find_partition(subnet, asked, &found, result))
        return false;
    const struct partition_edit *row = found ? edits_partition(&subnet->edits, found->key) : NULL;

    target->exists = found != NULL;
    result->pkey = target->row.key = found ? found->key : asked->pkey & IB_PKEY_BASE;
    memcpy(target->row.name, found ? found->name : asked->name, sizeof(target->row.name));
    if (!target->row.name[0])
        snprintf(target->row.name, sizeof(target->row.name), "api_pkey_0x%x", target->row.key);
    target->row.goes_with_last_member =
        row ? row->goes_with_last_member : !found && asked->goes_with_last_member;
    if (row)
        target->row.settings = row->settings;
    if (found)
        target->rule = partition_rule_for(target->files, found->name, found->key);
    return true;
}

static bool refuse_unknown(const struct command_partition *asked, struct command_result *result)
{
    if (asked->name[0])
        return command_refuse(result, COMMAND_NOT_FOUND, "there is no partition %s", asked->name);
    return command_refuse(result, COMMAND_NOT_FOUND, "no partition has P_Key 0x%04x",
                          asked->pkey & IB_PKEY_BASE);
}

/* What the file gives a GUID. One that has not been seen is taken for an adapter's. */
static enum membership filed_membership(const struct subnet *subnet, const struct target *target,
                                        uint64_t guid, unsigned *line)
{
    const struct node *node = subnet_node(subnet, subnet_find_port(subnet, guid).node);
    struct partition_port port = {guid, node ? node->type : IB_CA, guid == subnet->master_guid};

    if (!is_in_file(target))
        return MEMBER_NONE;
    *line = partition_granting_line(target->files, target->rule, port);
    return partition_membership(target->files, target->rule, port);
}

static struct label member_label(const struct subnet *subnet, uint64_t guid)
{
    struct port_ref ref = subnet_find_port(subnet, guid);
    struct label label;

    if (ref.node)
        return port_label(subnet, ref);
    snprintf(label.text, sizeof(label.text), "0x%016" PRIx64, guid);
    return label;
}

static bool refuse_filed_member(const struct subnet *subnet, const struct command_case *what,
                                const struct target *target, uint64_t guid,
                                struct command_result *result)
{
    const char *path = command_file_path(what->config, DOCUMENT_PARTITIONS);
    unsigned line = 0;
    const char *word = membership_word(filed_membership(subnet, target, guid, &line));

    if (!line)
        return command_refuse(result, COMMAND_CONFLICT,
                              "%s is a %s member of %s by default, which only %s can change",
                              member_label(subnet, guid).text, word, target->row.name, path);
    return command_refuse(result, COMMAND_CONFLICT,
                          "%s:%u makes %s a %s member of %s; a command cannot take away what a "
                          "file grants",
                          path, line, member_label(subnet, guid).text, word, target->row.name);
}

/* ---------------------------------------------------------------- Adding */

/* `smq policy` has to be able to write it in a partitions file. */
static bool check_name(const struct subnet *subnet, const struct target *target,
                       struct command_result *result)
{
    const char *name = target->row.name;
    const struct partition *namesake = NULL;

    if (target->exists)
        return !strchr(name, ':') || target->files->partitions[target->rule].key ||
               command_refuse(result, COMMAND_INVALID,
                              "give partition %s a name or a P_Key in its file first", name);
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("_-.+@/", *at))
            return command_refuse(result, COMMAND_INVALID,
                                  "bad name '%.64s'; use letters, digits and _ - . + @ /", name);
    return !count_named(subnet, name, &namesake) ||
           command_refuse(result, COMMAND_CONFLICT, "partition %s has P_Key 0x%04x", name,
                          namesake->key);
}

static bool check_settings(const struct partition_settings *settings, const struct options *options,
                           struct command_result *result)
{
    if (settings->has_sl && settings->sl > MAX_SL)
        return command_refuse(result, COMMAND_INVALID, "bad sl %u; valid values are 0 to %d",
                              settings->sl, MAX_SL);
    if (settings->has_sl && settings->sl && !options->qos)
        return command_refuse(result, COMMAND_INVALID,
                              "sl %u would have no effect with QoS off; use -Q or set qos TRUE",
                              settings->sl);
    if (settings->mtu && !ib_mtu_bytes(settings->mtu))
        return command_refuse(result, COMMAND_INVALID,
                              "bad mtu %u; valid values are 1 (256 bytes) to 5 (4096)",
                              settings->mtu);
    return !settings->rate || ib_rate_mbps(settings->rate) ||
           command_refuse(result, COMMAND_INVALID,
                          "bad rate %u; give a code as in the partitions file, such as 16 for 100 "
                          "Gb/s",
                          settings->rate);
}

static bool check_member(const struct subnet *subnet, const struct command_case *what,
                         const struct target *target, const struct command_member *member,
                         struct command_result *result)
{
    const struct node *node = subnet_node(subnet, subnet_find_node(subnet, member->guid));
    unsigned line = 0;

    if (!member->guid ||
        (member->membership != MEMBER_LIMITED && member->membership != MEMBER_FULL))
        return command_refuse(result, COMMAND_INVALID,
                              "a member needs a port GUID, and is full or limited");
    if (node && !subnet_find_port(subnet, member->guid).node)
        return command_refuse(result, COMMAND_INVALID,
                              "0x%016" PRIx64 " is the node GUID of %s, not a port GUID",
                              member->guid, node_label(node).text);
    return member->membership == MEMBER_FULL ||
           filed_membership(subnet, target, member->guid, &line) <= MEMBER_LIMITED ||
           refuse_filed_member(subnet, what, target, member->guid, result);
}

/* By GUID, with the index of its last mention. */
static const struct cow_map *last_mentions(const struct command_partition *asked)
{
    const struct cow_map *last = NULL;

    for (size_t i = 0; i < asked->members.n; i++)
        cow_map_put(&last, (struct cow_key){0, asked->members.items[i].guid})->value = i;
    return last;
}

/* Returns whether it has changed anything. */
static bool put_member(struct edits *edits, const struct partition_rules *rules, uint16_t key,
                       const struct command_member *member)
{
    const struct member_edit *old = edits_member(edits, member->guid, key);
    uint32_t top = 0;

    for (size_t i = partition_first_addition(rules, member->guid);
         i < rules->n_additions && rules->additions[i].guid == member->guid; i++)
        top = MAX(top, rules->additions[i].index0_rank);
    uint32_t rank = !member->index0 ? 0 : old && top && old->index0_rank == top ? top : top + 1;

    if (old && old->membership == member->membership && old->index0_rank == rank)
        return false;
    struct member_edit *row = cow_new(sizeof(*row), NULL);

    row->guid = member->guid;
    row->key = key;
    row->membership = member->membership;
    row->index0_rank = rank;
    cow_replace(&cow_map_put(&edits->members, (struct cow_key){row->guid, key})->object, row);
    return true;
}

static bool settings_equal(const struct partition_settings *a, const struct partition_settings *b)
{
    return a->ipoib == b->ipoib && a->has_sl == b->has_sl && a->sl == b->sl && a->mtu == b->mtu &&
           a->rate == b->rate;
}

bool partition_edits_equal(const struct partition_edit *a, const struct partition_edit *b)
{
    return !a || !b ? a == b
                    : settings_equal(&a->settings, &b->settings) && strcmp(a->name, b->name) == 0 &&
                          a->goes_with_last_member == b->goes_with_last_member;
}

static struct partition_settings overlaid(struct partition_settings old,
                                          const struct partition_settings *given)
{
    return (struct partition_settings){.ipoib = old.ipoib || given->ipoib,
                                       .has_sl = old.has_sl || given->has_sl,
                                       .sl = given->has_sl ? given->sl : old.sl,
                                       .mtu = given->mtu ? given->mtu : old.mtu,
                                       .rate = given->rate ? given->rate : old.rate};
}

static void put_partition(struct edits *edits, const struct partition_edit *wanted)
{
    if (partition_edits_equal(edits_partition(edits, wanted->key), wanted))
        return;
    struct partition_edit *row = cow_new(sizeof(*row), NULL);

    row->key = wanted->key;
    row->settings = wanted->settings;
    row->goes_with_last_member = wanted->goes_with_last_member;
    memcpy(row->name, wanted->name, sizeof(row->name));
    cow_replace(&cow_map_put(&edits->partitions, (struct cow_key){0, row->key})->object, row);
}

static void say_what_was_added(const struct command_case *what, const struct target *target,
                               size_t n_added, bool new_settings, struct command_result *result)
{
    const struct partition_settings *given = &what->command->partition.settings;
    const char *name = target->row.name;
    bool ipoib = target->row.settings.ipoib ||
                 (is_in_file(target) && target->files->partitions[target->rule].ipoib);

    if (!target->exists || n_added)
        command_say(result, "added %s%s: %zu %s", target->exists ? "to " : "", name, n_added,
                    ports(n_added));
    if (target->exists && new_settings)
        command_say(result, "changed the settings of %s", name);
    if (!result->text[0])
        command_say(result, "%s is already as asked", name);
    if ((given->mtu || given->rate) && !ipoib)
        command_say(result, "its mtu and rate count only once it has IPoIB");
    if (given->rate && options_cap_rate(&what->config->options, given->rate) != given->rate)
        command_say(result, "max_rate_enum lowers its rate");
}

bool plan_partition_add(struct subnet *subnet, const struct command_case *what,
                        struct command_result *result)
{
    const struct command_partition *asked = &what->command->partition;
    bool only_sets = what->command->verb == COMMAND_PARTITION_SET;
    struct target target = {0};
    size_t n_added = 0;

    if (!find_target(subnet, what, &target, result))
        return false;
    if (only_sets && !target.exists)
        return refuse_unknown(asked, result);
    if (only_sets && asked->members.n)
        return command_refuse(result, COMMAND_INVALID, "partition set takes no members");
    if (!check_name(subnet, &target, result) ||
        !check_settings(&asked->settings, &what->config->options, result))
        return false;
    if (!target.row.key && !(result->pkey = target.row.key = pkey_free_key(subnet)))
        return command_refuse(result, COMMAND_CONFLICT, "every P_Key is in use");
    const struct cow_map *last = last_mentions(asked);
    struct partition_settings old = target.row.settings;
    bool good = true;

    for_each_entry (entry, last)
        good = good &&
               check_member(subnet, what, &target, &asked->members.items[entry->value], result);
    for_each_entry (entry, good ? last : NULL)
        n_added += put_member(&subnet->edits, what->config->partitions, target.row.key,
                              &asked->members.items[entry->value]);
    cow_release(last);
    if (!good)
        return false;
    target.row.settings = overlaid(old, &asked->settings);
    bool new_settings = !settings_equal(&old, &target.row.settings);

    if (!target.exists || n_added || new_settings)
        put_partition(&subnet->edits, &target.row);
    say_what_was_added(what, &target, n_added, new_settings, result);
    return true;
}

/* ---------------------------------------------------------------- Removing */

bool partition_edit_only_attaches(const struct config *config, const struct partition_edit *edit)
{
    const struct partition_rules *files = config_files(config)->partitions;

    return settings_equal(&edit->settings, &(struct partition_settings){0}) &&
           partition_rule_for(files, edit->name, edit->key) < files->n;
}

void partition_edit_tidy(struct edits *edits, const struct config *config, uint16_t key)
{
    const struct partition_edit *row = edits_partition(edits, key);
    const struct partition_rules *rules = config->partitions;

    if (!row || !(row->goes_with_last_member || partition_edit_only_attaches(config, row)))
        return;
    for (size_t i = 0; i < rules->n_additions; i++)
        if (rules->additions[i].key == key && edits_member(edits, rules->additions[i].guid, key))
            return;
    cow_map_remove(&edits->partitions, (struct cow_key){0, key});
}

static bool remove_partition(struct subnet *subnet, const struct command_case *what,
                             const struct target *target, struct command_result *result)
{
    const struct partition_rules *rules = what->config->partitions;
    uint16_t key = target->row.key;
    size_t n = 0;

    if (key == IB_PKEY_DEFAULT)
        return command_refuse(result, COMMAND_CONFLICT, "the default partition cannot be removed");
    if (is_in_file(target))
        return command_refuse(result, COMMAND_CONFLICT,
                              "%s:%u defines %s; a command cannot take away what a file grants",
                              command_file_path(what->config, DOCUMENT_PARTITIONS),
                              target->files->partitions[target->rule].line, target->row.name);
    for (size_t i = 0; i < rules->n_additions; i++) {
        if (rules->additions[i].key != key)
            continue;
        cow_map_remove(&subnet->edits.members, (struct cow_key){rules->additions[i].guid, key});
        n++;
    }
    cow_map_remove(&subnet->edits.partitions, (struct cow_key){0, key});
    command_say(result, "removed %s: %zu %s", target->row.name, n, ports(n));
    return true;
}

/* Every port is in the default partition, so there a command may take back its own upgrade.
 * Elsewhere, "removed" must mean that the port no longer has the key. */
static bool may_leave(const struct subnet *subnet, const struct command_case *what,
                      const struct target *target, uint64_t guid, struct command_result *result)
{
    const struct member_edit *row = edits_member(&subnet->edits, guid, target->row.key);
    unsigned line = 0;
    enum membership filed = filed_membership(subnet, target, guid, &line);

    if (filed != MEMBER_NONE && !(row && target->row.key == IB_PKEY_DEFAULT &&
                                  (row->membership > filed || row->index0_rank)))
        return refuse_filed_member(subnet, what, target, guid, result);
    return row || what->command->partition.may_be_absent ||
           command_refuse(result, COMMAND_NOT_FOUND, "%s is no member of %s",
                          member_label(subnet, guid).text, target->row.name);
}

bool plan_partition_remove(struct subnet *subnet, const struct command_case *what,
                           struct command_result *result)
{
    const struct command_partition *asked = &what->command->partition;
    struct target target = {0};
    size_t n = 0;

    if (!find_target(subnet, what, &target, result))
        return false;
    if (!target.exists && !asked->may_be_absent)
        return refuse_unknown(asked, result);
    if (target.exists && asked->members.n == 0)
        return remove_partition(subnet, what, &target, result);
    for_each_item (member, &asked->members)
        if (!may_leave(subnet, what, &target, member->guid, result))
            return false;
    for_each_item (member, &asked->members) {
        if (!edits_member(&subnet->edits, member->guid, target.row.key))
            continue;
        cow_map_remove(&subnet->edits.members, (struct cow_key){member->guid, target.row.key});
        n++;
    }
    if (n == 0) {
        command_say(result, "there is nothing to remove from %s", target.row.name);
        return true;
    }
    partition_edit_tidy(&subnet->edits, what->config, target.row.key);
    bool gone = !is_in_file(&target) && !edits_partition(&subnet->edits, target.row.key);

    command_say(result, "removed %s%s: %zu %s", gone ? "" : "from ", target.row.name, n, ports(n));
    if (target.row.key == IB_PKEY_DEFAULT)
        command_say(result, "every port keeps what the partitions file gives it there");
    return true;
}
