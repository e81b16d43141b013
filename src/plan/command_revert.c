/* revert: puts back what one change replaced, provided that all it wrote is still there. */
#include "command_parts.h"

#include "sqlsm/config/edited.h"
#include "sqlsm/plan/policy.h"
#include "sqlsm/subnet/policy_change.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct undoing {
    const struct policy_change *change;
    const struct config *config;
    const struct subnet *now;
    struct subnet *draft;
    struct command_result *result;
    size_t n_undone;
};

/* The first one stands. */
PRINTF_LIKE(2, 3) static void conflict(struct undoing *undoing, const char *format, ...)
{
    const struct policy_change *change = undoing->change;
    struct command_result *result = undoing->result;
    char reason[COMMAND_TEXT_SIZE];
    va_list arguments;

    if (result->outcome != COMMAND_DONE)
        return;
    va_start(arguments, format);
    vsnprintf(reason, sizeof(reason), format, arguments);
    va_end(arguments);
    command_refuse(result, COMMAND_CONFLICT, "change %" PRId64 " cannot be reverted: %s",
                   change->id, reason);
    if (change->later_cause)
        command_say(result, "see change %" PRId64 " (%s)", change->later_id,
                    (const char *)change->later_cause->bytes);
}

static const void *object_of(const struct cow_entry *entry)
{
    return entry ? entry->object : NULL;
}

static void put_back(struct undoing *undoing, const struct cow_map **map, struct cow_key key,
                     const void *row)
{
    if (row)
        cow_replace(&cow_map_put(map, key)->object, cow_retain(row));
    else
        cow_map_remove(map, key);
    undoing->n_undone++;
}

static void undo_documents(struct undoing *undoing)
{
    for (unsigned kind = 0; kind < DOCUMENT_KINDS; kind++) {
        const struct document *old = undoing->change->before->policy[kind];
        const struct document *written = undoing->change->after->policy[kind];
        const struct document *now = undoing->now->policy[kind];

        if (!written || (!old && !written->text))
            continue;
        if (!old)
            conflict(undoing, "no %s policy was in force before it", document_kind_name(kind));
        else if (!now || !blob_equal(now->text, written->text))
            conflict(undoing, "the %s policy has changed since", document_kind_name(kind));
        else
            cow_replace(&undoing->draft->policy[kind], cow_retain(old));
        undoing->n_undone++;
    }
}

/* Whether a member would be left behind that the change did not add. */
static bool has_other_members(const struct undoing *undoing, uint16_t key)
{
    const struct partition_rules *rules = undoing->config->partitions;

    for (size_t i = 0; i < rules->n_additions; i++)
        if (rules->additions[i].key == key &&
            !edits_member(&undoing->change->after->edits, rules->additions[i].guid, key))
            return true;
    return false;
}

static void require_name_and_key(struct undoing *undoing, const struct partition_edit *row)
{
    const struct partition *keyed =
        cow_map_get(undoing->now->partitions, (struct cow_key){0, row->key});

    if (keyed && strcmp(keyed->name, row->name) != 0)
        conflict(undoing, "P_Key 0x%04x now belongs to partition %s", row->key, keyed->name);
    for_each_entry (entry, keyed ? NULL : undoing->now->partitions)
        if (strcmp(((const struct partition *)entry->object)->name, row->name) == 0)
            conflict(undoing, "another partition is now called %s", row->name);
}

static void undo_partition(void *context, const struct cow_entry *before,
                           const struct cow_entry *after)
{
    struct undoing *undoing = context;
    const struct partition_edit *old = object_of(before), *written = object_of(after);
    const struct partition_edit *either = (before ? before : after)->object;
    const struct partition_edit *now = edits_partition(&undoing->now->edits, either->key);

    /* The members of a file's partition share such a row, whichever command came first. */
    if ((!old || !written) && partition_edit_only_attaches(undoing->config, either))
        return;
    if (old)
        require_name_and_key(undoing, old);
    if (!partition_edits_equal(now, written))
        conflict(undoing, "partition %s has been %s since", either->name,
                 !now       ? "removed"
                 : !written ? "made again"
                            : "changed");
    struct partition_edit *bare = cow_clone(either);

    bare->settings = (struct partition_settings){0};
    if (!old && has_other_members(undoing, either->key)) {
        if (!partition_edit_only_attaches(undoing->config, bare))
            conflict(undoing, "partition %s has gained members since", either->name);
        old = bare;
    }
    put_back(undoing, &undoing->draft->edits.partitions, (struct cow_key){0, either->key}, old);
    cow_release(bare);
}

static bool members_equal(const struct member_edit *a, const struct member_edit *b)
{
    return !a || !b ? a == b : a->membership == b->membership && a->index0_rank == b->index0_rank;
}

