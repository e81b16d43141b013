/* Which index of a port's table each key gets. Queue pairs hold an index and not a key, so a key
 * stays where it is, and an index passes to another key only when no unused one is left. Index 0
 * is the exception. */
#include "pkey_private.h"
#include "sqlsm/base/log.h"
#include "sqlsm/base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

struct key {
    struct pkey_claim claim;
    bool remembered;       /* It had an index before we looked at the port. */
    struct pkey_claim was; /* As it was stored; its key is 0 if it was not. */
};

struct free_index {
    uint32_t freed;
    int32_t index;
};

/* One port's table, while it is being decided. */
struct layout {
    const struct subnet *subnet;
    struct port_ref ref;
    ARRAY(struct key) keys; /* Sorted by key. */
    uint16_t *holders;      /* For each index, the key that has it or last had it, or 0. */
    int32_t capacity;
    int32_t first_unused;              /* One past the highest index that is remembered. */
    int32_t first_free;                /* Every index below this one is in use. */
    uint32_t freed_now;                /* The `freed` of whatever becomes free this time. */
    ARRAY(struct free_index) reusable; /* The one free longest is last. Listed when first needed. */
    char left_out[1024];               /* The keys that found no room, as text. */
};

struct port_name {
    char text[256];
};

static struct port_name name_of(const struct layout *layout)
{
    const struct node *node = subnet_node(layout->subnet, layout->ref.node);
    struct port_name name;

    snprintf(name.text, sizeof(name.text),
             "node 0x%016" PRIx64 " port %u (%s, port GUID 0x%016" PRIx64 ")", node->guid,
             layout->ref.port, node_label(node).text, node->ports[layout->ref.port].guid);
    return name;
}

/* Adds the key if it is new, which moves the others. */
static struct key *key_of(struct layout *layout, uint16_t base)
{
    size_t low = 0, high = layout->keys.n;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (layout->keys.items[middle].claim.key == base)
            return &layout->keys.items[middle];
        if (layout->keys.items[middle].claim.key < base)
            low = middle + 1;
        else
            high = middle;
    }
    struct key added = {
        .claim = {.key = base, .index = PKEY_NO_INDEX, .both_index = PKEY_NO_INDEX}};

    array_push(&layout->keys, added);
    struct key *at = &layout->keys.items[low];

    memmove(at + 1, at, (layout->keys.n - 1 - low) * sizeof(*at));
    *at = added;
    return at;
}

/* Whether the claim remembers the index, and does not fill it. */
static bool leaves_free(const struct pkey_claim *claim, int32_t index)
{
    return claim->key && index != PKEY_NO_INDEX &&
           (claim->index == index ? claim->membership == MEMBER_NONE
                                  : claim->both_index == index && claim->membership != MEMBER_BOTH);
}

static bool in_use(struct layout *layout, int32_t index)
{
    return layout->holders[index] &&
           !leaves_free(&key_of(layout, layout->holders[index])->claim, index);
}

/* When the key left one of its indices, in the port's order; 0 if it has not. */
static uint32_t freed_order(const struct layout *layout, const struct key *key, int32_t index)
{
    if (!leaves_free(&key->claim, index))
        return 0;
    return leaves_free(&key->was, index) ? key->was.freed : layout->freed_now;
}

static void forget(struct layout *layout, int32_t index)
{
    if (index == PKEY_NO_INDEX || !layout->holders[index])
        return;
    struct pkey_claim *claim = &key_of(layout, layout->holders[index])->claim;

    *(claim->index == index ? &claim->index : &claim->both_index) = PKEY_NO_INDEX;
    layout->holders[index] = 0;
}

/* `slot` is one of the claim's two indices, and is unset. */
static void occupy(struct layout *layout, struct pkey_claim *claim, int32_t *slot, int32_t index)
{
    forget(layout, index);
    *slot = index;
    layout->holders[index] = claim->key;
    layout->first_unused = MAX(layout->first_unused, index + 1);
}

