#include "sqlsm/base/cow.h"

#include <stdatomic.h>
#include <string.h>

void *cow_new(size_t size, cow_children *children)
{
    struct cow *object = xcalloc(1, size);

    atomic_init(&object->references, 1);
    object->size = (uint32_t)size;
    object->children = children;
    return object;
}

void *cow_retain(const void *object)
{
    struct cow *header = (struct cow *)object;

    if (header)
        atomic_fetch_add_explicit(&header->references, 1, memory_order_relaxed);
    return header;
}

void cow_release(const void *object)
{
    struct cow *header = (struct cow *)object;

    if (!header || atomic_fetch_sub_explicit(&header->references, 1, memory_order_acq_rel) != 1)
        return;
    if (header->children)
        header->children(header, cow_release);
    free(header);
}

static void retain_child(const void *child)
{
    cow_retain(child);
}

void *cow_clone(const void *object)
{
    const struct cow *header = object;
    struct cow *copy = xrealloc(NULL, header->size);

    atomic_init(&copy->references, 1);
    copy->size = header->size;
    copy->children = header->children;
    memcpy(copy + 1, header + 1, header->size - sizeof(*header));
    if (copy->children)
        copy->children(copy, retain_child);
    return copy;
}

/* Slots have many pointer types, so they are read and written as bytes. */
static struct cow *slot_read(const void *slot)
{
    struct cow *object;

    memcpy(&object, slot, sizeof(object));
    return object;
}

void cow_replace(void *slot, const void *object)
{
    struct cow *old = slot_read(slot);

    memcpy(slot, &object, sizeof(object));
    cow_release(old);
}

void *cow_edit(void *slot)
{
    struct cow *object = slot_read(slot);

    if (atomic_load_explicit(&object->references, memory_order_acquire) > 1) {
        object = cow_clone(object);
        cow_replace(slot, object);
    }
    return object;
}

void *cow_resize(void *slot, size_t size)
{
    struct cow *object = xrealloc(cow_edit(slot), size);

    if (size > object->size)
        memset((char *)object + object->size, 0, size - object->size);
    object->size = (uint32_t)size;
    memcpy(slot, &object, sizeof(object));
    return object;
}

struct blob *blob_new(const void *bytes, size_t size)
{
    struct blob *blob = cow_new(sizeof(*blob) + size + 1, NULL);

    blob->size = size;
    if (bytes)
        memcpy(blob->bytes, bytes, size);
    return blob;
}

bool blob_equal(const struct blob *a, const struct blob *b)
{
    return a == b || (a && b && a->size == b->size && memcmp(a->bytes, b->bytes, a->size) == 0);
}

static void chunk_children(const void *object, void (*visit)(const void *))
{
    const struct cow_chunk *chunk = object;

    for (size_t i = 0; i < COW_CHUNK; i++)
        visit(chunk->items[i]);
}

static void vec_children(const void *object, void (*visit)(const void *))
{
    const struct cow_vec *vec = object;

    for (size_t i = 0; i < vec->n_chunks; i++)
        visit(vec->chunks[i]);
}

const void **cow_vec_slot(const struct cow_vec **slot, size_t index)
{
    size_t at = index / COW_CHUNK;

    if (!*slot)
        *slot = cow_new(sizeof(struct cow_vec), vec_children);
    struct cow_vec *vec = cow_edit(slot);

    if (at >= vec->n_chunks) {
        vec = cow_resize(slot, sizeof(*vec) + (at + 1) * sizeof(vec->chunks[0]));
        vec->n_chunks = at + 1;
    }
    if (!vec->chunks[at])
        vec->chunks[at] = cow_new(sizeof(struct cow_chunk), chunk_children);
    struct cow_chunk *chunk = cow_edit(&vec->chunks[at]);

    return &chunk->items[index % COW_CHUNK];
}

void cow_vec_diff(const struct cow_vec *old, const struct cow_vec *new,
                  void (*differs)(void *context, size_t index, const void *old, const void *new),
                  void *context)
{
    size_t n_old = old ? old->n_chunks : 0, n_new = new ? new->n_chunks : 0;

    for (size_t at = 0; old != new &&at < MAX(n_old, n_new); at++) {
        const struct cow_chunk *before = at < n_old ? old->chunks[at] : NULL;
        const struct cow_chunk *after = at < n_new ? new->chunks[at] : NULL;

        for (size_t i = 0; before != after && i < COW_CHUNK; i++) {
            const void *was = before ? before->items[i] : NULL;
            const void *is = after ? after->items[i] : NULL;

            if (was != is)
                differs(context, at * COW_CHUNK + i, was, is);
        }
    }
}