/* A key may since have passed to another tenant, whom the port must not join. */
static void require_same_partition(struct undoing *undoing, const struct partition_edit *then)
{
    struct edits *edits = &undoing->draft->edits;
    const struct partition_edit *now = edits_partition(edits, then->key);

    if (now && strcmp(now->name, then->name) == 0)
        return;
    require_name_and_key(undoing, then);
    if (now || !partition_edit_only_attaches(undoing->config, then))
        conflict(undoing, "partition %s has been removed since", then->name);
    else
        put_back(undoing, &edits->partitions, (struct cow_key){0, then->key}, then);
}

static void undo_member(void *context, const struct cow_entry *before,
                        const struct cow_entry *after)
{
    struct undoing *undoing = context;
    const struct member_edit *old = object_of(before), *either = (before ? before : after)->object;
    const struct partition_edit *then =
        cow_map_get(undoing->change->partitions, (struct cow_key){0, either->key});
    const struct partition_edit *now = edits_partition(&undoing->now->edits, either->key);
    const struct partition_rules *files = config_files(undoing->config)->partitions;

    if (!then || (after && now && strcmp(now->name, then->name) != 0)) {
        conflict(undoing, "P_Key 0x%04x now belongs to another partition", either->key);
        return;
    }
    if (!members_equal(edits_member(&undoing->now->edits, either->guid, either->key),
                       object_of(after)))
        conflict(undoing, "the membership of 0x%016" PRIx64 " in %s has changed since",
                 either->guid, then->name);
    if (old)
        require_same_partition(undoing, then);
    if (either->key == undoing->change->remade_key &&
        partition_rule_for(files, then->name, then->key) == files->n)
        conflict(undoing, "partition %s has been made again since, with other members", then->name);
    put_back(undoing, &undoing->draft->edits.members, (struct cow_key){either->guid, either->key},
             old);
}

/* Reverting the first or the last of a partition's members tidies up as removing them would. */
static void tidy_partitions(struct undoing *undoing)
{
    const struct cow_map *keys = NULL;

    for_each_entry (entry, undoing->change->after->edits.members)
        cow_map_put(&keys, (struct cow_key){0, ((const struct member_edit *)entry->object)->key});
    for_each_entry (entry, keys)
        partition_edit_tidy(&undoing->draft->edits, undoing->config, (uint16_t)entry->key.low);
    cow_release(keys);
}

static void undo_hardware(void *context, const struct cow_entry *before,
                          const struct cow_entry *after)
{
    struct undoing *undoing = context;
    const struct hardware_edit *old = object_of(before), *written = object_of(after);
    const struct cow_entry *either = before ? before : after;
    const struct hardware_edit *row = either->object;
    const struct hardware_edit *now = cow_map_get(undoing->now->edits.hardware, either->key);
    struct port_ref ref = {subnet_find_node(undoing->now, row->node_guid), row->port};
    const struct port *port = subnet_port(undoing->now, ref);

    if (!port || (row->kind == EDIT_RETIRE && ref.port && !port->cable.live))
        conflict(undoing, "hardware that has been retired cannot be brought back");
    else if (!now || !written ? now != written : !blob_equal(now->reason, written->reason))
        conflict(undoing, "another command has dealt with %s since",
                 port_or_node_label(undoing->now, ref).text);
    put_back(undoing, &undoing->draft->edits.hardware, either->key, old);
}

static void require_usable_policy(struct undoing *undoing)
{
    const struct subnet *draft = undoing->draft;
    bool same_files = memcmp(draft->policy, undoing->now->policy, sizeof(draft->policy)) == 0;
    char *error = NULL;
    const struct config *files = same_files
                                     ? cow_retain(undoing->config)
                                     : config_with_policy(undoing->config, draft->policy, &error);

    if (files)
        error = config_clash_with_edits(files, &draft->edits);
    if (error)
        conflict(undoing, "%s", error);
    free(error);
    cow_release(files);
}

bool plan_revert(struct subnet *subnet, const struct command_case *what,
                 struct command_result *result)
{
    const struct policy_change *change = what->reverted;

    if (!change)
        return command_refuse(result, COMMAND_NOT_FOUND, "the history has no change %" PRId64,
                              what->command->change);
    const struct edits *before = &change->before->edits, *after = &change->after->edits;
    struct undoing undoing = {change, what->config, subnet, subnet_fork(subnet), result, 0};

    undo_documents(&undoing);
    cow_map_diff(before->partitions, after->partitions, undo_partition, &undoing);
    cow_map_diff(before->members, after->members, undo_member, &undoing);
    tidy_partitions(&undoing);
    cow_map_diff(before->hardware, after->hardware, undo_hardware, &undoing);
    require_usable_policy(&undoing);
    if (undoing.n_undone == 0 && result->outcome == COMMAND_DONE)
        command_refuse(result, COMMAND_INVALID, "change %" PRId64 " did not change the policy: %s",
                       change->id, (const char *)change->cause->bytes);
    if (result->outcome == COMMAND_DONE) {
        plan_take_policy(subnet, undoing.draft);
        command_say(result, "reverted change %" PRId64 ": %s", change->id,
                    (const char *)change->cause->bytes);
    }
    cow_release(undoing.draft);
    return result->outcome == COMMAND_DONE;
}
