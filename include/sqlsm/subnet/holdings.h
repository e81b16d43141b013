/* An index from a port to the keys of its records in one of the subnet's maps. It is a cow_map:
 * NULL is an empty one, and cow_release frees it. */
#pragma once

#include "sqlsm/subnet/records.h"

struct holdings {
    struct cow cow;
    size_t n;
    struct cow_key keys[]; /* A key that was added twice is here twice. */
};

/* Valid until the index changes. */
NEVER_NULL const struct holdings *holdings_of(const struct cow_map *index, struct port_ref port);
void holdings_add(const struct cow_map **index, struct port_ref port, struct cow_key key);
/* The key must be there. */
void holdings_remove(const struct cow_map **index, struct port_ref port, struct cow_key key);

static inline struct cow_key port_ref_key(struct port_ref port)
{
    return (struct cow_key){0, port_ref_pack(port)};
}