static void recall(struct layout *layout, const struct pkey_claims *claims)
{
    for (size_t i = 0; claims && i < claims->n; i++) {
        const struct pkey_claim *old = &claims->items[i];
        struct key *key = key_of(layout, old->key);

        key->was = *old;
        layout->freed_now = MAX(layout->freed_now, old->freed + 1);
        if (old->index != PKEY_NO_INDEX && old->index < layout->capacity)
            occupy(layout, &key->claim, &key->claim.index, old->index);
        if (old->both_index != PKEY_NO_INDEX && old->both_index < layout->capacity)
            occupy(layout, &key->claim, &key->claim.both_index, old->both_index);
        key->remembered = key->claim.index != PKEY_NO_INDEX;
    }
}

/* 0 for an empty slot, or one whose content is not certain. */
static unsigned installed_at(const struct table *table, int32_t index)
{
    if (!table_certain(table, (uint32_t)index / IB_PKEY_BLOCK))
        return 0;
    unsigned entry = (unsigned)table->bytes[2 * index] << 8 | table->bytes[2 * index + 1];

    return entry & IB_PKEY_BASE ? entry : 0;
}

/* Gives up whatever we remember that the port contradicts. */
static void yield_to_port(struct layout *layout, const struct table *table)
{
    for (int32_t index = 0; index < layout->capacity; index++) {
        uint16_t base = installed_at(table, index) & IB_PKEY_BASE;

        if (!base || layout->holders[index] == base)
            continue;
        forget(layout, index);
        forget(layout, key_of(layout, base)->claim.index);
        forget(layout, key_of(layout, base)->claim.both_index);
    }
    for_each_item (key, &layout->keys)
        key->remembered = key->claim.index != PKEY_NO_INDEX;
}

static void adopt(struct layout *layout, struct pkey_claim *claim, int32_t index, bool is_full)
{
    if (claim->index == PKEY_NO_INDEX) {
        occupy(layout, claim, &claim->index, index);
    } else if (claim->both_index == PKEY_NO_INDEX) {
        occupy(layout, claim, &claim->both_index, index);
        /* Of two entries, the one that already has the right membership comes first. */
        if (is_full == (claim->membership != MEMBER_LIMITED)) {
            claim->both_index = claim->index;
            claim->index = index;
        }
    }
}

/* A key that we find and do not remember stays where it is. One that the policy does not grant
 * is taken out, but its index is remembered, as queue pairs may hold it. */
static void adopt_installed(struct layout *layout, const struct table *table)
{
    for (int32_t index = 0; index < layout->capacity; index++) {
        unsigned entry = installed_at(table, index);

        if (!entry || layout->holders[index] == (entry & IB_PKEY_BASE))
            continue;
        struct key *key = key_of(layout, entry & IB_PKEY_BASE);
        bool has_room =
            key->claim.membership == MEMBER_NONE ? !layout->holders[index] : !in_use(layout, index);

        if (!key->remembered && has_room)
            adopt(layout, &key->claim, index, entry & IB_PKEY_FULL);
    }
}

static bool find_free(struct layout *layout)
{
    while (layout->first_free < layout->capacity && in_use(layout, layout->first_free))
        layout->first_free++;
    return layout->first_free < layout->capacity;
}

static int latest_freed_first(const void *one, const void *other)
{
    const struct free_index *a = one, *b = other;

    return a->freed != b->freed ? (a->freed < b->freed ? 1 : -1) : b->index - a->index;
}

