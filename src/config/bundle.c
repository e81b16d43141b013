#include "bundle.h"

#include <string.h>

/* Follows the caller's own fields. */
struct holdings {
    const struct cow_vec *objects;
    size_t n;
};

static struct holdings *holdings_of(const void *bundle)
{
    const struct cow *cow = bundle;

    return (struct holdings *)((const char *)bundle + cow->size) - 1;
}

static void bundle_children(const void *bundle, void (*visit)(const void *))
{
    visit(holdings_of(bundle)->objects);
}

void *bundle_new(size_t size)
{
    return cow_new(size + sizeof(struct holdings), bundle_children);
}

void bundle_hold(void *bundle, const void *object)
{
    struct holdings *holdings = holdings_of(bundle);

    cow_replace(cow_vec_slot(&holdings->objects, holdings->n++), object);
}

void *bundle_copy(void *bundle, const void *bytes, size_t size)
{
    struct blob *blob = blob_new(bytes, size);

    bundle_hold(bundle, blob);
    return blob->bytes;
}

const char *bundle_string(void *bundle, const char *text)
{
    return bundle_copy(bundle, text, strlen(text));
}
