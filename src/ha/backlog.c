#include "backlog.h"

#include <string.h>

void backlog_add(struct backlog *backlog, struct store_changeset changeset)
{
    array_push(&backlog->changesets, changeset);
    backlog->bytes += sizeof(changeset) + changeset.size;
}

long backlog_find(const struct backlog *backlog, struct store_position position)
{
    const struct store_changeset *all = backlog->changesets.items;
    size_t n = backlog->changesets.n;

    for (size_t i = 0; i < n; i++)
        if (store_position_equal(all[i].from, position))
            return (long)i;
    return n > 0 && store_position_equal(all[n - 1].to, position) ? (long)n : -1;
}

void backlog_forget(struct backlog *backlog, size_t n)
{
    struct store_changeset *all = backlog->changesets.items;

    if (n == 0)
        return;
    for (size_t i = 0; i < n; i++) {
        backlog->bytes -= sizeof(*all) + all[i].size;
        free((void *)all[i].bytes);
    }
    backlog->changesets.n -= n;
    memmove(all, all + n, backlog->changesets.n * sizeof(*all));
}

void backlog_clear(struct backlog *backlog)
{
    backlog_forget(backlog, backlog->changesets.n);
    array_free(&backlog->changesets);
}