/* The index whose queue pairs have had longest to go away. There must be a free one. */
static int32_t take_longest_free(struct layout *layout)
{
    if (layout->reusable.n == 0) {
        for (int32_t index = 0; index < layout->capacity; index++) {
            uint16_t holder = layout->holders[index];
            struct free_index entry = {
                holder ? freed_order(layout, key_of(layout, holder), index) : 0, index};

            if (!in_use(layout, index))
                array_push(&layout->reusable, entry);
        }
        qsort(layout->reusable.items, layout->reusable.n, sizeof(struct free_index),
              latest_freed_first);
    }
    int32_t index;

    do
        index = layout->reusable.items[--layout->reusable.n].index;
    while (in_use(layout, index));
    return index;
}

static unsigned entry_for(const struct pkey_claim *claim, const int32_t *slot)
{
    bool is_full = slot == &claim->index && claim->membership != MEMBER_LIMITED;

    return claim->key | (is_full ? IB_PKEY_FULL : 0);
}

static void place(struct layout *layout, struct pkey_claim *claim, int32_t *slot)
{
    if (*slot != PKEY_NO_INDEX)
        return;
    if (slot == &claim->index && leaves_free(claim, claim->both_index)) {
        /* Pushed out of index 0, it goes back to where it was before. */
        claim->index = claim->both_index;
        claim->both_index = PKEY_NO_INDEX;
    } else if (layout->first_unused < layout->capacity) {
        occupy(layout, claim, slot, layout->first_unused);
    } else if (find_free(layout)) {
        int32_t index = take_longest_free(layout);

        log_write(LEVEL_INFO, false,
                  "%s: reusing P_Key block %d index %d for key 0x%04x (partition 0x%04x), as no "
                  "unused index is left; queue pairs that still hold index %d join that partition",
                  name_of(layout).text, index / IB_PKEY_BLOCK, index % IB_PKEY_BLOCK,
                  entry_for(claim, slot), claim->key, index);
        occupy(layout, claim, slot, index);
    } else {
        text_append(layout->left_out, sizeof(layout->left_out), "%s0x%04x (partition 0x%04x)",
                    layout->left_out[0] ? ", " : "", entry_for(claim, slot), claim->key);
    }
}

static void move_to_index_0(struct layout *layout, uint16_t base)
{
    struct pkey_claim *claim = &key_of(layout, base)->claim;
    int32_t old_index = claim->index;

    if (old_index == 0 || layout->capacity == 0)
        return;
    if (claim->both_index == 0) {
        claim->both_index = old_index;
        claim->index = 0;
        return;
    }
    /* In a full table the newcomer is the one to go without. */
    if (old_index == PKEY_NO_INDEX && !find_free(layout))
        return;
    if (in_use(layout, 0))
        log_write(LEVEL_WARN, false,
                  "%s: indx0 puts P_Key 0x%04x at index 0, and moves 0x%04x to another index; "
                  "restart whatever uses index 0 there, such as the main IPoIB interface",
                  name_of(layout).text, base, layout->holders[0]);
    forget(layout, old_index);
    occupy(layout, claim, &claim->index, 0);
    /* Queue pairs may hold the index that it left, so that stays remembered. */
    if (old_index != PKEY_NO_INDEX && claim->both_index == PKEY_NO_INDEX)
        occupy(layout, claim, &claim->both_index, old_index);
    layout->first_free = 0;
}

/* IPoIB's main interface takes whatever is at index 0, so that is never left empty. */
static void fill_index_0(struct layout *layout)
{
    if (layout->capacity == 0 || in_use(layout, 0))
        return;
    const struct pkey_claim *claim = &key_of(layout, IB_PKEY_DEFAULT)->claim;

    if (claim->index != PKEY_NO_INDEX)
        log_write(LEVEL_INFO, false,
                  "%s: the default P_Key moves from index %d to index 0, which has no other key",
                  name_of(layout).text, claim->index);
    move_to_index_0(layout, IB_PKEY_DEFAULT);
}

