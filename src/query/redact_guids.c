#include "redact_guids.h"

#include <endian.h>
#include <string.h>

#define FIRST_ALIAS UINT64_C(0x0200000000500000) /* Locally administered: no maker's. */
enum { STRIDE = 0x100, NEAR = 8, TAIL = 0xffffff };

static struct cow_key key_of(uint64_t number)
{
    return (struct cow_key){0, number};
}

static uint64_t far_from_last(const struct guid_aliases *aliases)
{
    return (MAX(aliases->last, FIRST_ALIAS) | (STRIDE - 1)) + 1;
}

static void assign(struct guid_aliases *aliases, uint64_t guid, uint64_t alias)
{
    cow_map_put(&aliases->by_guid, key_of(guid))->value = alias;
    cow_map_put(&aliases->by_tail, key_of(guid & TAIL))->value = alias & TAIL;
    aliases->last = alias;
}

void guid_aliases_add(struct guid_aliases *aliases, uint64_t guid)
{
    if (guid)
        array_push(&aliases->known, guid);
}

static int by_value(const void *a, const void *b)
{
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;

    return (x > y) - (x < y);
}

void guid_aliases_assign(struct guid_aliases *aliases)
{
    if (aliases->known.n)
        qsort(aliases->known.items, aliases->known.n, sizeof(uint64_t), by_value);
    for (size_t i = 0; i < aliases->known.n; i++) {
        uint64_t guid = aliases->known.items[i];
        uint64_t gap = i ? guid - aliases->known.items[i - 1] : UINT64_MAX;

        assign(aliases, guid, gap <= NEAR ? aliases->last + gap : far_from_last(aliases));
    }
}

void guid_aliases_free(struct guid_aliases *aliases)
{
    array_free(&aliases->known);
    cow_release(aliases->by_guid);
    cow_release(aliases->by_tail);
}

bool guid_alias_exists(const struct guid_aliases *aliases, uint64_t guid)
{
    return cow_map_find(aliases->by_guid, key_of(guid));
}

uint64_t guid_alias(struct guid_aliases *aliases, uint64_t guid)
{
    if (!guid)
        return 0;
    if (!guid_alias_exists(aliases, guid))
        assign(aliases, guid, far_from_last(aliases));
    return cow_map_find(aliases->by_guid, key_of(guid))->value;
}

/* IPv6's solicited-node group, ff1x:601b:PKEY::1:ffXX:XXXX, ends as its port's GUID does. */
void guid_alias_in_gid(struct guid_aliases *aliases, uint8_t gid[IB_GID_SIZE])
{
    static const uint64_t solicited_node = UINT64_C(0x1ff000000);
    uint64_t low;

    memcpy(&low, gid + sizeof(low), sizeof(low));
    low = be64toh(low);
    if (gid[0] == 0xff && (low & ~(uint64_t)TAIL) == solicited_node) {
        const struct cow_entry *known = cow_map_find(aliases->by_tail, key_of(low & TAIL));

        low = solicited_node | (known ? known->value : guid_alias(aliases, low) & TAIL);
    } else if (low > UINT32_MAX || (gid[0] != 0xff && guid_alias_exists(aliases, low))) {
        low = guid_alias(aliases, low);
    }
    low = htobe64(low);
    memcpy(gid + sizeof(low), &low, sizeof(low));
}
