/* A fixed number of shards, each a sorted array: an edit copies one shard, and the order never
 * depends on how the map came to be. */
#include "sqlsm/base/cow.h"

#include <string.h>

enum { SHARDS = 2048 };

struct shard {
    struct cow cow;
    size_t n;
    struct cow_entry entries[];
};

struct cow_map {
    struct cow cow;
    size_t n;
    const struct cow_vec *shards;
};

static void shard_children(const void *object, void (*visit)(const void *))
{
    const struct shard *shard = object;

    for (size_t i = 0; i < shard->n; i++)
        visit(shard->entries[i].object);
}

static void map_children(const void *object, void (*visit)(const void *))
{
    visit(((const struct cow_map *)object)->shards);
}

static size_t shard_of(struct cow_key key)
{
    return hash_u64(key.low + key.high * 0x9e3779b97f4a7c15u) % SHARDS;
}

static int compare(struct cow_key a, struct cow_key b)
{
    if (a.high != b.high)
        return a.high < b.high ? -1 : 1;
    return (a.low > b.low) - (a.low < b.low);
}

static size_t first_not_below(const struct shard *shard, struct cow_key key)
{
    size_t low = 0, high = shard->n;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (compare(shard->entries[middle].key, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct cow_entry *cow_map_find(const struct cow_map *map, struct cow_key key)
{
    const struct shard *shard = map ? cow_vec_get(map->shards, shard_of(key)) : NULL;

    if (!shard)
        return NULL;
    size_t at = first_not_below(shard, key);

    return at < shard->n && compare(shard->entries[at].key, key) == 0 ? &shard->entries[at] : NULL;
}

const void *cow_map_get(const struct cow_map *map, struct cow_key key)
{
    const struct cow_entry *entry = cow_map_find(map, key);

    return entry ? entry->object : NULL;
}

struct cow_entry *cow_map_put(const struct cow_map **slot, struct cow_key key)
{
    if (!*slot)
        *slot = cow_new(sizeof(struct cow_map), map_children);
    struct cow_map *map = cow_edit(slot);
    const void **shard_slot = cow_vec_slot(&map->shards, shard_of(key));

    if (!*shard_slot)
        *shard_slot = cow_new(sizeof(struct shard), shard_children);
    struct shard *shard = cow_edit(shard_slot);
    size_t at = first_not_below(shard, key);

    if (at == shard->n || compare(shard->entries[at].key, key) != 0) {
        shard = cow_resize(shard_slot, sizeof(*shard) + (shard->n + 1) * sizeof(struct cow_entry));
        memmove(shard->entries + at + 1, shard->entries + at,
                (shard->n - at) * sizeof(struct cow_entry));
        shard->entries[at] = (struct cow_entry){.key = key};
        shard->n++;
        map->n++;
    }
    return &shard->entries[at];
}

void cow_map_remove(const struct cow_map **slot, struct cow_key key)
{
    if (!cow_map_find(*slot, key))
        return;
    struct cow_map *map = cow_edit(slot);
    struct shard *shard = cow_edit(cow_vec_slot(&map->shards, shard_of(key)));
    size_t at = first_not_below(shard, key);

    cow_release(shard->entries[at].object);
    shard->n--;
    map->n--;
    memmove(shard->entries + at, shard->entries + at + 1,
            (shard->n - at) * sizeof(struct cow_entry));
}

size_t cow_map_count(const struct cow_map *map)
{
    return map ? map->n : 0;
}

const struct cow_entry *cow_map_next(const struct cow_map *map, const struct cow_entry *after)
{
    size_t at = after ? shard_of(after->key) : 0;

    if (cow_map_count(map) == 0)
        return NULL;
    if (after) {
        const struct shard *shard = cow_vec_get(map->shards, at++);

        if (shard && after + 1 < shard->entries + shard->n)
            return after + 1;
    }
    for (; at < SHARDS; at++) {
        const struct shard *shard = cow_vec_get(map->shards, at);

        if (shard && shard->n)
            return shard->entries;
    }
    return NULL;
}

struct map_diff {
    void (*differs)(void *context, const struct cow_entry *old, const struct cow_entry *new);
    void *context;
};

static void diff_shards(void *context, size_t index, const void *old_shard, const void *new_shard)
{
    static const struct shard empty;
    const struct map_diff *diff = context;
    const struct shard *before = old_shard ? old_shard : &empty;
    const struct shard *after = new_shard ? new_shard : &empty;

    (void)index;
    for (size_t i = 0, j = 0; i < before->n || j < after->n;) {
        int order = i == before->n  ? 1
                    : j == after->n ? -1
                                    : compare(before->entries[i].key, after->entries[j].key);
        const struct cow_entry *was = order <= 0 ? &before->entries[i++] : NULL;
        const struct cow_entry *is = order >= 0 ? &after->entries[j++] : NULL;

        if (!was || !is || was->object != is->object || was->value != is->value)
            diff->differs(diff->context, was, is);
    }
}

void cow_map_diff(const struct cow_map *old, const struct cow_map *new,
                  void (*differs)(void *context, const struct cow_entry *old,
                                  const struct cow_entry *new),
                  void *context)
{
    cow_vec_diff(old ? old->shards : NULL, new ? new->shards : NULL, diff_shards,
                 &(struct map_diff){differs, context});
}

struct cow_key name_key(const char *name)
{
    return (struct cow_key){hash_bytes(1, name, strlen(name)), hash_bytes(2, name, strlen(name))};
}