static void place_granted(struct layout *layout, const struct partition_grant *grants, size_t n)
{
    for (size_t i = 0; i < n; i++)
        if (grants[i].indx0)
            move_to_index_0(layout, pkey_of_rule(layout->subnet, grants[i].partition));
    fill_index_0(layout);
    /* Every key gets one slot before any gets its second. */
    for (size_t i = 0; i < 2 * n; i++) {
        uint16_t base = pkey_of_rule(layout->subnet, grants[i % n].partition);
        struct pkey_claim *claim = &key_of(layout, base)->claim;

        if (i < n)
            place(layout, claim, &claim->index);
        else if (claim->membership == MEMBER_BOTH && claim->index != PKEY_NO_INDEX)
            place(layout, claim, &claim->both_index);
    }
}

static struct pkey_claims *claims_of(struct layout *layout)
{
    struct pkey_claims *claims =
        cow_new(sizeof(*claims) + layout->keys.n * sizeof(claims->items[0]), NULL);

    for_each_item (key, &layout->keys) {
        struct pkey_claim claim = key->claim;

        claim.freed =
            MAX(freed_order(layout, key, claim.index), freed_order(layout, key, claim.both_index));
        if (claim.index == PKEY_NO_INDEX) {
            claim.index = claim.both_index;
            claim.both_index = PKEY_NO_INDEX;
        }
        if (claim.membership != MEMBER_NONE || claim.index != PKEY_NO_INDEX)
            claims->items[claims->n++] = claim;
    }
    return claims;
}

static bool has_moved_a_key(const struct layout *layout)
{
    for_each_item (key, &layout->keys)
        if (key->was.membership != MEMBER_NONE && key->claim.membership != MEMBER_NONE &&
            key->was.index != PKEY_NO_INDEX && key->claim.index != key->was.index)
            return true;
    return false;
}

static bool claims_equal(const struct pkey_claims *a, const struct pkey_claims *b)
{
    if (!a || a->n != b->n)
        return false;
    for (size_t i = 0; i < a->n; i++) {
        const struct pkey_claim *x = &a->items[i], *y = &b->items[i];

        if (x->key != y->key || x->membership != y->membership || x->index != y->index ||
            x->both_index != y->both_index || x->freed != y->freed)
            return false;
    }
    return true;
}

static size_t grants_of(const struct subnet *subnet, const struct config *config,
                        struct port_ref ref, bool is_self, struct partition_grant *grants)
{
    const struct node *node = subnet_node(subnet, ref.node);
    struct partition_port port = {node->ports[ref.port].guid, node->type, is_self};
    size_t n_granted = partition_grants(config->partitions, port, grants), n = 0;

    for (size_t i = 0; i < n_granted; i++)
        if (pkey_of_rule(subnet, grants[i].partition) != PARTITION_KEY_OPEN)
            grants[n++] = grants[i];
    return n;
}

static void report_left_out(struct subnet *subnet, const struct layout *layout, int64_t now_at_ms)
{
    if (!layout->left_out[0]) {
        if (subnet_find_note(subnet, NOTE_PKEY_TABLE_FULL, layout->ref))
            subnet_clear_note(subnet, NOTE_PKEY_TABLE_FULL, layout->ref);
    } else if (subnet_note(subnet, NOTE_PKEY_TABLE_FULL, layout->ref, now_at_ms,
                           "P_Key table full at %d entries; not installed: %s", layout->capacity,
                           layout->left_out)) {
        log_write(LEVEL_ERROR, false,
                  "%s: P_Key table full at %d entries; take the port out of some partitions. Not "
                  "installed: %s",
                  name_of(layout).text, layout->capacity, layout->left_out);
    }
}

static struct layout layout_new(const struct node *node, unsigned port)
{
    int32_t capacity = (int32_t)node_pkey_capacity(node, port);

    return (struct layout){.ref = {node->id, (uint8_t)port},
                           .capacity = capacity,
                           .freed_now = 1,
                           .holders = xcalloc((size_t)capacity + 1, sizeof(uint16_t))};
}

