#include "sqlsm/subnet/policy_change.h"

static void children(const void *object, void (*visit)(const void *))
{
    const struct policy_change *change = object;

    visit(change->cause);
    visit(change->before);
    visit(change->after);
    visit(change->partitions);
    visit(change->later_cause);
}

struct policy_change *policy_change_new(void)
{
    return cow_new(sizeof(struct policy_change), children);
}
