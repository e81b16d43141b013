#include "sqlsm/subnet/holdings.h"

#include <assert.h>

const struct holdings *holdings_of(const struct cow_map *index, struct port_ref port)
{
    static const struct holdings none;
    const struct holdings *held = cow_map_get(index, port_ref_key(port));

    return held ? held : &none;
}

void holdings_add(const struct cow_map **index, struct port_ref port, struct cow_key key)
{
    size_t n = holdings_of(*index, port)->n;
    struct cow_entry *entry = cow_map_put(index, port_ref_key(port));

    if (!entry->object)
        entry->object = cow_new(sizeof(struct holdings), NULL);
    struct holdings *held = cow_resize(&entry->object, sizeof(*held) + (n + 1) * sizeof(key));

    held->keys[held->n++] = key;
}

void holdings_remove(const struct cow_map **index, struct port_ref port, struct cow_key key)
{
    struct holdings *held = cow_edit(&cow_map_put(index, port_ref_key(port))->object);
    size_t at = held->n - 1;

    while (held->keys[at].high != key.high || held->keys[at].low != key.low) {
        assert(at > 0);
        at--;
    }
    held->keys[at] = held->keys[--held->n];
    if (held->n == 0)
        cow_map_remove(index, port_ref_key(port));
}