static void layout_free(struct layout *layout)
{
    array_free(&layout->keys);
    array_free(&layout->reusable);
    free(layout->holders);
}

/* `remembered` gives the indices of keys that are gone. */
static const struct pkey_claims *claims_as_installed(const struct node *node, unsigned port,
                                                     const struct pkey_claims *remembered)
{
    _Static_assert((MEMBER_LIMITED | MEMBER_FULL) == MEMBER_BOTH, "memberships add up as bits");
    const struct table *table = node->ports[port].tables[TABLE_PKEY];
    struct layout layout = layout_new(node, port);

    recall(&layout, remembered);
    for (int32_t index = 0; index < layout.capacity; index++) {
        unsigned entry = installed_at(table, index);

        if (entry)
            key_of(&layout, entry & IB_PKEY_BASE)->claim.membership |=
                entry & IB_PKEY_FULL ? MEMBER_FULL : MEMBER_LIMITED;
    }
    yield_to_port(&layout, table);
    adopt_installed(&layout, table);
    const struct pkey_claims *claims = claims_of(&layout);

    layout_free(&layout);
    return claims;
}

const struct pkey_claims *pkey_installed(const struct node *node, unsigned port)
{
    for (unsigned index = 0; index < node_pkey_capacity(node, port); index += IB_PKEY_BLOCK)
        if (!table_certain(node->ports[port].tables[TABLE_PKEY], index / IB_PKEY_BLOCK))
            return NULL;
    return claims_as_installed(node, port, NULL);
}

void pkey_keep_installed(struct subnet *subnet, struct port_ref end_port)
{
    const struct node *node = subnet_node(subnet, end_port.node);
    const struct pkey_claims *claims =
        claims_as_installed(node, end_port.port, node->ports[end_port.port].pkeys);

    cow_replace(&subnet_edit_port(subnet, end_port)->pkeys, claims);
}

void pkey_grant(struct subnet *subnet, const struct config *config, struct port_ref end_port,
                const struct partition_grant *grants, size_t n_grants, int64_t now_at_ms)
{
    const struct node *node = subnet_node(subnet, end_port.node);
    const struct port *port = &node->ports[end_port.port];
    struct layout layout = layout_new(node, end_port.port);

    if (!port->pkeys)
        pkey_check_new_node(subnet, config, node);
    layout.subnet = subnet;
    recall(&layout, port->pkeys);
    for (size_t i = 0; i < n_grants; i++)
        key_of(&layout, pkey_of_rule(subnet, grants[i].partition))->claim.membership =
            grants[i].membership;
    if (subnet->distrusted)
        yield_to_port(&layout, port->tables[TABLE_PKEY]);
    adopt_installed(&layout, port->tables[TABLE_PKEY]);
    place_granted(&layout, grants, n_grants);

    struct pkey_claims *claims = claims_of(&layout);

    if (!claims_equal(port->pkeys, claims)) {
        cow_replace(&subnet_edit_port(subnet, end_port)->pkeys, cow_retain(claims));
        pkey_warn_unenforced(subnet, config, end_port);
        /* Linux forgets the groups of a key that has moved, without leaving them. */
        if (has_moved_a_key(&layout))
            subnet_edit_port(subnet, end_port)->reregister = true;
    }
    report_left_out(subnet, &layout, now_at_ms);
    cow_release(claims);
    layout_free(&layout);
}

void pkey_decide(struct subnet *subnet, const struct config *config, struct port_ref end_port,
                 struct port_ref self, int64_t now_at_ms)
{
    if (subnet_find_note(subnet, NOTE_KEYS_HELD, end_port))
        return;
    struct partition_grant *grants = xrealloc(NULL, config->partitions->n * sizeof(*grants));
    size_t n_grants = grants_of(subnet, config, end_port, port_ref_equal(end_port, self), grants);

    pkey_grant(subnet, config, end_port, grants, n_grants, now_at_ms);
    free(grants);
}
