#include "sqlsm/base/edits.h"

static void hardware_edit_children(const void *object, void (*visit)(const void *))
{
    visit(((const struct hardware_edit *)object)->reason);
}

struct hardware_edit *hardware_edit_new(void)
{
    return cow_new(sizeof(struct hardware_edit), hardware_edit_children);
}

const struct partition_edit *edits_partition(const struct edits *edits, uint16_t key)
{
    return cow_map_get(edits->partitions, (struct cow_key){0, key});
}

const struct member_edit *edits_member(const struct edits *edits, uint64_t guid, uint16_t key)
{
    return cow_map_get(edits->members, (struct cow_key){guid, key});
}

const struct hardware_edit *edits_hardware(const struct edits *edits, enum hardware_edit_kind kind,
                                           uint64_t node_guid, unsigned port)
{
    return cow_map_get(edits->hardware, hardware_edit_key(kind, node_guid, port));
}

bool edits_same(const struct edits *a, const struct edits *b)
{
    return a->partitions == b->partitions && a->members == b->members && a->hardware == b->hardware;
}

void edits_assign(struct edits *to, const struct edits *from)
{
    cow_replace(&to->partitions, from ? cow_retain(from->partitions) : NULL);
    cow_replace(&to->members, from ? cow_retain(from->members) : NULL);
    cow_replace(&to->hardware, from ? cow_retain(from->hardware) : NULL);
}
