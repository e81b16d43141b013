/* Copy-on-write objects, and two containers of them.
 *   (1) An object with more than one reference never changes, so any thread may read it.
 *   (2) Editing copies only the path from the root to the object, so two versions share the rest,
 *       and comparing them costs what differs.
 * Every such object starts with a struct cow. A NULL container is an empty one. */
#pragma once

#include "sqlsm/base/util.h"

/* Calls `visit` on every object that this one holds a reference to (NULL is allowed). */
typedef void cow_children(const void *object, void (*visit)(const void *child));

struct cow {
    _Atomic uint32_t references;
    uint32_t size;
    cow_children *children; /* NULL for plain bytes. */
};

/* Zeroed, with one reference. `size` includes the struct cow. */
NEVER_NULL void *cow_new(size_t size, cow_children *children);
NEVER_NULL void *cow_clone(const void *object);
void *cow_retain(const void *object); /* Accepts NULL. */
void cow_release(const void *object); /* Accepts NULL. */

/* `slot` is the address of a pointer that holds a reference, inside something writable. */
NEVER_NULL void *cow_edit(void *slot);                /* Makes *slot writable, and returns it. */
NEVER_NULL void *cow_resize(void *slot, size_t size); /* Likewise; added bytes are zero. */
void cow_replace(void *slot, const void *object);     /* Takes over the caller's reference. */

struct blob {
    struct cow cow;
    size_t size;
    uint8_t bytes[]; /* Followed by a NUL, so that text can be used as it is. */
};
NEVER_NULL struct blob *blob_new(const void *bytes, size_t size); /* NULL bytes: zeroes. */
bool blob_equal(const struct blob *a, const struct blob *b);      /* Accepts NULL. */

static inline const char *blob_text(const struct blob *blob) /* "" for NULL. */
{
    return blob ? (const char *)blob->bytes : "";
}

/* Objects by small index. */
enum { COW_CHUNK = 128 };
struct cow_chunk {
    struct cow cow;
    const void *items[COW_CHUNK];
};
struct cow_vec {
    struct cow cow;
    size_t n_chunks;
    const struct cow_chunk *chunks[];
};

static inline const void *cow_vec_get(const struct cow_vec *vec, size_t index)
{
    if (!vec || index / COW_CHUNK >= vec->n_chunks || !vec->chunks[index / COW_CHUNK])
        return NULL;
    return vec->chunks[index / COW_CHUNK]->items[index % COW_CHUNK];
}
/* A writable slot, for cow_edit or cow_replace. */
NEVER_NULL const void **cow_vec_slot(const struct cow_vec **vec, size_t index);
/* Reports, in order, each index whose pointers differ. Either pointer may be NULL. */
void cow_vec_diff(const struct cow_vec *old, const struct cow_vec *new,
                  void (*differs)(void *context, size_t index, const void *old, const void *new),
                  void *context);

/* A number, an object or both, by 128-bit key. The order depends on the keys alone. */
struct cow_key {
    uint64_t high, low;
};
struct cow_entry {
    struct cow_key key;
    uint64_t value;
    const void *object;
};
struct cow_map;
struct cow_key name_key(const char *name); /* A hash, wide enough to stand for the name. */

const struct cow_entry *cow_map_find(const struct cow_map *map, struct cow_key key);
const void *cow_map_get(const struct cow_map *map, struct cow_key key); /* The object, or NULL. */
/* Adds a zeroed entry if need be. Use cow_edit or cow_replace on its `object`. */
NEVER_NULL struct cow_entry *cow_map_put(const struct cow_map **map, struct cow_key key);
void cow_map_remove(const struct cow_map **map, struct cow_key key);
size_t cow_map_count(const struct cow_map *map);
const struct cow_entry *cow_map_next(const struct cow_map *map, const struct cow_entry *after);
void cow_map_diff(const struct cow_map *old, const struct cow_map *new,
                  void (*differs)(void *context, const struct cow_entry *old,
                                  const struct cow_entry *new),
                  void *context);

/* To edit a map while walking it, walk a retained reference to it. */
#define for_each_entry(entry, map)                                                                 \
    for (const struct cow_entry *(entry) = cow_map_next(map, NULL); (entry);                       \
         (entry) = cow_map_next(map, entry))
